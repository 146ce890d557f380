"""Limiting cases of the penalties, and a penalty written with the public names alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sparsefold as sf
from oracles import FAMILIES, assert_close, make_problem
from sparsefold.penalties import (
    GroupExponential,
    Penalty,
    check_penalty,
    kernel,
    nearest_for_norm,
    nearest_for_size,
    norm,
)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_group_exponential_without_coupling_is_the_lasso(family):
    X, y, groups = make_problem(family)
    options = {"family": family, "alphas": 20, "tol": 1e-9}
    path = sf.fit_path(X, y, penalty=GroupExponential(tau=0), groups=groups, **options)
    assert_close(path.coefs, sf.fit_path(X, y, **options).coefs)
    assert GroupExponential(tau=0)([1, -2], 0.5) == 1.5
    with pytest.raises(ValueError, match="tau"):
        sf.fit_path(X, y, penalty=GroupExponential(tau=-0.1), groups=groups)


@kernel
def _value(coef, level, settings):
    return level * np.abs(coef).sum()


@kernel
def _subgradient(coef, target, level, settings, out):
    out[:] = np.array([nearest_for_size(coef[j], target[j], level) for j in range(len(coef))])


class _ArrayLasso(Penalty):
    scope = "group"
    value, subgradient = _value, _subgradient


def test_a_users_kernels_may_use_array_expressions():
    check_penalty(_ArrayLasso())
    X, y, groups = make_problem()
    path = sf.fit_path(X, y, penalty=_ArrayLasso(), groups=groups, tol=1e-9)
    assert_close(path.coefs, sf.fit_path(X, y, tol=1e-9).coefs)


def test_the_helpers_can_be_tried_from_python():
    target, out = np.array([3.0, 4.0]), np.empty(2)
    nearest_for_norm(np.zeros(2), target, 1.0, out)
    assert_allclose(out, target / norm(target))
    assert nearest_for_size(0.0, -3.0, 2.0) == -2
