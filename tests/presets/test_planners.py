"""Each planner's figure equals what applying its choice then gives."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import BERT, EXAMPLES, example, recipe_for, tokens_of, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from planting import sentence

from wall_e_core.batching import Loader, padding
from wall_e_core.explore.length_planner import Planner
from wall_e_core.pipeline import Run

CUT_PRESETS = [name for name in EXAMPLES if name not in ("pretokenized", "question-answering")]
ENOUGH = 500
lengths = st.integers(8, 70)


def rows_in(table):
    return table["__row__"].to_pylist()


def sequences_of(example, preset):
    """Every sequence that the model reads or writes, as a list of ids."""
    names = [name for name in example if name.endswith("input_ids") or (preset, name) == ("seq2seq", "labels")]
    return example["input_ids"] if preset == "multiple-choice" else [example[name] for name in names]


def tokens_by_row(run):
    examples = zip(rows_in(run.tokens.table), tokens_of(run), strict=True)
    return {row: sum(map(len, sequences_of(example, run.preset.task.name))) for row, example in examples}


def trained(run):
    first = int(run.preset.task.head.shifts_labels)
    labels = [value for row in tokens_of(run) for name, value in row.items() if name.endswith("labels")]
    return sum(label != -100 for each in labels if run.preset.task.name != "multi-label" for label in each[first:])


@pytest.mark.parametrize("name", CUT_PRESETS)
@settings(max_examples=12)
@given(
    now=lengths,
    tried=lengths,
    target=st.none() | lengths,
    side=st.sampled_from(["right", "left"]),
    overlong=st.sampled_from(["truncate", "drop"]),
)
def test_the_length_planner(name, now, tried, target, side, overlong):
    target = target if name == "seq2seq" else None
    side = "right" if name == "unpaired-preference" else side
    whole = Run(example(name, max_length=ENOUGH))
    current = Run(example(name, max_length=now, truncation_side=side, overlong=overlong))
    cost = Planner(current.tokens.lengths, current.preset).cost(tried, target)
    applied = Run(current.recipe.edit("preset", max_length=tried, max_target_length=target))

    before, after = tokens_by_row(whole), tokens_by_row(applied)
    assert cost.rows_dropped.tolist() == sorted(before.keys() - after.keys())
    assert cost.rows_cut.tolist() == [row for row in before if after.get(row) != before[row]]
    assert cost.tokens_lost == sum(before.values()) - sum(after.values())
    assert cost.trained_lost == trained(whole) - trained(applied)


@given(now=lengths, tried=lengths)
def test_the_length_planner_on_windows(now, tried):
    rows = []
    for i in range(20):
        answer = sentence(i, 1 + i % 9)
        rows.append(
            {"question": sentence(-i, 1 + i), "context": f"{sentence(i + 50, i % 7)} {answer}", "answer": answer}
        )
    with tempfile.TemporaryDirectory() as folder:
        recipe = recipe_for(write_jsonl(Path(folder, "a.jsonl"), rows), "question-answering", BERT, max_length=now)
        current, applied = Run(recipe), Run(recipe.edit("preset", max_length=tried))
        cost = Planner(current.tokens.lengths, current.preset).cost(tried)
        windows = Counter(rows_in(applied.tokens.table))
    assert cost.rows_cut.tolist() == [row for row, count in windows.items() if count > 1]
    assert cost.rows_dropped.tolist() == sorted(rows_in(applied.tokens.dropped))


@pytest.mark.parametrize("name", EXAMPLES)
@settings(max_examples=4)
@given(
    length=st.integers(44, 70),
    batch_size=st.integers(1, 7),
    flags=st.tuples(*[st.booleans()] * 4),
    multiple=st.sampled_from([None, 8]),
    sampler=st.sampled_from(["random", "length-grouped"]),
    split=st.sampled_from(["train", "test"]),
)
def test_the_padding_planner(name, length, batch_size, flags, multiple, sampler, split):
    fixed, drop_last, drops, packs = flags
    recipe = example(name).edit("dataset", split_ratios=(0.6, 0.4))
    recipe = recipe.edit("batching", batch_size=batch_size, drop_last=drop_last, sampler=sampler)
    recipe = recipe.edit(
        "batching", pad_to_multiple_of=multiple, collator="with-padding" if name == "pretokenized" else None
    )
    if name != "pretokenized":
        recipe = recipe.edit("preset", max_length=length, padding="fixed" if fixed else "dynamic")
    if name == "causal-lm":
        recipe = recipe.edit("preset", max_length=length // 2, overlong="drop" if drops else "truncate", pack=packs)
    assert_padding_figures_hold(Loader(Run(recipe), split), epoch=1)


@pytest.mark.parametrize("packs", [False, True])
@pytest.mark.parametrize("overlong", ["truncate", "drop"])
def test_packing_counts_the_tokens_that_a_cut_would_lose(packs, overlong):
    recipe = example("causal-lm", max_length=30, pack=packs, overlong=overlong).edit("batching", batch_size=2)
    assert assert_padding_figures_hold(Loader(Run(recipe)), epoch=0) == ["fixed", "dynamic", "length-grouped", "packed"]


def mask_of(batch):
    """An embedding batch has a mask for each column. Packed chats come as one unpadded row, with none."""
    masks = [batch[name] for name in batch if name.endswith("attention_mask")]
    return np.hstack(masks) if masks else np.ones(batch["input_ids"].shape)


def assert_padding_figures_hold(loader, epoch):
    strategies = padding.strategies(loader, epoch)
    assert bool(strategies) == bool(loader.count)
    for strategy in strategies:
        applied = Loader(Run(strategy.recipe), loader.split)
        batches = [applied.batch(index, epoch).tensors for index in range(applied.count)]
        masks = [mask_of(batch) for batch in batches]
        sizes = [mask.size for mask in masks]
        assert (strategy.steps, strategy.largest_batch) == (len(masks), max(sizes, default=0)), strategy.name
        padded = sum(int((mask == 0).sum()) for mask in masks)
        assert np.isclose(strategy.padding_share, padded / max(sum(sizes), 1)), strategy.name
    return [strategy.name for strategy in strategies]
