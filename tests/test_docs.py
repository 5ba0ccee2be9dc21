"""The manual's examples run, and it names everything that is public."""

import importlib
import re
import runpy
import shlex

import pytest
from helpers import REPOSITORY

from wall_e_core.cli import main
from wall_e_core.presets import PRESETS

DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page):
    return re.findall(
        r"^```(python|console|yaml)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def commands(block):
    """Each `$ wall-e` line, with the output that is shown under it."""
    return re.findall(r"^\$ wall-e (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def assert_printed(shown, printed):
    """A page may wrap and align otherwise, and leave out a part where it writes three dots."""
    printed = " ".join(printed.replace("─", "").split())
    for line in shown.replace("─", "").splitlines():
        for part in line.split("..."):
            assert " ".join(part.split()) in printed


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    namespace = {"__name__": "__main__"}
    for language, text in blocks(page):
        if language == "python":
            exec(text, namespace)
            shown = re.findall(r"^ *# -> (.*)", text, re.MULTILINE)
            assert_printed("\n".join(shown), capsys.readouterr().out)
        elif named := re.match(r"# (\S+\.yaml)\n", text):
            (tmp_path / named[1]).write_text(text, encoding="utf-8")
        for command, shown in commands(text):
            with pytest.raises(SystemExit) as ended:
                main(shlex.split(command, comments=True))
            assert ended.value.code in ((0, 1) if command.startswith("check") else (0,)), command
            assert_printed(shown, "\n".join(capsys.readouterr()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
    assert page.name in (REPOSITORY / "README.md").read_text(encoding="utf-8") + "README.md"


def test_the_reference_is_current():
    written = runpy.run_path(DOCS / "make_reference.py")["reference"]()
    assert (DOCS / "reference.md").read_text(encoding="utf-8") == written, "Run: python docs/make_reference.py"


def test_every_preset_and_role_is_documented():
    lines = (DOCS / "presets.md").read_text(encoding="utf-8").splitlines()
    for name, preset in PRESETS.items():
        (line,) = [line for line in lines if line.startswith(f"| `{name}` |")]
        assert all(f"`{word}`" in line for word in (*preset.task.roles, preset.task.sample))


@pytest.mark.parametrize("module", ["", ".dataset", ".dataset.utils", ".config.load_config"])
def test_every_public_name_exists_and_is_documented(module):
    manual = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("python.md", "dataset-library.md"))
    imported = importlib.import_module(f"wall_e_core{module}")
    assert [name for name in imported.__all__ if getattr(imported, name) and name not in manual] == []
