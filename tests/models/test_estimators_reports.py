"""What the record of a fit reports, and the checks that models share."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_selection import SelectFromModel

import sparsefold as sf


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": rng.choice(list("abc"), 300), "sex": rng.choice(["F", "M"], 300)})
    X = X.assign(noise=rng.normal(size=300), dose=rng.normal(size=300), rare=np.arange(300) == 7)
    effects = X.site.map({"a": -4, "b": 0.3, "c": 3.7}) + 1.5 * X.dose + (X.sex == "M") + 9 * X.rare
    return X, effects + rng.normal(0, 0.3, 300)


def test_the_summary_keeps_levels_together_and_counts_rows(trial):
    X, y = trial
    X = X.assign(male=X.sex == "M")
    model = sf.SparseRegressor(penalty="group_lasso", alpha=0.1, penalty_factor={"male": np.inf})
    summary = model.fit(X, y).summary()
    assert summary["group"].tolist() == ["site"] * 3 + ["dose", "rare", "sex", "sex"]
    assert summary["std_coef"].abs()["site=b"] < summary["std_coef"]["rare"]
    assert summary["twins"]["sex=F"] == ["male"]
    assert summary["n_rows"][["rare", "sex=M"]].tolist() == [1, X.male.sum()]
    assert pd.isna(summary["n_rows"]["dose"])


def test_a_column_that_only_begins_as_bits_is_not_counted():
    x = np.r_[np.arange(99) % 2, 2.0]
    for X in x[:, None], sparse.csc_array(x[:, None]):
        assert sf.SparseRegressor(alpha=0.1).fit(X, x).summary()["n_rows"].isna().all()


def test_the_summary_names_the_event(trial):
    X, y = trial
    summary = sf.SparseClassifier(alpha=0.05).fit(X, np.where(y > 0, "died", "survived")).summary()
    assert summary.attrs["event"] == "survived" and "survived" in str(summary)
    assert summary["coef"]["dose"] < 0


def test_the_support_is_by_input_column_and_is_all_that_predict_needs(trial):
    X, y = trial
    X = X.assign(known=0.0)[["known", *X]]
    model = sf.SparseRegressor(alpha=0.1, offset_column="known").fit(X, y)
    selected = ["site", "sex", "dose", "rare"]
    assert X.columns[model.get_support()].tolist() == selected
    assert model.get_support(indices=True).tolist() == [1, 2, 4, 5]
    assert_allclose(
        model.predict(X[[*selected[::-1], "known"]]), model.predict(X.assign(noise=np.nan))
    )
    selector = SelectFromModel(
        model, threshold=0.5, importance_getter=lambda m: 1.0 * m.get_support()
    )
    assert selector.fit(X, y).get_feature_names_out().tolist() == selected


def test_a_model_moves_along_its_path_without_a_new_fit(trial):
    model = sf.SparseRegressor(alphas=10, cv=3, l1_ratio=[0.5, 1], tol=1e-9).fit(*trial)
    alpha, before = model.path_.alphas[2], model.summary()
    alone = sf.SparseRegressor(alpha=alpha, l1_ratio=model.l1_ratio_).fit(*trial)
    assert_allclose(model.at(alpha=alpha).predict(trial[0]), alone.predict(trial[0]), atol=1e-6)
    assert model.at(alpha=1.1 * alpha) is None and model.summary().equals(before)


def test_rows_in_another_order_are_refused_at_every_entry_point(trial):
    X, y = trial
    model = sf.SparseRegressor(alpha=0.1).fit(X, y, offset=X.noise)
    turned = X.noise[::-1]
    for call in (
        lambda: model.predict(X, turned),
        lambda: model.path_.predict(X, turned),
        lambda: model.score(X, y, offset=turned),
        lambda: model.score(X, y[::-1], offset=X.noise),
        lambda: model.score(X, y, turned.abs(), X.noise),
        lambda: model.fit_path(X, y, offset=turned),
        lambda: sf.fit_path(X, y, sample_weight=turned.abs()),
        lambda: model.fit(X, y, cv_groups=turned.round()),
    ):
        with pytest.raises(ValueError, match="another order"):
            call()


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("form", ["bit", "factor", "number", "no penalty"])
def test_an_unpenalized_column_that_separates_is_named(family, form):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 2)), columns=["age", "dose"])
    y = rng.poisson(np.exp(X.dose / 2)).clip(max=1 if family == "binomial" else None)
    options = {"family": family, "penalty_factor": {"age": 0, "ward": 0}, "alphas": [0.1]}
    if form == "no penalty":
        options = {"family": family, "alphas": [0.1, 0]}

    def fit(flag):
        forms = {
            "factor": np.where(flag, "c", rng.choice(["a", "b"], 200)),
            "number": flag * X.age**2,
        }
        sf.fit_path(X.assign(ward=forms.get(form, flag)), y, **options)

    with pytest.warns(UserWarning, match=r"\['ward'\] separate"):
        fit((y == 0) & (np.arange(200) < 30))
    with warnings.catch_warnings(action="error"):
        fit(np.arange(200) < 30)


@pytest.mark.parametrize(
    "options, way_out",
    [
        ({"penalty": "group_lasso"}, "orthonormalize=False"),
        ({"penalty_factor": {"shop": 0}}, "factor"),
    ],
)
def test_a_factor_too_wide_to_orthonormalize_is_refused(options, way_out):
    X = pd.DataFrame({"shop": pd.Categorical(np.arange(16_000) // 2)})
    with pytest.raises(ValueError, match=f"(?=.*8000 columns)(?=.*'shop').*{way_out}"):
        sf.SparseRegressor(**options).fit(X, np.arange(16_000) % 7)


def test_a_fixed_alpha_keeps_the_length_of_its_grid():
    X, y = sf.datasets.load_permeability()
    groups = sf.HierarchicalGroups().fit(X).labels_
    model = sf.SparseRegressor(penalty="group_exponential", groups=groups, alphas=30)
    path = model.fit_path(X, y)
    for alpha, coef in zip(path.alphas[15::2], path.coefs[15::2], strict=True):
        assert ((model.set_params(alpha=alpha).fit(X, y).coef_ != 0) == (coef != 0)).all()


def test_standardized_effects_are_per_standard_deviation_without_an_intercept():
    X = np.c_[np.random.default_rng(0).normal(100, 1, size=80), np.full(80, 2.0)]
    table = sf.SparseRegressor(alpha=0, fit_intercept=False).fit(X, X @ [1, 3]).summary()
    np.testing.assert_allclose(table.loc[["x0", "x1"], "std_coef"], [X[:, 0].std(), 6], rtol=1e-5)


@pytest.mark.parametrize("penalty", ["mcp", "group_scad"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_separating_column_that_a_nonconvex_penalty_selects_is_named(penalty, n_classes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=300), "cured": np.arange(300) < 60})
    y = pd.qcut(X["x"] + rng.normal(size=300), n_classes, labels=False)
    with warnings.catch_warnings(action="error"):
        sf.SparseClassifier(penalty=penalty, alpha=0.02).fit(X, y)
    with pytest.warns(UserWarning, match=r"unshrunk column\(s\) \['cured'\]"):
        sf.SparseClassifier(penalty=penalty, alpha=0.02).fit(X, y * ~X["cured"])


def test_a_named_family_takes_parameters():
    model = sf.SparseRegressor(family="tweedie").set_params(family__power=1.2)
    assert model.get_family().power == 1.2
