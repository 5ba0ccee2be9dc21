import json
import random
import re
from collections import Counter

import pytest
from chats import TEMPLATES, TOOLS, asks, says
from helpers import BERT, CHAT, GPT2, drops_of, example, hf_tokenizer, run_rows, tokens_of

from wall_e_core.errors import WallEError
from wall_e_core.explore.length_planner import Planner
from wall_e_core.pipeline import Run
from wall_e_core.presets.account import ChatAccount
from wall_e_core.storage.tables import ROW
from wall_e_core.storage.values import to_rows
from wall_e_core.tokens.chat.layout import Difference

# Each style, with [[ and ]] around what an assistant writes.
STYLES = {
    "chatml": (
        "{% for m in messages %}<|im_start|>{{ m.role }}{{ '\\n' }}{% if m.role == 'assistant' %}"
        "[[{{ m.content }}<|im_end|>]]{% else %}{{ m.content }}<|im_end|>{% endif %}{{ '\\n' }}{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant{{ '\\n' }}{% endif %}"
    ),
    "llama3": (
        "<|begin_of_text|>{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>{{ '\\n\\n' }}"
        "{% if m.role == 'assistant' %}[[{{ m.content | trim }}<|eot_id|>]]{% else %}{{ m.content | trim }}<|eot_id|>"
        "{% endif %}{% endfor %}{% if add_generation_prompt %}<|start_header_id|>assistant<|end_header_id|>"
        "{{ '\\n\\n' }}{% endif %}"
    ),
    "inst": (
        "{{ bos_token }}{% for m in messages %}{% if m.role == 'assistant' %}[[{{ ' ' + m.content + eos_token }}]]"
        "{% elif m.role == 'system' %}<<SYS>>{{ m.content }}<</SYS>>{% else %}[INST] {{ m.content }} [/INST]{% endif %}"
        "{% endfor %}"
    ),
}
ASKED, ANSWER = {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}


@pytest.fixture(scope="module", params=[CHAT, "FacebookAI/xlm-roberta-base"])
def chat_tokenizer(request, tmp_path_factory):
    """A byte-level and a SentencePiece vocabulary, with every style's special tokens."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(request.param)
    names = ("im_start", "im_end", "begin_of_text", "start_header_id", "end_header_id", "eot_id")
    tokenizer.add_tokens([f"<|{name}|>" for name in names], special_tokens=True)
    folder = tmp_path_factory.mktemp("tokenizer")
    tokenizer.save_pretrained(folder)
    return tokenizer, str(folder)


def conversations(count):
    """Answers repeat their prompts, and hold the template's own words, to defeat any search for them."""
    draw, texts = random.Random(0), ["yes", "assistant", "早上好 🙂", "a\n\nb", "Café's open.", "user said yes"]
    for _ in range(count):
        roles = ["system"] * draw.randint(0, 1) + ["user", "assistant"] * draw.randint(1, 3)
        yield [{"role": role, "content": draw.choice(texts)} for role in roles]


def trained_text(row, name=CHAT):
    return hf_tokenizer(name).decode([label for label in row["labels"] if label != -100])


@pytest.mark.parametrize("style", STYLES)
def test_labels_from_an_untagged_template_equal_the_assistant_mask_of_the_tagged(tmp_path, chat_tokenizer, style):
    tokenizer, folder = chat_tokenizer
    tagged = STYLES[style].replace("[[", "{% generation %}").replace("]]", "{% endgeneration %}")
    chats = list(conversations(40))
    untagged = STYLES[style].replace("[[", "").replace("]]", "")
    run = run_rows(tmp_path, [{"messages": chat} for chat in chats], "sft", folder, chat_template=untagged)
    for chat, got in zip(chats, tokens_of(run), strict=True):
        oracle = tokenizer.apply_chat_template(chat, chat_template=tagged, return_assistant_tokens_mask=True)
        assert got["input_ids"] == oracle["input_ids"]
        assert got["labels"] == [
            i if on else -100 for i, on in zip(got["input_ids"], oracle["assistant_masks"], strict=True)
        ]


