"""The presets, and the suggestion of one for a dataset."""

from wall_e_core.config.recipe import PresetConfig
from wall_e_core.errors import WallEError, unknown
from wall_e_core.presets.base import Columns, Guess, Preset
from wall_e_core.presets.classification import Classification
from wall_e_core.presets.language_modeling import CausalLM, MaskedLM
from wall_e_core.presets.multi_label import MultiLabel
from wall_e_core.presets.multiple_choice import MultipleChoice
from wall_e_core.presets.preference import Preference
from wall_e_core.presets.pretokenized import Pretokenized
from wall_e_core.presets.profile import Profile
from wall_e_core.presets.question_answering import QuestionAnswering
from wall_e_core.presets.regression import Regression
from wall_e_core.presets.seq2seq import Seq2Seq
from wall_e_core.presets.sft import Sft
from wall_e_core.presets.token_classification import TokenClassification
from wall_e_core.storage import values
from wall_e_core.tokens import loading
from wall_e_core.tokens.tokenizer import Tokenizer

__all__ = ["PRESETS", "Preset", "Profile", "build", "load_tokenizer", "settle", "suggest"]

_ALL: tuple[type[Preset], ...] = (
    Classification,
    Regression,
    MultiLabel,
    TokenClassification,
    QuestionAnswering,
    MultipleChoice,
    Seq2Seq,
    CausalLM,
    MaskedLM,
    Sft,
    Preference,
    Pretokenized,
)
PRESETS = {preset.name: preset for preset in _ALL}
LABEL_ROLES = ("label", "tags", "answer_start", "tools")


def suggest(profile: Profile) -> tuple[str, Guess] | None:
    """The preset that fits best, with its columns and the reason."""
    name, guess = max(((name, preset.guess(profile)) for name, preset in PRESETS.items()), key=lambda g: g[1].score)
    return (name, guess) if guess.score else None


def settle(config: PresetConfig, profile: Profile) -> PresetConfig:
    """`config` with the preset, columns and tokenizer that were left open filled in, as far as they can be."""
    name = config.name
    if name == "auto":
        if not (suggestion := suggest(profile)):
            raise WallEError("No preset fits these columns.", f"Choose one, and its columns: {', '.join(PRESETS)}.")
        name = suggestion[0]
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    preset = PRESETS[name]
    columns = _columns(preset, preset.guess(profile).columns, config.columns)
    tokenizer = config.tokenizer
    if not tokenizer and not preset.passes_through:
        texts = [n for role, chosen in columns.items() if role not in LABEL_ROLES for n in _listed(chosen)]
        tokenizer = preset.suggested_tokenizer(profile, texts)
    return config.replace(name=name, columns=columns, tokenizer=tokenizer)


def build(asked: PresetConfig, profile: Profile, *, only_local: bool = False, tokenized: bool = True) -> Preset:
    """A preset ready to be fitted. Without `tokenized` it has no tokenizer, and knows only its columns."""
    config = settle(asked, profile)
    preset = PRESETS[config.name]
    for chosen in config.columns.values():
        for name in _listed(chosen):
            if name not in profile.columns and name not in values.column_names(profile.sample):
                error = unknown("column", name, profile.columns)
                raise WallEError(error.problem, f"{error.next_step} If a step renamed it, choose it again.")
    if missing := preset.missing({role: name for role, name in config.columns.items() if name}):
        raise WallEError(
            f"The {preset.name} preset needs a column for: {', '.join(missing)}.",
            f"Choose it (--column {missing[0]}=NAME) from: {', '.join(profile.columns)}.",
        )
    special = {option for other in PRESETS.values() for option in other.options} - set(preset.options)
    if unread := sorted(special & config.model_dump(exclude_defaults=True).keys()):
        raise WallEError(
            f"The {preset.name} preset has no use for {unread[0]}.", "Remove it, or choose another preset."
        )
    if not (tokenized and config.tokenizer):
        return preset(config, None)
    try:
        return preset(config, load_tokenizer(config.tokenizer, profile, config.revision, only_local))
    except WallEError:
        # If the Hub does not offer a suggested tokenizer, the next suggestion takes its place.
        if settle(asked, profile).tokenizer == config.tokenizer:
            raise
        return build(asked, profile, only_local=only_local)


def load_tokenizer(name: str, profile: Profile, revision: str | None = None, only_local: bool = False) -> Tokenizer:
    if name == loading.TRAINED:
        return loading.train(profile.strings)
    return loading.load(name, revision, only_local=only_local)


def _columns(preset: type[Preset], guessed: Columns, chosen: Columns) -> Columns:
    columns = dict(guessed)
    for role, name in chosen.items():
        if role not in preset.roles:
            raise unknown(f"role in the {preset.name} preset called", role, preset.roles)
        if not isinstance(name, str) and not preset.roles[role].many:
            raise WallEError(f"The role {role} takes one column.", "Give one name.")
        for other in [other for other in columns if other not in chosen and columns.get(role) != name]:
            if columns[other] == name and preset.roles[other].required and role in guessed:
                # Choosing the suggested target as the source turns the pair around.
                columns[other] = guessed[role]
            elif columns[other] == name or preset.roles[other].follows == role:
                del columns[other]
    columns |= chosen
    if chosen.get("messages") and not chosen.get("completion"):
        columns = {role: name for role, name in columns.items() if role not in ("prompt", "input", "completion")}
    return {role: columns[role] for role in preset.roles if role in columns}


def _listed(chosen: str | tuple[str, ...]) -> list[str]:
    return [name for name in ([chosen] if isinstance(chosen, str) else chosen) if name]
