"""Every rule, in the order in which a report lists them."""

from wall_e_core.checks.rule import SEVERITIES
from wall_e_core.checks.rules import (
    attention,
    batches,
    benchmarks,
    chat,
    contrast,
    labels,
    lengths,
    loss,
    privacy,
    prompts,
    repeats,
    specials,
    structure,
    tags,
    targets,
    text,
    training,
    vocabulary,
    wrong_labels,
)

RULES = (
    training.no_training_rows,
    text.empty_text,
    labels.missing_label,
    repeats.duplicate_rows,
    repeats.near_duplicates,
    repeats.conflicting_labels,
    repeats.split_leakage,
    benchmarks.benchmark_overlap,
    labels.label_mapping,
    labels.label_out_of_range,
    labels.class_imbalance,
    wrong_labels.likely_wrong_label,
    text.garbled_text,
    privacy.personal_data,
    privacy.secret,
    structure.bad_conversation,
    structure.answer_span_mismatch,
    structure.tag_count_mismatch,
    tags.invalid_tag_order,
    tags.span_misaligned,
    structure.identical_pair,
    targets.copied_target,
    targets.repeated_choice,
    targets.unused_label,
    targets.no_line_breaks,
    lengths.truncated,
    loss.no_trained_tokens,
    chat.content_lost,
    chat.no_exact_mask,
    loss.eos_not_trained,
    specials.double_special_token,
    specials.special_token_in_text,
    loss.padding_in_labels,
    loss.labels_shifted,
    prompts.prompt_trained,
    attention.attention_holes,
    vocabulary.unknown_tokens,
    vocabulary.words_lost,
    specials.template_drops_content,
    lengths.too_long_for_model,
    vocabulary.id_out_of_vocabulary,
    batches.ragged_batch,
    batches.label_type,
    batches.forward_mismatch,
    batches.label_and_labels,
    batches.no_labels,
    batches.labels_overwritten,
    batches.no_pad_token,
    batches.no_eval_metrics,
    attention.packing_leak,
    attention.image_tokens,
    contrast.repeats_in_batch,
)


def table() -> str:
    """The documentation's list of checks, in Markdown."""
    lines = []
    for stage in dict.fromkeys(rule.stage for rule in RULES):
        lines += [f"### {stage.title()}", "", "| Code | Severity | What it finds | In training |", "|---|---|---|---|"]
        for rule in (rule for rule in RULES if rule.stage == stage):
            severities = ", ".join(name for name in SEVERITIES if name in rule.severities)
            lines.append(f"| `{rule.code}` | {severities} | {rule.finds} | {rule.effect} |")
        lines.append("")
    return "\n".join(lines)
