"""Loading from a Hub that limits, redirects, pages and fails as the real one and its mirrors do."""

import json
import os
import random
import shutil
import subprocess
import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import COMMAND
from hub_helpers import CSVS, REPO, config, parquet, rows, streamed
from hub_standin import READ_TOKEN, end_of_abandoned_calls

from wall_e_core import export_dataset
from wall_e_core.config.load_config import load_cfg
from wall_e_core.errors import HubUnreachable, WallEError, WallEWarning
from wall_e_core.hub_errors import RateLimited
from wall_e_core.pipeline.streaming import preview
from wall_e_core.progress import silent
from wall_e_core.sources import load, stream
from wall_e_core.sources.hub import client, describe, downloads, remote
from wall_e_core.storage.tables import WHOLE

SCALE = 64


def wide_file(chance, *, rows_in_all, rows_in_group):
    """Columns that a reader takes in turns, so that it jumps about in each row group."""
    table = pa.table({name: [chance.randbytes(400) for _ in range(rows_in_all)] for name in "abc"})
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, row_group_size=rows_in_group)
    return table, sink.getvalue().to_pybytes()


@pytest.mark.parametrize("rows_in_group", [100, 1500, 20_000])
def test_a_long_stream_makes_few_requests_and_fetches_nothing_twice(server, monkeypatch, rows_in_group):
    """Pieces and batches are scaled down alike, so that 16 MB stand for a gigabyte."""
    from wall_e_core.sources.readers import limits

    for module, name in [(remote, "PREVIEW_BYTES"), (remote, "SMALL_PIECE"), (remote, "LARGE_PIECE")]:
        monkeypatch.setattr(module, name, getattr(module, name) // SCALE)
    monkeypatch.setattr(limits, "BLOCK_BYTES", limits.BLOCK_BYTES // SCALE)
    table, data = wide_file(random.Random(0), rows_in_all=3300, rows_in_group=rows_in_group)
    server.add(REPO, {f"train-{n}.parquet": data for n in range(4)})
    assert pa.concat_tables(stream(config()).tables()).equals(pa.concat_tables([table] * 4))
    to_the_hub = [request for request in server.requests if "/cdn/" not in request]
    assert len(to_the_hub) < 100 * (4 * len(data) * SCALE / 1e9)
    assert server.bytes_sent < 1.1 * 4 * len(data)


@pytest.mark.parametrize(("name", "delimiter"), [("train.csv", ","), ("train.tsv", "\t")])
def test_a_preview_of_numbers_fetches_little_and_says_that_their_type_may_change(server, name, delimiter):
    ids = [*map(str, range(20_000)), "A-1"]
    lines = [("id", "text"), *((number, "café au lait " * 70) for number in ids)]
    server.add(REPO, {name: "\n".join(map(delimiter.join, lines)).encode()})
    previewed = preview(config(), silent)
    assert server.bytes_sent < 10e6
    assert previewed.splits[WHOLE]["id"][1].as_py() == 1
    assert "from its first rows alone (id)" in " ".join(previewed.reading.notes)
    whole = stream(config())
    assert next(whole.tables())["id"][1].as_py() == "1"
    assert "first rows alone" not in " ".join(whole.reading.notes)


def test_a_preview_says_that_it_has_not_settled_quotes(server):
    lines = ["text\tlabel", '"Yes"\tgood', *[f"{'word ' * 200}\tbad"] * 6000]
    server.add(REPO, {"train.tsv": "\n".join(lines).encode()})
    assert "an export may keep them" in " ".join(preview(config(), silent).reading.notes)
    assert next(stream(config()).tables())["text"][0].as_py() == '"Yes"'


def test_a_preview_that_has_seen_every_row_has_no_doubt_of_types(server):
    server.add(REPO, {"train.csv": b"id,text\n1,one\n2,two\n"})
    assert preview(config(), silent).reading.notes == []


@pytest.mark.parametrize("header", ["RateLimit", "Retry-After"])
def test_a_stream_waits_as_the_hub_asks_and_says_what_helps(server, waits, header):
    server.add(REPO, {"train.parquet": parquet(n=[1, 2])})
    opened = stream(config())
    server.rate_limit(requests=2, seconds=240, on="resolve", header=header)
    with pytest.warns(WallEWarning, match="rate limit.*240 s.*A token raises the limit"):
        assert sum(map(len, opened.tables())) == 2
    assert waits == [241, 241]


def test_a_look_up_waits_only_briefly_and_falls_back_on_a_download(server, waits, monkeypatch):
    server.add(REPO, CSVS)
    server.rate_limit(requests=1, seconds=240)
    with pytest.raises(RateLimited, match=r"^The Hub's rate limit.*240 s.*HF_TOKEN\.$"):
        rows()
    server.rate_limit(requests=1, seconds=2)
    with pytest.warns(WallEWarning, match="rate limit"):
        assert len(rows()) == 2
    assert waits == [3]
    server.rate_limit(requests=9, seconds=240)
    assert "rate limit was reached, so this is the copy" in load(config()).reading.notes[-1]
    monkeypatch.setenv("HF_TOKEN", READ_TOKEN)
    with pytest.raises(RateLimited, match="Your token already"):
        rows("acme/other")


def test_a_stream_outlasts_a_dropped_connection(hub):
    hub.add(REPO, CSVS)
    opened = stream(config())
    faults = ["drop"]
    hub.before = lambda request: setattr(hub, "fault", faults.pop() if faults else None)
    assert sum(map(len, opened.tables())) == 2


def test_a_stream_has_the_notes_of_a_local_one_and_names_its_split(server, tmp_path):
    files = {"train.jsonl": '{"v": 1}\n{"v": "a"}\n', "test.jsonl": '{"v": 2}\n'}
    server.add(REPO, files)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    here, there = stream(config(str(tmp_path))), stream(config())
    assert list(here.tables()) == list(there.tables())
    assert here.reading.notes == there.reading.notes and "mixes numbers and strings" in there.reading.notes[-1]
    assert here.reading.split == there.reading.split == "train"
    assert stream(config(train_split="test")).key != there.key


def test_a_download_that_cannot_fit_is_not_started(server):
    server.add(REPO, CSVS)
    server.claimed_sizes["train.csv"] = 45 * 10**12
    done = subprocess.run([COMMAND, "inspect", REPO, "--json"], capture_output=True, text=True, check=False)
    answer = json.loads(done.stdout)
    assert done.returncode == 2 and "45.0 TB, and the disk has" in answer["error"]
    assert "--stream" in answer["next_step"] and "--split" in answer["next_step"]
    assert not server.fetched()
    assert list(rows(split="test")) == ["test"]


def test_what_datasets_downloads_is_measured_whole(server):
    server.add(REPO, {"train/cat/1.png": "x", "test/cat/2.png": "y"})
    server.claimed_sizes["train/cat/1.png"] = 45 * 10**12
    with pytest.raises(WallEError, match=r"45\.0 TB.*one split"):
        rows(split="test")


def test_the_rows_need_room_too_and_a_large_download_is_announced(server, monkeypatch):
    server.add(REPO, CSVS)
    server.claimed_sizes["train.csv"] = 10**9
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1_500_000_000))
    with pytest.raises(WallEError, match=r"1\.0 GB, and the disk has 1\.5 GB free.*as much room again"):
        rows()
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=10**10))
    with pytest.warns(WallEWarning, match=r"1\.0 GB, and the disk has 10\.0 GB free.*--stream"):
        assert len(rows()) == 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("https://huggingface.co/datasets/acme/pets", {"train": [1], "test": [2]}),
        ("huggingface.co/datasets/acme/pets/", {"train": [1], "test": [2]}),
        ("https://huggingface.co/datasets/acme/pets?library=datasets", {"train": [1], "test": [2]}),
        ("https://huggingface.co/datasets/acme/pets/viewer/default/test?row=3", {"test": [2]}),
        ("https://huggingface.co/datasets/acme/pets/tree/next", {"train": [4]}),
        ("https://huggingface.co/datasets/acme/pets/blob/main/extra/more.csv", {"all": [3]}),
        ("hf://datasets/acme/pets", {"train": [1], "test": [2]}),
        ("hf://datasets/acme/pets@next", {"train": [4]}),
        ("hf://datasets/acme/pets/extra", {"train": [3]}),
        ("hf://datasets/acme/pets/t*.csv", {"all": [2, 1]}),
    ],
)
def test_addresses(server, name, expected):
    server.add(REPO, {"train.csv": "n\n1\n", "test.csv": "n\n2\n", "extra/more.csv": "n\n3\n"})
    server.add(REPO, {"train.csv": "n\n4\n"}, ref="next")
    rows()
    for only_local in (False, True):
        found = rows(name, only_local=only_local)
        assert {split: [row["n"] for row in part] for split, part in found.items()} == expected
    assert describe(name).id == REPO


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("https://huggingface.co/acme/model", "not the address of a dataset"),
        ("https://files.invalid/train.csv", "downloaded first"),
        ("hf://datasets/acme/pets/none.csv", "no file or folder none.csv"),
        ("hf://datasets/acme/none", "^The Hub has no dataset acme/none"),
    ],
)
def test_addresses_that_name_no_rows(server, name, message):
    server.add(REPO, CSVS)
    with pytest.raises(WallEError, match=message):
        rows(name)


