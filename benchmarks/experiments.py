"""One replicate of each small simulation that a page reports. simulations.py runs them."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from kmodes.kmodes import KModes
from scipy.linalg import orth
from scipy.stats import norm, zscore

import sparsefold as sf
from sparsefold.studies.planted import Planter, Trial, check_response

N_DRAWS = 10  # responses for each fixed X
N_TRAIN = 80
SHAPES = [
    lambda u: np.sin(2 * np.pi * u),
    lambda u: (u - 0.5) ** 2,
    lambda u: np.exp(4 * u),
    lambda u: np.abs(u - 0.3),
    lambda u: np.sin(3 * np.pi * u),
]
SMOOTH_CASES = [
    {"response": "normal", "rows": 300, "columns": 10},
    {"response": "counts", "rows": 300, "columns": 10},
    {"response": "two classes", "rows": 1000, "columns": 10},
    {"response": "survival", "rows": 500, "columns": 10},
    {"response": "normal", "rows": 300, "columns": 200},
]


@cache
def fingerprints():
    return sf.datasets.load_permeability()[0]


def heavy_tails(rng: np.random.Generator) -> Iterator[dict]:
    """Give `CredibleSets` pure t3 noise, so that every set is false."""
    y = rng.standard_t(3, len(fingerprints()))
    for heavy in False, True:
        selector = sf.CredibleSets(heavy_tails=heavy).fit(fingerprints(), y)
        n_sets = len(selector.sets_)
        yield {"option": f"heavy_tails={heavy}", "any_set": float(n_sets > 0), "n_sets": n_sets}


def stability_bound(rng: np.random.Generator) -> Iterator[dict]:
    """Plant five signals in the fingerprints, and score three kinds of candidates."""
    lasso = sf.SparseRegressor()
    selectors = {
        "lasso": sf.StabilitySelection(lasso),
        "lasso, twins only": sf.StabilitySelection(lasso, groups=None),
        "lasso, by cluster": sf.StabilitySelection(lasso, groups=sf.HierarchicalGroups()),
    }
    X = fingerprints()
    trial = Trial(selectors, X, Planter(X), 5, 0.7, check_response("gaussian"), null=False)
    return trial.replicate(rng)


def smooth_terms(rng: np.random.Generator, response: str, rows: int, columns: int) -> dict:
    """Score the structure that `smooth="all"` finds for two curved and two straight effects."""
    X = norm.cdf(0.6 * rng.normal(size=(rows, 1)) + 0.8 * rng.normal(size=(rows, columns)))
    first, second = rng.choice(SHAPES, 2, replace=False)
    eta = zscore(np.c_[first(X[:, 0]), second(X[:, 1]), X[:, 2:4]]) @ [1, 1, 0.6, -0.6]
    time, end = rng.exponential(np.exp(-eta)), rng.exponential(3, rows)
    model, y = {
        "normal": (sf.SparseRegressor(), eta + rng.normal(size=rows)),
        "counts": (sf.SparseRegressor(family="poisson"), rng.poisson(np.exp(1 + eta / 2))),
        "two classes": (sf.SparseClassifier(), eta > rng.logistic(size=rows)),
        "survival": (sf.SparseCox(), {"time": np.minimum(time, end), "event": time < end}),
    }[response]
    found = model.set_params(smooth="all").fit(X, y).structure_.to_numpy()
    truth = np.array(2 * ["curved"] + 2 * ["linear"] + (columns - 4) * ["zero"])
    shares = {kind: np.mean(found[truth == kind] == kind) for kind in ("zero", "linear", "curved")}
    error = model.tuning_["cv_error"].min()
    return {**shares, "all": float(np.all(found == truth)), "cv_error": error}


def strong_curves(rng: np.random.Generator) -> dict:
    """Fit the varying-coefficient study's normal design, with effects twice as large."""
    X, y, truth = sf.datasets.make_varying_coefficients(
        "gaussian", n_samples=400, n_features=200, signal=2, random_state=rng
    )
    model = sf.VaryingCoefficientRegressor(n_basis=6).fit(X, y)
    exact = np.all(model.structure_ == truth.structure)
    return {"exact": float(exact), "estimated_dispersion": model.dispersion_}


def orthonormalized(rng: np.random.Generator) -> Iterator[dict]:
    """Orthonormalize each cluster before the rows are split into folds, as cv.grpreg does."""
    X, y, _ = sf.datasets.make_binary_covariates(n_samples=N_TRAIN, random_state=rng)
    groups = sf.HierarchicalGroups(n_groups=10, metric="jaccard", linkage="average").fit(X).labels_
    bases = [orth(X[:, groups == g] - X[:, groups == g].mean(axis=0)) for g in range(10)]
    owner = np.repeat(range(10), [basis.shape[1] for basis in bases])
    for penalty in "group_lasso", "group_mcp", "group_scad":
        coef = sf.SparseRegressor(penalty=penalty, groups=owner).fit(np.hstack(bases), y).coef_
        selected = np.isin(groups, owner[coef != 0])
        yield {
            "penalty": penalty,
            "sensitivity": selected[:4].mean(),
            "specificity": 1 - selected[4:].mean(),
        }


def _clusterings(X: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    hierarchical = sf.HierarchicalGroups(n_groups=10, metric="jaccard", linkage="complete")
    rest = sf.KModesGroups(n_groups=9, random_state=seed).fit(X[:, 3:]).labels_
    return {
        "complete Jaccard": hierarchical.fit(X).labels_,
        "k-modes": sf.KModesGroups(n_groups=10, random_state=seed).fit(X).labels_,
        "one start": KModes(10, init="random", n_init=1, random_state=seed).fit(X.T).labels_,
        "planted": np.r_[9, 9, 9, rest],
    }


def _scores(X: np.ndarray, y: np.ndarray, model: sf.SparseRegressor) -> list[float]:
    selected = model.fit(X[:N_TRAIN], y[:N_TRAIN]).coef_ != 0
    pmse = np.mean((y[N_TRAIN:] - model.predict(X[N_TRAIN:])) ** 2)
    return [pmse, selected[:20].mean(), 1 - selected[4:].mean()]


def fixed_design(rng: np.random.Generator, criterion: str) -> Iterator[dict]:
    """Cluster one X once, and then redraw only the noise and the split of the rows."""
    X, _, truth = sf.datasets.make_binary_covariates(random_state=rng)
    X = np.asarray(X, float)
    clusterings = _clusterings(X, int(rng.integers(2**31)))
    draws = [
        (X @ truth.coef + rng.normal(size=len(X)), rng.permutation(len(X))) for _ in range(N_DRAWS)
    ]
    scores = {}
    for name, groups in clusterings.items():
        model = sf.SparseRegressor(penalty="group_mcp", groups=groups, criterion=criterion)
        scores[name] = np.transpose([_scores(X[order], y[order], model) for y, order in draws])
    for name, (pmse, sensitivity, specificity) in scores.items():
        lead = scores["complete Jaccard"][0] - pmse
        yield {
            "clustering": name,
            "pmse": pmse.mean(),
            "lead": lead.mean(),
            "lead_se": lead.std(ddof=1) / np.sqrt(N_DRAWS),
            "sensitivity": sensitivity.mean(),
            "sensitivity_sd": sensitivity.std(ddof=1),
            "specificity": specificity.mean(),
            "smallest": int(np.unique(clusterings[name], return_counts=True)[1].min()),
        }
