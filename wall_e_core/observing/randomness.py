"""Leaving the process's random generators as they were."""

import contextlib
import pickle
import random
import sys
from collections.abc import Iterator


def state() -> object:
    """Something that differs after Python, NumPy or torch has drawn a number."""
    import torch

    numpy = sys.modules.get("numpy")
    return random.getstate(), numpy and pickle.dumps(numpy.random.get_state()), bytes(torch.get_rng_state().tolist())


@contextlib.contextmanager
def preserved() -> Iterator[None]:
    """Afterwards Python, NumPy and torch draw what they would have drawn without the block.

    >>> with preserved():
    ...     inside = random.random()
    >>> inside == random.random()
    True
    """
    import torch

    numpy = sys.modules.get("numpy")
    with contextlib.ExitStack() as restoring:
        restoring.callback(random.setstate, random.getstate())
        if numpy:
            restoring.callback(numpy.random.set_state, numpy.random.get_state())
        restoring.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            restoring.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        yield
