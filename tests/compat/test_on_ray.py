"""Exports on a real Ray, which is bound to loopback and started once."""

import ipaddress
import os
import secrets
import subprocess

import psutil
import pytest
from exporting import card_of, export, lines_of, rows_of, streamed
from helpers import CHAT, COMMAND, GPT2, recipe_for, write_jsonl
from lookalikes import rows_like
from sharding import cleaning_reviews, small_shards  # noqa: F401

from wall_e_core.config.load_config import to_yaml
from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run, cluster
from wall_e_core.storage import cache
from wall_e_core.storage.shard_result import ShardResult
from wall_e_core.tokens.engines import EngineMismatch

pytest.importorskip("ray", reason="needs the ray extra")


@pytest.fixture(scope="module")
def before_ray():
    """Processes that other tests left running, which may talk to the Hub."""
    return set(psutil.Process().children(recursive=True))


@pytest.fixture(scope="module")
def on_ray(before_ray):
    with pytest.MonkeyPatch.context() as patch:
        # Otherwise Ray would keep a token in the user's home.
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(16))
        with cluster.connected("local") as executor:
            yield executor


@pytest.fixture
def recipe(tmp_path):
    return cleaning_reviews(tmp_path)


def assert_as_local(recipe, out):
    cache.clear()
    export(recipe, local := out.with_name("local"))
    assert rows_of(out) == rows_of(local)
    assert card_of(out) == card_of(local)
    assert lines_of(out / "dropped_rows.jsonl") == lines_of(local / "dropped_rows.jsonl")


@pytest.mark.parametrize("as_stream", [False, True])
def test_rows_splits_and_card_are_those_of_a_local_run(tmp_path, recipe, on_ray, as_stream, monkeypatch):
    recipe = recipe.edit("preset", name="classification", tokenizer=GPT2, max_length=6)
    recipe = recipe.edit("dataset", split_ratios=(0.8, 0.2))
    recipe = streamed(recipe) if as_stream else recipe.edit("dataset", stratify="label")
    with monkeypatch.context() as patch:
        patch.setattr(ShardResult, "write", lambda *_: pytest.fail("A job ran outside Ray."))
        export(recipe, tmp_path / "out", ray="local")
    assert_as_local(recipe, tmp_path / "out")


def test_a_mixture_with_its_sources_steps_redaction_and_packing(tmp_path, on_ray, monkeypatch):
    rows = [{"instruction": f"Write to ada{n % 9}@lovelace.org", "output": f"Sent, number {n}."} for n in range(30)]
    mails = {"path": str(write_jsonl(tmp_path / "a.jsonl", rows)), "weight": 1.5, "steps": [{"kind": "redact"}]}
    dataset = {"mix": [mails, {"path": "sample:chat"}], "split_ratios": [0.8, 0.2], "split_by": "content"}
    preset = {"name": "sft", "tokenizer": CHAT, "pack": True, "max_length": 256}
    recipe = Recipe.parse({"dataset": dataset, "preset": preset, "export": {"dropped_rows": True}})
    with monkeypatch.context() as patch:
        patch.setattr(ShardResult, "write", lambda *_: pytest.fail("A job ran outside Ray."))
        export(recipe, tmp_path / "out", ray="local")
    assert_as_local(recipe, tmp_path / "out")


@pytest.mark.parametrize(
    "layout",
    [
        "messages:turns as text, label:bool",
        "prompt:request, answer:count",
        "query:text, pos:four, neg:passages",
        "text:long, spans:spans",
    ],
)
def test_other_trainers_and_layouts_give_the_same_on_ray_and_as_a_stream(tmp_path, layout, on_ray):
    recipe = recipe_for(write_jsonl(tmp_path / "in.jsonl", rows_like(layout, count=60)), "auto", CHAT)
    export(streamed(recipe), tmp_path / "stream", ray="local")
    export(recipe, tmp_path / "map", format="parquet")
    assert len(rows_of(tmp_path / "map")["all"]) == 60
    assert rows_of(tmp_path / "stream") == rows_of(tmp_path / "map")


def test_the_command_joins_a_running_ray_by_its_address(tmp_path, recipe, on_ray):
    import ray

    (tmp_path / "recipe.yaml").write_text(to_yaml(recipe), encoding="utf-8")
    address, jobs = ray.get_runtime_context().gcs_address, len(ray._private.state.jobs())
    command = [COMMAND, "export", tmp_path / "recipe.yaml", tmp_path / "out", "--ray", address]
    # Otherwise Ray would swap the loopback address for this machine's outside one.
    subprocess.run(command, check=True, env=os.environ | cluster.PRIVATE_ENVIRONMENT)
    assert len(ray._private.state.jobs()) == jobs + 1
    assert_as_local(recipe, tmp_path / "out")


def sabotaged(executor, act):
    """`act` is called on the worker, before it starts on the second shard."""

    def execute(work, jobs):
        def acting(table, start):
            if start == 50:
                act()
            return work(table, start)

        return executor(acting, jobs)

    return {"executor": execute}


def test_a_worker_that_dies_costs_no_row(tmp_path, recipe, on_ray):
    died = tmp_path / "died"

    def die_once():
        if not died.exists():
            died.write_text(str(os.getpid()))
            os._exit(1)

    export(recipe, tmp_path / "out", run=sabotaged(on_ray, die_once))
    assert int(died.read_text()) != os.getpid()
    assert_as_local(recipe, tmp_path / "out")


def test_a_shard_that_kills_every_worker_ends_the_run(tmp_path, recipe, on_ray, monkeypatch):
    monkeypatch.setattr(cluster, "ATTEMPTS", 1)
    with pytest.raises(WallEError, match="died on the same shard"):
        export(recipe, tmp_path / "out", run=sabotaged(on_ray, lambda: os._exit(1)))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("raised", "caught", "text"),
    [
        (WallEError("Wrong.", "Do this."), WallEError, r"Step 1 \(lowercase\): Wrong. Do this."),
        (EngineMismatch("Other ids."), EngineMismatch, "Other ids"),
        (OSError(28, "No space"), WallEError, "no room left"),
        (KeyError("surprise"), WallEError, "A Ray worker failed.*surprise"),
    ],
)
def test_errors_on_a_worker_arrive_as_they_would_locally(recipe, on_ray, raised, caught, text):
    def fail():
        raise raised

    with pytest.raises(caught, match=text):
        Run(recipe, **sabotaged(on_ray, fail)).after(1)


def test_ray_stays_on_loopback_and_runs_no_usage_server(on_ray, before_ray):
    processes = set(psutil.Process().children(recursive=True)) - before_ray
    commands, addresses = "", set()
    for process in processes:
        try:
            commands += " ".join(process.cmdline()) + "\n"
            addresses |= {end.ip for each in process.net_connections() for end in (each.laddr, each.raddr) if end}
        except psutil.NoSuchProcess:
            continue
    assert "raylet" in commands and "dashboard.py" not in commands
    assert addresses and all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in addresses)


def test_a_private_ray_leaves_the_environment_and_rays_settings_as_they_were(on_ray):
    from ray._private import node, ray_constants

    assert not set(cluster.PRIVATE_ENVIRONMENT) & set(os.environ)
    assert ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV
    assert node.Node.start_api_server.__name__ == "start_api_server"


def test_ray_data_gathers_no_statistics(on_ray):
    from ray.data._internal.usage import collector

    assert collector.usage_collection_disabled()
