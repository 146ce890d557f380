"""The compiled Newton loop and the forms of a coupled loss give the fits of the plain routes."""

import pickle
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pytest
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning

import sparsefold as sf
from oracles import make_problem, residual_of
from sparsefold.engine.compiled.tape import Recording, replay
from sparsefold.engine.designs.dense import DenseDesign
from sparsefold.engine.designs.sources import as_source
from sparsefold.engine.inner.solver import InnerSolver
from sparsefold.engine.path.joint_steps import _Followers
from sparsefold.engine.path.local_model import LocalModel, SecantModel
from sparsefold.engine.path.objective import Objective, Units
from sparsefold.engine.path.solver import PathSolver
from sparsefold.engine.path.working_set import WorkingSet
from sparsefold.families import Binomial, Poisson
from sparsefold.families.survival.times import encode_times
from sparsefold.support.fast_paths import thresholds


@pytest.mark.parametrize("length", [1, 8, 301])
def test_a_replay_gives_numpys_own_bits(length):
    rng = np.random.default_rng(length)
    y, eta = rng.poisson(2, length), 300 * rng.normal(size=length)

    def terms(eta):
        spread = np.logaddexp(0, eta) - special.xlogy(y, np.abs(eta)) * (y > 0)
        return spread / 3, np.maximum(np.exp(eta), 1) ** 0.3, np.ones(length), eta

    recording = pickle.loads(pickle.dumps(Recording(terms, length)))
    tape = recording.tape()
    tape.memory[0, :length] = eta
    replay(tape)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(tape.memory[list(recording.results), :length], terms(eta))


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("penalty", ["lasso", "group_lasso", "sparse_group_lasso"])
@pytest.mark.parametrize(("n", "p"), [(200, 20), (40, 90)])
@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_the_compiled_loop_finds_the_path_of_the_python_one(family, n, p, penalty, store):
    X, y, groups = make_problem(family, n=n, p=p)
    rng, X = np.random.default_rng(0), X * (X > -0.5)
    options = {
        "family": family,
        "penalty": penalty,
        "groups": None if penalty == "lasso" else groups,
    }
    options |= {"sample_weight": rng.uniform(0.5, 2, n), "offset": rng.normal(size=n) / 3}
    paths = []
    for least in 0, np.inf:
        with thresholds(compiled_newton=least, working_set=0) as taken:
            paths.append(
                sf.fit_path(store(X), y, alphas=15, alpha_min_ratio=0.02, tol=1e-8, **options)
            )
        assert ("compiled_newton" in taken) == (least == 0)
    np.testing.assert_allclose(paths[0].coefs, paths[1].coefs, atol=1e-5)
    assert residual_of(paths[0], X, y, **options) <= 1.01e-8


class WithWhere(Poisson):
    def score(self, y, eta):
        return y - np.where(eta < 0, 1 / np.exp(-eta), np.exp(eta))


class InPlace(Poisson):
    def curvature(self, y, eta):
        mean = eta / 2
        mean *= 2
        return np.exp(mean)


class WithBranch(Poisson):
    def curvature(self, y, eta):
        return np.exp(eta) if len(eta) and eta.max() > 0 else 1 / np.exp(-eta)


@pytest.mark.parametrize("kind", [WithWhere, InPlace, WithBranch])
def test_a_family_that_cannot_be_recorded_takes_its_steps_in_python(kind):
    X, y, _ = make_problem("poisson", n=60, p=8)
    with thresholds() as taken:
        path = sf.fit_path(X, y, family=kind(), alphas=10, alpha_min_ratio=0.02, tol=1e-8)
    assert "compiled_newton" not in taken
    assert residual_of(path, X, y, family="poisson") <= 1.01e-8


def logistic_solver():
    X, y, _ = make_problem("binomial", n=80, p=30)
    objective = Objective(sf.penalties.MCP(), np.arange(30), np.ones(30))
    loss = Binomial().bind(y.astype(float), np.ones(80))
    return PathSolver(as_source(X).design(np.ones(80)), loss, objective)


