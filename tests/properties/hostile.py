"""Data that are valid, and as awkward as real data get."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, softmax

BINARY_FORMS = ["bool", "zeros and ones"]
FORMS = ["C", "F", "float32", "csc", "csr", "frame", "mixed frame", "calls", *BINARY_FORMS]
MISSING_CALL = -127
N_OUTPUTS = 3
LARGE_SIZE = 100_000


@dataclass
class Problem:
    given: object  # X as the user holds it
    X: np.ndarray  # the same as floats, with a column for each level of a factor, and no gaps
    y: np.ndarray | pd.DataFrame
    weights: np.ndarray | None
    offset: np.ndarray | None
    widths: np.ndarray  # the number of columns of X for each one given
    traits: list[str]
    missing: str = "raise"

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
    elif form == "calls":
        X = 1.0 * (X[..., None] > X.std() * rng.uniform(-0.5, 2, (p, 2))).sum(axis=2)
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
            if form in (*BINARY_FORMS, "calls"):
                X[rng.integers(n), j + 1] = 1
            else:
                X[:, j + 1] *= 1 + pick(rng, 0, 1e-4, 1e-2) * rng.normal(size=n)
    return X, rare


def factor(rng, n, levels, gaps):
    """Return a factor and its indicators; its `gaps` are a last level."""
    codes = rng.choice(levels, n, p=rng.dirichlet(np.ones(levels)))
    codes[:levels] = range(levels)
    codes[levels:][gaps[levels:]] = -1
    values = pd.Categorical.from_codes(codes, [f"level {k:03}" for k in range(levels)])
    return values, np.eye(levels + (codes < 0).any())[codes]


def as_frame(rng, X, gaps, mixed):
    """Add two factors. In a `mixed` frame one may be wide, and a third of the numbers are calls."""
    n, p = X.shape
    frame, widths = {f"x{j}": np.where(gaps[:, j], np.nan, X[:, j]) for j in range(p)}, [1] * p
    for j in range(1, p, 3) if mixed else ():
        X[:, j] = rng.binomial(2, rng.random(), n)
        frame[f"x{j}"] = np.where(gaps[:, j], MISSING_CALL, X[:, j]).astype(np.int8)
    for name, levels in ("sex", 2), ("site", min(n // 6, 60 if mixed else 12)):
        frame[name], indicators = factor(rng, n, levels, rng.permutation(gaps[:, -1]))
        X, widths = np.c_[X, indicators], [*widths, indicators.shape[1]]
    return pd.DataFrame(frame), X, np.array(widths)


def store(rng, X, form, gaps):
    """Return X in a storage form, the floats that it then stands for, and its columns' widths."""
    widths = np.ones(X.shape[1], int)
    if form in ("frame", "mixed frame"):
        return as_frame(rng, X, gaps, mixed=form == "mixed frame")
    if form in ("csc", "csr"):
        return sparse.csc_array(np.where(gaps, np.nan, X)).asformat(form), X, widths
    dtype = {"bool": bool, "float32": np.float32, "calls": np.int8}.get(form, float)
    given = np.array(X, dtype, order=form if form in ("C", "F") else pick(rng, "C", "F"))
    X = given.astype(float)
    given[gaps] = MISSING_CALL if form == "calls" else np.nan
    return given, X, widths


def fill(X, gaps, weights):
    """Give each gap the weighted mean of its column's other rows."""
    present = ~gaps * (np.ones(len(X)) if weights is None else weights)[:, None]
    numbers = X[:, : gaps.shape[1]]
    # Row 0 is present, and measuring from it keeps a constant column exactly so.
    means = numbers[0] + np.average(numbers - numbers[0], axis=0, weights=present)
    numbers[:] = np.where(gaps, means, numbers)


def labels(rng, signal, has):
    y = signal > np.median(signal) if has("separation") else rng.random(len(signal)) < expit(signal)
    if has("rare events"):
        y &= rng.random(len(y)) < 0.15
    y[:4] = True, False, True, False
    return 1.0 * y


