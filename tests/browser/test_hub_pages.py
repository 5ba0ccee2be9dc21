"""The app against the stand-in Hub: sizes, addresses, streams, the card's values and cancelling a push."""

import json
import threading

import pytest
from driver import serving
from hub_standin import WRITE_TOKEN, hub  # noqa: F401
from playwright.sync_api import expect

ROWS = "".join(json.dumps({"text": f"Review number {n}.", "label": "ab"[n % 2]}) + "\n" for n in range(12))
CARD = "---\nconfigs:\n- config_name: en\n  data_dir: en\n- config_name: de\n  data_dir: de\n---\n"


@pytest.fixture
def hub_tab(hub, new_tab, tmp_path):  # noqa: F811
    with serving(tmp_path, **hub.env | {"HF_TOKEN": WRITE_TOKEN}) as url:
        yield new_tab(url)


def test_a_vast_dataset_is_streamed_from_its_address(hub, hub_tab):  # noqa: F811
    files = {f"{config}/{split}.jsonl": ROWS for config in ("en", "de") for split in ("train", "test")}
    hub.add("ada/vast", {"README.md": CARD, **files})
    hub.claimed_sizes["de/train.jsonl"] = 45 * 10**12
    tab = hub_tab.path("https://huggingface.co/datasets/ada/vast/viewer/de")
    tab.shows("The download is 45.0 TB, and the disk has", "too little", "a smaller split")
    expect(tab.main.get_by_role("button", name="Download it all")).to_be_disabled()
    hub.claimed_sizes.clear()
    tab.click("Stream it").shows("Review number 0.")
    expect(tab.sidebar).to_contain_text("Configde")
    expect(tab.sidebar).to_contain_text("Streamed splittrain")
    tab.go("Transform").choose("Add a step", "shuffle").click("Apply step").shows("cannot run on a stream")
    expect(tab.main.get_by_role("button", name="Delete")).to_have_count(0)


def push_and_cancel(tab, hub, where):  # noqa: F811
    """Cancel while the Hub holds back its answer to the request that contains `where`."""
    arrived, released = threading.Event(), threading.Event()

    def hold(request):
        if where in request:
            arrived.set()
            released.wait(60)

    hub.before = hold
    tab.main.get_by_role("button", name="Push", exact=True).click()
    assert arrived.wait(60)
    tab.sidebar.get_by_role("button", name="Cancel").click()
    expect(tab.page.get_by_text("Cancelling…").or_(tab.page.get_by_text("was cancelled before"))).to_be_visible()
    released.set()
    return tab.settle()


def test_the_card_and_a_cancelled_push(hub, hub_tab):  # noqa: F811
    tab = hub_tab.path("sample:intents").go("Export").toggle("Include the tokens")
    tab.choose("Licence", "cc-by-2.0").choose("Language", "French (fr)")
    language = tab.page.get_by_role("combobox", name="Language")
    language.click()
    language.fill("cn")
    tab.page.get_by_role("option", name="Add: cn").click()
    language.press("Escape")
    tab.settle().shows("The Hub knows no language 'cn'")

    hub.add("ada/open", {"LICENSE": "Mine"})
    tab.toggle("Push to the Hugging Face Hub").fill("Repository", "ada/open")
    tab.main.get_by_role("button", name="Push", exact=True).click()
    tab.shows("already exists and is public", "tick “Allow it to be public”").fill("Repository", "ada/new")

    push_and_cancel(tab, hub, "preupload").shows("cancelled before its commit")
    assert len(hub.repos["ada/new"].commits) == 1
    push_and_cancel(tab, hub, "/commit/").shows("too late to cancel", "Pushed to", "ada/new is private")
    assert b"language:\n- en\n- fr\nlicense: cc-by-2.0\n" in hub.repos["ada/new"].files["README.md"]
