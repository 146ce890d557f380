"""Varying coefficients on data as users hold it."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.model_selection import GridSearchCV

import sparsefold as sf
from sparsefold.datasets import make_varying_coefficients
from sparsefold.models.varying.design import SplineDesign

Regressor, Classifier = sf.VaryingCoefficientRegressor, sf.VaryingCoefficientClassifier
X, Y, TRUTH = make_varying_coefficients("gaussian", n_features=6, dispersion=0.25)
COUNTS = make_varying_coefficients("poisson", n_features=6)[1]
FRAME = pd.DataFrame(X, columns=[*"abcdef", "age"])


@pytest.fixture(scope="module")
def plain():
    model = Regressor().fit(X, Y)
    assert model.structure_.tolist() == TRUTH.structure.tolist()
    return model


@pytest.mark.parametrize("scale, shift, unit", [(1e8, 0, 1e-8), (1e-8, 0, 1e3), (1, 1e8, 1)])
def test_units_and_row_order_change_nothing(plain, scale, shift, unit):
    moved = X * scale * np.arange(1, 8) + shift
    model = Regressor().fit(moved[::-1], unit * Y[::-1])
    assert model.structure_.equals(plain.structure_)
    assert model.alpha_ == pytest.approx(unit**2 * plain.alpha_, rel=1e-5)
    np.testing.assert_allclose(model.predict(moved) / unit, plain.predict(X), atol=1e-5)


@pytest.mark.parametrize("unit", [1e-8, 1000])
def test_counts_in_other_units(unit):
    first, second = (Regressor(family="poisson").fit(X, k * COUNTS) for k in (1, unit))
    assert second.dispersion_ == pytest.approx(unit * first.dispersion_)
    np.testing.assert_allclose(second.predict(X), unit * first.predict(X), rtol=1e-6)


@pytest.mark.parametrize(
    "convert", [sparse.csr_array, np.asfortranarray, pd.DataFrame, pl.DataFrame]
)
def test_containers(plain, convert):
    model = Regressor(index=-1).fit(convert(X), Y)
    np.testing.assert_allclose(model.predict(convert(X)), plain.predict(X), atol=1e-9)


def test_binary_predictors_packed_or_sparse():
    binary = np.c_[X[:, :-1] > 0.5, X[:, -1]]
    y = Y + 6 * binary[:, 4] * X[:, -1]
    packed, thin = (
        Regressor(refit=False).fit(one, y) for one in (binary, sparse.csc_array(binary))
    )
    assert packed.structure_["x4"] == "varying"
    np.testing.assert_allclose(packed.predict(binary), thin.predict(binary), atol=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_whole_weights_are_repeated_rows(family):
    weights = np.random.default_rng(0).integers(0, 3, 200)
    rows = np.arange(200).repeat(weights)
    weighted = Regressor(family=family).fit(X, COUNTS, sample_weight=weights)
    repeated = Regressor(family=family).fit(X[rows], COUNTS[rows])
    pd.testing.assert_frame_equal(weighted.bands(), repeated.bands(), atol=1e-7)
    for name in "alpha", "ebic":
        np.testing.assert_allclose(*(np.sort(m.tuning_[name]) for m in (weighted, repeated)), 1e-6)


def test_offsets(plain):
    offset = 3 * X[:, 5]
    given = Regressor().fit(X, Y + offset, offset=offset)
    np.testing.assert_allclose(given.predict(X, offset), plain.predict(X) + offset, atol=1e-8)
    with pytest.raises(ValueError, match="needs offset"):
        given.predict(X)
    frame = FRAME.assign(known=offset)
    search = GridSearchCV(
        Regressor(index="age", offset_column="known"), {"n_basis": [given.n_basis_]}, cv=2
    )
    np.testing.assert_allclose(
        search.fit(frame, Y + offset).predict(frame), given.predict(X, offset)
    )


def test_a_factor_has_one_status_and_a_fit_that_ignores_its_reference():
    site = np.random.default_rng(0).choice(list("pqr"), 200)
    y = Y + 4 * (site == "q") * X[:, -1]
    frames = [FRAME.assign(site=pd.Categorical(site, list(order))) for order in ("pqr", "rqp")]
    first, second = (Regressor(index="age", refit=False).fit(frame, y) for frame in frames)
    assert first.structure_["site"] == "varying" and len(first.structure_) == 7
    np.testing.assert_allclose(first.predict(frames[0]), second.predict(frames[1]), atol=1e-7)
    dummies = pd.get_dummies(frames[0])
    grouped = Regressor(index="age", refit=False, groups={"site": dummies.columns[-3:]})
    np.testing.assert_allclose(grouped.fit(dummies, y).predict(dummies), first.predict(frames[0]))


def test_twins_and_constant_columns_change_nothing(plain):
    frame = FRAME.assign(minus_a=1 - FRAME["a"], same=7.0)
    model = Regressor(index="age").fit(frame, Y)
    np.testing.assert_allclose(model.predict(frame), plain.predict(X), atol=1e-9)
    assert model.summary().loc["a", "twins"] == ["minus_a"]
    assert model.structure_["same"] == "zero"


def test_penalty_factors():
    model = Regressor(index="age", penalty_factor={"f": 0, "c": np.inf}).fit(FRAME, Y)
    assert model.structure_[["a", "c", "f"]].tolist() == ["varying", "zero", "varying"]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_constant_response(family):
    model = Regressor(family=family).fit(X, np.full(200, 3))
    assert not model.coef_at(X[:, -1]).any()
    np.testing.assert_allclose(model.predict(X), 3)


def test_the_index_alone():
    model = Regressor().fit(X[:, -1:], X[:, -1] ** 3)
    np.testing.assert_allclose(model.predict([[0.5], [9]]), [0.125, X[:, -1].max() ** 3])
    assert len(model.plot()) == 1
    plt.close("all")


@pytest.mark.parametrize("warp", [lambda t: 10 * (5 * t // 1), lambda t: np.exp(norm.ppf(t))])
def test_coarse_or_skewed_index(warp):
    X, y, truth = make_varying_coefficients("binomial", n_samples=600, n_features=10)
    X[:, -1] = warp(X[:, -1])
    model = Classifier(n_basis=min(6, len(set(X[:, -1])))).fit(X, np.where(y, "yes", "no"))
    assert model.structure_.tolist() == truth.structure.tolist()
    assert not model.separated_ and set(model.predict(X)) == {"yes", "no"}


def test_separation_falls_back_on_the_penalized_fit():
    with pytest.warns(UserWarning, match="no finite optimum"):
        model = Classifier().fit(X, X[:, 0] > 0)
    assert model.separated_ and model.summary().index.tolist() == ["x0"]
    np.testing.assert_array_equal(model.coef_at(0.5), model.coef_at(0.5, refit=False))
    assert model.score(X, X[:, 0] > 0) > 0.97 and model.bands()["se"].isna().all()


def test_separation_by_the_index_alone():
    with pytest.warns(UserWarning, match="no finite optimum"):
        assert Classifier().fit(X, X[:, -1] > 0.5).summary().empty
    bands = np.c_[X[:, :-1], 4 * X[:, -1] // 1]
    with pytest.warns(UserWarning, match="no finite optimum"):
        Regressor(family="poisson").fit(bands, COUNTS * (bands[:, -1] > 0))


@pytest.mark.filterwarnings("ignore:The refit has no finite optimum")
def test_sparse_counts_do_not_shrink_the_dispersion():
    assert Regressor(family="poisson", n_basis=2).fit(X, np.arange(200) < 3).summary().empty


def test_a_full_pilot_is_reported():
    with pytest.warns(UserWarning, match="Raise max_candidates"):
        assert len(Regressor(max_candidates=2).fit(X, Y).summary()) <= 2


@pytest.mark.parametrize("criterion", ["aic", "aicc", "bic", "gcv", "cv", "cv_1se"])
def test_every_criterion_finds_the_signal(criterion):
    model = Regressor(criterion=criterion, cv=3, score_refit=criterion != "bic").fit(X, Y)
    assert model.structure_[:2].tolist() == ["varying"] * 2
    assert (model.structure_[2:4] != "zero").all()


def test_folds_take_a_score_row_groups_and_threads():
    options = {"criterion": "cv", "cv": 3, "scoring": "roc_auc", "alpha_varying": 0.01}
    options |= {"alpha": [0.01, 0.1], "n_basis": 4}
    one, two = (
        Classifier(**options, n_jobs=k).fit(X, Y > 0, cv_groups=np.arange(200) // 5) for k in (1, 2)
    )
    pd.testing.assert_frame_equal(one.tuning_, two.tuning_, check_exact=True)
    assert -1 < one.tuning_["cv_error"].min() < -0.7


@pytest.mark.parametrize(
    "options, frame, message",
    [
        ({"index": "years"}, FRAME, "index refers to 'years'"),
        ({}, FRAME.assign(age=1.0), "'age', has one value"),
        ({}, FRAME.assign(age=np.nan), "'age' has a missing"),
        ({}, FRAME.assign(age=["young", "old"] * 100), "index must be a numeric column"),
        ({"n_basis": 6}, FRAME.assign(age=[1, 2] * 100), "Use at most 2"),
        ({"offset_column": "age"}, FRAME, "both the index and offset_column"),
        ({"family": "poisson"}, FRAME, "y is negative"),
        ({"family": "gamma"}, FRAME, "y is not positive"),
        ({"family": "normal"}, FRAME, "'gaussian', .*'poisson'"),
        ({"index": None}, FRAME, "index='age'"),
        ({"index": None}, pl.DataFrame(X), "index='age'"),
        ({"criterion": "eBIC"}, FRAME, "'ebic'"),
        ({"alpha_varying": -1}, FRAME, "alpha_varying must be"),
        ({"dispersion": 0}, FRAME, "dispersion must be"),
    ],
)
def test_bad_input_is_named(options, frame, message):
    with pytest.raises(ValueError, match=message):
        Regressor(**{"index": "age"} | options).fit(frame, Y)


def test_plot_keeps_names_as_text_and_marks_the_bands():
    model = Regressor(index=-1).fit(FRAME.rename(columns={"a": "a_$x^$", "age": "$t_$"}), Y)
    axes = model.plot()
    axes[0].figure.canvas.draw()
    assert [axes[0].get_title(), axes[0].get_xlabel(), len(axes)] == ["a_$x^$ (varying)", "$t_$", 5]
    assert "conditional on the selection" in axes[0].figure.get_suptitle()
    _, ax = plt.subplots()
    assert model.plot(ax, predictors="b") is ax and "conditional" in ax.texts[0].get_text()
    plt.close("all")


def test_plot_ends_with_the_baseline_unless_the_axes_given_leave_no_room():
    model = Regressor(index="age").fit(FRAME, Y)
    *others, baseline = model.plot()
    index, drawn = baseline.lines[0].get_data()
    assert baseline.get_title() == "(intercept)"
    np.testing.assert_allclose(drawn, model.intercept_at(index))
    _, axes = plt.subplots(len(others))
    assert [ax.get_title() for ax in model.plot(axes)] == [ax.get_title() for ax in others]
    plt.close("all")


def test_the_spline_expansion_is_never_built(monkeypatch):
    X, y, _ = make_varying_coefficients("gaussian", n_features=2000)
    formed, products = [], SplineDesign.products
    monkeypatch.setattr(
        SplineDesign, "products", lambda self, own: formed.append(len(own)) or products(self, own)
    )
    Regressor().fit(X, y)
    assert 0 < max(formed) < 0.05 * 6 * 2000
