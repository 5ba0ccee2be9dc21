"""A tiny random model of a checkpoint's architecture. No weights are downloaded, and no remote code runs."""

import copy
from typing import Any

from wall_e_core.errors import WallEError, first_line
from wall_e_core.observing import randomness, sizes
from wall_e_core.presets import Head

MAX_PARAMETERS = 100_000_000


def shrunken(model_class: Any, config: Any, head: Head, settings: dict[str, Any]) -> Any:
    """A model that has been seen to train on a control batch, so that it can't be to blame for a failure."""
    failures = []
    for head_size in sizes.HEAD_SIZES:
        try:
            with randomness.preserved():
                model = _built(model_class, _small_config(model_class, config, head_size, settings))
                _train_on_control_batch(model, head)
        except Exception as error:
            failures.append(error)
        else:
            return model
    raise WallEError(
        f"{model_class.__name__} could not be shrunk to a model that trains: {first_line(failures[0])}.",
        "This says nothing about your batch.",
    ) from failures[0]


def _small_config(model_class: Any, config: Any, head_size: int | None, settings: dict[str, Any]) -> Any:
    config = copy.deepcopy(config)
    if not isinstance(config, model_class.config_class):
        # As AutoModel does: the class is only the text part of a model that also sees images.
        config = config.get_text_config()
    sizes.shrink(config, head_size)
    for part in (config, config.get_text_config()):
        part.use_cache = False
        for name, value in settings.items():
            has_own_pad_token = name == "pad_token_id" and getattr(part, name, None) is not None
            if not has_own_pad_token:
                setattr(part, name, value)
    return config


def _built(model_class: Any, config: Any) -> Any:
    import torch

    with torch.device("meta"):
        parameters = sum(parameter.numel() for parameter in model_class(config).parameters())
    if parameters > MAX_PARAMETERS:
        raise ValueError(f"it still has {parameters:,} parameters")
    return model_class(config)


def _train_on_control_batch(model: Any, head: Head) -> None:
    import torch

    ids = torch.arange(4, 20).reshape(2, 8)
    # BART and its kin classify from the last end token.
    end = getattr(model.config, "eos_token_id", None)
    if isinstance(end, int) and end < getattr(model.config, "vocab_size", 0):
        ids[:, -1] = end
    zeros = torch.zeros(2, dtype=torch.int64)
    targets = {
        Head.SEQUENCE_CLASSIFICATION: {"labels": zeros.float() if model.config.num_labels == 1 else zeros},
        Head.TOKEN_CLASSIFICATION: {"labels": torch.zeros_like(ids)},
        Head.QUESTION_ANSWERING: {"start_positions": zeros, "end_positions": zeros},
        Head.MULTIPLE_CHOICE: {"labels": zeros[:1]},
    }.get(head, {"labels": ids})
    inputs = ids[None] if head is Head.MULTIPLE_CHOICE else ids
    loss = model(input_ids=inputs, attention_mask=torch.ones_like(inputs), **targets).loss
    if not torch.isfinite(loss):
        raise ValueError(f"its loss on a sound batch is {loss.item()}")
    loss.backward()
    model.zero_grad()
    # The first labels that a model sees settle this for good.
    model.config.problem_type = None
