"""VISA's path against its optimality conditions and independent solvers, and its estimator."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import hadamard
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge, lars_path
from sklearn.model_selection import GridSearchCV, KFold

import sparsefold as sf
from sparsefold.models.visa.homotopy import Homotopy
from sparsefold.studies.visa import summarize_visa

KINDS = ["normal", "binary", "dependent", "smooth"]
SMALL_GRID = {"relax": [0, 0.5, 1.5], "ridge": [0, 0.3], "cv": 3}


def standardize(X):
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)


def make(seed, n=40, p=12, kind="normal"):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + rng.uniform(0, 2) * rng.standard_normal((n, 1))
    if kind == "binary":
        X = (X > 0.8).astype(float)
    if kind == "dependent":
        X[:, 1], X[:, 2], X[:, 3], X[:, 4] = X[:, 0], -X[:, 5], X[:, 0] + X[:, 5], 7
    if kind == "smooth":
        X = X.cumsum(axis=1).cumsum(axis=1)
    X = standardize(X)
    y = X[:, :6] @ rng.normal(0, 2, 6) + rng.standard_normal(n)
    y = y.round() if kind == "binary" else y
    return X, y - y.mean()


def alpha_max(X, y):
    return np.abs(X.T @ y).max() / len(y)


def bounds_of(alpha, relax, primary):
    return alpha * np.where(primary, max(1 - relax, 0), min(2 - relax, 1))


def violation(X, y, coef, bounds, ridge):
    c = X.T @ (y - X @ coef) / len(y) - ridge * coef
    return np.where(coef == 0, np.abs(c) - bounds, np.abs(c - bounds * np.sign(coef))).max()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(40, 12), (12, 40), (25, 26)])
@pytest.mark.parametrize("ridge", [0, 0.1])
def test_path_is_optimal_at_and_between_knots(kind, shape, ridge):
    for seed in range(12):
        X, y = make(seed, *shape, kind)
        alpha = alpha_max(X, y) * [1.2, 0.6, 0.1, 0.01][seed % 4]
        path = sf.visa_path(X, y, alpha, ridge=ridge)
        assert path.relax[-1] == 2 and (np.diff(path.relax) >= 0).all()
        assert path.kkt.max() < 1e-8
        points = [*zip(path.alphas, path.relax, path.coefs, strict=True)]
        points += [(alpha, u, path.coef_at(u)) for u in np.linspace(0, 2, 14)]
        for now, relax, coef in points:
            bounds = bounds_of(now, relax, path.primary)
            assert violation(X, y, coef, bounds, ridge) < 1e-8 * alpha
        correlations = (y - path.coefs @ X.T) @ X / len(y) - ridge * path.coefs
        assert_allclose(path.correlations, correlations, atol=1e-8 * alpha)


def test_path_jumps_past_dependent_columns_that_have_many_twins():
    for seed in range(40):
        X, y = make(seed, 20, 40, "binary")
        X = X.repeat(8, axis=1)
        alpha = 0.03 * alpha_max(X, y)
        path = sf.visa_path(X, y, alpha)
        for now, relax, coef in zip(path.alphas, path.relax, path.coefs, strict=True):
            assert violation(X, y, coef, bounds_of(now, relax, path.primary), 0) < 1e-8 * alpha
        assert not path.coefs[:, np.arange(320) % 8 > 0].any()


def test_worked_case():
    a, b, c = hadamard(4)[1:]
    X = np.c_[a, -a / 2 + b * np.sqrt(3) / 2, c]
    expected = {
        0: [2.75, 0, 0],
        0.6: [3.5, 0, 0],
        1: [25 / 6, 1 / 3, 0],
        1.6: [14 / 3, 4 / 3, 0],
        2: [5, 2, 0.5],
    }
    y = X @ expected[2]
    path = sf.visa_path(X, y, 1.25)
    for relax, coef in expected.items():
        assert_allclose(path.coef_at(relax), coef, atol=1e-12)
        model = sf.VisaRegressor(alpha=1.25, relax=relax, ridge=0).fit(X, y)
        assert_allclose(model.coef_, coef, atol=1e-12)
        assert_array_equal(model.coef_ == 0, np.equal(coef, 0))


def test_stage_one_has_the_knots_of_lars():
    X, y = make(0, 30, 50)
    alphas, _, coefs = lars_path(X, y, method="lasso", alpha_min=0.02)
    path = sf.visa_path(X, y, 0.02, relax=0)
    assert_allclose(path.alphas, alphas)
    assert_allclose(path.coefs, coefs.T, atol=1e-9)


@pytest.mark.parametrize("ridge", [0, 0.5])
def test_no_relaxation_is_the_elastic_net(ridge):
    X, y = make(1, 20, 30)
    peer = ElasticNet(0.2 + ridge, l1_ratio=0.2 / (0.2 + ridge), tol=1e-13, max_iter=10**5)
    model = sf.VisaRegressor(alpha=0.2, relax=0, ridge=ridge)
    assert_allclose(model.fit(X, y).coef_, peer.fit(X, y).coef_, atol=1e-8)
    corrected = model.set_params(rescale=True).fit(X, y)
    assert_allclose(corrected.coef_, (1 + ridge) * peer.coef_, atol=1e-8)


def test_visa_net_is_visa_on_augmented_data():
    X, y = make(2, 15, 25)
    X_star, y_star = np.r_[X, np.sqrt(15 * 0.4) * np.eye(25)], np.r_[y, np.zeros(25)]
    # Mirrored rows are centred already, and all columns are scaled alike.
    scale = np.sqrt(15 * 1.4 / 40)
    plain = sf.visa_path(np.r_[X_star, -X_star], np.r_[y_star, -y_star], 0.3 * 15 / 40 / scale)
    net = sf.visa_path(X, y, 0.3, ridge=0.4)
    assert_allclose(net.relax, plain.relax, atol=1e-10)
    assert_allclose(net.coefs, plain.coefs, atol=1e-10)


@pytest.mark.parametrize("ridge", [0, 0.2])
def test_stage_two_is_the_relaxed_lasso_until_a_secondary_enters(ridge):
    entered = []
    for seed in range(20):
        X, y = make(seed)
        alpha = 0.3 * alpha_max(X, y)
        path = sf.visa_path(X, y, alpha, relax=1, ridge=ridge)
        primary = path.primary
        alone = ~path.coefs[:, ~primary].any(axis=1) & (path.relax > 0)
        for relax, coef in zip(path.relax[alone], path.coefs[alone], strict=True):
            assert violation(X[:, primary], y, coef[primary], alpha * (1 - relax), ridge) < 1e-10
        entered.append(not alone[-1])
        if alone[-1]:
            refit = Ridge(40 * ridge).fit(X[:, primary], y)
            assert_allclose(path.coefs[-1, primary], refit.coef_, atol=1e-10)
    assert any(entered) and not all(entered)


@pytest.mark.parametrize("ridge", [0, 0.2])
def test_secondaries_solve_a_lasso_on_what_the_primaries_leave(ridge):
    for seed in range(10):
        X, y = make(seed)
        alpha = 0.3 * alpha_max(X, y)
        path = sf.visa_path(X, y, alpha, relax=1, ridge=ridge)
        X_star, y_star = np.r_[X, np.sqrt(40 * ridge) * np.eye(12)], np.r_[y, np.zeros(12)]
        rest = np.eye(52) - X_star[:, path.primary] @ np.linalg.pinv(X_star[:, path.primary])
        peer = Lasso(alpha * 40 / 52, fit_intercept=False, tol=1e-13, max_iter=10**5)
        peer.fit(rest @ X_star[:, ~path.primary], rest @ y_star)
        assert_allclose(path.coefs[-1, ~path.primary], peer.coef_, atol=1e-9)


@pytest.mark.parametrize("ridge", [0, 0.2])
@pytest.mark.parametrize("shape", [(40, 12), (12, 40)])
def test_stage_three_descends_to_least_squares(shape, ridge):
    for seed in range(10):
        X, y = make(seed, *shape)
        path = sf.visa_path(X, y, 0.4 * alpha_max(X, y), ridge=ridge)
        peer = (Ridge(len(y) * ridge) if ridge else LinearRegression()).fit(X, y)
        assert_allclose(path.predict(X)[:, -1], peer.predict(X), atol=1e-9)
        loss = ((path.predict(X).T - y) ** 2).mean(axis=1) + ridge * (path.coefs**2).sum(axis=1)
        assert (np.diff(loss[path.relax >= 1]) < 1e-12).all()


def test_correlated_columns_of_one_kind_get_close_coefficients():
    X, y = make(3, 30, 20, "smooth")
    path = sf.visa_path(X, y, 0.3 * alpha_max(X, y), ridge=0.5)
    limit = y.std() * np.sqrt(2 * (1 - np.corrcoef(X.T).clip(max=1))) / 0.5
    for coef in path.coefs:
        alike = np.equal.outer(path.primary, path.primary) & (np.outer(coef, coef) > 0)
        assert (np.abs(np.subtract.outer(coef, coef)) <= limit + 1e-12)[alike].all()


def test_a_primary_can_change_sign():
    paths = [sf.visa_path(*make(seed, 20, 15), 0.05, relax=1) for seed in range(30)]
    assert any((path.coef_at(0) * path.coef_at(1) < 0).any() for path in paths)


def test_with_no_primaries_stage_three_is_the_lasso():
    X, y = make(4)
    alpha = 1.5 * alpha_max(X, y)
    path = sf.visa_path(X, y, alpha)
    assert not path.primary.any() and not path.coef_at(1).any()
    peer = Lasso(0.1 * alpha, tol=1e-13, max_iter=10**5).fit(X, y)
    assert_allclose(path.coef_at(1.9), peer.coef_, atol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("ridge", [1e-3, 0.1, 1])
def test_the_solver_for_wide_data_agrees_with_the_path(kind, ridge):
    for seed in range(8):
        X, y = make(seed, 15, 60, kind)
        alpha, relax = alpha_max(X, y) * [1, 0.5, 0.05, 0.003][seed % 4], (seed + 1) / 4
        model = sf.VisaRegressor(alpha=alpha, relax=relax, ridge=ridge).fit(X, y)
        path = sf.visa_path(X, y, alpha, relax=relax, ridge=ridge)
        assert_allclose(model.coef_, path.coefs[-1], atol=1e-7)
        assert_array_equal(model.primary_, path.primary)


@pytest.mark.parametrize("p", [12, 60])
@pytest.mark.parametrize("ridge", [0, 0.3])
def test_penalty_factors_multiply_the_bounds_and_the_ridge(p, ridge):
    X, y = make(5, 30, p)
    factors = np.r_[0, 0, np.inf, np.linspace(0.3, 3, p - 3)]
    model = sf.VisaRegressor(alpha=0.2, relax=1.25, ridge=ridge, penalty_factor=factors).fit(X, y)
    kept = np.isfinite(factors)
    bounds = bounds_of(0.2, 1.25, model.primary_[kept]) * factors[kept]
    assert model.coef_[2] == 0
    assert violation(X[:, kept], y, model.coef_[kept], bounds, ridge * factors[kept]) < 1e-9


def test_with_nothing_penalized_the_fit_is_least_squares():
    X, y = make(6)
    model = sf.VisaRegressor(penalty_factor=np.zeros(12), **SMALL_GRID).fit(3 * X + 1, y)
    assert_allclose(model.coef_, LinearRegression().fit(3 * X, y).coef_)


@pytest.mark.parametrize("p", [12, 60])
def test_tuning_equals_a_search_over_fixed_fits(p):
    X, y = make(7, 30, p)
    X, grid = X * np.arange(1, p + 1) + 5, {"alpha": [1, 0.2], "relax": [0, 1.5], "ridge": [0, 0.3]}
    model = sf.VisaRegressor(**grid, cv=KFold(3)).fit(X, y)
    search = GridSearchCV(sf.VisaRegressor(), grid, cv=KFold(3), scoring="neg_mean_squared_error")
    assert_allclose(model.tuning_.cv_error, -search.fit(X, y).cv_results_["mean_test_score"])
    assert_allclose(model.coef_, search.best_estimator_.coef_)


@pytest.mark.parametrize("p", [12, 60])
def test_degrees_of_freedom_and_deviance(p):
    X, y = make(8, 30, p)
    model = sf.VisaRegressor(alpha=[0.8, 0.5], relax=1, ridge=[0, 0.3], criterion="bic").fit(X, y)
    for row in model.tuning_.itertuples():
        one = sf.VisaRegressor(alpha=row.alpha, relax=1, ridge=row.ridge).fit(X, y)
        squares = np.linalg.svd(X[:, one.coef_ != 0], compute_uv=False) ** 2 / 30
        assert row.df == pytest.approx(1 + (squares / (squares + row.ridge)).sum())
        assert row.deviance == pytest.approx(((y - one.predict(X)) ** 2).sum())
        assert row.n_selected == np.count_nonzero(one.coef_)


def test_one_standard_error_rule_takes_the_fewest_columns():
    model = sf.VisaRegressor(criterion="cv_1se", **SMALL_GRID).fit(*make(9, 60, 30))
    table = model.tuning_
    best = table.loc[table.cv_error.idxmin()]
    close = table[table.cv_error <= best.cv_error + best.cv_se]
    assert np.count_nonzero(model.coef_) == close.n_selected.min() < best.n_selected


def test_the_default_grid_extends_until_the_best_alpha_is_inside():
    X, _ = make(10)
    model = sf.VisaRegressor(relax=0, ridge=0, cv=3).fit(X, X[:, :2] @ [1, 2])
    assert model.alpha_ < 1e-4 * model.tuning_.alpha.max()
    assert_allclose(model.coef_[:2], [1, 2], rtol=1e-4)


def test_among_exact_fits_the_largest_alpha_wins():
    X, _ = make(10)
    model = sf.VisaRegressor(relax=1, ridge=0, cv=3).fit(X, X[:, :2] @ [1, 2])
    assert model.alpha_ == model.tuning_.query("cv_error < 1e-10").alpha.max()


@pytest.mark.parametrize("p", [12, 60])
def test_storage_units_and_workers_change_nothing(p):
    X, y = make(11, 30, p, "binary")
    X = (X > 0).astype(float)
    expected = sf.VisaRegressor(**SMALL_GRID).fit(X, y)
    units = np.resize([1e-8, 1e8, 1], p)
    for other in X.astype(bool), sparse.csr_array(X), X * units + 1e8 * (units == 1):
        model = sf.VisaRegressor(**SMALL_GRID, n_jobs=2).fit(other, 1e-8 * y)
        assert_allclose(1e16 * model.tuning_.cv_error, expected.tuning_.cv_error, rtol=1e-6)
        assert_allclose(1e8 * model.predict(other), expected.predict(X), atol=1e-6)
        assert_array_equal(model.coef_ != 0, expected.coef_ != 0)


@pytest.mark.parametrize("p", [12, 90])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_weights_repeat_rows_and_offsets_shift_the_response(p, store):
    X, y = make(12, 30, p)
    X, offset, counts = X * (X > 0), np.linspace(-3, 3, 30), np.resize([0, 1, 2, 3], 30)
    model = sf.VisaRegressor(relax=[0, 1.5], ridge=[0, 0.3], criterion="aicc")
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).tuning_, model.predict(X)
    model.fit(store(X), y + offset, sample_weight=counts, offset=offset)
    assert len(model.tuning_) == len(expected[0])
    # Beyond the first 20 alphas these fits are nearly singular.
    assert_allclose(model.tuning_[:80], expected[0][:80], rtol=1e-6, atol=1e-9)
    assert_allclose(model.predict(X, offset) - offset, expected[1])


def test_frames_twins_and_plots():
    X, y = make(13)
    frame = pd.DataFrame({"a": X[:, 0], "copy": -X[:, 0], "kind": np.resize(list("uvw"), 40)})
    y = y + 5 * X[:, 0] + 4 * (frame.kind == "v")
    model = sf.VisaRegressor(ridge=0, cv=3).fit(frame, y, cv_groups=np.arange(40) // 4)
    assert model.summary().twins["a"] == ["copy"] and "kind" in model.summary().group.tolist()
    path = sf.visa_path(frame, y, model.alpha_, relax=model.relax_)
    assert_allclose(path.predict(frame)[:, -1], model.predict(frame))
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in [*model.plot(), *path.plot()])


def test_a_constant_response_gives_zero_slopes():
    X, _ = make(14, 20, 30)
    model = sf.VisaRegressor(**SMALL_GRID).fit(X, np.full(20, 0.1))
    assert not model.coef_.any() and model.intercept_ == 0.1
    assert not sf.visa_path(X, np.full(20, 0.1), 1.0).coefs.any()


def test_a_solver_that_stops_short_warns(monkeypatch):
    monkeypatch.setattr(Homotopy, "advance", lambda *_: (True, 0.0))
    with pytest.warns(ConvergenceWarning) as caught:
        sf.VisaRegressor(alpha=[0.1, 0.2], relax=0, ridge=0, cv=2).fit(*make(15))
    assert any(
        "in fold 1" in str(one.message) and "alpha=0.1" in str(one.message) for one in caught
    )


@pytest.mark.parametrize("bad", [{"alpha": 0}, {"relax": 2.1}, {"relax": -1}, {"ridge": -1}])
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        sf.visa_path(*make(0), **{"alpha": 1, **bad})
    with pytest.raises(ValueError, match=next(iter(bad))):
        sf.VisaRegressor(**bad).fit(*make(0))


def test_a_path_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match="smaller relax"):
        sf.visa_path(*make(0, 8, 5001), 1.0, ridge=0.1)


def test_the_study_pairs_the_methods_on_each_data_set():
    results = sf.studies.run_visa(n_replicates=2, designs=["groups"], errors="raise")
    means = summarize_visa(results).set_index(["measure", "method"])["mean"]["error"]
    assert len(results) == 8
    assert means["VISA-Net - VISA"] == pytest.approx(means["VISA-Net"] - means["VISA"])
