"""CoNLL columns: a token and its tags on each line, and a blank line after each sentence."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import mode

import pyarrow as pa

from wall_e_core.sources.readers import limits
from wall_e_core.sources.readers.guessing import NEARLY_ALWAYS, USUALLY, share
from wall_e_core.sources.readers.job import Reader, ReadJob, batched
from wall_e_core.sources.readers.sniffing import given_delimiter
from wall_e_core.sources.readers.text import paragraphs
from wall_e_core.storage.text import counted

ENDINGS = (".conll", ".bio", ".iob", ".iob2", ".bmes", ".conll03")
SPAN_TAG = re.compile(r"[Oo0]|[BIESLUM]([-_].+)?")
CHUNK_TAG = re.compile(r"[BI]-(NP|VP|PP)")
PARTS_OF_SPEECH = frozenset({"NN", "NNS", "NNP", "NOUN", "PROPN", "VERB", "PRON", "DT"})
HEADINGS = frozenset({"token", "tokens", "word", "words", "form"})
DOCUMENT_START = "-DOCSTART-"
# Written like a tag: short, and not starting with a small letter or a digit.
TAG = re.compile(r"[^\sa-z\d]\S{0,15}")
ALL_QUOTED = re.compile(r'"[^\t]+"(\t"[^\t]*")+')
SAMPLE_LINES = 2000
LONGEST_SENTENCE = 200
LONGEST_QUOTED_LINE = 10_000
# The share of tokens that may hold a space, and of span tags that may be malformed.
ODD_SHARE = 0.05
# Unknown tags are believed if there are this many sentences, and this many uses of each tag on average.
LEAST_SENTENCES = 4
USES_PER_TAG = 3
FIELD_BYTES = 24

# What one column holds.
Values = tuple[str, ...]


@dataclass(frozen=True)
class SampledLines:
    separator: str
    width: int
    rows: list[list[str]]
    """The lines that have `width` fields."""
    line_count: int
    sentence_count: int

    def columns(self, *, has_heading: bool) -> list[Values]:
        rows = self.rows[1:] if has_heading else self.rows
        return [tuple(row[index] for row in rows) for index in range(self.width)]


def _sample(job: ReadJob) -> SampledLines:
    # Every file of text comes by here, and its sample can be megabytes long.
    end = job.sample.find("\n", limits.SAMPLE_BYTES) + 1 or len(job.sample)
    text = job.sample[:end].replace("\r", "")
    sentences = [_token_lines(sentence) for sentence in re.split(r"\n\s*\n", text)]
    lines = [line for sentence in sentences for line in sentence]
    separator = given_delimiter(job) or _separator(lines[:SAMPLE_LINES])
    rows = [_split(line, separator) for line in lines]
    width = mode(map(len, rows[:SAMPLE_LINES])) if rows else 1
    return SampledLines(
        separator,
        width,
        rows=[row for row in rows if len(row) == width],
        line_count=len(lines),
        sentence_count=sum(map(bool, sentences)),
    )


def _token_lines(sentence: str) -> list[str]:
    lines = sentence.split("\n")
    return [line for line in lines if line.strip() and not line.startswith(("#", DOCUMENT_START))]


def _separator(lines: list[str]) -> str:
    for mark in "\t ;,":
        if share(mark in line.strip(" \t") for line in lines) > NEARLY_ALWAYS:
            return mark
    return " "


def recognises(job: ReadJob) -> bool:
    if job.file.ending in ENDINGS:
        return True
    sample = _sample(job)
    if sample.width < 2 or len(sample.rows) < USUALLY * sample.line_count:
        return False
    if share(" " in row[0] for row in sample.rows) > ODD_SHARE:
        return False
    has_heading = _is_heading(sample.rows[0])
    named_as_table = job.file.ending in (".csv", ".tsv")
    # With no blank lines it is a table with a token in each row, or one short sentence.
    if sample.sentence_count == 1 and (has_heading or named_as_table or len(sample.rows) > LONGEST_SENTENCE):
        return False
    columns = sample.columns(has_heading=has_heading)
    if any(map(_are_typed_spans, columns)):
        return True
    # Without span tags, it takes sentences and a small set of tags to tell this from a table with blank rows.
    tags = columns[-1]
    if PARTS_OF_SPEECH.intersection(tags):
        return sample.sentence_count > 1
    few_tags = len(set(tags)) * USES_PER_TAG <= len(tags) and all(map(TAG.fullmatch, tags))
    return few_tags and sample.sentence_count >= LEAST_SENTENCES and not named_as_table


def read(job: ReadJob) -> Iterator[pa.Table]:
    sample = _sample(job)
    job.check_width(sample.width)
    job.guess("delimiter", sample.separator)
    if not sample.rows:
        has_heading = False
    elif job.options.header is None:
        has_heading = _is_heading(sample.rows[0])
    else:
        has_heading = job.options.header
    job.guess("header", has_heading)
    names = _names(sample.columns(has_heading=has_heading))
    for sentences in batched(_sentences(job, sample, skip_heading=has_heading)):
        columns = [pa.array(column, pa.list_(pa.string())) for column in zip(*sentences, strict=True)]
        yield pa.table(columns, names=names)


def _sentences(job: ReadJob, sample: SampledLines, *, skip_heading: bool) -> Iterator[tuple[list[Values], int]]:
    """The columns of each sentence, with its size."""
    width = sample.width
    for lines in paragraphs(job):
        rows, whole = [], True
        for number, line in lines:
            fields = _split(line, sample.separator)
            if _is_remark(line, fields, width):
                continue
            if skip_heading:
                skip_heading = False
            elif len(fields) == width:
                rows.append(fields)
            else:
                reason = f"it has {counted(fields, 'column')}, not {width}, so its sentence is left out"
                job.reject(number, reason, line)
                whole = False
        if rows and whole:
            yield list(zip(*rows, strict=True)), FIELD_BYTES * width * len(rows)


def _split(line: str, separator: str) -> list[str]:
    # Not str.split(): a no-break or ideographic space can be a token.
    if separator == " ":
        return re.split(r"[ \t]+", line.strip(" \t"))
    # A quote is an ordinary token between tabs, unless every field is wrapped in them.
    quoted = '"' in line and (separator != "\t" or ALL_QUOTED.fullmatch(line))
    if quoted and len(line) < LONGEST_QUOTED_LINE:
        return next(csv.reader([line.replace("\r", "")], delimiter=separator))
    return [field.strip(" ") or field for field in line.rstrip(" \t").split(separator)]


def _is_remark(line: str, fields: list[str], width: int) -> bool:
    # "#" and "#hashtag" are tokens too.
    comment = line.startswith("#") and (len(fields) != width or bool(re.match(r"# ?[\w.]+ ?= ", line)))
    return comment or line.startswith(DOCUMENT_START) or bool(re.fullmatch(r"```\w*", line))


def _is_heading(fields: list[str]) -> bool:
    return fields[0].lower() in HEADINGS and bool(re.search(r"tag|label|^ner$|^pos$", fields[-1].lower()))


def _are_spans(tags: Values) -> bool:
    return share(map(SPAN_TAG.fullmatch, tags)) > 1 - ODD_SHARE and set(tags) != {"0"}


def _are_typed_spans(tags: Values) -> bool:
    """Such as B-PER. A lone B or E may just be a letter."""
    return _are_spans(tags) and any(len(tag) > 2 and SPAN_TAG.fullmatch(tag) for tag in tags)


def _names(columns: list[Values]) -> list[str]:
    """A name for each column, from its values.

    >>> _names([("EU", "rejects"), ("NNP", "VBZ"), ("B-ORG", "O")])
    ['tokens', 'pos_tags', 'ner_tags']
    """
    if len(columns) > 2 and all(value.isdigit() for value in columns[0]):
        names = ["token_ids", "tokens"]
    elif len(columns) == 2 and _are_spans(columns[0]) and not _are_spans(columns[1]):
        # Some corpora put the tag before the token.
        names = [_tag_name(columns[0]), "tokens"]
    else:
        names = ["tokens"]
    for tags in columns[len(names) :]:
        name = _tag_name(tags)
        names.append(f"{name}_{len(names) + 1}" if name in names else name)
    return names


def _tag_name(tags: Values) -> str:
    if _are_spans(tags):
        return "chunk_tags" if any(map(CHUNK_TAG.fullmatch, tags)) else "ner_tags"
    return "pos_tags" if PARTS_OF_SPEECH.intersection(tags) else "tags"


CONLL = Reader(read, recognises, ENDINGS)
