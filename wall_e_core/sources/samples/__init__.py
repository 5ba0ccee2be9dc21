"""Small datasets that ship with Wall-E. A language model wrote and labelled them for this project."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from wall_e_core.config.source import DatasetConfig
from wall_e_core.errors import unknown
from wall_e_core.progress import Progress, silent
from wall_e_core.sources.model import Reading, Source, Stream
from wall_e_core.storage import cache
from wall_e_core.storage.tables import WHOLE

PREFIX = "sample:"


@dataclass(frozen=True)
class Sample:
    title: str
    about: str
    language: tuple[str, ...] = ("en",)
    collator: str | None = None
    """The collator to start with, if the sample is about one."""
    tokenizer: str | None = None
    """The tokenizer that made its ids, if it has any."""


SAMPLES = {
    "translation": Sample("English to French", "Sentence pairs in a nested translation column.", ("en", "fr")),
    "sentiment-zh": Sample("Chinese sentiment", "Short reviews, positive or negative.", ("zh",)),
    "intents": Sample("English intents", "Requests to a bike-hire help desk, in four classes."),
    "chat": Sample("Chat", "Conversations in the OpenAI layout, some of several turns."),
    "preference": Sample("Preference pairs", "A prompt with a chosen and a rejected answer."),
    "entities": Sample("Named entities", "Words with BIO tags for places, dates and foods."),
    "reading": Sample("Extractive answers", "Questions answered by a span of their context, or not at all."),
    "quiz": Sample("Multiple choice", "Questions with three choices each."),
    "similarity": Sample("Sentence similarity", "Sentence pairs scored from 0 to 5."),
    "topics": Sample("Several labels", "Hotel reviews, each tagged with the topics that it mentions."),
    "prose": Sample("Plain text", "Unlabelled paragraphs, for causal or masked language modelling."),
    "ragged": Sample(
        "A batch that breaks",
        "Tokenized rows: fine at batch size 1, broken at 2.",
        ("zh",),
        "default",
        "google-bert/bert-base-multilingual-cased",
    ),
}


def load(config: DatasetConfig, progress: Progress = silent) -> Source:
    from wall_e_core.storage.rows import rows_to_table

    name = str(config.path).removeprefix(PREFIX)
    if name not in SAMPLES:
        raise unknown("sample", name, SAMPLES)
    content = (Path(__file__).parent / f"{name}.jsonl").read_bytes().replace(b"\r\n", b"\n")
    digest = "sha256:" + hashlib.sha256(content).hexdigest()
    sample = SAMPLES[name]
    metadata = {"description": f"{sample.about} Model-written and model-labelled.", "language": list(sample.language)}
    table = rows_to_table([json.loads(line) for line in content.splitlines()])
    return Source(cache.fingerprint(digest), {WHOLE: table}, Reading(PREFIX + name, digest, metadata=metadata))


def stream(config: DatasetConfig) -> Stream:
    source = load(config)
    return Stream(source.key, lambda: iter(source.splits.values()), source.reading)
