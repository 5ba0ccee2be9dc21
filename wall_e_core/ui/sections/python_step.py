"""What a Python step's function is given, what it returns, and whether it can be cached."""

import contextlib
import inspect
from typing import Any

import streamlit as st

from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Stage
from wall_e_core.steps.python import EXAMPLE, Python
from wall_e_core.steps.python_examples import EXAMPLES
from wall_e_core.storage.hashing import explain_hashing
from wall_e_core.storage.values import to_values
from wall_e_core.ui import forms, state, text


def chooser(options: dict[str, Any]) -> None:
    def choose(name: str | None) -> None:
        options.clear()
        options.update({"function": EXAMPLE + name, **EXAMPLES[name].options} if name else {})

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


def anatomy(step: Python, before: Stage) -> None:
    """For a step that has run."""
    report = state.memo(("hashing", step, before.key), lambda: explain_hashing(step.callable, fn_kwargs=step.fn_kwargs))
    for problem in report.problems:
        text.note(f"{problem.variable} {problem.reason}.", problem.remedy, tone="warning")
    if not before.size:
        return
    with st.expander("Inside the call", expanded=True):
        source = (
            step.code or step.function
            if step.runs_user_code
            else inspect.getsource(EXAMPLES[step.function.removeprefix(EXAMPLE)].function)
        )
        st.code(f"# Required: {step.signature()}\n{source}", wrap_lines=True)
        trace = state.memo(("trace", step, before.key), lambda: step.trace(before.table))
        given = [
            *map(_pretty, trace.arguments),
            *(f"{name}={_pretty(value)}" for name, value in trace.keywords.items()),
        ]
        returned = [name for name in trace.returned or () if name in trace.stored.column_names]
        stored = [
            f"{name}: {trace.stored.field(name).type}\n  {_pretty(to_values(trace.stored[name]))}" for name in returned
        ]
        boxes = {"It receives": given, "It returns": [_pretty(trace.returned)], "Arrow stores, by row": stored}
        text.draw(
            text.tag(
                "div",
                *(
                    text.box(title, text.tag("span", "\n".join(lines), kind="we-mono"))
                    for title, lines in boxes.items()
                ),
                kind="we-sides",
            )
        )
        text.caption(
            "A real call on the first row, or on up to four for a batch, in one process: there the rank is None."
        )


def _pretty(value: Any) -> str:
    return text.clip(repr(value), 1200)
