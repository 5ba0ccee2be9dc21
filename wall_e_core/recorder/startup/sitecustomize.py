"""Python runs this as it starts, in each process of a traced command, because its folder is on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PACKAGE = HERE.parent.parent
OLDEST_PYTHON = (3, 10)


def run(spec: importlib.machinery.ModuleSpec) -> None:
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


def start() -> None:
    if sys.version_info[:2] >= OLDEST_PYTHON and Path(os.environ["WALL_E_TRACE_SPOOL"]).is_dir():
        # Only this package is taken from Wall-E's environment, and none of the libraries beside it.
        package = importlib.machinery.PathFinder.find_spec(PACKAGE.name, [str(PACKAGE.parent)])
        assert package is not None
        run(package)
        importlib.import_module("wall_e_core.recorder.hooks").install()
    # The environment may have a sitecustomize of its own, which this one hides.
    elsewhere = [folder for folder in sys.path if Path(folder).resolve() != HERE]
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if hidden is not None:
        run(hidden)


if __name__ == "sitecustomize" and "WALL_E_TRACE_SPOOL" in os.environ:
    start()
