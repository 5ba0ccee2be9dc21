"""The task that a mixture's sources share, and each one's columns for it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from wall_e_core import suggestion
from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError, unknown
from wall_e_core.presets import PRESETS, Preset
from wall_e_core.profiling import Profile
from wall_e_core.storage.values import column_names

NAME_THE_COLUMNS = "Name that source's columns, or take it out."


@dataclass(frozen=True)
class SourceProfile:
    name: str
    profile: Profile
    columns: dict[str, str | tuple[str, ...]]
    """Those that the recipe names."""


@contextlib.contextmanager
def named(source: str) -> Iterator[None]:
    """Say which source an error comes from."""
    try:
        yield
    except WallEError as error:
        raise WallEError(f"{source}: {error.problem}", error.next_step) from error


def shared_task(candidates: list[SourceProfile], asked: str) -> str | None:
    """The preset's name. None for sources that have the same columns and no known task: they are only joined."""
    if asked != "auto":
        if asked not in PRESETS:
            raise unknown("preset", asked, PRESETS)
        return asked
    suggested = {each.name: suggestion.suggest(each.profile) for each in candidates if not each.columns}
    tasks = {name: found[0] for name, found in suggested.items() if found}
    if len(set(tasks.values())) == 1:
        return next(iter(tasks.values()))
    column_sets = {frozenset(column_names(each.profile.sample)) for each in candidates}
    if len(column_sets) == 1 and not any(each.columns for each in candidates):
        return None
    problem = "The sources have different columns, and do not show what task they are for."
    if tasks:
        listed = "; ".join(f"{name} looks like {task}" for name, task in tasks.items())
        problem = f"The sources are for different tasks: {listed}."
    raise WallEError(problem, "Name the preset, and the columns of each source that needs it, or take a source out.")


def fitted(candidate: SourceProfile, task: str) -> Preset:
    """The preset with this source's columns, and no tokenizer."""
    if not candidate.columns and not PRESETS[task].guess(candidate.profile).evidence:
        problem = f"{candidate.name} does not fit the {task} preset."
        if other := suggestion.suggest(candidate.profile):
            problem += f" It looks like {other[0]}."
        raise WallEError(problem, NAME_THE_COLUMNS)
    try:
        return suggestion.build(PresetConfig(name=task, columns=candidate.columns), candidate.profile, tokenized=False)
    except WallEError as error:
        raise WallEError(
            f"{candidate.name} does not fit the {task} preset. {error.problem}", NAME_THE_COLUMNS
        ) from error


def require_same_roles(presets: dict[str, Preset]) -> None:
    """A chat may lack a system prompt, but a lone text cannot stand among pairs. `presets` has each source's."""
    (first, model), *others = presets.items()
    if model.task.conversational:
        return
    for name, preset in others:
        if preset.columns.keys() != model.columns.keys():
            raise WallEError(
                f"{name} has {', '.join(preset.columns)}, but {first} has {', '.join(model.columns)}.",
                "Give the sources the same roles. An empty column name leaves an optional role unused.",
            )
