"""What each source adds to the training split, and what the sources have in common."""

from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from wall_e_core.pipeline import content
from wall_e_core.pipeline.token_counts import TokenCounts
from wall_e_core.storage.tables import ROW, shards

if TYPE_CHECKING:
    from wall_e_core.pipeline.mixing.mixture import Mixture
    from wall_e_core.pipeline.run import Run


@dataclass(frozen=True)
class Share:
    """Of the training split. A row that is used twice counts twice."""

    name: str
    weight: float
    rows: int
    tokens: int | None = None
    trained: int | None = None
    """None unless tokens have labels."""


@dataclass(frozen=True)
class Overlap:
    first: str
    second: str
    rows: int
    """How many rows of the second are in the first too, ignoring case and spacing."""


def shares(run: "Run", mixture: "Mixture", *, tokenized: bool) -> list[Share]:
    split = run.split_named(None)
    weights = [source.weight for source in run.recipe.dataset.mix]
    if not tokenized:
        counts = mixture.count(np.asarray(run.repeated_rows.splits[split][ROW]))
        pairs = zip(mixture.origins, weights, strict=True)
        return [Share(origin.name, weight, counts.get(origin.name, 0)) for origin, weight in pairs]
    examples = (run.tokens.unpacked or run.tokens.splits)[split]
    tokens = [TokenCounts() for _ in mixture.origins]
    for shard in shards(examples):
        origins = mixture.origin_of(shard[ROW])
        for index, counted in enumerate(tokens):
            counted.add(shard.filter(origins == index), run.preset)
    # A long row may give several windows, and the preset may drop a row, so rows are counted by their numbers.
    numbers = np.asarray(run.repeated_rows.splits[split][ROW])
    counts = mixture.count(numbers[np.isin(numbers, examples[ROW])])
    return [
        Share(origin.name, weight, counts.get(origin.name, 0), counted.total, counted.trained)
        for origin, weight, counted in zip(mixture.origins, weights, tokens, strict=True)
    ]


def overlaps(run: "Run", mixture: "Mixture") -> list[Overlap]:
    """Over the cleaned rows of every split, in the columns that the task uses."""
    table = run.cleaned.table
    names = [role for role in mixture.roles if role in table.column_names] or content.names_in(table, mixed=True)
    hashes = content.hashes(table, names, seed=0)
    origins = mixture.origin_of(table[ROW])
    filled = hashes != content.BLANK
    by_name = {origin.name: hashes[filled & (origins == index)] for index, origin in enumerate(mixture.origins)}
    found = []
    for first, second in combinations(by_name, 2):
        if rows := int(np.isin(by_name[second], by_name[first]).sum()):
            found.append(Overlap(first, second, rows))
    return found


def as_table(listed: list[Share]) -> tuple[list[str], list[list[str]]]:
    """Headings and cells, each count with its share. A column that nothing is known of is left out.

    >>> as_table([Share("a.csv", 1, 30), Share("b.csv", 0.5, 10)])
    (['Source', 'Weight', 'Training rows'], [['a.csv', '1', '30 (75.0%)'], ['b.csv', '0.5', '10 (25.0%)']])
    """
    columns = {"Source": [share.name for share in listed], "Weight": [f"{share.weight:g}" for share in listed]}
    for heading, field in (("Training rows", "rows"), ("Tokens", "tokens"), ("Trained tokens", "trained")):
        counts = [getattr(share, field) for share in listed]
        if None not in counts:
            columns[heading] = [f"{count:,} ({count / max(sum(counts), 1):.1%})" for count in counts]
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def overlap_sentences(found: list[Overlap]) -> list[str]:
    sentences = [f"{each.first} also has {each.rows:,} of the rows of {each.second}." for each in found]
    return sentences or ["No row is in more than one source."]
