"""Uploading an export folder to the Hub."""

import json
import logging
import re
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from wall_e_core.config.formats import CARD_FILE, DROPPED_ROWS, README, RECIPE
from wall_e_core.config.load_config import from_yaml, map_paths, to_yaml
from wall_e_core.errors import QUOTED_CHARACTERS, WallEError, WallEWarning
from wall_e_core.export import privacy, readme, script
from wall_e_core.export.contents import PATTERNS
from wall_e_core.progress import Progress, silent
from wall_e_core.storage.text import first_few

if TYPE_CHECKING:
    import huggingface_hub as hf

LISTED_FILES = 12


class WouldPublish(WallEError):
    """The repository is public, and nobody said that the data may be."""


@dataclass(frozen=True)
class PushChanges:
    """What a push does to a repository's files."""

    repo_id: str
    private: bool
    added: tuple[str, ...]
    replaced: tuple[str, ...]
    deleted: tuple[str, ...]
    not_ours: tuple[str, ...]
    """Those of the replaced and deleted files that are not as Wall-E wrote them."""
    with_secrets: tuple[str, ...] = ()
    """Those of the pushed files that hold an API key or a private key."""

    @property
    def warning(self) -> str | None:
        if not self.with_secrets:
            return None
        return (
            f"There is an API key or a private key in {first_few(self.with_secrets, LISTED_FILES)}. "
            "Revoke it, and add a redact step. A check lists the rows."
        )

    def lines(self) -> list[str]:
        lines = [f"{self.repo_id} is private." if self.private else f"{self.repo_id} is public: anyone can read it."]
        for verb, names in {"adds": self.added, "replaces": self.replaced, "deletes": self.deleted}.items():
            if names:
                lines.append(f"The push {verb}: {first_few(names, LISTED_FILES)}.")
        if self.not_ours:
            not_ours = first_few(self.not_ours, LISTED_FILES)
            lines.append(f"Of these, Wall-E did not write, or someone has since edited: {not_ours}.")
        if self.warning:
            lines.append(self.warning)
        return lines


def _log(changes: PushChanges) -> None:
    for line in changes.lines():
        logging.getLogger(__name__).info(line)
    if changes.warning:
        warnings.warn(changes.warning, WallEWarning, stacklevel=4)


def push_folder(
    folder: Path,
    repo_id: str,
    *,
    private: bool = True,
    allow_public: bool = False,
    replace_files: bool = False,
    token: str | None = None,
    review: Callable[[PushChanges], None] = _log,
    progress: Progress = silent,
) -> str:
    """Upload a Parquet export in one commit, replacing an earlier one. Returns the dataset's URL.

    `review` sees the changes before any is made. It and `progress` stop the push by raising, and
    neither is called once the commit is on its way.
    """
    import huggingface_hub as hf

    from wall_e_core.hub_errors import LOG_IN
    from wall_e_core.sources.hub import uploads

    files = _export_files(folder)
    token = (token or "").strip() or hf.get_token()
    if not token:
        raise WallEError("A push needs a Hub token with write access.", LOG_IN)
    api = hf.HfApi(token=token)
    progress(f"Looking up {repo_id}", None)
    repo = _repository(api, repo_id, files.get(README), private=private, token=token)
    _check_visibility(repo, private=private, allow_public=allow_public)
    changes = _changes(repo, list(files), token)
    if changes.not_ours and not replace_files:
        raise WallEError(
            f"{' '.join(changes.lines())} Nothing was uploaded to {repo.id}.",
            "Choose another repository, or let the push replace them (--replace-files, or replace_files=True).",
        )
    progress("Looking for secrets", None)
    review(replace(changes, with_secrets=tuple(privacy.open_secrets(files))))
    contents = {name: _shareable(name, path) for name, path in files.items()}
    uploads.commit(api, repo, contents, changes.deleted, progress)
    return f"{api.endpoint}/datasets/{repo.id}"


