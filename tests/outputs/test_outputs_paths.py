"""Paths of several classes and responses, against glmnet, a conic solver and their definition."""

from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax

import sparsefold as sf
from oracles import ORTHONORMAL, PENALTIES, _block, assert_close, groups_for, make_problem

FOLDER = Path(__file__).parent / "reference"
DATA = pd.read_csv(FOLDER / "data.csv")
PATHS = pd.read_csv(FOLDER / "paths.csv").groupby(["response", "penalty", "weighted"])
KINDS = ["multinomial", "gaussian"]


@pytest.mark.parametrize("case", PATHS.groups, ids=lambda case: "-".join(map(str, case)))
def test_the_path_is_glmnets(case):
    response, penalty, weighted = case
    theirs, X = PATHS.get_group(case), DATA.filter(regex="^x")
    y, family = (DATA["class"], "multinomial")
    if response == "y":
        y, family = DATA.filter(regex="^y"), "gaussian"
    rows = (
        {"sample_weight": DATA["weight"], "offset": DATA.filter(like="offset")} if weighted else {}
    )
    ours = sf.fit_path(
        X, y, family=family, penalty=penalty, alphas=10, alpha_min_ratio=0.02, tol=1e-9, **rows
    )
    for k, (_, own) in enumerate(theirs.groupby("output")):
        assert ours.alphas == pytest.approx(own["alpha"], rel=1e-6)
        assert_close(ours.coefs[:, k], own[X.columns].to_numpy(), 1e-5)
        assert_close(ours.intercepts[:, k], own["intercept"].to_numpy(), 1e-5)


def make_outputs(kind, n=80, p=12, seed=0, binary=False):
    X, _, groups = make_problem(n=n, p=p, seed=seed, binary=binary)
    rng = np.random.default_rng(seed)
    signal = (X[:, :4] - X[:, :4].mean(axis=0)) / X[:, :4].std(axis=0) @ rng.normal(size=(4, 3))
    if kind == "multinomial":
        return X, (0.6 * signal + rng.gumbel(size=(n, 3))).argmax(axis=1), groups
    return X, (signal + rng.normal(size=(n, 3))) * [1, 100, 0.01] + 5, groups


def score_and_units(y, eta, w):
    """Return the score of each output in its unit, those units, and the typical curvature."""
    if y.ndim == 1:
        return w[:, None] * (np.eye(3)[y] - softmax(eta, axis=1)), np.ones(3), 0.25
    masked = np.ma.masked_invalid(y)
    mean = np.ma.average(masked, axis=0, weights=w)
    unit = np.sqrt(np.ma.average((masked - mean) ** 2, axis=0, weights=w)).data
    return w[:, None] * np.nan_to_num(y - eta) / unit, unit, 1.0


def residual(X, y, alpha, coef, intercept, penalty, groups, w):
    score, unit, v = score_and_units(y, X @ coef.T + intercept, w)
    labels = np.arange(X.shape[1]) if groups is None else groups
    worst = np.abs(score.sum(axis=0)).max()
    for label in np.unique(labels):
        Z = X[:, labels == label] - w @ X[:, labels == label]
        scale = np.sqrt(w @ Z**2)
        Z, b = Z / scale, coef[:, labels == label] * scale / unit[:, None]
        if penalty in ORTHONORMAL:
            _, singular, right = np.linalg.svd(Z * np.sqrt(w)[:, None], full_matrices=False)
            Z, b = Z @ right.T / singular, b @ right.T * singular
        b, gradient = b.reshape(1, -1), (score.T @ Z).reshape(1, -1)
        _, each, whole = _block(penalty, v * b, alpha)
        length = np.linalg.norm(b)
        slope = each * np.sign(b) + whole * b / (length or 1)
        gap = np.where(b == 0, np.maximum(np.abs(gradient) - each, 0), gradient - slope)
        worst = max(worst, np.max(np.linalg.norm(gap) - whole * (length == 0)))
    return worst / alpha


