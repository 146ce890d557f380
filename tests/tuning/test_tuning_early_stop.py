"""The early stop: what it chooses, what it reports, and what it leaves whole."""

import numpy as np
import pytest
from varied_problems import FAMILIES, loss_from_stopping, simulated

import sparsefold as sf
from sparsefold.support.fast_paths import thresholds


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def sample():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 90))
    return X, X[:, :3] @ [2, -1, 1] + rng.normal(size=120)


def test_varied_problems_lose_nothing():
    found = [loss_from_stopping(simulated(seed, 90)) for seed in range(2 * len(FAMILIES))]
    assert max(one["loss"] for one in found) <= 0.1
    assert sum(one["tried"] < one["of"] for one in found) >= 5


@pytest.mark.parametrize("criterion", ["cv", "cv_1se", "bic", "aic", "gcv"])
def test_a_search_says_where_it_stopped_and_why(criterion, sample):
    with thresholds() as taken:
        early = sf.SparseRegressor(criterion=criterion).fit(*sample)
    with thresholds(early_stop=np.inf) as plain:
        whole = sf.SparseRegressor(criterion=criterion).fit(*sample)
    assert "early_stop" in taken - plain
    assert len(early.tuning_) == len(early.path_.alphas) < 70 and len(whole.tuning_) >= 100
    assert f"had clearly risen by alpha={early.path_.alphas[-1]:.3g}" in early.path_.stop_reason
    assert early.tuning_.attrs["stop_reason"] == early.path_.stop_reason
    assert whole.path_.stop_reason is None
    assert early.alpha_ == whole.alpha_
    np.testing.assert_allclose(early.coef_, whole.coef_, atol=1e-8)


@pytest.mark.parametrize("option", ["alpha", "alphas", "alpha_min_ratio"])
def test_a_given_grid_is_solved_whole(option, sample):
    alphas = sf.fit_path(*sample).alphas
    model = sf.SparseRegressor(**{option: 1e-4 if option == "alpha_min_ratio" else alphas})
    assert len(alphas) == 100 and model.fit(*sample).path_.stop_reason is None
    np.testing.assert_array_equal(model.tuning_["alpha"], alphas)


@pytest.mark.parametrize("penalty", ["mcp", "group_exponential"])
def test_a_paused_nonconvex_path_is_that_of_fit_path_and_of_a_fixed_alpha(penalty, rng):
    X = rng.normal(size=(150, 1000)) + rng.normal(size=(150, 200)).repeat(5, axis=1)
    y = X[:, :20:3].sum(axis=1) + 2 * rng.normal(size=150)
    options = {"penalty": penalty, "groups": None if penalty == "mcp" else np.arange(1000) // 5}
    model = sf.SparseRegressor(cv=5, **options).fit(X, y)
    others = np.flatnonzero(model.path_.alphas != model.alpha_)
    assert "clearly risen" in model.path_.stop_reason
    whole = sf.fit_path(X, y, **options)
    np.testing.assert_allclose(model.path_.coefs[others], whole.coefs[others], atol=1e-12)
    fixed = sf.SparseRegressor(alpha=model.alpha_, **options).fit(X, y)
    np.testing.assert_allclose(fixed.coef_, model.coef_, atol=1e-6)


@pytest.mark.parametrize("penalty", ["lasso", "mcp"])
@pytest.mark.parametrize("shape", [(200, 120), (600, 300)])
def test_a_second_dip_is_found_behind_a_clear_rise(penalty, shape, rng):
    X = rng.normal(size=shape)
    X[:, 1] = X[:, 0] + 0.02 * X[:, 1]
    y = 100 * (X[:, 0] - X[:, 1]) + 2 * X[:, 2] + rng.normal(size=len(X))
    model = sf.SparseRegressor(penalty=penalty, cv=5).fit(X, y)
    errors = model.tuning_["cv_error"].to_numpy()[: model.record_.tuning.chosen]
    assert (errors / np.minimum.accumulate(errors)).max() > 1.1
    np.testing.assert_allclose(model.coef_[:2], [100, -100], rtol=0.25)


def test_a_large_problem_is_not_solved_to_its_densest_fits(rng):
    X = rng.normal(size=(800, 750))
    model = sf.SparseRegressor(cv=3).fit(X, X[:, :5].sum(axis=1) + rng.normal(size=800))
    assert model.path_.df.max() < 300 and model.path_.kkt.max() <= 1e-4
    assert model.get_support()[:5].all()


def test_a_saturated_fold_resumes_to_the_same_errors(rng):
    X = rng.normal(size=(60, 8))
    y = X[:, 0] + 0.15 * rng.normal(size=60) > 0
    with thresholds(checkpoints=0) as taken:
        resumed = sf.SparseClassifier(cv=5).fit(X, y)
    waited = sf.SparseClassifier(cv=5).fit(X, y)
    assert "checkpoints" in taken
    np.testing.assert_allclose(resumed.tuning_["cv_error"], waited.tuning_["cv_error"], rtol=1e-2)
