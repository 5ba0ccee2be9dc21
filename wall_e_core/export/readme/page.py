"""The README as a whole: its front matter, its opening, and the seal that shows whether it was edited."""

import re
from pathlib import PurePosixPath
from typing import Any

import xxhash
import yaml

from wall_e_core.config.formats import CARD_KEYS
from wall_e_core.export import hub_values
from wall_e_core.export.readme import data, making, version_1
from wall_e_core.export.readme.facts import TO_FILL_IN, ReadmeFacts, hub_category
from wall_e_core.export.readme.markdown import plain
from wall_e_core.storage.text import show

SEAL = re.compile(r"<!-- Written by Wall-E: ([0-9a-f]{16}) -->\s*\Z")
# The Hub's steps, each ten times the one before.
SIZE_STEPS = ("1K", "10K", "100K", "1M", "10M", "100M", "1B", "10B", "100B", "1T")
OWN_PLACES = {*CARD_KEYS, "name", "description", "task", "language", "license"}


def readme(facts: ReadmeFacts) -> str:
    matter = yaml.safe_dump(_front_matter(facts), allow_unicode=True, sort_keys=False)
    blocks = [f"---\n{matter}---", f"# {plain(_title(facts))}", *_opening(facts)]
    sections = {
        "How to load it": data.loading(facts),
        "Splits": data.splits(facts),
        "Columns": data.columns(facts),
        "Classes": data.classes(facts),
        "Token lengths": data.token_lengths(facts),
        "An example": data.example(facts),
        "Sources": making.sources(facts),
        "How it was prepared": making.preparation(facts),
        "Checks": making.findings(facts),
        "How to make it again": making.again(facts),
    }
    for heading, section in sections.items():
        if section:
            blocks += [f"## {heading}", *section]
    text = "\n\n".join(blocks) + "\n\n"
    return f"{text}<!-- Written by Wall-E: {_digest(text)} -->\n"


def is_unedited(text: str, card: dict[str, Any]) -> bool:
    """Whether a README is as Wall-E wrote it for `card`."""
    if seal := SEAL.search(text):
        return seal[1] == _digest(text[: seal.start()])
    return version_1.is_unedited(text, card)


def _digest(text: str) -> str:
    """Git may change the line ends."""
    return xxhash.xxh3_64_hexdigest("\n".join(text.splitlines()).encode("utf-8", "replace"))


def _title(facts: ReadmeFacts) -> str:
    if name := facts.card.get("name"):
        return show(name)
    if facts.made.sources:
        return f"A mixture of {len(facts.made.sources)} sources"
    if facts.made.source:
        return PurePosixPath(facts.made.source.name.removeprefix("sample:")).name.partition(".")[0] or facts.title
    return facts.title


def _opening(facts: ReadmeFacts) -> list[str]:
    card = facts.card
    description = card.get("description") or f"{TO_FILL_IN}: what the data is, who made it, and what it is meant for."
    about = {
        "Task": card.get("task") or _category(facts),
        "Language": card.get("language"),
        "Licence": card.get("license"),
    }
    about |= {key: value for key, value in card.items() if key not in OWN_PLACES and value not in (None, "", [], {})}
    items = [
        f"- {plain(key)}: {making.listed(value) if value not in (None, '', []) else TO_FILL_IN}"
        for key, value in about.items()
    ]
    return [str(description), _summary(facts), "\n".join(items)]


def _summary(facts: ReadmeFacts) -> str:
    if not facts.sizes:
        return "This card describes a stream. Its rows are not saved here."
    noun = "examples" if facts.made.preset else "rows"
    sentence = f"It holds {sum(facts.sizes.values()):,} {noun}"
    if len(facts.sizes) > 1:
        sentence += f" in {len(facts.sizes)} splits"
    if facts.made.preset and facts.made.preset.tokenizer:
        name = facts.made.preset.tokenizer.name
        # A trace's or an earlier export's is known only by the name of its folder.
        sentence += ", tokenized" if name == "tokenizer" else f", tokenized with {plain(name)}"
    if facts.made.preset and facts.task:
        return f"{sentence}. {plain(facts.task.about)}"
    return f"{sentence}."


def _category(facts: ReadmeFacts) -> str | None:
    return hub_category(facts.card.get("task"), facts.task.name if facts.task else None)


def _front_matter(facts: ReadmeFacts) -> dict[str, Any]:
    matter: dict[str, Any] = {"tags": ["wall-e"]}
    if name := facts.card.get("name"):
        matter["pretty_name"] = show(name)
    matter |= hub_values.of(facts.card).front_matter
    if category := _category(facts):
        matter["task_categories"] = [category]
    if facts.sizes:
        matter["size_categories"] = [size_category(sum(facts.sizes.values()))]
    if facts.hub_config:
        matter["configs"] = [facts.hub_config]
    return matter


def size_category(rows: int) -> str:
    """As the Hub spells it.

    >>> size_category(999), size_category(1000), size_category(2_500_000)
    ('n<1K', '1K<n<10K', '1M<n<10M')
    """
    # The first step, 1K, is reached with the fourth digit.
    reached = len(str(rows)) - 3
    if reached <= 0:
        return f"n<{SIZE_STEPS[0]}"
    if reached >= len(SIZE_STEPS):
        return f"n>{SIZE_STEPS[-1]}"
    return f"{SIZE_STEPS[reached - 1]}<n<{SIZE_STEPS[reached]}"
