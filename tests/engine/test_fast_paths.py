"""Each fast path gives the result of the plain one. CI also runs these for a generic CPU."""

import copy
import gc

import numpy as np
import pytest
from scipy import sparse

import sparsefold as sf
from oracles import make_problem, residual_of
from sparsefold.engine.compiled.jit import compact_kernel, lean_kernel
from sparsefold.engine.designs import base as designs
from sparsefold.engine.designs import sketch
from sparsefold.engine.inner import newton
from sparsefold.engine.linalg import bits, cholesky, counts, moments, products, vectors
from sparsefold.engine.path import fitters, solver, working_set
from sparsefold.engine.path.objective import Objective, make_blocks
from sparsefold.families.base import Gaussian
from sparsefold.inputs.data import check_data
from sparsefold.models.glm import estimators as glm
from sparsefold.support.fast_paths import THRESHOLDS


def assert_same_path(first, second):
    np.testing.assert_allclose(first.alphas, second.alphas, rtol=1e-10)
    np.testing.assert_allclose(first.coefs, second.coefs, atol=1e-6 * np.abs(first.coefs).max())
    np.testing.assert_allclose(first.deviance, second.deviance, rtol=1e-6)


def count_calls(monkeypatch, owner, name):
    """Record the results of a function, to be sure that a fast path was really taken."""
    original, results = getattr(owner, name), []

    def recorded(*arguments):
        results.append(original(*arguments))
        return copy.copy(results[-1])

    monkeypatch.setattr(owner, name, recorded)
    return results


@pytest.mark.parametrize("dtype, error", [(np.float64, 1e-12), (np.float32, 1e-4)])
@pytest.mark.parametrize("size", [0, 1, 7, 8, 9, 16, 31, 32, 33, 100])
def test_vector_kernels_stay_within_their_arrays(size, dtype, error):
    rng = np.random.default_rng(size)
    rows, (weights, x), steps = (
        rng.normal(size=(9, size + 3)).astype(dtype),
        rng.normal(size=(2, size)),
        np.arange(7.0),
    )
    y, dots = np.zeros(size + 8), np.empty(7)
    vectors.add_rows(rows, 2, steps, np.zeros(7), weights, y[:size])
    vectors.add_scaled(2.0, x, y)
    vectors.add_weighted(3.0, weights, x, y)
    vectors.dot_rows(rows, 2, x, dots)
    expected = weights * (steps @ rows[2:, :size]) + 2 * x + 3 * weights * x
    np.testing.assert_allclose(y, np.pad(expected, (0, 8)), atol=error)
    np.testing.assert_allclose(dots, rows[2:, :size] @ x, atol=error)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 1), (300, 7), (65, 130)])
def test_thin_and_packed_products_equal_numpy(shape, order):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.random(shape) < 0.4, dtype=float, order=order)
    packed = bits.pack_columns(X)
    np.testing.assert_array_equal(packed, bits.pack_columns(X.astype(bool)))
    np.testing.assert_array_equal(counts.shared_counts(packed, packed), X.T @ X)
    for count in 1, 8, 11, 16:
        R = rng.normal(size=(len(X), count))
        np.testing.assert_allclose(products._by_kernel(X, R), X.T @ R, atol=1e-12)
        np.testing.assert_allclose(bits.packed_product(packed, R), X.T @ R, atol=1e-12)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 1), (300, 7), (65, 130)])
def test_moments_in_one_pass_equal_numpy(shape, order):
    rng = np.random.default_rng(0)
    X, weights = np.asarray(rng.normal(size=shape), order=order), rng.dirichlet(np.ones(shape[0]))
    mean, variance, projections = moments.dense_moments(X, weights)
    np.testing.assert_allclose(mean, weights @ X, atol=1e-12)
    np.testing.assert_allclose(variance, weights @ (X - mean) ** 2, atol=1e-12)
    np.testing.assert_allclose(projections, (X - mean).T @ moments.probes(weights), atol=1e-12)


@pytest.mark.parametrize("n", [1, 8, 63, 64, 513, 4096])
@pytest.mark.parametrize("widths", [(1, 513), (260, 9), (3, 1100)])
def test_shared_counts_equal_numpy_at_any_density(n, widths):
    rng = np.random.default_rng(n)
    X, Y = (rng.random((n, p)) < np.linspace(1, 0, p) for p in widths)
    table = counts.shared_counts(bits.pack_columns(X), bits.pack_columns(Y))
    np.testing.assert_array_equal(table, X.T.astype(float) @ Y)


