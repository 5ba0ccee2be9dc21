"""Small data in many shards, for streams and Ray."""

import pytest
from exporting import reviews
from helpers import recipe_for, write_jsonl

from wall_e_core.export import shards
from wall_e_core.storage import tables


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """A few hundred rows then make many pieces and several Parquet shards."""
    monkeypatch.setattr(tables, "SHARD_ROWS", 50)
    monkeypatch.setattr(shards, "PART_BYTES", 5000)


def cleaning_reviews(folder):
    recipe = recipe_for(write_jsonl(folder / "in.jsonl", reviews(300))).edit("export", dropped_rows=True)
    return recipe.with_step("lowercase", column="text").with_step("where", expression="id % 7 > 0")
