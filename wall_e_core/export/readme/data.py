"""The README's sections about what the export holds. Each is a list of Markdown blocks."""

from collections import Counter
from typing import Any

import pyarrow as pa

from wall_e_core.config.source import ORIGIN
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.export.readme.facts import ReadmeFacts
from wall_e_core.export.readme.markdown import block, literal, plain, table
from wall_e_core.export.readme.survey import quantile
from wall_e_core.presets import Head
from wall_e_core.presets.base import column_names
from wall_e_core.storage import values
from wall_e_core.storage.text import show
from wall_e_core.tokens.ragged import IGNORE

LISTED_CLASSES = 200
EXAMPLE_CHARACTERS = 1200
LOADING = {
    "parquet": 'from datasets import load_dataset\n\ndata = load_dataset("PATH")  # this folder, or its id on the Hub',
    "arrow": 'from datasets import load_from_disk\n\ndata = load_from_disk("PATH/dataset")  # PATH is this folder',
}
BY_SCRIPT = "from load_export import data  # run in this folder"
TOKEN_COLUMNS = {
    "input_ids": "The token ids",
    "attention_mask": "1 for a token, 0 for padding",
    "token_type_ids": "Which text of a pair each token is from",
    "position_ids": "Each token's position in its text",
    "start_positions": "The answer's first token",
    "end_positions": "The answer's last token",
    "seq_lengths": "The lengths of the examples that are packed into the row",
}
TOKEN_LABELS = f"What each token is trained to give; {IGNORE} is not trained"


def loading(facts: ReadmeFacts) -> list[str]:
    if not facts.sizes:
        return []
    blocks = [block(LOADING.get(facts.card["provenance"]["format"], BY_SCRIPT), "python")]
    if facts.preset:
        blocks.append("`load_export.py` also sets up the tokenizer, and shows how to batch the rows.")
    return blocks


def splits(facts: ReadmeFacts) -> list[str]:
    if len(facts.sizes) < 2:
        return []
    total = max(sum(facts.sizes.values()), 1)
    rows: list[list[str | int]] = [[plain(name), size, f"{size / total:.1%}"] for name, size in facts.sizes.items()]
    return [table(["Split", "Rows", "Share"], rows)]


def columns(facts: ReadmeFacts) -> list[str]:
    if facts.schema is None:
        return []
    rows = [[literal(field.name), plain(values.type_name(field)), _meaning(facts, field)] for field in facts.schema]
    if not any(meaning for *_, meaning in rows):
        return [table(["Column", "Type"], [row[:2] for row in rows])]
    return [table(["Column", "Type", "Holds"], rows)]


def _meaning(facts: ReadmeFacts, field: pa.Field) -> str:
    """Empty where only the author knows."""
    if facts.made.sources and field.name == ORIGIN:
        return "The source that the row came from"
    preset = facts.preset
    if preset is None:
        return ""
    for side in preset.task.sides:
        for name, meaning in (TOKEN_COLUMNS | {"labels": TOKEN_LABELS}).items():
            if field.name == f"{side}_{name}":
                return f"{meaning} ({side})"
    if field.name == preset.label_column:
        if values.is_list(field.type) and pa.types.is_integer(field.type.value_type):
            return TOKEN_LABELS
        return "What the model is trained to give"
    for role, chosen in preset.columns.items():
        own = set(column_names(chosen)) - set(TOKEN_COLUMNS)
        if field.name in own or field.name.removeprefix("source_") in own:
            return plain(preset.task.roles[role].about.partition(";")[0])
    return TOKEN_COLUMNS.get(field.name, "")


