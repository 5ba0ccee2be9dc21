"""Nothing half-written passes for whole, an earlier export survives, and the next run works."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import pytest
from exporting import FORMATS, Interrupted, card_of, export, files_of, hash_of, reviews, rows_of
from helpers import COMMAND, GPT2, recipe_for, write_jsonl

from wall_e_core.cli import main
from wall_e_core.errors import WallEError
from wall_e_core.export.contents import write
from wall_e_core.export.folder import AlreadyExported
from wall_e_core.export.save import run_contents
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.stage import in_process
from wall_e_core.progress import silent
from wall_e_core.storage import cache, tables

ROWS = list(reviews(400))
LOWERED = [row | {"text": row["text"].lower()} for row in ROWS]
KILLED = """
import os, signal, sys
from wall_e_core.api import as_recipe
from wall_e_core.export import export_run
from wall_e_core.pipeline import Run
from wall_e_core.storage import tables

tables.SHARD_ROWS = 50
source, out, moment = sys.argv[1:]

def progress(label, share):
    if moment in label.lower() and (share or 0) >= 0.5:
        os.kill(os.getpid(), signal.SIGKILL)

export_run(Run(as_recipe(source).with_step("lowercase", column="text"), progress=progress), out, overwrite=True)
"""


@pytest.fixture
def source(tmp_path):
    return write_jsonl(tmp_path / "in.jsonl", ROWS)


@pytest.fixture
def recipe(source):
    return recipe_for(source).with_step("lowercase", column="text")


@pytest.fixture
def earlier(tmp_path):
    export(recipe_for("sample:intents"), tmp_path / "out")
    return files_of(tmp_path / "out")


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def assert_next_run_works(recipe, tmp_path):
    export(recipe, tmp_path / "out", overwrite=True)
    assert rows_of(tmp_path / "out")["all"] == LOWERED
    assert names_in(tmp_path) == ["in.jsonl", "out"]


@pytest.mark.parametrize("moment", ["lower-case", "writing"])
def test_killed(tmp_path, source, recipe, earlier, moment, monkeypatch):
    killed = subprocess.run([sys.executable, "-c", KILLED, source, tmp_path / "out", moment])
    assert killed.returncode == -signal.SIGKILL
    assert files_of(tmp_path / "out") == earlier
    monkeypatch.setattr(tables, "SHARD_ROWS", 50)
    assert_next_run_works(recipe, tmp_path)


def test_killed_between_the_two_renames(tmp_path, recipe, earlier):
    (tmp_path / "out").rename(tmp_path / ".out.previous")
    with pytest.raises(AlreadyExported):
        export(recipe, tmp_path / "out")
    assert files_of(tmp_path / "out") == earlier
    assert_next_run_works(recipe, tmp_path)


def test_an_interrupted_stage_resumes_from_its_whole_shards(tmp_path, source, monkeypatch):
    monkeypatch.setattr(tables, "SHARD_ROWS", 50)
    recipe, given = recipe_for(source, "classification", GPT2), []

    def interrupt(label, share):
        if label == "Tokenizing" and share >= 0.5:
            raise Interrupted

    def counting(work, jobs):
        given.extend(job.start for job in jobs)
        return in_process(work, jobs)

    with pytest.raises(Interrupted):
        export(recipe, tmp_path / "out", run={"progress": interrupt})
    (cut,) = cache.folder().glob("*.partial/*050.data.arrow")
    cut.write_bytes(cut.read_bytes()[:-8])
    export(recipe, tmp_path / "out", run={"executor": counting})
    assert given == [50, 200, 250, 300, 350]
    cache.clear()
    export(recipe, tmp_path / "fresh")
    assert card_of(tmp_path / "out") == card_of(tmp_path / "fresh")


@contextlib.contextmanager
def disk_full_after(size):
    """The kernel refuses to let any file grow further."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_while_exporting(tmp_path, recipe, earlier, format):
    _ = Run(recipe).rows
    with pytest.raises(WallEError, match=f"no room left to write in {tmp_path}"), disk_full_after(2000):
        export(recipe, tmp_path / "out", overwrite=True, format=format)
    assert files_of(tmp_path / "out") == earlier and names_in(tmp_path) == ["in.jsonl", "out"]
    assert_next_run_works(recipe, tmp_path)


@pytest.mark.parametrize("cached_steps", [None, 0])
def test_a_full_disk_while_caching(tmp_path, recipe, cached_steps):
    if cached_steps is not None:
        Run(recipe).after(cached_steps)
    with pytest.raises(WallEError, match="no room left"), disk_full_after(2000):
        export(recipe, tmp_path / "out")
    assert_next_run_works(recipe, tmp_path)


def test_a_full_disk_under_a_scratch_array():
    with pytest.raises(WallEError, match="no room left"), disk_full_after(2000):
        tables.scratch_array(1 << 20)


def test_an_unwritable_folder(tmp_path, recipe):
    contents, user = run_contents(Run(recipe)), os.geteuid()
    write(contents, tmp_path / "warm", overwrite=False, progress=silent)
    (tmp_path / "locked").mkdir(0o555)
    # Root may write anywhere, so it stands in for another user.
    os.seteuid(user or 65534)
    try:
        with pytest.raises(WallEError, match=r"Could not write in .*locked: Permission denied"):
            write(contents, tmp_path / "locked/out", overwrite=False, progress=silent)
    finally:
        os.seteuid(user)
    assert names_in(tmp_path / "locked") == []


