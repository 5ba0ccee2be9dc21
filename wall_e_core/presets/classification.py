"""One class for a text or a pair of texts."""

from collections.abc import Iterable

import pyarrow as pa

from wall_e_core.presets.base import Guess
from wall_e_core.presets.labels import MISSING, OUT_OF_RANGE, Classes
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import Head, Role, RoleKind, Task
from wall_e_core.presets.text_label import TEXT_ROLES, TextWithLabel, text_columns
from wall_e_core.profiling import LABEL_NAME, Profile, names


class Classification(TextWithLabel):
    task = Task(
        name="classification",
        about="One class for a text or a pair of texts.",
        roles={**TEXT_ROLES, "label": Role("The class", RoleKind.LABEL)},
        sample="intents",
        head=Head.SEQUENCE_CLASSIFICATION,
        hub_category="text-classification",
        ids_identify_input=True,
    )

    @classmethod
    def guess(cls, profile: Profile) -> Guess:
        label = profile.label(profile.named("text")) or profile.named("label")
        columns = {**text_columns(profile, label), **names(label=label)}
        if not label or not label.is_label or "text" not in columns:
            return Guess(columns)
        why = f"{columns['text']} is free text, and {label.name} has {label.distinct} values that repeat"
        return Guess(columns, 63 if "label" in label.key else 60 if LABEL_NAME.search(label.key) else 40, why)

    def fit(self, tables: Iterable[tuple[str, pa.Table]]) -> None:
        self.classes = Classes.learn(tables, self.columns["label"]).pinned(self.config.label_names)
        self.label_names = self.classes.names

    def labels(self, shard: Shard) -> pa.Array:
        ids = self.classes.ids(shard.column("label"))
        shard.drop(ids == MISSING, "missing-label", f"{self.columns['label']} is empty")
        shard.drop(ids == OUT_OF_RANGE, "label-out-of-range", f"{self.columns['label']} is not one of the classes")
        return pa.array(ids)
