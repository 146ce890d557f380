"""Each fast path gives the result of the plain route. CI also runs these for a generic CPU."""

import numpy as np
import pytest
from scipy import sparse

import sparsefold as sf
from oracles import make_problem, residual_of
from sparsefold.engine.designs import sketch
from sparsefold.engine.designs.dense import DenseDesign
from sparsefold.engine.designs.sources import DenseSource
from sparsefold.engine.path.objective import Objective, Units, make_blocks
from sparsefold.engine.path.working_set import WorkingSet, check_gradients
from sparsefold.support.fast_paths import thresholds


def by_both_routes(fast_path, compute, **others):
    """Return the results with a fast path off and on, having seen that the routes differed."""
    with thresholds(**{fast_path: np.inf}, **others) as plain_route:
        plain = compute()
    with thresholds(**{fast_path: 0}, **others) as fast_route:
        fast = compute()
    assert fast_path in fast_route - plain_route
    return plain, fast


def path_of(X, y, **options):
    return lambda: sf.fit_path(X, y, **options)


def assert_same_path(first, second):
    np.testing.assert_allclose(first.alphas, second.alphas, rtol=1e-10)
    np.testing.assert_allclose(first.coefs, second.coefs, atol=1e-6 * np.abs(first.coefs).max())
    np.testing.assert_allclose(first.deviance, second.deviance, rtol=1e-6)


@pytest.mark.parametrize("n", [3, 510, 513, 1100])
@pytest.mark.parametrize("count", [1, 8, 13, 20])
def test_sketched_gradients_are_within_their_bound(n, count):
    rng = np.random.default_rng(n)
    X, weights = rng.standard_cauchy((n, 21)), rng.dirichlet(np.ones(n))
    X[:, 0], X[:, 1] = np.arange(n) == n - 1, np.arange(n) % 2  # the largest entry and sum
    design = DenseDesign(X, weights, True)
    objective = Objective(sf.penalties.Lasso(), np.arange(21), np.ones(21))
    scores = np.ascontiguousarray((X - weights @ X).T[:count] * weights)
    rounded = sketch.Sketch(design, make_blocks(design, objective, Units())[0]).gradient(scores)
    exact = (X - weights @ X).T @ scores.T / design.scale[:, None]
    assert (np.abs(rounded - exact) < sketch.sketch_error(weights, scores)).all()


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
def test_checks_on_the_sketch_equal_exact_ones(family, options):
    X, y, groups = make_problem(family, n=61, p=400)
    options = {"family": family, **options}
    options["groups"] = None if options["penalty"] == "lasso" else groups
    fit = path_of(X, y, tol=1e-9, **options)
    assert_same_path(*by_both_routes("sketch", fit, working_set=0))


def test_no_column_passes_a_sketched_check_that_it_should_fail():
    X, y, _ = make_problem(n=61, p=400)
    design, scores = DenseDesign(X, np.full(61, 1 / 61), True), (y - y.mean())[None] / 61
    working = WorkingSet(
        design, Objective(sf.penalties.Lasso(), np.arange(400), np.ones(400)), Units()
    )
    top = np.ones(1)
    exact, (rounded, tested) = by_both_routes(
        "sketch", lambda: check_gradients(working, scores, top)
    )
    assert exact[1] == top and (np.abs(rounded) < np.abs(exact[0])).any()
    assert (np.abs(rounded) + (top - tested) >= np.abs(exact[0])).all()


@pytest.mark.parametrize("fast_path", ["packed_design", "counted_gram", "counted_check"])
@pytest.mark.parametrize("penalty", ["lasso", "group_lasso"])
def test_packed_and_sparse_designs_equal_the_dense_one(penalty, fast_path):
    X, y, groups = make_problem(n=300, p=900, binary=True)
    options = {"penalty": penalty, "groups": None if penalty == "lasso" else groups, "tol": 1e-9}
    plain, fast = by_both_routes(fast_path, path_of(X, y, **options))
    assert_same_path(plain, fast)
    assert_same_path(plain, sf.fit_path(sparse.csr_array(X), y, **options))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("penalty", ["group_lasso", "group_mcp"])
@pytest.mark.parametrize("n", [61, 256])
def test_groups_left_packed_equal_unpacked_ones(n, penalty, fit_intercept):
    X, y, _ = make_problem(n=n, p=600, binary=True)
    X[:, 40], X[:, 41], X[:, 50] = X[:, 42], 1 - X[:, 42], 1  # twins, and a constant
    groups = (60 * np.linspace(0, 1, 600) ** 2).astype(int)
    groups[[0, 300]] = -1, -2  # singles, one of them in the middle of another group
    options = {"penalty": penalty, "groups": groups, "fit_intercept": fit_intercept}
    options["penalty_factor"] = (groups != 30).astype(float)
    unpacked, packed = by_both_routes("packed_groups", path_of(X, y, tol=1e-8, **options))
    assert residual_of(packed, X, y, **options) < 1e-6
    if penalty == "group_lasso":
        assert_same_path(unpacked, packed)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("tol", [1e-4, 1e-9])
