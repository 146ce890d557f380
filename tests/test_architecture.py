"""The folders are the architecture: imports point one way, and no part outgrows a reader."""

import ast
import json
import re
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE, NBS = ROOT / "pkg/sparsefold", ROOT / "nbs"
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path.name != "_modidx.py")
NOTEBOOKS = sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)

# A folder imports from itself and from the lines above its own, never from its own line.
LAYERS = [
    ["support"],
    ["engine.compiled"],
    ["engine.linalg"],
    ["engine.designs"],
    ["engine.inner"],
    ["engine.path"],
    ["inputs"],
    ["families.survival"],
    ["families", "penalties"],
    ["grouping", "tuning"],
    ["models"],
    ["models.glm", "models.visa", "models.subset", "models.varying", "models.bernoulli"],
    ["models.survival"],
    ["evidence.credible"],
    ["evidence"],
    ["widgets"],
    ["datasets"],
    ["studies"],
    ["demo"],
    ["__main__"],
]
RANKS = {folder: rank for rank, folders in enumerate(LAYERS) for folder in folders}
# The few notebooks that are not named after their module.
MODULE_OF = {"cli": "__main__"}


def dotted(path, root):
    return ".".join(path.relative_to(root).with_suffix("").parts)


def folder_of(name):
    """Return the innermost listed folder that holds a module, or None."""
    return max((f for f in RANKS if f"{name}.".startswith(f"{f}.")), key=len, default=None)


def imports(module, source):
    """Yield the full name of all that a module imports, inside functions too."""
    package = f"sparsefold.{module}".rpartition(".")[0]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def forbidden_imports(module, source):
    own, found = folder_of(module), []
    for name in imports(module, source):
        root, _, inside = name.partition(".")
        if root == "sparsefold" and inside != "__version__":
            other = folder_of(inside)
            allowed = other == own or (other is not None and RANKS[other] < RANKS[own])
        elif root in ("numba", "llvmlite"):
            allowed = own == "engine.compiled"
        else:
            allowed = not (own.startswith("engine") and root in ("pandas", "polars"))
        if not allowed:
            found.append(f"{module} imports {name}")
    return found


def test_imports_point_one_way():
    sources = {dotted(path, PACKAGE): path.read_text(encoding="utf-8") for path in MODULES}
    del sources["__init__"]  # it offers everything
    sources = {module: source for module, source in sources.items() if source}
    assert [module for module in sources if folder_of(module) is None] == []
    assert [fault for item in sources.items() for fault in forbidden_imports(*item)] == []


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("engine.linalg.bits", "from ..designs import base"),
        ("engine.path.solver", "def fit():\n    from ...families.base import Gaussian"),
        ("engine.designs.dense", "import pandas as pd"),
        ("models.visa.path", "from .. import glm"),
        ("models.base", "import sparsefold.models.glm.path"),
        ("penalties.__init__", "from ..families import Poisson"),
        ("tuning.search", "from .. import SparseRegressor"),
        ("grouping.modes", "from numba import njit"),
    ],
)
def test_a_wrong_import_is_noticed(module, source):
    assert forbidden_imports(module, source)


def test_every_folder_has_its_place_and_few_modules():
    sizes = Counter(path.parent for path in MODULES if path.name != "__init__.py")
    del sizes[PACKAGE]
    assert {dotted(folder, PACKAGE) for folder in sizes} <= set(RANKS)
    assert {folder.name: size for folder, size in sizes.items() if size > 16} == {}


def code_cells(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]


def test_each_module_comes_from_the_notebook_in_the_same_place():
    exported = {
        dotted(path, NBS): module
        for path in NOTEBOOKS
        for module in re.findall(r"^#\| default_exp (\S+)", "\n".join(code_cells(path)), re.M)
    }
    assert exported == {notebook: MODULE_OF.get(notebook, notebook) for notebook in exported}
    modules = [dotted(path, PACKAGE) for path in MODULES if path.name != "__init__.py"]
    assert sorted(exported.values()) == sorted(modules)


def test_no_cell_is_longer_than_100_lines():
    longest = {
        dotted(path, NBS): max((len(cell.splitlines()) for cell in code_cells(path)), default=0)
        for path in NOTEBOOKS
    }
    assert {name: lines for name, lines in longest.items() if lines > 100} == {}
