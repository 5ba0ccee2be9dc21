"""The card as the Hub shows it."""

import re
from typing import Any

import yaml

from wall_e_core.config.formats import CARD_KEYS
from wall_e_core.export import hub_values
from wall_e_core.presets import PRESETS
from wall_e_core.storage.text import show

# What a card's own `task` may name. Text to text is one preset, but two of the Hub's categories.
HUB_TASKS = {name: preset.task.hub_category for name, preset in PRESETS.items()}
HUB_TASKS |= {"translation": "translation", "summarization": "summarization"}
SHOWN_LABELS = 200


def readme(card: dict[str, Any], title: str, config: dict[str, Any] | None) -> str:
    """`config` tells `load_dataset` where the files are, if it can read them."""
    provenance = card["provenance"]
    lines = ["---", yaml.safe_dump(_front_matter(card, config), allow_unicode=True, sort_keys=False) + "---", ""]
    lines += [f"# {literal(card.get('name') or title)}", "", str(card.get("description") or ""), ""]
    facts = {key: value for key, value in card.items() if key not in (*CARD_KEYS, "description", "name")}
    facts |= {"rows": card["size"], "streaming": card["streaming"]}
    lines += _section("About", facts)
    hidden = ("features", "stored_features", "label_names", "findings", "steps", "rows", "tokens")
    lines += _section("How it was made", {key: value for key, value in provenance.items() if key not in hidden})
    lines += _section("Steps", dict(enumerate(provenance.get("steps") or (), 1)))
    lines += _section("Rows", provenance.get("rows") or {})
    lines += _section("Tokens", provenance.get("tokens") or {})
    lines += _section("Labels", dict(enumerate((provenance.get("label_names") or ())[:SHOWN_LABELS])))
    findings = provenance["findings"]
    if isinstance(findings, str) or not findings:
        return "\n".join([*lines, "## Checks", "", f"{(findings or 'nothing was found').capitalize()}.", ""])
    listed = (
        f"- {literal(f['code'])}: {f['severity']}, count {f['count']:,}" + ", accepted" * f["accepted"]
        for f in findings
    )
    return "\n".join([*lines, "## Checks", "", *listed, ""])


def is_unedited(text: str, card: dict[str, Any]) -> bool:
    """Whether a README says just what was written for `card`. Its title and files are not in the card."""

    try:
        matter, body = _parts(text)
        expected_matter, expected_body = _parts(readme(card, "", config=None))
        uncompared = {"configs"}
        if hub_values.as_written_before(card, matter):
            uncompared.update(hub_values.KEYS)
        keys = (matter.keys() | expected_matter.keys()) - uncompared
    except (ValueError, TypeError, LookupError, AttributeError, yaml.YAMLError):
        return False
    return body == expected_body and all(matter.get(key) == expected_matter.get(key) for key in keys)


def _parts(text: str) -> tuple[dict[str, Any], list[str]]:
    """A README's front matter, and its lines below the title."""
    _, matter, body = text.split("---\n", 2)
    return yaml.safe_load(matter), body.strip().splitlines()[1:]


def _front_matter(card: dict[str, Any], config: dict[str, Any] | None) -> dict[str, Any]:
    matter: dict[str, Any] = {"tags": ["wall-e"]}
    matter |= hub_values.of(card).front_matter
    if category := _hub_category(card):
        matter["task_categories"] = [category]
    if config:
        matter["configs"] = [config]
    return matter


def _section(title: str, facts: dict[Any, Any]) -> list[str]:
    items = [
        f"- {key if re.fullmatch(r'[A-Za-z0-9]+(_[a-z]+)*', str(key)) else literal(key)}: {literal(value)}"
        for key, value in facts.items()
        if value not in (None, "", [], {})
    ]
    return [f"## {title}", "", *items, ""] if items else []


def literal(value: Any) -> str:
    """A code span, inside which Markdown and HTML stay text."""
    text = " ".join(show(value).splitlines())
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text or not text.strip() else f"`{text}`"


def _hub_category(card: dict[str, Any]) -> str | None:
    task = str(card.get("task"))
    if task in HUB_TASKS.values():
        return task
    return HUB_TASKS.get(task) or HUB_TASKS.get(card["provenance"].get("preset"))
