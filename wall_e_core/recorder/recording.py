"""Recording a Trainer, or the loaders of a plain loop, into a spool."""

import json
import math
import sys
from dataclasses import dataclass, field
from typing import Any

from wall_e_core.errors import WallEError
from wall_e_core.recorder import model, objects, packing, tokenizer
from wall_e_core.recorder.drawing import Parts
from wall_e_core.recorder.facts import Facts, Packing
from wall_e_core.recorder.split import Budget, SplitRecorder
from wall_e_core.recorder.spool import Spool

TRAINING_BUDGET = Budget(rows=20_000, characters=128_000_000, seconds=60)
EVALUATION_BUDGET = Budget(rows=2_000, characters=16_000_000, seconds=15)
MOST_EVALUATION_SETS = 8
MOST_EPOCHS = 100
LIBRARIES = ("torch", "transformers", "datasets", "accelerate", "trl", "peft", "llamafactory")
# Those of Trainer's and TRL's settings that shape the data. No other is stored, as it might be a secret.
SETTINGS = (
    "per_device_train_batch_size",
    "per_device_eval_batch_size",
    "gradient_accumulation_steps",
    "num_train_epochs",
    "max_steps",
    "logging_steps",
    "seed",
    "data_seed",
    "train_sampling_strategy",
    "group_by_length",
    "dataloader_drop_last",
    "dataloader_num_workers",
    "remove_unused_columns",
    "label_smoothing_factor",
    "max_length",
    "max_prompt_length",
    "truncation_mode",
    "packing",
    "packing_strategy",
    "padding_free",
    "pad_to_multiple_of",
    "completion_only_loss",
    "assistant_only_loss",
)


@dataclass
class Target:
    """What is about to train."""

    loaders: dict[str, Any]
    """The training loader comes first."""
    trainer: Any = None
    model: Any = None
    tokenizer: Any = None
    datasets: dict[str, Any] = field(default_factory=dict)
    """By split, as they were before Trainer removed columns."""

    @staticmethod
    def of_trainer(trainer: Any) -> "Target":
        if trainer.train_dataset is None and _inherits(trainer, "get_train_dataloader"):
            raise WallEError("The Trainer has no training data.", "Give it a train_dataset.")
        loaders, datasets = {"train": trainer.get_train_dataloader()}, {"train": trainer.train_dataset}
        if isinstance(trainer.eval_dataset, dict):
            for key in list(trainer.eval_dataset)[:MOST_EVALUATION_SETS]:
                loaders[f"eval_{key}"] = trainer.get_eval_dataloader(key)
                datasets[f"eval_{key}"] = trainer.eval_dataset[key]
        elif trainer.eval_dataset is not None:
            loaders["eval"], datasets["eval"] = trainer.get_eval_dataloader(), trainer.eval_dataset
        found = tokenizer.nearest([trainer.processing_class, *objects.reachable(trainer.data_collator)])
        return Target(loaders, trainer, trainer.model, found, datasets)

    @staticmethod
    def of_loaders(loaders: dict[str, Any]) -> "Target":
        parts = Parts.of(next(iter(loaders.values())))
        found = tokenizer.nearest([*objects.reachable(parts.collate), *objects.reachable(parts.dataset)])
        return Target(loaders, tokenizer=found)


