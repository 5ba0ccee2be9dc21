"""A fast engine, built when first worth it and checked against the reference on every batch."""

import json
import threading
from array import array
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.errors import first_line
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.engines import long_texts
from wall_e_core.tokens.engines.arrays import id_lists, routed, utf8
from wall_e_core.tokens.engines.base import Engine, EngineMismatch, Spec, is_failure
from wall_e_core.tokens.engines.cuts import Cuts, cuts_for
from wall_e_core.tokens.engines.reference import Reference

# Gives None for a tokenizer that its engine does not serve.
Builder = Callable[[Spec, Reference], Engine | None]

# The reference finishes a batch below this size sooner than a fast engine could be built.
SMALL_BYTES = 48 << 10
# The reference is up to a hundred times slower, so even this share of a batch shows in the time.
SAMPLE_SHARE = 1 / 1000
SAMPLE_MIN_BYTES = 1 << 10
# Of a longer row, only an excerpt is checked.
SAMPLE_ROW_BYTES = 16 << 10
# A character takes up to four bytes.
EXCERPT_CHARACTERS = SAMPLE_ROW_BYTES // 4
# Even an empty row costs a call, so it counts as this much.
MIN_ROW_BYTES = 16
QUOTED_CHARACTERS = 60
# Cuts are looked for this often in the longest text that an engine takes, so that most parts are well below it.
CUTS_PER_TEXT = 4


class Checked:
    def __init__(self, reference: Reference, builders: Sequence[Builder]) -> None:
        self._reference = reference
        self._builders = builders
        self._engine: Engine | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        # Locks and native engines cannot be pickled, so a worker process builds its own.
        return Checked, (self._reference, self._builders)

    @property
    def name(self) -> str:
        """Builds the engine, as only trying tells which one works here."""
        return self._fast().name

    def engine_for(self, texts: pa.Array) -> str:
        return self._pick(texts).name

    def encode(self, texts: pa.Array, used: int | None = None) -> pa.ListArray:
        texts = texts.cast(pa.string())
        engine = self._pick(texts)
        is_long = np.diff(utf8(texts)[1]) > engine.longest_text
        return routed(texts, is_long, partial(self._encode_with, engine), partial(self._encode_long, engine, used))

    def _encode_long(self, engine: Engine, used: int | None, texts: pa.Array) -> pa.ListArray:
        """Each text in parts between safe cuts. A part that has none may still be too long for one go."""
        tokenizer = self._reference.tokenizer
        # It grows in place, where concatenating would hold every id twice.
        joined = array("i")
        bounds = [0]
        for row in range(len(texts)):
            data, _ = utf8(texts[row : row + 1])
            cuts = self._cuts.coarse(data, engine.longest_text // CUTS_PER_TEXT) if self._cuts else []
            for start, end in pairwise([0, *cuts, len(data)]):
                part = str(data[start:end].data, "utf-8")
                if used is not None and end - start > engine.longest_text and long_texts.needs_whole_words(tokenizer):
                    ids = long_texts.ids_of(tokenizer, part, used - (len(joined) - bounds[-1]))
                else:
                    ids = np.asarray(self._encode_with(engine, pa.array([part], pa.string())).flatten())
                joined.frombytes(np.ascontiguousarray(ids, np.int32).view(np.uint8).data)
            bounds.append(len(joined))
        return id_lists(np.asarray(joined), np.array(bounds))

    def _encode_with(self, engine: Engine, texts: pa.Array) -> pa.ListArray:
        if engine is self._reference:
            return engine.encode(texts)
        try:
            ids = engine.encode(texts)
            self._check(engine, texts, ids)
        except BaseException as error:
            if isinstance(error, EngineMismatch | long_texts.UnbrokenText) or not is_failure(error):
                raise
            raise EngineMismatch(f"The {engine.name} engine failed: {first_line(error)}") from error
        return ids

    def _pick(self, texts: pa.Array) -> Engine:
        return self._fast() if texts.nbytes >= SMALL_BYTES else self._reference

    def _fast(self) -> Engine:
        with self._lock:
            if self._engine is None:
                self._engine = self._build()
            return self._engine

    def _spec(self) -> Spec | None:
        try:
            spec: Spec = json.loads(self._reference.tokenizer.to_str())
        except Exception:  # What tokenizers raises for a part written in Python.
            return None
        return spec

    @cached_property
    def _cuts(self) -> Cuts | None:
        spec = self._spec()
        return None if spec is None else cuts_for(spec, self._reference.tokenizer)

    def _build(self) -> Engine:
        if (spec := self._spec()) is None:
            return self._reference
        engines = (build(spec, self._reference) for build in self._builders)
        return next((engine for engine in engines if engine is not None), self._reference)

    def _check(self, engine: Engine, texts: pa.Array, ids: pa.ListArray) -> None:
        if len(ids) != len(texts):
            raise EngineMismatch(f"The {engine.name} engine gave {len(ids):,} rows for {len(texts):,} texts.")
        _, bounds = utf8(texts)
        sizes = np.diff(bounds)
        rows = _sampled_rows(sizes)
        is_long = sizes[rows] > SAMPLE_ROW_BYTES
        self._compare(engine, texts.take(rows[~is_long]), ids.take(rows[~is_long]))
        if is_long.any():
            excerpts = pc.utf8_slice_codeunits(texts.take(rows[is_long]), 0, EXCERPT_CHARACTERS)
            self._compare(engine, excerpts, engine.encode(excerpts))

    def _compare(self, engine: Engine, texts: pa.Array, ids: pa.ListArray) -> None:
        expected = self._reference.encode(texts)
        if not ids.equals(expected):
            text = next(text for text, ours, right in zip(texts, ids, expected, strict=True) if ours != right).as_py()
            raise EngineMismatch(
                f"The {engine.name} engine and the Hugging Face tokenizer gave different ids "
                f"for the text that starts {text[:QUOTED_CHARACTERS]!r}."
            )


def _sampled_rows(sizes: Array) -> Array:
    """Random rows, at least one, until their bytes fill the sample. The same batch gives the same rows."""
    total = int(sizes.sum())
    budget = max(SAMPLE_MIN_BYTES, total * SAMPLE_SHARE)
    rows = np.random.default_rng(seed=total).permutation(len(sizes))
    spent = np.cumsum(np.clip(sizes[rows], MIN_ROW_BYTES, SAMPLE_ROW_BYTES))
    return rows[: np.searchsorted(spent, budget) + 1]
