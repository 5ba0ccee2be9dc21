"""What every part of a recipe has in common."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from wall_e_core.errors import WallEError, unknown


class Settings(BaseModel):
    """Immutable, validated settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Validate `values`, raising one readable error."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
                raise unknown("setting", where, cls.model_fields) from None
            reason = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                reason = "there is no such setting"
            subject = f"The setting {where} is" if where else "The settings are"
            raise WallEError(f"{subject} not valid: {reason}.", "Correct it and try again.") from None

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return self.parse({**dict(self), **changes})
