"""Keeping secrets out of a trace.

Neither the environment nor the arguments are stored. But a secret may still turn up in an error message or a model's
config, so the values that are named as secrets are blanked there.
"""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

SECRET_NAME = re.compile(r"(^|[_-])(token|secret|password|passwd|key|apikey|credentials?|auth)($|[_-])", re.IGNORECASE)
# A shorter value, or a plain name, is more likely a column (--text_key prompt) than a secret.
SHORTEST = 8
PLAIN_NAME = re.compile(r"[a-z]{1,12}(_[a-z]{1,12}){0,2}")
BLANK = "***"


@dataclass(frozen=True)
class Secrets:
    """
    >>> Secrets.of({"HF_TOKEN": "hf_A1b2C3d4"}, ["--api-key=sk-12345678"]).hidden_in('"hf_A1b2C3d4, sk-12345678"')
    '"***, ***"'
    """

    values: tuple[str, ...]

    @staticmethod
    def of(environment: Mapping[str, str], arguments: Sequence[str]) -> "Secrets":
        named = list(environment.items())
        named += [(flag, value) for flag, value in itertools.pairwise(arguments) if flag.startswith("-")]
        named += [(name, value) for name, _, value in (argument.partition("=") for argument in arguments)]
        values = {value for name, value in named if SECRET_NAME.search(name) and _could_be_one(value)}
        return Secrets(tuple(sorted(values, key=len, reverse=True)))

    def hidden_in(self, text: str) -> str:
        """`text` is JSON."""
        for value in self.values:
            text = text.replace(json.dumps(value)[1:-1], BLANK)
        return text


def _could_be_one(value: str) -> bool:
    return len(value) >= SHORTEST and not PLAIN_NAME.fullmatch(value)