@pytest.mark.parametrize("shape", [(90, 12), (40, 60)], ids=["tall", "wide"])
@pytest.mark.parametrize("kind", [*KINDS, "gaps"])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_every_fit_meets_the_optimality_conditions(penalty, kind, shape):
    X, y, groups = make_outputs(kind, *shape)
    rng, groups = np.random.default_rng(1), groups_for(penalty, groups)
    w = rng.uniform(0.5, 2, len(y))
    if kind == "gaps":
        y[rng.random(y.shape) < 0.2] = np.nan
    family = "multinomial" if kind == "multinomial" else "gaussian"
    options = {"penalty": penalty, "groups": groups, "sample_weight": w, "missing": "impute"}
    path = sf.fit_path(X, y, family=family, alphas=8, alpha_min_ratio=0.1, **options)
    assert np.abs(path.coefs[0]).max() == 0 < np.abs(path.coefs[-1]).max()
    for fit in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        assert residual(X, y, *fit, penalty, groups, w / w.sum()) < 2e-4


def rank_penalty(penalty, b):
    """Return OSCAR's or HORSES's value from the weights that it gives to sorted coefficients."""
    steps = np.tril(np.ones((b.size, b.size)))
    if penalty.name == "oscar":
        sums = [penalty(step) for step in steps]
        weights = np.diff(sums, prepend=0)
        drops = weights - np.append(weights[1:], 0)
        return sum(d * cp.sum_largest(cp.abs(b), k + 1) for k, d in enumerate(drops) if d > 1e-12)
    size = penalty(steps[-1]) / b.size
    tie = (penalty(steps[0]) - size) / (b.size - 1)
    first, second = np.triu_indices(b.size, 1)
    return size * cp.norm1(b) + tie * cp.norm1(b[first] - b[second])


@pytest.mark.parametrize("shape", [(60, 5), (12, 13)], ids=["tall", "wide"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("penalty", [sf.penalties.OSCAR(), sf.penalties.HORSES()], ids=repr)
def test_the_penalties_on_ranks_match_a_conic_solver(penalty, kind, shape):
    X, y, _ = make_outputs(kind, *shape, seed=4)
    X, (n, p) = (X - X.mean(axis=0)) / X.std(axis=0), shape
    y = y if kind == "multinomial" else y / y.std(axis=0)
    path = sf.fit_path(X, y, family=kind, penalty=penalty, alphas=3, alpha_min_ratio=0.2, tol=1e-8)
    coef, intercept = cp.Variable((p, 3)), cp.Variable((1, 3))
    eta = X @ coef + np.ones((n, 1)) @ intercept
    if kind == "multinomial":
        loss = cp.sum(cp.log_sum_exp(eta, axis=1)) - cp.sum(cp.multiply(np.eye(3)[y], eta))
    else:
        loss = cp.sum_squares(y - eta) / 2
    objective = loss / n + path.alphas[-1] * rank_penalty(penalty, cp.vec(coef, order="F"))
    best = cp.Problem(cp.Minimize(objective)).solve("SCS", eps=1e-9)
    coef.value, intercept.value = path.coefs[-1].T, path.intercepts[-1:]
    assert objective.value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("form", [sparse.csr_array, np.int8, np.int64, bool])
def test_the_storage_of_x_changes_nothing(kind, form):
    X, y, _ = make_outputs(kind, binary=True)
    stored = form(X) if form is sparse.csr_array else X.astype(form)
    options = {"family": kind, "penalty": "group_lasso", "alphas": 5, "alpha_min_ratio": 0.1}
    expected = sf.fit_path(X + 1e-30, y, tol=1e-9, **options).coefs
    assert_close(sf.fit_path(stored, y, tol=1e-9, **options).coefs, expected)


def test_positive_slopes_leave_the_intercepts_free():
    X, Y, _ = make_outputs("gaussian")
    Y = Y / Y.std(axis=0) - 50
    together = sf.SparseRegressor(alpha=0.05, positive=True).fit(X, Y)
    apart = [sf.SparseRegressor(alpha=0.05, positive=True).fit(X, y) for y in Y.T]
    assert_close(together.coef_, np.array([model.coef_ for model in apart]))
    assert_close(together.intercept_, np.array([model.intercept_ for model in apart]))


def test_without_an_intercept_each_response_is_fitted_through_the_origin():
    X, Y, _ = make_outputs("gaussian")
    model = sf.SparseRegressor(alpha=0, fit_intercept=False).fit(X, Y)
    assert np.allclose(model.coef_.T, np.linalg.lstsq(X, Y, rcond=None)[0], rtol=1e-6)
    assert not model.intercept_.any()
