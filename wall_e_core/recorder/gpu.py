"""Doing without what needs a GPU, and noting what it would have changed."""

import os
import sys
from collections.abc import Callable
from typing import Any

from wall_e_core.recorder.patching import wrap
from wall_e_core.recorder.session import Session

PRECISION = "It changes the precision of the model's arithmetic, not the batches."
SPEED = "It changes speed and memory, not the batches."
SHARDING = "It spreads the model over devices. Each device still gets whole batches, in turn."
ATTENTION = "It decides whether packed texts attend to one another, which could not be measured without a GPU."
GENERATION = "It generates answers during training, and does not change the prompts."
# These would reach other processes, so they are off even where there is a GPU.
ALWAYS_OFF = (SHARDING, GENERATION)
# Each with the value that switches it off.
TRAINING_ARGUMENTS = {
    "bf16": (False, PRECISION),
    "fp16": (False, PRECISION),
    "bf16_full_eval": (False, PRECISION),
    "fp16_full_eval": (False, PRECISION),
    "tf32": (None, PRECISION),
    "torch_compile": (False, SPEED),
    "torch_compile_backend": (None, SPEED),
    "torch_compile_mode": (None, SPEED),
    "activation_offloading": (False, SPEED),
    "ddp_backend": (None, SPEED),
    "use_liger_kernel": (False, "It computes the loss in its own way, and some trainers then keep other columns."),
    "use_vllm": (False, GENERATION),
    "deepspeed": (None, SHARDING),
    "fsdp": ("", SHARDING),
    "parallelism_config": (None, "Devices that share a model or a sequence get the same batch, so they count as one."),
}
LOADING_ARGUMENTS = {
    "device_map": "It places the model on devices, and does not change the batches.",
    "tp_plan": "Devices that share a model get the same batch, so they count as one.",
    "quantization_config": PRECISION,
    "load_in_4bit": PRECISION,
    "load_in_8bit": PRECISION,
    "use_kernels": SPEED,
}
# `accelerate launch` passes its settings on in these.
VARIABLES = {
    "ACCELERATE_USE_DEEPSPEED": SHARDING,
    "ACCELERATE_USE_FSDP": SHARDING,
    "ACCELERATE_MIXED_PRECISION": PRECISION,
}
CPU_ATTENTION = (None, "eager", "sdpa")


def clear_environment(session: Session) -> None:
    for name, effect in VARIABLES.items():
        value = os.environ.pop(name, "no")
        if value.lower() not in ("no", "false"):
            session.set_aside(name, value, effect)


def clear_loading_arguments(session: Session, named: dict[str, Any]) -> str | None:
    """Take them out of `from_pretrained`'s. Gives the attention implementation, if that needs a GPU."""
    if not session.on_cpu:
        return None
    for name, effect in LOADING_ARGUMENTS.items():
        if value := named.pop(name, None):
            session.set_aside(name, _shown(value), effect)
    config = named.get("config")
    attention = named.get("attn_implementation") or getattr(config, "_attn_implementation", None)
    if not isinstance(attention, str) or attention in CPU_ATTENTION:
        return None
    session.set_aside("attn_implementation", attention, ATTENTION)
    named["attn_implementation"] = "eager"
    return attention


def imitate_attention(model: Any, name: str) -> None:
    """Give the model the name that the script asked for, as collators go by it, with PyTorch's attention behind it."""
    transformers = sys.modules["transformers"]
    for interface in (transformers.AttentionInterface, transformers.AttentionMaskInterface):
        interface.register(name, interface()["sdpa"])
    model.config._attn_implementation = name


def _shown(value: object) -> object:
    """A path or a config may say more than should be stored."""
    is_word = isinstance(value, str) and value.isidentifier()
    return value if is_word or isinstance(value, bool) else "set"


def _patch_training_arguments(session: Session, module: Any) -> None:
    def finish(original: Callable[[Any], None], arguments: Any) -> None:
        for name, (off, effect) in TRAINING_ARGUMENTS.items():
            value = getattr(arguments, name, None)
            if value and (session.on_cpu or effect in ALWAYS_OFF):
                session.set_aside(name, _shown(value), effect)
                setattr(arguments, name, off)
        if session.on_cpu:
            arguments.use_cpu = True
        original(arguments)

    wrap(module.TrainingArguments, "__post_init__", finish)


def _patch_quantization(session: Session, module: Any) -> None:
    """Building this config looks for the bitsandbytes package."""
    wrap(module.BitsAndBytesConfig, "post_init", lambda check, config: None if session.on_cpu else check(config))


def _patch_process_group(session: Session, module: Any) -> None:
    def join(original: Callable[..., None], backend: Any = None, *positional: Any, **named: Any) -> None:
        if "nccl" in str(backend) and session.on_cpu:
            session.set_aside("backend", "nccl", SPEED)
            backend = "gloo"
            named.pop("device_id", None)
        original(backend, *positional, **named)

    wrap(module, "init_process_group", join)


def _patch_data_parallel(session: Session, module: Any) -> None:
    def build(original: Callable[..., None], *positional: Any, **named: Any) -> None:
        if session.on_cpu:
            # After the wrapper itself and the model come device_ids and output_device.
            positional = positional[:2]
            named = {name: value for name, value in named.items() if name not in ("device_ids", "output_device")}
        original(*positional, **named)

    wrap(module.DistributedDataParallel, "__init__", build)


def _patch_accelerator(session: Session, module: Any) -> None:
    def build(original: Callable[..., None], *positional: Any, **named: Any) -> None:
        if session.on_cpu and named.get("mixed_precision") not in (None, "no"):
            session.set_aside("mixed_precision", named.pop("mixed_precision"), PRECISION)
        original(*positional, **named)

    wrap(module.Accelerator, "__init__", build)


PATCHES = [
    ("transformers.training_args", _patch_training_arguments),
    ("transformers.utils.quantization_config", _patch_quantization),
    ("torch.distributed.distributed_c10d", _patch_process_group),
    ("torch.nn.parallel.distributed", _patch_data_parallel),
    ("accelerate.accelerator", _patch_accelerator),
]
