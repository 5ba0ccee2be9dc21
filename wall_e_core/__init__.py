"""See what your model will see: follow training data from file to forward()."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from wall_e_core.errors import WallEError, WallEWarning
from wall_e_core.version import __version__ as __version__

if TYPE_CHECKING:
    from wall_e_core.api import check_dataset, export_dataset, inspect_dataset, preview_batch
    from wall_e_core.config.recipe import Recipe
    from wall_e_core.mapping.hashing import explain_hashing

# Without this, the Hub client reports a download even for local files.
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")

__all__ = [
    "Recipe",
    "WallEError",
    "WallEWarning",
    "check_dataset",
    "explain_hashing",
    "export_dataset",
    "inspect_dataset",
    "preview_batch",
]
_HOMES = {"Recipe": "config.recipe", "explain_hashing": "mapping.hashing"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `wall-e --help` stays quick."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
