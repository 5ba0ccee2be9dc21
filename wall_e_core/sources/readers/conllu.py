"""CoNLL-U, the ten columns of Universal Dependencies."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from wall_e_core.sources.readers.job import Reader, ReadJob, batched
from wall_e_core.sources.readers.text import paragraphs

COLUMNS = ("tokens", "lemmas", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
SCHEMA = pa.schema([("sent_id", pa.string()), ("text", pa.string()), *((n, pa.list_(pa.string())) for n in COLUMNS)])
WORD = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){9}")


def recognises(job: ReadJob) -> bool:
    lines = [line.rstrip() for line in job.sample.split("\n")[:500] if line.strip() and not line.startswith("#")]
    words = [line.split("\t") for line in lines if WORD.fullmatch(line)]
    # A table can have ten columns and count from 1 too, but then it has no tree.
    has_tree = all(word[6] == "_" or word[6].isdigit() for word in words) and any("_" in word for word in words)
    starts = bool(words) and lines[0].startswith(("1\t", "1-", "0."))
    return len(words) > 0.8 * len(lines) and ((starts and has_tree) or job.file.ending == ".conllu")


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
            yield row | dict(zip(COLUMNS, zip(*words, strict=True), strict=True)), 200 * len(words)


CONLLU = Reader(read, recognises, (".conllu",))
