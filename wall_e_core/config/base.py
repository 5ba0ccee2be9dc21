"""What every part of a recipe has in common."""

import ast
import functools
import inspect
import textwrap
from itertools import pairwise
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from wall_e_core.errors import WallEError, unknown


class InvalidSetting(WallEError):
    """It keeps its parts, so that a form can call the setting what its label does."""

    name: str | None = None
    reason: str = ""


class Settings(BaseModel):
    """Immutable, validated settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def about(cls, name: str) -> str | None:
        """The docstring below a setting. Pydantic would read them all at import, which slows every command."""
        for owner in cls.__mro__:
            if name in inspect.get_annotations(owner) and (text := _docstrings(owner).get(name)):
                return text
        return None

    @classmethod
    def parse(cls, values: Any) -> Self:
        """Validate `values`, raising one readable error."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise cls._explained(error) from None

    @classmethod
    def _explained(cls, error: ValidationError) -> WallEError:
        """The first of pydantic's complaints, in our words."""
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            is_own_setting = len(first["loc"]) == 1
            if is_own_setting:
                return unknown("setting", setting, cls.setting_names())
            reason = "there is no such setting"
        elif first["type"] == "value_error":
            # One of our validators raised it, and pydantic's message adds a prefix.
            reason = str(first["ctx"]["error"])
        else:
            reason = first["msg"]
        subject = f"The setting {setting} is" if setting else "The settings are"
        invalid = InvalidSetting(f"{subject} not valid: {reason}.", "Correct it and try again.")
        invalid.name = next((part for part in reversed(first["loc"]) if isinstance(part, str)), None)
        invalid.reason = reason
        return invalid

    @classmethod
    def setting_names(cls) -> list[str]:
        return list(cls.model_fields)

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return self.parse({**dict(self), **changes})


@functools.cache
def _docstrings(owner: type) -> dict[str, str]:
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
    found = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found
