"""Drawing the app's pages without a browser."""

import html
import json
import re
import sys

import pytest
import streamlit as st
from helpers import REPOSITORY
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest

from wall_e_core.ui import snapshots, waiting, words

SCRIPT = f"""
from pathlib import Path
from wall_e_core.ui import shell
shell.draw(Path({str(REPOSITORY / "pages")!r}))
"""
PATIENCE = 300
CODES = [name for name in (*words.FINDINGS, *words.TASKS) if "-" in name and name not in ("multi-label", "prompt-only")]
JARGON = re.compile(
    rf"`|(?<![\w-])--[a-z]+|\b[Pp]resets?\b|\.@|\b(?:sft|{'|'.join(CODES)})\b"
    rf"|\b(?:{'|'.join(name for name in words.SETTINGS if '_' in name)})\b(?!=|, it builds)"
    r"|(?<![\d,.–])\b1 (?:source |input |more )?(?:row|token|example|sequence|column|check|line|label|batche|classe)s\b"
)


@pytest.fixture(autouse=True)
def patient(monkeypatch, tmp_path):
    """No page is drawn again here when work ends, so each waits for it."""
    monkeypatch.setattr(waiting, "QUIET_SECONDS", PATIENCE)
    monkeypatch.chdir(tmp_path)
    # Streamlit leaves its script as __main__, which a later test's worker would run unless it is forked.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    # A menu that does not report to the server draws its controls, as an open one does.
    popover = st.popover
    monkeypatch.setattr(st, "popover", lambda label, **options: popover(label, **options | {"on_change": "ignore"}))
    # Each app would search all the installed packages for components, and ours are inline.
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda *_, **__: None)


class App:
    def __init__(self, recipe=None):
        self.test = AppTest.from_string(SCRIPT, default_timeout=PATIENCE)
        if recipe:
            self.test.query_params["r"] = snapshots.save({"recipe": recipe.model_dump(mode="json")})
        self.test.run()

    def go(self, name):
        self.test.switch_page(str(REPOSITORY / "pages" / f"{name}.py")).run()
        assert not self.test.exception
        assert "Unexpected" not in self.text
        return self

    @property
    def markup(self):
        return "".join(element.proto.body for element in self.test.main.get("html"))

    @property
    def text(self):
        without_code = re.sub(r"<(style|script).*?</\1>", "", self.markup, flags=re.DOTALL)
        return html.unescape(re.sub(r"<[^>]*>", "", without_code))

    @property
    def jargon(self):
        """What the page says in the recipe's words and not the user's, and each plural of one thing."""
        lists = [json.loads(part.proto.json) for part in self.test.get("bidi_component")]
        kinds = ("button", "selectbox", "number_input", "checkbox", "text_input", "text_area", "toggle")
        controls = [f"{widget.label} {widget.help}" for kind in kinds for widget in self.test.get(kind)]
        # What is to be typed stays as it is, and the card is written for the Hub.
        markup = re.sub(r'<(style|script|code).*?</\1>|<div class="we-pane we-card.*', "", self.markup, flags=re.DOTALL)
        shown = " ".join([markup, *lists, re.sub("`.*?`", "", " ".join(controls))])
        return JARGON.findall(html.unescape(re.sub(r"<[^>]*>", "|", shown)))

    @property
    def has_error(self):
        return 'role="alert"' in self.markup

    def widget(self, kind, label):
        return next(widget for widget in self.test.get(kind) if widget.label.startswith(label))

    def set(self, kind, label, value):
        self.widget(kind, label).set_value(value).run()
        return self

    def click(self, label):
        self.widget("button", label).click().run()
        return self

    def labels(self):
        kinds = ("selectbox", "number_input", "checkbox", "text_input", "text_area")
        return [widget.label for kind in kinds for widget in self.test.get(kind)]
