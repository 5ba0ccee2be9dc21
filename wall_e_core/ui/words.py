"""The user's words for our names. A name that is not listed is spelled out as it is."""

import re
from typing import Any

# By the setting's name, or by STEP.NAME where a step means something of its own by it.
SETTINGS = {
    "against": "A path or Hub id on each line",
    "batched": "Pass batches of rows",
    "cast.to": "New type",
    "chat_template_kwargs": "Template variables",
    "convert-chat.to": "New layout",
    "decimal": "Decimal mark",
    "descending": "Largest first",
    "drop_last": "Leave out a last, short batch",
    "dropped_rows": "Add a file of the dropped rows",
    "engine": "Tokenizing engine",
    "fn_kwargs": "Extra arguments for the function",
    "form": "Normal form",
    "function": "Function to import",
    "group": "Keep groups together, by",
    "header": "First row names the columns",
    "infer_types": "Recognise numbers",
    "input_columns": "Pass only these columns",
    "keep_together": "Keep duplicates together, by",
    "label_all_tokens": "Label every piece of a word",
    "label_name": "Name of the label column",
    "loose": "Ignore case and spacing",
    "loss": "Train on",
    "mapping": "Old name: new name",
    "mlm_probability": "Share of tokens hidden",
    "num_proc": "Processes",
    "overlong": "Longer rows are",
    "max_length": "Max length",
    "max_target_length": "Max target length",
    "only_local": "Use only local files",
    "pack": "Pack rows together",
    "pad_to_multiple_of": "Pad to a multiple of",
    "pad_with_eos": "May pad with EOS",
    "quoting": "Quotes wrap fields",
    "records_key": "Key that holds the rows",
    "remove_columns": "Columns to remove afterwards",
    "remove_unused_columns": "Trainer drops unused columns",
    "rename.to": "New name",
    "revision": "Tokenizer revision",
    "sample": "Rows to draw",
    "sampler": "Order",
    "shuffle": "Shuffle first",
    "skip_lines": "Lines above the table",
    "sort": "Sort by",
    "source_columns": "Keep the source's columns",
    "source_lang": "Source language",
    "split_ratios": "Split into",
    "spreadsheet_safe": "Disarm spreadsheet formulas",
    "stratify": "Balance the classes of",
    "stride": "Overlap of windows",
    "target_lang": "Target language",
    "target_lists": "Of several targets",
    "text_unit": "One row is a",
    "to": "New column",
    "tokenized": "Include the tokens",
    "truncation_side": "Cut from",
    "why": "Reason",
    "with_indices": "Pass the row's index",
    "with_rank": "Pass the process's rank",
}
# By SETTING.VALUE.
OPTIONS = {
    "engine.auto": "the fastest exact one",
    "engine.reference": "Hugging Face's",
    "format.arrow": "Arrow, for load_from_disk",
    "format.csv": "CSV",
    "format.jsonl": "JSON Lines",
    "format.parquet": "Parquet",
    "loss.all": "everything",
    "loss.assistant": "every answer",
    "loss.last": "the last answer",
    "overlong.drop": "dropped",
    "overlong.truncate": "cut",
    "padding.dynamic": "in each batch",
    "padding.fixed": "to max length",
    "sampler.length-grouped": "grouped by length",
    "sampler.sequential": "as stored",
    "target_lists.first": "use the first",
    "target_lists.join": "join them",
    "what.both": "personal data and secrets",
    "what.personal-data": "personal data",
    "what.secret": "secrets",
    "test.between": "is a number between",
    "test.empty": "is empty",
    "test.length": "has a length between",
    "test.regex": "matches a regex",
    "truncation_side.left": "the start",
    "truncation_side.right": "the end",
}
ROLES = {"chat_template_kwargs": "template variables"}
TASKS = {
    "causal-lm": "Next-token prediction",
    "classification": "Classification",
    "embedding": "Embedding",
    "masked-lm": "Masked language model",
    "multi-label": "Multi-label classification",
    "multiple-choice": "Multiple choice",
    "preference": "Preference pairs",
    "pretokenized": "Already tokenized",
    "prompt-only": "Prompts for rewards",
    "question-answering": "Question answering",
    "regression": "Regression",
    "seq2seq": "Text to text",
    "sft": "Chat fine-tuning",
    "token-classification": "Token classification",
    "unpaired-preference": "Good and bad answers",
}
FINDINGS = {
    "answer-span-mismatch": "Answers are not where they claim to be",
    "attention-holes": "The attention mask has holes",
    "bad-conversation": "Malformed conversations",
    "benchmark-overlap": "Benchmark items inside training rows",
    "class-imbalance": "Rare or missing classes",
    "conflicting-labels": "One input has different labels",
    "content-lost": "Part of a turn is lost",
    "copied-target": "Targets copy their source",
    "double-special-token": "A special token is doubled",
    "duplicate-rows": "Repeated rows",
    "empty-text": "Empty texts",
    "eos-not-trained": "The model never learns to stop",
    "forward-mismatch": "The batch does not fit forward()",
    "garbled-text": "Garbled text",
    "id-out-of-vocabulary": "Ids are outside the vocabulary",
    "identical-pair": "The better and the worse text are the same",
    "image-tokens": "Image placeholders are cut, or trained on",
    "invalid-tag-order": "Tags are in an impossible order",
    "label-and-labels": "Two columns claim to be the label",
    "label-mapping": "Labels are not named alike throughout",
    "label-out-of-range": "Labels are outside the classes",
    "label-type": "Labels have the wrong type",
    "labels-overwritten": "The collator overwrites the labels",
    "labels-shifted": "Labels are shifted twice",
    "likely-wrong-label": "Labels that look wrong",
    "missing-label": "Rows have no label",
    "near-duplicates": "Nearly repeated rows",
    "no-eval-metrics": "Evaluation will give no metrics",
    "no-exact-mask": "Answers cannot be marked exactly",
    "no-labels": "No labels reach the model",
    "no-line-breaks": "No line break is ever trained",
    "no-pad-token": "The tokenizer has no pad token",
    "no-trained-tokens": "Rows train on nothing",
    "no-training-rows": "Little or nothing is left to train on",
    "packing-leak": "Packed rows see one another",
    "padding-in-labels": "Padding is trained on",
    "personal-data": "Personal data",
    "prompt-trained": "The prompt is trained on",
    "ragged-batch": "Rows of unequal length break the batch",
    "repeated-choice": "A choice is offered twice",
    "secret": "API keys or private keys",
    "repeats-in-batch": "A text recurs within a batch",
    "span-misaligned": "Spans do not line up with the tokens",
    "special-token-in-text": "Special tokens inside the text",
    "split-leakage": "Training rows leak into evaluation",
    "tag-count-mismatch": "Words and tags do not line up",
    "template-drops-content": "The chat template drops content",
    "too-long-for-model": "Rows are too long for the model",
    "truncated": "Rows are cut short",
    "unknown-tokens": "The tokenizer loses characters",
    "unused-label": "A label column is not used",
    "words-lost": "Words give no token",
}

