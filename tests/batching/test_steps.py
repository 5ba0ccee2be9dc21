"""Which rows a step trains on, against accelerate's own sharding."""

import itertools

import pytest
import transformers
from accelerate.data_loader import BatchSamplerShard
from helpers import example
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import BatchSampler

from wall_e_core import WallEError, rows_at_step
from wall_e_core.batching import Loader, models, steps
from wall_e_core.pipeline import Run
from wall_e_core.tokens.ragged import Ragged


def accelerates_steps(sampler, plan):
    """For each step of an epoch, each device's batches in the order of their forward passes."""
    shards = [list(sampler)]
    if plan.devices > 1:
        sharding = {"num_processes": plan.devices, "split_batches": plan.splits_batches}
        shards = [list(BatchSamplerShard(sampler, process_index=device, **sharding)) for device in range(plan.devices)]
    rounds = list(zip(*shards, strict=True))
    starts = range(0, len(rounds), plan.accumulation)
    return [list(itertools.chain(*rounds[start : start + plan.accumulation])) for start in starts]


@settings(max_examples=300)
@given(
    rows=st.integers(1, 40),
    size=st.integers(1, 5),
    accumulation=st.integers(1, 4),
    devices=st.integers(1, 4),
    drop_last=st.booleans(),
    splits=st.booleans(),
)
def test_every_step_of_two_epochs_is_shared_as_accelerate_shares_it(
    rows, size, accumulation, devices, drop_last, splits
):
    size *= devices if splits else 1
    samplers = [BatchSampler(order, size, drop_last) for order in (range(rows), range(rows)[::-1])]
    plan = steps.Plan(
        accumulation=accumulation, devices=devices, batch_size=size, drop_last=drop_last, splits_batches=splits
    )

    def find(number):
        return steps.find(number, plan, lambda epoch: Ragged.from_lists(list(samplers[epoch])), lambda rows: rows)

    expected = [step for sampler in samplers for step in accelerates_steps(sampler, plan)]
    assert [[batch.indices for batch in find(n).batches] for n in range(1, len(expected) + 1)] == expected
    if not expected:
        with pytest.raises(WallEError, match="too few rows"):
            find(1)


@pytest.mark.parametrize(("sampler", "strategy"), [("random", "random"), ("length-grouped", "group_by_length")])
def test_a_recipes_step_is_trainers_on_three_devices(tmp_path, sampler, strategy):
    recipe = example("classification").edit("batching", batch_size=3, sampler=sampler)
    loader = Loader(Run(recipe))
    rows = loader.kept(loader.examples(range(loader.table.num_rows)).to_pylist())
    arguments = transformers.TrainingArguments(
        tmp_path,
        per_device_train_batch_size=3,
        gradient_accumulation_steps=2,
        train_sampling_strategy=strategy,
        use_cpu=True,
    )
    trainer = transformers.Trainer(models.shrunken(loader.preset, 4), arguments, loader.collation.build(), rows)
    dataloader, drawn = trainer.get_train_dataloader(), []
    dataloader.base_dataloader.collate_fn = lambda batch: drawn.extend(rows.index(row) for row in batch) or []
    dataloader.set_epoch(0)
    list(dataloader)
    plan = steps.Plan(accumulation=2, devices=3)
    for number, batches in enumerate(accelerates_steps(BatchSampler(drawn, 3, drop_last=False), plan), 1):
        step = rows_at_step(recipe, number, accumulation=2, devices=3)
        assert step.source_rows == list(itertools.chain(*batches))


def test_a_step_beyond_a_streams_first_rows_is_not_guessed():
    recipe = example("classification").edit("dataset", type="BaseIterableDataset", preview_rows=20)
    assert rows_at_step(recipe, 2).source_rows == list(range(8, 16))
    with pytest.raises(WallEError, match="up to step 2"):
        rows_at_step(recipe, 3)


def test_the_steps_of_other_trainers_follow_their_order_or_are_not_guessed():
    once = example("unpaired-preference").edit("batching", batch_size=2)
    assert rows_at_step(once, 2).indices == Loader(Run(once)).batch(1).indices
    with pytest.raises(WallEError, match="repeats each row"):
        rows_at_step(example("prompt-only"), 1)
    with pytest.raises(WallEError, match="shuffles in its own way"):
        rows_at_step(example("embedding"), 1000)


def test_a_packed_step_names_the_rows_inside_its_blocks():
    step = rows_at_step(example("causal-lm", pack=True, max_length=256).edit("batching", batch_size=64), 1)
    assert set(step.source_rows) == set(range(12))
    assert len(step.indices) < 12
