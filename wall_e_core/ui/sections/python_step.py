"""What a Python step's function is given, what it returns, and whether it can be cached."""

import contextlib
import inspect
import reprlib
from typing import Any

import pyarrow as pa
import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.mapping.hashing import explain_hashing
from wall_e_core.pipeline import Stage
from wall_e_core.steps.python import EXAMPLE, Call, Python
from wall_e_core.steps.python_examples import EXAMPLES
from wall_e_core.storage.values import column_names, to_values
from wall_e_core.ui import forms, state, text
from wall_e_core.ui.memory import remembered

# A batch has a thousand values in each column, of which a few are enough.
SHORT = reprlib.Repr()
SHORT.maxlist, SHORT.maxdict, SHORT.maxstring, SHORT.maxother = 8, 40, 200, 400


def chooser(options: dict[str, Any]) -> None:
    def choose(name: str | None) -> None:
        options.clear()
        options.update({"function": EXAMPLE + name, **EXAMPLES[name].options} if name else {})

    if options.get("code", "").strip() and options.get("function", "").startswith(EXAMPLE):
        # Typed code takes the example's place, and keeps its options.
        del options["function"]
    chosen = str(options.get("function", "")).removeprefix(EXAMPLE)
    forms.bound(
        st.selectbox,
        "Start from a built-in example",
        chosen if chosen in EXAMPLES else None,
        choose,
        options=list(EXAMPLES),
        format_func=lambda name: f"{name}: {EXAMPLES[name].about}",
        index=None,
    )
    if not state.allows_code():
        text.caption("The examples always run. Your own code runs only if Wall-E was started with --allow-code.")


def required_signature(options: dict[str, Any]) -> None:
    with contextlib.suppress(WallEError):
        st.code(f"# These options require:\n{Python.parse(options).signature()}", wrap_lines=True)


@remembered
def _hashing(step: Python, after: Stage) -> Any:
    return explain_hashing(step.callable, fn_kwargs=step.fn_kwargs)


@remembered
def _first_call(step: Python, before: Stage, after: Stage, split: str) -> Call:
    return step.first_call(before.splits[split])


def anatomy(step: Python, before: Stage, after: Stage) -> None:
    """For a step that has run."""
    report = _hashing(step, after)
    for problem in report.problems:
        text.note(f"{problem.variable} {problem.reason}.", problem.remedy, tone="warning")
    split = next((name for name, size in before.sizes.items() if size), None)
    if split is None:
        return
    with st.expander("Inside the call", expanded=True):
        source = inspect.getsource(EXAMPLES[step.example].function) if step.example else step.code or step.function
        st.code(f"# Required: {step.signature()}\n{source}", wrap_lines=True)
        call = _first_call(step, before, after, split)
        given = [*map(_pretty, call.arguments), *(f"{name}={_pretty(value)}" for name, value in call.keywords.items())]
        boxes = {
            "It receives": given,
            "It returns": [_pretty(call.returned)],
            "Arrow stores, by row": _stored(call, before.splits[split], after.splits[split]),
        }
        drawn = (text.box(title, text.tag("span", "\n".join(lines), kind="we-mono")) for title, lines in boxes.items())
        text.draw(text.tag("div", *drawn, kind="we-sides"))
        text.caption(
            f"The step's first call, on {text.count(call.rows, 'row')}, made once more. What Arrow stores is read "
            "from the step's own result."
        )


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
    return text.clip(SHORT.repr(value), 1200)
