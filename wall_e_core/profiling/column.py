"""One column, as a sample of its values shows it."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from wall_e_core.layouts import LAYOUTS, MARK, Form, source_of
from wall_e_core.profiling import vocabulary
from wall_e_core.storage import values
from wall_e_core.storage.text import strings_in

# The share of the values that decides what a column is, leaving room for faulty rows.
MOSTLY = 0.8
NEARLY_ALL = 0.95
NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*")
# Sizes are in UTF-8 bytes, as a Chinese character says more than a letter.
MAX_LABEL_BYTES = 60
MAX_WORD_BYTES = 20
MIN_PHRASE_WORDS = 3
MIN_SENTENCE_WORDS = 5
# Four characters of Thai, Japanese or Chinese, which put no spaces between words.
UNSPACED_PHRASE = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{4}")
MAX_UNNAMED_CLASSES = 200
# In fewer rows than this, even true classes need not repeat.
FEW_ROWS = 20
FLAG_VALUES = frozenset({"0", "1", "0.0", "1.0", "true", "false"})
ENGLISH_WORDS = frozenset(
    ["the", "and", "of", "to", "is", "i", "my", "you", "it", "that", "for", "with", "what", "how"]
)
MIN_ENGLISH_WORD_SHARE = 0.03
MAX_FOREIGN_LETTER_SHARE = 0.01
JUDGED_CHARACTERS = 50_000


@dataclass(eq=False)
class ColumnProfile:
    """A column, a nested field, or a layout's reading of one. Its values are the sample's, with nulls."""

    name: str
    field: pa.Field
    values: list[Any]
    _adapted: dict[Form, "ColumnProfile | None"] = field(default_factory=dict, repr=False)

    @cached_property
    def key(self) -> str:
        """The last part of its name, as `vocabulary` spells it."""
        return vocabulary.snake_case(source_of(self.name).rsplit(".", 1)[-1])

    def is_called(self, *patterns: re.Pattern[str]) -> bool:
        return any(pattern.search(self.key) for pattern in patterns)

    @cached_property
    def present(self) -> list[Any]:
        return [value for value in self.values if value is not None and value != ""]

    @cached_property
    def filled_share(self) -> float:
        return sum(value not in ([], {}) for value in self.present) / max(len(self.values), 1)

    def mostly(self, kind: Any) -> bool:
        matching = sum(isinstance(value, kind) for value in self.present)
        return bool(self.present) and matching >= MOSTLY * len(self.present)

    @cached_property
    def items(self) -> list[Any]:
        """The items of its lists."""
        if not self.mostly(list):
            return []
        return [item for value in self.present if isinstance(value, list) for item in value]

    @cached_property
    def spellings(self) -> set[str]:
        """Its distinct values, or those of its lists' items."""
        return {str(value) for value in self.items or self.present}

    @property
    def distinct(self) -> int:
        return len(self.spellings)

    @cached_property
    def is_constant(self) -> bool:
        return len(self.present) == len(self.values) > 1 and all(value == self.values[0] for value in self.values)

    @cached_property
    def _strings(self) -> list[str]:
        return [value for value in self.items or self.present if isinstance(value, str)]

    @cached_property
    def length(self) -> float:
        """The mean size of a text, or of a list's item, in UTF-8 bytes."""
        return sum(len(text.encode()) for text in self._strings) / max(len(self._strings), 1)

    @cached_property
    def numbers(self) -> list[float] | None:
        """Its values, if nearly all are numbers or spell one."""
        numbers = [float(value) for value in self.present if _is_number(value)]
        return numbers if numbers and len(numbers) >= NEARLY_ALL * len(self.present) else None

    @property
    def has_fractions(self) -> bool:
        # NaN is how pandas writes a missing class.
        return any(not (number.is_integer() or math.isnan(number)) for number in self.numbers or ())

    @cached_property
    def is_flag(self) -> bool:
        """Only 0 and 1, or true and false."""
        return self.mostly(str | int | float) and {value.lower() for value in self.spellings} <= FLAG_VALUES

    @property
    def has_label_name(self) -> bool:
        return self.is_called(vocabulary.LABEL) and not self.is_called(vocabulary.ABOUT_A_LABEL)

    @property
    def is_identifier(self) -> bool:
        names_a_target = self.has_label_name or self.is_called(vocabulary.ANSWER, vocabulary.TOPIC)
        if names_a_target and not self.is_called(vocabulary.ABOUT_A_LABEL) and self.repeats:
            return False
        return self.is_called(vocabulary.IDENTIFIER)

    @property
    def repeats(self) -> bool:
        """Whether its values recur as classes do, or could in more rows."""
        if len(self.present) < FEW_ROWS and self.length < MAX_WORD_BYTES:
            return True
        return self.distinct <= MOSTLY * len(self.items or self.present)

    @property
    def is_text(self) -> bool:
        return self.mostly(str) and self.numbers is None and not self.is_identifier

    @property
    def is_text_list(self) -> bool:
        return bool(self.items) and all(isinstance(item, str | None) for item in self.items)

    @cached_property
    def is_wordy(self) -> bool:
        """Whether a cell, at any depth, holds phrases or sentences rather than one name or code."""
        texts = [" ".join(strings_in(value)) for value in self.present]
        texts = [text for text in texts if text.strip()]
        return sum(map(_is_wordy, texts)) > len(texts) / 2

    @cached_property
    def is_label(self) -> bool:
        """Few, short values that repeat."""
        if values.class_names(self.field) and not self.items:
            return True
        if not self.mostly(str | int | float) or self.has_fractions:
            return False
        if self.length >= MAX_LABEL_BYTES or self.is_identifier:
            return False
        if self.is_called(vocabulary.ASKED) and self.is_wordy:
            return False
        if self.has_label_name or self.is_called(vocabulary.TOPIC):
            return self.repeats
        if len(self.present) < FEW_ROWS and self.length < MAX_WORD_BYTES and not self.is_wordy:
            return 2 <= self.distinct < len(self.present)
        return 2 <= self.distinct <= min(MAX_UNNAMED_CLASSES, len(self.present) / 2)

    @cached_property
    def is_english(self) -> bool:
        """Whether an English vocabulary would do."""
        text = " ".join(strings_in(self.present))[:JUDGED_CHARACTERS].lower()
        letters = [character for character in text if character.isalpha()]
        if sum(not letter.isascii() for letter in letters) > MAX_FOREIGN_LETTER_SHARE * len(letters):
            return False
        words = text.split()
        holds_sentences = len(self.values) > FEW_ROWS and len(words) > MIN_SENTENCE_WORDS * len(self.values)
        holds_tags = self.is_text_list and self.distinct < MAX_UNNAMED_CLASSES
        if holds_tags or not holds_sentences:
            return True
        return sum(word in ENGLISH_WORDS for word in words) >= MIN_ENGLISH_WORD_SHARE * len(words)

    def inner(self, path: str) -> "ColumnProfile":
        """A field of its objects, or an item of its lists."""
        return self._derived(path, (values.pick(value, path) for value in self.values))

    def adapted(self, form: Form) -> "ColumnProfile | None":
        """The column in a normal form, if a layout that gives this form reads most of its rows.

        >>> lines = ColumnProfile("text", pa.field("text", pa.string()), ["__label__soup Too salty?"])
        >>> lines.adapted(Form.CLASSES).name, lines.adapted(Form.SPANS)
        ('text.@fasttext-labels', None)
        """
        if form not in self._adapted:
            self._adapted[form] = self._find_layout(form)
        return self._adapted[form]

    def _find_layout(self, form: Form) -> "ColumnProfile | None":
        for name, layout in LAYOUTS.items():
            if layout.form is not form:
                continue
            read = [layout.adapter(value) for value in self.present]
            changed = any(after and after != before for before, after in zip(self.present, read, strict=True))
            readable = sum(after is not None for after in read)
            if changed and (form.mixes_with_normal or readable > len(read) / 2):
                return self._derived(MARK + name, map(layout.read, self.values))
        if form is not Form.PARSED and (parsed := self.adapted(Form.PARSED)):
            return parsed.adapted(form)
        return None

    def _derived(self, path: str, cells: Iterable[Any]) -> "ColumnProfile":
        return ColumnProfile(f"{self.name}.{path}", pa.field(path, pa.json_()), list(cells))

    @property
    def parsed(self) -> "ColumnProfile":
        """Itself, or the lists and objects that its texts spell."""
        return self.adapted(Form.PARSED) or self

    @property
    def plain(self) -> "ColumnProfile":
        """Itself, or its text without what a layout wraps around it."""
        return self.adapted(Form.TEXT) or self

    @cached_property
    def turns(self) -> "ColumnProfile | None":
        """The column as lists of chat turns, even if some are malformed."""
        column = self.adapted(Form.TURNS) or self.parsed
        chats = sum(isinstance(value, list) and bool(value) and is_turn(value[0]) for value in column.present)
        return column if chats > len(column.present) / 2 else None


def is_turn(value: Any) -> bool:
    """Whether it is an object that names a speaker and says something."""
    if not isinstance(value, dict):
        return False
    has_speaker = isinstance(value.get("role") or value.get("from"), str)
    return has_speaker and bool(value.keys() & {"content", "value", "text", "tool_calls"})


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and bool(NUMBER.fullmatch(value)))


def _is_wordy(text: str) -> bool:
    return len(text.split(maxsplit=MIN_PHRASE_WORDS)) >= MIN_PHRASE_WORDS or bool(UNSPACED_PHRASE.search(text))
