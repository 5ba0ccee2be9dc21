"""What the presets with one target for a text, or a pair of texts, share."""

from abc import abstractmethod

import pyarrow as pa

from wall_e_core.layouts import Form
from wall_e_core.presets.base import Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Columns
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Role
from wall_e_core.profiling import ColumnProfile, Kind, Profile, names, vocabulary
from wall_e_core.profiling.profile import TEXT_NAMES

TEXT_ROLES = {
    "text": Role("The text"),
    "text_pair": Role("A second text, for pairs", required=False, follows="text"),
}
PAIRS = (("premise", "hypothesis"), ("question", "sentence"), ("question", "passage"), ("claim", "evidence"))
# As in sentence1 and sentence2, or text_a and text_b.
NEXT_ENDING = {"1": "2", "a": "b", "0": "1"}
MODEL_ANSWERS = ("completion", "response", "output")
NO_INPUT = ("slots", "note", "notes", "remark", "remarks", "comment")
MIN_PAIR_FILLED_SHARE = 0.9
MIN_PAIR_BYTES = 15
# More steps than this make a score a number, not a class.
MAX_SCORE_CLASSES = 11


class TextWithLabel(Preset):
    @abstractmethod
    def labels(self, shard: Shard) -> pa.Array: ...

    def screen(self, shard: Shard) -> None:
        self._texts(shard)
        self.labels(shard)

    def _texts(self, shard: Shard) -> list[pa.Array]:
        return [shard.text(role) for role in TEXT_ROLES if role in self.columns]

    def build(self, shard: Shard) -> Examples:
        texts = self._texts(shard)
        frame = self.tokenizer.frame(len(texts))
        sequences = Sequences("input", frame, [self.ids(text) for text in texts], texts, self.length.max_length)
        return Examples([sequences], {"label": self.labels(shard)})


def text_columns(profile: Profile, *besides: ColumnProfile | None) -> Columns:
    """A pair if two columns are filled with text alike; else the main text."""
    texts = [column for column in profile.texts(*besides) if column.filled_share >= MIN_PAIR_FILLED_SHARE]
    numbered = [(text.key, text.key[:-1] + NEXT_ENDING[text.key[-1]]) for text in texts if _has_twin_ending(text)]
    for keys in (*PAIRS, *numbered):
        first, second = (profile.named(key, among=texts) for key in keys)
        if first and second:
            return names(text=first, text_pair=second)
    texts = [text for text in texts if not (text.is_called(vocabulary.EXPLANATION) or text.key in NO_INPUT)]
    texts.sort(key=lambda text: profile.kind(text) is not Kind.HEADING)
    if len(texts) == 2 and not profile.named("text", among=texts) and all(t.length > MIN_PAIR_BYTES for t in texts):
        return names(text=texts[0], text_pair=texts[1])
    return names(text=profile.main_text(*besides))


def _has_twin_ending(text: ColumnProfile) -> bool:
    return text.key[-1:] in NEXT_ENDING and not text.is_called(vocabulary.CHOICE)


def usual_beside_label(profile: Profile, label: ColumnProfile) -> list[ColumnProfile]:
    """Explanations of the label and, if its name leaves no doubt, the other labels and scores."""
    usual = [column for column in profile.leaves if column.is_called(vocabulary.EXPLANATION)]
    # A target in words may be a second text, or what a stance is taken on.
    if label.is_called(vocabulary.THE_LABEL) and not (label.key == "target" and label.is_text):
        targets = [column for column in profile.of_kind(Kind.TARGET) if not column.is_called(vocabulary.ANSWER)]
        usual += [column for column in targets if not column.mostly(str) or column.is_label]
    return usual


def has_text(profile: Profile, columns: Columns) -> bool:
    """Whether the input is more than an id or a category that was taken for want of anything better."""
    if "text" not in columns:
        return False
    text = profile.column(columns["text"])
    if text.key in TEXT_NAMES:
        return True
    return profile.kind(text) is not Kind.BOOKKEEPING and not text.is_label


def holds_an_answer(profile: Profile, columns: Columns) -> bool:
    """Whether a model's answer is one of the texts. A rating beside it may be to learn, or only to filter by."""
    return any(profile.column(columns[role]).key in MODEL_ANSWERS for role in TEXT_ROLES if role in columns)


def is_one_text(profile: Profile, columns: Columns) -> bool:
    """Whether the input is a single text, perhaps under its title. A pair needs a label that says what it is for."""
    if "text_pair" not in columns:
        return True
    return any(profile.kind(profile.column(columns[role])) is Kind.HEADING for role in TEXT_ROLES)


def class_lists(profile: Profile) -> list[ColumnProfile]:
    """The columns in which a layout finds lists of classes."""
    return [lists for lists in profile.adapted(Form.CLASSES) if lists.distinct > 1]
