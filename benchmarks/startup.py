"""How long a user waits: for the help, and from the command to the first page drawn in a browser."""

import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import COMMAND, cold, process, under

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from driver import QUIET, chromium_path, free_port

PATIENCE_SECONDS = 60
# Something to press, not only the frame around it.
DRAWN = """() => [...document.querySelectorAll('[data-testid="stMain"] button')]
  .some(b => b.innerText.includes("English to French"))"""


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    """Medians. There is no data to scale."""
    helped = statistics.median(process(folder, COMMAND, "--help").seconds for _ in range(5))
    figures = {"wall-e --help": under(helped, 0.5)}
    browser = chromium_path()
    if not browser:
        return figures | {"First page drawn": "not measured: there is no chromium on PATH"}
    return figures | {"First page drawn": under(statistics.median(_first_page(folder, browser) for _ in range(3)), 3)}


def _first_page(folder: Path, executable: str) -> float:
    """The browser is open already, as a user's is, but has nothing of the app in its cache."""
    from playwright.sync_api import sync_playwright

    port = free_port()
    with sync_playwright() as playwright, cold(folder) as (work, environment):
        page = playwright.chromium.launch(executable_path=executable, args=QUIET).new_page()
        # Let the browser finish its own start.
        time.sleep(2)
        command, start = [COMMAND, "--no-browser", "--port", str(port)], time.perf_counter()
        with subprocess.Popen(command, cwd=work, env=environment, stdout=subprocess.DEVNULL) as server:
            try:
                while not _listening(port):
                    if server.poll() is not None or time.perf_counter() - start > PATIENCE_SECONDS:
                        raise RuntimeError("The app did not start.")
                    time.sleep(0.02)
                page.goto(f"http://127.0.0.1:{port}", wait_until="commit")
                # At every frame: a locator would look less and less often.
                page.wait_for_function(DRAWN, polling="raf", timeout=PATIENCE_SECONDS * 1000)
                return time.perf_counter() - start
            finally:
                server.terminate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
