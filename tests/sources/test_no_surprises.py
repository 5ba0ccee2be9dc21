"""What can't be read for certain is said, and never changed quietly."""

import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import recipe_for, tokens_of, write_jsonl

from wall_e_core.config.source import DatasetConfig
from wall_e_core.dataset import BaseIterableDataset
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run
from wall_e_core.sources import local, reading
from wall_e_core.storage.values import to_rows

HUNGARIAN = ["Jó minőségű termék, időben megérkezett.", "A csomagolás sérült, de a készülék működik."]


def version(word):
    return "".join(json.dumps({"text": f"{word} {i}"}) + "\n" for i in range(2000))


def test_a_file_saved_during_the_read_is_read_again(write, small_blocks):
    path, saves = write("a.jsonl", version("old")), [version("new")]

    def save_halfway(label, share):
        if share and share > 0.5 and saves:
            path.write_text(saves.pop())

    source = local.load(DatasetConfig(path=str(path)), save_halfway)
    assert not saves
    assert {row["text"].split()[0] for row in to_rows(source.splits["all"])} == {"new"}
    assert source.reading.digest == local.load(DatasetConfig(path=str(write("b.jsonl", version("new"))))).reading.digest


def test_a_file_that_keeps_changing_is_refused(write):
    path = write("a.jsonl", version("old"))
    with pytest.raises(WallEError, match="changed while it was being read"):
        local.load(DatasetConfig(path=str(path)), lambda label, share: path.write_text(version("new")))


def test_a_stream_stops_before_it_gives_a_row_of_another_version(write, small_blocks, monkeypatch):
    monkeypatch.setattr(reading, "LOOK_AHEAD_BYTES", 1)
    path, seen = write("a.jsonl", version("old")), set()
    with pytest.raises(WallEError, match="changed while it was being read"):
        for table in local.stream(DatasetConfig(path=str(path))).tables():
            seen.update(text.split()[0] for text in table["text"].to_pylist())
            path.write_text(version("new"))
    assert seen == {"old"}


def test_a_dataset_reads_the_new_version_on_its_next_pass(write):
    stream = BaseIterableDataset(write("a.jsonl", version("old")))
    write("a.jsonl", version("new"))
    assert {row["text"].split()[0] for row in stream} == {"new"}


def test_a_run_knows_when_a_file_inside_its_folder_changed(write, tmp_path):
    write("data/train.jsonl", version("old"))
    run = Run(recipe_for(tmp_path / "data"))
    assert run.rows.size and not run.is_stale
    write("data/train.jsonl", version("new"))
    assert run.is_stale


def workbook(rows, merged=()):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Cover"
    sheet = book.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def test_error_cells_stay_text(read):
    rows, reading = read("a.xlsx", workbook([["text", "score"], ["good", "#DIV/0!"], ["#N/A", 2], ["#REF!", "#N/A"]]))
    assert [list(row.values()) for row in rows] == [["good", "#DIV/0!"], ["#N/A", "2"], ["#REF!", "#N/A"]]
    assert any("#DIV/0! in B2, #N/A in A3" in note for note in reading.notes)


def test_merged_cells_and_formulas_without_a_result_are_named(read):
    content = workbook([["text", "label", "n"], ["a", "pos", "=1+1"], ["b", None, 4]], merged=["B2:B3"])
    notes = " ".join(read("a.xlsx", content)[1].notes)
    assert "merged in B2:B3" in notes and "no stored result, and so is null, in C2" in notes


def test_a_formula_with_its_result_needs_no_note(read):
    source, file = zipfile.ZipFile(io.BytesIO(workbook([["text", "n"], ["a", "=1+1"]]))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as computed:
        for name in source.namelist():
            computed.writestr(name, source.read(name).replace(b"<v />", b"<v>2</v>").replace(b"<v></v>", b"<v>2</v>"))
    rows, reading = read("a.xlsx", file.getvalue())
    assert rows == [{"text": "a", "n": 2}] and not any("formula" in note for note in reading.notes)


def test_a_short_first_sentence_is_no_header(read):
    rows, reading = read(
        "a.tsv", "Go.\tVa !\nRun!\tCours !\nWhere is the station?\tOù est la gare ?\nI see.\tJe vois.\n"
    )
    assert list(rows[0].values()) == ["Go.", "Va !"] and "looks like data" in reading.notes[0]


@pytest.mark.parametrize(("first", "said"), [("cat\tchat", True), ("source\ttarget", False), ("in_en\tin_fr", False)])
def test_a_close_call_on_the_header_is_said(read, first, said):
    rows, reading = read("a.tsv", f"{first}\nthe old dog\tle vieux chien\na red house\tune maison rouge\n")
    assert len(rows) == 2
    assert any("close call" in note and "cat | chat" in note for note in reading.notes) == said == bool(reading.notes)


def test_a_legacy_encoding_is_shown_with_a_line_and_the_override(read):
    rows, reading = read("a.txt", "\n".join(HUNGARIAN * 20).encode("cp1250"))
    assert [row["text"] for row in rows[:2]] == HUNGARIAN
    (note,) = reading.notes
    assert HUNGARIAN[0] in note and "encoding=NAME" in note and "utf-8 sets only the bad lines aside" in note


def test_damaged_utf_8_is_never_misread_without_a_word(read):
    content = "un café\n".encode() * 50 + b"bad \xff byte\n"
    rows, reading = read("a.txt", content)
    assert rows[0]["text"] == "un café" or rows[0]["text"] in reading.notes[0]
    rows, reading = read("a.txt", content, encoding="utf-8")
    assert (rows, reading.rejected_count) == ([{"text": "un café"}] * 50, 1)


SHOWS_CALLS = (
    "{{ tools | tojson }}{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}"
    "{% for c in m.tool_calls or [] %}{{ c.function.name }}{{ c.function.arguments | tojson }}{% endfor %}</s>"
    "{% endfor %}{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)


def calling(arguments):
    call = {"type": "function", "function": {"name": "look", "arguments": arguments}}
    return {
        "messages": [
            {"role": "user", "content": "Go", "tool_calls": None},
            {"role": "assistant", "content": "", "tool_calls": [call]},
        ],
        "tools": [{"name": "look", "parameters": {"properties": {key: {"type": "string"} for key in arguments}}}],
    }


def rendered(recipe):
    run = Run(recipe.edit("preset", name="sft", tokenizer="trained-on-data", chat_template=SHOWS_CALLS))
    return [run.preset.tokenizer.hf.decode(row["input_ids"]) for row in tokens_of(run)]


@pytest.mark.parametrize("steps", [[], [{"kind": "convert-chat"}], [{"kind": "strip", "column": "messages"}]])
def test_tool_calls_from_parquet_gain_no_null_fields(tmp_path, steps):
    rows = [calling({"city": "Oslo"}), calling({"x": "1"})]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    texts = rendered(recipe_for(tmp_path / "a.parquet").replace(steps=steps))
    assert 'look{"city": "Oslo"}' in texts[0]
    assert texts == rendered(recipe_for(write_jsonl(tmp_path / "a.jsonl", rows)))


def test_a_null_argument_that_json_spells_out_stays(tmp_path):
    (text,) = rendered(recipe_for(write_jsonl(tmp_path / "a.jsonl", [calling({"city": "Oslo", "day": None})])))
    assert 'look{"city": "Oslo", "day": null}' in text
