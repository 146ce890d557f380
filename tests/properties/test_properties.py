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
from oracles import make_problem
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
