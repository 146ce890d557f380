"""Counts act as repeated rows, and the scale of sampling weights changes nothing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

import sparsefold as sf
from sparsefold.families.base import get_family
from sparsefold.inputs.data import check_data
from sparsefold.tuning.folds import make_folds


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": rng.choice(list("abcd"), 3000), "dose": rng.integers(3, size=3000)})
    X = X.assign(sex=rng.choice(["F", "M"], 3000))
    return X.assign(y=(X.site == "b") - X.dose / 2 + rng.logistic(size=3000) > 0)


def tabulate(people):
    table = people.value_counts().reset_index()
    return table.drop(columns=["y", "count"]), table["y"], table["count"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"criterion": "bic"},
        {"cv": KFold(4, shuffle=True, random_state=0)},
        {"scoring": "roc_auc"},
    ],
    ids=str,
)
def test_a_table_gives_what_its_rows_do(people, options):
    X, y, counts = tabulate(people)
    rows = X.index.repeat(counts)
    model = sf.SparseClassifier(alphas=10, alpha_min_ratio=0.01, tol=1e-8, **options)
    expected, summary = model.fit(X.loc[rows], y[rows]).tuning_, model.summary()
    assert model.fit(X, y, counts).weight_type_ == "counts"
    assert_allclose(model.tuning_, expected, rtol=1e-4)
    assert (
        model.summary()["n_rows"]["site=b"]
        == summary["n_rows"]["site=b"]
        == sum(people.site == "b")
    )


def test_what_is_read_as_counts(people):
    def reading(X, y, weights, **options):
        return check_data(
            X, y, get_family("binomial"), sample_weight=weights, **options
        ).weight_type

    X, y, counts = tabulate(people)
    survey = np.random.default_rng(0).integers(1, 5, len(people))
    assert reading(X[5:], y[5:], counts[5:]) == "counts"  # some cells are empty
    assert reading(X[["site", "sex"]], y, counts) == "counts"
    assert reading(X.assign(site=X.site == "a"), y, counts) == "counts"
    assert reading(X[5:], y[5:], counts[5:], reserved={"index": "dose"}) == "counts"
    assert reading(X, y, counts, weight_type="sampling") == "sampling"
    assert reading(X, y, counts + 0.5) == "sampling"
    assert reading(people.drop(columns="y"), people.y, survey) == "sampling"
    assert reading(X.assign(age=np.arange(len(X)) ** 0.5), y, counts) == "sampling"
    for bad in "counts", "frequency":
        with pytest.raises(ValueError, match="weight_type"):
            reading(X, y, counts + 0.5, weight_type=bad)


def test_a_census_is_divided_without_losing_its_two_events():
    X, y, counts = np.array([[0], [0], [1], [1]]), [0, 1, 0, 1], [3e9, 1, 2e9, 1]
    data = check_data(X, y, get_family("poisson"), sample_weight=counts)
    for seed in range(20):
        held_out = np.zeros(4)
        for fold in make_folds(3, data, seed):
            assert fold.training(data).y.any()
            assert fold.train_weights.sum() + fold.test_weights.sum() == sum(counts)
            held_out[fold.test] += fold.test_weights
        assert held_out.tolist() == counts


@pytest.mark.parametrize("criterion", ["cv", "bic", "aicc"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_scale_of_sampling_weights_changes_nothing(criterion, family):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(60, 80)), rng.integers(500, 1500, 60)
    y = rng.poisson(np.exp(1 + X[:, 0] / 2))
    model = sf.SparseRegressor(family=family, criterion=criterion, cv=3, alphas=15, tol=1e-8)
    first, *others = (model.fit(X, y, weights * scale).tuning_ for scale in (1, 1e-9, 0.0037, 12.5))
    for other in others:
        assert_allclose(other, first, rtol=1e-5)
    assert sf.fit_path(X, y, sample_weight=weights).alphas[-1] == pytest.approx(
        0.05 * sf.fit_path(X, y, sample_weight=weights / 7).alphas[0]
    )


@pytest.mark.parametrize("weight", [2.5, 1000, np.array(3)])
def test_one_number_is_a_weight_for_every_row(weight):
    X = np.random.default_rng(0).normal(size=(50, 5))
    model, y = sf.SparseRegressor(criterion="bic"), X[:, 0] + X[::-1, 1]
    assert model.fit(X, y, weight).tuning_.equals(model.fit(X, y).tuning_)
    assert model.score(X, y, weight) == pytest.approx(model.score(X, y))


def test_a_criterion_says_when_it_reads_ambiguous_weights_as_repeated_rows():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(60, 3)), rng.normal(size=60), np.arange(60) % 4
    with pytest.warns(UserWarning, match="weight_type"):
        sf.SparseRegressor(criterion="bic").fit(X, y, weights)