def _repository(api: "hf.HfApi", repo_id: str, card: Path | None, *, private: bool, token: str) -> "hf.DatasetInfo":
    """The repository, which is created only once the Hub has accepted the card."""
    from wall_e_core.hub_errors import NotOnHub
    from wall_e_core.sources.hub import background, client

    try:
        found = client.info(repo_id, token=token)
    except NotOnHub:
        found = None
    if card:
        _validate_card(card, repo_id)
    # A bare name is answered with someone else's dataset, so only creating it can resolve it.
    if found and "/" in repo_id:
        return found
    create = partial(api.create_repo, repo_id, repo_type="dataset", private=private, exist_ok=True)
    return client.info(background.within(client.SLOW_SECONDS, repo_id, create).repo_id, token=token)


def _validate_card(path: Path, repo_id: str) -> None:
    from huggingface_hub import DatasetCard

    from wall_e_core.sources.hub import background, client

    try:
        card = DatasetCard(path.read_text(encoding="utf-8"))
        background.within(client.SLOW_SECONDS, repo_id, card.validate)
    except (ValueError, yaml.YAMLError) as error:
        reason = " ".join(str(error).split())[:QUOTED_CHARACTERS]
        raise WallEError(
            f"The Hub does not accept the card: {reason}",
            "Correct the language, licence or task, and push again. Nothing was created or uploaded.",
        ) from None


def _export_files(folder: Path) -> dict[str, Path]:
    """The files to push, by their path in the repository. The rows that the user removed are never among them."""
    found = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    card = _wall_e_card(found[CARD_FILE].read_bytes()) if CARD_FILE in found else None
    if card is None or not any(fnmatchcase(name, "dataset/*.parquet") for name in found):
        raise WallEError(f"{folder} is not a Parquet export.", "Export it with the format parquet first.")
    return {name: path for name, path in found.items() if _belongs_to(card, name) and name != DROPPED_ROWS}


def _changes(repo: "hf.DatasetInfo", pushed: list[str], token: str) -> PushChanges:
    from wall_e_core.sources.hub import client

    commit = repo.sha or ""
    listing = client.listing(repo.id, commit, token=token) if commit else {}
    there = {name for name in listing if not name.endswith("/")}

    def read(name: str) -> bytes:
        return client.read_file(repo.id, commit, name, token=token)

    ours = _written_by_wall_e(there, read)
    replaced = [name for name in pushed if name in there]
    deleted = sorted((ours | _in_the_way(pushed, there)) - set(pushed))
    return PushChanges(
        repo.id,
        private=bool(repo.private),
        added=tuple(name for name in pushed if name not in there),
        replaced=tuple(replaced),
        deleted=tuple(deleted),
        not_ours=tuple(name for name in (*replaced, *deleted) if name not in ours),
    )


def _written_by_wall_e(there: Collection[str], read: Callable[[str], bytes]) -> set[str]:
    """The files that an earlier push left, and that are still as it left them."""
    card = _wall_e_card(read(CARD_FILE)) if CARD_FILE in there else None
    if card is None:
        return set()
    ours = {name for name in there if _belongs_to(card, name)}
    if README in ours and not readme.is_unedited(read(README).decode("utf-8", "replace"), card):
        ours.remove(README)
    return ours


def _in_the_way(pushed: list[str], there: Collection[str]) -> set[str]:
    """The files that `load_dataset` would take for more rows of the pushed splits.

    >>> _in_the_way(["dataset/train-00000.parquet"], ["dataset/train-old.parquet", "dataset/notes.txt"])
    {'dataset/train-old.parquet'}
    """
    splits = {name.removeprefix("dataset/").rpartition("-")[0] for name in pushed if name.startswith("dataset/")}
    patterns = [PATTERNS["parquet"].format(split) for split in splits]
    return {name for name in there if any(fnmatchcase(name, pattern) for pattern in patterns)}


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


def _check_visibility(repo: "hf.DatasetInfo", *, private: bool, allow_public: bool) -> None:
    # The Hub applies `private` only when it creates a repository.
    if not repo.private and private and not allow_public:
        raise WouldPublish(
            f"{repo.id} already exists and is public, so the push would publish your data. Nothing was uploaded.",
            "Choose another name, make it private on the Hub, or allow a public push (--public, or allow_public=True).",
        )
    if repo.private and not private:
        warnings.warn(f"{repo.id} stays private: change that in its settings on the Hub.", WallEWarning, stacklevel=3)
