"""A stream exported whole holds what the Map dataset would, and survives an interruption."""

import dataclasses
import json
import weakref

import datasets
import pyarrow as pa
import pytest
from exporting import (
    Interrupted,
    card_of,
    export,
    files_of,
    hash_of,
    lines_of,
    rerun,
    reviews,
    rows_of,
    script_of,
    streamed,
)
from helpers import BERT, EXAMPLES, GPT2, example, hf_tokenizer, recipe_for, write_jsonl
from hub_standin import hub  # noqa: F401

from wall_e_core import sources
from wall_e_core.errors import HubUnreachable, WallEError
from wall_e_core.export import export_run
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.stage import in_process
from wall_e_core.sources import local, reading
from wall_e_core.sources.hub import client
from wall_e_core.storage import tables
from wall_e_core.storage.rows import rows_to_table
from wall_e_core.tokens.engines import checked, words

ROWS = list(reviews(600))


@pytest.fixture
def recipe(tmp_path):
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", ROWS), "classification", BERT, max_length=8)
    recipe = recipe.edit("preset", columns={"text": "text", "label": "label"}).edit("dataset", preview_rows=30)
    recipe = recipe.with_step("filter", action="drop", test="between", column="id", minimum=100, maximum=349)
    return recipe.edit("export", dropped_rows=True)


def assert_same_export(stream, whole):
    """As `whole`, the export of the Map dataset."""
    assert rows_of(stream) == rows_of(whole)
    assert card_of(stream) == card_of(whole) | {"streaming": True}


def both_ways(recipe, folder):
    export(streamed(recipe), folder / "stream")
    export(recipe, folder / "map", format="parquet")
    assert_same_export(folder / "stream", folder / "map")


def test_a_stream_without_splits_weighs_good_and_bad_answers(tmp_path):
    rows = [{"prompt": f"Is {n} small?", "completion": " Yes.", "label": n < 2} for n in range(8)]
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", rows), "unpaired-preference", GPT2)
    export(streamed(recipe), tmp_path / "out")
    assert "'desirable_weight': 3.0" in (tmp_path / "out" / "load_export.py").read_text(encoding="utf-8")


def test_rows_card_and_dropped_rows_are_those_of_the_map_dataset(tmp_path, recipe):
    both_ways(recipe, tmp_path)
    assert len(list(tmp_path.glob("stream/dataset/*.parquet"))) > 3
    assert card_of(tmp_path / "stream")["provenance"]["label_names"] == ["late", "neg", "pos"]
    assert lines_of(tmp_path / "stream/dropped_rows.jsonl") == lines_of(tmp_path / "map/dropped_rows.jsonl")
    assert {path.name for path in (tmp_path / "stream").iterdir()} == {p.name for p in (tmp_path / "map").iterdir()}


@pytest.mark.parametrize("preset", EXAMPLES)
def test_every_preset_with_a_first_piece_left_empty(tmp_path, preset, monkeypatch):
    monkeypatch.setattr(tables, "SHARD_ROWS", 4)
    both_ways(example(preset).with_step("rows", rows=[0, 1, 2, 3]), tmp_path)


def test_packed_chats_are_the_same_examples_though_they_share_other_sequences(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "SHARD_ROWS", 4)
    recipe = example("sft", pack=True, max_length=256)
    export(streamed(recipe), tmp_path / "stream")
    export(recipe, tmp_path / "map")

    def examples(out):
        rows = [(iter(row["input_ids"]), row["seq_lengths"]) for row in rows_of(out)["all"]]
        return sorted([next(ids) for _ in range(length)] for ids, lengths in rows for length in lengths)

    assert examples(tmp_path / "stream") == examples(tmp_path / "map")
    assert len(examples(tmp_path / "map")) > len(rows_of(tmp_path / "stream")["all"])


@pytest.mark.parametrize("padding", ["dynamic", "fixed"])
def test_packing_carries_across_pieces_and_shards(tmp_path, recipe, padding):
    settings = {"tokenizer": GPT2, "columns": {"text": "text"}, "max_length": 37, "pack": True, "padding": padding}
    both_ways(recipe.edit("preset", name="causal-lm", **settings), tmp_path)
    lengths = [sum(row["attention_mask"]) for row in rows_of(tmp_path / "stream")["all"]]
    assert set(lengths[:-1]) == {37} and lengths[-1] < 37


