import json
import secrets
from urllib.parse import parse_qs, urlsplit

import pytest
from driver import Tab, browsing, serving


@pytest.fixture(scope="package")
def browser():
    """One profile for all tests, so that the app's scripts are fetched once."""
    with browsing() as profile:
        yield profile


@pytest.fixture(scope="package")
def app_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("app")


@pytest.fixture(scope="package")
def app_url(browser, app_folder):
    with serving(app_folder, "--allow-code") as url:
        yield url


@pytest.fixture
def new_tab(browser):
    """Opens tabs of one browser. None of them may ask for anything but the app."""
    tabs = []

    def open_tab(url):
        tabs.append(Tab(browser.new_page(), url))
        return tabs[-1]

    yield open_tab
    for tab in tabs:
        tab.page.close()
    browser.clear_cookies()
    assert not [url for tab in tabs for url in tab.foreign_requests]


@pytest.fixture
def tab(new_tab, app_url):
    return new_tab(app_url)


@pytest.fixture
def opened(tab, app_folder):
    """Opens a page on a recipe, as a link does, and gives the tab a way to read the recipe that it holds now."""
    links = app_folder / "home/links"

    def stored():
        name = parse_qs(urlsplit(tab.page.url).query)["r"][0]
        return json.loads((links / f"{name}.json").read_bytes())["recipe"]

    def open_recipe(page, path, **sections):
        recipe = {**sections, "dataset": {"path": str(path), **sections.get("dataset", {})}}
        name = secrets.token_hex(10)
        links.mkdir(parents=True, exist_ok=True)
        (links / f"{name}.json").write_text(json.dumps({"recipe": recipe}))
        tab.recipe = stored
        return tab.open(f"{page}?r={name}")

    return open_recipe
