"""The objective of convex fits, written without sparsefold, to judge every solver by."""

import numpy as np
from samples import THETA, Sample
from scipy.special import logsumexp, xlogy


def _partial_likelihood(y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """Return each row's term. There are no ties."""
    order = np.argsort(-y["time"])
    eta = eta[order]
    return y["event"][order, None] * (np.logaddexp.accumulate(eta) - eta)


def half_deviance(family: str, y: np.ndarray, eta: np.ndarray) -> float:
    """Return half the mean deviance. `eta` has a column for each output."""
    if family == "cox":
        return _partial_likelihood(y, eta).mean()
    if family == "multinomial":
        return np.mean(logsumexp(eta, axis=1) - eta[np.arange(len(y)), y])
    y = y.reshape(eta.shape)
    terms = {
        "gaussian": lambda: (y - eta) ** 2 / 2,
        "binomial": lambda: np.logaddexp(0, eta) - y * eta,
        "poisson": lambda: np.exp(eta) - y * eta + xlogy(y, y) - y,
        "gamma": lambda: y * np.exp(-eta) + eta - np.log(y) - 1,
        "negative_binomial": lambda: (
            xlogy(y, y) - y * eta - (y + THETA) * np.log((y + THETA) / (np.exp(eta) + THETA))
        ),
    }
    return terms[family]().sum(axis=1).mean()


def _penalty(name: str, sample: Sample, used: np.ndarray, coefs: np.ndarray) -> np.ndarray:
    """Return the penalty at alpha 1 of each fit, given its coefficients of the columns `used`."""
    X, p = sample.X[:, used], sample.X.shape[1]
    if coefs.shape[1] > 1:  # each column is a group across the outputs
        return np.sqrt(coefs.shape[1]) * np.linalg.norm(coefs, axis=1) @ X.std(axis=0)
    coefs = coefs[:, 0]
    if name == "group_lasso":
        total = np.zeros(len(coefs))
        for group in np.unique(sample.groups[used]):
            own = sample.groups[used] == group
            covariance = np.atleast_2d(np.cov(X[:, own].T, bias=True))
            variance = (coefs[:, own] @ covariance * coefs[:, own]).sum(axis=1)
            total += np.sqrt(np.sum(sample.groups == group) * variance)
        return total
    rates = np.linspace(1.5, 0.5, p) if name == "oscar" else np.ones(p)
    return -np.sort(-np.abs(coefs) * X.std(axis=0), axis=1) @ rates[: len(used)]


def objective(
    sample: Sample, family: str, penalty: str, alphas: np.ndarray, fits: np.ndarray
) -> np.ndarray:
    """Score `fits`, whose axes are alphas, outputs, and the intercept with the coefficients."""
    used = np.flatnonzero(fits[..., 1:].any(axis=(0, 1)))
    coefs = fits[..., 1 + used]
    eta = np.tensordot(coefs, sample.X[:, used], (2, 1)) + fits[..., :1]
    losses = [half_deviance(family, sample.y, one.T) for one in eta]
    return losses + alphas[: len(fits)] * _penalty(penalty, sample, used, coefs)
