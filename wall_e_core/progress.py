"""How long work reports to whoever is watching."""

from collections.abc import Callable

# Called with what is being done and the share finished (None if unknown). It cancels the work by raising.
Progress = Callable[[str, float | None], None]


def silent(label: str, share: float | None) -> None:
    """Report to nobody."""
