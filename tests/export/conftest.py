import datasets
import pytest


@pytest.fixture(autouse=True)
def own_datasets_cache(own_home, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", own_home / "datasets")
