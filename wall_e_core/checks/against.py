"""The evaluation sets that a recipe names, and the training rows whose text is in one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.checks import identity, similarity
from wall_e_core.checks.subject import Subject
from wall_e_core.config.load_config import load_cfg
from wall_e_core.config.recipe import Recipe
from wall_e_core.config.splits import is_named_for_training
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage import values
from wall_e_core.storage.paths import confined
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import is_blank, text_leaves

# Outside the input, a shorter or commoner text is a label or a stock phrase, and matches by design.
DISTINCTIVE_BYTES = 20
DISTINCTIVE_COPIES = 3


@dataclass(frozen=True)
class Texts:
    """Texts from some rows of one side."""

    texts: pa.Table
    """One column for each part that must match."""
    owners: Array
    """Each text's position in its side's table."""
    origins: Array
    """For each text, a tuple of the columns that it comes from."""


@dataclass(frozen=True)
class MatchedRows:
    """Training rows, each with the first row of the evaluation set that it matches."""

    columns: tuple[str, ...]
    positions: Array
    their_positions: Array
    their_columns: Array
    exact: Array
    is_partial: bool
    """Whether only one of the input's several columns matches."""


def load(run: Run) -> list[Run]:
    return [_loaded(run, name) for name in run.recipe.checks.evaluation_sets]


def evaluation_sets(subject: Subject) -> list[Subject]:
    return subject.evaluation_sets()


def _loaded(run: Run, name: str) -> Run:
    try:
        if name.lower().endswith((".yaml", ".yml")):
            recipe = load_cfg(confined(name))
        else:
            recipe = Recipe.parse({"dataset": {"path": name, "only_local": run.recipe.dataset.only_local}})
        other = Run(recipe.replace(preset=None), progress=run.progress, allow_code=run.allow_code)
        _ = other.rows
    except WallEError as error:
        raise WallEError(f"The evaluation set cannot be read. {error.problem}", error.next_step) from error
    return other


def is_comparable(subject: Subject, other: Subject) -> bool:
    if subject.pretokenized:
        return other.pretokenized
    return bool(text_columns(subject) and text_columns(other))


def overlaps(subject: Subject, other: Subject) -> Iterator[MatchedRows]:
    """The whole input is looked for first, then each text column alone. A row is reported once."""
    # Under the recipe's own split, any row may move to train once others are dropped.
    open_rows = subject.in_train | subject.split_by_ratios
    for ours, theirs, is_partial in _comparisons(subject, other):
        held_out = _only(theirs, evaluated(other)[theirs.owners])
        overlap = _compare(subject, ours, held_out, open_rows, is_partial=is_partial)
        if len(overlap.positions):
            open_rows[overlap.positions] = False
            yield overlap


def evaluated(other: Subject) -> Array:
    """Of a source with several splits, those for training are no part of the evaluation."""
    held_out = [rows for name, rows in other.splits.items() if not is_named_for_training(name)]
    return np.logical_or.reduce(held_out or list(other.splits.values()))  # type: ignore[no-any-return]


def _comparisons(subject: Subject, other: Subject) -> Iterator[tuple[Texts, Texts, bool]]:
    """Our texts, theirs, and whether ours are only a part of the input."""
    our_inputs = inputs(subject)
    their_inputs = inputs(other)
    if subject.pretokenized:
        yield our_inputs, their_inputs, False
        return
    every = _stacked([_as_one_text(their_inputs), *(column(other, name) for name in text_columns(other))])
    parts = our_inputs.texts.num_columns
    if parts > 1:
        yield our_inputs, _likeliest_columns(subject, other), False
        if their_inputs.texts.num_columns == parts:
            yield our_inputs, their_inputs, False
    yield _as_one_text(our_inputs), every, False
    for name in text_columns(subject):
        is_input = name in subject.input_columns
        is_whole_input = is_input and parts == 1 and not subject.conversational
        if not is_whole_input:
            yield _distinctive(subject, column(subject, name)), every, is_input and parts > 1


def text_columns(side: Subject) -> list[str]:
    return [name for name in values.column_names(side.table) if holds_text(side.table.field(name).type)]


def holds_text(kind: pa.DataType) -> bool:
    return "string" in str(kind) or values.holds_json(kind)


