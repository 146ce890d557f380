"""Problems to fit, and the objective and optimality residual written from their definitions.

Nothing here imports sparsefold, so the tests that use it check the package against the
mathematics and not against itself.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, xlogy

FAMILIES = ["gaussian", "binomial", "poisson"]
SCALAR = ["lasso", "mcp", "scad"]
ORTHONORMAL = ["group_lasso", "group_mcp", "group_scad"]
BILEVEL = ["composite_mcp", "group_exponential", "sparse_group_lasso"]
PENALTIES = SCALAR + ORTHONORMAL + BILEVEL
LOG_LINEAR = ["poisson", "gamma", "negative_binomial", "tweedie"]
MEANS = {"gaussian": lambda eta: eta, "binomial": expit} | dict.fromkeys(LOG_LINEAR, np.exp)


def make_problem(family="gaussian", n=80, p=24, seed=0, correlation=0.3, binary=False):
    """Return X, y and groups of uneven sizes that are not contiguous."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(max(p // 4, 1), size=p)
    shared = rng.normal(size=(n, p))[:, groups] + rng.normal(size=(n, 1))
    X = np.sqrt(correlation / 2) * shared + np.sqrt(1 - correlation) * rng.normal(size=(n, p))
    if binary:
        X = (X > 0.5).astype(float)
    signal = X[:, :4] @ np.array([1.0, -1.0, 0.7, 0.5])[:p]
    signal = (signal - signal.mean()) / signal.std()
    y = {
        "gaussian": 3 + 2 * (signal + rng.normal(size=n)),
        "binomial": 1.0 * (rng.random(n) < expit(signal)),
        "poisson": 1.0 * rng.poisson(np.exp(0.7 + 0.5 * signal)),
    }.get(family)
    if family == "gamma":
        y = rng.gamma(3, np.exp(2 + 0.5 * signal))
    elif family == "negative_binomial":
        y = 1.0 * rng.poisson(rng.gamma(2, np.exp(1.5 + 0.7 * signal) / 2))
    elif family == "tweedie":
        y = rng.gamma(2 * rng.poisson(np.exp(0.3 + 0.7 * signal)), 50)
    return X if binary else X * rng.uniform(0.5, 3, p) + rng.normal(size=p), y, groups


def groups_for(penalty, groups):
    return None if getattr(penalty, "name", penalty) in SCALAR else groups


def assert_close(actual, expected, share=1e-6):
    """Compare arrays to within a share of the largest expected entry."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share * np.abs(expected).max())


def ordinary_fit(X, y, family="gaussian"):
    """Return the intercept and slopes of the unpenalized fit, by Newton's method."""
    Z, coef = np.c_[np.ones(len(y)), X], np.zeros(X.shape[1] + 1)
    for _ in range(50):
        mean = MEANS[family](Z @ coef)
        variance = {"gaussian": 1, "binomial": mean * (1 - mean), "poisson": mean}[family]
        coef += np.linalg.solve(Z.T * variance @ Z, Z.T @ (y - mean))
    return coef


def _piece(kind, t, level, gamma):
    """Return a scalar penalty's value and slope at t >= 0."""
    if kind == "lasso":
        return level * t, level + 0 * t
    cut = np.minimum(t, gamma * level)
    if kind == "mcp":
        return level * cut - cut**2 / (2 * gamma), level - cut / gamma
    ramp = (2 * gamma * level * cut - cut**2 - level**2) / (2 * (gamma - 1))
    low = t <= level
    return np.where(low, level * t, ramp), np.where(low, level, (gamma * level - cut) / (gamma - 1))


def _block(penalty, b, level):
    """Return the values, the slopes in each |b_j| and the slope in the norm; a row an alpha."""
    d, size, length = b.shape[1], np.abs(b), np.linalg.norm(b, axis=1, keepdims=True)
    if penalty in SCALAR:
        return *_piece(penalty, size, level, 3.7 if penalty == "scad" else 3), 0
    if penalty in ORTHONORMAL:
        gamma = 4 if penalty == "group_scad" else 3
        value, slope = _piece(penalty[6:], length, level * np.sqrt(d), gamma)
        return value, 0, slope
    total = size.sum(axis=1, keepdims=True)
    if penalty == "sparse_group_lasso":
        return level * (total + np.sqrt(d) * length) / 2, level / 2, level * np.sqrt(d) / 2
    if penalty == "group_exponential":
        decay = np.exp(-total / (3 * level))
        return 3 * level**2 * (1 - decay), level * decay, 0
    root = np.sqrt(level)
    inner, inner_slope = _piece("mcp", size, root, 3)
    value, slope = _piece("mcp", inner.sum(axis=1, keepdims=True), root, d * 3 * root / 2)
    return value, slope * inner_slope, 0


