import json
import runpy

import pytest
from chats import TEMPLATES, TOOLS, asks, calls, random_chat, returns, rows_of, says
from helpers import CHAT, hf_tokenizer, run_rows, tokens_of

from wall_e_core import export_dataset
from wall_e_core.pipeline import Run
from wall_e_core.storage.values import to_rows


def converted(run, *layouts):
    steps = [{"kind": "convert-chat", "to": layout} for layout in layouts]
    return Run(run.recipe.parse(run.recipe.model_dump(mode="json") | {"steps": steps}))


@pytest.mark.parametrize("layouts", [("openai",), ("sharegpt",), ("sharegpt", "openai")])
def test_converting_changes_no_token_or_label(tmp_path, layouts):
    chats = [random_chat(seed) for seed in range(30)]
    chats.append([asks("One"), says("Skipped.", train=False), asks("Two"), says("Kept.")])
    rows = [row | {"chat_template_kwargs": {"enable_thinking": n % 2 == 0}} for n, row in enumerate(rows_of(chats))]
    before = run_rows(tmp_path, rows, "sft", CHAT, chat_template=TEMPLATES["gemma4_v10"], max_length=4096)
    after = converted(before, *layouts)
    assert after.rows.size == len(chats)
    assert tokens_of(after) == tokens_of(before)


@pytest.mark.parametrize("layout", ["openai", "sharegpt"])
def test_images_pass_through(tmp_path, layout):
    parts = [{"type": "image_url", "image_url": {"url": "a.png"}}, {"type": "text", "text": "What is it?"}]
    run = run_rows(tmp_path, [{"system": "Look.", "messages": [asks(parts), says("A cat.")]}], "sft", CHAT)
    (row,) = to_rows(converted(run, layout, "openai").rows.table)
    assert row["messages"] == [{"role": "system", "content": "Look."}, asks(parts), says("A cat.")]


def test_one_exchange_keeps_its_reasoning_as_alpaca(tmp_path):
    run = run_rows(tmp_path, [{"messages": [asks("Hi"), says("Hello", "Greet.")]}], "sft", CHAT)
    (row,) = to_rows(converted(run, "alpaca").rows.table)
    assert row["output"] == "<think>\nGreet.\n</think>\n\nHello"


@pytest.mark.parametrize("format", ["arrow", "jsonl"])
@pytest.mark.filterwarnings("ignore:The values of messages vary")
def test_trl_takes_sharegpt_tool_calls_once_converted(tmp_path, format):
    import datasets
    import transformers
    import trl

    call = json.dumps({"name": "look_up", "arguments": {"topic": "Tides"}})
    speakers = [("human", "When?"), ("function_call", call), ("observation", "Noon"), ("gpt", "At noon.")]
    rows = [
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}], "tools": ""},
        {"conversations": [{"from": a, "value": b} for a, b in speakers], "tools": json.dumps([TOOLS[0]["function"]])},
    ]
    recipe = converted(run_rows(tmp_path, rows, "sft", CHAT), "openai").recipe
    export_dataset(recipe.replace(preset=None).edit("export", format=format), tmp_path / "out")
    if format == "jsonl":
        data = datasets.load_dataset("json", data_files=str(tmp_path / "out/dataset/*.jsonl"), split="train")
    else:
        data = runpy.run_path(str(tmp_path / "out" / "load_export.py"))["train"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(CHAT, chat_template=TEMPLATES["qwen2_5"])
    config = transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1, vocab_size=len(tokenizer))
    model = transformers.GPT2LMHeadModel(config)
    settings = trl.SFTConfig(tmp_path / "run", use_cpu=True, bf16=False, report_to="none")
    trainer = trl.SFTTrainer(model, settings, train_dataset=data, processing_class=tokenizer)
    chat = [asks("When?"), calls("Tides"), returns("Noon"), says("At noon.")]
    expected = hf_tokenizer(CHAT).apply_chat_template(chat, TOOLS, chat_template=TEMPLATES["qwen2_5"])
    assert trainer.train_dataset[1]["input_ids"] == expected["input_ids"]
