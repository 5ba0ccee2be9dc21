"""Rules about sequences that are cut, or should have been."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import sequences
from wall_e_core.checks.rule import Found, Severity, Skip, counted, rule, share
from wall_e_core.checks.sequences import Part
from wall_e_core.checks.subject import Subject
from wall_e_core.explore.length_planner import Planner
from wall_e_core.storage.tables import PACKED_ROWS, Array
from wall_e_core.tokens import limits


def longer(subject: Subject) -> Fix | None:
    """The length that holds every row whole, if the model can take it."""
    preset, lengths = subject.run.preset, subject.run.tokens.lengths
    if subject.foreign or not len(lengths):
        return None
    longest = pc.max(lengths["length"]).as_py()
    if not preset.length.max_length < longest and not preset.length.max_target_length:
        return None
    if longest > (limits.positions(preset.tokenizer) or preset.tokenizer.max_length or longest):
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
    advice="Raise max_length, cut from the other side, or drop the long rows.",
)
def truncated(subject: Subject) -> Iterator[Found]:
    """An input or an answer that is cut. In data tokenized elsewhere: rows that pile up at a round length."""
    preset = sequences.preset_of(subject)
    if subject.foreign:
        yield from _piled_up(subject)
    if subject.foreign or preset.length.packs or preset.length.windows:
        return
    lengths, fix = subject.run.tokens.lengths, longer(subject)
    parts = ["source", "target"] if subject.task == "seq2seq" else [None]
    for part, limit in zip(parts, (preset.length.max_length, preset.length.target_limit), strict=False):
        if not len(lengths) or pc.max(lengths["length"]).as_py() <= limit:
            continue
        planner = Planner(lengths, preset, part)
        plan = planner.plan(limit)
        rows = np.unique(plan.rows_cut)
        summary = f"The {part or 'input'} is over {limit:,} tokens in {counted(rows)};"
        summary += f" the longest has {planner.lengths.max():,}."
        summary += f" That costs {counted(plan.tokens_lost, 'token')}, {share(plan.tokens_lost, planner.tokens)} of all"
        answers = subject.task in ("sft", "preference", "token-classification")
        summary += f", and {plan.trained_lost:,} of them would have been trained on." if answers else "."
        yield Found("warning", rows, summary, subject.columns(part) if part else subject.text_columns, fix)


def _piled_up(subject: Subject) -> Iterator[Found]:
    parts = [(part.rows, part.end - part.begin) for part in sequences.parts(subject)]
    rows, lengths = (np.concatenate(column) for column in zip(*parts, strict=True))
    most = int(lengths.max())
    counts = np.bincount(lengths)
    below = counts[max(most - 4, 0) : most].max(initial=0)
    tokenizer = subject.run.preset.tokenizer_or_none
    piled = counts[most] >= max(3, 3 * below) and most >= 16 and (most % 8 == 0 or most % 10 == 0)
    # Blocks of packed text all have one length by design.
    packed = (subject.head or "").endswith("LM") and counts[most] >= len(lengths) - len(subject.splits)
    if not packed and (piled or (tokenizer and most == tokenizer.max_length)):
        rows = np.unique(rows[lengths == most])
        summary = f"No row is longer than {most:,} tokens, and {counted(rows)} stop exactly there: probably a cut."
        yield Found("warning", rows, summary, subject.columns("input_ids"), advice="Tokenize again with more room.")


@rule(
    "too-long-for-model",
    "tokens",
    "error",
    "warning",
    effect="The position embedding has no row for the later tokens, and the step ends in an error.",
    advice="Truncate to the model's length.",
)
def too_long_for_model(subject: Subject) -> Iterator[Found]:
    """More tokens than the model has usable positions. A warning for rotary positions, which raise nothing."""
    tokenizer, preset = sequences.tokenizer_of(subject), subject.run.preset
    if (most := limits.positions(tokenizer)) is None:
        raise Skip(f"No config gives a limit for {tokenizer.name}.")
    if not subject.foreign and max(preset.length.max_length, preset.length.max_target_length or 0) <= most:
        return

    def over(part: Part) -> Array:
        return np.maximum(part.ids.lengths, 0 if part.labels is None else part.labels.lengths) > most

    rows = _in_long_blocks(subject, most) if preset.length.packs else sequences.flagged(subject, over)
    target = preset.length.max_target_length
    shorter = Fix.setting(
        f"Lower the length to {most:,}",
        subject.recipe,
        "preset",
        max_length=min(most, preset.length.max_length),
        max_target_length=target and min(most, target),
    )
    severity: Severity = "error" if limits.is_hard_limit(tokenizer) else "warning"
    yield Found(
        severity,
        rows,
        f"{tokenizer.name} has {most:,} usable positions, too few for {counted(rows)}.",
        subject.text_columns,
        "drop" if subject.foreign else shorter,
        effect="The model runs at positions that it was never trained for." if severity == "warning" else None,
    )


def _in_long_blocks(subject: Subject, most: int) -> Array:
    blocks = subject.run.tokens.table
    long = pc.greater(pc.list_value_length(blocks["input_ids"]), most)
    return np.unique(pc.list_flatten(blocks[PACKED_ROWS].filter(long)))
