"""Plain text, for causal and masked language models."""

from typing import ClassVar

from wall_e_core.errors import WallEError
from wall_e_core.presets.base import Built, Guess, Preset, Role
from wall_e_core.presets.profile import Profile, names
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.tokens.tokenizer import Frame, Tokenizer


def closed_frame(tokenizer: Tokenizer) -> Frame:
    """The tokenizer's own frame, ending in EOS, which GPT-2 and its kin do not add."""
    before, after = tokenizer.frame().specials
    eos = tokenizer.hf.eos_token_id
    return Frame((before, after if eos is None or eos in after else (*after, eos)))


class CausalLM(Preset):
    name = "causal-lm"
    about = "Predict the next token of plain text. Every row ends in EOS, even if it is cut."
    roles: ClassVar = {"text": Role("The text")}
    options = ("pack",)
    tokenizers = ("openai-community/gpt2", "Qwen/Qwen2.5-0.5B", "openai-community/gpt2")
    head = "CausalLM"
    # The language-modelling collator would mask every EOS when it is also the pad token.
    collator = "seq2seq"
    target = "labels"
    sample = "prose"

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        text = profile.main_text()
        return Guess(names(text=text), 10 * bool(text), f"{text and text.name} is free text, with no label beside it")

    def build(self, shard: Shard) -> Built:
        text = shard.text("text")
        ids = self.ids(text)
        return Built(
            [Sequences("input", closed_frame(self.tokenizer), [ids], [text], self.max_length, ids, True, True)]
        )


class MaskedLM(Preset):
    name = "masked-lm"
    about = "Fill in hidden tokens. The collator masks each batch, from the recipe's seed."
    roles: ClassVar = {"text": Role("The text")}
    head = "MaskedLM"
    collator = "masked-lm"
    target = "labels"
    sample = "prose"

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        return Guess(names(text=profile.main_text()))

    def build(self, shard: Shard) -> Built:
        if self.tokenizer.hf.mask_token is None:
            raise WallEError(f"{self.tokenizer.name} has no mask token.", "Choose one such as BERT's, or causal-lm.")
        text = shard.text("text")
        return Built([Sequences("input", self.tokenizer.frame(), [self.ids(text)], [text], self.max_length)])
