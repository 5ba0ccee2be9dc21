"""Run the benchmarks. Each is a module with `run(folder, scale)`, which returns its figures by name."""

import argparse
import importlib
import os
import platform
import sys
import tempfile
import time
import traceback
from pathlib import Path

NAMES = (
    "startup",
    "tokenizing",
    "sft",
    "splitting",
    "diff",
    "growth",
    "large_records",
    "browsing",
    "token_view",
    "pages",
    "reading",
    "checks",
    "contents",
    "wrong_labels",
    "hub_stream",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure speed and memory.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Any of: {', '.join(NAMES)}. Default: all.")
    parser.add_argument("--scale", type=float, default=1.0, help="Multiplies the size of the data.")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(NAMES)}")
    if not options.scale > 0:
        parser.error("the scale must be above 0")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, scale {options.scale:g}")
    failed = False
    for name in options.names or NAMES:
        start = time.perf_counter()
        try:
            with tempfile.TemporaryDirectory() as folder:
                figures = importlib.import_module(f"benchmarks.{name}").run(Path(folder), options.scale)
        except Exception:
            # The others still have something to say.
            traceback.print_exc()
            failed, figures = True, {"Failed": "see above"}
        print(f"\n{name} (took {time.perf_counter() - start:.0f} s)")
        print(*(f"  {figure}: {value}" for figure, value in figures.items()), sep="\n", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
