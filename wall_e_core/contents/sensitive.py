"""Finding personal data and secrets in text, and replacing them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from wall_e_core.contents.patterns import KINDS, SUSPECT, Candidate, SensitiveKind

SECRETS = tuple(kind for kind in KINDS if kind.code == "secret")
# How far around a value a word such as "phone" still says what it is.
BEFORE, AFTER = 40, 20
LAST_GROUP = re.compile(r" [^ ]*$")
_SUSPECT = re.compile(SUSPECT, re.ASCII)


@dataclass(frozen=True)
class Span:
    start: int
    end: int
    kind: SensitiveKind


def find(text: str, name: str = "", kinds: Sequence[SensitiveKind] = KINDS) -> list[Span]:
    """The sensitive values in a text, in order. `name` is that of its column or field.

    >>> [span.kind.noun for span in find("Ring +44 20 7946 0958 about order 2079460958.")]
    ['phone number']
    """
    if not _SUSPECT.search(text):
        return []
    spans: list[Span] = []
    taken = bytearray(len(text))
    for kind in kinds:
        for span in _confirmed(kind, text, name):
            if not any(taken[span.start : span.end]):
                taken[span.start : span.end] = b"\1" * (span.end - span.start)
                spans.append(span)
    return sorted(spans, key=lambda span: span.start)


def _confirmed(kind: SensitiveKind, text: str, name: str) -> Iterator[Span]:
    position = 0
    while match := kind.pattern.search(text, position):
        start, end = match.span(match.lastgroup or 0)
        # After a refusal, a real value may still start at a later group.
        position = start + 1 if kind.grouped else end
        for value in _readings(kind, text[start:end]):
            end = start + len(value)
            before = f"{name}: {text[max(start - BEFORE, 0) : start]}"
            if kind.confirm(Candidate(value, before, text[end : end + AFTER], alone=len(value) == len(text))):
                yield Span(start, end, kind)
                position = end
                break


def _readings(kind: SensitiveKind, value: str) -> Iterator[str]:
    """The value, then without each last group in turn, as that may belong to what follows."""
    yield value
    while kind.grouped and " " in value:
        value = LAST_GROUP.sub("", value)
        if kind.pattern.fullmatch(value):
            yield value


def _replaced(text: str, spans: list[Span], stand_in: Callable[[SensitiveKind], str]) -> str:
    pieces, done = [], 0
    for span in spans:
        pieces += [text[done : span.start], stand_in(span.kind)]
        done = span.end
    return "".join([*pieces, text[done:]])


def redact_text(text: str, name: str = "", kinds: Sequence[SensitiveKind] = KINDS) -> str:
    """
    >>> redact_text("联系电话13912345678。")
    '联系电话[PHONE]。'
    """
    return _replaced(text, find(text, name, kinds), lambda kind: f"[{kind.placeholder}]")


def redact(value: Any, name: str = "", kinds: Sequence[SensitiveKind] = KINDS) -> Any:
    """A Python value with placeholders at any depth.

    >>> redact({"phone": 13912345678, "total": 13912345678})
    {'phone': '[PHONE]', 'total': 13912345678}
    """
    return changed(value, name, partial(redact_text, kinds=kinds))


def hide_secrets(value: Any) -> Any:
    """A value as it may be shown. The wording differs from a placeholder's, as the data still holds the secret.

    >>> hide_secrets(["Use hf_" + "Ab1" * 12])
    ['Use [hidden API key]']
    """

    def hide(text: str, name: str) -> str:
        return _replaced(text, find(text, name, SECRETS), lambda kind: f"[hidden {kind.noun}]")

    return changed(value, "", hide)


def changed(value: Any, name: str, change: Callable[[str, str], str]) -> Any:
    """`value` with `change(text, name)` applied to each text, key and whole number in it."""
    if isinstance(value, str):
        return change(value, name)
    if type(value) is int:
        text = change(str(value), name)
        return value if text == str(value) else text
    if isinstance(value, list):
        return [changed(item, name, change) for item in value]
    if isinstance(value, tuple):
        return tuple(changed(item, name, change) for item in value)
    if not isinstance(value, dict):
        return value
    result: dict[Any, Any] = {}
    for key, item in value.items():
        new_key = changed(key, name, change)
        # Two keys with one placeholder must not become one.
        if new_key != key and (new_key in result or new_key in value):
            new_key = f"{new_key} {len(result) + 1}"
        result[new_key] = changed(item, str(key), change)
    return result
