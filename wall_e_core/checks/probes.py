"""Collating the batches most likely to fail, chosen from whole columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.batching import Loader
from wall_e_core.batching.problems import Problem
from wall_e_core.checks import classes, sequences
from wall_e_core.checks.rule import Skip
from wall_e_core.checks.subject import Subject
from wall_e_core.config.collators import COLLATORS, collator_name
from wall_e_core.storage import values
from wall_e_core.storage.tables import PACKED_ROWS, ROW, Array
from wall_e_core.tokens.ragged import IGNORE


@dataclass(frozen=True)
class Probed:
    problem: Problem
    rows: Array
    """The source rows of the kind that set it off."""


def source_rows(table: pa.Table, mask: Array | None = None) -> Array:
    packed = PACKED_ROWS in table.column_names
    column = table[PACKED_ROWS if packed else ROW]
    column = column if mask is None else column.filter(mask)
    return np.asarray(pc.list_flatten(column) if packed else column)


def odd_lengths(column: pa.ChunkedArray) -> tuple[Array, Array]:
    """Each row's length, or for lists of lists that of its longest, and where it is not the commonest."""
    lengths = np.asarray(pc.list_value_length(column).fill_null(0))
    if values.is_list(column.type.value_type):
        inner = np.asarray(pc.list_value_length(pc.list_flatten(column)).fill_null(0))
        longest = np.zeros(len(lengths), np.int64)
        np.maximum.at(longest, np.repeat(np.arange(len(lengths)), lengths), inner)
        lengths = longest
    return lengths, lengths != np.bincount(lengths, minlength=1).argmax()


def masked_rows(subject: Subject) -> Array:
    """The rows whose labels say more than their ids do, once padding is set aside."""

    def differs(part: sequences.Part) -> Array:
        if (labels := part.labels) is None:
            return np.ones(len(part.ids), bool)
        size = np.where(part.aligned, part.end - part.begin, 0)
        ids, own = (lists.window(part.begin * part.aligned, size) for lists in (part.ids, labels))
        pad = subject.run.preset.padding_tokenizer().pad_token_id
        unlike = (ids.values != own.values) & ~((own.values == IGNORE) & (ids.values == pad))
        # The first label is never trained.
        unlike[ids.offsets[:-1][size > 0]] = False
        return ~part.aligned | (ids.count(unlike) > 0)

    return sequences.flagged(subject, differs)


def uneven_rows(subject: Subject) -> dict[str, Array]:
    """For each column that needs a value for every id, the rows where it has another length."""

    def uneven(name: str, part: sequences.Part) -> Array:
        lists = part.beside(name)
        return (part.ids if lists is None else lists).lengths != part.ids.lengths  # type: ignore[no-any-return]

    preset = subject.run.preset
    names = [
        "attention_mask",
        "token_type_ids",
        *[preset.label_column] * (preset.task.head in ("CausalLM", "MaskedLM")),
    ]
    present = subject.run.tokens.table.column_names
    return {name: sequences.flagged(subject, partial(uneven, name)) for name in names if name in present}


def probe(subject: Subject) -> dict[str, list[Probed]]:
    """What the real collator and forward()'s signature make of those batches, by code."""
    preset = sequences.preset_of(subject)
    if COLLATORS[collator_name(subject.recipe, preset.task.collator)].pads:
        sequences.tokenizer_of(subject)
    if not subject.run.tokens.size:
        raise Skip("The preset drops every row, so there is no batch.")
    found: dict[str, list[Probed]] = {}
    for split in (name for name, size in subject.run.tokens.sizes.items() if size):
        loader, seen = Loader(subject.run, split), set[tuple[str, str | None]]()
        for positions, kind in _batches(subject, loader):
            subject.run.progress(subject.label, None)
            for problem in loader.collate(positions).problems:
                if (problem.code, problem.column) not in seen:
                    seen.add((problem.code, problem.column))
                    found.setdefault(problem.code, []).append(Probed(problem, _spoiled(loader, problem, kind)))
    return found


def _spoiled(loader: Loader, problem: Problem, kind: Array | None) -> Array:
    listed = [field.name for field in loader.table.schema if values.is_list(field.type)]
    if problem.code == "ragged-batch" and problem.column in listed:
        return source_rows(loader.table, odd_lengths(loader.table[problem.column])[1])
    return source_rows(loader.table, kind if problem.error and problem.code != "no-pad-token" else None)


def _batches(subject: Subject, loader: Loader) -> Iterator[tuple[Array, Array | None]]:
    """Positions to collate, each with the rows that the batch stands for (None: all)."""
    table, config = loader.table, subject.recipe.batching
    names = [n for n in values.column_names(table) if not config.remove_unused_columns or loader.forward.keeps(n)]
    # Rows with no ids, no label or uneven columns have their own findings, and would hide the others' faults.
    usable = loader.lengths > 0
    if subject.foreign:
        usable &= ~subject.shared(classes.unlabelled)[subject.positions(table[ROW])]
        even = ~np.isin(table[ROW], np.concatenate([subject.rows[:0], *subject.shared(uneven_rows).values()]))
        usable &= even | ~(even & usable).any()
    holes = {name: np.asarray(table[name].is_null()) & usable for name in names if table[name].null_count}
    sound = np.flatnonzero(usable & ~np.logical_or.reduce([~usable, *holes.values()]))
    if len(sound):
        yield sound[: min(config.batch_size, 8)], None
        extremes = dict[tuple[int, int], None]()
        for name in (name for name in names if values.is_list(table.field(name).type)):
            lengths = odd_lengths(table[name])[0][sound]
            extremes[sound[lengths.argmin()], sound[lengths.argmax()]] = None
        for pair in extremes if config.batch_size > 1 else ():
            yield np.unique(pair), None
        if loader.collation.name in ("causal-lm", "masked-lm") and "labels" in names and subject.head == "CausalLM":
            masked = sound[np.isin(np.asarray(table[ROW])[sound], subject.shared(masked_rows))]
            yield from [(masked[:1], None)] * bool(len(masked))
    for mask in (mask for mask in holes.values() if mask.any()):
        yield np.concatenate([sound[: config.batch_size > 1], np.flatnonzero(mask)[:1]]), mask
