"""A Hugging Face tokenizer, used on whole arrays of text."""

import contextlib
import copy
import functools
import json
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.errors import WallEError, unknown
from wall_e_core.storage.tables import Array
from wall_e_core.tokens import engines
from wall_e_core.tokens.engines import long_texts
from wall_e_core.tokens.engines.base import parts
from wall_e_core.tokens.engines.long_texts import Stretch
from wall_e_core.tokens.frame import Frame, probe_frame
from wall_e_core.tokens.limits import Limits, limits_of
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.spans import Span as Span
from wall_e_core.tokens.spans import bounds_of, in_bytes, overlapping, tokens_within
from wall_e_core.tokens.traits import Traits, traits_of

EngineChoice = Literal["auto", "reference"]

TRAINED = "trained-on-data"
# A tokenizer that falls back on bytes spells them <0xE7>.
BYTE_PIECE_PREFIX = "<0x"
# Tokens may end in the middle of one character after another. The search for a clean end gives up after so many.
MAX_GROUPED_TOKENS = 8
REPLACEMENT_CHARACTER = "\ufffd"

_ENGINES_USED = ContextVar[set[str] | None]("engines used", default=None)
_IMPORTING = threading.Lock()


def import_transformers() -> Any:
    """Its lazy import is not safe in two threads at once, and the app starts a new one at every click."""
    with _IMPORTING:
        import transformers

        _ = transformers.AutoTokenizer, transformers.AutoConfig
    return transformers


@contextlib.contextmanager
def recording_engines() -> Iterator[set[str]]:
    """Collect the names of the engines that encode text in this thread."""
    used: set[str] = set()
    token = _ENGINES_USED.set(used)
    try:
        yield used
    finally:
        _ENGINES_USED.reset(token)


