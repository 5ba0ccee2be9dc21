"""Every column of a dataset, and the usual ways to find one."""

import contextlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.layouts import Form
from wall_e_core.profiling import vocabulary
from wall_e_core.profiling.column import ColumnProfile
from wall_e_core.profiling.kinds import Kind, kind_of
from wall_e_core.storage import excerpts, values
from wall_e_core.storage.tables import spread
from wall_e_core.storage.text import strings_in

MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS = 20, 1000
SAMPLE_BYTES = 8 << 20
# Of one list, and of a row's lists together. More would fill the memory as Python objects, and tell no more.
MAX_ITEMS, MAX_ROW_ITEMS = 500_000, 1_000_000
# Of one text. With a single emoji in it, Python takes four bytes for each.
MAX_CHARACTERS = 4_000_000
MAX_JSON_FIELDS = 20
MAX_JSON_DEPTH = 3
TEXT_NAMES = ("text", "sentence", "content", "review", "body", "tweet", "comment_text", "code")


class Profile:
    def __init__(self, table: pa.Table) -> None:
        affordable = SAMPLE_BYTES * len(table) // max(table.nbytes, 1)
        self.sample = spread(table, max(MIN_SAMPLE_ROWS, min(MAX_SAMPLE_ROWS, affordable)))
        self.columns: dict[str, ColumnProfile] = {}
        """Every column and nested field, by its dotted name."""
        self._fields = values.fields(table.schema)
        self._most_items = min(MAX_ITEMS, MAX_ROW_ITEMS // excerpts.nested_columns(table))
        for name in self._fields:
            self.columns[name] = self._read(name)
        for column in list(self.columns.values()):
            self._add_json_fields(column, depth=1)
        self._kinds: dict[ColumnProfile, Kind] = {}

    def _read(self, name: str) -> ColumnProfile:
        cells = values.column(self.sample, name)
        field = self._fields.get(name, pa.field(name, cells.type))
        found = excerpts.shortened_values(cells, self._most_items)
        return ColumnProfile(name, field, _with_texts_cut(found) if cells.nbytes > MAX_CHARACTERS else found)

    def _add_json_fields(self, column: ColumnProfile, *, depth: int) -> None:
        if depth > MAX_JSON_DEPTH or not (values.is_json(column.field.type) and column.mostly(dict)):
            return
        if _is_one_value(column):
            return
        keys = dict.fromkeys(key for value in column.present if isinstance(value, dict) for key in value)
        for key in list(keys)[:MAX_JSON_FIELDS]:
            inner = column.inner(key)
            self.columns.setdefault(inner.name, inner)
            self._add_json_fields(inner, depth=depth + 1)

    def column(self, name: str) -> ColumnProfile:
        """Whatever a role can name, including a list's item and a layout's reading."""
        return self.columns.get(name) or self._read(name)

    @cached_property
    def leaves(self) -> list[ColumnProfile]:
        """The columns, with each object in the place of its fields, unless it is one value as a whole."""
        return [leaf for name in values.column_names(self.sample) for leaf in self._leaves_of(self.columns[name])]

    def _leaves_of(self, column: ColumnProfile) -> list[ColumnProfile]:
        if not column.mostly(dict) or _is_one_value(column):
            return [column]
        keys = dict.fromkeys(key for value in column.present if isinstance(value, dict) for key in value)
        fields = [self.columns[name] for key in keys if (name := f"{column.name}.{key}") in self.columns]
        return [leaf for field in fields for leaf in self._leaves_of(field)] or [column]

    def kind(self, column: ColumnProfile) -> Kind:
        if column not in self._kinds:
            self._kinds[column] = kind_of(column)
        return self._kinds[column]

    def of_kind(self, *kinds: Kind) -> list[ColumnProfile]:
        return [column for column in self.leaves if self.kind(column) in kinds]

    def named(self, *keys: str, among: Iterable[ColumnProfile] | None = None) -> ColumnProfile | None:
        """The first column with one of these names, which are in order of preference."""
        columns = list(self.columns.values() if among is None else among)
        return next((column for key in keys for column in columns if column.key == key), None)

    def adapted(self, form: Form) -> list[ColumnProfile]:
        """The columns that some layout reads in this form."""
        return [adapted for column in self.leaves if (adapted := column.adapted(form))]

    def texts(self, *besides: ColumnProfile | None) -> list[ColumnProfile]:
        """The columns of free text, in column order. Failing that, the one that comes nearest."""
        strings = [column.plain for column in self.leaves if column.plain.is_text and column not in besides]
        free = [column for column in strings if self._is_free_text(column)]
        strings.sort(key=lambda column: (column.key not in TEXT_NAMES, column.is_constant, -column.length))
        return free or strings[:1]

    def _is_free_text(self, column: ColumnProfile) -> bool:
        if column.is_label or column.adapted(Form.PARSED):
            return False
        if self.kind(column) is Kind.TARGET:
            return column.is_wordy
        return self.kind(column) in (Kind.CONTENT, Kind.HEADING)

    def main_text(self, *besides: ColumnProfile | None) -> ColumnProfile | None:
        texts = self.texts(*besides)
        named = self.named(*TEXT_NAMES, among=texts)
        return named or max(texts, key=lambda column: column.length * len(column.present), default=None)

    def holds_only(self, *columns: ColumnProfile | str | None) -> bool:
        """Whether there is nothing beside these but an id, so that they must be what the data is about."""
        used = [column.name if isinstance(column, ColumnProfile) else column for column in columns if column]
        others = [leaf for leaf in self.leaves if not any(values.is_within(name, leaf.name) for name in used)]
        others = [leaf for leaf in others if leaf.filled_share]
        return len(others) <= 1 and all(_is_row_id(leaf) and self.kind(leaf) is Kind.BOOKKEEPING for leaf in others)

    @cached_property
    def strings(self) -> tuple[str, ...]:
        """The sample's text."""
        return tuple(text[:MAX_CHARACTERS] for text in strings_in(excerpts.shown_rows(self.sample)))

    def is_english(self, names: Iterable[str]) -> bool:
        """Whether an English vocabulary would do for each of these columns."""
        for name in names:
            # A name that is not there is reported when the preset is built.
            with contextlib.suppress(WallEError):
                if not self.column(name).is_english:
                    return False
        return True


def _is_one_value(column: ColumnProfile) -> bool:
    """Whether its objects mean something as a whole: a layout, a turn, or a file."""
    if any(column.adapted(form) for form in (Form.SPANS, Form.TURNS, Form.TEXT)):
        return True
    if column.adapted(Form.CLASSES):
        return column.has_label_name or column.is_called(vocabulary.SCORE, vocabulary.TOPIC)
    keys = {key for value in column.present if isinstance(value, dict) for key in value}
    return bool(keys & {"bytes", "sampling_rate"}) or (bool(values.feature_of(column.field)) and keys == {"path"})


def _is_row_id(column: ColumnProfile) -> bool:
    return column.is_called(vocabulary.UNNAMED) or column.key.endswith(("id", "idx", "index"))


def names(**roles: ColumnProfile | None) -> dict[str, Any]:
    """The columns of the roles that were found."""
    return {role: column.name for role, column in roles.items() if column}


def _with_texts_cut(value: Any) -> Any:
    """A text that may be JSON stays whole, as its start alone would not parse."""
    if isinstance(value, str) and not value.startswith(("[", "{")):
        return value[:MAX_CHARACTERS]
    if isinstance(value, list):
        return [_with_texts_cut(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_texts_cut(item) for key, item in value.items()}
    return value
