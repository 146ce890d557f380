"""Genotypes at two bits a call act as their floats do, and are never expanded."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sparsefold as sf
from sparsefold.engine.designs.calls import CallsSource
from sparsefold.engine.designs.twins import find_twins
from sparsefold.inputs.data import check_predictors
from sparsefold.support.fast_paths import thresholds

N, P = 203, 150


def draw_calls(n, p, missing=0.0, seed=0):
    rng = np.random.default_rng(seed)
    calls = rng.binomial(2, rng.uniform(0.05, 0.95, p), (n, p)).astype(float)
    calls[rng.random((n, p)) < missing * (np.arange(p) % 2)] = np.nan
    return calls


def as_int8(calls):
    return np.nan_to_num(calls, nan=-127).astype(np.int8)


def packed(X):
    with thresholds(two_bit_calls=0):
        return check_predictors(X, "impute")[0]


FORMS = {
    "floats": np.asarray,
    "int8 by row": as_int8,
    "int8 by column": lambda calls: np.asfortranarray(as_int8(calls)),
    "single": lambda calls: calls.astype(np.float32),
    "frame": lambda calls: pd.DataFrame(as_int8(calls)),
    "nullable": lambda calls: pd.DataFrame(calls).astype("Int8"),
    "masked": np.ma.masked_invalid,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_type_is_packed(form):
    calls = draw_calls(N, P, 0.1)
    source = packed(form(calls))
    assert isinstance(source, CallsSource)
    assert_allclose(source.matrix(), np.where(np.isnan(calls), np.nanmean(calls, axis=0), calls))
    assert_array_equal(source.count_gaps(), np.isnan(calls).sum(axis=0))
    assert_array_equal(source.gaps(3), np.isnan(calls[:, 3]))


@pytest.mark.parametrize("value", [3, 0.5, -1, -127])
def test_a_column_with_any_other_value_stays_as_it_is(value):
    calls = draw_calls(N, P)
    calls[101, 7] = value
    assert_array_equal(packed(calls).matrix(), calls)


def test_a_missing_call_is_refused_by_default():
    calls = draw_calls(N, P)
    model = sf.SparseRegressor(alpha=1e-3).fit(calls, calls.sum(axis=1))
    calls[101, 7] = np.nan
    with thresholds(two_bit_calls=0):
        for X in calls, as_int8(calls):
            for use in model.predict, lambda X: sf.fit_path(X, np.arange(N)):
                with pytest.raises(ValueError, match=r"'x7' has a missing.*missing='impute'"):
                    use(X)


ROWS = {"all": None, "fold": np.arange(20, N), "resample": np.arange(N)[::-1] // 2 + 20}


@pytest.mark.parametrize("centred", [True, False])
@pytest.mark.parametrize("equal", [True, False])
@pytest.mark.parametrize("rows", ROWS.values(), ids=ROWS)
@pytest.mark.parametrize("covariate", [False, True])
def test_the_design_is_that_of_the_filled_floats(rows, equal, centred, covariate):
    rng, X = np.random.default_rng(1), draw_calls(N, P, 0.1)
    X[:, 5] = 2 - X[:, 3]
    X[:, 8], X[:, 9] = np.where(np.isnan(X[:, 1]), np.nan, 2), np.nan
    X[:, 4] = rng.normal(size=N) if covariate else X[:, 4]
    source = packed(X)
    source, X = (source, X) if rows is None else (source.take(rows), X[rows])
    weights = np.ones(len(X)) if equal else rng.random(len(X))
    source = source.imputed(weights)
    design = source.design(weights, centred)
    means = np.ma.average(np.ma.masked_invalid(X), axis=0, weights=weights).filled(0)
    X = np.where(np.isnan(X), means, X)
    Z = X - means * centred
    some, R = np.array([149, 3, 4, 0, 8, 11, 3]), rng.normal(size=(len(X), 17))
    B, gram = rng.normal(size=(7, 3)), Z.T * design.weights @ Z
    close = {"atol": 1e-11}
    assert_allclose(source.select(some).matrix(), X[:, some], **close)
    assert_allclose(source.product(some, B), X[:, some] @ B, **close)
    assert_allclose(source.means(weights), means, **close)
    assert_allclose(design.scale**2, gram.diagonal(), **close)
    assert np.flatnonzero(design.scale == 0).tolist() == ([8, 9] if centred else [9])
    assert_allclose(design.correlate(R[:, :1]), Z.T @ R[:, :1], **close)
    assert_allclose(design.correlate(R), Z.T @ R, **close)
    assert_allclose(design.predict(some, B), Z[:, some] @ B, **close)
    assert_allclose(design.gather(some), Z[:, some].T, **close)
    assert_allclose(design.gram(some, np.arange(P)), gram[some], **close)
    blocks = [gram[np.ix_(own, own)].ravel() for own in (some[:3], some[3:])]
    assert_allclose(design.block_grams(some, np.array([0, 3, 7])), np.concatenate(blocks), **close)
    assert find_twins(design).leader[5] == (3 if centred else 5)


FITS = {
    "lasso": {},
    "mcp": {"penalty": "mcp"},
    "group lasso": {"penalty": "group_lasso", "groups": np.arange(P + 2) // 4},
    "bi-level": {"penalty": "sparse_group_lasso", "groups": np.arange(P + 2) // 4},
    "oscar": {"penalty": "oscar"},
    "poisson": {"family": "poisson"},
    "unpenalized": {"penalty_factor": {"age": 0, "site": 0, "rs2": 0}},
    "raw": {"fit_intercept": False, "standardize": False},
}


@pytest.mark.parametrize("options", FITS.values(), ids=FITS)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_tuned_fit_is_the_same_from_bits_and_from_floats(options, weighted):
    rng, calls = np.random.default_rng(2), draw_calls(N, P, 0.05)
    X = pd.DataFrame(as_int8(calls)).add_prefix("rs")
    X = X.assign(age=rng.normal(50, 9, N), site=rng.choice(list("abc"), N))
    y = rng.poisson(np.exp(0.4 * (calls[:, 0] - calls[:, 2]) + X["age"] / 50))
    weights = rng.uniform(0.5, 2, N) if weighted else None
    model = sf.SparseRegressor(alpha=[0.5, 0.3, 0.2], cv=3, tol=1e-8, missing="impute", **options)
    found, routes = [], []
    for threshold in 0, np.inf:
        with thresholds(two_bit_calls=threshold, working_set=0) as taken:
            model.fit(X, y, weights)
            found.append(np.r_[model.tuning_["cv_error"], model.predict(X)])
        routes.append(taken)
    assert "two_bit_calls" in routes[0] - routes[1]
    assert_allclose(*found, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("response", ["classes", "responses", "survival"])
def test_other_responses_are_the_same_from_bits_and_from_floats(response):
    rng, calls = np.random.default_rng(3), draw_calls(N, P, 0.05)
    noisy = calls[:, [0, 2]] + rng.normal(size=(N, 2))
    model, y = {
        "classes": (sf.SparseClassifier, np.digitize(noisy[:, 0], [0.5, 1.5])),
        "responses": (sf.SparseRegressor, noisy),
        "survival": (sf.SparseCox, {"time": np.exp(noisy[:, 0]), "event": noisy[:, 1] > 0}),
    }[response]
    coefs = []
    for threshold in 0, np.inf:
        with thresholds(two_bit_calls=threshold):
            coefs.append(model(alpha=0.04, tol=1e-8, missing="impute").fit(calls, y).coef_)
    assert coefs[0].any()
    assert_allclose(*coefs, atol=1e-6)


def test_a_path_checked_in_single_precision_is_optimal():
    rng, calls = np.random.default_rng(5), draw_calls(N, 900, 0.05)
    calls[1:, 0] = 2  # far from zero beside its spread, which is where rounding tells most
    X = np.where(np.isnan(calls), np.nanmean(calls, axis=0), calls)
    y = X[:, :10] @ rng.normal(size=10) + rng.normal(size=N)
    with thresholds(two_bit_calls=0, sketch=0) as taken:
        path = sf.SparseRegressor(missing="impute", tol=1e-7).fit_path(calls, y)
    assert {"two_bit_calls", "sketch"} <= taken
    standardized = (X - X.mean(axis=0)) / X.std(axis=0)
    gradients = (y[:, None] - X @ path.coefs.T).T @ standardized / N / path.alphas[:, None]
    active = path.coefs != 0
    assert np.abs(gradients).max() < 1 + 1e-6
    assert_allclose(gradients[active], np.sign(path.coefs[active]), atol=1e-6)


def test_a_tuned_fit_takes_less_memory_than_its_int8_input():
    rng = np.random.default_rng(4)
    X = rng.integers(3, size=(3000, 12_000), dtype=np.int8)
    X[::50, ::3] = -127
    y = X[:, 1] + rng.normal(size=len(X))
    model = sf.SparseRegressor(missing="impute", cv=3, alpha=[0.5, 0.1])
    model.fit(X[:300], y[:300])  # compiling takes memory too
    tracemalloc.start()
    try:
        with thresholds(support_newton=np.inf):  # it reserves room that is never touched
            model.fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert model.get_support(indices=True).tolist() == [1]
    assert peak < X.nbytes