class Tokenizer:
    def __init__(self, hf: Any, name: str, revision: str | None = None, only_local: bool = False) -> None:
        self.hf = hf
        """The `transformers` tokenizer. Shared, so never changed; `configured` gives one to change."""
        self._start(name, revision, only_local=only_local)

    def _start(self, name: str, revision: str | None, *, only_local: bool) -> None:
        self.name = name
        self.revision = revision
        self.only_local = only_local
        self.local_files: object = None
        """For one from a local folder: the state of its files when it was read."""
        self._encoders: dict[str, engines.Encoder] = {}
        self._frames: dict[tuple[int, bool], Frame | None] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self.hf, self.name, self.revision, self.only_local)

    @cached_property
    def traits(self) -> Traits:
        """Ask here rather than `hf`, which a tokenizer from the cache has yet to import."""
        return traits_of(self.hf)

    @cached_property
    def limits(self) -> Limits:
        return limits_of(self.model_config, self.traits)

    @cached_property
    def model_config(self) -> Any:
        """The checkpoint's model config; None if the tokenizer comes without a model."""
        if self.name == TRAINED:
            return None
        try:
            return import_transformers().AutoConfig.from_pretrained(
                self.name, revision=self.revision, trust_remote_code=False, local_files_only=self.only_local
            )
        except (OSError, ValueError, KeyError):
            return None

    @property
    def pipeline(self) -> str | None:
        return self.traits.pipeline

    @cached_property
    def backend(self) -> Any:
        """Our own copy, as `transformers` changes its backend's truncation and padding at every call."""
        import tokenizers

        if self.pipeline is None:
            raise WallEError(
                f"{self.name} cannot say which characters a token covers, which this preset needs.",
                "Choose a tokenizer that has a tokenizer.json.",
            )
        backend = tokenizers.Tokenizer.from_str(self.pipeline)
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = self.traits.split_special_tokens
        return backend

    @property
    def fingerprint(self) -> str:
        return self.traits.fingerprint

    @property
    def max_length(self) -> int | None:
        return self.traits.max_length

    @cached_property
    def special_ids(self) -> frozenset[int]:
        return frozenset([*self.traits.all_special_ids, *self.traits.added_special_ids])

    @cached_property
    def unknown_id(self) -> int | None:
        """GPT-2 and its kin name their end-of-text token as unknown, but never produce an unknown."""
        unknown_id = self.traits.unk_token_id
        if unknown_id in (self.traits.eos_token_id, self.traits.bos_token_id) or self.is_byte_level:
            return None
        return unknown_id

    @cached_property
    def is_byte_level(self) -> bool:
        if self.pipeline is None or self.backend.pre_tokenizer is None:
            return False
        # Its pickled state is its part of `pipeline`, which spares parsing the whole vocabulary. A test watches that.
        pre_tokenizer = json.loads(self.backend.pre_tokenizer.__getstate__())
        return any(step["type"] == "ByteLevel" for step in parts(pre_tokenizer))

    def configured(self, **settings: Any) -> Any:
        """A `transformers` tokenizer with other padding settings, which shares the vocabulary."""
        hf = copy.copy(self.hf)
        # Setting pad_token writes to this private dict, and a deep copy would copy the vocabulary. A test watches it.
        hf._special_tokens_map = dict(self.hf._special_tokens_map)
        for name, value in settings.items():
            setattr(hf, name, value)
        return hf

    def encode(
        self, texts: pa.Array, engine: EngineChoice = "auto", *, target: bool = False, used: int | None = None
    ) -> Ragged:
        """Ids without special tokens or truncation. With `used`, those after so many of a text are only counted."""
        if self.pipeline is None:
            return self._encode_in_python(texts.to_pylist(), target=target)
        with self._lock:
            if engine not in self._encoders:
                self._encoders[engine] = engines.choose(self.backend, engine)
        if (names := _ENGINES_USED.get()) is not None:
            names.add(self._encoders[engine].engine_for(texts))
        return Ragged.from_arrow(self._encoders[engine].encode(texts, used))

    def _encode_in_python(self, texts: list[str], *, target: bool) -> Ragged:
        if not texts:
            return Ragged.from_lists([])
        argument = "text_target" if target else "text"
        with self._lock:
            encoded = self.hf(**{argument: texts}, add_special_tokens=False)
        return Ragged.from_lists(encoded["input_ids"])

    def encode_with_offsets(self, texts: list[str]) -> list[tuple[list[int], list[Span]]]:
        """Ids, and the characters that each covers, from the reference. For texts that are not long."""
        encodings = self.backend.encode_batch(texts, add_special_tokens=False)
        return [(encoding.ids, encoding.offsets) for encoding in encodings]

    def located(self, texts: list[str]) -> list[Stretch]:
        """The same as arrays, for texts of any length."""
        short = [text for text in texts if not long_texts.is_long(text)]
        encodings = iter(self.backend.encode_batch(short, add_special_tokens=False))
        found = []
        for text in texts:
            if long_texts.is_long(text):
                found.append(Stretch.joined(long_texts.stretches(self.backend, text)))
            else:
                found.append(Stretch.of(next(encodings)))
        return found

    def covered(self, text: str, first: int, last: int) -> Span:
        """The characters from the text's token `first` to its token `last`."""
        if not long_texts.is_long(text):
            (encoding,) = self.backend.encode_batch([text], add_special_tokens=False)
            return encoding.token_to_chars(first)[0], encoding.token_to_chars(last)[1]
        start = passed = 0
        for stretch in long_texts.stretches(self.backend, text):
            held = range(passed, passed + len(stretch.ids))
            if first in held:
                start = int(stretch.starts[first - passed])
            if last in held:
                return start, int(stretch.ends[last - passed])
            passed = held.stop
        raise IndexError(f"The text has {passed} tokens, and so no token {last}.")

    def encode_spans(self, texts: list[str], spans: list[list[Span]], engine: EngineChoice) -> tuple[Ragged, Ragged]:
        """Ids, and for each whether it overlaps one of its text's character spans."""
        if self.is_byte_level and engine != "reference":
            return self._spans_by_sizes(texts, spans, engine)
        return self._spans_by_offsets(texts, spans)

    def _spans_by_offsets(self, texts: list[str], spans: list[list[Span]]) -> tuple[Ragged, Ragged]:
        rows = self.located(texts)
        ids = Ragged.from_lists([tokens.ids for tokens in rows])
        inside = [overlapping(tokens, row_spans) for tokens, row_spans in zip(rows, spans, strict=True)]
        return ids, ids.with_values(np.concatenate([np.zeros(0, bool), *inside]))

    def _spans_by_sizes(self, texts: list[str], spans: list[list[Span]], engine: EngineChoice) -> tuple[Ragged, Ragged]:
        """Byte-level tokens tile the text, so their sizes give their offsets, and any engine will do."""
        array = pa.array(texts, pa.string())
        ids = self.encode(array, engine)
        # Positions are in bytes, counted through all the texts.
        token_bounds = bounds_of(ids.values, self._token_bytes)
        text_bounds = token_bounds[ids.offsets]
        sizes_add_up = (np.diff(text_bounds) == np.asarray(pc.binary_length(array))).tolist()

        span_bounds: list[int] = []
        untiled_rows = []
        for row, (text, text_start) in enumerate(zip(texts, text_bounds[:-1].tolist(), strict=True)):
            if sizes_add_up[row] and self._is_normalized(text):
                span_bounds += [text_start + position for position in in_bytes(text, spans[row])]
            else:
                untiled_rows.append(row)
        inside = tokens_within(token_bounds, starts=span_bounds[0::2], ends=span_bounds[1::2])
        for row in untiled_rows:
            [tokens] = self.located([texts[row]])
            inside[ids.offsets[row] : ids.offsets[row + 1]] = overlapping(tokens, spans[row])
        return ids, ids.with_values(inside)

    def _is_normalized(self, text: str) -> bool:
        """False too for a long text, which the normalizer would take much memory over."""
        if self._normalizer is None:
            return True
        return not long_texts.is_long(text) and self._normalizer.normalize_str(text) == text

    @cached_property
    def _normalizer(self) -> Any:
        return self.backend.normalizer

    @cached_property
    def _token_bytes(self) -> Array:
        """By id, how many bytes a byte-level token covers. Its entry has one character for each."""
        vocabulary = self.backend.get_vocab()
        sizes = np.zeros(max(vocabulary.values()) + 1, np.int32)
        sizes[list(vocabulary.values())] = [len(token) for token in vocabulary]
        for id_, token in self.backend.get_added_tokens_decoder().items():
            sizes[id_] = len(token.content.encode())
        return sizes

    def frame(self, texts: int = 1, *, target: bool = False, languages: tuple[str | None, ...] = (None, None)) -> Frame:
        """The special tokens around one or two texts."""
        if any(languages):
            frame = probe_frame(self.with_languages(*languages), texts, target=target)
        else:
            frame = self.probed_frame(texts, target=target)
        if frame is None:
            raise WallEError(f"{self.name} does not encode text in a way that can be followed.", "Choose another.")
        return frame

    def probed_frame(self, texts: int, *, target: bool) -> Frame | None:
        with self._lock:
            if (texts, target) not in self._frames:
                self._frames[texts, target] = probe_frame(self.hf, texts, target=target)
            return self._frames[texts, target]

    def with_languages(self, source: str | None, target: str | None) -> Any:
        """The `transformers` tokenizer, set to these language codes if there are any."""
        if not (source or target):
            return self.hf
        if not hasattr(self.hf, "src_lang"):
            raise WallEError(f"{self.name} takes no language codes.", "Leave them empty; T5 takes a prefix instead.")
        hf = copy.deepcopy(self.hf)
        codes = list(getattr(hf, "lang_code_to_id", None) or hf.all_special_tokens)
        for name, code in (("src_lang", source), ("tgt_lang", target)):
            if not code:
                continue
            if code not in codes and code not in hf.get_added_vocab():
                raise unknown("language code", code, codes)
            setattr(hf, name, code)
        return hf

    def pieces(self, ids: list[int]) -> list[str]:
        """Each id's vocabulary entry."""
        piece = self.hf.convert_ids_to_tokens if self.pipeline is None else self.backend.id_to_token
        known = {id_: piece(id_) for id_ in set(ids) if 0 <= id_ < self.traits.size}
        return [known.get(id_) or f"<{id_}>" for id_ in ids]

    def decode(self, ids: list[int]) -> str:
        """With the special tokens."""
        decoder = self.hf if self.pipeline is None else self.backend
        return str(decoder.decode(ids, skip_special_tokens=False))

    def readable(self, ids: list[int]) -> list[str]:
        """Each id as text. A character that spans byte tokens is shown whole on the first, and the rest are empty."""
        pieces = self.pieces(ids)
        if self.pipeline is None:
            return pieces
        size = self.traits.size

        @functools.cache
        def decode(group: tuple[int, ...]) -> str:
            known = [id_ for id_ in group if 0 <= id_ < size]
            return str(self.backend.decode(known, skip_special_tokens=False))

        shown: list[str] = []
        while (start := len(shown)) < len(ids):
            is_bytes = self.is_byte_level or pieces[start].startswith(BYTE_PIECE_PREFIX)
            if is_bytes and 0 <= ids[start] < size:
                shown += _first_characters(ids[start : start + MAX_GROUPED_TOKENS], decode) or [pieces[start]]
            else:
                shown.append(pieces[start])
        return shown

    def unknown_parts(self, text: str) -> Iterator[str]:
        """The pieces of text that end up in unknown tokens, as far as that can be told."""
        if self.unknown_id is None or self.pipeline is None:
            return
        for stretch in long_texts.stretches(self.backend, text, used=0):
            is_unknown = stretch.ids == self.unknown_id
            for start, end in zip(stretch.starts[is_unknown].tolist(), stretch.ends[is_unknown].tolist(), strict=True):
                if part := text[start:end].strip():
                    yield part


def _first_characters(ids: list[int], decode: Callable[[tuple[int, ...]], str]) -> list[str] | None:
    """A text for each of the fewest first ids that make whole characters: all of it for the first, then empty ones."""
    for count in range(1, len(ids) + 1):
        text = decode(tuple(ids[:count]))
        if REPLACEMENT_CHARACTER not in text:
            return [text] + [""] * (count - 1)
    return None
