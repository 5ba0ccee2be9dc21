"""The files of one commit, and which of them a pattern names."""

import posixpath
import re

from wall_e_core.sources.hub import client, downloads


class Tree:
    """A folder is listed only when a pattern leads into it, as some repositories are vast."""

    def __init__(self, repo_id: str, commit: str) -> None:
        self.id = repo_id
        self.commit = commit
        top = client.listing(repo_id, commit, recursive=False)
        self.top_folders = [name.removesuffix("/") for name in top if name.endswith("/")]
        self.sizes = _only_files(top)
        """Of each file that has been listed, which those at the top always are."""
        self._listed_folders: set[str] = set()

    def match(self, pattern: str) -> list[str]:
        """The files that `load_dataset` would find for a pattern."""
        from fsspec.utils import glob_translate  # type: ignore[import-untyped]

        pattern = posixpath.normpath(pattern)
        if "/" in pattern or "**" in pattern:
            self._list(_literal_folder(pattern))
        fits = re.compile(glob_translate(pattern)).match
        return sorted(name for name in self.sizes if fits(name) and not _is_passed_over(name, pattern))

    def text(self, name: str) -> str:
        """The content of a file at the top, or nothing if there is none."""
        if name not in self.sizes:
            return ""
        path = downloads.download(self.id, self.commit, {name: self.sizes[name]})[name]
        return path.read_text(encoding="utf-8-sig", errors="replace")

    def _list(self, folder: str) -> None:
        prefix = f"{folder}/" if folder else ""
        if any(prefix.startswith(listed) for listed in self._listed_folders):
            return
        may_hold_more = folder.partition("/")[0] in self.top_folders if folder else bool(self.top_folders)
        if may_hold_more:
            self.sizes |= _only_files(client.listing(self.id, self.commit, folder))
            self._listed_folders.add(prefix)


def _only_files(listing: dict[str, int]) -> dict[str, int]:
    return {name: size for name, size in listing.items() if not name.endswith("/")}


def _literal_folder(pattern: str) -> str:
    """The deepest folder that holds whatever a pattern can match.

    >>> _literal_folder("data/en/train-*/*.parquet")
    'data/en'
    """
    literal_start = re.split(r"[*?\[]", pattern)[0]
    return posixpath.dirname(literal_start)


def _is_passed_over(name: str, pattern: str) -> bool:
    """Hidden and descriptive files count only if the pattern spells them out."""
    from datasets.data_files import FILES_TO_IGNORE

    *folders, file = name.split("/")
    hidden = {folder for folder in folders if folder.startswith((".", "__"))}
    if file.startswith(".") or file in FILES_TO_IGNORE:
        hidden.add(file)
    return not hidden.issubset(pattern.split("/"))
