"""Every preset's export, through the real Trainer."""

import math

import datasets
import pytest
import torch
import transformers
from helpers import EXAMPLES, GPT2, example

from wall_e_core import export_dataset
from wall_e_core.batching import Loader, models, trial
from wall_e_core.pipeline import Run
from wall_e_core.presets import PRESETS

TRAINER_PRESETS = [name for name in EXAMPLES if not PRESETS[name].task.trainer]
STRATEGIES = {"random": "random", "sequential": "sequential", "length-grouped": "group_by_length"}
QUIET = {"use_cpu": True, "report_to": [], "save_strategy": "no", "disable_tqdm": True}


def trainer_for(recipe, folder, data=None):
    loader = Loader(Run(recipe))
    if data is None:
        data = datasets.load_from_disk(export_dataset(recipe, folder / "out") / "dataset")
    arguments = transformers.TrainingArguments(
        folder / "runs",
        per_device_train_batch_size=recipe.batching.batch_size,
        train_sampling_strategy=STRATEGIES[recipe.batching.sampler],
        dataloader_drop_last=recipe.batching.drop_last,
        seed=recipe.dataset.seed,
        max_steps=1,
        logging_nan_inf_filter=False,
        **QUIET,
    )
    model = models.shrunken(loader.run.preset, trial._label_count(loader))
    return loader, transformers.Trainer(model, arguments, loader.collation.build(), data)


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        assert ours[name].dtype == tensor.dtype
        assert torch.equal(ours[name], tensor), name


def assert_same_epochs(loader, trainer):
    dataloader = trainer.get_train_dataloader()
    epochs = []
    for epoch in range(2):
        dataloader.set_epoch(epoch)
        epochs.append(list(dataloader))
    # Forwards, and then backwards, as a user may jump to any batch.
    for index in range(loader.count):
        assert_same(loader.batch(index).tensors, dict(epochs[0][index]))
    for epoch in (1, 0):
        assert len(epochs[epoch]) == loader.count
        for index in reversed(range(loader.count)):
            assert_same(loader.batch(index, epoch).tensors, dict(epochs[epoch][index]))


@pytest.mark.parametrize("name", TRAINER_PRESETS)
def test_the_preview_equals_trainers_batches_and_a_step_gives_a_finite_loss(tmp_path, name):
    loader, trainer = trainer_for(example(name).edit("batching", batch_size=5).edit("dataset", seed=7), tmp_path)
    assert_same_epochs(loader, trainer)
    assert not loader.batch().problems
    assert 0 < trainer.train().training_loss < math.inf


@pytest.mark.parametrize(
    "settings",
    [
        {"sampler": "sequential", "padding_side": "left", "pad_to_multiple_of": 8},
        {"sampler": "length-grouped"},
        {"drop_last": True},
    ],
)
def test_other_samplers_equal_trainers_too(tmp_path, settings):
    assert_same_epochs(*trainer_for(example("classification").edit("batching", batch_size=3, **settings), tmp_path))


@pytest.mark.parametrize("sampler", STRATEGIES)
def test_an_evaluation_split_comes_in_trainers_order(tmp_path, sampler):
    recipe = example("classification").edit("dataset", split_ratios=(0.3, 0.7)).edit("batching", sampler=sampler)
    data = datasets.load_from_disk(export_dataset(recipe, tmp_path / "out") / "dataset")
    loader, trainer = Loader(Run(recipe), "test"), trainer_for(recipe, tmp_path, data["train"])[1]
    for epoch in range(2):
        batches = list(trainer.get_eval_dataloader(data["test"]))
        assert len(batches) == loader.count
        for index, batch in enumerate(batches):
            assert_same(loader.batch(index, epoch).tensors, dict(batch))


def test_the_length_grouped_preview_is_what_training_really_starts_with(tmp_path):
    loader, trainer = trainer_for(example("classification").edit("batching", sampler="length-grouped"), tmp_path)
    seen = []
    trainer.model.register_forward_pre_hook(lambda _, args, given: seen.append(given["input_ids"]), with_kwargs=True)
    trainer.train()
    assert torch.equal(seen[0], loader.batch().tensors["input_ids"])


def test_a_stream_is_drawn_in_order(tmp_path):
    recipe = example("classification")
    stream = datasets.load_from_disk(export_dataset(recipe, tmp_path / "out") / "dataset").to_iterable_dataset()
    assert_same_epochs(*trainer_for(recipe.edit("dataset", type="BaseIterableDataset"), tmp_path, stream))


@pytest.mark.parametrize("settings", [{"max_length": 48}, {"tokenizer": GPT2, "max_length": 24}])
def test_preference_batches_equal_trls_and_train(tmp_path, settings):
    trl = pytest.importorskip("trl")
    recipe = example("preference", **settings).edit("batching", batch_size=4)
    loader = Loader(Run(recipe))
    preset = loader.run.preset
    data = datasets.load_from_disk(export_dataset(recipe, tmp_path / "out") / "dataset")
    limits = {"max_steps": 1, "max_length": preset.length.max_length, "per_device_train_batch_size": 4}
    trainer = trl.DPOTrainer(
        model=models.shrunken(preset, None),
        ref_model=models.shrunken(preset, None),
        args=trl.DPOConfig(tmp_path / "runs", bf16=False, gradient_checkpointing=False, **limits, **QUIET),
        train_dataset=data,
        processing_class=preset.padding_tokenizer(),
    )
    assert_same(loader.batch().tensors, next(iter(trainer.get_train_dataloader())))
    assert 0 < trainer.train().training_loss < math.inf


@pytest.mark.parametrize("name", ["classification", "seq2seq", "sft", "masked-lm"])
def test_one_step_works_offline_with_a_trained_tokenizer(name):
    result = trial.try_step(Loader(Run(example(name, tokenizer="trained-on-data"))))
    assert result.error is None
    assert math.isfinite(result.loss)
