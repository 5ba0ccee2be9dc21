"""The step that takes personal data and secrets out."""

from typing import Literal

import pyarrow as pa

from wall_e_core.contents import redaction
from wall_e_core.contents.patterns import KINDS, SensitiveKind
from wall_e_core.steps.base import ColumnNames, RowStep, put, require
from wall_e_core.storage import values

WORDS = {"both": "personal data and secrets", "personal-data": "personal data", "secret": "secrets"}


class Redact(RowStep):
    """Replace personal data and secrets with placeholders such as [EMAIL]."""

    kind = "redact"
    what: Literal["both", "personal-data", "secret"] = "both"
    """What the check of that name finds."""
    columns: ColumnNames = ()
    """Unset: every column."""

    @property
    def kinds(self) -> tuple[SensitiveKind, ...]:
        return tuple(kind for kind in KINDS if self.what in ("both", kind.code))

    def describe(self) -> str:
        line = f"Redact {WORDS[self.what]}"
        if self.columns:
            line += f" in {', '.join(self.columns)}"
        return line

    def apply(self, table: pa.Table) -> pa.Table:
        """The shard with placeholders.

        >>> Redact().apply(pa.table({"text": ["Ring +44 20 7946 0958."]}))["text"].to_pylist()
        ['Ring [PHONE].']
        """
        require(table, *self.columns)
        for name in self.columns or values.column_names(table):
            table = put(table, table.field(name), redaction.redact(table[name].combine_chunks(), name, self.kinds))
        return table