@pytest.mark.parametrize("n", [3, 510, 513, 1100])
@pytest.mark.parametrize("count", [1, 8, 13, 20])
def test_sketched_pulls_are_within_their_bound(n, count):
    rng = np.random.default_rng(n)
    X, weights = rng.standard_cauchy((n, 21)), rng.dirichlet(np.ones(n))
    X[:, 0], X[:, 1] = np.arange(n) == n - 1, np.arange(n) % 2  # the largest entry and sum
    design = designs.DenseDesign(X, weights, True)
    objective = Objective(sf.penalties.Lasso(), np.arange(21), np.ones(21))
    scores = np.ascontiguousarray((X - weights @ X).T[:count] * weights)
    rough = sketch.Sketch(design, make_blocks(design, objective, 1.0, 1.0, 1.0)[0]).gradient(scores)
    exact = (X - weights @ X).T @ scores.T / design.scale[:, None]
    assert (np.abs(rough - exact) < sketch.sketch_error(weights, scores)).all()


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "lasso", "positive": True},
        {"penalty": "lasso", "standardize": False, "fit_intercept": False, "l1_ratio": 0.5},
        {"penalty": "group_lasso"},
        {"penalty": "sparse_group_lasso", "sample_weight": np.geomspace(0.01, 1, 61)},
        {"penalty": "composite_mcp", "alpha_min_ratio": 0.3},
    ],
)
def test_checks_on_the_sketch_equal_exact_ones(family, options, monkeypatch):
    X, y, groups = make_problem(family, n=61, p=400)
    options = {"family": family, **options}
    options["groups"] = None if options["penalty"] == "lasso" else groups
    monkeypatch.setitem(THRESHOLDS, "working_set", 0)
    monkeypatch.setattr(solver, "_LEAST_GROWTH", 1)
    exact = sf.fit_path(X, y, tol=1e-9, **options)
    monkeypatch.setattr(working_set, "_LEAST_SKETCHED", 0)
    checks = count_calls(monkeypatch, sketch.Sketch, "gradient")
    assert_same_path(exact, sf.fit_path(X, y, tol=1e-9, **options))
    assert checks


def test_a_column_that_the_sketch_rounds_below_alpha_still_enters(monkeypatch):
    X, y, _ = make_problem(n=61, p=400)
    sizes = np.abs(((X - X.mean(axis=0)) / X.std(axis=0)).T @ y) / 61
    monkeypatch.setitem(THRESHOLDS, "working_set", 0)
    monkeypatch.setattr(working_set, "_LEAST_SKETCHED", 0)
    plain_grow = solver.PathSolver._grow

    def without_forecast(self, alpha):
        self.entries *= len(checks) > 0
        return plain_grow(self, alpha)

    monkeypatch.setattr(solver.PathSolver, "_grow", without_forecast)
    original, checks = sketch.Sketch.gradient, []

    def understated(self, scores):
        checks.append(scores)
        return original(self, scores) * (1 - 1e-4)

    monkeypatch.setattr(sketch.Sketch, "gradient", understated)
    factors = (np.arange(400) != sizes.argmin()).astype(float)
    top = sf.fit_path(X, y, penalty_factor=factors, alphas=1).alphas
    checks.clear()
    path = sf.fit_path(X, y, penalty_factor=factors, alphas=top * (1 - 1e-6), tol=1e-9)
    assert checks and path.sparse_coefs.nnz == 2


@pytest.mark.parametrize("compile_", [lean_kernel, compact_kernel])
def test_short_indexing_means_what_numpy_does(compile_):
    def shift(cube, flags, i, start, stop):
        rows = cube[i, start:stop]
        for j in range(len(rows)):
            rows[j][-1] = rows[j, 0] + cube[-1, -2, 1:][0]
            flags[start:stop][j] = rows[j, -2]
        return rows.size + len(cube[i][:-1])

    compiled = compile_(shift)
    for start, stop in np.random.default_rng(0).integers(-7, 8, (100, 2)):
        ours, theirs = ((np.arange(60).reshape(3, 5, 4), np.zeros(5, bool)) for _ in range(2))
        assert compiled(*ours, 1, start, stop) == shift(*theirs, 1, start, stop)
        np.testing.assert_equal(ours, theirs)


def test_compiling_leaves_the_garbage_collector_as_it_was():
    before = gc.get_threshold()
    assert lean_kernel(lambda x: x + 1)(1) == 2
    assert gc.get_threshold() == before


@pytest.mark.parametrize("known", [0, 5, 16, 43])
def test_blocked_cholesky_equals_lapack(known):
    X = np.random.default_rng(0).normal(size=(90, 45))
    gram, factor = X.T @ X, np.full((48, 56), np.nan)
    for start, end in (0, known), (known, 45):
        factor[:end, start:end] = gram[:end, start:end]
        cholesky.cholesky_extend(factor, start, end, gram.diagonal().copy())
    np.testing.assert_allclose(np.triu(factor[:45, :45]), np.linalg.cholesky(gram).T, atol=1e-10)


