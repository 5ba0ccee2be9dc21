"""`audit`: the faults of someone's own Trainer or DataLoader, found in their process."""

import itertools
import pickle
from dataclasses import dataclass
from typing import NamedTuple

import pytest
import torch
import training_scripts
import transformers
from datasets import Dataset
from faulty import SOUND_ROW, shown
from helpers import recipe_for
from planting import finding, found
from torch.utils.data import DataLoader, IterableDataset
from training_scripts import QUESTIONS

from wall_e_core import WallEError, audit, preview_batch
from wall_e_core.batching.batch import TensorSummary
from wall_e_core.observing import randomness
from wall_e_core.pipeline import Run
from wall_e_core.recorder import recording
from wall_e_core.recorder.split import Budget
from wall_e_core.trace import in_process
from wall_e_core.trace.folder import named_by

pytestmark = pytest.mark.filterwarnings("ignore::wall_e_core.WallEWarning")


@pytest.fixture
def tokenizer(checkpoint):
    return transformers.AutoTokenizer.from_pretrained(checkpoint)


@pytest.fixture
def rows(tokenizer):
    texts = [f"{question}{' very' * (place % 3)}{tokenizer.eos_token}" for place, question in enumerate(QUESTIONS)]
    return [dict(tokenizer(text)) for text in texts]


def trainer_of(model, data, collator=None, kind=transformers.Trainer, eval_dataset=None, **settings):
    arguments = transformers.TrainingArguments("run", **training_scripts.SETTINGS | settings)
    return kind(model, arguments, collator, data, eval_dataset)


def on_the_check_page(folder, code):
    recipe = recipe_for(folder)
    return shown(Run(named_by(recipe).completed(recipe)), code)


def causal(checkpoint):
    return transformers.AutoModelForCausalLM.from_pretrained(checkpoint)


def classifier(checkpoint, **settings):
    return transformers.AutoModelForSequenceClassification.from_pretrained(checkpoint, **settings)


def errors(report):
    return {finding.code: finding.rows.tolist() for finding in report.open_errors}


class SaysLabel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(500, 2)

    def forward(self, input_ids, attention_mask, label=None):
        raise AssertionError("An audit does not run the model.")


def test_a_forward_that_says_label_is_at_fault_unless_the_trainer_takes_the_labels_itself(rows, tokenizer):
    class OwnLoss(transformers.Trainer):
        def compute_loss(self, model, inputs, **_):
            labels = inputs.pop("labels")
            return torch.nn.functional.cross_entropy(model(**inputs), labels)

    data = [row | {"label": place % 2} for place, row in enumerate(rows)]
    collator = transformers.DataCollatorWithPadding(tokenizer)
    report = audit(trainer_of(SaysLabel(), data, collator))
    assert list(errors(report)) == ["forward-mismatch"]
    assert "renamed it to labels" in report.findings[0].summary
    assert report.findings[0].fix is None
    own = audit(trainer_of(SaysLabel(), data, collator, kind=OwnLoss))
    assert (errors(own), own.skipped["no-labels"]) == ({}, "OwnLoss computes the loss in its own way.")


def test_a_label_beyond_the_models_classes_is_named_by_its_place_in_the_scripts_data(checkpoint, rows, tokenizer):
    data = [row | {"label": 2 if place == 12 else place % 2} for place, row in enumerate(rows)]
    collator = transformers.DataCollatorWithPadding(tokenizer)
    report = audit(trainer_of(classifier(checkpoint), data[:10], collator, eval_dataset=data[10:]))
    assert finding(report, "label-out-of-range").dataset_rows == [("eval", 2)]
    assert not errors(audit(trainer_of(classifier(checkpoint, num_labels=3), data, collator)))


def test_a_label_that_trainer_drops_is_named(checkpoint, rows, tokenizer):
    data = Dataset.from_list([row | {"sentiment": place % 2} for place, row in enumerate(rows)])
    report = audit(trainer_of(classifier(checkpoint), data, transformers.DataCollatorWithPadding(tokenizer)))
    assert "sentiment is not a name that Trainer keeps" in finding(report, "no-labels").summary


