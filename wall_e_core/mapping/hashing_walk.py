"""Hashing everything that a function can reach.

Pickling won't do: it stores an imported function by name, so editing the body would leave the hash unchanged. Here the
user's own code is followed through its globals, and an installed library counts by its version and source file.
"""

import copyreg
import functools
import json
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import xxhash

from wall_e_core.mapping import introspection
from wall_e_core.mapping.introspection import is_instance, library_identity

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, type(...), type(NotImplemented)})
COLLECTIONS = (list, tuple, set, frozenset, dict)
DICT_VIEWS: tuple[type[Any], ...] = (type({}.keys()), type({}.values()), type({}.items()))
# These hold nothing that could change a result.
INERT = (type(threading.Lock()), type(threading.RLock()), types.MemberDescriptorType, types.GetSetDescriptorType)
# A longer collection is data, not settings: its plain items are hashed in one go and not looked at one by one.
MAX_INSPECTED_ITEMS = 32
PICKLE_PROTOCOL = 4
# What a transformers tokenizer writes on itself when it is called. These are its internals, so a test watches them.
TOKENIZER_SCRATCH = frozenset({"_tokenizer", "cache", "deprecation_warnings"})

# The digests of a key and of its value.
Pairs = list[tuple[bytes, bytes]]


@dataclass(frozen=True)
class Unhashable:
    """A value that can't be hashed."""

    name: str
    value: Any
    error: Exception


