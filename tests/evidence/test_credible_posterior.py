"""The sampler's probabilities against a sum over all models, worked out from the definitions."""

from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

from sparsefold import CredibleSets
from sparsefold.evidence.credible.chains import Schedule
from sparsefold.evidence.credible.model import make_slabs
from sparsefold.evidence.credible.posterior import Settings, sample_posterior
from sparsefold.evidence.credible.tails import DEGREES, PRIOR, SCALES
from sparsefold.families import Poisson
from sparsefold.inputs.data import check_data


def eight_columns(n_rows, seed, factor=False):
    """Return a frame with three near-copies and a rare bit."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 8)), columns=[*"abcdefgh"])
    X[["b", "c"]] = X[["a"]].to_numpy() + 0.2 * X[["b", "c"]]
    X["d"] = 1.0 * (np.arange(n_rows) < 5)
    if factor:
        X["g"] = rng.choice([*"uvwx"], n_rows)
        X["h"] = np.where(X["e"] + rng.normal(size=n_rows) > 0, "yes", "no")
    return X, rng


def scaled_blocks(X):
    blocks = []
    for _, column in X.items():
        block = column.to_frame() if column.dtype.kind == "f" else pd.get_dummies(column)
        block = block.to_numpy(float)
        blocks.append((block - block.mean(axis=0)) / np.sqrt(block.var(axis=0).sum()))
    return blocks


def enumerate_models(X, log_marginal, mass=None):
    """Return each column's probability, given the log marginal likelihood of a matrix."""
    blocks, p = scaled_blocks(X), X.shape[1]
    mass = np.full(p, 1 / p) if mass is None else mass
    models = [list(model) for k in range(p + 1) for model in combinations(range(p), k)]
    logs = [
        np.log(0.8 ** len(model) * factorial(len(model)) * mass[model].prod())
        + log_marginal(np.hstack([np.empty((len(X), 0)), *(blocks[j] for j in model)]))
        for model in models
    ]
    chances = np.exp(logs - logsumexp(logs))
    return np.array([chances @ [j in model for model in models] for j in range(p)])


def normal_marginal(y, fixed):
    """Return the log marginal likelihood under normal noise, from the rows' own covariance."""
    contrasts = np.linalg.svd(fixed)[0][:, fixed.shape[1] :]
    variances, log_prior = make_slabs(len(y))

    def log_marginal(Z):
        spectrum, axes = np.linalg.eigh(contrasts.T @ Z @ Z.T @ contrasts)
        spread = 1 + variances[:, None] * spectrum.clip(min=0)
        squares = ((y @ contrasts @ axes) ** 2 / spread).sum(axis=1)
        return logsumexp(
            log_prior - (np.log(spread).sum(axis=1) + len(spectrum) * np.log(squares)) / 2
        )

    return log_marginal


def laplace_marginal(y, offset, mean, cumulant, variance, slabs, start):
    """Return the log marginal likelihood under a canonical link, for all slabs at once."""

    def log_marginal(Z):
        Z = np.c_[np.ones(len(y)), Z]
        ridge = np.outer(1 / slabs.variances, np.arange(Z.shape[1]) > 0)
        coef = np.zeros(ridge.shape)
        coef[:, 0] = start
        for _ in range(100):
            fitted = mean(coef @ Z.T + offset)
            hessian = Z.T * variance(fitted)[:, None] @ Z + ridge[:, None] * np.eye(Z.shape[1])
            step = np.linalg.solve(hessian, ((y - fitted) @ Z - ridge * coef)[..., None])[..., 0]
            coef += step / np.abs(step @ Z.T).max(axis=1, keepdims=True).clip(min=2) * 2
            if np.abs(step).max() < 1e-6:
                break
        else:
            pytest.fail("The oracle did not converge.")
        eta = coef @ Z.T + offset
        fit = (y * eta - cumulant(eta)).sum(axis=1) - (ridge * coef**2).sum(axis=1) / 2
        volume = np.linalg.slogdet(hessian)[1] + (Z.shape[1] - 1) * np.log(slabs.variances)
        return logsumexp(slabs.log_prior + fit - volume / 2)

    return log_marginal


def assert_matches(sampled, exact, tolerance):
    assert ((exact > 0.15) & (exact < 0.85)).sum() >= 2, "the problem is too easy to be a test"
    np.testing.assert_allclose(sampled, exact, atol=tolerance)


@pytest.mark.parametrize("factor", [False, True])
def test_normal_noise(factor):
    X, rng = eight_columns(50, 0, factor)
    y = 0.7 * X["a"] + X["d"] + 0.4 * X["e"] + 0.9 * (X["g"] == "v") + rng.normal(size=50)
    exact = enumerate_models(X, normal_marginal(y.to_numpy(), np.ones((50, 1))))
    fit = CredibleSets(heavy_tails=False, n_sweeps=5000).fit(X, y)
    assert_matches(fit.probabilities_, exact, 0.015)