def test_a_collator_that_raises_is_a_result_with_its_cause_column_and_rows(checkpoint, rows, tokenizer):
    data = [row | {"label": "good" if place == 6 else place % 2} for place, row in enumerate(rows)]
    trainer = trainer_of(classifier(checkpoint), data, transformers.DataCollatorWithPadding(tokenizer))
    fault = finding(audit(trainer), "label-type")
    assert fault.rows.tolist() == [6]
    assert "label holds text" in fault.summary and "Unable to create tensor" not in fault.summary


def test_the_loader_that_a_trainer_prepared_with_accelerate(checkpoint):
    loader = training_scripts.plain(checkpoint).get_train_dataloader()
    with in_process.traced(loader) as folder:
        assert preview_batch(folder).tensors["labels"].equal(next(iter(loader))["labels"])


def test_a_transform_that_needs_a_dropped_column(checkpoint, tokenizer):
    data = Dataset.from_dict({"text": QUESTIONS, "label": [0, 1] * 7})
    data.set_transform(lambda batch: {**tokenizer(batch["text"]), "label": batch["label"]})
    report = audit(trainer_of(classifier(checkpoint), data, transformers.DataCollatorWithPadding(tokenizer)))
    assert "transform needs text, but Trainer dropped it" in finding(report, "forward-mismatch").summary


def test_masked_labels_that_the_collator_overwrites(checkpoint, rows, tokenizer):
    data = [{"input_ids": row["input_ids"][-6:], "labels": row["input_ids"][-6:]} for row in rows]
    data[4]["labels"] = [-100, -100, *data[4]["labels"][2:]]
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    assert errors(audit(trainer_of(causal(checkpoint), data, collator))) == {"labels-overwritten": [4]}


def test_packed_texts_leak_exactly_when_the_model_ignores_their_boundaries(checkpoint, rows, tokenizer):
    flatten = transformers.DataCollatorWithFlattening()

    def with_a_mask(batch):
        flat = flatten(batch)
        return flat | {"attention_mask": torch.ones_like(flat["input_ids"])}

    report = audit(trainer_of(causal(checkpoint), rows, flatten), tokenizer=tokenizer)
    assert "packing-leak" in report.passed
    report = audit(trainer_of(causal(checkpoint), rows, with_a_mask), tokenizer=tokenizer)
    assert errors(report) == {"packing-leak": list(range(14))}
    with in_process.traced(trainer_of(causal(checkpoint), rows, with_a_mask), tokenizer) as folder:
        assert on_the_check_page(folder, "packing-leak") == ((), (), SOUND_ROW)


def test_an_identical_pair(checkpoint):
    trainer = training_scripts.dpo(checkpoint)

    def same_at_three(row, place):
        return {"rejected_ids": row["chosen_ids" if place == 3 else "rejected_ids"]}

    trainer.train_dataset = trainer.train_dataset.map(same_at_three, with_indices=True)
    assert errors(audit(trainer)) == {"identical-pair": [3]}


@pytest.mark.parametrize(
    ("length", "masks", "said"), [(30, True, None), (3, True, "16 placeholders"), (30, False, "as text")]
)
def test_image_placeholders(rows, tokenizer, length, masks, said):
    image = len(tokenizer)

    def collate(batch):
        ids = [([image] * 4 + row["input_ids"])[:length] for row in batch]
        padded = tokenizer.pad({"input_ids": ids}, return_tensors="pt")
        ignored = (padded["attention_mask"] == 0) | ((padded["input_ids"] == image) & masks)
        pixels = torch.linspace(-1, 2, len(batch) * 192).reshape(-1, 3, 8, 8)
        return {**padded, "labels": padded["input_ids"].masked_fill(ignored, -100), "pixel_values": pixels}

    trainer = trainer_of(training_scripts.tiny_llava(image + 1, image), rows, collate)
    with in_process.traced(trainer) as folder:
        assert preview_batch(folder).tensors["pixel_values"] == TensorSummary((4, 3, 8, 8), "float32", -1, 2)
        if said:
            (placeholders,), _, _ = on_the_check_page(folder, "image-tokens")
            assert placeholders.count(str(image)) == min(length, 4)
    report = audit(trainer)
    assert said in finding(report, "image-tokens").summary if said else not errors(report)


def test_a_loader_of_pictures_gets_the_batch_checks_alone():
    pictures = [(torch.rand(3, 8, 9 if place == 5 else 8), place % 2) for place in range(8)]
    report = audit(DataLoader(pictures, batch_size=2))
    assert errors(report) == {"ragged-batch": [4, 5]}
    assert report.skipped["duplicate-rows"] == "The batches hold no input_ids."


