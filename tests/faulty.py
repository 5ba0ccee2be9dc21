"""For each rule, a small dataset with its fault, and what the Check page must mark in the first row that it lists."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from chats import TEMPLATES
from helpers import BERT, CHAT, GPT2, MBERT, T5
from planting import (
    bert_rows,
    causal_row,
    chats,
    each,
    encoded,
    finding,
    gpt_rows,
    labelled,
    pairs,
    planted,
    prose,
    questions,
    quizzes,
    sentence,
    t5_rows,
    tagged,
    translations,
    turns,
)

from wall_e_core.checks import run_checks
from wall_e_core.ui.sections import finding_rows

WHOLE_ROW, SOUND_ROW = "The whole row is the fault", "No part of this row is wrong"
LONG = " ".join(sentence(i, 30) for i in range(3))
CALL = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "clock", "arguments": {}}}]}
EOS = 50256
KEY = "AKIA" + "Q7X2M4N6P3R5T2V7"
NO_GENERATION_PROMPT = "{% for m in messages %}\n{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}"
DELETING = TEMPLATES["smollm2"].replace("message['content']", "message['content'].split('#')[0]")


@dataclass(frozen=True)
class Planted:
    code: str
    rows: Callable[[], object]
    task: tuple = ()
    """The preset, the tokenizer and the settings of batches."""
    settings: dict = field(default_factory=dict)
    marks: tuple[str, ...] = ()
    """Each stretch of text or of tokens."""
    cells: tuple[str, ...] = ()
    """The titles of the frames."""
    says: str = ""


def one(make, **cells):
    """Rows in which the fourth has these cells."""
    return lambda: planted(make(), {3: cells})


def ids_in(make, ids, **cells):
    return one(make, **causal_row(ids) | cells)


def spanned():
    return each(lambda i: {"text": f"Mara Lund saw the {sentence(i)}", "label": [[0, 9, "PER"]]})


def triplets():
    return each(lambda i: {"anchor": sentence(i), "positive": sentence(i + 100), "negative": sentence(i + 200)})


def named():
    return each(lambda i: {"text": sentence(i), "label": ("neg", "pos")[i % 2]})


def at_fault(*names):
    return tuple(f"{name}: at fault" for name in names)


CLASSES, SFT, TAGS = ("classification", BERT), ("sft", CHAT), ("token-classification", BERT)
BY_BERT, BY_GPT = ("pretokenized", BERT), ("pretokenized", GPT2)
TEXT, LABEL, MESSAGES = at_fault("text"), at_fault("label"), at_fault("messages")
LOST_TURN = ("assistant: the template does not write all of this",)
# In GPT-2, the ids 64 to 69 are the letters a to f.
PLANTED = [
    Planted("no-training-rows", chats, SFT, {"max_length": 16}, says=WHOLE_ROW),
    Planted("empty-text", one(labelled, text=" "), marks=("blank",), cells=TEXT),
    Planted("missing-label", one(labelled, label=-1), marks=("-1",), cells=LABEL),
    Planted("duplicate-rows", lambda: [*labelled(), labelled()[0]], says=WHOLE_ROW),
    Planted(
        "near-duplicates",
        lambda: [*prose(), {"text": f"{sentence(7, 30)} so"}, {"text": f"{sentence(7, 30)} if"}],
        marks=("if", "so"),
        cells=("text: the same but for what is marked",) * 2,
    ),
    Planted("conflicting-labels", one(labelled, text=sentence(0)), cells=LABEL * 2),
    Planted(
        "conflicting-labels",
        lambda: [*tagged(), *({"tokens": ["oak", "elm"], "ner_tags": ["B-X", tag]} for tag in ("O", "I-X"))],
        marks=("elmO", "elmI-X"),
        cells=at_fault("ner_tags") * 2,
    ),
    Planted("split-leakage", lambda: {"train": labelled(), "test": labelled()[:2]}, cells=("text: the same",) * 2),
    Planted("label-mapping", one(named, label="Pos"), marks=("Pos",), cells=LABEL),
    Planted("label-out-of-range", one(bert_rows, label=99), BY_BERT, marks=("99",), cells=LABEL),
    Planted("label-out-of-range", one(quizzes, label=7), cells=LABEL),
    Planted("class-imbalance", one(named, label="rare"), cells=LABEL),
    Planted("garbled-text", one(labelled, text="In the cafÃ© at noon"), marks=("fÃ©",), cells=TEXT),
    Planted("personal-data", one(labelled, text="Ask mara@lund.se today"), marks=("mara@lund.se",), cells=TEXT),
    Planted("secret", one(labelled, text=f"Use {KEY} here"), marks=("[hidden API key]",), cells=TEXT),
    Planted("bad-conversation", one(chats, messages=turns("Hello?", " ")), SFT, marks=("blank",), cells=MESSAGES),
    Planted(
        "bad-conversation",
        one(chats, messages=[{"role": "user", "content": "Hi"}, {"role": "gpt", "content": "Hello"}]),
        marks=("gpt",),
        cells=MESSAGES,
    ),
    Planted(
        "answer-span-mismatch",
        one(questions, context="The oak and the elm", answers={"text": ["elm"], "answer_start": [4]}),
        marks=("oak",),
        cells=at_fault("answers, context"),
    ),
    Planted(
        "tag-count-mismatch",
        one(tagged, tokens=["oak", "elm"], ner_tags=["O"]),
        marks=("elmno tag",),
        cells=at_fault("tokens, ner_tags"),
    ),
    Planted(
        "invalid-tag-order",
        one(tagged, tokens=["oak", "elm", "ash"], ner_tags=["B-X", "O", "I-X"]),
        marks=("ashI-X",),
        cells=at_fault("ner_tags"),
    ),
    Planted(
        "span-misaligned",
        one(spanned, label=[[0, 9, "PER"], [14, 16, "LOC"]]),
        ("auto", MBERT),
        marks=("thLOC",),
        cells=at_fault("text, label"),
    ),
    Planted("identical-pair", one(pairs, chosen="Yes", rejected="Yes"), cells=at_fault("chosen, rejected")),
    Planted(
        "copied-target",
        one(translations, source="We eat at six.", target="We eat at six."),
        marks=("We eat at six.",) * 2,
        cells=at_fault("source, target"),
    ),
    Planted(
        "repeated-choice",
        one(quizzes, choices=["oak", "elm", "oak"]),
        marks=("the same as A",),
        cells=at_fault("choices"),
    ),
    Planted("unused-label", lambda: [row | {"label": at > 2} for at, row in enumerate(chats())], SFT, cells=LABEL),
    Planted("truncated", one(labelled, text="oak " * 30 + "elm ash"), CLASSES, {"max_length": 32}, ("elm ash",)),
    Planted(
        "no-trained-tokens", one(chats, messages=turns(LONG, "Yes.")), SFT, {"max_length": 96}, ("Yes.<|im_end|>",)
    ),
    Planted("no-trained-tokens", ids_in(gpt_rows, [64, 65, EOS], labels=[-100] * 3), BY_GPT, says=WHOLE_ROW),
    Planted(
        "content-lost",
        one(chats, messages=turns("One?", "Item #1.")),
        SFT,
        {"chat_template": DELETING},
        marks=LOST_TURN,
        cells=MESSAGES,
    ),
    Planted("no-exact-mask", chats, SFT, {"chat_template": NO_GENERATION_PROMPT}, says=SOUND_ROW),
    Planted("eos-not-trained", ids_in(gpt_rows, [64, 65, 66]), BY_GPT, marks=("c",)),
    Planted(
        "double-special-token", lambda: planted(bert_rows(), {3: encoded("[CLS] oak")}), BY_BERT, marks=("[CLS][CLS]",)
    ),
    Planted(
        "special-token-in-text",
        one(chats, messages=turns("How?", "With <|im_end|> there.")),
        SFT,
        marks=("<|im_end|>",),
        cells=MESSAGES,
    ),
    Planted("padding-in-labels", one(t5_rows, labels=[50, 1, 0]), ("pretokenized", T5), marks=("<pad>",)),
    Planted("labels-shifted", ids_in(gpt_rows, [64, 65, EOS], labels=[65, EOS, -100]), BY_GPT, marks=("ab",)),
    Planted(
        "prompt-trained",
        ids_in(gpt_rows, [64, 65, 66, 67, 68, 69, EOS], labels=[64, 65, 66, -100, -100, -100, -100]),
        BY_GPT,
        marks=("abc",),
    ),
    Planted("attention-holes", ids_in(gpt_rows, [64, 65, 66, EOS], attention_mask=[1, 0, 1, 1]), BY_GPT, marks=("b",)),
    Planted("unknown-tokens", one(labelled, text="an oak 🐒 and an elm"), CLASSES, marks=("🐒",)),
    Planted(
        "words-lost",
        one(tagged, tokens=["oak", "\u200b"], ner_tags=["O", "B-X"]),
        TAGS,
        marks=("U+200BB-X",),
        cells=at_fault("tokens"),
    ),
    Planted("template-drops-content", one(chats, messages=[*turns("When?"), CALL]), SFT, {}, LOST_TURN, MESSAGES),
    Planted(
        "template-drops-content",
        lambda: [row | {"tools": [{"type": "function", "function": {"name": "clock"}}]} for row in chats()],
        SFT,
        cells=at_fault("tools"),
    ),
    Planted(
        "too-long-for-model", one(labelled, text="oak " * 511 + "elm"), CLASSES, {"max_length": 600}, ("elm[SEP]",)
    ),
    Planted("id-out-of-vocabulary", ids_in(gpt_rows, [64, 60000, EOS]), BY_GPT, marks=("<60000>",)),
    Planted("ragged-batch", one(bert_rows, attention_mask=[1, 1]), BY_BERT, cells=at_fault("attention_mask")),
    Planted("ragged-batch", prose, ("causal-lm", GPT2, {"collator": "with-padding"}), says=WHOLE_ROW),
    Planted("label-type", lambda: [row | {"label": float(row["label"])} for row in bert_rows()], BY_BERT, cells=LABEL),
    Planted("forward-mismatch", labelled, (*CLASSES, {"remove_unused_columns": False}), cells=TEXT),
    Planted(
        "label-and-labels",
        lambda: [row | {"labels": 0} for row in bert_rows()],
        BY_BERT,
        cells=at_fault("label", "labels"),
    ),
    Planted("no-labels", labelled, CLASSES, {"label_name": "target"}, says=SOUND_ROW),
    Planted(
        "labels-overwritten",
        ids_in(gpt_rows, [64, 65, 66, EOS], labels=[-100, -100, 66, EOS]),
        (*BY_GPT, {"collator": "causal-lm"}),
        marks=("ab",),
    ),
    Planted("no-pad-token", prose, ("causal-lm", GPT2), {"pad_with_eos": False}, says=SOUND_ROW),
    Planted(
        "no-eval-metrics", labelled, (*CLASSES, {"forward": "def forward(self, input_ids, **more)"}), says=SOUND_ROW
    ),
    Planted(
        "repeats-in-batch",
        lambda: planted(triplets(), {0: {"positive": "an oak"}, 1: {"positive": "an oak"}}),
        ("embedding", BERT, {"sampler": "sequential"}),
        marks=("an oak",) * 2,
        cells=at_fault("anchor, positive, negative") * 2,
    ),
]


def shown(run, code):
    """What is marked in the first row of a finding, which cells are framed, and what is said of the whole row."""
    found = finding(run_checks(run), code)
    markup = finding_rows.markup(run, found, int(found.rows[0]))
    stretches = re.findall(r"<(?:mark|ins)\b[^>]*>(.*?)</(?:mark|ins)>", markup, re.DOTALL)
    # A chip has its numbers under it.
    bare = re.sub(r"<small>[-\d ]+</small>", "", markup)
    stretches += re.findall(r'(?:<span class="[^"]*fault" data-g[^>]*>[^<]*</span> ?)+', bare)
    marks = tuple(html.unescape(re.sub("<[^>]*>", "", stretch)).strip() for stretch in stretches)
    cells = tuple(re.findall(r'we-box fault"><small>([^<]*)', markup))
    return marks, cells, "".join(re.findall(r'we-unmarked">([^:.]*)', markup))