def test_the_fast_path_equals_the_reference_even_where_bytes_have_no_token(tmp_path):
    chats = [*conversations(600), [{"role": "user", "content": "a\x04b \x16"}, ANSWER], [ASKED, ANSWER]]
    rows = [{"messages": chat} for chat in chats]
    assert tokens_of(run_rows(tmp_path, rows, "sft", CHAT)) == tokens_of(
        run_rows(tmp_path, rows, "sft", CHAT, engine="reference")
    )


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [ASKED, ANSWER]},
        {"messages": json.dumps([ASKED, ANSWER])},
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}, ANSWER]},
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]},
        {"instruction": "Hi", "input": "", "output": "Hello"},
        {"prompt": "Hi", "completion": "Hello"},
        {"prompt": [ASKED], "completion": [ANSWER]},
        {"question": "Hi", "answer": "Hello"},
    ],
)
def test_every_layout_gives_the_same_tokens(tmp_path, row):
    run = run_rows(tmp_path, [row], "auto", CHAT)
    (got,) = tokens_of(run)
    assert got["input_ids"] == hf_tokenizer(CHAT).apply_chat_template([ASKED, ANSWER])["input_ids"]
    assert trained_text(got) == "Hello<|im_end|>"


def test_loss_on_every_turn_the_last_or_everything(tmp_path):
    rows = [{"messages": [ASKED, ANSWER, ASKED, {"role": "assistant", "content": "Bye"}]}]
    every, last, everything = (
        tokens_of(run_rows(tmp_path, rows, "sft", CHAT, loss=loss))[0] for loss in ("assistant", "last", "all")
    )
    assert (trained_text(every), trained_text(last)) == ("Hello<|im_end|>Bye<|im_end|>", "Bye<|im_end|>")
    assert everything["labels"] == everything["input_ids"]


def test_a_token_that_joins_prompt_and_completion_is_trained(tmp_path):
    (row,) = tokens_of(run_rows(tmp_path, [{"prompt": "Capital: ", "completion": "Paris"}], "sft", GPT2))
    assert trained_text(row, GPT2) == " Paris<|endoftext|>"


REWRITING = STYLES["chatml"].replace("[[", "{% if loop.last %}<think></think>{% endif %}").replace("]]", "")
CHATML = STYLES["chatml"].replace("[[", "").replace("]]", "")
BYE = {"role": "assistant", "content": "Bye"}


def account_of(run):
    return ChatAccount.from_table(run.tokens.account)


def test_a_template_that_rewrites_earlier_turns_gives_an_example_for_each_answer(tmp_path):
    rows = [{"id": "a", "messages": [ASKED, ANSWER]}, {"id": "b", "messages": [ASKED, ANSWER, ASKED, BYE]}]
    run = run_rows(tmp_path, rows, "sft", CHAT, chat_template=REWRITING)
    examples = to_rows(run.with_source(*run.tokens.splits, run.tokens.table))
    assert [(example["id"], trained_text(example)) for example in examples] == [
        ("a", "<think></think>Hello<|im_end|>"),
        ("b", "<think></think>Hello<|im_end|>"),
        ("b", "<think></think>Bye<|im_end|>"),
    ]
    account = account_of(run)
    assert (account.split_rows, account.split_examples) == (1, 2)
    assert account.repeated_tokens == len(examples[1]["input_ids"])
    assert account.tokens == sum(len(example["input_ids"]) for example in examples)
    assert len(tokens_of(run_rows(tmp_path, rows, "sft", CHAT, chat_template=REWRITING, loss="last"))) == 2


def test_a_rows_examples_stay_in_one_split(tmp_path):
    rows = [{"messages": [ASKED | {"content": f"Hi {n}"}, ANSWER, ASKED, BYE]} for n in range(40)]
    recipe = run_rows(tmp_path, rows, "sft", CHAT, chat_template=REWRITING).recipe
    run = Run(recipe.edit("dataset", split_ratios=[0.5, 0.5]))
    counts = [Counter(table[ROW].to_pylist()) for table in run.tokens.splits.values()]
    assert [set(count.values()) for count in counts] == [{2}, {2}]


