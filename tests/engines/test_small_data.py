"""Small data is tokenized without waiting for a fast engine to start."""

import pytest
from exporting import reviews
from helpers import BERT, CHAT, recipe_for, write_jsonl

from wall_e_core.pipeline import Run


@pytest.fixture
def fast_engines_on_small_data():
    """Off here, so that the product's own limit holds."""


@pytest.mark.parametrize(("rows", "engine"), [(3000, "reference"), (30_000, "word cache")])
def test_the_size_of_the_data_chooses_the_engine_and_not_the_ids(tmp_path, rows, engine):
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", reviews(rows)), "classification", BERT, max_length=32)
    chosen, forced = Run(recipe).tokens, Run(recipe.edit("preset", engine="reference")).tokens
    assert chosen.engines == (engine,)
    assert chosen.table["input_ids"].equals(forced.table["input_ids"])


def test_small_conversations_keep_the_fast_engine(tmp_path):
    turns = [{"role": "user", "content": "Is it far?"}, {"role": "assistant", "content": "No, it is near."}]
    source = write_jsonl(tmp_path / "in.jsonl", [{"messages": turns}] * 1000)
    assert "reference" not in Run(recipe_for(source, "sft", CHAT)).tokens.engines
