"""CoNLL-U, the ten columns of Universal Dependencies."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from wall_e_core.sources.readers.guessing import USUALLY, first_lines
from wall_e_core.sources.readers.job import Reader, ReadJob, batched
from wall_e_core.sources.readers.text import paragraphs

COLUMNS = ("tokens", "lemmas", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
SCHEMA = pa.schema(
    {"sent_id": pa.string(), "text": pa.string()} | dict.fromkeys(COLUMNS, pa.list_(pa.string())),
)
WORD = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){9}")
HEAD_FIELD = 1 + COLUMNS.index("head")
SAMPLE_LINES = 500
WORD_BYTES = 200


def recognises(job: ReadJob) -> bool:
    lines = [line.rstrip() for line in first_lines(job.sample, SAMPLE_LINES) if not line.startswith("#")]
    words = [line.split("\t") for line in lines if WORD.fullmatch(line)]
    if len(words) <= USUALLY * len(lines):
        return False
    if job.file.ending == ".conllu":
        return True
    # A table can have ten columns and count from 1 too, but then it has no tree.
    has_tree = all(word[HEAD_FIELD] == "_" or word[HEAD_FIELD].isdigit() for word in words)
    has_gaps = any("_" in word for word in words)
    return has_tree and has_gaps and lines[0].startswith(("1\t", "1-", "0."))


def read(job: ReadJob) -> Iterator[pa.Table]:
    for batch in batched(_sentences(job)):
        yield pa.Table.from_pylist(batch, SCHEMA)


def _sentences(job: ReadJob) -> Iterator[tuple[dict[str, Any], int]]:
    for lines in paragraphs(job):
        row: dict[str, Any] = {}
        words, whole = [], True
        for number, line in lines:
            fields = line.strip(" \t").split("\t")
            if line.startswith("#"):
                key, _, value = line[1:].partition("=")
                row[key.strip()] = value.strip()
            elif not WORD.fullmatch("\t".join(fields)):
                job.reject(number, "it is not a word number and nine more columns, so its sentence is left out", line)
                whole = False
            elif fields[0].isdigit():
                # A multiword range (5-6) or an empty node (5.1) is not a token.
                words.append(fields[1:])
        if words and whole:
            columns = zip(*words, strict=True)
            row.update(zip(COLUMNS, columns, strict=True))
            yield row, WORD_BYTES * len(words)


CONLLU = Reader(read, recognises, (".conllu",))
