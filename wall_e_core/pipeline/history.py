"""Why the cache missed: what changed since this stage last ran."""

import contextlib
import json
from typing import Any

from wall_e_core.storage import cache
from wall_e_core.storage.paths import home

CAUSES = {
    "source": "the source, or how it is read, changed",
    "input": "an earlier step changed",
    "function": "the function's code, or a value that it uses, changed",
    "tokenizer files": "the tokenizer's files changed",
}


def explain(slot: Any, ingredients: dict[str, Any], hit: bool) -> str | None:
    """Remember the `ingredients` of the stage in `slot`. On a miss, say which differ from last time."""
    file = home() / "history" / cache.fingerprint(slot)
    now = {name: cache.fingerprint(value) for name, value in ingredients.items()}
    before = None
    # The history only explains, so it must never stop a run.
    with contextlib.suppress(OSError, ValueError):
        before = dict(json.loads(file.read_bytes()))
    with contextlib.suppress(OSError):
        if before != now:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(now), encoding="utf-8")
    if hit:
        return None
    if before is None or before.get("kind") != now.get("kind"):
        return "first run"
    changed = [name for name in now if now[name] != before.get(name)]
    if "source" in changed:
        changed = [name for name in changed if name != "input"]
    causes = [CAUSES.get(name, f"the setting {name} changed") for name in changed]
    return "; ".join(causes) or "the earlier result was cleared, damaged or unfinished"
