"""At 1280x800, each page's answer and each error is inside the window."""

import pytest
from helpers import write_jsonl
from planting import sentence, turns
from playwright.sync_api import expect

CLASSES = 77


def chat_file(folder):
    """Long prompts, so that the first trained token is out of sight unless the view goes to it."""
    rows = []
    for n in range(40):
        prompt = "\n".join(sentence(n * 100 + line) for line in range(40))
        rows.append({"messages": turns(prompt, f"Answer {n}: {sentence(-n)}", sentence(n), sentence(n + 50))})
    return write_jsonl(folder / "chat.jsonl", [*rows, rows[3]])


def class_file(folder):
    rows = [{"text": sentence(n), "intent": f"intent_{n % CLASSES:02}"} for n in range(CLASSES * 4)]
    return write_jsonl(folder / "intents.jsonl", [*rows, rows[3]])


@pytest.mark.parametrize(("make", "task"), [(chat_file, "Chat fine-tuning"), (class_file, "Classification")])
def test_each_page_answers_on_its_first_screen(tab, tmp_path, make, task):
    def part(selector):
        return tab.main.locator(selector)

    tab.open().in_sight("shows what your model will see", tab.field("Or type a path, a pattern or a Hub id"), "Chat")
    tab.type_source(make(tmp_path))
    tab.in_sight(part(".we-figures").filter(has_text=task), "Used as", part(".we-case"), "Repeated rows")
    tab.in_sight(tab.button("Export"))

    tab.go("Explore").in_sight(part(".we-mini"), part("tr.open"), part(".we-case"))
    part("tr[data-pick='open:9']").click()
    tab.in_sight("Row 9").settle().page.keyboard.press("ArrowRight")
    tab.in_sight("Row 10", part("tr.open").filter(has_text="10"), part(".we-case"))

    tab.go("Transform").choose("Add a step", "deduplicate").click("Apply step")
    tab.in_sight(part(".we-entry.open").filter(has_text="rows in →"), "Dropped 1 row", "It repeats row 3")
    tab.click("Undo last change")

    tab.go("Tokenize").in_sight(part(".we-reading"), part(".we-lengths"), tab.main.get_by_test_id("stSlider"))
    tab.in_sight("Tokens lost", "Longer rows are", "Padding")
    if make is chat_file:
        tab.in_sight(part(".we-reading .trained"), "Train on", "Pack rows")

    tab.go("Batches").in_sight(part(".we-picture"), part(".we-fate"), tab.button("Try one step"))
    tab.in_sight(tab.field("Your model's forward()"))
    track = part(".we-track").last
    track.click(position={"x": track.bounding_box()["width"] - 2, "y": 5})
    last = part(".we-grid thead th").last
    expect(last).to_have_text(str(int(track.get_attribute("data-width")) - 1))
    tab.settle().in_sight(last, part(".we-grid tbody").last.get_by_role("button"))

    tab.go("Check").in_sight(part(".we-entry.open"), tab.button("Apply the fix"), "It matches row 3")
    tab.in_sight("The whole row is the fault")
    tab.click("Rows like this one").in_sight("then the most similar")
    tab.go("Export").in_sight(tab.button("Export"), part(".we-card h1"))


@pytest.mark.parametrize("make", [chat_file, class_file])
def test_each_error_is_in_sight_and_loses_nothing(opened, tmp_path, make):
    tab = opened("", make(tmp_path))
    recipe = tab.recipe()
    tab.choose("Split into", "90 / 30").error_in_sight("add up to 1")
    tab.fill("Encoding", "klingon").error_in_sight("klingon")
    tab.toggle("Load other data").type_source("no/such/file.csv").error_in_sight("no/such/file.csv")
    tab.go("Explore").fill("Go to row", 9999).error_in_sight("Row 9999")
    tab.toggle("Regex").fill("Search", "(").error_in_sight("RE2")
    tab.click("SQL", "radio").fill("Query", "SELECT nothing FROM data").click("Run query").error_in_sight("nothing")
    tab.go("Transform").choose("Add a step", "where").fill("Expression", "nope > 1").click("Apply step")
    tab.error_in_sight("nope")
    tab.go("Tokenize").choose("Tokenizer", "./no/tokenizer").error_in_sight("no tokenizer folder")
    tab.fill("Max length", 0).error_in_sight("Max length").in_sight(tab.main.locator(".we-reading"))
    tab.choose("Compare with a second tokenizer", "./nor/this").error_in_sight("./nor/this")
    tab.go("Batches").fill("Batch holding row", 9999).error_in_sight("row 9999")
    (tmp_path / "taken").write_text("Not a folder")
    tab.go("Export").fill("Folder", tmp_path / "taken").click("Export").error_in_sight("taken")
    assert tab.recipe() == recipe
    tab.go("Check").toggle("Check against benchmarks").fill("A path or Hub id on each line", "no/such.csv")
    tab.error_in_sight("no/such.csv").fill("A path or Hub id on each line", "").shows("Repeated rows")


def test_a_source_that_cannot_be_read_says_so_on_a_cold_link(opened, tmp_path):
    (tmp_path / "cut.parquet").write_bytes(b"PAR1" + bytes(50))
    tab = opened("tokenize", tmp_path / "cut.parquet").error_in_sight("cut.parquet is")
    tab.in_sight(tab.sidebar.get_by_text("not read yet")).click("Change how it is read", "link").in_sight("try again")


def test_any_of_many_classes_filters_the_table_and_two_mean_either(opened, tmp_path):
    tab = opened("explore", class_file(tmp_path)).click("intent_03: 5 rows").shows("5 of 309 rows")
    tab.click("and 74 more classes")
    expect(tab.main.locator(".we-whole .we-bar")).to_have_count(CLASSES)
    tab.click("intent_76: 4 rows").shows("9 of 309 rows").in_sight("intent_76")
    tab.click("Remove: intent equals 'intent_03'").shows("4 of 309 rows").click("intent_75: 4 rows")
    tab.click("Drop matching rows").shows("301 of 301 rows")
    tab.go("Transform").shows("Dropped 8 rows").click("Page 2").click("307").in_sight("Row 307, dropped")
    tab.click("Rows like this one").in_sight("A step drops row 307", tab.main.locator("tr.open"))
