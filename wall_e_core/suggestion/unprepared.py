"""Data that is recognised, but that no preset prepares."""

from wall_e_core.profiling import Kind, Profile
from wall_e_core.profiling.media import media_in


def recognise(profile: Profile) -> str | None:
    """What the data looks like, if it is of such a kind."""
    ids = profile.named("input_ids")
    if ids and ids.items:
        return None
    return media(profile) or _stepwise_rewards(profile) or _loose_messages(profile) or _loose_words(profile)


def media(profile: Profile) -> str | None:
    """Which images, audio or video the data holds or refers to."""
    columns = profile.of_kind(Kind.MEDIA)
    if not columns:
        return None
    media = " and ".join(dict.fromkeys(media_in(column) or "" for column in columns))
    where = ", ".join(column.name for column in columns)
    has_text = any(column.is_wordy for column in profile.leaves)
    return f"{media} with text ({where})" if has_text else f"{media} ({where})"


def _stepwise_rewards(profile: Profile) -> str | None:
    steps = profile.named("completions", "steps")
    labels = profile.named("labels", "step_labels", "rewards", "ratings")
    if not (steps and labels and steps.is_text_list and labels.items) or labels.is_text_list:
        return None
    return f"stepwise rewards ({labels.name} rates each item of {steps.name})"


def _loose_messages(profile: Profile) -> str | None:
    speaker = profile.named("role", among=profile.leaves)
    if speaker and speaker.spellings >= {"assistant"} and profile.named("text", "content"):
        return f"conversations with one message in each row ({speaker.name} says whose)"
    return None


def _loose_words(profile: Profile) -> str | None:
    for column in profile.leaves:
        has_tags = column.is_label and "O" in column.spellings and any(tag[:2] == "B-" for tag in column.spellings)
        if has_tags:
            return f"tagged text with one word in each row ({column.name} holds the tags)"
    return None
