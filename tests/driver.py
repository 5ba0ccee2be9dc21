"""Starting the app, and driving it in Chromium as a user would."""

import contextlib
import math
import os
import shutil
import socket
import subprocess
import time

import pytest
from helpers import COMMAND
from playwright.sync_api import expect, sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
QUIET += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PATIENCE = int(os.environ.get("WALL_E_TEST_WAIT_MS", 90_000))
expect.set_options(timeout=PATIENCE)


def chromium_path():
    """The headless shell comes first: it draws the same pages for a quarter less processor time."""
    found = map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"))
    return os.environ.get("WALL_E_CHROMIUM") or next(filter(None, found), None)


@contextlib.contextmanager
def browsing():
    """A profile of Chromium, whose pages have a small laptop's size."""
    if not chromium_path():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("No Chromium on PATH. Install it, or set WALL_E_CHROMIUM to a Chrome or Chromium program.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=chromium_path(), args=QUIET)
        yield chromium.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(folder, *arguments, command=COMMAND, **environment):
    """The app, started by its command in `folder`. Gives its URL."""
    port = free_port()
    environment = {**os.environ, "WALL_E_HOME": str(folder / "home"), **environment}
    with (folder / "server.log").open("w") as log:
        line = [command, *map(str, arguments), "--port", str(port), "--no-browser"]
        server = subprocess.Popen(line, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        for _ in range(600):
            assert server.poll() is None, (folder / "server.log").read_text()
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


class Tab:
    def __init__(self, page, url):
        self.page = page
        self.url = url
        self.main = page.get_by_test_id("stMain")
        # The Export page shows a card, which has a title of its own.
        self.heading = self.main.get_by_role("heading", level=1).first
        self.sidebar = page.get_by_test_id("stSidebar")
        self.foreign_requests = []
        page.set_default_timeout(PATIENCE)
        page.on("request", self._watch)
        self._heard = 0
        page.on("websocket", self._listen)

    def _watch(self, request):
        if not request.url.startswith((self.url, "blob:", "data:")) or "bait" in request.url.partition("?")[0]:
            self.foreign_requests.append(request.url)

    def _listen(self, socket):
        socket.on("framesent", lambda _: setattr(self, "_heard", math.inf))
        socket.on("framereceived", lambda _: setattr(self, "_heard", time.monotonic()))

    def settle(self):
        """Wait until the server has answered all that the page sent, and its script and its work have ended."""
        idle = self.page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]')
        self.sidebar.get_by_test_id("stHtml").first.wait_for(state="attached")
        for _ in range(PATIENCE // 100):
            self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done, 100)))")
            working = self.sidebar.get_by_role("button", name="Cancel")
            # The silence is judged last, as the socket's news arrives only while the browser is being asked.
            if idle.count() and not working.count() and time.monotonic() - self._heard > 0.1:
                break
        else:
            raise TimeoutError(f"The page is still busy: {self.sidebar.inner_text()}")
        assert "Unexpected" not in self.main.inner_text(), self.main.inner_text()
        return self

    def open(self, path=""):
        self.page.goto(f"{self.url}/{path}")
        return self.settle()

    def reload(self):
        self.page.reload()
        return self.settle()

    def go(self, title):
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
        expect(self.heading).to_have_text(title)
        return self.settle()

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name).filter(visible=True).first.click()
        return self.settle()

    def toggle(self, label):
        """An expander, checkbox or switch."""
        self.page.get_by_text(label).filter(visible=True).first.click()
        return self.settle()

    def field(self, label):
        return (
            self.page.locator(f'input[aria-label="{label}"], textarea[aria-label="{label}"]').filter(visible=True).first
        )

    def fill(self, label, value):
        self.field(label).fill(str(value))
        self.field(label).blur()
        return self.settle()

    def choose(self, label, option):
        box = self.page.get_by_role("combobox", name=label).filter(visible=True).first
        box.evaluate("element => element.scrollIntoView({block: 'center'})")
        # A scroll that is still under way would close the list.
        self.page.wait_for_timeout(250)
        box.click()
        box.fill(option)
        self.page.get_by_role("option", name=option).first.click()
        return self.settle()

    def sample(self, title):
        return self.open().click(title)

    def path(self, path):
        return self.open().type_source(path)

    def type_source(self, name):
        self.field("Or type a path, a pattern or a Hub id").fill(str(name))
        self.main.get_by_role("button", name="Load", exact=True).click()
        return self.settle()

    def upload(self, path):
        self.page.locator("input[type=file]").set_input_files(path)
        expect(self.sidebar).to_contain_text(path.name)
        return self.settle()

    def shows(self, *texts):
        for text in texts:
            expect(self.main).to_contain_text(text)
        return self

    def in_sight(self, *things):
        """Each text or locator is wholly inside the window, without scrolling."""
        for thing in things:
            locator = self.main.get_by_text(thing) if isinstance(thing, str) else thing
            expect(locator.filter(visible=True).first).to_be_in_viewport(ratio=0.99)
        return self

    def error_in_sight(self, text):
        return self.in_sight(self.page.get_by_role("alert").filter(has_text=text))

    def button(self, name):
        return self.main.get_by_role("button", name=name).filter(visible=True).first

    def downloaded(self, name="Export"):
        """The file that one click gives."""
        with self.page.expect_download() as started:
            self.button(name).click()
        self.settle()
        return started.value.path()
