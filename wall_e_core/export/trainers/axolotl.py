"""For Axolotl, which takes our tokens for fine-tuning, and renders preference pairs itself."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.export.trainers.handover import (
    TRAIN,
    VALIDATION,
    Handover,
    Training,
    output_folder,
    write_jsonl,
    write_parquet,
)
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW

# Axolotl has no default, and refuses a config without one.
LEARNING_RATE = 2e-5
NOT_RUN = "Wall-E's configs for Axolotl are tested against its schema, but were never run. Trace this one to be sure."
PACKS_ITSELF = "Axolotl packs the examples itself, so others will share a sequence than Wall-E showed."
RENDERS_ITSELF = (
    "Axolotl renders pairs itself, so its tokens may differ from those shown. It reads only the last turn of an answer "
    "and each turn's role and content, with no tools, reasoning or template variables, and strips an answer's end."
)


def handover(training: Training) -> Handover:
    differences = [*training.differences(), NOT_RUN]
    gets = "Axolotl gets the tokens and labels that Wall-E showed."
    if training.has_pairs:
        if not values.is_list(training.run.tokens.table.field("chosen").type):
            raise WallEError("The export for Axolotl takes pairs only as chats.", "Choose a chat model's tokenizer.")
        gets = "Axolotl gets the prompts and answers as text."
        differences.append(RENDERS_ITSELF)
        if cut := _rows_that_are_cut(training):
            limit = training.preset.length.max_length
            differences.append(f"Axolotl drops pairs over {limit:,} tokens, where Wall-E cuts them: about {cut:,}.")
    elif training.preset.length.best_fit:
        differences.append(PACKS_ITSELF)
    return Handover(
        title="Axolotl",
        command="axolotl train axolotl.yaml",
        config_file="axolotl.yaml",
        config=partial(_config, training),
        write_data=partial(_write_data, training),
        gets=gets,
        differences=differences,
    )


def _rows_that_are_cut(training: Training) -> int:
    tokens = training.run.tokens
    overlong = np.asarray(tokens.lengths["length"]) > training.preset.length.max_length
    return len(np.intersect1d(np.asarray(tokens.lengths[ROW])[overlong], tokens.table[ROW]))


def _config(training: Training, out: Path) -> dict[str, Any]:
    preset, recipe = training.preset, training.run.recipe
    config: dict[str, Any] = {"base_model": training.model(out)}
    if preset.tokenizer.revision:
        config["revision_of_model"] = preset.tokenizer.revision
    if preset.borrows_pad:
        config["special_tokens"] = {"pad_token": preset.tokenizer.traits.eos_token}
    if training.own_template:
        config |= {"chat_template": "jinja", "chat_template_jinja": training.own_template}
    if training.has_pairs:
        config["rl"] = "dpo"
    config["datasets"] = [_dataset(training, TRAIN)]
    if VALIDATION in training.splits:
        config |= {"test_datasets": [_dataset(training, VALIDATION)], "eval_strategy": "epoch"}
    return config | {
        "sequence_len": preset.length.max_length,
        "sample_packing": preset.length.best_fit,
        "micro_batch_size": recipe.batching.batch_size,
        "gradient_accumulation_steps": 1,
        "dataloader_drop_last": recipe.batching.drop_last,
        "learning_rate": LEARNING_RATE,
        "seed": recipe.dataset.seed,
        "output_dir": output_folder(out),
    }


def _dataset(training: Training, split: str) -> dict[str, Any]:
    # Axolotl calls the one split of any single file train.
    if not training.has_pairs:
        # With no type, it takes input_ids, attention_mask and labels as they are.
        return {"path": f"data/{split}.parquet", "ds_type": "parquet", "split": TRAIN, "type": None}
    return {"path": f"data/{split}.jsonl", "split": TRAIN, "type": "chat_template.default", "field_messages": "prompt"}


def _write_data(training: Training, folder: Path) -> None:
    for split in training.splits:
        if training.has_pairs:
            write_jsonl(folder / "data" / f"{split}.jsonl", training.stored_rows(split))
        else:
            examples = training.examples(split, packed=not training.preset.length.best_fit)
            write_parquet(folder / "data" / f"{split}.parquet", map(pa.table, map(training.model_inputs, examples)))
