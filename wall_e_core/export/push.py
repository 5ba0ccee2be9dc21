"""Uploading an export folder to the Hub."""

import json
import logging
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from wall_e_core.config.formats import CARD_FILE
from wall_e_core.config.load_config import from_yaml, map_paths, to_yaml
from wall_e_core.errors import WallEError, WallEWarning
from wall_e_core.export import readme, script
from wall_e_core.export.contents import DROPPED_ROWS, PATTERNS, README, RECIPE

LISTED_FILES = 12


@dataclass(frozen=True)
class Changes:
    """What a push does to a repository's files."""

    repo_id: str
    added: tuple[str, ...]
    replaced: tuple[str, ...]
    deleted: tuple[str, ...]
    foreign: tuple[str, ...]
    """Those of the replaced and deleted files that are not as Wall-E wrote them."""

    def lines(self) -> list[str]:
        groups = {"adds": self.added, "replaces": self.replaced, "deletes": self.deleted}
        lines = [f"The push {verb}: {_listed(names)}." for verb, names in groups.items() if names]
        if self.foreign:
            lines.append(f"Of these, Wall-E did not write, or someone has since edited: {_listed(self.foreign)}.")
        return lines


def _log(changes: Changes) -> None:
    for line in changes.lines():
        logging.getLogger(__name__).info(line)


def push_folder(
    folder: Path,
    repo_id: str,
    *,
    private: bool = True,
    allow_public: bool = False,
    replace_files: bool = False,
    token: str | None = None,
    review: Callable[[Changes], None] = _log,
) -> str:
    """Upload a Parquet export in one commit, replacing an earlier one. Returns the dataset's URL.

    `review` sees the changes before any is made, and stops the push by raising.
    """
    import huggingface_hub as hf

    from wall_e_core.sources.hub import client

    files = _export_files(folder)
    token = (token or "").strip() or hf.get_token()
    if not token:
        raise WallEError("A push needs a Hub token with write access.", client.LOG_IN)
    api = hf.HfApi(token=token)
    try:
        # A bare name would be answered with someone else's dataset, so only create_repo can resolve it.
        repo = client.info(repo_id, token=token)
        exists = "/" in repo_id
    except client.NotOnHub:
        exists = False
    with client.explained(repo_id):
        if not exists:
            created = api.create_repo(repo_id, repo_type="dataset", private=private, exist_ok=True)
            repo = client.info(created.repo_id, token=token)
        _check_visibility(repo["id"], bool(repo.get("private")), private, allow_public)
        there = client.listing(repo["id"], repo["sha"], token=token) if repo.get("sha") else {}

        def read(name: str) -> bytes:
            return Path(api.hf_hub_download(repo["id"], name, repo_type="dataset", revision=repo["sha"])).read_bytes()

        changes = _changes(repo["id"], list(files), [name for name in there if not name.endswith("/")], read)
        if changes.foreign and not replace_files:
            raise WallEError(
                f"{' '.join(changes.lines())} Nothing was uploaded to {repo['id']}.",
                "Choose another repository, or let the push replace them (--replace-files, or replace_files=True).",
            )
        review(changes)
        operations: list[hf.CommitOperation] = [
            *(hf.CommitOperationDelete(name, is_folder=False) for name in changes.deleted),
            *(hf.CommitOperationAdd(name, _shareable(name, path)) for name, path in files.items()),
        ]
        try:
            api.create_commit(
                repo["id"],
                operations,
                repo_type="dataset",
                commit_message="Upload with Wall-E",
                parent_commit=repo.get("sha"),
            )
        except (ValueError, RuntimeError) as error:
            # The client wraps a failed file upload, and a card that the Hub rejects.
            reason = " ".join(str(error).split())[:300]
            raise WallEError(f"The push to {repo['id']} failed: {reason}", "Nothing was committed.") from None
    return f"{api.endpoint}/datasets/{repo['id']}"


def _export_files(folder: Path) -> dict[str, Path]:
    """The files to push, by their path in the repository. The rows that the user removed are never among them."""
    found = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    card = _wall_e_card(found[CARD_FILE].read_bytes()) if CARD_FILE in found else None
    if card is None or not any(fnmatchcase(name, "dataset/*.parquet") for name in found):
        raise WallEError(f"{folder} is not a Parquet export.", "Export it with the format parquet first.")
    return {name: path for name, path in found.items() if _belongs_to(card, name) and name != DROPPED_ROWS}


def _changes(repo_id: str, pushed: list[str], there: list[str], read: Callable[[str], bytes]) -> Changes:
    card = _wall_e_card(read(CARD_FILE)) if CARD_FILE in there else None
    ours = {name for name in there if card and _belongs_to(card, name)}
    if card and README in ours and not readme.is_unedited(read(README).decode("utf-8", "replace"), card):
        ours.remove(README)
    # `load_dataset` would take these for more rows of the pushed splits.
    splits = {name.removeprefix("dataset/").rpartition("-")[0] for name in pushed if name.startswith("dataset/")}
    in_the_way = {name for name in there for split in splits if fnmatchcase(name, PATTERNS["parquet"].format(split))}
    replaced = [name for name in pushed if name in there]
    deleted = sorted((ours | in_the_way) - set(pushed))
    return Changes(
        repo_id,
        added=tuple(name for name in pushed if name not in there),
        replaced=tuple(replaced),
        deleted=tuple(deleted),
        foreign=tuple(name for name in (*replaced, *deleted) if name not in ours),
    )


def _wall_e_card(content: bytes) -> dict[str, Any] | None:
    try:
        card = json.loads(content)
    except ValueError:
        return None
    return card if isinstance(card, dict) and {"format_version", "provenance", "splits"} <= card.keys() else None


def _belongs_to(card: dict[str, Any], name: str) -> bool:
    """Whether the export that has this card holds a file of this name."""
    if name in (CARD_FILE, README, RECIPE, DROPPED_ROWS, script.FILE):
        return True
    if name.startswith("tokenizer/"):
        # Only a tokenizer that is not on the Hub, and so has no revision, travels with an export.
        tokenizer = card["provenance"].get("tokenizer")
        return bool(tokenizer) and not tokenizer.get("revision")
    if isinstance(card["splits"], list):
        data = case = "|".join(map(re.escape, card["splits"]))
    else:
        data, case = "train", "dataset"
    return bool(re.fullmatch(rf"dataset/({data})-\d{{5,}}\.parquet|({case})_case\.txt", name))


def _shareable(name: str, path: Path) -> Path | bytes:
    """The recipe names its source by the way there, which spells out the user's folders. Only the last part goes."""
    if name != RECIPE:
        return path

    def last_part(way: str) -> str:
        return f"./{Path(way).name}" if way.startswith(("../", "~/")) else way

    return to_yaml(map_paths(from_yaml(path.read_bytes(), name), last_part)).encode()


def _check_visibility(repo_id: str, is_private: bool, private: bool, allow_public: bool) -> None:
    # The Hub applies `private` only when it creates a repository.
    if not is_private and private and not allow_public:
        raise WallEError(
            f"{repo_id} already exists and is public, so the push would publish your data. Nothing was uploaded.",
            "Choose another name, make it private on the Hub, or allow a public push (allow_public=True).",
        )
    if is_private and not private:
        warnings.warn(f"{repo_id} stays private: change that in its settings on the Hub.", WallEWarning, stacklevel=3)


def _listed(names: tuple[str, ...]) -> str:
    shown = ", ".join(names[:LISTED_FILES])
    if len(names) > LISTED_FILES:
        return f"{shown} and {len(names) - LISTED_FILES:,} more"
    return shown
