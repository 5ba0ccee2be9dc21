"""What a model makes of a dataset's labels."""

from dataclasses import asdict, dataclass
from typing import Any

from wall_e_core.contents.sensitive import hide_secrets


@dataclass(frozen=True)
class Suggestion:
    row: int
    label: str
    likelier: str
    doubt: float
    """The probability that `label` is wrong."""
    similar: tuple[int, ...]
    """The rows whose text is most like this one's."""


@dataclass(frozen=True)
class Confusion:
    classes: tuple[str, str]
    count: int
    """The rows of either class that the model takes for the other."""


@dataclass(frozen=True)
class LabelReview:
    column: str
    text_columns: tuple[str, ...]
    classes: tuple[str, ...]
    suggestions: tuple[Suggestion, ...]
    """Up to 1,000, the most doubtful first."""
    confusions: tuple[Confusion, ...]

    def to_dict(self) -> dict[str, Any]:
        suggestions = [asdict(each) | {"similar": list(each.similar)} for each in self.suggestions]
        confusions = [{"classes": list(each.classes), "count": each.count} for each in self.confusions]
        return {"suggestions": hide_secrets(suggestions), "confusions": hide_secrets(confusions)}
