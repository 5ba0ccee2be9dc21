import pytest
from helpers import run_rows

from wall_e_core.errors import WallEError
from wall_e_core.explore import sqlbox, summary
from wall_e_core.explore.changes import changes
from wall_e_core.explore.view import View
from wall_e_core.pipeline import Run

ODD = 'we"ird; --'
ROWS = [
    {"text": "Ünïcode 猫 (a+b)", ODD: "x'y", "score": 0.5, "chat": [{"say": "deep CAT"}], "tags": ["a", "a", "b"]},
    {"text": "plain", ODD: "z", "score": None, "chat": [{"say": "no", "extra": {"k": "狗"}}], "tags": ["b"]},
    {"text": None, ODD: "z", "score": -2.0, "chat": [], "tags": []},
    {"text": "a cat and a Cat", ODD: "z", "score": 7.25, "chat": None, "tags": ["b"]},
]


@pytest.fixture
def run(tmp_path):
    return run_rows(tmp_path, ROWS)


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ({"search": "cat"}, [0, 3]),
        ({"search": "üNÏ"}, [0]),
        ({"search": "狗"}, [1]),
        ({"search": "(a+b)"}, [0]),
        ({"search": "say"}, []),
        ({"search": "^pl.*n$", "regex": True}, [1]),
        ({"filters": [{"test": "equals", "column": ODD, "value": "x'y"}]}, [0]),
        ({"search": "cat", "filters": [{"test": "between", "column": "score", "minimum": 1}]}, [3]),
        ({"sort": "score", "descending": True}, [3, 0, 2, 1]),
        ({"sort": "score", "search": "cat", "descending": True}, [3, 0]),
        ({"sort": "tags"}, [2, 1, 3, 0]),
        ({"rows": [3, 1]}, [1, 3]),
    ],
)
def test_views(run, view, expected):
    assert View.parse(view).positions(run.rows.table).tolist() == expected


def test_a_sample_is_seeded(run):
    drawn = [tuple(View(sample=2, seed=seed).positions(run.rows.table)) for seed in (1, 1, 2, 3, 4)]
    assert drawn[0] == drawn[1]
    assert len(set(drawn)) > 1


def test_matches_are_marked_by_the_search_itself():
    assert View(search="cat").marked("a cat, Cat") == [("a ", False), ("cat", True), (", ", False), ("Cat", True)]
    assert View(search="x*", regex=True).marked("猫") == [("猫", False)]


def test_every_bar_selects_the_rows_that_it_counts(run):
    table = run.rows.table
    for name in summary.charted(table.schema):
        found = summary.summarise(run.rows.splits, name)
        assert found.bars
        assert [bar.condition.mask(table).sum() for bar in found.bars] == [bar.counts["all"] for bar in found.bars]
    found = summary.summarise(run.rows.splits, ODD)
    assert (found.nulls, found.distinct, [bar.label for bar in found.bars]) == (0, 2, ["z", "x'y"])


def test_sql_reads_the_data(run):
    result, more = sqlbox.run_query(run.rows.splits, "SELECT __split__, max(score) AS m FROM data GROUP BY ALL")
    assert (result.to_pylist(), more) == ([{"__split__": "all", "m": 7.25}], False)
    assert sqlbox.run_query(run.rows.splits, "FROM range(5000)")[1]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM read_text('{0}/rows.jsonl')",
        "SELECT * FROM '{0}/rows.jsonl'",
        "SELECT * FROM glob('{0}/*')",
        "COPY data TO '{0}/out.csv'",
        "ATTACH '{0}/out.db'",
        "SELECT 1; DROP VIEW data",
        "SET enable_external_access = true",
        "LOAD httpfs",
        "SELECT * FROM parts",
        "SELECT getenv('HOME')",
    ],
)
def test_sql_reaches_nothing_else(run, tmp_path, query):
    with pytest.raises(WallEError):
        sqlbox.run_query(run.rows.splits, query.format(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["rows.jsonl"]


def test_sql_stops_at_its_limits(run, monkeypatch):
    with pytest.raises(WallEError, match="was stopped"):
        sqlbox.run_query(run.rows.splits, "SELECT sum(hash(range)) FROM range(1000000000000)", seconds=0.2)
    monkeypatch.setattr(sqlbox, "MEMORY", "50MB")
    for query in ("SELECT list(range) FROM range(100000000)", "SELECT repeat('x', 1000000 + range) FROM range(900)"):
        with pytest.raises(WallEError, match=r"(?i)memory"):
            sqlbox.run_query(run.rows.splits, query)


def test_changes_follow_rows_through_a_shuffle(run):
    changed = Run(run.recipe.with_step("shuffle").with_step("lowercase", column="text"))
    found = changes(changed.after(0).table, changed.after(2).table)
    assert {(cell.row, cell.after) for cell in found.cells} == {(0, "ünïcode 猫 (a+b)"), (3, "a cat and a cat")}


@pytest.mark.parametrize(
    ("search", "found"),
    [("4711", [0]), ("2.0", [1]), ("815", [1]), ("true", [0]), ("3.25", [0]), ("-7", [1]), ("four", [])],
)
def test_search_covers_numbers_at_any_depth(tmp_path, search, found):
    rows = [
        {"id": 4711, "score": 0.5, "ids": [1], "ok": True, "mixed": {"a": 3.25}},
        {"id": 1, "score": 2.0, "ids": [90815], "ok": False, "mixed": [-7]},
    ]
    assert View(search=search).positions(run_rows(tmp_path, rows).rows.table).tolist() == found
