"""From the click on a page to the first useful thing on it, in a real browser, on a large file."""

import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import data
from benchmarks.measure import under

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from driver import QUIET, Tab, chromium_path, serving

ROWS = (1_000_000, 10_000_000)
WORDS = 8
TARGET_SECONDS = 2
# What counts as useful on each page.
ANSWERS = {
    "Explore": ".we-case",
    "Transform": '[data-testid="stSelectbox"]',
    "Tokenize": ".we-reading",
    "Batches": ".we-picture, .we-reading",
    "Check": ".we-so-far, .we-entry, .we-note.done",
    "Export": ".we-card, button[kind=primary]",
    "Load": ".we-case",
}
# Timed inside the page, as the driver's own waiting would count too.
CLICK_AND_WAIT = """([title, answer]) => new Promise((done) => {
  const links = [...document.querySelectorAll('[data-testid="stSidebarNav"] a')], began = performance.now();
  const main = document.querySelector('[data-testid="stMain"]'), before = new Set(main.querySelectorAll(answer));
  links.find((link) => link.innerText.includes(title)).click();
  const look = () => {
    const isNew = [...main.querySelectorAll(answer)].some((element) => !before.has(element) && element.offsetHeight);
    if (isNew && main.querySelector("h1")?.innerText.includes(title)) done(performance.now() - began);
    else requestAnimationFrame(look);
  };
  look();
})"""


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    """Each page is opened once the file is read, and before the work of any later page has begun."""
    figures = {}
    with serving(folder) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium_path(), args=QUIET).new_page()
        # The tokenizer has been used before.
        Tab(page, url).path("sample:intents").go("Tokenize")
        for rows in (int(count * scale) for count in ROWS):
            source = data.labelled(folder / f"{rows}.jsonl", rows, WORDS)
            tab = Tab(page, url).path(source)
            for title, answer in ANSWERS.items():
                seconds = page.evaluate(CLICK_AND_WAIT, [title, answer]) / 1000
                figures[f"{rows:,} rows, {title}"] = under(seconds, TARGET_SECONDS)
                tab.settle()
            source.unlink()
    return figures
