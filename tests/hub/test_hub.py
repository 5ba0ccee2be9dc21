import asyncio
import gzip
import io
import json
import random

import pytest
from hub_helpers import CSVS, REPO, config, export, parquet, rows
from hub_standin import READ_TOKEN, WRITE_TOKEN

from wall_e_core.errors import HubUnreachable, WallEError, WallEWarning
from wall_e_core.export.push import push_folder
from wall_e_core.sources.hub import client, describe, load, stream
from wall_e_core.storage.values import class_names, feature_of, to_rows

TWO_CONFIGS = {
    "README.md": "---\nconfigs:\n- config_name: en\n  data_files: en/*.jsonl\n"
    "- config_name: fr\n  sep: ';'\n  data_files:\n  - split: dev\n    path: fr/a.csv\n---\n",
    "en/a.jsonl": '{"word": "cat"}\n',
    "fr/a.csv": "word;n\nchat, noir;1\n",
}


def test_raw_files_keep_their_values_and_only_one_split_is_fetched(server):
    commit = server.add(REPO, CSVS)
    source = load(config(split="train"))
    assert to_rows(source.splits["train"]) == [{"zip": "007", "text": "NA"}, {"zip": "012", "text": "null"}]
    assert (source.reading.name, source.reading.digest) == (REPO, commit)
    assert server.fetched() == {"train.csv"}
    assert describe(REPO).splits == {"train": 0, "test": len(CSVS["test.csv"])}


@pytest.mark.parametrize(
    "names",
    [
        ["data/train-00000-of-00002.parquet", "data/train-00001-of-00002.parquet", "data/x-00000-of-00001.parquet"],
        ["train/a.parquet", "dev/b.parquet", "train/.hidden/c.parquet"],
        [f"part/{i}.parquet" for i in range(60)],
    ],
)
def test_files_fall_into_the_same_splits_as_with_load_dataset(server, names):
    import datasets

    server.add(REPO, {name: parquet(file=[name]) for name in names})
    assert rows() == {name: split.to_list() for name, split in datasets.load_dataset(REPO).items()}


def test_configs_revisions_and_short_ids(server):
    first = server.add(REPO, TWO_CONFIGS)
    server.add(REPO, TWO_CONFIGS | {"en/a.jsonl": '{"word": "dog"}\n'}, ref="next")
    server.redirects["pets"] = REPO
    info = describe("pets")
    assert (info.id, info.configs, info.config, info.revisions) == (REPO, ("en", "fr"), None, ("main", "next"))
    assert describe(REPO, config="en").download_bytes == len(TWO_CONFIGS["en/a.jsonl"])
    assert server.fetched() == {"README.md"}
    assert rows("pets", config="fr") == {"dev": [{"word": "chat, noir", "n": 1}]}
    assert rows(config="en", revision="next") == {"train": [{"word": "dog"}]}
    assert rows(config="en", revision=first) == {"train": [{"word": "cat"}]}
    for settings, message in [
        ({}, "several configs.*en, fr"),
        ({"config": "de"}, "no config 'de'.*en, fr"),
        ({"config": "fr", "split": "train"}, "no split 'train'.*dev"),
        ({"revision": "old"}, "no such revision"),
    ]:
        with pytest.raises(WallEError, match=message):
            rows(**settings)


def test_a_new_commit_is_read_again(server):
    server.add(REPO, {"a.jsonl": '{"n": 1}'})
    assert rows() == {"train": [{"n": 1}]}
    server.add(REPO, {"a.jsonl": '{"n": 2}'})
    assert rows() == {"train": [{"n": 2}]}


