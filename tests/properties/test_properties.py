"""A short run of the property test. `run_properties.py` says how to make a long one."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import run_properties
import scoring
from hostile import FORMS, Problem, response

import sparsefold as sf
from oracles import make_problem, score_path
from processes import environment
from sparsefold.support.fast_paths import THRESHOLDS, thresholds

COUNT = 300
SPECIAL = "bernoulli", "grouper"


@pytest.mark.parametrize(
    "options",
    [pytest.param([], marks=pytest.mark.recompiling), ["--unchecked"]],
    ids=["bounds checks", "lean"],
)
def test_no_fit_crashes_hangs_strays_or_misreports(options):
    command = [sys.executable, run_properties.__file__, "--count", str(COUNT), *options]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    unusual = [line for line in done.stdout.splitlines() if " passed in " not in line]
    assert done.returncode == 0, "\n".join([*unusual, done.stderr])
    seen = json.loads(unusual[-1])
    fast_paths = THRESHOLDS.keys() - {"screened_candidates"}  # credible sets have their own tests
    wanted = {
        *run_properties.MODELS,
        *scoring.FAMILIES,
        *scoring.ALL_PENALTIES,
        *FORMS,
        *fast_paths,
    }
    wanted |= {f"{name} at its usual threshold" for name in fast_paths}
    assert wanted - set(seen) == set()
    assert seen["passed"] >= 0.98 * COUNT  # a warning is honest, but must be rare


def test_every_penalty_and_family_takes_part():
    def names(package):
        members = [getattr(package, name) for name in package.__all__]
        return {member.name for member in members if isinstance(getattr(member, "name", 0), str)}

    assert names(sf.penalties) == set(scoring.ALL_PENALTIES)
    assert names(sf.families) == set(scoring.FAMILIES) - {"shares", "responses"}


@pytest.mark.parametrize(
    ("model", "penalty", "family"),
    [(model, "lasso", "gaussian") for model in sorted({*run_properties.MODELS} - {*SPECIAL})]
    + [("bernoulli", penalty, "binomial") for penalty in ("lasso", "group_mcp")]
    + [("path", penalty, "gaussian") for penalty in scoring.RANKED]
    + [("path", "group_lasso", family) for family in scoring.FAMILIES],
)
def test_a_fit_to_slightly_different_data_is_noticed(model, penalty, family):
    X, measured, _ = make_problem(n=200, p=6)
    signal, rng = (measured - measured.mean()) / measured.std(), np.random.default_rng(0)
    shifted = X + 0.1 * np.outer(signal, np.arange(6) > 0)
    if family in ("multinomial", "responses"):
        signal = np.outer(signal, [1, 0, -1])
    weights = np.full(200, 9.0) if family == "shares" else None
    y = response(rng, 2 * signal, family, weights, has=lambda trait: False)

    def verdict(given):
        data = Problem(given, X, y, weights, None, np.ones(6, int), [])
        scored = getattr(scoring, model)(np.random.default_rng(1), data, family, penalty)
        run_properties.check_residuals(scored, warned=False)

    verdict(X)
    with pytest.raises(AssertionError):
        verdict(shifted)


def test_the_residual_of_a_group_counts_its_twins():
    X, y, _ = make_problem("gaussian", n=100, p=8)
    X = np.repeat(X, 9, axis=1)
    options = {"penalty": "group_exponential", "groups": np.arange(72) // 36}
    path = sf.fit_path(X, y, **options)
    found = score_path(X, y, path.alphas, path.coefs, path.intercepts, **options)[1]
    assert (found <= 1.01 * path.kkt + 1e-8).all()


def test_a_mean_that_underflows_leaves_the_dispersion_finite():
    y, eta = np.array([1.0, 0, 2, 3]), np.array([-800.0, -800, 0, 1])
    assert np.isfinite(sf.families.Poisson().dispersion(y, np.ones(4), eta, 0.25))


def test_the_subset_search_ends_when_a_second_descent_loses_its_gain():
    case = np.load(Path(__file__).with_name("near_copies.npz"))  # found by a long run
    limits = {"max_features": [3, 7], "max_groups": 3, "fusion": np.inf}
    model = sf.FusionGroupRegressor(groups=np.arange(90) // 3, align_signs=False, cv=2, **limits)
    with thresholds(subset_working_set=0), run_properties.hang_guard():
        assert model.fit(case["X"], case["y"], case["weights"]).coef_.any()
