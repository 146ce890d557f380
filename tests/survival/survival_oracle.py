"""Survival problems, and the partial likelihood written from its definition, set by set."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from oracles import make_problem


def make_survival(n=120, p=8, seed=0, *, tied=True, late=False, strata=0, **design):
    """Return X, y and groups. The first four columns matter."""
    X, _, groups = make_problem(n=n, p=p, seed=seed, **design)
    rng = np.random.default_rng(seed + 1)
    signal = (X[:, :4] / X[:, :4].std(axis=0)) @ np.array([1.0, -1.0, 0.7, 0.5])[:p]
    death, dropout = rng.exponential(np.exp(signal.mean() - signal)), rng.exponential(3, n)
    time = 5 * np.minimum(death, dropout)
    y = pd.DataFrame({"time": np.ceil(time) if tied else time, "event": death < dropout})
    if late:
        y["start"] = np.floor(y["time"] * rng.random(n))
    if strata:
        y["stratum"] = rng.integers(strata, size=n)
    return X, y, groups


def terms(y, weights, ties):
    """Yield each term's weight, the rows' weights in its set, and those of its events alone."""
    time, event = y["time"].to_numpy(), y["event"].to_numpy(bool)
    start = np.asarray(y.get("start", -np.inf))
    stratum = np.asarray(y.get("stratum", 0 * time))
    for own, t in sorted(set(zip(stratum[event], time[event], strict=True))):
        at_risk = (stratum == own) & (start < t) & (t <= time)
        dead = at_risk & event & (time == t)
        d = dead.sum() if ties == "efron" else 1
        for gone in np.arange(d) / d:
            in_set = weights * (at_risk - gone * dead)
            yield weights[dead].sum() / d, in_set, in_set * dead


def deviance(y, eta, weights=None, ties="efron"):
    """Return twice the log partial likelihood of a perfect fit, less that at `eta`."""
    weights, total = np.ones(len(y)) if weights is None else weights, 0
    for weight, in_set, dead in terms(y, weights, ties):
        inside = in_set > 0
        log_size = logsumexp(eta[inside] + np.log(in_set[inside] / dead.sum()))
        total += 2 * weight * (log_size - np.average(eta, weights=dead))
    return total


def shares(y, eta, weights, ties="efron"):
    """Return the terms' weights, and each row's share of each term's set."""
    term_weights, sets, _ = map(np.array, zip(*terms(y, weights, ties), strict=True))
    with np.errstate(divide="ignore"):
        return term_weights, softmax(eta + np.log(sets), axis=1)
