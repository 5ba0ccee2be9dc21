"""The rules about which tokens are trained and attended to, in tokens made elsewhere."""

import pytest
from helpers import CHAT, GPT2, hf_tokenizer
from planting import chat_row, chat_rows, chats, finding, found, gpt_rows, planted, sentence, turns


def answers_only(messages):
    """A row whose labels are the assistant's turns."""
    row, labels = chat_row(messages), []
    for place, message in enumerate(messages):
        if message["role"] == "assistant":
            start = len(hf_tokenizer(CHAT).apply_chat_template(messages[:place], add_generation_prompt=True).input_ids)
            end = len(chat_row(messages[: place + 1])["input_ids"])
            labels += [-100] * (start - len(labels)) + row["input_ids"][start:end]
    return row | {"labels": labels}


def inverted(row):
    return {"labels": [id_ if own == -100 else -100 for id_, own in zip(row["input_ids"], row["labels"], strict=True)]}


@pytest.mark.parametrize("tokenizer", [CHAT, None])
def test_an_inverted_mask_is_found_with_or_without_a_template(checked, tokenizer):
    rows = [answers_only(row["messages"]) for row in chats()]
    assert "prompt-trained" in checked(rows, "pretokenized", tokenizer).passed
    report = checked(planted(rows, {3: inverted(rows[3])}), "pretokenized", tokenizer)
    assert found(report, "prompt-trained") == {"error": [3]}


def test_an_inverted_mask_is_found_in_a_conversation_of_several_turns(checked):
    rows = [answers_only(turns(*map(sentence, range(start, start + 4)))) for start in range(0, 24, 4)]
    report = checked(planted(rows, {1: inverted(rows[1])}), "pretokenized", CHAT)
    assert found(report, "prompt-trained") == {"error": [1]}


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("<|im_start|>user\n%s<|im_end|>\n<|im_start|>assistant\n", "%s<|im_end|>\n"),
        ("<|im_start|>%s<|endoftext|>", "%s<|im_end|>"),
    ],
)
def test_a_template_that_ends_the_question_with_the_answers_header(checked, tmp_path, question, answer):
    """As LLaMA-Factory's and Mistral's do. The answer's own part is then only its text and an end token."""
    hf_tokenizer(CHAT).save_pretrained(tmp_path / "own")
    template = "{% for m in messages %}{{ (QUESTION if m.role == 'user' else ANSWER) | format(m.content) }}{% endfor %}"
    template = template.replace("QUESTION", repr(question)).replace("ANSWER", repr(answer))
    (tmp_path / "own/chat_template.jinja").write_text(template)

    def row(asked, answered):
        prompt, own = hf_tokenizer(CHAT)([question % asked, answer % answered]).input_ids
        return {"input_ids": prompt + own, "labels": [-100] * len(prompt) + own}

    rows = [row(sentence(index), sentence(index + 20)) for index in range(12)]
    rows = planted(rows, {2: row(sentence(2), ""), 5: inverted(rows[5])})
    report = checked(rows, "pretokenized", str(tmp_path / "own"))
    assert found(report, "template-drops-content") == {"error": [2]}
    assert found(report, "prompt-trained") == {"error": [5]}


def test_training_on_a_whole_conversation_is_a_note_and_on_plain_text_nothing(checked):
    assert list(found(checked(chat_rows(), "pretokenized", CHAT), "prompt-trained")) == ["note"]
    assert "prompt-trained" in checked(gpt_rows(), "pretokenized", GPT2).passed


@pytest.mark.parametrize("tokenizer", [GPT2, None])
def test_padding_that_only_the_labels_mask_is_no_untrained_answer(checked, tokenizer):
    rows = [{"input_ids": row["input_ids"] + [50256] * 5, "labels": row["labels"] + [-100] * 5} for row in gpt_rows()]
    assert "prompt-trained" in checked(rows, "pretokenized", tokenizer).passed


def test_a_mask_made_from_the_pad_id_hides_the_end_of_every_turn(checked):
    rows = [answers_only(row["messages"]) for row in chats()]
    holed = {"attention_mask": [int(id_ != hf_tokenizer(CHAT).pad_token_id) for id_ in rows[5]["input_ids"]]}
    report = checked(planted(rows, {5: holed}), "pretokenized", CHAT)
    assert found(report, "attention-holes") == {"error": [5]}
    assert "<|im_end|>" in finding(report, "attention-holes").summary
    assert "padding-in-labels" in report.passed


def test_padding_on_both_sides_is_no_hole(checked):
    def padded(row):
        fills = {"input_ids": 50256, "attention_mask": 0, "labels": -100}
        return {name: [fill] * 2 + row[name] + [fill] * 3 for name, fill in fills.items()}

    report = checked([padded(row) for row in gpt_rows()], "pretokenized", GPT2)
    assert {"attention-holes", "padding-in-labels", "labels-shifted"} <= set(report.passed)
