"""Criteria under overdispersion, sampling weights and clusters, and the sandwich behind them."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import sparsefold as sf
from sparsefold.engine.designs.base import Panel
from sparsefold.families import ExponentialFamily
from sparsefold.families.base import get_family
from sparsefold.inputs.data import check_data
from sparsefold.tuning.sandwich import sandwich


def model_for(family, **options):
    if family == "binomial":
        return sf.SparseClassifier(alphas=25, **options)
    return sf.SparseRegressor(family=family, alphas=25, **options)


def respond(family, eta, rng):
    if family == "poisson":
        return rng.poisson(np.exp(eta))
    if family == "binomial":
        return 1.0 * (1.5 * eta + rng.logistic(size=len(eta)) > 0)
    return eta + rng.normal(size=len(eta))


@pytest.mark.parametrize("criterion", ["bic", "ebic"])
@pytest.mark.parametrize("unit", [1, 0.001, 50])
def test_overdispersed_counts_keep_noise_out_in_any_unit(criterion, unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 30))
    y = unit * rng.poisson(np.exp(2 + 0.4 * X[:, 0]) * rng.gamma(1, size=1500))
    model = model_for("poisson", criterion=criterion).fit(X, y)
    assert model.get_support(indices=True).tolist() == [0]
    mean = model.predict(X)
    pearson = ((y - mean) ** 2 / mean).sum() / (1500 - 2)
    assert model.tuning_["dispersion"][0] == pytest.approx(pearson, rel=1e-3)
    assert pearson > 5 * unit


def test_counts_are_never_taken_to_vary_less_than_poisson():
    rng = np.random.default_rng(0)
    model = model_for("poisson", criterion="bic").fit(
        rng.normal(size=(200, 5)), rng.binomial(4, 0.8, 200)
    )
    assert (model.tuning_["dispersion"] == 1).all()


def test_a_new_family_gets_its_dispersion_without_asking():
    class Amounts(ExponentialFamily):
        def link(self, mean):
            return np.log(mean)

        def mean(self, eta):
            return np.exp(eta)

        def variance(self, mean):
            return mean**2

        def deviance(self, y, eta):
            return 2 * (eta - np.log(y) + self.score(y, eta))

        def score(self, y, eta):
            return y * np.exp(-eta) - 1

        def curvature(self, y, eta):
            return y * np.exp(-eta)

    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 10))
    y = np.exp(0.04 * X[:, 0]) * rng.gamma(100, 0.01, 300)  # invisible at a dispersion of 1
    model = model_for(Amounts(), criterion="ebic").fit(X, y)
    assert model.get_support(indices=True).tolist() == [0]
    assert model.tuning_["dispersion"][0] == pytest.approx(0.01, rel=0.25)
    assert model.set_params(criterion="cv", cv=3, scoring="r2").fit(X, y).coef_[0] > 0


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_noise_between_clusters_stays_out_and_effects_within_are_found(family):
    cluster, model = np.arange(60).repeat(8), model_for(family, criterion="ebic")
    noisy, noisy_if_ignored, found = 0, 0, 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.normal(size=480), rng.normal(size=(60, 10))[cluster]]
        y = respond(family, 0.7 * X[:, 0] + rng.normal(size=60)[cluster], rng)
        noisy_if_ignored += model.fit(X, y).coef_[1:].any()
        noisy += model.fit(X, y, cv_groups=cluster).coef_[1:].any()
        found += model.coef_[0] > 0
    # Among independent rows, a sixth of such paths keep some noise.
    assert noisy <= 5 and noisy_if_ignored >= 10 and found >= 16


def test_a_real_effect_between_clusters_is_found():
    cluster, model, found = np.arange(60).repeat(8), model_for("gaussian", criterion="ebic"), 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(60, 10))[cluster]
        y = X[:, 0] + rng.normal(size=60)[cluster] + rng.normal(size=480)
        found += model.fit(X, y, cv_groups=cluster).coef_[0] > 0
    assert found >= 8
    with pytest.raises(ValueError, match="cv_groups has one label"):
        model.fit(X, y, cv_groups=0 * cluster)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_very_unequal_sampling_weights_keep_noise_out(family):
    noisy, found = 0, 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, weights = rng.normal(size=(800, 15)), rng.lognormal(7, 1.2, 800).round()
        y = respond(family, 0.7 * X[:, 0], rng)
        coef = model_for(family, criterion="ebic").fit(X, y, weights).coef_
        noisy, found = noisy + coef[1:].any(), found + (coef[0] > 0)
    assert noisy <= 2 and found == 10


@pytest.mark.parametrize("design", ["clusters", "sampling", "counts"])
def test_the_sandwich_is_that_of_statsmodels(design):
    rng, cluster = np.random.default_rng(0), np.arange(40).repeat(5)
    X = np.c_[np.ones(200), rng.normal(size=(200, 2))]
    y = rng.poisson(np.exp(X[:, 1] / 2 + rng.normal(size=40)[cluster]))
    w, poisson = rng.integers(1, 5, 200), sm.families.Poisson()
    if design == "clusters":
        given = {"cv_groups": cluster}
        fit = sm.GLM(y, X, poisson).fit(cov_type="cluster", cov_kwds={"groups": cluster})
        expected = fit.cov_params()
    else:
        given = {"sample_weight": w, "weight_type": design}
        glm = sm.GLM(y, X, poisson, var_weights=w)
        if design == "counts":
            glm = sm.GLM(y.repeat(w), X.repeat(w, axis=0), poisson)
        fit = glm.fit(cov_type="HC0")
        expected = fit.cov_params() * len(glm.endog) / (len(glm.endog) - 3)
    data = check_data(X, y, get_family("poisson"), **given)
    assert_allclose(sandwich(data, Panel.of(X.T), X @ fit.params), expected, rtol=1e-5)
