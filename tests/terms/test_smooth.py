"""Smooth terms: their structure, their curves and their predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.special import expit
from sklearn.model_selection import KFold, cross_val_predict

import sparsefold as sf
from oracles import PENALTIES, assert_close

TRUTH = ["curved", "curved", "linear", "zero", "zero"]


def signal(X):
    return np.sin(2 * X["wave"]) + (X["bowl"] ** 2 - 1.3) / 2 + 0.6 * X["line"]


def simulate(family="gaussian", n=500, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (n, 5)), columns=["wave", "bowl", "line", "x", "z"])
    eta = signal(X).to_numpy()
    return X, {
        "gaussian": eta + 0.7 * rng.normal(size=n),
        "binomial": 1.0 * (rng.random(n) < expit(2 * eta)),
        "poisson": rng.poisson(np.exp(0.5 + 0.7 * eta)),
        "negative_binomial": rng.negative_binomial(3, 3 / (3 + np.exp(1 + 0.7 * eta))),
        "gamma": rng.gamma(3, np.exp(0.7 * eta)),
        "tweedie": rng.gamma(rng.poisson(2 * np.exp(0.35 * eta)), np.exp(0.35 * eta)),
    }[family]


X, Y = simulate()


@pytest.fixture(scope="module")
def model():
    return sf.SparseRegressor(smooth="all").fit(X, Y)


@pytest.mark.parametrize(
    "family", ["gaussian", "binomial", "poisson", "negative_binomial", "gamma", "tweedie"]
)
def test_the_structure_is_found_in_every_family(family):
    model = sf.SparseRegressor(family=family, smooth="all", cv=3)
    found = np.array([model.fit(*simulate(family, seed=seed)).structure_ for seed in range(4)])
    assert (found == TRUTH).mean() >= 0.9


@pytest.mark.parametrize("penalty", [*PENALTIES, "oscar", "horses"])
def test_every_penalty_takes_smooth_terms(penalty):
    model = sf.SparseRegressor(penalty=penalty, smooth="all", cv=3).fit(X, Y)
    assert model.structure_.tolist() == TRUTH
    assert np.std(model.predict(X) - signal(X)) < 0.2


def test_curves_are_found_among_more_columns_than_rows():
    X, y = simulate(n=200)
    noise = np.random.default_rng(1).normal(size=(200, 300))
    model = sf.SparseRegressor(smooth="all", criterion="bic").fit(np.c_[X, noise], y)
    assert model.structure_.tolist() == TRUTH + 300 * ["zero"]


def test_a_curve_is_not_taken_for_overdispersion():
    model = sf.SparseRegressor(family="negative_binomial", smooth="all", alpha=0.01)
    assert 2.3 < model.fit(*simulate("negative_binomial", n=2000)).family_.theta < 3.8


def test_without_a_penalty_the_fit_is_least_squares_on_a_natural_spline():
    x = np.random.default_rng(0).integers(5, size=200) ** 2.0
    y = np.array([0, 3, -2, 4, 1])[np.sqrt(x).astype(int)] + np.random.default_rng(1).normal(
        size=200
    )
    model = sf.SparseRegressor(smooth=[0], alpha=0).fit(x[:, None], y)
    means, grid = pd.Series(y).groupby(x).mean(), np.linspace(0, 16, 50)
    assert_close(
        model.predict(grid[:, None]), CubicSpline(means.index, means, bc_type="natural")(grid)
    )
    assert model.coef_[0] == pytest.approx(np.polyfit(x, y, 1)[0])


@pytest.mark.parametrize("side", [-1, 1])
def test_beyond_the_training_range_a_curve_is_its_tangent(model, side):
    new = X[:5].assign(bowl=side * np.array([1.95, 2, 3, 30, 3000])).assign(wave=0, line=0)
    slopes = np.diff(model.predict(new)) / np.diff(new["bowl"])
    assert_close(slopes, np.full(4, slopes[0]), 1e-8)
    assert side * slopes[0] > 1


def test_the_summary_has_one_row_for_each_effect(model):
    table = model.summary()
    assert table["shape"].to_dict() == {"wave": "curved", "bowl": "curved", "line": "linear"}
    alone = X.assign(wave=0, line=0)
    assert abs(table.loc["bowl", "std_coef"]) == pytest.approx(model.predict(alone).std())
    assert model.coef_.shape == (5,) and model.get_support().tolist() == 3 * [True] + 2 * [False]


def test_the_plot_shows_the_effect_that_is_predicted(model):
    ax = model.plot_effect("wave")
    x, effect = max(ax.lines, key=lambda line: len(line.get_xdata())).get_data()
    assert (x[0], x[-1]) == pytest.approx((X["wave"].min(), X["wave"].max()))
    predicted = model.predict(pd.DataFrame({"wave": x, "bowl": 0, "line": 0}))
    assert_close(effect, predicted - model.predict(X.assign(bowl=0, line=0)).mean())
    assert ax.get_xlabel() == "wave (curved)"
    with pytest.raises(ValueError, match="not a smooth term"):
        sf.SparseRegressor(smooth=["bowl"], alpha=0.1).fit(X, Y).plot_effect("wave")


def test_each_fold_finds_its_own_curves():
    folds, options = list(KFold(3).split(X)), {"smooth": "all", "tol": 1e-8}
    table = sf.SparseRegressor(alpha=[0.1, 0.01], cv=folds, **options).fit(X, Y).tuning_
    predicted = np.empty(len(Y))
    for train, test in folds:
        fit = sf.SparseRegressor(alpha=0.01, **options).fit(X.iloc[train], Y[train])
        predicted[test] = fit.predict(X.iloc[test])
    assert table["cv_error"].iloc[1] == pytest.approx(np.mean((Y - predicted) ** 2), rel=1e-6)


def test_the_path_and_a_fixed_alpha_agree_with_the_model(model):
    at = np.flatnonzero(model.path_.alphas == model.alpha_)[0]
    assert_close(model.path_.predict(X)[:, at], model.predict(X))
    fixed = sf.SparseRegressor(smooth="all", alpha=model.alpha_).fit(X, Y)
    assert_close(fixed.predict(X), model.predict(X))


@pytest.mark.parametrize("scale, shift, unit", [(1e-8, 0, 1000), (1e8, 0, 1e-8), (-1, 1e6, 1)])
def test_units_change_nothing(model, scale, shift, unit):
    other = sf.SparseRegressor(smooth="all").fit(scale * X + shift, unit * Y)
    assert_close(other.predict(scale * X + shift) / unit, model.predict(X), 1e-5)


def test_counts_are_repeated_rows():
    counts, options = np.arange(500) % 3, {"smooth": "all", "alpha": 0.02, "weight_type": "counts"}
    rows = np.arange(500).repeat(counts)
    repeated = sf.SparseRegressor(**options).fit(X.iloc[rows], Y[rows])
    weighted = sf.SparseRegressor(**options).fit(X, Y, sample_weight=counts)
    assert_close(weighted.predict(X), repeated.predict(X))


def test_copies_of_rows_make_no_curves_if_they_are_labelled():
    rows = np.arange(300).repeat(10)
    model = sf.SparseRegressor(smooth="all", alpha=0.01).fit(X.iloc[rows], Y[rows], cv_groups=rows)
    assert model.structure_.tolist() == TRUTH


def test_an_unpenalized_column_stays_in_and_must_earn_its_curve():
    model = sf.SparseRegressor(smooth="all", penalty_factor={"x": 0, "bowl": 0}, alpha=100)
    assert model.fit(X, Y).structure_.tolist() == ["zero", "curved", "zero", "linear", "zero"]


def test_awkward_columns_are_smoothed_or_left_straight():
    rng = np.random.default_rng(1)
    odd = X.assign(constant=1.0, flag=X["x"] > 0, copy=X["wave"], site=rng.choice(list("uv"), 500))
    odd = odd.assign(
        rare=np.pad([1.0, 2.0], (0, 498)), spiked=rng.lognormal(0, 3, 500) * odd["flag"]
    )
    for smooth in "all", odd.columns.drop("site"):
        structure = sf.SparseRegressor(smooth=smooth, cv=3).fit(odd, Y).structure_
        assert sorted(structure[["wave", "copy"]]) == ["curved", "zero"]
        assert set(structure[["constant", "rare", "spiked"]]) == {"zero"}
    with pytest.raises(ValueError, match="'site'.*not a numeric"):
        sf.SparseRegressor(smooth="site").fit(odd, Y)


@pytest.mark.parametrize("y", [np.full(500, 2.5), np.random.default_rng(3).normal(size=500)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_response_without_signal_gets_no_terms(y, fit_intercept):
    model = sf.SparseRegressor(smooth="all", fit_intercept=fit_intercept, cv=3).fit(X, y)
    assert set(model.structure_) == {"zero"}
    model.plot()
    model.plot_effect("wave")


def test_an_exact_line_is_not_bent():
    model = sf.SparseRegressor(smooth="all", cv=3).fit(X, 2 * X["line"] + 1)
    assert model.structure_.tolist() == ["zero", "zero", "linear", "zero", "zero"]


def test_sparse_x_is_smoothed_like_its_values():
    model, stored = sf.SparseRegressor(smooth=[0, 1], alpha=0.02), sparse.csr_array(X.to_numpy())
    assert_close(model.fit(stored, Y).predict(stored), model.fit(X, Y).predict(X))


def test_rows_with_a_gap_get_the_average_effect_and_leave_the_curve_alone():
    x, y = X[["bowl"]], 2 * X["bowl"] ** 2 + 0.1 * Y
    gappy, gaps = x.mask(X["z"] > 0.5), X["z"] > 0.5
    model = sf.SparseRegressor(smooth="all", alpha=0, missing="impute").fit(gappy, y)
    middle = x[x["bowl"].abs() < 1]
    assert np.abs(model.predict(middle) - 2 * middle["bowl"] ** 2).max() < 0.7  # a dent would be 2
    assert_close(model.predict(gappy[gaps]), np.full(gaps.sum(), y.mean()))
    tuned = sf.SparseRegressor(smooth="all", missing="impute", cv=(folds := KFold(2))).fit(gappy, y)
    fixed = sf.SparseRegressor(smooth="all", missing="impute", alpha=tuned.alpha_)
    error = np.mean((y - cross_val_predict(fixed, gappy, y, cv=folds)) ** 2)
    assert tuned.tuning_["cv_error"].min() == pytest.approx(error, rel=1e-4)


def test_curves_serve_several_outputs_and_overlapping_groups():
    groups = {"first": ["wave", "bowl"], "second": ["bowl", "line"], "idle": ["x", "z", "wave"]}
    options = {"smooth": "all", "penalty": "group_lasso", "groups": groups, "cv": 3}
    classes = sf.SparseClassifier(**options).fit(X, pd.qcut(Y, 3, labels=False))
    responses = sf.SparseRegressor(**options).fit(X, np.c_[Y, 50 * X["line"] + 50 * Y[::-1]])
    assert classes.structure_.tolist() == responses.structure_.tolist() == TRUTH
    assert np.std(responses.predict(X)[:, 0] - signal(X)) < 0.25
    assert len(classes.plot_effect("wave").get_legend().get_texts()) == 3


def test_too_many_splines_are_refused():
    wide = sparse.csc_array((100_000, 1000))
    with pytest.raises(ValueError, match="Name fewer columns"):
        sf.SparseRegressor(smooth=range(1000)).fit(wide, np.arange(100_000.0))


def test_an_excluded_column_does_not_shape_theta():
    X, y = simulate("negative_binomial")
    options = {"family": "negative_binomial", "smooth": "all", "alpha": 0.05}
    model = sf.SparseRegressor(penalty_factor={"leak": np.inf}, **options).fit(X.assign(leak=y), y)
    assert model.family_.theta == pytest.approx(
        sf.SparseRegressor(**options).fit(X, y).family_.theta
    )


@pytest.mark.parametrize("side", [1, -1])
def test_a_column_that_is_mostly_zero_can_curve(side):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(2000) < 0.93, 0, rng.uniform(0, 4, 2000))
    y, dose = x * (4 - x) + 0.3 * rng.normal(size=2000), pd.DataFrame({"dose": side * x})
    model = sf.SparseRegressor(smooth="all", cv=3).fit(dose, y)
    assert_close(model.predict(pd.DataFrame({"dose": side * np.arange(4)})), [0, 3, 4, 3], 0.06)
    table = model.effects(dose, y)
    points = np.array([abs(float(name.partition("=")[2])) for name in table.index])
    assert len(points) == 2 and np.allclose(table["estimate"], points * (4 - points), atol=0.3)


@pytest.mark.parametrize("doses", [[0, 10, 20, 40, 50, 60], [0, 10, 20, 30, 40, 50, 60]])
def test_a_gap_is_not_taken_for_the_value_that_fills_it(doses):
    x = np.append(np.tile(doses, 50), 60 * [np.nan])[:, None]
    y = np.nan_to_num((x[:, 0] - 30) ** 2 / 100, nan=4.3) + 0.2 * Y[: len(x)]
    model = sf.SparseRegressor(smooth="all", missing="impute", alpha=0).fit(x, y)
    assert np.allclose(model.predict([[29.99], [30], [np.nan]]), [0, 0, y.mean()], atol=0.4)
