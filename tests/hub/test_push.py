"""A push changes only what Wall-E wrote, and says what it changes."""

import json
import shutil
import signal
import threading

import pytest
import yaml
from exporting import export, files_of
from helpers import REPOSITORY, example, recipe_for
from hub_helpers import export as export_tables
from hub_standin import WRITE_TOKEN, end_of_abandoned_calls

from wall_e_core.errors import HubUnreachable, WallEError, WallEWarning
from wall_e_core.export.push import push_folder
from wall_e_core.export.readme import version_1
from wall_e_core.sources.hub import client, uploads


@pytest.fixture
def push(hub, tmp_path):
    """Exports and pushes a recipe. Gives the changes that were announced."""

    def call(recipe=None, **options):
        export(recipe or recipe_for("sample:intents"), tmp_path / "out", format="parquet", overwrite=True)
        seen = []
        push_folder(tmp_path / "out", "ada/data", token=WRITE_TOKEN, review=seen.append, **options)
        return seen[0]

    return call


def test_dropped_rows_are_never_pushed(push, hub, tmp_path):
    recipe = recipe_for("sample:intents").with_step("rows", rows=[2]).edit("export", dropped_rows=True)
    changes = push(recipe)
    assert b"charged twice" in (tmp_path / "out/dropped_rows.jsonl").read_bytes()
    files = hub.repos["ada/data"].files
    assert {*changes.added, ".gitattributes"} == files.keys()
    assert [name for name, content in files.items() if b"charged twice" in content] == []


def test_the_next_push_leaves_nothing_of_the_last(push, hub):
    push(example("classification", tokenizer="trained-on-data").edit("dataset", split_ratios=(0.5, 0.5)))
    repo = hub.repos["ada/data"]
    before = set(repo.files)
    changes = push()
    assert set(changes.deleted) == before - repo.files.keys() >= {"tokenizer/tokenizer.json", "test_case.txt"}
    assert set(changes.replaced) == before & repo.files.keys() - {".gitattributes"}
    assert (changes.added, changes.not_ours) == (("dataset_case.txt",), ())


def test_a_push_of_version_1_is_replaced_with_its_dropped_rows(push, hub, tmp_path):
    old = shutil.copytree(REPOSITORY / "tests/fixtures/v1/parquet", tmp_path / "old")
    hub.add("ada/data", files_of(old), private=True)
    assert {"dropped_rows.jsonl", "tokenizer/tokenizer.json"} <= set(push().deleted)


def test_another_repositorys_files_are_left_alone_unless_told(push, hub):
    theirs = {"dataset/precious.csv": b"a\n1\n", "tokenizer/vocab.txt": b"a", "dropped_rows.jsonl": b"{}"}
    hub.add("ada/data", {"README.md": "Written by hand", "dataset/train-old.parquet": "PAR1", **theirs}, private=True)
    repo = hub.repos["ada/data"]
    with pytest.raises(WallEError, match=r"did not write.*README\.md, dataset/train-old\.parquet.*--replace-files"):
        push()
    assert len(repo.commits) == 1 and not hub.blobs
    assert push(replace_files=True).deleted == ("dataset/train-old.parquet",)
    assert theirs.items() <= repo.files.items()


@pytest.mark.parametrize(("old", "new"), [("## Checks", "Cite us.\n\n## Checks"), ("- wall-e", "- wall-e\n- bikes")])
def test_a_readme_that_was_edited_on_the_hub_stops_the_push(push, hub, old, new):
    push()
    repo = hub.repos["ada/data"]
    repo.commit(repo.files | {"README.md": repo.files["README.md"].decode().replace(old, new)})
    with pytest.raises(WallEError, match=r"since edited: README\.md"):
        push()


@pytest.fixture
def folder(tmp_path):
    return export_tables(tmp_path / "tables", train=[1])


def test_the_push_says_who_can_read_the_result(push, hub):
    assert push().lines()[0] == "ada/data is private."
    hub.repos["ada/data"].private = False
    assert push(allow_public=True).lines()[0] == "ada/data is public: anyone can read it."


@pytest.mark.parametrize("stage", ["Looking up", "Uploading", "Committing"])
def test_cancel_stops_before_the_commit_and_the_next_push_works(hub, folder, stage):
    cancelled = threading.Event()

    def cancel(label, share):
        if label.startswith(stage):
            cancelled.set()
            raise KeyboardInterrupt

    if stage == "Uploading":
        hub.before = lambda request: cancelled.wait(20) if "preupload" in request else None
    with pytest.raises(KeyboardInterrupt):
        push_folder(folder, "ada/data", token=WRITE_TOKEN, progress=cancel)
    assert end_of_abandoned_calls()
    assert not any("/commit/" in request for request in hub.requests)
    assert bool(hub.blobs) == (stage == "Committing")
    push_folder(folder, "ada/data", token=WRITE_TOKEN)
    assert "README.md" in hub.repos["ada/data"].files


