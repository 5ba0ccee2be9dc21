"""What each column holds, judged on rows from all over the dataset."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from wall_e_core.storage import values
from wall_e_core.storage.tables import spread
from wall_e_core.storage.text import strings_in
from wall_e_core.tokens.messages import BadConversation, turns

SAMPLE_ROWS = 1000
IDENTIFIER = re.compile(r"(^|[_. ])(id|idx|index|uid|guid|uuid|url|path|file|filename|date|time|timestamp)$|^unnamed")
LABEL_NAME = re.compile(r"label|class|categor|intent|sentiment|polarity|topic|emotion|target|^y$|标签|类别|分类|情感")
ENGLISH_WORDS = frozenset(
    ["the", "and", "of", "to", "is", "i", "my", "you", "it", "that", "for", "with", "what", "how"]
)


@dataclass
class ColumnProfile:
    """One column or nested field. Its values are the sample's, with nulls."""

    name: str
    field: pa.Field
    values: list[Any]

    @property
    def key(self) -> str:
        return self.name.lower().rsplit(".", 1)[-1].strip().replace(" ", "_")

    @cached_property
    def present(self) -> list[Any]:
        return [value for value in self.values if value is not None and value != ""]

    def mostly(self, kind: Any) -> bool:
        return bool(self.present) and sum(isinstance(v, kind) for v in self.present) >= 0.8 * len(self.present)

    @cached_property
    def items(self) -> list[Any]:
        """The items of its lists."""
        return [item for value in self.present for item in value] if self.mostly(list) and self._only_lists else []

    @property
    def _only_lists(self) -> bool:
        return all(isinstance(value, list) for value in self.present)

    @cached_property
    def distinct(self) -> int:
        return len({str(value) for value in self.items or self.present})

    @cached_property
    def length(self) -> float:
        """The mean size of a text, or of a list's item, in UTF-8 bytes: a Chinese character says more than a letter."""
        texts = [value for value in self.items or self.present if isinstance(value, str)]
        return sum(len(text.encode()) for text in texts) / max(len(texts), 1)

    @cached_property
    def numbers(self) -> list[float] | None:
        """Its values, if nearly all are numbers or spell one."""
        numbers = []
        for value in self.present:
            if isinstance(value, int | float) or (
                isinstance(value, str) and re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", value)
            ):
                numbers.append(float(value))
        return numbers if numbers and len(numbers) >= 0.95 * len(self.present) else None

    @property
    def is_identifier(self) -> bool:
        return bool(IDENTIFIER.search(self.name.lower())) and not LABEL_NAME.search(self.key)

    @property
    def is_text(self) -> bool:
        return self.mostly(str) and self.numbers is None and not self.is_identifier

    @property
    def is_text_list(self) -> bool:
        return bool(self.items) and all(isinstance(item, str | None) for item in self.items)

    @property
    def is_label(self) -> bool:
        """Few, short values that repeat."""
        if values.class_names(self.field) and not self.items:
            return True
        whole = self.numbers is None or all(number.is_integer() for number in self.numbers)
        if not (self.mostly(str | int | float) and whole and self.length < 60) or self.is_identifier:
            return False
        if LABEL_NAME.search(self.key):
            return self.distinct <= 0.8 * len(self.present) or (len(self.present) < 20 and self.length < 20)
        return 2 <= self.distinct <= min(200, len(self.present) / 2)

    @cached_property
    def is_turns(self) -> bool:
        """Lists of chat turns, even if some are malformed."""
        found = 0
        for value in self.present[:200]:
            try:
                found += isinstance(value, list | str) and bool(turns(value))
            except BadConversation as error:
                found += (
                    "role" in str(error) and isinstance(value[0], dict) and bool({"role", "from"} & value[0].keys())
                )
        return found > len(self.present[:200]) / 2


class Profile:
    def __init__(self, table: pa.Table) -> None:
        self.sample = spread(table, max(20, min(SAMPLE_ROWS, (8 << 20) * len(table) // max(table.nbytes, 1))))
        self.columns = {
            name: ColumnProfile(name, field, values.to_values(values.column(self.sample, name)))
            for name, field in values.fields(table.schema).items()
        }
        for seen in [seen for seen in self.columns.values() if values.is_json(seen.field.type) and seen.mostly(dict)]:
            keys = dict.fromkeys(key for value in seen.present if isinstance(value, dict) for key in value)
            for name in (f"{seen.name}.{key}" for key in list(keys)[:20]):
                self.columns[name] = ColumnProfile(name, seen.field, values.to_values(values.column(self.sample, name)))

    def named(self, *keys: str, among: Iterable[ColumnProfile] | None = None) -> ColumnProfile | None:
        """The first column with one of these names, which are in order of preference."""
        columns = list(self.columns.values() if among is None else among)
        return next((seen for key in keys for seen in columns if seen.key == key), None)

    def texts(self, *besides: ColumnProfile | None) -> list[ColumnProfile]:
        """The columns of free text, in column order."""
        found = [seen for seen in self.columns.values() if seen.is_text and not any(seen is b for b in besides)]
        return [seen for seen in found if not seen.is_label] or sorted(found, key=lambda seen: -seen.length)[:1]

    def main_text(self, *besides: ColumnProfile | None) -> ColumnProfile | None:
        texts = self.texts(*besides)
        named = self.named("text", "sentence", "content", "review", among=texts)
        return named or max(texts, key=lambda seen: seen.length * len(seen.present), default=None)

    def label(self, *besides: ColumnProfile | None) -> ColumnProfile | None:
        found = [seen for seen in self.columns.values() if seen.is_label and not any(seen is b for b in besides)]
        named = self.named("label", "labels", "gold_label", among=found)
        return named or min(found, key=lambda seen: (not LABEL_NAME.search(seen.key), seen.length > 25), default=None)

    @cached_property
    def strings(self) -> tuple[str, ...]:
        """The sample's text."""
        return tuple(text for row in values.to_rows(self.sample) for text in strings_in(row))

    def is_english(self, names: Iterable[str]) -> bool:
        """Whether an English vocabulary would do for each of these columns."""
        for name in names:
            text = " ".join(strings_in(self.columns[name].present if name in self.columns else []))[:50_000].lower()
            letters, words = [char for char in text if char.isalpha()], text.split()
            if sum(not char.isascii() for char in letters) > 0.01 * len(letters):
                return False
            if len(words) > 5 * len(self.sample) > 100 and sum(word in ENGLISH_WORDS for word in words) < 0.03 * len(
                words
            ):
                return self.columns[name].is_text_list and self.columns[name].distinct < 200
        return True


def names(**roles: ColumnProfile | None) -> dict[str, Any]:
    """The columns of the roles that were found."""
    return {role: seen.name for role, seen in roles.items() if seen}
