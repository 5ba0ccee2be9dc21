"""On a machine with no GPU, what is sent to one stays on the CPU, and questions about it are answered."""

import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from wall_e_core.recorder.patching import wrap
from wall_e_core.recorder.session import Session

PLACEMENT = "It places tensors on the GPU, and does not change the batches."
GUESSED = "It was answered as for a recent GPU. The script may act otherwise on yours."
MEMORY = 80 << 30
# What a script is told when it asks about a GPU that is not there. It then takes the way of a recent one.
CUDA_ANSWERS = {
    "current_device": 0,
    "get_device_capability": (8, 0),
    "get_device_name": "no GPU",
    "get_device_properties": SimpleNamespace(name="no GPU", major=8, minor=0, total_memory=MEMORY),
    "is_bf16_supported": True,
    "mem_get_info": (MEMORY, MEMORY),
    "reset_peak_memory_stats": None,
    "synchronize": None,
}
LIBRARIES = ("torch", "transformers", "accelerate", "trl", "peft", "triton", "bitsandbytes", "deepspeed")


def _is_missing(session: Session, device: Any) -> bool:
    """Whether `device` names a GPU that is not there. If so, the trace says that it was set aside."""
    if device is None:
        return False
    torch = sys.modules["torch"]
    is_named = isinstance(device, str | torch.device) and str(device).startswith("cuda")
    if not (is_named or type(device) is int) or torch.cuda.is_available():
        return False
    session.set_aside("device", "cuda", PLACEMENT)
    return True


def _on_cpu(session: Session, original: Callable[..., Any], *positional: Any, **named: Any) -> Any:
    """Call a function whose second argument is a device, or that is given one by name."""
    if len(positional) > 1 and _is_missing(session, positional[1]):
        positional = (positional[0], "cpu", *positional[2:])
    for name in ("device", "map_location"):
        if _is_missing(session, named.get(name)):
            named[name] = "cpu"
    return original(*positional, **named)


def _patch_moves(session: Session, torch: Any) -> None:
    def stay(original: Callable[..., Any], moved: Any, *positional: Any, **named: Any) -> Any:
        return moved if _is_missing(session, "cuda") else original(moved, *positional, **named)

    def set_device(original: Callable[[Any], None], device: Any) -> None:
        if not _is_missing(session, device):
            original(device)

    for owner in (torch.Tensor, torch.nn.Module):
        wrap(owner, "to", partial(_on_cpu, session))
        wrap(owner, "cuda", stay)
    wrap(torch.Tensor, "pin_memory", stay)
    wrap(torch, "load", partial(_on_cpu, session))
    wrap(torch.cuda, "set_device", set_device)


def _patch_factories(session: Session, torch: Any) -> None:
    """`torch.zeros(3, device="cuda")` and its many kin. TorchScript would not know wrapped ones."""

    class OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, positional: Any = (), named: Any = None) -> Any:
            named = dict(named or {})
            if _is_missing(session, named.get("device")):
                named["device"] = "cpu"
            if named.get("pin_memory") and _is_missing(session, "cuda"):
                named["pin_memory"] = False
            return function(*positional, **named)

    OnCpu().__enter__()


def _patch_default_device(session: Session, module: Any) -> None:
    """`torch.set_default_device` and `with torch.device(...)` both build this."""
    wrap(module.DeviceContext, "__init__", partial(_on_cpu, session))


def _patch_questions(session: Session, torch: Any) -> None:
    def answer(name: str, original: Callable[..., Any], *positional: Any, **named: Any) -> Any:
        # The libraries know how to do without a GPU, and must not be told of one.
        asker = sys._getframe(2).f_globals.get("__name__", "").partition(".")[0]
        if asker in LIBRARIES or torch.cuda.is_available():
            return original(*positional, **named)
        session.set_aside(f"torch.cuda.{name}()", CUDA_ANSWERS[name], GUESSED)
        return CUDA_ANSWERS[name]

    for name in CUDA_ANSWERS:
        wrap(torch.cuda, name, partial(answer, name))


PATCHES = [
    ("torch", _patch_moves),
    ("torch", _patch_factories),
    ("torch", _patch_questions),
    ("torch.utils._device", _patch_default_device),
]
