"""The projection, the polish and the two solvers, against enumeration and a conic solver."""

from itertools import combinations, pairwise

import clarabel
import numpy as np
import pytest
from scipy import sparse

import sparsefold as sf
from sparsefold.models.subset.local_search import descend, gradient_step
from sparsefold.models.subset.polish import polish
from sparsefold.models.subset.projection import Constraints, project
from sparsefold.models.subset.swaps import swap_search


def make_limits(sizes, mean_difference, k, q):
    sizes = np.array(sizes)
    bounds = np.array([mean_difference * d * (d - 1) / 2 if d > 1 else np.inf for d in sizes])
    return Constraints(np.r_[0, np.cumsum(sizes)], sizes, bounds, int(k), int(q))


def random_limits(rng, p, scale):
    cuts = np.sort(rng.choice(np.arange(1, p), rng.integers(min(p, 5)), replace=False))
    sizes = np.diff(np.r_[0, cuts, p])
    mean_difference = scale * rng.choice([0, 0.03, 0.1, 0.3, 1, np.inf])
    return make_limits(sizes, mean_difference, rng.integers(1, p), rng.integers(1, len(sizes) + 1))


def correlated_data(rng, sizes, n=30, spread=0.4):
    X = np.repeat(rng.normal(size=(n, len(sizes))), sizes, axis=1) + 0.5 * rng.normal(size=(n, 1))
    X += spread * rng.normal(size=X.shape)
    y = X @ (rng.normal(size=X.shape[1]) * (rng.random(X.shape[1]) < 0.6)) + rng.normal(size=n)
    X, y = X - X.mean(axis=0), y - y.mean()
    return X / np.linalg.norm(X, axis=0), y / np.linalg.norm(y)


def correlated_problem(*arguments):
    X, y = correlated_data(*arguments)
    return X.T @ X, X.T @ y


def loss_of(gram, z, coef):
    return 1 - 2 * z @ coef + coef @ gram @ coef


def assert_feasible(coef, limits):
    blocks = np.split(coef, limits.starts[1:-1])
    assert np.count_nonzero(coef) <= limits.max_features
    assert sum(block.any() for block in blocks) <= limits.max_groups
    for block, bound in zip(blocks, limits.bounds, strict=True):
        assert np.abs(block[:, None] - block).sum() / 2 <= bound + 1e-10


def conic_loss(gram, z, limits, support):
    """Solve the convex problem on a support, with one variable for each pair's difference."""
    basis, m = np.eye(len(z))[:, support], len(support)
    pairs = [
        (g, basis[i] - basis[j])
        for g, ends in enumerate(pairwise(limits.starts))
        for i, j in combinations(range(*ends), 2)
        if limits.bounds[g] < np.inf
    ]
    differences, slack = np.reshape([row for _, row in pairs], (-1, m)), np.eye(len(pairs))
    bounded = np.flatnonzero(limits.bounds < np.inf)
    sums = bounded[:, None] == np.array([g for g, _ in pairs])
    A = np.block([[differences, -slack], [-differences, -slack], [np.zeros((len(sums), m)), sums]])
    P = np.pad(np.triu(2 * gram[np.ix_(support, support)]), (0, len(pairs)))
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.tol_gap_abs, settings.tol_gap_rel = False, 1e-10, 1e-10
    solver = clarabel.DefaultSolver(
        sparse.csc_matrix(P),
        np.r_[-2 * z[support], np.zeros(len(pairs))],
        sparse.csc_matrix(A),
        np.r_[np.zeros(2 * len(pairs)), limits.bounds[bounded]],
        [clarabel.NonnegativeConeT(len(A))],
        settings,
    )
    return 1 + solver.solve().obj_val


def largest_supports(limits):
    """Every allowed support lies within one of these."""
    members = [range(*ends) for ends in pairwise(limits.starts)]
    for groups in combinations(members, min(limits.max_groups, len(members))):
        columns = [j for group in groups for j in group]
        yield from map(list, combinations(columns, min(limits.max_features, len(columns))))


def polished_loss(gram, z, limits, support):
    coef = np.zeros(len(z))
    coef[support] = 1
    return polish(gram, z, limits, coef, np.inf)[0]


def enumerated_loss(gram, z, limits):
    return min(polished_loss(gram, z, limits, support) for support in largest_supports(limits))


@pytest.mark.parametrize(
    ("mean_difference", "k", "expected"),
    [(2, 2, [3, 3, 0, 0]), (0, 3, [2, 2, 2, 0]), (0, 4, [2, 2, 2, 2.5]), (0, 2, [0, 0, 0, 2.5])],
)
def test_worked_projections(mean_difference, k, expected):
    nearest = project(np.array([4, 3, -1, 2.5]), make_limits([3, 1], mean_difference, k, 2))
    np.testing.assert_allclose(nearest, expected, atol=1e-12)


def test_a_lone_member_is_shrunk():
    nearest = project(np.array([0.1, 9, 0.2, 0.3]), make_limits([4], 0.5, 1, 1))
    np.testing.assert_allclose(nearest, [0, 0.5 * 4 / 2, 0, 0])


