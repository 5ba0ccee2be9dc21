"""Rules about the text itself."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.checks import conversations
from wall_e_core.checks.against import holds_text
from wall_e_core.checks.rule import Fault, Severity, Skip, counted, listed, rule
from wall_e_core.checks.subject import Subject
from wall_e_core.presets import Head
from wall_e_core.presets.shard import role_text
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array, gather
from wall_e_core.storage.text import is_blank, text_leaves

# What the bytes 80 to BF, which continue a UTF-8 character, look like in Latin-1 or Windows-1252.
TAIL = r"[\x{80}-\x{BF}€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ]"
# Other first bytes count only in a run: "é", a no-break space and "»" is ordinary French, as "ß“" is German.
MOJIBAKE = (
    rf"Ã[\x{{80}}-\x{{AA}}\x{{AC}}-\x{{BA}}\x{{BC}}-\x{{BF}}€‚ƒ„†‡ˆ‰Š‹ŒŽ•˜™šœžŸ]|[a-z][ÂÃÄÅ]{TAIL}|Â[\x{{A0}}-\x{{BA}}]"
    rf"|â[€‚„†ˆ\x{{80}}-\x{{9F}}]{TAIL}|â€|ï»¿|ï¿½|ðŸ|(?:[ÎÏÐÑ×ØÙ]{TAIL}){{2,}}|(?:[à-ï]{TAIL}{{2}}){{2,}}|锟斤拷"
)
GARBLE = {
    "UTF-8 that was decoded as another encoding": MOJIBAKE,
    "The replacement character U+FFFD": r"\x{FFFD}",
    "Control characters": r"[\x00-\x08\x0E-\x1F\x7F-\x{84}\x{86}-\x{9F}]",
}


def matching(column: pa.Array, pattern: str) -> Array:
    """Which rows have a string, at any depth, that the pattern matches.

    >>> matching(pa.array([["a", "b!"], ["c"]]), "!").tolist()
    [True, False]
    """
    found = np.zeros(len(column), bool)
    for texts, owners in text_leaves(column):
        found[owners[np.asarray(pc.match_substring_regex(texts, pattern).fill_null(False))]] = True
    return found


def _empty(column: pa.Array) -> Array:
    if values.is_list(column.type) and not values.is_text(column.type.value_type):
        return values.list_lengths(column) == 0  # type: ignore[no-any-return]
    return is_blank(role_text(column))


def empty_inputs(subject: Subject) -> dict[str, Array]:
    """For each column that must hold something, where it does not."""
    roles = ["text", "text_pair", "words", "question", "source", "target", "input_ids"]
    if subject.head is Head.QUESTION_ANSWERING:
        roles.append("context")
    return {name: subject.scan_column(name, _empty) for name in subject.columns(*roles)}


@rule(
    "empty-text",
    "rows",
    "error",
    "warning",
    effect="A null stops the tokenizer, and a blank text teaches the model its target from no evidence.",
    advice="Drop these rows, or find out where their text was lost.",
)
def empty_text(subject: Subject) -> Iterator[Fault]:
    """An input or a target text that is null or blank. Only a warning when rows are packed."""
    if subject.preset is None:
        raise Skip("No preset fits these columns, so none is known to be the input.")
    if subject.conversational:
        for reason, at in subject.shared(conversations.read).with_code("empty-text"):
            yield Fault("error", subject.rows[at], f"{reason} in {counted(at)}.", subject.input_columns, "drop")
    severity: Severity = "warning" if subject.preset.length.packs else "error"
    for name, empty in subject.shared(empty_inputs).items():
        rows = subject.rows[empty]
        yield Fault(severity, rows, f"{name} is null or blank in {counted(rows)}.", (name,), "drop")


@rule(
    "garbled-text",
    "rows",
    "warning",
    effect="The model spends tokens on debris, and a generator learns to write it.",
    advice="Read the file again in its real encoding, or repair or drop these rows.",
)
def garbled_text(subject: Subject) -> Iterator[Fault]:
    """Mojibake such as `cafÃ©`, the replacement character U+FFFD, or control characters."""
    names = [name for name in subject.text_columns if holds_text(values.column(subject.table[:0], name).type)]
    if not names:
        raise Skip("There is no text.")
    # One pass finds the few rows with any kind of garble. Only those are searched for each kind.
    any_garble = partial(matching, pattern="|".join(GARBLE.values()))
    suspects = {name: np.flatnonzero(subject.scan_column(name, any_garble)) for name in names}
    for kind, pattern in GARBLE.items():
        hits = {name: _among(subject, name, positions, pattern) for name, positions in suspects.items()}
        columns = tuple(name for name, positions in hits.items() if len(positions))
        if columns:
            rows = subject.rows[np.unique(np.concatenate(list(hits.values())))]
            summary = f"{kind} in {counted(rows)} of {listed(columns)}."
            yield Fault("warning", rows, summary, columns, "drop", marks=pattern)


def _among(subject: Subject, name: str, positions: Array, pattern: str) -> Array:
    """Those of `positions` at which the column matches."""
    if not len(positions):
        return positions
    chunks = values.column(gather(subject.table, positions), name).chunks
    return positions[np.concatenate([matching(chunk, pattern) for chunk in chunks])]  # type: ignore[no-any-return]
