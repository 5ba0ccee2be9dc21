"""Running every rule, and turning what they hand back into a report."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from wall_e_core.batching.problems import Fix
from wall_e_core.checks import page
from wall_e_core.checks.report import Finding, Report
from wall_e_core.checks.rule import MAX_LISTED, SEVERITIES, Found, Rule, Severity, Skip, counted
from wall_e_core.checks.rules import RULES
from wall_e_core.checks.saved import save_result
from wall_e_core.checks.subject import Subject
from wall_e_core.errors import WallEError, unknown
from wall_e_core.pipeline import Run
from wall_e_core.storage import ledger
from wall_e_core.storage.tables import ROW


def run_checks(run: Run) -> Report:
    """Every check, on every row and split. Without a preset nothing is tokenized, and only rows are checked."""
    codes = [rule.code for rule in RULES]
    for accepted in run.recipe.checks.accepted:
        code, colon, severity = accepted.partition(":")
        if code not in codes:
            raise unknown("check", code, codes)
        if colon and severity not in SEVERITIES:
            raise unknown("severity", severity, SEVERITIES)
    if not run.rows.size:
        why = run.why_empty(next(iter(run.rows.splits)))
        raise WallEError(f"No row is left to check. {why}", "Change the steps, or choose another source.")
    report = examine(Subject(run), RULES)
    save_result(run, report)
    return report


def examine(subject: Subject, rules: Iterable[Rule]) -> Report:
    findings, passed, skipped = [], [], {}
    for rule in rules:
        subject.label = f"Checking {rule.code}"
        subject.run.progress(subject.label, None)
        why = None
        try:
            found = [item for item in rule.test(subject) if len(item.rows) or item.without_rows]
        except Skip as skip:
            found, why = [], str(skip)
        found += _from_ledger(subject, rule, found)
        for severity in SEVERITIES:
            if alike := [item for item in found if item.severity == severity]:
                findings.append(_merged(subject, rule, severity, alike))
        if why and not found:
            skipped[rule.code] = why
        elif not found:
            passed.append(rule.code)
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    shown = {
        at for f in findings for row in f.rows[: page.SHOWN_ROWS].tolist() for at in (row, f.partners.get(row, row))
    }
    examples = page.examples(subject.run, subject.positions(np.array(sorted(shown), np.int64)).tolist())
    return Report(findings, passed, skipped, subject.run.coverage, subject.run.source.reading.name, examples)


def _from_ledger(subject: Subject, rule: Rule, found: list[Found]) -> list[Found]:
    """The rows that the preset recorded under this code and the rule did not list, so that none goes unreported."""
    entries = subject.ledger(rule.code)
    for item in found:
        entries = entries.filter(~np.isin(entries[ROW], item.rows)) if len(entries) else entries
    extra = []
    for dropped in (True, False):
        if len(some := entries.filter(np.asarray(entries["dropped"]) == dropped)):
            summary = " ".join(f"{reason}: {counted(count)}." for _, reason, count in ledger.tally(some)[:3])
            severity = rule.severities[0] if dropped else "warning"
            extra.append(
                Found(severity, np.asarray(some[ROW]), summary, subject.used_columns, "drop" if dropped else None)
            )
    return extra


def _merged(subject: Subject, rule: Rule, severity: Severity, found: list[Found]) -> Finding:
    rows = np.unique(np.concatenate([item.rows for item in found])).astype(np.int64)
    summary = " ".join(dict.fromkeys(item.summary for item in found))
    entries = subject.ledger()
    if dropped := int(np.isin(rows, entries[ROW].filter(entries["dropped"])).sum()):
        which = f"{dropped:,} of these rows" if dropped < len(rows) else "these rows" if dropped > 1 else "this row"
        summary += f" The {subject.task} preset drops {which}."
    partners = {row: other for item in found for row, other in item.partners.items()}
    matches = {row: match for item in found for row, match in item.matches.items()}
    first = found[0]
    finding = Finding(
        rule.code,
        severity,
        len(rows),
        rows,
        rule.stage,
        summary,
        first.effect or rule.effect,
        first.advice or rule.advice,
    )
    return dataclasses.replace(
        finding,
        fix=_fix(subject, finding, found),
        accepted=subject.recipe.checks.accepts(rule.code, severity),
        columns=tuple(dict.fromkeys(name for item in found for name in item.columns)),
        marks="|".join(dict.fromkeys(item.marks for item in found if item.marks)) or None,
        partners=dict(sorted(partners.items())[:MAX_LISTED]),
        matches={row: matches[row] for row in sorted(matches)[:MAX_LISTED]},
    )


def _fix(subject: Subject, finding: Finding, found: list[Found]) -> Fix | None:
    """A fix is offered only if it deals with the whole finding, and leaves something to train on."""
    fixes = [item.fix for item in found]
    if any(fix != fixes[0] for fix in fixes):
        return None
    if fixes[0] != "drop":
        return fixes[0]
    needed = subject.splits[subject.reference_split]
    if needed[subject.positions(finding.rows)].sum() == needed.sum():
        return None
    return Fix.step(
        f"Drop {counted(finding.rows)}",
        subject.recipe,
        subject.run.keyed_step("rows", rows=finding.rows.tolist(), why=finding.code),
    )
