"""Several outputs in every storage form, against optimality conditions written out in NumPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import log_softmax, softmax

import sparsefold as sf
from sparsefold.engine.designs.composed import Repeated
from sparsefold.engine.designs.sources import as_source
from sparsefold.engine.inner import quadratic
from sparsefold.engine.inner.solver import InnerSolver
from sparsefold.engine.path.loss import Curvature, Loss, SquaredError
from sparsefold.engine.path.objective import Objective
from sparsefold.engine.path.solver import PathSolver
from sparsefold.support.fast_paths import thresholds

K = 3


class Classes(Loss):
    n_outputs, typical_curvature = K, 0.25

    def __init__(self, Y, weights):
        self.Y, self.weights = Y.T, weights

    def shares(self, eta):
        return softmax(eta.reshape(K, -1), axis=0)

    def value(self, eta):
        return -np.sum(self.weights * self.Y * log_softmax(eta.reshape(K, -1), axis=0))

    def score(self, eta):
        return (self.weights * (self.Y - self.shares(eta))).ravel()

    def curvature(self, eta):
        return (self.weights * self.shares(eta) * (1 - self.shares(eta))).ravel()

    def split_curvature(self, eta):
        shares = self.shares(eta)
        return Curvature((self.weights * shares).ravel(), (self.weights**0.5 * shares).ravel())


class Gaps(Loss):
    n_outputs = K

    def __init__(self, squares, seen):
        self.squares = SquaredError(squares.target, squares.weights * seen)

    def value(self, eta):
        return self.squares.value(eta)

    def score(self, eta):
        return self.squares.score(eta)

    def curvature(self, eta):
        return self.squares.curvature(eta)


def make_loss(kind, signal, weights, rng):
    if kind == "classes":
        return Classes(np.eye(K)[(signal + rng.gumbel(size=signal.shape)).argmax(axis=1)], weights)
    target = (signal + rng.normal(size=signal.shape) + [5, 0, -3]).T.ravel()
    squares = SquaredError(target, np.tile(weights, K))
    squares.n_outputs = K
    return squares if kind == "squares" else Gaps(squares, rng.random(len(target)) < 0.7)


def worst_residual(X, weights, loss, objective, fits):
    """Return the largest violation of the conditions of the lasso or group lasso, over alpha."""
    worst, p = 0.0, X.shape[1]
    centred = X - weights @ X * objective.fit_intercept
    for alpha, own, intercepts in zip(fits.alphas, fits.coefs, fits.intercepts, strict=True):
        coef = np.zeros(K * p)
        coef[fits.columns] = own
        coef = coef.reshape(K, p)
        score = loss.score((coef @ X.T + intercepts[:, None]).ravel()).reshape(K, -1)
        errors = [np.abs(score.sum(axis=1) if objective.fit_intercept else intercepts).max()]
        labels = objective.groups.reshape(K, p)
        for label in np.unique(labels):
            outputs, columns = (np.flatnonzero((labels == label).any(axis=k)) for k in (1, 0))
            basis = np.linalg.svd(centred[:, columns] * weights[:, None] ** 0.5, False)[0]
            basis /= weights[:, None] ** 0.5
            theta = coef[np.ix_(outputs, columns)] @ (centred[:, columns].T * weights) @ basis
            gradient, length = score[outputs] @ basis, np.linalg.norm(theta)
            level = alpha * theta.size**0.5 * objective.factors[columns[0]]
            if length:
                errors.append(np.linalg.norm(gradient - level * theta / length))
            else:
                errors.append(np.linalg.norm(gradient) - level)
        worst = max(worst, max(errors) / alpha)
    return worst


@pytest.fixture
def forms(monkeypatch):
    """Collect the forms of the quadratics that the inner solver is given."""
    seen, problem = set(), InnerSolver.problem

    def noting(solver, given, *rest):
        seen.add(given.form)
        return problem(solver, given, *rest)

    monkeypatch.setattr(InnerSolver, "problem", noting)
    return seen


STORES = {"dense": np.asarray, "sparse": sparse.csc_array, "bits": lambda X: X != 0}


@pytest.mark.parametrize("blocks", ["coefficients", "columns", "groups"])
@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(("n", "p"), [(203, 12), (29, 120)])
@pytest.mark.parametrize("kind", ["squares", "gaps", "classes"])
def test_several_outputs_meet_the_optimality_conditions(kind, n, p, store, blocks, forms):
    rng = np.random.default_rng(n)
    X = STORES[store](rng.normal(1, size=(n, p)) * (rng.random((n, p)) < 0.5))
    dense = X.toarray() if store == "sparse" else X.astype(float)
    design = as_source(X).design(rng.uniform(1, 2, n), centred=blocks != "groups" or n < p)
    loss = make_loss(kind, dense[:, :4] @ rng.normal(size=(4, K)), design.weights, rng)
    groups = {"columns": np.tile(np.arange(p), K), "groups": np.tile(np.arange(p) // 3, K)}
    penalty = sf.penalties.GroupLasso() if blocks in groups else sf.penalties.Lasso()
    factors = np.tile(np.arange(p) >= 3 * (n > p), K).astype(float)
    labels = groups.get(blocks, np.arange(K * p))
    objective = Objective(penalty, labels, factors, fit_intercept=bool(design.mean.any()))
    with thresholds(working_set=0, sketch=0):
        solver = PathSolver(Repeated(design, K), loss, objective)
        solver.follow(solver.alpha_max * np.geomspace(1, 0.02, 12), 1e-7, 0.7, False)
    fits = solver.fits()
    assert not fits.coefs[0, factors[fits.columns] > 0].any() and fits.coefs[1].any()
    assert worst_residual(dense, design.weights, loss, objective, fits) < 2e-7
    if n < p:
        assert forms & {quadratic.SHARED_GRAM, quadratic.SHARED_DENSE, quadratic.SHARED_SPARSE}


def test_twins_are_found_within_an_output_but_not_across():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))[:, [0, 1, 2, 0]]
    design = as_source(X).design(np.ones(40))
    loss = make_loss("squares", X[:, :K], design.weights, rng)
    objective = Objective(sf.penalties.Lasso(), np.arange(4 * K), np.ones(4 * K))
    solver = PathSolver(Repeated(design, K), loss, objective)
    solver.follow(np.array([1e-3]), 1e-7, 0.7, False)
    assert sorted(solver.fits().columns) == [j for j in range(4 * K) if j % 4 != 3]
