"""How often the reported 95% intervals of `effects` miss, with effects planted in real predictors.

python benchmarks/simulations.py effects --data FOLDER
"""

import warnings
from functools import cache, partial

import numpy as np
import pandas as pd
from credible_sets import available, load
from scipy.special import expit

import sparsefold as sf

CASES = ["gaussian", "binomial", "poisson", "overdispersed", "gamma", "clustered"]
CASES += ["negative binomial", "Cox"]
DESIGNS = {"permeability": CASES, "wage": CASES, "eyedata": CASES, "alzheimer": CASES[-2:]}


@cache
def distinct(design, data):
    """Return a design without constant columns and twins, whose intervals can never miss."""
    if design == "wage":
        wage = pd.get_dummies(sf.datasets.load_wage()[0].iloc[:800], drop_first=True)
        X = np.c_[wage.to_numpy(float), np.random.default_rng(0).normal(size=(800, 10))]
    else:
        X = load(design, data)
    X = X[:, X.std(axis=0) > 0]
    return X[:, ~np.triu(np.abs(np.corrcoef(X.T)) > 1 - 1e-9, 1).any(axis=0)]


def respond(rng, case, eta):
    """Return a response with linear predictor `eta`, the model for it, and its row arguments."""
    n, options = len(eta), {"cv": 5, "alphas": 30, "alpha_min_ratio": 0.02}
    if case == "binomial":
        return rng.random(n) < expit(eta), sf.SparseClassifier(**options), {}
    if case == "clustered":
        cluster = np.arange(n) // 5
        y = eta + 0.5**0.5 * (rng.normal(size=n) + rng.normal(size=n)[cluster])
        return y, sf.SparseRegressor(**options), {"cv_groups": cluster}
    if case == "Cox":
        death, dropout = rng.exponential(np.exp(-eta)), rng.exponential(3, n)
        y = pd.DataFrame({"time": np.minimum(death, dropout), "event": death < dropout})
        return y, sf.SparseCox(**options), {}
    mean = np.exp(1 + eta)
    if case == "negative binomial":
        y = rng.poisson(rng.gamma(2, mean / 2))
        return y, sf.SparseRegressor(family="negative_binomial", **options), {}
    family, y = {
        "gaussian": ("gaussian", eta + rng.normal(size=n)),
        "poisson": ("poisson", rng.poisson(mean)),
        "overdispersed": ("poisson", rng.poisson(rng.gamma(2, mean / 2))),
        "gamma": ("gamma", rng.gamma(3, mean / 3)),
    }[case]
    return y, sf.SparseRegressor(family=family, **options), {}


def replicate(rng, design, case, n_signals, data):
    X = distinct(design, data)
    if case == "clustered":  # neighbours in a cluster resemble each other
        X = X[np.argsort(X @ rng.normal(size=X.shape[1]))]
    planted, coef = rng.choice(X.shape[1], n_signals, replace=False), np.zeros(X.shape[1])
    coef[planted] = rng.uniform(0.5, 1.5, n_signals) * rng.choice([-1, 1], n_signals)
    coef /= X.std(axis=0)
    eta = (X - X.mean(axis=0)) @ coef
    if n_signals:
        spread = {"gaussian": 1.2, "clustered": 1.2, "binomial": 1.5, "Cox": 1.2}.get(case, 0.5)
        # A rare column of a given standardized effect would otherwise multiply a mean by thousands.
        shrink = min(spread / eta.std(), np.inf if spread > 1 else 3 / np.abs(eta).max())
        coef, eta = coef * shrink, eta * shrink
    y, model, by_row = respond(rng, case, eta)
    with warnings.catch_warnings(action="ignore"):
        table = model.fit(X, y, **by_row).effects(X, y, **by_row)
    table = table[np.isfinite(table["se"])]
    truth = coef[[int(name[1:]) for name in table.index]]
    missed = (truth < table["lower"]) | (truth > table["upper"])
    clear = (table["lower"] * table["upper"] > 0)[truth != 0]
    return {
        "missed": missed.sum() / max(len(table), 1),
        "reported": len(table),
        "clear": clear.mean(),
        "misses": missed.sum(),
        "width": (table["upper"] - table["lower"]).median(),
    }


def run(data=None, designs=tuple(DESIGNS), n_signals=(5, 0), **options):
    """Return the scores in each case; the options are those of `run_study`."""
    settings = [
        {"design": design, "case": case, "n_signals": count}
        for design in available(designs, data)
        for case in DESIGNS[design]
        for count in n_signals
    ]
    return sf.studies.run_study(partial(replicate, data=data), settings, **options)
