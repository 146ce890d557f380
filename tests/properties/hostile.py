"""Data that are valid, and as awkward as real data get."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

BINARY_FORMS = ["bool", "zeros and ones"]
FORMS = ["C", "F", "float32", "csc", "csr", "frame", *BINARY_FORMS]
LARGE_SIZE = 100_000


@dataclass
class Problem:
    given: object  # X as the user holds it
    X: np.ndarray  # the same as floats, with a column for each level of a factor
    y: np.ndarray
    weights: np.ndarray | None
    offset: np.ndarray | None
    widths: np.ndarray  # the number of columns of X for each one given
    traits: list[str]

    @property
    def rows(self):
        return {"sample_weight": self.weights, "offset": self.offset}

    @property
    def is_large(self):
        """Whether it is there for the fast paths, some of which need the default options."""
        return self.X.size > LARGE_SIZE

    @property
    def shares(self):
        weights = np.ones(len(self.X)) if self.weights is None else self.weights
        return weights / weights.sum()


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def some(rng, p, share):
    return rng.choice(p, max(1, int(share * p)), replace=False)


def predictors(rng, n, p, form, has):
    X = rng.normal(size=(n, p)) + pick(rng, 0, 0.5, 3) * rng.normal(size=(n, 1))
    if form in BINARY_FORMS:
        X = 1.0 * (X > X.std() * rng.uniform(-0.5, 1.5, p))
    else:
        if has("heavy tails"):
            X *= (
                np.exp(rng.normal(size=(n, p))) if rng.random() < 0.5 else rng.standard_t(2, (n, 1))
            )
        if has("outliers"):
            X[rng.integers(n, size=2), rng.integers(p, size=2)] = pick(rng, 99, 999, -99999)
        if has("mixed units"):
            X = (X + pick(rng, 0, 2000) * (rng.random(p) < 0.2)) * 10 ** rng.uniform(-4, 4, p)
        if form in ("csc", "csr"):
            X *= rng.random((n, p)) < pick(rng, 0.05, 0.3)
    rare = some(rng, p, 0.2) if has("rare columns") else np.arange(0)
    X[:, rare] = rng.random((n, len(rare))) < 2 / n
    if p > 3 and has("near-copies"):
        for j in some(rng, p - 1, 0.2):
            X[:, j + 1] = X[:, j]
            if form in BINARY_FORMS:
                X[rng.integers(n), j + 1] = 1
            else:
                X[:, j + 1] *= 1 + pick(rng, 0, 1e-4, 1e-2) * rng.normal(size=n)
    return X, rare


def store(rng, X, form):
    """Return X in a storage form, the floats that it then stands for, and its columns' widths."""
    widths = np.ones(X.shape[1], int)
    if form == "frame":
        frame = pd.DataFrame(X).add_prefix("x")
        for name, levels in ("sex", 2), ("site", min(len(X) // 6, 12)):
            codes = rng.choice(levels, len(X), p=rng.dirichlet(np.ones(levels)))
            codes[:levels] = range(levels)
            frame[name] = pd.Categorical.from_codes(codes, list("abcdefghijkl"[:levels]))
            X, widths = np.c_[X, np.eye(levels)[codes]], np.append(widths, levels)
        return frame, X, widths
    if form in ("csc", "csr"):
        return sparse.csc_array(X).asformat(form), X, widths
    dtype = {"bool": bool, "float32": np.float32}.get(form, float)
    given = np.array(X, dtype, order=form if form in ("C", "F") else pick(rng, "C", "F"))
    return given, given.astype(float), widths


def response(rng, signal, family, has):
    n = len(signal)
    if family == "binomial":
        y = signal > np.median(signal) if has("separation") else rng.random(n) < expit(signal)
        if has("rare events"):
            y &= rng.random(n) < 0.15
        y[:4] = True, False, True, False
        return 1.0 * y
    if family == "gaussian":
        y = signal + (rng.standard_t(1.5, n) if has("wild noise") else rng.normal(size=n))
        return (y + pick(rng, 0, 0, 1e4)) * pick(rng, 1, 1, 1e-6, 1e6)
    mean = np.exp(np.clip(signal, -12, 12) + (10 if has("huge counts") else pick(rng, -2, 1)))
    if family != "poisson" or has("overdispersion"):
        mean *= rng.gamma(0.7, 1 / 0.7, n)
    return 1.0 * rng.poisson(mean) + (np.arange(n) < 3) if family == "poisson" else mean


def draw_problem(rng, n, p, family, form):
    traits = []

    def has(trait):
        if found := rng.random() < 0.3:
            traits.append(trait)
        return found

    X, rare = predictors(rng, n, p, form, has)
    given, X, widths = store(rng, X, form)
    strong = X[:, some(rng, X.shape[1], min(0.5, 6 / X.shape[1]))]
    strong = (strong - strong.mean(axis=0)) / np.where(
        np.ptp(strong, axis=0), strong.std(axis=0), 1
    )
    signal = strong @ rng.normal(0, pick(rng, 0.1, 0.5, 1.5), strong.shape[1])
    signal += 5 * X[:, rare[:15]].any(axis=1)
    offset = rng.normal(0, pick(rng, 0.3, 3), n) if has("offset") else None
    y = response(rng, signal if offset is None else signal + offset, family, has)
    weights = None
    # Bits are counted only under equal weights.
    if not (X.size > LARGE_SIZE and form in BINARY_FORMS) and has("extreme weights"):
        weights = pick(rng, 1e-3, 1e3) * np.exp(rng.normal(0, pick(rng, 0.5, 3), n))
        weights[12:][rng.random(n - 12) < pick(rng, 0, 0.2)] = 0
    return Problem(given, X, y, weights, offset, widths, traits)
