"""Whatever a program could rely on in version 1 is still there. Never write `surface.json` again."""

import json

import pytest
import surface
from helpers import REPOSITORY

FROZEN = json.loads((REPOSITORY / "tests/fixtures/v1/surface.json").read_bytes())
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
COLLECTING = ("VAR_POSITIONAL", "VAR_KEYWORD")


def lost(frozen, current, path=""):
    """What `frozen` has and `current` lacks. Dicts and lists may grow."""
    if isinstance(frozen, dict):
        for key, value in frozen.items():
            if key in current:
                yield from lost(value, current[key], f"{path}/{key}")
            else:
                yield f"{path}/{key}"
    elif isinstance(frozen, list):
        yield from (f"{path}/{item}" for item in frozen if item not in current)
    elif frozen != current:
        yield f"{path}: {frozen!r} became {current!r}"


def as_stored(value):
    return json.loads(json.dumps(value))


def test_the_comparison_notices_each_kind_of_loss():
    frozen = {"gone": 1, "list": ["a", "b"], "default": 8, "same": {"kept": []}}
    current = {"list": ["a", "c"], "default": 16, "same": {"kept": ["new"], "added": 1}}
    assert list(lost(frozen, current)) == ["/gone", "/list/b", "/default: 8 became 16"]


def test_names():
    assert list(lost(FROZEN["names"], surface.public_names())) == []


@pytest.mark.parametrize("name", FROZEN["signatures"])
def test_every_call_that_worked_still_binds(name):
    old, new = FROZEN["signatures"][name], surface.signatures()[name]
    positional = [parameter for parameter in old if parameter["kind"] in POSITIONAL]
    assert new[: len(positional)] == positional
    assert [parameter for parameter in old if parameter not in new] == []
    added = [parameter for parameter in new if parameter not in old]
    assert all("default" in parameter or parameter["kind"] in COLLECTING for parameter in added)


@pytest.mark.parametrize("part", ["flags", "settings"])
def test_options_keep_their_defaults_and_no_new_one_is_required(part):
    current = as_stored(getattr(surface, part)())
    # An option that comes to repeat can still be given once.
    losses = [loss for loss in lost(FROZEN[part], current) if not loss.endswith("/repeats: False became True")]
    assert losses == []
    owners = {name.replace(" ", ".", 1).rpartition(".")[0] for name in FROZEN[part]}
    required = [name for name, option in current.items() if option["required"] and name not in FROZEN[part]]
    assert [name for name in required if name.replace(" ", ".", 1).rpartition(".")[0] in owners] == []


def test_vocabulary():
    assert list(lost(FROZEN["vocabulary"], surface.vocabulary())) == []


def test_attributes(tmp_path):
    assert list(lost(FROZEN["attributes"], surface.attributes(tmp_path))) == []


def test_json_keys(tmp_path):
    assert list(lost(FROZEN["json keys"], surface.json_keys(tmp_path))) == []
