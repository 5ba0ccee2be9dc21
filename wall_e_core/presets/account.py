"""The account of chat data: what the assistant wrote, and how much of that is trained."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from wall_e_core.presets.examples import Examples
from wall_e_core.presets.sequence import Sequences
from wall_e_core.storage.tables import Array
from wall_e_core.tokens.chat import Example, Masked, PartKind
from wall_e_core.tokens.chat.layout import Difference, ExampleLayout
from wall_e_core.tokens.chat.marks import kinds_written
from wall_e_core.tokens.messages import Message
from wall_e_core.tokens.tokenizer import Tokenizer

NAMES = {
    PartKind.ANSWER: "answers",
    PartKind.REASONING: "reasoning blocks",
    PartKind.CALL: "tool calls",
    PartKind.STOP: "stop tokens",
}
SCHEMA = pa.schema({"figure": pa.string(), "of": pa.string(), "beside": pa.string(), "count": pa.int64()})


@dataclass
class ChatAccount:
    """Counts, so that the accounts of shards add up."""

    present: Counter[PartKind] = field(default_factory=Counter)
    """In every row that could be read as a conversation. Each assistant turn calls for one stop token."""
    trained: Counter[PartKind] = field(default_factory=Counter)
    """Whole, and after any cut."""
    differences: Counter[Difference] = field(default_factory=Counter)
    """For each, the trained turns that have it."""
    split_rows: int = 0
    """Rows that became several examples."""
    split_examples: int = 0
    repeated_tokens: int = 0
    """In the examples that such rows have beside their last."""
    tokens: int = 0

    def lines(self) -> list[str]:
        """
        >>> present = Counter({PartKind.CALL: 211, PartKind.ANSWER: 4})
        >>> ChatAccount(present, trained=present - Counter([PartKind.ANSWER])).lines()
        ['3 of 4 answers', '211 of 211 tool calls']
        """
        kinds = [kind for kind in NAMES if self.present[kind]]
        return [f"{self.trained[kind]:,} of {self.present[kind]:,} {NAMES[kind]}" for kind in kinds]

    def to_table(self) -> pa.Table:
        rows = [("present", kind.value, "", count) for kind, count in self.present.items()]
        rows += [("trained", kind.value, "", count) for kind, count in self.trained.items()]
        rows += [("difference", each.prompt, each.training, count) for each, count in self.differences.items()]
        for name in ("split_rows", "split_examples", "repeated_tokens", "tokens"):
            rows.append((name, "", "", getattr(self, name)))
        return pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in rows], SCHEMA)

    @staticmethod
    def from_table(table: pa.Table) -> "ChatAccount":
        account = ChatAccount()
        for row in table.to_pylist():
            figure, count = row["figure"], row["count"]
            if figure == "difference":
                account.differences[Difference(row["of"], row["beside"])] += count
            elif figure in ("present", "trained"):
                getattr(account, figure)[PartKind(row["of"])] += count
            else:
                setattr(account, figure, getattr(account, figure) + count)
        return account


@dataclass
class ChatExamples(Examples):
    made: list[list[Example | None]] = field(default_factory=list)
    """For each of `sequences`, what its texts came from; None for a row that failed."""
    present: Counter[tuple[PartKind, ...]] = field(default_factory=Counter)
    """How many conversations hold each list of things."""


def written_in(messages: list[Message], masked: Masked | None) -> tuple[PartKind, ...]:
    return masked.present if masked else kinds_written(messages)


def account_of(examples: ChatExamples, kept: Array, tokenizer: Tokenizer, side: str) -> ChatAccount:
    """`kept` says which examples are trained on, and `side` where long ones are cut."""
    account = ChatAccount()
    for kinds, count in examples.present.items():
        for kind in kinds:
            account.present[kind] += count
    for sequences, made in zip(examples.sequences, examples.made, strict=True):
        _add_trained(account, sequences, made, kept=kept, tokenizer=tokenizer, side=side)
        lengths = np.minimum(sequences.lengths, sequences.limit)[kept]
        account.tokens += int(lengths.sum())
        if examples.rows is not None:
            _add_splits(account, examples.rows[kept], lengths)
    return account


def _add_trained(
    account: ChatAccount,
    sequences: Sequences,
    made: list[Example | None],
    *,
    kept: Array,
    tokenizer: Tokenizer,
    side: str,
) -> None:
    is_cut = sequences.lengths > sequences.limit
    starts, counts = sequences.kept(side)[0]
    # Most examples share a few layouts, so those that are whole are counted by layout.
    layouts = Counter[ExampleLayout]()
    for index in np.flatnonzero(kept).tolist():
        example = made[index]
        assert example
        if not is_cut[index]:
            layouts[example.layout] += 1
            continue
        first, last = tokenizer.covered(example.text, int(starts[index]), int(starts[index] + counts[index]) - 1)
        account.trained.update(each.kind for each in example.written if first <= each.span[0] and each.span[1] <= last)
        account.differences.update(example.layout.differences)
    for layout, count in layouts.items():
        for kind, _, _ in layout.written:
            account.trained[kind] += count
        for difference in layout.differences:
            account.differences[difference] += count


def _add_splits(account: ChatAccount, rows: Array, lengths: Array) -> None:
    """A row's examples stand together, and its last holds the whole conversation."""
    has_later = np.append(rows[1:] == rows[:-1], False)[: len(rows)]
    account.split_rows += len(np.unique(rows[has_later]))
    account.split_examples += int(np.isin(rows, rows[has_later]).sum())
    account.repeated_tokens += int(lengths[has_later].sum())
