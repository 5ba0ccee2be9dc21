"""The README's sections about how the export was made. Each is a list of Markdown blocks."""

from typing import Any

from wall_e_core import steps
from wall_e_core.config.recipe import StepConfig
from wall_e_core.config.source import DatasetConfig
from wall_e_core.contents.sensitive import hide_secrets
from wall_e_core.export import privacy
from wall_e_core.export.provenance import PresetRecord
from wall_e_core.export.readme.facts import TO_FILL_IN, ReadmeFacts
from wall_e_core.export.readme.markdown import block, literal, plain, table
from wall_e_core.pipeline.mixing import shares
from wall_e_core.storage.text import show

SETTING_CHARACTERS = 80


def listed(value: Any) -> str:
    """A value of the metadata, in running text."""
    return ", ".join(map(plain, value)) if isinstance(value, list) else plain(value)


def sources(facts: ReadmeFacts) -> list[str]:
    made = facts.made
    mixed = made.sources or []
    records = [each.source for each in mixed]
    if made.source and not mixed:
        records = [made.source]
    rows = [
        [plain(record.name), listed(record.license) if record.license else TO_FILL_IN, _version(record.digest)]
        for record in records
    ]
    if not rows:
        return [f"{TO_FILL_IN}: where the rows came from, and under what licence."]
    blocks = [table(["Source", "Licence", "Version"], rows)]
    if mixed:
        header, cells = shares.as_table([each.share for each in mixed])
        blocks.append(table(header, [map(plain, row) for row in cells]))
        blocks.append(plain(" ".join(shares.overlap_sentences(made.overlaps or []))))
    return blocks


def _version(digest: str) -> str:
    return literal(digest) if digest else "Not known"


def preparation(facts: ReadmeFacts) -> list[str]:
    made, blocks = facts.made, []
    if made.covers:
        blocks.append(f"These figures cover {made.covers}.")
    if made.rows:
        blocks.append(f"Of {made.rows.read:,} rows that were read, {made.rows.kept:,} were kept.")
    if made.source and made.source.lines_set_aside:
        blocks.append(f"Lines that could not be read, and were set aside: {made.source.lines_set_aside:,}.")
    blocks += _steps(facts)
    if made.rows and made.rows.dropped:
        reasons: list[list[str | int]] = [[_quoted(facts, each.reason), each.count] for each in made.rows.dropped]
        blocks.append(table(["Why rows were left out", "Rows"], reasons))
    if made.recipe and made.was_split:
        blocks.append(_splitting(made.recipe.dataset))
    if made.preset:
        blocks.append(_tokenizing(made.preset))
    return blocks


def _steps(facts: ReadmeFacts) -> list[str]:
    made = facts.made
    rows: list[list[str | int]] = []
    for source in made.sources or ():
        rows += _step_rows(facts, source.steps, source.removed_by_step, prefix=f"{source.share.name}: ")
    if made.recipe:
        rows += _step_rows(facts, made.recipe.steps, made.removed_by_step)
    if not rows:
        return []
    return [table(["Step", "Rows removed"][: len(rows[0])], rows)]


def _quoted(facts: ReadmeFacts, text: str) -> str:
    """Words from a step, which may spell out a secret or a value that is redacted."""
    return plain(hide_secrets(privacy.scrubbed(text, facts.made.recipe)))


def _step_rows(
    facts: ReadmeFacts, configs: tuple[StepConfig, ...], removed: list[int] | None, prefix: str = ""
) -> list[list[str | int]]:
    rows = []
    for index, config in enumerate(configs):
        if config.enabled:
            row: list[str | int] = [_quoted(facts, prefix + steps.parse(config).describe())]
            if removed is not None:
                row.append(removed[index])
            rows.append(row)
    return rows


def _splitting(config: DatasetConfig) -> str:
    ratios = " / ".join(f"{ratio * 100:g}" for ratio in config.split_ratios or ())
    sentence = f"The rows were split {ratios} by {config.split_by}, with the seed {config.seed}"
    if config.split_by == "position" and not config.shuffle and not config.streaming:
        sentence = f"The rows were split {ratios} in their order"
    if config.stratify:
        sentence += f", stratified by {literal(config.stratify)}"
    if config.group:
        sentence += f", with each {literal(config.group)} in one split"
    if config.keep_together:
        sentence += f", with copies of {', '.join(map(literal, config.keep_together))} in one split"
    return f"{sentence}."


def _tokenizing(preset: PresetRecord) -> str:
    rows = [["Preset", literal(preset.preset)]]
    if preset.tokenizer:
        revision = f" at {literal(preset.tokenizer.revision)}" if preset.tokenizer.revision else ""
        rows.append(["Tokenizer", literal(preset.tokenizer.name) + revision])
    if preset.max_length:
        rows.append(["Most tokens in a sequence", f"{preset.max_length:,}"])
    for name, value in preset.preset_settings.items():
        is_short = len(show(value)) <= SETTING_CHARACTERS
        rows.append([literal(name), literal(hide_secrets(value)) if is_short else "See `recipe.yaml`"])
    rows.append(["Collator", literal(preset.collator)])
    return table(["Tokenizing", "Setting"], rows)


def findings(facts: ReadmeFacts) -> list[str]:
    found = facts.made.findings
    if found is None:
        return ["No check was run."]
    still_open = [each for each in found if not each["accepted"]]
    accepted = [each for each in found if each["accepted"]]
    blocks = []
    if cover := facts.made.findings_cover or facts.made.covers:
        blocks.append(f"The checks covered {cover}.")
    if benchmarks := facts.card["provenance"].get("checked_against"):
        blocks.append(f"The training rows were checked against {listed(benchmarks)}.")
    if not found:
        blocks.append("Wall-E's checks found nothing.")
    elif not still_open:
        blocks.append("No finding is open.")
    for heading, own in (("Open finding", still_open), ("Accepted as known and fine", accepted)):
        if own:
            rows = [[literal(each["code"]), each["severity"], each["count"]] for each in own]
            blocks.append(table([heading, "Severity", "Source rows"], rows))
    return blocks


def again(facts: ReadmeFacts) -> list[str]:
    provenance, blocks = facts.card["provenance"], []
    if facts.made.recipe:
        configs = [*facts.made.recipe.steps, *(step for each in facts.made.sources or () for step in each.steps)]
        command = "wall-e export recipe.yaml NEW_FOLDER"
        if any(config.enabled and steps.parse(config).runs_user_code for config in configs):
            command += " --allow-code  # it runs Python code, so read it first"
        blocks += ["With the sources where `recipe.yaml` names them:", block(command, "sh")]
    else:
        blocks.append(f"{TO_FILL_IN}: no recipe makes these rows.")
    libraries = ", ".join(f"{name} {version}" for name, version in provenance["libraries"].items())
    sentence = f"It was made with {libraries}."
    if "content_hash" in provenance:
        sentence += f" The same rows have the content hash {literal(provenance['content_hash'])}."
    return [*blocks, sentence]
