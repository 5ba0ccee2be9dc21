"""The change to a recipe that cures a batch's problem."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from wall_e_core.batching.collators import collation_for
from wall_e_core.batching.problems import Fix, Problem
from wall_e_core.config.collators import COLLATORS
from wall_e_core.config.recipe import Recipe
from wall_e_core.observing.collation import Rows
from wall_e_core.observing.diagnosis import Cause, Diagnosis
from wall_e_core.observing.signature import Forward
from wall_e_core.presets import Preset


@dataclass(frozen=True)
class Fixer:
    recipe: Recipe
    preset: Preset
    forward: Forward
    rows: Rows
    """What the collator was given."""
    renamed: Mapping[str, str]

    def problem(self, diagnosis: Diagnosis) -> Problem:
        fix = self._fix(diagnosis)
        if fix and diagnosis.cause is Cause.UNEXPECTED_KEY:
            diagnosis = replace(diagnosis, advice="Switch `batching.remove_unused_columns` on.")
        return Problem.of(diagnosis, fix)

    def _fix(self, diagnosis: Diagnosis) -> Fix | None:
        recipe, column = self.recipe, diagnosis.column
        match diagnosis.cause:
            case Cause.NO_PAD_TOKEN if self.preset.tokenizer.traits.eos_token:
                return Fix.setting("Pad with the EOS token", recipe, "preset", pad_with_eos=True)
            case Cause.COLUMN_IS_NO_NUMBER | Cause.UNEXPECTED_KEY if not recipe.batching.remove_unused_columns:
                return Fix.setting("Let Trainer drop unused columns", recipe, "batching", remove_unused_columns=True)
            case Cause.UNPADDED_COLUMN | Cause.UNSUITED_COLLATOR if self.preset.tokenizer_or_none:
                return self._collator_that_works()
            case Cause.RENAMED_COLUMN if column:
                new = self.renamed[column]
                mended = self.forward.renamed(column, new)
                return Fix.setting(f"Rename the parameter to {new}", recipe, "batching", forward=str(mended))
            case Cause.NO_LABELS if self.preset.config.label_name:
                return Fix.setting(f"Call the column {self.preset.task.target}", recipe, "preset", label_name=None)
            case Cause.LABELS_OVERWRITTEN if isinstance(self.rows[0]["labels"], list):
                return self._with_collator("seq2seq")
        return None

    def _collator_that_works(self) -> Fix | None:
        for name in (self.preset.collator, "with-padding", "seq2seq"):
            fix = self._with_collator(name)
            if collation_for(fix.recipe, self.preset).works(self.rows):
                return fix
        return None

    def _with_collator(self, name: str) -> Fix:
        return Fix.setting(f"Use {COLLATORS[name].title}", self.recipe, "batching", collator=name)
