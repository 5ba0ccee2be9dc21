"""Everything that a program can rely on, as plain data. It looks only through public names and their results."""

import contextlib
import importlib
import inspect
import io
import json
import sqlite3

import pydantic
import typer
from helpers import BERT, write_jsonl

import wall_e_core as we
from wall_e_core import cli
from wall_e_core.checks.rules import RULES
from wall_e_core.config.collators import COLLATORS
from wall_e_core.config.samples import SAMPLES
from wall_e_core.presets import PRESETS, AllOptions
from wall_e_core.sources.readers import FORMATS
from wall_e_core.steps import STEPS
from wall_e_core.steps.python_examples import EXAMPLES
from wall_e_core.ui.link import PARAMETERS
from wall_e_core.ui.page import PAGES

MODULES = ("wall_e_core", "wall_e_core.dataset", "wall_e_core.dataset.utils", "wall_e_core.config.load_config")
PROTOCOLS = ("__init__", "__len__", "__getitem__", "__iter__")
REVIEWS = [
    {"text": "A warm and funny film", "label": "good"},
    {"text": "The plot never gets going", "label": "bad"},
    {"text": "I would watch it again", "label": None},
    {"text": "A warm and funny film", "label": "good"},
    {"text": "Far too long for its story", "label": "bad"},
]
MISNAMED = "def forward(self, input_ids, attention_mask, token_type_ids, label=None)"


def public_names():
    """Dotted name -> object, for the public modules and the methods of their classes."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value = found[f"{module.__name__}.{name}"] = getattr(module, name)
            if inspect.isclass(value):
                found |= {f"{module.__name__}.{name}.{own}": method for own, method in _methods(value).items()}
    return found


def _methods(cls):
    methods = inspect.getmembers(cls, inspect.isroutine)
    return {
        name: method
        for name, method in methods
        if (getattr(method, "__module__", None) or "").startswith("wall_e_core")
        and (name in PROTOCOLS or not name.startswith("_"))
    }


def signatures():
    return {
        name: [_parameter(parameter) for parameter in inspect.signature(value).parameters.values()]
        for name, value in public_names().items()
        if inspect.isroutine(value)
    }


def _parameter(parameter):
    described = {"name": parameter.name, "kind": parameter.kind.name}
    if parameter.default is not parameter.empty:
        described["default"] = repr(parameter.default)
    return described


def attributes(folder):
    from wall_e_core.dataset import BaseIterableDataset, BaseMapDataset

    source = write_jsonl(folder / "attributes.jsonl", REVIEWS)
    recipe = we.Recipe.parse({"dataset": {"path": str(source)}, "preset": {"tokenizer": BERT}})
    batch = we.preview_batch(recipe.edit("batching", forward=MISNAMED))
    report = we.check_dataset(source)
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        hashing = we.explain_hashing(lambda row: connection.execute("SELECT 1"))
    results = {
        "batch": batch,
        "batch.fate": batch.fates[0],
        "batch.problem": batch.problems[0],
        "batch.problem.fix": batch.problems[0].fix,
        "report": report,
        "report.finding": report.findings[0],
        "report.finding.fix": report.findings[0].fix,
        "hashing": hashing,
        "hashing.problem": hashing.problems[0],
        "error": we.WallEError("A problem.", "A next step."),
        "recipe": recipe,
        "recipe.step": recipe.with_step("shuffle").steps[0],
        "map dataset": BaseMapDataset(source),
        "iterable dataset": BaseIterableDataset(source),
    }
    inherited = {*dir(pydantic.BaseModel), *dir(Exception)}
    return {
        name: [own for own in dir(result) if not own.startswith("_") and own not in inherited]
        for name, result in results.items()
    }


def flags():
    found = {}
    for name, command in typer.main.get_command(cli.app).commands.items():
        positional = [p for p in command.params if not p.opts[0].startswith("-")]
        for parameter in command.params:
            key = f"argument {positional.index(parameter)}" if parameter in positional else parameter.opts[0]
            found[f"{name} {key}"] = {
                "takes a value": not getattr(parameter, "is_flag", False),
                "repeats": parameter.multiple,
                "required": parameter.required,
                "default": parameter.default,
                "variable": parameter.envvar,
            }
    return found


def settings():
    recipe = we.Recipe.parse({"dataset": {"path": "a.csv"}, "preset": {}})
    models = {name: type(getattr(recipe, name)) for name in ("dataset", "preset", "batching", "checks", "export")}
    models["dataset.read"] = type(recipe.dataset.read)
    models |= {f"steps.{kind}": step for kind, step in STEPS.items()}
    found = {}
    for section, model in [*models.items(), ("preset", AllOptions)]:
        schema = model.model_json_schema()["properties"]
        for name, field in model.model_fields.items():
            forms = schema[name].get("anyOf", [schema[name]])
            found[f"{section}.{name}"] = {
                "required": field.is_required(),
                "default": schema[name].get("default") if "$ref" not in schema[name] else None,
                "types": [form.get("type", "object") for form in forms],
                "choices": [choice for form in forms for choice in form.get("enum", ())],
            }
    return found


def vocabulary():
    """The names that recipes, options, reports and links spell out."""
    return {
        "finding codes": [rule.code for rule in RULES],
        "presets and roles": {name: list(preset.task.roles) for name, preset in PRESETS.items()},
        "collators": list(COLLATORS),
        "formats": list(FORMATS),
        "samples": list(SAMPLES),
        "python examples": list(EXAMPLES),
        "pages": list(PAGES),
        "link parameters": list(PARAMETERS.values()),
    }


def json_keys(folder):
    source = write_jsonl(folder / "keys.jsonl", REVIEWS)
    source.write_text(source.read_text() + "{broken\n")
    tokens = ["--preset", "classification", "--tokenizer", BERT]
    commands = {
        "inspect": ["inspect", source],
        "batch": ["batch", source, *tokens, "--forward", MISNAMED, "--try-step"],
        "check": ["check", source, *tokens],
        "export": ["export", source, folder / "keys", *tokens],
        "cache": ["cache"],
        "failure": ["inspect", folder / "missing.csv"],
    }
    found = {}
    for name, arguments in commands.items():
        with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
            cli.main([*map(str, arguments), "--json"])
        found[name] = sorted(set(_key_paths(json.loads(printed.getvalue()))))
    return found


def _key_paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            # Below these two, the keys follow from the data and are not ours.
            if key not in ("features", "skipped"):
                yield from _key_paths(item, f"{path}.{key}")
