import json
import os
import runpy
import subprocess
import sys

import datasets
import pytest
from helpers import BERT, COMMAND, GPT2, hf_tokenizer
from hub_standin import WRITE_TOKEN, hub  # noqa: F401

from wall_e_core.cli import main

CLASSIFY = ("sample:intents", "--preset", "classification", "--tokenizer", BERT)


@pytest.fixture
def wall_e(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        assert "Traceback" not in err
        assert "Unexpected" not in err
        return (json.loads(out) if "--json" in arguments else out), err

    return call


def test_inspect_reports_rows_columns_and_bad_lines(wall_e, tmp_path):
    (tmp_path / "a.jsonl").write_text(
        '{"text": "one \\u001b[31m", "label": "a"}\n{oops\n{"text": "two", "label": "b"}\n'
    )
    seen, err = wall_e("inspect", "a.jsonl", "--json")
    assert (seen["rows"], seen["columns"], seen["preset"]) == (2, ["text", "label"], "classification")
    assert [line["line"] for line in seen["rejected"]] == [2]
    assert "line 2" in err
    assert "\x1b" not in wall_e("inspect", "a.jsonl")[0]


def test_reading_overrides(wall_e, tmp_path):
    (tmp_path / "a.csv").write_text("a;b\tc\n1;2\t3\n")
    assert wall_e("inspect", "a.csv", "--read", r"delimiter=\t", "--json")[0]["columns"] == ["a;b", "c"]
    assert wall_e("inspect", "a.csv", "--read", "delimiter=;", "--read", "header=false", "--json")[0]["rows"] == 2


def test_batch_gives_the_real_tensors(wall_e):
    seen, _ = wall_e("batch", *CLASSIFY, "--batch-size", 2, "--index", 1, "--no-shuffle", "--json")
    texts = ["Why was I charged twice for one ride?", "The lock will not open."]
    assert (seen["indices"], seen["renamed"], seen["dropped"]) == ([2, 3], {"label": "labels"}, ["text", "intent"])
    assert seen["tensors"]["input_ids"] == hf_tokenizer(BERT)(texts, padding=True)["input_ids"]


def test_batch_explains_a_forward_and_tries_a_step(wall_e):
    forward = "def forward(self, input_ids, attention_mask, token_type_ids, label=None)"
    out, _ = wall_e("batch", *CLASSIFY, "--forward", forward, "--try-step")
    assert "torch.int64" in out
    assert out.count("unexpected keyword argument 'labels'") == 2


def test_a_failing_collator_is_a_result(wall_e):
    seen, _ = wall_e("batch", *CLASSIFY, "--collator", "default", "--json")
    assert (seen["tensors"], seen["problems"][0]["code"]) == ({}, "ragged-batch")
    assert "Fix: Use DataCollatorWithPadding" in wall_e("batch", "sample:ragged", "--batch-size", 2)[0]


def test_max_length_cuts_the_batch(wall_e):
    seen, _ = wall_e("batch", *CLASSIFY, "--max-length", 5, "--no-shuffle", "--batch-size", 1, "--index", 2, "--json")
    expected = hf_tokenizer(BERT)(["Why was I charged twice for one ride?"], truncation=True, max_length=5)
    assert seen["tensors"]["input_ids"] == expected["input_ids"]


@pytest.mark.parametrize(("seed", "epoch"), [(7, 0), (7, 2), (8, 0)])
def test_seed_and_epoch_give_the_order(wall_e, seed, epoch):
    import torch

    seen, _ = wall_e("batch", *CLASSIFY, "--seed", seed, "--epoch", epoch, "--json")
    assert seen["indices"] == torch.randperm(32, generator=torch.Generator().manual_seed(seed + epoch))[:8].tolist()


def test_of_split_draws_from_that_split(wall_e):
    halves = ("--split-ratios", "0.75,0.25", "--set", "dataset.shuffle=false")
    seen, _ = wall_e("batch", *CLASSIFY, *halves, "--of-split", "test", "--json")
    assert sorted(seen["source_rows"]) == list(range(24, 32))


def test_engine_forces_the_reference(wall_e, tmp_path):
    cards = [
        wall_e("export", "sample:prose", engine, "--tokenizer", GPT2, "--engine", engine, "--json")[0]["card"]
        for engine in ("reference", "auto")
    ]
    assert "engine: reference" in (tmp_path / "reference/recipe.yaml").read_text()
    assert cards[0]["provenance"]["engine"] == "reference"
    assert cards[0]["provenance"]["content_hash"] == cards[1]["provenance"]["content_hash"]


def test_config_picks_a_hub_configuration(wall_e, hub):  # noqa: F811
    card = "---\nconfigs:\n- {config_name: en, data_files: en.csv}\n- {config_name: de, data_files: de.csv}\n---\n"
    hub.add("acme/words", {"README.md": card, "en.csv": "text\nhello\n", "de.csv": "text\nhallo\n"})
    assert wall_e("inspect", "acme/words", "--config", "de", "--json")[0]["case"] == {"text": "hallo"}


def test_public_makes_a_public_repository(wall_e, hub, monkeypatch):  # noqa: F811
    monkeypatch.setenv("HF_TOKEN", WRITE_TOKEN)
    wall_e("export", "sample:intents", "out", "--push", "ada/intents", "--public")
    assert not hub.repos["ada/intents"].private


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--host", "0.0.0.0"), "--token"),
        (("--host", "0.0.0.0", "--token", "a-long-enough-token"), "--root"),
        (("--token", "short"), "at least 16"),
    ],
)
def test_an_unsafe_server_is_refused_before_it_starts(wall_e, monkeypatch, arguments, message):
    started = []
    monkeypatch.setattr(runpy, "run_module", lambda name, **options: started.append(name))
    assert message in wall_e(*arguments, status=2)[1]
    assert started == []


