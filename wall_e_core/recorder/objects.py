"""Looking through the script's objects, and copying them without their heavy parts."""

import copy
import functools
import inspect
import sys
from collections.abc import Iterator
from typing import Any

DEPTH = 4
# A longer list is data, which is neither searched nor copied.
LONGEST_SEARCHED = 100


def is_a(value: Any, module: str, class_name: str) -> bool:
    """`isinstance`, without importing a module that the script has not."""
    kind = getattr(sys.modules.get(module), class_name, None)
    return kind is not None and issubclass(type(value), kind)


def is_tokenizer(value: Any) -> bool:
    return is_a(value, "transformers.tokenization_utils_base", "PreTrainedTokenizerBase")


def is_processor(value: Any) -> bool:
    return is_a(value, "transformers.processing_utils", "ProcessorMixin")


def is_trainer(value: Any) -> bool:
    return is_a(value, "transformers.trainer", "Trainer")


def is_loader(value: Any) -> bool:
    """What accelerate prepares only poses as a DataLoader."""
    return is_a(value, "torch.utils.data", "DataLoader") or is_a(value, "accelerate.data_loader", "DataLoaderAdapter")


def is_pretrained(value: Any) -> bool:
    return is_a(value, "transformers.modeling_utils", "PreTrainedModel")


def reachable(root: Any) -> Iterator[Any]:
    """`root` and what it refers to, nearest first: attributes, bound arguments, and the variables that it uses."""
    level, visited = [root], set()
    for _ in range(DEPTH):
        following = []
        for value in level:
            if id(value) not in visited:
                visited.add(id(value))
                yield value
                following += _parts(value)
        level = following


def _parts(value: Any) -> list[Any]:
    if _is_heavy(value) or inspect.ismodule(value) or inspect.isclass(value):
        return []
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if inspect.ismethod(value):
        return [value.__self__]
    if inspect.isfunction(value):
        variables = inspect.getclosurevars(value)
        return [*variables.nonlocals.values(), *variables.globals.values(), *(value.__defaults__ or ())]
    if isinstance(value, list | tuple):
        return list(value)
    return list(getattr(value, "__dict__", {}).values())


def _is_heavy(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return len(value) > LONGEST_SEARCHED
    is_model = is_a(value, "torch.nn", "Module") or is_trainer(value)
    return is_model or is_tokenizer(value) or is_processor(value) or is_a(value, "datasets", "Dataset")


def copied(value: Any, *shared: Any) -> Any:
    """A copy with counters and generators of its own. It shares models, tokenizers, data and `shared`."""
    heavy = [part for part in reachable(value) if _is_heavy(part)]
    return copy.deepcopy(value, memo={id(part): part for part in (*heavy, *shared)})


def name_of(function: Any) -> str:
    """
    >>> name_of(functools.partial(sorted, reverse=True))
    'sorted'
    """
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))
