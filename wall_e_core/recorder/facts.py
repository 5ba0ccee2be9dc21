"""What is recorded. `Facts` is also the layout of a trace's trace.json, so its fields are a stored format."""

from dataclasses import dataclass, field
from typing import Any, Literal

from wall_e_core.observing.fate import Fate
from wall_e_core.observing.signature import Forward


@dataclass(frozen=True)
class RecordedValue:
    """One entry of a batch."""

    dtype: str | None = None
    """As torch names it. None for what is no tensor."""
    shape: list[int] = field(default_factory=list)
    values: Any = None
    """Nested lists. None for a tensor that is only summarised, as pixels are."""
    low: float | None = None
    high: float | None = None
    images: int | None = None
    """Of a stack of images, how many are not padding."""


@dataclass(frozen=True)
class Failure:
    """Why a batch could not be made."""

    code: str
    message: str
    advice: str
    column: str | None
    error: str | None
    culprits: list[int]
    """The places in the batch of the rows at fault."""


@dataclass(frozen=True)
class RecordedBatch:
    indices: list[int]
    """In the script's dataset. For a stream, the order of arrival."""
    rows: list[dict[str, Any]]
    """As the dataset gives them, with the columns that Trainer drops."""
    tensors: dict[str, RecordedValue]
    failure: Failure | None = None
    alone: list[dict[str, RecordedValue]] = field(default_factory=list)
    """After a failure, what the collator makes of each row by itself."""


@dataclass
class SplitFacts:
    name: str
    collator: str
    sampler: str | None
    """None for a stream."""
    batch_size: int | None
    """None if a batch sampler decides."""
    drop_last: bool
    workers: int
    dataset_rows: int | None
    recorded_batches: int = 0
    recorded_rows: int = 0
    is_whole: bool = False
    """Whether every batch of the first epoch is recorded."""
    whole_orders: int = 0
    """For how many epochs the sampler's order is recorded to its end."""
    fates: list[Fate] = field(default_factory=list)


@dataclass(frozen=True)
class Packing:
    """Whether a token changes the output for the next text in its row."""

    outcome: Literal["leaks", "isolated", "unknown"]
    why_unknown: str = ""


@dataclass
class ModelFacts:
    name: str
    classes: list[str]
    """Its class, and those that it inherits from."""
    forward: Forward
    is_encoder_decoder: bool = False
    is_shrunken: bool = False
    attention: str | None = None
    class_names: list[str] = field(default_factory=list)
    image_token: int | None = None
    """The id that stands for a piece of an image."""
    patches_per_token: int | None = None
    tokens_per_image: int | None = None
    receives: list[str] | None = None
    """The arguments that the trainer hands to forward(). None if that was not seen."""


@dataclass(frozen=True)
class SetAside:
    """A setting of the script that the trace did without."""

    setting: str
    value: str
    effect: str
    """What it would change in the real run."""


@dataclass
class Facts:
    trainer: str | None = None
    """None for a plain loop."""
    script: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    settings: dict[str, bool | int | float | str | None] = field(default_factory=dict)
    accumulation: int = 1
    devices: int = 1
    sharding: Literal["whole batches", "split batches", "unknown"] = "unknown"
    """How accelerate shares the batches among devices, if it is accelerate that does."""
    has_own_loss: bool = True
    """Whether the script, rather than a plain Trainer and its model, computes the loss."""
    label_names: list[str] = field(default_factory=list)
    tokenizer: str | None = None
    model: ModelFacts | None = None
    packing: Packing | None = None
    """None if no batch marks several texts in one row."""
    splits: list[SplitFacts] = field(default_factory=list)
    """The training split comes first."""
    set_aside: list[SetAside] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
