"""Plain text whose files, together, make one table: a folder for each class, or a file for each language."""

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import zip_longest
from pathlib import PurePosixPath

import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.sources.readers import text
from wall_e_core.sources.readers.inputs import PACKED_ENDING, Input
from wall_e_core.sources.readers.job import ReadJob, batched

# Endings such as .py and .md are short too, so only known languages count.
LANGUAGES = (
    "af|am|ar|az|be|bg|bn|bs|ca|cs|cy|da|de|el|en|eo|es|et|eu|fa|fi|fr|ga|gl|gu|ha|he|hi|hr|hu|hy|id|ig|is|it|ja|ka"
    "|kk|km|kn|ko|lt|lv|mk|ml|mn|mr|ms|mt|my|nb|ne|nl|no|pa|pl|ps|pt|ro|ru|si|sk|sl|sq|sr|sv|sw|ta|te|th|tl|tr|uk"
    "|ur|uz|vi|xh|yo|zh|zu|ara|ces|cmn|deu|eng|fra|hin|ita|jpn|kor|nld|por|rus|spa|zho"
)
SIDE = re.compile(
    rf"(?P<stem>.+)\.(?P<side>({LANGUAGES})([_-][A-Z]{{2}})?|[a-z]{{3}}_[A-Z][a-z]{{3}}|src|tgt|trg|source|target)"
    r"(\.txt)?"
)
# Folders that only divide a corpus: WikiExtractor's AA, years, and numbered parts.
DIVISION = re.compile(r"[A-Z]{2}|(19|20)\d\d([-_]?\d\d)*|(?i:(part|shard|batch|chunk|vol|volume|fold)[-_ ]?\d+)")
# A larger file is a corpus of its own, not one text to classify.
MAX_USUAL_DOCUMENT_BYTES = 64 << 10
MEASURED_FILES = 100

JobFor = Callable[[Input], ReadJob]
Together = Callable[[list[Input], JobFor], Iterator[pa.Table]]


def _side(file: Input) -> re.Match[str] | None:
    return SIDE.fullmatch(PACKED_ENDING.sub("", file.name))


def parallel_groups(files: list[Input]) -> list[dict[str, Input]]:
    """The files whose names differ in a language alone, by that language. A name such as de-en gives the order.

    >>> from pathlib import Path
    >>> [list(group) for group in parallel_groups([Input(Path(), f"a.en-de.{end}") for end in ("de", "en", "py")])]
    [['en', 'de']]
    """
    by_stem = defaultdict[str, dict[str, Input]](dict)
    for file in files:
        if match := _side(file):
            by_stem[match["stem"]][match["side"]] = file
    groups = []
    for stem, group in by_stem.items():
        words = re.split(r"[\W_]+", stem)
        order = [word for word in words if word in group] + list(group)
        if len(group) > 1:
            groups.append({side: group[side] for side in order})
    return groups


def paired_lines(files: list[Input], job_for: JobFor) -> Iterator[pa.Table]:
    """A column for each language, and a row for each line, blank or not."""
    for group in parallel_groups(files):
        rows = _rows(list(map(job_for, group.values())))
        for batch in batched((row, sum(map(len, row))) for row in rows):
            columns = zip(*batch, strict=True)
            yield pa.table({side: pa.array(cells, pa.string()) for side, cells in zip(group, columns, strict=True)})


def _rows(jobs: list[ReadJob]) -> Iterator[list[str]]:
    readers = [_every_line(job) for job in jobs]
    for number, lines in enumerate(zip_longest(*readers), jobs[0].first_line):
        if None in lines:
            raise _unequal(jobs, [number - 1 + _count(*rest) for rest in zip(lines, readers, strict=True)])
        decoded = [_decoded(job, number, line) for job, line in zip(jobs, lines, strict=True)]
        if None not in decoded:
            yield [line or "" for line in decoded]


def _count(line: bytes | None, rest: Iterator[bytes]) -> int:
    return 0 if line is None else 1 + sum(1 for _ in rest)


def _unequal(jobs: list[ReadJob], counts: list[int]) -> WallEError:
    sizes = " and ".join(f"{job.file.name} has {count:,}" for job, count in zip(jobs, counts, strict=True))
    return WallEError(
        f"The files differ in their number of lines: {sizes}. Paired by line, sentences would be mismatched.",
        "Restore the missing lines, or open one file alone.",
    )


def _every_line(job: ReadJob) -> Iterator[bytes]:
    """`ReadJob.lines` skips some, after which the files would be out of step."""
    for _, block in job.blocks():
        yield from block.split(b"\n")[:-1]


def _decoded(job: ReadJob, number: int, line: bytes) -> str | None:
    try:
        return line.rstrip(b"\r").decode()
    except UnicodeDecodeError:
        job.reject(number, job.undecodable, line)
        return None


def class_of(file: Input) -> str:
    return PurePosixPath(file.name).parent.name


def are_documents_by_class(files: list[Input]) -> bool:
    """Whether each of several folders holds several short texts."""
    classes = {class_of(file) for file in files}
    if len(classes) < 2 or len(files) < 2 * len(classes) or all(map(DIVISION.fullmatch, classes)):
        return False
    measured = files[:: max(len(files) // MEASURED_FILES, 1)]
    sizes = [file.path.stat().st_size for file in measured if file.member is None]
    return not sizes or statistics.median(sizes) <= MAX_USUAL_DOCUMENT_BYTES


def labelled_documents(files: list[Input], job_for: JobFor) -> Iterator[pa.Table]:
    """A row for each file, with the name of its folder as the label."""

    def rows() -> Iterator[tuple[dict[str, str], int]]:
        for file in files:
            job = job_for(file)
            for piece in text.pieces(job, job.guess("text_unit", job.options.text_unit or "file")):
                yield {"text": piece, "label": class_of(file)}, len(piece)

    for batch in batched(rows()):
        yield pa.Table.from_pylist(batch)
