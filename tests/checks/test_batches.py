"""The batch rules find a fault in any row, not only in the first batch."""

import pytest
from helpers import BERT, CHAT, GPT2
from planting import (
    COUNT,
    assert_fix_works,
    bert_rows,
    chats,
    check,
    each,
    encoded,
    finding,
    found,
    gpt_rows,
    labelled,
    planted,
    prose,
    quizzes,
    sentence,
    serious,
    tag_rows,
)

from wall_e_core.api import as_recipe

EVERY = list(range(COUNT))


def fixed_rows():
    return bert_rows(padding="max_length", max_length=20)


def test_one_row_of_another_length_is_found(checked):
    rows = planted(fixed_rows(), {21: encoded(sentence(21), padding="max_length", max_length=23)})
    report = checked(rows, "pretokenized", BERT, {"collator": "default"})
    assert found(report) == {("ragged-batch", "error"): [21]}
    assert found(assert_fix_works(report, "ragged-batch")) == {("ragged-batch", "warning"): [21]}
    assert found(checked(fixed_rows(), "pretokenized", BERT, {"collator": "default"})) == {}


def test_the_ragged_sample_breaks_at_batch_size_two():
    recipe = as_recipe("sample:ragged")
    assert list(found(check(recipe))) == [("ragged-batch", "note")]
    assert list(found(check(recipe.edit("batching", batch_size=2)))) == [("ragged-batch", "error")]


def test_labels_that_the_collator_does_not_pad(checked):
    report = checked(prose(), "causal-lm", GPT2, {"collator": "with-padding"})
    assert list(found(report)) == [("ragged-batch", "error")]
    assert finding(report, "ragged-batch").summary.startswith("labels has")
    assert_fix_works(report, "ragged-batch")


def test_a_mask_of_another_length_than_its_ids(checked):
    report = checked(planted(bert_rows(), {17: {"attention_mask": [1, 1]}}), "pretokenized", BERT)
    assert found(report) == {("ragged-batch", "error"): [17]}


@pytest.mark.parametrize("preset", [(), ("multiple-choice", BERT)])
def test_another_number_of_choices(checked, preset):
    report = checked(planted(quizzes(), {9: {"choices": ["yes", "no"]}}), *preset)
    assert found(report) == {("ragged-batch", "error"): [9]}


@pytest.mark.parametrize("labels", [("pos", "neg"), ([0, 1, 1], [1, 0, 0]), (0.0, 1.0), (False, True)], ids=str)
def test_labels_of_the_wrong_type(checked, labels):
    rows = [row | {"label": labels[row["label"]]} for row in bert_rows()]
    assert found(checked(rows, "pretokenized", BERT)) == {("label-type", "error"): EVERY}


def test_float_class_ids_can_be_cast(checked):
    rows = [row | {"label": float(row["label"])} for row in bert_rows()]
    assert assert_fix_works(checked(rows, "pretokenized", BERT), "label-type").findings == []


@pytest.mark.parametrize("preset", [(), ("regression", BERT)])
def test_a_score_that_is_not_a_number(checked, preset):
    rows = each(lambda i: {"text": sentence(i), "score": {5: "high", 6: None}.get(i, i / 7)})
    assert found(checked(rows, *preset)) == {("label-type", "error"): [5], ("missing-label", "error"): [6]}


def test_a_null_label_is_reported_once(checked):
    report = checked(planted(bert_rows(), {0: {"label": None}}), "pretokenized", BERT)
    assert found(report) == {("missing-label", "error"): [0]}


def test_a_column_of_mixed_types_is_reported_not_raised(checked):
    assert checked(planted(bert_rows(), {2: {"attention_mask": -1}}), "pretokenized", BERT).open_errors


def test_a_null_mask_in_a_late_row(checked):
    report = checked(planted(bert_rows(), {22: {"attention_mask": None}}), "pretokenized", BERT)
    assert {row for rows in serious(report).values() for row in rows} == {22}


def test_forward_that_takes_label(checked):
    forward = "def forward(self, input_ids, attention_mask, token_type_ids, label=None)"
    report = checked(labelled(), "classification", BERT, {"forward": forward})
    assert found(report) == {("forward-mismatch", "error"): EVERY}
    assert assert_fix_works(report, "forward-mismatch").findings == []


def test_text_columns_that_reach_the_collator(checked):
    report = checked(labelled(), "classification", BERT, {"remove_unused_columns": False})
    assert found(report) == {("forward-mismatch", "error"): EVERY}
    assert_fix_works(report, "forward-mismatch")


def test_label_beside_labels(checked):
    report = checked([row | {"labels": 1 - row["label"]} for row in bert_rows()], "pretokenized", BERT)
    assert found(report) == {("label-and-labels", "error"): EVERY}
    assert "trains on label." in finding(report, "label-and-labels").summary
    assert serious(checked([row | {"labels": row["label"]} for row in bert_rows()], "pretokenized", BERT)) == {}


def test_a_label_under_another_name(checked):
    report = checked(labelled(), "classification", BERT, label_name="target")
    assert found(report) == {("no-labels", "error"): EVERY}
    assert_fix_works(report, "no-labels")
    rows = each(lambda i: encoded(sentence(i)) | {"category": "ab"[i % 2]})
    assert found(checked(rows, "pretokenized", BERT)) == {("no-labels", "error"): EVERY}
    rows = [{"input_ids": row["input_ids"], "ner_tags": row["labels"]} for row in tag_rows()]
    assert found(checked(rows, "pretokenized", BERT)) == {("no-labels", "error"): EVERY}


def test_ids_with_only_an_identifier_beside_them_are_for_language_modelling(checked):
    assert found(checked(each(lambda i: encoded(sentence(i)) | {"id": i}), "pretokenized", BERT)) == {}


def test_masking_that_the_collator_overwrites(checked):
    report = checked(chats(), "sft", CHAT, {"collator": "causal-lm"})
    assert found(report, "labels-overwritten") == {"error": EVERY}
    assert assert_fix_works(report, "labels-overwritten").findings == []
    late = planted(gpt_rows(), {19: gpt_rows(4)[19]})
    assert found(checked(late, "pretokenized", GPT2, {"collator": "causal-lm"}), "labels-overwritten") == {
        "error": [19]
    }
    assert found(checked(gpt_rows(), "pretokenized", GPT2, {"collator": "causal-lm"}), "labels-overwritten") == {}


def test_no_pad_token(checked):
    report = checked(prose(), "causal-lm", GPT2, pad_with_eos=False)
    assert found(report) == {("no-pad-token", "error"): EVERY}
    assert assert_fix_works(report, "no-pad-token").findings == []
    assert found(checked(gpt_rows(), "pretokenized", GPT2)) == {("no-pad-token", "note"): EVERY}


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [("**kwargs", True), ("labels=None, label_weights=None, **kwargs", True), ("labels=None, **kwargs", False)],
)
def test_signatures_that_hide_the_labels_from_evaluation(checked, parameters, expected):
    report = checked(labelled(), "classification", BERT, {"forward": f"def forward(self, input_ids, {parameters})"})
    assert found(report) == ({("no-eval-metrics", "warning"): EVERY} if expected else {})
