"""A sentence-embedding model that the user names, in place of character n-grams."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wall_e_core.config.names import HUB_ID
from wall_e_core.errors import WallEError, first_line
from wall_e_core.storage import cache
from wall_e_core.storage.paths import confined, file_version
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.loading import WAIT_SECONDS
from wall_e_core.tokens.tokenizer import import_transformers

EXAMPLE = "sentence-transformers/all-MiniLM-L6-v2"
# It says how the tokens are pooled, so only a model that was made for sentences has it.
MODULES = "modules.json"
ADVICE = f"Name a model that sentence-transformers loads, such as {EXAMPLE}, or leave it empty."


@dataclass(frozen=True)
class SentenceModel:
    name: str
    """A Hub id, or a folder."""
    version: str
    """The commit, or what stands for the folder's files."""
    only_local: bool

    @staticmethod
    def find(name: str, *, only_local: bool = False) -> "SentenceModel":
        """Without loading it. The Hub is asked only about a model that has not been downloaded."""
        folder = confined(name)
        if (folder / MODULES).is_file():
            files = sorted(file for file in folder.rglob("*") if file.is_file())
            version = cache.fingerprint([file_version(file) for file in files])
            return SentenceModel(str(folder), version, only_local=True)
        if folder.exists() or not HUB_ID.fullmatch(name):
            raise WallEError(f"{name} is neither a Hub id nor a folder with a {MODULES}.", ADVICE)
        return SentenceModel(name, _commit(name, only_local=only_local), only_local=only_local)

    def vectors(self, texts: Sequence[str]) -> Array:
        """Of length 1, or 0 for a blank text."""
        encoded = _load(self).encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        vectors = np.asarray(encoded, np.float32)
        vectors[[not text.strip() for text in texts]] = 0
        return vectors


def _commit(name: str, *, only_local: bool) -> str:
    import huggingface_hub as hf

    from wall_e_core import hub_errors

    downloaded = hf.try_to_load_from_cache(name, MODULES)
    if isinstance(downloaded, str):
        return Path(downloaded).parent.name
    if only_local:
        raise WallEError(f"Requests are switched off, and {name} has not been downloaded.", "Give a local folder.")
    hub_errors.check_token()
    try:
        with hub_errors.explained(name, "model"):
            # A download would retry for minutes before it said what is wrong.
            hf.get_hf_file_metadata(hf.hf_hub_url(name, MODULES), timeout=WAIT_SECONDS)
            return Path(hf.hf_hub_download(name, MODULES)).parent.name
    except (hub_errors.NoEntry, hub_errors.NotOnHub, hub_errors.Forbidden):
        raise WallEError(f"The Hub has no sentence-embedding model {name} that you may see.", ADVICE) from None


@functools.lru_cache(maxsize=1)
def _load(model: SentenceModel) -> Any:
    """Code in its repository never runs."""
    import_transformers()
    from sentence_transformers import SentenceTransformer

    from wall_e_core import hub_errors

    revision = None if Path(model.name).is_absolute() else model.version
    try:
        return SentenceTransformer(
            model.name, revision=revision, trust_remote_code=False, local_files_only=model.only_local
        )
    except Exception as error:
        refusal = hub_errors.explanation(error, model.name, "model")
        raise refusal or WallEError(f"{model.name} could not be loaded: {first_line(error)}", ADVICE) from None
