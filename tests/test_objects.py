"""The public functions take data that is in memory."""

import itertools

import datasets
import pandas as pd
import pytest
from planting import labelled, planted
from torch.utils.data import DataLoader, TensorDataset

from wall_e_core import WallEError, check_dataset, export_dataset, inspect_dataset, preview_batch
from wall_e_core.dataset import BaseIterableDataset, BaseMapDataset

ROWS = planted(labelled(), {5: {"text": ""}})
MAKERS = {
    "Dataset": lambda: datasets.Dataset.from_list(ROWS),
    "IterableDataset": lambda: datasets.Dataset.from_list(ROWS).to_iterable_dataset(),
    "DataFrame": lambda: pd.DataFrame(ROWS),
    "BaseMapDataset": lambda: BaseMapDataset(datasets.Dataset.from_list(ROWS)),
    "BaseIterableDataset": lambda: BaseIterableDataset(datasets.Dataset.from_list(ROWS)),
}


@pytest.mark.parametrize("name", MAKERS)
def test_each_function_takes_it(name, tmp_path):
    data = MAKERS[name]()
    described = inspect_dataset(data)
    assert (described["source"], described["rows"], described["preset"]) == (name, 24, "classification")
    (fault,) = check_dataset(data).open_errors
    assert (fault.code, fault.rows.tolist()) == ("empty-text", [5])
    assert not check_dataset(fault.fix.recipe).open_errors
    assert preview_batch(data).tensors["labels"].shape == (8,)
    assert list(datasets.load_from_disk(export_dataset(data, tmp_path / "out") / "dataset")) == ROWS


def test_splits_keep_their_names():
    parts = {"train": ROWS[:20], "held_out": ROWS[20:]}
    data = datasets.DatasetDict({name: datasets.Dataset.from_list(rows) for name, rows in parts.items()})
    assert inspect_dataset(data)["splits"] == {"train": 20, "held_out": 4}


def test_a_stream_without_end_is_read_only_at_its_start():
    def endless():
        yield from ({"text": f"Row {number}"} for number in itertools.count())

    described = inspect_dataset(datasets.IterableDataset.from_generator(endless))
    assert described["covers"] == "the first 2,000 source rows of the stream"


@pytest.mark.filterwarnings("ignore::wall_e_core.WallEWarning")
def test_a_frame_keeps_mixed_values_and_a_named_index():
    frame = pd.DataFrame({"code": ["007", 7], 3: [1.5, None]}, index=pd.Index(["a", "b"], name="id"))
    assert inspect_dataset(frame)["case"] == {"id": "a", "code": "007", "3": 1.5}


@pytest.mark.parametrize(
    ("given", "advice"),
    [(DataLoader([1]), "audit"), (TensorDataset(), "in a DataLoader"), (ROWS, "from_list"), (3, "Give a path")],
)
def test_anything_else_is_explained(given, advice):
    with pytest.raises(WallEError, match=advice):
        check_dataset(given)
