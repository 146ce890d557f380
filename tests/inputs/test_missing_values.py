"""`missing="impute"`: every kind of gap, learned on the training rows alone."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import sparsefold as sf
from sparsefold.families import Gaussian
from sparsefold.inputs.data import check_data
from sparsefold.support.arrays import as_dense

N = 90


def imputing(**options):
    return sf.SparseRegressor(**{"missing": "impute", "alpha": 0.02, "tol": 1e-9} | options)


@pytest.fixture
def counts():
    """Small whole numbers, which every type can hold, with a tenth of three columns missing."""
    rng = np.random.default_rng(0)
    X = rng.poisson(1.5, (N, 4)).astype(float)
    y = X @ [1, -1, 0.5, 2] + rng.normal(size=N)
    X[:, :3][rng.random((N, 3)) < 0.1] = np.nan
    return X, y


FORMS = {
    "nan": lambda X: X,
    "single": lambda X: X.astype(np.float32),
    "none": lambda X: np.where(np.isnan(X), None, X),
    "masked": lambda X: np.ma.array(np.nan_to_num(X, nan=9).astype(int), mask=np.isnan(X)),
    "sparse": sparse.csr_array,
    "int8": lambda X: np.nan_to_num(X, nan=-127).astype(np.int8),
    "sparse int8": lambda X: sparse.csc_array(np.nan_to_num(X, nan=-127).astype(np.int8)),
    "int8 frame": lambda X: pd.DataFrame(X).fillna(-127).astype({0: "i1", 1: "i1", 2: "i1"}),
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "objects": lambda X: pd.DataFrame(np.where(np.isnan(X), pd.NA, X)),
    "polars": lambda X: pl.DataFrame(X, orient="row").fill_nan(None).cast(pl.Int16),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_number_takes_the_weighted_mean(counts, form):
    X, y = counts
    weights = np.random.default_rng(1).uniform(0, 2, N).round(1)
    means = np.ma.average(np.ma.masked_invalid(X), axis=0, weights=weights).data
    expected = imputing(missing="raise").fit(np.where(np.isnan(X), means, X), y, weights)
    model = pickle.loads(pickle.dumps(imputing().fit(form(X), y, weights)))
    assert_allclose(model.coef_, expected.coef_, atol=1e-8)
    assert_array_equal(model.record_.schema.encoder.n_missing, np.isnan(X).sum(axis=0))
    new = X[:8].copy()
    new[0, :3] = np.nan
    assert_allclose(model.predict(form(new)), expected.predict(np.where(np.isnan(new), means, new)))
    with pytest.raises(ValueError, match=r"has a missing.*missing='impute'"):
        imputing(missing="raise").fit(form(X), y)


def test_a_column_without_gaps_is_still_filled_in_new_rows(counts):
    X, y = counts
    complete = np.nan_to_num(X)
    model = imputing().fit(complete, y)
    assert_allclose(model.predict(np.full((1, 4), np.nan)), [y.mean()])
    with pytest.raises(ValueError, match="missing='impute'"):
        imputing(missing="raise").fit(complete, y).predict(X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_each_fold_learns_its_own_means(counts, form):
    X, y = counts
    X[:, 1] += np.linspace(0, 9, N)  # so that the folds' means differ
    X[30:, 2] = np.nan  # all missing in the first fold's training rows
    folds, alphas = KFold(3), [0.3, 0.1]
    model = imputing(alpha=alphas, cv=folds).fit(form(X), y)
    for alpha, error in zip(alphas, model.tuning_["cv_error"], strict=True):
        steps = SimpleImputer(keep_empty_features=True), imputing(alpha=alpha, missing="raise")
        scores = cross_val_score(
            make_pipeline(*steps), X, y, cv=folds, scoring="neg_mean_squared_error"
        )
        assert_allclose(error, -scores.mean(), rtol=1e-7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_column_with_nothing_to_tell_gets_no_coefficient(form, fit_intercept):
    rng = np.random.default_rng(0)
    gaps = rng.random(5000) < 0.3
    X = np.c_[np.full(5000, np.nan), np.where(gaps, np.nan, 0.1), rng.normal(size=5000)]
    model = imputing(fit_intercept=fit_intercept).fit(form(X), gaps + X[:, 2], rng.random(5000))
    assert (model.coef_ != 0).tolist() == [False, not fit_intercept, True]


@pytest.mark.parametrize("kind", [object, "str", "category", "polars"])
def test_a_factor_gains_a_level(kind):
    sites = np.resize(np.array(["arm", "leg", None], object), N)
    y = np.resize([0.0, 1, 5], N)
    X = pl.DataFrame({"site": sites.tolist()})
    X = X if kind == "polars" else pd.DataFrame({"site": sites}, dtype=kind)
    model = imputing(alpha=1e-6).fit(X, y)
    assert model.coef_names_.tolist() == ["site=arm", "site=leg", "site=(missing)"]
    assert model.record_.schema.encoder.n_missing.tolist() == [N // 3]
    assert_allclose(model.predict(X), y, atol=1e-4)
    assert_allclose(model.predict(pd.DataFrame({"site": [np.nan]})), [5], atol=1e-4)
    with pytest.raises(ValueError, match=r"'site' has a missing.*missing='impute'"):
        imputing(missing="raise").fit(X, y)


def test_a_new_gap_in_a_factor_gets_the_average_effect():
    X = pd.DataFrame({"sex": np.resize(["F", "F", "M"], N)})
    y = 3.0 * (X["sex"] == "M")
    predicted = imputing(alpha=1e-6).fit(X, y).predict(pd.DataFrame({"sex": [None, "M"]}))
    assert_allclose(predicted, [1, 3], atol=1e-4)


def test_an_identifier_with_a_gap_is_still_refused():
    X = pd.DataFrame({"who": [None, *(f"p{k}x" for k in range(N - 1))]})
    with pytest.raises(ValueError, match="like an identifier"):
        imputing().fit(X, np.arange(N))


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, pd.DataFrame])
@pytest.mark.parametrize("column", [0, 3])
def test_infinity_is_refused(counts, form, column):
    X, y = counts
    model = imputing().fit(form(X), y)
    X[5, column] = np.inf
    for use in model.predict, lambda X: imputing().fit(X, y):
        with pytest.raises(ValueError, match=f"{column}' has an infinite value"):
            use(form(X))


@pytest.mark.parametrize("role", ["offset_column", "strata_column", "index"])
def test_a_gap_in_a_reserved_column_is_refused(counts, role):
    with pytest.raises(ValueError, match=f"'x0' has a missing .* It is the {role}"):
        check_data(*counts, Gaussian(), missing="impute", reserved={role: 0})


def test_the_source_knows_its_gaps_and_leaves_x_alone(counts):
    X, y = counts
    before, rows = X.copy(), np.arange(10, 50)
    source = check_data(X, y, Gaussian(), missing="impute").take(rows).source
    assert_array_equal(source.select(np.array([3, 1])).gaps(1), np.isnan(X[rows, 1]))
    assert_allclose(as_dense(source.matrix()).mean(axis=0), np.nanmean(X[rows], axis=0))
    assert_array_equal(X, before)


MODELS = {
    "subset": lambda **options: sf.BestSubsetRegressor(**options),
    "fusion": lambda **options: sf.FusionGroupRegressor(**options),
    "visa": lambda **options: sf.VisaRegressor(**options),
    "group lasso": lambda **options: sf.SparseRegressor(penalty="group_lasso", **options),
}


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_other_models_see_the_filled_matrix(counts, make):
    X, y = counts
    filled = SimpleImputer().fit_transform(X)
    model = make(missing="impute", criterion="bic").fit(X, y)
    assert_allclose(model.predict(X), make(criterion="bic").fit(filled, y).predict(filled))
