"""What each error does with the real libraries, which is what makes it an error."""

import math

import pytest
from chats import TEMPLATES
from helpers import BERT, CHAT, GPT2, T5, hf_tokenizer
from planting import (
    bert_rows,
    causal_row,
    chat_row,
    check,
    encoded,
    found,
    gpt_rows,
    labelled,
    prose,
    t5_rows,
    tag_rows,
    turns,
)

from wall_e_core.batching import Loader
from wall_e_core.batching.trial import try_step
from wall_e_core.checks.rules import RULES
from wall_e_core.pipeline import Run

EOS = 50256
SILENT = {}


def changed(make, change):
    return lambda: [row | change(row) for row in make()[:4]]


FOREIGN = ("pretokenized", BERT)
CRASHES = {
    "missing-label": (
        changed(bert_rows, lambda r: {"label": r["label"] or None}),
        FOREIGN,
        {},
        "Unable to create tensor",
    ),
    "label-out-of-range": (changed(bert_rows, lambda r: {"label": r["label"] + 1}), FOREIGN, {}, "out of bounds"),
    "too-long-for-model": (
        changed(bert_rows, lambda r: {"input_ids": [2000 + r["label"]] * 513, "attention_mask": [1] * 513}),
        FOREIGN,
        {},
        "size",
    ),
    "id-out-of-vocabulary": (
        changed(bert_rows, lambda r: {"input_ids": [30522, *r["input_ids"][1:]]}),
        FOREIGN,
        {},
        "index out of range",
    ),
    "ragged-batch": (bert_rows, FOREIGN, {"collator": "default"}, "expected sequence of length"),
    "label-type": (changed(bert_rows, lambda r: {"label": [r["label"], 1, 0]}), FOREIGN, {}, "Expected input batch"),
    "forward-mismatch": (
        bert_rows,
        FOREIGN,
        {"forward": "def forward(self, input_ids, attention_mask, label=None)"},
        "unexpected keyword argument 'labels'",
    ),
    "no-labels": (lambda: [encoded(r["text"]) | {"target": r["label"]} for r in labelled()], FOREIGN, {}, "a loss"),
}


def shows(code):
    """Registers the test as the evidence for an error."""
    return lambda test: SILENT.setdefault(code, test)


def tiny_gpt(vocabulary):
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    sizes = {"n_embd": 16, "n_layer": 1, "n_head": 2, "resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    return GPT2LMHeadModel(GPT2Config(vocab_size=vocabulary, bos_token_id=0, eos_token_id=0, **sizes))


def test_every_error_has_its_evidence():
    assert {rule.code for rule in RULES if "error" in rule.severities} == {*CRASHES, *SILENT}


@pytest.mark.parametrize("code", CRASHES)
def test_a_real_training_step_crashes(checked, code):
    make, preset, batching, message = CRASHES[code]
    recipe = checked.recipe(make(), *preset, batching)
    assert "error" in found(check(recipe), code)
    assert message in try_step(Loader(Run(recipe))).error


@shows("no-training-rows")
def test_trainer_cannot_start_without_rows(tmp_path):
    import datasets
    from transformers import Trainer, TrainingArguments

    arguments = TrainingArguments(tmp_path, use_cpu=True, report_to=[])
    with pytest.raises(ValueError):
        Trainer(tiny_gpt(8), arguments, train_dataset=datasets.Dataset.from_dict({"input_ids": []})).train()


@shows("empty-text")
def test_a_null_text_stops_the_tokenizer():
    with pytest.raises((TypeError, ValueError)):
        hf_tokenizer(BERT)(["fine", None])


def test_boolean_labels_crash_a_model_with_two_classes():
    from transformers import BertConfig, BertForSequenceClassification, DataCollatorWithPadding

    config = BertConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8, num_labels=2)
    batch = DataCollatorWithPadding(hf_tokenizer(BERT))([row | {"label": True} for row in bert_rows()[:3]])
    with pytest.raises(ValueError, match="Target size"):
        BertForSequenceClassification(config)(**batch)


@shows("label-mapping")
def test_encoding_each_split_alone_gives_one_class_two_numbers():
    from datasets import Dataset

    train, test = (
        Dataset.from_dict({"label": names}).class_encode_column("label")
        for names in (["neg", "neutral", "pos"], ["neg", "pos"])
    )
    assert (train[-1]["label"], test[-1]["label"]) == (2, 1)


