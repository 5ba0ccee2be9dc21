"""Catching the moment at which a script would start to train."""

import contextlib
import gc
import inspect
import linecache
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from wall_e_core.errors import WallEError
from wall_e_core.observing import randomness
from wall_e_core.recorder import devices, gpu, objects, outputs, stand_in, trackers
from wall_e_core.recorder.drawing import Parts
from wall_e_core.recorder.patching import AfterImport, wrap
from wall_e_core.recorder.recording import MOST_EVALUATION_SETS, Target, record
from wall_e_core.recorder.session import Session
from wall_e_core.recorder.spool import FOLDER_VARIABLE, WEIGHTS_VARIABLE, Spool

PEEK = re.compile(r"next\(\s*iter\(")
EVALUATION_NAME = re.compile(r"(?<![a-z])(eval|val(?!ue)|dev(?!ice)|test)")
# These stand between a script's loop and its DataLoader.
GO_BETWEENS = ("wall_e_core", "torch", "torchdata", "accelerate", "tqdm")


def install() -> None:
    session = Session(Spool(Path(os.environ[FOLDER_VARIABLE])), loads_weights=WEIGHTS_VARIABLE in os.environ)
    patches = [
        ("transformers.trainer", _watch_trainer),
        ("torch.utils.data.dataloader", lambda session, module: _watch_loader(session, module.DataLoader)),
        ("torchdata.stateful_dataloader", lambda session, module: _watch_loader(session, module.StatefulDataLoader)),
        ("torch.optim.optimizer", _watch_optimizers),
        *stand_in.PATCHES,
        *gpu.PATCHES,
        *devices.PATCHES,
        *outputs.PATCHES,
        *trackers.PATCHES,
    ]
    AfterImport([(module, partial(patch, session)) for module, patch in patches]).install()
    gpu.clear_environment(session)
    trackers.silence(session)
    _mark_as_watched(session.spool)
    if hasattr(os, "register_at_fork"):
        # The workers of `map` and of a DataLoader inherit the hooks without starting anew.
        os.register_at_fork(after_in_child=partial(_mark_as_watched, session.spool))


def _mark_as_watched(spool: Spool) -> None:
    # The spool is gone once the trace has ended.
    with contextlib.suppress(OSError):
        spool.watched(os.getpid()).touch()


def _watch_trainer(session: Session, module: Any) -> None:
    def build(original: Callable[..., None], trainer: Any, *positional: Any, **named: Any) -> None:
        session.has_trainer = True
        original(trainer, *positional, **named)

    def train(_: Any, trainer: Any, resume_from_checkpoint: Any = None, *positional: Any, **named: Any) -> NoReturn:
        if resume_from_checkpoint:
            effect = "The real run skips the batches that the checkpoint has seen. Steps keep their numbers."
            session.set_aside("resume_from_checkpoint", True, effect)
        session.end(lambda: _record(session, Target.of_trainer(trainer)))

    wrap(module.Trainer, "__init__", build)
    wrap(module.Trainer, "train", train)


def _watch_loader(session: Session, loader_class: Any) -> None:
    def iterate(original: Callable[..., Any], loader: Any) -> Any:
        import torch

        is_evaluating = not torch.is_grad_enabled()
        if session.is_recording or is_evaluating or torch.utils.data.get_worker_info():
            return original(loader)
        frame = _scripts_frame()
        if _is_named_for_evaluation(loader, frame):
            return original(loader)
        session.latest_loader = loader
        is_peek = PEEK.search(linecache.getline(frame.f_code.co_filename, frame.f_lineno))
        if session.has_trainer or is_peek:
            return original(loader)
        session.end(partial(_record_loop, session, frame))

    wrap(loader_class, "__iter__", iterate)


def _watch_optimizers(session: Session, module: Any) -> None:
    """No step is taken, even by a script whose loop was not recognised."""

    def before_step(*_: Any) -> NoReturn:
        session.end(partial(_record_loop, session, _scripts_frame()))

    module.register_optimizer_step_pre_hook(before_step)


def _scripts_frame() -> FrameType:
    frame = inspect.currentframe()
    assert frame is not None
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in GO_BETWEENS:
        frame = frame.f_back
    return frame


def _variables(frame: FrameType) -> list[tuple[str, Any]]:
    """Those of this frame and of its callers, nearest first. A loop is often in a function that `main` calls."""
    variables: list[tuple[str, Any]] = []
    caller: FrameType | None = frame
    while caller is not None:
        variables += [*caller.f_locals.items(), *caller.f_globals.items()]
        caller = caller.f_back
    return [(name, value) for name, value in variables if isinstance(name, str)]


def _loaders_by_name(frame: FrameType) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in _variables(frame) if objects.is_loader(value)]


def _is_named_for_evaluation(loader: Any, frame: FrameType) -> bool:
    """Many scripts evaluate before they train, and switch gradients off only inside the loop."""
    names = [name.lower() for name, value in _loaders_by_name(frame) if Parts.of(value).loader is loader]
    return any(map(EVALUATION_NAME.search, names)) and not any("train" in name for name in names)


def _record_loop(session: Session, frame: FrameType) -> None:
    loader = session.latest_loader
    if loader is None:
        raise WallEError("The script trains without a Trainer or a DataLoader, so its batches cannot be seen.")
    variables = [value for _, value in _variables(frame)]
    target = Target.of_loaders({"train": loader} | _evaluation_loaders(frame, loader))
    models = {id(value): value for value in variables if _is_model(value)}
    if len(models) == 1:
        (target.model,) = models.values()
    for accelerator in (value for value in variables if objects.is_a(value, "accelerate", "Accelerator")):
        session.facts.accumulation = accelerator.gradient_accumulation_steps
        session.facts.devices = accelerator.num_processes
        session.facts.sharding = "split batches" if accelerator.split_batches else "whole batches"
    if _order_is_random(Parts.of(loader)):
        session.facts.notes.append(
            "The loader shuffles with the process's random numbers. A real run has this order only if the script "
            "sets a seed and draws the same numbers before; a stand-in model draws none."
        )
    _record(session, target)


def _evaluation_loaders(frame: FrameType, training: Any) -> dict[str, Any]:
    """The script's other loaders, where their variables' names say that they are for evaluation."""
    loaders, taken = {}, [training]
    for name, value in _loaders_by_name(frame):
        loader = Parts.of(value).loader
        if EVALUATION_NAME.search(name.lower()) and loader not in taken:
            loaders[name] = value
            taken.append(loader)
    return dict(list(loaders.items())[:MOST_EVALUATION_SETS])


def _is_model(value: Any) -> bool:
    return objects.is_pretrained(value) or objects.is_a(value, "peft", "PeftModel")


def _order_is_random(parts: Parts) -> bool:
    if parts.sampler is None:
        return False
    with randomness.preserved():
        before = randomness.state()
        next(iter(objects.copied(parts.sampler, parts.dataset)), None)
        return randomness.state() != before


def _record(session: Session, target: Target) -> None:
    if target.tokenizer is None:
        # Neither the trainer nor the collator holds one. If the script loaded only one, it made the ids.
        loaded = {value.name_or_path: value for value in gc.get_objects() if objects.is_tokenizer(value)}
        if len(loaded) == 1:
            (target.tokenizer,) = loaded.values()
    record(target, session.spool, session.facts)
