"""Collating the batches most likely to fail, chosen from whole columns."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.batching import Loader
from wall_e_core.batching.problems import Problem
from wall_e_core.checks import classes, sequences
from wall_e_core.checks.rule import Fault, Severity, Skip
from wall_e_core.checks.subject import Recording, Subject
from wall_e_core.config.collators import COLLATORS
from wall_e_core.presets import Head
from wall_e_core.storage import values
from wall_e_core.storage.tables import PACKED_ROWS, ROW, Array
from wall_e_core.tokens.ragged import IGNORE

ORDINARY_BATCH_ROWS = 8
# These make labels from the ids, whatever is stored.
LABELLING_COLLATORS = ("causal-lm", "masked-lm")


@dataclass(frozen=True)
class Probed:
    problem: Problem
    rows: Array
    """The source rows of the kind that set it off."""


@dataclass(frozen=True)
class Probe:
    """A batch to try."""

    positions: Array
    stands_for: Array | None = None
    """A mask of the split's rows that are of its kind. None: all."""


def source_rows(table: pa.Table, mask: Array | None = None) -> Array:
    """The source rows of a table of tokens, or of the part that `mask` marks."""
    is_packed = PACKED_ROWS in table.column_names
    column = table[PACKED_ROWS if is_packed else ROW]
    if mask is not None:
        column = column.filter(mask)
    return np.asarray(pc.list_flatten(column) if is_packed else column)


def odd_lengths(column: pa.ChunkedArray) -> tuple[Array, Array]:
    """Each row's length, or for lists of lists that of its longest, and where it is not the commonest.

    >>> lengths, odd = odd_lengths(pa.chunked_array([[[1, 2], [3], [4, 5]]]))
    >>> lengths.tolist(), odd.tolist()
    ([2, 1, 2], [False, True, False])
    """
    lengths = values.list_lengths(column)
    if values.is_list(column.type.value_type):
        inner = values.list_lengths(pc.list_flatten(column))
        longest = np.zeros(len(lengths), np.int64)
        np.maximum.at(longest, np.repeat(np.arange(len(lengths)), lengths), inner)
        lengths = longest
    return lengths, lengths != np.bincount(lengths, minlength=1).argmax()


def masked_rows(subject: Subject) -> Array:
    """The rows whose labels say more than their ids do, once padding is set aside."""
    pad = sequences.preset_of(subject).padding_tokenizer().pad_token_id

    def differs(part: sequences.Part) -> Array:
        if part.labels is None:
            return ~part.nowhere()
        begin = np.where(part.aligned, part.begin, 0)
        size = np.where(part.aligned, part.end - part.begin, 0)
        ids, labels = part.ids.window(begin, size), part.labels.window(begin, size)
        is_masked_pad = (labels.values == IGNORE) & (ids.values == pad)
        unlike = (ids.values != labels.values) & ~is_masked_pad
        # The first label is never trained.
        unlike[ids.offsets[:-1][size > 0]] = False
        return ~part.aligned | (ids.count(unlike) > 0)

    return sequences.flagged(subject, differs)


def uneven_rows(subject: Subject) -> dict[str, Array]:
    """For each column that needs a value for every id, the rows where it has another length."""

    def uneven(name: str, part: sequences.Part) -> Array:
        lists = part.beside(name)
        if lists is None:
            return part.nowhere()
        return lists.lengths != part.ids.lengths  # type: ignore[no-any-return]

    tokens = sequences.tokens_of(subject)
    names = ["attention_mask", "token_type_ids"]
    if subject.head in (Head.CAUSAL_LM, Head.MASKED_LM):
        names.append(tokens.preset.label_column)
    present = tokens.stage.table.column_names
    return {name: sequences.flagged(subject, partial(uneven, name)) for name in names if name in present}


def faults(subject: Subject, code: str, severity: Severity = "error") -> Iterator[Fault]:
    """One message for each column, though every split was tried."""
    firsts: dict[str | None, Problem] = {}
    for probed in subject.shared(probe).get(code, ()):
        problem = firsts.setdefault(probed.problem.column, probed.problem)
        summary = problem.message
        if problem.error:
            summary += f" Training ends with {problem.error.rstrip('.')}."
        if code == "ragged-batch" and _collator_is_a_guess(subject):
            # Unpadded rows are usual, and the user may only have left the tokenizer out here.
            summary += " Trainer takes this collator when it is given no tokenizer, and none is named."
            severity = "warning"
        columns = tuple(name for name in subject.table.column_names if name == problem.column)
        yield Fault(severity, probed.rows, summary, columns, problem.fix, advice=problem.advice)


def _collator_is_a_guess(subject: Subject) -> bool:
    if subject.recording:
        return False
    return not (sequences.preset_of(subject).tokenizer_or_none or subject.recipe.batching.collator)


