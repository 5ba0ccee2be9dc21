"""Clean rows of each kind, and ways to plant a fault in them."""

import itertools
import random

import pytest
from helpers import BERT, CHAT, GPT2, T5, hf_tokenizer, recipe_for, write_jsonl

from wall_e_core.checks import run_checks
from wall_e_core.pipeline import Run

WORDS = (  # noqa: SIM905
    "river window garden yellow music winter market doctor bridge coffee letter island castle forest engine silver "
    "morning teacher picture village kitchen mountain station chicken library weather soldier blanket journey festival"
).split()
CHINESE_WORDS = (  # noqa: SIM905
    "河流 窗户 花园 黄色 音乐 冬天 市场 医生 桥梁 咖啡 信件 岛屿 城堡 森林 引擎 白银 "
    "早晨 老师 图画 村庄 厨房 高山 车站 鸡肉 书馆 气候 士兵 毛毯 旅行 节日"
).split()
COUNT = 24


def sentence(seed, size=None):
    chance = random.Random(seed)
    return " ".join(chance.sample(WORDS, size or chance.randint(6, 12)))


def turns(*contents):
    return [{"role": r, "content": c} for r, c in zip(itertools.cycle(["user", "assistant"]), contents, strict=False)]


def each(make):
    return [make(i) for i in range(COUNT)]


def labelled():
    return each(lambda i: {"text": sentence(i), "label": i % 2})


def prose():
    return each(lambda i: {"text": sentence(i)})


def chats():
    return each(lambda i: {"messages": turns(sentence(i), sentence(-i - 1))})


def pairs():
    return each(lambda i: {"prompt": sentence(i), "chosen": sentence(i + 100), "rejected": sentence(i + 200)})


def tagged():
    return each(lambda i: {"tokens": sentence(i, 6).split(), "ner_tags": ["B-X", "I-X", "O", "O", "B-Y", "O"]})


def translations():
    return each(lambda i: {"source": sentence(i), "target": sentence(i + 100)})


def quizzes():
    return each(lambda i: {"question": sentence(i), "choices": sentence(i + 100, 3).split(), "label": i % 3})


def questions():
    def make(i):
        context = sentence(i, 12)
        answer = context.split()[4]
        answers = {"text": [answer], "answer_start": [context.index(answer)]}
        return {"question": sentence(i + 100), "context": context, "answers": answers}

    return each(make)


def encoded(text, name=BERT, **options):
    found = hf_tokenizer(name)(text, **options)
    return {"input_ids": found["input_ids"], "attention_mask": found["attention_mask"]}


def bert_rows(**options):
    return each(lambda i: encoded(sentence(i), **options) | {"label": i % 2})


def causal_row(ids, prompt=0):
    return {"input_ids": ids, "attention_mask": [1] * len(ids), "labels": [-100] * prompt + ids[prompt:]}


def gpt_rows(prompt=0):
    return each(lambda i: causal_row(encoded(sentence(i) + "<|endoftext|>", GPT2)["input_ids"], prompt))


def t5_rows():
    return each(lambda i: encoded(sentence(i), T5) | {"labels": encoded(sentence(i + 100), T5)["input_ids"]})


def chat_row(messages):
    text = hf_tokenizer(CHAT).apply_chat_template(messages, tokenize=False)
    return causal_row(encoded(text, CHAT)["input_ids"])


def chat_rows():
    return [chat_row(row["messages"]) for row in chats()]


def tag_rows(name=BERT, **options):
    def make(row):
        found = hf_tokenizer(name, **options)(row["tokens"], is_split_into_words=True)
        labels = [-100 if word is None else 1 + word % 2 - (word == 5) * 2 for word in found.word_ids()]
        return {"tokens": row["tokens"], "input_ids": found["input_ids"], "labels": labels}

    return [make(row) for row in tagged()]


def planted(rows, changes):
    """`rows` with some cells of some rows changed."""
    return [row | changes.get(index, {}) for index, row in enumerate(rows)]


class Checker:
    def __init__(self, folder):
        self.folder = folder
        self.names = itertools.count()

    def recipe(self, rows, preset=None, tokenizer=None, batching=None, **settings):
        """`rows` may be a dict of splits."""
        path = self.folder / f"data{next(self.names)}"
        path.mkdir()
        if isinstance(rows, dict):
            for split, part in rows.items():
                write_jsonl(path / f"{split}.jsonl", part)
        else:
            path = write_jsonl(path / "rows.jsonl", rows)
        return recipe_for(path, preset, tokenizer, **settings).edit("batching", **batching or {})

    def __call__(self, *arguments, **settings):
        return check(self.recipe(*arguments, **settings))


def check(recipe):
    return run_checks(Run(recipe))


def found(report, code=None):
    """Each finding's rows by code and severity, or of one code by severity."""
    if code:
        return {f.severity: f.rows.tolist() for f in report.findings if f.code == code}
    return {(f.code, f.severity): f.rows.tolist() for f in report.findings}


def finding(report, code):
    return next(f for f in report.findings if f.code == code)


def serious(report):
    return {key: rows for key, rows in found(report).items() if key[1] != "note"}


def assert_fix_works(report, code):
    """Returns the report after the fix."""
    before = finding(report, code)
    if before.fix is None:
        pytest.fail(f"{code} offers no fix")
    after = check(before.fix.recipe)
    assert before.severity not in found(after, code)
    assert {f.code for f in after.open_errors} <= {f.code for f in report.open_errors}
    return after


def about(topic, seed, chinese=False):
    """Six words of one of five topics, and two of any."""
    words = CHINESE_WORDS if chinese else WORDS
    chance = random.Random(seed)
    chosen = chance.choices(words[topic * 6 : topic * 6 + 6], k=6) + chance.sample(words, 2)
    return ("" if chinese else " ").join(chosen)


def on_topics(count=200, chinese=False):
    return [{"text": about(row % 4, row, chinese), "label": "abcd"[row % 4]} for row in range(count)]
