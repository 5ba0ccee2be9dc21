"""The token rules, on our own presets and on data tokenized elsewhere."""

import pytest
from chats import TEMPLATES, all_controls
from helpers import BERT, CHAT, GPT2, ROBERTA, T5, hf_tokenizer
from planting import (
    COUNT,
    assert_fix_works,
    bert_rows,
    causal_row,
    chat_row,
    chat_rows,
    chats,
    each,
    encoded,
    finding,
    found,
    gpt_rows,
    labelled,
    planted,
    prose,
    sentence,
    serious,
    t5_rows,
    tag_rows,
    tagged,
    translations,
    turns,
)

EVERY = list(range(COUNT))
EOS = 50256
LONG = " ".join(sentence(i, 30) for i in range(3))
CALL = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "clock", "arguments": {}}}]}


def padded(row, size, label):
    more = size - len(row["input_ids"])
    fill = {"input_ids": EOS, "attention_mask": 0, "labels": label}
    return {name: row[name] + [fill[name]] * more for name in row}


def packed_rows():
    ids = [id_ for i in range(8) for id_ in encoded(sentence(i, 30) + "<|endoftext|>", GPT2)["input_ids"]]
    return [causal_row(ids[start : start + 16]) for start in range(0, len(ids), 16)]


def masked_rows():
    def mask(row):
        ids = row["input_ids"]
        return {"input_ids": [*ids[:2], 103, *ids[3:]], "labels": [x if i == 2 else -100 for i, x in enumerate(ids)]}

    return [mask(row) for row in bert_rows()]


CLEAN = {
    "classes": (bert_rows, BERT),
    "classes padded to one length": (lambda: bert_rows(padding="max_length", max_length=32), BERT),
    "causal": (gpt_rows, GPT2),
    "masked prompts": (lambda: gpt_rows(3), GPT2),
    "padded with EOS": (lambda: [padded(row, 32, -100) for row in gpt_rows()], GPT2),
    "packed": (packed_rows, GPT2),
    "masked beforehand": (masked_rows, BERT),
    "seq2seq": (t5_rows, T5),
    "chat": (chat_rows, CHAT),
    "tags": (lambda: tag_rows(ROBERTA, add_prefix_space=True), ROBERTA),
    "pairs": (lambda: each(lambda i: encoded(sentence(i), ROBERTA, text_pair="a b") | {"label": i % 2}), ROBERTA),
    "scores": (lambda: [row | {"label": i / 7} for i, row in enumerate(bert_rows())], BERT),
    "multi-hot": (lambda: [row | {"label": [1.0, 0.0, 1.0]} for row in bert_rows()], BERT),
}


@pytest.mark.parametrize("name", CLEAN)
def test_sound_data_from_other_tools_is_quiet(checked, name):
    make, tokenizer = CLEAN[name]
    assert serious(checked(make(), "pretokenized", tokenizer)) == {}


def test_truncated_says_how_much_and_raises_the_length(checked):
    report = checked(planted(labelled(), {6: {"text": LONG}}), "classification", BERT, max_length=32)
    assert found(report) == {("truncated", "warning"): [6]}
    assert f"costs {len(encoded(LONG)['input_ids']) - 32} tokens" in finding(report, "truncated").summary
    assert assert_fix_works(report, "truncated").findings == []


def test_no_length_is_offered_that_a_recipe_would_refuse(checked, monkeypatch):
    monkeypatch.setattr("wall_e_core.checks.rules.lengths.NO_LIMIT", 40)
    report = checked(planted(labelled(), {6: {"text": LONG}}), "classification", "trained-on-data", max_length=32)
    assert finding(report, "truncated").fix is None


def test_truncated_says_which_side(checked):
    report = checked(planted(translations(), {2: {"target": LONG}}), "seq2seq", T5, max_target_length=32)
    assert found(report) == {("truncated", "warning"): [2]}
    assert finding(report, "truncated").columns == ("target",)
    assert_fix_works(report, "truncated")