def test_class_names_come_from_the_card(server):
    card = "---\ndataset_info:\n  features:\n  - name: y\n    dtype:\n      class_label:\n        names: [a, b]\n---"
    server.add(REPO, {"README.md": card, "train.parquet": parquet(y=[1, 0])})
    assert class_names(next(stream(config()).tables()).field("y")) == ["a", "b"]
    assert class_names(load(config()).splits["train"].field("y")) == ["a", "b"]


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_an_image_folder_arrives_undecoded(server, kind):
    from PIL import Image

    def streamed():
        return next(stream(config()).tables())

    async def streamed_in_a_notebook():
        return streamed()

    picture = io.BytesIO()
    Image.radial_gradient("L").save(picture, kind, quality=95, compress_level=1)
    server.add(REPO, {f"train/cat/1.{kind}": picture.getvalue(), f"train/dog/2.{kind}": picture.getvalue()})
    for read in (streamed, lambda: asyncio.run(streamed_in_a_notebook()), lambda: load(config()).splits["train"]):
        table = read()
        assert [row["image"]["bytes"] for row in to_rows(table)] == [picture.getvalue()] * 2
        assert feature_of(table.field("image")) == {"_type": "Image"}
        assert class_names(table.field("label")) == ["cat", "dog"]


def test_a_script_is_replaced_by_its_conversion(server):
    server.add(REPO, {"pets.py": "raise SystemExit", "README.md": "Pets"})
    with pytest.raises(WallEError, match=r"script.*no Parquet conversion"):
        rows()
    files = {"plain/partial-train/0000.parquet": parquet(n=[1]), "plain/test/0000.parquet": parquet(n=[2])}
    commit = server.add(REPO, files, ref="refs/convert/parquet")
    assert rows(revision=commit) == rows() == {"train": [{"n": 1}], "test": [{"n": 2}]}
    assert "only the first part of the split train" in load(config()).reading.notes[-1]
    assert "pets.py" not in server.fetched()


@pytest.mark.parametrize("name", ["train.parquet", "train.jsonl.gz"])
def test_a_preview_fetches_a_small_part(server, name):
    chance = random.Random(0)
    texts = [chance.randbytes(500).hex() for _ in range(60_000 if name.endswith("parquet") else 2000)]
    lines = "".join(f'{{"text": "{text}"}}\n' for text in texts[:2000]).encode()
    data = parquet(text=texts) if name.endswith("parquet") else gzip.compress(lines, 1) * 50
    server.add(REPO, {name: data})
    assert to_rows(next(stream(config()).tables()).slice(0, 2)) == [{"text": text} for text in texts[:2]]
    print(f"{server.bytes_sent:,} of {len(data):,} bytes")
    assert server.bytes_sent < 8_000_000 < len(data) / 5


def test_a_stream_reads_train_and_lists_a_bad_line_once(server):
    server.add(REPO, {"train-1.jsonl": '{"n": 1}\n{"n": \n{"n": 2}', "train-2.jsonl": '{"n": 3}', "test.jsonl": "{}"})
    opened = stream(config())
    for _ in range(2):
        assert [row["n"] for table in opened.tables() for row in to_rows(table)] == [1, 2, 3]
    assert [(bad.file, bad.line) for bad in opened.reading.rejected] == [("train-1.jsonl", 2)]
    server.fault = "503"
    with pytest.raises(HubUnreachable):
        list(opened.tables())


@pytest.mark.parametrize("action", [load, stream])
def test_missing_gated_and_private(server, monkeypatch, action, own_home):
    server.add("acme/gated", CSVS, gated=True)
    server.add("acme/private", CSVS, private=True)
    for path, message in [("data/train", "no local file or folder data/train.*no dataset"), ("acme/gated", "gated")]:
        with pytest.raises(WallEError, match=message) as caught:
            action(config(path))
        assert not isinstance(caught.value, HubUnreachable)
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    with pytest.raises(WallEError, match="did not accept your token"):
        action(config("acme/private"))
    monkeypatch.setenv("HF_TOKEN", WRITE_TOKEN)
    assert [action(config(path)).reading.name for path in server.repos] == list(server.repos)
    assert not any(WRITE_TOKEN.encode() in file.read_bytes() for file in own_home.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("fault", "where"),
    [("503", ""), ("hang", ""), ("drop", ""), ("portal", ""), ("503", "resolve"), ("hang", "resolve")],
)
def test_unreachable_is_reported_without_retries(server, monkeypatch, fault, where):
    if fault == "hang":
        monkeypatch.setattr(client, "PATIENCE_SECONDS", 0.5)
    server.add(REPO, CSVS)
    server.fault, server.fault_on = fault, where
    with pytest.raises(HubUnreachable, match=r"^The Hub could not be reached") as caught:
        rows()
    assert ("If you meant a local" in caught.value.next_step) == (where == "")
    assert len(server.requests) <= 3


