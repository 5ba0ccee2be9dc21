"""Entities as spans of characters."""

from typing import Any

from wall_e_core.layouts.label_studio import results

Span = dict[str, Any]
START_KEYS = ("start", "start_offset", "start_idx", "start_char", "start_pos", "begin")
END_KEYS = ("end", "end_offset", "end_idx", "end_char", "end_pos")
LABEL_KEYS = ("label", "labels", "type", "entity_type", "entity_group", "tag", "entity")
TEXT_KEYS = ("text", "mention", "word", "entity", "value")


def triples(cell: Any) -> list[Span] | None:
    """doccano's lists of start, end and label.

    >>> triples([[0, 4, "PER"]])
    [{'start': 0, 'end': 4, 'label': 'PER'}]
    """
    if not isinstance(cell, list):
        return None
    spans = []
    for item in cell:
        match item:
            case [int(start), int(end), str(label)]:
                spans.append({"start": start, "end": end, "label": label})
            case _:
                return None
    return spans


def objects(cell: Any) -> list[Span] | None:
    """An object for each span, as Prodigy and many others write. Its text tells whether its end is inclusive.

    >>> objects([{"start_idx": 0, "end_idx": 1, "type": "place", "entity": "大理"}])
    [{'start': 0, 'end': 2, 'label': 'place', 'text': '大理'}]
    """
    if not isinstance(cell, list) or not all(isinstance(item, dict) for item in cell):
        return None
    spans = [span for item in cell if (span := _span(item))]
    return spans if len(spans) == len(cell) else None


def _span(item: dict[str, Any]) -> Span | None:
    fields = {key: value for key, value in item.items() if value is not None}
    start, end, label = (_take(fields, keys) for keys in (START_KEYS, END_KEYS, LABEL_KEYS))
    if isinstance(label, list) and label:
        label = label[0]
    if not (isinstance(start, int) and isinstance(end, int) and isinstance(label, str)):
        return None
    text = _take(fields, TEXT_KEYS)
    if not isinstance(text, str):
        return {"start": start, "end": end, "label": label}
    if len(text) == end + 1 - start and text == text.strip():
        end += 1
    return {"start": start, "end": end, "label": label, "text": text}


def _take(fields: dict[str, Any], keys: tuple[str, ...]) -> Any:
    """Remove and give the first of these that is there, as a key such as `entity` has two meanings."""
    return next((fields.pop(key) for key in keys if key in fields), None)


def label_studio(cell: Any) -> list[Span] | None:
    """A task's `annotations`."""
    return objects(results(cell, holding="labels"))


def spacy(cell: Any) -> list[Span] | None:
    """spaCy's pairs of a text and its annotations.

    >>> spacy(["Skye", {"entities": [[0, 4, "LOC"]]}])
    [{'start': 0, 'end': 4, 'label': 'LOC'}]
    """
    match cell:
        case [str(), {"entities": entities}]:
            return triples(entities)
    return None


def spacy_text(cell: Any) -> str | None:
    match cell:
        case [str(text), {"entities": _}]:
            return text
    return None


def cluener(cell: Any) -> list[Span] | None:
    """For each label, for each mention, the places of its first and last character.

    >>> cluener({"address": {"大理": [[1, 2]]}})
    [{'start': 1, 'end': 3, 'label': 'address', 'text': '大理'}]
    """
    if not isinstance(cell, dict):
        return None
    spans = []
    # Parquet fills the labels and mentions that a row lacks with null.
    for label, mentions in cell.items():
        if not isinstance(mentions, dict | None):
            return None
        for text, places in (mentions or {}).items():
            if not isinstance(places, list | None):
                return None
            for place in places or ():
                match place:
                    case [int(first), int(last)]:
                        spans.append({"start": first, "end": last + 1, "label": label, "text": text})
                    case _:
                        return None
    return spans
