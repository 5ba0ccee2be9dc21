"""Messages are written once, for a terminal and for a page. These read every one in the source."""

import ast
import re

import pytest
from helpers import REPOSITORY

from wall_e_core.checks.rules import RULES
from wall_e_core.config.recipe import BatchConfig, ExportConfig, PresetConfig
from wall_e_core.config.source import DatasetConfig, MixSource, ReadOptions
from wall_e_core.presets import PRESETS
from wall_e_core.steps import STEPS
from wall_e_core.ui import text, words

PACKAGE = REPOSITORY / "wall_e_core"
MODELS = [DatasetConfig, MixSource, ReadOptions, PresetConfig, BatchConfig, ExportConfig, *STEPS.values()]
MODELS += [preset.task.options for preset in PRESETS.values()]
SETTINGS = {name for model in MODELS for name in model.model_fields if "_" in name}
# No page shows what these say, or it is a file that the export writes.
UNSHOWN = re.compile(
    r"^(api|cli/|dataset/|recorder/|errors|checks/page|pipeline/cluster|ui/server|trace/(launch|writing|in_process)"
    r"|export/(readme/|script|trainers/(trl|axolotl|llama)))"
)
# In these, the name is one of transformers or TRL, or a column's.
THEIRS = re.compile(r"Given the same max_length|label_names|^chat_template_kwargs is not|^# |^\w+(, \w+)? = ")


def messages():
    """Each sentence in a string, with its place. `{}` stands for what is filled in."""
    for path in sorted(PACKAGE.rglob("*.py")):
        name = path.relative_to(PACKAGE).as_posix()
        if UNSHOWN.match(name):
            continue
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
        pieces = [piece for node in nodes if isinstance(node, ast.JoinedStr) for piece in node.values]
        skipped = {*map(id, docstrings), *map(id, pieces)}
        for node in nodes:
            if id(node) not in skipped and re.search(r"\w \w+ \S", written := _written(node)):
                yield f"{name}:{node.lineno}", written


def _written(node):
    if isinstance(node, ast.JoinedStr):
        return "".join(_written(piece) if isinstance(piece, ast.Constant) else "{}" for piece in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def jargon(written):
    """What a page would still show of the terminal's and the recipe's names. Code to type may hold any."""
    shown = re.sub(r"<code>.*?</code>", "", text.message(written.replace("{} preset", "sft preset")))
    names = [name for name in re.findall(r"\b(\w+)\b(?!=)", shown) if name in SETTINGS and not THEIRS.search(written)]
    return names + re.findall(r"`|(?<!\w)--\w+|\b[Pp]resets?\b|\b(?:dataset|batching|checks)\.\w+", shown)


def test_no_message_shows_a_page_the_name_of_a_setting_or_a_flag():
    assert {place: found for place, written in messages() if (found := jargon(written))} == {}


def test_nor_does_a_settings_help():
    helps = {name: model.about(name) or "" for model in MODELS for name in model.model_fields}
    assert {name: found for name, about in helps.items() if (found := jargon(about))} == {}


def test_every_finding_has_a_title():
    assert set(words.FINDINGS) == {rule.code for rule in RULES}


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Raise `preset.max_length`.", "Raise “Max length”."),
        ("The sft preset drops this row.", "The “Chat fine-tuning” task drops this row."),
        ("No preset is chosen (--preset auto).", "No task is chosen."),
        ("Looking for `duplicate-rows`", "Looking for “Repeated rows”"),
        ("Step 2 (map-labels): No row is left.", "Step 2 (Map labels): No row is left."),
        ("It looks like seq2seq, as sft holds text.", "It looks like “Text to text”, as sft holds text."),
        ("It takes the presets sft, not embedding.", "It takes the tasks “Chat fine-tuning”, not “Embedding”."),
        # What comes from the data stays as it is.
        ("max_length and preset are null in dataset.csv.", "max_length and preset are null in dataset.csv."),
        ("It is spelt 'the preset' once.", "It is spelt 'the preset' once."),
    ],
)
def test_a_page_has_its_own_words_for_what_a_terminal_types(written, shown):
    assert words.plain(written) == shown
