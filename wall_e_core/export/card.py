"""The dataset card: the user's metadata, then what the export holds and how it was made."""

from importlib.metadata import version
from typing import Any

from wall_e_core.config.formats import CARD_KEYS, FORMAT_VERSION, NO_SPLIT
from wall_e_core.storage.tables import WHOLE
from wall_e_core.version import __version__

LIBRARIES = ("datasets", "transformers", "tokenizers", "pyarrow")


def basic_card(sizes: dict[str, int] | None, metadata: dict[str, Any]) -> dict[str, Any]:
    """The card without its provenance. `sizes` is None for a stream.

    >>> basic_card({"train": 9, "test": 1}, {"license": "mit"})
    {'license': 'mit', 'splits': ['train', 'test'], 'size': {'train': 9, 'test': 1}, 'streaming': False}
    """
    card = {key: value for key, value in metadata.items() if key not in CARD_KEYS}
    if sizes is None:
        return card | {"streaming": True}
    if list(sizes) == [WHOLE]:
        return card | {"splits": NO_SPLIT, "size": sizes[WHOLE], "streaming": False}
    return card | {"splits": list(sizes), "size": sizes, "streaming": False}


def full_card(sizes: dict[str, int] | None, metadata: dict[str, Any], provenance: dict[str, Any]) -> dict[str, Any]:
    card = basic_card(sizes, metadata)
    if sizes is None:
        card |= {"splits": NO_SPLIT, "size": None}
    libraries = {"wall-e": __version__} | {name: version(name) for name in LIBRARIES}
    return card | {"provenance": provenance | {"libraries": libraries}, "format_version": FORMAT_VERSION}
