"""The private parts of other libraries that the Hub source needs, and no public call offers.

`pyproject.toml` caps their versions, and `tests/hub/test_internals.py` fails if one of these moves.
"""

from collections.abc import Callable
from typing import Any


def split_patterns(match: Callable[[str], list[str]]) -> dict[str, list[str]]:
    """The patterns by which `load_dataset` finds splits in the names of files. `match` resolves one."""
    from datasets.data_files import _get_data_files_patterns

    try:
        return dict(_get_data_files_patterns(match))
    except FileNotFoundError:
        return {}


def builder_for(ending: str) -> str | None:
    """The builder that `load_dataset` uses for files with this ending, such as json for .jsonl."""
    from datasets.packaged_modules import _EXTENSION_TO_MODULE

    if ending not in _EXTENSION_TO_MODULE:
        return None
    return str(_EXTENSION_TO_MODULE[ending][0])


def cached_builder(repo_id: str, config: str | None) -> Any:
    """What an earlier `load_dataset` left on this machine. That itself would ask the Hub first."""
    from datasets.packaged_modules.cache.cache import Cache

    name = repo_id.rpartition("/")[2]
    return Cache(repo_id=repo_id, dataset_name=name, config_name=config, hash="auto", version="auto")


def abort_xet_transfers() -> None:
    """Stop every transfer through Xet in this process. It has no way to stop just one."""
    from huggingface_hub.utils._xet import abort_xet_session

    abort_xet_session()  # type: ignore[no-untyped-call]
