"""Translation, summarisation and any other text to text."""

import dataclasses
from functools import cached_property
from typing import Any, Literal

import pyarrow.compute as pc
from pydantic import Field

from wall_e_core.config.recipe import NO_LIMIT
from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.length import LengthPolicy
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Options, Role, RoleKind, Task
from wall_e_core.profiling import ColumnProfile, Profile, names, vocabulary
from wall_e_core.tokens.frame import Frame

SOURCES = (
    "source", "src", "source_text", "source_sentence", "src_text", "article", "document", "dialogue",
    "report", "input_text", "original", "complex", "incorrect", "text", "content", "body", "sentence",
    "input",
)  # fmt: skip
TARGETS = (
    "target", "tgt", "target_text", "target_sentence", "tgt_text", "trg", "summary", "highlights", "abstract",
    "translation", "tldr", "headline", "output_text", "simple", "simplification", "simplifications",
    "paraphrase", "corrected", "correction", "corrections",
)  # fmt: skip
T5_LANGUAGES = ("fr", "de", "ro")


class Seq2SeqOptions(Options):
    prefix: str = ""
    """Text put before every source, such as "summarize: "."""
    max_target_length: int | None = Field(default=None, ge=1, le=NO_LIMIT)
    """The most tokens in a target. Unset: the max length."""
    source_lang: str | None = None
    """The source's language code, for tokenizers such as NLLB and mBART."""
    target_lang: str | None = None
    """The target's language code."""
    target_lists: Literal["first", "join"] = "first"
    """A target that is a list holds alternatives (use the first) or sentences (join them)."""


class Seq2Seq(Preset):
    task = Task(
        name="seq2seq",
        about="Translation, summarisation and any other text to text.",
        roles={"source": Role("The text to read"), "target": Role("The text to write", RoleKind.ANSWER)},
        tokenizers=("google-t5/t5-small", "google/mt5-small", "FacebookAI/xlm-roberta-base"),
        head=Head.SEQ2SEQ_LM,
        collator="seq2seq",
        target="labels",
        sample="translation",
        options=Seq2SeqOptions,
        hub_category=None,
        ids_identify_input=True,
    )
    options: Seq2SeqOptions

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        texts = [column for column in profile.leaves if _holds_sentences(column)]
        nested = [text for text in profile.leaves if text.name.lower().startswith("translation.") and text.mostly(str)]
        languages = nested or [text for text in texts if vocabulary.LANGUAGE.fullmatch(text.key) and not text.is_label]
        if len(languages) >= 2:
            source, target = languages[:2]
            why = f"{source.name} and {target.name} are two languages"
            return Guess(names(source=source, target=target), Evidence.NAMES, why)
        return _by_names(profile, texts)

    @classmethod
    def suggested_tokenizers(cls, profile: Profile, texts: list[str]) -> tuple[str, ...]:
        # T5's vocabulary covers these beside English.
        others = [name for name in texts if name.rsplit(".", 1)[-1].lower() not in T5_LANGUAGES]
        return super().suggested_tokenizers(profile, others)

    def length_policy(self) -> LengthPolicy:
        return dataclasses.replace(super().length_policy(), max_target_length=self.options.max_target_length)

    @cached_property
    def _frames(self) -> tuple[Frame, Frame]:
        """The source's, and the target's, which always holds EOS."""
        languages = (self.options.source_lang, self.options.target_lang)
        if self.tokenizer.traits.needs_target_language and not self.options.target_lang:
            raise WallEError(
                f"{self.tokenizer.name} needs language codes.", "Set `preset.source_lang` and `preset.target_lang`."
            )
        source = self.tokenizer.frame(languages=languages)
        target = self.tokenizer.frame(languages=languages, target=True)
        before, after = target.specials
        eos = self.tokenizer.traits.eos_token_id
        if eos is not None and eos not in (*before, *after):
            target = Frame((before, (*after, eos)))
        return source, target

    def build(self, shard: Shard) -> Examples:
        source_frame, target_frame = self._frames
        source = pc.binary_join_element_wise(self.options.prefix, shard.text("source"), "")
        target = shard.text("target", first_of_list=self.options.target_lists == "first")
        labels = self.ids(target, target=True)
        read = Sequences("source", source_frame, [self.ids(source)], [source], self.length.max_length)
        written = Sequences(
            name="target",
            frame=target_frame,
            bodies=[labels],
            texts=[target],
            limit=self.length.target_limit,
            labels=labels,
            trains_head=True,
            trains_tail=True,
        )
        return Examples([read, written])

    def assemble(self, examples: Examples) -> dict[str, Any]:
        source, target = examples.sequences
        labels = self.padded("labels", target.ids(self.length.side), target.limit)
        return {**self.inputs(source), "labels": labels.to_arrow()}


def _holds_sentences(column: ColumnProfile) -> bool:
    return column.is_text or (column.is_text_list and column.inner("0").is_wordy)


def _by_names(profile: Profile, texts: list[ColumnProfile]) -> Guess:
    varied = [text for text in texts if not (text.is_label or text.is_constant)]
    source = profile.named(*SOURCES, among=varied) or profile.named(*SOURCES, among=texts)
    target = profile.named(*TARGETS, among=varied) or profile.named(*TARGETS, among=texts)
    if source and target and {source, target} <= set(varied):
        why = f"{source.name} and {target.name} are a text and what is written from it"
        # Such as which sentences of the source went into the summary.
        notes = [column for column in profile.leaves if column.key.startswith(f"{source.key}_") and column.items]
        return Guess(names(source=source, target=target), Evidence.NAMES, why, notes)
    others = iter(profile.texts(source, target))
    source, target = source or next(others, None), target or next(others, None)
    columns = names(source=source, target=target)
    if source and target and {source, target} <= set(varied) and _are_translations(source, target):
        return Guess(columns, Evidence.HINT, f"{source.name} and {target.name} are in different languages")
    return Guess(columns)


def _are_translations(first: ColumnProfile, second: ColumnProfile) -> bool:
    return first.is_wordy and second.is_wordy and first.is_english != second.is_english
