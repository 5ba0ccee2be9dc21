"""Faults in a template itself, each with the line to mend."""

import re

from wall_e_core.tokens.chat.habits import ANSWER, ASKED, Habits
from wall_e_core.tokens.chat.marks import marked
from wall_e_core.tokens.messages import Message

# A prompt that opens or skips the reasoning differs from a rendered answer by design.
ABOUT_REASONING = re.compile("think|thought|reason", re.IGNORECASE)
LINE_MARK = re.compile(r"Zq7line(\d+)L")


def template_fault(habits: Habits) -> str | None:
    """How the assistant's header disagrees with the generation prompt, if it does."""
    answered, prompt = habits.probe([ASKED, ANSWER]), habits.probe([ASKED], prompt=True)
    if 1 not in answered.turns or 0 not in prompt.turns or 0 not in answered.turns:
        return None
    in_answered, in_prompt = answered.turns[0][1], prompt.turns[0][1]
    lead, expected = answered.text[in_answered : answered.turns[1][0]], prompt.text[in_prompt:]
    shared = habits.shared_length(expected, lead)
    header, prompted = lead[shared:], expected[shared:]
    if ABOUT_REASONING.search(header + prompted):
        return None
    header_line = _line_of(habits, [ASKED, ANSWER], in_answered + min(shared, len(lead) - 1), prompt=False)
    if prompt.text == habits.probe([ASKED]).text and header.strip():
        consequence = "" if habits.template.has_tags else ", so the header is trained"
        return (
            f"Line {header_line} of the template writes the assistant's header, {header!r}, "
            f"but no generation prompt does{consequence}"
        )
    if prompted:
        prompt_line = _line_of(habits, [ASKED], in_prompt + shared, prompt=True)
        return (
            f"Line {header_line} of the template opens an answer with {lead!r}, "
            f"but the generation prompt in line {prompt_line} gives {expected!r}"
        )
    return None


def _line_of(habits: Habits, messages: list[Message], position: int, *, prompt: bool) -> int:
    """The line of the template that writes the character at `position`, for a conversation with marks."""
    from jinja2 import nodes

    environment = habits.template.compiled.environment
    tree = environment.parse(habits.template.traceable_source)
    for output in tree.find_all(nodes.Output):
        children = []
        for child in output.nodes:
            pieces = [child]
            if isinstance(child, nodes.TemplateData):
                pieces = [nodes.TemplateData(line) for line in child.data.splitlines(keepends=True)]
            for number, piece in enumerate(pieces, child.lineno):
                children += [nodes.TemplateData(f"Zq7line{number}L"), piece]
        output.nodes = children
    tree.set_environment(environment)
    turns = habits.style.turns(marked(messages)[0])
    text = environment.from_string(tree).render(habits.template.context(turns, habits.tools, prompt=prompt))
    _, *pieces_of_text = LINE_MARK.split(text)
    line = "1"
    for line, written in zip(pieces_of_text[0::2], pieces_of_text[1::2], strict=True):  # noqa: B007
        position -= len(written)
        if position < 0:
            break
    return int(line)
