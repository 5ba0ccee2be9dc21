"""Rules about special tokens and chat templates."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from wall_e_core.checks import sequences
from wall_e_core.checks.rule import Fault, Severity, Skip, counted, listed, rule, tallied
from wall_e_core.checks.rules.loss import end_ids
from wall_e_core.checks.rules.text import matching
from wall_e_core.checks.sequences import Part
from wall_e_core.checks.subject import Subject
from wall_e_core.errors import WallEError
from wall_e_core.presets import Head
from wall_e_core.presets.conversational import Conversational
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, Array, gather
from wall_e_core.storage.text import strings_in
from wall_e_core.tokens.chat import Templates
from wall_e_core.tokens.messages import BadConversation
from wall_e_core.tokens.ragged import Ragged
from wall_e_core.tokens.tokenizer import Tokenizer

QUOTED_ROWS = 100

# Words that no template holds by itself.
QUESTION, ANSWER = "Whither", "Thither"


@rule(
    "double-special-token",
    "tokens",
    "warning",
    effect="The model is trained on a frame that it never meets in use, which costs quality and raises nothing.",
    advice="Tokenize rendered text with add_special_tokens=False, or take the tokens out of the text.",
)
def double_special_token(subject: Subject) -> Iterator[Fault]:
    """A sequence that opens or closes with the same special token twice."""
    tokenizer = sequences.tokenizer_of(subject)
    eos, pad = tokenizer.traits.eos_token_id, sequences.preset_of(subject).padding_tokenizer().pad_token_id
    may_repeat = {tokenizer.unknown_id, tokenizer.traits.mask_token_id}
    if pad != eos:
        may_repeat.add(pad)
    specials = list(tokenizer.special_ids - may_repeat)
    doubled_ids = set[int]()

    def at_either_end(ids: Ragged, begin: Array, end: Array, *, has_mask: bool) -> Array:
        hits = np.zeros(len(ids), bool)
        for edge, inwards in ((begin, 1), (end - 1, -1)):
            first, second, third = (Part.at(ids, edge + inwards * i) for i in range(3))
            twice = (first == second) & np.isin(first, specials)
            if not has_mask:
                # With no mask to tell, a run of EOS may be padding.
                is_unpadded = ids.lengths.min() < ids.lengths.max()
                twice &= (first != pad) | ((third != pad) & is_unpadded)
            doubled_ids.update(first[twice].tolist())
            hits |= twice
        return hits

    def doubled(part: Part) -> Array:
        hits = at_either_end(part.ids, part.begin, part.end, has_mask=part.mask is not None)
        if subject.head is Head.SEQ2SEQ_LM and (labels := part.labels) is not None:
            end = labels.count((labels.values >= 0) & ((labels.values != pad) | (pad == eos)))
            hits |= at_either_end(labels, np.zeros_like(end), end, has_mask=False)
        # An empty text between BOS and an equal EOS is another fault.
        return hits & (part.end - part.begin > 2)

    rows = sequences.flagged(subject, doubled)
    pieces = tokenizer.pieces(sorted(doubled_ids))
    summary = f"{listed(pieces)} comes twice in a row at the start or end of {counted(rows)}."
    yield Fault("warning", rows, summary, subject.text_columns, marks=_any_of(pieces) or None)


def _any_of(pieces: list[str]) -> str:
    """A pattern that Python and RE2 read alike."""
    return "|".join(
        re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", piece) for piece in sorted(pieces, key=len, reverse=True)
    )


@rule(
    "special-token-in-text",
    "tokens",
    "error",
    "warning",
    effect="The string becomes a control token, so the model sees a turn or a text end where it does not.",
    advice="Remove or escape the string, unless you put it there on purpose.",
)
def special_token_in_text(subject: Subject) -> Iterator[Fault]:
    """A special token spelt out in the text. An error if it ends a turn in the middle of a conversation."""
    tokenizer, preset = sequences.tokenizer_of(subject), sequences.preset_of(subject)
    if subject.pretokenized:
        yield from _surplus_specials(subject, tokenizer)
        return
    pieces = [piece for piece in tokenizer.pieces(sorted(tokenizer.special_ids)) if piece.strip()]
    if not pieces or tokenizer.traits.split_special_tokens:
        return
    unreported = np.ones(len(subject.rows), bool)
    if isinstance(preset, Conversational) and preset.template is not None:
        yield from _spelt_out(subject, "error", tokenizer.pieces(end_ids(preset)), unreported)
    yield from _spelt_out(subject, "warning", pieces, unreported)


def _spelt_out(subject: Subject, severity: Severity, pieces: list[str], unreported: Array) -> Iterator[Fault]:
    """The `unreported` rows whose text holds one of `pieces`. They are taken out of that mask."""
    if not pieces:
        return
    pattern = _any_of(pieces)
    holds = partial(matching, pattern=pattern)
    hits = {name: subject.scan_column(name, holds) & unreported for name in subject.text_columns}
    columns = tuple(name for name, mask in hits.items() if mask.any())
    if not columns:
        return
    at = np.flatnonzero(np.logical_or.reduce(list(hits.values())))
    unreported[at] = False
    sample = gather(subject.table, at[:QUOTED_ROWS])
    cells = [values.to_values(values.column(sample, name)) for name in columns]
    spelt = dict.fromkeys(piece for text in strings_in(cells) for piece in re.findall(pattern, text))
    summary = f"The text of {counted(at)} spells out {listed(spelt)}."
    yield Fault(severity, subject.rows[at], summary, columns, "drop", marks=pattern)


def assistant_turn(tokenizer: Tokenizer, content: str) -> list[int]:
    """The ids of one turn, from its header on, as the tokenizer's template writes it; empty if that cannot be told."""
    question, turn = _exchange(tokenizer, content)
    opening, _, closing = _exchange(tokenizer, ANSWER)[1].partition(ANSWER)
    if not opening.strip():
        # Mistral's templates, and LLaMA-Factory's, write the header at the end of the user's turn.
        header = question.rpartition(QUESTION)[2].removeprefix(closing).lstrip()
        if not (header and turn):
            return []
        turn = header + turn
    return _ids(tokenizer, turn)


