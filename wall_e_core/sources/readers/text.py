"""Plain text: a row per line, paragraph or file."""

from collections.abc import Iterator

import pyarrow as pa

from wall_e_core.errors import WallEError
from wall_e_core.sources.readers import limits
from wall_e_core.sources.readers.job import Reader, ReadJob, batched


def read(job: ReadJob) -> Iterator[pa.Table]:
    unit = job.guess("text_unit", job.options.text_unit or "line")
    if unit == "line":
        texts = (line for _, line in job.lines() if line.strip())
    elif unit == "paragraph":
        texts = ("\n".join(line for _, line in lines) for lines in paragraphs(job))
    else:
        texts = (text for text in [_whole(job)] if text.strip())
    for batch in batched((text, len(text)) for text in texts):
        yield pa.table({"text": pa.array(batch, pa.string())})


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
            raise job.too_long(1)
    try:
        return data.decode().replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        job.reject(data.count(b"\n", 0, error.start) + 1, job.undecodable, bytes(data[error.start : error.start + 80]))
        return ""


def refuse_binary(job: ReadJob) -> None:
    start = job.sample[:4096]
    controls = sum(char < "\t" or "\x0e" <= char < "\x1a" for char in start)
    if job.magic.startswith((b"%PDF-", b"\x89PNG", b"\xff\xd8\xff")) or controls > max(2, len(start) / 30):
        raise WallEError(
            f"{job.file.name} is not text, nor a data format that can be read here.",
            "Save it as CSV, JSON Lines, Parquet or xlsx. If it is text, set the encoding.",
        )


TEXT = Reader(read, lambda job: True, (".txt", ".text", ".md"))
