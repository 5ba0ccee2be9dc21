"""For LLaMA-Factory, which takes our tokens under `tokenized_path`, and the text through `dataset_info.json`."""

import json
import math
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from wall_e_core.config.recipe import ExportConfig
from wall_e_core.export import formats
from wall_e_core.export.portable import stored_form
from wall_e_core.export.trainers.handover import TRAIN, VALIDATION, Handover, Training, output_folder, write_jsonl
from wall_e_core.presets.best_fit import LENGTHS
from wall_e_core.presets.shard import Shard
from wall_e_core.steps.chat import sharegpt_turn
from wall_e_core.storage.tables import ROW, shards
from wall_e_core.tokens.messages import Message, conversation, side, tool_list
from wall_e_core.tokens.ragged import IGNORE, Ragged, concatenate

# Its collator pads ids to a multiple of this, and leaves position_ids as they are.
PADDED_TO = 8
GETS = "LLaMA-Factory gets the tokens and labels that Wall-E showed, from the folder that `tokenized_path` names."
OWN_WAY = (
    "The same rows are in `data` as text. To have LLaMA-Factory tokenize those, remove `tokenized_path` and name its "
    "`template` for your model{more}. It then builds other tokens: it renders with its own template, shares a long "
    "row's cut between prompt and answer, and skips a conversation whose speakers do not alternate."
)
KEEPS_TEMPLATE = "LLaMA-Factory will save the model with the tokenizer's chat template. Replace it with the recipe's."


def handover(training: Training) -> Handover:
    differences = training.differences()
    if training.own_template:
        differences.append(KEEPS_TEMPLATE)
    return Handover(
        title="LLaMA-Factory",
        command="llamafactory-cli train llama-factory.yaml",
        config_file="llama-factory.yaml",
        config=partial(_config, training),
        write_data=partial(_write_data, training),
        gets=GETS,
        differences=differences,
        remarks=[OWN_WAY.format(more="" if training.preset.task.conversational else ", and set `stage: pt`")],
    )


def _config(training: Training, out: Path) -> dict[str, Any]:
    preset, recipe = training.preset, training.run.recipe
    config: dict[str, Any] = {"model_name_or_path": training.model(out)}
    if preset.tokenizer.revision:
        config["model_revision"] = preset.tokenizer.revision
    config |= {
        # Plain text too, since the stage pt would make labels of its own.
        "stage": "dpo" if training.has_pairs else "sft",
        "do_train": True,
        "tokenized_path": "tokenized",
        # The tokens are made already, and this template leaves the tokenizer as it is.
        "template": "empty",
        "dataset_dir": "data",
        "dataset": TRAIN,
        "cutoff_len": preset.length.max_length,
    }
    loss = preset.config.options.get("loss")
    if loss == "all":
        config["train_on_prompt"] = True
    elif loss == "last":
        config["mask_history"] = True
    if preset.length.best_fit:
        config["neat_packing"] = True
    if VALIDATION in training.splits:
        config |= {"eval_dataset": VALIDATION, "eval_strategy": "epoch"}
    return config | {
        "per_device_train_batch_size": recipe.batching.batch_size,
        "dataloader_drop_last": recipe.batching.drop_last,
        "seed": recipe.dataset.seed,
        "output_dir": output_folder(out),
    }


def _write_data(training: Training, folder: Path) -> None:
    for split in training.splits:
        tables = (_tokens(training, examples) for examples in training.examples(split))
        first = next(tables)
        own = folder / "tokenized" / split
        formats.write_split(own, split, chain([first], tables), stored_form(first.schema), ExportConfig(format="arrow"))
        formats.finish_arrow(own, training.run.tokens.key)
        write_jsonl(folder / "data" / f"{split}.jsonl", _texts(training, split))
    formats.write_json(folder / "tokenized" / "dataset_dict.json", {"splits": list(training.splits)})
    described = {split: {"file_name": f"{split}.jsonl", **_layout(training)} for split in training.splits}
    formats.write_json(folder / "data" / "dataset_info.json", described)


def _tokens(training: Training, examples: pa.Table) -> pa.Table:
    if training.preset.length.best_fit:
        return _neatly_packed(training, examples)
    if not training.has_pairs:
        return pa.table(training.model_inputs(examples))
    columns = training.model_inputs(examples, "chosen") | training.model_inputs(examples, "rejected")
    # Its collator for pairs insists on these.
    return pa.table(columns | dict.fromkeys(("images", "videos", "audios"), pa.nulls(examples.num_rows)))


def _neatly_packed(training: Training, packed: pa.Table) -> pa.Table:
    """Rows of one length, whose attention mask numbers the examples in each from 1."""
    preset = training.preset
    ids, members = Ragged.from_arrow(packed["input_ids"]), Ragged.from_arrow(packed[LENGTHS])
    numbers = np.arange(len(members.values)) - members.offsets[members.owners()] + 1
    with_padding = {
        "input_ids": (ids, preset.padding_tokenizer().pad_token_id or 0),
        "attention_mask": (ids.with_values(np.repeat(numbers, members.values).astype(np.int32)), 0),
        "position_ids": (Ragged.from_arrow(packed["position_ids"]), 0),
        "labels": (Ragged.from_arrow(packed[preset.label_column]), IGNORE),
    }
    missing = math.ceil(preset.length.max_length / PADDED_TO) * PADDED_TO - ids.lengths
    return pa.table(
        {
            name: concatenate([rows, Ragged.filled(pad, missing)]).to_arrow()
            for name, (rows, pad) in with_padding.items()
        }
    )


def _layout(training: Training) -> dict[str, Any]:
    """What `dataset_info.json` says of each file."""
    if not training.preset.task.conversational:
        return {"columns": {"prompt": "text"}}
    columns = {"messages": "conversations", "tools": "tools"}
    if not training.has_pairs:
        return {"formatting": "sharegpt", "columns": columns}
    return {
        "formatting": "sharegpt",
        "ranking": True,
        "columns": columns | {"chosen": "chosen", "rejected": "rejected"},
    }


def _texts(training: Training, split: str) -> Iterator[dict[str, Any]]:
    if training.has_pairs:
        for row in training.stored_rows(split):
            answers = {name: _turn(side(row[name], "assistant")[0]) for name in ("chosen", "rejected")}
            yield _chat(side(row["prompt"], "user"), row.get("tools")) | answers
        return
    run, dropped = training.run, training.run.tokens.dropped[ROW]
    for table in shards(run.repeated_rows.splits[training.splits[split]]):
        kept = Shard(table.filter(~np.isin(table[ROW], dropped)), training.preset.columns)
        if training.preset.task.conversational:
            yield from (_chat(conversation(cells), cells.get("tools")) for cells in kept.cells())
        else:
            yield from ({"text": text} for text in kept.text("text").to_pylist())


def _chat(messages: list[Message], tools: Any) -> dict[str, Any]:
    functions = [tool["function"] for tool in tool_list(tools) or ()]
    listed = json.dumps(functions, ensure_ascii=False) if functions else ""
    return {"conversations": [_turn(message) for message in messages], "tools": listed}


def _turn(message: Message) -> dict[str, str]:
    """The two keys that it reads. With the same two in every turn, any release of datasets opens the file."""
    turn = sharegpt_turn(message)
    return {"from": turn["from"], "value": turn["value"]}
