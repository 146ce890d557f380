"""The varying-coefficient regressor on counts, amounts and shares, and with missing values."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from oracles import assert_close
from sparsefold import VaryingCoefficientClassifier
from sparsefold import VaryingCoefficientRegressor as Varying
from sparsefold.families import NegativeBinomial

PEERS = {
    "negative_binomial": sm.families.NegativeBinomial(alpha=1 / 2),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
    "binomial": sm.families.Binomial(),
}
DISPERSIONS = {"negative_binomial": 1, "gamma": 0.5, "tweedie": 20, "binomial": 3}
TRUTH = ["varying", "constant", *["zero"] * 6]


def simulate(name, seed=0, n=600):
    """Return X, y and weights; x0 has the effect 2t - 1, x1 has 0.5, and all are overdispersed."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(n, 8)), rng.random(n)]
    eta = X[:, 0] * (2 * X[:, -1] - 1) + 0.5 * X[:, 1]
    if name == "binomial":
        chance = rng.beta(9 * expit(eta), 9 * expit(-eta))
        return X, rng.binomial(21, chance) / 21, np.full(n, 21)
    if name == "tweedie":
        return X, rng.gamma(rng.poisson(np.exp(eta / 2)), 100 * np.exp(eta / 2)), None
    rates = rng.gamma(2, np.exp(2 + eta) / 2)
    return X, rates if name == "gamma" else rng.poisson(rates), None


@pytest.mark.parametrize("name", PEERS)
def test_the_defaults_find_the_structure_and_the_dispersion(name):
    model = Varying(family=name).fit(*simulate(name))
    assert model.structure_.tolist()[:2] == TRUTH[:2] and model.get_support()[2:].sum() <= 1
    assert model.dispersion_ == pytest.approx(DISPERSIONS[name], rel=0.2)


@pytest.mark.parametrize("name", PEERS)
def test_straight_curves_and_their_bands_are_those_of_statsmodels(name):
    X, y, trials = simulate(name)
    family = NegativeBinomial(theta=2) if name == "negative_binomial" else name
    dispersion = 2 * DISPERSIONS[name]
    model = Varying(family=family, n_basis=2, dispersion=dispersion).fit(X, y, trials)
    assert model.structure_.tolist() == TRUTH
    Z = np.c_[X[:, :2], X[:, 0] * X[:, -1], X[:, -1], np.ones(len(y))]
    peer = sm.GLM(y, Z, PEERS[name], var_weights=trials)
    coef = peer.fit(tol=1e-12).params
    covariance = dispersion * np.linalg.inv(-peer.hessian(coef, scale=1, observed=True))
    at_zero = model.bands([X[:, -1].min()]).set_index("name").loc["x1"]
    assert at_zero["coef"] == pytest.approx(coef[1], rel=1e-5)
    assert at_zero["se"] == pytest.approx(np.sqrt(covariance[1, 1]), rel=1e-4)


@pytest.mark.parametrize("n", [150, 600])
def test_theta_does_not_take_a_varying_effect_for_overdispersion(n):
    found = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.normal(size=(n, 8)), rng.random(n)]
        y = rng.poisson(rng.gamma(5, np.exp(3 + X[:, 0] * (3 * X[:, -1] - 1.5)) / 5))
        found.append(Varying(family="negative_binomial", n_basis=2).fit(X, y).family_.theta)
    assert np.median(found) == pytest.approx(5, rel=0.25)


@pytest.mark.parametrize("name", PEERS)
def test_the_levels_chosen_by_folds_give_the_same_fit_when_fixed(name):
    X, y, trials = simulate(name, n=200)
    model = Varying(family=name, n_basis=[2, 4], criterion="cv", cv=3).fit(X, y, trials)
    chosen = {name: getattr(model, f"{name}_") for name in ("n_basis", "alpha", "alpha_varying")}
    assert_close(Varying(family=name, **chosen).fit(X, y, trials).predict(X), model.predict(X))


@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize("name", ["gamma", "tweedie"])
def test_the_units_of_an_amount_change_no_curve(name, unit):
    X, y, _ = simulate(name, n=300)
    curves = [Varying(family=name).fit(X, own).coef_at([0.2, 0.8]) for own in (y, unit * y)]
    assert curves[0].any()
    assert_close(*curves, 1e-4)


def test_an_excluded_column_has_no_part_in_theta():
    X, y, _ = simulate("negative_binomial", n=200)
    model = Varying(family="negative_binomial", n_basis=2)
    theta = model.fit(X, y).family_.theta
    model.set_params(penalty_factor={0: np.inf}).fit(np.c_[np.log1p(y), X], y)
    assert model.family_.theta == pytest.approx(theta)


def test_an_index_with_one_value_is_named_before_theta_is_estimated():
    X, y, _ = simulate("negative_binomial", n=50)
    with pytest.raises(ValueError, match="has one value"):
        Varying(family="negative_binomial").fit(np.c_[X, np.ones(50)], y)


@pytest.mark.parametrize("kind", [Varying, VaryingCoefficientClassifier])
def test_gaps_take_the_mean_of_each_folds_training_rows(kind):
    X, y, _ = simulate("gamma", n=300)
    y = np.log(y) if kind is Varying else y > np.median(y)
    X[::5, 1] = np.nan
    X[:150, 1] += 1
    train, test = np.arange(150), np.arange(150, 300)
    options = {"n_basis": 2, "alpha": [0.02, 0.002], "alpha_varying": 0.01}
    options |= {"criterion": "cv", "cv": [(train, test)]}
    model = kind(missing="impute", **options).fit(X, y)
    by_fold, overall = (
        np.nan_to_num(X, nan=np.nanmean(X[rows, 1])) for rows in (train, slice(None))
    )
    errors = [
        fitted.tuning_.sort_values("alpha")["cv_error"]
        for fitted in (model, kind(**options).fit(by_fold, y))
    ]
    assert_close(*errors)
    filled = kind(**options).set_params(alpha=model.alpha_).fit(overall, y)
    assert model.coef_[1] and model.predict(X) == pytest.approx(filled.predict(overall))


def test_a_missing_level_gets_a_curve_and_a_missing_index_is_refused():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"arm": rng.choice(["drug", "placebo", None], 400), "age": rng.random(400)})
    y = X["arm"].isna() * 4 * X["age"] + rng.normal(size=400)
    model = Varying(index="age", missing="impute").fit(X, y)
    assert model.summary()["reference"].unique().tolist() == ["arm=drug"]
    new = pd.DataFrame({"arm": [None, "drug"], "age": 0.75})
    assert model.predict(new) == pytest.approx([3, 0], abs=0.4)
    with pytest.raises(ValueError, match="'age'"):
        model.fit(X.assign(age=X["age"].mask(X.index == 3)), y)
