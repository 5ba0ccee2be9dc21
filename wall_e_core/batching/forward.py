"""The signature that a recipe's batches must fit: a pasted one, or the model's."""

import ast
import itertools
import textwrap

from wall_e_core.batching import models, other_trainers
from wall_e_core.errors import WallEError
from wall_e_core.observing.signature import Forward
from wall_e_core.presets import Preset

MAX_CODE = 100_000
MAX_BRACKETS = 200


def forward_for(preset: Preset, pasted: str | None = None) -> Forward:
    if pasted:
        return parse(pasted, f"your ModelFor{preset.task.head}")
    if trainer := preset.task.trainer:
        kept = other_trainers.kept_columns(preset.task.sides)
        return Forward(trainer.name, parameters=(), takes_kwargs=True, also_kept=kept)
    model = models.model_class(preset)
    owner = model.__name__
    if models.checkpoint_config(preset) is None:
        owner += " (a stand-in: the tokenizer has no such model)"
    return Forward.of(model.forward, owner)


def parse(code: str, owner: str = "your model") -> Forward:
    """Read a pasted `def forward(...)`, with or without its body or class. It is never run.

    >>> print(parse("def forward(self, input_ids: Tensor, labels=os.getcwd()) -> Output:"))
    def forward(self, input_ids, labels=None)
    """
    arguments = _header(code).args
    positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    required = positional[: len(positional) - len(arguments.defaults)]
    keywords = [argument.arg for argument in arguments.kwonlyargs]
    required += [name for name, default in zip(keywords, arguments.kw_defaults, strict=True) if default is None]
    return Forward(
        owner,
        parameters=tuple(dict.fromkeys(name for name in (*positional, *keywords) if name != "self")),
        required=tuple(name for name in required if name != "self"),
        takes_kwargs=arguments.kwarg is not None,
    )


def _header(code: str) -> ast.FunctionDef:
    """The header ends at one of its closing brackets; what follows need not be valid."""
    text = textwrap.dedent(code[:MAX_CODE]).strip()
    text = text[max(text.find("def forward"), 0) :].removeprefix("def ")
    ends = (place + 1 for place, character in enumerate(text) if character == ")")
    for end in itertools.islice(ends, MAX_BRACKETS):
        try:
            function = ast.parse(f"def {text[:end]}: ...").body[0]
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        assert isinstance(function, ast.FunctionDef)
        return function
    raise WallEError(
        "That is not a function's signature.", "Paste a line such as: def forward(self, input_ids, labels=None)"
    )
