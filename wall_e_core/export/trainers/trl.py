"""For TRL's command line: `trl sft` takes our tokens, and `trl dpo` the text."""

from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import yaml

from wall_e_core.export.trainers.handover import (
    VALIDATION,
    Handover,
    Training,
    output_folder,
    write_jsonl,
    write_parquet,
    write_text,
)
from wall_e_core.presets.best_fit import LENGTHS
from wall_e_core.storage.tables import ROW

TEMPLATE_FILE = "chat_template.jinja"
GETS_TOKENS = "TRL gets the tokens and labels that Wall-E showed, already cut and, if the recipe says so, packed."
GETS_TEXT = (
    "TRL gets the prompts and answers as text. With the config's length it builds the tokens that Wall-E showed."
)
NO_OWN_TEMPLATE = (
    "trl dpo has no setting for a chat template. It will render with the model's own, and so build other tokens."
)


def handover(training: Training) -> Handover:
    command = "dpo" if training.has_pairs else "sft"
    differences = training.differences()
    gets = GETS_TEXT if training.has_pairs else GETS_TOKENS
    if training.has_pairs and (own_way := _rendered_otherwise(training)):
        differences += own_way
        gets = "TRL gets the prompts and answers as text."
    return Handover(
        title="TRL",
        command=f"trl {command} --config {command}.yaml",
        config_file=f"{command}.yaml",
        config=partial(_config, training),
        write_data=partial(_write_data, training),
        gets=gets,
        differences=differences,
    )


def _rendered_otherwise(training: Training) -> list[str]:
    """The preset has flagged the pairs that TRL will not render or mask as it did."""
    if training.own_template:
        return [NO_OWN_TEMPLATE]
    tokens = training.run.tokens
    flags = tokens.ledger.filter(pc.equal(tokens.ledger["code"], "no-exact-mask"))
    flags = flags.filter(pc.is_in(flags[ROW], tokens.table[ROW].combine_chunks()))
    counted = flags.group_by("reason", use_threads=False).aggregate([(ROW, "count_distinct")])
    return [f"In {row[f'{ROW}_count_distinct']:,} of the pairs, {row['reason']}." for row in counted.to_pylist()]


def _config(training: Training, out: Path) -> dict[str, Any]:
    preset, recipe = training.preset, training.run.recipe
    config: dict[str, Any] = {"model_name_or_path": training.model(out)}
    if preset.tokenizer.revision:
        config["model_revision"] = preset.tokenizer.revision
    config |= {"dataset_name": "./data", "max_length": preset.length.max_length}
    if training.has_pairs and preset.length.side == "left":
        config["truncation_mode"] = "keep_end"
    if training.own_template and not training.has_pairs:
        # The tokens are made already. This saves the template with the model.
        config["chat_template_path"] = TEMPLATE_FILE
    if VALIDATION in training.splits:
        config |= {"dataset_test_split": VALIDATION, "eval_strategy": "epoch"}
    if recipe.batching.pad_to_multiple_of:
        config["pad_to_multiple_of"] = recipe.batching.pad_to_multiple_of
    return config | {
        "per_device_train_batch_size": recipe.batching.batch_size,
        "dataloader_drop_last": recipe.batching.drop_last,
        "seed": recipe.dataset.seed,
        "output_dir": output_folder(out),
    }


def _write_data(training: Training, folder: Path) -> None:
    files = {split: f"{split}.{'jsonl' if training.has_pairs else 'parquet'}" for split in training.splits}
    for split, name in files.items():
        if training.has_pairs:
            write_jsonl(folder / "data" / name, training.stored_rows(split))
        else:
            write_parquet(folder / "data" / name, (_tokens(training, table) for table in training.examples(split)))
    config = {
        "config_name": "default",
        # `load_dataset` keys its cache by the folder's name and this, so it must change with the rows.
        "description": f"Revision {training.run.tokens.key}",
        "data_files": [{"split": split, "path": name} for split, name in files.items()],
    }
    write_text(folder / "data" / "README.md", f"---\n{yaml.safe_dump({'configs': [config]}, sort_keys=False)}---\n")
    if training.own_template and not training.has_pairs:
        write_text(folder / TEMPLATE_FILE, training.own_template)


def _tokens(training: Training, examples: pa.Table) -> pa.Table:
    table = pa.table(training.model_inputs(examples)).select(["input_ids", "labels"])
    if training.preset.length.best_fit:
        # TRL's collator restarts the positions at these lengths.
        return table.append_column(LENGTHS, examples[LENGTHS])
    return table
