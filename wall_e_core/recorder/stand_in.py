"""A shrunken random model in place of each that the script loads, so that no weights are downloaded."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

from wall_e_core.observing import randomness, sizes
from wall_e_core.recorder import gpu
from wall_e_core.recorder.model import REAL_CONFIG
from wall_e_core.recorder.patching import wrap
from wall_e_core.recorder.session import Session

# A large vocabulary alone can make a hundred million.
MOST_PARAMETERS = 400_000_000
# Arguments of `from_pretrained` that a config would take for settings of its own.
NOT_FOR_THE_CONFIG = ("dtype", "torch_dtype", "state_dict", "adapter_kwargs", "generation_config")


def _patch_loading(session: Session, module: Any) -> None:
    load = module.PreTrainedModel.from_pretrained.__func__

    def from_pretrained(cls: Any, pretrained_model_name_or_path: Any = None, *positional: Any, **named: Any) -> Any:
        attention = gpu.clear_loading_arguments(session, named)
        if session.loads_weights:
            model = load(cls, pretrained_model_name_or_path, *positional, **named)
        else:
            session.spool.stand_in.touch()
            model = _stand_in(cls, pretrained_model_name_or_path, positional, named)
        if attention:
            gpu.imitate_attention(model, attention)
        if named.get("output_loading_info") and not session.loads_weights:
            return model, {"missing_keys": [], "unexpected_keys": [], "mismatched_keys": [], "error_msgs": []}
        return model

    module.PreTrainedModel.from_pretrained = classmethod(from_pretrained)


def _stand_in(cls: Any, name: Any, positional: tuple[Any, ...], named: dict[str, Any]) -> Any:
    own = {key: named[key] for key in inspect.signature(cls.__init__).parameters if key in named and key != "config"}
    config: Any = copy.deepcopy(named.get("config"))
    if not hasattr(config, "sub_configs"):
        settings = {key: value for key, value in named.items() if key not in ("config", *own, *NOT_FOR_THE_CONFIG)}
        config, _ = cls.config_class.from_pretrained(config or name, return_unused_kwargs=True, **settings)
    config.name_or_path = str(name)
    if named.get("attn_implementation"):
        config._attn_implementation = named["attn_implementation"]
    # Loading real weights draws no random numbers either.
    with randomness.preserved():
        model = _smallest(lambda small: cls(small, *positional, **own), config)
    setattr(model, REAL_CONFIG, config)
    return model.eval()


def _smallest(build: Callable[[Any], Any], config: Any) -> Any:
    """The first of the shrunken configs that makes a model; the config as it is, if that is small anyway."""
    import torch

    candidates = [copy.deepcopy(config) for _ in range(len(sizes.HEAD_SIZES) + 1)]
    for candidate, head_size in zip(candidates, sizes.HEAD_SIZES, strict=False):
        sizes.shrink(candidate, head_size)
    failure: Exception | None = None
    for candidate in candidates:
        vars(candidate).pop("quantization_config", None)
        try:
            with torch.device("meta"):
                parameters = sum(parameter.numel() for parameter in build(copy.deepcopy(candidate)).parameters())
            if parameters <= MOST_PARAMETERS:
                return build(candidate)
        except Exception as error:
            failure = failure or error
    raise RuntimeError(f"Wall-E could not make a small {config.model_type} model to stand in.") from failure


def _patch_adapters(session: Session, module: Any) -> None:
    """An adapter's weights would not fit a stand-in."""
    if not session.loads_weights:
        wrap(module, "load_peft_weights", lambda *_, **__: {})
        wrap(module, "set_peft_model_state_dict", lambda _, model, *__, **___: model.load_state_dict({}, strict=False))


PATCHES = [("transformers.modeling_utils", _patch_loading), ("peft.peft_model", _patch_adapters)]
