"""The recipe: everything that decides what the model sees."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, model_validator

from wall_e_core.config.base import Settings
from wall_e_core.config.source import DatasetConfig
from wall_e_core.config.step import StepConfig as StepConfig

# Longer than any sequence. Tokenizers that have no limit report a number above this.
NO_LIMIT = 1 << 24
ExportFormat = Literal["arrow", "parquet", "jsonl", "csv"]


class PresetConfig(Settings):
    """How rows become tokens. What is left unset is suggested from the data.

    Its other keys are options that only some presets have.
    """

    model_config = ConfigDict(extra="allow")

    name: str = "auto"
    """The preset, or auto."""
    tokenizer: str | None = None
    """A Hub id, a folder, or trained-on-data."""
    revision: str | None = None
    """The tokenizer's Hub branch, tag or commit."""
    columns: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
    """The column for each of the preset's roles. An empty name leaves an optional role unused."""
    max_length: int | None = Field(default=None, ge=1, le=NO_LIMIT)
    """The most tokens in a sequence. Unset: what the model takes."""
    overlong: Literal["truncate", "drop"] = "truncate"
    """What happens to a longer row."""
    truncation_side: Literal["right", "left"] = "right"
    """The end that is cut."""
    padding: Literal["dynamic", "fixed"] = "dynamic"
    """Dynamic leaves padding to the collator; fixed pads every row to the max length, with its labels masked."""
    pad_with_eos: bool = True
    """Pad with the end-of-sequence token when the tokenizer has no pad token."""
    label_name: str | None = None
    """Store the target under this name instead of label or labels."""
    label_names: tuple[str, ...] = ()
    """These classes get the first ids, in this order, and any others the next. An export fills them in."""
    engine: Literal["auto", "reference"] = "auto"
    """Reference forces the Hugging Face tokenizer."""

    @model_validator(mode="before")
    @classmethod
    def _validate_options(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        common = {name: value for name, value in given.items() if name in cls.model_fields}
        options = {name: value for name, value in given.items() if name not in common}
        if not options:
            return common
        return common | _all_options().model_validate(options).model_dump(exclude_defaults=True)

    @classmethod
    def setting_names(cls) -> list[str]:
        return [*cls.model_fields, *_all_options().model_fields]

    @property
    def options(self) -> dict[str, Any]:
        """The preset's own settings that differ from their defaults."""
        return dict(self.model_extra or {})

    def __getattr__(self, name: str) -> Any:
        """An option that was never set reads as its default."""
        if name.startswith("_") or name not in _all_options().model_fields:
            raise AttributeError(f"There is no preset setting {name}")
        return getattr(_all_options().model_validate(self.options), name)


def _all_options() -> type[Settings]:
    # The one import from a higher layer. It lets each preset declare its options in its own file.
    from wall_e_core.presets import AllOptions

    return AllOptions


class BatchConfig(Settings):
    """How rows become batches. The defaults are Trainer's."""

    batch_size: int = Field(default=8, ge=1, le=4096)
    """Rows in a batch."""
    sampler: Literal["random", "sequential", "length-grouped"] = "random"
    """The order in which rows are drawn."""
    drop_last: bool = False
    """Leave out a last batch that is not full."""
    collator: str | None = None
    """Unset: the preset's own."""
    padding_side: Literal["right", "left"] | None = None
    """Unset: the tokenizer's own."""
    pad_to_multiple_of: int | None = Field(default=None, ge=1, le=4096)
    """Round the padded length up to a multiple of this."""
    mlm_probability: float = Field(default=0.15, gt=0, le=1)
    """The share of tokens that the masked-LM collator picks."""
    remove_unused_columns: bool = True
    """Trainer's setting: drop the columns that forward() does not name."""
    forward: str | None = None
    """A `def forward(...)` to use instead of the model's. It is parsed, never run."""


class CheckConfig(Settings):
    accepted: tuple[str, ...] = ()
    """Findings that are known and fine: CODE, or CODE:SEVERITY for that severity alone."""
    against: str | tuple[str, ...] | None = None
    """An evaluation set or benchmark that must not overlap the training rows, or a list of them."""
    deep: bool = False
    """Also look for wrong labels, which trains a small model."""

    @property
    def evaluation_sets(self) -> tuple[str, ...]:
        names = (self.against,) if isinstance(self.against, str) else self.against or ()
        return tuple(dict.fromkeys(name for name in names if name))

    def accepts(self, code: str, severity: str) -> bool:
        return code in self.accepted or f"{code}:{severity}" in self.accepted


class ExportConfig(Settings):
    format: ExportFormat = "arrow"
    """The format of the data files."""
    trainer: Literal["trl", "axolotl", "llama-factory"] | None = None
    """Also write the data in this trainer's layout, with its config and the command to run."""
    tokenized: bool = True
    """Export the tokens; otherwise only the cleaned rows."""
    source_columns: bool = True
    """Keep the source's columns beside the tokens."""
    dropped_rows: bool = False
    """Also write the dropped rows, with their reasons."""
    spreadsheet_safe: bool = False
    """In CSV, put an apostrophe before text that a spreadsheet would run as a formula."""


class Recipe(Settings):
    """Source, steps, split, preset, batching and export settings. Immutable; `replace` gives a changed copy."""

    format_version: Literal[1] = 1
    dataset: DatasetConfig
    steps: tuple[StepConfig, ...] = ()
    preset: PresetConfig | None = None
    batching: BatchConfig = BatchConfig()
    checks: CheckConfig = CheckConfig()
    export: ExportConfig = ExportConfig()

    def edit(self, section: str, **changes: Any) -> "Recipe":
        """A copy with some settings of one section changed."""
        current = getattr(self, section) or PresetConfig()
        return self.replace(**{section: current.replace(**changes)})

    def with_step(self, kind: str, **options: Any) -> "Recipe":
        """A copy with one more step at the end."""
        return self.replace(steps=(*self.steps, {"kind": kind, **options}))
