"""Which files make up a Hub dataset's config, by the rules of `load_dataset`."""

import json
import posixpath
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import yaml

from wall_e_core.config.formats import CARD_FILE, CARD_KEYS, NO_SPLIT
from wall_e_core.config.splits import TRAIN
from wall_e_core.errors import WallEError, first_line, unknown
from wall_e_core.hub_errors import NoRevision
from wall_e_core.sources.hub import client, internals
from wall_e_core.sources.hub.address import Address
from wall_e_core.sources.hub.tree import Tree

DEFAULT_CONFIG = "default"
CONVERSION = "refs/convert/parquet"
CONVERTED_FILE = re.compile(r"[^/]+/(?P<partial>partial-)?(?P<split>[^/]+?)(-part\d+)?/\d{4}\.parquet")
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(\n|$)", re.DOTALL)
# The `datasets` builders whose files our readers take over, and the builder settings that they understand.
OUR_KINDS = frozenset({"parquet", "arrow", "csv", "json", "text", "conll"})
READ_OPTIONS = {"sep": "delimiter", "delimiter": "delimiter", "field": "records_key", "encoding": "encoding"}
NOT_OPTIONS = frozenset({"config_name", "data_files", "data_dir", "default", "description", "version"})
# Between kinds with equally many files, `load_dataset` takes the earliest of these.
PREFERRED_KINDS = ("parquet", "arrow", "json", "csv")
OPEN_AS_FOLDER = "Download the files and open them as a folder."


@dataclass
class Catalog:
    """One config at one commit. It is stored as JSON for when the Hub is away, so the fields keep their names."""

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
    """The card's reading options."""
    features: list[Any] = field(default_factory=list)
    """As the card declares them."""
    metadata: dict[str, Any] = field(default_factory=dict)
    license: str | None = None
    unsplit: bool = False
    """An export without splits, which the Hub calls train."""
    notes: list[str] = field(default_factory=list)
    path: str = ""
    """The part of the repository that was asked for, if not a whole config."""

    def sizes(self, splits: list[str]) -> dict[str, int]:
        """The files that loading these splits downloads. `datasets` downloads those of every split."""
        needed = splits if self.ours else self.splits
        return {name: size for split in needed for name, size in self.splits[split].items()}


def make(repo_id: str, commit: str, asked: Address) -> Catalog:
    tree = Tree(repo_id, commit)
    if asked.path:
        return _of_path(tree, asked.path)
    card = _front_matter(tree)
    entries = _config_entries(card)
    if not entries and f"{repo_id.rpartition('/')[2]}.py" in tree.sizes:
        return _converted(_conversion(repo_id, asked.revision), asked.config)
    if _is_conversion(tree):
        return _converted(tree, asked.config)
    try:
        return _declared(tree, card, entries or [{"config_name": DEFAULT_CONFIG}], asked.config)
    except (ValueError, TypeError, LookupError, AttributeError) as error:  # A card can hold any YAML.
        raise WallEError(
            f"The card of {repo_id} does not describe its files in a way that can be used: {first_line(error)}.",
            OPEN_AS_FOLDER,
        ) from error


def _front_matter(tree: Tree) -> dict[str, Any]:
    block = FRONT_MATTER.match(tree.text("README.md"))
    matter: dict[str, Any] = {}
    for text in (block[1] if block else "", tree.text(".huggingface.yaml")):
        try:
            values = yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise WallEError(f"The card of {tree.id} is not valid YAML: {first_line(error)}.", OPEN_AS_FOLDER) from None
        if isinstance(values, dict):
            matter |= values
    return matter


def _config_entries(card: dict[str, Any]) -> Any:
    """The card's `configs`, unless they are the bare names that old cards list, which say nothing of files.

    >>> _config_entries({"configs": ["en", "de"]})
    []
    """
    entries = card.get("configs") or []
    if isinstance(entries, list) and not any(isinstance(entry, dict) for entry in entries):
        return []
    return entries


def _choose_config(names: list[str], asked: str | None, marked_default: list[str]) -> str | None:
    if asked is not None:
        if asked not in names:
            raise unknown("config", asked, names)
        return asked
    if len(names) == 1:
        return names[0]
    return next((name for name in names if name == DEFAULT_CONFIG or name in marked_default), None)


def _declared(tree: Tree, card: dict[str, Any], entries: list[dict[str, Any]], config: str | None) -> Catalog:
    by_name = {str(entry["config_name"]): entry for entry in entries}
    marked_default = [name for name, entry in by_name.items() if entry.get("default")]
    catalog = Catalog(tree.id, tree.commit, configs=list(by_name))
    catalog.config = _choose_config(catalog.configs, config, marked_default)
    if catalog.config is None:
        return catalog
    entry = by_name[catalog.config]
    export_card = _export_card(tree)
    if export_card and not entry.get("data_files") and not entry.get("data_dir"):
        entry = entry | {"data_dir": "dataset"}
    _add_files(catalog, tree, entry)
    catalog.features = _declared_features(card, catalog.config)
    catalog.metadata = {key: value for key, value in export_card.items() if key not in CARD_KEYS}
    catalog.license = _license(card)
    catalog.unsplit = export_card.get("splits") == NO_SPLIT
    return catalog


def _license(card: dict[str, Any]) -> str | None:
    given = card.get("license")
    if given == "other":
        given = card.get("license_name") or given
    if isinstance(given, list):
        return ", ".join(map(str, given))
    return str(given) if given else None


