"""Results that a tab keeps between clicks."""

import functools
import hashlib
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from wall_e_core.config.base import Settings
from wall_e_core.ui import tab

P = ParamSpec("P")
T = TypeVar("T")
MAX_RESULTS = 128


def remembered(function: Callable[P, T]) -> Callable[P, T]:
    """Keep the function's results while they are among those used last. They must follow from its arguments alone."""

    @functools.wraps(function)
    def recall(*arguments: P.args, **keywords: P.kwargs) -> T:
        kept = tab.current().memory
        name = key(function, arguments, keywords)
        result: T = kept.pop(name) if name in kept else function(*arguments, **keywords)
        kept[name] = result
        for stale in list(kept)[:-MAX_RESULTS]:
            kept.pop(stale, None)
        return result

    return recall


def key(*parts: object) -> str:
    """The same in every tab for parts that mean the same.

    >>> key("rows", [1, 2]) == key("rows", (1, 2)), key("rows", 1) == key("rows", "1")
    (True, False)
    """
    return hashlib.sha256(repr(_identity(parts)).encode()).hexdigest()[:20]


def _identity(value: Any) -> object:
    if value is None or isinstance(value, str | int | float | Settings):
        return value
    if isinstance(value, list | tuple):
        return [_identity(item) for item in value]
    if isinstance(value, dict):
        return {name: _identity(item) for name, item in value.items()}
    if callable(value):
        return value.__module__, value.__qualname__
    return _identity_of_data(value)


def _identity_of_data(value: Any) -> object:
    # Imported only now, so that the first page is drawn without waiting for Arrow.
    from wall_e_core.pipeline import Run, Stage
    from wall_e_core.presets import Preset

    if isinstance(value, Stage):
        return value.key
    if isinstance(value, Run):
        return value.recipe, value.rows.key
    if isinstance(value, Preset):
        return value.ingredients()
    raise TypeError(f"A {type(value).__name__} cannot be part of a key.")
