"""A preset needs only its own class and a line in the registry. This one shares no role or option with any other."""

import json

import pyarrow as pa
import pytest
from drawing import App, patient  # noqa: F401
from helpers import BERT, recipe_for, write_jsonl

from wall_e_core import check_dataset, export_dataset, inspect_dataset, presets, preview_batch
from wall_e_core.config.load_config import load_cfg
from wall_e_core.presets.examples import Examples
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.sequence import Sequences
from wall_e_core.presets.task import Head, LabelKind, Options, Role, RoleKind, Task
from wall_e_core.profiling import names
from wall_e_core.ui.page import PAGES


class MetreOptions(Options):
    beats_in_a_foot: int = 2
    """How many syllables make a foot."""


class Metre(presets.Preset):
    task = Task(
        name="verse-metre",
        about="The number of feet in a line of verse.",
        roles={"verse": Role("The line"), "syllables": Role("How many it has", RoleKind.LABEL)},
        head=Head.SEQUENCE_CLASSIFICATION,
        label_kind=LabelKind.SCORE,
        options=MetreOptions,
        sample="prose",
        hub_category="text-classification",
    )

    @classmethod
    def guess(cls, profile):
        columns = names(verse=profile.named("line"), syllables=profile.named("beats"))
        return Guess(columns, Evidence.STRUCTURE, "beats counts the syllables of line")

    def build(self, shard):
        lines = shard.text("verse")
        feet = [count / self.options.beats_in_a_foot for count in shard.values("syllables")]
        sequences = Sequences("input", self.tokenizer.frame(), [self.ids(lines)], [lines], self.length.max_length)
        return Examples([sequences], {"label": pa.array(feet, pa.float64())})


@pytest.fixture
def recipe(monkeypatch, tmp_path):
    monkeypatch.setitem(presets.PRESETS, Metre.task.name, Metre)
    monkeypatch.setattr(presets, "AllOptions", presets._all_options())
    rows = [{"line": f"The tide came in at {hour} o'clock", "beats": 6 + hour % 2 * 3} for hour in range(12)]
    rows += [rows[0], {"line": "", "beats": 6}]
    recipe = recipe_for(write_jsonl(tmp_path / "verse.jsonl", rows), "auto", BERT, beats_in_a_foot=3)
    return recipe.edit("batching", sampler="sequential", batch_size=2)


def test_it_is_suggested_batched_checked_and_exported(recipe, tmp_path):
    assert inspect_dataset(recipe)["preset"] == "verse-metre"

    batch = preview_batch(recipe)
    assert (batch.tensors["labels"].tolist(), batch.problems) == ([2.0, 3.0], [])

    found = {finding.code: finding.rows.tolist() for finding in check_dataset(recipe).findings}
    assert found == {"duplicate-rows": [12], "empty-text": [13]}

    out = export_dataset(recipe, tmp_path / "out")
    assert json.loads((out / "dataset_card.json").read_bytes())["size"] == 13
    assert Metre.task.about in (out / "README.md").read_text(encoding="utf-8")
    saved = load_cfg(out / "recipe.yaml").preset
    assert (saved.name, saved.beats_in_a_foot) == ("verse-metre", 3)


def test_every_page_draws_it(recipe):
    # An error that is still open would be an alert on the Export page.
    app = App(recipe.with_step("where", expression="line != ''"))
    for name in PAGES:
        assert not app.go(name).has_error, app.text
    assert app.go("tokenize").widget("selectbox", "Column for verse").value == "line"
    assert app.widget("number_input", "Beats in a foot").value == 3