def test_an_export_from_an_address_can_be_made_again(server, tmp_path):
    server.add(REPO, CSVS)
    with pytest.warns(WallEWarning, match="Only test.csv is read"):
        export_dataset("hf://datasets/acme/pets/test.csv", tmp_path / "out")
    assert load(load_cfg(tmp_path / "out/recipe.yaml").dataset).splits["all"]["zip"].to_pylist() == ["099"]


def test_a_script_with_an_old_list_of_configs_uses_its_conversion(server):
    server.add(REPO, {"pets.py": "raise SystemExit", "README.md": "---\nconfigs: [en, de]\n---\n"})
    converted = {f"{name}/train/0000.parquet": parquet(word=[name]) for name in ("en", "de")}
    server.add(REPO, converted, ref="refs/convert/parquet")
    assert describe(REPO).configs == ("de", "en")
    assert rows(config="de") == {"train": [{"word": "de"}]}
    assert load(config(config="de")).reading.config == "de"


def test_a_long_listing_stays_on_the_mirror(server, waits):
    from huggingface_hub import HfFileSystem

    server.is_mirror = True
    commit = server.add(REPO, {f"data/train-{n:05}.jsonl": f'{{"n": {n}}}' for n in range(160)})

    def limit_the_second_page(request):
        if sum("/tree/" in earlier for earlier in server.requests) == 3:
            server.rate_limit(requests=1, seconds=100)

    server.before = limit_the_second_page
    with pytest.warns(WallEWarning, match="rate limit"):
        assert [row["n"] for row in streamed()] == list(range(160))
    # Once the client's own file system can do this, it can take the place of our requests.
    with pytest.raises(OSError, match=server.other_url):
        HfFileSystem().open(f"datasets/{REPO}@{commit}/data/train-00159.jsonl").read(1)


