"""Folds, the extension of a grid, wild rows and scorers."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score

import sparsefold as sf
from sparsefold.families.base import get_family
from sparsefold.inputs.data import Data, check_data
from sparsefold.support.fast_paths import thresholds
from sparsefold.tuning.folds import make_folds


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "family, count, grouped", list(product(["poisson", "binomial"], [2, 10], [0, 1]))
)
@pytest.mark.filterwarnings("ignore:Using .* folds")
def test_two_units_with_events_never_share_a_fold(family, count, grouped):
    units = np.arange(60) // 3 if grouped else np.arange(60)
    data = check_data(
        np.ones((60, 1)), units < 2, get_family(family), cv_groups=units if grouped else None
    )
    for seed in range(40):
        folds = make_folds(count, data, seed)
        assert all(data.y[fold.train].any() for fold in folds)
        assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(60))
        assert np.ptp([len(fold.test) for fold in folds]) <= 3


def test_halves_share_out_several_rare_outcomes_at_once():
    y = np.zeros((30, 6))
    for k in range(6):  # a ring, which only alternation splits
        y[[k, (k + 1) % 6], k] = 1
    one = check_data(np.ones((30, 1)), y[:, 0], get_family("binomial"))
    data = Data(one.source, y, one.weights, None, None, {}, None, one.family, one.encoder)
    for seed in range(20):
        assert all(
            y[fold.test].sum(axis=0).tolist() == [1] * 6 for fold in make_folds(2, data, seed)
        )


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_the_search_crosses_a_flat_stretch_of_a_nonconvex_path(criterion, rng):
    X = rng.normal(size=(80, 120))
    y = X[:, :2] @ [1000, 1] + rng.normal(0, 0.1, 80)
    model = sf.SparseRegressor(penalty="mcp", criterion=criterion, cv=4, alphas=30).fit(X, y)
    assert_allclose(model.coef_[:2], [1000, 1], atol=0.1)


def test_the_search_crosses_a_rise_that_is_due_to_one_fold():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(120, 300))
    y = rng.poisson(np.exp(X[:, :3] @ [4, 3, -2]))
    model = sf.SparseRegressor(family="poisson", alphas=20, cv=5).fit(X, y)
    assert model.tuning_["cv_error"][:20].argmin() < 19
    assert_allclose(model.coef_[:3], [4, 3, -2], atol=0.5)


@pytest.mark.parametrize("shape", [(60, 100), (500, 4)])
def test_the_search_stops_after_a_clear_rise_or_a_settled_fit(shape, rng):
    X = rng.normal(size=shape)
    y = X[:, :4].sum(axis=1) * (shape[1] == 4) + rng.normal(size=len(X))
    assert len(sf.SparseRegressor().fit(X, y).tuning_) == 100


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_processes_extend_a_grid_exactly_as_threads_do(backend, rng):
    X = rng.normal(size=(40, 50))
    y = X[:, :2] @ [100, 1] + rng.normal(0, 0.1, 40)
    model = sf.SparseRegressor(alphas=10, cv=2, l1_ratio=[0.9, 1], n_jobs=2)
    expected = clone(model).fit(X, y).tuning_
    with parallel_config(backend=backend):
        assert model.fit(X, y).tuning_.equals(expected) and len(expected) > 20


def test_folds_that_resume_from_checkpoints_give_the_same_errors(rng):
    X = rng.normal(size=(40, 50))
    y, tables = X[:, :2] @ [100, 1] + rng.normal(0, 0.1, 40), []
    for least in 0, np.inf:
        with thresholds(checkpoints=least) as taken:
            tables.append(sf.SparseRegressor(alphas=10, cv=2, tol=1e-9).fit(X, y).tuning_)
        assert ("checkpoints" in taken) == (least == 0)
    assert_allclose(*tables, rtol=1e-5)


@pytest.mark.parametrize(
    "family, storage, scoring, value",
    [
        ("gaussian", pd.DataFrame, None, 9999),
        ("gaussian", sparse.csr_array, "r2", -999),
        ("gaussian", np.array, lambda model, X, y: -np.mean((model.predict(X) - y) ** 2), 9999),
        ("poisson", pd.DataFrame, None, 999),
        ("binomial", np.array, None, 99999),
    ],
)
def test_one_wild_row_is_named_and_decides_nothing(family, storage, scoring, value, rng):
    X = np.c_[rng.uniform(20, 70, 600), rng.normal(size=(600, 3))]
    eta = (X[:, 0] - 45) / 15 + X[:, 1] / 2 - X[:, 2] / 2
    model = sf.SparseRegressor(family=family, scoring=scoring, alphas=20)
    y = rng.poisson(np.exp(eta)) if family == "poisson" else eta + rng.logistic(size=600) / 2
    if family == "binomial":
        model, y = sf.SparseClassifier(alphas=20), (y > 0) & (np.arange(600) != 17)
    X[17, 0] = value
    with pytest.warns(UserWarning, match=f"column 'x?0' is {value} in row 17"):
        model.fit(storage(X), y)
    assert model.coef_[1] > 0.2 and model.coef_[2] < -0.2


@pytest.mark.parametrize("kind", ["rare bits", "skewed", "far but right"])
def test_ordinary_columns_are_judged_as_they_are(kind, rng):
    X = 1.0 * (rng.random((80, 20)) < 0.03) if kind == "rare bits" else rng.lognormal(size=(80, 20))
    if kind == "far but right":
        X[0, 0] = 500
    y, options = X[:, :3] @ [9, 3, 3] + rng.normal(size=80), {"cv": KFold(4)}
    with warnings.catch_warnings(action="error"):
        model = sf.SparseRegressor(alphas=20, tol=1e-8, **options).fit(X, y)
    alone = sf.SparseRegressor(alpha=model.alpha_)
    error = -cross_val_score(alone, X, y, scoring="neg_mean_squared_error", **options).mean()
    assert model.tuning_["cv_error"].min() == pytest.approx(error, rel=1e-5)


def test_a_scoring_function_gets_the_frame_and_may_predict_from_another(rng):
    X = pd.DataFrame({"dose": rng.normal(size=60), "site": rng.choice(list("abc"), 60)})
    y = X.dose + (X.site == "a") + rng.normal(size=60)

    def scoring(model, X, y):
        return np.mean(model.predict(X.assign(dose=X.dose + 1)[:5]) - y[:5])

    options = {"scoring": scoring, "cv": KFold(3)}
    table = sf.SparseRegressor(alpha=[0.3, 0.1], tol=1e-9, **options).fit(X, y).tuning_
    scores = [cross_val_score(sf.SparseRegressor(alpha=a), X, y, **options) for a in (0.3, 0.1)]
    assert_allclose(table["cv_error"], -np.mean(scores, axis=1), rtol=1e-6)


def test_scorers_survive_held_out_rows_of_one_class(rng):
    X = rng.normal(size=(24, 3))
    y = np.where(X[:, 0] + rng.normal(size=24) > 0, "yes", "no")
    model = sf.SparseClassifier(alpha=[0.2, 0.05], cv=LeaveOneOut())
    deviance = model.fit(X, y).tuning_["cv_error"]
    assert_allclose(
        model.set_params(scoring="neg_log_loss").fit(X, y).tuning_["cv_error"], deviance / 2
    )
    with pytest.raises(ValueError, match="scoring is undefined"):
        model.set_params(scoring="roc_auc").fit(X, y)
    splits = list(KFold(2).split(X))
    expected = model.set_params(cv=splits).fit(X, y).tuning_
    model.set_params(cv=[*splits, (np.arange(1, 24), [0])])
    assert_array_equal(model.fit(X, y).tuning_, expected)
