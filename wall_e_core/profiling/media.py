"""Images, audio and video, which no preset prepares."""

import re
from typing import Any

from wall_e_core.profiling import vocabulary
from wall_e_core.profiling.column import ColumnProfile
from wall_e_core.storage import values
from wall_e_core.storage.text import strings_in

FILE_NAMES = {
    "images": re.compile(r"(?i)^data:image/|\.(png|jpe?g|gif|webp|bmp|tiff?|dcm)(\?\S*)?$"),
    "audio": re.compile(r"(?i)^data:audio/|\.(wav|mp3|flac|ogg|opus|m4a|sph)(\?\S*)?$"),
    "video": re.compile(r"(?i)^data:video/|\.(mp4|avi|mkv|mov|webm)(\?\S*)?$"),
}
WORDS = {"images": "image|img|photo|vision", "audio": "audio", "video": "video"}
PLACEHOLDER = re.compile(r"<\|?(image|audio|video|vision)(_pad|_start|_\d+| \d+)?\|?>")
PART_TYPE = re.compile(r"(input_)?(image|audio|video)(_url)?|(inline|file)_?[dD]ata")
# Mixtures leave the image out of some rows, but a few placeholders may just be text about HTML.
MIN_FILLED_SHARE = 0.05
MIN_PLACEHOLDER_SHARE = 0.2
MAX_SPACES_IN_A_FILE_NAME = 2


def media_in(column: ColumnProfile) -> str | None:
    """What the column holds or refers to: images, audio, video or other files."""
    if column.filled_share < MIN_FILLED_SHARE or column.is_called(vocabulary.DECORATION):
        return None
    feature = values.feature_of(column.field) or {}
    declared = feature.get("feature", feature).get("_type")
    if declared in ("Image", "Audio", "Video"):
        return _medium(declared)
    for medium, pattern in FILE_NAMES.items():
        if sum(_names_a_file(value, pattern) for value in column.present) > len(column.present) / 2:
            return medium
    if values.holds(column.field.type, values.is_binary) and not column.is_identifier:
        return _medium(column.name)
    if column.is_called(vocabulary.MEDIA) and not (column.is_wordy or column.is_flag):
        return _medium(column.key)
    return _referred_to(column)


def _names_a_file(value: Any, pattern: re.Pattern[str]) -> bool:
    """A tweet that ends in a link to a picture is still text."""
    text = next(strings_in(value), "")
    return text.count(" ") <= MAX_SPACES_IN_A_FILE_NAME and bool(pattern.search(text))


def _referred_to(column: ColumnProfile) -> str | None:
    marks = [mark[1] for value in column.present if (mark := PLACEHOLDER.search(" ".join(strings_in(value))))]
    if len(marks) >= MIN_PLACEHOLDER_SHARE * len(column.values):
        return _medium(marks[0])
    if column.turns is None:
        return None
    # The chat presets drop a row with such a part and say why, which will do while most rows have none.
    parts = [part for turns in column.turns.present if (part := _media_part(turns))]
    return _medium(parts[0]) if len(parts) > len(column.values) / 2 else None


def _media_part(turns: Any) -> str | None:
    return next((kind for kind in strings_in(values.pick(turns, "content.type")) if PART_TYPE.fullmatch(kind)), None)


def _medium(name: str) -> str:
    return next((medium for medium, words in WORDS.items() if re.search(words, name.lower())), "files")
