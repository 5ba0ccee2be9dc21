"""An executor that runs a stage's jobs on Ray Data. Shards travel as files, which every worker must reach."""

import contextlib
import importlib.util
import logging
import os
import pickle
import re
import socket
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from wall_e_core.errors import WallEError, first_line
from wall_e_core.pipeline.stage import Executor, ShardJob, Work
from wall_e_core.storage.table_folder import Part
from wall_e_core.storage.tables import open_table, write_table
from wall_e_core.tokens.engines import EngineMismatch

LOCAL = "local"
# Ray Data itself would try for ever a shard that kills every worker.
ATTEMPTS = 4
WAIT_SECONDS = 5
MAX_PORT = 65535
LOGGERS = {"ray": logging.ERROR, "ray.data": logging.CRITICAL}
# For the processes of a private Ray, which take their settings from the environment that they start in.
PRIVATE_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name, this keeps Ray on loopback on every platform, and stops it from looking for an outside address.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# The same for this process, in which Ray reads them only on import.
PRIVATE_CONSTANTS = ("ENABLE_RAY_CLUSTER", "RAY_ENABLE_UV_RUN_RUNTIME_ENV")


@contextlib.contextmanager
def connected(address: str) -> Iterator[Executor]:
    """`address` is `local` for a private Ray on this machine, `auto` for a running one, or a head node's host:port."""
    if importlib.util.find_spec("ray") is None:
        raise WallEError("Ray is not installed.", "Install it with: pip install 'ray[data]'")
    if address not in (LOCAL, "auto"):
        _check_answers(address)
    import ray.data

    if ray.is_initialized():
        # The caller's own connection is theirs to configure and to end.
        yield on_ray
        return
    with _quiet_ray():
        try:
            _connect(address)
            yield on_ray
        finally:
            ray.shutdown()


@contextlib.contextmanager
def _quiet_ray() -> Iterator[None]:
    """Ray's own loggers say little, and it gathers no statistics, for as long as the connection is ours."""
    with contextlib.ExitStack() as restoring:
        # For them, Ray Data would ask whatever listens on Prometheus's port.
        restoring.enter_context(mock.patch.dict(os.environ, RAY_DATA_USAGE_DISABLED="1"))
        for name, level in LOGGERS.items():
            logger = logging.getLogger(name)
            restoring.callback(logger.setLevel, logger.level)
            logger.setLevel(level)
        yield


def _check_answers(address: str) -> None:
    """Ray itself would keep trying for minutes."""
    found = re.fullmatch(r"\[?([\w.:-]+)]?:(\d{1,5})", address)
    if not found or int(found[2]) > MAX_PORT:
        raise WallEError(
            f"{address} is not the address of a Ray head node.",
            "Give HOST:PORT or auto. Ray Data does not work through a ray:// client.",
        )
    try:
        socket.create_connection((found[1], int(found[2])), WAIT_SECONDS).close()
    except OSError as error:
        raise WallEError(f"No Ray answers at {address}: {first_line(error)}.", "Check the address.") from None


def _connect(address: str) -> None:
    import ray

    try:
        if address != LOCAL:
            ray.init(address, configure_logging=False, log_to_driver=False)
            return
        with _private_start():
            ray.init(
                LOCAL,
                include_dashboard=False,
                num_gpus=0,
                # Looking for TPUs would ask the cloud metadata addresses.
                resources={"TPU": 0},
                configure_logging=False,
                log_to_driver=False,
            )
    except (OSError, RuntimeError, ValueError) as error:
        raise WallEError(f"Could not start Ray ({address}): {first_line(error)}", "Or leave out --ray.") from error


@contextlib.contextmanager
def _private_start() -> Iterator[None]:
    """Keeps a Ray that starts in this block off the network. All is as it was once Ray has started.

    Ray has no public setting for this, so its version is capped, and a name that has moved raises here.
    """
    from ray._private import node, ray_constants

    with (
        mock.patch.dict(os.environ, PRIVATE_ENVIRONMENT),
        mock.patch.multiple(ray_constants, **dict.fromkeys(PRIVATE_CONSTANTS, False)),  # type: ignore[call-overload]
        # Even with the dashboard and usage statistics off, this server asks the cloud metadata addresses where it
        # runs. Jobs do not need it.
        mock.patch.object(node.Node, "start_api_server"),
    ):
        yield


def on_ray(work: Work, jobs: Sequence[ShardJob]) -> Generator[None]:
    import ray.data

    if not jobs:
        return
    try:
        for job in jobs:
            write_table(_input(job.part.prefix), job.table)
            _attempts(job.part.prefix).write_bytes(b"")
        tasks = ray.data.range(len(jobs), override_num_blocks=len(jobs))
        context = tasks.context
        context.enable_progress_bars = context.print_on_execution_start = False
        shared = ray.put((work, [(job.start, job.part.prefix) for job in jobs]))
        for result in tasks.map(_run, fn_args=(shared, ATTEMPTS)).iter_rows():
            if result["error"]:
                raise pickle.loads(bytes.fromhex(result["error"]))
            yield
    except ray.exceptions.RayError as error:
        raise _failed(getattr(error, "cause", None) or error) from error
    finally:
        for job in jobs:
            _input(job.part.prefix).unlink(missing_ok=True)
            _attempts(job.part.prefix).unlink(missing_ok=True)


def _failed(error: BaseException) -> WallEError:
    return WallEError(
        f"A Ray worker failed with {type(error).__name__}: {first_line(error).rstrip('.')}.",
        "Check that every node has this version of Wall-E and enough memory. Finished shards are kept.",
    )


def _input(prefix: Path) -> Path:
    return prefix.with_name(f"{prefix.name}.input")


def _attempts(prefix: Path) -> Path:
    """A file that gains a byte at each attempt."""
    return prefix.with_name(f"{prefix.name}.attempts")


# A worker keeps the last work, so that it builds a tokenizer once and not for each shard.
_fetched: dict[str, tuple[Work, list[tuple[int, Path]]]] = {}


def _run(task: dict[str, int], shared: Any, attempts: int) -> dict[str, str]:
    """On a worker. Errors go back as values, since Ray would wrap them in its own."""
    import ray

    try:
        if shared.hex() not in _fetched:
            _fetched.clear()
            _fetched[shared.hex()] = ray.get(shared)
        work, places = _fetched[shared.hex()]
        start, prefix = places[task["id"]]
        if not _input(prefix).exists():
            raise WallEError(
                f"The Ray worker on {socket.gethostname()} cannot see {prefix.parent}.",
                "Put WALL_E_HOME and the export on storage that every node mounts at the same path.",
            )
        with _attempts(prefix).open("ab") as file:
            if file.tell() >= attempts:
                raise WallEError(
                    f"{attempts} Ray workers died on the same shard.",
                    "Give the workers more memory, or export without Ray. Finished shards are kept.",
                )
            file.write(b".")
        ShardJob(open_table(_input(prefix)), start, Part(prefix)).run(work)
    except (WallEError, EngineMismatch, OSError) as error:
        return {"error": pickle.dumps(error).hex()}
    except Exception as error:
        return {"error": pickle.dumps(_failed(error)).hex()}
    return {"error": ""}
