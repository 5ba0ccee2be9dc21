"""What a function refers to, and whether code is the user's or a library's."""

import dis
import functools
import importlib.util
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xxhash

# The flag of a class that was made at run time, and not compiled into the interpreter.
HEAP_TYPE = 1 << 9


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance` without the import: nothing is an instance of a class that was never loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def closure(fn: types.FunctionType) -> Iterator[tuple[str, Any]]:
    """The variables that a function takes from the functions around it.

    >>> dict(closure((lambda limit: lambda row: row[:limit])(5)))
    {'limit': 5}
    """
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # Not assigned yet.
            continue


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    """The code, and that of every function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


def globals_and_imports(code: types.CodeType, scope: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The globals that the code reads, and the user's own modules that it imports."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for index, instruction in enumerate(instructions):
        name = instruction.argval
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in scope:
            yield name, scope[name]
        elif instruction.opname == "IMPORT_NAME":
            # The two instructions before it load the number of leading dots and the names after `import`.
            dots, members = instructions[index - 2].argval, instructions[index - 1].argval
            try:
                target = importlib.util.resolve_name("." * dots + name, scope.get("__package__"))
                if _is_own_package(target.partition(".")[0]):
                    # Importing now gives the same hash before and after the function's first call.
                    yield target, __import__(target, fromlist=members or ["__name__"])
            except (ImportError, ValueError):
                continue


def _is_own_package(name: str) -> bool:
    spec = importlib.util.find_spec(name)
    if spec is None:
        return False
    # A namespace package has folders, but no file.
    first_folder = next(iter(spec.submodule_search_locations or ()), None)
    return is_own_file(spec.origin or first_folder)


def is_own_class(kind: type) -> bool:
    # A class made by exec() claims to be a builtin.
    if kind.__module__ == "builtins" and kind.__flags__ & HEAP_TYPE:
        return True
    module = sys.modules.get(kind.__module__)
    return module is None or is_own_module(module)


def is_own_module(module: types.ModuleType) -> bool:
    # Through `vars`, as a lazy module would import something to answer `getattr`.
    attributes = vars(module)
    place = attributes.get("__file__") or next(iter(attributes.get("__path__", ())), None)
    if place:
        return is_own_file(place)
    # A submodule that a compiled library made goes with its package.
    package_name, dot, _ = module.__name__.partition(".")
    if dot and (package := sys.modules.get(package_name)):
        return is_own_module(package)
    # A builtin has a spec. A notebook's __main__ and typed-in code have none.
    return attributes.get("__spec__") is None


@functools.cache
def is_own_file(file: str | None) -> bool:
    """Whether code is the user's, and not Python's, an installed package's or ours.

    >>> is_own_file("<stdin>"), is_own_file(dis.__file__)
    (True, False)
    """
    if not file or file in ("built-in", "frozen") or file.startswith("<frozen"):
        return False
    if file.startswith("<"):
        return True
    path = Path(file).resolve()
    if "site-packages" in path.parts or "dist-packages" in path.parts:
        return False
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), str(Path(__file__).parent.parent)]
    # On Windows the site packages include the prefix, which may be the user's project.
    return not any(path.is_relative_to(Path(root).resolve()) for root in roots if root != sys.prefix)


@functools.cache
def library_identity(module: str) -> tuple[str, str, str]:
    """A module's name, its package's version and a hash of its source."""
    package = sys.modules.get(module.partition(".")[0])
    version = getattr(package, "__version__", "")
    if not isinstance(version, str):
        version = ""
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    source = b""
    if file.suffix == ".py" and file.is_file():
        source = file.read_bytes()
    return module, version, xxhash.xxh3_64_hexdigest(source)