def test_twins_covariates_counts_and_an_offset():
    X, rng = eight_columns(30, 1, factor=True)
    age, offset, counts = X["a"] + rng.normal(size=30), rng.normal(size=30), rng.integers(0, 4, 30)
    X.iloc[1], age[1], counts[:2] = X.iloc[0], age[0], 2  # so that the rows are not mere copies
    y = (1.8 * X["a"] + 0.3 * X["f"] + age + rng.normal(size=30)).to_numpy()
    rows = np.repeat(np.arange(30), counts)
    mass = np.array([1, 1, 1, 1, 1, 3, 2, 1]) / 11
    marginal = normal_marginal(y[rows], np.c_[np.ones(30), age][rows])
    exact = enumerate_models(X.iloc[rows], marginal, mass)
    X = X.assign(
        f2=-X["f"],
        f3=3 * X["f"] + 1,
        g2=X["g"].map(dict(zip("uvwx", "qpsr", strict=True))),
        age=age,
    )
    fit = CredibleSets(heavy_tails=False, covariates="age", weight_type="counts", n_sweeps=5000)
    fit.fit(X, y + offset, sample_weight=counts, offset=offset)
    assert_matches(fit.probabilities_[:8] * mass * 11, exact, 0.015)
    assert fit.probabilities_[8:].tolist() == [*fit.probabilities_[[5, 5, 6]], 1]


def heavy_marginal(y, rng, n_draws=3000):
    """Return the log marginal likelihood under the mixture of tails, by importance sampling."""
    variances, log_prior = make_slabs(len(y))
    variances, log_prior = variances[:10], log_prior[:10]  # the rest have no weight here

    def proposal(Z, weights):
        precision = Z.T * weights @ Z + 2 * np.eye(Z.shape[1])
        coef = np.linalg.solve(precision, Z.T @ (weights * y))
        noise = weights @ (y - Z @ coef) ** 2 / len(y) * 1.3
        shape = np.pad(noise * np.linalg.inv(precision), (0, 1))
        shape[-1, -1] = 1.5 / len(y)
        return stats.multivariate_t(np.append(coef, np.log(noise) / 2), shape, df=5, seed=rng)

    def log_marginal(Z):
        Z = np.c_[np.ones(len(y)), Z]
        parts = [proposal(Z, np.where(np.arange(len(y)) == 0, trust, 1)) for trust in (1, 0.05)]
        draws = np.vstack([part.rvs(n_draws // 2) for part in parts])
        coef, log_sigma = draws[:, :-1], draws[:, -1]
        squares = ((y - coef @ Z.T) * np.exp(-log_sigma)[:, None]) ** 2
        likelihoods = [len(y) * stats.norm.logpdf(0) - squares.sum(axis=1) / 2] + [
            len(y) * stats.t.logpdf(0, df, scale=c)
            - (df + 1) / 2 * np.log1p(squares / (df * c**2)).sum(axis=1)
            for df, c in zip(DEGREES[1:], SCALES[1:], strict=True)
        ]
        spread = variances[:, None] * np.exp(2 * log_sigma)
        slab = (coef[:, 1:] ** 2).sum(axis=1) / spread + (Z.shape[1] - 1) * np.log(
            2 * np.pi * spread
        )
        prior = logsumexp(log_prior[:, None] - slab / 2, axis=0)
        density = np.logaddexp(*(part.logpdf(draws) for part in parts))
        likelihood = logsumexp(likelihoods, axis=0, b=PRIOR[:, None]) - len(y) * log_sigma
        return logsumexp(likelihood + prior - density)

    return log_marginal


def test_heavy_tails_with_a_bit_that_would_explain_an_outlier():
    X, rng = eight_columns(40, 2, factor=True)
    X["d"] = 1.0 * (np.arange(40) == 0)
    y = (0.8 * X["a"] + 5 * X["d"] + rng.standard_t(2, 40)).to_numpy()
    exact = enumerate_models(X, heavy_marginal(y, rng))
    fit = CredibleSets(n_sweeps=6000).fit(X, y)
    assert fit.tail_probabilities_[np.inf] < 0.8
    assert_matches(fit.probabilities_, exact, 0.025)


def logistic_marginal(y, offset):
    intercept = 0.0
    for _ in range(30):
        fitted = expit(intercept + offset)
        intercept += np.clip((y - fitted).sum() / (fitted * (1 - fitted)).sum(), -1, 1)
    slabs = make_slabs((fitted * (1 - fitted)).sum(), 1.0, 16.0)
    functions = expit, lambda eta: np.logaddexp(0, eta), lambda mean: mean * (1 - mean)
    return laplace_marginal(y, offset, *functions, slabs, intercept)


@pytest.mark.parametrize(("factor", "intercept"), [(False, 0.0), (True, 0.0), (False, -3.5)])
def test_two_classes(factor, intercept):
    X, rng = eight_columns(150, 3, factor)
    offset = rng.normal(size=150) * factor
    eta = intercept + (0.8 - intercept / 5) * X["a"] + 4 * X["d"] + 1.2 * (X["g"] == "v") + offset
    y = 1.0 * (rng.random(150) < expit(eta.to_numpy()))
    exact = enumerate_models(X, logistic_marginal(y, offset))
    fit = CredibleSets(n_sweeps=3000).fit(X, y, offset=offset)
    assert_matches(fit.probabilities_, exact, 0.03)


def test_another_loss_needs_no_new_sampler():
    X, rng = eight_columns(80, 4)
    y = 1.0 * rng.poisson(np.exp(0.35 * X["a"] + 0.9 * X["d"]))
    slabs = make_slabs(y.sum(), 1 / (4 * y.mean()), 4 / y.mean())
    marginal = laplace_marginal(y, 0, np.exp, np.exp, lambda mean: mean, slabs, np.log(y.mean()))
    settings = Settings(False, 0.5, 4, Schedule(2000, 2000, 1.0, None))
    posterior = sample_posterior(check_data(X, y, Poisson()), np.zeros(8, bool), settings, rng)
    assert_matches(posterior.probabilities, enumerate_models(X, marginal), 0.03)
