"""Plain text, for causal and masked language models."""

import dataclasses

from wall_e_core.errors import WallEError
from wall_e_core.layouts import Form
from wall_e_core.presets.base import Preset
from wall_e_core.presets.chat_guess import LONE_PROMPTS
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.length import LengthPolicy
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Options, Role, Task
from wall_e_core.profiling import ColumnProfile, Kind, Profile, names, vocabulary
from wall_e_core.profiling.column import NEARLY_ALL
from wall_e_core.profiling.profile import TEXT_NAMES
from wall_e_core.tokens.frame import Frame
from wall_e_core.tokens.tokenizer import Tokenizer


def closed_frame(tokenizer: Tokenizer) -> Frame:
    """The tokenizer's own frame, ending in EOS, which GPT-2 and its kin do not add."""
    before, after = tokenizer.frame().specials
    eos = tokenizer.traits.eos_token_id
    if eos is not None and eos not in after:
        after = (*after, eos)
    return Frame((before, after))


def _holds_fields(text: ColumnProfile) -> bool:
    """Whether each text is one line of a table that was not split, such as a sentence and its translation."""
    lines = [line.strip() for line in text.present if isinstance(line, str) and "\n" not in line.strip()]
    return sum("\t" in line or " ||| " in line for line in lines) > NEARLY_ALL * len(text.present)


def _is_all_there_is(profile: Profile, text: ColumnProfile) -> bool:
    """Whether the data is just text: whatever else varies could be what it is meant to teach."""
    if text.name not in profile.columns or text.adapted(Form.PARSED) or text.key in LONE_PROMPTS:
        return False
    if text.is_called(vocabulary.CAPTION) or _holds_fields(text):
        return False
    if len(profile.leaves) == 1:
        return True
    # A label that is empty or never varies still says what the text is for.
    if any(column.is_called(vocabulary.THE_LABEL) or column.has_label_name for column in profile.leaves):
        return False
    # An abstract may be there to teach its title.
    if profile.of_kind(Kind.HEADING) and text.key not in TEXT_NAMES:
        return False
    return profile.of_kind(Kind.CONTENT, Kind.TARGET, Kind.DETAIL) == [text]


class PackOptions(Options):
    pack: bool = False
    """Share sequences of the max length between rows: text is joined and cut, chat examples are fitted whole."""


class CausalLM(Preset):
    task = Task(
        name="causal-lm",
        about="Predict the next token of plain text. Every row ends in EOS, even if it is cut.",
        roles={"text": Role("The text")},
        tokenizers=("openai-community/gpt2", "Qwen/Qwen2.5-0.5B", "openai-community/gpt2"),
        head=Head.CAUSAL_LM,
        # The language-modelling collator would mask every EOS when it is also the pad token.
        collator="seq2seq",
        target="labels",
        sample="prose",
        options=PackOptions,
        hub_category="text-generation",
        ids_identify_input=True,
    )
    options: PackOptions

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        text = profile.main_text()
        if text is None or not _is_all_there_is(profile, text):
            return Guess(names(text=text))
        return Guess(names(text=text), Evidence.ONLY_TEXT, f"{text.name} is free text, with no label beside it")

    def length_policy(self) -> LengthPolicy:
        policy = super().length_policy()
        if self.options.pack:
            return dataclasses.replace(policy, overlong="blocks")
        return policy

    def build(self, shard: Shard) -> Examples:
        text = shard.text("text")
        ids = self.ids(text)
        sequences = Sequences(
            name="input",
            frame=closed_frame(self.tokenizer),
            bodies=[ids],
            texts=[text],
            limit=self.length.max_length,
            labels=ids,
            trains_head=True,
            trains_tail=True,
        )
        return Examples([sequences])


class MaskedLM(Preset):
    task = Task(
        name="masked-lm",
        about="Fill in hidden tokens. The collator masks each batch, from the recipe's seed.",
        roles={"text": Role("The text")},
        head=Head.MASKED_LM,
        collator="masked-lm",
        target="labels",
        sample="prose",
        hub_category="fill-mask",
        ids_identify_input=True,
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        return Guess(names(text=profile.main_text()))

    def build(self, shard: Shard) -> Examples:
        if self.tokenizer.traits.mask_token is None:
            raise WallEError(f"{self.tokenizer.name} has no mask token.", "Choose one such as BERT's, or causal-lm.")
        text = shard.text("text")
        return Examples([Sequences("input", self.tokenizer.frame(), [self.ids(text)], [text], self.length.max_length)])
