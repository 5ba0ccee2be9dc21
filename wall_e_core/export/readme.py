"""The card as the Hub shows it."""

import re
from typing import Any

import yaml

from wall_e_core.config.formats import CARD_KEYS
from wall_e_core.presets import PRESETS
from wall_e_core.storage.text import show

# What a card's own `task` may name. Text to text is one preset, but two of the Hub's categories.
HUB_TASKS = {name: preset.task.hub_category for name, preset in PRESETS.items()}
HUB_TASKS |= {"translation": "translation", "summarization": "summarization"}
# The Hub refuses a card whose licence is not on its list, so any other is given as "other", and named in the text.
HUB_LICENSES = re.compile(
    r"mit|apache-2\.0|bsd(-[23]-clause)?|[al]?gpl-3\.0|gpl-2\.0|mpl-2\.0|cc0-1\.0|cc-by(-nc)?(-sa)?-[34]\.0"
    r"|cc-by(-nc)?-nd-4\.0|odc-by|odbl|pddl|openrail|cdla-(sharing-1|permissive-[12])\.0|unlicense|unknown"
)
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

    def parts(whole: str) -> tuple[Any, list[str]]:
        _, matter, body = whole.split("---\n", 2)
        return yaml.safe_load(matter) | {"configs": None}, body.strip().splitlines()[1:]

    try:
        return parts(text) == parts(readme(card, "", config=None))
    except (ValueError, TypeError, LookupError, yaml.YAMLError):
        return False


def _front_matter(card: dict[str, Any], config: dict[str, Any] | None) -> dict[str, Any]:
    matter: dict[str, Any] = {"tags": ["wall-e"]}
    language = card.get("language") or []
    spoken = language if isinstance(language, list) else re.split(r"[,\s]+", str(language))
    if codes := [code for code in spoken if re.fullmatch(r"[a-z]{2,3}", str(code))]:
        matter["language"] = codes
    if licence := str(card.get("license") or "").strip().lower().replace(" ", "-"):
        matter["license"] = licence if HUB_LICENSES.fullmatch(licence) else "other"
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