def _of_path(tree: Tree, path: str) -> Catalog:
    """A file or a pattern is one split. A folder's splits follow from the names in it."""
    catalog = Catalog(tree.id, tree.commit, configs=[DEFAULT_CONFIG], config=DEFAULT_CONFIG, path=path)
    if tree.match(path):
        _add_files(catalog, tree, {"data_files": path})
        catalog.unsplit = True
    elif tree.match(f"{path}/**"):
        _add_files(catalog, tree, {"data_dir": path})
    else:
        raise WallEError(f"{tree.id} has no file or folder {path}.", "Check the address.")
    if not catalog.ours:
        raise WallEError(f"Files of that kind can't be read apart from the rest of {tree.id}.", "Give its id alone.")
    catalog.notes.append(f"Only {path} is read, without the settings in the dataset's card.")
    return catalog


def _add_files(catalog: Catalog, tree: Tree, entry: dict[str, Any]) -> None:
    """Fill in the splits of a config's entry in the card, and who reads them how."""
    found = _files_by_split(tree, entry)
    kind = _commonest_kind([name for names in found.values() for name in names], tree.id)
    settings = {key: value for key, value in entry.items() if key not in NOT_OPTIONS}
    catalog.ours = kind in OUR_KINDS and settings.keys() <= READ_OPTIONS.keys()
    if catalog.ours:
        catalog.read = {READ_OPTIONS[key]: str(value) for key, value in settings.items()}
    for split, names in found.items():
        kept = {name: tree.sizes[name] for name in names if not catalog.ours or _kind(name) == kind}
        catalog.splits[split] = kept
        others = [name for name in names if name not in kept and _kind(name) in {*OUR_KINDS, "zip"}]
        if others:
            catalog.notes.append(f"Only the {kind} files are read. {len(others)} more, such as {others[0]}, are not.")


def _files_by_split(tree: Tree, entry: dict[str, Any]) -> dict[str, list[str]]:
    from datasets.data_files import sanitize_patterns

    def match(pattern: str) -> list[str]:
        return tree.match(posixpath.join(entry.get("data_dir") or "", pattern))

    listed = entry.get("data_files")
    patterns = sanitize_patterns(listed) if listed else internals.split_patterns(match)
    return {str(split): [name for pattern in group for name in match(pattern)] for split, group in patterns.items()}


def _declared_features(card: dict[str, Any], config: str) -> list[Any]:
    infos = card.get("dataset_info") or []
    if not isinstance(infos, list):
        infos = [infos]
    by_config = {str(info.get("config_name", DEFAULT_CONFIG)): info for info in infos}
    features = by_config.get(config, {}).get("features") or []
    # YAML can hold dates, which the stored catalog can't.
    as_json: list[Any] = json.loads(json.dumps(features, default=str))
    return as_json


def _export_card(tree: Tree) -> dict[str, Any]:
    """The card that Wall-E pushed, if it did."""
    try:
        card = json.loads(tree.text(CARD_FILE))
    except ValueError:
        return {}
    return card if isinstance(card, dict) and "provenance" in card else {}


def _kind(name: str) -> str | None:
    """The `datasets` builder for a file, or zip."""
    _, *endings = posixpath.basename(name).lower().split(".")
    for ending in reversed(endings):
        if ending == "zip":
            return "zip"
        if ending != "md" and (builder := internals.builder_for(f".{ending}")):
            return builder
    return None


def _commonest_kind(names: list[str], repo_id: str) -> str:
    # A metadata file beside images describes them; it is the data only when alone.
    data = [name for name in names if _kind(name) and not posixpath.basename(name).startswith("metadata.")]
    counts = Counter(kind for name in data or names if (kind := _kind(name)))
    if not counts:
        raise WallEError(f"{repo_id} holds no data files.", "Check the id, the config and the revision.")
    # Of equals, `max` gives the first.
    return max([*PREFERRED_KINDS, *counts], key=lambda kind: counts[kind])


def _is_conversion(tree: Tree) -> bool:
    """Whether the commit is itself a Parquet conversion, as one pinned in an exported recipe is."""
    if "README.md" in tree.sizes:
        return False
    names = tree.match("**")
    return bool(names) and all(map(CONVERTED_FILE.fullmatch, names))


def _conversion(repo_id: str, revision: str | None) -> Tree:
    problem = f"{repo_id} is built by a script, which is never run"
    if revision not in (None, "main"):
        raise WallEError(f"{problem}, and only its latest revision is converted to Parquet.", "Leave the revision out.")
    try:
        return Tree(repo_id, str(client.info(repo_id, CONVERSION).sha))
    except NoRevision:
        raise WallEError(
            f"{problem}, and the Hub has no Parquet conversion of it.",
            "Look for a copy with data files, or download its data and open that.",
        ) from None


def _converted(tree: Tree, config: str | None) -> Catalog:
    """A conversion has a folder for each config, and in that one for each split."""
    catalog = Catalog(tree.id, tree.commit, configs=tree.top_folders)
    catalog.notes.append("The rows come from the Hub's Parquet conversion of this dataset.")
    catalog.config = _choose_config(catalog.configs, config, marked_default=[])
    if catalog.configs and catalog.config is None:
        return catalog
    for name in tree.match(f"{catalog.config}/**"):
        found = CONVERTED_FILE.fullmatch(name)
        if not found:
            continue
        split = found["split"]
        if found["partial"] and split not in catalog.splits:
            catalog.notes.append(f"The Hub converted only the first part of the split {split}: rows are missing.")
        catalog.splits.setdefault(split, {})[name] = tree.sizes[name]
    if not catalog.splits:
        raise WallEError(f"The Parquet conversion of {tree.id} has no usable files.", "Look for another copy of it.")
    catalog.splits = dict(sorted(catalog.splits.items(), key=lambda item: item[0] != TRAIN))
    return catalog
