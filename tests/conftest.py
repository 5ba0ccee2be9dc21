import contextlib
import functools
import gc
import importlib.metadata
import multiprocessing
import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["HF_DATASETS_DISABLE_PROGRESS_BARS"] = "1"
# `load_dataset` would report each call, even for local files, to a counter on the internet.
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
# Idle threads of torch and numpy would spin on the core that another worker needs.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
os.environ["OPENBLAS_NUM_THREADS"] = "1"
# Every full collection walks the millions of objects that the libraries keep.
gc.set_threshold(200_000)
# Each answer parses a library's whole description, and every export and check asks for several.
importlib.metadata.version = functools.cache(importlib.metadata.version)

# A fork server, the default from Python 3.14 on, keeps the variables of the first test that used it.
# A later test's workers would miss its own cache and its stand-in Hub.
if multiprocessing.get_start_method() == "forkserver":
    multiprocessing.set_start_method("spawn", force=True)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """Trainer collects garbage at each start. Spare it the objects of the libraries that are imported by now."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """Keep every test out of the user's cache, and out of the others'."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("WALL_E_HOME", str(home))
    monkeypatch.delenv("WALL_E_ROOT", raising=False)
    return home


@pytest.fixture(autouse=True)
def fast_engines_on_small_data(monkeypatch):
    """The tests' data is small, and would otherwise never meet the fast engines."""
    monkeypatch.setattr("wall_e_core.pipeline.tokenizing.SMALL_DATA_BYTES", 0)


@pytest.fixture
def no_tokenizer_in_memory(monkeypatch):
    """As in a new process. Later tests get back those that were loaded, as each takes up to seconds."""
    from wall_e_core.tokens import loading

    for name in ("_from_hub", "_from_folder"):
        monkeypatch.setattr(loading, name, functools.cache(getattr(loading, name).__wrapped__))


def pytest_sessionstart(session):
    """Fetch the tokenizers once, patiently: the product gives a slow Hub only seconds before it uses what is cached."""
    from helpers import BERT, CHAT, GPT2, MBERT, ROBERTA, T5
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if hasattr(session.config, "workerinput"):
        return
    for name in (BERT, MBERT, ROBERTA, GPT2, T5, CHAT, "google-bert/bert-base-cased"):
        for file in ("config.json", "tokenizer_config.json", "tokenizer.json"):
            # Without a network, the tests that need one say so themselves.
            with contextlib.suppress(Exception):
                if try_to_load_from_cache(name, file) is None:
                    hf_hub_download(name, file)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With several workers, one takes all the browser tests, which share a server; the rest go file by file.

    The browser tests take longest, so they start first.
    """
    items.sort(key=lambda item: item.path.parent.name != "browser")
    for item in items:
        item.add_marker(pytest.mark.xdist_group("browser" if item.path.parent.name == "browser" else item.path.name))
