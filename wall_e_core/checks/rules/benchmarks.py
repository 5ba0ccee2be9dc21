"""The rule about a benchmark's items inside training rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wall_e_core.checks import against, page
from wall_e_core.checks.rule import MAX_LISTED, Fault, Match, Passage, Skip, counted, require_training_split, rule
from wall_e_core.checks.subject import Subject
from wall_e_core.contents import containment
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.storage import values
from wall_e_core.storage.tables import gather
from wall_e_core.storage.text import strings_in, text_leaves

# Outside the input, a shorter text may well be a stock answer. Folded bytes: about 20 words.
LONG_TEXT = 80
# A text in more of a benchmark's rows is its instruction. Both must be exceeded.
STOCK_ROWS, STOCK_SHARE = 3, 0.02
# How much of a passage is shown: before its first shared part, and in all.
LEAD, SHOWN = 120, 1200


@dataclass(frozen=True)
class Item:
    position: int
    columns: tuple[str, ...]
    parts: tuple[bytes, ...]


def _items(benchmark: Subject) -> list[Item]:
    """Each row's whole input, its question alone, and each of its long texts."""
    evaluated = against.evaluated(benchmark)
    inputs = against.inputs(benchmark)
    parts = [containment.folded(column.combine_chunks()) for column in inputs.texts.columns]
    rows = zip(inputs.owners.tolist(), zip(*parts, strict=True), strict=True)
    items = [Item(position, benchmark.input_columns, whole) for position, whole in rows]
    for name in against.text_columns(benchmark):
        column = against.column(benchmark, name)
        least = 0 if name in benchmark.columns("question") else LONG_TEXT
        texts = containment.folded(column.texts["0"].combine_chunks())
        found = zip(column.owners.tolist(), texts, strict=True)
        items += [Item(position, (name,), (text,)) for position, text in found if len(text) >= least]
    items = [item for item in items if evaluated[item.position]]
    copies = Counter(parts for parts, _ in {(item.parts, item.position) for item in items})
    most = max(STOCK_ROWS, STOCK_SHARE * evaluated.sum())
    distinct: dict[tuple[bytes, ...], Item] = {}
    for item in items:
        if copies[item.parts] <= most:
            distinct.setdefault(item.parts, item)
    return list(distinct.values())


def _folded_rows(shard: pa.Table) -> list[bytes]:
    """All of each row's text as one, so that an item is found in a list of words too."""
    pieces: list[list[bytes]] = [[] for _ in range(shard.num_rows)]
    for name in values.column_names(shard):
        for texts, owners in text_leaves(shard[name].combine_chunks()):
            for owner, text in zip(owners.tolist(), containment.folded(texts), strict=True):
                pieces[owner].append(text)
    return [b"".join(row) for row in pieces]


def _hits(subject: Subject, index: containment.Index) -> dict[int, int]:
    """The position of each training row that contains an item, with that item's number."""
    # Under the recipe's own split, any row may move to train once others are dropped.
    trainable = subject.in_train | subject.split_by_ratios
    hits, start = {}, 0
    for shard in subject.pieces(subject.table):
        for hit in index.search(_folded_rows(shard)):
            if trainable[start + hit.text]:
                hits[start + hit.text] = hit.item
        start += shard.num_rows
    return hits


def _texts(row: dict[str, object]) -> dict[str, str]:
    return {name: hide_secrets("\n".join(strings_in(value))) for name, value in row.items()}


def _passage(text: str, spans: list[containment.Span]) -> Passage:
    start = max(spans[0][0] - LEAD, 0) if spans else 0
    end = min(start + SHOWN, len(text))
    pieces, done = [("…", False)] if start else [], start
    for first, last in spans:
        if first < end:
            pieces += [(text[done:first], False), (text[first : min(last, end)], True)]
            done = min(last, end)
    pieces.append((text[done:end], False))
    if end < len(text):
        pieces.append(("…", False))
    return tuple(piece for piece in pieces if piece[0])


def _side_by_side(ours: dict[str, str], theirs: str) -> tuple[str, tuple[Passage, Passage]]:
    """Our column that shares the most with their text, and both texts with the shared parts marked."""
    spans = {name: containment.shared_spans(text, theirs) for name, text in ours.items()}
    name = max(spans, key=lambda name: sum(end - start for start, end in spans[name]))
    their_spans = containment.shared_spans(theirs, "\n".join(ours.values()))
    return name, (_passage(ours[name], spans[name]), _passage(theirs, their_spans))


def _fault(subject: Subject, benchmark: Subject, items: list[Item], hits: dict[int, int]) -> Fault:
    positions = sorted(hits, key=lambda position: subject.rows[position])
    listed = [items[hits[position]] for position in positions[:MAX_LISTED]]
    cells = page.examples(benchmark.table, sorted({item.position for item in listed}))
    our_rows = values.to_rows(gather(subject.table, positions[:MAX_LISTED]))
    their_rows = gather(benchmark.table, [item.position for item in listed])
    matches, columns = {}, {}
    for at, (position, item, ours) in enumerate(zip(positions, listed, our_rows, strict=False)):
        theirs = {name: values.to_values(values.column(their_rows.slice(at, 1), name))[0] for name in item.columns}
        column, passages = _side_by_side(_texts(ours), "\n".join(_texts(theirs).values()))
        their_row = int(benchmark.rows[item.position])
        match = Match(benchmark.name, their_row, item.columns, cells[their_row], passages)
        matches[int(subject.rows[position])] = match
        columns[column] = True
    first_row, first = next(iter(matches.items()))
    affected = len({items[number].position for number in hits.values()})
    summary = (
        f"Text from {affected:,} of the {counted(int(against.evaluated(benchmark).sum()))} of {benchmark.name} is in "
        f"{counted(positions)}. Row {first_row} holds its row {first.row}: {first.excerpt!r}."
    )
    return Fault("warning", subject.rows[np.array(positions)], summary, tuple(columns), "drop", matches=matches)


@rule(
    "benchmark-overlap",
    "rows",
    "warning",
    effect="The model can recite these items, so its score on the benchmark is too good.",
    advice="Drop these training rows.",
)
def benchmark_overlap(subject: Subject) -> Iterator[Fault]:
    """An item of an evaluation set anywhere inside a training row, whatever its case, spacing or punctuation."""
    benchmarks = subject.shared(against.evaluation_sets)
    if not benchmarks:
        raise Skip("No benchmark is named.")
    if subject.pretokenized:
        raise Skip("Token ids are only compared exactly.")
    require_training_split(subject)
    faults, too_short = [], []
    for benchmark in benchmarks:
        items = _items(benchmark)
        index = containment.Index([item.parts for item in items])
        if not index.searchable.any():
            too_short.append(benchmark.name)
        elif hits := _hits(subject, index):
            faults.append(_fault(subject, benchmark, items, hits))
    if too_short and not faults:
        raise Skip(f"The texts of {', '.join(too_short)} are too short, or too alike, to be told from stock phrases.")
    yield from faults
