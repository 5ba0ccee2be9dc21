"""Does my trainer build what I previewed?"""

import pytest
import training_scripts
import transformers
from exporting import export
from helpers import BERT, example, hf_tokenizer, recipe_for, write_jsonl
from torch.utils.data import DataLoader

from wall_e_core.api import as_recipe
from wall_e_core.diff import compare
from wall_e_core.pipeline import Run
from wall_e_core.storage.values import to_rows
from wall_e_core.trace import in_process


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "tiny-chat"
    training_scripts.checkpoint(folder)
    return folder


@pytest.fixture
def chats(tmp_path, checkpoint, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = write_jsonl(tmp_path / "chats.jsonl", [{"messages": chat} for chat in training_scripts.chats()])
    return recipe_for(file, "sft", str(checkpoint), max_length=64)


def beside_trace(recipe, target, tokenizer=None):
    with in_process.traced(target, tokenizer) as folder:
        found = compare(Run(recipe), Run(as_recipe(folder)))
        return found.to_dict()


def counts(found):
    return [found[key] for key in ("added", "removed", "changed", "unchanged")]


@pytest.mark.parametrize(
    ("script", "settings"), [("sft", {"padding": "fixed"}), ("packed", {"pack": True}), ("packed", {})]
)
def test_padding_and_packing_aside_it_is_the_first_label_that_differs(chats, checkpoint, script, settings):
    found = beside_trace(chats.edit("preset", **settings), getattr(training_scripts, script)(checkpoint))
    # TRL trains the line break after an answer's end token too.
    assert (counts(found), found["changed_columns"]) == ([0, 0, 14, 0], {"labels": 14})
    first = found["first_differences"][0]
    assert (first["old"]["id"], first["new"]["text"], first["after"][-10:]) == (-100, "\n", "<|im_end|>")


def test_a_trainer_that_cuts_long_rows(chats, checkpoint):
    lengths = [len(ids) for ids in Run(chats).tokens.table["input_ids"].to_pylist()]
    found = beside_trace(chats, training_scripts.sft(checkpoint, max_length=max(lengths) - 1))
    assert found["changed_columns"]["input_ids"] == lengths.count(max(lengths))
    assert counts(found)[:2] == [0, 0]


def test_pairs_and_their_export_count_by_side_so_a_swap_shows(tmp_path, chats, checkpoint):
    worse = [training_scripts.turn("assistant", "No idea.")]
    rows = [{"prompt": chat[:1], "chosen": chat[1:], "rejected": worse} for chat in training_scripts.chats()]
    rows[0] |= {"chosen": worse, "rejected": rows[0]["chosen"]}
    export(recipe_for(write_jsonl(tmp_path / "pairs.jsonl", rows), "preference", str(checkpoint)), tmp_path / "out")
    found = beside_trace(recipe_for(tmp_path / "out"), training_scripts.dpo(checkpoint))
    assert counts(found) == [0, 0, 2, 26]
    assert found["rows"]["changed"] == [[0, 0], [0, 0]]


def test_held_out_rows_that_are_trained_on_have_moved_and_those_not_seen_are_not_removed():
    recipe = example("classification").edit("dataset", split_ratios=(0.5, 0.25, 0.25))
    splits = {name: to_rows(table) for name, table in Run(recipe).tokens.splits.items()}
    rows = [{name: row[name] for name in ("input_ids", "label")} for row in splits["train"][1:] + splits["valid"][:3]]
    rows[0]["label"] += 1
    loader = DataLoader(rows, 4, collate_fn=transformers.DataCollatorWithPadding(hf_tokenizer(BERT)))
    found = beside_trace(recipe, loader, hf_tokenizer(BERT))
    assert (counts(found), found["moved"], found["not_covered"]) == ([0, 1, 1, 17], 3, 13)
    assert found["changed_columns"] == {"labels": 1}


def test_a_trace_equals_itself_and_its_text_can_be_compared_without_tokens(tmp_path):
    trace = Run(as_recipe("sample:trace"))
    found = compare(trace, Run(as_recipe("sample:trace")))
    assert (found.unchanged, found.not_covered, found.notes) == (trace.rows.size, 0, [])
    places = [{"dataset_index": 0}]
    assert compare(trace, Run(recipe_for(write_jsonl(tmp_path / "a.jsonl", places)))).unchanged == 1
