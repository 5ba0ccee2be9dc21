"""Well-known public datasets from the real Hub, read-only. `make test-hub` runs this; it needs a network."""

from itertools import islice

import pytest

from wall_e_core import WallEError, sources
from wall_e_core.config.source import DatasetConfig
from wall_e_core.sources import hub
from wall_e_core.storage.values import class_names


@pytest.mark.parametrize(
    ("path", "config", "split", "rows"),
    [
        ("imdb", None, "test", 25_000),
        ("nyu-mll/glue", "mrpc", "validation", 408),
        ("rajpurkar/squad", None, "validation", 10_570),
        ("https://huggingface.co/datasets/openai/gsm8k/viewer/main/test", None, None, 1_319),
        ("hf://datasets/databricks/databricks-dolly-15k", None, None, 15_011),
    ],
)
def test_a_split_has_its_published_size(path, config, split, rows):
    (table,) = sources.load(DatasetConfig(path=path, config=config, split=split)).splits.values()
    assert table.num_rows == rows


def test_class_names_arrive():
    table = sources.load(DatasetConfig(path="stanfordnlp/imdb", split="test")).splits["test"]
    assert class_names(table.field("label")) == ["neg", "pos"]


@pytest.mark.parametrize(("path", "config"), [("allenai/c4", "en"), ("HuggingFaceFW/fineweb-edu", "sample-10BT")])
def test_a_vast_dataset_streams_beyond_its_preview(path, config):
    stream = sources.stream(DatasetConfig(path=path, config=config, type="BaseIterableDataset"))
    tables = list(islice(stream.tables(), 20))
    assert len(tables) == 20 and all("text" in table.column_names for table in tables)


def test_a_vast_dataset_is_measured_without_a_download():
    assert hub.describe("HuggingFaceFW/fineweb").download_bytes > 10**13


def test_a_missing_dataset():
    with pytest.raises(WallEError, match="has no dataset"):
        sources.load(DatasetConfig(path="stanfordnlp/no-dataset-has-this-name"))
