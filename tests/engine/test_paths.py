"""Paths against the optimality conditions, a conic solver, closed forms and invariants."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import enet_path
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_squared_error

import sparsefold as sf
from oracles import (
    FAMILIES,
    MEANS,
    ORTHONORMAL,
    PENALTIES,
    SCALAR,
    assert_close,
    groups_for,
    make_problem,
    ordinary_fit,
    residual_of,
    score_path,
)
from sparsefold import penalties

each_penalty = pytest.mark.parametrize("penalty", PENALTIES)
each_family = pytest.mark.parametrize("family", FAMILIES)
FORMS = {
    "dense": lambda X: X,
    "by column": np.asfortranarray,
    "sparse": sparse.csr_array,
    "frame": pd.DataFrame,
}


def assert_optimal(X, y, bound, *, form=FORMS["dense"], solving=None, **options):
    path = sf.fit_path(form(X), y, **options, **(solving or {}))
    assert residual_of(path, X, y, **options) < bound
    return path


def random_options(rng, penalty, groups, n):
    """Draw a combination of the options that change the objective."""
    p, owner = len(groups), np.arange(len(groups)) if penalty in SCALAR else groups
    factors = rng.uniform(0.3, 3, p)[owner]
    factors[rng.choice(p, 3, replace=False)] = 0, 0, np.inf
    choices = {
        "sample_weight": rng.uniform(0.2, 3, n) * (rng.random(n) > 0.1),
        "offset": rng.normal(0.2, 0.4, n),
        "penalty_factor": factors,
        "l1_ratio": rng.uniform(0.2, 0.95),
        "fit_intercept": False,
        "standardize": False,
        "positive": True,
    }
    options = {name: value for name, value in choices.items() if rng.random() < 0.45}
    if penalty in ORTHONORMAL and "standardize" not in options:
        options.pop("positive", None)
    return {"penalty": penalty, "groups": groups_for(penalty, groups), **options}


@each_penalty
@each_family
@pytest.mark.parametrize("n, p", [(100, 24), (50, 120)])
def test_the_default_path_is_optimal(penalty, family, n, p):
    X, y, groups = make_problem(family, n, p)
    options = {"penalty": penalty, "family": family, "groups": groups_for(penalty, groups)}
    path = assert_optimal(X, y, 1e-3, **options)
    assert path.kkt.max() <= 1e-4
    assert len(path.alphas) == 100 or (family == "binomial" and "saturated" in path.stop_reason)
    assert_allclose(np.diff(np.log(path.alphas)), np.log(1e-4 if n > p else 0.05) / 99)
    assert not path.coefs[0].any() and path.coefs[1].any()
    assert_optimal(X, y, 1e-6, solving={"tol": 1e-8}, **options)


@each_penalty
@each_family
@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_options_and_input_is_optimal(penalty, family, seed):
    rng = np.random.default_rng([seed, PENALTIES.index(penalty), FAMILIES.index(family)])
    n, p = [(90, 16), (50, 70)][seed % 2]
    X, y, groups = make_problem(family, n, p, rng, rng.uniform(0, 0.8), binary=seed >= 2)
    options = {"family": family, **random_options(rng, penalty, groups, n)}
    form, solving = FORMS[rng.choice(list(FORMS))], {"alphas": 25, "tol": 1e-8}
    path = assert_optimal(X, y, 1e-6, form=form, solving=solving, **options)
    assert path.coefs.min() >= 0 or "positive" not in options
    assert not path.coefs[0, options.get("penalty_factor", np.ones(p)) > 0].any()


@each_penalty
@pytest.mark.parametrize("kind", ["wide", "wide bits", "wide sparse", "square", "tall"])
def test_large_problems_are_optimal(penalty, kind):
    number = PENALTIES.index(penalty) + len(kind)
    rng, family = np.random.default_rng(number), FAMILIES[number % 3]
    n, p = {"tall": (5000, 24), "square": (420, 250)}.get(kind, (90, 1200))
    X, y, groups = make_problem(family, n, p, rng, binary=kind == "wide bits")
    if kind == "wide sparse":
        X[:, 4:] *= rng.random((n, p - 4)) < 0.15
    options = random_options(rng, penalty, groups, n)
    form = FORMS["sparse" if kind == "wide sparse" else "dense"]
    solving = {"alphas": 30, "alpha_min_ratio": 0.1} if kind == "square" else {"alphas": 40}
    assert_optimal(X, y, 1e-3, form=form, solving=solving, family=family, **options)


@each_penalty
def test_strongly_correlated_columns_are_solved(penalty):
    X, y, groups = make_problem(n=60, p=30, correlation=0.999)
    assert_optimal(X, y, 1e-3, penalty=penalty, groups=groups_for(penalty, groups))


def conic_minimum(X, y, groups, alpha, penalty, family, w, offset, l1_ratio):
    Z = (X - w @ X) / np.sqrt(np.diag(np.cov(X.T, aweights=w, ddof=0)))
    b, intercept = cp.Variable(X.shape[1]), cp.Variable()
    eta = Z @ b + intercept + offset
    loss = {
        "gaussian": cp.square(y - eta) / 2,
        "binomial": cp.logistic(eta) - cp.multiply(y, eta),
        "poisson": cp.exp(eta) - cp.multiply(y, eta) + y * np.log(np.maximum(y, 1)) - y,
    }[family]
    blocks = [groups == label for label in np.unique(groups)]
    parts = [b[block] for block in blocks]
    if penalty == "group_lasso":
        parts = [np.sqrt(w)[:, None] * Z[:, block] @ b[block] for block in blocks]
    norms = sum(np.sqrt(k.sum()) * cp.norm(part) for k, part in zip(blocks, parts, strict=True))
    mix = {"lasso": 1, "group_lasso": 0, "sparse_group_lasso": 0.5}[penalty]
    sparsity = mix * cp.norm1(b) + (1 - mix) * norms
    ridge = sum(map(cp.sum_squares, parts)) / 2
    objective = w @ loss + alpha * (l1_ratio * sparsity + (1 - l1_ratio) * ridge)
    return cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")


@each_family
@pytest.mark.parametrize("penalty", ["lasso", "group_lasso", "sparse_group_lasso"])
@pytest.mark.parametrize("n, p, l1_ratio", [(50, 12, 0.6), (30, 40, 1.0)])
def test_convex_fits_reach_the_conic_minimum(penalty, family, n, p, l1_ratio):
    X, y, groups = make_problem(family, n, p, seed=3)
    rng = np.random.default_rng(0)
    w, offset = rng.dirichlet(np.full(n, 5)), rng.normal(0, 0.3, n)
    options = {"penalty": penalty, "family": family, "groups": groups_for(penalty, groups)}
    options |= {"sample_weight": w, "offset": offset, "l1_ratio": l1_ratio}
    path = sf.fit_path(X, y, alphas=3, alpha_min_ratio=0.1, **options)
    ours, _ = score_path(X, y, path.alphas, path.coefs, path.intercepts, **options)
    best = conic_minimum(X, y, groups, path.alphas[-1], penalty, family, w, offset, l1_ratio)
    assert ours[-1] == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.4])
def test_the_elastic_net_matches_scikit_learn(l1_ratio):
    X, y, _ = make_problem()
    path = sf.fit_path(X, y, l1_ratio=l1_ratio, standardize=False, alphas=20, tol=1e-8)
    centred = X - X.mean(axis=0), y - y.mean()
    _, coefs, _ = enet_path(*centred, l1_ratio=l1_ratio, alphas=path.alphas, tol=1e-13)
    assert_close(path.coefs, coefs.T)


def tight_path(X, y, **options):
    return sf.fit_path(X, y, **{"alphas": 15, "alpha_min_ratio": 0.02, "tol": 1e-9, **options})


@each_family
@pytest.mark.parametrize(
    "penalty, width, simpler",
    [
        ("group_lasso", 1, "lasso"),
        ("group_mcp", 1, "mcp"),
        (penalties.GroupSCAD(gamma=3.7), 1, "scad"),
        ("sparse_group_lasso", 1, "lasso"),
        (penalties.MCP(gamma=1e9), 1, "lasso"),
        (penalties.SCAD(gamma=1e9), 1, "lasso"),
        (penalties.GroupMCP(gamma=1e9), 3, "group_lasso"),
        (penalties.GroupSCAD(gamma=1e9), 3, "group_lasso"),
        (penalties.CompositeMCP(gamma=1e9), 3, "lasso"),
        (penalties.GroupExponential(tau=1e-9), 3, "lasso"),
        (penalties.SparseGroupLasso(mix=1), 3, "lasso"),
        (penalties.SparseGroupLasso(mix=0), 3, penalties.GroupLasso(orthonormalize=False)),
    ],
    ids=str,
)
def test_a_penalty_reduces_to_a_simpler_one(penalty, width, simpler, family):
    X, y, _ = make_problem(family, 200, 9, correlation=0.1)
    first, second = (
        tight_path(X, y, penalty=one, family=family, groups=groups_for(one, np.arange(9) // width))
        for one in (penalty, simpler)
    )
    assert_allclose(first.alphas, second.alphas, rtol=1e-7)
    assert_close(first.coefs, second.coefs)


@each_penalty
@each_family
def test_a_vanishing_alpha_gives_the_ordinary_fit(penalty, family):
    X, y, groups = make_problem(family, 150, 8)
    groups = groups_for(penalty, groups)
    path = sf.fit_path(X, y, penalty=penalty, family=family, groups=groups, alphas=[1e-8])
    assert_close(np.append(path.intercepts, path.coefs), ordinary_fit(X, y, family), 1e-5)
    assert path.df == pytest.approx([9], abs=1e-4)


@each_family
@pytest.mark.parametrize("penalty", ORTHONORMAL)
def test_recoding_a_group_changes_no_prediction(penalty, family):
    X, y, groups = make_problem(family, 150, 12)
    recoded = X @ (np.random.default_rng(1).normal(size=(12, 12)) * (groups == groups[:, None]))
    first, second = (
        tight_path(table, y, penalty=penalty, family=family, groups=groups).predict(table)
        for table in (X, recoded)
    )
    assert_close(first, second)


def test_a_rank_deficient_group_gets_the_shortest_coefficients():
    X, y, _ = make_problem(n=15, p=40)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    path = assert_optimal(X, y, 1e-3, penalty="group_lasso", groups=np.zeros(40))
    assert_close(path.coefs.T, np.linalg.pinv(X, rcond=1e-9) @ X @ path.coefs.T)


@each_penalty
def test_the_units_of_y_change_only_units(penalty):
    X, y, groups = make_problem(n=100, p=12)
    options = {"penalty": penalty, "groups": groups_for(penalty, groups)}
    path, scaled = tight_path(X, y, **options), tight_path(X, 1000 * y, **options)
    assert_allclose(scaled.alphas, 1000 * path.alphas)
    assert_close(scaled.predict(X), 1000 * path.predict(X))


@each_penalty
@each_family
def test_every_form_of_binary_input_gives_one_path(penalty, family):
    X, y, groups = make_problem(family, 130, 12, binary=True)
    options = {"penalty": penalty, "family": family, "groups": groups_for(penalty, groups)}
    expected = tight_path(X + 0.5, y, **options).coefs
    for table in X, X.astype(bool), sparse.csc_matrix(X), pd.DataFrame(X.astype(np.int8)):
        assert_close(tight_path(table, y, **options).coefs, expected)


@each_penalty
@each_family
def test_whole_weights_act_as_repeated_rows(penalty, family):
    X, y, groups = make_problem(family, 100, 12)
    counts = np.random.default_rng(0).integers(4, size=100)
    options = {"penalty": penalty, "family": family, "groups": groups_for(penalty, groups)}
    weighted = tight_path(X, y, sample_weight=counts, **options)
    repeated = tight_path(X.repeat(counts, axis=0), y.repeat(counts), **options)
    for name in "alphas", "coefs", "intercepts", "deviance", "df":
        assert_close(getattr(weighted, name), getattr(repeated, name))


@each_family
def test_predictions_deviance_and_df_follow_from_the_coefficients(family):
    X, y, _ = make_problem(family)
    offset = np.linspace(-0.5, 0.5, len(y))
    path = tight_path(X, y, family=family, offset=offset)
    means = MEANS[family](X @ path.coefs.T + path.intercepts + offset[:, None])
    assert_allclose(path.predict(X, offset), means)
    error = {"gaussian": mean_squared_error, "poisson": mean_poisson_deviance}.get(family)
    errors = [error(y, mean) if error else 2 * log_loss(y, mean) for mean in means.T]
    assert_allclose(path.deviance, len(y) * np.array(errors))
    assert_array_equal(path.df, np.count_nonzero(path.coefs, axis=1) + 1)
    assert path.sparse_coefs.nnz == np.count_nonzero(path.coefs)
    assert path.stop_reason is None


@pytest.mark.parametrize("penalty", ORTHONORMAL)
def test_a_group_counts_its_rank_times_its_shrinkage(penalty):
    X, y, groups = make_problem(n=100, p=12)
    X, groups = np.c_[X, X[:, 0]], np.append(groups, groups[0])
    path = tight_path(X, y, penalty=penalty, groups=groups)
    residuals, df = y[:, None] - path.predict(X), 1
    for label in np.unique(groups):
        Z = (X - X.mean(axis=0))[:, groups == label]
        shrunk = Z @ path.coefs[:, groups == label].T
        unshrunk = shrunk + Z @ np.linalg.pinv(Z, rcond=1e-9) @ residuals
        ratio = np.linalg.norm(shrunk, axis=0) / np.linalg.norm(unshrunk, axis=0)
        df += np.linalg.matrix_rank(Z) * ratio
    assert_allclose(path.df, df, rtol=1e-6)


@pytest.mark.parametrize("p", [30, 2000])
def test_max_features_ends_the_path_and_says_so(p):
    X, y, _ = make_problem(n=60, p=p)
    whole, cut = sf.fit_path(X, y, tol=1e-8), sf.fit_path(X, y, max_features=5, tol=1e-8)
    sizes = np.count_nonzero(cut.coefs, axis=1)
    assert sizes[-1] > 5 >= sizes[:-1].max()
    assert "max_features=5" in cut.stop_reason
    assert_close(cut.coefs, whole.coefs[: len(sizes)])


@each_penalty
def test_one_alpha_is_reached_along_the_path(penalty):
    X, y, groups = make_problem(n=40, p=60, correlation=0.7)
    options = {"penalty": penalty, "groups": groups_for(penalty, groups), "tol": 1e-9}
    path = sf.fit_path(X, y, **options)
    assert_close(sf.fit_path(X, y, alphas=[path.alphas[70]], **options).coefs, path.coefs[[70]])


@each_penalty
def test_the_reported_residual_is_the_true_one(penalty):
    X, y, groups = make_problem("poisson")
    options = {"penalty": penalty, "family": "poisson", "groups": groups_for(penalty, groups)}
    path = sf.fit_path(X, y, tol=1e-2, **options)
    _, true = score_path(X, y, path.alphas, path.coefs, path.intercepts, **options)
    assert (true <= 1.001 * path.kkt + 1e-7).all()


@pytest.mark.parametrize("seed", range(4))
def test_the_reported_residual_allows_for_an_inexact_intercept(seed):
    X, y, groups = make_problem("poisson", n=300, seed=seed, correlation=0.8)
    options = {"penalty": "composite_mcp", "groups": groups, "family": "poisson"}
    path = sf.fit_path(100 * X, y, standardize=False, **options)
    assert residual_of(path, 100 * X, y, standardize=False, **options) <= 1.001 * path.kkt.max()


def test_the_oracle_notices_a_wrong_fit():
    X, y, _ = make_problem()
    assert residual_of(sf.fit_path(X, y), X, y, penalty="mcp") > 0.1


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("shape", [(60, 240), (120, 1000)])
@pytest.mark.parametrize("penalty", ["group_exponential", "composite_mcp", "group_mcp"])
def test_a_fixed_alpha_is_the_fit_on_the_path_even_in_a_flat_valley(penalty, shape, family):
    X, y, groups = make_problem(family, *shape, correlation=0.97, binary=True)
    kind = sf.SparseClassifier if family == "binomial" else sf.SparseRegressor
    model = kind(penalty=penalty, groups=groups)
    path = model.fit_path(X, y)
    for k in np.linspace(0, len(path.alphas) - 2, 6).astype(int):
        coef = model.set_params(alpha=path.alphas[k]).fit(X, y).coef_
        np.testing.assert_array_equal(coef != 0, path.coefs[k] != 0)
        assert_close(coef, path.coefs[k], 0.02)


def test_a_fixed_alpha_beyond_the_first_grid_is_the_tuned_fit():
    X, _, groups = make_problem(n=60, p=200, correlation=0.9, binary=True)
    y = X[:, :6] @ np.geomspace(1, 0.01, 6)
    model = sf.SparseRegressor(penalty="group_exponential", groups=groups, cv=3).fit(X, y)
    path, k = model.path_, len(model.path_.alphas) - 3
    assert k > 110
    alone = model.fit_path(X, y).alphas[-1], model.set_params(alpha=path.alphas[k]).fit(X, y).coef_
    assert path.alphas[k] < alone[0]
    np.testing.assert_array_equal(alone[1] != 0, path.coefs[k] != 0)
