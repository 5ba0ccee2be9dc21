"""The layouts of well-known datasets, filled with made-up rows."""

import dataclasses
import random

import pyarrow as pa
import pytest
from helpers import recipe_for
from hub_standin import hub  # noqa: F401

from wall_e_core import presets, profiling, suggestion
from wall_e_core.pipeline import Run
from wall_e_core.storage.rows import rows_to_table
from wall_e_core.tokens import loading

SENTENCE = "the a river of stone and light it is that we walked to town with bread for you"
WORDS = SENTENCE.split()


def row_of(layout, draw):
    def text(count=12):
        return " ".join(draw.choices(WORDS, k=count))

    passage = text(60)
    makers = {
        "text": text,
        "long": lambda: passage,
        "span": lambda: passage[20:45],
        "word": lambda: draw.choice(WORDS) + str(draw.randrange(9999)),
        "id": lambda: draw.randrange(10**9),
        "bit": lambda: draw.randrange(2),
        "bool": lambda: draw.random() < 0.5,
        "class": lambda: draw.choice(["red", "green", "blue"]),
        "digit": lambda: draw.randrange(4),
        "digit text": lambda: str(draw.randrange(4)),
        "letter": lambda: draw.choice("ABCD"),
        "float": lambda: draw.randrange(50) / 10,
        "classes": lambda: draw.sample(range(20), draw.randint(1, 3)),
        "four": lambda: [text(4) for _ in range(4)],
        "lettered": lambda: {"text": [text(4) for _ in range(4)], "label": list("ABCD")},
        "words": lambda: text(8).split(),
        "tags": lambda: draw.choices(range(9), k=8),
        "turns": lambda: [{"role": role, "content": text()} for role in ("user", "assistant")],
        "chinese": lambda: "".join(draw.choices("山水风云日月花草", k=14)),
    }
    return {name: makers[kind]() for name, kind in (field.split(":") for field in layout.split(", "))}


@pytest.mark.parametrize(
    ("layout", "preset", "columns"),
    [
        ("sentence1:text, sentence2:text, label:bit, idx:id", "classification", "sentence1 sentence2 label"),
        ("id:id, keyword:class, location:word, text:text, target:bit", "classification", "text target"),
        ("question:text, answer:bool, passage:long", "classification", "question passage answer"),
        (
            "id:id, qid1:id, qid2:id, question1:text, question2:text, is_duplicate:bit",
            "classification",
            "question1 question2 is_duplicate",
        ),
        ("Review:long, Stars:digit", "classification", "Review Stars"),
        ("text:text, label:digit, confidence:float", "classification", "text label"),
        ("v1:class, v2:text", "classification", "v2 v1"),
        ("评论:chinese, 情感:bit", "classification", "评论 情感"),
        ("sentence1:text, sentence2:text, label:float", "regression", "sentence1 sentence2 label"),
        ("essay:long, topic:class, score:float", "regression", "essay score"),
        ("text:text, labels:classes, id:word", "multi-label", "text labels"),
        (
            "id:word, comment_text:text, toxic:bit, threat:bit, insult:bit",
            "multi-label",
            "comment_text toxic threat insult",
        ),
        ("id:id, tokens:words, pos_tags:tags, ner_tags:tags", "token-classification", "tokens ner_tags"),
        ("context:long, question:text, answer:span", "question-answering", "question context answer"),
        ("question:text, subject:class, choices:four, answer:digit", "multiple-choice", "question choices answer"),
        (
            "id:word, question:text, choices:lettered, answerKey:letter",
            "multiple-choice",
            "question choices.text answerKey",
        ),
        (
            "ind:id, activity_label:class, ctx:text, endings:four, label:digit text",
            "multiple-choice",
            "ctx endings label",
        ),
        ("question:text, A:text, B:text, C:text, D:text, answer:letter", "multiple-choice", "question A B C D answer"),
        ("article:long, highlights:text, id:word", "seq2seq", "article highlights"),
        ("id:id, dialogue:long, summary:text, topic:class", "seq2seq", "dialogue summary"),
        ("en:text, zh:chinese, domain:class", "seq2seq", "en zh"),
        ("input_text:text, target_text:text", "seq2seq", "input_text target_text"),
        ("text:long, timestamp:word, url:word", "causal-lm", "text"),
        ("id:id, url:word, title:word, text:long", "causal-lm", "text"),
        ("instruction:text, context:long, response:text, category:class", "sft", "instruction context response"),
        ("system_prompt:class, question:text, response:long", "sft", "question response system_prompt"),
        ("prompt:text, prompt_id:word, messages:turns", "sft", "messages"),
        ("data:turns", "sft", "data"),
        ("system:class, question:text, chosen:text, rejected:text", "preference", "question chosen rejected system"),
        (
            "prompt:text, chosen:turns, rejected:turns, messages:turns, score_chosen:float",
            "preference",
            "prompt chosen rejected",
        ),
    ],
)
def test_the_preset_and_columns_suggested(layout, preset, columns):
    draw = random.Random(0)
    name, guess = suggestion.suggest(profiling.Profile(rows_to_table([row_of(layout, draw) for _ in range(120)])))
    found = [guess.columns[role] for role in presets.PRESETS[name].task.roles if role in guess.columns]
    assert (name, " ".join(n if isinstance(n, str) else " ".join(n) for n in found)) == (preset, columns)


def test_nothing_is_suggested_without_text():
    assert suggestion.suggest(profiling.Profile(pa.table({"a": [1, 2, 3], "b": [0.5, 1.5, 2.5]}))) is None


def test_the_next_suggestion_is_used_if_the_hub_lacks_the_first(hub, monkeypatch):  # noqa: F811
    preset = presets.PRESETS["classification"]
    task = dataclasses.replace(preset.task, tokenizers=("nobody/nothing", loading.TRAINED))
    monkeypatch.setattr(preset, "task", task)
    assert Run(recipe_for("sample:intents", "classification")).preset.tokenizer.name == loading.TRAINED