def test_a_file_where_a_folder_should_be(tmp_path, source, recipe, monkeypatch):
    with pytest.raises(WallEError, match="Could not write in"):
        export(recipe, source / "out")
    monkeypatch.setenv("WALL_E_HOME", str(source))
    with pytest.raises(WallEError, match="WALL_E_HOME"):
        export(recipe, tmp_path / "out")


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(file.read_bytes()[:100]),
        lambda file: file.write_bytes(bytes(file.stat().st_size)),
        lambda file: file.unlink(),
        lambda file: (file.parent / cache.MANIFEST).write_text("{"),
    ],
    ids=["cut short", "zeroed", "missing", "manifest"],
)
def test_a_corrupt_cache_entry_is_made_again(tmp_path, recipe, damage):
    _ = Run(recipe).rows
    # File times move in ticks.
    time.sleep(0.02)
    for file in list(cache.folder().glob("*/*.arrow")):
        damage(file)
    assert_next_run_works(recipe, tmp_path)


def test_two_processes_on_one_recipe(tmp_path, source):
    command = [COMMAND, "export", source, tmp_path / "out", "--split-ratios", "0.5,0.5", "--overwrite", "--json"]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    results = [json.loads(each.communicate()[0]) for each in both]
    assert [result["card"]["provenance"]["content_hash"] for result in results] == [hash_of(tmp_path / "out")] * 2
    assert sorted(row["id"] for rows in rows_of(tmp_path / "out").values() for row in rows) == list(range(400))
    assert names_in(tmp_path) == ["in.jsonl", "out"]


def test_an_export_never_replaces_its_source(tmp_path, earlier):
    (tmp_path / "link").symlink_to(tmp_path / "out")
    for path, out in [("out", "out"), ("link", "out"), ("out", "link"), ("out/dataset", "out")]:
        with pytest.raises(WallEError, match="holds the source"):
            export(recipe_for(tmp_path / path), tmp_path / out, overwrite=True)
    assert files_of(tmp_path / "out") == earlier


def test_an_export_never_replaces_anything_else(tmp_path, source, recipe, earlier):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/dataset_card.json").write_text("{}")
    for out in (tmp_path / "mine", source, tmp_path):
        with pytest.raises(WallEError, match="is not a Wall-E export"):
            export(recipe, out, overwrite=True)
    with pytest.raises(AlreadyExported):
        export(recipe, tmp_path / "out")
    for added in ("notes.txt", "dataset/notes.txt"):
        (tmp_path / "out" / added).write_text("mine")
        with pytest.raises(WallEError, match=r"notes\.txt, which would be lost"):
            export(recipe, tmp_path / "out", overwrite=True)
        (tmp_path / "out" / added).unlink()
    assert files_of(tmp_path / "out") == earlier


def fill(key, age):
    folder = cache.entry(key, lambda folder: (folder / "data").write_bytes(bytes(1000)))
    os.utime(folder, (time.time() - age,) * 2)


def test_the_cache_sheds_what_was_unused_for_longest_but_nothing_in_use(monkeypatch):
    for key, age in {"old": 9000, "older": 9999, "recent": 5000}.items():
        fill(key, age)
    monkeypatch.setenv("WALL_E_CACHE_GB", "0.0000025")
    fill("new", 0)
    assert [path.name for *_, path in cache.entries()] == ["recent", "new"]
    monkeypatch.setenv("WALL_E_CACHE_GB", "0")
    fill("newer", 0)
    assert {path.name for *_, path in cache.entries()} == {"new", "newer"}
    monkeypatch.setenv("WALL_E_CACHE_GB", "lots")
    with pytest.raises(WallEError, match="number of gigabytes"):
        cache.limit()


def test_small_entries_set_off_one_look_at_the_whole_cache_in_ten_minutes(monkeypatch):
    looks = Mock(wraps=cache.entries)
    monkeypatch.setattr(cache, "entries", looks)
    for key in "abc":
        fill(key, 0)
    assert looks.call_count == 1
    os.utime(cache.folder() / cache.TRIMMED, (time.time() - 601,) * 2)
    for key in "def":
        fill(key, 0)
    assert looks.call_count == 2


def test_clearing_spares_an_entry_that_is_being_written():
    def build(folder):
        (folder / "data").write_text("x")
        cache.clear()

    assert (cache.entry("busy", build) / "data").read_text() == "x"


@pytest.mark.parametrize("package", ["layouts", "sources", "presets"])
def test_an_upgrade_of_the_code_that_reads_rows_changes_every_key(package, monkeypatch):
    before, read = cache.fingerprint("rows"), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda file: b"edited" if file.parent.name == package else read(file))
    monkeypatch.setattr(cache, "code_version", cache.code_version.__wrapped__)
    assert cache.fingerprint("rows") != before


def test_the_cache_command(capsys):
    def answer(*options):
        with pytest.raises(SystemExit, match="0"):
            main(["cache", "--json", *options])
        return json.loads(capsys.readouterr().out)

    fill("one", 0)
    assert answer().items() >= {"entries": 1, "bytes": 1000, "freed": 0}.items()
    assert answer("--clear").items() >= {"entries": 0, "bytes": 0, "freed": 1000}.items()
