"""What the tests of traces share."""

import json
import os
import subprocess
import sys

import training_scripts
from helpers import COMMAND

from wall_e_core.api import as_recipe
from wall_e_core.pipeline import Run
from wall_e_core.trace.batches import batches_of

SCRIPTS = training_scripts.__file__


def trace(folder, *command, options=("--json",), **variables):
    """Run `wall-e trace` in a folder. The trace goes to its subfolder trace."""
    arguments = [COMMAND, "trace", "--out", "trace", *options, "--", *map(str, command)]
    return subprocess.run(
        arguments, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=600
    )


def trace_script(folder, script, *arguments, **keywords):
    (folder / "train.py").write_text(script, encoding="utf-8")
    return trace(folder, sys.executable, "train.py", *arguments, **keywords)


def codes(done, severity="error"):
    assert done.returncode in (0, 1), done.stderr
    return {finding["code"] for finding in json.loads(done.stdout)["findings"] if finding["severity"] == severity}


def recorded(folder, split=None):
    return batches_of(Run(as_recipe(folder)), split)


def assert_first_epoch_equals(folder, real_batches):
    batches = recorded(folder)
    assert batches.count > 1
    for index in range(batches.count):
        ours = {name: training_scripts.as_lists(value) for name, value in batches.batch(index).tensors.items()}
        assert ours == real_batches[index], index
