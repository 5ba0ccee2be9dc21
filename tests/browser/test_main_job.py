import json
import zipfile

import datasets
from helpers import BERT, hf_tokenizer, write_jsonl
from playwright.sync_api import expect

PAGES = ["Load", "Explore", "Transform", "Tokenize", "Batches", "Check", "Export"]


def download(tab, folder):
    zipfile.ZipFile(tab.downloaded()).extractall(folder)
    return datasets.load_from_disk(folder / "dataset")


def test_from_an_upload_to_a_zip_that_datasets_opens(tab, tmp_path):
    texts = [f"Parcel number {n} arrived {'late' if n % 2 else 'on time'}" for n in range(20)]
    source = tmp_path / "reviews.csv"
    source.write_text("text,label\n" + "".join(f"{text},{('good', 'bad')[n % 2]}\n" for n, text in enumerate(texts)))
    tab.open().upload(source).choose("Split into", "90 / 10").choose("Split by", "position")
    tab.shows("train: 18", "test: 2").go("Explore").shows("18 of 18 rows")
    tab.go("Tokenize").shows("[CLS]Parcel", "Rows cut")
    tab.go("Batches").shows("renamed from label", "torch.int64", "✕ dropped")
    tab.go("Export").fill("Description", "包裹 **reviews**")
    expect(tab.main.locator(".we-card strong")).to_have_text("reviews")
    data = download(tab, tmp_path / "unzipped")
    assert data.num_rows == {"train": 18, "test": 2}
    assert list(data["train"]["input_ids"]) == hf_tokenizer(BERT)(list(data["train"]["text"]))["input_ids"]
    assert json.loads((tmp_path / "unzipped/dataset_card.json").read_bytes())["description"] == "包裹 **reviews**"
    assert tab.downloaded().stat().st_size
    tab.fill("Description", "Parcels").click("Export").shows("holds an earlier export").downloaded(
        "Replace the earlier export"
    )


def test_a_cold_link_to_each_page_offers_data(tab):
    for title in PAGES:
        tab.open(title.lower())
        expect(tab.heading).to_have_text(title)
        tab.shows("English to French")
    query = tab.click("Chinese sentiment").page.url.partition("?")[2]
    expect(tab.open(f"load?{query}").sidebar).to_contain_text("bert-base-multilingual-cased")


def test_search_drop_export(opened, tmp_path):
    tab = opened("explore", "sample:intents").fill("Search", "BIKE")
    expect(tab.main.locator("table mark")).to_have_count(5)
    tab.reload().shows("5 of 32 rows").click("Drop matching rows").shows("27 of 27 rows")
    tab.main.get_by_label("Select row 1", exact=True).click()
    tab.settle().click("Drop 1 selected row")
    tab.click("Edit").fill("New value", "Edited.").click("Save as a step")
    tab.go("Transform").shows("32 rows in → 27 out", "27 rows in → 26 out")
    data = download(tab.go("Load"), tmp_path)
    assert (len(data), data[0]["text"]) == (26, "Edited.")
    assert not any("bike" in text.lower() for text in data["text"])


def test_the_hashing_story(opened):
    tab = opened("transform", "sample:intents").choose("Add a step", "python")
    tab.choose("Start from a built-in example", "unhashable").click("Apply step").shows("connection", "It receives")
    tab.click("Run again").shows("Cache miss")
    tab.click("Edit").choose("Start from a built-in example", "The cure").click("Apply step")
    tab.click("Run again").shows("Cache hit")


def test_steps_can_be_reordered_switched_off_and_undone(opened):
    tab = opened("transform", "sample:intents")
    tab.choose("Add a step", "lowercase").choose("Column", "text").click("Apply step").shows("Before and after")
    tab.choose("Add a step", "sample").fill("Size", 5).click("Apply step").shows("2. Sample 5 rows")
    tab.click("Up").shows("1. Sample 5 rows", "5 rows in → 5 out")
    tab.main.get_by_text("On", exact=True).click()
    tab.settle().shows("32 rows in → 32 out").click("Undo last change").shows("5 rows in → 5 out")


def test_a_bad_line_is_listed_and_a_guess_can_be_overridden(tab, tmp_path):
    (source := tmp_path / "a.csv").write_text("text,label\none two,a\nthree,b,c\nfour five,b\nsix,a\n")
    tab.path(source).shows("Lines set aside (1)", "three,b,c")
    tab.shows("Rows3").choose("First row names the columns", "no").shows("Rows4")


def test_two_tabs_do_not_share_their_work(tab, new_tab, tmp_path):
    tab.open().upload(write_jsonl(tmp_path / "private.jsonl", [{"text": "Only mine."}, {"text": "Mine too."}]))
    other = new_tab(tab.url).open()
    expect(other.sidebar).to_contain_text("No data is loaded")
    other.open(tab.page.url.removeprefix(f"{tab.url}/")).choose("Split into", "90 / 10")
    tab.reload().shows("Splitsnone")


def test_data_stays_text_on_every_page(tab, tmp_path):
    """The `new_tab` fixture fails if the browser asks for any of these images."""
    bait = "![x](/bait-a.png) <img src=/bait-b.png> **bold** <s>"
    name, label = f"text {bait}", "<s>*a*' OR 1"
    rows = [{name: f"{bait} number {n % 11}", "label": (label, "![](/bait-c.png)")[n % 2]} for n in range(12)]
    tab.path(write_jsonl(tmp_path / "**a**.jsonl", rows)).shows(bait)
    for title in PAGES[1:]:
        tab.go(title)
        if title == "Explore":
            expect(tab.main.locator(".we-bar").get_by_text(label)).to_have_count(1)
        if title == "Transform":
            tab.choose("Add a step", "strip").choose("Column", "text").click("Apply step").shows(f"Strip {name}")
        if title == "Check":
            tab.shows(bait)
        if title == "Export":
            tab.fill("Description", "![x](/bait-d.png) <img src=/bait-e.png>").shows("<img src=/bait-e.png>")
        expect(tab.main.locator("img, s, em:text-is('a'), strong:text('bold')")).to_have_count(0)