def test_a_downloaded_dataset_opens_without_the_hub(server):
    server.add("stanfordnlp/imdb", CSVS)
    with pytest.raises(WallEError, match="only_local"):
        rows("imdb", only_local=True)
    assert not server.requests
    expected = rows("imdb")
    server.requests.clear()
    assert rows("imdb", only_local=True) == expected
    assert to_rows(next(stream(config("imdb", only_local=True, split="test")).tables())) == expected["test"]
    assert not server.requests
    server.fault = "503"
    assert rows("stanfordnlp/imdb") == expected
    assert "could not be reached" in load(config("imdb")).reading.notes[-1]


def test_only_local_finds_what_load_dataset_cached(server):
    import datasets

    commit = server.add(REPO, {"train.parquet": parquet(n=[1, 2])})
    datasets.load_dataset(REPO)
    server.requests.clear()
    assert rows(only_local=True) == {"train": [{"n": 1}, {"n": 2}]}
    assert load(config(only_local=True)).reading.digest == commit
    assert not server.requests


def test_a_download_can_be_cancelled(server):
    def cancel(label, share):
        if label.startswith("Downloading"):
            raise KeyboardInterrupt

    server.add(REPO, CSVS)
    with pytest.raises(KeyboardInterrupt):
        load(config(), cancel)
    assert len(rows()["train"]) == 2


def test_a_push_is_private_and_replaces_the_last_in_one_commit(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", WRITE_TOKEN)
    assert push_folder(export(tmp_path / "a", train=[1], test=[2]), "counts") == f"{server.url}/datasets/ada/counts"
    assert rows("ada/counts") == {"train": [{"n": 1}], "test": [{"n": 2}]}
    repo = server.repos["ada/counts"]
    repo.commit(repo.files | {"LICENSE": "mine"})
    before = len(repo.commits)
    with pytest.warns(WallEWarning, match="stays private"):
        push_folder(export(tmp_path / "b", all=[3]), "ada/counts", private=False)
    assert repo.private and len(repo.commits) == before + 1
    assert {"LICENSE", "dataset_case.txt"} <= set(repo.files) and not any("test" in name for name in repo.files)
    assert rows("ada/counts") == {"all": [{"n": 3}]}
    assert load(config("ada/counts")).reading.metadata == {"task": "count"}


@pytest.mark.parametrize("name", ["ada/open", "open"])
def test_a_public_repository_needs_consent(server, tmp_path, name):
    server.add("ada/open", {"LICENSE": "Mine"})
    folder = export(tmp_path / "out", train=[1])
    with pytest.raises(WallEError, match="is public"):
        push_folder(folder, name, token=WRITE_TOKEN)
    assert not server.blobs and len(server.repos["ada/open"].commits) == 1
    push_folder(folder, name, token=WRITE_TOKEN, allow_public=True)
    assert json.loads(server.repos["ada/open"].files["dataset_card.json"])["task"] == "count"


@pytest.mark.parametrize(
    ("name", "token", "fault", "message"),
    [
        ("ada/new", None, None, "needs a Hub token"),
        ("ada/new", READ_TOKEN, None, "permission"),
        ("bob/new", WRITE_TOKEN, None, "permission"),
        ("ada/new", "hf_two\nlines", None, "characters"),
        ("a/b/c", WRITE_TOKEN, None, "not a valid Hub id"),
        ("ada/new", WRITE_TOKEN, "503", "could not be reached"),
    ],
)
def test_a_push_that_cannot_work_says_why(server, tmp_path, name, token, fault, message):
    server.fault = fault
    with pytest.raises(WallEError, match=message) as caught:
        push_folder(export(tmp_path / "out", train=[1]), name, token=token)
    assert "hf_" not in str(caught.value) and not server.repos
