"""What is written in each format is what is read."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wall_e_core.storage.rows import rows_to_table, unify
from wall_e_core.storage.values import to_rows

# Each example is a whole load through the cache.
quick = settings(max_examples=20)

texts = st.text(st.sampled_from("ab ,;\t\"\\\n\r'#é中\u2028\ufeff07."), max_size=12)
floats = st.floats(-1e300, 1e300, allow_subnormal=False)
scalars = st.none() | st.booleans() | st.integers(-(2**70), 2**70) | floats | texts
values = st.recursive(
    scalars, lambda v: st.lists(v, max_size=3) | st.dictionaries(st.sampled_from("xy"), v), max_leaves=6
)
records = st.lists(st.fixed_dictionaries({"a": values, "b": values}), min_size=1, max_size=6)
words = st.text(st.sampled_from("abZé中,.\"'#-"), min_size=1, max_size=6)


def tabular(text):
    row = st.fixed_dictionaries({"text": text, "label": st.none() | st.integers(-999, 999), "score": floats})
    return st.lists(row, min_size=1, max_size=6)


@given(records, records)
def test_python_rows(first, second):
    assert to_rows(unify([rows_to_table(first), rows_to_table(second)])) == first + second


@quick
@given(rows=records, ascii_only=st.booleans())
def test_jsonl(read, small_blocks, rows, ascii_only):
    rows = [rows[0]] * 150 + rows * 10
    assert read("a.jsonl", "".join(json.dumps(row, ensure_ascii=ascii_only) + "\n" for row in rows))[0] == rows


@quick
@given(rows=records, indent=st.sampled_from([None, 0, 2]))
def test_json(read, small_blocks, rows, indent):
    assert read("a.json", json.dumps(rows * 30, indent=indent, ensure_ascii=False))[0] == rows * 30


@pytest.mark.parametrize("delimiter", [",", "\t", ";"])
@quick
@given(rows=tabular(texts.map("x{}".format)), quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_delimited(read, small_blocks, delimiter, rows, quoting):
    # One value of each kind that settles what would otherwise be ambiguous.
    rows = [{"text": "first", "label": 1, "score": 0.0625}, *rows * 25]
    out = io.StringIO()
    writer = csv.DictWriter(out, rows[0], delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    assert read("a.csv", out.getvalue())[0] == rows


@quick
@given(rows=tabular(words))
def test_xlsx(read, rows):
    rows = [row | {"score": round(row["score"] % 1000, 6)} for row in rows]
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.active.append(list(rows[0]))
    for row in rows:
        book.active.append([row[name] for name in rows[0]])
    book.save(data)
    assert read("a.xlsx", data.getvalue())[0] == rows


@pytest.mark.parametrize("writer", [pyarrow.parquet.ParquetWriter, pa.ipc.new_stream, pa.ipc.new_file])
@quick
@given(rows=records)
def test_parquet_and_arrow(read, writer, rows):
    table, data = rows_to_table(rows), io.BytesIO()
    with writer(data, table.schema) as sink:
        sink.write_table(table)
    assert read("a.data", data.getvalue())[0] == rows


@quick
@given(lines=st.lists(st.lists(words, min_size=1).map(" ".join), min_size=1))
def test_text(read, lines):
    assert read("a.txt", "\n".join(lines), text_unit="line")[0] == [{"text": line} for line in lines]


sentences = st.lists(st.lists(st.tuples(words, st.sampled_from(["O", "B-X", "I-X"])), min_size=1), min_size=1)


@quick
@given(sentences=sentences, separator=st.sampled_from(" \t"))
def test_conll(read, sentences, separator):
    rows, _ = read("a.conll", "\n\n".join("\n".join(map(separator.join, pairs)) for pairs in sentences))
    assert [list(zip(*row.values(), strict=True)) for row in rows] == sentences


@quick
@given(sentences=sentences)
def test_conllu(read, sentences):
    line = "{}\t{}\t_\t{}\t_\t_\t0\t_\t_\t_\n".format
    rows, _ = read("a.conllu", "\n".join("".join(line(i, *p) for i, p in enumerate(pairs, 1)) for pairs in sentences))
    assert [list(zip(row["tokens"], row["upos"], strict=True)) for row in rows] == sentences
