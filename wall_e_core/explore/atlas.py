"""The map of a corpus's sample, and its topics. Both are kept in the cache."""

import json
import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from wall_e_core.contents import topics
from wall_e_core.contents.words import telling_words
from wall_e_core.errors import WallEError
from wall_e_core.explore.corpus import Corpus
from wall_e_core.pipeline import Stage
from wall_e_core.storage import cache
from wall_e_core.storage.tables import Array
from wall_e_core.storage.text import shortened

LEAST_TEXTS = 8
TYPICAL_ROWS = 3
EXCERPT_CHARACTERS = 240
NAMING_WORDS = 3
ARRAYS, TEXTS = "arrays.npz", "texts.json"
# The limit is the whole process's, and two that overlapped could leave it set.
_LIMITING = threading.Lock()


@dataclass(frozen=True)
class Topic:
    number: int
    """From 1."""
    words: tuple[str, ...]
    """The most telling first."""
    rows: Array
    typical: dict[int, str]
    """The start of the rows that are nearest its centre, by their numbers."""
    shares: dict[str, float]
    """For each split, the share of its counted rows that are in this topic."""

    @property
    def name(self) -> str:
        return f"{self.number}. {', '.join(self.words[:NAMING_WORDS]) or 'no telling words'}"


@dataclass(frozen=True)
class Atlas:
    """The arrays and `excerpts` have an entry for each row on the map."""

    positions: Array
    rows: Array
    places: Array
    topic_of: Array
    """An index into `topics`."""
    excerpts: list[str]
    topics: list[Topic]
    counted: int
    """How many rows the topics' sizes cover: the sample, or all."""


def make(corpus: Corpus, *, every_row: bool = False) -> Atlas:
    """With `every_row`, the rows outside the sample are given their nearest topic too."""
    folder = cache.entry(cache.fingerprint("map", corpus.key), lambda folder: _build(corpus, folder))
    with np.load(folder / ARRAYS) as stored:
        arrays = dict(stored)
    texts = json.loads((folder / TEXTS).read_bytes())
    counted, members = arrays["positions"], arrays["topic_of"]
    if every_row and corpus.is_sampled:
        counted, members = corpus.positions(every_row=True), _topics_of_all(corpus, arrays["directions"])
    rows, counted_rows = corpus.rows(arrays["positions"]), corpus.rows(counted)
    splits = split_of(corpus.stage, counted)
    in_split = {name: splits == index for index, name in enumerate(corpus.stage.splits)}
    found = []
    for index, words in enumerate(texts["words"]):
        is_member = members == index
        typical = {int(rows[at]): texts["excerpts"][at] for at in texts["typical"][index]}
        shares = {name: float(is_member[mask].mean()) for name, mask in in_split.items() if mask.any()}
        found.append(Topic(index + 1, tuple(words), counted_rows[is_member], typical, shares))
    return Atlas(
        positions=arrays["positions"],
        rows=rows,
        places=arrays["places"],
        topic_of=arrays["topic_of"],
        excerpts=texts["excerpts"],
        topics=found,
        counted=corpus.stage.size if every_row else len(corpus.sample),
    )


def split_of(stage: Stage, positions: Array) -> Array:
    """The split of each position, as an index into the stage's."""
    return np.searchsorted(np.cumsum(list(stage.sizes.values())), positions, side="right")


def _build(corpus: Corpus, folder: Path) -> None:
    blocks = list(corpus.vectors(every_row=False))
    vectors = np.vstack(blocks) if corpus.model else sparse.vstack(blocks, format="csr")
    is_drawn = topics.has_text(vectors)
    positions, vectors = corpus.sample[is_drawn], vectors[is_drawn]
    texts = corpus.texts(positions, for_show=True)
    # A text counts once, or its copies would make a topic of their own.
    _, firsts, copy_of = np.unique(np.array(texts, object), return_index=True, return_inverse=True)
    if len(firsts) < LEAST_TEXTS:
        problem = f"A map takes {LEAST_TEXTS} different texts with something in common; these rows have {len(firsts)}."
        raise WallEError(problem, "Read them in the table.")

    corpus.progress("Finding the topics", None)
    # These are many short steps. A second thread gains little, and on a busy machine takes several times as long.
    with _LIMITING, threadpool_limits(1):
        points, projection = topics.reduce(vectors[firsts])
        centres = topics.centres(points)
        corpus.progress("Laying out the map", None)
        places = topics.lay_out(points, copy_of)
    sizes = np.bincount(topics.nearest(vectors, projection @ centres))
    largest_first = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    centres = centres[:, largest_first]
    directions = projection @ centres
    topic_of = topics.nearest(vectors, directions)
    closeness = (points @ centres).max(axis=1)
    closest_first = firsts[np.argsort(-closeness, kind="stable")]
    written = {
        "words": telling_words([texts[at] for at in firsts], topic_of[firsts]),
        "typical": [
            closest_first[topic_of[closest_first] == index][:TYPICAL_ROWS].tolist()
            for index in range(len(largest_first))
        ],
        "excerpts": [_excerpt(text) for text in texts],
    }
    (folder / TEXTS).write_text(json.dumps(written), encoding="utf-8")
    np.savez(folder / ARRAYS, positions=positions, places=places, topic_of=topic_of, directions=directions)


def _excerpt(text: str) -> str:
    return shortened(" ".join(text.split()), EXCERPT_CHARACTERS)


def _topics_of_all(corpus: Corpus, directions: Array) -> Array:
    def build(folder: Path) -> None:
        blocks = [topics.nearest(block, directions) for block in corpus.vectors(every_row=True)]
        np.save(folder / "topics.npy", np.concatenate(blocks))

    return np.asarray(np.load(cache.entry(cache.fingerprint("topics", corpus.key), build) / "topics.npy"))
