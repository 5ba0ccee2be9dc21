"""Rules about values that should be neither trained on nor published."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wall_e_core.batching.problems import Fix
from wall_e_core.checks.rule import Fault, Severity, Skip, counted, listed, rule
from wall_e_core.checks.subject import Subject
from wall_e_core.contents import redaction
from wall_e_core.contents.patterns import KINDS, Code, SensitiveKind
from wall_e_core.presets import Head
from wall_e_core.storage import values
from wall_e_core.storage.tables import Array


@dataclass(frozen=True)
class Sighting:
    kind: SensitiveKind
    column: str
    positions: Array


def sightings(subject: Subject) -> list[Sighting]:
    """In every column, as an export holds those that are not trained on too."""
    found, start = defaultdict(list), 0
    for shard in subject.pieces(subject.table):
        for name in values.column_names(shard):
            for kind, positions in redaction.scan(shard[name].combine_chunks(), name).items():
                found[kind, name].append(start + np.fromiter(positions, np.int64))
        start += shard.num_rows
    return [Sighting(kind, name, np.concatenate(parts)) for (kind, name), parts in found.items()]


def _faults(subject: Subject, code: Code, severity: Severity) -> Iterator[Fault]:
    seen = [each for each in subject.shared(sightings) if each.kind.code == code]
    if not seen and subject.pretokenized:
        raise Skip("Token ids are not searched.")
    if not seen:
        return
    # A placeholder has another length, which would move answers and spans. Ids would keep the value.
    must_drop = subject.pretokenized or subject.head is Head.QUESTION_ANSWERING or subject.columns("spans")
    fix = Fix.step("Put placeholders in their place", subject.recipe, subject.new_step("redact", what=code))
    for noun in dict.fromkeys(kind.noun for kind in KINDS):
        alike = [each for each in seen if each.kind.noun == noun]
        if not alike:
            continue
        rows = subject.rows[np.unique(np.concatenate([each.positions for each in alike]))]
        columns = tuple(dict.fromkeys(each.column for each in alike))
        article = "An" if noun[0] in "AEIaei" else "A"
        summary = f"{article} {noun} in {counted(rows)} of {listed(columns)}."
        yield Fault(severity, rows, summary, columns, "drop" if must_drop else fix)


@rule(
    "personal-data",
    "rows",
    "note",
    effect="A model can learn these by heart and repeat them, and a published dataset exposes them.",
    advice="Redact them, unless they are public or invented. Names and street addresses are not looked for.",
)
def personal_data(subject: Subject) -> Iterator[Fault]:
    """An email address, a phone number, a payment card, an IBAN, or a US or Chinese identity number, in any column."""
    return _faults(subject, "personal-data", "note")


@rule(
    "secret",
    "rows",
    "warning",
    effect="Whoever gets the data, or coaxes the key out of the model, can use it.",
    advice="Revoke these keys, then redact them.",
)
def secret(subject: Subject) -> Iterator[Fault]:
    """An API key of a well-known service, or a private key, in any column."""
    return _faults(subject, "secret", "warning")
