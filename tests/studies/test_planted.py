"""`simulate_selection`, checked with selectors whose error rates are known."""

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse, stats
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectFpr, SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sparsefold as sf
from sparsefold.studies.planted import Planter, check_response, score_sets

X = np.random.default_rng(0).normal(size=(300, 10))


class Always(BaseEstimator):
    def __init__(self, sets):
        self.sets = sets

    def fit(self, X, y):
        self.sets_ = self.sets
        return self


def test_fixed_lists_have_the_rates_of_their_closed_forms():
    selectors = {
        "all": Always([[j] for j in range(10)]),
        "vague": Always([range(10)]),
        3: Always([]),
    }
    table = sf.simulate_selection(selectors, X, n_signals=1, n_replicates=3)
    expected = [[0.9, 1, 1, 9, 1], [0, 0.1, 1, 0, 1], [0, 0, 0, 0, 0]]
    assert np.allclose(table[["fdr", "power", "found", "n_false", "null_rate"]], expected)
    assert list(table.index) == list(selectors)


def test_a_test_of_each_column_has_its_nominal_level_without_signal():
    table = sf.simulate_selection({"t": SelectFpr(f_regression, alpha=0.05)}, X, n_replicates=300)
    rate, se = table.loc["t", ["null_rate", "null_rate_se"]]
    assert abs(rate - (1 - 0.95**10)) < 3 * se and se == pytest.approx(
        (rate * (1 - rate) / 299) ** 0.5
    )


def test_twins_count_as_one_set_and_are_never_planted_together():
    planter = Planter(np.c_[X[:, :3], -2 * X[:, 0], X[:, 1], np.ones(300)], covariates=[2])
    scores = score_sets([[3], [0], [1], [4], [2], [5]], np.array([0]), planter)
    assert scores == {"fdr": 2 / 3, "power": 0.5, "found": 1, "n_false": 2, "n_sets": 3}
    for seed in range(10):
        planted, _ = planter.plant(np.random.default_rng(seed), 2)
        assert sorted(planted % 3) == [0, 1]


def test_responses_have_the_strength_and_the_mean_that_are_asked_for():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=40_000)
    y = check_response("gaussian", 7, None).draw(rng, signal, 0.3)
    assert [y.mean(), np.corrcoef(y, signal)[0, 1] ** 2] == pytest.approx([7, 0.3], abs=0.02)
    noise = check_response("gaussian", None, 3).draw(rng, signal, 0)
    assert stats.kstest(noise * 3**0.5, "t", (3,)).pvalue > 0.01
    for family, mean, model, variance in [
        ("binomial", 0.1, LogisticRegression(), np.pi**2 / 3),
        (sf.families.Poisson(), 2, PoissonRegressor(alpha=0), np.log(1.5)),
    ]:
        y = check_response(family, mean, None).draw(rng, signal, 0.5)
        slope = model.fit(signal[:, None], y).coef_.item()
        assert [y.mean(), slope**2] == pytest.approx([mean, variance], rel=0.06)


@pytest.mark.parametrize(
    ("family", "model"),
    [
        ("gaussian", sf.SparseRegressor(criterion="ebic")),
        ("binomial", sf.SparseClassifier(criterion="ebic")),
        ("poisson", sf.SparseRegressor(family="poisson", criterion="ebic")),
    ],
)
def test_every_form_of_a_table_gives_the_same_figures(family, model):
    bits, options = X > 0.5, {"family": family, "n_signals": 2, "n_replicates": 2}
    forms = bits, sparse.csr_array(bits), pd.DataFrame(bits).add_prefix("b")
    first, *others = (
        sf.simulate_selection({"m": model}, form, **options).drop(columns="seconds")
        for form in forms
    )
    assert first.loc["m", "power"] == 1 and all(np.allclose(first, other) for other in others)


