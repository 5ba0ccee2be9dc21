import functools

import pytest
from tokenizers import Tokenizer


@pytest.fixture(scope="session")
def real():
    """The pipeline that transformers builds for a Hub model, which is not always the one in its tokenizer.json."""
    from transformers import AutoTokenizer

    @functools.cache
    def load(name) -> Tokenizer:
        return AutoTokenizer.from_pretrained(name).backend_tokenizer

    return load
