"""Features that are written without `datasets` are those that it would write."""

import datasets
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wall_e_core.export import plain_features
from wall_e_core.export.portable import features_of, stored_form
from wall_e_core.storage import features
from wall_e_core.storage.values import with_feature

NAMES = st.sampled_from(["a", "role", "_type", "feature", "dtype", "名"])
LEAVES = st.sampled_from([*plain_features.NAMES, pa.json_(), pa.binary(), pa.timestamp("s"), pa.null()])
TYPES = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        inner.map(pa.list_),
        inner.map(pa.large_list),
        inner.map(lambda kind: pa.list_(kind, 2)),
        st.dictionaries(NAMES, inner, min_size=1, max_size=3).map(pa.struct),
    ),
    max_leaves=5,
)
CLASSES = {"_type": "ClassLabel", "names": ["no", "yes"]}


def assert_as_datasets_has_it(field):
    schema = pa.schema([field])
    assert features_of(schema) == features.to_datasets(schema).to_dict()
    stored = stored_form(schema)
    assert stored.schema.types == datasets.Features.from_dict(stored.features).arrow_schema.types


@given(TYPES)
def test_any_nesting_of_types(kind):
    assert_as_datasets_has_it(pa.field("column", kind))


@pytest.mark.parametrize(
    ("kind", "feature"), [(pa.int64(), CLASSES), (pa.list_(pa.int64()), {"_type": "List", "feature": CLASSES})]
)
def test_classes(kind, feature):
    field = with_feature(pa.field("label", kind), feature)
    assert plain_features.feature(field) == feature
    assert_as_datasets_has_it(field)
