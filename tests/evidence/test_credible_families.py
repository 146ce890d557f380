"""Credible sets for counts, amounts, shares and survival; with gaps; and among many columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from sparsefold import CredibleSets
from sparsefold.families import NegativeBinomial
from sparsefold.support.fast_paths import thresholds

FAMILIES = ["poisson", "negative_binomial", "gamma", "tweedie", "binomial", "cox"]


def respond(family, eta, rng):
    """Return an overdispersed response, and its weights."""
    n = len(eta)
    if family == "cox":
        death, end = rng.exponential(np.exp(-eta)), rng.exponential(3, n)
        return pd.DataFrame({"time": np.minimum(death, end), "event": death < end}), None
    if family == "binomial":
        trials = rng.integers(2, 200, n)
        return rng.binomial(trials, rng.beta(6 * expit(eta), 6 * expit(-eta))) / trials, trials
    if family == "gamma":
        return rng.lognormal(eta), None
    counts = rng.poisson(rng.gamma(1.5, (1 if family == "tweedie" else 8) * np.exp(eta)))
    return rng.gamma(counts) if family == "tweedie" else counts, None


def problem(family, n_rows=250, n_columns=40, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, *respond(family, 0.7 * X[:, 0] - 0.5 * X[:, 1], rng)


@pytest.mark.parametrize("family", FAMILIES)
def test_effects_are_found_and_estimated(family):
    fit = CredibleSets(family=family).fit(*problem(family))
    assert sorted(fit.sets_) == [[0], [1]]
    table = fit.summary(level=0.999).loc[["x0", "x1"]]
    assert (table["lower"] < [0.7, -0.5]).all() and (table["upper"] > [0.7, -0.5]).all()
    assert (table["upper"] - table["lower"]).max() < 0.8
    assert "ratio" in table.columns.name


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie", "binomial", "cox"])
def test_overdispersed_noise_is_not_credited_to_rare_bits(family):
    rng = np.random.default_rng(1)
    X = rng.random((150, 300)) < rng.uniform(0.005, 0.1, 300)
    fits = [
        CredibleSets(family=family).fit(X, *respond(family, np.zeros(150), rng)) for _ in "abcd"
    ]
    assert sum(len(fit.sets_) for fit in fits) == 0


def test_theta_and_the_dispersion_are_those_left_by_the_effects():
    X, y, _ = problem("poisson", n_rows=1500, n_columns=10)
    assert CredibleSets(family="poisson").fit(X, y).family_.theta == pytest.approx(1.5, rel=0.15)
    amounts = np.random.default_rng(0).gamma(400, np.exp(X[:, 0] + 0.01 * X[:, 1]))
    fit = CredibleSets(family="gamma").fit(X, amounts)
    assert fit.dispersion_ == pytest.approx(1 / 400, rel=0.15)
    assert sorted(fit.sets_) == [[0], [1]]


def test_a_theta_that_is_given_too_large_is_made_up_for():
    X, y, _ = problem("poisson")
    fit = CredibleSets(family=NegativeBinomial(theta=50)).fit(X, y)
    assert fit.family_.theta == 50 and fit.dispersion_ > 3
    assert sorted(fit.sets_) == [[0], [1]]


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie"])
def test_one_wild_response_neither_hides_effects_nor_makes_one(family):
    X, y, _ = problem(family, n_rows=400, n_columns=400)
    y[0], X[:, 2] = 10_000 * y.mean(), np.arange(400) < 10
    assert sorted(CredibleSets(family=family).fit(X, y).sets_) == [[0], [1]]


def test_several_wild_responses_in_one_rare_column_are_an_effect():
    X, y, _ = problem("poisson")
    y[:4], X[:, 2] = [4000, 9000, 6000, 12000], np.arange(250) < 4
    assert sorted(CredibleSets(family="poisson").fit(X, y).sets_) == [[0], [1], [2]]


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize("unit", [1e-8, 1000])
def test_the_units_of_y_change_nothing(family, unit):
    X, y, _ = problem(family, n_rows=80, n_columns=10)
    fits = [CredibleSets(family=family).fit(X, own) for own in (y, y * unit)]
    np.testing.assert_allclose(*(fit.probabilities_ for fit in fits), atol=0.08)
    assert fits[0].sets_ == fits[1].sets_ != []


@pytest.mark.parametrize("family", ["poisson", "gamma", "tweedie", "binomial"])
def test_a_constant_response_has_no_sets(family):
    assert CredibleSets(family=family).fit(problem(family)[0], np.full(250, 0.25)).sets_ == []


@pytest.mark.parametrize("family", ["poisson", "cox"])
def test_threads_change_nothing(family):
    X, y, _ = problem(family, n_rows=60)
    one, two = (CredibleSets(family=family, n_jobs=count).fit(X, y) for count in (1, 2))
    np.testing.assert_array_equal(one.probabilities_, two.probabilities_)


def test_auto_knows_survival_and_takes_other_numbers_as_gaussian():
    X, y, _ = problem("cox", n_rows=100, n_columns=5)
    records = np.rec.fromarrays([y["event"], y["time"]], names=["died", "days"])
    for given in y, records:
        assert CredibleSets().fit(X, given).family_.name == "cox"
    for given in np.arange(100) % 7, np.linspace(0, 1, 100):
        assert CredibleSets().fit(X, given).family_.name == "gaussian"


def test_auto_takes_overdispersed_counts_as_counts_but_not_other_whole_numbers():
    X, y, _ = problem("poisson", n_columns=5)
    auto, named = (CredibleSets(family=family).fit(X, y) for family in ("auto", "poisson"))
    np.testing.assert_array_equal(auto.probabilities_, named.probabilities_)
    assert CredibleSets(family="gaussian").fit(X, y).family_.name == "gaussian"
    rng = np.random.default_rng(0)
    ratings, marks = rng.choice(5, 250, p=[0.5, 0.3, 0.1, 0.05, 0.05]) + 1, np.arange(250) % 101
    for other in ratings, marks, y + 18, y + 0.5, y - 1:
        assert CredibleSets(n_sweeps=5, tol=1).fit(X, other).family_.name == "gaussian"
    table = pd.DataFrame({"x": X[:, 0] > 0, "y": y}).value_counts().reset_index()
    fit = CredibleSets(weight_type="counts").fit(table[["x"]], table["y"], table["count"])
    assert fit.family_.name == "negative_binomial"


def test_a_column_that_differs_only_between_strata_is_no_effect():
    rng = np.random.default_rng(2)
    site = rng.integers(0, 4, 300)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["dose", "echo", "noise"])
    X = X.assign(dose=X["dose"] + 10 * site, echo=site + 0.2 * X["echo"], size=site**2)
    y, _ = respond("cox", (0.6 * (X["dose"] - 10 * site) + site**2 / 3).to_numpy(), rng)
    assert [3] in CredibleSets().fit(X, y).sets_
    named = CredibleSets(strata_column="site").fit(X.assign(site=[*map(chr, 97 + site)]), y)
    assert named.sets_ == [[0]] and named.probabilities_[3] == 0
    assert named.get_feature_names_out().tolist() == ["dose", "site"]
    in_y = CredibleSets().fit(X, y.assign(stratum=site))
    np.testing.assert_array_equal(in_y.probabilities_, named.probabilities_[:4])


def test_cutting_follow_up_into_two_rows_adds_no_evidence():
    X, y, _ = problem("cox", n_rows=60, n_columns=6)
    cut = y["time"] / 2
    rows = pd.concat([y.assign(start=0.0, time=cut, event=False), y.assign(start=cut)])
    whole, halves = (
        CredibleSets(n_sweeps=500).fit(*data)
        for data in [(X, y), (np.r_[X, X], rows.reset_index(drop=True))]
    )
    np.testing.assert_allclose(whole.probabilities_, halves.probabilities_, atol=0.06)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "cox"])
def test_gaps_are_filled_with_the_mean(family):
    X, y, _ = problem("gamma" if family == "gaussian" else family, n_columns=8)
    X = pd.DataFrame(X).mask(np.random.default_rng(3).random(X.shape) < 0.05)
    with pytest.raises(ValueError, match="impute"):
        CredibleSets(family=family).fit(X, y)
    imputing = CredibleSets(family=family, missing="impute").fit(X, y)
    filled = CredibleSets(family=family).fit(X.fillna(X.mean()), y)
    np.testing.assert_allclose(imputing.probabilities_, filled.probabilities_, atol=0.01)
    assert imputing.transform(X).isna().any(axis=None)


def test_several_outputs_are_refused():
    X, _, _ = problem("gamma")
    with pytest.raises(ValueError, match="one linear predictor"):
        CredibleSets().fit(X, X[:, :2])
    with pytest.raises(ValueError, match="name the columns 'time' and 'event'"):
        CredibleSets().fit(X, problem("cox")[1].rename(columns={"event": "status"}))
    for family in "auto", "multinomial":
        with pytest.raises(ValueError, match="one linear predictor"):
            CredibleSets(family=family).fit(X, np.resize([*"abc"], 250))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_screening_keeps_near_copies_masked_effects_and_the_multiplicity(family):
    rng = np.random.default_rng(4)
    X = pd.DataFrame(rng.normal(size=(200, 6000)))
    X[1] = X[0] + 0.05 * X[1]
    X[3] = 0.8 * X[2] + 0.6 * X[3]  # which alone is unrelated to the response
    X[4] = pd.Categorical(rng.choice([*"abc"], 200))
    eta = (0.6 * X[0] + 1.25 * (X[2] - 1.25 * X[3] * 0.64) + (X[4] == "b") + 0.1 * X[5]).to_numpy()
    y = eta + 0.4 * rng.normal(size=200) if family == "gaussian" else rng.poisson(3 * np.exp(eta))
    fits = []
    for least in 0, np.inf:
        with thresholds(screened_candidates=least) as taken:
            fits.append(CredibleSets(family=family, n_sweeps=300).fit(X, y))
        assert ("screened_candidates" in taken) == (least == 0)
    screened, whole = fits
    assert (screened.probabilities_[:5] > 0).all() and screened.probabilities_[2:5].min() > 0.9
    np.testing.assert_allclose(screened.probabilities_, whole.probabilities_, atol=0.12)
    assert sorted(map(sorted, screened.sets_)) == sorted(map(sorted, whole.sets_))
