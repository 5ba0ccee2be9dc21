"""What `pip install` brings is all that the source imports."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from helpers import REPOSITORY
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_import_is_a_declared_dependency():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["ray"]]
    declared = {canonicalize_name(Requirement(line).name) for line in requirements}
    files = [REPOSITORY / "app.py", *REPOSITORY.glob("pages/*.py"), *REPOSITORY.glob("wall_e_core/**/*.py")]
    modules = {module for file in files for module in imported_by(file)} - {*sys.stdlib_module_names, "wall_e_core"}
    providers = packages_distributions()

    def is_declared(module):
        return any(canonicalize_name(name) in declared for name in providers.get(module, [module]))

    assert "pyarrow" in modules
    assert [module for module in sorted(modules) if not is_declared(module)] == []