def test_splits_are_those_of_the_preview_and_load_dataset_opens_them(tmp_path, recipe):
    recipe = streamed(recipe).edit("dataset", split_ratios=(0.6, 0.2, 0.2))
    export_run(Run(recipe), tmp_path / "out", findings=[])
    data, card = datasets.load_dataset(str(tmp_path / "out"), cache_dir=tmp_path / "hf"), card_of(tmp_path / "out")
    assert data.num_rows == card["size"] == pytest.approx({"train": 189, "valid": 63, "test": 63}, abs=8)
    assert card["provenance"]["findings_cover"] == "the first 30 source rows of the stream"
    for split, table in Run(recipe).tokens.splits.items():
        assert [id_ for id_ in data[split]["id"] if id_ < 30] == table["__row__"].to_pylist()
        for row in data[split]:
            assert data[split].features["label"].int2str(row["label"]) == ROWS[row["id"]]["label"]
            assert row["input_ids"] == hf_tokenizer(BERT)(row["text"], truncation=True, max_length=8)["input_ids"]
    assert rerun(tmp_path / "out", tmp_path / "again") == []
    assert hash_of(tmp_path / "again") == hash_of(tmp_path / "out")


def serve(monkeypatch, read):
    """Make the stream of any source give these tables."""
    opened = sources.stream
    monkeypatch.setattr(sources, "stream", lambda config: dataclasses.replace(opened(config), tables=read))


def test_a_later_piece_may_be_wider(tmp_path, monkeypatch):
    early = [{"text": "x" * 40, "n": i, "big": 2**60, "late": None, "o": {"a": i}} for i in range(300)]
    later = [{"text": "y" * 40, "n": 0.5, "big": 0.5, "late": [1], "o": {"b": 1}, "new": "z"}] * 200
    serve(monkeypatch, lambda: map(rows_to_table, (early, later)))
    export(streamed(recipe_for("sample:intents")), tmp_path / "out")
    expected = [row | {"new": None} for row in early] + later
    assert rows_of(tmp_path / "out")["all"] == expected
    assert list(script_of(tmp_path / "out")["train"]) == expected
    export(recipe_for(write_jsonl(tmp_path / "in.jsonl", early + later)), tmp_path / "map")
    assert hash_of(tmp_path / "out") == hash_of(tmp_path / "map")


def test_the_stream_is_let_go_as_it_is_written(tmp_path, monkeypatch):
    alive, most = weakref.WeakSet(), []

    class Block(bytearray):
        __hash__ = object.__hash__

    def read():
        for _ in range(60):
            alive.add(block := Block(400))
            most.append(len(alive))
            yield pa.table({"n": pa.Array.from_buffers(pa.int64(), 50, [None, pa.py_buffer(block)])})

    serve(monkeypatch, read)
    export(streamed(recipe_for("sample:intents")).edit("dataset", preview_rows=1), tmp_path / "out")
    assert card_of(tmp_path / "out")["size"] == 3000 and max(most) <= 5


def stop_at(shard):
    def progress(label, share):
        if label == f"Exporting shard {shard}":
            raise Interrupted

    return {"progress": progress}


@pytest.mark.parametrize("preset", [{}, {"name": "causal-lm", "tokenizer": GPT2, "columns": {}, "pack": True}])
def test_an_interrupted_export_resumes(tmp_path, recipe, preset):
    recipe, given = streamed(recipe).edit("preset", **preset).edit("dataset", split_ratios=(0.5, 0.5)), []

    def counting(work, jobs):
        given.extend(
            row for job in jobs for row in job.table["id"].to_pylist() if job.part.prefix.parent.name == "part"
        )
        return in_process(work, jobs)

    with pytest.raises(Interrupted):
        export(recipe, tmp_path / "a/out", run=stop_at(3))
    assert not (tmp_path / "a/out").exists()
    (notice,) = export(recipe, tmp_path / "a/out", run={"executor": counting})
    assert given[0] > 0 and given == list(range(given[0], 600)) and f"Resuming after the {given[0]} source" in notice
    export(recipe, tmp_path / "b/out")
    assert files_of(tmp_path / "a") == files_of(tmp_path / "b")


