"""Doing without pandas, which Arrow imports with its first array: a sixth of a small export's time.

Arrow looks for it once, and again only when it is asked for a DataFrame. Until then it neither recognises pandas'
objects nor gives Python values for times in nanoseconds.
"""

import sys
from importlib.abc import MetaPathFinder
from typing import Any

import pyarrow as pa


class _Hiding(MetaPathFinder):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def put_off() -> None:
    """For a process of our own in which no code of the user's runs."""
    hiding = _Hiding()
    sys.meta_path.insert(0, hiding)
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(hiding)


def take_up_for(schema: pa.Schema) -> None:
    if any("[ns" in str(field.type) for field in schema):
        pa.table({}).to_pandas()