def _exchange(tokenizer: Tokenizer, content: str) -> tuple[str, str]:
    """The text of a question, and what an answer adds to it. Both are empty if that cannot be told."""
    asked = [{"role": "user", "content": QUESTION}]
    try:
        if not (templates := Templates.of(tokenizer)) or tokenizer.pipeline is None:
            return "", ""
        template = templates.default
        before, whole = template.render(asked), template.render([*asked, {"role": "assistant", "content": content}])
    except (WallEError, BadConversation):
        return "", ""
    if not whole.startswith(before):
        return "", ""
    return before, whole.removeprefix(before)


def _ids(tokenizer: Tokenizer, turn: str) -> list[int]:
    if not turn:
        return []
    ((ids, _),) = tokenizer.encode_with_offsets([turn.rstrip()])
    return ids


def _surplus_specials(subject: Subject, tokenizer: Tokenizer) -> Iterator[Fault]:
    """The text is gone, but a string inside it leaves more special tokens than the frame accounts for."""
    marks = [id_ for id_ in _ids(tokenizer, _exchange(tokenizer, "b")[1]) if id_ in tokenizer.special_ids]
    cls, sep = tokenizer.traits.cls_token_id, tokenizer.traits.sep_token_id
    severity: Severity = "warning"

    def count(part: Part, id_: int) -> Array:
        """Leaving out padding, and a doubled token at either end, which has its own rule."""
        ids, edges = part.ids, ((part.begin, 1), (part.end - 1, -1))
        doubled = sum((part.at(ids, at) == id_) & (part.at(ids, at + step) == id_) for at, step in edges)
        real = ids.window(part.begin, part.end - part.begin)
        return real.count(real.values == id_) - doubled

    if subject.head is Head.CAUSAL_LM and len(set(marks)) > 1:

        def unbalanced(part: Part) -> Array:
            opened = count(part, marks[0])
            # A packed block may begin in the middle of a turn, and with no mask a run of end tokens may be padding.
            whole = (part.at(part.ids, part.begin) == marks[0]) | (part.at(part.ids, part.begin + 1) == marks[0])
            padded = (part.at(part.ids, part.end - 3) == marks[-1]) & (part.at(part.ids, part.end - 1) == marks[-1])
            return whole & ~padded & (count(part, marks[-1]) > opened)  # type: ignore[no-any-return]

        rows, severity = sequences.flagged(subject, unbalanced), "error"
        summary = f"{tokenizer.pieces(marks)[-1]} closes more turns than were opened in {counted(rows)}."
    elif cls is not None and sep is not None and not subject.predicts_tokens:
        most = sum(group.count(sep) for group in tokenizer.frame(2).specials)
        rows = sequences.flagged(subject, lambda part: (count(part, cls) > 1) | (count(part, sep) > most))
        summary = (
            f"There are more of {listed(tokenizer.pieces([cls, sep]))} than a pair of texts has in {counted(rows)}."
        )
    else:
        raise Skip("Without the text, a special token inside it cannot be told from one that was added.")
    yield Fault(severity, rows, summary, subject.columns("input_ids"), "drop")


@rule(
    "template-drops-content",
    "tokens",
    "warning",
    "error",
    effect="What the template leaves out is never seen; a lost tool call teaches the model to answer with nothing.",
    advice="Choose a tokenizer, or supply a template, that can write tools and everything else in these turns.",
)
def template_drops_content(subject: Subject) -> Iterator[Fault]:
    """Tool calls, tool lists or other parts that the chat template cannot write. An error if tokens made elsewhere
    hold an empty assistant turn."""
    tokenizer = sequences.tokenizer_of(subject)
    if subject.conversational:
        entries = subject.ledger("template-drops-content")
        entries = entries.group_by([ROW, "code", "reason"], use_threads=False).aggregate([])
        summary = tallied(entries)
        effect = "What can be kept is written as plain text, in a form that the model has not met before."
        yield Fault("warning", np.asarray(entries[ROW]), summary, subject.text_columns, effect=effect)
        return
    if not (subject.pretokenized and subject.head is Head.CAUSAL_LM and (empty := assistant_turn(tokenizer, ""))):
        raise Skip("No chat template is in use.")

    def has_empty_turn(part: Part) -> Array:
        owners = part.ids.owners()[sequences.occurrences(part.ids, empty)]
        return np.isin(np.arange(len(part.ids)), owners)

    rows = sequences.flagged(subject, has_empty_turn)
    summary = f"An assistant turn is empty in {counted(rows)}, as when a template cannot write a tool call."
    yield Fault("error", rows, summary, subject.columns("input_ids"), "drop")
