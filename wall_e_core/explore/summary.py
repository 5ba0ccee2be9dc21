"""One chart's worth of figures for a column, split by split."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.steps.filtering import Condition, lengths
from wall_e_core.storage import sql, values
from wall_e_core.storage.tables import Array, spread
from wall_e_core.storage.text import as_text

MAX_CLASSES = 200
BINS = 30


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
    shows: Literal["classes", "values", "characters", "items", "nothing"]
    bars: list[Bar]


def charted(schema: pa.Schema) -> list[str]:
    """Every column, with a nested one replaced by its fields."""
    return [name for name, field in values.fields(schema).items() if not pa.types.is_struct(field.type)]


def type_name(field: pa.Field) -> str:
    if names := values.class_names(field):
        return f"{'list of ' * values.is_list(field.type)}ClassLabel({len(names)})"
    kind = field.type
    if values.is_list(kind):
        return f"list of {type_name(kind.value_field)}"
    named = (values.feature_of(field) or {}).get("_type")
    return str(named or ("JSON" if values.is_json(kind) else "object" if pa.types.is_struct(kind) else kind))


def summarise(splits: dict[str, pa.Table], name: str) -> Summary:
    whole = pa.concat_tables(splits.values())
    field, column = values.fields(whole.schema)[name], values.column(whole, name)
    columns = {split: values.column(table, name) for split, table in splits.items()}
    distinct = sql.query("SELECT count(DISTINCT hash(c0)) FROM t WHERE c0 IS NOT NULL", [column]).column(0)[0].as_py()
    facts = (name, type_name(field), column.null_count, distinct)
    if not distinct or "binary" in str(column.type):
        return Summary(*facts, "nothing", [])
    if _has_classes(whole, name, distinct):
        return Summary(*facts, "classes", _class_bars(name, field, columns))
    if values.is_number(column.type):
        numbers = {split: _numbers(each) for split, each in columns.items()}
        return Summary(*facts, "values", _range_bars(name, "between", numbers, pa.types.is_integer(column.type)))
    sizes = {split: _numbers(lengths(each)) for split, each in columns.items()}
    return Summary(
        *facts, "items" if values.is_list(column.type) else "characters", _range_bars(name, "length", sizes, True)
    )


def _has_classes(table: pa.Table, name: str, distinct: int) -> bool:
    sample = values.column(spread(table.select([c for c in table.column_names if name.startswith(c)]), 500), name)
    listed = values.is_list(sample.type)
    items = pc.list_flatten(sample) if listed else sample
    if pa.types.is_nested(items.type) or pa.types.is_floating(items.type) or not len(items):
        return False
    texts = as_text(items)
    count, seen = (len(pc.unique(texts)), len(texts)) if listed else (distinct, len(table))
    most = (
        30
        if pa.types.is_integer(items.type) and not values.class_names(values.fields(table.schema)[name])
        else MAX_CLASSES
    )
    return bool(count <= min(most, max(seen // 2, 2)) and (pc.max(pc.utf8_length(texts)).as_py() or 0) <= 80)


def _class_bars(name: str, field: pa.Field, columns: dict[str, pa.ChunkedArray]) -> list[Bar]:
    counts: dict[str, dict[str, int]] = {}
    for split, column in columns.items():
        items = "unnest(list_distinct(c0))" if values.is_list(column.type) else "c0"
        found = sql.query(
            f"SELECT v, count(*) AS n FROM (SELECT {items} AS v FROM t) WHERE v IS NOT NULL GROUP BY v", [column]
        )
        for label, count in zip(as_text(found["v"], field).to_pylist(), found["n"].to_pylist(), strict=True):
            counts.setdefault(label, dict.fromkeys(columns, 0))[split] = count
    commonest = sorted(counts, key=lambda label: (-sum(counts[label].values()), label))[:MAX_CLASSES]
    return [Bar(label, counts[label], Condition(test="equals", column=name, value=label)) for label in commonest]


def _numbers(column: pa.Array | pa.ChunkedArray) -> Array:
    numbers = np.asarray(column.cast(pa.float64(), safe=False))
    return np.asarray(numbers[np.isfinite(numbers)])


def bin_edges(numbers: Array, whole: bool, bins: int = BINS) -> Array:
    """Edges of half-open bins. For whole numbers they are whole, so that no bin holds more values than the next."""
    low, high = float(numbers.min()), float(numbers.max())
    if whole:
        width = max(np.ceil((high - low + 1) / bins), 1)
        return np.asarray(low + width * np.arange((high - low) // width + 2))
    return np.unique(np.linspace(low, np.nextafter(high, np.inf), bins + 1))


def _range_bars(name: str, test: Literal["between", "length"], numbers: dict[str, Array], whole: bool) -> list[Bar]:
    every = np.concatenate(list(numbers.values()))
    if not len(every):
        return []
    edges = bin_edges(every, whole)
    counts = {split: np.histogram(each, edges)[0] for split, each in numbers.items()}
    bars = []
    for i, low in enumerate(edges[:-1]):
        high = edges[i + 1] - 1 if whole else np.nextafter(edges[i + 1], -np.inf)
        label = (f"{low:,.0f}" + f"–{high:,.0f}" * bool(high > low)) if whole else f"{low:.4g}–{high:.4g}"
        condition = Condition(test=test, column=name, minimum=float(low), maximum=float(high))
        bars.append(Bar(label, {split: int(each[i]) for split, each in counts.items()}, condition))
    return bars
