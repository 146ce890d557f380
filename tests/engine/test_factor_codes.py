"""A table held as numbers and codes acts as its indicators do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sparsefold as sf
from sparsefold.engine.designs.twins import find_twins
from sparsefold.inputs.data import check_predictors
from sparsefold.support.fast_paths import thresholds

N = 400


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    site = rng.choice(list("abcdefghijkl"), N, p=np.arange(1, 13) / 78)
    site[0] = "once"
    columns = {
        "site": site,
        "far": rng.normal(size=N) + 1e7,
        "arm": rng.choice(list("opqrstuvwxyz"), N),
    }
    return pd.DataFrame(columns).assign(in_l=2.0 * (site == "l"), x=rng.normal(size=N))


def indicators(frame):
    return pd.concat(
        [pd.get_dummies(c) if c.dtype == "str" else c for _, c in frame.items()], axis=1
    )


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("rows", [np.arange(N), np.arange(30, N), np.arange(N)[::-1] // 2])
def test_the_design_is_that_of_the_indicators(frame, rows, centred):
    rng = np.random.default_rng(1)
    with thresholds(factor_codes=0) as taken:
        source, _ = check_predictors(frame)
    assert "factor_codes" in taken
    weights, X = rng.random(N), indicators(frame).to_numpy(float)[rows]
    source.design(weights, centred)
    source = source.take(rows)
    design = source.design(weights[rows], centred)
    Z = X - X[0] * centred
    Z = Z - design.weights @ Z * centred
    some, R = np.array([18, 3, 13, 0, 15, 3]), rng.normal(size=(len(rows), 17))
    B, gram = rng.normal(size=(6, 17)), Z.T * design.weights @ Z
    close = {"rtol": 1e-9, "atol": 1e-7}
    assert_array_equal(source.matrix(), X)
    assert_array_equal(source.select(some[:5]).matrix(), X[:, some[:5]])
    assert_array_equal(source.select(some).matrix(), X[:, some])
    assert_allclose(source.product(some, B), X[:, some] @ B, **close)
    assert_allclose(design.scale**2, gram.diagonal(), **close)
    assert_array_equal(design.scale == 0, ~X.any(axis=0))
    assert_allclose(design.correlate(R), Z.T @ R, **close)
    assert_allclose(design.predict(some, B), Z[:, some] @ B, **close)
    assert_allclose(design.gather(some), Z[:, some].T, **close)
    assert_allclose(design.gram(some, np.arange(28)), gram[some], **close)
    assert find_twins(design).leader[26] == 11


@pytest.mark.parametrize("penalty", ["lasso", "group_lasso"])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_tuned_fit_is_the_same_by_codes_and_by_indicators(frame, penalty, family, gaps):
    rng = np.random.default_rng(2)
    y = rng.poisson(np.exp(0.4 * frame["x"] + (frame["site"] == "k")))
    new = frame.mask(rng.random(frame.shape) < 0.1)
    X = frame.assign(x=new["x"], arm=new["arm"]) if gaps else frame
    options = {"penalty": penalty, "family": family, "tol": 1e-8, "missing": "impute"}
    models, routes, predicted = [], [], []
    for threshold in 0, np.inf:
        with thresholds(factor_codes=threshold) as taken:
            model = sf.SparseRegressor(alpha=[0.1, 0.03, 0.01], cv=4, **options)
            models.append(model.fit(X.drop(columns="in_l"), y))
            predicted.append(model.predict(new))
        routes.append(taken)
    assert "factor_codes" in routes[0] - routes[1]
    assert_allclose(*(model.tuning_["cv_error"] for model in models), rtol=1e-6)
    assert_allclose(*predicted, rtol=1e-5, atol=1e-6)
