"""Which files make up a Hub dataset's configuration, by the rules of `load_dataset`."""

import json
import posixpath
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import yaml

from wall_e_core.config.formats import CARD_FILE, CARD_KEYS
from wall_e_core.errors import WallEError, first_line, unknown
from wall_e_core.sources.hub import client

CONVERSION = "refs/convert/parquet"
CONVERTED_FILE = re.compile(r"([^/]+)/(partial-)?([^/]+?)(?:-part\d+)?/\d{4}\.parquet")
# The `datasets` builders whose files our readers take over, and the builder settings that they understand.
OUR_KINDS = frozenset({"parquet", "arrow", "csv", "json", "text", "conll"})
READ_OPTIONS = {"sep": "delimiter", "delimiter": "delimiter", "field": "records_key", "encoding": "encoding"}
NOT_OPTIONS = frozenset({"config_name", "data_files", "data_dir", "default", "description", "version"})


@dataclass
class Plan:
    """One configuration at one commit. It is plain data, so that it can be kept for when the Hub is away."""

    id: str
    commit: str
    configs: list[str] = field(default_factory=list)
    config: str | None = None
    """None if there are several, and none is chosen or the default."""
    splits: dict[str, dict[str, int]] = field(default_factory=dict)
    """Each split's files and their sizes."""
    ours: bool = True
    """Whether our readers take the files. If not, `datasets` does."""
    read: dict[str, str] = field(default_factory=dict)
    features: list[Any] = field(default_factory=list)
    """As the card declares them."""
    metadata: dict[str, Any] = field(default_factory=dict)
    unsplit: bool = False
    """An export without splits, which the Hub calls train."""
    notes: list[str] = field(default_factory=list)


class Tree:
    """A commit's files. A folder is listed only when a pattern leads into it, as some repositories are vast."""

    def __init__(self, repo_id: str, commit: str) -> None:
        self.id, self.commit = repo_id, commit
        self.top = client.listing(repo_id, commit, recursive=False)
        self.sizes = {name: size for name, size in self.top.items() if not name.endswith("/")}
        self._listed = {""} if len(self.sizes) == len(self.top) else set()

    def match(self, pattern: str) -> list[str]:
        from fsspec.utils import glob_translate  # type: ignore[import-untyped]

        pattern = posixpath.normpath(pattern)
        folder = re.split(r"[*?\[]", pattern)[0].rpartition("/")[0]
        if folder and f"{folder.partition('/')[0]}/" not in self.top:
            return []
        below_top = "/" in pattern or "**" in pattern
        if below_top and not any(f"{folder}/".startswith(listed) for listed in self._listed):
            found = client.listing(self.id, self.commit, folder)
            self.sizes |= {name: size for name, size in found.items() if not name.endswith("/")}
            self._listed.add(f"{folder}/" if folder else "")
        fits, named = re.compile(glob_translate(pattern)).match, pattern.split("/")
        return sorted(name for name in self.sizes if fits(name) and not _passed_over(name, named))

    def text(self, name: str) -> str:
        if name not in self.top:
            return ""
        return client.download(self.id, self.commit, {name: self.top[name]})[0].read_text("utf-8-sig", "replace")


def _passed_over(name: str, named: list[str]) -> bool:
    """Hidden and descriptive files count only if the pattern asks for them."""
    from datasets.data_files import FILES_TO_IGNORE

    *folders, file = name.split("/")
    hidden = [part for part in folders if part.startswith((".", "__"))]
    hidden += [file] if file.startswith(".") or file in FILES_TO_IGNORE else []
    return any(part not in named for part in hidden)


def make(repo_id: str, commit: str, config: str | None, revision: str | None) -> Plan:
    tree = Tree(repo_id, commit)
    card = _front_matter(tree)
    if not card.get("configs") and f"{repo_id.rpartition('/')[2]}.py" in tree.top:
        return _converted(_conversion(repo_id, revision), config)
    if "README.md" not in tree.top and (names := tree.match("**")) and all(map(CONVERTED_FILE.fullmatch, names)):
        return _converted(tree, config)
    try:
        return _declared(tree, card, config)
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise WallEError(
            f"The card of {repo_id} does not describe its files in a way that can be used: {first_line(error)}.",
            "Download the files and open them as a folder.",
        ) from error