@shows("bad-conversation")
def test_a_conversation_without_an_assistant_gives_no_trained_token():
    template = (
        "{% for m in messages %}{% if m.role == 'assistant' %}{% generation %}{{ m.content }}{% endgeneration %}"
        "{% else %}{{ m.content }}{% endif %}{% endfor %}"
    )

    def trained(messages):
        options = {"chat_template": template, "return_assistant_tokens_mask": True, "return_dict": True}
        return sum(hf_tokenizer(CHAT).apply_chat_template(messages, **options)["assistant_masks"])

    assert trained(turns("Hello? ", "Yes")) > 0
    assert trained(turns("Hello? ")) == trained([*turns("Hello? "), {"role": "narrator", "content": "Yes"}]) == 0


@shows("answer-span-mismatch")
def test_a_wrong_start_silently_points_at_another_word():
    context = "the bridge is older than the castle"
    tokens = hf_tokenizer(BERT)("which is newer?", context)
    start = context.index("castle") - 4
    assert tokens.tokens()[tokens.char_to_token(start, sequence_index=1)] == "the"


@shows("tag-count-mismatch")
def test_tags_by_word_are_silently_padded_onto_the_wrong_tokens():
    from transformers import DataCollatorForTokenClassification

    row = {"input_ids": tag_rows()[0]["input_ids"], "labels": [1, 2, 1, 2, 1, 0]}
    batch = DataCollatorForTokenClassification(hf_tokenizer(BERT))([row])
    assert (batch["input_ids"][0, 0], batch["labels"][0, 0]) == (hf_tokenizer(BERT).cls_token_id, 1)


@shows("identical-pair")
def test_an_identical_pair_gives_no_gradient():
    import torch

    model, ids = tiny_gpt(10), torch.tensor([[1, 2, 3, 4]])
    chosen, rejected = (-model(ids, labels=ids).loss for _ in range(2))
    loss = -torch.nn.functional.logsigmoid(0.1 * (chosen - rejected))
    loss.backward()
    assert loss.item() == pytest.approx(0.6931, abs=1e-4)
    assert max(parameter.grad.abs().max() for parameter in model.parameters()) < 1e-7


@shows("no-trained-tokens")
def test_labels_that_train_nothing_give_a_nan_loss():
    import torch

    assert math.isnan(tiny_gpt(10)(torch.tensor([[1, 2, 3]]), labels=torch.tensor([[1, -100, -100]])).loss.item())


@shows("labels-shifted")
def test_shifted_labels_teach_the_token_after_next():
    import torch

    model, tokens = tiny_gpt(10), torch.arange(9)[None]
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(40):
        optimizer.zero_grad()
        model(tokens[:, :-1], labels=tokens[:, 1:]).loss.backward()
        optimizer.step()
    assert model(tokens[:, :4]).logits.argmax(-1).tolist() == [[2, 3, 4, 5]]


def language_modelling_labels(row):
    from transformers import DataCollatorForLanguageModeling

    collator = DataCollatorForLanguageModeling(hf_tokenizer(GPT2, pad_token="<|endoftext|>"), mlm=False)
    return collator([row])["labels"][0].tolist()


@shows("eos-not-trained")
def test_gpt2_adds_no_eos_and_the_collator_masks_one_that_was_added():
    assert EOS not in encoded(prose()[0]["text"], GPT2)["input_ids"]
    assert language_modelling_labels(causal_row([5, 6, EOS])) == [5, 6, -100]


@shows("labels-overwritten")
def test_the_collator_unmasks_the_prompt():
    assert language_modelling_labels(causal_row([5, 6, 7], prompt=2)) == [5, 6, 7]


@shows("no-pad-token")
def test_padding_without_a_pad_token_raises():
    from transformers import DataCollatorForSeq2Seq

    with pytest.raises(ValueError, match="padding token"):
        DataCollatorForSeq2Seq(hf_tokenizer(GPT2))(gpt_rows()[:2])