def test_an_interrupt_during_the_commit_is_too_late(hub, folder):
    answered = threading.Event()

    def interrupt(request):
        if "/commit/" in request:
            signal.raise_signal(signal.SIGINT)
            answered.wait(20)

    hub.before = interrupt
    with pytest.raises(WallEError, match=r"too late to cancel.*may have landed.*ada/data"):
        push_folder(folder, "ada/data", token=WRITE_TOKEN)
    answered.set()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("validate-yaml", "timed out"),
        ("repos/create", "timed out"),
        ("preupload", "timed out. Nothing was committed"),
        ("/lfs/", "timed out. Nothing was committed"),
        ("/commit/", "not confirmed.*timed out.*may have landed"),
    ],
)
def test_a_stalled_hub_times_out(hub, folder, monkeypatch, where, message):
    def shorten_the_wait(request):
        if where in request:
            monkeypatch.setattr(uploads, "STALL_SECONDS", 0.5)

    monkeypatch.setattr(client, "SLOW_SECONDS", 2)
    monkeypatch.setattr(uploads, "STALL_SECONDS", 3)
    hub.fault, hub.fault_on, hub.before = "hang", where, shorten_the_wait
    with pytest.raises(HubUnreachable, match=message):
        push_folder(folder, "ada/data", token=WRITE_TOKEN)


@pytest.mark.parametrize("where", ["", "repos/create", "validate-yaml", "preupload", "/commit/"])
def test_a_page_of_a_proxy_is_named(hub, folder, where):
    hub.fault, hub.fault_on = "portal", where
    with pytest.raises(HubUnreachable, match="perhaps a proxy"):
        push_folder(folder, "ada/data", token=WRITE_TOKEN)


def test_a_failure_of_xet_commits_nothing(xet_hub, folder):
    with pytest.raises(WallEError, match="Nothing was committed"):
        push_folder(folder, "ada/data", token=WRITE_TOKEN)
    assert any("/v1/" in request for request in xet_hub.requests) and len(xet_hub.repos["ada/data"].commits) == 1


def test_a_card_that_the_hub_refuses_creates_nothing(hub, folder):
    card = folder / "README.md"
    card.write_text(card.read_text().replace("---\n", "---\nlanguage: [cn]\n", 1))
    with pytest.raises(WallEError, match=r"does not accept the card.*cn.*Nothing was created"):
        push_folder(folder, "ada/data", token=WRITE_TOKEN)
    assert not hub.repos


def pushed_front_matter(hub, folder, metadata):
    push_folder(export_tables(folder / "out", metadata, train=[1]), "ada/data", token=WRITE_TOKEN)
    matter = yaml.safe_load(hub.repos["ada/data"].files["README.md"].decode().split("---\n")[1])
    return {key: value for key, value in matter.items() if key.startswith(("language", "license"))}


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"language": "zh-CN"}, {"language": ["zh"], "language_bcp47": ["zh-CN"]}),
        ({"language": ["pt_BR", "pt"]}, {"language": ["pt"], "language_bcp47": ["pt-BR"]}),
        ({"language": "English and French"}, {"language": ["en", "fr"]}),
        ({"language": "EN; Cantonese / eng multilingual"}, {"language": ["en", "yue", "eng", "multilingual"]}),
        ({"license": "cc-by-2.0"}, {"license": "cc-by-2.0"}),
        ({"license": ["MIT", "CC BY 4.0"]}, {"license": ["mit", "cc-by-4.0"]}),
        ({"license": "other", "license_name": "Acme terms"}, {"license": "other", "license_name": "acme-terms"}),
    ],
)
@pytest.mark.filterwarnings("error::wall_e_core.WallEWarning")
def test_languages_and_licences_reach_the_hub(hub, tmp_path, metadata, expected):
    assert pushed_front_matter(hub, tmp_path, metadata) == expected


def test_a_value_that_the_hub_lacks_is_never_dropped_silently(hub, tmp_path):
    metadata = {"language": "cn, en", "license": "Acme (internal)"}
    with pytest.warns(WallEWarning) as caught:
        matter = pushed_front_matter(hub, tmp_path, metadata)
    assert matter == {"language": ["en"], "license": "other", "license_name": "acme-internal"}
    told = [str(each.message) for each in caught if each.category is WallEWarning]
    assert "no language 'cn'" in told[0] and "'Acme (internal)'" in told[1]
    assert set(told) <= set(export(recipe_for("sample:intents").edit("dataset", metadata=metadata), tmp_path / "b"))


def test_a_readme_in_the_first_releases_spelling_is_still_ours(push, hub):
    recipe = recipe_for("sample:intents").edit("dataset", metadata={"language": "zh-CN", "license": "cc-by-2.0"})
    push(recipe)
    repo = hub.repos["ada/data"]
    text = version_1.readme(json.loads(repo.files["dataset_card.json"]))
    now = "language:\n- zh\nlanguage_bcp47:\n- zh-CN\nlicense: cc-by-2.0\n"
    assert now in text
    repo.commit(repo.files | {"README.md": text.replace(now, "license: other\n")})
    assert push(recipe).not_ours == ()
    repo.commit(repo.files | {"README.md": text.replace(now, "license: mit\n")})
    with pytest.raises(WallEError, match="since edited"):
        push(recipe)
