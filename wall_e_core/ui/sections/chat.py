"""For chat data: what is trained over the whole dataset, and what the template does to it."""

from functools import partial

from wall_e_core.pipeline import Run
from wall_e_core.presets.account import NAMES, ChatAccount
from wall_e_core.presets.conversational import Conversational
from wall_e_core.presets.sft import Sft
from wall_e_core.storage.text import counted
from wall_e_core.tokens.chat.template import NO_TEMPLATE
from wall_e_core.ui import page, text
from wall_e_core.ui.sections import preset as preset_section

LISTED_DIFFERENCES = 5


def _account(run: Run) -> ChatAccount | None:
    if not run.tokens_ready or run.tokens.account is None:
        return None
    return ChatAccount.from_table(run.tokens.account)


def headline(run: Run) -> None:
    """The template's own fault, and how much of what the assistant wrote is trained."""
    preset = run.preset
    if not isinstance(preset, Conversational):
        return
    if fault := preset.template_fault:
        text.note(f"{fault}.", tone="warning")
    if account := _account(run):
        with page.toolbar("chat-account"):
            text.draw(text.tag("b", "Trained: "), text.chips(account.lines()))


def details(run: Run) -> None:
    if isinstance(run.preset, Sft) and run.preset.has_plain_columns(run.rows.table.schema):
        _template_choice(run.preset)
    account = _account(run)
    if account is None:
        return
    if any(account.trained[kind] < account.present[kind] for kind in NAMES):
        text.caption("What is not trained is in a turn that is switched off, in a dropped row, or past the cut.")
    if account.split_rows:
        text.note(
            f"{counted(account.split_rows, 'row')} became {account.split_examples:,} examples.",
            "The template writes an answer otherwise once more turns follow it, so each is trained as the model "
            f"would write it. That adds {account.repeated_tokens:,} of the {account.tokens:,} tokens.",
        )
    if account.differences:
        _differences(account)


def _template_choice(preset: Sft) -> None:
    choose = partial(preset_section.change, "chat_template")
    if preset.options.chat_template == NO_TEMPLATE:
        page.button("Put them into the chat template", partial(choose, None), size="small")
    elif preset.options.chat_template is None and preset.templates:
        page.button("Train on them as they are, as TRL does", partial(choose, NO_TEMPLATE), size="small")


def _differences(account: ChatAccount) -> None:
    turns = counted(account.differences.total(), "trained turn")
    text.note(
        f"Before {turns}, the text is not the prompt that the template gives at inference.",
        "A template variable such as enable_thinking may bring them together.",
    )
    lines = [
        [_literal(difference.prompt), _literal(difference.training), f"{count:,}"]
        for difference, count in account.differences.most_common(LISTED_DIFFERENCES)
    ]
    text.draw(text.table(["From where they part, the prompt has", "The training text has", "Turns"], lines))


def _literal(written: str) -> text.Html:
    return text.tag("span", text.visible(written), kind="we-mono")
