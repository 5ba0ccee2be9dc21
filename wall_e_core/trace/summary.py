"""A trace in words, for the terminal and the pages."""

import itertools

from wall_e_core.explore.tokens import Token, view_row
from wall_e_core.pipeline import Run
from wall_e_core.presets import Head
from wall_e_core.storage import values
from wall_e_core.tokens.ragged import IGNORE
from wall_e_core.trace.folder import Manifest

OPEN, CLOSE = "⟦", "⟧"
# Of a long run of trained or untrained tokens, only this many at each end are shown.
EDGE_TOKENS = 40
SHOWN_RUNS = 12


def described(manifest: Manifest) -> dict[str, str]:
    train, model = manifest.splits[0], manifest.model
    lines = {
        "Command": " ".join(dict.fromkeys(filter(None, [manifest.program, manifest.script]))),
        "Trainer": manifest.trainer or "a plain DataLoader loop",
    }
    if model:
        lines["Model"] = model.name
        if model.name != model.forward.owner:
            lines["Model"] += f", as {model.forward.owner}"
        if model.is_shrunken:
            lines["Model"] += " (a shrunken one stood in)"
    lines["Tokenizer"] = manifest.tokenizer or "none was found"
    size = f"{train.batch_size:,} rows" if train.batch_size else "varying size"
    lines["Batches"] = f"{size}, from {train.sampler or 'a stream'} and {train.collator}"
    lines["Libraries"] = ", ".join(f"{name} {version}" for name, version in manifest.versions.items())
    return {label: text for label, text in lines.items() if text}


def about_sequences(manifest: Manifest) -> str | None:
    """The token view joins a row's sequences, which is not how the model gets these."""
    if manifest.has_pairs:
        return "The chosen sequence is shown first, then the rejected one. The model gets each by itself."
    if manifest.head is Head.MULTIPLE_CHOICE:
        return "The choices are shown one after another. The model gets each by itself."
    return None


def marked_row(run: Run, row: int) -> list[str]:
    """Each sequence of a source row as text, with its trained tokens in brackets, and then its label."""
    preset, table = run.preset, run.source_rows([row])
    lines = []
    for sequence in view_row(preset, table).sequences:
        tokens = sequence.tokens
        texts = _texts(run, tokens)
        is_trained = [token.label not in (None, IGNORE) for token in tokens]
        if preset.task.head.shifts_labels:
            is_trained[:1] = [False]
        lines.append(f"{sequence.name}: {marked(texts, is_trained)}")
    label = preset.label_column
    if label in table.column_names and not (preset.task.head.predicts_tokens or preset.task.head.labels_each_token):
        lines.append(f"{label}: {values.to_values(table[label])[0]}")
    return lines


def _texts(run: Run, tokens: list[Token]) -> list[str]:
    """Byte-level tokens carry their own spaces. Any others are set apart."""
    tokenizer = run.preset.tokenizer_or_none
    if tokenizer and tokenizer.is_byte_level:
        return [token.text.replace("\n", "↵") for token in tokens]
    return [f"{token.piece} ".replace("\n", "↵") for token in tokens]


def marked(texts: list[str], is_trained: list[bool]) -> str:
    """
    >>> marked(["Hi", "!", " Yes", "."], [False, False, True, True])
    'Hi!⟦ Yes.⟧'
    """
    runs = []
    for trained, pairs in itertools.groupby(zip(texts, is_trained, strict=True), key=lambda pair: pair[1]):
        own = [text for text, _ in pairs]
        if len(own) > 3 * EDGE_TOKENS:
            own[EDGE_TOKENS:-EDGE_TOKENS] = [f" … {len(own) - 2 * EDGE_TOKENS:,} tokens … "]
        runs.append(f"{OPEN}{''.join(own)}{CLOSE}" if trained else "".join(own))
    if len(runs) > SHOWN_RUNS:
        runs[SHOWN_RUNS // 2 : -SHOWN_RUNS // 2] = [" … "]
    return "".join(runs)
