"""From a change of setting to the new token view on screen, in a real browser."""

import json
import statistics
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from driver import QUIET, Tab, chromium_path, serving

# Timed inside the page, as the driver's own waiting would count too.
WATCH = """() => {
  const view = document.querySelector(".we-live"), began = performance.now();
  window.drawn = new Promise((done) => new MutationObserver(() =>
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)))).observe(view, { childList: true }));
  document.activeElement.blur();
}"""


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    figures = {}
    with serving(folder) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium_path(), args=QUIET).new_page()
        for tokens in (200, 8000):
            said = "The tide goes out twice a day and leaves\n" * (tokens // 20)
            turns = [{"role": role, "content": said} for role in ("user", "assistant")]
            (source := folder / f"{tokens}.jsonl").write_text(f"{json.dumps({'messages': turns})}\n" * 5)
            tab, seconds = Tab(page, url).path(source).go("Tokenize"), []
            for cut in range(5):
                tab.field("Max length").fill(str(tokens - 10 * cut))
                page.evaluate(WATCH)
                seconds.append(page.evaluate("window.drawn") / 1000)
                tab.settle()
            figures[f"token view of {tokens:,} tokens, redrawn"] = f"{statistics.median(seconds):.2f} s"
    return figures
