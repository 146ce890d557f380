"""The multivariate Bernoulli classifier on data as users hold it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold
from test_bernoulli import simulate

from sparsefold import MultivariateBernoulliClassifier as Bernoulli
from sparsefold.engine.path import solver

CRITERIA = "cv", "cv_1se", "aic", "aicc", "bic", "ebic", "gcv", "gacv", "bgacv"
X, Y = simulate(0, n=150)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_integer_weights_are_repeated_rows(criterion):
    counts = np.random.default_rng(0).integers(4, size=150)
    rows = np.repeat(np.arange(150), counts)

    def fit(rows, weights):
        splits = [(np.flatnonzero(rows % 3 != f), np.flatnonzero(rows % 3 == f)) for f in range(3)]
        return Bernoulli(criterion=criterion, cv=splits).fit(X[rows], Y[rows], weights)

    weighted, repeated = fit(np.arange(150), counts), fit(rows, None)
    assert weighted.coef_.any()
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-7)
    assert_allclose(weighted.tuning_.astype(float), repeated.tuning_.astype(float), rtol=1e-4)


@pytest.mark.parametrize("criterion", ["bic", "gacv", "cv"])
def test_units_and_origins_do_not_matter(criterion):
    moved = X * [1e-8, 1e8, 1, -1] + [0, 0, 1e8, 5]
    plain, other = (Bernoulli(criterion=criterion, cv=3).fit(given, Y) for given in (X, moved))
    assert_array_equal(plain.coef_ != 0, other.coef_ != 0)
    assert_allclose(plain.predict_joint_proba(X), other.predict_joint_proba(moved), atol=1e-6)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, pl.DataFrame])
def test_forms_of_x_agree(form, standardize):
    binary = X > np.median(X, axis=0)
    # Doubling the columns keeps the reference out of the packed design.
    reference = Bernoulli(alpha=0.01, standardize=standardize)
    reference.set_params(penalty_factor=[1 if standardize else 2] * 4).fit(2.0 * binary, Y)
    model = Bernoulli(alpha=0.01, standardize=standardize).fit(form(binary), Y)
    assert_allclose(model.coef_, 2 * reference.coef_, atol=1e-7)
    assert_allclose(model.predict_proba(form(binary)), reference.predict_proba(2.0 * binary), 1e-6)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_outcomes_keep_their_names_and_labels(frame):
    columns = {
        "cough": np.where(Y[:, 0], "yes", "no"),
        "fever": Y[:, 1] > 0,
        "rash": 2 * Y[:, 2] - 1,
    }
    plain, model = Bernoulli().fit(X, Y), Bernoulli().fit(X, frame(columns))
    assert_array_equal(model.coef_, plain.coef_)
    assert model.term_names_[2:4] == ["rash", "cough:fever"]
    assert model.states_[5].tolist() == ["yes", False, 1]
    for method in "predict", "predict_joint":
        assert_array_equal(
            getattr(model, method)(X)[:, 0] == "yes", getattr(plain, method)(X)[:, 0]
        )
    reordered = frame(dict(reversed(columns.items())))
    assert model.score(X, reordered) == (plain.predict(X) == Y).all(axis=1).mean()
    with pytest.raises(ValueError, match="'cough' has a label"):
        model.score(X, Y)


@pytest.mark.parametrize("standardize", [True, False])
def test_constants_and_twins_change_nothing(standardize):
    plain = Bernoulli(standardize=standardize).fit(X, Y)
    model = Bernoulli(standardize=standardize).fit(np.c_[X, -X[:, 0], np.full(150, 7.0)], Y)
    assert_allclose(model.coef_, np.c_[plain.coef_, np.zeros((6, 2))], atol=1e-8)
    assert model.summary().loc[("y0", "x0"), "twins"] == ["x4"]
    assert not Bernoulli(standardize=standardize).fit(np.ones((150, 2)), Y).coef_.any()


def test_factors_are_encoded_and_excluded_by_name():
    frame = pd.DataFrame({"dose": X[:, 1], "site": pd.qcut(X[:, 0], 3, ["a", "b", "c"])})
    model = Bernoulli(alpha=0.02).fit(frame, Y)
    assert model.summary().loc[("y0", "site=c"), "coef"] > 0
    assert_allclose(model.predict_proba(frame).mean(axis=0), Y.mean(axis=0))
    model.set_params(penalty_factor={"site": np.inf}, term_factor={"y0:y1": np.inf}).fit(frame, Y)
    assert not model.coef_[:, 1:].any() and not model.coef_[3].any() and model.intercept_[3] == 0


@pytest.mark.parametrize("criterion", ["bic", "bgacv", "cv"])
def test_outcomes_that_never_occur_together(criterion):
    y = np.c_[Y[:, 0], Y[:, 1] * (1 - Y[:, 0])]
    model = Bernoulli(criterion=criterion, cv=3).fit(X, y)
    assert np.isfinite(model.coef_).all() and np.isfinite(model.intercept_).all()
    assert model.intercept_[2] + model.coef_[2] @ X.mean(axis=0) < 0


@pytest.mark.parametrize("options", [{"alpha": 0}, {"refit": True}])
def test_a_maximum_likelihood_fit_that_does_not_exist_is_reported(options):
    with pytest.warns(UserWarning, match="no finite maximum-likelihood"):
        model = Bernoulli(**options).fit(X, np.c_[Y[:, 0], Y[:, 1] * (1 - Y[:, 0])])
    assert np.isfinite(model.coef_).all()


def test_separation_ends_the_path():
    signs = np.sign(X[:, :2] - np.median(X[:, :2], axis=0))
    with pytest.warns(UserWarning, match="separated"):
        model = Bernoulli(criterion="cv", cv=3).fit(signs, signs)
    assert "separated" in model.path_.stop_reason and model.score(signs, signs) == 1


def test_a_rare_outcome_is_spread_over_the_folds():
    y = pd.DataFrame({"common": Y[:, 0], "rare": np.arange(150) < 2})
    y["another"] = np.arange(150) >= 148
    for seed in range(10):
        model = Bernoulli(criterion="cv", alpha=[0.1, 0.05], random_state=seed).fit(X, y)
        assert np.isfinite(model.tuning_["cv_error"]).all()
    with pytest.raises(ValueError, match="'rare'.*fold 1"):
        Bernoulli(criterion="cv", cv=KFold(3)).fit(X, y)


def test_folds_respect_groups_and_threads_change_nothing():
    rows = np.repeat(np.arange(40), 4)
    options = {"criterion": "cv", "cv": 4, "alpha": [0.2, 0.05, 0.002]}
    one, two = (Bernoulli(n_jobs=j, **options).fit(X[rows], Y[rows], None, rows) for j in (1, 2))
    assert one.tuning_.equals(two.tuning_)
    assert one.alpha_ > Bernoulli(**options).fit(X[rows], Y[rows]).alpha_


def test_grid_search_with_a_probability_score():
    search = GridSearchCV(Bernoulli(), {"alpha": [10, 0.03]}, scoring="roc_auc", cv=3)
    assert search.fit(X, Y[:, :2]).best_params_ == {"alpha": 0.03}


def test_a_missed_tolerance_names_alpha_and_fold(monkeypatch):
    monkeypatch.setattr(solver, "_MAX_SWEEPS", 1)
    with pytest.warns(ConvergenceWarning) as caught:
        Bernoulli(criterion="cv", cv=2, alpha=[0.05, 0.02], tol=1e-8).fit(X, Y)
    assert any("fold 2" in str(w.message) and "alpha=0.0" in str(w.message) for w in caught)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({}, np.c_[Y, np.arange(150) % 3], "'y3'.*binary"),
        ({}, np.c_[Y, np.ones(150)], "'y3'.*one class"),
        ({}, np.where(np.eye(150, 3), np.nan, Y), "'y0'.*missing"),
        ({}, np.tile(Y, 6), "18 outcomes.*16"),
        ({}, Y[:-1], "149 rows"),
        ({"max_order": 0}, Y, "max_order"),
        ({"max_order": 4}, Y, "max_order"),
        ({"criterion": "gcav"}, Y, "'bgacv'"),
        ({"alpha": -1}, Y, "alpha"),
        ({"term_factor": {"y1:y0": 2}}, Y, "'y0:y1'"),
        ({"term_factor": [1, 2]}, Y, "term_factor"),
    ],
)
def test_bad_input_is_named(options, y, message):
    with pytest.raises(ValueError, match=message):
        Bernoulli(**options).fit(X, y)


@pytest.mark.parametrize("alpha", ["auto", 0.02, 10])
def test_heat_map_names_terms_as_text(alpha):
    model = Bernoulli(alpha=alpha).fit(X, pd.DataFrame(Y, columns=["a_$x$", r"$\bad$", "c"]))
    figure = Figure()
    panels = figure.subplots(1, 2)
    model.plot(panels if alpha == "auto" else panels[1])
    figure.draw_without_rendering()
    assert [label.get_text() for label in panels[1].get_xticklabels()] == model.term_names_
    assert panels[1].images[0].get_array().count() == len(model.summary())


@pytest.mark.parametrize("criterion", ["bic", "bgacv"])
def test_copies_of_a_row_are_no_further_evidence_under_cv_groups(criterion):
    rows, noise = np.arange(150).repeat(8), np.random.default_rng(0).normal(size=(150, 6))
    wide, model = np.c_[X, noise][rows], Bernoulli(criterion=criterion)
    assert np.count_nonzero(model.fit(wide, Y[rows]).coef_[:, 4:]) > 3
    assert not model.fit(wide, Y[rows], cv_groups=rows).coef_[:, 4:].any()
    assert model.coef_[:, :4].any()