def test_a_late_example_that_is_cut_away_leaves_the_early_ones(tmp_path):
    rows = [{"messages": [ASKED, ANSWER, ASKED | {"content": "word " * 60}, BYE]}]
    run = run_rows(tmp_path, rows, "sft", CHAT, chat_template=REWRITING, max_length=32)
    assert [trained_text(example) for example in tokens_of(run)] == ["<think></think>Hello<|im_end|>"]
    assert run.tokens.ledger.select(["code", "dropped"]).to_pylist() == [{"code": "truncated", "dropped": False}]
    assert account_of(run).lines() == ["1 of 2 answers", "1 of 2 stop tokens"]
    planner = Planner(run.tokens.lengths, run.preset)
    cost = planner.cost(32)
    assert not len(cost.rows_dropped)
    assert planner.tokens - cost.tokens_lost == len(tokens_of(run)[0]["input_ids"])


@pytest.mark.parametrize("side", ["right", "left"])
def test_the_account_counts_only_what_is_left_whole_by_the_cut(tmp_path, side):
    rows = [{"messages": [ASKED, ANSWER, ASKED, BYE | {"content": "word " * 30}]}]
    run = run_rows(tmp_path, rows, "sft", CHAT, chat_template=CHATML, max_length=28, truncation_side=side)
    answers = {"right": "1 of 2 answers", "left": "0 of 2 answers"}[side]
    assert account_of(run).lines() == [answers, "1 of 2 stop tokens"]


def test_with_loss_on_everything_reasoning_is_not_lost_and_no_turn_is_trained_twice(tmp_path):
    chat = [asks("Q1"), says("A1", "R1"), asks("Q2"), says("A2", "R2")]
    run = run_rows(tmp_path, [{"messages": chat}], "sft", CHAT, chat_template=TEMPLATES["qwen3"], loss="all")
    trained = "".join(trained_text(example) for example in tokens_of(run))
    assert [trained.count(text) for text in ("Q1", "R1", "A1", "Q2", "R2", "A2")] == [1] * 6


@pytest.mark.parametrize(
    "turn",
    [
        ANSWER | {"reasoning_content": "Greet."},
        ANSWER | {"thinking": "Greet."},
        ANSWER | {"reasoning": "Greet.", "reasoning_content": "Greet."},
        ANSWER | {"content": [{"type": "thinking", "thinking": "Greet."}, {"type": "text", "text": "Hello"}]},
        ANSWER | {"content": [{"type": "reasoning", "text": "Greet."}, {"type": "text", "text": "Hello"}]},
        ANSWER | {"content": "<think>\nGreet.\n</think>\n\nHello"},
        ANSWER | {"content": "Greet.\n</think>\nHello"},
    ],
)
def test_reasoning_in_any_form_reaches_the_field_that_the_template_reads(tmp_path, turn):
    run = run_rows(tmp_path, [{"messages": [ASKED, turn]}], "sft", CHAT, chat_template=TEMPLATES["gptoss"])
    assert trained_text(tokens_of(run)[0]) == (
        "<|channel|>analysis<|message|>Greet.<|end|><|start|>assistant<|channel|>final<|message|>Hello<|return|>"
    )
    assert not len(run.tokens.ledger)


@pytest.mark.parametrize("name", ["smollm2", "smollm2_training"])
@pytest.mark.parametrize(
    "off", [{"weight": 0}, {"loss": False}, {"train": False}, {"training": False}, {"loss_weight": 0}]
)
def test_a_turn_can_be_switched_off(tmp_path, name, off):
    rows = [{"messages": [ASKED, ANSWER | off, ASKED, BYE]}]
    run = run_rows(tmp_path, rows, "sft", CHAT, chat_template=TEMPLATES[name])
    assert trained_text(tokens_of(run)[0]).strip() == "Bye<|im_end|>"


