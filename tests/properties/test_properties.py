"""A short run of the property test. `run_properties.py` says how to make a long one."""

import json
import subprocess
import sys

import numpy as np
import pytest
import run_properties
import scoring
from hostile import FORMS, Problem

import sparsefold as sf
from oracles import make_problem, score_path
from processes import environment
from sparsefold.support.fast_paths import THRESHOLDS

COUNT = 300


@pytest.mark.parametrize("options", [[], ["--unchecked"]], ids=["bounds checks", "lean"])
def test_no_fit_crashes_hangs_strays_or_misreports(options):
    command = [sys.executable, run_properties.__file__, "--count", str(COUNT), *options]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    unusual = [line for line in done.stdout.splitlines() if " passed in " not in line]
    assert done.returncode == 0, "\n".join([*unusual, done.stderr])
    seen = json.loads(unusual[-1])
    wanted = {
        *run_properties.MODELS,
        *scoring.FAMILIES,
        *scoring.ALL_PENALTIES,
        *FORMS,
        *THRESHOLDS,
    }
    wanted |= {f"{name} at its usual threshold" for name in THRESHOLDS}
    assert wanted - set(seen) == set()
    assert seen["passed"] >= 0.98 * COUNT  # a warning is honest, but must be rare


def test_every_penalty_and_family_takes_part():
    def names(package):
        members = [getattr(package, name) for name in package.__all__]
        return {member.name for member in members if isinstance(getattr(member, "name", 0), str)}

    assert names(sf.penalties) == set(scoring.ALL_PENALTIES)
    assert names(sf.families) == set(scoring.FAMILIES)


@pytest.mark.parametrize(
    ("model", "penalty"),
    [(model, "lasso") for model in sorted({*run_properties.MODELS} - {"grouper"})]
    + [("path", penalty) for penalty in scoring.RANKED],
)
def test_a_fit_to_slightly_different_data_is_noticed(model, penalty):
    family = "binomial" if model == "bernoulli" else "gaussian"
    X, y, _ = make_problem(family, n=200, p=6)
    shifted = X + 0.1 * np.outer(y - y.mean(), np.arange(6) > 0) / y.std()

    def verdict(given):
        data = Problem(given, X, y, None, None, np.ones(6, int), [])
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


@pytest.mark.parametrize(
    "number", [267, 2089], ids=["a mean that underflows", "a descent that loses its gain"]
)
def test_a_rare_case_of_the_long_run(number):
    options = ["--unchecked", "--seed", "1", "--first", str(number), "--count", "1"]
    command = [sys.executable, run_properties.__file__, *options]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
