"""The README of the first release, which had no seal. It is written again only to recognise one on the Hub."""

import re
from typing import Any

import yaml

from wall_e_core.config.formats import CARD_KEYS
from wall_e_core.export import hub_values
from wall_e_core.export.readme.facts import hub_category
from wall_e_core.export.readme.markdown import literal

SHOWN_LABELS = 200


def readme(card: dict[str, Any]) -> str:
    provenance = card["provenance"]
    lines = ["---", yaml.safe_dump(_front_matter(card), allow_unicode=True, sort_keys=False) + "---", ""]
    lines += [f"# {literal(card.get('name'))}", "", str(card.get("description") or ""), ""]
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
    return "\n".join([*lines, "## Checks", "", *map(_finding, findings), ""])


def _finding(finding: dict[str, Any]) -> str:
    line = f"- {literal(finding['code'])}: {finding['severity']}, count {finding['count']:,}"
    return f"{line}, accepted" if finding["accepted"] else line


def is_unedited(text: str, card: dict[str, Any]) -> bool:
    """Whether a README says just what was written for `card`. Its title and files are not in the card."""

    try:
        matter, body = _parts(text)
        expected_matter, expected_body = _parts(readme(card))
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


def _front_matter(card: dict[str, Any]) -> dict[str, Any]:
    matter: dict[str, Any] = {"tags": ["wall-e"]}
    matter |= hub_values.of(card).front_matter
    if category := hub_category(card.get("task"), card["provenance"].get("preset")):
        matter["task_categories"] = [category]
    return matter


def _section(title: str, facts: dict[Any, Any]) -> list[str]:
    items = [
        f"- {key if re.fullmatch(r'[A-Za-z0-9]+(_[a-z]+)*', str(key)) else literal(key)}: {literal(value)}"
        for key, value in facts.items()
        if value not in (None, "", [], {})
    ]
    return [f"## {title}", "", *items, ""] if items else []