def test_template_variables_come_from_the_recipe_and_then_the_row(tmp_path):
    given = [None, {"reasoning_effort": "low"}, {"reasoning_effort": None}, {"messages": "x"}]
    rows = [{"messages": [ASKED, ANSWER], "chat_template_kwargs": variables} for variables in given]
    settings = {"chat_template": TEMPLATES["gptoss"], "chat_template_kwargs": {"reasoning_effort": "high"}}
    run = run_rows(tmp_path, rows, "auto", CHAT, **settings)
    texts = [hf_tokenizer(CHAT).decode(example["input_ids"]) for example in tokens_of(run)]
    assert [re.search(r"Reasoning: (\w+)", text)[1] for text in texts] == ["high", "low", "high"]
    assert drops_of(run) == {3: "bad-conversation"}
    with pytest.raises(WallEError, match="comes from each row"):
        run_rows(tmp_path, rows, "sft", CHAT, chat_template_kwargs={"tools": []})


def test_rows_with_tools_get_the_tokenizers_tool_use_template(tmp_path):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(CHAT)
    tokenizer.chat_template = {
        "default": CHATML,
        "tool_use": "{% for t in tools %}{{ t.function.name }}{% endfor %}" + CHATML,
    }
    tokenizer.save_pretrained(tmp_path / "two")
    rows = [{"messages": [ASKED, ANSWER], "tools": json.dumps(tools)} for tools in ([], TOOLS)]
    made = [example["input_ids"] for example in tokens_of(run_rows(tmp_path, rows, "sft", str(tmp_path / "two")))]
    assert made == [tokenizer.apply_chat_template([ASKED, ANSWER], tools)["input_ids"] for tools in (None, TOOLS)]


@pytest.mark.parametrize("altered", ["[:12]", " | replace('secret', '')", ".split('#')[0]"])
@pytest.mark.parametrize("role", [0, 1])
def test_a_row_whose_text_the_template_alters_is_content_lost(tmp_path, altered, role):
    chat = [ASKED, ANSWER]
    chat[role] = chat[role] | {"content": "This is a secret # and more"}
    template = CHATML.replace("m.content }}", "(m.content" + altered + " if 'secret' in m.content else m.content) }}")
    run = run_rows(tmp_path, [{"messages": [ASKED, ANSWER]}, {"messages": chat}], "sft", CHAT, chat_template=template)
    assert drops_of(run) == {1: "content-lost"}


def test_generation_tags_around_the_users_text_are_not_followed(tmp_path):
    template = CHATML.replace("{{ m.content }}", "{% generation %}{{ m.content }}{% endgeneration %}")
    run = run_rows(tmp_path, [{"messages": [ASKED, ANSWER]}], "sft", CHAT, chat_template=template)
    assert trained_text(tokens_of(run)[0]) == "Hello<|im_end|>"
    assert run.tokens.ledger.select(["code", "dropped"]).to_pylist() == [{"code": "content-lost", "dropped": False}]


def test_the_account_says_how_the_training_text_differs_from_the_prompt(tmp_path):
    rows = [{"messages": [ASKED, ANSWER, ASKED, BYE]}, {"messages": [ASKED, says("Hello", "Greet.")]}]
    run = run_rows(tmp_path, rows, "sft", CHAT, chat_template=TEMPLATES["deepseek_r1_distill"])
    assert account_of(run).differences == {Difference(prompt="<think>\n", training="…"): 2}


def test_a_template_around_plain_prompts_is_said_and_can_be_switched_off(tmp_path):
    rows = [{"prompt": "Capital:", "completion": " Paris"}]
    assert "TRL would train on them as they are" in run_rows(tmp_path, rows, "sft", CHAT).tokens.notes[0]
    plain = run_rows(tmp_path, rows, "sft", CHAT, chat_template="none")
    assert not plain.tokens.notes
    assert hf_tokenizer(CHAT).decode(tokens_of(plain)[0]["input_ids"]) == "Capital: Paris<|im_end|>"


def test_a_tool_call_that_the_template_would_lose_is_still_trained(tmp_path):
    call = {"type": "function", "function": {"name": "clock", "arguments": '{"zone": "UTC"}'}}
    turns = [
        ASKED,
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "9"},
        ANSWER,
    ]
    run = run_rows(tmp_path, [{"messages": turns}], "sft", CHAT)
    assert '{"name": "clock", "arguments": {"zone": "UTC"}}' in trained_text(tokens_of(run)[0])
    assert run.tokens.ledger["code"].to_pylist() == ["template-drops-content"]


