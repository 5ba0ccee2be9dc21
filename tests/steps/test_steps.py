import pytest
from helpers import drops_of, recipe_for, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from wall_e_core import steps
from wall_e_core.config.load_config import from_yaml, to_yaml
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.storage.values import to_rows

ROWS = [
    {"text": " ΟΔΟΣ Ａ ", "n": "1", "label": "pos", "pair": {"en": "Hi", "fr": "SALUT"}, "tags": ["pos", "x"]},
    {"text": "b  b", "n": "2.5", "label": "neg", "pair": {"en": "No", "fr": "NON"}, "tags": []},
    {"text": "B b", "n": None, "label": "good", "pair": None, "tags": None},
]


def stepped(tmp_path, kind, data=ROWS, **options):
    return Run(recipe_for(write_jsonl(tmp_path / "rows.jsonl", data)).with_step(kind, **options))


def column(run, name):
    return [row[name] for row in to_rows(run.rows.table)]


@pytest.mark.parametrize(
    ("kind", "options", "name", "expected"),
    [
        ("rename", {"column": "label", "to": "y"}, "y", ["pos", "neg", "good"]),
        ("flatten", {"column": "pair"}, "pair.fr", ["SALUT", "NON", None]),
        ("cast", {"column": "n", "to": "float"}, "n", [1.0, 2.5, None]),
        ("cast", {"column": "n", "to": "integer"}, "n", [1, None]),
        ("map-labels", {"column": "label", "mapping": {"good": "pos"}}, "label", ["pos", "neg", "pos"]),
        ("map-labels", {"column": "tags", "mapping": {"pos": 1}}, "tags", [["1", "x"], [], None]),
        ("lowercase", {"column": "text"}, "text", [" οδος ａ ", "b  b", "b b"]),
        ("lowercase", {"column": "pair.fr"}, "pair", [{"en": "Hi", "fr": "salut"}, {"en": "No", "fr": "non"}, None]),
        ("strip", {"column": "text"}, "text", ["ΟΔΟΣ Ａ", "b  b", "B b"]),
        ("normalize", {"column": "text", "form": "NFKC"}, "text", [" ΟΔΟΣ A ", "b  b", "B b"]),
        ("replace", {"column": "tags", "pattern": "^(p)os", "replacement": r"\1!"}, "tags", [["p!", "x"], [], None]),
        ("template", {"to": "t", "template": "{{{label}}}: {pair.en}"}, "t", ["{pos}: Hi", "{neg}: No", "{good}: "]),
        ("compute", {"to": "t", "expression": "length(label) * 0.5"}, "t", [1.5, 1.5, 2.0]),
        ("where", {"expression": "pair.en = 'Hi'", "action": "drop"}, "label", ["neg", "good"]),
        ("filter", {"value": "salut"}, "label", ["pos"]),
        ("filter", {"test": "equals", "column": "tags", "value": "x", "action": "drop"}, "label", ["neg", "good"]),
        ("filter", {"test": "length", "column": "text", "maximum": 4}, "label", ["neg", "good"]),
        ("filter", {"test": "regex", "column": "text", "value": "^B"}, "label", ["good"]),
        ("filter", {"test": "empty", "column": "tags"}, "label", ["neg", "good"]),
        ("rows", {"rows": [1]}, "label", ["pos", "good"]),
        ("edit", {"row": 1, "column": "tags", "value": '["new"]'}, "tags", [["pos", "x"], ["new"], None]),
        ("edit", {"row": 2, "column": "label", "value": "5"}, "label", ["pos", "neg", "5"]),
        ("deduplicate", {"columns": ["text"]}, "label", ["pos", "neg", "good"]),
        ("deduplicate", {"columns": ["text"], "loose": True}, "label", ["pos", "neg"]),
    ],
)
def test_what_each_step_gives(tmp_path, kind, options, name, expected):
    run = stepped(tmp_path, kind, **options)
    assert column(run, name) == expected
    assert len(drops_of(run)) == len(ROWS) - len(expected)


def test_text_steps_reach_into_objects_whose_keys_vary(tmp_path):
    data = [{"m": [{"content": " a ", "role": " u "}, {"content": " b ", "x": 1.25}]}]
    assert column(stepped(tmp_path, "strip", data, column="m"), "m") == [
        [{"content": "a", "role": "u"}, {"content": "b", "x": 1.25}]
    ]


