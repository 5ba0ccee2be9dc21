"""One real Trainer step on one batch."""

import inspect
import math
import tempfile
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from wall_e_core.batching import models
from wall_e_core.batching.batch import Batch
from wall_e_core.batching.loader import Loader
from wall_e_core.errors import WallEError, first_line
from wall_e_core.observing import randomness
from wall_e_core.observing.signature import Forward
from wall_e_core.presets import Head
from wall_e_core.storage import values
from wall_e_core.tokens.ragged import IGNORE

MAX_LOGITS = 400_000_000
# By what torch's own error says, as it has no types for these.
EXPLANATIONS = {
    "index out of range": "An id is outside the model's vocabulary, or a sequence is longer than its positions.",
    "out of bounds": "A label is not among the model's classes, or a sequence is longer than its positions.",
    "must match the size": "A sequence is longer than the model's positions, or the labels have another shape.",
    "expanded size": "A sequence is longer than the model's positions.",
    "Target size": "The labels do not suit the loss: class ids are integers, multi-hot vectors floats.",
    "to match target": "The labels do not line up with the tokens, or a multi-hot vector holds integers.",
}


@dataclass(frozen=True)
class Trial:
    model: str
    loss: float | None = None
    error: str | None = None
    explanation: str = ""


def try_step(loader: Loader, index: int = 0, epoch: int = 0) -> Trial:
    import torch
    import transformers

    from wall_e_core.storage.exact_dataset import to_dataset

    preset, batch = loader.preset, loader.batch(index, epoch)
    if other := preset.task.trainer:
        raise WallEError(f"Trainer does not train on {preset.task.name} data.", f"Give the export to {other.name}.")
    model = models.shrunken(preset, _label_count(loader))
    name = type(model).__name__
    ids = batch.tensors.get("input_ids")
    positions = ids.numel() if isinstance(ids, torch.Tensor) else 0
    if preset.task.head.predicts_tokens and positions * getattr(model.config, "vocab_size", 0) > MAX_LOGITS:
        raise WallEError("This batch's logits would take gigabytes of memory.", "Lower the batch size for the trial.")
    table = loader.examples(loader.indices(index, epoch))
    if loader.config.forward:
        model = _with_signature(model, loader.forward, preset.label_column)
    try:
        # Trainer seeds every generator of the process.
        with tempfile.TemporaryDirectory() as folder, randomness.preserved():
            trainer = transformers.Trainer(
                model=model,
                args=_arguments(loader, folder),
                train_dataset=to_dataset(table, "trial"),
                data_collator=loader.collator_at(index, epoch)[0] or loader.collation.build(),
            )
            trainer.remove_callback(transformers.PrinterCallback)
            loss = float(trainer.train().training_loss)
    except Exception as error:
        return Trial(name, error=f"{type(error).__name__}: {first_line(error)}", explanation=_explain(error, batch))
    if math.isfinite(loss):
        return Trial(name, loss)
    return Trial(
        name, loss, explanation="No token in this batch is trained. By default Trainer would log 0.0 and go on."
    )


def _arguments(loader: Loader, folder: str) -> Any:
    from transformers import TrainingArguments

    return TrainingArguments(
        folder,
        max_steps=1,
        per_device_train_batch_size=loader.config.batch_size,
        train_sampling_strategy="sequential",
        remove_unused_columns=loader.config.remove_unused_columns,
        seed=loader.recipe.dataset.seed,
        logging_nan_inf_filter=False,
        use_cpu=True,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )


def _label_count(loader: Loader) -> int | None:
    preset = loader.preset
    if preset.label_names:
        return len(preset.label_names)
    if not preset.task.head.predicts_classes or preset.label_column not in loader.table.column_names:
        return None
    labels = loader.table[preset.label_column]
    if values.is_list(labels.type) and preset.task.head is Head.SEQUENCE_CLASSIFICATION:
        return int(pc.max(pc.list_value_length(labels)).as_py())
    if values.is_list(labels.type):
        labels = pc.list_flatten(labels)
    if pa.types.is_floating(labels.type):
        return 1
    return max(2, sum(label not in (None, IGNORE) for label in pc.unique(labels).to_pylist()))


def _explain(error: Exception, batch: Batch) -> str:
    if predicted := next((p for p in batch.problems if p.error or p.code == "forward-mismatch"), None):
        return f"{predicted.message} {predicted.advice}"
    return next((text for sign, text in EXPLANATIONS.items() if sign in str(error)), "The Check page may say why.")


def _with_signature(model: Any, pasted: Forward, label: str = "labels") -> Any:
    """`model` behind a forward() with the pasted parameters. The pasted code itself never runs."""
    import torch

    signature = _as_signature(pasted)
    known = inspect.signature(model.forward).parameters
    own_labels = [name for name in pasted.parameters if name in (*pasted.label_names, label) and name not in known]
    if "labels" in pasted.parameters:
        own_labels = []

    def forward(self: Any, /, **given: Any) -> Any:
        try:
            signature.bind(self, **given)
        except TypeError as error:
            raise TypeError(f"forward() {error}") from None
        inputs = {name: value for name, value in given.items() if name in known}
        if own_labels:
            # Such a model computes its loss from its own parameter, whatever else lands in **kwargs.
            inputs["labels"] = next((given[name] for name in own_labels if name in given), None)
        return self.inner(**inputs)

    vars(forward)["__signature__"] = signature
    wrapper = type(type(model).__name__, (torch.nn.Module,), {"forward": forward})()
    wrapper.inner = model
    return wrapper


def _as_signature(forward: Forward) -> inspect.Signature:
    parameters = [Parameter("self", Parameter.POSITIONAL_ONLY)]
    for name in forward.parameters:
        default = Parameter.empty if name in forward.required else None
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
    if forward.takes_kwargs:
        parameters.append(Parameter("kwargs", Parameter.VAR_KEYWORD))
    return inspect.Signature(parameters)
