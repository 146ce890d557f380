import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import sparsefold as sf

FOLDS = KFold(4, shuffle=True, random_state=1)
X, y, _ = sf.datasets.make_binary_covariates("clustered", n_features=30, n_groups=5)


def test_errors_and_paired_differences_match_scikit_learn():
    estimators = {"mean": DummyRegressor(), "ridge": Ridge(30), "lasso": sf.SparseRegressor(cv=3)}
    table = sf.compare(estimators, X, y, cv=FOLDS)
    options = {"cv": FOLDS, "scoring": "neg_mean_squared_error"}
    errors = pd.DataFrame({k: -cross_val_score(v, X, y, **options) for k, v in estimators.items()})
    gaps = errors.sub(errors[errors.mean().idxmin()], axis=0)
    expected = [errors.mean(), errors.sem(), gaps.mean(), gaps.sem()]
    assert np.allclose(table[["error", "se", "difference", "difference_se"]].T, expected)
    assert table["size"][:2].tolist() == [0, 30] and (table["seconds"] > 0).all()


def test_nothing_beats_the_mean_on_a_shuffled_response():
    X, y = sf.datasets.load_permeability()
    grouped = sf.SparseRegressor(penalty="composite_mcp", groups=sf.HierarchicalGroups(), cv=5)
    estimators = {"mean": DummyRegressor(), "lasso": sf.SparseRegressor(cv=5), "grouped": grouped}
    mean = sf.compare(estimators, X, np.random.default_rng(0).permutation(y), cv=5).loc["mean"]
    assert mean["difference"] <= 2 * mean["difference_se"]


class Spy(RegressorMixin, BaseEstimator):
    """Checks that rows keep their own values, and that no subject is on both sides of a split."""

    def fit(self, X, y, sample_weight, cv_groups):
        assert np.array_equal(X[:, 0], cv_groups) and np.array_equal(X[:, 1], sample_weight)
        self.seen_ = cv_groups
        return self

    def predict(self, X):
        assert not np.isin(X[:, 0], self.seen_).any()
        return np.zeros(len(X))


def test_weights_and_row_groups_reach_the_innermost_model():
    subjects, weights = np.arange(100) % 20, np.random.default_rng(0).integers(0, 4, 100)
    search = GridSearchCV(Spy(), {}, cv=GroupKFold(2), error_score="raise")
    estimators = {"bare": Spy(), "piped": make_pipeline("passthrough", Spy()), "searched": search}
    rows = {"sample_weight": weights, "cv_groups": subjects}
    table = sf.compare(estimators, np.c_[subjects, weights], y, cv=3, **rows)
    assert np.allclose(table["error"], np.average(y**2, weights=weights))


@pytest.mark.parametrize("scoring", [None, "neg_mean_poisson_deviance"])
def test_poisson_offset_as_an_array_or_a_column(scoring):
    X, y = sf.datasets.load_insurance()
    model = sf.SparseRegressor(family="poisson", alpha=0.5, offset_column="log_holders")
    expected = [
        mean_poisson_deviance(y[b], model.fit(X.iloc[a], y[a]).predict(X.iloc[b]))
        for a, b in FOLDS.split(X)
    ]
    options = {"cv": FOLDS, "scoring": scoring}
    by_column = sf.compare({"m": model}, X, y, **options)
    offset = X.pop("log_holders")
    by_array = sf.compare(
        {"m": model.set_params(offset_column=None)}, X, y, offset=offset, **options
    )
    assert np.allclose([by_column["error"], by_array["error"]], np.mean(expected))


def test_classifiers():
    labels = np.where(y > np.median(y), "high", "low")
    estimators = {"ours": sf.SparseClassifier(alpha=0.05), "prior": DummyClassifier()}
    table = sf.compare(estimators, X, labels, cv=5)
    assert table.loc["prior", "error"] == pytest.approx(2 * np.log(2))
    assert table["error"].idxmin() == "ours"
    area = sf.compare(estimators, X, labels, cv=5, scoring="roc_auc")["error"]
    assert area["ours"] < area["prior"] == pytest.approx(-0.5)
    three = pd.qcut(y, 3, labels=list("abc"))
    table = sf.compare({"svm": LinearSVC(), "logit": LogisticRegression()}, X, three, cv=FOLDS)
    accuracy = cross_val_score(LinearSVC(), X, three, cv=FOLDS).mean()
    assert table.loc["svm", "error"] == pytest.approx(1 - accuracy)


def test_several_outcomes():
    X, y, _ = sf.datasets.make_multivariate_bernoulli()
    table = sf.compare({"apart": MultiOutputClassifier(LogisticRegression())}, X, y, cv=FOLDS)
    each = [
        cross_val_score(LogisticRegression(), X, c, cv=FOLDS, scoring="neg_log_loss") for c in y.T
    ]
    assert table.loc["apart", "error"] == pytest.approx(-2 * np.mean(each, axis=1).sum())


def test_data_as_users_hold_it():
    lasso = {"lasso": sf.SparseRegressor(alpha=0.1, tol=1e-8)}
    dense = sf.compare(lasso, X, y, cv=3)["error"]
    assert np.allclose(sf.compare(lasso, sparse.coo_matrix(X), y, cv=3)["error"], dense)
    columns = {"x": X[:, 0], "site": ["rare", *"abc" * 33]}
    with pytest.warns(UserWarning, match="rare"):
        found = [
            sf.compare(lasso, kind(columns), y, cv=3)["error"]
            for kind in (pd.DataFrame, pl.DataFrame)
        ]
    assert np.allclose(*found)
    with pytest.raises(ValueError, match="identifier"):
        sf.compare(lasso, pd.DataFrame({"id": [f"m{i}" for i in range(100)]}), y)
    repaired = make_pipeline(SimpleImputer(), StandardScaler(), lasso["lasso"])
    gappy = np.where(np.eye(100, 30), np.nan, X)
    assert np.allclose(sf.compare({"lasso": repaired}, gappy, y, cv=3)["error"], dense, rtol=0.1)


@pytest.mark.parametrize(
    ("estimators", "options", "message"),
    [
        ([Ridge()], {}, "must be a dict"),
        ({"a": Ridge}, {}, "estimator that predicts"),
        ({"a": Ridge(), "b": LogisticRegression()}, {}, "mixes"),
        ({"a": Ridge()}, {"offset": y}, "takes no offset"),
        ({"a": Ridge()}, {"scoring": "mse"}, "scoring must be one of"),
        ({"a": Ridge()}, {"sample_weight": [1, 2]}, "sample_weight has 2 rows"),
        ({"a": Ridge(-1)}, {}, "estimator 'a', on outer fold 1"),
    ],
)
def test_bad_input(estimators, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sf.compare(estimators, X, y, **options)


def test_the_other_papers_models():
    X, y, _ = sf.datasets.make_varying_coefficients(n_samples=400, n_features=6)
    varying = sf.VaryingCoefficientRegressor(index=-1, family="poisson")
    constant = sf.SparseRegressor(family="poisson", criterion="bic")
    table = sf.compare({"varying": varying, "constant": constant}, X, y, cv=3)
    assert table.attrs["error"] == "mean Poisson deviance"
    assert table.loc["varying", ["difference", "size"]].tolist() == [0, 4]

    X, y, _ = sf.datasets.make_multivariate_bernoulli()
    joint = {"joint": sf.MultivariateBernoulliClassifier(), "prior": DummyClassifier()}
    errors = sf.compare(joint, X, y, cv=3)["error"]
    assert errors["joint"] < errors["prior"] / 2
