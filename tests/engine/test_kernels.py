"""The kernels of engine/linalg and engine/inner. They also pass under NUMBA_BOUNDSCHECK=1."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import sparsefold as sf
from oracles import assert_close, make_problem, residual_of
from sparsefold.engine.inner.blocks import Blocks, entry_alphas
from sparsefold.engine.inner.quadratic import column_form, column_state, gram_form, packed_form
from sparsefold.engine.inner.solver import InnerSolver
from sparsefold.engine.linalg import bits, cholesky, counts, isotonic, moments, products, vectors
from sparsefold.support.fast_paths import thresholds

HOSTILE = [np.nan, np.inf, -np.inf, 1e300, -1e300, -1e30, 1e-320, 0.0]
PENALTIES = ["Lasso", "MCP", "GroupLasso", "SparseGroupLasso", "CompositeMCP", "OSCAR", "HORSES"]
N, P = 30, 12


@pytest.mark.parametrize("dtype, error", [(np.float64, 1e-12), (np.float32, 1e-4)])
@pytest.mark.parametrize("size", [0, 1, 7, 8, 9, 16, 31, 32, 33, 100])
def test_vector_kernels_stay_within_their_arrays(size, dtype, error):
    rng = np.random.default_rng(size)
    rows = rng.normal(size=(9, size + 3)).astype(dtype)
    weights, x = rng.normal(size=(2, size))
    steps, dots = np.arange(7.0), np.empty(7)
    y = np.ones(size + 8)
    vectors.set_zero(y[:size])
    vectors.add_rows(rows, 2, steps, np.zeros(7), weights, y[:size])
    vectors.add_scaled(2.0, x, y)
    vectors.add_weighted(3.0, weights, x, y)
    vectors.dot_rows(rows, 2, x, dots)
    expected = weights * (steps @ rows[2:, :size]) + 2 * x + 3 * weights * x
    assert_allclose(y, np.r_[expected, np.ones(8)], atol=error)
    assert_allclose(dots, rows[2:, :size] @ x, atol=error)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 1), (300, 7), (65, 130)])
def test_thin_and_packed_products_equal_numpy(shape, order):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.random(shape) < 0.4, dtype=float, order=order)
    packed = bits.pack_columns(X)
    assert_array_equal(packed, bits.pack_columns(X.astype(bool)))
    for count, least in product([1, 2, 8, 11, 16, 17], [0, np.inf]):
        R = rng.normal(size=(len(X), count))
        with thresholds(thin_product=least) as taken:
            assert_allclose(products.thin_product(X, R), X.T @ R, atol=1e-12)
        assert ("thin_product" in taken) == (least == 0 and 2 <= count <= 16)
        assert_allclose(bits.packed_product(packed, R), X.T @ R, atol=1e-12)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 1), (300, 7), (65, 130)])
def test_moments_in_one_pass_equal_numpy(shape, order):
    rng = np.random.default_rng(0)
    X, weights = np.asarray(rng.normal(size=shape), order=order), rng.dirichlet(np.ones(shape[0]))
    mean, variance, projections = moments.dense_moments(X, weights)
    assert_allclose(mean, weights @ X, atol=1e-12)
    assert_allclose(variance, weights @ (X - mean) ** 2, atol=1e-12)
    assert_allclose(projections, (X - mean).T @ moments.probes(weights), atol=1e-12)


@pytest.mark.parametrize("n", [1, 8, 63, 64, 513, 4096])
@pytest.mark.parametrize("widths", [(1, 513), (260, 9), (3, 1100)])
def test_shared_counts_equal_numpy_at_any_density(n, widths):
    rng = np.random.default_rng(n)
    X, Y = (rng.random((n, p)) < np.linspace(1, 0, p) for p in widths)
    table = counts.shared_counts(bits.pack_columns(X), bits.pack_columns(Y))
    assert_array_equal(table, X.T.astype(float) @ Y)


@pytest.mark.parametrize("known", [0, 5, 16, 43])
def test_tiled_cholesky_equals_lapack(known):
    X = np.random.default_rng(0).normal(size=(90, 45))
    gram, factor = X.T @ X, np.full((48, 56), np.nan)
    for start, end in (0, known), (known, 45):
        factor[:end, start:end] = gram[:end, start:end]
        cholesky.cholesky_extend(factor, start, end, gram.diagonal().copy())
    assert_allclose(np.triu(factor[:45, :45]), np.linalg.cholesky(gram).T, atol=1e-10)


@pytest.mark.parametrize("bad", HOSTILE)
def test_sorting_and_pooling_keep_their_positions_whatever_the_values(bad):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(50) < 0.3, bad, rng.normal(size=50))
    order, starts = np.arange(50), np.empty(51, np.int64)
    isotonic.sort_by(values, order)
    assert_array_equal(np.sort(order), np.arange(50))
    starts = starts[: isotonic.isotonic(values, starts) + 1]
    assert starts[0] == 0 and starts[-1] == 50 and (np.diff(starts) > 0).all()


def make_blocks(penalty, size=P, positive=False):
    width = {"column": 1, "group": 3, "all": size}[penalty.scope]
    count = size // width
    settings = np.empty((count, 0))
    for values in penalty.settings(np.full(count, width), np.arange(count)):
        settings = np.c_[settings, np.broadcast_to(values, count)]
    return Blocks(
        starts=np.arange(0, size + 1, width),
        level=np.ones(count),
        ridge=np.zeros(count),
        settings=np.ascontiguousarray(settings),
        spread=np.ones(count),
        accuracy=np.ones(count),
        rounding=np.full(count, 1e-12),
        safe_gradient=np.full(count, 1.0 if width == 1 else 0.0),
        positive=positive,
        selects_columns=penalty.selects_columns,
        has_prox=type(penalty).prox is not None,
        convex=penalty.convex,
        concavity=float(penalty.concavity),
        symmetric=penalty.symmetric,
    )


def make_solver(name, size=P, positive=False):
    penalty = getattr(sf.penalties, name)()
    solver = InnerSolver(penalty, size, N)
    solver.grow(make_blocks(penalty, size, positive))
    return solver


def make_inputs(rng):
    """Return the arrays of a least-squares problem on correlated columns, at zero."""
    Z = rng.normal(size=(P, N)) + 3 * rng.normal(size=N)
    Z /= Z.std(axis=1, keepdims=True)
    weights, y = np.full(N, 1 / N), rng.normal(size=P) @ Z + rng.normal(size=N)
    return {"matrix": Z, "weights": weights, "residual": weights * y, "coef": np.zeros(P)}


def as_form(form, matrix, weights, residual, coef):
    with np.errstate(all="ignore"):
        if form == "gram":
            return gram_form(matrix * weights @ matrix.T), coef, matrix @ residual
        rows = sparse.csr_array(matrix) if form == "sparse" else matrix
        return column_form(rows, weights, np.zeros(P)), coef, column_state(residual)


@pytest.mark.parametrize("form", ["gram", "dense", "sparse"])
@pytest.mark.parametrize("name", PENALTIES)
def test_hostile_values_neither_crash_nor_pass_nor_linger(name, form):
    rng, alphas = np.random.default_rng(0), np.array([0.3, 0.2, 0.1])
    clean = make_inputs(rng)
    for bad, part, positive in product(HOSTILE, clean, [False, True]):
        solver = make_solver(name, positive=positive)
        for method in "descend", "improve":
            inputs = {key: array.copy() for key, array in clean.items()}
            inputs[part].flat[rng.choice(inputs[part].size, 2)] = bad
            quadratic, coef, state = as_form(form, **inputs)
            solver.forget_gram()
            if method == "descend":
                residual = solver.descend(quadratic, coef, state, alphas, 1e-6, 200)[1][-1]
                broken = np.isnan(state).any() or not np.isfinite(coef).all()
            else:
                broken = np.isnan(state).any() or not np.isfinite(coef).all()
                residual = solver.improve(quadratic, coef, state, 0.1, 1e-6)[0]
            assert residual == np.inf if broken else residual >= 0
        solver.forget_gram()
        solver.forget_path()
        again = as_form(form, **{key: array.copy() for key, array in clean.items()})
        assert solver.descend(*again, alphas, 1e-6, 20_000)[1].max() <= 1, (bad, part, positive)


@pytest.mark.parametrize("name", PENALTIES)
def test_a_gram_matrix_may_have_any_diagonal(name):
    rng = np.random.default_rng(1)
    for bad in [*HOSTILE, -1e-17, -1.0]:
        quadratic, coef, state = as_form("gram", **make_inputs(rng))
        gram, solver = quadratic.rows.copy(), make_solver(name)
        gram[np.arange(0, P, 3), np.arange(0, P, 3)] = bad
        assert solver.improve(gram_form(gram), coef.copy(), state.copy(), 0.01, 1e-6)[0] > 1
        _, (residual,) = solver.descend(gram_form(gram), coef, state, np.array([0.01]), 1e-6, 200)
        assert residual >= 0 if np.isfinite(state).all() else residual == np.inf


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_packed_state_that_is_not_finite_is_reported(bad):
    X = np.random.default_rng(0).random((N, P)) < 0.5
    basis = sparse.csr_array(sparse.block_diag([np.ones((3, 3)) + np.eye(3)] * 4))
    quadratic = packed_form(bits.pack_columns(X), basis, np.full(N, 1 / N), X.mean(axis=0))
    state, alphas = column_state(np.r_[np.full(5, bad), np.ones(N - 5)]), np.array([0.1])
    solver = make_solver("GroupLasso")
    _, residuals = solver.descend(quadratic, np.zeros(P), state, alphas, 1e-6, 200, np.inf, True)
    assert residuals[0] == np.inf


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("name", PENALTIES)
def test_a_gradient_that_is_not_finite_fails_the_check_outside_the_working_set(name, bad):
    penalty = getattr(sf.penalties, name)()
    blocks, gradient = make_blocks(penalty), np.zeros((P, 3))
    gradient[1, 1] = bad
    asked = np.ones(len(blocks.level), bool)
    columns, entries = entry_alphas(penalty.kernels(), blocks, asked, gradient, np.ones(3))
    assert columns.min() == 1 and entries[columns.argmin()] == np.inf


@pytest.mark.parametrize("form", ["gram", "dense", "sparse"])
@pytest.mark.parametrize("name", ["Lasso", "GroupLasso", "SparseGroupLasso"])
def test_newton_steps_equal_plain_sweeps(name, form):
    solutions, steps = [], []
    for least in 0, np.inf:
        with thresholds(support_newton=least):
            solver = make_solver(name)
        problem = as_form(form, **make_inputs(np.random.default_rng(2)))
        coefs, residuals = solver.descend(*problem, np.geomspace(1, 0.01, 10), 1e-8, 20_000)
        assert residuals.max() <= 1
        solutions.append(coefs)
        steps.append(solver.newton_steps)
    assert steps[0] > 0 and steps[1] == 0
    assert_close(*solutions)


@pytest.mark.parametrize("penalty", ["lasso", "group_lasso", "sparse_group_lasso"])
def test_paths_with_and_without_newton_steps_are_optimal(penalty):
    X, y, groups = make_problem(correlation=0.8)
    options = {"penalty": penalty, "groups": None if penalty == "lasso" else groups}
    for least in 0, np.inf:
        with thresholds(support_newton=least) as taken:
            path = sf.fit_path(X, y, tol=1e-8, **options)
        assert ("support_newton" in taken) == (least == 0)
        assert residual_of(path, X, y, **options) < 1e-7