@shows("padding-in-labels")
def test_the_collator_leaves_padded_targets_in_the_loss():
    from transformers import DataCollatorForSeq2Seq

    labels = hf_tokenizer(T5)(text_target="yes", padding="max_length", max_length=40)["input_ids"]
    batch = DataCollatorForSeq2Seq(hf_tokenizer(T5))([t5_rows()[0] | {"labels": labels}])
    assert (batch["labels"] == 0).sum() > 35


@shows("special-token-in-text")
def test_the_string_becomes_a_real_end_of_turn():
    plain, spelt = (chat_row(turns("Hi", answer))["labels"] for answer in ("a b", "a <|im_end|> b"))
    assert spelt.count(hf_tokenizer(CHAT).eos_token_id) == plain.count(hf_tokenizer(CHAT).eos_token_id) + 1


@shows("template-drops-content")
def test_a_tool_call_is_rendered_as_an_empty_answer():
    call = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "clock", "arguments": {}}}]}
    assert chat_row([*turns("Time?"), call]) == chat_row(turns("Time?", ""))


@shows("content-lost")
def test_a_template_deletes_the_reasoning():
    chat = turns("Two and two?", "<think>Count on.</think>Four.")
    text = hf_tokenizer(CHAT).apply_chat_template(chat, chat_template=TEMPLATES["deepseek_r1_distill"], tokenize=False)
    assert "Four." in text
    assert "Count on." not in text


@shows("label-and-labels")
def test_two_collators_train_on_different_columns():
    from transformers import DataCollatorWithPadding, default_data_collator

    rows = [{"input_ids": [101, 102], "label": 0, "labels": 1}]
    assert default_data_collator(rows)["labels"].item() == 1
    assert DataCollatorWithPadding(hf_tokenizer(BERT))(rows)["labels"].item() == 0


def logits_of(model, ids, **inputs):
    import torch

    return model(torch.tensor([ids]), **{name: torch.tensor([value]) for name, value in inputs.items()}).logits[0]


@shows("prompt-trained")
def test_with_the_answer_masked_the_loss_is_the_same_for_any_answer():
    import torch

    model, labels = tiny_gpt(10), torch.tensor([[1, 2, 3, -100, -100]])
    losses = [model(torch.tensor([[1, 2, 3, *answer]]), labels=labels).loss for answer in ([4, 5], [8, 9])]
    assert losses[0] == losses[1]


@shows("attention-holes")
def test_no_later_token_sees_a_masked_one():
    model, holed = tiny_gpt(10), [1, 0, 1, 1]
    first, second = (logits_of(model, [1, hidden, 3, 4], attention_mask=holed)[2:] for hidden in (2, 9))
    assert first.equal(second)


@shows("packing-leak")
def test_with_a_mask_of_ones_a_packed_text_depends_on_the_one_before():
    model, packed = tiny_gpt(10), {"position_ids": [0, 1, 0, 1], "attention_mask": [1, 1, 1, 1]}
    first, second = (logits_of(model, [*before, 3, 4], **packed)[2:] for before in ([1, 2], [8, 9]))
    assert not first.allclose(second)


@shows("image-tokens")
def test_a_model_refuses_an_image_whose_placeholders_were_cut():
    import torch
    from training_scripts import tiny_llava

    model, pixels = tiny_llava(vocabulary=10, image_token=9), torch.rand(1, 3, 8, 8)
    assert model(torch.tensor([[1, 9, 9, 9, 9]]), pixel_values=pixels).logits.shape == (1, 5, 10)
    with pytest.raises(ValueError, match="do not match"):
        model(torch.tensor([[1, 9, 9, 9]]), pixel_values=pixels)


@shows("span-misaligned")
def test_a_span_outside_its_text_has_no_token():
    encoding = hf_tokenizer(BERT)("Mara rowed")
    assert (encoding.char_to_token(0), encoding.char_to_token(40)) == (1, None)


@shows("unused-label")
def test_an_answer_that_is_marked_bad_is_trained_like_any_other(checked):
    rows = [{"prompt": "Is it red?", "completion": "Go away.", "label": False}]
    labels = Run(checked.recipe(rows, "sft", GPT2)).tokens.table["labels"][0].as_py()
    assert hf_tokenizer(GPT2).decode([label for label in labels if label >= 0]).startswith("Go away.")
