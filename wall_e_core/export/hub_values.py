"""A card's languages and licence, in the only spellings that the Hub accepts."""

import functools
import re
from dataclasses import dataclass, field
from typing import Any

LICENSES = """
    afl-3.0 agpl-3.0 apache-2.0 apple-amlr apple-ascl artistic-2.0 bigcode-openrail-m
    bigscience-bloom-rail-1.0 bigscience-openrail-m bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear
    bsl-1.0 c-uda cc cc-by-2.0 cc-by-2.5 cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0
    cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0 cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0
    cc-by-sa-3.0 cc-by-sa-4.0 cc0-1.0 cdla-permissive-1.0 cdla-permissive-2.0 cdla-sharing-1.0
    creativeml-openrail-m deepfloyd-if-license ecl-2.0 epl-1.0 epl-2.0 etalab-2.0 eupl-1.1 eupl-1.2
    fair-noncommercial-research-license gemma gfdl gpl gpl-2.0 gpl-3.0 grok2-community h-research
    intel-research isc lgpl lgpl-2.1 lgpl-3.0 lgpl-lr llama2 llama3 llama3.1 llama3.2 llama3.3
    llama4 lppl-1.3c mit mpl-2.0 ms-pl ncsa odbl odc-by ofl-1.1 openmdw-1.0 openrail openrail++
    osl-3.0 other pddl postgresql unknown unlicense wtfpl zlib
""".split()  # noqa: SIM905
KEYS = ("language", "language_bcp47", "license", "license_name")
# What the Hub takes besides ISO 639 codes.
SPECIAL_LANGUAGES = {"multilingual": "Many languages", "code": "Programming languages"}
# Everyday names that ISO 639 spells otherwise.
EVERYDAY_NAMES = {"greek": "el", "mandarin": "cmn", "cantonese": "yue", "farsi": "fa", "punjabi": "pa"}
BETWEEN_LANGUAGES = re.compile(r"[,;/&+，、]|\band\b", re.IGNORECASE)
# A code with a script or a region, such as zh-CN or zho_Hans.
LANGUAGE_TAG = re.compile(r"(?P<code>[A-Za-z]{2,3})(?P<rest>([-_][A-Za-z0-9]{2,8})+)")


@dataclass
class HubValues:
    front_matter: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    """One for each value that the Hub does not know."""


def of(metadata: dict[str, Any]) -> HubValues:
    """What a README's front matter can say of a card's `language` and `license`.

    >>> of({"language": "English and zh-CN", "license": "CC BY 2.0"}).front_matter
    {'language': ['en', 'zh'], 'language_bcp47': ['zh-CN'], 'license': 'cc-by-2.0'}
    """
    values = HubValues()
    for language in listed_languages(metadata.get("language")):
        _add_language(values, language)
    _add_licenses(values, metadata)
    return values


def listed_languages(given: Any) -> list[str]:
    """Each language of a list, or of a phrase.

    >>> listed_languages("en fr, Old English and cn")
    ['en', 'fr', 'Old English', 'cn']
    """
    if not isinstance(given, str):
        # YAML reads Norwegian's code as a boolean.
        return ["no" if item is False else str(item).strip() for item in _as_list(given)]
    found = []
    for part in filter(None, map(str.strip, BETWEEN_LANGUAGES.split(given))):
        words = part.split()
        is_a_row_of_codes = all(word in _names_by_code() or LANGUAGE_TAG.fullmatch(word) for word in words)
        found += words if is_a_row_of_codes else [part]
    return found


def usual_languages() -> dict[str, str]:
    """The codes to offer, with their names: those of two letters, and the Hub's special ones."""
    return {code: name for code, name in sorted(_names_by_code().items()) if len(code) != 3}


def _add_language(values: HubValues, language: str) -> None:
    tag = LANGUAGE_TAG.fullmatch(language)
    if code := _code(language):
        _add_once(values, "language", code)
    elif tag and (code := _code(tag["code"])):
        _add_once(values, "language", code)
        _add_once(values, "language_bcp47", code + tag["rest"].replace("_", "-"))
    else:
        values.notices.append(
            f"The Hub knows no language {language!r}, so only the card's text names it. "
            "Give an ISO 639 code, such as zh for Chinese or ja for Japanese."
        )


def _add_once(values: HubValues, key: str, value: str) -> None:
    listed = values.front_matter.setdefault(key, [])
    if value not in listed:
        listed.append(value)


def _code(language: str) -> str | None:
    """The code for a code or a name. A capitalised word is first taken for a name: Mon is not mon, Mongolian."""
    spelled = language.casefold()
    as_code = spelled if spelled in _names_by_code() else None
    as_name = _codes_by_name().get(spelled)
    if language.istitle() and len(language) > 2:
        return as_name or as_code
    return as_code or as_name


@functools.cache
def _names_by_code() -> dict[str, str]:
    import pycountry

    names = dict(SPECIAL_LANGUAGES)
    for language in pycountry.languages:
        for kind in ("alpha_2", "alpha_3", "bibliographic"):
            if code := getattr(language, kind, None):
                # Some have a remark, such as Swahili (macrolanguage).
                names[code] = language.name.partition(" (")[0]
    return names


@functools.cache
def _codes_by_name() -> dict[str, str]:
    longest_first = sorted(_names_by_code(), key=len, reverse=True)
    return {_names_by_code()[code].casefold(): code for code in longest_first} | EVERYDAY_NAMES


def _add_licenses(values: HubValues, metadata: dict[str, Any]) -> None:
    given = [str(item).strip() for item in _as_list(metadata.get("license"))]
    unlisted = [name for name in given if _identifier(name) not in LICENSES]
    identifiers = list(dict.fromkeys("other" if name in unlisted else _identifier(name) for name in given))
    if identifiers:
        values.front_matter["license"] = identifiers[0] if len(identifiers) == 1 else identifiers
    if "other" in identifiers:
        name = _identifier(str(metadata.get("license_name") or " ".join(unlisted)))
        values.front_matter["license_name"] = re.sub(r"[^a-z0-9.]+", "-", name).strip("-") or "other"
    for name in unlisted:
        values.notices.append(f"The licence {name!r} is not on the Hub's list, so the Hub will file it under other.")


def _identifier(licence: str) -> str:
    return "-".join(licence.lower().split())


def _as_list(given: Any) -> list[Any]:
    items = given if isinstance(given, list | tuple) else [given]
    return [item for item in items if item is not None and str(item).strip()]


def as_written_before(metadata: dict[str, Any], front_matter: dict[str, Any]) -> bool:
    """Whether a README has the language and licence that the first release wrote for this card."""
    given = metadata.get("language") or []
    words = given if isinstance(given, list) else re.split(r"[,\s]+", str(given))
    codes = [word for word in words if re.fullmatch(r"[a-z]{2,3}", str(word))]
    licence = str(metadata.get("license") or "").strip().lower().replace(" ", "-")
    licences = (licence, "other") if licence else (None,)
    return (
        front_matter.get("language", []) == codes
        and front_matter.get("license") in licences
        and front_matter.keys().isdisjoint({"language_bcp47", "license_name"})
    )