def classes(rng, signals, has):
    if has("rare class"):
        signals = signals - 4 * (np.arange(N_OUTPUTS) == 0)
    chances = softmax(signals * (100 if has("separation") else 1), axis=1)
    y = (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    y[: 2 * N_OUTPUTS] = np.arange(2 * N_OUTPUTS) % N_OUTPUTS
    return y


def measurements(rng, signal, has):
    noise = (
        rng.standard_t(1.5, signal.shape) if has("wild noise") else rng.normal(size=signal.shape)
    )
    return (signal + noise + pick(rng, 0, 0, 1e4)) * rng.choice([1, 1, 1e-6, 1e6], signal.shape[1:])


def shares(rng, signal, trials, has):
    chance = expit(signal + 2 * has("overdispersion") * rng.normal(size=len(signal)))
    y = rng.binomial(np.maximum(trials, 1).astype(int), chance) / np.maximum(trials, 1)
    y[:3] = 0.5
    return y


def survival(rng, signal, has):
    n = len(signal)
    death = rng.exponential(np.exp(-np.clip(signal, -30, 30)))
    dropout = rng.permutation(death) * (0.05 if has("few events") else 3)
    time = np.minimum(death, dropout)
    if has("ties"):
        time = 1.0 + time.argsort().argsort() * pick(rng, 3, 10) // n
    y = pd.DataFrame({"time": time, "event": (death < dropout) | (np.arange(n) < 6)})
    if has("late entry"):
        y["start"] = time * rng.random(n) * (np.arange(n) >= 6)
    if has("strata"):
        y["stratum"] = rng.integers(pick(rng, 2, n // 8), size=n) * (np.arange(n) >= 6)
    return y


def counts_or_amounts(rng, signal, family, has):
    n = len(signal)
    mean = np.exp(np.clip(signal, -12, 12) + (10 if has("huge counts") else pick(rng, -2, 1)))
    if family == "gamma" or has("overdispersion"):
        mean *= rng.gamma(0.7, 1 / 0.7, n)
    if family == "gamma":
        return mean
    counts = 1.0 * rng.poisson(mean) + (np.arange(n) < 3)
    return rng.gamma(counts) * pick(rng, 1, 1e-6, 1e6) if family == "tweedie" else counts


def response(rng, signal, family, weights, has):
    if family == "binomial":
        return labels(rng, signal, has)
    if family == "multinomial":
        return classes(rng, signal, has)
    if family in ("gaussian", "responses"):
        return measurements(rng, signal, has)
    if family == "shares":
        return shares(rng, signal, weights, has)
    if family == "cox":
        return survival(rng, signal, has)
    return counts_or_amounts(rng, signal, family, has)


def draw_signal(rng, X, rare, outputs):
    strong = X[:, some(rng, X.shape[1], min(0.5, 6 / X.shape[1]))]
    spread = np.where(np.ptp(strong, axis=0), strong.std(axis=0), 1)
    slopes = rng.normal(0, pick(rng, 0.1, 0.5, 1.5), (strong.shape[1], *outputs))
    signal = (strong - strong.mean(axis=0)) / spread @ slopes
    signal.reshape(len(X), -1)[:, 0] += 5 * X[:, rare[:15]].any(axis=1)
    return signal


def draw_weights(rng, n, family, may_vary, has):
    if family == "shares":
        weights = np.ceil(np.exp(rng.uniform(0, pick(rng, 2, 12), n)))
    elif may_vary and has("extreme weights"):
        weights = pick(rng, 1e-3, 1e3) * np.exp(rng.normal(0, pick(rng, 0.5, 3), n))
    else:
        return None
    weights[12:][rng.random(n - 12) < pick(rng, 0, 0.2)] = 0
    return weights


def draw_problem(rng, n, p, family, form, complete=False):
    """Draw a problem; unless it must be `complete`, values may be missing in all but column 0."""
    traits = []

    def has(trait):
        if found := rng.random() < 0.3:
            traits.append(trait)
        return found

    X, rare = predictors(rng, n, p, form, has)
    gaps = np.zeros((n, p), bool)
    if not complete and form != "bool" and (form in ("calls", "mixed frame") or has("gaps")):
        gaps[4:, 1:] = rng.random((n - 4, p - 1)) < pick(rng, 0.02, 0.3)
    given, X, widths = store(rng, X, form, gaps)
    # Bits are counted only under equal weights.
    counted = X.size > LARGE_SIZE and form in (*BINARY_FORMS, "calls")
    weights = draw_weights(rng, n, family, not counted, has)
    fill(X, gaps, weights)
    signal = draw_signal(
        rng, X, rare, (N_OUTPUTS,) if family in ("multinomial", "responses") else ()
    )
    offset = rng.normal(0, pick(rng, 0.3, 3), signal.shape) if has("offset") else None
    y = response(rng, signal if offset is None else signal + offset, family, weights, has)
    if family == "responses" and gaps.any():
        y[12:][rng.random(y[12:].shape) < 0.2] = np.nan
    return Problem(
        given, X, y, weights, offset, widths, traits, "impute" if gaps.any() else "raise"
    )
