import json

import pyarrow as pa
import pytest

from wall_e_core.errors import WallEError
from wall_e_core.storage.rows import rows_to_table, unify
from wall_e_core.storage.values import to_rows

RECORDS = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize(
    "content",
    [
        lines(RECORDS),
        lines(RECORDS).replace("\n", "\r\n\r\n"),
        lines(RECORDS).replace("\n", ",\n"),
        lines(RECORDS).encode("utf-16"),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2).encode("utf-8-sig"),
        "".join(json.dumps(record, indent=1) + "\n" for record in RECORDS),
        json.dumps({"version": 1, "results": RECORDS}),
        json.dumps({"response": {"items": RECORDS}}, indent=2),
        '{"a": [1, 2], "b": ["x", "y"]}',
        '{"a": {"0": 1, "1": 2}, "b": {"0": "x", "1": "y"}}',
        '{"columns": ["a", "b"], "index": [0, 1], "data": [[1, "x"], [2, "y"]]}',
    ],
)
@pytest.mark.parametrize("name", ["data.json", "data.csv", "data"])
def test_content_decides_the_shape(read, name, content):
    rows, reading = read(name, content)
    assert (rows, reading.rejected) == (RECORDS, [])


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("007", 5),
        (5, "5"),
        ("1969-07-20", "1969-07-20T20:17:40"),
        (None, "late"),
        (1, 2**70),
        (0.5, 2**53 + 1),
        (True, 1),
        ([], [{"k": 1}]),
        ([1], [None, 2]),
        ({"k": 1, "m": 2}, {"k": 1}),
        ({"k": 1}, {}),
        ({"k": None}, {"k": {"deep": [1]}}),
        ([{"role": "user"}], [{"role": "tool", "fps": 29.97002997002997}]),
    ],
)
@pytest.mark.parametrize("dump", [lines, json.dumps])
def test_values_stay_as_written_however_late_they_come(read, small_blocks, dump, usual, odd):
    records = [{"v": usual}] * 300 + [{"v": odd}] + [{"v": usual}] * 100
    assert repr(read("data.json", dump(records))[0]) == repr(records)


def test_a_mix_of_strings_and_numbers_is_reported(read):
    assert "mixes numbers and strings" in read("data.jsonl", lines([{"v": "5"}, {"v": 5}]))[1].notes[0]


def test_a_late_key_is_kept(read, small_blocks):
    rows, _ = read("data.jsonl", lines([{"a": 1}] * 500 + [{"b": "new"}]))
    assert (rows[0], rows[-1]) == ({"a": 1, "b": None}, {"a": None, "b": "new"})


@pytest.mark.parametrize(
    "line", [b'{"a": 1', b"null", b'{"a": 1} {"a": 2}', b'{"a": 1, "b": "\\ud83d"}', b'{"a": 1, "b": "\xff"}', b"words"]
)
@pytest.mark.parametrize("before", [0, 300])
def test_a_malformed_line_is_listed_and_the_rest_loads(read, small_blocks, line, before):
    good = '{"a": 1, "b": "é"}\n'.encode()
    rows, reading = read("data.jsonl", good * before + line + b"\n" + good * 50, encoding="utf-8")
    assert rows == [{"a": 1, "b": "é"}] * (before + 50)
    assert [bad.line for bad in reading.rejected] == [before + 1]


def test_a_broken_record_in_an_indented_list_is_set_aside(read):
    rows, reading = read("data.json", json.dumps(RECORDS * 2, indent=2).replace('"y"', "oops", 1))
    assert rows == [RECORDS[0], *RECORDS]
    assert [bad.line for bad in reading.rejected] == [8]


@pytest.mark.parametrize("name", ["data.json", "data.jsonl"])
def test_a_list_gives_what_python_wrote(read, name):
    records = [{"loss": float("nan"), "hash": 2**64 - 1}, {"loss": 0.1, "hash": 1}]
    assert repr(read(name, json.dumps(records))[0]) == repr(records)


def test_half_an_emoji_sets_only_its_record_aside(read):
    rows, reading = read("data.json", json.dumps([{"b": "cut \ud83d"}, *RECORDS]))
    assert rows == RECORDS
    assert "half of a character" in reading.rejected[0].reason


def test_a_cut_off_document_is_refused_with_the_place(read):
    with pytest.raises(WallEError, match="past line 1"):
        read("data.json", json.dumps(RECORDS)[:-5])


def test_the_key_of_the_records_is_shown_and_can_be_chosen(read):
    content = json.dumps({"train": RECORDS, "test": RECORDS[:1]})
    assert read("data.json", content)[1].guesses["records_key"] == "train"
    assert read("data.json", content, records_key="test")[0] == RECORDS[:1]
    with pytest.raises(WallEError, match="Did you mean 'test'"):
        read("data.json", content, records_key="tests")


@pytest.mark.parametrize("name", ["data.json", "data.jsonl"])
def test_one_conversation_is_one_row(read, name):
    record = {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}
    assert read(name, lines([record]))[0] == [record]


def test_squad_gives_a_row_per_question(read):
    questions = [
        {"id": "1", "question": "Who?", "answers": [{"answer_start": 0, "text": "Ada"}]},
        {"id": "2", "question": "Why?", "answers": []},
    ]
    squad = {"data": [{"title": "T", "paragraphs": [{"context": "Ada wrote.", "qas": questions}]}]}
    shared = {"title": "T", "context": "Ada wrote."}
    assert read("data.json", json.dumps(squad))[0] == [
        {"id": "1", **shared, "question": "Who?", "answers": {"text": ["Ada"], "answer_start": [0]}},
        {"id": "2", **shared, "question": "Why?", "answers": {"text": [], "answer_start": []}},
    ]


def test_python_rows_keep_a_key_that_the_first_lacks():
    assert to_rows(rows_to_table([{"a": b"\0"}, {"b": (1, 2)}])) == [{"a": b"\0", "b": None}, {"a": None, "b": [1, 2]}]


def test_json_is_used_at_the_narrowest_depth():
    table = unify([rows_to_table([{"m": [{"role": "user", "content": content}]}]) for content in ("text", [1])])
    assert table["m"].type == pa.list_(pa.struct({"role": pa.string(), "content": pa.json_()}))


@pytest.mark.parametrize("values", [[object()], [b"bytes", "text"], [{1: "a"}]])
def test_what_cannot_be_stored_names_its_column(values):
    with pytest.raises(WallEError, match="'odd'"):
        rows_to_table([{"odd": value} for value in values])
