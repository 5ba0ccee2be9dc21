"""What the page predicts, confirmed by a real Trainer step."""

import pytest
import transformers
from helpers import BERT, GPT2, example, recipe_for, write_jsonl

from wall_e_core.batching import Loader, models, padding, trial
from wall_e_core.batching.forward import parse
from wall_e_core.errors import WallEError
from wall_e_core.observing import fate
from wall_e_core.pipeline import Run

ARTICLE = "def forward(self, input_ids, attention_mask, token_type_ids, label=None)"
IDS = [[101, 2000, 102], [101, 3000, 102]]


def loader_of(recipe, **batching):
    return Loader(Run(recipe.edit("batching", **batching)))


def tokenized(tmp_path, tokenizer=BERT, ids=IDS, **columns):
    rows = [{"input_ids": row, **{name: values[i] for name, values in columns.items()}} for i, row in enumerate(ids)]
    return recipe_for(write_jsonl(tmp_path / "rows.jsonl", rows), "pretokenized", tokenizer).edit(
        "batching", sampler="sequential"
    )


def assert_fails_then_is_fixed(loader, code, error):
    (problem,) = loader.batch().problems
    assert problem.code == code
    assert error in problem.error
    assert trial.try_step(loader).error
    mended = Loader(Run(problem.fix.recipe))
    assert not mended.batch().problems
    assert trial.try_step(mended).loss > 0


def test_label_becomes_labels():
    batch = loader_of(example("classification")).batch()
    assert (batch.renamed, batch.dropped) == ({"label": "labels"}, ["text", "intent"])


def test_a_forward_that_says_label_gets_labels():
    loader = loader_of(example("classification"), forward=ARTICLE)
    assert trial.try_step(loader).error == loader.batch().problems[0].error
    assert_fails_then_is_fixed(loader, "forward-mismatch", "unexpected keyword argument 'labels'")


def test_the_default_collator_works_at_one_row_and_fails_at_two():
    assert not loader_of(example("pretokenized"), collator="default", batch_size=1).batch().problems
    loader = loader_of(example("pretokenized"), collator="default", batch_size=2)
    assert loader.batch().problems[0].column == "input_ids"
    assert_fails_then_is_fixed(loader, "ragged-batch", "expected sequence of length")


def test_the_hidden_cause_and_its_column_are_named():
    loader = loader_of(example("seq2seq"), collator="with-padding")
    assert loader.batch().problems[0].column == "labels"
    assert "Unable to create tensor" in trial.try_step(loader).error
    assert_fails_then_is_fixed(loader, "ragged-batch", "expected sequence of length")


def test_a_label_under_another_name_is_dropped():
    loader = loader_of(example("classification", label_name="gold"))
    assert "gold" in loader.batch().dropped
    assert_fails_then_is_fixed(loader, "no-labels", "did not return a loss")


def test_a_label_under_another_name_trains_if_forward_names_it():
    loader = loader_of(
        example("classification", label_name="gold"), forward="def forward(self, input_ids, gold=None, **kw)"
    )
    assert "gold" in loader.batch().tensors
    assert trial.try_step(loader).loss > 0


def test_the_seq2seq_collator_adds_labels_none():
    batch = loader_of(example("causal-lm", label_name="gold")).batch()
    assert batch.tensors["labels"] is None
    assert [problem.code for problem in batch.problems] == ["no-labels"]


def test_no_pad_token():
    assert_fails_then_is_fixed(loader_of(example("causal-lm", pad_with_eos=False)), "no-pad-token", "pad")


def test_text_reaches_the_collator_when_columns_are_not_removed():
    assert_fails_then_is_fixed(
        loader_of(example("classification"), remove_unused_columns=False), "forward-mismatch", ""
    )


def test_string_labels(tmp_path):
    loader = loader_of(tokenized(tmp_path, label=["pos", "neg"]))
    assert [(p.code, p.column) for p in loader.batch().problems] == [("label-type", "label")]
    assert trial.try_step(loader).error


def test_a_column_that_the_collator_needs_is_dropped_first():
    loader = loader_of(example("classification"), forward="def forward(self, tokens, labels=None)")
    assert [(p.code, p.column) for p in loader.batch().problems] == [("forward-mismatch", "input_ids")]
    assert "input_ids" in trial.try_step(loader).error


def test_the_lm_collator_overwrites_masked_labels():
    loader = loader_of(example("sft"), collator="causal-lm", batch_size=1)
    batch = loader.batch()
    assert [problem.code for problem in batch.problems] == ["labels-overwritten"]
    assert batch.rows[0]["labels"][1] == -100 != batch.tensors["labels"][0, 1]