def test_a_length_beyond_the_model_is_not_offered(checked):
    report = checked(planted(labelled(), {6: {"text": LONG * 7}}), "classification", BERT)
    assert finding(report, "truncated").fix is None


def test_rows_cut_elsewhere(checked):
    cut = {i: encoded(sentence(i, 30), truncation=True, max_length=24) for i in (1, 5, 8)}
    assert found(checked(planted(bert_rows(), cut), "pretokenized", BERT)) == {("truncated", "warning"): [1, 5, 8]}


def test_a_long_prompt_leaves_nothing_to_train(checked):
    report = checked(planted(chats(), {3: {"messages": turns(LONG, "Yes.")}}), "sft", CHAT, max_length=96)
    assert found(report) == {("no-trained-tokens", "error"): [3], ("truncated", "warning"): [3]}
    assert assert_fix_works(report, "no-trained-tokens").findings == []


def test_labels_that_train_nothing(checked):
    rows = gpt_rows()
    only_first = [rows[9]["input_ids"][0]] + [-100] * (len(rows[9]["labels"]) - 1)
    changes = {4: {"labels": [-100] * len(rows[4]["labels"])}, 9: {"labels": only_first}}
    report = checked(planted(rows, changes), "pretokenized", GPT2)
    assert serious(report) == {("no-trained-tokens", "error"): [4, 9]}
    assert_fix_works(report, "no-trained-tokens")


def test_an_assistant_mask_of_zeros(checked):
    rows = [row | {"assistant_masks": [int(i != 2)] * len(row["labels"])} for i, row in enumerate(chat_rows())]
    assert serious(checked(rows, "pretokenized", CHAT)) == {("no-trained-tokens", "error"): [2]}


def test_masked_lm_on_tiny_batches(checked):
    assert found(checked(prose(), "masked-lm", BERT, {"batch_size": 1})) == {("no-trained-tokens", "warning"): EVERY}
    assert found(checked(prose(), "masked-lm", BERT)) == {}


def test_eos_that_was_never_added(checked):
    rows = [causal_row(row["input_ids"][:-1]) for row in gpt_rows()]
    assert serious(checked(rows, "pretokenized", GPT2)) == {("eos-not-trained", "error"): EVERY}
    one = planted(gpt_rows(), {7: rows[7]})
    assert serious(checked(one, "pretokenized", GPT2)) == {("eos-not-trained", "warning"): [7]}


def test_eos_that_the_cut_removes(checked):
    report = checked(planted(chats(), {3: {"messages": turns("Go on", LONG)}}), "sft", CHAT, max_length=96)
    assert found(report) == {("eos-not-trained", "warning"): [3], ("truncated", "warning"): [3]}
    assert_fix_works(report, "eos-not-trained")


@pytest.mark.parametrize("pack", [False, True])
def test_eos_that_the_collator_masks_as_padding(checked, pack):
    report = checked(prose(), "causal-lm", GPT2, {"collator": "causal-lm"}, pack=pack, max_length=32)
    assert found(report, "eos-not-trained") == {"error": EVERY}
    assert assert_fix_works(report, "eos-not-trained").findings == []


def test_special_tokens_added_twice(checked):
    rows = planted(bert_rows(), {3: encoded("[CLS] once more"), 8: encoded("once more [SEP]")})
    assert found(checked(rows, "pretokenized", BERT)) == {("double-special-token", "warning"): [3, 8]}
    report = checked(planted(prose(), {5: {"text": "The end.<|endoftext|>"}}), "causal-lm", GPT2)
    assert found(report) == {("double-special-token", "warning"): [5], ("special-token-in-text", "warning"): [5]}


def test_an_end_of_turn_inside_a_message(checked):
    inside = turns("How does a turn end?", "With <|im_end|> and a line break.")
    rows = planted(chats(), {2: {"messages": inside}, 4: {"messages": turns("What is im_end?", "Part of <|this|>.")}})
    report = checked(rows, "sft", CHAT)
    assert serious(report) == {("special-token-in-text", "error"): [2]}
    assert_fix_works(report, "special-token-in-text")
    report = checked([chat_row(row["messages"]) for row in rows], "pretokenized", CHAT)
    assert serious(report) == {("special-token-in-text", "error"): [2]}


