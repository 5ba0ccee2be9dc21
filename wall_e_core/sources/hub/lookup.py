"""From what the user typed to a plan: from the Hub, or from the last successful load if the Hub is away."""

import contextlib
import dataclasses
import hashlib
import json
import uuid
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import constants

from wall_e_core.errors import HubUnreachable
from wall_e_core.sources.hub import client, plan
from wall_e_core.sources.hub.plan import Plan
from wall_e_core.storage.paths import home

# The Hub redirects most old ids, but a mirror may not, and nothing does offline.
SHORT_IDS = {
    "ag_news": "fancyzhx/ag_news",
    "c4": "allenai/c4",
    "glue": "nyu-mll/glue",
    "gsm8k": "openai/gsm8k",
    "imdb": "stanfordnlp/imdb",
    "squad": "rajpurkar/squad",
    "wikitext": "Salesforce/wikitext",
}


def full_id(name: str) -> str:
    return SHORT_IDS.get(name, name)


def online(name: str, config: str | None, revision: str | None) -> Plan:
    found = client.info(full_id(name), revision)
    known = remembered(name, config, revision)
    if known and (known.id, known.commit) == (found["id"], found["sha"]):
        return known
    return plan.make(found["id"], found["sha"], config, revision)


@contextlib.contextmanager
def or_a_path(name: str) -> Iterator[None]:
    """What looks like an id may be a mistyped path."""
    try:
        yield
    except (client.NotOnHub, HubUnreachable) as error:
        raise type(error)(f"There is no local file or folder {name}. {error.problem}", error.next_step) from None


def _file(name: str, config: str | None, revision: str | None) -> Path:
    asked = json.dumps([constants.ENDPOINT, full_id(name), config, revision or "main"])
    return home() / "hub" / f"{hashlib.sha256(asked.encode()).hexdigest()[:20]}.json"


def remembered(name: str, config: str | None, revision: str | None) -> Plan | None:
    try:
        return Plan(**json.loads(_file(name, config, revision).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def remember(name: str, config: str | None, revision: str | None, loaded: Plan) -> None:
    """Keep the plan under each way of asking for it, such as the pinned one of an exported recipe."""
    text = json.dumps(dataclasses.asdict(loaded))
    names, configs, revisions = {name, loaded.id}, {config, loaded.config}, {revision, loaded.commit}
    # Without the record, only opening it offline is lost.
    with contextlib.suppress(OSError):
        for file in (_file(n, c, r) for n in names for c in configs for r in revisions):
            file.parent.mkdir(parents=True, exist_ok=True)
            unfinished = file.with_suffix(f".{uuid.uuid4().hex}")
            unfinished.write_text(text, encoding="utf-8")
            unfinished.replace(file)
