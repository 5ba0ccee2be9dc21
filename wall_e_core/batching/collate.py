"""Running a real collator, and finding out why when it fails."""

import copy
import importlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from wall_e_core.batching.problems import Fix, Problem
from wall_e_core.config.collators import COLLATORS, collator_name
from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import first_line
from wall_e_core.presets import Preset
from wall_e_core.storage.text import strings_in

Rows = list[dict[str, Any]]
LABEL_COLUMNS = ("label", "labels", "label_ids")


@dataclass(frozen=True)
class Collation:
    """The recipe's collator, made afresh for each call so that no call disturbs another."""

    recipe: Recipe
    preset: Preset

    @property
    def name(self) -> str:
        return collator_name(self.recipe, self.preset.task.collator)

    def build(self) -> Callable[[Rows], Any]:
        spec = COLLATORS[self.name]
        found = getattr(importlib.import_module(spec.module), spec.callable)
        tokenizer = [self.preset.padding_tokenizer(self.recipe.batching.padding_side)] if spec.pads else []
        return found(*tokenizer, **spec.arguments(self.recipe)) if spec.is_class else found  # type: ignore[no-any-return]

    def attempt(self, rows: Rows, collator: Callable[[Rows], Any] | None = None) -> dict[str, Any] | Exception:
        """The batch, or what was raised."""
        if COLLATORS[self.name].pads:
            _ = self.preset.tokenizer  # A missing tokenizer is the user's to name, not a failing collator.
        try:
            with warnings.catch_warnings(action="ignore"):
                # Some collators change the rows that they are given.
                return dict((collator or self.build())([{k: copy.copy(v) for k, v in row.items()} for row in rows]))
        except Exception as error:
            return error

    def works(self, rows: Rows) -> bool:
        return isinstance(self.attempt(rows), dict)

    def diagnose(self, rows: Rows, fetched: Rows, error: Exception) -> Problem:
        """`rows` are what the collator got, and `fetched` what they were before Trainer dropped columns."""
        cause = error
        while isinstance(cause.__cause__, Exception):
            cause = cause.__cause__
        raised = f"{type(cause).__name__}: {first_line(cause)}"
        spec = COLLATORS[self.name]
        if spec.pads and self.preset.padding_tokenizer().pad_token is None:
            fix = Fix.setting("Pad with the EOS token", self.recipe, "preset", pad_with_eos=True)
            advice = "Set tokenizer.pad_token = tokenizer.eos_token."
            return Problem(
                "no-pad-token",
                "The tokenizer has no pad token.",
                advice,
                None,
                raised,
                fix if self.preset.tokenizer.hf.eos_token else None,
            )
        for name in [name for name in fetched[0] if name not in rows[0]]:
            if self.works([row | {name: whole[name]} for row, whole in zip(rows, fetched, strict=True)]):
                message = f"The collator needs {name}, but Trainer dropped it first, as forward() does not name it."
                return Problem(
                    "forward-mismatch",
                    message,
                    f"Add {name} to forward(), or set remove_unused_columns=False.",
                    name,
                    raised,
                )
        for name in rows[0]:
            if problem := self._unfit_column(name, rows, raised):
                return problem
        return Problem(
            "forward-mismatch",
            f"{spec.callable} does not suit these columns.",
            "Choose another collator.",
            None,
            raised,
            self._other(rows),
        )

    def _unfit_column(self, name: str, rows: Rows, raised: str) -> Problem | None:
        cells = [row[name] for row in rows]
        if any(cell is None or isinstance(cell, dict) or next(strings_in(cell), None) is not None for cell in cells):
            if name in LABEL_COLUMNS:
                advice = "Turn the labels into numbers, as the classification preset does, and drop rows without one."
                return Problem(
                    "label-type", f"{name} holds text or nulls, which cannot become a tensor.", advice, name, raised
                )
            fix = None
            if not self.recipe.batching.remove_unused_columns:
                fix = Fix.setting(
                    "Let Trainer drop unused columns", self.recipe, "batching", remove_unused_columns=True
                )
            message = f"{name} holds text or nulls, which cannot become a tensor."
            return Problem("forward-mismatch", message, "Remove the column before collating.", name, raised, fix)
        sizes = sorted({len(cell) for cell in cells if isinstance(cell, list)})
        # A column is the culprit only if this collator cannot pad it.
        alone = [{key: row[key] for key in ("input_ids", name) if key in row} for row in rows]
        if len(sizes) > 1 and not self.works(alone) and self.works(rows[:1]):
            message = (
                f"{name} has {sizes[0]} values in one row and {sizes[-1]} in another, and "
                f"{COLLATORS[self.name].callable} does not pad it. A batch of one row works, which hides the fault."
            )
            advice = "Use a collator that pads this column. padding=True inside map pads only within each map batch."
            return Problem("ragged-batch", message, advice, name, raised, self._other(rows))
        return None

    def _other(self, rows: Rows) -> Fix | None:
        """A collator that does work on these rows."""
        for name in (self.preset.task.collator, "with-padding", "seq2seq") if self.preset.tokenizer_or_none else ():
            fix = Fix.setting(f"Use {COLLATORS[name].title}", self.recipe, "batching", collator=name)
            if Collation(fix.recipe, self.preset).works(rows):
                return fix
        return None
