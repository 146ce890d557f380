"""The sampler's probabilities against a sum over all models, worked out from the definitions."""

from itertools import combinations
from math import factorial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

from sparsefold import CredibleSets
from sparsefold.evidence.credible.model import make_slabs
from sparsefold.evidence.credible.tails import DEGREES, PRIOR, SCALES
from sparsefold.families import Cox, Tweedie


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


def laplace_marginal(likelihood, start):
    """Return the log marginal likelihood, for all slabs at once.

    `likelihood(eta, Z)` gives the log likelihood of each row of `eta`, and its gradient and minus
    its Hessian in the coefficients of Z. `start` is a guess at the intercept, or None for none.
    """

    def at_modes(Z, variances):
        Z = Z if start is None else np.c_[np.ones(len(Z)), Z]
        penalized = np.arange(Z.shape[1]) >= (start is not None)
        ridge = np.outer(1 / variances, penalized)
        coef = np.zeros(ridge.shape) + ~penalized * (start or 0)
        for _ in range(100):
            fit, gradient, hessian = likelihood(coef @ Z.T, Z)
            hessian = hessian + ridge[:, None] * np.eye(Z.shape[1])
            step = np.linalg.solve(hessian, (gradient - ridge * coef)[..., None])[..., 0]
            if np.abs(step).max(initial=0) < 1e-5:
                break
            coef += step / np.abs(step @ Z.T).max(axis=1, keepdims=True).clip(min=1)
        else:
            pytest.fail("The oracle did not converge.")
        volume = np.linalg.slogdet(hessian)[1] + penalized.sum() * np.log(variances)
        return fit - ((ridge * coef**2).sum(axis=1) + volume) / 2, hessian

    def log_marginal(Z):
        information = at_modes(Z[:, :0], np.ones(1))[1].sum() or likelihood.information
        slabs = make_slabs(information, 1.0, 16.0)
        return logsumexp(slabs.log_prior + at_modes(Z, slabs.variances)[0])

    return log_marginal


def by_rows(terms, weights=1.0, offset=0.0):
    """Return a likelihood from each row's log likelihood, its slope and minus its second one."""

    def likelihood(eta, Z):
        value, slope, bend = (weights * part for part in terms(eta + offset))
        return value.sum(axis=1), slope @ Z, Z.T * bend[:, None] @ Z

    return likelihood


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


def logistic(y):
    return lambda eta: (y * eta - np.logaddexp(0, eta), y - expit(eta), expit(eta) * expit(-eta))


@pytest.mark.parametrize(("factor", "intercept"), [(False, 0.0), (True, 0.0), (False, -3.5)])
def test_two_classes(factor, intercept):
    X, rng = eight_columns(150, 3, factor)
    offset = rng.normal(size=150) * factor
    eta = intercept + (0.8 - intercept / 5) * X["a"] + 4 * X["d"] + 1.2 * (X["g"] == "v") + offset
    y = 1.0 * (rng.random(150) < expit(eta.to_numpy()))
    exact = enumerate_models(X, laplace_marginal(by_rows(logistic(y), offset=offset), 0.0))
    fit = CredibleSets(n_sweeps=3000).fit(X, y, offset=offset)
    assert_matches(fit.probabilities_, exact, 0.03)


def power_variance(y, power):
    """Return the terms of the quasi-likelihood whose variance is the mean to a power."""

    def terms(eta):
        first, second = y * np.exp((1 - power) * eta), np.exp((2 - power) * eta)
        value = first / (1 - power) - (eta if power == 2 else second / (2 - power))
        return value, first - second, (power - 1) * first + (2 - power) * second

    return terms


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_overdispersed_counts(family):
    X, rng = eight_columns(100, 4, factor=family == "poisson")
    offset = rng.normal(size=100) / 3
    y = rng.poisson(rng.gamma(2, np.exp(0.4 * X["a"] + X["d"] + 0.6 * (X["g"] == "v") + offset)))
    fit = CredibleSets(family=family, n_sweeps=1500).fit(X, y, offset=offset)
    assert 1 < (theta := fit.family_.theta) < 4

    def terms(eta):
        share = expit(eta - np.log(theta))
        value = y * np.log(share) + theta * np.log1p(-share)
        return value, y - (y + theta) * share, (y + theta) * share * (1 - share)

    marginal = laplace_marginal(by_rows(terms, 1 / fit.dispersion_, offset), 0.0)
    assert_matches(fit.probabilities_, enumerate_models(X, marginal), 0.035)


