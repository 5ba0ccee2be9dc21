"""Where the rows come from, how they are read and how they are split."""

import math
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from wall_e_core.config.base import Settings
from wall_e_core.config.step import StepConfig

# Thirds written as 0.3333333 add up to 1 only nearly.
SHARES_TOLERANCE = 1e-6
# The column that names each row's source in a mixture.
ORIGIN = "origin"
MAX_WEIGHT = 1000
# In a mixture, each source has these settings for itself.
OWN_SETTINGS = ("path", "config", "split", "train_split", "revision", "read")


class ReadOptions(Settings):
    """Overrides for how a file is read. What is left unset is worked out from the content."""

    format: str | None = None
    """The file format, whatever the extension says."""
    encoding: str | None = None
    """A Python codec name, such as gbk or cp1252."""
    delimiter: str | None = None
    """The character between fields."""
    quoting: bool | None = None
    """Whether double quotes wrap fields, or are ordinary text."""
    header: bool | None = None
    """Whether the first row names the columns."""
    skip_lines: int | None = Field(default=None, ge=0)
    """Lines above the table."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    infer_types: bool | None = None
    """Whether columns of delimited text may become numbers or booleans, or all stay text."""
    sheet: str | None = None
    """The worksheet to read."""
    records_key: str | None = None
    """The top-level JSON key that holds the records."""
    text_unit: Literal["line", "paragraph", "file"] | None = None
    """What makes one row of plain text."""


class MixSource(Settings):
    """One source of a mixture."""

    path: str | tuple[str, ...]
    """As `dataset.path`."""
    weight: float = Field(default=1, ge=0, le=MAX_WEIGHT)
    """How often each of its training rows is used: 0.5 is a seeded half, and 2 is twice."""
    columns: dict[str, str | tuple[str, ...]] = Field(default_factory=dict)
    """Its column for each of the preset's roles. Unset: suggested from the data."""
    steps: tuple[StepConfig, ...] = ()
    """They run on this source alone, before it is mixed in."""
    config: str | None = None
    """The Hub dataset's configuration."""
    split: str | None = None
    """Load only this split, and mix it into the training rows."""
    train_split: str | None = None
    """The split that is trained on, if the names don't say."""
    revision: str | None = None
    """A Hub branch, tag or commit."""
    strict: bool = False
    """Stop at a bad line instead of setting it aside."""
    read: ReadOptions = ReadOptions()
    """As `dataset.read`."""
    license: str | None = None
    """For the card. Unset: what the source's own card says."""
    digest: str | None = None
    """The source's hash or Hub commit when the recipe was exported."""

    def as_dataset(self, mixture: "DatasetConfig") -> "DatasetConfig":
        """The settings that read this source alone."""
        return DatasetConfig(
            **{name: getattr(self, name) for name in OWN_SETTINGS},
            digest=self.digest,
            strict=self.strict or mixture.strict,
            only_local=mixture.only_local,
        )


class DatasetConfig(Settings):
    """The `dataset` section of a recipe."""

    type: Literal["BaseMapDataset", "BaseIterableDataset"] = "BaseMapDataset"
    path: str | tuple[str, ...]
    """A file, folder, glob, list of files, Hub id, [Hub id, config] or sample:NAME."""
    mix: tuple[MixSource, ...] = ()
    """In place of `path`: several sources, whose layouts may differ. Rows gain the column `origin`."""
    config: str | None = None
    """The Hub dataset's configuration."""
    split: str | None = None
    """Load only this split of the source."""
    train_split: str | None = None
    """The split that is trained on. Unset: train, or the only one with that word in its name."""
    revision: str | None = None
    """A Hub branch, tag or commit."""
    only_local: bool = False
    """Make no request to the Hub."""
    strict: bool = False
    """Stop at a bad line instead of setting it aside."""
    read: ReadOptions = ReadOptions()
    preview_rows: int = Field(default=2000, ge=1)
    """How many rows of a stream are inspected."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """What the card says: description, task, language, license and any other key."""
    split_ratios: tuple[float, ...] | None = None
    """Two shares give train and test; three give train, valid and test."""
    split_by: Literal["position", "content"] = "position"
    """By content, a row keeps its split when others are added or dropped, and the sizes are only near the shares."""
    shuffle: bool = True
    """Shuffle before splitting."""
    seed: int = Field(default=42, ge=0, lt=2**32)
    """Seeds the split, the sampler and masking."""
    stratify: str | None = None
    """Keep this column's classes in the same proportions in every split."""
    group: str | None = None
    """Keep rows that share this column's value in one split."""
    keep_together: tuple[str, ...] = ()
    """Keep rows in one split when these columns are duplicates, ignoring case and spacing."""
    digest: str | None = None
    """The source's hash or Hub commit when the recipe was exported."""

    @property
    def streaming(self) -> bool:
        return self.type == "BaseIterableDataset"

    @model_validator(mode="before")
    @classmethod
    def _a_mixture_needs_no_path(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("mix"):
            return {"path": "", **given}
        return given

    @model_validator(mode="after")
    def _one_source_or_a_mixture(self) -> Self:
        if not self.mix:
            return self
        if self.streaming:
            raise ValueError("a mixture is loaded as a Map dataset, and cannot be streamed")
        unset = DatasetConfig(path="")
        for name in OWN_SETTINGS:
            if getattr(self, name) != getattr(unset, name):
                raise ValueError(f"in a mixture, {name} belongs to each source under mix")
        return self

    @field_validator("split_ratios")
    @classmethod
    def _shares_of_one(cls, ratios: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if not ratios:
            return None
        add_up = math.isclose(sum(ratios), 1, abs_tol=SHARES_TOLERANCE)
        if len(ratios) not in (2, 3) or min(ratios) <= 0 or not add_up:
            raise ValueError("give two or three positive shares that add up to 1, such as 0.9,0.1")
        return ratios
