"""A Hugging Face tokenizer, used on whole arrays of text."""

import contextlib
import copy
import functools
import hashlib
import json
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.config.recipe import NO_LIMIT
from wall_e_core.errors import WallEError, unknown
from wall_e_core.tokens import engines
from wall_e_core.tokens.ragged import Ragged

Engine = Literal["auto", "reference"]
Span = tuple[int, int]


_ENGINES_USED = ContextVar[set[str] | None]("engines used", default=None)


@contextlib.contextmanager
def recording_engines() -> Iterator[set[str]]:
    """Collect the names of the engines that encode text in this thread."""
    used: set[str] = set()
    token = _ENGINES_USED.set(used)
    try:
        yield used
    finally:
        _ENGINES_USED.reset(token)


@dataclass(frozen=True)
class Frame:
    """The special tokens before, between and after the texts of a sequence."""

    specials: tuple[tuple[int, ...], ...]
    """One more than there are texts."""
    types: tuple[tuple[int, ...], ...] | None = None
    """The token type ids of each group of specials."""
    text_types: tuple[int, ...] = (0, 0)

    @property
    def size(self) -> int:
        return sum(map(len, self.specials))


BARE = Frame(((), ()))


@dataclass(eq=False)
class Tokenizer:
    hf: Any
    """The `transformers` tokenizer. Shared, so never changed; `configured` gives one to change."""
    name: str
    revision: str | None = None
    only_local: bool = False
    _encoders: dict[str, engines.Encoder] = field(default_factory=dict, repr=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, (self.hf, self.name, self.revision, self.only_local)

    @cached_property
    def pipeline(self) -> str | None:
        """The backend as JSON; None for a tokenizer written in Python."""
        backend = getattr(self.hf, "backend_tokenizer", None)
        return None if backend is None else str(backend.to_str())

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
        backend.encode_special_tokens = bool(getattr(self.hf, "split_special_tokens", False))
        return backend

    @cached_property
    def fingerprint(self) -> str:
        content = self.pipeline or json.dumps(sorted(self.hf.get_vocab().items()))
        settings = [
            type(self.hf).__name__,
            self.hf.special_tokens_map,
            self.hf.chat_template,
            self.hf.model_input_names,
        ]
        return hashlib.sha256(
            (content + json.dumps([*settings, self.hf.padding_side], default=str)).encode()
        ).hexdigest()

    @property
    def max_length(self) -> int | None:
        return int(self.hf.model_max_length) if self.hf.model_max_length < NO_LIMIT else None

    @cached_property
    def special_ids(self) -> frozenset[int]:
        added = getattr(self.hf, "added_tokens_decoder", {})
        return frozenset(self.hf.all_special_ids) | {id_ for id_, token in added.items() if token.special}

    @cached_property
    def unknown_id(self) -> int | None:
        """GPT-2 and its kin name their end-of-text token as unknown, but never produce an unknown."""
        unk = self.hf.unk_token_id
        return None if unk in (self.hf.eos_token_id, self.hf.bos_token_id) or self.is_byte_level else unk

    @cached_property
    def is_byte_level(self) -> bool:
        if self.pipeline is None or self.backend.pre_tokenizer is None:
            return False
        return _has_byte_level(json.loads(self.backend.pre_tokenizer.__getstate__()))

    def configured(self, **settings: Any) -> Any:
        """A `transformers` tokenizer with other padding settings, which shares the vocabulary."""
        hf = copy.copy(self.hf)
        hf._special_tokens_map = dict(self.hf._special_tokens_map)
        for name, value in settings.items():
            setattr(hf, name, value)
        return hf

    def encode(self, texts: pa.Array, engine: Engine = "auto", *, target: bool = False) -> Ragged:
        """Ids without special tokens or truncation."""
        if self.pipeline is None:
            listed = texts.to_pylist()
            with self._lock:
                ids = (
                    listed
                    and self.hf(**{"text_target" if target else "text": listed}, add_special_tokens=False).input_ids
                )
            return Ragged.from_lists(ids)
        with self._lock:
            if engine not in self._encoders:
                self._encoders[engine] = engines.choose(self.backend, engine)
        if (used := _ENGINES_USED.get()) is not None:
            used.add(self._encoders[engine].engine_for(texts))
        return Ragged.from_arrow(self._encoders[engine].encode(texts))

    def encode_with_offsets(self, texts: list[str]) -> list[tuple[list[int], list[Span]]]:
        """Ids, and the characters that each covers, from the reference."""
        return [(e.ids, e.offsets) for e in self.backend.encode_batch(texts, add_special_tokens=False)]

    def encode_spans(self, texts: list[str], spans: list[list[Span]], engine: Engine) -> tuple[Ragged, Ragged]:
        """Ids, and for each whether it overlaps one of its text's character spans."""
        array = pa.array(texts, pa.string())
        if self._token_bytes is None or engine == "reference":
            encoded = self.encode_with_offsets(texts)
            ids = Ragged.from_lists([row for row, _ in encoded])
            flags = [flag for (_, offsets), row in zip(encoded, spans, strict=True) for flag in _overlaps(offsets, row)]
            return ids, ids.with_values(np.array(flags, bool))
        # Byte-level tokens tile the text, so their sizes give their offsets, and any engine will do.
        ids = self.encode(array, engine)
        ends = np.concatenate([[0], np.cumsum(self._token_bytes[ids.values])])
        bases = ends[ids.offsets]
        tiled = np.diff(bases) == np.asarray(pc.binary_length(array))
        places = [
            base + (at if plain else len(text[:at].encode()))
            for text, row, base, exact in zip(texts, spans, bases.tolist(), tiled.tolist(), strict=False)
            if exact and self._unchanged(text)
            for plain in [text.isascii()]
            for span in row
            for at in span
        ]
        steps = np.zeros(len(ends), np.int32)
        np.add.at(steps, np.searchsorted(ends, places[0::2], side="right") - 1, 1)
        np.add.at(steps, np.searchsorted(ends, places[1::2], side="left"), -1)
        inside = np.cumsum(steps[:-1]) > 0
        for i in (i for i, text in enumerate(texts) if not (tiled[i] and self._unchanged(text))):
            inside[ids.offsets[i] : ids.offsets[i + 1]] = _overlaps(
                self.encode_with_offsets([texts[i]])[0][1], spans[i]
            )
        return ids, ids.with_values(inside)

    def _unchanged(self, text: str) -> bool:
        return self._normalizer is None or self._normalizer.normalize_str(text) == text

    @cached_property
    def _normalizer(self) -> Any:
        return self.backend.normalizer

    @cached_property
    def _token_bytes(self) -> Any:
        if not self.is_byte_level:
            return None
        vocabulary = self.backend.get_vocab()
        sizes = np.zeros(max(vocabulary.values()) + 1, np.int64)
        sizes[list(vocabulary.values())] = [len(token) for token in vocabulary]
        for id_, token in self.backend.get_added_tokens_decoder().items():
            sizes[id_] = len(token.content.encode())
        return sizes

    def frame(self, texts: int = 1, *, target: bool = False, languages: tuple[str | None, ...] = (None, None)) -> Frame:
        """Found by asking the tokenizer, so whatever it adds is added."""
        hf = self.with_languages(*languages)
        probes = ["a", "b"][:texts]
        keys = ("text_target", "text_pair_target") if target else ("text", "text_pair")
        with self._lock:
            full = hf(**dict(zip(keys, probes, strict=False)), return_token_type_ids=True)
            bodies = [hf(**{keys[0]: probe}, add_special_tokens=False)["input_ids"] for probe in probes]
        ids, types = full["input_ids"], full["token_type_ids"]
        edges, text_types = [0], []
        for body in bodies:
            start = next((i for i in range(edges[-1], len(ids)) if body and ids[i : i + len(body)] == body), None)
            if start is None:
                raise WallEError(f"{self.name} does not encode text in a way that can be followed.", "Choose another.")
            edges += [start, start + len(body)]
            text_types.append(types[start])
        groups = list(zip(edges[0::2], [*edges[1::2], len(ids)], strict=True))
        typed = "token_type_ids" in hf.model_input_names and not target
        specials = tuple(tuple(ids[a:b]) for a, b in groups)
        return Frame(specials, tuple(tuple(types[a:b]) for a, b in groups) if typed else None, tuple(text_types))

    def with_languages(self, source: str | None, target: str | None) -> Any:
        if not (source or target):
            return self.hf
        if not hasattr(self.hf, "src_lang"):
            raise WallEError(f"{self.name} takes no language codes.", "Leave them empty; T5 takes a prefix instead.")
        hf = copy.deepcopy(self.hf)
        codes = list(getattr(hf, "lang_code_to_id", None) or hf.all_special_tokens)
        for name, code in (("src_lang", source), ("tgt_lang", target)):
            if code and code not in codes and code not in hf.get_added_vocab():
                raise unknown("language code", code, codes)
            if code:
                setattr(hf, name, code)
        return hf

    def pieces(self, ids: list[int]) -> list[str]:
        """Each id's vocabulary entry."""
        size = len(self.hf)
        known = {id_: str(self.hf.convert_ids_to_tokens(id_)) for id_ in set(ids) if 0 <= id_ < size}
        return [known.get(id_) or f"<{id_}>" for id_ in ids]

    def readable(self, ids: list[int]) -> list[str]:
        """Each id as text. A character that spans byte tokens is shown whole on the first, and the rest are empty."""
        shown = self.pieces(ids)
        if self.pipeline is None or not (self.is_byte_level or any(piece.startswith("<0x") for piece in shown)):
            return shown
        start, size = 0, len(self.hf)
        decode = functools.cache(lambda some: self.backend.decode([id_ for id_ in some if 0 <= id_ < size], False))
        while start < len(ids):
            count = 1
            if 0 <= ids[start] < size and (self.is_byte_level or shown[start].startswith("<0x")):
                for tried in range(1, min(8, len(ids) - start) + 1):
                    if "\ufffd" not in (text := decode(tuple(ids[start : start + tried]))):
                        count, shown[start : start + tried] = tried, [text, *[""] * (tried - 1)]
                        break
            start += count
        return shown

    def lost_characters(self, texts: list[str]) -> list[int]:
        """For each text, the characters that end up in unknown tokens."""
        if self.unknown_id is None or self.pipeline is None:
            return [0] * len(texts)
        return [
            sum(len(text[a:b].strip()) for id_, (a, b) in zip(ids, offsets, strict=True) if id_ == self.unknown_id)
            for text, (ids, offsets) in zip(texts, self.encode_with_offsets(texts), strict=True)
        ]


def _has_byte_level(pre_tokenizer: dict[str, Any]) -> bool:
    return pre_tokenizer["type"] == "ByteLevel" or any(map(_has_byte_level, pre_tokenizer.get("pretokenizers", ())))


def _overlaps(offsets: list[Span], spans: list[Span]) -> list[bool]:
    # A whitespace token's offsets may be trimmed to nothing, at its end.
    return [any(a < end and b > start if b > a else start < a <= end for start, end in spans) for a, b in offsets]
