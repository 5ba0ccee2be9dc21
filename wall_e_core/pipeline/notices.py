"""What the user should know about how a source was read and split."""

from wall_e_core.config.source import DatasetConfig
from wall_e_core.sources.model import Reading

# A large stream is known by a hash of its rows, and a file by one of its bytes. The two cannot be compared.
ROWS_DIGEST = "xxh128:"


def reading_notices(reading: Reading, recorded: str | None) -> list[str]:
    """`recorded` is the digest that the source had when the recipe was exported."""
    notices = list(reading.notes)
    if reading.rejected_count:
        first = reading.rejected[0]
        lines = "1 line was" if reading.rejected_count == 1 else f"{reading.rejected_count:,} lines were"
        notices.append(f"{lines} set aside. The first is line {first.line} of {first.file}: {first.reason}")
    if has_changed(reading, recorded):
        notices.append(f"The source changed since this recipe was exported: it was {recorded}, now {reading.digest}.")
    elif recorded and reading.digest and recorded != reading.digest:
        notices.append("The source was read in another way when this recipe was exported, so it may have changed.")
    return notices


def split_notices(sizes: dict[str, int], config: DatasetConfig) -> tuple[str, ...]:
    """About the splits that the recipe's ratios made."""
    if len(sizes) < len(config.split_ratios or ()):
        return (f"There are too few rows, or groups, for every split: only {', '.join(sizes)} could be made.",)
    if config.split_by != "content":
        return ()
    total = max(sum(sizes.values()), 1)
    shares = ", ".join(f"{name} {size / total:.1%}" for name, size in sizes.items())
    return (f"The split is by content, so its sizes are near the ratios, not exact: {shares}.",)


def has_changed(reading: Reading, recorded: str | None) -> bool:
    """Whether the source is known to differ from the one that had the digest `recorded`.

    >>> has_changed(Reading("a.csv", "sha256:b2"), "sha256:a1"), has_changed(Reading("a.csv", "sha256:b2"), None)
    (True, False)
    """
    if not (recorded and reading.digest):
        return False
    comparable = recorded.startswith(ROWS_DIGEST) == reading.digest.startswith(ROWS_DIGEST)
    return comparable and recorded != reading.digest
