"""The signature that a batch must fit, and what happens when it does not."""

import ast
import inspect
import textwrap
from dataclasses import dataclass
from typing import Any

from wall_e_core.batching import models, preference
from wall_e_core.batching.problems import Fix, Problem
from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError
from wall_e_core.presets import Preset

LABEL_KEYS = ("labels", "label", "label_ids", "start_positions", "completion_mask")
MAX_CODE = 100_000


@dataclass(frozen=True)
class Forward:
    owner: str
    """Whose signature it is."""
    parameters: tuple[str, ...]
    required: tuple[str, ...] = ()
    takes_kwargs: bool = False
    also_kept: tuple[str, ...] = ("label", "label_ids")
    """Columns that Trainer keeps although forward() does not name them."""

    def keeps(self, column: str) -> bool:
        return column in self.parameters or column in self.also_kept

    def accepts(self, key: str) -> bool:
        return key in self.parameters or self.takes_kwargs

    @property
    def label_names(self) -> list[str]:
        """What Trainer takes for the labels when it evaluates."""
        spans = ("start_positions", "end_positions") if "QuestionAnswering" in self.owner else ()
        return [name for name in self.parameters if "label" in name or name in spans]

    def __str__(self) -> str:
        written = ["self"]
        for name in self.parameters:
            if name not in self.required:
                written.append(f"{name}=None")
            elif written[-1].endswith("=None") and "*" not in written:
                # Only a keyword-only parameter may be required after one with a default.
                written += ["*", name]
            else:
                written.append(name)
        if self.takes_kwargs:
            written.append("**kwargs")
        return f"def forward({', '.join(written)})"


def forward_for(recipe: Recipe, preset: Preset) -> Forward:
    if recipe.batching.forward:
        return parse(recipe.batching.forward, f"your ModelFor{preset.task.head}")
    if preset.task.collator == "preference":
        return Forward(
            "TRL's DPOTrainer", ("input_ids", "attention_mask", "completion_mask"), also_kept=preference.COLUMNS
        )
    model = models.model_class(preset)
    every = list(inspect.signature(model.forward).parameters.values())[1:]
    named = [p for p in every if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    return Forward(
        model.__name__ + ("" if models.checkpoint_config(preset) else " (a stand-in: the tokenizer has no such model)"),
        tuple(p.name for p in named),
        tuple(p.name for p in named if p.default is p.empty),
        any(p.kind is p.VAR_KEYWORD for p in every),
    )


def parse(code: str, owner: str = "your model") -> Forward:
    """Read a pasted `def forward(...)`, with or without its body or class. It is never run."""
    text = textwrap.dedent(code[:MAX_CODE]).strip()
    start = max(text.find("def forward"), 0)
    # The header ends at one of its closing brackets; what follows need not be valid.
    headers = (text[start : at + 1].removeprefix("def ") for at in range(start, len(text)) if text[at] == ")")
    for header, _ in zip(headers, range(200), strict=False):
        try:
            function = ast.parse(f"def {header}: ...").body[0]
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        assert isinstance(function, ast.FunctionDef)
        given = function.args
        positional = [argument.arg for argument in (*given.posonlyargs, *given.args)]
        required = positional[: len(positional) - len(given.defaults)]
        required += [a.arg for a, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if default is None]
        names = dict.fromkeys(name for name in (*positional, *(a.arg for a in given.kwonlyargs)) if name != "self")
        return Forward(owner, tuple(names), tuple(name for name in required if name != "self"), given.kwarg is not None)
    raise WallEError(
        "That is not a function's signature.", "Paste a line such as: def forward(self, input_ids, labels=None)"
    )


def predict(
    forward: Forward, tensors: dict[str, Any], renamed: dict[str, str], recipe: Recipe, preset: Preset
) -> list[Problem]:
    """What `forward(**tensors)`, and then an evaluation, would run into."""
    problems = [_unexpected(forward, key, renamed, recipe) for key in tensors if not forward.accepts(key)][:1]
    if not problems and (missing := [name for name in forward.required if name not in tensors]):
        advice = "Give it a default, or store a column under that name."
        error = f"TypeError: forward() missing {len(missing)} required argument(s): {', '.join(map(repr, missing))}"
        problems.append(
            Problem(
                "forward-mismatch", f"forward() needs {missing[0]}, which the batch lacks.", advice, missing[0], error
            )
        )
    for old, new in renamed.items():
        if not problems and old in forward.parameters and new not in forward.parameters:
            message = f"The collator renamed {old} to {new}, so it lands in **kwargs and forward() gets {old}=None."
            problems.append(_rename_parameter(forward, old, new, message, None, recipe))
    labelled = [key for key in (*LABEL_KEYS, *forward.label_names, preset.label_column) if tensors.get(key) is not None]
    if not labelled:
        problems.append(_no_labels(tensors, recipe, preset))
    absent = [name for name in forward.label_names if tensors.get(name) is None]
    if labelled and not problems and "completion_mask" not in tensors and (absent or not forward.label_names):
        why = (
            f"also takes {absent[0]} for a label, and the batch lacks it"
            if absent
            else "finds no label among its arguments"
        )
        message = f"Trainer reads forward()'s signature and {why}, so evaluation gives no loss and no metrics."
        names = [name for name in ("start_positions", "end_positions") if name in tensors] or labelled[:1]
        problems.append(Problem("no-eval-metrics", message, f"Pass label_names={names!r} to TrainingArguments."))
    return problems


def _unexpected(forward: Forward, key: str, renamed: dict[str, str], recipe: Recipe) -> Problem:
    error = f"TypeError: forward() got an unexpected keyword argument '{key}'"
    old = next((old for old, new in renamed.items() if new == key and old in forward.parameters), None)
    if old:
        message = f"The dataset and forward() both say {old}, but the collator renamed it to {key} on the way."
        return _rename_parameter(forward, old, key, message, error, recipe)
    message = f"The batch holds {key}, which forward() does not take."
    if not recipe.batching.remove_unused_columns:
        fix = Fix.setting("Let Trainer drop unused columns", recipe, "batching", remove_unused_columns=True)
        return Problem("forward-mismatch", message, "Switch remove_unused_columns on.", key, error, fix)
    return Problem("forward-mismatch", message, f"Add {key}=None to forward(), or choose another collator.", key, error)


def _rename_parameter(forward: Forward, old: str, new: str, message: str, error: str | None, recipe: Recipe) -> Problem:
    def swapped(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(new if name == old else name for name in names)

    mended = Forward(forward.owner, swapped(forward.parameters), swapped(forward.required), forward.takes_kwargs)
    advice = f"Call the parameter {new} in your model. Setting label_names does not help."
    fix = Fix.setting(f"Rename the parameter to {new}", recipe, "batching", forward=str(mended))
    return Problem("forward-mismatch", message, advice, old, error, fix)


def _no_labels(tensors: dict[str, Any], recipe: Recipe, preset: Preset) -> Problem:
    message = "The collator added labels=None" if "labels" in tensors else "No labels reach forward()"
    error = "ValueError: The model did not return a loss from the inputs"
    if preset.config.label_name:
        message += f": {preset.label_column} is not a name that Trainer keeps."
        fix = Fix.setting(f"Call the column {preset.task.target}", recipe, "preset", label_name=None)
        return Problem("no-labels", message, f"Call the column {preset.task.target}.", preset.label_column, error, fix)
    advice = "Call the label column label or labels, and use a collator that passes it on."
    return Problem("no-labels", f"{message}, so there is no loss.", advice, None, error)
