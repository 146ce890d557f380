"""Varying coefficients: the objective against a conic solver, its limits, and the selection."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline
from scipy.special import comb, expit, xlogy
from sklearn.linear_model import Lasso

import sparsefold as sf
from sparsefold.datasets import make_varying_coefficients
from sparsefold.models.nested import DoublePenalty
from sparsefold.models.varying.basis import make_spline
from sparsefold.penalties import check_penalty

FAMILIES = "gaussian", "poisson", "binomial"
MEANS = {"gaussian": lambda eta: eta, "poisson": np.exp, "binomial": expit}
GRID = np.linspace(0, 1, 21)


def estimator(family, **options):
    options = {"n_basis": 6, "index": -1} | options
    if family == "binomial":
        return sf.VaryingCoefficientClassifier(**options)
    return sf.VaryingCoefficientRegressor(family=family, **options)


def small(family, seed=0, n=200):
    signal = 2.0 if family == "binomial" else 1.0
    return make_varying_coefficients(
        family, n_samples=n, n_features=6, signal=signal, random_state=seed
    )[:2]


def raw_splines(t, weights=None, size=6):
    """Plain B-splines on the model's knots, without its rotation."""
    knots = make_spline(t, np.ones(len(t)) if weights is None else weights, size).knots
    return BSpline.design_matrix((t - t.min()) / np.ptp(t), knots, 3).toarray()


def conic_loss(family, y, eta):
    if family == "gaussian":
        return cp.square(y - eta) / 2
    return (cp.exp if family == "poisson" else cp.logistic)(eta) - cp.multiply(y, eta)


def plain_glm(family, Z, y):
    """Return the coefficients, the unscaled covariance and the means, by Newton's method."""
    coef = np.linalg.lstsq(Z, np.log(y + 1) if family == "poisson" else 0 * y)[0]
    for _ in range(30):
        mean = MEANS[family](Z @ coef)
        variance = {"gaussian": 1 + 0 * y, "poisson": mean, "binomial": mean * (1 - mean)}[family]
        inverse = np.linalg.inv(Z.T @ (Z * variance[:, None]))
        coef = coef + inverse @ Z.T @ (y - mean)
    return coef, inverse, mean


def test_prox_worked_case():
    penalty = DoublePenalty(n_constant=np.array([1]), ratios=np.array([2.0]))
    expected = [0.68377223, 1.23079002, 1.64105336]
    np.testing.assert_allclose(penalty.threshold([1, 3, 4]), expected, atol=1e-8)


@pytest.mark.parametrize("n_constant, ratio", [(1, 0.0), (1, 0.5), (2, 3.0), (0, 0.0)])
def test_kernels_agree(n_constant, ratio):
    check_penalty(DoublePenalty(n_constant=np.array([n_constant]), ratios=np.array([ratio])), 6)


