import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from wall_e_core.config.source import DatasetConfig
from wall_e_core.pipeline.split import split_table

RATIOS = st.sampled_from([(0.9, 0.1), (0.96, 0.02, 0.02), (0.34, 0.33, 0.33), (0.1, 0.9)])


def split(ratios, settings=None, **columns):
    return split_table(pa.table(columns), DatasetConfig(path="x", split_ratios=ratios, **settings or {}))


@given(st.integers(1, 300), RATIOS)
def test_a_split_is_a_partition_close_to_its_shares(rows, ratios):
    parts = split(ratios, n=range(rows))
    assert sorted(np.concatenate(list(parts.values()))) == list(range(rows))
    assert len(parts) == min(rows, len(ratios))
    if rows >= 50:
        assert all(abs(len(part) - share * rows) < 1 for part, share in zip(parts.values(), ratios, strict=True))


def test_a_stratified_split_keeps_each_class_in_proportion():
    labels = np.repeat(["a", "b", "c"], [150, 40, 10])
    parts = split((0.8, 0.1, 0.1), {"stratify": "y"}, y=labels)
    assert [np.unique(labels[part], return_counts=True)[1].tolist() for part in parts.values()] == [
        [120, 32, 8],
        [15, 4, 1],
        [15, 4, 1],
    ]


@given(
    st.lists(
        st.tuples(st.integers(0, 25), st.sampled_from([*"abcdefghijklmnop", "A", " b "])), min_size=1, max_size=40
    ),
    RATIOS,
)
def test_groups_and_duplicates_stay_on_one_side(rows, ratios):
    groups, texts = zip(*rows, strict=True)
    parts = split(ratios, {"group": "g", "keep_together": ("t",)}, g=groups, t=texts)
    assert sorted(np.concatenate(list(parts.values()))) == list(range(len(rows)))
    for keys in (groups, [text.strip().lower() for text in texts]):
        assert sum(len({keys[i] for i in part}) for part in parts.values()) == len(set(keys))