@pytest.mark.parametrize(("n", "spread"), [(30, 0.4), (30, 0.003), (5, 0.4), (30, 0)])
def test_polish_matches_a_conic_solver(n, spread):
    rng = np.random.default_rng(n)
    for _ in range(50):
        limits = random_limits(rng, 14, scale=0.5)
        gram, z = correlated_problem(rng, limits.sizes, n, spread)
        coef = project(rng.normal(size=14), limits)
        if support := np.flatnonzero(coef).tolist():
            loss, _ = polish(gram, z, limits, coef, np.inf)
            assert_feasible(coef, limits)
            assert loss == pytest.approx(loss_of(gram, z, coef), abs=1e-10)
            assert loss == pytest.approx(conic_loss(gram, z, limits, support), abs=1e-7)


@pytest.mark.parametrize(
    ("largest", "oracle", "cases"), [(12, polished_loss, 300), (6, conic_loss, 40)]
)
def test_projection_equals_enumeration(largest, oracle, cases):
    rng = np.random.default_rng(largest)
    for case in range(cases):
        p = rng.integers(2, largest + 1)
        limits, v = random_limits(rng, p, scale=1), rng.normal(rng.normal(), size=p)
        v = v.round() if case % 3 == 0 else v
        nearest, identity = project(v, limits), np.eye(p)
        best = min(oracle(identity, v, limits, support) for support in largest_supports(limits))
        assert_feasible(nearest, limits)
        assert loss_of(identity, v, nearest) == pytest.approx(best, abs=1e-7)
        np.testing.assert_allclose(project(nearest, limits), nearest, atol=1e-12)


def test_the_basic_step_never_raises_the_loss_and_descent_ends_at_its_fixed_point():
    rng = np.random.default_rng(1)
    for _ in range(50):
        limits = random_limits(rng, 20, scale=0.5)
        gram, z = correlated_problem(rng, limits.sizes)
        step, coef = 1 / np.linalg.eigvalsh(gram)[-1], project(rng.normal(size=20), limits)
        for _ in range(10):
            before, coef = coef, project(gradient_step(gram, z, coef, step), limits)
            assert loss_of(gram, z, coef) <= loss_of(gram, z, before) + 1e-12
        end, loss = descend(gram, z, limits, coef)
        assert loss <= loss_of(gram, z, coef) + 1e-12
        assert loss_of(gram, z, project(gradient_step(gram, z, end, step), limits)) > loss - 1e-8


def test_no_single_exchange_improves_the_swap_search():
    rng = np.random.default_rng(2)
    for _ in range(20):
        limits = make_limits([4, 4, 3, 2, 1, 1], np.inf, rng.integers(2, 7), rng.integers(2, 5))
        gram, z = correlated_problem(rng, limits.sizes)
        coef = swap_search(gram, z, limits, project(rng.normal(size=15), limits))
        assert_feasible(coef, limits)
        group, support = np.repeat(np.arange(6), limits.sizes), set(np.flatnonzero(coef))
        for other in (list(support - {i} | {j}) for i in support for j in range(15)):
            if len(set(group[other])) <= limits.max_groups:
                explained = z[other] @ np.linalg.solve(gram[np.ix_(other, other)], z[other])
                assert 1 - explained >= loss_of(gram, z, coef) - 1e-10


def test_the_heuristic_finds_the_enumerated_optimum_on_blocks_of_mixed_sign():
    rng, found = np.random.default_rng(3), 0
    for fusion in [0, 0.03, 0.1, 0.3, np.inf] * 20:
        _, sizes, _, k, q = random_limits(rng, 12, scale=1)
        X, y = correlated_data(rng, sizes)
        groups, flipped = np.repeat(np.arange(len(sizes)), sizes), X * rng.choice([-1, 1], size=12)
        model = sf.FusionGroupRegressor(max_features=k, max_groups=q, fusion=fusion, groups=groups)
        loss = 1 - model.fit(flipped, y).score(flipped, y)
        limits = make_limits(sizes, fusion * np.abs(X.T @ y).max(), k, q)
        found += abs(loss - enumerated_loss(X.T @ X, X.T @ y, limits)) < 1e-9
    assert found >= 98


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e300, -1e30, 1e-320])
def test_hostile_values_keep_the_kernels_within_their_limits(bad):
    rng = np.random.default_rng(4)
    for case in range(60):
        limits = random_limits(rng, 14, scale=0.5)
        gram, z = correlated_problem(rng, limits.sizes)
        start = rng.normal(size=14)  # with more nonzeros than the limits allow
        spoiled = (gram, z, start)[case % 3]
        spoiled.flat[rng.choice(spoiled.size, 4)] = bad
        polish(gram, z, limits, start.copy(), np.inf)
        assert np.count_nonzero(swap_search(gram, z, limits, start)) <= limits.max_features
        assert np.count_nonzero(project(start, limits)) <= limits.max_features
        assert np.count_nonzero(descend(gram, z, limits, start)[0]) <= limits.max_features


@pytest.mark.parametrize(("k", "q"), [(0, 2), (2, 0)])
def test_a_limit_of_zero_projects_on_zero(k, q):
    assert not project(np.arange(4.0), make_limits([3, 1], 1, k, q)).any()