def _labelled(texts: pa.Table, owners: Array, *columns: str) -> Texts:
    """The texts that are not blank."""
    origins = np.empty(len(owners), object)
    origins.fill(columns)
    filled = ~np.logical_and.reduce([is_blank(part) for part in texts.columns])
    return _only(Texts(texts, owners, origins), filled)


def inputs(side: Subject) -> Texts:
    return _labelled(side.shared(identity.input_texts), np.arange(len(side.rows)), *side.input_columns)


def column(side: Subject, name: str) -> Texts:
    """Every text in the column, however deep: each turn of a conversation, say."""
    found, start = [_labelled(pa.table({"0": pa.array([], pa.string())}), np.arange(0), name)], 0
    for shard in side.pieces(side.table.select([name])):
        for texts, owners in text_leaves(shard[name].combine_chunks()):
            found.append(_labelled(pa.table({"0": texts.cast(pa.string())}), start + owners, name))
        start += shard.num_rows
    if values.is_list(side.table.field(name).type) and values.is_text(side.table.field(name).type.value_type):
        # A list of words is one text too.
        found.append(_labelled(identity.as_texts(side, side.table, (name,)), np.arange(len(side.rows)), name))
    return _stacked(found)


def _likeliest_columns(subject: Subject, other: Subject) -> Texts:
    """For each of our input's columns, the one of theirs that shares the most values with it, whatever its name."""
    names = [name for name, field in values.fields(other.table.schema).items() if holds_text(field.type)]
    theirs = {name: identity.as_texts(other, other.table, (name,))["0"] for name in names}
    chosen = []
    for own_name, ours in zip(subject.input_columns, subject.shared(identity.input_texts).columns, strict=False):
        shared = {name: pc.sum(pc.is_in(texts, ours)).as_py() or 0 for name, texts in theirs.items()}
        chosen.append(max(names, key=lambda name: (name == own_name, shared[name])))
    texts = pa.table({str(index): theirs[name] for index, name in enumerate(chosen)})
    return _labelled(texts, np.arange(len(other.rows)), *chosen)


def _as_one_text(side: Texts) -> Texts:
    texts = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*side.texts.columns, "\n"))
    return Texts(pa.table({"0": texts}), side.owners, side.origins)


def _stacked(sides: list[Texts]) -> Texts:
    texts = pa.concat_tables(side.texts for side in sides)
    owners = np.concatenate([side.owners for side in sides])
    return Texts(texts, owners, np.concatenate([side.origins for side in sides]))


def _only(side: Texts, mask: Array) -> Texts:
    return Texts(side.texts.filter(mask), side.owners[mask], side.origins[mask])


def _distinctive(subject: Subject, side: Texts) -> Texts:
    # Bytes, so that a Chinese character counts for about a word.
    side = _only(side, np.asarray(pc.binary_length(side.texts["0"])) >= DISTINCTIVE_BYTES)
    first = identity.same_rows(subject, side.texts)
    return _only(side, np.bincount(first)[first] <= DISTINCTIVE_COPIES)


def _compare(subject: Subject, ours: Texts, theirs: Texts, open_rows: Array, *, is_partial: bool) -> MatchedRows:
    columns = ours.origins[0] if len(ours.origins) else ()
    ours = _only(ours, open_rows[ours.owners])
    texts = pa.concat_tables([ours.texts, theirs.texts])
    is_ours = np.arange(texts.num_rows) < len(ours.owners)
    partner = identity.partners(identity.same_rows(subject, texts), is_ours, ~is_ours)
    exact = partner >= 0
    if not subject.pretokenized and is_ours.any():
        index = similarity.MinHashIndex.of(texts, subject.advance)
        partner = np.maximum(partner, index.match(is_ours & ~exact, ~is_ours, subject.advance))
    # Exact matches first, so that a row with several texts is known by its best.
    matched = np.concatenate([np.flatnonzero(exact), np.flatnonzero((partner >= 0) & ~exact)])
    positions, first = np.unique(ours.owners[matched], return_index=True)
    at = partner[matched[first]] - len(ours.owners)
    return MatchedRows(
        columns=columns,
        positions=positions,
        their_positions=theirs.owners[at],
        their_columns=theirs.origins[at],
        exact=exact[matched[first]],
        is_partial=is_partial,
    )