def classes(facts: ReadmeFacts) -> list[str]:
    by_split = facts.survey.classes
    counts = sum(by_split.values(), Counter[str]())
    if not counts:
        return []
    declared = _class_names(facts)
    names = list(dict.fromkeys([*declared, *(name for name, _ in counts.most_common())]))
    rows: list[list[str | int]] = []
    for number, name in enumerate(names[:LISTED_CLASSES]):
        row: list[str | int] = [plain(hide_secrets(name)), *(by_split[split][name] for split in facts.sizes)]
        if declared:
            row.insert(0, number if number < len(declared) else "")
        rows.append(row)
    header = ["Class", *map(plain, facts.sizes)]
    blocks = [table(["Id", *header] if declared else header, rows)]
    if facts.task and facts.task.head is Head.TOKEN_CLASSIFICATION:
        blocks.insert(0, "The counts are of tags, not of rows.")
    if len(names) > LISTED_CLASSES:
        blocks.append(f"{len(names) - LISTED_CLASSES:,} more classes are not listed.")
    return blocks


def _class_names(facts: ReadmeFacts) -> list[str]:
    if facts.preset:
        return facts.preset.label_names or []
    assert facts.schema is not None
    return values.class_names(facts.schema.field(facts.survey.label)) or []


def token_lengths(facts: ReadmeFacts) -> list[str]:
    rows: list[list[str | int]] = []
    for split, counts in facts.survey.lengths.items():
        if counts:
            tokens = sum(length * count for length, count in counts.items())
            middle = [quantile(counts, 0.5), quantile(counts, 0.95)]
            rows.append([plain(split), counts.total(), tokens, min(counts), *middle, max(counts)])
    if not (rows and facts.made.preset):
        return []
    made = facts.made.preset
    sentences = ["These are the lengths of the inputs as they are stored, without padding."]
    if overlong := made.tokens.sequences_over_length:
        sentences.append(f"Before any was cut, split or dropped, {overlong:,} sequences were over the limit.")
    if made.tokens.trained is not None:
        sentences.append(f"{made.tokens.trained:,} labels are trained on.")
    header = ["Split", "Sequences", "Tokens", "Shortest", "Median", "95th percentile", "Longest"]
    return [table(header, rows), " ".join(sentences)]


def example(facts: ReadmeFacts) -> list[str]:
    """The first row, in words. Its ids are decoded if it holds no text."""
    row = facts.example
    if not row:
        return []
    readable = {name: _named(facts, name, value) for name, value in row.items() if not _is_per_token(facts, value)}
    tokenizer = facts.preset and facts.preset.tokenizer_or_none
    has_text = any(isinstance(row[name], str | list | dict) for name in readable)
    ids = row.get("input_ids")
    if tokenizer and not has_text and ids and all(id_ in range(tokenizer.traits.size) for id_ in ids):
        readable = {"input_ids, decoded": tokenizer.decode(ids), **readable}
    shown = hide_secrets(readable or row)
    lines = [f"{name}:{_in_words(value)}" for name, value in shown.items() if value not in (None, "")]
    return [block("\n".join(lines))]


def _is_per_token(facts: ReadmeFacts, value: Any) -> bool:
    if not (facts.made.preset and isinstance(value, list) and value):
        return False
    return isinstance(value[0], int | float) or _is_per_token(facts, value[0])


def _named(facts: ReadmeFacts, name: str, value: Any) -> Any:
    names = values.class_names(facts.schema.field(name)) if facts.schema and name in facts.schema.names else None
    if names and isinstance(value, int) and 0 <= value < len(names):
        return f"{value} ({names[value]})"
    return value


def _in_words(value: Any) -> str:
    """What follows a column's name. Each turn of a conversation has a line of its own."""
    if isinstance(value, list) and value and all(map(_speaker, value)):
        text = "".join(f"\n  {_speaker(turn)}: {_indented(_said(turn))}" for turn in value)
    else:
        text = f" {_indented(show(value))}"
    if len(text) > EXAMPLE_CHARACTERS:
        return text[:EXAMPLE_CHARACTERS] + " […]"
    return text


def _speaker(turn: Any) -> Any:
    return isinstance(turn, dict) and (turn.get("role") or turn.get("from"))


def _said(turn: dict[str, Any]) -> str:
    return " ".join(show(part) for key, part in turn.items() if part and key not in ("role", "from"))


def _indented(text: str) -> str:
    return "\n    ".join(text.splitlines())
