"""Keeping secrets, and what a recipe redacts, out of the files around the data."""

import json
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from wall_e_core.config.formats import CARD_FILE, RECIPE
from wall_e_core.config.load_config import from_yaml
from wall_e_core.config.recipe import Recipe, StepConfig
from wall_e_core.contents import redaction, sensitive
from wall_e_core.contents.patterns import KINDS, SensitiveKind
from wall_e_core.steps.redact import Redact

# Positions and hashes, which may look like any number.
NAMING_ROWS = ("row", "rows", "records", "drop", "keep")
SCANNED_AT_ONCE = 4096


def redacted_kinds(recipe: Recipe | None) -> tuple[SensitiveKind, ...]:
    if recipe is None:
        return ()
    configs = [step for step in _every_step(recipe) if step.enabled and step.kind == Redact.kind]
    wanted = {kind for config in configs for kind in Redact.parse(config.options).kinds}
    return tuple(kind for kind in KINDS if kind in wanted)


def _every_step(recipe: Recipe) -> list[StepConfig]:
    return [*(step for source in recipe.dataset.mix for step in source.steps), *recipe.steps]


def scrubbed(value: Any, recipe: Recipe | None) -> Any:
    """`value` without what the recipe redacts. Dropped rows are written as they were read, before any step."""
    kinds = redacted_kinds(recipe)
    return sensitive.redact(value, kinds=kinds) if kinds else value


def scrubbed_provenance(made: dict[str, Any], recipe: Recipe | None) -> dict[str, Any]:
    """The card's steps, and its reasons for dropping rows, which quote them."""
    result = made | {key: scrubbed(made[key], recipe) for key in ("steps", "rows") if key in made}
    if "sources" in made:
        result["sources"] = [scrubbed_provenance(source, recipe) for source in made["sources"]]
    return result


def scrubbed_recipe(recipe: Recipe) -> Recipe:
    """A step may spell out a value, as an edit or a filter does."""

    def cleaned(steps: tuple[StepConfig, ...]) -> list[StepConfig]:
        return [_scrubbed_step(step, recipe) for step in steps]

    result = recipe.replace(steps=cleaned(recipe.steps))
    if recipe.dataset.mix:
        result = result.edit("dataset", mix=[each.replace(steps=cleaned(each.steps)) for each in recipe.dataset.mix])
    return result


def _scrubbed_step(step: StepConfig, recipe: Recipe) -> StepConfig:
    settings = {name: value for name, value in step.options.items() if name not in NAMING_ROWS}
    return step.replace(**scrubbed(settings, recipe))


def recipe_caveats(recipe: Recipe | None) -> list[str]:
    if recipe is None:
        return []
    return [
        f"A step ({step.kind}) spells out a value that is redacted. {RECIPE} has a placeholder there, "
        "so running it again may give other rows."
        for step in _every_step(recipe)
        if _scrubbed_step(step, recipe) != step
    ]


def open_secrets(files: dict[str, Path]) -> list[str]:
    """The names of the files of a Parquet export that hold a secret, unless its recipe accepts that finding."""
    holding = []
    if RECIPE in files:
        written = files[RECIPE].read_bytes()
        if from_yaml(written, RECIPE).checks.accepts("secret", "warning"):
            return []
        if sensitive.find(written.decode(), kinds=sensitive.SECRETS):
            holding.append(RECIPE)
    data = [name for name in files if name.endswith(".parquet")]
    in_text = [name for name in data if _holds_secret(files[name])]
    if not in_text and _was_found(files[CARD_FILE]):
        # The text was left out, but its tokens spell the secret just as well.
        return data + holding
    return in_text + holding


def _holds_secret(path: Path) -> bool:
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(SCANNED_AT_ONCE):
            if any(redaction.scan(batch[name], name, sensitive.SECRETS) for name in batch.schema.names):
                return True
    return False


def _was_found(card: Path) -> bool:
    findings = json.loads(card.read_bytes())["provenance"].get("findings")
    return isinstance(findings, list) and any(each["code"] == "secret" and not each["accepted"] for each in findings)
