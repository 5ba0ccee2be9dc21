"""CoNLL columns: a token and its tags on each line, and a blank line after each sentence."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from wall_e_core.sources.readers.job import Reader, ReadJob, batched
from wall_e_core.sources.readers.sniffing import given_delimiter
from wall_e_core.sources.readers.text import paragraphs

ENDINGS = (".conll", ".bio", ".iob", ".iob2", ".bmes", ".conll03")
SPAN_TAG = re.compile(r"[Oo0]|[BIESLUM]([-_].+)?")
CHUNK_TAG = re.compile(r"[BI]-(NP|VP|PP)")
NOUNS = frozenset({"NN", "NNS", "NNP", "NOUN", "PROPN", "VERB", "PRON", "DT"})
HEADINGS = frozenset({"token", "tokens", "word", "words", "form"})
DOCUMENT_START = "-DOCSTART-"


def recognises(job: ReadJob) -> bool:
    if job.file.ending in ENDINGS:
        return True
    sentences = [lines for lines in _sampled(job) if lines]
    separator, width = _shape(job)
    rows = [fields for lines in sentences for line in lines if len(fields := _split(line, separator)) == width]
    if width < 2 or len(rows) < 0.8 * sum(map(len, sentences)) or sum(" " in row[0] for row in rows) > len(rows) / 20:
        return False
    # With no blank lines it is a table with a token in each row, or one short sentence.
    if len(sentences) == 1 and (_is_heading(rows[0]) or len(rows) > 200 or job.file.ending in (".csv", ".tsv")):
        return False
    columns = list(zip(*rows[_is_heading(rows[0]) :], strict=True)) or [()]
    if any(_are_spans(tags) and any(len(tag) > 2 and SPAN_TAG.fullmatch(tag) for tag in tags) for tags in columns):
        return True
    # Without span tags, it takes sentences and a small set of tags to tell this from a table with blank rows.
    tags = columns[-1]
    if job.file.ending in (".csv", ".tsv") and not NOUNS.intersection(tags):
        return False
    closed = len(set(tags)) <= len(tags) / 3 and all(re.fullmatch(r"[^\sa-z\d]\S{0,15}", tag) for tag in tags)
    return len(sentences) > 1 and (bool(NOUNS.intersection(tags)) or (closed and len(sentences) > 3))


def read(job: ReadJob) -> Iterator[pa.Table]:
    separator, width = _shape(job)
    job.check_width(width)
    job.guess("delimiter", separator)
    rows = [f for lines in _sampled(job) for line in lines if len(f := _split(line, separator)) == width]
    heading = bool(rows) and (_is_heading(rows[0]) if job.options.header is None else job.options.header)
    names = _names(list(zip(*rows[heading:], strict=True)) or [()] * width)
    job.guess("header", heading)
    for batch in batched(_sentences(job, separator, width, heading)):
        yield pa.table({n: pa.array([row[i] for row in batch], pa.list_(pa.string())) for i, n in enumerate(names)})


def _sentences(job: ReadJob, separator: str, width: int, heading: bool) -> Iterator[tuple[list[tuple[str, ...]], int]]:
    for lines in paragraphs(job):
        rows, whole = [], True
        for number, line in lines:
            fields = _split(line, separator)
            if _is_remark(line, fields, width):
                continue
            if heading:
                heading = False
            elif len(fields) == width:
                rows.append(fields)
            else:
                job.reject(number, f"it has {len(fields)} columns, not {width}, so its sentence is left out", line)
                whole = False
        if rows and whole:
            yield list(zip(*rows, strict=True)), 24 * width * len(rows)


def _split(line: str, separator: str) -> list[str]:
    # Not str.split(): a no-break or ideographic space can be a token.
    if separator == " ":
        return re.split(r"[ \t]+", line.strip(" \t"))
    # A quote is an ordinary token between tabs, unless every field is wrapped in them.
    wrapped = line.startswith('"') and line.endswith('"') and '"\t"' in line and len(line) > 6
    if (wrapped or separator != "\t") and '"' in line and len(line) < 10_000:
        return next(csv.reader([line.replace("\r", "")], delimiter=separator))
    return [field.strip(" ") or field for field in line.rstrip(" \t").split(separator)]


def _is_remark(line: str, fields: list[str], width: int) -> bool:
    # "#" and "#hashtag" are tokens too.
    comment = line.startswith("#") and (len(fields) != width or bool(re.match(r"# ?[\w.]+ ?= ", line)))
    return comment or line.startswith(DOCUMENT_START) or bool(re.fullmatch(r"```\w*", line))


def _sampled(job: ReadJob) -> list[list[str]]:
    blocks = re.split(r"\n\s*\n", job.sample.replace("\r", ""))
    skipped = ("#", DOCUMENT_START)
    return [[line for line in block.split("\n") if line.strip() and not line.startswith(skipped)] for block in blocks]


def _shape(job: ReadJob) -> tuple[str, int]:
    lines = [line for sentence in _sampled(job) for line in sentence][:2000]
    used = (mark for mark in "\t ;," if sum(mark in line.strip(" \t") for line in lines) > 0.9 * len(lines))
    separator = given_delimiter(job) or next(used, " ")
    widths = Counter(len(_split(line, separator)) for line in lines)
    return separator, widths.most_common(1)[0][0] if widths else 1


def _is_heading(fields: list[str]) -> bool:
    return fields[0].lower() in HEADINGS and bool(re.search(r"tag|label|^ner$|^pos$", fields[-1].lower()))


def _are_spans(tags: tuple[str, ...]) -> bool:
    return sum(bool(SPAN_TAG.fullmatch(tag)) for tag in tags) > 0.95 * len(tags) and set(tags) != {"0"}


def _names(columns: list[tuple[str, ...]]) -> list[str]:
    counted = len(columns) > 2 and all(value.isdigit() for value in columns[0])
    # Some corpora put the tag before the token.
    tag_first = len(columns) == 2 and _are_spans(columns[0]) and not _are_spans(columns[1])
    names: list[str] = []
    for index, values in enumerate(columns):
        if index == int(counted or tag_first):
            name = "tokens"
        elif index == 0 and counted:
            name = "token_ids"
        elif _are_spans(values):
            name = "chunk_tags" if any(map(CHUNK_TAG.fullmatch, values)) else "ner_tags"
        else:
            name = "pos_tags" if NOUNS.intersection(values) else "tags"
        names.append(f"{name}_{index + 1}" if name in names else name)
    return names


CONLL = Reader(read, recognises, ENDINGS)
