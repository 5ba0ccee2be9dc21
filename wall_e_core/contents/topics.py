"""Grouping vectors into topics, and laying them out on a plane."""

from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from wall_e_core.storage.tables import Array

# One row for each text: sparse for n-grams, dense for a model.
Vectors: TypeAlias = sparse.csr_matrix | Array

DIMENSIONS = 64
# More than this can't be told apart by colour, or read at a glance.
MOST_TOPICS = 20
NO_TOPIC = -1
PERPLEXITY = 20
# With little exaggeration it settles early. Neighbours are kept as well as with slower settings.
QUICK_TSNE = {"max_iter": 300, "early_exaggeration": 2, "angle": 1.0}
# Of the map's width. Copies of a text are spread this far, so that they show as several.
JITTER = 0.003


def has_text(vectors: Vectors) -> Array:
    return np.asarray(abs(vectors).sum(axis=1)).ravel() > 0


def reduce(vectors: Vectors) -> tuple[Array, Array]:
    """The vectors in a few dimensions, and the matrix that takes any others there."""
    _, _, components = randomized_svd(vectors, min(DIMENSIONS, *vectors.shape), n_iter=3, random_state=0)
    return normalize(vectors @ components.T), components.T


def centres(points: Array) -> Array:
    """One column of length 1 for each topic. Their number grows with the root of the number of texts."""
    count = int(np.clip(round((len(points) / 6) ** 0.5), 2, MOST_TOPICS))
    # Texts that differ only in what is not counted are one point.
    count = min(count, len(np.unique(points.round(4), axis=0)))
    found = KMeans(count, n_init=3, random_state=0).fit(points).cluster_centers_
    return np.asarray(normalize(found).T)


def nearest(vectors: Vectors, directions: Array) -> Array:
    """Each text's topic.

    >>> nearest(np.array([[0.1, 0.9], [0, 0]]), directions=np.eye(2)).tolist()
    [1, -1]
    """
    return np.where(has_text(vectors), (vectors @ directions).argmax(axis=1), NO_TOPIC).astype(np.int8)


def lay_out(points: Array, copy_of: Array) -> Array:
    """Places from 0 to 1, for the point that each entry of `copy_of` names."""
    chance = np.random.default_rng(0)
    # t-SNE divides by the spread of the points, which is 0 if texts differ only in what is not counted.
    shaken = points + chance.normal(0, 1e-4, points.shape)
    if shaken.shape[1] < 2:
        shaken = np.hstack([shaken, chance.normal(0, 1e-4, shaken.shape)])
    perplexity = min(PERPLEXITY, len(points) / 4)
    places = TSNE(perplexity=perplexity, random_state=0, **QUICK_TSNE).fit_transform(shaken)
    places = ((places - places.min(axis=0)) / np.ptp(places, axis=0))[copy_of]
    is_repeated = np.bincount(copy_of)[copy_of] > 1
    places[is_repeated] += chance.normal(0, JITTER, (is_repeated.sum(), 2))
    return np.asarray(places)
