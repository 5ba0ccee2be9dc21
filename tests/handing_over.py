"""Exports for trainers, and the recipes that they are tried on."""

import json
import shlex

import training_scripts
import yaml
from exporting import export
from helpers import recipe_for, write_jsonl
from tracing import codes, trace

from wall_e_core.api import as_recipe
from wall_e_core.diff import compare
from wall_e_core.export import trainers
from wall_e_core.pipeline import Run
from wall_e_core.trace.batches import batches_of

CHATS = training_scripts.chats()
WORSE = [training_scripts.turn("assistant", "No idea.")]
ROWS = {
    "sft": [{"messages": first + second} for first, second in zip(CHATS, reversed(CHATS), strict=True)],
    "causal-lm": [{"text": answer} for answer in training_scripts.ANSWERS],
    "preference": [{"prompt": chat[:1], "chosen": chat[1:], "rejected": WORSE} for chat in CHATS],
}
OWN_TEMPLATE = training_scripts.TEMPLATE.replace("{{ m.content }}", " {{ m.content }}")
# A preset and its settings. The lengths cut some of the rows.
CASES = {
    "chats": ("sft", {"max_length": 44, "loss": "last", "padding": "fixed"}),
    "packed chats": ("sft", {"max_length": 100, "pack": True, "chat_template": OWN_TEMPLATE}),
    "packed text": ("causal-lm", {"max_length": 16, "pack": True}),
    "pairs": ("preference", {"max_length": 23}),
    "pairs cut from the start": ("preference", {"max_length": 23, "truncation_side": "left"}),
}


def recipe_of(case, folder, checkpoint):
    preset, settings = CASES[case]
    recipe = recipe_for(write_jsonl(folder / f"{preset}.jsonl", ROWS[preset]), preset, str(checkpoint), **settings)
    return recipe.edit("dataset", split_ratios=(0.7, 0.3)).edit("batching", batch_size=2)


def config_of(out):
    (file,) = (out / "trainer").glob("*.yaml")
    return yaml.safe_load(file.read_text(encoding="utf-8"))


def assert_trains_on_the_preview(recipe, trainer, out, *, programs, **variables):
    """Trace the command that the export gives, with its program from the folder `programs`."""
    export(recipe, out, trainer=trainer)
    run = Run(recipe.edit("export", trainer=trainer))
    program, *arguments = shlex.split(trainers.handover(run).command)
    done = trace(out / "trainer", programs / program, *arguments, **variables)
    assert codes(done) == set(), json.loads(done.stdout)["findings"]
    traced = Run(as_recipe(out / "trainer/trace"))
    found = compare(run, traced).to_dict()
    assert [found[key] for key in ("added", "removed", "changed", "moved", "not_covered")] == [0] * 5, found
    assert {"input_ids", "labels"} <= set(found["compared"])
    # The comparison leaves out what is packed together.
    assert [table.num_rows for table in traced.rows.splits.values()] == list(run.tokens.sizes.values())
    assert batches_of(traced).count == batches_of(run).count
