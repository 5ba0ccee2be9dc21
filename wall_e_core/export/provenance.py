"""How an export was made. The names of the fields are keys of the card, so they must not change."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from wall_e_core.config.collators import COLLATORS, collator_name
from wall_e_core.config.load_config import exists
from wall_e_core.config.recipe import Recipe, StepConfig
from wall_e_core.pipeline import Run
from wall_e_core.pipeline.mixing import Mixture
from wall_e_core.pipeline.mixing.shares import Overlap, Share, overlaps, shares
from wall_e_core.pipeline.token_counts import TokenCounts
from wall_e_core.presets import Preset
from wall_e_core.sources.model import Reading
from wall_e_core.storage import ledger
from wall_e_core.storage.paths import confined
from wall_e_core.storage.tables import ROW, shards
from wall_e_core.tokens.tokenizer import Tokenizer

NO_CHECK = "no check was run"
# The preset's settings that the card has under keys of their own.
SHOWN_APART = {"name", "tokenizer", "revision", "columns", "max_length", "label_names", "engine"}
# In the card only where they are set.
SPLIT_OPTIONS = {"split_by", "stratify", "group", "keep_together"}
FINGERPRINT_DIGITS = 16
# None if no check was run.
Findings = list[dict[str, Any]] | None


@dataclass(frozen=True)
class SourceRecord:
    name: str
    digest: str
    lines_set_aside: int
    license: Any = None
    """As the source itself gives it."""

    @staticmethod
    def of(reading: Reading) -> "SourceRecord":
        return SourceRecord(
            reading.name, reading.digest, reading.rejected_count, reading.license or reading.metadata.get("license")
        )

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class MixedRecord:
    """One source of a mixture."""

    source: SourceRecord
    steps: tuple[StepConfig, ...]
    removed_by_step: list[int]
    read: int
    share: Share

    def to_dict(self) -> dict[str, Any]:
        described = {"steps": _step_records(self.steps), "read": self.read}
        return self.source.to_dict() | asdict(self.share) | described


@dataclass(frozen=True)
class Dropped:
    code: str
    reason: str
    count: int


@dataclass(frozen=True)
class RowAccount:
    read: int
    kept: int
    dropped: list[Dropped]

    @staticmethod
    def of(read: int, tally: list[tuple[str, str, int]]) -> "RowAccount":
        """`tally` has each code and reason, with its number of rows.

        >>> RowAccount.of(10, [("empty-text", "text is empty", 3)]).kept
        7
        """
        dropped = [Dropped(*entry) for entry in tally]
        return RowAccount(read, read - sum(each.count for each in dropped), dropped)


@dataclass(frozen=True)
class TokenizerRecord:
    name: str
    revision: str | None
    fingerprint: str

    @staticmethod
    def of(tokenizer: Tokenizer) -> "TokenizerRecord":
        name = tokenizer.name
        if Path(name).is_absolute():
            name = Path(name).name
        return TokenizerRecord(name, tokenizer.revision, tokenizer.fingerprint[:FINGERPRINT_DIGITS])


@dataclass(frozen=True, kw_only=True)
class PresetRecord:
    preset: str
    columns: dict[str, Any]
    max_length: int | None
    preset_settings: dict[str, Any]
    label_names: list[str] | None
    tokenizer: TokenizerRecord | None
    engine: str
    collator: str
    tokens: TokenCounts

    @staticmethod
    def of(recipe: Recipe, preset: Preset, engines: list[str], tokens: TokenCounts) -> "PresetRecord":
        tokenizer = preset.tokenizer_or_none
        return PresetRecord(
            preset=preset.task.name,
            columns=preset.columns,
            max_length=None if preset.task.passes_through else preset.length.max_length,
            preset_settings=preset.config.model_dump(mode="json", exclude_defaults=True, exclude=SHOWN_APART),
            label_names=preset.label_names,
            tokenizer=TokenizerRecord.of(tokenizer) if tokenizer else None,
            engine=", ".join(engines),
            collator=COLLATORS[collator_name(recipe, preset.collator)].title,
            tokens=tokens,
        )


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """A part that is None is left out of the card."""

    source: SourceRecord | None = None
    sources: list[MixedRecord] | None = None
    overlaps: list[Overlap] | None = None
    recipe: Recipe | None = None
    findings: Findings = None
    rows: RowAccount | None = None
    preset: PresetRecord | None = None
    covers: str | None = None
    """The rows that the figures cover, if not all."""
    findings_cover: str | None = None
    # Only the README has these.
    removed_by_step: list[int] | None = None
    was_split: bool = False
    """Whether the recipe's ratios made the splits."""
    suggested_preset: str | None = None
    """For rows that are exported without tokens."""

    def to_dict(self) -> dict[str, Any]:
        made: dict[str, Any] = {}
        if self.source:
            made["source"] = self.source.to_dict()
        if self.sources:
            made["sources"] = [source.to_dict() for source in self.sources]
            made["overlaps"] = [asdict(overlap) for overlap in self.overlaps or ()]
        if self.recipe:
            made["steps"] = _step_records(self.recipe.steps)
            made |= self.recipe.dataset.model_dump(mode="json", include={"seed", "split_ratios"})
            made |= self.recipe.dataset.model_dump(mode="json", include=SPLIT_OPTIONS, exclude_defaults=True)
        made["findings"] = NO_CHECK if self.findings is None else self.findings
        if self.findings is not None and self.recipe and self.recipe.checks.evaluation_sets:
            made["checked_against"] = [_without_folders(name) for name in self.recipe.checks.evaluation_sets]
        if self.rows:
            made["rows"] = asdict(self.rows)
        if self.findings_cover:
            made["findings_cover"] = self.findings_cover
        if self.preset:
            made |= asdict(self.preset) | {"tokens": self.preset.tokens.to_dict()}
        if self.covers:
            made["covers"] = self.covers
        return made


