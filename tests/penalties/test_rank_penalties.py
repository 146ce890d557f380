"""OSCAR and HORSES against a conic solver that is given their sums over pairs."""

from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import lars_path

import sparsefold as sf
from oracles import FAMILIES, make_problem
from sparsefold.penalties import HORSES, OSCAR
from sparsefold.support.fast_paths import thresholds

pytestmark = pytest.mark.parametrize("kind", [OSCAR, HORSES])


def pairwise(kind, b, mix):
    i, j = np.triu_indices(b.shape[0], 1)
    if kind is OSCAR:
        pairs = 2 * cp.sum(cp.maximum(cp.abs(b[i]), cp.abs(b[j])))
    else:
        pairs = cp.norm1(b[i] - b[j])
    return mix * cp.norm1(b) + (1 - mix) * pairs / (b.shape[0] - 1)


def solve(objective, constraints=()):
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    return problem.solve(cp.CLARABEL), problem.status


def assert_optimal(kind, mix, X, y, fits, family="gaussian", **options):
    path = sf.fit_path(X, y, penalty=kind(mix=mix), family=family, **options)
    X = X.toarray() if sparse.issparse(X) else X
    weights = options.get("sample_weight", np.ones(len(y)))
    weights, ratio = weights / weights.sum(), options.get("l1_ratio", 1)
    centre = weights @ X
    scale = np.sqrt(weights @ (X - centre) ** 2) if options.get("standardize", True) else 1
    penalized = np.flatnonzero(options.get("penalty_factor", np.ones(X.shape[1])))
    b, intercept = cp.Variable(X.shape[1]), cp.Variable()
    eta = (X - centre) / scale @ b + intercept
    loss = {
        "gaussian": cp.square(y - eta) / 2,
        "binomial": cp.logistic(eta) - cp.multiply(y, eta),
        "poisson": cp.exp(eta) - cp.multiply(y, eta),
    }[family]
    penalty = ratio * pairwise(kind, b[penalized], mix)
    penalty += (1 - ratio) * cp.sum_squares(b[penalized]) / 2
    for i in fits:
        objective = weights @ loss + path.alphas[i] * penalty
        best, status = solve(objective, [b >= 0] * options.get("positive", False))
        b.value, intercept.value = (
            path.coefs[i] * scale,
            path.intercepts[i] + centre @ path.coefs[i],
        )
        assert objective.value <= best + 1e-7
        # The conic solver sometimes stops short, and says so. Then ours may be the lower.
        assert objective.value >= best - (1e-7 if status == cp.OPTIMAL else 1e-4)
    return path


@pytest.mark.parametrize("mix", [0.05, 0.6])
def test_value_and_prox_match_the_sum_over_pairs(kind, mix):
    rng, b = np.random.default_rng(0), cp.Variable(7)
    for digits in 0, 0, 1, 8:
        point = (2 * rng.normal(size=7)).round(digits)
        assert kind(mix=mix)(point) == pytest.approx(pairwise(kind, cp.Constant(point), mix).value)
        objective = cp.sum_squares(b - point) / 2 + 0.9 * pairwise(kind, b, mix)
        best, _ = solve(objective)
        b.value = kind(mix=mix).threshold(point, 0.9)
        assert objective.value == pytest.approx(best, abs=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("n", "p", "mix"), [(80, 12, 0.2), (14, 30, 0.7)])
def test_paths_match_the_conic_solver(kind, family, n, p, mix):
    X, y, _ = make_problem(family, n, p, correlation=0.7)
    path = assert_optimal(kind, mix, X, y, [0, 10, -1], family, alphas=30)
    assert not path.coefs[0].any() and path.coefs[1].any()


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize(
    "options",
    [
        {"positive": True},
        {"l1_ratio": 0.4, "sample_weight": np.arange(40.0) % 3},
        {"standardize": False, "penalty_factor": np.r_[0, 0, np.ones(10)]},
        {"positive": True, "penalty_factor": np.r_[0, 0, np.ones(10)]},
    ],
    ids=lambda options: "+".join(options),
)
def test_options_match_the_conic_solver(kind, family, options):
    X, y, _ = make_problem(family, 40, 12, seed=1)
    assert_optimal(kind, 0.2, X, y, [1, 5, -1], family, alphas=20, **options)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_sparse_input_with_twins(kind, family):
    X, y, _ = make_problem(family, 20, 24, binary=True)
    X = np.c_[X, X[:, :2], 1 - X[:, 2]]
    path = assert_optimal(kind, 0.5, sparse.csc_array(X), y, [8, -1], family, alphas=20)
    assert_allclose(path.coefs[:, :2], path.coefs[:, 24:26])


@pytest.mark.parametrize("mix", [0.05, 0.95])
def test_nearly_collinear_spectra_meet_the_tolerance(kind, mix):
    rng = np.random.default_rng(0)
    peaks = np.exp(-((np.subtract.outer(np.linspace(0, 1, 12), np.linspace(0, 1, 40)) / 0.2) ** 2))
    amounts = rng.normal(size=(60, 12))
    X = 20 * rng.normal(size=(60, 1)) + amounts @ peaks + 1e-4 * rng.normal(size=(60, 40))
    assert np.corrcoef(X.T).min() > 0.96
    y = amounts[:, 4] + 0.1 * rng.normal(size=60)
    path = assert_optimal(kind, mix, X, y, [50, -1], alpha_min_ratio=1e-5)
    assert path.kkt.max() <= 1e-4 and path.alphas[-1] < 2e-5 * path.alphas[0]