@pytest.mark.parametrize(
    "draw, size",
    [
        (lambda u: u, 6),
        (lambda u: np.exp(12 * u**4), 6),
        (lambda u: np.maximum(u - 0.85, 0), 6),
        (lambda u: np.append(u[1:], 1e6), 6),
        (lambda u: 10 * (7 * u**3 // 1), 6),
        (lambda u: 5 * u // 1, 5),
        (lambda u: 1.0 * (u > 0.9), 2),
        (lambda u: np.choose((3 * u).astype(int), [0, 0.1 + 0.2, 0.3]), 2),
    ],
)
def test_basis_is_orthonormal_on_any_index(draw, size):
    rng = np.random.default_rng(0)
    t, weights = draw(rng.random(300)), rng.uniform(0.5, 2, 300)
    psi = make_spline(t, weights, 6)(t)
    assert (psi[:, 0] == 1).all()
    np.testing.assert_allclose(psi.T * weights @ psi / weights.sum(), np.eye(size), atol=1e-8)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("alpha, alpha_varying", [(0.003, 0.01), (0.004, 0), (0, 0.005)])
def test_objective_matches_conic_solver(family, alpha, alpha_varying):
    X, y = small(family, n=150)
    rng = np.random.default_rng(1)
    w, offset, t = rng.uniform(0.5, 2, 150), rng.normal(0, 0.2, 150), X[:, -1]
    frame = pd.DataFrame(3 * X[:, :-1] + 1).assign(site=rng.choice(list("abc"), 150), t=t)
    model = estimator(family, alpha=alpha, alpha_varying=alpha_varying, refit=False)
    model.fit(frame, y, w, offset)
    assert np.isfinite(model.adaptive_weights_).all(axis=None)

    columns = np.c_[3 * X[:, :-1] + 1, pd.get_dummies(frame["site"]).to_numpy(float)]
    B, w = raw_splines(t, w), w / w.sum()
    coefs, intercept = cp.Variable((6, 9)), cp.Variable(6)
    eta = offset + B @ intercept + cp.sum(cp.multiply(B @ coefs, columns), axis=1)
    objective, root = w @ conic_loss(family, y, eta), np.sqrt(w)[:, None]
    # Triangular factors give the same norms as the n values of each curve.
    whole, centred = (np.linalg.qr(root * part, mode="r") for part in (B, B - w @ B))
    for j, (outer, inner) in enumerate(model.adaptive_weights_.to_numpy()):
        own = slice(j, j + 1) if j < 6 else slice(6, 9)
        spread = np.linalg.qr(root * (columns[:, own] - w @ columns[:, own]), mode="r")
        curves = coefs[:, own] @ spread.T
        objective += alpha * outer * cp.norm(whole @ curves, "fro")
        objective += alpha_varying * inner * cp.norm(centred @ curves, "fro")
    optimum = cp.Problem(cp.Minimize(objective), [coefs[:, 6] == 0]).solve("CLARABEL")
    best = eta.value

    coefs.value = np.linalg.lstsq(B, model.coef_at(t))[0]
    intercept.value = np.linalg.lstsq(B, model.intercept_at(t))[0]
    assert abs(objective.value - optimum) < 1e-7
    np.testing.assert_allclose(eta.value, best, atol=5e-3)
    assert model.kkt_ < 1e-8


@pytest.mark.parametrize("family", FAMILIES)
def test_no_penalty_is_the_ordinary_glm(family):
    X, y = small(family, n=400)
    B = raw_splines(X[:, -1])
    Z = np.hstack([B, *(B * x[:, None] for x in X.T[:-1])])
    coef = plain_glm(family, Z, y)[0].reshape(7, 6)
    model = estimator(family, alpha=0, alpha_varying=0).fit(X, y)
    for refit in True, False:
        np.testing.assert_allclose(model.coef_at(X[:, -1], refit=refit), B @ coef[1:].T, atol=1e-6)


def test_first_predictor_enters_at_the_largest_alpha():
    X, y = small("gaussian")
    B, Z = raw_splines(X[:, -1]), (X[:, :-1] - X[:, :-1].mean(0)) / X[:, :-1].std(0)
    psi = np.linalg.qr(B)[0] * np.sqrt(200)
    residual = y - psi @ psi.T @ y / 200
    gradients = np.linalg.norm(Z.T @ (psi * residual[:, None]) / 200, axis=1)
    model = estimator("gaussian", alpha=1, alpha_varying=0).fit(X, y)
    top = (gradients / model.adaptive_weights_["alpha"]).max()
    np.testing.assert_allclose(
        model.set_params(alpha=1.001 * top).fit(X, y).predict(X), y - residual
    )
    assert not model.coef_at(GRID).any() and model.summary().empty
    assert len(model.set_params(alpha=0.999 * top).fit(X, y).summary()) == 1


def test_no_second_level_is_a_group_lasso():
    X, y = small("gaussian")
    model = estimator("gaussian", alpha=0.02, alpha_varying=0, refit=False).fit(X, y)
    psi = np.linalg.qr(raw_splines(X[:, -1]))[0] * np.sqrt(200)
    Z = np.hstack([psi, *(psi * ((x - x.mean()) / x.std())[:, None] for x in X.T[:-1])])
    path = sf.fit_path(
        Z,
        y,
        penalty=sf.penalties.GroupLasso(orthonormalize=False),
        groups=np.arange(42) // 6,
        penalty_factor=np.append(0, model.adaptive_weights_["alpha"]).repeat(6) / np.sqrt(6),
        alphas=[0.02],
        standardize=False,
        tol=1e-9,
    )
    np.testing.assert_allclose(model.predict(X), path.predict(Z)[:, 0], atol=1e-6)
    assert set(model.structure_) == {"zero", "varying"}


def test_huge_second_level_is_a_weighted_lasso():
    X, y = small("gaussian")
    model = estimator("gaussian", alpha=0.02, alpha_varying=1e9, refit=False).fit(X, y)
    Q = np.linalg.qr(raw_splines(X[:, -1]))[0]
    scale = X[:, :-1].std(0) * model.adaptive_weights_["alpha"].to_numpy()
    Z = X[:, :-1] / scale
    lasso = Lasso(alpha=0.02, fit_intercept=False, tol=1e-12).fit(Z - Q @ Q.T @ Z, y - Q @ Q.T @ y)
    np.testing.assert_allclose(model.coef_, lasso.coef_ / scale, atol=1e-8)
    assert set(model.structure_) == {"zero", "constant"}


@pytest.mark.parametrize("family", FAMILIES)
def test_refit_bands_and_ebic_by_hand(family):
    X, y, truth = make_varying_coefficients(
        family, n_samples=600, n_features=20, dispersion=3 if family == "poisson" else 1
    )
    X[:, :-1] = 2 * X[:, :-1] + 5
    model, t, B = estimator(family).fit(X, y), X[:, -1], raw_splines(X[:, -1])
    assert model.structure_.tolist() == truth.structure.tolist()
    for refit in True, False:
        curves = model.coef_at(GRID, refit=refit)
        assert not curves[:, 4:].any() and not np.ptp(curves[:, 2:4], axis=0).any()

    coef, inverse, mean = plain_glm(family, np.c_[B, B * X[:, [0]], B * X[:, [1]], X[:, 2:4]], y)
    if family == "gaussian":
        dispersion, misfit = ((y - mean) ** 2).sum() / 580, 600 * np.log(((y - mean) ** 2).mean())
    elif family == "poisson":
        dispersion = ((y - mean) ** 2 / mean).sum() / 580
        misfit = 2 * (xlogy(y, y / mean) - y + mean).sum() / dispersion
    else:
        dispersion, misfit = 1, -2 * np.log(np.where(y, mean, 1 - mean)).sum()
    assert model.dispersion_ == pytest.approx(dispersion)
    assert model.tuning_["ebic"].min() == pytest.approx(
        misfit + 20 * np.log(600) + 2 * np.log(comb(20, 4))
    )

    bands = model.bands(t, level=0.9).set_index("name")
    for name, own in ("(intercept)", slice(0, 6)), ("x1", slice(12, 18)):
        se = np.sqrt(dispersion * (B @ inverse[own, own] * B).sum(axis=1))
        np.testing.assert_allclose(bands.loc[name, "coef"], B @ coef[own], atol=1e-6)
        np.testing.assert_allclose(
            bands.loc[name, "upper"], B @ coef[own] + 1.6448536 * se, atol=1e-5
        )
    np.testing.assert_allclose(bands.loc["x3", "se"], np.sqrt(dispersion * inverse[-1, -1]), 1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_ending_rays_early_does_not_change_the_choice(family):
    X, y, _ = make_varying_coefficients(family, n_features=25, random_state=3)
    short = estimator(family).fit(X, y)
    alphas = short.tuning_["alpha"].max() * 0.7 ** np.arange(0, 24)
    grid = estimator(family, alpha=alphas, alpha_varying=alphas[2:14:2]).fit(X, y)
    assert grid.tuning_["df"].max() > short.tuning_["df"].max()
    assert short.tuning_["ebic"].min() <= grid.tuning_["ebic"].min() + 1e-6


def test_overdispersion_is_not_called_structure():
    noise = {"auto": 0, 1: 0}
    for seed in range(3):
        X, y, _ = make_varying_coefficients(n_samples=1000, dispersion=5, random_state=seed)
        model = estimator("poisson").fit(X, y)
        assert 4 < model.dispersion_ < 6 and (model.structure_[:4] != "zero").all()
        noise["auto"] += (model.structure_[4:] != "zero").sum()
    noise[1] = (model.set_params(dispersion=1).fit(X, y).structure_[4:] != "zero").sum()
    assert noise["auto"] <= 1 < noise[1]


def test_small_effects_are_found_beside_a_huge_one():
    X, y, truth = make_varying_coefficients(
        "gaussian", n_samples=300, n_features=8, dispersion=0.25
    )
    model = estimator("gaussian").fit(X, y + 3000 * X[:, 7])
    assert model.structure_.tolist() == [*truth.structure[:7], "constant"]


def test_a_straight_line_is_found_among_the_basis_sizes():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(300, 3)), rng.random(300)]
    model = estimator("gaussian", n_basis=[2, 6]).fit(
        X, 3 * X[:, 0] * X[:, 3] + rng.normal(size=300)
    )
    assert model.n_basis_ == 2 and model.structure_.tolist() == ["varying", "zero", "zero"]


@pytest.mark.parametrize("refit", [True, False])
def test_cross_validation_repeats_the_whole_fit_in_each_fold(refit):
    X, y = small("gaussian")
    folds = [(np.arange(200) % 2 != k, np.arange(200) % 2 == k) for k in range(2)]
    options = {"alpha": [0.003, 0.03], "alpha_varying": [0.01, 0.1], "refit": refit, "n_basis": 5}
    table = estimator("gaussian", criterion="cv", cv=folds, tol=1e-8, **options).fit(X, y).tuning_
    assert len(table) == 4
    for row in table.itertuples():
        one = estimator(
            "gaussian", **options | {"alpha": row.alpha, "alpha_varying": row.alpha_varying}
        )
        errors = [y[test] - one.fit(X[train], y[train]).predict(X[test]) for train, test in folds]
        assert row.cv_error == pytest.approx(np.mean(np.square(errors)))
