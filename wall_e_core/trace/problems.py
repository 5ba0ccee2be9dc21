"""What goes wrong with a recorded batch."""

import math
from dataclasses import dataclass
from typing import Any

from wall_e_core.batching import prediction
from wall_e_core.batching.problems import Problem
from wall_e_core.observing.collation import leaves
from wall_e_core.observing.diagnosis import Cause, Diagnosis
from wall_e_core.observing.fate import renamings
from wall_e_core.presets import Head
from wall_e_core.presets.pretokenized_task import SURE_LABEL_NAME
from wall_e_core.recorder.facts import Failure, ModelFacts, RecordedBatch, RecordedValue, SplitFacts
from wall_e_core.tokens.ragged import IGNORE
from wall_e_core.trace.folder import Manifest


@dataclass(frozen=True)
class BatchProblem(Failure):
    """As a trace stores it, whether or not the batch could be made."""

    @property
    def problem(self) -> Problem:
        return Problem(self.code, self.message, self.advice, column=self.column, error=self.error)


def problems_of(batch: RecordedBatch, split: SplitFacts, manifest: Manifest) -> list[BatchProblem]:
    if batch.failure:
        return [BatchProblem(**vars(batch.failure))]
    everyone = list(range(len(batch.rows)))
    problems = [_stored(diagnosis, everyone) for diagnosis in _at_forward(batch, split, manifest) if diagnosis]
    problems += _lost_labels(batch, split)
    if manifest.head is Head.MASKED_LM and "labels" in batch.tensors:
        problems += _nothing_masked(batch.tensors["labels"], everyone)
    if manifest.model and manifest.model.image_token is not None:
        problems += _images_apart(batch, manifest.model)
    return problems


def _stored(diagnosis: Diagnosis, culprits: list[int]) -> BatchProblem:
    return BatchProblem(
        code=diagnosis.cause.code,
        message=diagnosis.message,
        advice=diagnosis.advice,
        column=diagnosis.column,
        error=diagnosis.error,
        culprits=culprits,
    )


def _at_forward(batch: RecordedBatch, split: SplitFacts, manifest: Manifest) -> list[Diagnosis | None]:
    model = manifest.model
    if model is None or model.receives is None:
        return []
    renamed = renamings(split.fates)
    if manifest.has_own_loss:
        # It may take a renamed column out of the batch before it calls the model.
        renamed = {old: new for old, new in renamed.items() if new in model.receives}
    mismatch = prediction.mismatch(model.forward, model.receives, renamed)
    if mismatch or manifest.has_own_loss:
        return [mismatch]
    present: dict[str, Any] = {name: tensor.dtype or tensor.values for name, tensor in batch.tensors.items()}
    labels = prediction.labels_in(present, [*manifest.label_names, *model.forward.label_names])
    if not labels and model.forward.label_names:
        dropped = [fate.column for fate in split.fates if fate.by == "Trainer"]
        return [prediction.no_labels(present, next(filter(SURE_LABEL_NAME.search, dropped), None))]
    if labels and split is not manifest.splits[0]:
        return [prediction.no_eval_metrics(present, manifest.label_names, label_key=labels[0])]
    return []


def _lost_labels(batch: RecordedBatch, split: SplitFacts) -> list[BatchProblem]:
    removed = {fate.column for fate in split.fates if fate.by == "Trainer"}
    rows = [{name: value for name, value in row.items() if name not in removed} for row in batch.rows]
    if not all("labels" in row for row in rows) or not (diagnosis := prediction.lost_labels(rows, split.fates)):
        return []
    if diagnosis.cause is Cause.LABEL_AND_LABELS:
        culprits = [place for place, row in enumerate(rows) if row.get("label") != row["labels"]]
    else:
        culprits = [place for place, row in enumerate(rows) if _says_more_than_its_ids(row)]
    return [_stored(diagnosis, culprits)] if culprits else []


def _says_more_than_its_ids(row: dict[str, Any]) -> bool:
    """Padding aside, and the first label, which is never trained.

    >>> _says_more_than_its_ids({"input_ids": [5, 6, 0], "attention_mask": [1, 1, 0], "labels": [5, 6, -100]})
    False
    """
    ids, labels = leaves(row.get("input_ids")), leaves(row["labels"])
    if len(ids) != len(labels):
        return True
    mask = leaves(row.get("attention_mask")) or [1] * len(ids)
    return any(on and id_ != label for id_, label, on in list(zip(ids, labels, mask, strict=False))[1:])


def _nothing_masked(labels: RecordedValue, culprits: list[int]) -> list[BatchProblem]:
    if any(label != IGNORE for label in leaves(labels.values)):
        return []
    message = "The collator masked no token in a whole batch, so its loss is NaN."
    advice = "Raise the batch size, or join short rows."
    return [BatchProblem("no-trained-tokens", message, advice, column="labels", error=None, culprits=culprits)]


def _images_apart(batch: RecordedBatch, model: ModelFacts) -> list[BatchProblem]:
    """Each piece of an image takes the place of one placeholder, so the model needs as many of both."""
    ids, pixels = batch.tensors.get("input_ids"), batch.tensors.get("pixel_values")
    if ids is None or not isinstance(ids.values, list):
        return []
    placeholders = leaves(ids.values).count(model.image_token)
    has_pixels = pixels is not None and pixels.dtype is not None
    culprits = list(range(len(batch.rows)))
    if placeholders and not has_pixels:
        message = "The ids hold image placeholders, but the batch has no pixel_values."
        advice = "Keep the image column (remove_unused_columns=False), and pass the images to the processor."
        return [BatchProblem("image-tokens", message, advice, column="pixel_values", error=None, culprits=culprits)]
    expected = _expected_placeholders(batch.tensors, model) if has_pixels else 0
    if placeholders == expected or (expected is None and placeholders):
        return []
    needed = "placeholders" if expected is None else f"{expected:,} placeholders"
    message = f"A batch's images need {needed}, but its ids hold {placeholders:,}."
    advice = "Do not truncate rows with images (in TRL, max_length=None), or make the images smaller."
    mask = batch.tensors.get("attention_mask")
    if mask and len(mask.shape) == 2 and len(mask.values) == len(culprits):
        # Only a row without padding can have been cut.
        culprits = [place for place, row in enumerate(mask.values) if all(row)] or culprits
    return [BatchProblem("image-tokens", message, advice, column="input_ids", error=None, culprits=culprits)]


def _expected_placeholders(tensors: dict[str, RecordedValue], model: ModelFacts) -> int | None:
    grids, images = tensors.get("image_grid_thw"), tensors["pixel_values"].images
    if grids and grids.values and model.patches_per_token:
        return int(sum(map(math.prod, grids.values)) // model.patches_per_token)
    if images is not None and model.tokens_per_image:
        return images * model.tokens_per_image
    return None
