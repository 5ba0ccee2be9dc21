"""Building the collator that a recipe names."""

import importlib
from functools import partial

from wall_e_core.config.collators import COLLATORS, collator_name
from wall_e_core.config.recipe import Recipe
from wall_e_core.observing.collation import Collation, Collator
from wall_e_core.presets import Preset


def collation_for(recipe: Recipe, preset: Preset) -> Collation:
    spec = COLLATORS[collator_name(recipe, preset.collator)]
    if spec.pads:
        _ = preset.tokenizer  # A missing tokenizer is the user's to name, not a failing collator.
    return Collation(spec.callable, partial(_build, recipe, preset))


def _build(recipe: Recipe, preset: Preset) -> Collator:
    spec = COLLATORS[collator_name(recipe, preset.collator)]
    function_or_class = getattr(importlib.import_module(spec.module), spec.callable)
    collator: Collator
    if not spec.is_class:
        collator = function_or_class
    elif spec.pads:
        collator = function_or_class(preset.padding_tokenizer(recipe.batching.padding_side), **spec.arguments(recipe))
    else:
        collator = function_or_class(**spec.arguments(recipe))
    return collator  # type: ignore[no-any-return]