def _without_folders(source: str) -> str:
    """A path by its last part. A Hub id stays whole."""
    return Path(source).name if exists(confined(source)) else source


def _step_records(steps: tuple[StepConfig, ...]) -> list[dict[str, Any]]:
    return [step.model_dump(mode="json", exclude={"enabled", "records"}) for step in steps if step.enabled]


def of_run(run: Run, recipe: Recipe, findings: Findings, *, tokenized: bool) -> Provenance:
    """`recipe` is the one that is stored."""
    mixture = run.mixture
    suggested = None if tokenized else run.verdict.suggested
    runs = [origin.run for origin in mixture.origins] if mixture else [run]
    return Provenance(
        source=SourceRecord.of(run.source.reading),
        sources=_mixed_records(run, mixture, tokenized=tokenized) if mixture else None,
        overlaps=overlaps(run, mixture) if mixture else None,
        recipe=recipe,
        findings=findings,
        rows=RowAccount.of(sum(each.after(0).size for each in runs), drop_tally(run, tokenized=tokenized)),
        preset=_preset_record(run) if tokenized else None,
        covers=run.coverage if recipe.dataset.streaming else None,
        removed_by_step=_removed_by_step(run),
        was_split=bool(recipe.dataset.split_ratios) and len(run.cleaned.splits) == 1,
        suggested_preset=suggested.preset if suggested else None,
    )


def _removed_by_step(run: Run) -> list[int]:
    return [run.after(done).size - run.after(done + 1).size for done in range(len(run.recipe.steps))]


def drop_tally(run: Run, *, tokenized: bool) -> list[tuple[str, str, int]]:
    """Code, reason and number of rows, the commonest first. In a mixture, each reason names its source."""
    dropped = run.dropped(tokenized=tokenized)
    if not run.mixture:
        return ledger.tally(dropped)
    origins = run.mixture.origin_of(dropped[ROW])
    tally = []
    for index, origin in enumerate(run.mixture.origins):
        own = ledger.concatenated([origin.dropped, dropped.filter(origins == index)])
        tally += [(code, f"{reason} ({origin.name})", count) for code, reason, count in ledger.tally(own)]
    return sorted(tally, key=lambda entry: -entry[2])


def _mixed_records(run: Run, mixture: Mixture, *, tokenized: bool) -> list[MixedRecord]:
    records = []
    for origin, share in zip(mixture.origins, shares(run, mixture, tokenized=tokenized), strict=True):
        source = SourceRecord.of(origin.run.source.reading)
        record = MixedRecord(
            source=replace(source, name=origin.name, license=origin.config.license or source.license),
            removed_by_step=_removed_by_step(origin.run),
            steps=origin.config.steps,
            read=origin.run.after(0).size,
            share=share,
        )
        records.append(record)
    return records


def _preset_record(run: Run) -> PresetRecord:
    counts = TokenCounts()
    for shard in shards(run.tokens.table):
        counts.add(shard, run.preset)
    counts.add_uncut(run.tokens.lengths, run.preset)
    return PresetRecord.of(run.recipe, run.preset, list(run.tokens.engines), counts)