def test_export_never_overwrites_unasked(wall_e, tmp_path):
    wall_e(
        "export", *CLASSIFY[:1], "out", *CLASSIFY[1:], "--split-ratios", "0.75,0.25", "--set", "preset.padding=fixed"
    )
    assert "--overwrite" in wall_e("export", "sample:prose", "out", status=2)[1]
    assert datasets.load_from_disk(tmp_path / "out/dataset").num_rows == {"train": 24, "test": 8}
    assert wall_e("export", "sample:prose", "out", "--overwrite", "--json")[0]["card"]["size"] == 12


def test_export_pushes_privately(wall_e, hub, monkeypatch):  # noqa: F811
    monkeypatch.setenv("HF_TOKEN", WRITE_TOKEN)
    wall_e("export", "sample:intents", "out", "--push", "ada/intents")
    assert hub.repos["ada/intents"].private
    assert wall_e("inspect", "ada/intents", "--json")[0]["rows"] == 32


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("inspect", "missing.csv"), "missing.csv"),
        (("inspect", "empty.csv"), "empty"),
        (("inspect", "missing.yaml"), "Could not open the recipe"),
        (("inspect", "typo.yaml"), "dataset.splitratios"),
        (("inspect", "newer.yaml"), "Upgrade"),
        (("inspect", "sample:intents", "--split-ratios", "0.5,0.6"), "add up to 1"),
        (("inspect", "sample:intents", "--set", "preset.los=last"), "Did you mean 'loss'"),
        (("batch", *CLASSIFY, "--column", "text=txt"), "Did you mean 'text'"),
        (("batch", *CLASSIFY, "--column", "text"), "equals sign"),
        (("batch", *CLASSIFY, "--set", "preset.pack=true"), "no use for pack"),
        (("batch", *CLASSIFY, "--collator", "padding"), "with-padding"),
        (("batch", *CLASSIFY, "--index", 99), "from 0 to 3"),
        (("batch", "sample:intents", "--preset", "clasification"), "Did you mean 'classification'"),
        (("export", "sample:intents", "out", "--format", "xml"), "parquet"),
    ],
)
def test_bad_input_gets_one_message_and_status_two(wall_e, tmp_path, arguments, message):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "typo.yaml").write_text("dataset: {path: a.csv, splitratios: [0.5, 0.5]}")
    (tmp_path / "newer.yaml").write_text("format_version: 2\ndataset: {path: a.csv}")
    out, err = wall_e(*arguments, status=2)
    assert (out, err.count("Error:")) == ("", 1)
    assert message in err


def test_an_unknown_tokenizer_is_told_from_an_unreachable_hub(wall_e, hub):  # noqa: F811
    assert "There is no tokenizer" in wall_e("batch", "sample:intents", "--tokenizer", "nobody/nothing", status=2)[1]
    hub.shutdown()
    hub.server_close()
    assert "trained-on-data" in wall_e("batch", "sample:intents", "--tokenizer", "nobody/nothing", status=2)[1]
    assert wall_e("batch", "sample:intents", "--tokenizer", "trained-on-data", "--json")[0]["renamed"] == {
        "label": "labels"
    }


def test_code_in_a_tokenizer_folder_never_runs(wall_e, tmp_path):
    (folder := tmp_path / "custom").mkdir()
    config = {"tokenizer_class": "Mine", "auto_map": {"AutoTokenizer": ["mine.Mine", None]}}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "never run" in wall_e("batch", "sample:intents", "--tokenizer", folder, status=2)[1]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"torch", "transformers", "datasets", "pyarrow", "streamlit"}),
        (["inspect", "sample:chat"], {"torch", "transformers", "datasets", "streamlit"}),
        (["check", "sample:intents"], {"torch", "transformers", "streamlit"}),
        (["export", "sample:chat", "out"], {"torch", "transformers", "streamlit"}),
    ],
)
def test_commands_import_only_what_they_need(tmp_path, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", COMMAND, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, env=os.environ, check=True)
    assert not unwanted & {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
