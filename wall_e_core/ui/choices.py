"""What the user chose that is no part of the recipe. It is kept behind the link, so a reload restores it."""

from typing import Literal

from pydantic import ConfigDict, Field

from wall_e_core.config.base import Settings
from wall_e_core.config.recipe import Recipe, StepConfig
from wall_e_core.config.source import MixSource


class Pending(Settings):
    """A change that takes effect once the work that tries it has succeeded."""

    work_key: str
    control: str | None
    """Where an error belongs."""


class Comparison(Settings):
    """What the open data is compared with, and the row that is on show."""

    other: Recipe
    other_is_old: bool = True
    key: str | None = None
    kind: Literal["changed", "added", "removed"] = "changed"
    index: int = 0


class Choices(Settings):
    """To remember one more, add a field, read it from `state.choices()` and set it with `state.choose`."""

    # A link must still open after a choice has been retired.
    model_config = ConfigDict(extra="ignore")

    following: tuple[str, ...] = ()
    """The keys of the work that the sidebar shows."""
    pending: Pending | None = None

    # Load
    considered: str | None = None
    """A Hub id, or a large path, whose options are on show."""
    opening: Recipe | None = None
    """Data that is loading, or that failed to and may only need an override."""
    other_on_hub: dict[str, str] = Field(default_factory=dict)
    """The Hub id of a second source whose options are on show, by what is to be done with it."""
    adding: MixSource | None = None
    """A source that is being mixed in, or that was refused and may only need a setting."""
    source: int = 0
    """The mixture's source whose settings are on show."""
    source_step: tuple[str, StepConfig] | None = None
    """A step that is being written for one source, after the key of that source's controls."""

    # Explore
    explore_view: str = "Table"
    query: str | None = None
    """The SQL that was last run."""
    charted_column: str | None = None
    """The column whose whole chart is open."""
    comparison: Comparison | None = None
    map_colour: str = "topic"
    sentence_model: str | None = None
    """What rows are compared by, if not by character n-grams."""
    read_every_row: bool = False
    """Whether topics and similar rows were asked for beyond the sample, on data too large to read unasked."""
    like_row: int | None = None
    """The row whose similar rows are still being looked for."""

    # Transform
    step: int | None = None
    """The one that is open, from 0. The split counts as the step after the last."""
    step_draft: str | None = None
    """A copy of the tab's `StepDraft`, as JSON."""
    dropped_row: int | None = None
    dropped_page: int = 1

    # Tokenize
    token_chips: bool = False
    tokenize_all: bool = False
    """Whether the planner was asked for, on data too large to tokenize unasked."""
    side: Literal["source", "target"] = "source"
    tried_lengths: dict[str, int] = Field(default_factory=dict)
    """Where the planner's slider is, by the setting that it tries."""
    second_tokenizer: str | None = None

    # Batches
    compared_collator: str | None = None
    unparsed_forward: str | None = None
    """A forward() that could not be read, as it was typed."""
    marked_row: int | None = None
    zoom_sequence: int | None = None
    zoom_position: int = 0
    """The first position whose numbers are shown."""
    tried_step: str | None = None
    """Stands for the batch on which one training step was asked for."""
    training_step: int | None = None
    """The optimizer step whose rows are listed, from 1."""
    accumulation: int | None = None
    devices: int | None = None

    # Check
    finding: str | None = None
    """As CODE:SEVERITY."""
    finding_page: int = 1
    previewing_fixes: bool = False
    review: StepConfig | None = None
    """The decisions on labels that are not saved yet, as the step that they will be."""
    check_all: bool = False
    """Whether another page than Check was asked for findings, on data too large to check unasked."""

    # Export
    folder: str | None = None
    export_key: str | None = None
    """The work of the last export."""
    push_key: str | None = None
    """The work of the last push."""
