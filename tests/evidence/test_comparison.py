import pickle
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import AdaBoostRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import get_scorer, mean_poisson_deviance
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    cross_val_score,
    cross_validate,
)
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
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

    def fit(self, X, y, sample_weight=None, offset=None, cv_groups=None):
        assert np.array_equal(X.T, [cv_groups, sample_weight, offset])
        self.seen_ = cv_groups
        return self

    def predict(self, X, offset=None):
        assert not np.isin(X[:, 0], self.seen_).any() and np.array_equal(X[:, 2], offset)
        return np.zeros(len(X))

    def score(self, X, y, sample_weight=None, offset=None):
        assert np.array_equal(X[:, 1], sample_weight)
        return self.predict(X, offset).sum()


def search_over(estimator, grid=(), **options):
    return GridSearchCV(estimator, dict(grid), cv=GroupKFold(2), error_score="raise", **options)


WRAPPED = {
    "bare": Spy(),
    "piped": make_pipeline("passthrough", Spy()),
    "searched": search_over(Spy()),
    "in a grid": search_over(Pipeline([("m", Spy())]), {"m": [Spy()]}),
    "search in a pipeline": make_pipeline(FunctionTransformer(), search_over(Spy())),
    "target": TransformedTargetRegressor(Spy()),
    "target around a pipeline": TransformedTargetRegressor(make_pipeline("passthrough", Spy())),
}


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("wrapped", WRAPPED)
def test_arguments_by_row_reach_the_innermost_model(wrapped, routing):
    rng = np.random.default_rng(0)
    rows = {
        "cv_groups": np.arange(100) % 20,
        "sample_weight": 9 * rng.random(100),
        "offset": X[:, 0],
    }
    before = pickle.dumps(WRAPPED[wrapped])
    with config_context(enable_metadata_routing=routing):
        table = sf.compare({"m": WRAPPED[wrapped]}, np.transpose([*rows.values()]), y, cv=3, **rows)
    assert np.allclose(table["error"], np.average(y**2, weights=rows["sample_weight"]))
    assert pickle.dumps(WRAPPED[wrapped]) == before


@pytest.mark.parametrize("scaler_is_weighted", [False, True])
def test_routing_agrees_with_scikit_learn_and_keeps_the_users_requests(scaler_is_weighted):
    weights = np.random.default_rng(0).exponential(size=100) ** 2
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=scaler_is_weighted)
        scorer = get_scorer("neg_mean_squared_error").set_score_request(sample_weight=True)

        def search(ridge, scoring):
            grid = {"ridge__alpha": np.geomspace(1, 1000, 30)}
            return GridSearchCV(make_pipeline(scaler, ridge), grid, cv=2, scoring=scoring)

        explicit = search(Ridge().set_fit_request(sample_weight=True), scorer)
        split = [(np.arange(70), np.arange(70, 100))]
        expected = cross_val_score(
            explicit, X, y, cv=split, scoring=scorer, params={"sample_weight": weights}
        )
    estimators = {"explicit": explicit, "silent": search(Ridge(), "neg_mean_squared_error")}
    table = sf.compare(estimators, X, y, cv=split, sample_weight=weights)
    assert np.allclose(table["error"], -expected, rtol=1e-10)


