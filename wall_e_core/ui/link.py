"""What a page's address says: the recipe, and a place in the data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

# Each field's name in the address. Links that people have saved depend on them.
PARAMETERS = {
    "recipe_id": "r",
    "split": "split",
    "row": "row",
    "view_id": "view",
    "page": "page",
    "batch": "batch",
    "epoch": "epoch",
    "choices_id": "choices",
}
NUMBERS = ("row", "page", "batch", "epoch")
# A longer number may not fit in 64 bits.
MAX_DIGITS = 17


@dataclass(frozen=True)
class Link:
    """The three ids name snapshots, as what they stand for is too long for an address."""

    recipe_id: str | None = None
    split: str | None = None
    row: int | None = None
    """The source row that is open."""
    view_id: str | None = None
    """Explore's search, filters and order."""
    page: int | None = None
    """Of Explore's table, from 1."""
    batch: int | None = None
    epoch: int | None = None
    choices_id: str | None = None

    def to_query(self) -> dict[str, str]:
        """
        >>> Link(recipe_id="7d72", row=0).to_query()
        {'r': '7d72', 'row': '0'}
        """
        return {PARAMETERS[name]: str(value) for name, value in asdict(self).items() if value is not None}

    def with_query(self, query: Mapping[str, str]) -> "Link":
        """This link with whatever the query gives. A number that is none counts as unset.

        >>> Link(row=3, batch=1).with_query({"row": "x", "epoch": "2"}).to_query()
        {'batch': '1', 'epoch': '2'}
        """
        given: dict[str, Any] = {name: query[key] for name, key in PARAMETERS.items() if key in query}
        for name in NUMBERS:
            if name in given:
                given[name] = _number(given[name])
        return replace(self, **given)


def _number(text: str) -> int | None:
    if text.isdecimal() and len(text) <= MAX_DIGITS:
        return int(text)
    return None