# A message is written once, for a terminal. It marks in these ways what a page has other words for.
FLAG = re.compile(r" \(--[^)]*\)")
NAME = re.compile(r"`((?:dataset|preset|batching|checks|export)\.[\w.]+|[\w-]+)`")
STEP = re.compile(r"\b(Step \d+) \(([a-z-]+)\):")
TASK = re.compile("|".join(TASKS))
LISTED_TASKS = re.compile(rf"\b(?:looks like|be for|or for|the presets)(?:,? (?:not )?(?:{TASK.pattern})(?![\w-]))+")
PRESET = re.compile(r"(?<!['\"])\b([Tt]he|[Aa]|[Nn]o|[Aa]nother|[Tt]his) (?:([\w-]+) )?preset(s?)\b")


def plain(message: str) -> str:
    """With settings, findings and tasks as the pages call them, and without flags. Other `code` stays.

    >>> plain("Switch `batching.drop_last` off (--set batching.drop_last=false), or run `wall-e batch`.")
    'Switch “Leave out a last, short batch” off, or run `wall-e batch`.'
    """
    message = STEP.sub(lambda step: f"{step[1]} ({spelled_out(step[2])}):", message)
    message = LISTED_TASKS.sub(lambda listed: TASK.sub(lambda name: f"“{TASKS[name[0]]}”", listed[0]), message)
    return PRESET.sub(_task_in_words, NAME.sub(_name_in_words, FLAG.sub("", message)))


def _name_in_words(marked: re.Match[str]) -> str:
    section, _, name = marked[1].rpartition(".")
    # A step's settings have no section.
    if section or ("_" in name and name in SETTINGS):
        return f"“{setting(name)}”"
    return f"“{FINDINGS[name]}”" if name in FINDINGS else marked[0]


def _task_in_words(phrase: re.Match[str]) -> str:
    article, name, ending = phrase.groups()
    if name in TASKS:
        name = f"“{TASKS[name]}”"
    return " ".join(filter(None, [article, name, f"task{ending}"]))


def task(name: str) -> str:
    return TASKS.get(name) or spelled_out(name)


def finding(code: str) -> str:
    return FINDINGS.get(code) or spelled_out(code)


def setting(name: str, step: str | None = None) -> str:
    return SETTINGS.get(f"{step}.{name}") or SETTINGS.get(name) or spelled_out(name)


def role(name: str) -> str:
    """The part that a column plays in a task.

    >>> role("text_pair"), role("chat_template_kwargs")
    ('text pair', 'template variables')
    """
    return ROLES.get(name) or name.replace("_", " ")


def option(name: str, chosen: Any) -> str:
    return OPTIONS.get(f"{name}.{chosen}", str(chosen))


def value(given: Any) -> str:
    """
    >>> value(True), value("\\t"), value("utf-8")
    ('yes', 'tab', 'utf-8')
    """
    if isinstance(given, bool):
        return "yes" if given else "no"
    if given in ("\t", " "):
        return "tab" if given == "\t" else "space"
    return str(given) if str(given).isprintable() else repr(given)


def spelled_out(name: str) -> str:
    """
    >>> spelled_out("text_pair")
    'Text pair'
    """
    return name.replace("_", " ").replace("-", " ").capitalize()
