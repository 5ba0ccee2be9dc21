"""The reference, asked about each distinct word only once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
import pyarrow as pa

from wall_e_core.storage.tables import Array
from wall_e_core.tokens.engines.arrays import IDS, id_lists, sliced, utf8
from wall_e_core.tokens.engines.base import Spec
from wall_e_core.tokens.engines.cuts import Cuts, cuts_for
from wall_e_core.tokens.engines.reference import Reference

# Past either limit the cache starts afresh, so memory does not grow with the dataset.
MAX_WORDS = 400_000
MAX_BYTES = 16 << 20
# Slices of this size are worked on side by side, and their scratch arrays stay small.
SLICE_BYTES = 2 << 20


def build(spec: Spec, reference: Reference) -> "WordCache | None":
    cuts = cuts_for(spec, reference.tokenizer)
    return None if cuts is None else WordCache(cuts, reference)


class WordCache:
    name = "word cache"

    def __init__(self, cuts: Cuts, reference: Reference) -> None:
        self.longest_text = reference.longest_text
        self._cuts = cuts
        self._reference = reference
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        # For each word, where its ids are in `_ids`.
        self._places: dict[bytes, int] = {}
        self._ids: pa.ListArray = pa.array([], IDS)
        self._bytes: int = 0

    def encode(self, texts: pa.Array) -> pa.ListArray:
        slices = sliced(texts, SLICE_BYTES)
        if len(slices) <= 1:
            return self._encode_slice(texts)
        with ThreadPoolExecutor(pa.cpu_count()) as pool:
            return pa.concat_arrays(list(pool.map(self._encode_slice, slices)))

    def _encode_slice(self, texts: pa.Array) -> pa.ListArray:
        data, rows = utf8(texts)
        bounds = self._cuts.find(data, rows).astype(np.int32)
        pieces = pa.StringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(data))
        coded = pieces.dictionary_encode()
        ids = self._look_up(coded.dictionary).take(coded.indices)
        first_pieces = np.searchsorted(bounds, rows)
        return id_lists(ids.values, np.asarray(ids.offsets)[first_pieces])

    def _look_up(self, words: pa.Array) -> pa.ListArray:
        """The ids of distinct words."""
        keys = words.cast(pa.binary()).to_pylist()
        with self._lock:
            if len(self._places) > MAX_WORDS or self._bytes > MAX_BYTES:
                self._forget()
            places: Array = np.fromiter(map(self._places.get, keys, repeat(-1)), np.int64, len(keys))
            new = np.flatnonzero(places < 0)
            if len(new):
                unknown = words.take(new)
                places[new] = len(self._ids) + np.arange(len(new))
                self._ids = pa.concat_arrays([self._ids, self._reference.encode_words(unknown)])
                self._places.update(zip((keys[at] for at in new.tolist()), places[new].tolist(), strict=True))
                self._bytes += unknown.nbytes
            return self._ids.take(places)