def test_bad_conversations_are_dropped_with_their_reasons(tmp_path):
    long = {"role": "user", "content": "word " * 80}
    chats = [
        [ASKED, ANSWER],
        [ASKED],
        [ASKED, ANSWER | {"content": " "}],
        [ASKED | {"role": "?"}, ANSWER],
        [],
        [long, ANSWER],
    ]
    run = run_rows(tmp_path, [{"messages": chat} for chat in chats], "sft", CHAT, max_length=64)
    assert drops_of(run) == {**dict.fromkeys((1, 2, 3), "bad-conversation"), 4: "empty-text", 5: "no-trained-tokens"}


def test_conversations_need_a_template():
    with pytest.raises(WallEError, match="no chat template"):
        _ = Run(example("sft", tokenizer=BERT)).tokens


def test_a_template_cannot_reach_python():
    template = "{{ messages[0].content }}{{ messages.__class__.__mro__[1].__subclasses__() }}"
    with pytest.raises(WallEError, match="unsafe"):
        _ = Run(example("sft", chat_template=template)).tokens


WORSE = {"role": "assistant", "content": "Go away"}


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "Hi", "chosen": "Hello", "rejected": "Go away"},
        {"prompt": [ASKED], "chosen": [ANSWER], "rejected": [WORSE]},
        {"chosen": [ASKED, ANSWER], "rejected": [ASKED, WORSE]},
        {"prompt": "Hi", "chosen": [ASKED, ANSWER], "rejected": [ASKED, WORSE]},
        {"instruction": "Hi", "input": "", "chosen": "Hello", "rejected": "Go away"},
        {"input": {"messages": [ASKED]}, "preferred_output": [ANSWER], "non_preferred_output": [WORSE]},
        {
            "conversations": [{"from": "human", "value": "Hi"}],
            "chosen": {"from": "gpt", "value": "Hello"},
            "rejected": {"from": "gpt", "value": "Go away"},
        },
    ],
)
def test_every_preference_layout_gives_trls(tmp_path, row):
    (got,) = tokens_of(run_rows(tmp_path, [row], "auto", CHAT))
    assert (got["prompt"], got["chosen"], got["rejected"]) == ([ASKED], [ANSWER], [WORSE])
    assert got["rejected_input_ids"] == hf_tokenizer(CHAT).apply_chat_template([ASKED, WORSE])["input_ids"]


def test_a_system_column_opens_a_pair_of_whole_conversations(tmp_path):
    rows = [{"system": "Be brief.", "chosen": [ASKED, ANSWER], "rejected": [ASKED, WORSE]}]
    (got,) = tokens_of(run_rows(tmp_path, rows, "auto", CHAT))
    prompt = [{"role": "system", "content": "Be brief."}, ASKED]
    assert got["prompt"] == prompt
    assert got["chosen_input_ids"] == hf_tokenizer(CHAT).apply_chat_template([*prompt, ANSWER])["input_ids"]


def test_whole_transcripts_are_cut_where_they_part(tmp_path):
    rows = [{"chosen": "Human: Hi\nAssistant: Hello", "rejected": "Human: Hi\nAssistant: Hmm"}]
    (got,) = to_rows(run_rows(tmp_path, rows, "auto", CHAT).tokens.table)
    assert (got["prompt"], got["chosen"], got["rejected"]) == ("Human: Hi\nAssistant:", " Hello", " Hmm")


def test_pairs_that_are_or_become_identical_are_dropped(tmp_path):
    answers = [("Yes", "No"), ("Yes", "Yes"), ("well " * 40 + "yes", "well " * 40 + "no")]
    rows = [{"prompt": "Say: ", "chosen": a, "rejected": b} for a, b in answers]
    assert drops_of(run_rows(tmp_path, rows, "preference", GPT2, max_length=20)) == {
        1: "identical-pair",
        2: "identical-pair",
    }


def test_a_stop_that_is_not_one_token_is_said(tmp_path):
    run = run_rows(tmp_path, [{"messages": [ASKED, ANSWER]}], "sft", CHAT, chat_template=TEMPLATES["gemma"])
    assert run.tokens.notes[0].startswith("The template ends a turn with <end_of_turn>, which is not one token")
