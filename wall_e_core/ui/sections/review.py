"""Asking for a search for wrong labels, and the queue in which its suggestions are reviewed."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from wall_e_core.checks import Finding, Report
from wall_e_core.checks.review import LabelReview, Suggestion
from wall_e_core.checks.rules.wrong_labels import NOT_ASKED, likely_wrong_label
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.pipeline import Run, following
from wall_e_core.steps.relabel import Decision, Relabel
from wall_e_core.storage import values
from wall_e_core.storage.text import as_text, counted
from wall_e_core.ui import cells, forms, page, state, text
from wall_e_core.ui.sections import checking, row_actions, rows, similar

CODE = likely_wrong_label.code
SIMILAR_CHARACTERS = 110


def offer(run: Run, report: Report) -> None:
    """The button; afterwards, whatever the list of findings does not say."""

    def look() -> None:
        state.edit("checks", deep=True)
        checking.choose_finding(f"{CODE}:note")

    if report.skipped.get(CODE) == NOT_ASKED:
        about = "Trains a small model on these rows. It changes nothing."
        page.button("Look for wrong labels", look, icon=":material/rule:", help=about)
    elif run.recipe.checks.deep:
        if CODE in report.skipped:
            text.note("The labels could not be judged.", report.skipped[CODE])
        elif CODE in report.passed:
            text.note("No label looks wrong that has not been reviewed.", tone="done")
        stop = partial(state.edit, "checks", deep=False)
        page.button("Stop looking for wrong labels", stop, size="small", help="Every later check is then quicker.")


def _draft(run: Run, column: str) -> Relabel:
    """The decisions that are not saved yet, for the rows where they are now."""
    kept = state.choices().review
    if kept:
        step = following.follow(following.parse(kept), run.records, source_changed=False).step
        if isinstance(step, Relabel) and step.column == column:
            return step
    return Relabel(column=column)


def _decision(draft: Relabel, row: int) -> str | None:
    if row in draft.labels:
        return f"Relabel as {hide_secrets(draft.labels[row])}"
    if row in draft.drop:
        return "Drop"
    return "Keep" if row in draft.keep else None


def queue(run: Run, finding: Finding, review: LabelReview) -> None:
    draft, size = _draft(run, review.column), len(review.suggestions)
    index = min(state.choices().finding_page, size) - 1
    suggestion = review.suggestions[index]

    def step_to(other: int) -> partial[None] | None:
        return partial(state.choose, finding_page=other + 1) if 0 <= other < size else None

    def decide(action: Decision, label: str = "") -> None:
        step = draft.deciding(suggestion.row, action, label)
        settings = step.model_dump(mode="json", exclude={"records"})
        state.choose(review=run.keyed_step(Relabel.kind, **settings), finding_page=min(index + 2, size))

    with page.toolbar("review-place"):
        more = f", the most doubtful of {finding.count:,}" if finding.count > size else ""
        text.draw(text.tag("b", f"{index + 1:,} of {size:,}"), text.muted(more))
        page.stepper("suggestion", step_to(index - 1), step_to(index + 1))
        _save(run, draft)
    _decisions(run, review, suggestion, decide)
    shown = _suggestion(run, review, suggestion, _decision(draft, suggestion.row))
    text.draw_live(text.pane(shown, above=25, kind="we-compact"), "review", similar.follow)
    with st.expander("The classes that are confused most", type="compact"):
        pairs = [[*hide_secrets(each.classes), f"{each.count:,}"] for each in review.confusions]
        text.draw(text.table(["One", "The other", "Rows"], pairs))


def _save(run: Run, draft: Relabel) -> None:
    def forget() -> None:
        state.choose(review=None, finding_page=1)

    def save() -> None:
        step = run.keyed_step(Relabel.kind, **draft.model_dump(mode="json", exclude={"records"}))
        row_actions.add_step(run, step, then=forget)

    if draft.positions:
        label = f"Save {counted(len(draft.positions), 'decision')} as a step"
        page.button(label, save, key=page.once("review-save"), type="primary", size="small")
        st.button("Discard", on_click=forget, size="small")


def _decisions(run: Run, review: LabelReview, suggestion: Suggestion, decide: Callable[..., None]) -> None:
    # A label inside another column, as in fastText's lines, is no cell that a step could set.
    is_cell = review.column in run.rows.table.column_names
    # With the row in their keys, a late press can't decide on a row that was not seen.
    key = page.once(f"review-{suggestion.row}")
    with page.toolbar("review"):
        page.button("Keep", partial(decide, action="keep"), key=f"{key}-keep", shortcut="K")
        relabel = partial(decide, action="relabel", label=suggestion.likelier)
        # Streamlit keeps R for itself.
        page.button("Relabel", relabel, key=f"{key}-relabel", shortcut="L", disabled=not is_cell)
        page.button("Drop", partial(decide, action="drop"), key=f"{key}-drop", shortcut="D")
        if is_cell:
            select = partial(st.selectbox, options=review.classes, index=None, label_visibility="collapsed")
            other = partial(select, placeholder="Another label", format_func=hide_secrets)
            forms.bound(other, "Another label", None, lambda name: decide(action="relabel", label=name))
    if not is_cell:
        text.caption("The label is part of another column, so it can only be changed by editing that in Explore.")


def _suggestion(run: Run, review: LabelReview, suggestion: Suggestion, decision: str | None) -> text.Html:
    title = [text.link(f"Row {suggestion.row}", f"explore:{suggestion.row}"), similar.link(suggestion.row)]
    if decision:
        title.append(text.tag("span", f"Decided: {decision}", kind="we-badge done"))
    row = rows.held_row(run.cleaned, suggestion.row)
    texts = [text.box(name, cells.whole(values.first_value(row, name))) for name in review.text_columns]
    labels = text.tag(
        "div",
        text.box("Its label", hide_secrets(suggestion.label)),
        text.box("Likelier, by the model", hide_secrets(suggestion.likelier), kind="assistant"),
        kind="we-sides",
    )
    lines = []
    for number in suggestion.similar:
        other = rows.held_row(run.cleaned, number)
        field = values.fields(other.schema).get(review.column)
        label = as_text(values.column(other, review.column), field)[0].as_py()
        said = [values.first_value(other, name) for name in review.text_columns]
        briefly = text.join(text.tag("div", cells.brief(each, None, cells.PLAIN, SIMILAR_CHARACTERS)) for each in said)
        lines.append([text.link(number, f"explore:{number}"), briefly, hide_secrets(label)])
    alike = text.table(["Row", "Similar rows", review.column], lines, kind="") if lines else ""
    return text.join([text.tag("div", *title), *texts, labels, alike])
