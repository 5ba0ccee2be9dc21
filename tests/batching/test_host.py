"""Making batches leaves the process as it was."""

import pickle
import random
import warnings

import numpy as np
import pytest
import torch
from helpers import example

from wall_e_core.batching import Loader, trial
from wall_e_core.checks import run_checks
from wall_e_core.observing.collation import Collation
from wall_e_core.pipeline import Run


def random_states():
    return random.getstate(), pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()


@pytest.mark.parametrize("sampler", ["random", "length-grouped"])
def test_batches_checks_and_a_trial_draw_no_random_number_of_the_process(sampler):
    run = Run(example("masked-lm").edit("batching", sampler=sampler, batch_size=4))
    before = random_states()
    Loader(run).batch(1, epoch=1)
    run_checks(run)
    assert trial.try_step(Loader(run)).error is None
    assert random_states() == before


def test_the_warning_filters_are_not_touched_while_a_collator_runs():
    filters = warnings.filters
    spy = Collation("spy", lambda: lambda rows: {"same filters": warnings.filters is filters})
    assert spy.attempt([{}]) == {"same filters": True}