def test_padding_in_the_targets(checked):
    rows = [row | {"labels": row["labels"] + [0] * (40 - len(row["labels"]))} for row in t5_rows()]
    report = checked(rows, "pretokenized", T5)
    assert found(report) == {("padding-in-labels", "error"): EVERY}
    assert f"{sum(row['labels'].count(0) for row in rows)} of 960" in finding(report, "padding-in-labels").summary
    masked = [row | {"labels": [label or -100 for label in row["labels"]]} for row in rows]
    assert found(checked(masked, "pretokenized", T5)) == {}


@pytest.mark.parametrize("tokenizer", [GPT2, None])
def test_padding_with_eos_in_causal_labels(checked, tokenizer):
    rows = [padded(row, 32, EOS if i in (3, 4) else -100) for i, row in enumerate(gpt_rows())]
    assert serious(checked(rows, "pretokenized", tokenizer)) == {("padding-in-labels", "error"): [3, 4]}


SHIFTS = {
    "padded at the end": lambda ids: {"input_ids": ids, "labels": [*ids[1:], -100]},
    "both trimmed": lambda ids: {"input_ids": ids[:-1], "labels": ids[1:]},
    "one short": lambda ids: {"input_ids": ids, "labels": ids[1:]},
    "the other way": lambda ids: {"input_ids": ids, "labels": [-100, *ids[:-1]]},
}


@pytest.mark.parametrize("name", SHIFTS)
def test_labels_shifted_by_hand(checked, name):
    rows = [SHIFTS[name](row["input_ids"]) for row in gpt_rows()]
    assert found(checked(rows, "pretokenized", GPT2), "labels-shifted") == {"error": EVERY}
    one = planted([{"input_ids": row["input_ids"], "labels": row["labels"]} for row in gpt_rows(2)], {6: rows[6]})
    assert found(checked(one, "pretokenized", GPT2), "labels-shifted") == {"error": [6]}


def test_a_lost_text_counts_each_time_that_it_occurs(checked):
    rows = planted(translations(), {1: {"source": "say 你好"}, 7: {"source": "say 你好"}})
    assert "replaces 4 characters" in finding(checked(rows, "seq2seq", T5), "unknown-tokens").summary


def test_unknown_tokens_count_the_characters_lost(checked):
    report = checked(planted(translations(), {1: {"source": "say 你好世界"}, 7: {"target": "{a}"}}), "seq2seq", T5)
    assert found(report) == {("unknown-tokens", "warning"): [1, 7]}
    assert "replaces 6 characters" in finding(report, "unknown-tokens").summary
    assert found(checked(planted(prose(), {1: {"text": "你好世界 {a}"}}), "causal-lm", GPT2)) == {}


def test_packing_still_names_the_exact_row(checked):
    report = checked(planted(prose(), {9: {"text": "say 你好世界"}}), "causal-lm", T5, pack=True, max_length=64)
    assert found(report) == {("unknown-tokens", "warning"): [9]}


def test_a_word_that_gives_no_token(checked):
    words = {"tokens": ["one", "\u200b", "two", "three", "four", "five"]}
    report = checked(planted(tagged(), {5: words}), "token-classification", BERT)
    assert found(report) == {("words-lost", "warning"): [5]}
    assert_fix_works(report, "words-lost")
    assert found(checked(planted(tag_rows(), {5: words}), "pretokenized", BERT)) == {("words-lost", "warning"): [5]}


def test_words_glued_together(checked):
    assert found(checked(tag_rows(ROBERTA), "pretokenized", ROBERTA)) == {("words-lost", "warning"): EVERY}