@pytest.mark.parametrize(("family", "power"), [("gamma", 2), (Tweedie(power=1.3), 1.3)])
def test_amounts(family, power):
    X, rng = eight_columns(100, 5, factor=True)
    mean = 50 * np.exp(0.3 * X["a"] + 0.7 * X["d"] + 0.5 * (X["g"] == "v")).to_numpy()
    y = rng.gamma(3, mean / 3) if power == 2 else rng.gamma(2 * rng.poisson(mean / 15), 7.5)
    fit = CredibleSets(family=family, n_sweeps=1500).fit(X, y)
    likelihood = by_rows(power_variance(y, power), 1 / fit.dispersion_)
    exact = enumerate_models(X, laplace_marginal(likelihood, np.log(y.mean())))
    assert_matches(fit.probabilities_, exact, 0.035)


def test_overdispersed_shares_of_uneven_trials():
    X, rng = eight_columns(100, 6)
    trials, mean = rng.integers(1, 60, 100), expit(0.3 * X["a"] + X["d"])
    y = rng.binomial(trials, rng.beta(8 * mean, 8 * (1 - mean))) / trials
    fit = CredibleSets(family="binomial", n_sweeps=1500).fit(X, y, sample_weight=trials)
    correlation = (fit.dispersion_ - 1) / (trials.mean() - 1)
    assert correlation == pytest.approx(1 / 9, rel=0.4)
    likelihood = by_rows(logistic(y), trials / (1 + (trials - 1) * correlation))
    assert_matches(
        fit.probabilities_, enumerate_models(X, laplace_marginal(likelihood, 0.0)), 0.035
    )


def partial_likelihood(y, efron):
    """Return Cox's likelihood, from a matrix of who is at risk at each event."""
    time, start, stratum = (y[name].to_numpy() for name in ("time", "start", "stratum"))
    events = np.flatnonzero(y["event"])
    alike = stratum[events, None] == stratum
    at_risk = 1.0 * (alike & (start < time[events, None]) & (time[events, None] <= time))
    tied = alike & (time[events, None] == time) & y["event"].to_numpy()
    turns = np.tril(tied[:, events], -1).sum(axis=1) / tied.sum(axis=1)
    at_risk -= efron * turns[:, None] * tied

    def likelihood(eta, Z):
        sizes = np.exp(eta) @ at_risk.T
        shares = at_risk * np.exp(eta)[:, None] / sizes[..., None]
        means, expected = shares @ Z, shares.sum(axis=1)
        hessian = Z.T * expected[:, None] @ Z - means.transpose(0, 2, 1) @ means
        value = (eta[:, events] - np.log(sizes)).sum(axis=1)
        return value, Z[events].sum(axis=0) - expected @ Z, hessian

    likelihood.information = np.trace(likelihood(np.zeros((1, len(y))), np.eye(len(y)))[2][0])
    return likelihood


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_times_to_an_event(ties):
    X, rng = eight_columns(70, 7, factor=ties == "efron")
    stratum = (ties == "efron") * (X["f"] + rng.normal(size=70) > 0)
    start = (ties == "efron") * rng.integers(0, 3, 70)
    risk = 0.6 * X["a"] + 1.5 * X["d"] + 0.9 * (X["g"] == "v") + 2 * stratum
    time = start + np.ceil(rng.exponential(15 * np.exp(-risk)))
    y = pd.DataFrame({"start": start, "time": time, "event": rng.random(70) < 0.8})
    y["stratum"] = stratum
    exact = enumerate_models(X, laplace_marginal(partial_likelihood(y, ties == "efron"), None))
    fit = CredibleSets(family=Cox(ties), n_sweeps=1500).fit(X, y)
    assert_matches(fit.probabilities_, exact, 0.035)
