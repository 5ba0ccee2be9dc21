"""The Hugging Face tokenizer itself, which defines the right answer."""

import pyarrow as pa
from tokenizers import Tokenizer

from wall_e_core.tokens.engines.arrays import IDS


class Reference:
    name = "reference"

    def __init__(self, backend: Tokenizer) -> None:
        self.tokenizer = _unlimited_copy(backend)

    def encode(self, texts: pa.Array) -> pa.ListArray:
        encodings = self.tokenizer.encode_batch_fast(texts.to_pylist(), add_special_tokens=False)
        return pa.array((encoding.ids for encoding in encodings), IDS, size=len(encodings))

    def engine_for(self, texts: pa.Array) -> str:
        return self.name


def _unlimited_copy(backend: Tokenizer) -> Tokenizer:
    """A tokenizer of our own, as transformers resets truncation and padding on its backend at every call."""
    # Sharing the parts is instant, and works for those written in Python, which cannot be serialised.
    copy = Tokenizer(backend.model)
    for part in ("normalizer", "pre_tokenizer", "post_processor"):
        setattr(copy, part, getattr(backend, part))
    added = backend.get_added_tokens_decoder()
    copy.add_tokens([added[number] for number in sorted(added)])
    if copy.get_added_tokens_decoder() != added:
        copy = Tokenizer.from_str(backend.to_str())
        copy.no_truncation()
        copy.no_padding()
    copy.encode_special_tokens = backend.encode_special_tokens
    return copy
