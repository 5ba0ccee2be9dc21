"""What can be told of Ray without starting it. tests/compat runs exports on a real one."""

import importlib.util
import logging
import socket

import pytest
from exporting import card_of, export
from helpers import EXAMPLES, example, recipe_for
from sharding import cleaning_reviews

from wall_e_core import export as exports
from wall_e_core.cli import main
from wall_e_core.config.recipe import Recipe
from wall_e_core.errors import WallEError
from wall_e_core.pipeline import Run, cluster

needs_ray = pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="needs the ray extra")


@pytest.fixture
def recipe(tmp_path):
    return cleaning_reviews(tmp_path)


@pytest.mark.parametrize("preset", EXAMPLES)
def test_every_presets_work_can_be_sent_to_a_worker(preset):
    cloudpickle = pytest.importorskip("ray.cloudpickle")
    run = Run(example(preset))
    sent = cloudpickle.loads(cloudpickle.dumps(run.preset.encode))
    assert sent(run.rows.table).data == run.preset.encode(run.rows.table).data


@needs_ray
def test_the_private_names_that_keep_ray_off_the_network_are_still_in_use():
    from ray._private import node, services, worker

    assert "ENABLE_RAY_CLUSTER" in services.get_node_ip_address.__code__.co_names
    assert "start_api_server" in node.Node.start_head_processes.__code__.co_names
    assert "RAY_ENABLE_UV_RUN_RUNTIME_ENV" in worker._maybe_modify_runtime_env.__code__.co_names


def test_rays_loggers_get_their_levels_back():
    logger = logging.getLogger("ray.data")
    level = logger.level
    logger.setLevel(logging.DEBUG)
    with cluster._quiet_ray():
        assert logger.level == logging.CRITICAL
    assert logger.level == logging.DEBUG
    logger.setLevel(level)


@pytest.mark.parametrize("kind", ["deduplicate", "shuffle", "sample", "python"])
def test_a_step_that_cannot_be_distributed_is_refused_before_any_reading(tmp_path, kind):
    with pytest.raises(WallEError, match=rf"Step 1 \({kind}\).*cannot run on Ray"):
        export(recipe_for(tmp_path / "not-read.jsonl").with_step(kind), tmp_path / "out", ray="local")


def test_so_is_such_a_step_of_one_source(tmp_path):
    mix = [{"path": "absent.jsonl"}, {"path": "absent.csv", "steps": [{"kind": "deduplicate"}]}]
    with pytest.raises(WallEError, match=r"Source 2 of the mixture: Step 1 \(deduplicate\).*on Ray"):
        export(Recipe.parse({"dataset": {"mix": mix}}), tmp_path / "out", ray="local")


def test_without_ray_the_error_says_how_to_install_it(tmp_path, recipe, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(WallEError, match=r"ray\[data\]"):
        export(recipe, tmp_path / "out", ray="local")


@needs_ray
def test_a_wrong_address_fails_at_once(tmp_path, recipe):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        with pytest.raises(WallEError, match="No Ray answers"):
            export(recipe, tmp_path / "out", ray=f"127.0.0.1:{port}")
        with pytest.raises(WallEError, match="not the address of a Ray head node"):
            export(recipe, tmp_path / "out", ray=f"ray://127.0.0.1:{port}")


@pytest.mark.parametrize(
    ("words", "address"),
    [
        ("sample:intents out", None),
        ("sample:intents out --ray", "local"),
        ("--ray sample:intents out", "local"),
        ("sample:intents out --ray --overwrite", "local"),
        ("sample:intents out --ray auto", "auto"),
        ("--ray head:6379 sample:intents out", "head:6379"),
    ],
)
def test_the_address_is_optional_on_the_command_line(tmp_path, monkeypatch, words, address):
    given, export_run = [], exports.export_run

    def without_ray(run, out, *, ray, **options):
        given.append(ray)
        return export_run(run, out, **options)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(exports, "export_run", without_ray)
    with pytest.raises(SystemExit, match="0"):
        main(["export", *words.split()])
    assert given == [address] and card_of(tmp_path / "out")["size"] == 32