class Walk:
    """One pass over a callable.

    Each value comes with `name`, the expression by which the user knows it. That is only for `visit`, which sees every
    value, and for `failures`: it never enters a digest.
    """

    def __init__(self, visit: Callable[[Any, str], None] = lambda value, name: None) -> None:
        self.failures: list[Unhashable] = []
        self._visit = visit
        # Each value is held beside its digest, so that its id is not given to another.
        self._digests: dict[int, tuple[Any, bytes]] = {}
        self._depth = 0

    def call(self, fn: Any, kwargs: Mapping[str, Any]) -> bytes:
        """The digest of a function together with its keyword arguments."""
        is_function = isinstance(fn, types.FunctionType | functools.partial | types.MethodType)
        function = self.digest(fn, "" if is_function else "self")
        arguments = self._pairs(kwargs.items(), lambda key: f"fn_kwargs[{key!r}]")
        return _hash(sys.version_info[:2], function, arguments)

    def digest(self, value: Any, name: str) -> bytes:
        if type(value) in SCALARS:
            self._visit(value, name)
            if type(value) is bytes:
                # Without `repr`, as a tensor's bytes are many. The seed keeps them apart from text.
                return xxhash.xxh3_128_digest(value, seed=1)
            return _hash(value)
        if id(value) not in self._digests:
            self._visit(value, name)
            # A value that refers back to itself finds this stand-in.
            self._digests[id(value)] = (value, _hash("cycle", self._depth))
            self._depth += 1
            try:
                self._digests[id(value)] = (value, _hash(*self._parts(value, name)))
            except Exception as error:  # Any object's __reduce__ may raise anything.
                self.failures.append(Unhashable(name or "self", value, error))
            finally:
                self._depth -= 1
        _, digest = self._digests[id(value)]
        return digest

    def _pairs(self, items: Iterable[tuple[Any, Any]], name_of: Callable[[Any], str] = str) -> Pairs:
        return [(self.digest(key, name_of(key)), self.digest(value, name_of(key))) for key, value in items]

    def _attributes(self, values: Mapping[Any, Any], name: str) -> Pairs:
        return sorted(self._pairs(list(values.items()), lambda key: f"{name}.{key}"))

    def _parts(self, value: Any, name: str) -> Iterable[Any]:
        """What a value's digest is made of: plain values, and the digests of what it holds."""
        kind = type(value)
        if kind in COLLECTIONS:
            return kind.__name__, self._collection(value, name)
        if isinstance(value, types.FunctionType):
            return self._function(value, name)
        if isinstance(value, types.CodeType):
            return _code(value)
        if isinstance(value, types.MethodType):
            return "method", self.digest(value.__func__, name), self.digest(value.__self__, name or "self")
        if isinstance(value, functools.partial):
            return self._partial(value, name)
        if isinstance(value, types.ModuleType):
            return self._module(value, name, mentioned=None)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, INERT) or value is sys.stdout or value is sys.stderr:
            return ("inert",)
        if (content := _content(value)) is not None:
            return self.digest(kind, name), self.digest(content, name)
        if is_instance(value, "transformers.tokenization_utils_base", "PreTrainedTokenizerBase"):
            return self._tokenizer(value, name)
        return self._object(value, name)

    def _collection(self, items: Any, name: str) -> Any:
        is_set = isinstance(items, set | frozenset)
        if _is_plain_data(items):
            return sorted(map(repr, items)) if is_set else items
        if isinstance(items, dict):
            # Order counts: a function may apply a dict's replacements one after another.
            return self._pairs(list(items.items()), lambda key: f"{name}[{key!r}]")
        if is_set:
            return sorted(self.digest(item, name) for item in items)
        return [self.digest(item, f"{name}[{index}]") for index, item in enumerate(items)]

    def _partial(self, partial: "functools.partial[Any]", name: str) -> Iterator[Any]:
        yield "partial"
        yield self.digest(partial.args, f"{name or 'partial'}.args")
        yield self._pairs(partial.keywords.items())
        yield self.digest(partial.func, name)

    def _function(self, fn: types.FunctionType, name: str) -> Iterator[Any]:
        yield self.digest(fn.__code__, name)
        if introspection.is_own_file(fn.__code__.co_filename):
            yield from self._defaults(fn)
            yield self._attributes(vars(fn), fn.__name__)
            yield from self._variables(fn)
        else:
            yield library_identity(fn.__globals__.get("__name__", ""))
            # A library's decorator keeps the user's function in its closure.
            yield self._pairs(introspection.closure(fn), lambda key: name or key)
            yield self.digest(getattr(fn, "__wrapped__", None), name)

    def _defaults(self, fn: types.FunctionType) -> Iterator[Any]:
        positional = fn.__code__.co_varnames[: fn.__code__.co_argcount]
        # Defaults belong to the last parameters.
        yield self._pairs(zip(reversed(positional), reversed(fn.__defaults__ or ()), strict=False))
        yield self._pairs((fn.__kwdefaults__ or {}).items())

    def _variables(self, fn: types.FunctionType) -> Iterator[Any]:
        """What the function takes from outside: its closure, globals and imports."""
        variables = dict(introspection.closure(fn))
        mentioned: set[str] = set()
        for code in introspection.nested_code(fn.__code__):
            mentioned.update(code.co_names)
            variables.update(introspection.globals_and_imports(code, fn.__globals__))
        may_read_any_attribute = "getattr" in mentioned or "vars" in mentioned
        for key, value in sorted(variables.items()):
            if isinstance(value, types.ModuleType):
                yield key, self._module(value, key, mentioned=None if may_read_any_attribute else mentioned)
            else:
                yield key, self.digest(value, key)

    def _module(self, module: types.ModuleType, name: str, *, mentioned: set[str] | None) -> list[Any]:
        """A module of the user's counts by the attributes that are `mentioned`. None means all of them."""
        if not introspection.is_own_module(module):
            return [library_identity(module.__name__)]
        parts: list[Any] = []
        for key, value in sorted(vars(module).items()):
            if key.startswith("__") or (mentioned is not None and key not in mentioned):
                continue
            if isinstance(value, types.ModuleType) and mentioned is not None:
                # Without its own name, so that modules which import each other come to an end.
                parts.append((key, self._module(value, f"{name}.{key}", mentioned=mentioned - {key})))
            else:
                parts.append((key, self.digest(value, f"{name}.{key}")))
        return parts

    def _class(self, kind: type) -> Iterator[Any]:
        yield kind.__qualname__
        if not introspection.is_own_class(kind):
            yield library_identity(kind.__module__)
            return
        members = {}
        for key, value in vars(kind).items():
            is_method = isinstance(value, types.FunctionType | staticmethod | classmethod)
            is_bookkeeping = key.startswith(("__", "_abc_"))
            if is_method or not is_bookkeeping:
                members[key] = value
        yield self.digest(kind.__bases__, kind.__name__)
        yield self._attributes(members, kind.__name__)

    def _tokenizer(self, tokenizer: Any, name: str) -> Iterator[Any]:
        yield self.digest(type(tokenizer), name)
        settings = {key: value for key, value in vars(tokenizer).items() if key not in TOKENIZER_SCRATCH}
        yield self._attributes(settings, name)
        if backend := getattr(tokenizer, "backend_tokenizer", None):
            # Each call sets these two afresh from its arguments.
            yield {**json.loads(backend.to_str()), "truncation": None, "padding": None}

    def _object(self, value: Any, name: str) -> Iterator[Any]:
        """Anything else counts by what pickle would store of it."""
        yield self.digest(type(value), name)
        reducer = copyreg.dispatch_table.get(type(value))
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(PICKLE_PROTOCOL)
        if isinstance(reduced, str):  # The name of a global, as for a function under functools.cache.
            yield reduced, library_identity(getattr(value, "__module__", None) or "")
            yield self.digest(getattr(value, "__wrapped__", None), name)
            return
        # Only the first two are always there.
        padded: list[Any] = [*reduced, None, None, None]
        constructor, arguments, state, list_items, dict_items = padded[:5]
        yield self.digest(constructor, name)
        yield [self.digest(argument, name) for argument in arguments]
        # With __slots__, the state is a pair of dicts.
        states = state if isinstance(state, tuple) else [state]
        for part in states:
            yield self._attributes(part, name) if type(part) is dict else self.digest(part, name)
        yield self.digest(list(list_items or ()), name)
        yield self.digest(dict(dict_items or ()), name)


def _hash(*parts: Any) -> bytes:
    return xxhash.xxh3_128_digest(repr(parts).encode("utf-8", "backslashreplace"))


def _is_plain_data(items: Any) -> bool:
    if len(items) <= MAX_INSPECTED_ITEMS:
        return False
    if isinstance(items, dict):
        items = [*items, *items.values()]
    return SCALARS.issuperset(map(type, items))


def _code(code: types.CodeType) -> Iterator[Any]:
    """What the code does, without its file and line numbers."""
    yield code.co_code, code.co_exceptiontable
    yield code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    yield code.co_names, code.co_varnames, code.co_freevars
    # Constants are the same in every process, so they get a walk that nobody visits.
    yield Walk().digest(code.co_consts, "")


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
    if isinstance(value, DICT_VIEWS):
        return list(value)
    if isinstance(value, weakref.ref):
        return (value(),)
    if is_instance(value, "torch", "Tensor"):
        flat = value.detach().cpu().contiguous().reshape(-1)
        # As bytes, because numpy lacks some of torch's types.
        raw = flat.view(sys.modules["torch"].uint8)
        return str(value.dtype), tuple(value.shape), raw.numpy().tobytes()
    if is_instance(value, "datasets", "Dataset"):
        # Private, but the only way to tell datasets apart without reading them. A test watches it.
        return value._fingerprint
    return None
