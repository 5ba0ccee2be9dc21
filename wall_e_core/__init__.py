"""See what your model will see: follow training data from file to forward()."""

import importlib
from typing import TYPE_CHECKING, Any

from wall_e_core.errors import WallEError, WallEWarning
from wall_e_core.version import __version__ as __version__

if TYPE_CHECKING:
    from wall_e_core.api import audit, check_dataset, export_dataset, inspect_dataset, preview_batch, rows_at_step
    from wall_e_core.config.recipe import Recipe
    from wall_e_core.mapping.hashing import explain_hashing

__all__ = [
    "Recipe",
    "WallEError",
    "WallEWarning",
    "audit",
    "check_dataset",
    "explain_hashing",
    "export_dataset",
    "inspect_dataset",
    "preview_batch",
    "rows_at_step",
]
# The module of each name that is not in `api`.
_MODULES = {"Recipe": "config.recipe", "explain_hashing": "mapping.hashing"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `wall-e --help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_MODULES.get(name, 'api')}")
    return getattr(module, name)