@pytest.mark.parametrize("penalty", ["lasso", "group_lasso"])
def test_packed_and_sparse_designs_equal_the_dense_one(penalty, monkeypatch):
    X, y, groups = make_problem(n=300, p=900, binary=True)
    options = {"penalty": penalty, "groups": None if penalty == "lasso" else groups, "tol": 1e-9}
    dense = sf.fit_path(X + 2, y, **options)
    counted = count_calls(monkeypatch, designs, "shared_counts")
    assert_same_path(dense, sf.fit_path(X, y, **options))
    assert any(table.shape[1] == 900 for table in counted) or penalty != "lasso"
    assert_same_path(dense, sf.fit_path(sparse.csr_array(X), y, **options))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("penalty", ["group_lasso", "group_mcp"])
@pytest.mark.parametrize("n", [61, 256])
def test_groups_left_packed_equal_unpacked_ones(n, penalty, fit_intercept, monkeypatch):
    X, y, _ = make_problem(n=n, p=600, binary=True)
    X[:, 40], X[:, 41], X[:, 50] = X[:, 42], 1 - X[:, 42], 1  # twins, and a constant
    groups = (60 * np.linspace(0, 1, 600) ** 2).astype(int)
    groups[[0, 300]] = -1, -2  # singles, one of them in the middle of another group
    options = {"penalty": penalty, "groups": groups, "fit_intercept": fit_intercept}
    options["penalty_factor"] = (groups != 30).astype(float)
    unpacked = sf.fit_path(X, y, tol=1e-8, **options)
    monkeypatch.setattr(working_set, "_MOST_UNPACKED", 0)
    forms = count_calls(monkeypatch, working_set, "packed_form")
    packed = sf.fit_path(X, y, tol=1e-8, **options)
    assert forms and residual_of(packed, X, y, **options) < 1e-6
    if penalty == "group_lasso":
        assert_same_path(unpacked, packed)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("tol", [1e-4, 1e-9])
def test_sweeps_in_single_precision_keep_the_tolerance(family, tol, monkeypatch):
    X, y, groups = make_problem(family, n=60, p=400)
    options = {"penalty": "group_lasso", "groups": groups, "family": family}
    exact = sf.fit_path(X, y, tol=1e-10, **options)
    monkeypatch.setattr(working_set, "_CACHED", 0)
    forms = count_calls(monkeypatch, working_set.WorkingSet, "with_single_precision")
    rough = sf.fit_path(X, y, tol=tol, **options)
    assert any(len(form.single) for form in forms) == (tol == 1e-4)
    assert residual_of(rough, X, y, **options) < 1.01 * tol
    np.testing.assert_allclose(rough.deviance, exact.deviance, rtol=10 * tol)


def test_a_nonconvex_path_does_not_depend_on_where_batches_end(monkeypatch):
    X, y, groups = make_problem(n=100, p=1500)
    options = {"penalty": "group_mcp", "groups": groups, "alpha_min_ratio": 0.3, "tol": 1e-8}
    whole = sf.fit_path(X, y, **options)
    monkeypatch.setattr(fitters, "_CHECKS_PER_BATCH", 0)
    batches = count_calls(monkeypatch, fitters.LeastSquaresFitter, "fit")
    assert_same_path(whole, sf.fit_path(X, y, **options))
    assert len(batches) >= 90


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_growing_working_set_equals_the_whole_problem(family, monkeypatch):
    X, y, groups = make_problem(family, n=60, p=400)
    options = {"penalty": "sparse_group_lasso", "groups": groups, "family": family, "tol": 1e-9}
    whole = sf.fit_path(X, y, **options)
    monkeypatch.setitem(THRESHOLDS, "working_set", 0)
    monkeypatch.setattr(solver, "_LEAST_GROWTH", 1)
    assert_same_path(whole, sf.fit_path(X, y, **options))


def test_gram_form_equals_column_form():
    X, y, _ = make_problem(n=40, p=100)
    options = {"alpha_min_ratio": 0.05, "tol": 1e-9}
    columns = sf.fit_path(X, y, sample_weight=np.full(40, 3), **options)
    assert_same_path(columns, sf.fit_path(np.tile(X, (3, 1)), np.tile(y, 3), **options))


