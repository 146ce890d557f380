"""`compare` and `StabilitySelection` with every family, every kind of term, gaps and genotypes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, xlogy
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import log_loss, mean_poisson_deviance, mean_tweedie_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sparsefold as sf
from sparsefold.families import NegativeBinomial, Tweedie

N = 240
TRAIN, TEST = np.arange(160), np.arange(160, N)
SPLIT = [(TRAIN, TEST)]
KINDS = ["negative_binomial", "gamma", "tweedie", "binomial", "cox", "classes", "responses"]


def table_of(n_columns=30, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(N, n_columns))).add_prefix("x"), rng


def respond(kind, first, second, rng, **options):
    """Return a model, a response on which two columns act, and its row arguments."""
    first, second = np.asarray(first), np.asarray(second)
    eta = 0.8 * (first - second)
    if kind == "cox":
        death, end = rng.exponential(np.exp(-eta)), rng.exponential(3, len(eta))
        y = pd.DataFrame({"time": np.minimum(death, end), "event": death < end})
        return sf.SparseCox(**options), y, {}
    if kind == "classes":
        scores = 2 * np.c_[first, second, 0 * eta] + rng.gumbel(size=(len(eta), 3))
        return sf.SparseClassifier(**options), np.array([*"abc"])[scores.argmax(axis=1)], {}
    if kind == "responses":
        y = (np.c_[first, second] + rng.normal(size=(len(eta), 2))) * [1, 1000]
        return sf.SparseRegressor(**options), y, {}
    model, trials = sf.SparseRegressor(family=kind, **options), rng.integers(5, 40, len(eta))
    if kind == "binomial":
        return model, rng.binomial(trials, expit(eta)) / trials, {"sample_weight": trials}
    amounts = rng.gamma(4, np.exp(eta))
    y = {"gamma": amounts, "tweedie": rng.gamma(rng.poisson(amounts))}.get(kind)
    return model, rng.poisson(amounts) if y is None else y, {}


@pytest.mark.parametrize("kind", KINDS)
def test_compare_prefers_the_fit_to_the_empty_model(kind):
    X, rng = table_of()
    fit, y, by_row = respond(kind, X["x0"], X["x1"], rng, alpha=0.03)
    empty = type(fit)(**fit.get_params() | {"alpha": 1e3})
    table = sf.compare({"fit": fit, "empty": empty}, X, y, cv=4, **by_row)
    assert table.loc["empty", "difference"] > 3 * table.loc["empty", "difference_se"] > 0
    assert table["size"].tolist()[1] == 0
    assert ("squared" if kind == "responses" else "deviance") in table.attrs["error"]


@pytest.mark.parametrize("penalty", ["lasso", "group_lasso"])
@pytest.mark.parametrize("kind", KINDS)
def test_stability_finds_the_two_effects(kind, penalty):
    X, rng = table_of()
    model, y, by_row = respond(kind, X["x0"], X["x1"], rng, penalty=penalty)
    stable = sf.StabilitySelection(model, n_resamples=10, threshold=0.9).fit(X, y, **by_row)
    assert sorted(stable.summary().index) == ["x0", "x1"]
    assert stable.transform(X).columns.tolist() == ["x0", "x1"]


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_the_partial_likelihood_and_concordance_are_those_of_the_held_out_rows(ties):
    X, rng = table_of(3)
    site, offset = rng.integers(0, 3, N), rng.normal(size=N) / 3
    _, y, _ = respond("cox", X["x0"], site, rng)
    y["time"] = np.ceil(10 * y["time"])
    frame, plain = X.assign(site=site), sf.SparseCox(alpha=0.01, ties=ties)
    rivals = {"strata": sf.SparseCox(alpha=0.01, ties=ties, strata_column="site"), "plain": plain}
    table = sf.compare(rivals, frame, y, cv=SPLIT, offset=offset)
    for name, model in rivals.items():
        risks = model.fit(frame[:160], y[:160], offset=offset[:160]).predict(frame, offset)

        def log_likelihood(rows, scale, risks=risks):
            data = y["time"][rows], risks[rows, None], y["event"][rows]
            return sm.PHReg(*data, strata=site[rows], ties=ties).loglike(np.array([scale]))

        # The deviance is measured from a constant, which is the same for every fit.
        table.loc[name, "added"] = log_likelihood(np.arange(N), 1) - log_likelihood(TRAIN, 1)
        time, event, own = y["time"].to_numpy()[TEST], y["event"].to_numpy()[TEST], site[TEST]
        later = (time[:, None] < time) | ((time[:, None] == time) & ~event)
        pairs = event[:, None] & later & (own[:, None] == own)
        agrees = (risks[TEST, None] > risks[TEST])[pairs].mean()
        assert table.loc[name, "concordance"] == pytest.approx(agrees)
    differences = table.loc["plain"] - table.loc["strata"]
    assert differences["error"] == pytest.approx(-2 * differences["added"] / len(TEST))


class FirstColumn(BaseEstimator):
    """A survival model of another library, whose risks are no log hazards."""

    def fit(self, X, y):
        assert y.dtype.names == ("died", "days")
        self.n_features_in_ = X.shape[1]
        return self

    def predict(self, X):
        return np.exp(np.asarray(X)[:, 0])


def test_other_survival_models_are_judged_by_concordance():
    X, rng = table_of(3)
    cox, y, _ = respond("cox", X["x0"], X["x1"], rng, alpha=0.01)
    y = np.rec.fromarrays([y["event"], y["time"]], names=["died", "days"])
    rivals = {"cox": make_pipeline(StandardScaler(), cox), "other": FirstColumn()}
    table = sf.compare(rivals, X, y, cv=3)
    assert table.attrs["error"] == "1 - concordance"
    assert 0.6 < table.loc["other", "concordance"] < table.loc["cox", "concordance"]
    with pytest.raises(TypeError, match="survival"):
        sf.compare({"cox": cox, "line": sf.SparseRegressor()}, X, y)
    with pytest.raises(ValueError, match="concordance"):
        sf.compare({"cox": cox}, X, y, scoring="r2")


def held_out(model, X, y, **by_row):
    return model.fit(X[:160], y[:160], **{key: own[:160] for key, own in by_row.items()})


def test_counts_share_one_yardstick_unless_they_share_a_theta():
    X, rng = table_of(3)
    auto, y, _ = respond("negative_binomial", X["x0"], X["x1"], rng, alpha=0.02)
    rivals = {"auto": auto, "poisson": sf.SparseRegressor(family="poisson", alpha=0.02)}
    expected = [
        mean_poisson_deviance(y[TEST], held_out(m, X, y).predict(X[160:])) for m in rivals.values()
    ]
    np.testing.assert_allclose(sf.compare(rivals, X, y, cv=SPLIT)["error"], expected)
    fixed = sf.SparseRegressor(family=NegativeBinomial(theta=4), alpha=0.02)
    theirs = sm.families.NegativeBinomial(alpha=1 / 4)
    expected = theirs.deviance(y[TEST], held_out(fixed, X, y).predict(X[160:])) / len(TEST)
    assert sf.compare({"fixed": fixed}, X, y, cv=SPLIT)["error"].item() == pytest.approx(expected)


def test_the_power_of_another_librarys_tweedie_model_is_read():
    X, rng = table_of(3)
    _, y, _ = respond("tweedie", X["x0"], X["x1"], rng)
    ours = sf.SparseRegressor(family=Tweedie(power=1.2), alpha=0.02)
    table = sf.compare({"ours": ours, "theirs": TweedieRegressor(power=1.2)}, X, y, cv=SPLIT)
    expected = mean_tweedie_deviance(y[TEST], held_out(ours, X, y).predict(X[160:]), power=1.2)
    assert table.loc["ours", "error"] == pytest.approx(expected)
    assert sf.compare({"normal": TweedieRegressor()}, X, y).attrs["error"] == "mean squared error"


def test_shares_keep_their_trials_together():
    X, rng = table_of(3)
    model, y, by_row = respond("binomial", X["x0"], X["x1"], rng, alpha=0.01)
    rivals = {"fit": model, "mean": DummyRegressor()}
    mean, seen = held_out(model, X, y, **by_row).predict(X[160:]), y[TEST]
    deviances = 2 * (xlogy(seen, seen / mean) + xlogy(1 - seen, (1 - seen) / (1 - mean)))
    expected = np.average(deviances, weights=by_row["sample_weight"][TEST])
    assert sf.compare(rivals, X, y, cv=SPLIT, **by_row)["error"]["fit"] == pytest.approx(expected)
    sizes = []
    counting = lambda model, X, y, sample_weight: sizes.append(len(y)) or 0.0  # noqa: E731
    sf.compare({"fit": model}, X, y, cv=4, scoring=counting, weight_type="counts", **by_row)
    assert sizes == [N / 4] * 4


def test_several_classes_with_an_offset_each():
    X, rng = table_of(3)
    model, y, _ = respond("classes", X["x0"], X["x1"], rng, alpha=0.01)
    table = sf.compare({"fit": model, "prior": DummyClassifier()}, X, y, cv=SPLIT)
    chances = held_out(model, X, y).predict_proba(X[160:])
    assert table.loc["fit", "error"] == pytest.approx(2 * log_loss(y[TEST], chances))
    offset = rng.normal(size=(N, 3))
    chances = held_out(model, X, y, offset=offset).predict_proba(X[160:], offset[160:])
    table = sf.compare({"fit": model}, X, y, cv=SPLIT, offset=offset)
    assert table["error"].item() == pytest.approx(2 * log_loss(y[TEST], chances))


def test_several_responses_count_alike_and_may_have_gaps():
    X, rng = table_of(3)
    model, y, _ = respond("responses", X["x0"], X["x1"], rng, alpha=0.02, missing="impute")
    y[::7, 0] = np.nan
    errors = (y[TEST] - held_out(model, X, y).predict(X[160:])) / np.nanstd(y, axis=0)
    table = sf.compare({"fit": model}, X, y, cv=SPLIT)
    assert table["error"].item() == pytest.approx(np.nansum(errors**2) / errors.size)
    named = sf.compare({"fit": model}, X, pd.DataFrame(y, columns=["u", "v"]), cv=SPLIT)
    assert named["error"].item() == pytest.approx(table["error"].item())
    stable = sf.StabilitySelection(model, n_resamples=10).fit(X, y)
    assert stable.get_support().tolist() == [True, True, False]
    with pytest.raises(ValueError, match="NaN"):
        sf.compare({"fit": sf.SparseRegressor()}, X, y)


@pytest.mark.parametrize("kind", ["gamma", "cox"])
def test_a_curve_without_a_slope_is_seen_only_as_smooth(kind):
    X, rng = table_of(12)
    X["x0"] = np.tile(np.linspace(-2, 2, N // 2), 2)
    line, y, _ = respond(kind, X["x0"] ** 2, X["x1"], rng, alpha=0.03)
    curve = type(line)(**line.get_params() | {"smooth": ["x0", "x5"]})
    table = sf.compare({"line": line, "curve": curve}, X, y, cv=4)
    assert table.loc["line", "difference"] > 3 * table.loc["line", "difference_se"] > 0
    frequencies = [
        sf.StabilitySelection(m, n_resamples=10).fit(X, y).frequencies_ for m in (line, curve)
    ]
    assert frequencies[0][0] < 0.75 and frequencies[1][:2].min() == 1 > frequencies[1][5] + 0.5


@pytest.mark.parametrize("penalty", ["group_lasso", "group_exponential"])
def test_overlapping_groups_are_candidates_of_their_own(penalty):
    X, rng = table_of(40)
    groups = {f"g{j}": X.columns[j : j + 3].tolist() for j in range(0, 37, 2)}
    y = X[groups["g2"]].sum(axis=1) + rng.normal(size=N)
    model = sf.SparseRegressor(penalty=penalty, groups=groups)
    stable = sf.StabilitySelection(model, n_resamples=20, threshold=0.9).fit(X, y)
    assert stable.get_feature_names_out().tolist() == groups["g2"]
    assert stable.group_frequencies_["g2"] == 1 and len(stable.coef_names_) == 40
    members = stable.summary()["members"]
    assert sorted(members.sum()) == groups["g2"] and not stable.summary()["twins"].sum()
    assert len(members) == (1 if penalty == "group_lasso" else 3)
    stable.plot()
    table = sf.compare({"groups": model, "mean": DummyRegressor()}, X, y, cv=3)
    assert table["error"].idxmin() == "groups"


def test_gaps_are_filled_from_the_training_rows_alone():
    X, rng = table_of(3)
    y = (X["x0"] + rng.normal(size=N)).to_numpy()
    X.loc[160:, "x0"] += 2
    X.loc[::5, "x0"] = np.nan
    table = sf.compare({"fit": sf.SparseRegressor(alpha=0.01, missing="impute")}, X, y, cv=SPLIT)
    filled = X.fillna(X[:160].mean())
    errors = held_out(sf.SparseRegressor(alpha=0.01), filled, y).predict(filled[160:]) - y[TEST]
    assert table["error"].item() == pytest.approx(np.mean(errors**2))


def test_each_half_fills_its_own_gaps():
    X, rng = table_of(150)
    gaps = rng.random(N) < 0.5
    y = gaps + 0.1 * rng.normal(size=N)
    # Filled with the mean of all rows, x0 would mark its gaps in either half, and so foretell y.
    X["x0"] = np.where(gaps, np.nan, X["x0"] + 100 * (np.arange(N) < 160))
    model = sf.SparseRegressor(missing="impute")
    selector = sf.StabilitySelection(model, cv=SPLIT)
    assert selector.fit(X.fillna(X.mean()), y).frequencies_[0] == 1
    assert selector.fit(X, y).frequencies_[0] == 0
    assert selector.fit(X.to_numpy(), y).transform(X.to_numpy()).shape[0] == N


def test_strata_are_kept_and_never_candidates():
    X, rng = table_of(10)
    X["site"] = rng.choice([*"abc"], N)
    cox, y, _ = respond("cox", X["x0"], 3.0 * (X["site"] == "a"), rng, strata_column="site")
    stable = sf.StabilitySelection(cox, n_resamples=10, threshold=0.9).fit(X, y)
    assert stable.sets_ == [[0]] and stable.get_feature_names_out().tolist() == ["x0", "site"]