def record(target: Target, spool: Spool, facts: Facts, *, detached: bool = False) -> None:
    """Fill in `facts`, and write them with the batches. If `detached`, the loaders are left where they are."""
    facts.versions = {"python": sys.version.split()[0]}
    for name in LIBRARIES:
        if version := getattr(sys.modules.get(name), "__version__", None):
            facts.versions[name] = str(version)
    if target.trainer is not None:
        _describe_trainer(target.trainer, facts)
    if target.model is not None:
        facts.model = model.describe(target.model, getattr(target.trainer, "processing_class", None))
        model.save_config(target.model, spool.tokenizer)
    if target.tokenizer is not None:
        facts.tokenizer = model.short_name(target.tokenizer.name_or_path) or type(target.tokenizer).__name__
        tokenizer.save(target.tokenizer, spool.tokenizer)
    for number, (name, loader) in enumerate(target.loaders.items()):
        parts = _detached(Parts.of(loader)) if detached else Parts.of(loader)
        recorder = SplitRecorder(name, parts, whole_dataset=target.datasets.get(name), tokenizer=target.tokenizer)
        if number == 0:
            _record_training(target, recorder, spool, facts)
        else:
            for _ in recorder.batches(spool.batches(number), EVALUATION_BUDGET):
                pass
        facts.splits.append(recorder.facts)
    spool.facts.write_text(json.dumps(facts, default=vars), encoding="utf-8")


def _detached(parts: Parts) -> Parts:
    try:
        return parts.detached()
    except TypeError as error:
        raise WallEError(
            f"The loader cannot be copied ({error}), and reading it would use up rows that training needs.",
            "Run the script under `wall-e trace` instead.",
        ) from error


def _record_training(target: Target, recorder: SplitRecorder, spool: Spool, facts: Facts) -> None:
    if target.trainer is not None:
        recorder.parts.set_epoch(0)
    for number, batch in enumerate(recorder.batches(spool.batches(0), TRAINING_BUDGET)):
        if number == 0 and target.trainer is not None and facts.model is not None:
            arguments = model.arguments_of_forward(target.trainer, batch)
            facts.model.receives = None if arguments is None else list(arguments)
        if facts.packing is None and (boundary := packing.first_boundary(batch)):
            facts.packing = _packing(target, batch, boundary, facts)
    recorder.write_order(spool.order(0), _epochs(target.trainer, recorder, facts))
    if recorder.collator_is_random:
        facts.notes.append("The collator draws random numbers, so a real run's batches are another draw.")


def _packing(target: Target, batch: dict[str, Any], boundary: packing.Boundary, facts: Facts) -> Packing:
    if any(entry.setting == "attn_implementation" for entry in facts.set_aside):
        return Packing("unknown", "The script's attention implementation needs a GPU, so it was not run.")
    arguments = model.arguments_of_forward(target.trainer, batch) if target.trainer is not None else None
    if arguments is None:
        return Packing("unknown", "How the script calls its model was not seen.")
    if getattr(target.trainer.args, "gradient_checkpointing", False):
        # In training, checkpointing switches the cache off.
        arguments["use_cache"] = False
    return packing.measure(target.model, arguments, boundary)


def _epochs(trainer: Any, recorder: SplitRecorder, facts: Facts) -> int:
    """How many epochs' orders are worth recording. What a plain loop does between its epochs is not known."""
    if trainer is None:
        return 1
    if trainer.args.max_steps <= 0:
        return min(math.ceil(trainer.args.num_train_epochs), MOST_EPOCHS)
    rows = trainer.args.max_steps * facts.accumulation * facts.devices * (recorder.facts.batch_size or 1)
    return min(math.ceil(rows / (recorder.facts.dataset_rows or 1)) + 1, MOST_EPOCHS)


def _describe_trainer(trainer: Any, facts: Facts) -> None:
    arguments = trainer.args
    facts.trainer = type(trainer).__name__
    for name in SETTINGS:
        value = getattr(arguments, name, None)
        if isinstance(value, bool | int | float | str):
            facts.settings[name] = value
    facts.accumulation, facts.devices = arguments.gradient_accumulation_steps, arguments.world_size
    if _inherits(trainer, "get_train_dataloader"):
        facts.sharding = "split batches" if arguments.accelerator_config.split_batches else "whole batches"
    facts.has_own_loss = trainer.compute_loss_func is not None or not _inherits(trainer, "compute_loss")
    facts.label_names = list(trainer.label_names)


def _inherits(trainer: Any, method: str) -> bool:
    """Whether it has this method from Trainer itself."""
    return getattr(type(trainer), method) is getattr(sys.modules["transformers.trainer"].Trainer, method)
