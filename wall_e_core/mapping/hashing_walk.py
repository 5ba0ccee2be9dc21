"""Hashing everything that a function can reach.

Pickling won't do: it stores an imported function by name, so editing the body would leave the hash unchanged. Here the
user's own code is followed through its globals, and an installed library counts by its version and source file.
"""

import copyreg
import dis
import functools
import importlib
import importlib.util
import json
import site
import sys
import sysconfig
import threading
import types
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import xxhash

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, type(...), type(NotImplemented)})
# These hold nothing that could change a result.
INERT = (type(threading.Lock()), type(threading.RLock()), types.MemberDescriptorType, types.GetSetDescriptorType)
# A longer collection is data, not settings: its plain items are hashed in one go and not looked at one by one.
FEW = 32
MADE_AT_RUN_TIME = 1 << 9  # Py_TPFLAGS_HEAPTYPE
# What a transformers tokenizer writes on itself when it is called.
TOKENIZER_SCRATCH = frozenset({"_tokenizer", "cache", "deprecation_warnings", "_in_target_mode"})


class Walk:
    """One pass over a callable. `look` sees each value with the name that the user knows it by."""

    def __init__(self, look: Callable[[Any, str], None] = lambda value, name: None) -> None:
        self.failures: list[tuple[str, Any, Exception]] = []
        self._look = look
        # Each value is held beside its digest, so that its id is not given to another.
        self._seen: dict[int, tuple[Any, bytes]] = {}
        self._depth = 0

    def call(self, fn: Any, kwargs: Mapping[str, Any]) -> bytes:
        name = "" if isinstance(fn, types.FunctionType | functools.partial | types.MethodType) else "self"
        return _join(sys.version_info[:2], self.digest(fn, name), self._named(kwargs.items(), "fn_kwargs[{!r}]".format))

    def digest(self, value: Any, name: str) -> bytes:
        if type(value) in SCALARS:
            self._look(value, name)
            return xxhash.xxh3_128_digest(value, seed=1) if type(value) is bytes else _join(value)
        if id(value) not in self._seen:
            self._look(value, name)
            self._seen[id(value)] = (value, _join("cycle", self._depth))
            self._depth += 1
            try:
                self._seen[id(value)] = (value, _join(*self._parts(value, name)))
            except Exception as error:  # Any object's __reduce__ may raise anything.
                self.failures.append((name or "self", value, error))
            finally:
                self._depth -= 1
        return self._seen[id(value)][1]

    def _named(self, items: Iterable[tuple[Any, Any]], label: Callable[[Any], str]) -> list[tuple[bytes, bytes]]:
        return [(self.digest(key, label(key)), self.digest(value, label(key))) for key, value in items]

    def _attributes(self, values: Mapping[Any, Any], name: str) -> list[tuple[bytes, bytes]]:
        return sorted(self._named(list(values.items()), lambda key: f"{name}.{key}"))

    def _parts(self, value: Any, name: str) -> Iterable[Any]:
        kind = type(value)
        if kind in (list, tuple, set, frozenset, dict):
            return kind.__name__, self._collection(value, name)
        if isinstance(value, types.FunctionType):
            return self._function(value, name)
        if isinstance(value, types.CodeType):
            shape = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars
            # Constants are the same in every process, so there is nothing to look at.
            return value.co_code, value.co_exceptiontable, shape, names, Walk().digest(value.co_consts, name)
        if isinstance(value, types.MethodType):
            return "method", self.digest(value.__func__, name), self.digest(value.__self__, name or "self")
        if isinstance(value, functools.partial):
            arguments = self.digest(value.args, f"{name or 'partial'}.args"), self._named(value.keywords.items(), str)
            return "partial", self.digest(value.func, name), arguments
        if isinstance(value, types.ModuleType):
            return self._module(value, name, None)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, INERT) or any(value is stream for stream in (sys.stdout, sys.stderr)):
            return ("inert",)
        if (content := _content(value)) is not None:
            return self.digest(kind, name), self.digest(content, name)
        if _is_instance(value, "transformers.tokenization_utils_base", "PreTrainedTokenizerBase"):
            return self._tokenizer(value, name)
        return self._object(value, name)

    def _collection(self, items: Any, name: str) -> Any:
        is_dict, is_set = isinstance(items, dict), isinstance(items, set | frozenset)
        if len(items) > FEW and SCALARS.issuperset(map(type, [*items, *items.values()] if is_dict else items)):
            return sorted(map(repr, items)) if is_set else items
        if is_dict:
            # Order counts: a function may apply a dict's replacements one after another.
            return self._named(list(items.items()), lambda key: f"{name}[{key!r}]")
        if is_set:
            return sorted(self.digest(item, name) for item in items)
        return [self.digest(item, f"{name}[{i}]") for i, item in enumerate(items)]

    def _function(self, fn: types.FunctionType, name: str) -> Iterator[Any]:
        code = fn.__code__
        yield self.digest(code, name)
        variables = dict(_closure(fn))
        if not _is_own(code.co_filename):
            # A library's decorator keeps the user's function in its closure.
            yield _library(fn.__globals__.get("__name__", "")), self._named(variables.items(), lambda key: name or key)
            yield self.digest(getattr(fn, "__wrapped__", None), name)
            return
        positional = reversed(code.co_varnames[: code.co_argcount])
        yield self._named(zip(positional, reversed(fn.__defaults__ or ()), strict=False), str)
        yield self._named((fn.__kwdefaults__ or {}).items(), str), self._attributes(vars(fn), fn.__name__)
        mentioned: set[str] = set()
        for inner in _nested(code):
            mentioned.update(inner.co_names)
            variables.update(_globals_and_imports(inner, fn.__globals__))
        for key, value in sorted(variables.items()):
            if isinstance(value, types.ModuleType):
                yield key, self._module(value, key, None if mentioned & {"getattr", "vars"} else mentioned)
            else:
                yield key, self.digest(value, key)

    def _module(self, module: types.ModuleType, name: str, mentioned: set[str] | None) -> list[Any]:
        """A module of the user's counts by the attributes that are `mentioned`, or by all of them."""
        if not _is_own_module(module):
            return [_library(module.__name__)]
        parts: list[Any] = []
        for key, value in sorted(vars(module).items()):
            if key.startswith("__") or (mentioned is not None and key not in mentioned):
                continue
            if isinstance(value, types.ModuleType) and mentioned is not None:
                parts.append((key, self._module(value, f"{name}.{key}", mentioned - {key})))
            else:
                parts.append((key, self.digest(value, f"{name}.{key}")))
        return parts

    def _class(self, kind: type) -> Iterator[Any]:
        yield kind.__qualname__
        module = sys.modules.get(kind.__module__)
        # A class made by exec() claims to be a builtin.
        typed_in = kind.__module__ == "builtins" and kind.__flags__ & MADE_AT_RUN_TIME
        if module is not None and not _is_own_module(module) and not typed_in:
            yield _library(kind.__module__)
            return
        members = {
            key: value
            for key, value in vars(kind).items()
            if isinstance(value, types.FunctionType | staticmethod | classmethod) or not key.startswith(("__", "_abc_"))
        }
        yield self.digest(kind.__bases__, kind.__name__), self._attributes(members, kind.__name__)

    def _tokenizer(self, tokenizer: Any, name: str) -> Iterator[Any]:
        yield self.digest(type(tokenizer), name)
        yield self._attributes({k: v for k, v in vars(tokenizer).items() if k not in TOKENIZER_SCRATCH}, name)
        if backend := getattr(tokenizer, "_tokenizer", None):
            # Each call sets these two afresh from its arguments.
            yield {**json.loads(backend.to_str()), "truncation": None, "padding": None}

    def _object(self, value: Any, name: str) -> Iterator[Any]:
        """Anything else counts by what pickle would store of it."""
        yield self.digest(type(value), name)
        reducer = copyreg.dispatch_table.get(type(value))
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            yield reduced, _library(getattr(value, "__module__", None) or "")
            yield self.digest(getattr(value, "__wrapped__", None), name)
            return
        padded: list[Any] = [*reduced, None, None, None]
        build, arguments, state, items, pairs = padded[:5]
        yield self.digest(build, name), [self.digest(argument, name) for argument in arguments]
        # With __slots__, the state is a pair of dicts.
        for part in state if isinstance(state, tuple) else [state]:
            yield self._attributes(part, name) if type(part) is dict else self.digest(part, name)
        yield self.digest(list(items or ()), name), self.digest(dict(pairs or ()), name)


