"""What is recorded equals what a real run trains on."""

import json
import sys

import pytest
import training_scripts
import transformers
from tracing import SCRIPTS, assert_first_epoch_equals, codes, trace

from wall_e_core import check_dataset, rows_at_step
from wall_e_core.trace import in_process


def trained(trainer, folder, monkeypatch):
    """The batches that it really trains on, step by step."""
    file = folder / "real.json"
    writing = training_scripts.write_down_batches(transformers.Trainer, file)
    monkeypatch.setattr(transformers.Trainer, "get_batch_samples", writing)
    trainer.args.save_strategy = "no"
    trainer.train()
    return json.loads(file.read_text())


@pytest.mark.parametrize("name", ["plain", "streamed", "sft", "packed", "dpo"])
def test_the_recorded_batches_are_those_that_training_draws(name, checkpoint, tmp_path, monkeypatch):
    trainer = getattr(training_scripts, name)(checkpoint)
    with in_process.traced(trainer) as folder:
        assert_first_epoch_equals(folder, trained(trainer, tmp_path, monkeypatch))
        report = check_dataset(folder)
    assert [finding for finding in report.findings if finding.severity != "note"] == []
    assert {"forward-mismatch", "eos-not-trained", "prompt-trained", "packing-leak"} <= set(report.passed)


def test_a_traced_command_has_the_real_runs_batches_and_steps(checkpoint, tmp_path, monkeypatch):
    done = trace(tmp_path, sys.executable, SCRIPTS, "plain", checkpoint)
    assert (done.returncode, codes(done)) == (0, set())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["trace"]
    trainer = training_scripts.plain(checkpoint)
    real = trained(trainer, tmp_path, monkeypatch)
    assert_first_epoch_equals(tmp_path / "trace", real)
    assert len(real) == 6
    for step, batch in enumerate(real, 1):
        ids = trainer.train_dataset[rows_at_step(tmp_path / "trace", step).indices]["input_ids"]
        assert ids == [row[: sum(mask)] for row, mask in zip(batch["input_ids"], batch["attention_mask"], strict=True)]


@pytest.mark.parametrize("strategy", ["random", "group_by_length"])
def test_steps_with_accumulation_are_the_real_runs(strategy, checkpoint, tmp_path, monkeypatch):
    settings = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 4, "num_train_epochs": 1}
    trainer = training_scripts.plain(checkpoint, train_sampling_strategy=strategy, **settings)
    with in_process.traced(trainer) as folder:
        steps = [rows_at_step(folder, step).indices for step in (1, 2)]
    real = [row for batch in trained(trainer, tmp_path, monkeypatch) for row in batch["labels"]]
    assert (trainer.state.global_step, [len(indices) for indices in steps]) == (2, [8, 3])
    expected = trainer.train_dataset[steps[0] + steps[1]]["labels"]
    assert [row[: len(own)] for row, own in zip(real, expected, strict=True)] == expected
