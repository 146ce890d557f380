"""VISA and the subset models give one fit, however a frame is held."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sparsefold as sf
from sparsefold.support.fast_paths import thresholds

MODELS = [
    sf.VisaRegressor(relax=[0, 1.25], ridge=[0, 0.3]),
    sf.BestSubsetRegressor(max_features=range(8)),
    sf.FusionGroupRegressor(max_features=[3, 6], threshold=0.7),
]


@pytest.mark.parametrize("large", [0, np.inf])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_calls_codes_and_gaps_fit_as_floats_do(model, large):
    rng = np.random.default_rng(0)
    calls = rng.integers(3, size=(90, 40)).repeat(3, axis=1)
    calls = np.where(rng.random(calls.shape) < 0.2, rng.integers(3, size=calls.shape), calls)
    X = pd.DataFrame(np.where(rng.random(calls.shape) < 0.03, np.nan, calls)).add_prefix("snp")
    X = X.assign(age=rng.normal(size=90), site=rng.choice(list("abcd"), 90))
    y = calls[:, :3].sum(axis=1) + X["age"] + 2 * (X["site"] == "b") + rng.normal(size=90)
    X.loc[::11, "age"] = np.nan
    model.set_params(missing="impute", cv=3)
    results = []
    for least in 0, np.inf:
        routes = {"visa_active_set": large, "subset_working_set": large}
        with thresholds(two_bit_calls=least, factor_codes=least, **routes) as taken:
            results.append(model.fit(X, y).predict(X))
        assert ("two_bit_calls" in taken) == (least == 0)
    assert_allclose(*results, atol=1e-6)
    assert model.score(X, y) > 0.7