def _join(*parts: Any) -> bytes:
    return xxhash.xxh3_128_digest(repr(parts).encode("utf-8", "backslashreplace"))


def _is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance` without the import: nothing is an instance of a class that was never loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _content(value: Any) -> Any:
    """What stands for a value that pickle refuses, or stores along with its address in memory."""
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, functools.cached_property):
        return value.func
    if isinstance(value, types.MappingProxyType):
        return dict(value)
    if isinstance(value, type({}.keys()) | type({}.values()) | type({}.items())):
        return list(value)
    if isinstance(value, weakref.ref):
        return (value(),)
    if _is_instance(value, "torch", "Tensor"):
        raw = value.detach().cpu().contiguous().reshape(-1).view(sys.modules["torch"].uint8)
        return str(value.dtype), tuple(value.shape), raw.numpy().tobytes()
    if _is_instance(value, "datasets", "Dataset"):
        return value._fingerprint
    return None


def _closure(fn: types.FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # Not assigned yet.
            continue


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _globals_and_imports(code: types.CodeType, scope: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for i, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in scope:
            yield step.argval, scope[step.argval]
        elif step.opname == "IMPORT_NAME":
            level, members = steps[i - 2].argval, steps[i - 1].argval
            try:
                target = importlib.util.resolve_name("." * level + step.argval, scope.get("__package__"))
                spec = importlib.util.find_spec(target.partition(".")[0])
                if spec and _is_own(spec.origin or next(iter(spec.submodule_search_locations or ()), None)):
                    # Importing now gives the same hash before and after the function's first call.
                    yield target, __import__(target, fromlist=members or ["__name__"])
            except (ImportError, ValueError):
                continue


def _is_own_module(module: types.ModuleType) -> bool:
    attributes = vars(module)
    place = attributes.get("__file__") or next(iter(attributes.get("__path__", ())), None)
    if place:
        return _is_own(place)
    # No file: a notebook's __main__, typed-in code, a builtin, or a submodule that a compiled library made.
    top, dot, _ = module.__name__.partition(".")
    package = sys.modules.get(top) if dot else None
    return _is_own_module(package) if package else attributes.get("__spec__") is None


@functools.cache
def _is_own(file: str | None) -> bool:
    """Whether code is the user's, and not Python's, an installed package's or ours."""
    if not file or file in ("built-in", "frozen") or file.startswith("<frozen"):
        return False
    if file.startswith("<"):
        return True
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), str(Path(__file__).parent.parent)]
    path = Path(file).resolve()
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(path.is_relative_to(Path(root).resolve()) for root in roots if root != sys.prefix)


@functools.cache
def _library(module: str) -> tuple[str, str, str]:
    version = getattr(sys.modules.get(module.partition(".")[0]), "__version__", "")
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    source = file.read_bytes() if file.suffix == ".py" and file.is_file() else b""
    return module, version if isinstance(version, str) else "", xxhash.xxh3_64_hexdigest(source)