def test_pipelines_are_scored_on_the_columns_of_a_frame_with_factors_and_gaps():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        np.where(rng.random((300, 3)) < 0.01, np.nan, X[:, :3]), columns=list("abc")
    )
    frame.insert(0, "site", rng.choice(["north", "south", "west"], 300))
    steps = make_column_transformer((SimpleImputer(), list("cba")), (OneHotEncoder(), ["site"]))
    selectors = {
        "first": make_pipeline(steps, SelectKBest(f_regression, k=1), LinearRegression()),
        "inside": sf.StabilitySelection(make_pipeline(steps, sf.SparseRegressor()), n_resamples=2),
    }
    table = sf.simulate_selection(selectors, frame, n_signals=1, n_replicates=12, null=False)
    assert (table["power"] == 1).all() and table.loc["first", "fdr"] == 0


def test_workers_and_a_folder_change_nothing(tmp_path):
    selectors = {"m": sf.SparseRegressor(cv=3, alphas=10, random_state=None)}
    one = sf.simulate_selection(selectors, X, n_replicates=4)
    sf.simulate_selection(selectors, X, n_replicates=2, folder=tmp_path)
    with parallel_config(backend="threading"):
        two = sf.simulate_selection(selectors, X, n_replicates=4, folder=tmp_path, n_jobs=2)
    assert one.drop(columns="seconds").equals(two.drop(columns="seconds"))
    with pytest.raises(ValueError):
        sf.simulate_selection(selectors, X[::-1], n_replicates=4, folder=tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selectors": [Always([])]}, "must be a dict"),
        ({"selectors": {"m": Always}}, "must be an estimator"),
        ({"selectors": {"m": LinearRegression()}}, "SelectFromModel"),
        ({"selectors": {"m": sf.SparseClassifier()}}, "family='binomial'"),
        ({"n_signals": 11}, "10 distinct"),
        ({"strength": 1}, "strength"),
        ({"family": "multinomial"}, "family must be one of"),
        ({"family": "poisson", "dispersion": 2}, "NegativeBinomial"),
        ({"family": "gamma", "n_trials": 5}, "n_trials is for"),
        ({"family": "binomial", "n_trials": 5, "dispersion": 5}, "dispersion"),
        ({"family": "poisson", "noise_df": 3}, "noise_df is for"),
        ({"family": "binomial", "mean": 1}, "mean"),
        ({"covariates": "age"}, "not a column"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sf.simulate_selection(**{"selectors": {"m": Always([])}, "X": X, **options})


@pytest.mark.parametrize(
    ("family", "options", "variance"),
    [
        ("negative_binomial", {}, 3 + 9 / 2),
        (sf.families.NegativeBinomial(theta=0.5), {"mean": 2}, 2 + 4 / 0.5),
        ("gamma", {"mean": 10}, 50),
        (sf.families.Tweedie(power=1.2), {"mean": 4, "dispersion": 3}, 3 * 4**1.2),
        ("binomial", {"mean": 0.2, "n_trials": 20, "dispersion": 4}, 4 * 0.16 / 20),
    ],
)
def test_a_response_has_the_mean_and_variance_that_are_asked_for(family, options, variance):
    rng = np.random.default_rng(0)
    response, signal = check_response(family, **options), rng.normal(size=100_000)
    assert response.draw(rng, signal, 0).var() == pytest.approx(variance, rel=0.05)
    assert response.draw(rng, signal, 0.5).mean() == pytest.approx(response.mean, rel=0.03)


def test_planted_times_have_proportional_hazards():
    rng = np.random.default_rng(0)
    signal = rng.normal(size=5000)
    y = check_response("cox", mean=0.4).draw(rng, signal, 0.5)
    assert y["event"].mean() == pytest.approx(0.4, abs=0.001)
    slope = sf.SparseCox(alpha=0.0).fit(signal[:, None], y).coef_.item()
    assert slope == pytest.approx(np.pi / np.sqrt(6), abs=0.08)


@pytest.mark.parametrize("family", ["negative_binomial", "gamma", "tweedie", "binomial", "cox"])
def test_signals_are_found_in_every_family(family):
    X = np.random.default_rng(0).normal(size=(300, 10))
    options = {"n_trials": 30, "dispersion": 3} if family == "binomial" else {}
    selectors = {"sets": sf.CredibleSets(family=family)}
    table = sf.simulate_selection(
        selectors, X, family=family, n_signals=2, n_replicates=1, **options
    )
    assert table.loc["sets", ["fdr", "power", "null_rate"]].tolist() == [0, 1, 0]
