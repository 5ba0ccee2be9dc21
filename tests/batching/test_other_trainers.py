"""The presets whose trainers tokenize the stored text themselves, through those trainers."""

import math
import runpy

import pytest
import torch
import transformers
from helpers import BERT, CHAT, GPT2, example, recipe_for, write_jsonl
from planting import each, sentence, turns

from wall_e_core import export_dataset
from wall_e_core.batching import Loader, models
from wall_e_core.pipeline import Run

pytestmark = pytest.mark.filterwarnings("ignore::wall_e_core.errors.WallEWarning")
QUIET = {"use_cpu": True, "report_to": [], "save_strategy": "no", "disable_tqdm": True, "bf16": False, "max_steps": 1}


def exported(recipe, folder):
    """The preview, and what the export's script defines."""
    recipe = recipe.edit("batching", batch_size=4)
    return Loader(Run(recipe)), runpy.run_path(str(export_dataset(recipe, folder / "out") / "load_export.py"))


def assert_same_epoch(loader, batches):
    """The trainer may add tensors of its own."""
    batches = list(batches)
    assert len(batches) == loader.count
    for index, theirs in enumerate(batches):
        ours = loader.batch(index).tensors
        assert any(name.endswith("input_ids") for name in ours)
        for name, tensor in ours.items():
            assert torch.equal(tensor, theirs[name]), (index, name)


@pytest.mark.parametrize("negatives", [0, 1, 3])
def test_embedding_batches_equal_those_of_sentence_transformers_and_train(tmp_path, negatives):
    st = pytest.importorskip("sentence_transformers")
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    rows = each(lambda i: {"id": i, "query": sentence(i), "pos": [sentence(i + 100)], "label": 1})
    if negatives:
        rows = [row | {"neg": [sentence(f"{row['id']} {n}") for n in range(negatives)]} for row in rows]
    recipe = recipe_for(write_jsonl(tmp_path / "rows.jsonl", rows), "auto", BERT, max_length=12)
    loader, script = exported(recipe, tmp_path)
    assert len(script["text_columns"]) == 2 + negatives
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    transformers.BertModel(transformers.BertConfig(**sizes)).save_pretrained(tmp_path / "model")
    script["tokenizer"].save_pretrained(tmp_path / "model")
    model = st.SentenceTransformer(str(tmp_path / "model"), device="cpu")
    model.max_seq_length = script["max_seq_length"]
    trainer = st.SentenceTransformerTrainer(
        model=model,
        args=st.SentenceTransformerTrainingArguments(tmp_path / "runs", per_device_train_batch_size=4, **QUIET),
        train_dataset=script["train"].select_columns(script["text_columns"]),
        loss=MultipleNegativesRankingLoss(model),
    )
    assert_same_epoch(loader, trainer.get_train_dataloader())
    seen = []
    model.register_forward_pre_hook(lambda _, given: seen.append(given[0]["input_ids"]))
    assert 0 < trainer.train().training_loss < math.inf
    assert torch.equal(seen[0], loader.batch().tensors["anchor_input_ids"])


def judged_chats():
    system = [{"role": "system", "content": "Be brief."}]
    return each(
        lambda i: {"messages": system + turns(*(sentence(i + n) for n in (0, 50, 100, 150))), "label": i % 3 > 0}
    )


@pytest.mark.parametrize(
    ("rows", "settings"),
    [(None, {"max_length": 48}), (None, {"tokenizer": GPT2, "max_length": 16}), (judged_chats(), {"tokenizer": CHAT})],
    ids=["template", "plain", "turns"],
)
def test_unpaired_batches_equal_those_of_kto_and_train(tmp_path, rows, settings):
    trl = pytest.importorskip("trl")
    recipe = example("unpaired-preference", **settings)
    if rows:
        recipe = recipe_for(write_jsonl(tmp_path / "rows.jsonl", rows), "auto", **settings)
    loader, script = exported(recipe, tmp_path)
    trainer = trl.KTOTrainer(
        model=models.shrunken(loader.preset, None),
        ref_model=models.shrunken(loader.preset, None),
        args=trl.KTOConfig(tmp_path / "runs", per_device_train_batch_size=4, **script["kto_settings"], **QUIET),
        train_dataset=script["train"],
        processing_class=script["tokenizer"],
    )
    assert_same_epoch(loader, trainer.get_train_dataloader())
    assert 0 < trainer.train().training_loss < math.inf


@pytest.mark.parametrize("tokenizer", [CHAT, GPT2])
def test_prompts_are_those_that_grpo_generates_from_and_the_reward_gets_the_other_columns(tmp_path, tokenizer):
    trl = pytest.importorskip("trl")
    rows = each(lambda i: {"problem": sentence(i), "answer": str(i), "label": f"row {i}"})
    loader, script = exported(
        recipe_for(write_jsonl(tmp_path / "rows.jsonl", rows), "prompt-only", tokenizer), tmp_path
    )
    given, rewarded = [], []

    def reward(completions, answer, label, **others):
        rewarded.extend(zip(answer, label, strict=True))
        return [float(len(str(completion))) for completion in completions]

    model = models.shrunken(loader.preset, None)
    model.register_forward_pre_hook(lambda _, args, inputs: given.append(inputs["input_ids"]), with_kwargs=True)
    sizes = {"per_device_train_batch_size": 8, "num_generations": 2, "max_completion_length": 2}
    trl.GRPOTrainer(
        model=model,
        reward_funcs=reward,
        args=trl.GRPOConfig(tmp_path / "runs", **sizes, **script["grpo_settings"], **QUIET),
        train_dataset=script["train"],
        processing_class=script["tokenizer"],
    ).train()
    batch = loader.batch()
    assert torch.equal(given[0][::2], batch.tensors["input_ids"])
    assert batch.tensors["attention_mask"][:, -1].all() and not batch.tensors["attention_mask"].all()
    assert rewarded[::2] == [(str(row), f"row {row}") for row in batch.source_rows]
