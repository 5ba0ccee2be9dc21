"""Rendering, tokenizing and masking conversations, against what TRL's SFTTrainer does before it trains."""

from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.measure import call, faster, megabytes, timed

ROWS = 10_000
MAX_LENGTH = 1024


def run(folder: Path, scale: float = 1.0) -> dict[str, str]:
    source = data.conversations(folder / "chat.jsonl", int(ROWS * scale))
    ours, theirs = call(folder, our_stage, source).result, call(folder, trl_preparation, source).result
    if ours["tokens"] != theirs["tokens"]:
        raise RuntimeError(f"Wall-E made {ours['tokens']:,} tokens and TRL {theirs['tokens']:,}.")
    return {
        "Data": f"{int(ROWS * scale):,} conversations, {megabytes(source)}, {ours['tokens']:,} tokens",
        # TRL has no assistant mask for this template, so it does the lesser job of training on everything.
        "sft with assistant masks": faster(ours["seconds"], theirs["seconds"], "TRL without masks", 5),
    }


def our_stage(source: str) -> dict[str, float]:
    from wall_e_core.config.recipe import Recipe
    from wall_e_core.pipeline import Run

    preset = {"name": "sft", "tokenizer": data.CHAT, "max_length": MAX_LENGTH}
    job = Run(Recipe.parse({"dataset": {"path": source}, "preset": preset}))
    _ = job.preset
    return {"seconds": timed(lambda: job.tokens), "tokens": _tokens(job.tokens.table)}


def trl_preparation(source: str) -> dict[str, float]:
    import datasets
    import transformers
    import trl

    tokenizer = transformers.AutoTokenizer.from_pretrained(data.CHAT)
    sizes = {"n_embd": 8, "n_layer": 1, "n_head": 1, "bos_token_id": 0, "eos_token_id": 0}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=len(tokenizer), **sizes))
    settings = trl.SFTConfig("out", max_length=MAX_LENGTH, use_cpu=True, bf16=False, report_to="none")
    rows = datasets.load_dataset("json", data_files=source, split="train")
    figures = {}

    class Timed(trl.SFTTrainer):
        def _prepare_dataset(self, *arguments: Any, **options: Any) -> Any:
            prepare, prepared = super()._prepare_dataset, []
            figures["seconds"] = timed(lambda: prepared.append(prepare(*arguments, **options)))
            return prepared[0]

    trainer = Timed(model, settings, train_dataset=rows, processing_class=tokenizer)
    return figures | {"tokens": _tokens(trainer.train_dataset.with_format("arrow")[:])}


def _tokens(table: Any) -> int:
    import pyarrow.compute as pc

    return pc.sum(pc.min_element_wise(pc.list_value_length(table["input_ids"]), MAX_LENGTH)).as_py()
