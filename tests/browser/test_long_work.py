"""Long work belongs to the server. Here it is long because another process is making the same tokens."""

import contextlib
import shutil
import zipfile

import pytest
from filelock import FileLock
from helpers import BERT, recipe_for, write_jsonl
from planting import labelled
from playwright.sync_api import expect

from wall_e_core.pipeline import Run
from wall_e_core.storage import cache


@pytest.fixture
def held_up(opened, app_folder, tmp_path, monkeypatch):
    """A tab on Explore, and a lock that keeps its tokens from being made until it is released."""
    monkeypatch.setenv("WALL_E_HOME", str(app_folder / "home"))
    source = write_jsonl(tmp_path / "slow.jsonl", labelled())
    key = Run(recipe_for(source, "classification", BERT)).tokens.key
    shutil.rmtree(cache.folder() / key)
    with contextlib.ExitStack() as held:
        held.enter_context(FileLock(cache.folder() / cache.LOCKS / key))
        yield opened("explore", source, preset={"name": "classification", "tokenizer": BERT}), held.close


def visit(tab, title):
    """As `go`, without waiting for the work to end."""
    tab.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    expect(tab.heading).to_have_text(title)


def cancel_button(tab, title):
    return tab.sidebar.locator('[class*="st-key-running-"]', has_text=title).get_by_role("button", name="Cancel")


def test_an_export_survives_a_page_switch_and_a_reload(held_up):
    tab, release = held_up
    visit(tab, "Export")
    tab.button("Export").click()
    tab.in_sight(cancel_button(tab, "Exporting"))
    visit(tab, "Transform")
    tab.shows("There are no steps").page.reload()
    tab.in_sight(cancel_button(tab, "Exporting"))
    release()
    expect(tab.sidebar).to_contain_text("Exporting has finished")
    with tab.page.expect_download() as started:
        tab.sidebar.get_by_role("link", name="Open Export").click()
    assert "dataset_card.json" in zipfile.ZipFile(started.value.path()).namelist()
    tab.settle().reload().in_sight("Wrote 24 of 24 source rows", tab.button("Download as zip"))
    expect(tab.field("Folder")).to_have_value("exports/slow")


def test_a_slow_step_can_be_cancelled_or_discarded_and_says_when_it_is_done(opened, tmp_path):
    gate = tmp_path / "gate"
    code = f"def f(row):\n    import os, time\n    while not os.path.exists({str(gate)!r}): time.sleep(0.1)"
    tab = opened("transform", "sample:intents").choose("Add a step", "python").fill("Code", code)
    tab.button("Apply step").click()
    tab.in_sight("Trying the step…")
    cancel_button(tab, "Trying the step").click()
    expect(tab.sidebar).to_contain_text("Cancelling…")
    gate.touch()
    tab.in_sight("Note: Trying the step was cancelled").settle()

    gate.unlink()
    tab.button("Apply step").click()
    tab.in_sight("Trying the step…").click("Discard").shows("There are no steps")

    tab.choose("Add a step", "python").fill("Code", f"{code}\n    return row").button("Apply step").click()
    tab.in_sight("Trying the step…")
    visit(tab, "Explore")
    gate.touch()
    tab.in_sight(tab.page.get_by_text("Trying the step has finished")).settle()
    assert len(tab.recipe()["steps"]) == 1


def test_cancelled_work_says_so_in_every_tab_that_shares_it(held_up, new_tab):
    tab, release = held_up
    other = new_tab(tab.url)
    other.page.goto(tab.page.url.replace("/explore", "/batches"))
    visit(tab, "Batches")
    tab.in_sight("Tokenizing…")
    other.in_sight("Tokenizing…")
    cancel_button(tab, "Tokenizing").click()
    expect(other.sidebar).to_contain_text("Cancelling…")
    release()
    other.in_sight("Tokenizing was cancelled")
    tab.in_sight("Tokenizing was cancelled").settle()
    expect(tab.sidebar).not_to_contain_text("Dismiss")
    tab.click("Resume").shows("renamed from label")
