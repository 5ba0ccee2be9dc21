"""The user's words for our names. A name that is not listed is spelled out as it is."""

from typing import Any

# By the setting's name, or by STEP.NAME where a step means something of its own by it.
SETTINGS: dict[str, str] = {}
# By SETTING.VALUE.
OPTIONS: dict[str, str] = {}


def setting(name: str, step: str | None = None) -> str:
    return SETTINGS.get(f"{step}.{name}") or SETTINGS.get(name) or spelled_out(name)


def option(name: str, chosen: Any) -> str:
    return OPTIONS.get(f"{name}.{chosen}", str(chosen))


def value(given: Any) -> str:
    """
    >>> value(True), value("\\t"), value("utf-8")
    ('yes', 'tab', 'utf-8')
    """
    if isinstance(given, bool):
        return "yes" if given else "no"
    if given in ("\t", " "):
        return "tab" if given == "\t" else "space"
    return str(given) if str(given).isprintable() else repr(given)


def spelled_out(name: str) -> str:
    """
    >>> spelled_out("text_pair")
    'Text pair'
    """
    return name.replace("_", " ").replace("-", " ").capitalize()
