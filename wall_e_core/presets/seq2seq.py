"""Translation, summarisation and any other text to text."""

import re
from functools import cached_property
from typing import Any, ClassVar

import pyarrow.compute as pc

from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Built, Guess, Preset, Role
from wall_e_core.presets.profile import Profile, names
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.tokens.tokenizer import Frame

SOURCES = ("source", "src", "source_text", "article", "document", "dialogue", "input_text", "original", "text")
TARGETS = ("target", "tgt", "target_text", "summary", "highlights", "abstract", "translation", "tldr", "headline")
LANGUAGE = re.compile(r"[a-z]{2}([_-][a-z]{2,4})?|[a-z]{3}_[a-z]{4}|english|french|german|spanish|chinese|japanese")


class Seq2Seq(Preset):
    name = "seq2seq"
    about = "Translation, summarisation and any other text to text."
    roles: ClassVar = {"source": Role("The text to read"), "target": Role("The text to write")}
    options = ("prefix", "max_target_length", "source_lang", "target_lang", "target_lists")
    tokenizers = ("google-t5/t5-small", "google/mt5-small", "FacebookAI/xlm-roberta-base")
    head = "Seq2SeqLM"
    collator = "seq2seq"
    target = "labels"
    sample = "translation"

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        every = profile.columns.values()
        texts = [s for s in every if (s.is_text and not s.is_label) or (s.is_text_list and s.length > 25)]
        nested = [seen for seen in every if seen.name.lower().startswith("translation.") and seen.mostly(str)]
        languages = nested or [seen for seen in texts if LANGUAGE.fullmatch(seen.key)]
        if len(languages) >= 2:
            source, target = languages[:2]
            return Guess(names(source=source, target=target), 75, f"{source.name} and {target.name} are two languages")
        named = profile.named(*SOURCES, among=texts), profile.named(*TARGETS, among=texts)
        if named[0] and named[1]:
            why = f"{named[0].name} and {named[1].name} are a text and what is written from it"
            return Guess(names(source=named[0], target=named[1]), 65, why)
        columns = names(**dict(zip(cls.roles, texts, strict=False)))
        fits = len(texts) == 2 and not profile.named("text", "content", among=texts)
        return Guess(columns, 20 * fits, "there are two columns of free text and no label")

    @classmethod
    def suggested_tokenizer(cls, profile: Profile, texts: list[str]) -> str:
        # T5's vocabulary also covers French, German and Romanian.
        others = [name for name in texts if name.rsplit(".", 1)[-1].lower() not in ("fr", "de", "ro")]
        return super().suggested_tokenizer(profile, others)

    @cached_property
    def _frames(self) -> list[Frame]:
        languages = (self.config.source_lang, self.config.target_lang)
        if not (self.config.target_lang or getattr(self.tokenizer.hf, "tgt_lang", True)):
            raise WallEError(f"{self.tokenizer.name} needs language codes.", "Set source_lang and target_lang.")
        source, target = (self.tokenizer.frame(target=side, languages=languages) for side in (False, True))
        eos = self.tokenizer.hf.eos_token_id
        if eos is not None and not any(eos in group for group in target.specials):
            target = Frame((target.specials[0], (*target.specials[1], eos)))
        return [source, target]

    def build(self, shard: Shard) -> Built:
        source = pc.binary_join_element_wise(self.config.prefix, shard.text("source"), "")
        target = shard.text("target", first_of_list=self.config.target_lists == "first")
        labels, limit = self.ids(target, target=True), self.config.max_target_length or self.max_length
        return Built(
            [
                Sequences("source", self._frames[0], [self.ids(source)], [source], self.max_length),
                Sequences("target", self._frames[1], [labels], [target], limit, labels, True, True),
            ]
        )

    def assemble(self, built: Built) -> dict[str, Any]:
        source, target = built.sequences
        labels = self.padded("labels", target.ids(self.config.truncation_side), target.limit)
        return {**self.inputs(source), "labels": labels.to_arrow()}
