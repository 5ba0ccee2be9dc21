"""Asking for the task, when none is safe to assume."""

from wall_e_core import suggestion
from wall_e_core.pipeline import Run
from wall_e_core.presets import PRESETS
from wall_e_core.ui import page, text, words
from wall_e_core.ui.sections import preset


def ask(run: Run) -> None:
    """The case beside it follows the choice, so the user sees the first row as each task would read it."""
    verdict, settled = suggestion.judge(run.profile), preset.settled_config(run)
    nearest = [choice.preset for choice in verdict.nearest]
    if settled is None:
        hint = f"The nearest: {', '.join(map(words.task, nearest))}." if nearest else None
        text.note("No task is safe to assume.", verdict.why, hint)
    with page.toolbar("task-choice", align="bottom"):
        preset.task_picker(run, settled, first=nearest)
        if settled:
            page.link_to("tokenize", "Change its columns")
    if settled and (missing := PRESETS[settled.name].missing(settled.columns)):
        text.caption(f"It still needs a column for: {', '.join(map(words.role, missing))}.")
