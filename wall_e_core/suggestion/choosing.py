"""From a recipe's preset settings and the data's profile to a preset that can run."""

from typing import Any

from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError, unknown
from wall_e_core.layouts import source_of
from wall_e_core.presets import PRESETS, Preset, RoleKind, Task
from wall_e_core.presets.base import column_names
from wall_e_core.presets.guess import Columns
from wall_e_core.profiling import Profile
from wall_e_core.suggestion.judging import judge
from wall_e_core.tokens import loading
from wall_e_core.tokens.tokenizer import TRAINED, Tokenizer


def settle(config: PresetConfig, profile: Profile) -> PresetConfig:
    """`config` with the preset, columns and tokenizer that were left open filled in, as far as they can be."""
    name = config.name
    if name == "auto":
        name = _automatic(profile, config.columns)
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    preset = PRESETS[name]
    guessed = preset.guess(profile).columns
    chosen = {role: _in_form(preset.task, role, column, guessed, profile) for role, column in config.columns.items()}
    columns = _merged(preset.task, guessed=guessed, chosen=chosen)
    tokenizer = config.tokenizer
    if not tokenizer and not preset.task.passes_through:
        tokenizer = _suggested_tokenizers(preset, columns, profile)[0]
    return config.replace(name=name, columns=columns, tokenizer=tokenizer)


def _automatic(profile: Profile, chosen: Columns) -> str:
    verdict = judge(profile)
    if verdict.suggested:
        return verdict.suggested.preset
    # Naming the columns answers the question, if their roles point to one of the nearest presets.
    for choice in verdict.nearest:
        if chosen and chosen.keys() <= PRESETS[choice.preset].task.roles.keys():
            return choice.preset
    raise verdict.refusal()


def _in_form(task: Task, role: str, chosen: Any, guessed: Columns, profile: Profile) -> Any:
    """A column that the user named, as its layout reads it."""
    if not (isinstance(chosen, str) and chosen in profile.columns and role in task.roles):
        return chosen
    if isinstance(guessed.get(role), str) and source_of(guessed[role]) == chosen:
        return guessed[role]
    column, form = profile.columns[chosen], task.roles[role].form
    if task.conversational and column.turns:
        return column.turns.name
    adapted = form and column.adapted(form)
    return adapted.name if adapted else chosen


def build(asked: PresetConfig, profile: Profile, *, only_local: bool = False, tokenized: bool = True) -> Preset:
    """A preset ready to be fitted. Without `tokenized` it has no tokenizer, and knows only its columns."""
    config = settle(asked, profile)
    preset = PRESETS[config.name]
    _check_columns(preset, config.columns, profile)
    _check_options(preset.task, config)
    if not (tokenized and config.tokenizer):
        return preset(config, None)
    if asked.tokenizer:
        return preset(config, load_tokenizer(asked.tokenizer, profile, config.revision, only_local))
    # A company's mirror may carry only some models, so the next suggestion takes a missing one's place.
    *preferred, last = _suggested_tokenizers(preset, config.columns, profile)
    for name in preferred:
        try:
            return preset(config.replace(tokenizer=name), load_tokenizer(name, profile, config.revision, only_local))
        except loading.NoSuchTokenizer:
            continue
    return preset(config.replace(tokenizer=last), load_tokenizer(last, profile, config.revision, only_local))


def load_tokenizer(name: str, profile: Profile, revision: str | None = None, only_local: bool = False) -> Tokenizer:
    if name == TRAINED:
        return loading.train(profile.strings)
    return loading.load(name, revision, only_local=only_local)


def _suggested_tokenizers(preset: type[Preset], columns: Columns, profile: Profile) -> tuple[str, ...]:
    texts = []
    for role in preset.task.roles_of(RoleKind.INPUT, RoleKind.ANSWER):
        texts += column_names(columns.get(role, ""))
    return preset.suggested_tokenizers(profile, texts)


def _check_columns(preset: type[Preset], columns: Columns, profile: Profile) -> None:
    for chosen in columns.values():
        for name in column_names(chosen):
            _check_column(name, profile)
    missing = preset.missing({role: name for role, name in columns.items() if name})
    if missing:
        raise WallEError(
            f"The {preset.task.name} preset needs a column for: {', '.join(missing)}.",
            f"Choose it (--column {missing[0]}=NAME) from: {', '.join(profile.columns)}.",
        )


def _check_column(name: str, profile: Profile) -> None:
    try:
        # Any name can be looked up within JSON, so there a wrong one shows as a field that no row has.
        is_there = name in profile.columns or bool(profile.column(name).present) or not len(profile.sample)
    except WallEError:
        is_there = False
    if not is_there:
        error = unknown("column", name, profile.columns)
        raise WallEError(error.problem, f"{error.next_step} If a step renamed it, choose it again.")


def _check_options(task: Task, config: PresetConfig) -> None:
    for name in sorted(config.options):
        if name not in task.options.model_fields:
            raise WallEError(f"The {task.name} preset has no use for {name}.", "Remove it, or choose another preset.")


def _merged(task: Task, *, guessed: Columns, chosen: Columns) -> Columns:
    """The user's columns, and those of the guessed ones that still make sense beside them."""
    columns = dict(guessed)
    for role, name in chosen.items():
        if role not in task.roles:
            raise unknown(f"role in the {task.name} preset called", role, task.roles)
        if not isinstance(name, str) and not task.roles[role].many:
            raise WallEError(f"The role {role} takes one column.", "Give one name.")
        if columns.get(role) == name:
            continue
        for other in [other for other in columns if other not in chosen]:
            taken = columns[other] == name
            if taken and task.roles[other].required and role in guessed:
                # Choosing the suggested target as the source turns the pair around.
                columns[other] = guessed[role]
            elif taken or task.roles[other].follows == role:
                del columns[other]
    for one_way, other_way in task.alternatives:
        for way, replaced in ((one_way, other_way), (other_way, one_way)):
            if chosen.get(way[0]) and not chosen.get(replaced[0]):
                columns = {role: name for role, name in columns.items() if role not in replaced}
    columns |= chosen
    return {role: columns[role] for role in task.roles if role in columns}
