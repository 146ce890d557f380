"""Losses that are no sum over rows, and designs made of others, on the common path solver."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp, softmax

import sparsefold as sf
from oracles import make_problem, residual_of
from sparsefold.engine.designs.base import Panel
from sparsefold.engine.designs.composed import Repeated, SideBySide
from sparsefold.engine.designs.sources import as_source
from sparsefold.engine.path.loss import Loss, SquaredError, check_loss
from sparsefold.engine.path.objective import Objective
from sparsefold.engine.path.refit import refit
from sparsefold.engine.path.solver import PathSolver


class Choice(Loss):
    """Conditional logistic regression: one row is chosen from each set of four."""

    has_intercept, coupled = False, True

    def __init__(self, chosen):
        self.chosen, self.n_sets = chosen, len(chosen) // 4

    def chances(self, eta):
        return softmax(eta.reshape(-1, 4), axis=1).ravel()

    def value(self, eta):
        return (logsumexp(eta.reshape(-1, 4), axis=1).sum() - self.chosen @ eta) / self.n_sets

    def score(self, eta):
        return (self.chosen - self.chances(eta)) / self.n_sets

    def curvature(self, eta):
        return self.chances(eta) * (1 - self.chances(eta)) / self.n_sets

    def hessian(self, eta, panel):
        weighted = panel.rows * self.chances(eta)
        means = weighted.reshape(len(weighted), self.n_sets, 4).sum(axis=2)
        return (weighted @ panel.rows.T - means @ means.T) / self.n_sets


def solve(design, loss, penalty, groups, share):
    solver = PathSolver(
        design, loss, Objective(penalty, groups, np.ones(len(groups)), standardize=False)
    )
    solver.follow(np.array([share * solver.alpha_max]), 1e-9, 0.9, False)
    fits, coef = solver.fits(), np.zeros(len(groups))
    coef[fits.columns] = fits.coefs[0]
    return coef, fits.alphas[0]


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("p", [6, 150])
def test_a_loss_that_couples_its_rows_matches_a_conic_solver(p, store):
    rng = np.random.default_rng(p)
    X = rng.normal(size=(120, p)) * (rng.random((120, p)) < 0.6)
    utility = (2 * X[:, 0] - X[:, 1] + rng.gumbel(size=120)).reshape(-1, 4)
    chosen = (utility == utility.max(axis=1, keepdims=True)).ravel().astype(float)
    check_loss(Choice(chosen), X[:, 0])
    design = as_source(store(X)).design(np.ones(120))
    coef, alpha = solve(design, Choice(chosen), sf.penalties.Lasso(), np.arange(p), 0.2)
    b = cp.Variable(p)
    loss = cp.sum(cp.log_sum_exp(cp.reshape(X @ b, (30, 4), order="C"), axis=1)) - chosen @ X @ b
    cp.Problem(cp.Minimize(loss / 30 + alpha * cp.norm1(b))).solve(cp.CLARABEL)
    assert coef.any()
    np.testing.assert_allclose(coef, b.value, atol=2e-4)


def test_groups_that_span_outputs_are_the_multi_task_lasso():
    from sklearn.linear_model import MultiTaskLasso

    X, _, _ = make_problem(n=50, p=12)
    Y = X[:, :3] @ np.random.default_rng(0).normal(size=(3, 3))
    design = Repeated(as_source(X).design(np.ones(50)), 3)

    class Responses(SquaredError):
        n_outputs, has_intercept, coupled = 3, False, True

    loss = Responses((Y - Y.mean(axis=0)).T.ravel(), design.weights)
    coef, alpha = solve(design, loss, sf.penalties.GroupLasso(), np.tile(np.arange(12), 3), 0.1)
    peer = MultiTaskLasso(alpha=alpha * 3**0.5, tol=1e-12, max_iter=10**5).fit(X, Y)
    np.testing.assert_allclose(coef.reshape(3, 12), peer.coef_, atol=1e-6)


def test_three_storage_forms_side_by_side_fit_as_one_matrix():
    X, y, groups = make_problem(n=60, p=30)
    X[:, 10:20], X[:, 20:] = X[:, 10:20] > 0, X[:, 20:] * (X[:, 20:] > 1)
    blocks = X[:, :10], X[:, 10:20].astype(bool), sparse.csc_array(X[:, 20:])
    design = SideBySide(*(as_source(block).design(np.ones(60)) for block in blocks))
    coef, alpha = solve(
        design, SquaredError(y, design.weights), sf.penalties.GroupLasso(), groups, 0.1
    )
    whole = sf.fit_path(
        X, y, penalty="group_lasso", groups=groups, standardize=False, alphas=[alpha], tol=1e-9
    )
    np.testing.assert_allclose(coef, whole.coefs[0], atol=1e-7)


@pytest.mark.parametrize("tiny", [1e-20, 1e-50, 1e-300])
def test_rows_with_a_tiny_exposure_and_no_count_change_no_fit(tiny):
    X, y, _ = make_problem("poisson", n=90, p=5)
    dead = np.arange(90) % 7 == 0
    options = {"family": "poisson", "alphas": [0.0]}
    whole = sf.fit_path(X, y * ~dead, offset=np.log(np.where(dead, tiny, 2)), **options)
    live = sf.fit_path(X[~dead], y[~dead], offset=np.full(77, np.log(2)), **options)
    np.testing.assert_allclose(whole.coefs, live.coefs, atol=1e-8)


@pytest.mark.parametrize("level", [-400, -30, 10, 30, 45, 350, 1000])
def test_a_large_offset_without_an_intercept_converges_or_is_refused(level):
    X, y, _ = make_problem("poisson", n=90, p=5)
    options = {"family": "poisson", "fit_intercept": False, "offset": level + np.linspace(0, 2, 90)}
    if level > 40:
        with pytest.raises(ValueError, match="fit_intercept=True"):
            sf.fit_path(X, y, **options)
    else:
        assert residual_of(sf.fit_path(X, y, alphas=20, **options), X, y, **options) <= 1.001e-4


def test_no_column_enters_once_the_unpenalized_ones_separate_the_classes():
    X, _, _ = make_problem(n=60, p=8)
    with pytest.warns(UserWarning, match="x0"):
        path = sf.fit_path(X, X[:, 0] > 0, family="binomial", penalty_factor={0: 0})
    assert not path.coefs[:, 1:].any()


@pytest.mark.parametrize("level", [-1e4, 1e4])
def test_a_refit_comes_back_from_a_tail_where_the_curvature_underflows(level):
    y = 1.0 * (np.arange(40) < 10)
    loss = sf.families.Binomial().bind(y, np.ones(40), np.full(40, level))
    fit = refit(loss, Panel.of(np.ones((1, 40))), np.zeros(1), 1.0)
    np.testing.assert_allclose(fit.coef + level, np.log(10 / 30), atol=1e-6)
    assert not fit.separated