def test_hundreds_of_clusters_give_a_fixed_point_of_the_prox(kind):
    X, y, _ = make_problem(n=400, p=200)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    path = sf.fit_path(X, y, penalty=kind(mix=0.9), alphas=10, tol=1e-8)
    assert len(np.unique(path.coefs[-1])) > 150
    for alpha, coef in zip(path.alphas, path.coefs, strict=True):
        moved = kind(mix=0.9).threshold(coef + X.T @ (y - X @ coef) / 400, alpha)
        assert_allclose(moved, coef, atol=1e-7 * alpha)


def test_degrees_of_freedom_are_the_divergence_of_the_fit(kind):
    X, y, _ = make_problem(n=15, p=20, correlation=0.8)
    fit = partial(sf.fit_path, X, penalty=kind(mix=0.2), alphas=[0.4, 0.1], tol=1e-9)
    path = fit(y)
    slopes = [
        (fit(y + 1e-4 * unit).predict(X) - path.predict(X))[i] for i, unit in enumerate(np.eye(15))
    ]
    assert_allclose(path.df, 1e4 * np.sum(slopes, axis=0), atol=1e-3)
    assert (path.df < np.count_nonzero(path.coefs, axis=1)).any()


def test_all_lasso_is_the_lasso(kind):
    X, y, _ = make_problem(n=30, p=50)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    alphas, _, coefs = lars_path(X, y, method="lasso", max_iter=30)
    path = sf.fit_path(X, y, penalty=kind(mix=1), alphas=alphas, tol=1e-9)
    assert_allclose(path.coefs, coefs.T, atol=1e-7)


def test_tuned_fits_do_not_depend_on_units_or_constant_columns(kind):
    X, y, _ = make_problem()
    model = sf.SparseRegressor(penalty=kind.name, cv=3, alphas=20)
    expected = model.fit(X, y).predict(X)
    other = np.c_[X * np.resize([1e-8, 1e8], 24), np.ones(80)]
    assert_allclose(1e8 * model.fit(other, 1e-8 * y).predict(other), expected, rtol=1e-7)


def test_bad_settings_are_refused(kind):
    X, y, groups = make_problem()
    with pytest.raises(ValueError, match="mix"):
        sf.fit_path(X, y, penalty=kind(mix=0))
    with pytest.raises(ValueError, match="ignores groups"):
        sf.fit_path(X, y, penalty=kind(), groups=groups)
    with pytest.raises(ValueError, match="penalty_factor"):
        sf.fit_path(X, y, penalty=kind(), penalty_factor=np.arange(24))


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("mix", [0.05, 0.5])
def test_the_grid_starts_where_the_first_column_enters(kind, mix, positive):
    for seed in range(3):
        X, y, _ = make_problem(n=40, p=10, seed=seed, correlation=0.1)
        X = (X - X.mean(axis=0)) / X.std(axis=0)
        b = cp.Variable(10, nonneg=positive)
        # The largest alpha is the dual norm of the gradient at zero.
        least, _ = solve(-(y @ X / 40) @ b, [pairwise(kind, b, mix) <= 1])
        path = sf.fit_path(X, y, penalty=kind(mix=mix), positive=positive, alphas=3)
        assert path.alphas[0] == pytest.approx(-least, rel=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize(
    "options",
    [{}, {"positive": True}, {"l1_ratio": 0.6}, {"penalty_factor": np.r_[0, 0, np.ones(43)]}],
    ids=list,
)
def test_a_working_set_of_coordinates_matches_the_conic_solver(kind, family, options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 45)) + 0.5 * rng.normal(size=(30, 1))
    y = X[:, 2:6].sum(axis=1) + rng.normal(size=30)
    y = y if family == "gaussian" else 1.0 * (y > 0)
    with thresholds(rank_working_set=0) as taken:
        assert_optimal(kind, 0.6, X, y, [5, 20, 45], family, **options)
    assert "rank_working_set" in taken


def gradient_of(family, X, y, coef, intercept):
    """Return the gradient of the mean log likelihood, with a column for each output."""
    eta = X @ coef + intercept
    if family == "cox":
        at_risk = (y["time"][:, None] <= y["time"]) * np.exp(eta[:, 0])
        expected = y["event"] @ (at_risk / at_risk.sum(axis=1, keepdims=True))
        return X.T @ (y["event"] - expected)[:, None] / len(X)
    errors = np.eye(3)[y] - softmax(eta, axis=1) if family == "multinomial" else y - eta
    return X.T @ errors / len(X)


@pytest.mark.parametrize("shape", [(60, 12), (30, 70)])
@pytest.mark.parametrize("least", [0, np.inf])
@pytest.mark.parametrize("family", ["cox", "multinomial", "responses"])
def test_the_new_families_give_a_fixed_point_of_the_prox(kind, family, least, shape):
    rng, n = np.random.default_rng(0), shape[0]
    X = rng.normal(size=shape) + 0.5 * rng.normal(size=(n, 1))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    signal = X[:, :3] + rng.normal(size=(n, 3))
    times = rng.exponential(np.exp(-signal[:, 0])), rng.random(n) < 0.8
    y = {
        "cox": np.rec.fromarrays(times, names=["time", "event"]),
        "multinomial": signal.argmax(axis=1),
        "responses": signal / signal.std(axis=0),
    }[family]
    models = {"cox": sf.SparseCox, "multinomial": sf.SparseClassifier}
    model = models.get(family, sf.SparseRegressor)
    with thresholds(rank_working_set=least):
        fitted = model(penalty=kind(), alpha=0.05, tol=1e-9).fit(X, y)
    coef = np.atleast_2d(fitted.coef_).T
    moved = coef + gradient_of(family, X, y, coef, getattr(fitted, "intercept_", 0))
    assert coef.any()
    assert_allclose(kind().threshold(moved.ravel(), 0.05), coef.ravel(), atol=1e-7)
