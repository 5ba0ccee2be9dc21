"""Checking a trace: its rows came out of the script's own collator, and its batches are already made."""

import dataclasses
from collections.abc import Iterable

import numpy as np

from wall_e_core.checks.report import Finding, Report
from wall_e_core.checks.rule import MAX_LISTED, Rule
from wall_e_core.checks.runner import examine
from wall_e_core.checks.subject import Recording, Subject
from wall_e_core.pipeline import Run
from wall_e_core.storage import values
from wall_e_core.storage.tables import ROW, Array
from wall_e_core.trace.batches import TracedBatches
from wall_e_core.trace.folder import DATASET_INDEX, Manifest, Trace


def examine_trace(trace: Trace, run: Run, subject: Subject, rules: Iterable[Rule]) -> Report:
    """`subject` is the run's, as if its rows were any tokenized data."""
    manifest = trace.manifest
    splits = [TracedBatches(trace, run, name) for name in run.source.splits]
    recording = Recording(
        manifest=manifest,
        problems=[problem for batches in splits for problem in batches.problems()],
        packed_rows=np.concatenate([_packed_rows(run, batches) for batches in splits]),
    )
    if subject.tokenized:
        subject.tokenized = dataclasses.replace(subject.tokenized, collator=None)
    else:
        # A preset that is suggested for the rows has nothing to do with the script.
        subject.preset = None
    subject.recording = recording
    rules = list(rules)
    unknowable = {rule.code: why for rule in rules if (why := _why_unknowable(rule, recording))}
    report = examine(subject, [rule for rule in rules if rule.code not in unknowable])
    findings = [_for_the_script(finding, run) for finding in report.findings]
    return dataclasses.replace(report, findings=findings, skipped=report.skipped | unknowable)


def _why_unknowable(rule: Rule, recording: Recording) -> str | None:
    """Why this trace can say nothing about a rule. A rule that its batches already break is always run."""
    manifest = recording.manifest
    if any(problem.code == rule.code for problem, _ in recording.problems):
        return None
    if manifest.token_column is None and rule.stage != "batches":
        return "The batches hold no input_ids."
    if rule.code in ("too-long-for-model", "id-out-of-vocabulary") and not manifest.has_config:
        return "The model has no config that gives its sizes."
    if rule.code in ("forward-mismatch", "no-labels", "no-eval-metrics"):
        return _why_forward_is_unknown(rule.code, manifest)
    return None


def _why_forward_is_unknown(code: str, manifest: Manifest) -> str | None:
    if manifest.model is None or manifest.model.receives is None:
        return "How the script calls its model was not seen."
    if code != "forward-mismatch" and manifest.has_own_loss:
        return f"{manifest.trainer} computes the loss in its own way."
    if code == "no-eval-metrics" and len(manifest.splits) == 1:
        return "The script has no evaluation data."
    return None


def _packed_rows(run: Run, batches: TracedBatches) -> Array:
    """The rows that hold several texts, or that the collator lays end to end with others."""
    manifest, table = batches.trace.manifest, run.after(0).splits[batches.split]
    if manifest.packing is None:
        return np.zeros(0, np.int64)
    rows = np.asarray(table[ROW])
    if manifest.flattens or not values.is_list(table.field("input_ids").type.value_type):
        return rows
    return rows[values.list_lengths(table["input_ids"]) > 1]


def _for_the_script(finding: Finding, run: Run) -> Finding:
    """No recipe can mend a script, and its author knows a row by its place in their own dataset."""
    rows = finding.rows[:MAX_LISTED]
    ends = np.cumsum([table.num_rows for table in run.source.splits.values()])
    names = list(run.source.splits)
    splits = [names[number] for number in np.searchsorted(ends, rows, side="right")]
    indices = run.source_rows(rows)[DATASET_INDEX].to_pylist()
    return dataclasses.replace(finding, fix=None, dataset_rows=list(zip(splits, indices, strict=True)))
