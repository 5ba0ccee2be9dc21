"""Conversations, the templates that TRL ships, and what must hold for a conversation's examples."""

import functools
import importlib.util
import itertools
import json
import random
import re
from pathlib import Path

from helpers import CHAT

FOLDER = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"
TEMPLATES = {path.stem: path.read_text("utf-8") for path in sorted(FOLDER.glob("*.jinja"))}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "look_up",
            "description": "Searches the almanac",
            "parameters": {"type": "object", "properties": {"topic": {"type": "string", "description": "A topic"}}},
        },
    }
]
STOP = "<|stop|>"


def asks(text):
    return {"role": "user", "content": text}


def says(text, reasoning=None, **more):
    turn = {"role": "assistant", "content": text, **more}
    if reasoning:
        turn["reasoning_content"] = reasoning
    return turn


def calls(*topics, text="", reasoning=None):
    functions = [{"name": "look_up", "arguments": {"topic": topic}} for topic in topics]
    listed = [{"type": "function", "id": f"call0000{i}", "function": f} for i, f in enumerate(functions)]
    return says(text, reasoning, tool_calls=listed)


def returns(text, index=0):
    return {"role": "tool", "name": "look_up", "tool_call_id": f"call0000{index}", "content": text}


def random_chat(seed, exchanges=3):
    """Each piece of text has a word of its own, by which a test can find it."""
    draw, numbers = random.Random(seed), itertools.count()

    def text():
        return f"w{next(numbers)}w" + draw.choice(["", " and more.", " 早上好", " assistant", " 1 < 2"])

    def sometimes():
        return text() if draw.random() < 0.4 else None

    chat = [{"role": "system", "content": text()}] if draw.random() < 0.3 else []
    for _ in range(draw.randint(1, exchanges)):
        chat.append(asks(text()))
        for _ in range(draw.choice([0, 0, 1, 2])):
            topics = [text() for _ in range(draw.choice([1, 1, 2]))]
            chat.append(calls(*topics, text=sometimes() or "", reasoning=sometimes()))
            chat += [returns(text(), index) for index in range(len(topics))]
        chat.append(says(text(), sometimes()))
    return chat


def tools_for(chat):
    return TOOLS if any("tool_calls" in turn for turn in chat) else None


def rows_of(chats):
    return [{"messages": chat, "tools": json.dumps(tools_for(chat) or [])} for chat in chats]


def texts_of(turn):
    topics = [call["function"]["arguments"]["topic"] for call in turn.get("tool_calls", [])]
    return [text for text in (turn.get("reasoning_content"), turn["content"], *topics) if text]


@functools.cache
def all_controls(folder):
    """SmolLM2's vocabulary with every template's control tokens, and the folder that it is saved in."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(CHAT)
    pattern = r"<[|｜][^<>\s]+>|<\w+\|>|<(?:start|end)_of_\w+>|</assistant>|</s>|\[/?[A-Z_]{4,}\]"
    controls = sorted(set(re.findall(pattern, "".join(TEMPLATES.values()))))
    tokenizer.add_special_tokens({"bos_token": "<|begin|>", "eos_token": STOP, "additional_special_tokens": controls})
    tokenizer.add_tokens(["<think>", "</think>"])
    tokenizer.save_pretrained(folder / "all-controls")
    return tokenizer, str(folder / "all-controls")


def trained_runs(tokenizer, labels):
    runs = itertools.groupby(labels, lambda label: label != -100)
    return [tokenizer.decode(list(ids)) for is_trained, ids in runs if is_trained]


def assert_masked_right(chat, runs):
    """Each thing that the assistant wrote is trained once, with something after it, and no other text is."""
    for turn in chat:
        for text in texts_of(turn):
            holding = [run for run in runs if text in run]
            if turn["role"] == "assistant":
                assert len(holding) == 1, f"{text!r} is trained {len(holding)} times"
                assert holding[0].partition(text)[2].strip(), f"nothing stops {text!r}"
            else:
                assert not holding, f"{text!r} is trained"
