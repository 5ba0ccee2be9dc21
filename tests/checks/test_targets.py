"""Faults in tags, spans, targets and choices, and in texts that are contrasted."""

import random

import pytest
from helpers import BERT, CHAT, GPT2, MBERT, T5, recipe_for
from planting import (
    assert_fix_works,
    chats,
    check,
    each,
    finding,
    found,
    labelled,
    pairs,
    planted,
    quizzes,
    sentence,
    serious,
    tag_rows,
    tagged,
    translations,
)

from wall_e_core.batching import Loader
from wall_e_core.pipeline import Run


def with_tags(*rows):
    return [{"tokens": sentence(i, 4).split(), "ner_tags": tags.split()} for i, tags in enumerate(rows)]


def spanned():
    return each(lambda i: {"text": f"Mara Lund saw the {sentence(i)}", "label": [[0, 9, "PER"]]})


def triplets():
    return each(lambda i: {"anchor": sentence(i), "positive": sentence(i + 100), "negative": sentence(i + 200)})


@pytest.mark.parametrize("preset", [(), ("token-classification", BERT)])
def test_an_inside_tag_needs_an_opening_of_its_type(checked, preset):
    changes = {
        1: {"ner_tags": ["I-X", "I-X", "O", "O", "B-Y", "O"]},
        2: {"ner_tags": ["B-X", "I-Y", "O", "O", "O", "B-X"]},
        # The row before ends in B-X, which opens nothing here.
        3: {"ner_tags": ["I-X", "O", "O", "O", "O", "O"]},
    }
    report = checked(planted(tagged(), changes), *preset)
    assert serious(report) == {("invalid-tag-order", "warning"): [1, 2, 3]}
    assert_fix_works(report, "invalid-tag-order")


@pytest.mark.parametrize(
    "rows",
    [
        ["I-X I-X O I-Y", "O I-X B-X I-X", "I-Y I-X O O"],
        ["I-X I-X O I-Y", "O I-X O O"],
        ["B-X I-X E-X S-Y", "B-X M-X E-X O", "B-Y L-Y U-X O"],
    ],
    ids=["IOB1", "IO", "BIOES"],
)
def test_other_tagging_schemes_are_fine(checked, rows):
    assert "invalid-tag-order" in checked(with_tags(*rows)).passed


def test_tags_without_names_are_not_said_to_pass(checked):
    assert "invalid-tag-order" in checked(tag_rows(), "pretokenized", BERT).skipped


@pytest.mark.parametrize("tokenized", [False, True])
def test_misaligned_spans(checked, tokenized):
    changes = {
        1: {"label": [[0, 900, "PER"]]},
        2: {"label": [[0, 9, "PER"], [5, 13, "LOC"]]},
        3: {"label": [[0, 12, "PER"]]},
        4: {"label": [[0, 10, "PER"]]},
    }
    report = checked(planted(spanned(), changes), *(("auto", MBERT) if tokenized else ()))
    assert found(report, "span-misaligned") == {"error": [1], "warning": [2, 3] if tokenized else [2]}


def test_a_copied_target_is_found_but_not_a_name_or_a_number(checked):
    copies = {1: "We eat at six.", 2: "今天下了很大的雨。", 3: "New York", 4: "1,250", 5: "北京"}
    rows = planted(translations(), {at: {"source": text, "target": f"{text} "} for at, text in copies.items()})
    assert found(checked(rows), "copied-target") == {"warning": [1, 2]}
    assert_fix_works(checked(rows, "seq2seq", T5), "copied-target")


def test_a_repeated_choice_is_found_but_not_one_in_another_case(checked):
    changes = {0: {"choices": ["cork", "iron", "cork "]}, 4: {"choices": ["May", "may", "elm"]}}
    assert found(checked(planted(quizzes(), changes)), "repeated-choice") == {"warning": [0]}


def test_training_on_answers_that_are_marked_bad_is_an_error(checked):
    report = checked([row | {"label": at > 2} for at, row in enumerate(chats())], "sft", CHAT)
    assert serious(report) == {("unused-label", "error"): [0, 1, 2]}
    assert serious(assert_fix_works(report, "unused-label")) == {}