def test_a_solver_that_was_pickled_goes_on_to_the_same_bits():
    solver = logistic_solver()
    alphas = solver.alpha_max * 0.9 ** np.arange(16)
    solver.follow(alphas[:8], 1e-6, 0.9, False)
    copy = pickle.loads(cloudpickle.dumps(solver))
    for each in solver, copy:
        each.follow(alphas[8:], 1e-6, 0.9, False)
    np.testing.assert_array_equal(copy.fits().coefs, solver.fits().coefs)


@pytest.mark.parametrize("penalty", ["lasso", "group_lasso"])
def test_a_wide_cox_path_forms_no_square_of_its_working_set(penalty, monkeypatch):
    X, _, groups = make_problem(n=150, p=2000)
    rng, shapes, problem = np.random.default_rng(0), [], InnerSolver.problem
    time, event = rng.exponential(np.exp(-X[:, 0])), rng.random(150) < 0.8

    def noting(solver, quadratic, *rest):
        shapes.append(quadratic.rows.shape)
        return problem(solver, quadratic, *rest)

    monkeypatch.setattr(InnerSolver, "problem", noting)
    options = {"penalty": penalty, "groups": None if penalty == "lasso" else groups}
    path = sf.fit_path(X, {"time": time, "event": event}, family="cox", tol=1e-6, **options)
    assert max(size for size, _ in shapes) > 250 > max(width for _, width in shapes)

    risks = np.exp(X @ path.coefs[-1]) * (time >= time[event, None])
    score = event - (risks / risks.sum(axis=1, keepdims=True)).sum(axis=0)
    labels = np.arange(2000) if penalty == "lasso" else groups
    for label in np.unique(labels):
        own = X[:, labels == label]
        gradient = np.linalg.qr(own - own.mean(axis=0))[0].T @ score / 150**0.5
        share = np.linalg.norm(gradient) / (path.alphas[-1] * own.shape[1] ** 0.5)
        assert share < 1 + 2e-6 and (share > 1 - 2e-6 or not path.coefs[-1, labels == label].any())


def test_a_nonconvex_path_ends_before_a_saturated_fit_that_has_no_optimum():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 300))
    y = {"time": rng.exponential(np.exp(-X[:, :3].sum(axis=1))), "event": np.ones(80, bool)}
    path = sf.fit_path(X, y, family="cox", penalty="mcp")
    assert "saturated" in path.stop_reason and path.kkt.max() <= 1e-4


@pytest.mark.parametrize("wild", [np.inf, np.nan, 1e200])
def test_a_joint_step_that_goes_astray_is_left_to_the_damped_iteration(wild, monkeypatch):
    X, y, _ = make_problem("gamma", n=400, p=10)
    advance, spoilt = _Followers.advance, []

    def spoiling(fits, model, tol):
        def gram_step(*arguments):
            proposed = model.gram_step(*arguments)
            spoilt.append(fits.busy)
            return proposed._replace(coef=proposed.coef + wild)

        advance(fits, SimpleNamespace(gram_step=gram_step, working=model.working), tol)

    monkeypatch.setattr(_Followers, "advance", spoiling)
    with (
        thresholds(compiled_newton=np.inf, joint_steps=0),
        np.errstate(all="raise", under="ignore"),
    ):
        path = sf.fit_path(X, y, family="gamma", alphas=20)
    assert spoilt and residual_of(path, X, y, family="gamma") <= 1.001e-4


@pytest.mark.parametrize("penalty", ["lasso", "group_lasso"])
@pytest.mark.parametrize("family", ["cox", "multinomial"])
def test_coupled_rows_and_outputs_step_together(family, penalty):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(200, 8)), rng.uniform(0.5, 2, 200)
    times = rng.exponential(np.exp(X[:, 1] - X[:, 0])).round(1) + 0.1
    survival = {"time": times, "event": rng.random(200) < 0.7}
    y = survival if family == "cox" else (X[:, :3] + rng.gumbel(size=(200, 3))).argmax(axis=1)
    options = {"family": family, "penalty": penalty, "sample_weight": weights, "tol": 1e-7}
    paths = []
    for least in 0, np.inf:
        with thresholds(joint_steps=least) as taken:
            paths.append(sf.fit_path(X, y, **options))
        assert ("joint_steps" in taken) == (least == 0)
    together, alone = paths
    np.testing.assert_allclose(together.coefs, alone.coefs, atol=1e-5)
    np.testing.assert_allclose(together.deviance, alone.deviance, rtol=1e-7)