def probe(subject: Subject) -> dict[str, list[Probed]]:
    """What the real collator and forward()'s signature make of those batches, by code."""
    if subject.recording:
        return _recorded(subject, subject.recording)
    tokens = sequences.tokens_of(subject)
    if tokens.collator and COLLATORS[tokens.collator].pads:
        sequences.tokenizer_of(subject)
    if not tokens.stage.size:
        raise Skip("The preset drops every row, so there is no batch.")
    by_code: dict[str, list[Probed]] = {}
    for split, size in tokens.stage.sizes.items():
        if size:
            for probed in _probe_split(subject, tokens.loader(split)):
                by_code.setdefault(probed.problem.code, []).append(probed)
    return by_code


def _recorded(subject: Subject, recording: Recording) -> dict[str, list[Probed]]:
    """A trace has tried every batch already. Each problem is given once for each column."""
    firsts: dict[tuple[str, str | None], Problem] = {}
    pieces = defaultdict(list)
    for problem, rows in recording.problems:
        firsts.setdefault((problem.code, problem.column), problem)
        pieces[problem.code, problem.column].append(rows)
    by_code = defaultdict(list)
    for kind, problem in firsts.items():
        # A step of the recipe may have dropped some.
        rows = np.intersect1d(np.concatenate(pieces[kind]), subject.rows)
        by_code[problem.code].append(Probed(problem, rows))
    return by_code


def _probe_split(subject: Subject, loader: Loader) -> Iterator[Probed]:
    """Each problem once for each column."""
    seen = set()
    for batch in _probes(subject, loader):
        subject.advance()
        for problem in loader.collate(batch.positions).problems:
            if (problem.code, problem.column) not in seen:
                seen.add((problem.code, problem.column))
                yield Probed(problem, _spoiled(loader.table, problem, batch))


def _spoiled(table: pa.Table, problem: Problem, batch: Probe) -> Array:
    list_columns = [field.name for field in table.schema if values.is_list(field.type)]
    if problem.code == "ragged-batch" and problem.column in list_columns:
        return source_rows(table, odd_lengths(table[problem.column])[1])
    if problem.error and problem.code != "no-pad-token":
        return source_rows(table, batch.stands_for)
    return source_rows(table)


def _probes(subject: Subject, loader: Loader) -> Iterator[Probe]:
    """Batches of sound rows, then one with a null for each column that has any."""
    table = loader.table
    names = [name for name in values.column_names(table) if loader.keeps(name)]
    usable = _usable(subject, loader)
    nulls = [np.asarray(table[name].is_null()) & usable for name in names if table[name].null_count]
    sound = np.flatnonzero(~np.logical_or.reduce([~usable, *nulls]))
    if len(sound):
        yield from _sound_probes(subject, loader, sound, names)
    companions = sound[:1] if loader.config.batch_size > 1 else sound[:0]
    for is_null in nulls:
        if is_null.any():
            yield Probe(np.concatenate([companions, np.flatnonzero(is_null)[:1]]), stands_for=is_null)


def _usable(subject: Subject, loader: Loader) -> Array:
    """Rows with no ids, no label or uneven columns have their own findings, and would hide the others' faults."""
    usable: Array = loader.lengths > 0
    if not subject.pretokenized:
        return usable
    usable &= ~subject.shared(classes.unlabelled)[subject.positions(loader.table[ROW])]
    uneven = np.concatenate([subject.rows[:0], *subject.shared(uneven_rows).values()])
    usable_and_even = usable & ~np.isin(loader.table[ROW], uneven)
    return usable_and_even if usable_and_even.any() else usable


def _sound_probes(subject: Subject, loader: Loader, sound: Array, names: list[str]) -> Iterator[Probe]:
    """An ordinary batch, each column's shortest row with its longest, and a row whose labels are masked."""
    table, batch_size = loader.table, loader.config.batch_size
    yield Probe(sound[: min(batch_size, ORDINARY_BATCH_ROWS)])
    if batch_size > 1:
        extremes = []
        for name in names:
            if values.is_list(table.field(name).type):
                lengths = odd_lengths(table[name])[0][sound]
                extremes.append((sound[lengths.argmin()], sound[lengths.argmax()]))
        for pair in dict.fromkeys(extremes):
            yield Probe(np.unique(pair))
    relabels = sequences.tokens_of(subject).collator in LABELLING_COLLATORS
    if relabels and "labels" in names and subject.head is Head.CAUSAL_LM:
        masked = sound[np.isin(np.asarray(table[ROW])[sound], subject.shared(masked_rows))]
        if len(masked):
            yield Probe(masked[:1])
