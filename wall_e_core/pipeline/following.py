"""Taking a step that names rows to where those rows are now."""

from dataclasses import dataclass

from wall_e_core import steps
from wall_e_core.config.recipe import Recipe, StepConfig
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import stepping
from wall_e_core.pipeline.records import Records
from wall_e_core.steps.records import Pick, RecordStep, listed_rows


@dataclass(frozen=True)
class Followed:
    step: RecordStep
    """With today's positions."""
    notes: tuple[str, ...]


def names_rows(config: StepConfig) -> bool:
    return config.kind in steps.STEPS and issubclass(steps.STEPS[config.kind], RecordStep)


def parse(config: StepConfig) -> RecordStep:
    step = steps.parse(config)
    assert isinstance(step, RecordStep)
    return step


def follow(step: RecordStep, records: Records, *, source_changed: bool) -> Followed:
    if source_changed:
        require_keys(step)
    places = _places(step, records)
    notes = []
    gone = [row for row in step.positions if row not in places]
    if gone and records.complete:
        notes += _about_missing(step, gone, len(records.hashes))
    moved = [row for row, place in places.items() if row != place]
    if moved:
        notes.append(f"The source changed, and what was row {moved[0]} is now row {places[moved[0]]}.")
    if isinstance(step, Pick) and step.split and step.split not in records.spans:
        notes.append(f"The split {step.split} is not loaded, so this step changes nothing.")
    return Followed(step.at(places, records.spans), tuple(notes))


def require_keys(step: RecordStep) -> None:
    """For a source that is known to have changed."""
    if step.without_keys:
        raise WallEError(
            f"It names {listed_rows(step.without_keys)} by position alone, and the source has changed since the "
            "recipe was exported, so other records may be there now.",
            "Delete the step and choose the rows again. If the positions still hold, remove the recipe's `digest`.",
        )


def require_keys_throughout(recipe: Recipe) -> None:
    for index, config in enumerate(recipe.steps):
        if config.enabled and names_rows(config):
            with stepping.named(index, config.kind):
                require_keys(parse(config))


def _places(step: RecordStep, records: Records) -> dict[int, int]:
    """For each of the step's rows that is still there, its position today."""
    found = records.find(step.records.values())
    places = {}
    for row in step.positions:
        key = step.records.get(str(row))
        if key is None and 0 <= row < len(records.hashes):
            places[row] = row
        elif key is not None and key in found:
            places[row] = found[key]
    return places


def _about_missing(step: RecordStep, rows: list[int], size: int) -> list[str]:
    problems = []
    if gone := [row for row in rows if str(row) in step.records]:
        problems.append(f"What was {listed_rows(gone)} is gone from the source, or has changed.")
    if absent := [row for row in rows if str(row) not in step.records]:
        problems.append(f"The source has no {listed_rows(absent)}: its rows are 0 to {size - 1}.")
    if step.needs_every_row:
        raise WallEError(problems[0], "Choose another row, or delete the step.")
    return problems


def with_keys(config: StepConfig, records: Records) -> StepConfig:
    """The step with a key for each of its rows. If all are there, they get today's positions too."""
    step = parse(config)
    places = _places(step, records)
    if len(places) == len(set(step.positions)):
        step = step.at(places, records.spans)
    keys = {str(row): step.records[str(row)] for row in step.positions if str(row) in step.records}
    keys |= {str(row): key for row, key in records.keys(step.without_keys).items()}
    settings = step.model_dump(mode="json", exclude_defaults=True, exclude={"records"})
    return config.replace(**settings, records=keys)


def recipe_with_keys(recipe: Recipe, records: Records, *, source_changed: bool) -> Recipe:
    configs = list(recipe.steps)
    for index, config in enumerate(configs):
        # Keys taken from a changed source would be those of other records.
        if names_rows(config) and not (source_changed and parse(config).without_keys):
            configs[index] = with_keys(config, records)
    return recipe.replace(steps=configs)