@pytest.mark.parametrize("positive", [False, True])
def test_joint_steps_from_a_line_that_crosses_zero_end_at_the_optimum(positive):
    # The last column stands in for the first two at first, and then leaves.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    X[:, 2] = X[:, 0] + X[:, 1] + 0.5 * X[:, 2]
    y = rng.poisson(np.exp(0.6 * (X[:, 0] + X[:, 1]) - 0.2 * X[:, 2]))
    options = {"family": "poisson", "positive": positive, "alphas": 60, "tol": 1e-7}
    paths = []
    for least in 0, np.inf:
        with thresholds(compiled_newton=np.inf, working_set=0, joint_steps=least) as taken:
            paths.append(sf.fit_path(X, y, **options).coefs)
        assert ("joint_steps" in taken) == (least == 0)
    assert paths[0][:, 2].max() > 0 >= paths[0][-1, 2]
    assert (paths[0].min() >= 0) == positive
    np.testing.assert_allclose(*paths, atol=1e-5)


def test_an_extrapolated_group_stops_at_the_origin():
    design = DenseDesign(np.random.default_rng(0).normal(size=(9, 4)), np.full(9, 1 / 9), True)
    objective = Objective(sf.penalties.GroupLasso(), np.arange(4) // 2, np.ones(4))
    working = WorkingSet(design, objective, Units())
    working.add(np.arange(2))
    guess = working.inner.extrapolate(np.array([1.0, 1, 1, 5]), np.array([3.0, 4, 3, 4]), 1.0)
    assert guess.tolist() == [0, 0, -1, 6]


def test_a_tall_cox_model_has_the_true_curvature_along_its_fit():
    rng, n = np.random.default_rng(0), 300
    X, coef = rng.normal(size=(n, 4)), np.array([0.7, -0.5, 0.3, 0])
    y = encode_times({"time": rng.exponential(np.exp(-X @ coef)), "event": np.ones(n, bool)})
    loss = sf.families.Cox().bind(y, np.ones(n))
    objective = Objective(sf.penalties.Lasso(), np.arange(4), np.ones(4))
    units = Units(curvature=loss.typical_curvature)
    working = WorkingSet(DenseDesign(X, np.full(n, 1 / n), True), objective, units)
    working.add(np.arange(4))
    working.coef = coef
    eta = working.held.predict(coef) / units.curvature
    true = loss.hessian(eta, working.held.panel()) @ coef / units.curvature
    plain, corrected = (
        kind(working, loss, units, eta, 0.0, True).quadratic.rows @ coef
        for kind in (LocalModel, SecantModel)
    )
    assert np.abs(plain - true).max() > 0.05 > 1e-3 > np.abs(corrected - true).max()


def test_a_final_solve_that_fails_on_huge_columns_does_not_understate_its_residual(monkeypatch):
    monkeypatch.setattr("sparsefold.engine.path.solver._MAX_SWEEPS", 1)
    monkeypatch.setattr("sparsefold.engine.path.solver._FINE_SWEEPS", 1)
    rng = np.random.default_rng(0)
    X = 1e7 * (rng.normal(size=(60, 8)) + 3 * rng.normal(size=(60, 1)))
    y = 1e-7 * X[:, 0] + rng.normal(size=60)
    model = sf.SparseRegressor(alpha=100.0, standardize=False)
    with thresholds(support_newton=np.inf), pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    gradient = (X - X.mean(axis=0)).T @ (y - model.predict(X)) / 60 / 100
    gaps = np.where(model.coef_, abs(gradient - np.sign(model.coef_)), abs(gradient) - 1)
    assert model.path_.kkt[-1] >= 0.99 * gaps.max() > 0.01
