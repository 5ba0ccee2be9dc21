"""What the presets with one target for a text, or a pair of texts, share."""

from abc import abstractmethod

import pyarrow as pa

from wall_e_core.presets.base import Columns, Preset
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Role
from wall_e_core.profiling import ColumnProfile, Profile, names

TEXT_ROLES = {
    "text": Role("The text"),
    "text_pair": Role("A second text, for pairs", required=False, follows="text"),
}


class TextWithLabel(Preset):
    @abstractmethod
    def labels(self, shard: Shard) -> pa.Array: ...

    def build(self, shard: Shard) -> Examples:
        texts = [shard.text(role) for role in TEXT_ROLES if role in self.columns]
        frame = self.tokenizer.frame(len(texts))
        sequences = Sequences("input", frame, [self.ids(text) for text in texts], texts, self.length.max_length)
        return Examples([sequences], {"label": self.labels(shard)})


def text_columns(profile: Profile, *besides: ColumnProfile | None) -> Columns:
    """A pair if two columns are filled with text alike; else the main text."""
    texts = [seen for seen in profile.texts(*besides) if len(seen.present) >= 0.9 * len(seen.values)]
    for first, second in (("premise", "hypothesis"), ("question", "sentence"), ("question", "passage")):
        if (a := profile.named(first, among=texts)) and (b := profile.named(second, among=texts)):
            return names(text=a, text_pair=b)
    for a in texts:
        twin = a.key[:-1] + {"1": "2", "a": "b", "0": "1"}.get(a.key[-1:], "?")
        if b := profile.named(twin, among=texts):
            return names(text=a, text_pair=b)
    if len(texts) == 2 and not profile.named("text", among=texts) and min(seen.length for seen in texts) > 15:
        return names(text=texts[0], text_pair=texts[1])
    return names(text=profile.main_text(*besides))