def row_terms(family, y, eta):
    """Return half of each row's deviance, and minus its first and its second derivative."""
    name = getattr(family, "name", family)
    mean = MEANS[name](eta)
    theta, power = getattr(family, "theta", None), getattr(family, "power", 1.5)
    if name == "gaussian":
        return (y - eta) ** 2 / 2, y - eta, 1 + 0 * eta
    if name == "binomial":
        saturated = xlogy(y, y) + xlogy(1 - y, 1 - y)
        return np.logaddexp(0, eta) - y * eta + saturated, y - mean, mean * (1 - mean)
    if name == "gamma":
        return y / mean - 1 - np.log(y / mean), y / mean - 1, y / mean
    if name == "poisson" or theta == np.inf:
        return xlogy(y, y) - y * eta - y + mean, y - mean, mean
    if name == "negative_binomial":
        loss = xlogy(y, y) - y * eta - (y + theta) * np.log((y + theta) / (mean + theta))
        damping = theta / (mean + theta)
        return loss, (y - mean) * damping, (1 + y / theta) * mean * damping**2
    first, second = y * np.where(y > 0, mean, 1) ** (1 - power), mean ** (2 - power)
    loss = (y ** (2 - power) / (2 - power) - first) / (1 - power) + second / (2 - power)
    return loss, first - second, (power - 1) * first + (2 - power) * second


def typical_curvature(family, y, w, offset):
    """Return the mean curvature of the fit that has only an intercept; 1/4 for the binomial."""
    if (name := getattr(family, "name", family)) not in LOG_LINEAR:
        return 1 if name == "gaussian" else 0.25
    y, w, offset = y[w > 0], w[w > 0], offset[w > 0]
    guess = np.log(w @ y) - offset.max()
    intercept = brentq(lambda b: w @ row_terms(family, y, b + offset)[1], guess - 99, guess + 99)
    return w @ row_terms(family, y, intercept + offset)[2]


def penalty_gaps(
    X,
    w,
    scores,
    alphas,
    coefs,
    *,
    penalty="lasso",
    groups=None,
    l1_ratio=1.0,
    penalty_factor=None,
    standardize=True,
    positive=False,
    unit=1.0,
    curvature=1.0,
):
    """Return each fit's penalty, and how far its gradient `scores @ X` is from a subgradient.

    X is already centred if it is to be. `unit` and `curvature` scale a nonconvex penalty.
    """
    p, alphas, s, v = X.shape[1], np.asarray(alphas)[:, None], unit, curvature
    factors = np.ones(p) if penalty_factor is None else np.asarray(penalty_factor, float)
    labels = np.arange(p) if groups is None else np.unique(groups, return_inverse=True)[1]
    labels = np.where(factors == 0, -1 - np.arange(p), labels)
    usable = np.isfinite(factors) & X[w > 0].any(axis=0)
    assert not coefs[:, ~usable].any()
    total, worst = np.zeros((2, len(alphas)))
    for label in np.unique(labels[usable]):
        columns = np.flatnonzero(usable & (labels == label))
        scale = np.sqrt(w @ X[:, columns] ** 2) if standardize else 1
        Z, b, factor = X[:, columns] / scale, coefs[:, columns] * scale, factors[columns[0]]
        if penalty in ORTHONORMAL and standardize:
            _, singular, right = np.linalg.svd(Z * np.sqrt(w)[:, None], full_matrices=False)
            right, singular = right[singular > 1e-7], singular[singular > 1e-7]
            Z, b = Z @ right.T / singular, b @ right.T * singular
        ridge = alphas * (1 - l1_ratio) * factor
        gradient = scores @ Z - ridge * b
        value, each, whole = np.zeros((3, len(alphas), 1))
        if factor > 0:
            value, each, whole = _block(penalty, v * b / s, alphas * l1_ratio * factor / s)
        total += s**2 / v * value[:, 0] + (ridge * b**2 / 2).sum(axis=1)
        length = np.linalg.norm(b, axis=1, keepdims=True)
        at_zero = np.maximum((gradient if positive else np.abs(gradient)) - s * each, 0)
        slope = s * (each * np.sign(b) + whole * b / np.where(length > 0, length, 1))
        gap = np.linalg.norm(np.where(b == 0, at_zero, gradient - slope), axis=1, keepdims=True)
        worst = np.maximum(worst, (gap - s * whole * (length == 0))[:, 0])
    return total, worst


def centred(X, w):
    """Return the columns less their weighted means; a constant one becomes exactly zero."""
    return (X - w @ X) * (np.ptp(X[w > 0], axis=0) > 0)


def score_path(
    X,
    y,
    alphas,
    coefs,
    intercepts,
    *,
    family="gaussian",
    sample_weight=None,
    offset=None,
    fit_intercept=True,
    **options,
):
    """Return each fit's objective, and its largest optimality residual over alpha.

    The other options are those of `penalty_gaps`.
    """
    n = len(X)
    w = np.full(n, 1 / n) if sample_weight is None else sample_weight / np.sum(sample_weight)
    offset = np.zeros(n) if offset is None else offset
    eta = (coefs @ X.T + intercepts[:, None] + offset) * (w > 0)  # other rows may overflow
    losses, scores, _ = row_terms(family, y, eta)
    options["curvature"] = typical_curvature(family, y, w, offset)
    if family == "gaussian":
        options["unit"] = np.sqrt(np.cov(y - offset, aweights=w, ddof=0))
    Z = centred(X, w) if fit_intercept else X
    penalties, gaps = penalty_gaps(Z, w, w * scores, alphas, coefs, **options)
    return losses @ w + penalties, np.maximum(gaps, np.abs(scores @ w) * fit_intercept) / alphas


def residual_of(path, X, y, **options):
    """Return the worst optimality residual along a path, relative to alpha."""
    return score_path(X, y, path.alphas, path.coefs, path.intercepts, **options)[1].max()
