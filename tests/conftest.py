import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["HF_DATASETS_DISABLE_PROGRESS_BARS"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """Keep every test out of the user's cache, and out of the others'."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("WALL_E_HOME", str(home))
    monkeypatch.delenv("WALL_E_ROOT", raising=False)
    return home


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With several workers, one takes all the browser tests, which share a server; the rest go file by file."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("browser" if item.path.parent.name == "browser" else item.path.name))