def _front_matter(tree: Tree) -> dict[str, Any]:
    block = re.match(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(\n|$)", tree.text("README.md"), re.DOTALL)
    try:
        parts = [yaml.safe_load(block[1] if block else ""), yaml.safe_load(tree.text(".huggingface.yaml"))]
    except yaml.YAMLError as error:
        raise WallEError(
            f"The card of {tree.id} is not valid YAML: {first_line(error)}.",
            "Download the files and open them as a folder.",
        ) from None
    return {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}


def _choose(names: list[str], asked: str | None, marked: list[str]) -> str | None:
    if asked is not None and asked not in names:
        raise unknown("config", asked, names)
    defaults = [name for name in names if len(names) == 1 or name == "default" or name in marked]
    return asked or next(iter(defaults), None)


def _declared(tree: Tree, card: dict[str, Any], config: str | None) -> Plan:
    from datasets.data_files import sanitize_patterns

    entries = {str(entry["config_name"]): entry for entry in card.get("configs") or [{"config_name": "default"}]}
    plan = Plan(tree.id, tree.commit, list(entries))
    plan.config = _choose(plan.configs, config, [name for name, entry in entries.items() if entry.get("default")])
    if plan.config is None:
        return plan
    entry, exported = entries[plan.config], _export_card(tree)
    base = entry.get("data_dir") or ("dataset" if exported and not entry.get("data_files") else "")
    patterns = sanitize_patterns(entry["data_files"]) if entry.get("data_files") else _usual_patterns(tree, base)
    found = {
        str(split): [name for pattern in group for name in tree.match(posixpath.join(base, pattern))]
        for split, group in patterns.items()
    }
    kind = _commonest_kind([name for names in found.values() for name in names], tree.id)
    settings = {key: value for key, value in entry.items() if key not in NOT_OPTIONS}
    plan.ours = kind in OUR_KINDS and settings.keys() <= READ_OPTIONS.keys()
    plan.read = {READ_OPTIONS[key]: str(value) for key, value in settings.items() if plan.ours}
    for split, names in found.items():
        plan.splits[split] = {name: tree.sizes[name] for name in names if not plan.ours or _kind(name) == kind}
        if others := [name for name in names if name not in plan.splits[split] and _kind(name) in {*OUR_KINDS, "zip"}]:
            plan.notes.append(f"Only the {kind} files are read. {len(others)} more, such as {others[0]}, are not.")
    infos = card.get("dataset_info") or []
    for info in infos if isinstance(infos, list) else [infos]:
        if str(info.get("config_name", "default")) == plan.config:
            plan.features = json.loads(json.dumps(info.get("features") or [], default=str))
    plan.metadata = {key: value for key, value in exported.items() if key not in CARD_KEYS}
    plan.unsplit = exported.get("splits") == "no split"
    return plan


def _export_card(tree: Tree) -> dict[str, Any]:
    try:
        card = json.loads(tree.text(CARD_FILE))
    except ValueError:
        return {}
    return card if isinstance(card, dict) and "provenance" in card else {}


def _usual_patterns(tree: Tree, base: str) -> dict[str, list[str]]:
    """Splits from the names of files and folders."""
    from datasets.data_files import _get_data_files_patterns

    try:
        return dict(_get_data_files_patterns(lambda pattern: tree.match(posixpath.join(base, pattern))))
    except FileNotFoundError:
        return {}


def _kind(name: str) -> str | None:
    """The `datasets` builder for a file."""
    from datasets.packaged_modules import _EXTENSION_TO_MODULE

    for ending in reversed(posixpath.basename(name).lower().split(".")[1:]):
        if ending == "zip":
            return "zip"
        if f".{ending}" in _EXTENSION_TO_MODULE and ending != "md":
            return str(_EXTENSION_TO_MODULE[f".{ending}"][0])
    return None


def _commonest_kind(names: list[str], repo_id: str) -> str:
    # A metadata file beside images describes them; it is the data only when alone.
    data = [name for name in names if _kind(name) and not posixpath.basename(name).startswith("metadata.")]
    counts = Counter(kind for name in data or names if (kind := _kind(name)))
    if not counts:
        raise WallEError(f"{repo_id} holds no data files.", "Check the id, the config and the revision.")
    return max(counts, key=lambda kind: (counts[kind], *(kind == k for k in ("parquet", "arrow", "json", "csv"))))


def _conversion(repo_id: str, revision: str | None) -> Tree:
    problem = f"{repo_id} is built by a script, which is never run"
    if revision not in (None, "main"):
        raise WallEError(f"{problem}, and only its latest revision is converted to Parquet.", "Leave the revision out.")
    try:
        return Tree(repo_id, client.info(repo_id, CONVERSION)["sha"])
    except client.NoRevision:
        raise WallEError(
            f"{problem}, and the Hub has no Parquet conversion of it.",
            "Look for a copy with data files, or download its data and open that.",
        ) from None


def _converted(tree: Tree, config: str | None) -> Plan:
    plan = Plan(tree.id, tree.commit, [name[:-1] for name in tree.top if name.endswith("/")])
    plan.notes.append("The rows come from the Hub's Parquet conversion of this dataset.")
    plan.config = _choose(plan.configs, config, [])
    for name in tree.match(f"{plan.config}/**") if plan.config else ():
        if parts := CONVERTED_FILE.fullmatch(name):
            if parts[2] and parts[3] not in plan.splits:
                plan.notes.append(f"The Hub converted only the first part of the split {parts[3]}: rows are missing.")
            plan.splits.setdefault(parts[3], {})[name] = tree.sizes[name]
    if not plan.splits and (plan.config or not plan.configs):
        raise WallEError(f"The Parquet conversion of {tree.id} has no usable files.", "Look for another copy of it.")
    plan.splits = dict(sorted(plan.splits.items(), key=lambda item: item[0] != "train"))
    return plan
