"""The server's own guards, the Hub pickers, and the whole path without a network."""

import http.client
import json
from urllib.parse import urlsplit

import psutil
import pytest
from driver import serving
from helpers import write_jsonl
from hub_standin import WRITE_TOKEN, hub  # noqa: F401
from playwright.sync_api import expect

TOKEN = "a-long-enough-token"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGVzdGluZyB3YWxsLWUgIQ==",
}


def status(url, path="/", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


def test_by_default_only_this_machine_and_this_site_are_answered(app_url):
    sockets = [each for child in psutil.Process().children() for each in child.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN" and s.laddr.port == urlsplit(app_url).port} == {
        "127.0.0.1"
    }
    assert (status(app_url), status(app_url, "/_stcore/stream", **UPGRADE)) == (200, 101)
    assert status(app_url, Host="rebound.example") == 403
    assert status(app_url, "/_stcore/stream", Origin="http://other.example", **UPGRADE) == 403


def test_a_token_guards_every_route_and_a_root_confines_paths(new_tab, tmp_path):
    (root := tmp_path / "root").mkdir()
    outside = write_jsonl(tmp_path / "outside.jsonl", [{"text": "Not for visitors."}])
    write_jsonl(root / "inside.jsonl", [{"text": "For visitors."}])
    (root / "link.jsonl").symlink_to(outside)
    (root / "recipe.yaml").write_text(json.dumps({"dataset": {"path": str(outside)}}))
    with serving(tmp_path, "--token", TOKEN, "--root", root) as url:
        assert [status(url, path) for path in ("/", "/?token=wrong", "/media/x", "/_stcore/upload_file/x")] == [401] * 4
        assert status(url, "/_stcore/stream", **UPGRADE) == 403
        tab = new_tab(url).open(f"?token={TOKEN}")
        assert TOKEN not in tab.page.url
        for path in ("link.jsonl", "recipe.yaml", "../*.jsonl"):
            expect(tab.path(path).main.get_by_role("alert")).to_contain_text("outside the folder")
        tab.path("inside.jsonl").shows("For visitors.").go("Export")
        tab.fill("Folder", "../out").click("Export").shows("outside the folder")
        tab.fill("Folder", "out").downloaded()
        tab.go("Transform").choose("Add a step", "python").fill("Code", "def f(row): ...").click("Apply step")
        tab.error_in_sight("--allow-code")
    assert (root / "out/dataset_card.json").exists()
    assert not (tmp_path / "out").exists()


@pytest.fixture
def hub_tab(hub, new_tab, tmp_path):  # noqa: F811
    with serving(tmp_path, **hub.env | {"HF_TOKEN": WRITE_TOKEN}) as url:
        yield new_tab(url)


def test_load_from_the_hub_push_to_it_and_carry_on_offline(hub, hub_tab):  # noqa: F811
    rows = "".join(json.dumps({"text": f"Review number {n}.", "label": "ab"[n % 2]}) + "\n" for n in range(12))
    hub.add("ada/reviews", {"train.jsonl": rows.encode(), "test.jsonl": rows.splitlines()[0].encode()})
    tab = hub_tab.path("ada/nothing").shows("Error:").type_source("ada/reviews").shows("The download is")
    tab.choose("Split to load", "train").click("Load from the Hub").shows("Review number 4.")
    # This Hub has no tokenizers.
    tab.go("Export").toggle("Include the tokens")
    tab.toggle("Push to the Hugging Face Hub").fill("Repository", "ada/cleaned").click("Push").shows("Pushed to")
    repo = hub.repos["ada/cleaned"]
    assert repo.private
    repo.commit(repo.files | {"README.md": "Mine"})
    tab.main.get_by_role("button", name="Push", exact=True).click()
    tab.shows("Nothing is uploaded yet", "The push replaces: README.md", "has since edited: README.md")
    assert repo.files["README.md"] == b"Mine"
    tab.click("Make these changes").shows("Pushed to")
    assert repo.files["README.md"] != b"Mine"

    hub.fault = "503"
    tab.go("Tokenize").shows("could not be reached").click("Train a small tokenizer").shows("fit no pretrained model")
    tab.go("Batches").shows("renamed from label").go("Export").click("Export").shows("Wrote")
