"""What differs on Windows, simulated: the meaning of `st_ctime`, and files that are in use."""

import os
import shutil
import zipfile
from pathlib import Path

import openpyxl
import psutil
import pytest
from helpers import recipe_for

from wall_e_core.pipeline import Run
from wall_e_core.storage import cache
from wall_e_core.tokens import loading


@pytest.fixture
def ctime_is_creation(monkeypatch):
    real_stat = Path.stat

    class Stat:
        st_ctime = st_ctime_ns = 1

        def __init__(self, real):
            self.real = real

        def __getattr__(self, name):
            return getattr(self.real, name)

    monkeypatch.setattr(Path, "stat", lambda path, **options: Stat(real_stat(path, **options)))


def test_an_edit_of_the_same_size_is_seen_in_a_source(tmp_path, ctime_is_creation):
    path = tmp_path / "a.csv"
    path.write_text("word,n\nold,1\n")
    run = Run(recipe_for(path))
    assert run.rows.table["word"].to_pylist() == ["old"]
    path.write_text("word,n\nnew,1\n")
    assert run.is_stale
    assert Run(recipe_for(path)).rows.table["word"].to_pylist() == ["new"]


def test_an_edit_of_the_same_size_is_seen_in_a_tokenizer(tmp_path, ctime_is_creation):
    loading.save_portably(loading.train(("some text",)), tmp_path)
    assert loading.load(str(tmp_path)).hf.mask_token == "<mask>"
    for file in tmp_path.glob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"<mask>", b"<hide>"))
    assert loading.load(str(tmp_path)).hf.mask_token == "<hide>"


@pytest.mark.parametrize("name", ["a.xlsx", "a.zip"])
def test_a_source_is_not_kept_open(tmp_path, name):
    path = tmp_path / name
    if name == "a.zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.csv", "word,n\ncat,1\n")
    else:
        book = openpyxl.Workbook()
        for row in (["word", "n"], ["cat", 1]):
            book.active.append(row)
        book.save(path)
    run = Run(recipe_for(path))
    assert run.rows.table["word"].to_pylist() == ["cat"] and not run.is_stale
    assert path not in [Path(file.path) for file in psutil.Process().open_files()]


@pytest.mark.parametrize("can_be_renamed", [True, False])
def test_clearing_never_leaves_half_an_entry(monkeypatch, can_be_renamed):
    def build(folder):
        for name in ("free", "mapped"):
            (folder / name).write_text(name)

    def refuse(*args):
        raise PermissionError(13, "The file is being used by another process")

    def remove_all_but_mapped(folder, ignore_errors):
        for file in folder.iterdir():
            if file.name != "mapped":
                file.unlink()

    folder = cache.entry("key", build)
    with monkeypatch.context() as in_use:
        in_use.setattr(shutil, "rmtree", remove_all_but_mapped)
        if not can_be_renamed:
            in_use.setattr(os, "rename", refuse)
        assert cache.clear() == 0
    assert cache.has("key") == folder.exists() == (not can_be_renamed)
    assert (cache.entry("key", build) / "free").read_text() == "free"
    assert cache.clear() > 0 and not cache.entries()
