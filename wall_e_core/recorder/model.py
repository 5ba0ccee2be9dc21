"""What the model is, and what reaches it."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wall_e_core.observing import randomness
from wall_e_core.observing.signature import Forward
from wall_e_core.recorder import objects
from wall_e_core.recorder.facts import ModelFacts

# The attribute in which a shrunken model keeps the config that it stands in for.
REAL_CONFIG = "wall_e_real_config"


def unwrapped(model: Any) -> Any:
    """The model inside PEFT's wrapper, whose signature Trainer goes by."""
    return model.get_base_model() if objects.is_a(model, "peft", "PeftModel") else model


def short_name(name_or_path: str) -> str:
    """A Hub id, or a folder without the way to it."""
    path = Path(name_or_path)
    return path.name if path.exists() else name_or_path


def describe(wrapped: Any, processor: Any = None) -> ModelFacts:
    model = unwrapped(wrapped)
    name = type(model).__name__
    facts = ModelFacts(
        name=name,
        classes=[kind.__name__ for kind in type(model).__mro__ if kind is not object],
        forward=Forward.of(model.forward, name),
        is_shrunken=any(hasattr(part, REAL_CONFIG) for part in model.modules()),
    )
    if not objects.is_pretrained(model):
        return facts
    config = model.config
    facts.name = short_name(model.name_or_path) or name
    facts.is_encoder_decoder = bool(getattr(config, "is_encoder_decoder", False))
    facts.attention = config._attn_implementation
    facts.class_names = [str(label) for _, label in sorted((config.id2label or {}).items())]
    facts.image_token = getattr(config, "image_token_id", None)
    if merged := getattr(getattr(config, "vision_config", None), "spatial_merge_size", None):
        facts.patches_per_token = merged * merged
    counts = [getattr(processor, name, None) for name in ("image_seq_len", "image_seq_length")]
    if config.model_type == "llava":
        # Its later kin have this setting too, but do not keep to it.
        counts.append(config.image_seq_length)
    facts.tokens_per_image = next((count for count in counts if isinstance(count, int)), None)
    return facts


def save_config(wrapped: Any, folder: Path) -> None:
    """The real model's config, with the vocabulary that the script left it."""
    model = unwrapped(wrapped)
    if not objects.is_pretrained(model):
        return
    config = objects.copied(getattr(model, REAL_CONFIG, model.config))
    if size := getattr(model.config.get_text_config(), "vocab_size", None):
        config.get_text_config().vocab_size = size
    settings = json.loads(config.to_json_string(use_diff=False))
    # Neither a path of this machine, nor a pointer to code.
    settings = {name: value for name, value in settings.items() if name not in ("_name_or_path", "auto_map")}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(settings, indent=2), encoding="utf-8")


class _Reached(BaseException):
    """Stops a step where the first module is called. No `except Exception` on the way holds it up."""

    def __init__(self, module: Any, positional: tuple[Any, ...], named: dict[str, Any]) -> None:
        self.module, self.positional, self.named = module, positional, named


def _stop(module: Any, positional: tuple[Any, ...], named: dict[str, Any]) -> None:
    raise _Reached(module, positional, named)


def arguments_of_forward(trainer: Any, batch: dict[str, Any]) -> dict[str, Any] | None:
    """What the trainer's own step hands to the model for this batch. The model does not run.

    None if the step fails earlier, or calls only a part of the model.
    """
    if getattr(trainer.args, "use_vllm", False):
        # Its step would generate and score answers before it called the model.
        return None
    models = [model for model in (trainer.model, getattr(trainer, "ref_model", None)) if model is not None]
    with untouched(trainer.model), contextlib.ExitStack() as hooks:
        for module in (module for model in models for module in model.modules()):
            hooks.enter_context(module.register_forward_pre_hook(_stop, with_kwargs=True, prepend=True))
        try:
            trainer.training_step(trainer.model, dict(batch))
        except _Reached as call:
            if call.module is trainer.model:
                names = Forward.of(unwrapped(trainer.model).forward, "").parameters
                return dict(zip(names, call.positional, strict=False)) | call.named
        except Exception:
            # Its step needs what only the training loop sets up.
            return None
    return None


@contextlib.contextmanager
def untouched(model: Any) -> Iterator[None]:
    """No gradient is kept, and afterwards the model's modes and the random generators are as they were."""
    import torch

    modes = [(module, module.training) for module in model.modules()]
    try:
        with torch.no_grad(), randomness.preserved():
            yield
    finally:
        for module, training in modes:
            module.training = training
