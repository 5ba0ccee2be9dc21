"""Functions for the Python step that always run: one for each of `map`'s eight signatures, and three lessons."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]
Batch = dict[str, list[Any]]


def plain(example: Row) -> Row:
    return {"characters": len(str(next(iter(example.values()))))}


def indices(example: Row, index: int) -> Row:
    return {"index": index}


def rank(example: Row, rank: int | None) -> Row:
    return {"rank": rank}


def indices_rank(example: Row, index: int, rank: int | None) -> Row:
    return {"index": index, "rank": rank}


def batched(batch: Batch) -> Batch:
    return {"characters": [len(str(value)) for value in next(iter(batch.values()))]}


def batched_indices(batch: Batch, indices: list[int]) -> Batch:
    return {"index": indices}


def batched_rank(batch: Batch, rank: int | None) -> Batch:
    return {"rank": [rank for _ in next(iter(batch.values()))]}


def batched_indices_rank(batch: Batch, indices: list[int], rank: int | None) -> Batch:
    return {"index": indices, "rank": [rank] * len(indices)}


def tensor(example: Row) -> Row:
    import torch

    return {"one_number": torch.tensor(1), "as_pt": torch.tensor([[101, 102]])}


def unhashable() -> Callable[[Row], Row]:
    connection = sqlite3.connect(":memory:", check_same_thread=False)

    def look_up(example: Row) -> Row:
        return {"answer": connection.execute("SELECT 6 * 7").fetchone()[0]}

    return look_up


def hashable(example: Row) -> Row:
    connection = sqlite3.connect(":memory:")
    answer = connection.execute("SELECT 6 * 7").fetchone()[0]
    connection.close()
    return {"answer": answer}


@dataclass(frozen=True)
class ExampleFunction:
    about: str
    function: Callable[..., Any]
    options: dict[str, Any] = field(default_factory=dict)
    is_factory: bool = False
    """Whether `function` is called to make the one that runs."""


INDICES = {"with_indices": True}
RANK = {"with_rank": True}
BATCHED = {"batched": True, "batch_size": 4}
EXAMPLES = {
    "plain": ExampleFunction("One row at a time", plain),
    "indices": ExampleFunction("A row and its index", indices, INDICES),
    "rank": ExampleFunction("A row and the process's rank", rank, RANK),
    "indices-rank": ExampleFunction("A row, its index and the rank", indices_rank, INDICES | RANK),
    "batched": ExampleFunction("A batch: a dict of lists", batched, BATCHED),
    "batched-indices": ExampleFunction("A batch and its indices", batched_indices, BATCHED | INDICES),
    "batched-rank": ExampleFunction("A batch and the rank", batched_rank, BATCHED | RANK),
    "batched-indices-rank": ExampleFunction(
        "A batch, its indices and the rank", batched_indices_rank, BATCHED | INDICES | RANK
    ),
    "tensor": ExampleFunction("Tensors are stored as numbers and lists", tensor),
    "unhashable": ExampleFunction("Captures a connection, so it cannot be hashed", unhashable, is_factory=True),
    "hashable": ExampleFunction("The cure: open the connection inside", hashable),
}