def test_shuffle_and_sample_are_seeded(tmp_path):
    data = [{"n": n} for n in range(50)]
    first, again, other = (column(stepped(tmp_path, "shuffle", data, seed=seed), "n") for seed in (1, 1, 2))
    assert first == again != other
    assert sorted(first) == list(range(50))
    assert len(set(column(stepped(tmp_path, "sample", data, size=7), "n"))) == 7


def test_chat_layouts_convert_there_and_back(tmp_path):
    turns = [
        ("human", "Time?"),
        ("function_call", '{"name": "clock", "arguments": {"zone": 1}}'),
        ("observation", "9"),
        ("gpt", "Nine."),
    ]
    data = [{"conversations": [{"from": who, "value": said} for who, said in chat]} for chat in (turns, turns[::3])]
    recipe = stepped(tmp_path, "convert-chat", data, to="openai").recipe
    assert column(Run(recipe), "messages")[0][1]["tool_calls"][0]["function"] == {
        "name": "clock",
        "arguments": {"zone": 1},
    }
    assert to_rows(Run(recipe.with_step("convert-chat", to="sharegpt")).rows.table) == data
    alpaca = Run(recipe.with_step("convert-chat", to="alpaca"))
    assert (column(alpaca, "output"), drops_of(alpaca)) == (["Nine."], {0: "convert-chat"})


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("renam", {}, "Did you mean 'rename'"),
        ("rename", {"column": "txt", "to": "x"}, "Did you mean 'text'"),
        ("rename", {"column": "text", "to": "label"}, "taken"),
        ("strip", {"colum": "text"}, "column"),
        ("replace", {"column": "text", "pattern": "("}, "RE2"),
        ("compute", {"to": "x", "expression": "row_number() OVER ()"}, "window"),
        ("compute", {"to": "x", "expression": "count(*)"}, "aggregate"),
        ("compute", {"to": "x", "expression": "unnest(tags)"}, "SQL|one value"),
        ("where", {"expression": "text"}, "not true or false"),
        ("edit", {"row": 0, "column": "tags", "value": "oops"}, "does not fit"),
    ],
)
def test_a_bad_step_says_which_and_why(tmp_path, kind, options, message):
    with pytest.raises(WallEError, match=rf"Step 1 \({kind}\).*({message})"):
        _ = stepped(tmp_path, kind, **options).rows


def test_an_expression_cannot_read_files(tmp_path):
    (tmp_path / "secret.txt").write_text("secret")
    with pytest.raises(WallEError, match="disabled"):
        _ = stepped(
            tmp_path, "compute", to="x", expression=f"(SELECT content FROM read_text('{tmp_path}/secret.txt'))"
        ).rows


STEPS = st.sampled_from(
    [
        {"kind": "filter", "test": "length", "column": "text", "minimum": 30},
        {"kind": "filter", "value": "the", "action": "drop"},
        {"kind": "where", "expression": "intent <> 'billing'"},
        {"kind": "rows", "rows": [0, 5, 31]},
        {"kind": "rows", "rows": [2], "enabled": False},
        {"kind": "deduplicate", "columns": ["intent"]},
        {"kind": "sample", "size": 11},
        {"kind": "shuffle"},
        {"kind": "lowercase", "column": "text"},
        {"kind": "replace", "column": "text", "pattern": "^W.*"},
        {"kind": "cast", "column": "intent", "to": "text"},
        {"kind": "python", "function": "example:indices", "with_indices": True},
    ]
)


@given(st.lists(STEPS, max_size=5), st.sampled_from([None, (0.5, 0.5), (0.8, 0.1, 0.1)]), st.booleans())
def test_every_row_is_kept_or_dropped_exactly_once(chosen, ratios, tokenized):
    recipe = recipe_for("sample:intents").replace(steps=chosen).edit("dataset", split_ratios=ratios)
    recipe = from_yaml(to_yaml(recipe))
    run = Run(recipe)
    if tokenized and run.rows.size:
        columns = {"text": "text", "label": "intent", "text_pair": ""}
        settings = {"tokenizer": "trained-on-data", "columns": columns, "max_length": 20, "overlong": "drop"}
        run = Run(recipe.edit("preset", name="classification", **settings))
    kept = (run.tokens if run.recipe.preset else run.rows).table["__row__"].to_pylist()
    dropped = run.dropped(tokenized=bool(run.recipe.preset))
    assert sorted(kept + dropped["__row__"].to_pylist()) == list(range(32))
    assert all(dropped["reason"].to_pylist())


def test_every_kind_explains_itself():
    assert all(step.__doc__ and step.kind == kind for kind, step in steps.STEPS.items())
