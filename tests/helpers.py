"""What many tests share."""

import json
import shutil
import sys
from functools import cache
from pathlib import Path

from wall_e_core.config.recipe import Recipe
from wall_e_core.pipeline import Run
from wall_e_core.storage.values import to_rows

BERT = "google-bert/bert-base-uncased"
MBERT = "google-bert/bert-base-multilingual-cased"
ROBERTA = "FacebookAI/roberta-base"
GPT2 = "openai-community/gpt2"
T5 = "google-t5/t5-small"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
REPOSITORY = Path(__file__).parent.parent
COMMAND = shutil.which("wall-e", path=Path(sys.executable).parent)

# For each preset, a sample that it suits and a real tokenizer.
EXAMPLES = {
    "classification": ("intents", BERT),
    "regression": ("similarity", BERT),
    "multi-label": ("topics", BERT),
    "token-classification": ("entities", ROBERTA),
    "question-answering": ("reading", BERT),
    "multiple-choice": ("quiz", BERT),
    "seq2seq": ("translation", T5),
    "causal-lm": ("prose", GPT2),
    "masked-lm": ("prose", BERT),
    "sft": ("chat", CHAT),
    "preference": ("preference", CHAT),
    "unpaired-preference": ("feedback", CHAT),
    "prompt-only": ("puzzles", CHAT),
    "embedding": ("search", BERT),
    "pretokenized": ("ragged", MBERT),
}


@cache
def hf_tokenizer(name, **options):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name, **options)


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def recipe_for(path, preset=None, tokenizer=None, **settings):
    """A recipe for a file or sample. `settings` belong to the preset."""
    recipe = Recipe.parse({"dataset": {"path": str(path)}})
    return recipe.edit("preset", name=preset, tokenizer=tokenizer, **settings) if preset else recipe


def example(preset, **settings):
    sample, tokenizer = EXAMPLES[preset]
    return recipe_for(f"sample:{sample}", preset, settings.pop("tokenizer", tokenizer), **settings)


def run_rows(folder, rows, preset=None, tokenizer=None, **settings):
    return Run(recipe_for(write_jsonl(folder / "rows.jsonl", rows), preset, tokenizer, **settings))


def tokens_of(run):
    return to_rows(run.tokens.table)


def drops_of(run):
    """Source row -> code."""
    return {row["__row__"]: row["code"] for row in run.dropped(tokenized=bool(run.recipe.preset)).to_pylist()}
