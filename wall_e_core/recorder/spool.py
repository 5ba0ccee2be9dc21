"""The temporary folder through which a recording reaches Wall-E."""

from dataclasses import dataclass
from pathlib import Path

FOLDER_VARIABLE = "WALL_E_TRACE_SPOOL"
WEIGHTS_VARIABLE = "WALL_E_TRACE_WEIGHTS"


@dataclass(frozen=True)
class Spool:
    folder: Path

    @property
    def owner(self) -> Path:
        """Holds the process id of the Wall-E that waits for the recording."""
        return self.folder / "owner"

    @property
    def facts(self) -> Path:
        return self.folder / "facts.json"

    @property
    def tokenizer(self) -> Path:
        """A folder, which also holds the model's config."""
        return self.folder / "tokenizer"

    def batches(self, split: int) -> Path:
        """A `RecordedBatch` on each line."""
        return self.folder / f"batches-{split}.jsonl"

    def order(self, split: int) -> Path:
        """An epoch on each line: the indices of each of its batches."""
        return self.folder / f"order-{split}.jsonl"

    def watched(self, pid: int) -> Path:
        """Exists if that process has the recorder's hooks."""
        return self.folder / f"watched-{pid}"

    @property
    def stand_in(self) -> Path:
        """Exists if a shrunken model took a real one's place."""
        return self.folder / "stand-in"

    @property
    def ended(self) -> Path:
        """Written last. It is empty if all went well, and otherwise says why nothing was recorded."""
        return self.folder / "ended"
