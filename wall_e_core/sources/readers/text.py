"""Plain text: a row per line, paragraph or file."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa

from wall_e_core.sources.readers import limits
from wall_e_core.sources.readers.job import Reader, ReadJob, batched

PDF_PNG_AND_JPEG = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff")
BINARY_SAMPLE = 4096
CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
# Scraped text holds a few control characters. Random bytes hold one in thirteen.
STRAY_CONTROLS = 2
STRAY_CONTROL_SHARE = 1 / 30


def read(job: ReadJob) -> Iterator[pa.Table]:
    texts = pieces(job, job.guess("text_unit", job.options.text_unit or "line"))
    for batch in batched((text, len(text)) for text in texts):
        yield pa.table({"text": pa.array(batch, pa.string())})


def pieces(job: ReadJob, unit: str) -> Iterator[str]:
    """The lines, the paragraphs or the whole file, leaving out what is blank."""
    texts: Iterable[str]
    if unit == "line":
        texts = (line for _, line in job.lines())
    elif unit == "paragraph":
        texts = ("\n".join(line for _, line in lines) for lines in paragraphs(job))
    else:
        texts = [_whole(job)]
    return (text for text in texts if text.strip())


def paragraphs(job: ReadJob) -> Iterator[list[tuple[int, str]]]:
    """Runs of lines that are not blank, each line with its number."""
    lines: list[tuple[int, str]] = []
    size = 0
    for number, line in job.lines():
        if line.strip():
            lines.append((number, line))
            size += len(line)
            if size > limits.RECORD_BYTES:
                raise job.too_long(lines[0][0])
        elif lines:
            yield lines
            lines, size = [], 0
    if lines:
        yield lines


def _whole(job: ReadJob) -> str:
    data = bytearray()
    for chunk in job.chunks():
        data += chunk
        if len(data) > limits.RECORD_BYTES:
            raise job.too_long(line=1)
    try:
        return data.decode().replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        job.reject(line, job.undecodable, bytes(data[error.start :][: limits.SHOWN_IN_NOTE]))
        return ""


def is_binary(job: ReadJob) -> bool:
    start = job.sample[:BINARY_SAMPLE]
    controls = len(CONTROL.findall(start))
    too_many = controls > max(STRAY_CONTROLS, STRAY_CONTROL_SHARE * len(start))
    return too_many or job.magic.startswith(PDF_PNG_AND_JPEG)


TEXT = Reader(read, recognises=lambda job: True, endings=(".txt", ".text", ".md"))
