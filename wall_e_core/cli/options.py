"""The options that every data command shares, and the recipe that they make."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from wall_e_core.errors import WallEError, unknown

if TYPE_CHECKING:
    from wall_e_core.config.recipe import Recipe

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
        from wall_e_core.api import as_recipe

        recipe = as_recipe(self.source)
        read = {key: value.replace("\\t", "\t") for key, value in _pairs(self.read, "--read encoding=gbk")}
        ratios = self.split_ratios and self.split_ratios.split(",")
        recipe = edited(recipe, "dataset", split_ratios=ratios, seed=self.seed, config=self.config, split=self.split)
        recipe = edited(
            recipe,
            "dataset",
            read=recipe.dataset.read.replace(**read),
            type="BaseIterableDataset" if self.stream else None,
        )
        if recipe.preset and self.preset and self.preset != recipe.preset.name != "auto":
            recipe = recipe.edit("preset", columns={})
        if recipe.preset and self.tokenizer:
            recipe = recipe.edit("preset", revision=None)
        columns: dict[str, Any] = {}
        for role, name in _pairs(self.column, "--column text=review"):
            # A role given again takes several columns.
            columns[role] = (
                (*([columns[role]] if isinstance(columns[role], str) else columns[role]), name)
                if role in columns
                else name
            )
        chosen = {**(recipe.preset.columns if recipe.preset else {}), **columns} if columns else None
        recipe = edited(
            recipe, "preset", name=self.preset, tokenizer=self.tokenizer, max_length=self.max_length, columns=chosen
        )
        for path, value in _pairs(self.settings, "--set preset.loss=last"):
            recipe = _set(recipe, path, value)
        return edited(recipe, "preset", engine=self.engine) if recipe.preset else recipe


def edited(recipe: "Recipe", section: str, **options: Any) -> "Recipe":
    """The recipe with the options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    return recipe.edit(section, **given) if given else recipe


def _pairs(items: list[str] | None, example: str) -> list[tuple[str, str]]:
    for item in items or ():
        if "=" not in item:
            raise WallEError(f"{item!r} has no equals sign.", f"Write it like this: {example}")
    return [(key, value) for key, _, value in (item.partition("=") for item in items or ())]


def _set(recipe: "Recipe", path: str, text: str) -> "Recipe":
    import yaml

    section, _, key = path.partition(".")
    sections = ("dataset", "preset", "batching", "checks", "export")
    if section not in sections:
        raise unknown("section", section, sections)
    try:
        if text not in ("null", "") and text[0] not in "[{":
            return recipe.edit(section, **{key: text})
        return recipe.edit(section, **{key: yaml.safe_load(text) if text else text})
    except yaml.YAMLError:
        # Not a list or a mapping after all: a chat template, say.
        return recipe.edit(section, **{key: text})


def with_common(command: Callable[..., None]) -> Callable[..., None]:
    """Give the command the common options, which it receives as its first argument."""
    source, *shared = inspect.signature(Common).parameters.values()
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def run(**options: Any) -> None:
        command(Common(**{p.name: options.pop(p.name) for p in (source, *shared)}), **options)

    parameters = [source, *own, *shared]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