@pytest.mark.parametrize("token", ["", READ_TOKEN])
def test_a_mirror_without_error_codes_is_understood(server, monkeypatch, token):
    monkeypatch.setenv("HF_TOKEN", token)
    server.is_mirror = True
    card = "---\nconfigs:\n- config_name: default\n  data_files: [data/a.parquet, data/none/*]\n---\n"
    server.add(REPO, {"README.md": card, "data/a.parquet": parquet(n=[1])})
    server.add("acme/script", {"script.py": ""})
    assert streamed() == rows()["train"] == [{"n": 1}]
    for name, revision, message in [
        ("acme/none", None, "no dataset acme/none"),
        (REPO, "old", "no such revision"),
        ("acme/script", None, "no Parquet conversion"),
    ]:
        with pytest.raises(WallEError, match=message):
            rows(name, revision=revision)


def test_revisions_are_left_out_if_their_listing_stalls(server, monkeypatch):
    monkeypatch.setattr(client, "PATIENCE_SECONDS", 0.5)
    server.add(REPO, CSVS)
    server.fault, server.fault_on = "hang", "/refs"
    assert describe(REPO).revisions == ()


@pytest.mark.parametrize("features", ["[text]", "[{name: n, dtype: wide}]"])
def test_a_card_with_unusable_features_is_reported(server, features):
    server.add(REPO, {"README.md": f"---\ndataset_info:\n  features: {features}\n---", "a.csv": "n\n1\n"})
    for opened in (load(config()), stream(config())):
        assert "class names may be missing" in opened.reading.notes[-1]


def test_progress_through_xet_counts_each_byte_once(xet_hub):
    data = parquet(text=[random.Random(n).randbytes(500) for n in range(2000)])
    commit = xet_hub.add(REPO, {"a.parquet": data, "b.parquet": data + b"x"})
    half_done, shares = threading.Event(), []

    def progress(label, share):
        shares.append(share)
        if share >= 0.49:
            half_done.set()

    xet_hub.before = lambda request: half_done.wait(20) if request.endswith("/b.parquet") else None
    paths = downloads.download(REPO, commit, {"a.parquet": len(data), "b.parquet": len(data) + 1}, progress)
    assert paths["a.parquet"].read_bytes() == data and any("/xorbs/" in request for request in xet_hub.requests)
    assert next(share for share in shares if share >= 0.49) == pytest.approx(0.5, abs=0.01)
    assert shares[-1] == 1


def test_a_failure_of_xet_is_explained(xet_hub):
    xet_hub.add(REPO, {"train.parquet": parquet(n=[1])})
    xet_hub.fault, xet_hub.fault_on = "403", "reconstructions"
    with pytest.raises(HubUnreachable, match=r"train\.parquet.*Xet storage.*HF_HUB_DISABLE_XET=1") as caught:
        rows()
    assert "local file" not in str(caught.value)


def test_cancel_ends_a_transfer_through_xet(xet_hub):
    xet_hub.add(REPO, {"train.parquet": parquet(n=[1])})
    xet_hub.fault, xet_hub.fault_on = "hang", "/xorbs/"

    def cancel(label, share):
        if any("/xorbs/" in request for request in xet_hub.requests):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(config(), cancel)
    assert end_of_abandoned_calls()
    xet_hub.fault = None
    assert rows() == {"train": [{"n": 1}]}


def test_importing_sets_no_variable():
    script = "import os; before = dict(os.environ); import wall_e_core.sources.hub; print(dict(os.environ) == before)"
    environment = {name: value for name, value in os.environ.items() if name != "HF_UPDATE_DOWNLOAD_COUNTS"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "True"


def test_the_command_states_a_large_download_as_a_note(server):
    server.add(REPO, CSVS)
    server.claimed_sizes["train.csv"] = downloads.LARGE_DOWNLOAD + 10**6
    done = subprocess.run([COMMAND, "inspect", REPO], capture_output=True, text=True, check=True)
    assert done.stderr.startswith("Note: acme/pets is large. The download is 501.0 MB, and the disk has")