@pytest.mark.parametrize(
    ("rows", "preset", "columns", "unused"),
    [
        (labelled(), "causal-lm", {}, ("label",)),
        (pairs(), "sft", {"completion": "chosen"}, ("rejected",)),
        (translations(), "causal-lm", {"text": "source"}, ("target",)),
        (each(lambda i: {"prompt": sentence(i), "output": sentence(-i - 1), "ok": i % 2}), "sft", {}, ("ok",)),
    ],
)
def test_a_target_that_the_chosen_preset_leaves_out_is_named(checked, rows, preset, columns, unused):
    report = checked(rows, preset, GPT2, columns=columns)
    assert (finding(report, "unused-label").severity, finding(report, "unused-label").columns) == ("warning", unused)
    assert unused[0] in report.to_html()


def test_a_preset_that_is_named_for_images_says_that_it_reads_only_text(checked):
    rows = each(lambda i: {"image": f"{i}.png", "prompt": f"<image> {sentence(i)}", "response": sentence(i + 100)})
    warning = finding(checked(rows, "sft", CHAT), "image-tokens")
    assert warning.severity == "warning" and "images with text (image, prompt)" in warning.summary


def test_the_name_of_a_class_beside_its_id_is_not_an_unused_label(checked):
    rows = [
        row | {"label_text": ("no", "yes")[row["label"]], "topic": "abc"[at % 3]} for at, row in enumerate(labelled())
    ]
    assert "unused-label" in checked(rows, "classification", BERT).passed


def test_a_file_sorted_by_label_leaves_one_class_in_test(checked):
    recipe = checked.recipe(sorted(labelled(), key=lambda row: row["label"]))
    report = check(recipe.edit("dataset", split_ratios=(0.8, 0.2), shuffle=False))
    assert "Every row of test is of one class, 1." in finding(report, "class-imbalance").summary
    assert_fix_works(report, "class-imbalance")


def test_reading_a_dialogue_by_line_trains_no_line_break(tmp_path):
    path = tmp_path / "dialogue.txt"
    path.write_text("Ada: Is the kiln hot yet?\nBo: Not for an hour.\n\nAda: Then I will wait.\nBo: Sit down.\n")
    report = check(recipe_for(path, "causal-lm", GPT2))
    assert finding(report, "no-line-breaks").severity == "note"
    assert_fix_works(report, "no-line-breaks")
    assert 198 in Run(finding(report, "no-line-breaks").fix.recipe).tokens.table["labels"][0].as_py()
    assert "no-line-breaks" in check(recipe_for(path, "masked-lm", BERT)).skipped


@pytest.mark.parametrize("preset", [(), ("embedding", BERT)])
def test_a_positive_that_is_also_a_negative(checked, preset):
    changes = {2: {"negative": sentence(102)}, 5: {"anchor": sentence(4), "negative": sentence(104)}}
    report = checked(planted(triplets(), changes), *preset)
    assert found(report, "identical-pair") == {"error": [2, 5]}
    assert_fix_works(report, "identical-pair")


@pytest.mark.parametrize("seed", range(3))
def test_repeats_within_a_batch_are_those_of_the_real_batches(checked, seed):
    draw = random.Random(seed)
    rows = [row | {"positive": sentence(100 + draw.randrange(15)), "negative": sentence(200)} for row in triplets()]
    recipe = checked.recipe(rows, "embedding", BERT, {"batch_size": 5})
    loader, expected = Loader(Run(recipe)), []
    for batch in (loader.batch(index) for index in range(loader.count)):
        positives = [row["positive"] for row in batch.rows]
        expected += [at for at, text in zip(batch.source_rows, positives, strict=True) if positives.count(text) > 1]
    repeats = finding(check(recipe), "repeats-in-batch")
    assert repeats.rows.tolist() == sorted(expected)
    assert all(rows[at]["positive"] == rows[other]["positive"] for at, other in repeats.partners.items())