def test_estimators_that_need_no_routing_are_given_none():
    boosted = AdaBoostRegressor(n_estimators=2)
    assert len(sf.compare({"m": boosted}, X, y, cv=2, sample_weight=1 + X[:, 0] / 2))
    assert len(sf.compare({"m": make_pipeline(boosted)}, X, y, cv=2, cv_groups=np.arange(100) // 5))


def test_several_metrics_keep_their_natural_signs():
    labels, names = y > np.median(y), ["roc_auc", "neg_log_loss"]
    estimators = {"logit": LogisticRegression(), "prior": DummyClassifier()}
    table = sf.compare(estimators, X, labels, cv=FOLDS, scoring=names)
    folds = cross_validate(LogisticRegression(), X, labels, cv=FOLDS, scoring=names)
    area, loss = pd.Series(folds["test_roc_auc"]), -folds["test_neg_log_loss"]
    found = table.loc["logit", ["roc_auc", "roc_auc_se", "error", "log_loss"]]
    assert np.allclose(found, [area.mean(), area.sem(), 1 - area.mean(), loss.mean()])
    assert table.loc["prior", "roc_auc_difference"] == pytest.approx(area.mean() - 0.5)
    assert table.attrs["error"] == "1 - roc_auc" and (table >= 0).all(axis=None)
    functions = {
        "area": lambda model, X, y: get_scorer("roc_auc")(model, X, y),
        "loss": lambda model, X, y: get_scorer("neg_log_loss")(model, X, y),
        "deviance": None,
    }
    own = sf.compare(estimators, X, labels, cv=FOLDS, scoring=functions)
    assert np.allclose(own[list(functions)], table[["roc_auc", "log_loss", "log_loss"]] * [1, 1, 2])


def test_a_family_brings_its_own_deviance():
    amounts = np.exp(y / 4)
    ours = sf.SparseRegressor(family="gamma", alpha=0.05)
    estimators = {"ours": ours, "theirs": GammaRegressor(), "mean": DummyRegressor()}
    table = sf.compare(estimators, X, amounts, cv=FOLDS)
    options = {"cv": FOLDS, "scoring": "neg_mean_gamma_deviance"}
    expected = [-cross_val_score(one, X, amounts, **options).mean() for one in estimators.values()]
    assert np.allclose(table["error"], expected) and table.attrs["error"] == "mean Gamma deviance"


@pytest.mark.parametrize("argument", ["y", "sample_weight", "offset", "cv_groups"])
def test_rows_in_another_order_are_refused(argument):
    frame, model = pd.DataFrame(X), sf.SparseRegressor()
    given = {"y": y, argument: pd.Series(np.abs(y)).iloc[::-1]}
    with pytest.raises(ValueError, match=f"{argument} has the same index.*order"):
        sf.compare({"m": model}, frame, **given)


@pytest.mark.parametrize("told", ["nobody", "compare", "the model"])
def test_a_table_of_counts_gives_what_its_rows_do(told):
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(product("abc", "uv", [False, True]), columns=["site", "arm", "cured"])
    counts = rng.poisson(30 + 60 * cells.cured * (cells.site == "a"))
    if told != "nobody":  # what is left is too little to be known for a table
        cells, counts = cells[:5], counts[:5]
    outer, inner = ("counts" if told == who else "auto" for who in ("compare", "the model"))
    model = sf.SparseClassifier(cv=3, alphas=15, weight_type=inner)
    estimators, rows = (
        {"m": model, "prior": DummyClassifier()},
        cells.loc[cells.index.repeat(counts)],
    )
    options = {"sample_weight": counts, "weight_type": outer}
    table = sf.compare(estimators, cells[["site", "arm"]], cells.cured, cv=3, **options)
    expected = sf.compare(estimators, rows[["site", "arm"]], rows.cured, cv=3)
    assert np.allclose(table.iloc[:, :5], expected.iloc[:, :5], atol=1e-5)


def test_the_scale_of_sampling_weights_changes_nothing():
    weights, model = (
        np.random.default_rng(0).uniform(1, 3, 100),
        sf.SparseRegressor(criterion="bic"),
    )
    small, large = (
        sf.compare({"m": model}, X, y, cv=3, sample_weight=k * weights) for k in (1, 1000)
    )
    assert np.allclose(small.iloc[:, :5], large.iloc[:, :5])


@pytest.mark.parametrize("seed", range(8))
def test_rare_counts_and_outcomes_are_spread_over_the_folds(seed):
    options, rare = {"cv": 2, "random_state": seed}, np.arange(100) < 2
    for model in sf.SparseRegressor(family="poisson", alpha=0.05), PoissonRegressor():
        assert np.isfinite(sf.compare({"m": model}, X, rare, **options)["error"]).all()
    apart = {"m": MultiOutputClassifier(LogisticRegression())}
    assert np.isfinite(sf.compare(apart, X, np.c_[rare, rare[::-1]], **options)["error"]).all()


def test_held_out_folds_of_one_class():
    labels, model = y[:20] > np.median(y), {"m": LogisticRegression()}
    options = {"X": X[:20], "y": labels, "cv": LeaveOneOut()}
    table = sf.compare(model, scoring=["neg_log_loss", None], **options)
    assert np.allclose(2 * table["log_loss"], table["mean deviance"])
    with pytest.raises(ValueError, match="'roc_auc' is undefined"):
        sf.compare(model, scoring="roc_auc", **options)
    mixed, pure = np.arange(10), np.flatnonzero(labels)[:2]
    splits = [(np.setdiff1d(range(20), test), test) for test in (mixed, pure)]
    areas = [
        sf.compare(model, X[:20], labels, cv=cv, scoring="roc_auc") for cv in (splits, splits[:1])
    ]
    assert np.allclose(*(table["roc_auc"] for table in areas))


def test_a_wild_value_that_decides_the_comparison_is_named():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"arm": rng.choice(["a", "b"], 300), "age": rng.uniform(20, 70, 300)})
    counts, model = (
        rng.poisson(np.exp(frame.age / 30)),
        sf.SparseRegressor(family="poisson", alpha=0.01),
    )
    frame.loc[217, "age"] = 999
    with pytest.warns(UserWarning, match="'age' is 999 in row 217"):
        sf.compare({"m": model}, frame, counts, cv=5)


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
    assert area["ours"] < area["prior"] == pytest.approx(0.5)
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
            sf.compare(lasso, kind(columns), y + 3 * (np.arange(100) % 3), cv=3)["error"]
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
        ({"a": Ridge()}, {"scoring": []}, "one or more metrics"),
        ({"a": Ridge()}, {"weight_type": "count"}, "weight_type must be one of"),
        ({"a": search_over(Spy(), scoring="r2")}, {"offset": y}, "Use offset_column"),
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


def test_dependent_outcomes_are_judged_on_their_joint_probability():
    rng = np.random.default_rng(0)
    X, first = rng.normal(size=(400, 2)), rng.random(400) < 0.5
    Y = np.c_[first, first ^ (rng.random(400) < 0.1)].astype(int)
    joint = sf.MultivariateBernoulliClassifier()
    estimators = {
        "joint": joint,
        "piped": make_pipeline(StandardScaler(), joint),
        "apart": MultiOutputClassifier(LogisticRegression()),
    }
    errors = sf.compare(estimators, X, Y, cv=FOLDS)["error"]
    logs = []
    for train, test in FOLDS.split(X):
        chances = joint.fit(X[train], Y[train]).predict_joint_proba(X[test])
        logs.append(np.log(chances[(Y[test, None] == joint.states_).all(axis=2)]))
    assert np.allclose(errors[["joint", "piped"]], -2 * np.mean(logs))
    assert errors["joint"] < 0.8 * errors["apart"]
    for form in sparse.csr_array(Y), sparse.coo_matrix(Y), pd.DataFrame(Y, columns=["u", "v"]):
        assert np.allclose(sf.compare(estimators, X, form, cv=FOLDS)["error"], errors)