def test_sweeps_in_single_precision_keep_the_tolerance(family, tol):
    X, y, groups = make_problem(family, n=60, p=400)
    options = {"penalty": "group_lasso", "groups": groups, "family": family}
    exact = sf.fit_path(X, y, tol=1e-10, **options)
    with thresholds(single_precision_sweeps=0) as route:
        rounded = sf.fit_path(X, y, tol=tol, **options)
    assert ("single_precision_sweeps" in route) == (tol == 1e-4)
    assert residual_of(rounded, X, y, **options) < 1.01 * tol
    np.testing.assert_allclose(rounded.deviance, exact.deviance, rtol=10 * tol)


@pytest.mark.parametrize("fast_path", ["joint_steps", "single_precision_gram"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_shortcuts_of_tall_newton_steps_equal_plain_ones(family, fast_path):
    X, y, _ = make_problem(family, n=2000, p=40)
    path = path_of(X, y, family=family, alphas=40, tol=1e-7)
    assert_same_path(*by_both_routes(fast_path, path, compiled_newton=np.inf))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("strength", [5, 12])
def test_joint_steps_survive_rare_strong_flags(strength, seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.random((4000, 12)) < 5e-4, rng.normal(size=(4000, 20))]
    y = rng.poisson(np.exp(strength * X[:, :12].any(axis=1) + X[:, 12] / 2))
    fit = path_of(X, y, family="poisson")
    for path in (fit(), *by_both_routes("joint_steps", fit, compiled_newton=np.inf)):
        assert residual_of(path, X, y, family="poisson") <= 1.001e-4


def test_a_nonconvex_path_does_not_depend_on_where_batches_end():
    X, y, groups = make_problem(n=100, p=1500)
    options = {"penalty": "group_mcp", "groups": groups, "alpha_min_ratio": 0.3, "tol": 1e-8}
    assert_same_path(*by_both_routes("working_set", path_of(X, y, **options)))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_growing_working_set_equals_the_whole_problem(family):
    X, y, groups = make_problem(family, n=60, p=400)
    options = {"penalty": "sparse_group_lasso", "groups": groups, "family": family, "tol": 1e-9}
    assert_same_path(*by_both_routes("working_set", path_of(X, y, **options)))


def test_gram_form_equals_column_form():
    X, y, _ = make_problem(n=40, p=100)
    options = {"alpha_min_ratio": 0.05, "tol": 1e-9}
    columns = sf.fit_path(X, y, sample_weight=np.full(40, 3), weight_type="counts", **options)
    assert_same_path(columns, sf.fit_path(np.tile(X, (3, 1)), np.tile(y, 3), **options))


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("outlier", [0, 1e9])
@pytest.mark.parametrize("kept_share", [0, 0.25])
def test_a_downdated_gram_matrix_equals_the_direct_one(centred, outlier, kept_share):
    X, _, _ = make_problem(n=200, p=12)
    X[20, 0] += outlier
    weights, every, source = np.linspace(1, 3, 200), np.arange(12), DenseSource(X)
    source.design(weights, centred).keep_gram()
    kept = weights * np.r_[np.full(20, kept_share), 0, np.ones(179)]
    train = np.flatnonzero(kept)
    with thresholds() as route:
        gram = source.take(train).design(kept[train], centred).gram(every, every)
    shares = kept[train] / kept.sum()
    Z = X[train] - centred * (shares @ X[train])
    np.testing.assert_allclose(gram, Z.T * shares @ Z, atol=1e-12)
    assert ("downdated_gram" in route) == (not outlier)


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
def test_folds_that_wait_whole_equal_those_that_resume(family):
    X, _, _ = make_problem(n=40, p=60)
    signal = X[:, :3].sum(axis=1) / 5
    y = signal if family == "gaussian" else np.exp(signal)
    model = sf.SparseRegressor(family=family, alphas=20, cv=3, tol=1e-8)
    waiting, resumed = by_both_routes("checkpoints", lambda: model.fit(X, y).tuning_)
    assert len(waiting) > 20
    np.testing.assert_allclose(resumed[:30], waiting[:30], rtol=1e-5)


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
def test_folds_that_share_the_matrix_equal_copied_ones(penalty, family, shape, order):
    X, y, groups = make_problem(family, n=shape[0], p=shape[1])
    X = np.asarray(X, order=order)
    X[:, 7], X[0, 7] = 0.1, 1e9  # constant in the fold that holds out the first row
    X[:, 8] += 1e6
    model = sf.SparseRegressor(penalty=penalty, family=family, alphas=15, cv=4, tol=1e-9)
    model.set_params(groups=None if penalty == "lasso" else groups, alpha_min_ratio=0.1)
    given = {"sample_weight": np.arange(len(y)) % 5 / 2 + (y == y[0]), "offset": np.sin(X[:, 1])}
    copied, shared = by_both_routes("shared_rows", lambda: model.fit(X, y, **given).tuning_)
    np.testing.assert_allclose(shared, copied, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:The chosen fit is the path's last")
def test_a_saturated_fold_stays_where_it_stopped_by_either_route():
    X, _, _ = make_problem(n=60, p=150)
    y = (X[:, 0] > np.median(X[:, 0])) ^ (np.arange(60) == 0)
    model = sf.SparseClassifier(cv=4, alphas=20, scoring="accuracy", tol=1e-8)
    waiting, resumed = by_both_routes("checkpoints", lambda: model.fit(X, y).tuning_)
    assert len(waiting) > 20
    np.testing.assert_allclose(resumed, waiting, rtol=1e-5)
