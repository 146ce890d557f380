"""VISA's route for large data: the active-set solver, and the grid in stages."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_visa import KINDS, alpha_max, bounds_of, make, violation

import sparsefold as sf
from sparsefold.support.fast_paths import thresholds

KEYS = ["alpha", "relax", "ridge"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(60, 30), (20, 70), (35, 36)])
@pytest.mark.parametrize("ridge", [0, 1e-4, 0.1])
def test_the_active_set_method_is_optimal(kind, shape, ridge):
    for seed in range(18):
        X, y = make(seed, *shape, kind)
        alpha, relax = alpha_max(X, y) * [1.2, 0.5, 0.05, 0.003][seed % 4], seed % 9 / 4
        with thresholds(visa_active_set=0) as taken:
            model = sf.VisaRegressor(alpha=alpha, relax=relax, ridge=ridge).fit(X, y)
        assert "visa_active_set" in taken
        bounds = bounds_of(alpha, relax, model.primary_)
        assert violation(X, y, model.coef_, bounds, ridge) < 1e-8 * alpha


@pytest.mark.parametrize("shape", [(20, 70), (35, 36)])
def test_smooth_columns_without_bounds_interpolate(shape):
    for seed in range(60):
        X, y = make(seed, *shape, "smooth")
        with thresholds(visa_active_set=0):
            model = sf.VisaRegressor(alpha=alpha_max(X, y) / 2, relax=2, ridge=0).fit(X, y)
        assert_allclose(model.predict(X), y, atol=1e-6 * y.std())


def test_the_first_of_several_twins_stands_for_all():
    for seed in range(10):
        X, y = make(seed, 30, 40)
        X = X.repeat(3, axis=1) * np.tile([1, -7.3, 1e-3], 40)
        with thresholds(visa_active_set=0):
            model = sf.VisaRegressor(alpha=0.05, relax=1.5, ridge=0).fit(X, y)
        assert model.coef_.any() and not model.coef_[np.arange(120) % 3 > 0].any()


def sparse_truth(rng):
    X = rng.normal(size=(90, 120))
    return X, X[:, :4] @ [3, -2, 2, 1] + rng.normal(size=90)


def dense_truth(rng):
    X = rng.normal(size=(90, 120)) + rng.normal(size=(90, 12)).repeat(10, axis=1)
    return X, X[:, :80].sum(axis=1) / 10 + rng.normal(size=90)


def second_dip(rng):
    X = rng.normal(size=(120, 60))
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    return X, 30 * (X[:, 0] - X[:, 1]) + rng.normal(size=120)


@pytest.mark.parametrize("criterion", ["cv", "ebic"])
@pytest.mark.parametrize("draw", [sparse_truth, dense_truth, second_dip])
def test_stages_score_and_choose_as_the_whole_grid_does(draw, criterion):
    X, y = draw(np.random.default_rng(0))
    model = sf.VisaRegressor(ridge=[0, 0.3], cv=5, criterion=criterion)
    with thresholds(visa_active_set=np.inf) as plain:
        whole, coef = model.fit(X, y).tuning_.set_index(KEYS), model.coef_
    with thresholds(visa_active_set=0) as fast:
        staged = model.fit(X, y).tuning_.set_index(KEYS)
    assert "visa_active_set" in fast - plain
    assert_allclose(model.coef_, coef, atol=1e-7)
    assert_allclose(staged["n_selected"], whole["n_selected"][staged.index])
    if criterion == "cv":
        assert_allclose(staged["cv_error"], whole["cv_error"][staged.index], rtol=1e-6)
    if draw is sparse_truth:
        assert len(staged) < 0.7 * len(whole) and model.tuning_.attrs["stop_reason"]


@pytest.mark.parametrize("relax", ["auto", 0, [1.75, 2]])
def test_without_the_early_stop_the_stages_cover_the_grid_once(relax):
    X, y = sparse_truth(np.random.default_rng(1))
    model = sf.VisaRegressor(relax=relax, ridge=0.1, cv=2)
    whole = model.fit(X, y).tuning_
    with thresholds(visa_active_set=0, early_stop=np.inf):
        assert_allclose(model.fit(X, y).tuning_, whole, rtol=1e-6)
