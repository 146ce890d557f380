"""`effects` against statsmodels, its coverage, and data as users hold them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import expit
from sklearn.exceptions import NotFittedError

import sparsefold as sf

rng = np.random.default_rng(0)
N = 300
X = pd.DataFrame({"age": rng.normal(50, 9, N), "site": rng.choice(list("abc"), N)})
X["dose"] = rng.gamma(2, size=N)
DUMMIES = sm.add_constant(pd.get_dummies(X, drop_first=True, dtype=float)).iloc[:, [0, 1, 3, 4, 2]]
ETA = 0.04 * (X["age"] - 50) + 0.7 * (X["site"] == "c")
Y = ETA + rng.normal(size=N)
FREE = {"penalty_factor": [0, 0, 0], "alpha": 1.0}


def assert_agrees(table, peer, intervals=True):
    assert table.index.tolist() == ["age", "site=b", "site=c", "dose"]
    assert_allclose(table["estimate"], peer.params[1:], rtol=1e-6)
    assert_allclose(table["se"], peer.bse[1:], rtol=1e-5)
    if intervals:
        assert_allclose(table[["lower", "upper"]], peer.conf_int()[1:], rtol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        sf.SparseRegressor(**FREE),
        sf.SparseRegressor(alpha=0),
        sf.BestSubsetRegressor(max_features=5),
    ],
)
def test_least_squares_is_that_of_statsmodels(model):
    table = model.fit(X, Y).effects(X, Y)
    assert_agrees(table, sm.OLS(Y, DUMMIES).fit())
    assert "ratio" not in table


def test_odds_ratios_are_those_of_statsmodels_for_either_event():
    ill = np.random.default_rng(1).random(N) < expit(ETA)
    y = np.where(ill, "ill", "well")
    model = sf.SparseClassifier(**FREE).fit(X, y)
    table = model.effects(X, y, event="ill")
    assert_agrees(table, peer := sm.Logit(1.0 * ill, DUMMIES).fit(disp=0))
    assert_allclose(table[["ratio_lower", "ratio_upper"]], np.exp(peer.conf_int()[1:]), rtol=1e-5)
    assert_allclose(model.effects(X, y)["ratio_upper"], 1 / table["ratio_lower"])


def test_overdispersed_rates_take_the_larger_of_two_errors():
    offset, rng = np.log(np.linspace(1, 5, N)), np.random.default_rng(2)
    y = rng.poisson(rng.gamma(1, np.exp(ETA + offset)))
    model = sf.SparseRegressor(family="poisson", **FREE).fit(X, y, offset=offset)
    table, glm = (
        model.effects(X, y, offset=offset),
        sm.GLM(y, DUMMIES, sm.families.Poisson(), offset),
    )
    quasi, robust = glm.fit(scale="X2"), glm.fit(cov_type="HC0")
    assert_allclose(table["ratio"], np.exp(quasi.params[1:]), rtol=1e-6)
    larger = np.maximum(quasi.bse, robust.bse * np.sqrt(N / (N - 5)))
    assert_allclose(table["se"], larger[1:], rtol=1e-4)


def test_clusters_and_weights_give_the_robust_errors_of_statsmodels():
    model, cluster, weights = sf.SparseRegressor(**FREE), np.arange(N) // 5, np.linspace(0.5, 2, N)
    peer = sm.OLS(Y, DUMMIES).fit(cov_type="cluster", cov_kwds={"groups": cluster})
    assert_agrees(model.fit(X, Y, cv_groups=cluster).effects(X, Y, cv_groups=cluster), peer, False)
    peer = sm.WLS(Y, DUMMIES, weights).fit(cov_type="HC1")
    assert_agrees(model.fit(X, Y, weights).effects(X, Y, 1000 * weights), peer, False)


def test_counts_give_what_their_repeated_rows_would():
    counts, model = np.arange(N) % 4, sf.SparseRegressor(alpha=0.05, weight_type="counts")
    rows = np.arange(N).repeat(counts)
    table = model.fit(X, Y, counts).effects(X, Y, counts)
    repeated = X.iloc[rows].reset_index(drop=True), Y.to_numpy()[rows]
    pd.testing.assert_frame_equal(table, model.fit(*repeated).effects(*repeated))


def test_another_reference_level_shifts_the_contrasts():
    model = sf.SparseRegressor(**FREE).fit(X, Y)
    first, other = model.effects(X, Y)["estimate"], model.effects(X, Y, reference={"site": "c"})
    assert other.attrs["reference"] == ["site=c"]
    expected = [-first["site=c"], first["site=b"] - first["site=c"]]
    assert_allclose(other.loc[["site=a", "site=b"], "estimate"], expected)


def test_only_the_selected_are_widened():
    model = sf.SparseRegressor(alpha=0.2, penalty_factor={"dose": 0, "site": np.inf})
    wide = X.join(pd.DataFrame(np.random.default_rng(3).normal(size=(N, 9))).add_prefix("noise"))
    table = model.fit(wide, Y).effects(wide, Y, level=0.9)
    assert table.index.tolist() == ["age", "dose"]
    miss = 2 * stats.t.sf((table["upper"] - table["estimate"]) / table["se"], N - 12)
    assert_allclose(miss, [0.1 / 37, 0.1])


@pytest.mark.parametrize(
    "model",
    [
        sf.SparseRegressor(alpha=0.25),
        sf.VisaRegressor(alpha=0.3, relax=0.5, ridge=0),
        sf.BestSubsetRegressor(max_features=6),
        sf.FusionGroupRegressor(max_features=6, max_groups=6, fusion=np.inf),
    ],
)
def test_intervals_cover_with_more_columns_than_rows(model):
    missed, found, truth = [], [], np.r_[1, -1, 1, np.zeros(117)]
    for seed in range(15):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(80, 120)) + 0.5 * rng.normal(size=(80, 1))
        y = X @ truth + rng.normal(size=80)
        table = model.fit(X, y).effects(X, y)
        own = truth[[int(name[1:]) for name in table.index]]
        missed += list((own < table["lower"]) | (own > table["upper"]))
        found += list((table["lower"] * table["upper"] > 0)[own != 0])
    assert np.mean(missed) <= 0.07 and np.mean(found) > 0.9


def wide_problem():
    rng = np.random.default_rng(4)
    bits = rng.random((90, 150)) < 0.3
    return bits, bits[:, :3] @ [2.0, -2, 2] + rng.normal(size=90)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame])
def test_storage_units_and_threads_change_nothing(form):
    bits, y = wide_problem()
    plain = sf.SparseRegressor(alpha=0.2).fit(bits * 1e-6 + 5e-6, y).effects(bits * 1e-6 + 5e-6, y)
    table = sf.SparseRegressor(alpha=0.2, n_jobs=2).fit(form(bits), y).effects(form(bits), y)
    assert_allclose(table[["estimate", "se"]], 1e-6 * plain[["estimate", "se"]], atol=0.01)


def test_a_wide_factor_is_a_contrast_with_its_reference():
    bits, y = wide_problem()
    frame = pd.DataFrame(bits).add_prefix("bit").assign(site=np.resize(list("abc"), 90))
    y = y + 5 * (frame["site"] == "a") + 2 * (frame["site"] == "b")
    table = sf.SparseRegressor(alpha=0.2).fit(frame, y).effects(frame.iloc[:, ::-1], y)
    table = table.loc[["site=b", "site=c"]]
    assert (table["lower"] < [-3, -5]).all() and (table["upper"] > [-3, -5]).all()
    assert (table["se"] < 0.5).all()


@pytest.mark.parametrize("p", [5, 150])
def test_columns_that_cannot_be_told_apart_get_no_precision(p):
    bits, y = wide_problem()
    X = np.c_[bits[:, :p], ~bits[:, 0]]
    table = sf.SparseRegressor(alpha=0.2).fit(X, y).effects(X, y)
    assert table.loc["x0", "note"] == f"cannot be told from x{p}"
    assert table.loc["x0", ["lower", "upper"]].tolist() == [-np.inf, np.inf]
    assert table.loc["x1", "upper"] < 0


def test_a_sum_of_other_columns_is_named():
    frame = X.assign(total=X["age"] + X["dose"])
    table = sf.SparseRegressor(alpha=0).fit(frame, Y).effects(frame, Y)
    assert np.isinf(table.loc[["age", "dose", "total"], "se"]).all()
    assert table.loc["site=c", "se"] == pytest.approx(sm.OLS(Y, DUMMIES).fit().bse["site_c"])


def test_a_column_that_separates_few_rows_has_no_interval():
    X = np.random.default_rng(0).normal(size=(60, 80))
    table = sf.SparseClassifier(criterion="ebic").fit(X, X[:, 0] > 0).effects(X, X[:, 0] > 0)
    assert table.loc["x0", "upper"] == np.inf
    assert "separates" in table.loc["x0", "note"]


def test_a_column_that_separates_has_no_interval():
    y = Y > 0
    frame = X.assign(flag=y & (X["dose"] > 4))
    with pytest.warns(UserWarning, match="flag"):
        table = sf.SparseClassifier(alpha=0).fit(frame, y).effects(frame, y)
    assert "separates" in table.loc["flag", "note"] and np.isfinite(table["se"]).sum() == 4


@pytest.mark.parametrize("y", [Y, np.full(N, 3.0)])
def test_an_empty_selection_gives_an_empty_table_and_plot(y):
    table = sf.SparseRegressor(alpha=100).fit(X, y).effects(X, y)
    assert table.empty and list(table) == ["estimate", "se", "lower", "upper", "note"]
    assert not sf.plot_effects(table, Figure().subplots()).get_yticklabels()


def test_the_forest_plot_shows_names_as_text_and_ratios_on_a_log_scale():
    frame, figure = X.rename(columns={"age": r"$\bad$"}), Figure()
    table = sf.SparseClassifier(**FREE).fit(frame, Y > 0).effects(frame, Y > 0)
    ax = sf.plot_effects(table, figure.subplots())
    figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == table.index.tolist()
    assert ax.get_xscale() == "log"
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_allclose(ends, table[["ratio_lower", "ratio_upper"]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"level": 95}, "level"),
        ({"reference": {"age": 1}}, "no factor"),
        ({"reference": {"site": "z"}}, "'a', 'b', 'c'"),
        ({"event": 1}, "no classes"),
        ({"cv_groups": None}, "fitted with cv_groups"),
        ({"X": X.drop(columns="dose")}, "dose"),
        ({"X": X.replace({"b": "d"})}, "other columns or levels"),
        ({"y": Y[::-1]}, "order"),
    ],
)
def test_bad_input_is_named(changes, message):
    given = {"X": X, "y": Y, "cv_groups": np.arange(N) // 5}
    model = sf.SparseRegressor(alpha=0.1)
    with pytest.raises(NotFittedError):
        model.effects(**given)
    with pytest.raises(ValueError, match=message):
        model.fit(**given).effects(**given | changes)
