import json
import random

import pytest
from helpers import BERT, CHAT, GPT2, drops_of, example, hf_tokenizer, run_rows, tokens_of

from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage.values import to_rows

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


def test_a_template_that_rewrites_earlier_turns_is_named(tmp_path):
    rewriting = STYLES["chatml"].replace("[[", "{% if loop.last %}<think></think>{% endif %}").replace("]]", "")
    rows = [{"messages": [ASKED, ANSWER]}, {"messages": [ASKED, ANSWER, ASKED, ANSWER]}]
    assert drops_of(run_rows(tmp_path, rows, "sft", CHAT, chat_template=rewriting)) == {1: "no-exact-mask"}
    assert not drops_of(run_rows(tmp_path, rows, "sft", CHAT, chat_template=rewriting, loss="last"))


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
