"""Trackers that a script starts itself. They stay usable, but publish nothing and write only to a scratch folder."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from wall_e_core.recorder.patching import wrap
from wall_e_core.recorder.session import Session

SILENCED = "The trace kept this tracker from logging."
VARIABLES = {
    "WANDB_MODE": "disabled",
    "SWANLAB_MODE": "disabled",
    "COMET_AUTO_LOG_DISABLE": "1",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "NEPTUNE_MODE": "debug",
    "CLEARML_OFFLINE_MODE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
# Without these, Trackio logs to its local folder.
TRACKIO_DESTINATIONS = ("space_id", "server_url", "dataset_id", "bucket_id", "webhook_url")


def silence(session: Session) -> None:
    scratch = _scratch(session)
    os.environ.update(VARIABLES, MLFLOW_TRACKING_URI=(scratch / "mlflow").as_uri(), TRACKIO_DIR=str(scratch))
    _forget_trackio_destinations()


def _scratch(session: Session) -> Path:
    return session.spool.folder / "trackers"


def _forget_trackio_destinations() -> None:
    for name in TRACKIO_DESTINATIONS:
        os.environ.pop(f"TRACKIO_{name.upper()}", None)


def _replace(session: Session, module: Any, name: str, replacement: Callable[..., Any]) -> None:
    def call(original: Callable[..., Any], *positional: Any, **named: Any) -> Any:
        session.set_aside(f"{module.__name__}.{name}()", "called", SILENCED)
        return replacement(original, *positional, **named)

    # A tracker's folder of logs, such as wandb, imports as an empty package.
    if hasattr(module, name):
        wrap(module, name, call)


def _skip(*_: Any, **__: Any) -> None:
    return None


def _patch_disabled_mode(session: Session, module: Any) -> None:
    """An argument would win over the environment."""

    def init(original: Callable[..., Any], *positional: Any, **named: Any) -> Any:
        return original(*positional, **named | {"mode": "disabled"})

    _replace(session, module, "init", init)
    _replace(session, module, "login", _skip)


def _patch_comet(session: Session, module: Any) -> None:
    _replace(session, module, "login", _skip)


def _patch_trackio(session: Session, module: Any) -> None:
    def init(original: Callable[..., Any], *positional: Any, **named: Any) -> Any:
        _forget_trackio_destinations()
        return original(*positional, **{key: named[key] for key in named if key not in TRACKIO_DESTINATIONS})

    _replace(session, module, "init", init)


def _patch_mlflow(session: Session, module: Any) -> None:
    if not hasattr(module, "MlflowClient"):
        return
    # Set here, it wins over whatever the script puts in the environment.
    module.set_tracking_uri((_scratch(session) / "mlflow").as_uri())
    _replace(session, module, "set_tracking_uri", _skip)
    wrap(module.MlflowClient, "__init__", lambda original, client, *_, **__: original(client))


def _patch_tensorboard(keyword: str, session: Session, module: Any) -> None:
    def build(original: Callable[..., None], writer: Any, *positional: Any, **named: Any) -> None:
        session.set_aside("SummaryWriter()", "called", SILENCED)
        named.pop(keyword, None)
        original(writer, str(_scratch(session) / "tensorboard"), *positional[1:], **named)

    wrap(module.FileWriter, "__init__", build)


PATCHES: list[tuple[str, Callable[[Session, Any], None]]] = [
    ("wandb", _patch_disabled_mode),
    ("swanlab", _patch_disabled_mode),
    ("comet_ml", _patch_comet),
    ("trackio", _patch_trackio),
    ("mlflow", _patch_mlflow),
    ("torch.utils.tensorboard.writer", partial(_patch_tensorboard, "log_dir")),
    ("tensorboardX.writer", partial(_patch_tensorboard, "logdir")),
]
