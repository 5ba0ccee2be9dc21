"""A trace folder as a source, and the recorder's fitness for other environments."""

import ast
import json
import shutil
import sys
from pathlib import Path

import pytest
from helpers import CHAT, REPOSITORY

from wall_e_core import Recipe, WallEError, check_dataset, export_dataset, inspect_dataset, preview_batch, rows_at_step
from wall_e_core.cli import main
from wall_e_core.sources.traces import SAMPLE


@pytest.fixture
def folder(tmp_path):
    """As if copied from another machine."""
    return shutil.copytree(SAMPLE, tmp_path / "copied")


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main([*map(str, arguments), "--json"])
    return ended.value.code, json.loads(capsys.readouterr().out)


def test_the_sample_shows_its_fault_in_every_function(tmp_path):
    assert inspect_dataset("sample:trace")["covers"] == "all 3 batches of train (12 rows)"
    assert [finding.code for finding in check_dataset("sample:trace").open_errors] == ["eos-not-trained"]
    batch = preview_batch("sample:trace", index=2)
    assert (batch.dropped, batch.collator) == (["messages"], "DataCollatorForLanguageModeling")
    assert rows_at_step("sample:trace", 3).source_rows == batch.source_rows
    assert (export_dataset("sample:trace", tmp_path / "out") / "dataset_card.json").exists()


def test_a_recipe_that_only_names_the_folder_shows_the_recorded_batches(folder):
    recipe = Recipe.parse({"dataset": {"path": str(folder)}})
    assert preview_batch(recipe).indices == preview_batch("sample:trace").indices
    assert "not named" in check_dataset(recipe).skipped["eos-not-trained"]
    assert check_dataset(recipe.edit("preset", tokenizer=CHAT)).open_errors


def test_with_another_preset_the_rows_are_only_data(folder):
    recipe = Recipe.parse({"dataset": {"path": str(folder)}, "preset": {"name": "sft", "tokenizer": CHAT}})
    assert preview_batch(recipe).collator == "DataCollatorForSeq2Seq"


def test_the_commands(capsys, folder):
    status, step = command(capsys, "batch", folder, "--step", 2, "--devices", 2)
    first, last = (command(capsys, "batch", folder, "--index", index)[1]["indices"] for index in (0, 2))
    assert (status, step["indices"]) == (0, last + first)
    for arguments, said in [
        (("batch", "--batch-size", 2), "--batch-size does not apply"),
        (("check", "--collator", "default"), "--collator does not apply"),
        (("batch", "--index", 3), "no batch 3"),
        (("batch", "--epoch", 1), "first epoch"),
        (("batch", "--step", 10), "epoch 3"),
        (("batch", "--step", 0), "count from 1"),
        (("batch", "--devices", 2), "how steps are made"),
    ]:
        status, result = command(capsys, arguments[0], folder, *arguments[1:])
        assert status == 2 and said in result["error"]


def test_traces_of_format_version_1_still_open():
    """These folders are never recorded again."""
    trainer, loop = (REPOSITORY / "tests/fixtures/traces-v1" / name for name in ("trainer", "loop"))
    assert inspect_dataset(trainer)["splits"] == {"train": 11, "eval": 3}
    batch = preview_batch(trainer, index=1)
    assert (batch.indices, batch.dropped, batch.collator) == ([9, 2], ["question", "answer"], "collate")
    assert batch.rows[0]["question"] == "Where is the drum?"
    assert batch.tensors["labels"][0, -4:].tolist() == [328, 16, 2, -100]
    assert preview_batch(trainer, split="eval").indices == [0, 1, 2]
    assert [rows_at_step(trainer, step).indices for step in (1, 4)] == [[3, 0, 9, 2], [10, 9, 2, 4]]
    report = check_dataset(trainer)
    assert "labels-overwritten" in [finding.code for finding in report.open_errors]
    assert {"eos-not-trained", "id-out-of-vocabulary", "forward-mismatch"} <= set(report.passed)

    pixels = preview_batch(loop, index=1).tensors["pixel_values"]
    assert (pixels.shape, pixels.dtype, pixels.high) == ((2, 3, 8, 8), "float32", pytest.approx(0.3))
    (failure,) = check_dataset(loop).open_errors
    assert (failure.code, failure.dataset_rows) == ("ragged-batch", [("train", 4), ("train", 5)])


def edit_manifest(folder, **changes):
    file = folder / "trace.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda folder: edit_manifest(folder, format_version=2), "newer Wall-E"),
        (lambda folder: edit_manifest(folder, splits=[{"name": 1}]), "trace.json in copied can't be used"),
        (lambda folder: edit_manifest(folder, splits=[]), "trace.json in copied can't be used"),
        (lambda folder: (folder / "trace.json").write_text("{"), "trace.json in copied can't be used"),
        (lambda folder: (folder / "batches-0.arrow").unlink(), "it is missing"),
        (lambda folder: (folder / "batches-0.arrow").write_bytes(b"ARROW1"), "batches-0.arrow in copied"),
        (lambda folder: shutil.copy(folder / "order-0.arrow", folder / "batches-0.arrow"), "other columns"),
    ],
)
def test_a_damaged_or_newer_trace_is_explained(folder, damage, said):
    damage(folder)
    with pytest.raises(WallEError, match=said):
        check_dataset(folder)


def test_code_beside_the_tokenizer_is_not_run(folder, tmp_path):
    (folder / "tokenizer").mkdir()
    (folder / "tokenizer/mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"tokenizer_class": "Mine", "auto_map": {"AutoTokenizer": ["mine.Mine", None]}}
    (folder / "tokenizer/tokenizer_config.json").write_text(json.dumps(config))
    with pytest.raises(WallEError, match="never run"):
        check_dataset(folder)
    assert not (tmp_path / "ran").exists()


PORTABLE = [
    *(REPOSITORY / "wall_e_core" / name for name in ("__init__.py", "errors.py", "version.py")),
    *REPOSITORY.glob("wall_e_core/recorder/**/*.py"),
    *REPOSITORY.glob("wall_e_core/observing/*.py"),
]
OWN = tuple(f"wall_e_core.{name}" for name in ("recorder", "observing", "errors", "version"))


def test_the_recorder_is_python_3_10_and_starts_with_the_standard_library_alone():
    for file in PORTABLE:
        for statement in ast.parse(Path(file).read_text(encoding="utf-8"), feature_version=(3, 10)).body:
            modules = [alias.name for alias in statement.names] if isinstance(statement, ast.Import) else []
            modules += [statement.module] if isinstance(statement, ast.ImportFrom) else []
            for module in modules:
                assert module.startswith(OWN) or module.partition(".")[0] in sys.stdlib_module_names, file


def test_the_private_attribute_that_names_a_models_attention_is_still_there(checkpoint):
    from transformers import AutoModelForCausalLM

    from wall_e_core.recorder import model

    loaded = AutoModelForCausalLM.from_pretrained(checkpoint, attn_implementation="eager")
    assert model.describe(loaded).attention == "eager"
