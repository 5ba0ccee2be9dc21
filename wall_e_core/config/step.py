"""A step as a recipe writes it."""

from typing import Any

from pydantic import ConfigDict

from wall_e_core.config.base import Settings


class StepConfig(Settings):
    """One step. Its other keys are the settings of its kind."""

    model_config = ConfigDict(extra="allow")

    kind: str
    enabled: bool = True

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})
