"""Stored kernels are used while their sources stand, and never after."""

import os
import shutil
from importlib import import_module

import pytest

from processes import PACKAGE, run_python
from sparsefold.engine.compiled.caching import reachable_sources

PLAIN = "import numba; numba.__version__ = '0.999.0'\n"


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


@pytest.fixture
def install(tmp_path):
    """A copy of the package that has compiled nothing."""
    copy = tmp_path / "sparsefold"
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("*.nb[ic]"))
    return copy


def run_in(folder, program, **variables):
    # Python's own cache misses an edit that keeps a file's size and second.
    return run_python(program, folder, NUMBA_CACHE_DIR=None, PYTHONDONTWRITEBYTECODE=1, **variables)


@pytest.mark.parametrize("route", ["", PLAIN], ids=["lean", "plain"])
def test_an_upgraded_callee_takes_effect(install, route):
    program = f"""{route}
from sparsefold.penalties import GroupLasso
print(GroupLasso()([3.0, 4.0, 0, 0]), len(GroupLasso.value.stats.cache_hits))"""
    assert run_in(install.parent, program) == "10.0 0"
    (stored,) = install.rglob("group_lasso.*value*.nbc")
    with (install / "models/glm/estimators.py").open("a") as file:
        file.write("\n# No kernel reaches this.\n")
    assert run_in(install.parent, program) == "10.0 1"
    with (install / "engine/linalg/vectors.py").open("a") as file:
        file.write(
            "\nfrom ..compiled.jit import inner_kernel\n"
            "norm = inner_kernel(lambda x: abs(x[0]) + abs(x[1]))\n"
        )
    assert run_in(install.parent, program) == "14.0 0"
    assert not stored.exists()


def test_a_changed_compiler_compiles_again(install):
    program = "from sparsefold.engine.compiled.caching import source_tag; print(source_tag('x'))"
    before = run_in(install.parent, program)
    with (install / "engine/compiled/indexing.py").open("a") as file:
        file.write("\n# Changed.\n")
    assert run_in(install.parent, program) != before


@pytest.fixture
def own_modules(tmp_path):
    jit = "from sparsefold.engine.compiled.jit import lean_kernel\n"
    files = {
        "mine/__init__.py": "",
        "mine/constants.py": "SCALE = 2.0",
        "mine/helpers.py": f"{jit}from .constants import (\n    SCALE,\n)\n"
        "scaled = lean_kernel(lambda x: SCALE * x)",
        "other/__init__.py": "",
        "other/shifts.py": "SHIFT = 10.0",
        "mine/penalty.py": f"{jit}from . import helpers\n"
        "try:\n    import other.shifts as shifts\nexcept ImportError:\n    pass\n"
        "value = lean_kernel(lambda x: helpers.scaled(x) + shifts.SHIFT)",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_a_users_kernel_follows_constants_of_other_modules(own_modules):
    program = "from mine.penalty import value; print(value(1.0), len(value.stats.cache_hits))"
    assert [run_in(own_modules, program) for _ in range(2)] == ["12.0 0", "12.0 1"]
    edit(own_modules / "mine/constants.py", "2.0", "3.0")
    assert run_in(own_modules, program) == "13.0 0"
    edit(own_modules / "other/shifts.py", "10.0", "20.0")
    assert run_in(own_modules, program) == "23.0 0"


def test_a_process_that_outlives_an_upgrade_does_not_store_old_code_as_new(own_modules):
    start, call = "from mine.penalty import value\n", "print(value(1.0))"
    upgrade = f"open({str(own_modules / 'mine/constants.py')!r}, 'w').write('SCALE = 3.0')\n"
    assert run_in(own_modules, start + upgrade + call) == "12.0"
    assert run_in(own_modules, start + call) == "13.0"


def test_the_solver_depends_on_the_same_sources_whatever_else_is_loaded():
    solver = "sparsefold.engine.inner.descent"
    alone = run_python(f"""
import {solver}
from sparsefold.engine.compiled.caching import reachable_sources
print(sorted(reachable_sources({solver!r})))""")
    import_module("sparsefold.models.glm.estimators")
    reached = sorted(reachable_sources(solver))
    assert str(reached) == alone and "sparsefold.engine.linalg.vectors" in reached
    assert not any(name.startswith("sparsefold.models") for name in reached)


def test_with_nowhere_to_store_them_kernels_still_compile(install, tmp_path):
    # Permissions do not stop root, but nobody can make a folder where a file is.
    for folder in {path.parent for path in install.rglob("*.py")}:
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()
    program = """
from sparsefold.penalties import GroupLasso
print(GroupLasso()([3.0, 4.0, 0, 0]), GroupLasso.value.stats.cache_path)"""
    assert run_in(tmp_path, program, HOME=os.devnull, XDG_CACHE_HOME=None) == "10.0 None"


def test_a_full_disk_does_not_stop_a_kernel(own_modules):
    program = """
import resource, signal
from mine.penalty import value
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
print(value(1.0))"""
    assert run_in(own_modules, program) == "12.0"
    assert not list(own_modules.rglob("*.nbc"))
