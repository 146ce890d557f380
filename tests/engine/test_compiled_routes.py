"""The lean compiler serves tested releases of numba, and plain `njit` all else."""

import json
import re
from pathlib import Path

import numba
import numpy as np
import pytest

from processes import run_python
from sparsefold.engine.compiled.jit import TESTED_NUMBA


def test_the_listed_releases_are_those_that_are_tested():
    installed = ".".join(numba.__version__.split(".")[:2])
    settings = (Path(__file__).parents[2] / "settings.ini").read_text(encoding="utf-8")
    assert list(TESTED_NUMBA) == re.findall(r"numba==([\d.]+)\.\*", settings) == [installed]


def test_an_untested_release_leaves_the_insides_of_numba_alone(tmp_path):
    program = """
import sys, numba, numpy as np
numba.__version__ = "0.999.0"
from sparsefold.engine.linalg.vectors import dot
private = [name for name in sys.modules if name.endswith(("compiled.lean", "compiled.indexing"))]
print(dot(np.arange(20.0), np.ones(20)), private)"""
    assert run_python(program, NUMBA_CACHE_DIR=tmp_path) == "190.0 []"


@pytest.mark.recompiling
def test_an_untested_release_takes_the_plain_route_to_the_same_results(tmp_path):
    program = """
import json, sys
import sparsefold as sf
X, y, _ = sf.datasets.make_visa()
groups = [j // 4 for j in range(X.shape[1])]
fits = [
    sf.fit_path(X, y, tol=1e-9),
    sf.fit_path(X[:30], y[:30], penalty="group_lasso", groups=groups, alphas=20, tol=1e-9),
    sf.fit_path(X > 0, y > 0, family="binomial", alphas=10, alpha_min_ratio=0.1, tol=1e-9),
]
private = [name for name in sys.modules if name.endswith(("compiled.lean", "compiled.indexing"))]
print(json.dumps([len(private), [c for fit in fits for c in fit.coefs.ravel()]]))"""
    untested = "import numba; numba.__version__ = '0.999.0'" + program
    lean = json.loads(run_python(program))
    plain = json.loads(run_python(untested, NUMBA_CACHE_DIR=tmp_path))
    assert (lean[0], plain[0]) == (2, 0)
    np.testing.assert_allclose(plain[1], lean[1], atol=1e-6)


def test_bounds_checks_reach_every_kind_of_kernel_and_ignore_unchecked_code(tmp_path):
    (tmp_path / "stray.py").write_text("""
from sparsefold.engine.compiled.jit import compact_inner, compact_kernel, kernel, lean_kernel
from sparsefold.engine.compiled.lanes import load, load_like, splat, store, total
inner = compact_inner(lambda x, i: x[i])
entries = [
    kernel(lambda x, i: x[i]),
    lean_kernel(lambda x, i: x[i]),
    compact_kernel(lambda x, i: inner(x, i)),
]
lanes = [
    compact_kernel(lambda x, start, count: total(load(x, start, count))),
    compact_kernel(lambda x, start, count: total(load_like(splat(0.0), x, start, count))),
    compact_kernel(lambda x, start, count: store(x, start, count, splat(1.0))),
]
""")
    program = """
import numpy as np
from stray import entries, lanes
x = np.ones(40)[10:20]  # what strays from it stays in memory of ours
def raises(function, *arguments):
    try:
        function(x, *arguments)
    except IndexError:
        return True
    return False
inside = [(0, 8), (2, 100), (7, 3), (10, 0), (15, -2), (-1, 0)]
outside = [(3, 8), (7, 4), (10, 1), (-1, 1), (15, 1)]
assert not any(raises(f, 9) for f in entries)
assert not any(raises(f, *place) for f in lanes for place in inside)
print({raises(f, 10) for f in entries} | {raises(f, *place) for f in lanes for place in outside})"""
    assert run_python(program, tmp_path, NUMBA_BOUNDSCHECK=None) == "{False}"
    assert run_python(program, tmp_path, NUMBA_BOUNDSCHECK=1) == "{True}"


@pytest.mark.parametrize("name", ["SparseRegressor", "penalties"])
def test_a_disabled_jit_is_explained(name):
    with pytest.raises(AssertionError, match="RuntimeError: sparsefold cannot run with NUMBA_DIS"):
        run_python(f"import sparsefold; sparsefold.{name}", NUMBA_DISABLE_JIT=1)
