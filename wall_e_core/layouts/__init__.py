"""Adapters from the layouts that other tools write to the normal forms that presets read.

An adapter is a function of one cell, and gives None for a cell of another layout. A role names it after its
column, as in `contents.@gemini`, so the source's columns stay as they are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from wall_e_core.layouts import chats, classes, literals, spans

MARK = "@"


class Form(Enum):
    TEXT = auto()
    PARSED = auto()
    """The list or object that a text spells."""
    CLASSES = auto()
    """A list of class names."""
    CLASS = auto()
    SPANS = auto()
    """A list of `start`, `end` and `label`, and perhaps `text`. The character at `end` is outside."""
    TURNS = auto()
    """OpenAI's messages."""
    TOOLS = auto()
    """OpenAI's function schemas."""

    @property
    def mixes_with_normal(self) -> bool:
        """Whether some rows need no adapter, as a chat without tool calls needs none."""
        return self in (Form.TURNS, Form.TOOLS)


@dataclass(frozen=True)
class Layout:
    form: Form
    adapter: Callable[[Any], Any]

    def read(self, cell: Any) -> Any:
        """The cell in the normal form.

        >>> LAYOUTS["fasttext-labels"].read("__label__soup Too salty?")
        ['soup']
        """
        adapted = self.adapter(cell)
        if adapted is None and self.form.mixes_with_normal:
            return cell
        return adapted


# Of those that give one form, the first that reads a column is used.
LAYOUTS = {
    "parsed": Layout(Form.PARSED, literals.parsed),
    "label-studio": Layout(Form.SPANS, spans.label_studio),
    "span-triples": Layout(Form.SPANS, spans.triples),
    "span-objects": Layout(Form.SPANS, spans.objects),
    "spacy": Layout(Form.SPANS, spans.spacy),
    "spacy-text": Layout(Form.TEXT, spans.spacy_text),
    "cluener": Layout(Form.SPANS, spans.cluener),
    "fasttext-labels": Layout(Form.CLASSES, classes.fasttext_labels),
    "fasttext-text": Layout(Form.TEXT, classes.fasttext_text),
    "scores": Layout(Form.CLASSES, classes.scores),
    "label-studio-choices": Layout(Form.CLASSES, classes.label_studio_choices),
    "single": Layout(Form.CLASS, classes.single),
    "anthropic": Layout(Form.TURNS, chats.anthropic),
    "anthropic-tools": Layout(Form.TOOLS, chats.anthropic_tools),
    "gemini": Layout(Form.TURNS, chats.gemini),
    "gemini-tools": Layout(Form.TOOLS, chats.gemini_tools),
    "value-parts": Layout(Form.TURNS, chats.value_parts),
    "reply-tree": Layout(Form.TURNS, chats.reply_tree),
    "text-parts": Layout(Form.TEXT, chats.text_parts),
}


def source_of(name: str) -> str:
    """The column or field that a role's adapters read.

    >>> source_of("data.cats.@scores.@single"), source_of("text")
    ('data.cats', 'text')
    """
    return name.partition(f".{MARK}")[0]
