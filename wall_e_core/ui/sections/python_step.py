"""The Python step: its code box, where it failed, and what its function is given and returns."""

import contextlib
import inspect
import reprlib
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa
import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.mapping.hashing import explain_hashing
from wall_e_core.pipeline import Run, Stage
from wall_e_core.steps.python import EXAMPLE, Call, Python
from wall_e_core.steps.python_errors import CodeFailed
from wall_e_core.steps.python_examples import EXAMPLES
from wall_e_core.storage.text import counted
from wall_e_core.storage.values import column_names, to_values
from wall_e_core.ui import cases, forms, page, state, text
from wall_e_core.ui.memory import remembered
from wall_e_core.ui.sections import rows, similar

CODE_HEIGHT = 200
LINES_AROUND_A_FAULT = 2
VALUE_CHARACTERS = 1200
# A batch has a thousand values in each column, of which a few are enough.
SHORT = reprlib.Repr()
SHORT.maxlist, SHORT.maxdict, SHORT.maxstring, SHORT.maxother = 8, 40, 200, 400


def form(options: dict[str, Any], fields: Callable[[list[str]], object]) -> None:
    """`fields` draws the widgets for some of the step's settings."""
    if options.get("code", "").strip() and options.get("function", "").startswith(EXAMPLE):
        # Typed code takes the example's place, and keeps its options.
        del options["function"]
    with page.toolbar("python"):
        _example_picker(options)
        with page.menu("Options", ":material/settings:"):
            fields(["batched", "with_indices", "with_rank"])
            sizes = ["batch_size", "num_proc"] if options.get("batched") else ["num_proc"]
            fields([*sizes, "function", "input_columns", "remove_columns", "fn_kwargs"])
    signature = "def function(example: dict) -> dict"
    with contextlib.suppress(WallEError):
        signature = Python.parse(options).signature()
    with st.container(key="code-python"):
        box = partial(st.text_area, height=CODE_HEIGHT, label_visibility="collapsed")
        start = _example_source(options.get("function", "")) or f"{signature}:\n    ..."
        forms.bound(box, "Code", options.get("code", ""), partial(options.__setitem__, "code"), placeholder=start)
    text.caption("With these options, it is called as ", text.tag("span", signature, kind="we-mono"))
    if not state.allows_code():
        about = "The examples always run. Your own code runs only if Wall-E was started with `--allow-code`."
        text.caption(text.message(about))


def _example_picker(options: dict[str, Any]) -> None:
    def choose(name: str | None) -> None:
        options.clear()
        if name:
            options.update({"function": EXAMPLE + name, **EXAMPLES[name].options})

    label = "Start from a built-in example"
    chosen = str(options.get("function", "")).removeprefix(EXAMPLE)
    forms.bound(
        partial(st.selectbox, options=list(EXAMPLES), index=None, placeholder=label, label_visibility="collapsed"),
        label,
        chosen if chosen in EXAMPLES else None,
        choose,
        format_func=lambda name: f"{name}: {EXAMPLES[name].about}",
    )


def _example_source(function: str) -> str | None:
    example = EXAMPLES.get(function.removeprefix(EXAMPLE)) if function.startswith(EXAMPLE) else None
    return inspect.getsource(example.function) if example else None


def failure(run: Run, index: int, error: BaseException | None, *, is_draft: bool = False) -> None:
    """The line and the row at which the user's code failed, if that is what `error` comes from.

    Explore has rows to show only if the step is a draft, and not yet in the recipe.
    """
    while error and not isinstance(error, CodeFailed):
        error = error.__cause__
    if not isinstance(error, CodeFailed):
        return
    if error.line and error.code:
        text.draw(_code_around(error.code, error.line))
    row = rows.one_row(run.after(index), error.rows[0]) if error.rows else None
    if row is not None:
        title = f"Row {error.rows[0]}" if len(error.rows) == 1 else f"Row {error.rows[0]}, the batch's first"
        heading = text.join([title, " ", similar.link(error.rows[0])]) if is_draft else title
        text.draw_live(text.box(heading, cases.plain_case(row), kind="fault"), "failing-row", similar.follow)


def _code_around(code: str, faulty: int) -> text.Html:
    lines = []
    for number, line in enumerate(code.split("\n"), start=1):
        if abs(number - faulty) <= LINES_AROUND_A_FAULT:
            margin = f"→ {number}" if number == faulty else number
            lines.append(text.tag("div", text.tag("span", margin), line, kind=text.kinds(fault=number == faulty)))
    return text.tag("div", *lines, kind="we-code")


@remembered
def _hashing_problems(step: Python, after: Stage) -> list[tuple[str, str]]:
    report = explain_hashing(step.callable, fn_kwargs=step.fn_kwargs)
    return [(f"{problem.variable} {problem.reason}.", problem.remedy) for problem in report.problems]


@remembered
def _first_call(step: Python, before: Stage, after: Stage, split: str) -> Call:
    return step.first_call(before.splits[split])


def anatomy(step: Python, before: Stage, after: Stage) -> None:
    """For a step that has run."""
    for problem, remedy in _hashing_problems(step, after):
        text.note(problem, remedy, tone="warning")
    split = next((name for name, size in before.sizes.items() if size), None)
    if split is None:
        return
    source = step.code or _example_source(step.function) or step.function
    st.code(source, line_numbers=True)
    call = _first_call(step, before, after, split)
    boxes = {
        "It receives": [f"{name} = {_pretty(value)}" for name, value in call.by_name.items()],
        "It returns": [_pretty(call.returned)],
        "Arrow stores, by row": _stored(call, before.splits[split], after.splits[split]),
    }
    given, *results = (
        text.box(title, text.tag("span", "\n".join(lines), kind="we-mono")) for title, lines in boxes.items()
    )
    about = f"The step's first call, on {counted(call.rows, 'row')}, made once more."
    text.draw(text.tag("div", given, text.tag("div", *results, kind="we-sides"), kind="we-compact"), text.muted(about))


def _stored(call: Call, before: pa.Table, after: pa.Table) -> list[str]:
    """The columns that the call returned, or changed in place."""
    before, after = before.slice(0, call.rows), after.slice(0, call.rows)
    returned = call.returned if isinstance(call.returned, dict) else {}
    lines = []
    for name in column_names(after):
        if name in returned or name not in before.column_names or before[name] != after[name]:
            lines.append(f"{name}: {after.field(name).type}\n  {_pretty(to_values(after[name]))}")
    return lines


def _pretty(value: Any) -> str:
    return text.clip(SHORT.repr(value), VALUE_CHARACTERS)
