"""From a recipe's preset settings and the data's profile to a preset that can run."""

from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError, unknown
from wall_e_core.presets import PRESETS, Preset, RoleKind, Task
from wall_e_core.presets.base import Columns, Guess, column_names
from wall_e_core.profiling import Profile
from wall_e_core.storage import values
from wall_e_core.tokens import loading
from wall_e_core.tokens.tokenizer import Tokenizer


def suggest(profile: Profile) -> tuple[str, Guess] | None:
    """The preset that fits best, with its columns and the reason."""
    guesses = {name: preset.guess(profile) for name, preset in PRESETS.items()}
    best = max(guesses, key=lambda name: guesses[name].score)
    if not guesses[best].score:
        return None
    return best, guesses[best]


def settle(config: PresetConfig, profile: Profile) -> PresetConfig:
    """`config` with the preset, columns and tokenizer that were left open filled in, as far as they can be."""
    name = config.name
    if name == "auto":
        suggestion = suggest(profile)
        if suggestion is None:
            raise WallEError("No preset fits these columns.", f"Choose one, and its columns: {', '.join(PRESETS)}.")
        name = suggestion[0]
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    preset = PRESETS[name]
    columns = _merged(preset.task, guessed=preset.guess(profile).columns, chosen=config.columns)
    tokenizer = config.tokenizer
    if not tokenizer and not preset.task.passes_through:
        tokenizer = _suggested_tokenizers(preset, columns, profile)[0]
    return config.replace(name=name, columns=columns, tokenizer=tokenizer)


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
    if name == loading.TRAINED:
        return loading.train(profile.strings)
    return loading.load(name, revision, only_local=only_local)


def _suggested_tokenizers(preset: type[Preset], columns: Columns, profile: Profile) -> tuple[str, ...]:
    texts = []
    for role in preset.task.roles_of(RoleKind.INPUT, RoleKind.ANSWER):
        texts += column_names(columns.get(role, ""))
    return preset.suggested_tokenizers(profile, texts)


def _check_columns(preset: type[Preset], columns: Columns, profile: Profile) -> None:
    known = {*profile.columns, *values.column_names(profile.sample)}
    for chosen in columns.values():
        for name in column_names(chosen):
            if name not in known:
                error = unknown("column", name, profile.columns)
                raise WallEError(error.problem, f"{error.next_step} If a step renamed it, choose it again.")
    missing = preset.missing({role: name for role, name in columns.items() if name})
    if missing:
        raise WallEError(
            f"The {preset.task.name} preset needs a column for: {', '.join(missing)}.",
            f"Choose it (--column {missing[0]}=NAME) from: {', '.join(profile.columns)}.",
        )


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
    columns |= chosen
    if chosen.get("messages") and not chosen.get("completion"):
        for role in ("prompt", "input", "completion"):
            columns.pop(role, None)
    return {role: columns[role] for role in task.roles if role in columns}
