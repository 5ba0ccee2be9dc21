"""Packing for sft."""

import random
import runpy

import pytest
from chats import asks, says
from helpers import CHAT, run_rows, tokens_of

from wall_e_core import check_dataset, export_dataset
from wall_e_core.batching import Loader, padding, trial
from wall_e_core.pipeline import Run
from wall_e_core.presets import best_fit

LENGTH = 128


@pytest.fixture
def packed(tmp_path):
    draw = random.Random(0)
    rows = [
        {"messages": [asks(f"Question {n}?"), says(f"Answer {n}" + " so" * draw.randint(0, 60))]} for n in range(40)
    ]
    return run_rows(tmp_path, rows, "sft", CHAT, pack=True, max_length=LENGTH)


def examples_in(sequence):
    starts = [at for at, position in enumerate(sequence["position_ids"]) if position == 0]
    edges = list(zip(starts, [*starts[1:], len(sequence["input_ids"])], strict=True))
    assert sequence["seq_lengths"] == [end - start for start, end in edges]
    assert sequence["position_ids"] == [at for start, end in edges for at in range(end - start)]
    return [(sequence["input_ids"][start:end], sequence["labels"][start:end]) for start, end in edges]


@pytest.mark.parametrize("loss", ["assistant", "all"])
def test_every_example_is_whole_in_one_sequence(packed, loss):
    run = Run(packed.recipe.edit("preset", loss=loss))
    alone = tokens_of(Run(run.recipe.edit("preset", pack=False)))
    sequences = tokens_of(run)
    assert sorted(example for sequence in sequences for example in examples_in(sequence)) == sorted(
        (example["input_ids"], [-100, *example["labels"][1:]]) for example in alone
    )
    assert max(len(sequence["input_ids"]) for sequence in sequences) <= LENGTH
    assert len(sequences) < len(alone)


@pytest.mark.parametrize("seed", range(5))
def test_the_fit_is_as_tight_as_trls(seed):
    import datasets
    import trl

    draw = random.Random(seed)
    lengths = [draw.randint(1, 64) for _ in range(200)]
    theirs = trl.pack_dataset(datasets.Dataset.from_dict({"input_ids": [[1] * n for n in lengths]}), 64, "bfd")
    ours = best_fit.bins(lengths, 64)
    assert sorted(index for members in ours for index in members) == list(range(200))
    assert sorted(sum(lengths[index] for index in members) for members in ours) == sorted(map(len, theirs["input_ids"]))


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_packed_examples_do_not_see_one_another_unless_the_cache_is_on(packed, attention):
    import torch
    import transformers

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=49152, attn_implementation=attention, initializer_range=0.5, **sizes)
    model = transformers.LlamaModel(config).eval()
    batch = Loader(Run(packed.recipe.edit("batching", batch_size=2))).batch().tensors
    assert set(batch) == {"input_ids", "position_ids", "labels"}
    last = int((batch["position_ids"][0] == 0).nonzero()[-1])
    alone = model(batch["input_ids"][:, last:]).last_hidden_state

    def is_separate(use_cache):
        states = model(batch["input_ids"], position_ids=batch["position_ids"], use_cache=use_cache).last_hidden_state
        return torch.allclose(states[:, last:], alone, atol=1e-3)

    assert is_separate(use_cache=False)
    assert not is_separate(use_cache=True)


def test_packed_chats_are_clean_and_train(packed):
    assert [finding.code for finding in check_dataset(packed.recipe).findings if finding.severity != "note"] == []
    assert trial.try_step(Loader(packed), 0, 0).loss > 0


@pytest.mark.parametrize("pack", [False, True])
def test_the_padding_planner_gives_the_real_batches(packed, pack):
    loader = Loader(Run(packed.recipe.edit("preset", pack=pack)))
    for strategy in padding.strategies(loader):
        real = Loader(Run(strategy.recipe))
        sizes = [real.batch(index).tensors["input_ids"].numel() for index in range(real.count)]
        assert (strategy.steps, strategy.largest_batch) == (len(sizes), max(sizes))


@pytest.mark.parametrize("kind", ["BaseMapDataset", "BaseIterableDataset"])
def test_the_exports_script_collates_without_wall_e(packed, tmp_path, kind):
    out = export_dataset(packed.recipe.edit("dataset", type=kind).edit("export", format="parquet"), tmp_path / "out")
    assert "wall_e" not in (out / "load_export.py").read_text()
    script = runpy.run_path(str(out / "load_export.py"))
    batch = script["collator"]([script["inputs"][0], script["inputs"][1]])
    first, second = tokens_of(packed)[:2]
    assert batch["position_ids"].tolist() == [first["position_ids"] + second["position_ids"]]
