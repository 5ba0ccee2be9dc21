"""Choosing the preset, its tokenizer, its columns and its settings."""

from functools import partial
from typing import Any

import streamlit as st

from wall_e_core import presets, suggestion
from wall_e_core.config.recipe import PresetConfig
from wall_e_core.pipeline import Run
from wall_e_core.tokens.loading import TRAINED
from wall_e_core.ui import forms, page, state, tab, text

ROLES_IN_A_ROW = 4
COMMON_SETTINGS = ("overlong", "truncation_side", "padding", "pad_with_eos", "label_name", "engine", "revision")


def tokenizer_choices(*first: str | None) -> list[str]:
    usual = [name for preset in presets.PRESETS.values() for name in preset.task.tokenizers]
    return [name for name in dict.fromkeys([*first, *usual, TRAINED]) if name]


def controls(run: Run) -> str | None:
    """Draw them, and give the tokenizer that they show."""
    config = run.recipe.preset or PresetConfig()
    suggested = suggestion.suggest(run.profile)
    settled = run.preset_config if suggested or config.name != "auto" else None
    first, second, third = st.columns([3, 5, 2])

    def choose_preset(name: str) -> None:
        # Another task has other roles and wants another model; a tokenizer trained here suits them all.
        kept = config.tokenizer if config.tokenizer == TRAINED else None
        earlier = tab.current().earlier_presets
        earlier |= {settled.name: config.replace(name=settled.name)} if settled else {}
        chosen = earlier.get(name, PresetConfig(name=name, tokenizer=kept))
        state.update(run.recipe.replace(preset=chosen).edit("batching", collator=None))

    def choose_tokenizer(name: str) -> None:
        suggestion.load_tokenizer(name.strip(), run.profile, only_local=run.recipe.dataset.only_local)
        state.edit("preset", tokenizer=name.strip(), revision=None)

    with first:
        forms.bound(
            st.selectbox,
            "Preset",
            settled and settled.name,
            choose_preset,
            options=list(presets.PRESETS),
            index=0 if settled else None,
        )
    if not settled:
        text.note("No preset fits these columns by itself. Choose one, and then its columns.")
        raise page.Finished
    preset = presets.PRESETS[settled.name]
    with second:
        options = tokenizer_choices(settled.tokenizer, *preset.task.tokenizers)
        advice = "Choose one, or type any Hub id or local folder."
        forms.bound(
            st.selectbox,
            "Tokenizer",
            settled.tokenizer,
            choose_tokenizer,
            options=options,
            accept_new_options=True,
            index=0 if settled.tokenizer else None,
            help=advice,
        )
    with third:
        if not preset.task.passes_through:
            forms.fields(
                PresetConfig,
                dict(config),
                ["max_length"],
                _change,
                key="preset",
                per_row=1,
                hints={"max_length": "model's"},
            )
    why = f" Suggested because {suggested[1].why}." if suggested and suggested[0] == settled.name else ""
    text.caption(preset.task.about, why)
    if settled.tokenizer == TRAINED:
        text.note(f"{TRAINED} is a small tokenizer trained on the loaded text. Its ids fit no pretrained model.")
    gone = [
        name for name in settled.columns.values() if name and isinstance(name, str) and name not in run.profile.columns
    ]
    unsettled = bool(gone or preset.missing(settled.columns))
    used = ", ".join(role for role, name in settled.columns.items() if name)
    with st.expander(f"Columns ({used}) and settings", expanded=unsettled, key="preset-settings"):
        _roles(run, preset, config, settled)
        own = [name for name in preset.task.options.model_fields if name != "chat_template"]
        forms.fields(preset.task.options, config.options, own, _change, key="preset", per_row=4)
        names = ("pad_with_eos", "label_name", "revision") if preset.task.passes_through else COMMON_SETTINGS
        forms.fields(
            PresetConfig,
            dict(config),
            names,
            _change,
            key="preset",
            per_row=4,
            hints={"label_name": preset.task.target},
        )
        if "chat_template" in preset.task.options.model_fields:
            about = preset.task.options.model_fields["chat_template"].description
            forms.bound(
                st.text_area,
                "Chat template",
                config.chat_template or "",
                lambda typed: _change("chat_template", typed or None),
                help=about,
                placeholder="The tokenizer's own",
            )
    return settled.tokenizer


def _change(name: str, value: Any) -> None:
    state.edit("preset", **{name: value})


def _roles(run: Run, preset: type[presets.Preset], config: PresetConfig, settled: PresetConfig) -> None:
    def choose(role: str, chosen: Any) -> None:
        value = (chosen[0] if len(chosen) == 1 else tuple(chosen)) if isinstance(chosen, list) else chosen
        # The newest choice wins a column that an earlier one had.
        others = {name: column for name, column in config.columns.items() if column != value or not value}
        state.edit("preset", name=settled.name, columns={**others, role: value or ""})

    for index, (name, role) in enumerate(preset.task.roles.items()):
        if index % ROLES_IN_A_ROW == 0:
            row = st.columns(ROLES_IN_A_ROW)
        value = settled.columns.get(name) or ()
        listed = [value] if isinstance(value, str) else list(value)
        shared: dict[str, Any] = {
            "options": list(dict.fromkeys([*run.profile.columns, *listed])),
            "help": role.about,
            "key": f"role-{preset.task.name}-{name}",
        }
        with row[index % ROLES_IN_A_ROW]:
            label = f"Column for {name}"
            if role.many:
                forms.bound(st.multiselect, label, listed, partial(choose, name), **shared)
            else:
                chosen = next(iter(listed), None)
                forms.bound(
                    st.selectbox, label, chosen, partial(choose, name), index=None, placeholder="none", **shared
                )
