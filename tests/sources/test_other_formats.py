import bz2
import datetime
import gzip
import io
import json
import lzma
import zipfile

import openpyxl
import pyarrow as pa
import pytest

from wall_e_core.errors import WallEError
from wall_e_core.sources.readers import limits

TEXT = "One, two\n  three\n\nFour, five\n"


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


@pytest.mark.parametrize(
    ("unit", "texts"),
    [
        (None, ["One, two", "  three", "Four, five"]),
        ("paragraph", ["One, two\n  three", "Four, five"]),
        ("file", [TEXT]),
    ],
)
def test_plain_text(read, unit, texts):
    assert read("a.txt", TEXT.replace("\n", "\r\n"), text_unit=unit)[0] == [{"text": text} for text in texts]


@pytest.mark.parametrize("text", ["[Verse 1]\nla la", "{name} left\nhome", "Plan B\nVitamin E", "\tSo\n\tit goes"])
def test_prose_is_not_mistaken_for_data(read, text):
    assert [row["text"] for row in read("a.txt", text)[0]] == text.split("\n")


def test_conll_gives_a_row_per_sentence_with_its_tags(read):
    content = "-DOCSTART- -X- -X- O\n\nEU NNP B-NP B-ORG\n# # O O\n\n# id = 2\nPeter NNP B-NP B-PER\n"
    assert read("a.txt", content)[0] == [
        {"tokens": ["EU", "#"], "pos_tags": ["NNP", "#"], "chunk_tags": ["B-NP", "O"], "ner_tags": ["B-ORG", "O"]},
        {"tokens": ["Peter"], "pos_tags": ["NNP"], "chunk_tags": ["B-NP"], "ner_tags": ["B-PER"]},
    ]


@pytest.mark.parametrize("content", ['"\tO\nRom\tB-LOC\n\nJa\tO\n', 'O\t"\nB-LOC\tRom\n\nO\tJa\n'])
def test_conll_with_the_tag_on_either_side(read, content):
    assert read("a.tsv", content)[0][0] == {"tokens": ['"', "Rom"], "ner_tags": ["O", "B-LOC"]}


def test_a_token_without_a_tag_sets_its_sentence_aside(read):
    rows, reading = read("a.conll", "a\tO\nb\tB-X\n\nc\tO\nd\n\ne\tO\n")
    assert [row["tokens"] for row in rows] == [["a", "b"], ["e"]]
    assert [bad.line for bad in reading.rejected] == [5]


def test_conllu_leaves_out_ranges(read):
    words = ["1-2 im _ _ _ _ _ _ _ _", "1 in in ADP APPR _ 2 case _ _", "2 dem der DET ART _ 0 root _ _"]
    (row,), _ = read("a.txt", "# text = im\n" + "\n".join(words).replace(" ", "\t"))
    assert (row["text"], row["tokens"], row["lemmas"], row["upos"]) == (
        "im",
        ["in", "dem"],
        ["in", "der"],
        ["ADP", "DET"],
    )


def test_a_workbook_with_a_cover_sheet_and_a_title(read):
    day = datetime.date(2024, 5, 3)
    data = [["Reviews"], [], ["text", "label", "day"], ["007", 1, day], [], [42, None, day]]
    content = workbook(Notes=[["note"], ["Read me"]], Data=data)
    rows, reading = read("a.bin", content)
    assert rows == [{"text": "007", "label": 1, "day": day}, {"text": "42", "label": None, "day": day}]
    assert (reading.guesses["sheet"], reading.guesses["skip_lines"]) == ("Data", 2)
    assert read("a.xlsx", content, sheet="Notes")[0] == [{"note": "Read me"}]


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda data: pa.compress(data, "zstd", asbytes=True),
        lambda data: zipped({"__MACOSX/._a.csv": b"\0", "README.md": "# Hi", "folder/a.csv": data}),
    ],
)
def test_packed_files_are_known_by_content(read, pack):
    assert read("a.csv", pack(b"a,b\n1,x\n"))[0] == [{"a": 1, "b": "x"}]
    with pytest.raises(WallEError, match="damaged"):
        read("a.csv", pack(b"a,b\n" + bytes(range(48, 90)) * 9)[:-12])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "empty"),
        ("a.json", b"[]", "empty"),
        ("a.csv", b"text,label\n", "no rows"),
        ("a.jsonl", b"not\njson\n", "Line 1"),
        ("a.csv", bytes(range(256)) * 8, "not text"),
        ("a.parquet", b"junk", "damaged"),
        ("a.arrow", b"\xff\xff\xff\xff\x10\0\0\0junk", "damaged"),
        ("a.xlsx", b"junk", "workbook"),
        ("a.parquet", b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
        ("a.json", b"[" * 100_000, "nested"),
        ("a.csv", b"a," * 10_001 + b"a\n", "columns"),
        ("a.xlsx", workbook(Data=[{1: "a"}] + [{}] * 5000 + [{16000: "far"}]), "cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files_are_refused_with_a_next_step(read, name, content, message):
    with pytest.raises(WallEError, match=message) as caught:
        read(name, content)
    assert caught.value.next_step


@pytest.mark.parametrize(("name", "shape"), [("a.txt", "{}"), ("a.jsonl", '{{"a": "{}"}}'), ("a.json", '["{}"]')])
def test_the_limit_on_a_record(read, monkeypatch, small_blocks, name, shape):
    monkeypatch.setattr(limits, "RECORD_BYTES", 10_000)
    assert len(read(name, shape.format("x" * 9000))[0]) == 1
    with pytest.raises(WallEError, match="over the limit"):
        read(name, shape.format("x" * 50_000))


@pytest.mark.parametrize(("name", "shape"), [("a.jsonl", '{{"a": {}}}\n{{"a": []}}'), ("a.json", '[{{"a": {}}}]')])
def test_the_limit_on_the_values_of_a_record(read, monkeypatch, name, shape):
    monkeypatch.setattr(limits, "RECORD_VALUES", 100)
    assert read(name, shape.format(json.dumps(['a, "b", [c]'] * 97)))[0]
    with pytest.raises(WallEError, match=r"record at line 1 .* more keys and values than the limit of 100"):
        read(name, shape.format(json.dumps([1] * 98)))


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped({"a.txt": data})])
def test_the_limit_on_unpacking(read, monkeypatch, pack):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    with pytest.raises(WallEError, match="unpacks to over"):
        read("a.txt", pack(b"line\n" * 2_000_000))


def test_only_the_first_bad_lines_are_listed_but_all_are_counted(read):
    _, reading = read("a.jsonl", '{"a": 1}\n{\n' * 1200)
    assert (len(reading.rejected), reading.rejected_count) == (1000, 1200)


def test_records_that_share_no_keys_are_refused(read):
    with pytest.raises(WallEError, match="different keys"):
        read("a.jsonl", "".join(f'{{"key{number}": 1}}\n' for number in range(9000)))


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.csv", "a.parquet", "a.xlsx"])
@pytest.mark.parametrize("start", ["\n\n<!DOCTYPE html>\n<html>", '<!-- saved -->\n<HTML lang="en">'])
def test_a_web_page_saved_in_place_of_the_data_is_named(read, name, start):
    with pytest.raises(WallEError, match=r"web page \(HTML\)"):
        read(name, f"{start}\n<p>Sign in, please</p>\n</html>\n")


def test_html_can_still_be_the_data(read):
    page = "<html><p>Hi</p></html>"
    assert read("a.txt", page)[0] == read("a.json", page, text_unit="file")[0] == [{"text": page}]
    assert read("a.csv", f"{page},1\n", format="csv")[0] == [{"column_1": page, "column_2": 1}]
