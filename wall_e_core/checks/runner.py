"""Running rules, and turning the faults that they yield into a report."""

from collections.abc import Callable, Iterable

import numpy as np

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import page
from wall_e_core.checks.report import Finding, Report
from wall_e_core.checks.rule import MAX_LISTED, SEVERITIES, Fault, Rule, Severity, Skip, counted, tallied
from wall_e_core.checks.subject import Subject
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.errors import NoRoom, unknown
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.storage.values import naming_heavy_row

# Gets the code of each rule that ran, and its findings.
SoFar = Callable[[str, list[Finding]], None]
# These compare rows with one another by their n-grams, or train a model.
SLOW = frozenset({"near-duplicates", "split-leakage", "benchmark-overlap", "likely-wrong-label"})


def require_known(accepted: Iterable[str], rules: Iterable[Rule]) -> None:
    """Refuse a mistyped CODE or CODE:SEVERITY, which would accept nothing."""
    codes = [rule.code for rule in rules]
    for entry in accepted:
        code, colon, severity = entry.partition(":")
        if code not in codes:
            raise unknown("check", code, codes)
        if colon and severity not in SEVERITIES:
            raise unknown("severity", severity, SEVERITIES)


def examine(
    subject: Subject, rules: Iterable[Rule], so_far: SoFar | None = None, *, is_first_look: bool = False
) -> Report:
    """The report keeps the order of `rules`, though the slow ones run last.

    A first look is followed by the whole check, so its few rules are not counted as if they were all.
    """
    rules = list(rules)
    findings: list[Finding] = []
    why_skipped: dict[str, str] = {}
    for number, rule in enumerate(sorted(rules, key=lambda rule: rule.code in SLOW), start=1):
        if is_first_look:
            subject.begin(f"A first look for `{rule.code}`")
        else:
            subject.begin(f"Looking for `{rule.code}`, check {number} of {len(rules)}")
        try:
            with naming_heavy_row(subject.table):
                faults = [fault for fault in rule.test(subject) if len(fault.rows) or fault.without_rows]
        except (Skip, NoRoom) as skip:
            faults, why_skipped[rule.code] = [], str(skip)
        faults += _from_ledger(subject, rule, faults)
        new = _findings(subject, rule, faults)
        findings += new
        if so_far and (new or rule.code not in why_skipped):
            so_far(rule.code, new)

    codes = [rule.code for rule in rules]
    findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), codes.index(finding.code)))
    found = {finding.code for finding in findings}
    skipped = {code: why_skipped[code] for code in codes if code in why_skipped and code not in found}
    passed = [code for code in codes if code not in found and code not in skipped]
    return Report(
        findings=findings,
        passed=passed,
        skipped=skipped,
        covers=subject.covers,
        source=subject.name,
        _examples=_examples(subject, findings),
    )


def _examples(subject: Subject, findings: list[Finding]) -> dict[int, dict[str, str]]:
    """The first rows of each finding, and their partners, for the report's page."""
    shown = set()
    for finding in findings:
        for row in finding.rows[: page.SHOWN_ROWS].tolist():
            shown |= {row, finding.partners.get(row, row)}
        if finding.review:
            for suggestion in finding.review.suggestions[: page.SHOWN_ROWS]:
                shown |= {suggestion.row, *suggestion.similar}
    positions = subject.positions(np.array(sorted(shown), np.int64))
    return page.examples(subject.table, positions.tolist())


def _from_ledger(subject: Subject, rule: Rule, faults: list[Fault]) -> list[Fault]:
    """The rows that the preset recorded under this code and the rule did not list, so that none goes unreported."""
    entries = subject.ledger(rule.code)
    if not len(entries):
        return []
    for fault in faults:
        entries = entries.filter(~np.isin(entries[ROW], fault.rows))
    is_dropped = np.asarray(entries["dropped"], bool)
    dropped, flagged = entries.filter(is_dropped), entries.filter(~is_dropped)
    unlisted = [
        Fault(rule.severities[0], np.asarray(dropped[ROW]), tallied(dropped), subject.used_columns, "drop"),
        Fault("warning", np.asarray(flagged[ROW]), tallied(flagged), subject.used_columns),
    ]
    return [fault for fault in unlisted if len(fault.rows)]


def _findings(subject: Subject, rule: Rule, faults: list[Fault]) -> list[Finding]:
    """One for each severity."""
    findings = []
    for severity in SEVERITIES:
        if alike := [fault for fault in faults if fault.severity == severity]:
            findings.append(_merged(subject, rule, severity, alike))
    return findings


def _merged(subject: Subject, rule: Rule, severity: Severity, faults: list[Fault]) -> Finding:
    rows = np.unique(np.concatenate([fault.rows for fault in faults])).astype(np.int64)
    sentences = list(dict.fromkeys(fault.summary for fault in faults))
    if dropping := _dropped_by_preset(subject, rows):
        sentences.append(dropping)
    if subject.origins and len(rows):
        counts = ", ".join(f"{count:,} from {name}" for name, count in subject.origins(rows).items())
        sentences.append(f"By origin: {counts}.")
    partners = {row: other for fault in faults for row, other in fault.partners.items()}
    matches = {row: match for fault in faults for row, match in fault.matches.items()}
    return Finding(
        code=rule.code,
        severity=severity,
        count=len(rows),
        rows=rows,
        stage=rule.stage,
        summary=hide_secrets(" ".join(sentences)),
        effect=faults[0].effect or rule.effect,
        advice=faults[0].advice or rule.advice,
        fix=_fix(subject, rule.code, rows, faults),
        accepted=subject.recipe.checks.accepts(rule.code, severity),
        columns=tuple(dict.fromkeys(name for fault in faults for name in fault.columns)),
        marks="|".join(dict.fromkeys(fault.marks for fault in faults if fault.marks)) or None,
        partners=dict(sorted(partners.items())[:MAX_LISTED]),
        matches={row: matches[row] for row in sorted(matches)[:MAX_LISTED]},
        review=faults[0].review,
    )


def _dropped_by_preset(subject: Subject, rows: Array) -> str | None:
    """A sentence that says how many of `rows` the preset drops, if it drops any."""
    entries = subject.ledger()
    dropped = int(np.isin(rows, entries[ROW].filter(entries["dropped"])).sum())
    if not dropped or subject.task is None:
        return None
    if dropped < len(rows):
        which = f"{dropped:,} of these rows"
    elif dropped > 1:
        which = "these rows"
    else:
        which = "this row"
    return f"The {subject.task.name} preset drops {which}."


def _fix(subject: Subject, code: str, rows: Array, faults: list[Fault]) -> Fix | None:
    """A fix is offered only if it deals with the whole finding, and leaves something to train on."""
    fix = faults[0].fix
    if any(fault.fix != fix for fault in faults):
        return None
    if fix != "drop":
        return fix
    needed = subject.splits[subject.reference_split]
    if needed[subject.positions(rows)].sum() == needed.sum():
        return None
    step = subject.new_step("rows", rows=rows.tolist(), why=code)
    return Fix.step(f"Drop {counted(rows)}", subject.recipe, step)
