"""Which of a run's results still hold after its recipe has changed."""

from wall_e_core.config.recipe import PresetConfig, Recipe

SOURCE_SETTINGS = {
    "type",
    "path",
    "mix",
    "config",
    "split",
    "train_split",
    "revision",
    "only_local",
    "strict",
    "read",
    "preview_rows",
}
# What a run works out from the source alone; from the steps and the split too; and from the preset too.
FROM_SOURCE = ("mixture", "source", "records")
FROM_ROWS = ("_stages", "_history", "_split_rows", "_uses", "rows", "repeated_rows", "profile")
FROM_PRESET = ("preset", "_built_config", "tokens")
FROM_WEIGHTS = ("_uses", "rows", "repeated_rows", *FROM_PRESET)


def still_valid(old: Recipe, new: Recipe) -> tuple[str, ...]:
    """The attributes of a run of `old` that a run of `new` would work out just the same."""
    if old.dataset.model_dump(include=SOURCE_SETTINGS) != new.dataset.model_dump(include=SOURCE_SETTINGS):
        return ()
    if new.dataset.mix and _task_name(old) != _task_name(new):
        return ()
    if old.dataset.replace(metadata={}) != new.dataset.replace(metadata={}) or old.steps != new.steps:
        return FROM_SOURCE
    if old.preset != new.preset or old.batching.padding_side != new.batching.padding_side:
        return FROM_SOURCE + FROM_ROWS
    return FROM_SOURCE + FROM_ROWS + FROM_PRESET


def _task_name(recipe: Recipe) -> str:
    return (recipe.preset or PresetConfig()).name
