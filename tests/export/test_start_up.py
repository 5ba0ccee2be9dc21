"""What `wall-e export` leaves unimported, and that it writes the same without it."""

import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
from helpers import BERT

from wall_e_core import Recipe, export_dataset

EXPORT_AND_LIST_IMPORTS = """
import sys
from wall_e_core.cli import main
try:
    main(["export", *sys.argv[1:]])
finally:
    print(*sorted({"pandas", "rich", "transformers", "wall_e_core.checks.rules"} & set(sys.modules)))
"""


def imported_by_export(*arguments):
    command = [sys.executable, "-c", EXPORT_AND_LIST_IMPORTS, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1].split()


def exported_rows(folder):
    (file,) = folder.rglob("train*.jsonl")
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_a_text_file_needs_none_of_the_slow_imports(tmp_path, no_tokenizer_in_memory):
    source = tmp_path / "reviews.csv"
    source.write_text("text,label\nA fine lamp,good\nIt broke,bad\nBright and light,good\n")
    preset = {"name": "classification", "tokenizer": BERT}
    recipe = Recipe.parse({"dataset": {"path": str(source)}, "preset": preset, "export": {"format": "jsonl"}})
    # This opens the tokenizer anew, and so keeps it in this test's cache.
    export_dataset(recipe, tmp_path / "python")
    options = ["--preset", "classification", "--tokenizer", BERT, "--format", "jsonl"]
    assert imported_by_export(source, tmp_path / "command", *options) == []
    assert exported_rows(tmp_path / "command") == exported_rows(tmp_path / "python")


def test_nanoseconds_are_kept(tmp_path):
    times = pa.array([[1_700_000_000_123_456_789]], pa.list_(pa.timestamp("ns")))
    pq.write_table(pa.table({"text": ["a"], "seen": times}), tmp_path / "log.parquet")
    assert imported_by_export(tmp_path / "log.parquet", tmp_path / "out", "--format", "jsonl") == ["pandas"]
    assert "20.123456789" in exported_rows(tmp_path / "out")[0]["seen"][0]
