"""The time and memory of each model and tool, and with ten times the rows or the columns."""

from collections.abc import Callable
from functools import partial

import numpy as np
import samples
from measure import least_time, watch_memory

import sparsefold as sf

# A table stays tall or wide as it grows, since the two are different problems.
SHAPES = {"tall": (1000, 50), "taller": (10_000, 50), "wide": (300, 600), "wider": (300, 6000)}


def _normal(n: int, p: int, family: str = "gaussian", outputs: int = 1) -> tuple:
    return samples.normal(n, p, samples.Variant(), family, outputs, new_rows=0)[:2]


def _fit(model: object, family: str = "gaussian", outputs: int = 1) -> Callable:
    return lambda n, p: partial(model.fit, *_normal(n, p, family, outputs))


def _cluster(grouper: object) -> Callable:
    return lambda n, p: partial(grouper.fit, samples.calls(n, p, np.random.default_rng(0)).T)


def _overlapping(n: int, p: int) -> Callable:
    groups = {start: list(range(start, start + 10)) for start in range(0, p - 9, 5)}
    return _fit(sf.SparseRegressor(penalty="group_lasso", groups=groups))(n, p)


def _imputing(n: int, p: int) -> Callable:
    X, y = _normal(n, p)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    return partial(sf.SparseRegressor(missing="impute").fit, X, y)


def _outcomes(n: int, p: int) -> Callable:
    X, Y = _normal(n, p, outputs=2)
    return partial(sf.MultivariateBernoulliClassifier().fit, X, Y > 0)


def _effects(n: int, p: int) -> Callable:
    X, y = _normal(n, p)
    return partial(sf.SparseRegressor().fit(X, y).effects, X, y)


def _compare(n: int, p: int) -> Callable:
    models = {penalty: sf.SparseRegressor(penalty=penalty, cv=3) for penalty in ("lasso", "mcp")}
    return partial(sf.compare, models, *_normal(n, p), cv=3)


# Each takes the rows and the columns, and returns the call to time.
CALLS = {
    "lasso": _fit(sf.SparseRegressor()),
    "MCP": _fit(sf.SparseRegressor(penalty="mcp")),
    "OSCAR": _fit(sf.SparseRegressor(penalty="oscar")),
    "two classes": _fit(sf.SparseClassifier(), "binomial"),
    "three classes": _fit(sf.SparseClassifier(), "multinomial", 3),
    "three responses": _fit(sf.SparseRegressor(), outputs=3),
    "Cox": _fit(sf.SparseCox(), "cox"),
    "negative binomial": _fit(sf.SparseRegressor(family="negative_binomial"), "negative_binomial"),
    "Tweedie": _fit(sf.SparseRegressor(family="tweedie"), "tweedie"),
    "smooth terms": _fit(sf.SparseRegressor(smooth="all")),
    "overlapping groups": _overlapping,
    "imputing": _imputing,
    "VISA": _fit(sf.VisaRegressor()),
    "best subset": _fit(sf.BestSubsetRegressor()),
    "fusion": _fit(sf.FusionGroupRegressor()),
    "varying coefficients": _fit(sf.VaryingCoefficientRegressor(index=0)),
    "two binary outcomes": _outcomes,
    "credible sets": _fit(sf.CredibleSets()),
    "stability selection": _fit(sf.StabilitySelection(sf.SparseRegressor())),
    "effects": _effects,
    "compare": _compare,
    "adjacent groups": _cluster(sf.AdjacentGroups()),
    "hierarchical groups": _cluster(sf.HierarchicalGroups()),
    "correlation groups": _cluster(sf.CorrelationGroups()),
    "k-modes groups": _cluster(sf.KModesGroups()),
    "Bayesian groups": _cluster(sf.BayesianGroups()),
}


def measure(name: str) -> list[dict]:
    """Return one row, with the seconds and the extra megabytes at each shape."""
    row = {"case": name}
    for shape, (n, p) in SHAPES.items():
        call = CALLS[name](n, p)
        call()  # which may compile
        peak = watch_memory()
        row[f"{shape}_seconds"] = least_time(call, 1)[0]
        row[f"{shape}_mb"] = peak()
    return [row]
