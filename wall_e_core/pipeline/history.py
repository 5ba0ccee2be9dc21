"""Why the cache missed: what changed since this stage last ran."""

import contextlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from wall_e_core.config.recipe import Recipe
from wall_e_core.storage import cache
from wall_e_core.storage.paths import home

UNHASHABLE = "the function can't be hashed, so it runs every time"
AFTER_UNHASHABLE = "an earlier step's function can't be hashed, so this runs every time too"
# The place of the tokens among the entries.
TOKENS = -1
CAUSES = {
    "source": "the source, or how it is read, changed",
    "input": "an earlier step changed",
    "function": "the function's code, or a value that it uses, changed",
    "tokenizer files": "the tokenizer's files changed",
}


@dataclass
class PastStage:
    kind: str
    settings: str
    """A fingerprint."""
    ingredients: dict[str, str] | None = None
    """The fingerprint of each, when the stage last ran."""


class History:
    """The stages of the recipe that last ran on this source: one entry for each step, then one for the tokens."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._entries: list[PastStage] = []

    def note_steps(self) -> None:
        """Carry over the past of the steps that are still there, so that a deleted or undone one explains nothing."""
        now = [PastStage(step.kind, cache.fingerprint(step.options)) for step in self._recipe.steps]
        now.append(PastStage("tokens", ""))
        last = self._read()
        for index, entry in enumerate(now):
            same = [old for old in last if (old.kind, old.settings) == (entry.kind, entry.settings)]
            was_edited = len(last) == len(now) and last[index].kind == entry.kind
            if was_edited and (not same or last[index] in same):
                entry.ingredients = last[index].ingredients
            elif same:
                entry.ingredients = same[0].ingredients
        self._entries = now
        self._write()

    def explain(self, step: int | None, ingredients: dict[str, Any], *, hit: bool) -> str | None:
        """Remember a step's `ingredients`, or for None the tokens'. On a miss, say which differ from last time."""
        entry = self._entries[TOKENS if step is None else step]
        before = entry.ingredients
        now = {name: cache.fingerprint(value) for name, value in ingredients.items()}
        entry.ingredients = now
        if before != now:
            self._write()
        if hit:
            return None
        if before is None:
            return "first run"
        changed = [name for name in now if now[name] != before.get(name)]
        if "source" in changed:
            # These follow from it.
            changed = [name for name in changed if name not in ("input", "row", "rows")]
        causes = [CAUSES.get(name, f"the setting `{name}` changed") for name in changed]
        return "; ".join(causes) or "the earlier result was cleared, damaged or unfinished"

    @property
    def _file(self) -> Path:
        dataset = self._recipe.dataset
        return home() / "history" / cache.fingerprint(dataset.path or [source.path for source in dataset.mix])

    # The history only explains, so it must never stop a run.
    def _read(self) -> list[PastStage]:
        try:
            return [PastStage(**entry) for entry in json.loads(self._file.read_bytes())]
        except (OSError, ValueError, TypeError):
            return []

    def _write(self) -> None:
        with contextlib.suppress(OSError):
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps([asdict(entry) for entry in self._entries]), encoding="utf-8")
