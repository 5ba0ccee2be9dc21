"""The samples that ship with Wall-E. Their rows are in `sources/samples`."""

from dataclasses import dataclass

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
    is_trace: bool = False


SAMPLES = {
    "translation": Sample("English to French", "Sentence pairs in a nested translation column.", language=("en", "fr")),
    "sentiment-zh": Sample("Chinese sentiment", "Short reviews, positive or negative.", language=("zh",)),
    "intents": Sample("English intents", "Requests to a bike-hire help desk, in four classes."),
    "chat": Sample("Chat", "Conversations in the OpenAI layout, some of several turns."),
    "trace": Sample(
        "A traced script",
        "What a chat fine-tuning script would really train on: it never learns to stop.",
        tokenizer="HuggingFaceTB/SmolLM2-135M-Instruct",
        is_trace=True,
    ),
    "preference": Sample("Preference pairs", "A prompt with a chosen and a rejected answer."),
    "entities": Sample("Named entities", "Words with BIO tags for places, dates and foods."),
    "reading": Sample("Extractive answers", "Questions answered by a span of their context, or not at all."),
    "quiz": Sample("Multiple choice", "Questions with three choices each."),
    "similarity": Sample("Sentence similarity", "Sentence pairs scored from 0 to 5."),
    "topics": Sample("Several labels", "Hotel reviews, each tagged with the topics that it mentions."),
    "prose": Sample("Plain text", "Unlabelled paragraphs, for causal or masked language modelling."),
    "feedback": Sample("Good and bad answers", "A prompt, one answer, and whether that answer is good."),
    "puzzles": Sample("Prompts for rewards", "Sums to be answered, each with the result to check against."),
    "search": Sample("Search triplets", "A query, a passage that answers it, and one that does not."),
    "ragged": Sample(
        "A batch that breaks",
        "Tokenized rows: fine at batch size 1, broken at 2.",
        language=("zh",),
        collator="default",
        tokenizer="google-bert/bert-base-multilingual-cased",
    ),
}


def named(path: object) -> Sample | None:
    """
    >>> named("sample:chat").title, named("chat")
    ('Chat', None)
    """
    if isinstance(path, str) and path.startswith(PREFIX):
        return SAMPLES.get(path.removeprefix(PREFIX))
    return None
