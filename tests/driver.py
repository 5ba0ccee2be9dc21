"""Starting the app, and driving it in Chromium as a user would."""

import contextlib
import os
import shutil
import socket
import subprocess
import time

from helpers import COMMAND
from playwright.sync_api import expect

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=60_000)


def chromium_path():
    found = (shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome"))
    return os.environ.get("WALL_E_CHROMIUM") or next(filter(None, found), None)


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
        self.sidebar = page.get_by_test_id("stSidebar")
        self.foreign_requests = []
        page.set_default_timeout(60_000)
        page.route(lambda address: not address.startswith(url), self._block)

    def _block(self, route):
        self.foreign_requests.append(route.request.url)
        route.abort()

    def settle(self):
        """Wait until the script has stayed idle for a moment."""
        idle = '[data-testid="stApp"][data-test-script-state="notRunning"]'
        while True:
            self.page.wait_for_timeout(200)
            if self.page.locator(idle).count() and self.sidebar.get_by_test_id("stHtml").count():
                break
            self.page.locator(idle).wait_for()
            self.sidebar.get_by_test_id("stHtml").first.wait_for()
        assert "Unexpected" not in self.main.inner_text(), self.main.inner_text()
        return self

    def open(self, path=""):
        self.page.goto(f"{self.url}/{path}")
        return self.settle()

    def go(self, title):
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
        expect(self.main.get_by_role("heading", level=1)).to_have_text(title)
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
        box.click()
        box.fill(option)
        self.page.get_by_role("option", name=option).first.click()
        return self.settle()

    def sample(self, title):
        return self.open("load").click(title)

    def path(self, path, stream=False):
        self.open("load")
        if stream:
            self.main.get_by_text("Stream", exact=True).click()
        self.click("Path or recipe", "tab")
        self.page.get_by_placeholder("data/train.jsonl").fill(str(path))
        self.main.get_by_role("button", name="Load", exact=True).click()
        return self.settle()

    def upload(self, path):
        self.click("Upload", "tab")
        self.page.locator("input[type=file]").set_input_files(path)
        expect(self.sidebar).to_contain_text(path.name)
        return self.settle()

    def shows(self, *texts):
        for text in texts:
            expect(self.main).to_contain_text(text)
        return self
