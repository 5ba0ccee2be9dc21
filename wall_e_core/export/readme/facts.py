"""What a README is written from."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from wall_e_core.export.provenance import Provenance
from wall_e_core.export.readme.survey import Survey
from wall_e_core.presets import PRESETS, Preset, Task

TO_FILL_IN = "*To fill in*"
# What a card's own `task` may name. Text to text is one preset, but two of the Hub's categories.
HUB_TASKS = {name: preset.task.hub_category for name, preset in PRESETS.items()}
HUB_TASKS |= {"translation": "translation", "summarization": "summarization"}


@dataclass(frozen=True, kw_only=True)
class ReadmeFacts:
    card: dict[str, Any]
    made: Provenance
    title: str
    """For a card that names neither itself nor its source."""
    sizes: dict[str, int]
    """By the splits' names in the files. Empty if only a stream's card is saved."""
    schema: pa.Schema | None
    example: dict[str, Any] | None
    survey: Survey
    preset: Preset | None
    hub_config: dict[str, Any] | None
    """Tells `load_dataset` where the files are, if it can read them."""

    @property
    def task(self) -> Task | None:
        name = self.made.preset.preset if self.made.preset else self.made.suggested_preset
        return PRESETS[name].task if name else None


def hub_category(own_task: object, preset: str | None) -> str | None:
    """From the task that the author names, or else from the preset.

    >>> hub_category("translation", "seq2seq"), hub_category("moods", "classification")
    ('translation', 'text-classification')
    """
    if str(own_task) in HUB_TASKS.values():
        return str(own_task)
    return HUB_TASKS.get(str(own_task)) or HUB_TASKS.get(preset or "")