def test_a_hub_stream_resumes_after_an_outage(tmp_path, hub, monkeypatch):  # noqa: F811
    monkeypatch.setattr(client, "STREAM_RETRIES", 0)
    monkeypatch.setattr(reading, "LOOK_AHEAD_BYTES", 0)
    files = {f"train-{n}.jsonl": "\n".join(map(json.dumps, ROWS[n * 200 : n * 200 + 200])) for n in range(3)}
    commit = hub.add("acme/reviews", files)
    recipe = streamed(recipe_for("acme/reviews")).edit("dataset", preview_rows=5)

    def outage(label, share):
        if label == "Exporting shard 1":
            hub.fault = "503"

    with pytest.raises(HubUnreachable):
        export(recipe, tmp_path / "out", run={"progress": outage})
    hub.fault = None
    assert "Resuming" in export(recipe, tmp_path / "out")[0]
    assert rows_of(tmp_path / "out")["all"] == ROWS
    assert card_of(tmp_path / "out")["provenance"]["source"]["digest"] == commit


@pytest.mark.parametrize("change", ["source", "recipe", "shard"])
def test_shards_that_no_longer_hold_are_not_resumed(tmp_path, recipe, change):
    with pytest.raises(Interrupted):
        export(streamed(recipe), tmp_path / "stream", run=stop_at(3))
    if change == "source":
        write_jsonl(tmp_path / "in.jsonl", ROWS[::-1])
    elif change == "recipe":
        recipe = recipe.edit("preset", max_length=5)
    else:
        (tmp_path / ".stream.partial/dataset/train-00000.parquet").write_bytes(b"PAR1")
    both_ways(recipe, tmp_path)


@pytest.mark.parametrize("kind", ["deduplicate", "shuffle", "sample", "python"])
def test_a_step_that_needs_the_whole_dataset_is_refused_before_any_reading(tmp_path, kind):
    recipe = streamed(recipe_for(tmp_path / "not-read.jsonl")).with_step("strip", column="text").with_step(kind)
    with pytest.raises(WallEError, match=rf"Step 2 \({kind}\).*cannot run on a stream"):
        export(recipe, tmp_path / "out")


def test_a_stream_cannot_be_stratified(tmp_path, recipe):
    with pytest.raises(WallEError, match="cannot be stratified"):
        export(streamed(recipe).edit("dataset", split_ratios=(0.5, 0.5), stratify="label"), tmp_path / "out")


def test_a_stream_that_loses_every_row(tmp_path, recipe):
    with pytest.raises(WallEError, match="No row is left"):
        export(streamed(recipe).with_step("where", expression="false"), tmp_path / "out", tokenized=False)
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


def test_other_formats_save_the_card_and_say_how_to_get_the_rows(tmp_path, recipe):
    (notice,) = export(streamed(recipe), tmp_path / "out", format="arrow", dropped_rows=False)
    assert "--format parquet" in notice
    assert set(files_of(tmp_path / "out")) == {"dataset_card.json", "dataset_case.txt", "README.md", "recipe.yaml"}
    card = card_of(tmp_path / "out")
    assert card["streaming"] and card["size"] is None and "first 30" in card["provenance"]["covers"]


def test_a_stream_too_large_to_hash_beforehand_still_tells_that_it_changed(tmp_path, recipe, monkeypatch):
    monkeypatch.setattr(local, "STREAM_DIGEST_BYTES", 0)
    export(streamed(recipe), tmp_path / "out", tokenized=False)
    assert rerun(tmp_path / "out", tmp_path / "same") == []
    write_jsonl(tmp_path / "in.jsonl", ROWS[:-1])
    assert "The source changed" in rerun(tmp_path / "out", tmp_path / "other")[0]


@pytest.mark.parametrize("as_stream", [False, True])
def test_an_engine_that_goes_wrong_late_has_all_its_work_redone(tmp_path, recipe, monkeypatch, as_stream):
    recipe = streamed(recipe) if as_stream else recipe
    export(recipe.edit("preset", engine="reference"), tmp_path / "expected")
    encode = words.WordCache.encode

    def faulty(self, texts):
        ids = encode(self, texts)
        return ids.take(list(range(len(ids)))[::-1]) if "555" in str(texts.to_pylist()) else ids

    monkeypatch.setattr(checked, "SMALL_BYTES", 0)
    monkeypatch.setattr(words.WordCache, "encode", faulty)
    (notice,) = export(recipe, tmp_path / "out")
    assert "differed from the Hugging Face tokenizer" in notice
    assert card_of(tmp_path / "out") == card_of(tmp_path / "expected")
    assert rows_of(tmp_path / "out") == rows_of(tmp_path / "expected")
