"""Rules about sequences that are cut, or should have been."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import sequences
from wall_e_core.checks.rule import Fault, Severity, Skip, counted, rule, share
from wall_e_core.checks.sequences import Part
from wall_e_core.checks.subject import Subject
from wall_e_core.config.recipe import NO_LIMIT
from wall_e_core.explore.length_planner import Planner
from wall_e_core.presets import Head
from wall_e_core.storage.tables import PACKED_ROWS, Array

# Rows pile up at a cut: at least this many stop there, and this many times more than at any length just below.
PILE, JUST_BELOW = 3, 4
SHORTEST_CUT = 16
# A length that someone chose is a multiple of one of these.
ROUND_STEPS = (8, 10)


def fix_by_raising_the_length(subject: Subject) -> Fix | None:
    """The length that holds every row whole, if the model can take it."""
    tokens = sequences.tokens_of(subject)
    preset, lengths = tokens.preset, tokens.stage.lengths
    if subject.pretokenized or not len(lengths):
        return None
    longest = pc.max(lengths["length"]).as_py()
    if longest <= preset.length.max_length and not preset.length.max_target_length:
        return None
    if longest > (preset.tokenizer.limits.positions or preset.tokenizer.max_length or NO_LIMIT):
        return None
    longest = max(longest, preset.length.max_length)
    return Fix.setting(
        f"Raise the length to {longest:,}", subject.recipe, "preset", max_length=longest, max_target_length=None
    )


@rule(
    "truncated",
    "tokens",
    "warning",
    effect="The model never sees what is cut: the evidence for a label, or the end of an answer.",
    advice="Raise `preset.max_length`, cut from the other side, or drop the long rows.",
)
def truncated(subject: Subject) -> Iterator[Fault]:
    """An input or an answer that is cut. In data tokenized elsewhere: rows that pile up at a round length."""
    length = sequences.preset_of(subject).length
    if subject.pretokenized:
        yield from _piled_up(subject)
    elif length.packs or length.windows:
        return
    elif subject.head is Head.SEQ2SEQ_LM:
        yield from _cut(subject, length.max_length, "source")
        yield from _cut(subject, length.target_limit, "target")
    else:
        yield from _cut(subject, length.max_length)


def _cut(subject: Subject, limit: int, role: str | None = None) -> Iterator[Fault]:
    """What the limit costs the sequence of one role, or the only one."""
    tokens = sequences.tokens_of(subject)
    lengths = tokens.stage.lengths
    if not len(lengths) or pc.max(lengths["length"]).as_py() <= limit:
        return
    planner = Planner(lengths, tokens.preset, role)
    cost = planner.cost(limit)
    rows = np.unique(cost.rows_cut)
    summary = (
        f"The {role or 'input'} is over {limit:,} tokens in {counted(rows)}; the longest has {planner.lengths.max():,}."
        f" That costs {counted(cost.tokens_lost, 'token')}, {share(cost.tokens_lost, planner.tokens)} of all"
    )
    if subject.conversational or subject.head is Head.TOKEN_CLASSIFICATION:
        summary += f", and {cost.trained_lost:,} of them would have been trained on"
    columns = subject.columns(role) if role else subject.text_columns
    yield Fault("warning", rows, f"{summary}.", columns, fix_by_raising_the_length(subject))


def _piled_up(subject: Subject) -> Iterator[Fault]:
    parts = [(part.rows, part.end - part.begin) for part in sequences.parts(subject)]
    rows, lengths = (np.concatenate(column) for column in zip(*parts, strict=True))
    longest = int(lengths.max())
    counts = np.bincount(lengths)
    # Blocks of packed text all have one length by design, but for the last of each split.
    if subject.predicts_tokens and counts[longest] >= len(lengths) - len(subject.splits):
        return
    tokenizer = sequences.preset_of(subject).tokenizer_or_none
    is_tokenizers_limit = tokenizer is not None and longest == tokenizer.max_length
    if is_tokenizers_limit or _is_pile(counts):
        rows = np.unique(rows[lengths == longest])
        summary = f"No row is longer than {longest:,} tokens, the exact length of {counted(rows)}: probably a cut."
        yield Fault("warning", rows, summary, subject.columns("input_ids"), advice="Tokenize again with more room.")


def _is_pile(counts: Array) -> bool:
    """Whether the longest rows crowd at a length that someone would choose.

    >>> _is_pile(np.bincount([9, 30, 32, 32, 32])), _is_pile(np.bincount([9, 30, 33, 33, 33]))
    (True, False)
    """
    longest = len(counts) - 1
    is_round = longest >= SHORTEST_CUT and any(longest % step == 0 for step in ROUND_STEPS)
    just_below = counts[max(longest - JUST_BELOW, 0) : longest].max(initial=1)
    return bool(is_round and counts[longest] >= PILE * just_below)


@rule(
    "too-long-for-model",
    "tokens",
    "error",
    "warning",
    effect="The position embedding has no row for the later tokens, and the step ends in an error.",
    advice="Truncate to the model's length.",
)
def too_long_for_model(subject: Subject) -> Iterator[Fault]:
    """More tokens than the model has usable positions. A warning for rotary positions, which raise nothing."""
    tokenizer, preset = sequences.tokenizer_of(subject), sequences.preset_of(subject)
    if (most := tokenizer.limits.positions) is None:
        raise Skip(f"No config gives a limit for {sequences.model_name(subject)}.")
    if not subject.pretokenized and max(preset.length.max_length, preset.length.max_target_length or 0) <= most:
        return

    def over(part: Part) -> Array:
        too_long = part.ids.lengths > most
        if part.labels is not None:
            too_long |= part.labels.lengths > most
        return too_long

    rows = _in_long_blocks(subject, most) if preset.length.packs else sequences.flagged(subject, over)
    target = preset.length.max_target_length
    shorter = Fix.setting(
        f"Lower the length to {most:,}",
        subject.recipe,
        "preset",
        max_length=min(most, preset.length.max_length),
        max_target_length=target and min(most, target),
    )
    severity: Severity = "error" if tokenizer.limits.is_hard else "warning"
    yield Fault(
        severity,
        rows,
        f"{sequences.model_name(subject)} has {most:,} usable positions, too few for {counted(rows)}.",
        subject.text_columns,
        "drop" if subject.pretokenized else shorter,
        effect="The model runs at positions that it was never trained for." if severity == "warning" else None,
    )


def _in_long_blocks(subject: Subject, most: int) -> Array:
    blocks = sequences.tokens_of(subject).stage.table
    long = pc.greater(pc.list_value_length(blocks["input_ids"]), most)
    return np.unique(pc.list_flatten(blocks[PACKED_ROWS].filter(long)))
