"""Whatever the columns hold, every preset and view either works or says what is wrong. None may crash."""

import datetime
import decimal
import random

import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import recipe_for

from wall_e_core import presets
from wall_e_core.batching import Loader, padding
from wall_e_core.checks import run_checks
from wall_e_core.errors import WallEError
from wall_e_core.explore import summary
from wall_e_core.explore.length_planner import Planner, sample_texts
from wall_e_core.explore.tokens import view_row
from wall_e_core.explore.view import View
from wall_e_core.export.save import run_contents
from wall_e_core.pipeline import Run
from wall_e_core.storage.rows import to_array
from wall_e_core.ui import cases, tensor_view, token_view

PAIRS_PER_PRESET = 6
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
VALUES = {
    "text": ["The cat sat.", "", None, "猫 🙂\x00", "cat"],
    "number": [0, 1, None, -1, 2**40],
    "float": [0.5, float("nan"), None, 1.0, float("inf")],
    "flag": [True, False, None, True, False],
    "nothing": [None] * 5,
    "words": [["The", "cat"], [], None, [None, ""], ["a"]],
    "ids": [[5, 6], [], None, [None, -100], [10**7]],
    "floats": [[0.5, 1.0], [], None, [None, 0.0], [1.0, 0.0]],
    "empty lists": [[], [], None, [], []],
    "nested lists": [[[5], [6]], [], None, [[]], [None]],
    "object": [
        {"text": ["cat"], "answer_start": [4]},
        {"text": [], "answer_start": []},
        None,
        {"text": None, "answer_start": [1]},
        None,
    ],
    "turns": [TURNS, [], None, [None], TURNS[::-1]],
    "mixed": ["text", 5, None, [TURNS[0], "x"], {"role": 1}],
    "bytes": [b"\xff", b"", None, b"a", b"a"],
    "date": [datetime.date(2020, 1, day) for day in (1, 1, 2, 3, 4)],
}
COLUMNS = {name: to_array(values) for name, values in VALUES.items()} | {
    "category": pa.array(["a", "b", None, "a", "b"]).dictionary_encode(),
    "large": pa.array([["big", "cat"], None, ["a", "b"], [], ["x"]], pa.large_list(pa.large_string())),
    "fixed": pa.array([[1, 0], [0, 1], [1, 1], [0, 0], [1, 0]], pa.list_(pa.int8(), 2)),
    "decimal": pa.array([decimal.Decimal("1.5"), None, *map(decimal.Decimal, "012")]),
}
# What suits each role, so that one role at a time gets an odd column.
FITTING = {
    "label": "number",
    "choices": "words",
    "words": "words",
    "tags": "words",
    "answers": "object",
    "input_ids": "ids",
    "rejected": "category",
}
OPTIONAL_BUT_NEEDED = {
    "sft": ("prompt", "completion"),
    "preference": ("prompt",),
    "unpaired-preference": ("prompt", "completion"),
    "token-classification": ("words", "tags"),
}
# Without the right kind of value in these roles there is nothing to work from, so the whole column is refused.
STRICT_ROLES = {
    "spans": "holds no spans",
    "tags": "holds no labels",
    "choices": "Most rows have",
    "input_ids": "not lists of ids",
}
# The only steps that may refuse a column, each with columns that it must take.
CHOOSY_STEPS = {
    "strip": {"text", "words", "object", "turns", "mixed", "category", "large"},
    "lowercase": {"text", "words", "object", "turns", "mixed", "category", "large"},
    "flatten": {"object"},
    "cast to integer": {"number", "float", "flag", "ids"},
    "cast to float": {"number", "float", "flag", "floats", "decimal"},
    "cast to boolean": {"number", "flag"},
    "between": {"number", "float"},
    "edit": {"text", "ids", "floats", "mixed", "category"},
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("odd") / "odd.parquet"
    pyarrow.parquet.write_table(pa.table(COLUMNS), path)
    return path


def look_at(run):
    preset, table = run.preset, run.rows.table
    for row in (table.slice(at, 1) for at in range(len(table))):
        cases.case(row, preset.task.name, preset.columns)
        for chips in (False, True):
            token_view.row_markup(view_row(preset, row), preset, [], chips=chips)
    assert len(set(run.tokens.table["__row__"].to_pylist())) + len(run.tokens.dropped) == len(table)
    Planner(run.tokens.lengths, preset).cost(8)
    sample_texts(preset, run.profile)
    run_checks(run).to_html()
    loader = Loader(run)
    if not run.tokens.size:
        with pytest.raises(WallEError, match="rows"):
            loader.batch()
        return
    for draw in (tensor_view.picture, tensor_view.numbers):
        draw(loader.batch(), preset, tensor_view.Zoom())
    padding.strategies(loader)
    run_contents(run).card()


@pytest.mark.parametrize("name", presets.PRESETS)
def test_any_column_in_any_role(source, name):
    roles = presets.PRESETS[name].task.roles
    needed = [role for role in roles if roles[role].required or role in OPTIONAL_BUT_NEEDED.get(name, ())]
    usual = {role: FITTING.get(role, "text") if role in needed else "" for role in roles}
    pairs = [(role, column) for role in roles for column in COLUMNS]
    fitting = Run(recipe_for(source, name, "trained-on-data", columns=usual, max_length=32))
    look_at(fitting)
    assert fitting.tokens.size
    for role, column in random.Random(name).sample(pairs, PAIRS_PER_PRESET):
        chosen = usual | {role: column} | ({"prompt": "", "completion": ""} if role == "messages" else {})
        if role == "spans":
            chosen["text"] = "text"
        run = Run(recipe_for(source, name, "trained-on-data", columns=chosen, max_length=32))
        try:
            _ = run.tokens
        except WallEError as error:
            assert STRICT_ROLES[role] in error.problem
        else:
            look_at(run)


@pytest.mark.parametrize("column", COLUMNS)
def test_any_column_can_be_explored_changed_and_split(source, column):
    recipe = recipe_for(source)
    run = Run(recipe)
    for name in (name for name in summary.charted(run.rows.table.schema) if name.startswith(column)):
        bars = summary.summarise(run.rows.splits, name).bars
        assert [bar.condition.mask(run.rows.table).sum() for bar in bars] == [bar.counts["all"] for bar in bars]
    assert sorted(View(sort=column).positions(run.rows.table)) == list(range(5))
    changed = {kind: recipe.with_step(kind, column=column) for kind in ("strip", "lowercase", "flatten")}
    for to in ("text", "integer", "float", "boolean"):
        changed[f"cast to {to}"] = recipe.with_step("cast", column=column, to=to)
    for test in ("contains", "equals", "between", "length", "empty"):
        changed[test] = recipe.with_step("filter", column=column, test=test, value="a")
    for way in ("stratify", "group"):
        changed[way] = recipe.edit("dataset", split_ratios=(0.6, 0.4), **{way: column})
    changed |= {
        "map-labels": recipe.with_step("map-labels", column=column, mapping={"a": "b"}),
        "deduplicate": recipe.with_step("deduplicate", columns=[column], loose=True),
        "template": recipe.with_step("template", to="new", template=f"{{{column}}}"),
        "edit": recipe.with_step("edit", row=0, column=column, value="[1]"),
        "compute": recipe.with_step("compute", to="new", expression=f'"{column}"'),
    }
    for name, each in changed.items():
        result = Run(each)
        try:
            kept = result.rows.size
        except WallEError as error:
            assert column not in CHOOSY_STEPS[name], error
        else:
            assert kept + len(result.dropped(tokenized=False)) == 5
