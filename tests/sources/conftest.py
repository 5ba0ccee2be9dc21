import pytest

from wall_e_core.config.source import DatasetConfig
from wall_e_core.sources import local
from wall_e_core.sources.readers import limits
from wall_e_core.storage.tables import WHOLE
from wall_e_core.storage.values import to_rows


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    """Write a file and load it, giving its rows and how it was read."""

    def read(name, content, strict=False, **options):
        source = local.load(DatasetConfig(path=str(write(name, content)), strict=strict, read=options))
        return to_rows(source.splits[WHOLE]), source.reading

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Let a small file span many blocks, as a large one does."""
    monkeypatch.setattr(limits, "SAMPLE_BYTES", 2048)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 512)