@pytest.mark.parametrize(
    ("signature", "warned"),
    [
        ("input_ids, labels=None", False),
        ("input_ids, labels=None, label_weights=None", True),
        ("input_ids, **kwargs", True),
    ],
)
def test_evaluation_gives_no_loss_exactly_when_predicted(tmp_path, signature, warned):
    loader = loader_of(tokenized(tmp_path, label=[0, 1]), forward=f"def forward(self, {signature})", collator="default")
    assert [problem.code for problem in loader.batch().problems] == ["no-eval-metrics"] * warned
    model = trial._with_signature(models.shrunken(loader.run.preset, 2), loader.forward)
    arguments = transformers.TrainingArguments(tmp_path, use_cpu=True, report_to=[], disable_tqdm=True)
    metrics = transformers.Trainer(model, arguments, loader.collation.build()).evaluate(loader.batch().rows)
    assert ("eval_loss" not in metrics) == warned


@pytest.mark.parametrize(
    ("collator", "label", "label_ids", "both"),
    [
        ("default", "renamed", "renamed", "labels wins"),
        ("with-padding", "renamed", "renamed", "label wins"),
        ("seq2seq", "renamed", "kept", "label wins"),
        ("token-classification", "kept", "kept", "both are kept"),
        ("causal-lm", "kept", "kept", "labels is overwritten"),
        ("flattening", "dropped", "dropped", "labels wins"),
    ],
)
def test_each_collators_way_with_labels(tmp_path, collator, label, label_ids, both):
    tags = [[1, 2, 3], [4, 5, 6]]
    for name, expected in (("label", label), ("label_ids", label_ids)):
        batch = loader_of(tokenized(tmp_path, **{name: tags}), collator=collator).batch()
        assert {each.column: each.outcome for each in batch.fates}[name] == expected
    loader = loader_of(tokenized(tmp_path, label=tags, labels=[[7, 8, 9]] * 2), collator=collator)
    batch = loader.batch()
    assert fate.label_contest(loader.collation, batch.rows) == both
    assert "label-and-labels" in [problem.code for problem in batch.problems]
    assert (batch.tensors["labels"][0, 1] == 2) == (both == "label wins")


def test_a_batch_with_nothing_to_train_is_explained(tmp_path):
    result = trial.try_step(loader_of(tokenized(tmp_path, GPT2, labels=[[-100] * 3] * 2)))
    assert "No token in this batch is trained" in result.explanation


def test_a_pasted_forward_is_parsed_and_never_run(tmp_path):
    canary = tmp_path / "ran"
    code = f"class M:\n  def forward(self, input_ids: T[(1, 2)], *, x=open({str(canary)!r}, 'w'), **kw) -> X:\n    ???"
    forward = parse(code)
    assert (forward.parameters, forward.required, forward.takes_kwargs) == (("input_ids", "x"), ("input_ids",), True)
    assert not canary.exists()
    with pytest.raises(WallEError, match="not a function's signature"):
        parse("import os")


@pytest.mark.parametrize("seed", [0, 1])
def test_masks_repeat_for_any_seed(seed):
    first, second = (loader_of(example("masked-lm").edit("dataset", seed=seed)).batch(1) for _ in range(2))
    assert first.tensors["labels"].tolist() == second.tensors["labels"].tolist()


def test_any_row_can_be_found_in_its_batch():
    loader = loader_of(example("classification"), batch_size=5)
    assert all(row in loader.batch(loader.batches_holding(row, 1)[0], 1).source_rows for row in (0, 13, 31))
    with pytest.raises(WallEError, match="from 0 to 6"):
        loader.batch(7)


@pytest.mark.parametrize("name", ["classification", "multiple-choice", "preference"])
@pytest.mark.parametrize(
    ("strategy", "sampler", "mode"),
    [(0, "random", "fixed"), (1, "random", "dynamic"), (2, "length-grouped", "dynamic")],
)
def test_the_padding_planner_equals_the_real_batches(name, strategy, sampler, mode):
    planned = padding.strategies(loader_of(example(name, max_length=96), batch_size=5))[strategy]
    loader = loader_of(example(name, max_length=96, padding=mode), batch_size=5, sampler=sampler)
    masks = [loader.batch(index).tensors["attention_mask"] for index in range(loader.count)]
    share = 1 - sum(mask.sum().item() for mask in masks) / sum(mask.numel() for mask in masks)
    assert (planned.padding_share, planned.steps) == (pytest.approx(share), len(masks))
    assert planned.largest_batch == max(mask.numel() for mask in masks)
