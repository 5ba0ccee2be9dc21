"""A finding's rows. Each has its fault marked, or says that no part of it is more at fault than the rest."""

import math
import re

from wall_e_core.checks import Finding
from wall_e_core.checks.rule import MAX_LISTED, Passage
from wall_e_core.pipeline import Run
from wall_e_core.ui import cases, faulty_parts, faulty_tokens, forms, page, state, text
from wall_e_core.ui.sections import rows, similar, tokens, traced

PAGE_ROWS = 4
# Only chips show a label beside its id.
LABEL_FAULTS = ("labels-shifted", "id-out-of-vocabulary")
WHOLE_ROW = "The whole row is the fault"
SOUND_ROW = "No part of this row is wrong"
# What is said of a row in which nothing is marked, by the finding's code.
UNMARKED = {
    "duplicate-rows": f"{WHOLE_ROW}: it repeats an earlier one.",
    "no-trained-tokens": f"{WHOLE_ROW}: it has too few tokens to train on, or none.",
    "no-training-rows": f"{WHOLE_ROW}: it cannot be trained on.",
    "ragged-batch": f"{WHOLE_ROW}: it is not as long as the others in its batch.",
    "words-lost": f"{WHOLE_ROW}: all its words are glued together.",
    "forward-mismatch": f"{SOUND_ROW}: the fault is between the batch and the model.",
    "id-out-of-vocabulary": f"{SOUND_ROW}: the fault is in the padding that it will get.",
    "no-eval-metrics": f"{SOUND_ROW}: the fault is between the batch and the model.",
    "no-exact-mask": f"{SOUND_ROW}: the fault is in the chat template.",
    "no-labels": f"{SOUND_ROW}: the fault is between the batch and the model.",
    "no-pad-token": f"{SOUND_ROW}: the fault is in the tokenizer.",
    "packing-leak": f"{SOUND_ROW}: the fault is in the model's attention.",
}
# The data is escaped, so only a cell or a token that we framed matches.
MARK = re.compile(r'<\w+ class="[^"]*\bfault\b')


def draw(run: Run, finding: Finding) -> None:
    listed = finding.rows[:MAX_LISTED].tolist()
    pages = math.ceil(len(listed) / PAGE_ROWS)
    number = min(state.choices().finding_page, pages)
    shown = listed[(number - 1) * PAGE_ROWS : number * PAGE_ROWS]
    drawn = [markup(run, finding, row) for row in shown]
    text.draw_live(text.pane(*drawn, above=22, kind="we-compact"), "finding-rows", similar.follow)
    with page.toolbar("finding-pages"):
        forms.pager("finding-page", number, pages, lambda chosen: state.choose(finding_page=chosen))
        if len(listed) < len(finding.rows):
            text.caption(f"The first {len(listed):,} rows. Explore lists all {len(finding.rows):,}.")


def markup(run: Run, finding: Finding, row: int) -> text.Html:
    """One of the finding's rows, beside the one that it matches."""
    partner, match = finding.partners.get(row), finding.matches.get(row)
    if match and match.passages:
        own = text.join([text.link(f"Row {row}", f"explore:{row}"), similar.link(row)])
        titles = (own, f"Row {match.row} of {match.source}")
        drawn = [text.box(title, _shared(passage)) for title, passage in zip(titles, match.passages, strict=True)]
        return text.tag("div", *drawn, kind="we-sides")
    drawn = [_row(run, finding, row, partner, lead="Row")]
    if partner is not None:
        drawn.append(_row(run, finding, partner, row, lead="It matches row"))
    if match:
        title = text.muted(f"Row {match.row} of {match.source}, which matches in {match.column}")
        drawn.append(text.tag("div", title, *(text.box(name, cell) for name, cell in match.cells.items())))
    sides = text.tag("div", *drawn, kind="we-sides")
    if MARK.search(drawn[0]):
        return sides
    return text.join([text.tag("div", UNMARKED.get(finding.code, f"{WHOLE_ROW}."), kind="we-unmarked"), sides])


def _shared(passage: Passage) -> text.Html:
    return text.join(text.tag("mark", piece) if is_shared else piece for piece, is_shared in passage)


def _row(run: Run, finding: Finding, number: int, other: int | None, *, lead: str) -> text.Html:
    if run.rows.find(number) is None:
        return text.Html()
    as_tokens = bool(run.recipe.preset) and faulty_tokens.shows(finding, run.preset)
    if as_tokens:
        chips = finding.code in LABEL_FAULTS
        body = tokens.markup(run.rows, run.preset, number, chips=chips, fault=_sought(run, finding))
    else:
        body = text.tag("div", _case(run, finding, number, other), kind="we-pane")
    title = text.link(f"{lead} {number}", f"{'tokenize' if as_tokens else 'explore'}:{number}")
    heading = text.tag("div", title, similar.link(number), text.muted(_whereabouts(run, finding, number)))
    return text.tag("div", heading, body, kind="we-shown-row")


def _sought(run: Run, finding: Finding) -> faulty_tokens.Sought:
    trace = traced.trace_of(run)
    model = trace.manifest.model if trace else None
    return faulty_tokens.Sought(finding.code, image_token=model.image_token if model else None)


def _whereabouts(run: Run, finding: Finding, number: int) -> str:
    in_script = dict(zip(finding.rows[:MAX_LISTED].tolist(), finding.dataset_rows, strict=False))
    dataset, index = in_script.get(number, (None, None))
    if index is not None:
        return f"is {dataset}[{index}] in the script"
    place = run.rows.find(number)
    return f"in {place[0]}" if place and len(run.rows.splits) > 1 else ""


def _case(run: Run, finding: Finding, number: int, partner: int | None) -> text.Html:
    row, (task, columns) = rows.held_row(run.rows, number), rows.task(run)
    other = None if partner is None else rows.one_row(run.rows, partner)
    preset = run.preset if run.recipe.preset and run.preset.tokenizer_or_none else None
    return cases.case(row, task, columns, spot=faulty_parts.spot(finding, row, other, columns=columns, preset=preset))
