"""The private parts of `datasets` and the Hub client are still where, and what, we expect."""

from fnmatch import filter as matching

import datasets
from hub_helpers import REPO, parquet

from wall_e_core.sources.hub import internals


def test_split_patterns():
    names = ["data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet"]
    patterns = internals.split_patterns(lambda pattern: matching(names, pattern))
    assert {str(split): matching(names, pattern) for split, (pattern,) in patterns.items()} == {
        "train": names[:1],
        "test": names[1:],
    }
    assert internals.split_patterns(lambda pattern: []) == {}


def test_builder_for():
    assert list(map(internals.builder_for, [".jsonl", ".png", ".exe"])) == ["json", "imagefolder", None]


def test_cached_builder(hub):
    commit = hub.add(REPO, {"train.parquet": parquet(n=[1])})
    datasets.load_dataset(REPO)
    assert internals.cached_builder(REPO, None).hash == commit


def test_abort_xet_transfers(xet_hub):
    from huggingface_hub.utils._xet import get_xet_session

    session = get_xet_session()
    internals.abort_xet_transfers()
    assert get_xet_session() is not session
