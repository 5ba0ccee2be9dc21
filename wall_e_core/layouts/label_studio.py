"""The part of a Label Studio export that its adapters share."""

from typing import Any


def results(annotations: Any, *, holding: str) -> list[dict[str, Any]] | None:
    """The values with the key `holding`, in a task's first annotation that was not cancelled.

    >>> results([{"result": [{"value": {"choices": ["calm"]}}, {"type": "relation"}]}], holding="choices")
    [{'choices': ['calm']}]
    """
    if not isinstance(annotations, list):
        return None
    for annotation in annotations:
        match annotation:
            case {"result": list(found)} if not annotation.get("was_cancelled"):
                values = [result.get("value") for result in found if isinstance(result, dict)]
                return [value for value in values if isinstance(value, dict) and value.get(holding)]
    return None
