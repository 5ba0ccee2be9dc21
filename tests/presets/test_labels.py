import pytest
from helpers import BERT, EXAMPLES, MBERT, drops_of, example, recipe_for, run_rows, tokens_of, write_jsonl

from wall_e_core import presets, suggestion
from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage.values import class_names, to_rows


def labelled(labels, name="label"):
    return [{"text": f"This is sentence number {i}.", name: label} for i, label in enumerate(labels)]


def labels_of(run):
    return [row["label"] for row in tokens_of(run)]


def test_one_mapping_serves_every_split(tmp_path):
    write_jsonl(tmp_path / "train.jsonl", labelled(["neg", "neutral", "pos"]))
    write_jsonl(tmp_path / "test.jsonl", labelled(["pos", "neg"]))
    splits = Run(recipe_for(tmp_path, "classification", BERT)).tokens.splits
    assert splits["test"]["label"].to_pylist() == [2, 0]
    assert {tuple(class_names(table.field("label"))) for table in splits.values()} == {("neg", "neutral", "pos")}


@pytest.mark.parametrize(
    ("given", "names", "ids"),
    [
        ([0, 2, 1], ["0", "1", "2"], [0, 2, 1]),
        ([1, 2, 10], ["1", "2", "10"], [0, 1, 2]),
        ([-1, 1], ["-1", "1"], [0, 1]),
        ([1.0, 0.0], ["0", "1"], [1, 0]),
        ([True, False], ["false", "true"], [1, 0]),
        (["nan", "eng"], ["eng", "nan"], [1, 0]),
    ],
)
def test_labels_become_ids_from_zero(tmp_path, given, names, ids):
    run = run_rows(tmp_path, labelled(given), "classification", BERT)
    assert (run.preset.label_names, labels_of(run)) == (names, ids)


def test_a_hidden_test_label_is_not_a_class(tmp_path):
    write_jsonl(tmp_path / "train.jsonl", labelled([0, 1]))
    write_jsonl(tmp_path / "test.jsonl", labelled([-1, -1]))
    run = Run(recipe_for(tmp_path, "classification", BERT))
    assert (run.preset.label_names, run.tokens.splits["test"]["label"].to_pylist()) == (["0", "1"], [-1, -1])


def test_unusable_rows_are_dropped_with_a_reason(tmp_path):
    rows = [*labelled(["a", None, "b", " "]), {"text": "\u3000", "label": "a"}, {"text": None, "label": "b"}]
    run = run_rows(tmp_path, rows, "classification", BERT)
    assert drops_of(run) == {1: "missing-label", 3: "missing-label", 4: "empty-text", 5: "empty-text"}
    assert labels_of(run) == [0, 1]


def test_regression_targets_are_floats(tmp_path):
    run = run_rows(
        tmp_path, labelled([1, "2.5", None, "high"], "score"), "regression", BERT, columns={"label": "score"}
    )
    assert [repr(label) for label in labels_of(run)] == ["1.0", "2.5"]
    assert drops_of(run) == {2: "missing-label", 3: "label-type"}


@pytest.mark.parametrize(
    "rows",
    [
        labelled([["a"], ["b", "a"], []], "labels"),
        labelled(["a", "b, a", ""], "labels"),
        labelled([[1, 0], [1, 1], [0, 0]], "labels"),
        [row | {"b": b} for row, b in zip(labelled([1, 1, 0], "a"), [0, 1, 0], strict=True)],
    ],
)
def test_multi_label_layouts_give_float_multi_hot(tmp_path, rows):
    assert repr(labels_of(run_rows(tmp_path, rows, "multi-label", BERT))) == "[[1.0, 0.0], [1.0, 1.0], [0.0, 0.0]]"


@pytest.mark.parametrize("answers", [[0, 1], [1, 2], ["A", "B"], ["red", "blue"]])
def test_the_right_choice_however_it_is_named(tmp_path, answers):
    rows = [
        {"question": f"Which colour is number {i}?", "choices": ["red", "blue"], "answer": a}
        for i, a in enumerate(answers)
    ]
    assert labels_of(run_rows(tmp_path, rows, "auto", BERT)) == [0, 1]


def test_bad_spans_and_tag_counts_are_dropped(tmp_path):
    rows = [
        {"question": "Who?", "context": "The cat sat.", "answers": {"text": ["cat"], "answer_start": [at]}}
        for at in (4, 5)
    ]
    assert drops_of(run_rows(tmp_path, rows, "question-answering", BERT)) == {1: "answer-span-mismatch"}
    rows = [{"tokens": ["a", "b", "c"], "tags": tags} for tags in (["O", "O", "B-X"], ["O"], None)]
    assert drops_of(run_rows(tmp_path, rows, "token-classification", BERT)) == {
        1: "tag-count-mismatch",
        2: "missing-label",
    }


def test_pretokenized_rows_pass_through_untouched():
    run = Run(example("pretokenized", max_length=3))
    assert tokens_of(run) == to_rows(run.rows.table)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_split_with_no_rows_left_is_not_fatal(name):
    run = Run(example(name))
    assert run.preset.encode(run.rows.table.slice(0, 0)).data.schema == run.tokens.table.schema


@pytest.mark.parametrize("name", sorted(set(EXAMPLES) - {"masked-lm"}))
def test_each_sample_suggests_its_preset_and_says_why(name):
    suggested, guess = suggestion.suggest(Run(recipe_for(f"sample:{presets.PRESETS[name].task.sample}")).profile)
    assert suggested == name
    assert guess.why


def test_columns_are_found_from_content_when_names_say_nothing(tmp_path):
    rows = [{"c1": i, "c2": "xy"[i % 2], "c3": f"A longer piece of free text, number {i}."} for i in range(40)]
    name, guess = suggestion.suggest(run_rows(tmp_path, rows).profile)
    assert (name, guess.columns) == ("classification", {"text": "c3", "label": "c2"})


@pytest.mark.parametrize(("sample", "tokenizer"), [("intents", BERT), ("sentiment-zh", MBERT)])
def test_the_suggested_tokenizer_fits_the_script(sample, tokenizer):
    assert suggestion.settle(PresetConfig(), Run(recipe_for(f"sample:{sample}")).profile).tokenizer == tokenizer


def test_choosing_the_target_as_source_turns_the_pair_around():
    settled = suggestion.settle(PresetConfig(columns={"source": "translation.fr"}), Run(example("seq2seq")).profile)
    assert settled.columns == {"source": "translation.fr", "target": "translation.en"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": {"text": "txet"}}, "Did you mean 'text'"),
        ({"columns": {"colour": "text"}}, "text, text_pair, label"),
        ({"max_length": 2}, "leaves no room"),
        ({"tokenizer": "./no/such/folder"}, "no tokenizer folder"),
        ({"label_name": "input_ids"}, "another name"),
    ],
)
def test_bad_settings_say_what_to_do(settings, message):
    with pytest.raises(WallEError, match=message):
        _ = Run(example("classification", **settings)).tokens
