"""The Hugging Face tokenizer itself, which defines the right answer."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

from wall_e_core.storage.tables import Array
from wall_e_core.tokens.engines import long_texts
from wall_e_core.tokens.engines.arrays import IDS, id_lists, routed, sliced

# How many words share one `Encoding`.
_GROUP = 128
# The `Encoding`s of this much text are held at one time.
BATCH_BYTES = 2 << 20


class Reference:
    name = "reference"

    def __init__(self, backend: Tokenizer) -> None:
        self.tokenizer = _unlimited_copy(backend)

    def __getstate__(self) -> tuple[Tokenizer, bool]:
        # A pickled tokenizer forgets this setting.
        return self.tokenizer, self.tokenizer.encode_special_tokens

    def __setstate__(self, state: tuple[Tokenizer, bool]) -> None:
        self.tokenizer, encode_special_tokens = state
        self.tokenizer.encode_special_tokens = encode_special_tokens

    @property
    def longest_text(self) -> int:
        return long_texts.LONG_BYTES

    def encode(self, texts: pa.Array, used: int | None = None) -> pa.ListArray:
        return routed(texts, _is_huge(texts), self._encode_whole, partial(self._encode_in_windows, used=used))

    def _encode_in_windows(self, texts: pa.Array, used: int | None = None) -> pa.ListArray:
        return pa.array([long_texts.ids_of(self.tokenizer, text.as_py(), used) for text in texts], IDS)

    def _encode_whole(self, texts: pa.Array) -> pa.ListArray:
        return pa.concat_arrays([self._encode_batch(batch) for batch in sliced(texts.cast(pa.string()), BATCH_BYTES)])

    def _encode_batch(self, texts: pa.Array) -> pa.ListArray:
        encodings = self.tokenizer.encode_batch_fast(texts.to_pylist(), add_special_tokens=False)
        return pa.array((encoding.ids for encoding in encodings), IDS, size=len(encodings))

    def encode_words(self, words: pa.Array) -> pa.ListArray:
        """The same as `encode`, and quicker for very short texts, whose time goes on making an `Encoding` each."""
        return routed(words, _is_huge(words), self._encode_in_groups, self._encode_in_windows)

    def _encode_in_groups(self, words: pa.Array) -> pa.ListArray:
        texts = words.to_pylist()
        groups = [texts[start : start + _GROUP] for start in range(0, len(texts), _GROUP)]
        # Each item of pre-tokenized input goes through the whole pipeline by itself.
        encodings = self.tokenizer.encode_batch(groups, is_pretokenized=True, add_special_tokens=False)
        ids = pa.array([encoding.ids for encoding in encodings], IDS)
        places = pa.array([encoding.word_ids for encoding in encodings], IDS)
        # For each id, its word: the first of its group, plus its place in the group.
        owners = np.asarray(places.value_parent_indices()) * _GROUP + np.asarray(places.values)
        return id_lists(ids.values, np.searchsorted(owners, np.arange(len(texts) + 1)))

    def engine_for(self, texts: pa.Array) -> str:
        return self.name


def _is_huge(texts: pa.Array) -> Array:
    return np.asarray(pc.binary_length(texts)) > long_texts.LONG_BYTES


def _unlimited_copy(backend: Tokenizer) -> Tokenizer:
    """A tokenizer of our own, as transformers resets truncation and padding on its backend at every call."""
    # Sharing the parts is instant, and works for those written in Python, which cannot be serialised.
    copy = Tokenizer(backend.model)
    for part in ("normalizer", "pre_tokenizer", "post_processor"):
        setattr(copy, part, getattr(backend, part))
    added = backend.get_added_tokens_decoder()
    copy.add_tokens([added[number] for number in sorted(added)])
    if copy.get_added_tokens_decoder() != added:
        # Added again, they got other ids or flags, so only a full copy will do.
        copy = Tokenizer.from_str(backend.to_str())
        copy.no_truncation()
        copy.no_padding()
    copy.encode_special_tokens = backend.encode_special_tokens
    return copy