@pytest.mark.parametrize("penalty", ["lasso", "group_lasso", "sparse_group_lasso"])
def test_newton_steps_equal_plain_sweeps(penalty, monkeypatch):
    X, y, groups = make_problem(correlation=0.8)
    options = {"penalty": penalty, "groups": None if penalty == "lasso" else groups, "tol": 1e-8}
    with_newton = sf.fit_path(X, y, **options)
    monkeypatch.setattr(newton, "_MOST_COLUMNS", 0)
    assert_same_path(with_newton, sf.fit_path(X, y, **options))


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_stepping_a_batch_together_equals_one_fit_at_a_time(family, monkeypatch):
    X, y, _ = make_problem(family, n=8000, p=130)
    batches = count_calls(monkeypatch, fitters.NewtonFitter, "_solve_together")
    together = sf.fit_path(X, y, family=family, alphas=40, tol=1e-7)
    assert sum(map(len, batches)) >= 16
    monkeypatch.setattr(fitters.NewtonFitter, "_solve_together", lambda *_: [])
    assert_same_path(together, sf.fit_path(X, y, family=family, alphas=40, tol=1e-7))


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("outlier", [0, 1e9])
def test_a_downdated_gram_matrix_equals_the_direct_one(centred, outlier, monkeypatch):
    X, y, _ = make_problem(n=200, p=12)
    X[0, 0] += outlier
    weights, train, every = np.linspace(1, 3, 200), np.arange(20, 200), np.arange(12)
    data = check_data(X, y, Gaussian(), sample_weight=weights)
    designs.make_design(data, centred).gram(every, every)
    attempts = count_calls(monkeypatch, designs.DenseDesign, "_downdated_gram")
    gram = designs.make_design(data.take(train), centred).gram(every, every)
    shares = weights[train] / weights[train].sum()
    Z = X[train] - centred * (shares @ X[train])
    np.testing.assert_allclose(gram, Z.T * shares @ Z, atol=1e-12)
    assert (attempts[0] is None) == bool(outlier)


@pytest.mark.parametrize("penalty", ["lasso", "group_lasso", "group_mcp", "sparse_group_lasso"])
def test_nearly_collinear_spectra_are_solved(penalty):
    X, y = (part.to_numpy(float) for part in sf.datasets.load_meats())
    options = {"penalty": penalty, "groups": None if penalty == "lasso" else np.arange(100) // 5}
    assert residual_of(sf.fit_path(X, y, **options), X, y, **options) < 1e-3


@pytest.mark.parametrize("seed", range(4))
def test_unshrunk_groups_wider_than_the_data_stay_finite(seed):
    X, y, _ = make_problem(n=40, p=120, seed=seed, correlation=0.05, binary=True)
    options = {"penalty": "group_mcp", "groups": np.arange(120) // 15}
    assert residual_of(sf.fit_path(X, y, alpha_min_ratio=1e-3, **options), X, y, **options) < 1e-3


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_folds_that_wait_whole_equal_those_that_resume(family, monkeypatch):
    X, _, _ = make_problem(n=40, p=60)
    signal = X[:, :3].sum(axis=1) / 5
    y = signal if family == "gaussian" else np.exp(signal)
    model = sf.SparseRegressor(family=family, alphas=20, cv=3, tol=1e-8)
    waiting = model.fit(X, y).tuning_
    monkeypatch.setattr(glm, "_MOST_WAITING", 0)
    assert len(waiting) > 20
    np.testing.assert_allclose(model.fit(X, y).tuning_[:30], waiting[:30], rtol=1e-5)


def test_a_group_is_orthonormalized_even_if_the_fast_svd_fails(monkeypatch):
    X, y, _ = make_problem(n=30, p=600, binary=True)
    options = {"penalty": "group_lasso", "groups": np.arange(600) // 590, "alphas": 5, "tol": 1e-9}
    expected = sf.fit_path(X, y, **options)

    def fail(*arguments, **keywords):
        raise np.linalg.LinAlgError("SVD did not converge")

    monkeypatch.setattr(np.linalg, "svd", fail)
    assert_same_path(expected, sf.fit_path(X, y, **options))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(60, 150), (300, 20)])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("penalty", ["lasso", "group_lasso"])
def test_folds_that_share_the_matrix_equal_copied_ones(penalty, family, shape, order, monkeypatch):
    X, y, groups = make_problem(family, n=shape[0], p=shape[1])
    X = np.asarray(X, order=order)
    X[:, 7], X[0, 7] = 0.1, 1e9  # constant in the fold that holds out the first row
    X[:, 8] += 1e6
    model = sf.SparseRegressor(penalty=penalty, family=family, alphas=15, cv=4, tol=1e-9)
    model.set_params(groups=None if penalty == "lasso" else groups, alpha_min_ratio=0.1)
    given = {"sample_weight": np.arange(len(y)) % 5 / 2 + (y == y[0]), "offset": np.sin(X[:, 1])}
    copied = model.fit(X, y, **given).tuning_
    monkeypatch.setattr(designs, "_MOST_COPIED", 0)
    shared = count_calls(monkeypatch, designs.DenseRows, "_product")
    np.testing.assert_allclose(model.fit(X, y, **given).tuning_, copied, rtol=1e-6)
    assert shared