class Example(NamedTuple):
    input_ids: torch.Tensor
    labels: torch.Tensor


@dataclass
class Stacked:
    input_ids: torch.Tensor
    labels: torch.Tensor


@pytest.mark.parametrize("collate", [None, lambda rows: Stacked(*torch.utils.data.default_collate(rows))])
def test_named_tuples_and_dataclasses_keep_their_names(collate):
    rows = [Example(torch.arange(6) + row, torch.arange(6) + row) for row in range(4)]
    with in_process.traced(DataLoader(rows, batch_size=2, collate_fn=collate)) as folder:
        fates = preview_batch(folder).fates
    assert [(fate.column, fate.outcome) for fate in fates] == [("input_ids", "kept"), ("labels", "kept")]


def test_labels_that_a_plain_loop_may_shift_by_itself_are_only_a_warning(rows, tokenizer):
    data = [{"input_ids": row["input_ids"][:-1], "labels": row["input_ids"][1:]} for row in rows]
    loader = DataLoader(data, batch_size=4, collate_fn=transformers.DataCollatorForSeq2Seq(tokenizer))
    assert list(found(audit(loader), "labels-shifted")) == ["warning"]


@pytest.mark.parametrize("own_generator", [True, False])
def test_the_random_state_and_the_order_stay_as_they_were(rows, tokenizer, own_generator):
    tokenizer.mask_token = "<|im_start|>"

    def epoch(audited):
        transformers.set_seed(3)
        generator = torch.Generator().manual_seed(1) if own_generator else None
        collator = transformers.DataCollatorForLanguageModeling(tokenizer, seed=5 if own_generator else None)
        loader = DataLoader(rows, batch_size=4, shuffle=True, generator=generator, collate_fn=collator)
        before = randomness.state()
        if audited:
            audit(loader)
        assert randomness.state() == before
        return [batch["labels"].tolist() for batch in loader]

    assert epoch(audited=True) == epoch(audited=False)


def test_a_stream_that_can_be_read_only_once_is_not_used_up(rows):
    class Once(IterableDataset):
        def __init__(self):
            self.rows = (row for row in rows)

        def __iter__(self):
            return self.rows

    stream = Once()
    with pytest.raises(WallEError, match="wall-e trace"):
        audit(DataLoader(stream))
    assert list(stream) == rows


def test_an_endless_stream_is_bounded_and_says_what_it_covers(rows, tokenizer, monkeypatch):
    class Endless(IterableDataset):
        def __iter__(self):
            return itertools.cycle(rows)

    monkeypatch.setattr(recording, "TRAINING_BUDGET", Budget(rows=10, characters=10**9, seconds=600))
    report = audit(DataLoader(Endless(), batch_size=4, collate_fn=transformers.DataCollatorWithPadding(tokenizer)))
    assert report.covers == "the first 3 batches of train (12 rows)"


def test_a_report_and_a_batch_are_short_to_print_and_escape_their_data(tokenizer):
    data = [{"input_ids": tokenizer("<b>bold</b> " * 40)["input_ids"], "<i>": place} for place in range(4)]
    loader = DataLoader(data, batch_size=4, collate_fn=transformers.default_data_collator)
    with in_process.traced(loader, tokenizer) as folder:
        batch = preview_batch(folder)
    report = audit(loader, tokenizer=tokenizer)
    assert repr(batch).startswith("<Batch of 4 rows, default_data_collator, input_ids (4, ")
    assert "duplicate-rows (warning)" in repr(report) and max(len(repr(batch)), len(repr(report))) < 200
    assert "&lt;i&gt;" in batch._repr_html_() and "<i>" not in batch._repr_html_()
    assert "duplicate-rows" in report._repr_html_()
    assert repr(pickle.loads(pickle.dumps(batch))) == repr(batch)


@pytest.mark.parametrize(("target", "tokenizer"), [([1, 2], None), (DataLoader([1]), "gpt2")])
def test_anything_else_is_explained(target, tokenizer):
    with pytest.raises(WallEError, match=r"takes a .*, not a (list|str)"):
        audit(target, tokenizer=tokenizer)
