"""One chart's worth of figures for a column, split by split."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.steps.filtering import Condition, lengths
from wall_e_core.storage import sql, values
from wall_e_core.storage.tables import Array, spread
from wall_e_core.storage.text import as_text
from wall_e_core.storage.values import type_name

BINS = 30
MAX_CLASSES = 200
# Whole numbers without class names are more likely to be counts or ids, so fewer of them pass for classes.
MAX_NUMBERED_CLASSES = 30
# A longer value is a text, even if it repeats.
MAX_CLASS_CHARACTERS = 80
SAMPLED_ROWS = 500

Shows = Literal["classes", "values", "characters", "items", "nothing"]


@dataclass(frozen=True)
class Bar:
    label: str
    counts: dict[str, int]
    condition: Condition
    """Selects the rows that the bar counts."""


@dataclass(frozen=True)
class Summary:
    column: str
    type: str
    nulls: int
    distinct: int
    shows: Shows
    bars: list[Bar]


def charted(schema: pa.Schema) -> list[str]:
    """Every column, with a nested one replaced by its fields."""
    return [name for name, field in values.fields(schema).items() if not pa.types.is_struct(field.type)]


def summarise(splits: dict[str, pa.Table], name: str) -> Summary:
    """A bar for each class, or else a histogram of the column's numbers or lengths.

    >>> summary = summarise({"train": pa.table({"label": ["good", "bad", "good", None]})}, "label")
    >>> summary.shows, summary.nulls, [(bar.label, bar.counts) for bar in summary.bars]
    ('classes', 1, [('good', {'train': 2}), ('bad', {'train': 1})])
    """
    whole = pa.concat_tables(splits.values())
    field = values.fields(whole.schema)[name]
    column = values.column(whole, name)
    by_split = {split: values.column(table, name) for split, table in splits.items()}
    distinct = _count_distinct(column)

    shows: Shows
    if not distinct or values.holds(column.type, values.is_binary):
        shows, bars = "nothing", []
    elif _has_classes(whole, name, distinct):
        shows, bars = "classes", _class_bars(name, field, by_split)
    elif values.is_number(column.type):
        shows = "values"
        numbers = {split: _numbers(part) for split, part in by_split.items()}
        bars = _range_bars(name, "between", numbers, whole=pa.types.is_integer(column.type))
    else:
        shows = "items" if values.is_list(column.type) else "characters"
        sizes = {split: _numbers(lengths(part)) for split, part in by_split.items()}
        bars = _range_bars(name, "length", sizes, whole=True)
    return Summary(
        column=name, type=type_name(field), nulls=column.null_count, distinct=distinct, shows=shows, bars=bars
    )


def _count_distinct(column: pa.ChunkedArray) -> int:
    result = sql.query("SELECT count(DISTINCT hash(c0)) AS n FROM t WHERE c0 IS NOT NULL", [column])
    return int(result["n"][0].as_py())


def _has_classes(table: pa.Table, name: str, distinct: int) -> bool:
    """Whether the values, or the lists' items, are few, short and repeated."""
    owners = [owner for owner in table.column_names if values.is_within(name, owner)]
    sample = values.column(spread(table.select(owners), SAMPLED_ROWS), name)
    is_list = values.is_list(sample.type)
    items = pc.list_flatten(sample) if is_list else sample
    if pa.types.is_nested(items.type) or pa.types.is_floating(items.type) or not len(items):
        return False

    texts = as_text(items)
    total = table.num_rows
    if is_list:
        # `distinct` counts whole lists, so their items are judged by the sample.
        distinct, total = len(pc.unique(texts)), len(texts)
    is_numbered = pa.types.is_integer(items.type) and not values.class_names(values.fields(table.schema)[name])
    are_few = distinct <= (MAX_NUMBERED_CLASSES if is_numbered else MAX_CLASSES)
    # Each comes twice on average. Two values are classes in even the smallest table.
    are_repeated = distinct <= max(total // 2, 2)
    longest = pc.max(pc.utf8_length(texts)).as_py() or 0
    return are_few and are_repeated and longest <= MAX_CLASS_CHARACTERS


def _class_bars(name: str, field: pa.Field, by_split: dict[str, pa.ChunkedArray]) -> list[Bar]:
    """The commonest classes first. A row counts once for each class in its list."""
    counts: dict[str, dict[str, int]] = {}
    for split, column in by_split.items():
        items = "unnest(list_distinct(c0))" if values.is_list(column.type) else "c0"
        query = f"""
            SELECT label, count(*) AS n FROM (SELECT {items} AS label FROM t)
            WHERE label IS NOT NULL GROUP BY label
        """
        tally = sql.query(query, [column])
        labels = as_text(tally["label"], field).to_pylist()
        for label, count in zip(labels, tally["n"].to_pylist(), strict=True):
            counts.setdefault(label, dict.fromkeys(by_split, 0))[split] = count
    commonest = sorted(counts, key=lambda label: (-sum(counts[label].values()), label))[:MAX_CLASSES]
    return [Bar(label, counts[label], Condition(test="equals", column=name, value=label)) for label in commonest]


def _numbers(column: pa.Array | pa.ChunkedArray) -> Array:
    """The finite values."""
    numbers = np.asarray(column.cast(pa.float64(), safe=False))
    return np.asarray(numbers[np.isfinite(numbers)])


def bin_edges(numbers: Array, *, whole: bool, bins: int = BINS) -> Array:
    """Edges of half-open bins. For whole numbers they are whole, so that no bin holds more values than the next.

    >>> bin_edges(np.array([1, 10]), whole=True, bins=3).tolist()
    [1.0, 5.0, 9.0, 13.0]
    """
    low, high = float(numbers.min()), float(numbers.max())
    if whole:
        width = max(np.ceil((high - low + 1) / bins), 1)
        count = (high - low) // width + 1
        return np.asarray(low + width * np.arange(count + 1))
    return np.unique(np.linspace(low, np.nextafter(high, np.inf), bins + 1))


def _range_bars(name: str, test: Literal["between", "length"], numbers: dict[str, Array], *, whole: bool) -> list[Bar]:
    all_numbers = np.concatenate(list(numbers.values()))
    if not len(all_numbers):
        return []
    edges = bin_edges(all_numbers, whole=whole)
    histograms = {split: np.histogram(part, edges)[0] for split, part in numbers.items()}
    bars = []
    for index, (low, next_low) in enumerate(pairwise(edges)):
        # A condition includes its maximum, so it stops just short of the next bin.
        high = next_low - 1 if whole else np.nextafter(next_low, -np.inf)
        condition = Condition(test=test, column=name, minimum=float(low), maximum=float(high))
        counts = {split: int(histogram[index]) for split, histogram in histograms.items()}
        bars.append(Bar(_range_label(low, high, whole=whole), counts, condition))
    return bars


def _range_label(low: float, high: float, *, whole: bool) -> str:
    if not whole:
        return f"{low:.4g}–{high:.4g}"
    if high > low:
        return f"{low:,.0f}–{high:,.0f}"
    return f"{low:,.0f}"
