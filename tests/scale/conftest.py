import pytest

from wall_e_core.export import shards
from wall_e_core.storage import tables


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """A few hundred rows then make many pieces and several Parquet shards."""
    monkeypatch.setattr(tables, "SHARD_ROWS", 50)
    monkeypatch.setattr(shards, "PART_BYTES", 5000)
