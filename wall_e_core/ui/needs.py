"""What a page needs before it can be drawn. Each gives the run, once that much of it is computed."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError
from wall_e_core.ui import attempts, page, state, tab, text, waiting
from wall_e_core.ui.sections import sources

if TYPE_CHECKING:
    from wall_e_core.pipeline import Run

# Below this, the whole dataset takes about as long as a preview.
SMALL_BYTES = 4 << 20


def source() -> "Run":
    if state.recipe() is None:
        if loading := attempts.pending_work():
            raise waiting.StillWorking(loading)
        text.note("This page needs data.")
        page.link_to("load", "Load your own data")
        sources.samples(count=sources.SAMPLES_IN_A_ROW)
        raise page.Finished
    _read_source()
    drawing = tab.current().drawing
    if not drawing.source_is_checked:
        drawing.source_is_checked = True
        _tie_steps_to_their_rows()
        if state.run().is_stale:
            state.forget_run()
            _read_source()
    return state.run()


def _read_source() -> None:
    run = state.run()
    with _mended_on("load", "Change how it is read, or load other data"):
        waiting.prepare("Reading the source", run.recipe.dataset, lambda: run.source)


def _tie_steps_to_their_rows() -> None:
    """A step that names rows by position alone would mean other rows once the source is saved again."""
    run = state.run()
    # The page will say what is wrong with the recipe.
    with contextlib.suppress(WallEError):
        if run.lacks_row_keys:
            state.amend(run.keyed_recipe())


def steps() -> "Run":
    """The rows after every step, before they are split."""
    run = source()
    identity = (run.source.key, run.recipe.steps, run.recipe.dataset.replace(metadata={}))
    with _mended_on("transform", "Open the steps"):
        waiting.prepare("Applying the steps", identity, lambda: run.cleaned, retry=False)
        if not run.cleaned.size:
            raise WallEError("The steps leave no rows.", "Undo the last change, or switch a step off.")
    return run


def rows() -> "Run":
    """The rows in their splits, under the suggested preset unless the user has chosen one."""
    run = steps()
    with _mended_on("transform", "Open the split's settings"):
        waiting.prepare("Splitting", (run.cleaned, run.recipe.dataset), lambda: run.rows)
    _follow_suggestion(run)
    return state.run()


def _follow_suggestion(run: "Run") -> None:
    from wall_e_core.trace import folder

    if trace := folder.named_by(run.recipe):
        state.amend(trace.completed(run.recipe))
        return
    if run.recipe.preset not in (None, PresetConfig()):
        return
    suggested = PresetConfig() if run.verdict.suggested else None
    state.amend(run.recipe.replace(preset=suggested))


def preset() -> "Run":
    """The preset, with its tokenizer loaded."""
    run = rows()
    if run.recipe.preset is None:
        text.note("This page needs tokens, and no task is chosen yet.")
        page.link_to("tokenize", "Choose one on the Tokenize page")
        raise page.Finished
    with _mended_on("tokenize", "Open the task's settings"):
        waiting.prepare("Loading the tokenizer", (run.rows, run.recipe.preset), lambda: run.preset)
    return run


def tokens() -> "Run":
    run = preset()
    with _mended_on("tokenize", "Open the task's settings"):
        waiting.prepare("Tokenizing", (run.rows, run.preset), lambda: run.tokens)
    return run


def is_small(run: "Run") -> bool:
    """Whether every row can be tokenized and checked without asking first."""
    return bool(run.rows.table.nbytes < SMALL_BYTES)


@contextlib.contextmanager
def _mended_on(name: str, link: str) -> Iterator[None]:
    try:
        yield
    except WallEError as error:
        raise page.Blocked(error, page=name, link=link) from error
