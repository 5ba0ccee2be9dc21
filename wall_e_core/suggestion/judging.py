"""The preset that accounts for the data, or why there is none."""

import shlex
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from wall_e_core.config.recipe import PresetConfig
from wall_e_core.config.splits import TRAIN
from wall_e_core.errors import NoSafePreset, WallEError
from wall_e_core.presets import PRESETS
from wall_e_core.presets.base import column_names
from wall_e_core.presets.guess import Evidence, Guess
from wall_e_core.presets.shard import Shard
from wall_e_core.presets.task import LabelKind, RoleKind
from wall_e_core.profiling import Kind, Profile
from wall_e_core.storage import ledger
from wall_e_core.storage.tables import ROW, numbered
from wall_e_core.storage.text import counted, first_few
from wall_e_core.suggestion import accounting, unprepared

MAX_CHOICES = 3
MAX_LISTED = 8


@dataclass(frozen=True)
class Choice:
    """One preset's reading of the data."""

    preset: str
    guess: Guess
    unexplained: tuple[str, ...]

    @property
    def class_column(self) -> str | None:
        """The one column that holds the classes, if the task has any."""
        task = PRESETS[self.preset].task
        if task.label_kind is LabelKind.SCORE or not task.head.predicts_classes:
            return None
        chosen = (self.guess.columns.get(role) for role in task.roles_of(RoleKind.LABEL))
        return next((name for name in chosen if isinstance(name, str)), None)

    @property
    def flags(self) -> str:
        """What chooses it on the command line."""
        words = ["--preset", self.preset]
        for role, chosen in self.guess.columns.items():
            for name in column_names(chosen):
                words += ["--column", f"{role}={name}"]
        return shlex.join(words)


@dataclass(frozen=True)
class Verdict:
    why: str
    """For a suggestion, its reason. Otherwise whole sentences on what the data looks like."""
    suggested: Choice | None = None
    nearest: tuple[Choice, ...] = ()
    """What the user could choose instead, if nothing is suggested."""
    recognised: Choice | None = None
    """The likeliest reading, even if it leaves a column out or most rows are too faulty for it."""

    def refusal(self) -> NoSafePreset:
        return NoSafePreset(f"No preset is safe to use. {self.why}", [choice.flags for choice in self.nearest])


_VERDICTS = WeakKeyDictionary[Profile, Verdict]()


def judge(profile: Profile) -> Verdict:
    if profile not in _VERDICTS:
        _VERDICTS[profile] = _judge(profile)
    return _VERDICTS[profile]


def suggest(profile: Profile) -> tuple[str, Guess] | None:
    """The preset that is safe to use, with its columns and the reason."""
    choice = judge(profile).suggested
    return (choice.preset, choice.guess) if choice else None


def _judge(profile: Profile) -> Verdict:
    if kind := unprepared.recognise(profile):
        return Verdict(
            f"The data looks like {kind}, which no preset prepares. It can still be explored, cleaned and exported."
        )
    choices = readings(profile)
    fitting = [choice for choice in choices if choice.guess.evidence and not choice.unexplained]
    partial = next((choice for choice in choices if choice.guess.evidence > Evidence.ONLY_TEXT), None)
    if partial and partial.guess.evidence > Evidence.HINT:
        # One stray column must not turn a clear task into another that merely has a use for it.
        fitting = [choice for choice in fitting if choice.guess.evidence > Evidence.HINT]
    if not fitting:
        why = _left_out(partial) if partial else _described(profile)
        return Verdict(why, nearest=_nearest(profile, choices), recognised=partial)
    best, *others = fitting
    if others and others[0].guess.evidence == best.guess.evidence:
        either = ", or for ".join(f"{choice.preset}, as {choice.guess.why}" for choice in fitting[:2])
        return Verdict(f"The data could be for {either}.", nearest=_nearest(profile, choices))
    if fault := _why_most_rows_fail(profile, best):
        why = f"The data looks like {best.preset}, as {best.guess.why}, but most rows would be dropped. {fault}"
        return Verdict(why, nearest=_nearest(profile, choices), recognised=best)
    return Verdict(best.guess.why, suggested=best, recognised=best)


def readings(profile: Profile) -> list[Choice]:
    """Those of every preset that finds a column for each role that it needs, the best supported first."""
    choices = []
    for name, preset in PRESETS.items():
        guess = preset.guess(profile)
        if not preset.missing(guess.columns):
            left = tuple(column.name for column in accounting.unexplained(profile, guess, preset.task))
            choices.append(Choice(name, guess, left))
    return sorted(choices, key=lambda choice: (-choice.guess.evidence, len(choice.unexplained)))


def _why_most_rows_fail(profile: Profile, choice: Choice) -> str | None:
    """None if most of the sampled rows survive the preset."""
    sample = profile.sample if ROW in profile.sample.column_names else numbered(profile.sample, 0)
    preset = PRESETS[choice.preset](PresetConfig(name=choice.preset, columns=choice.guess.columns), None)
    shard = Shard(sample, preset.columns)
    try:
        preset.fit([(TRAIN, sample)])
        preset.screen(shard)
    except WallEError as error:
        return error.problem
    if 2 * np.sum(shard.usable) >= len(shard):
        return None
    _, reason, count = ledger.tally(shard.ledger())[0]
    return f"The commonest reason, in {count:,} of {counted(len(shard), 'sampled row')}: {reason}."


def _nearest(profile: Profile, choices: list[Choice]) -> tuple[Choice, ...]:
    def distance(choice: Choice) -> tuple[int, ...]:
        """First what the data looks like, then that with a role added, then whatever explains the most."""
        likeliest = choices[0].guess
        is_alike = likeliest.evidence > Evidence.ONLY_TEXT and likeliest.columns.items() <= choice.guess.columns.items()
        is_weak = choice.guess.evidence <= Evidence.ONLY_TEXT
        return not is_alike, is_weak, len(choice.unexplained), _spare_columns(profile, choice)

    nearest: list[Choice] = []
    for choice in sorted(choices, key=distance):
        if len(nearest) < MAX_CHOICES and not _why_most_rows_fail(profile, choice):
            nearest.append(choice)
    return tuple(nearest)


def _spare_columns(profile: Profile, choice: Choice) -> int:
    """How many of the columns that could be a label it leaves out, and how much bookkeeping it would train on."""
    used = {name for chosen in choice.guess.columns.values() for name in column_names(chosen)}
    left_out = sum(column.name not in used for column in profile.of_kind(Kind.DETAIL))
    return left_out + sum(column.name in used for column in profile.of_kind(Kind.BOOKKEEPING))


def _left_out(choice: Choice) -> str:
    left = first_few(choice.unexplained, MAX_LISTED)
    return f"The data looks like {choice.preset}, as {choice.guess.why}. But that does not explain {left}."


def _described(profile: Profile) -> str:
    # Numbers count as content under some names, such as those of choices.
    contents = profile.of_kind(Kind.CONTENT, Kind.HEADING)
    numbers = [column for column in contents if column.numbers]
    descriptions = {
        "text in": [column for column in contents if column not in numbers],
        "a possible target in": profile.of_kind(Kind.TARGET),
        "names or numbers in": numbers + profile.of_kind(Kind.DETAIL),
    }
    parts = []
    for what, columns in descriptions.items():
        if columns:
            parts.append(f"{what} {first_few([column.name for column in columns], MAX_LISTED)}")
    if not parts:
        return "The data has only ids, dates, and columns that are empty or never vary."
    return f"The data has {'; '.join(parts)}. No preset is sure to be what these columns are for."
