"""The options that every data command shares, and the recipe that they make."""

import contextlib
import dataclasses
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from wall_e_core.errors import WallEError, unknown

if TYPE_CHECKING:
    from wall_e_core.config.recipe import Recipe

SECTIONS = ("dataset", "preset", "batching", "checks", "export")

AllowCode = Annotated[bool, Option("--allow-code", help="Run the recipe's own Python steps.")]


@dataclasses.dataclass(frozen=True)
class Common:
    source: Annotated[str, Argument(metavar="SOURCE", help="A file, folder, glob, Hub id, sample:NAME or recipe YAML.")]
    preset: Annotated[str | None, Option(metavar="NAME|auto", help="How to tokenize.")] = None
    tokenizer: Annotated[str | None, Option(metavar="NAME_OR_DIR", help="A Hub id, a folder or trained-on-data.")] = (
        None
    )
    max_length: Annotated[int | None, Option(help="The most tokens in a sequence.")] = None
    column: Annotated[list[str] | None, Option(metavar="ROLE=NAME", help="A role's column. Repeat as needed.")] = None
    engine: Annotated[
        str | None, Option(metavar="auto|reference", help="Reference forces the Hugging Face tokenizer.")
    ] = None
    split_ratios: Annotated[str | None, Option(metavar="0.9,0.1", help="Split into two or three parts.")] = None
    seed: Annotated[int | None, Option(help="Seeds the split, the sampler and masking.")] = None
    config: Annotated[str | None, Option(help="The Hub dataset's configuration.")] = None
    split: Annotated[str | None, Option(help="Load only this split of the source.")] = None
    stream: Annotated[bool, Option("--stream", help="Read the source as a stream.")] = False
    read: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Override a guess, such as encoding=gbk.")] = (
        None
    )
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="SECTION.KEY=VALUE", help="Any recipe setting, such as preset.loss=last."),
    ] = None
    allow_code: AllowCode = False
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False

    def recipe(self) -> "Recipe":
        """The source's recipe, with the options that were given."""
        from wall_e_core.api import as_recipe

        recipe = self._with_dataset_options(as_recipe(self.source))
        recipe = self._with_preset_options(recipe)
        for path, value in _pairs(self.settings, example="--set preset.loss=last"):
            recipe = _with_setting(recipe, path, value)
        # Choosing an engine is no reason to tokenize, so it never adds a preset.
        if recipe.preset:
            recipe = edited(recipe, "preset", engine=self.engine)
        return recipe

    def _with_dataset_options(self, recipe: "Recipe") -> "Recipe":
        # A tab is hard to type in a shell.
        read = {key: value.replace("\\t", "\t") for key, value in _pairs(self.read, example="--read encoding=gbk")}
        ratios = self.split_ratios and self.split_ratios.split(",")
        recipe = edited(recipe, "dataset", split_ratios=ratios, seed=self.seed, config=self.config, split=self.split)
        return edited(
            recipe,
            "dataset",
            read=recipe.dataset.read.replace(**read),
            type="BaseIterableDataset" if self.stream else None,
        )

    def _with_preset_options(self, recipe: "Recipe") -> "Recipe":
        # The recipe's columns were chosen for its own preset, and its revision for its own tokenizer.
        if recipe.preset and self.preset and recipe.preset.name not in (self.preset, "auto"):
            recipe = recipe.edit("preset", columns={})
        if recipe.preset and self.tokenizer:
            recipe = recipe.edit("preset", revision=None)
        columns = _columns_by_role(self.column)
        if columns and recipe.preset:
            columns = recipe.preset.columns | columns
        return edited(
            recipe,
            "preset",
            name=self.preset,
            tokenizer=self.tokenizer,
            max_length=self.max_length,
            columns=columns or None,
        )


def edited(recipe: "Recipe", section: str, **options: Any) -> "Recipe":
    """The recipe with the options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    return recipe.edit(section, **given) if given else recipe


def refuse_for_a_trace(recipe: "Recipe", **options: object) -> None:
    """These options would change how batches are made, and a trace's are made already."""
    from wall_e_core.trace.folder import named_by

    given = [name for name, value in options.items() if value]
    if given and named_by(recipe):
        raise WallEError(
            f"A trace shows the script's own batches, so --{given[0].replace('_', '-')} does not apply.",
            "Change the script, and trace it again.",
        )


def _pairs(items: list[str] | None, *, example: str) -> list[tuple[str, str]]:
    pairs = []
    for item in items or ():
        key, equals, value = item.partition("=")
        if not equals:
            raise WallEError(f"{item!r} has no equals sign.", f"Write it like this: {example}")
        pairs.append((key, value))
    return pairs


def _columns_by_role(items: list[str] | None) -> dict[str, str | tuple[str, ...]]:
    """A role that is given again takes several columns.

    >>> _columns_by_role(["text=question", "choices=a", "choices=b"])
    {'text': 'question', 'choices': ('a', 'b')}
    """
    by_role = defaultdict(list)
    for role, name in _pairs(items, example="--column text=review"):
        by_role[role].append(name)
    return {role: names[0] if len(names) == 1 else tuple(names) for role, names in by_role.items()}


def _with_setting(recipe: "Recipe", path: str, text: str) -> "Recipe":
    section, _, key = path.partition(".")
    if section not in SECTIONS:
        raise unknown("section", section, SECTIONS)
    return recipe.edit(section, **{key: _setting_value(text)})


def _setting_value(text: str) -> Any:
    """Null, a list or a mapping is read as YAML. The rest stays text, which each setting converts to its own type.

    >>> [_setting_value(text) for text in ("null", "[0.9, 0.1]", "007", "{% if x %}")]
    [None, [0.9, 0.1], '007', '{% if x %}']
    """
    import yaml

    if text == "null" or text.startswith(("[", "{")):
        # It may only look like one: a chat template, say.
        with contextlib.suppress(yaml.YAMLError):
            return yaml.safe_load(text)
    return text


def with_common(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command the common options, which it receives as its first argument."""
    source, *shared = inspect.signature(Common).parameters.values()
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def run(**options: Any) -> None:
        common = {parameter.name: options.pop(parameter.name) for parameter in (source, *shared)}
        command(Common(**common), **options)

    # Typer builds the command's options from these two attributes.
    parameters = [source, *own, *shared]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