def test_a_tool_call_that_the_template_cannot_write(checked):
    rows = planted(chats(), {4: {"messages": [*turns("What time is it?"), CALL]}})
    assert found(checked(rows, "sft", CHAT)) == {("template-drops-content", "warning"): [4]}
    report = checked([chat_row(row["messages"]) for row in rows], "pretokenized", CHAT)
    assert serious(report) == {("template-drops-content", "error"): [4]}


def test_a_template_that_rewrites_earlier_turns(checked):
    template = (
        "{% for m in messages %}{{ m.role }}: {{ m.content if loop.last or m.role == 'user' else '...' }}<|im_end|>"
        "{% endfor %}{% if add_generation_prompt %}assistant: {% endif %}"
    )
    rows = planted(chats(), {2: {"messages": turns("One?", "Yes.", "Two?", "No.")}})
    assert found(checked(rows, "sft", CHAT, chat_template=template)) == {}


def test_a_template_that_deletes_text(checked):
    template = TEMPLATES["smollm2"].replace("message['content']", "message['content'].split('#')[0]")
    report = checked(
        planted(chats(), {2: {"messages": turns("One?", "Item #1.")}}), "sft", CHAT, chat_template=template
    )
    assert found(report) == {("content-lost", "error"): [2]}
    assert_fix_works(report, "content-lost")


def test_a_template_with_no_generation_prompt(checked):
    template = "{% for m in messages %}\n{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}"
    (finding,) = checked(chats(), "sft", CHAT, chat_template=template).findings
    assert (finding.code, finding.severity) == ("no-exact-mask", "warning")
    assert finding.summary.startswith("Line 2 of the template writes the assistant's header, 'assistant: '")


@pytest.mark.parametrize("name", ["gemma4", "glm4_7"])
def test_a_stop_token_that_is_not_eos_is_a_trained_end(checked, tmp_path_factory, name):
    _, folder = all_controls(tmp_path_factory.getbasetemp())
    assert found(checked(chats(), "sft", folder, chat_template=TEMPLATES[name])) == {}


def test_roberta_has_two_positions_fewer_than_its_config(checked):
    rows = each(lambda i: {"input_ids": [0, *[100 + i] * {3: 511, 4: 510}.get(i, 5), 2], "label": i % 2})
    assert found(checked(rows, "pretokenized", ROBERTA)) == {("too-long-for-model", "error"): [3]}


def test_a_length_set_beyond_the_model(checked):
    report = checked(planted(labelled(), {6: {"text": LONG * 7}}), "classification", BERT, max_length=1024)
    assert found(report) == {("too-long-for-model", "error"): [6]}
    assert_fix_works(report, "too-long-for-model")
    long = planted(translations(), {6: {"source": LONG * 7}})
    assert found(checked(long, "seq2seq", T5, max_length=1024)) == {}


def test_ids_beyond_the_embeddings(checked):
    changes = {2: {"input_ids": [5, 32127, 1], "attention_mask": [1] * 3}, 3: {"labels": [5, 32128, 1]}}
    assert found(checked(planted(t5_rows(), changes), "pretokenized", T5)) == {("id-out-of-vocabulary", "error"): [3]}


def test_a_pad_token_added_without_resizing(checked, tmp_path):
    from transformers import GPT2Config

    hf_tokenizer(GPT2, pad_token="[PAD]").save_pretrained(tmp_path / "model")
    GPT2Config().save_pretrained(tmp_path / "model")
    report = checked(prose(), "causal-lm", str(tmp_path / "model"))
    assert "pad token has id 50,257" in finding(report, "id-out-of-vocabulary").summary


def test_a_tokenizer_without_a_model_config_still_tells_the_task(checked, tmp_path):
    hf_tokenizer(T5).save_pretrained(tmp_path / "tokenizer")
    rows = planted(t5_rows(), {3: {"labels": [50, 60, 1, 0, 0]}})
    assert found(checked(rows, "pretokenized", str(tmp_path / "tokenizer"))) == {("padding-in-labels", "error"): [3]}
