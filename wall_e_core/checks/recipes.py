"""Checking a recipe: its run gives the rules what they look at."""

from functools import partial

import pyarrow as pa

from wall_e_core import suggestion
from wall_e_core.batching import Loader
from wall_e_core.checks import against
from wall_e_core.checks.report import Report
from wall_e_core.checks.rules import RULES, labels, repeats, text
from wall_e_core.checks.runner import SoFar, examine, require_known
from wall_e_core.checks.saved import save_report, save_result, saved_report
from wall_e_core.checks.subject import Subject, Tokenized
from wall_e_core.checks.traces import examine_trace
from wall_e_core.config.collators import collator_name
from wall_e_core.config.recipe import NO_LIMIT
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.presets import Preset
from wall_e_core.presets.embedding import Embedding
from wall_e_core.presets.multiple_choice import MultipleChoice
from wall_e_core.steps.relabel import Relabel
from wall_e_core.trace import folder

# With this many rows, a check takes long enough to be worth hearing from before it ends.
MANY_ROWS = 100_000
# They take a fraction of the time that tokenizing does, and need no tokens.
QUICK_RULES = (
    text.empty_text,
    labels.missing_label,
    labels.class_imbalance,
    repeats.duplicate_rows,
    text.garbled_text,
)


def run_checks(run: Run, so_far: SoFar | None = None) -> Report:
    """Every check, on every row and split. Without a preset nothing is tokenized, and only rows are checked.

    `so_far` hears from each rule as it ends. A quick rule may run twice, and its second word counts.
    """
    require_known(run.recipe.checks.accepted, RULES)
    if not run.rows.size:
        why = run.why_empty(next(iter(run.rows.splits)))
        raise WallEError(f"No row is left to check. {why}", "Change the steps, or choose another source.")
    if trace := folder.named_by(run.recipe):
        run = run.for_recipe(trace.completed(run.recipe))
        report = examine_trace(trace, run, subject_of(run), RULES)
    elif saved := saved_report(run):
        report = saved
    else:
        if so_far and run.rows.size >= MANY_ROWS and run.recipe.preset and not run.unweighted().tokens_ready:
            examine(subject_of(run, tokenize=False), QUICK_RULES, so_far, is_first_look=True)
        report = examine(subject_of(run), RULES, so_far)
        save_report(run, report)
    save_result(run, report)
    return report


def subject_of(run: Run, *, tokenize: bool = True) -> Subject:
    # Repeats that a weight asks for are no fault, and a row that it leaves out today may be used tomorrow.
    run = run.unweighted()
    tokenized = _tokenized(run) if run.recipe.preset and tokenize else None
    return Subject(
        name=run.source.reading.name,
        covers=run.coverage,
        recipe=run.recipe,
        cleaned=run.cleaned,
        final=run.rows,
        train_name=run.training_split,
        profile=run.profile,
        preset=run.preset if run.recipe.preset else _suggested_preset(run),
        tokenized=tokenized,
        evaluation_sets=partial(_evaluation_sets, run),
        new_step=run.keyed_step,
        why_empty=run.why_empty,
        progress=run.progress,
        reviewed_rows=partial(_reviewed_rows, run),
        read_by_line=run.source.reading.guesses.get("text_unit") == "line",
        origins=run.mixture.count if run.mixture else None,
    )


def _tokenized(run: Run) -> Tokenized:
    return Tokenized(
        preset=run.preset,
        stage=run.tokens,
        unpacked=partial(_unpacked, run),
        collator=collator_name(run.recipe, run.preset.collator),
        loader=partial(Loader, run),
    )


def _unpacked(run: Run) -> pa.Table:
    if run.preset.length.best_fit and run.tokens.unpacked:
        return pa.concat_tables(run.tokens.unpacked.values())
    if run.preset.length.packs:
        whole = run.preset.config.replace(pack=False, max_length=NO_LIMIT, padding="dynamic")
        run = run.for_recipe(run.recipe.replace(preset=whole))
    return run.tokens.table


def _suggested_preset(run: Run) -> Preset | None:
    # Even if most rows are too faulty for it, as the checks are there to say why.
    choice = run.verdict.recognised
    if choice is None:
        return None
    try:
        preset = suggestion.build(run.asked_preset.replace(name=choice.preset), run.profile, tokenized=False)
        if preset.task.passes_through or isinstance(preset, MultipleChoice | Embedding):
            preset.fit(run.splits_to_fit())
    except WallEError:
        # The user did not ask for this preset, so its refusal only means that the suggestion was wrong.
        return None
    return preset


def _reviewed_rows(run: Run) -> list[int]:
    steps = [run.step(index)[0] for index, config in enumerate(run.recipe.steps) if config.enabled]
    return [row for step in steps if isinstance(step, Relabel) for row in step.positions]


def _evaluation_sets(run: Run) -> list[Subject]:
    return [subject_of(other) for other in against.load(run)]
