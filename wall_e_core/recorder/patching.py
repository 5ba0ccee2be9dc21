"""Changing a library as soon as the script imports it."""

import functools
import importlib.abc
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

Patch = Callable[[Any], None]


class AfterImport(importlib.abc.MetaPathFinder):
    """Calls each patch with its module, before the importer gets that."""

    def __init__(self, patches: list[tuple[str, Patch]]) -> None:
        self.patches = patches
        self._looking_for: set[str] = set()

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        patches = [patch for module, patch in self.patches if module == name]
        if not patches or name in self._looking_for:
            return None
        self._looking_for.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._looking_for.remove(name)
        if spec is None or spec.loader is None:
            return None

        def run_and_patch(run: Callable[[Any], None], module: Any) -> None:
            run(module)
            for patch in patches:
                patch(module)

        wrap(spec.loader, "exec_module", run_and_patch)
        return spec


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Replace a function or a method. `wrapper` gets the original, and then the arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*positional: Any, **named: Any) -> Any:
        return wrapper(original, *positional, **named)

    setattr(owner, name, wrapped)
