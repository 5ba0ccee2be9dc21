"""Which rows are the same, in their inputs and in their targets."""

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from wall_e_core.checks import conversations, sequences
from wall_e_core.checks.subject import Subject
from wall_e_core.presets.labels import as_lists
from wall_e_core.presets.shard import role_text
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.storage.text import as_text, is_blank

ON_OR_OFF = ("0", "1", "0.0", "1.0", "true", "false")


def first_of(*keys: Array) -> Array:
    """For each position, the first position with the same keys.

    >>> first_of(np.array([7, 8, 7, 7]), np.array([0, 0, 0, 1])).tolist()
    [0, 1, 0, 3]
    """
    combined = keys[0]
    for key in keys[1:]:
        combined = combined.astype(np.uint64) * sequences.MIX + key.astype(np.uint64)
    first, ordered = np.arange(len(combined)), np.sort(combined)
    if (ordered[1:] == ordered[:-1]).any():
        order = np.argsort(combined)
        starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
        first[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))
    return first


def as_texts(subject: Subject, table: pa.Table, names: tuple[str, ...]) -> pa.Table:
    """These columns as plain text, under the names 0, 1..."""
    pieces = [
        pa.table({str(i): role_text(values.column(shard, name).combine_chunks()) for i, name in enumerate(names)})
        for shard in subject.pieces(table)
    ]
    return pa.concat_tables(pieces)


def input_texts(subject: Subject) -> pa.Table:
    if subject.conversational and (subject.columns("messages", "history") or not _plain(subject, "prompt")):
        return subject.shared(conversations.read).texts.select(["asked"]).rename_columns(["0"])
    return as_texts(subject, subject.table, subject.input_columns)


def _plain(subject: Subject, role: str) -> bool:
    return role in subject.roles and values.is_text(values.column(subject.table[:0], subject.roles[role]).type)


def filled(subject: Subject) -> Array:
    """Where there is an input. Empty rows are a fault of their own, not copies of each other."""
    if subject.pretokenized:
        return subject.scan_column(
            subject.roles["input_ids"], lambda ids: np.asarray(ids.value_lengths().fill_null(0)) > 0
        )
    return ~np.logical_and.reduce([is_blank(column) for column in subject.shared(input_texts).columns])  # type: ignore[no-any-return]


def same_text(subject: Subject) -> Array:
    """For each position, the first with the same input."""
    if subject.pretokenized:
        return first_of(subject.scan_column(subject.roles["input_ids"], _id_digests))
    return same_rows(subject, subject.shared(input_texts))


def _id_digests(ids: pa.Array) -> Array:
    return sequences.digests(sequences.integers(pa.chunked_array([ids])))


def same_rows(subject: Subject, table: pa.Table) -> Array:
    """For each row, the first with the same values. Only 64-bit hashes are held in memory."""
    digests = [[_digests(column) for column in shard.columns] for shard in subject.pieces(table)]
    return first_of(*(np.concatenate(column) for column in zip(*digests, strict=True)))


def _digests(column: pa.ChunkedArray) -> Array:
    texts = as_text(column)
    hashes = np.fromiter(
        map(xxh3_64_intdigest, texts.fill_null("").cast(pa.binary()).to_pylist()), np.uint64, len(texts)
    )
    # A null is not the same as an empty text.
    hashes[np.asarray(texts.is_null())] = 0
    return hashes


def same_input(subject: Subject) -> Array:
    """As `same_text`, but also joining texts that the tokenizer gives the same ids."""
    first = subject.shared(same_text)
    if not (subject.tokenized and subject.tokenized.preset.task.ids_identify_input):
        return first
    preset = subject.tokenized.preset
    keys, unknown = first.astype(np.uint64), preset.tokenizer.unknown_id
    # Rows that are alike only because text was cut or unknown are reported as that.
    lengths, whole = subject.tokenized.stage.lengths, np.ones(len(first), bool)
    if not preset.length.packs:
        whole[subject.positions(lengths[ROW])[np.asarray(lengths["length"]) > preset.length.max_length]] = False
    for part in sequences.parts(subject):
        at = subject.positions(part.rows)
        usable = whole[at]
        if unknown is not None:
            usable &= part.ids.count(part.ids.values == unknown) == 0
        keys[first[at[usable]]] = sequences.digests(part.ids)[usable]
    return first_of(keys[first])


def same_values(subject: Subject, at: Array, names: tuple[str, ...], *, as_sets: bool = False) -> Array:
    """For each of the positions `at`, a number that equal values of these columns share."""
    if not (names and len(at)):
        return np.zeros(len(at), np.int64)
    wanted = np.zeros(len(subject.rows), bool)
    wanted[at] = True
    table = pa.table({str(i): values.column(subject.table, name).filter(wanted) for i, name in enumerate(names)})
    if as_sets and len(names) == 1:
        lists = values.to_values(as_lists(table["0"].combine_chunks()))
        is_multi_hot = all(str(item).lower() in ON_OR_OFF for row in lists for item in row or ())
        if not is_multi_hot:
            table = pa.table({"0": [repr(sorted(set(map(str, row or ())))) for row in lists]})
    return same_rows(subject, table)


def in_groups(first: Array, usable: Array) -> Array:
    """The usable positions that share their group with another, ascending."""
    return np.flatnonzero(usable & (np.bincount(first[usable], minlength=len(first))[first] > 1))


def partners(first: Array, queries: Array, anchors: Array) -> Array:
    """For each query, an anchor in its group, or -1. Both are masks.

    >>> in_train = np.array([True, True, False])
    >>> partners(np.array([0, 1, 0]), in_train, ~in_train).tolist()
    [2, -1, -1]
    """
    holder = np.full(len(first), -1)
    holder[first[anchors][::-1]] = np.flatnonzero(anchors)[::-1]
    return np.where(queries, holder[first], -1)
