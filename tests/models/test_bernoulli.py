"""The multivariate Bernoulli lasso against its definition, a conic solver and simpler models."""

from dataclasses import replace
from itertools import combinations, product

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from sparsefold import MultivariateBernoulliClassifier as Bernoulli
from sparsefold.datasets import make_multivariate_bernoulli
from sparsefold.engine.designs.base import Panel
from sparsefold.models.bernoulli.likelihood import Terms
from sparsefold.models.bernoulli.loss import JointLoss
from sparsefold.studies.bernoulli import run_bernoulli


def statistics(outcomes, order):
    k = outcomes.shape[1]
    terms = [term for size in range(1, order + 1) for term in combinations(range(k), size)]
    return np.array([outcomes[:, term].all(axis=1) for term in terms], float).T


def all_states(k):
    return np.array(list(product([0, 1], repeat=k)))[:, ::-1]


def simulate(seed, n=120, p=4, k=3):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    signal = X[:, np.arange(k) % p] + rng.normal(size=(n, 1)) * (1 + (X[:, [-1]] > 0))
    y = (signal + rng.logistic(size=(n, k)) > 0.3).astype(int)
    return X * rng.uniform(0.5, 3, p) + rng.normal(size=p), y


def mean_loss(natural, y, order, weights=None):
    normalizer = logsumexp(natural @ statistics(all_states(y.shape[1]), order).T, axis=1)
    return np.average(normalizer - (natural * statistics(y, order)).sum(axis=1), weights=weights)


@pytest.mark.parametrize(
    ("k", "order", "standardize", "n", "p"),
    [(2, 2, True, 60, 4), (3, 3, False, 60, 3), (4, 2, True, 40, 3), (2, 2, False, 25, 40)],
)
def test_objective_matches_conic_solver(k, order, standardize, n, p):
    X, y = simulate(k + p, n, p, k)
    rng, observed = np.random.default_rng(0), statistics(y, order)
    weights, m, alpha = rng.dirichlet(np.full(n, 5)), observed.shape[1], 0.02
    of_terms, of_columns = (
        rng.uniform(0.5, 2, m),
        np.r_[0.0 if p < n else 1, rng.uniform(1, 2, p - 1)],
    )
    factors = {"term_factor": of_terms, "penalty_factor": of_columns}
    model = Bernoulli(alpha=alpha, max_order=order, standardize=standardize, **factors)
    model.fit(X, y, weights)

    centre = weights @ X * standardize
    scale = np.sqrt(weights @ (X - centre) ** 2) if standardize else np.ones(p)
    Z, costs = np.c_[np.ones(n), (X - centre) / scale], np.outer(of_terms, np.r_[1, of_columns])
    costs[:k, 0] = 0
    C = cp.Variable((m, p + 1))
    rows = cp.log_sum_exp(Z @ C.T @ statistics(all_states(k), order).T, axis=1)
    rows -= cp.sum(cp.multiply(Z @ C.T, observed), axis=1)
    objective = weights @ rows + alpha * cp.sum(cp.multiply(costs, cp.abs(C)))
    best = cp.Problem(cp.Minimize(objective)).solve(
        cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10
    )

    ours = np.c_[model.intercept_ + model.coef_ @ centre, model.coef_ * scale]
    value = mean_loss(Z @ ours.T, y, order, weights) + alpha * np.sum(costs * np.abs(ours))
    assert value == pytest.approx(best, abs=1e-7)
    assert_allclose(ours, C.value, atol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_whole_path_meets_optimality_conditions(seed):
    rng = np.random.default_rng(seed)
    n, p, k = rng.choice([40, 700]), rng.choice([3, 90]), rng.integers(1, 6)
    X, y = simulate(seed, n, p, k)
    X[:, 1] = X[:, 0] + 0.01 * X[:, 1]
    order = int(rng.integers(1, k + 1))
    path = Bernoulli(max_order=order, standardize=False).fit(X, y).path_
    Z, present = np.c_[np.ones(n), X], statistics(all_states(k), order)
    for alpha, slopes, intercepts in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        C = np.c_[intercepts, slopes]
        gradient = (statistics(y, order) - softmax(Z @ C.T @ present.T, axis=1) @ present).T @ Z / n
        costs = np.full(C.shape, alpha)
        costs[:k, 0] = 0
        gaps = np.where(C == 0, np.abs(gradient) - costs, np.abs(gradient - costs * np.sign(C)))
        assert gaps.max() <= 1.001e-4 * alpha


def test_worked_probabilities():
    X, y = simulate(0, k=2)
    model = Bernoulli(alpha=10).fit(X, y)
    model.record_ = replace(model.record_, intercept=np.array([0.5, -1, 2]))
    assert model.states_.tolist() == [[0, 0], [1, 0], [0, 1], [1, 1]]
    expected = [0.13336374, 0.21987964, 0.04906178, 0.59769483]
    assert_allclose(model.predict_joint_proba(X[:1]), [expected], atol=1e-8)
    assert_allclose(model.predict_proba(X[:1]), [[0.81757447, 0.64675661]], atol=1e-8)
    model.record_ = replace(model.record_, intercept=np.array([5000.0, -1000, 2000]))
    assert model.predict_joint_proba(X[:1]).tolist() == [[0, 0, 0, 1]]


def logistic_lasso(X, y, alpha):
    options = {"solver": "saga", "l1_ratio": 1, "tol": 1e-11, "max_iter": 10_000}
    return LogisticRegression(C=1 / (alpha * len(y)), random_state=0, **options).fit(X, y)


def test_one_outcome_and_first_order_are_logistic_lassos():
    X, y = simulate(1)
    together = Bernoulli(alpha=0.04, max_order=1, standardize=False).fit(X, y)
    for r in range(3):
        peer = logistic_lasso(X, y[:, r], 0.04)
        alone = Bernoulli(alpha=0.04, standardize=False).fit(X, y[:, r])
        assert_allclose(alone.coef_, peer.coef_, atol=1e-6)
        assert_allclose(alone.predict_proba(X), peer.predict_proba(X), atol=1e-6)
        assert_allclose(together.predict_proba(X)[:, r], peer.predict_proba(X)[:, 1], atol=1e-6)


def test_saturated_model_is_multinomial_regression():
    X, y = simulate(2, n=500)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(X, y @ [1, 2, 4])
    model = Bernoulli(alpha=0, max_order=3).fit(X, y)
    assert model.terms_ == [(0,), (1,), (2,), (0, 1), (0, 2), (1, 2), (0, 1, 2)]
    assert_allclose(model.predict_joint_proba(X), peer.predict_proba(X), atol=1e-8)
    assert_array_equal(model.predict_joint(X) @ [1, 2, 4], peer.predict(X))


def test_permuting_outcomes_permutes_terms():
    X, y = simulate(3)
    model, order = Bernoulli(criterion="aic", max_order=3).fit(X, y), np.array([2, 0, 1])
    moved = Bernoulli(criterion="aic", max_order=3).fit(X, y[:, order])
    places = [model.terms_.index(tuple(sorted(order[list(term)]))) for term in moved.terms_]
    assert model.coef_[3:].any()
    assert_allclose(moved.coef_, model.coef_[places], atol=1e-8)


def test_path_starts_at_the_least_alpha_that_leaves_only_free_intercepts():
    X, y = simulate(4)
    alphas = Bernoulli().fit(X, y).path_.alphas
    assert alphas[1] / alphas[0] == pytest.approx(0.01 ** (1 / 29))
    for alpha in alphas[0], 10 * alphas[0]:
        model = Bernoulli(alpha=alpha).fit(X, y)
        assert not model.coef_.any() and not model.intercept_[3:].any()
        assert_allclose(expit(model.intercept_[:3]), y.mean(axis=0))
    assert Bernoulli(alpha=0.999 * alphas[0]).fit(X, y).tuning_["df"].item() == 4


def active_designs(model, X, i):
    """Return the coefficients of fit `i` that count, and each row's D."""
    C = np.c_[model.path_.intercepts[i], model.path_.coefs[i]]
    term, column = np.nonzero(C)
    Z = np.c_[np.ones(len(X)), X]
    return C[term, column], Z[:, None, column] * (np.arange(len(C))[:, None] == term)


def test_information_criteria_score_the_refit():
    X, y = simulate(5, n=200, k=2)
    grid = {"alpha": np.geomspace(0.3, 0.003, 21), "standardize": False}
    aic, bic = (Bernoulli(criterion=c, **grid).fit(X, y) for c in ("aic", "bic"))
    for i in 3, 10, 20:
        coef, D = active_designs(bic, X, i)
        deviance = 400 * minimize(lambda c, D=D: mean_loss(D @ c, y, 2), coef).fun
        assert aic.tuning_["aic"][i] == pytest.approx(deviance + 2 * len(coef))
        assert bic.tuning_["bic"][i] == pytest.approx(deviance + np.log(200) * len(coef))


@pytest.mark.parametrize("refit", ["auto", True, False])
@pytest.mark.parametrize("criterion", ["aic", "bic", "gacv"])
@pytest.mark.filterwarnings("ignore:Some states are separated")
@pytest.mark.parametrize("n", [25, 200])
def test_the_fit_that_is_scored_is_returned(n, criterion, refit):
    X, y = simulate(5, n=n)
    model = Bernoulli(criterion=criterion, refit=refit).fit(X, y)
    scored = model.tuning_.set_index("alpha").loc[model.alpha_]
    assert model.refit_ == (criterion != "gacv" if refit == "auto" else refit)
    assert -2 * n * model.log_likelihood(X, y) == pytest.approx(scored["deviance"], rel=1e-4)
    again = Bernoulli(alpha=model.alpha_, refit=model.refit_).fit(X, y)
    assert_allclose(again.coef_, model.coef_, atol=1e-5)


@pytest.mark.parametrize("criterion", ["aic", "bic", "ebic", "gcv"])
@pytest.mark.parametrize("seed", range(5))
def test_ending_early_chooses_what_a_long_grid_would(seed, criterion):
    X, y = simulate(seed, n=200, p=3, k=2)
    model = Bernoulli(criterion=criterion).fit(X, y)
    grid = model.path_.alphas[0] * 0.01 ** (np.arange(70) / 29)
    whole = Bernoulli(criterion=criterion, alpha=grid).fit(X, y)
    assert len(model.tuning_) < 70
    assert_allclose(model.coef_, whole.coef_, atol=1e-6)


def test_the_default_reproduces_an_association_of_rare_outcomes_and_shows_it():
    rng = np.random.default_rng(0)
    X, first = rng.normal(size=(3000, 4)), rng.random(3000) < 0.05
    second = rng.random(3000) < np.where(first, 0.4, 0.08)
    y = pd.DataFrame({"a": first, "b": second, "c": X[:, 0] + rng.logistic(size=3000) > 0})
    model, (neither, only_b, only_a, both) = Bernoulli().fit(X, y), np.bincount(2 * first + second)
    assert model.predict_joint_proba(X)[:, [3, 7]].sum() == pytest.approx(both)
    table = model.summary()
    assert table.index.tolist() == [("c", "x0"), ("a:b", "(association)")]
    assert table["coef"].iloc[1] == pytest.approx(np.log(both * neither / only_a / only_b))


def test_outcomes_that_never_occur_together_leave_the_other_effects_unshrunk():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    state = np.argmax(np.c_[0 * X[:, 0], X[:, 0], -X[:, 1]] + rng.gumbel(size=(2000, 3)), axis=1)
    with pytest.warns(UserWarning, match="never occur"):
        model = Bernoulli().fit(X, np.c_[state == 1, state == 2])
    assert_allclose([model.coef_[0, 0], model.coef_[1, 1]], [1, -1], atol=0.15)
    assert -12 < model.intercept_[2] < -5


def test_the_default_keeps_noise_out_of_a_wide_table():
    X, y, truth = make_multivariate_bernoulli(n_samples=400, n_features=1500)
    model = Bernoulli().fit(X, y)
    assert model.criterion_ == "ebic" and Bernoulli().fit(X[:, :5], y).criterion_ == "bic"
    assert_array_equal(model.coef_ != 0, truth.coef != 0)


def test_equal_fits_go_to_the_larger_alpha():
    assert Bernoulli(alpha=[5, 10, 20]).fit(*simulate(5)).alpha_ == 20


def test_gacv_follows_its_definition():
    X, y = simulate(6, n=150)
    grid = {"alpha": np.geomspace(0.3, 0.01, 21), "standardize": False}
    fits = {c: Bernoulli(criterion=c, **grid).fit(X, y) for c in ("gacv", "bgacv")}
    present, observed = statistics(all_states(3), 2), statistics(y, 2)
    for i in 0, 8, 20:
        coef, D = active_designs(fits["gacv"], X, i)
        chances = softmax(D @ coef @ present.T, axis=1)
        mean = chances @ present
        W = np.einsum("iu,ut,us->its", chances, present, present) - mean[:, :, None] * mean[:, None]
        curvature, gram = np.einsum("ita,its,isb->ab", D, W, D), np.einsum("ita,itb->ab", D, D)
        g = np.trace(np.linalg.solve(curvature, gram)) / (150 * 6 - len(coef))
        g *= np.sum(observed * (observed - mean)) / 150
        loss = mean_loss(D @ coef, y, 2)
        assert fits["gacv"].tuning_["gacv"][i] == pytest.approx(loss + g, rel=1e-5)
        assert fits["bgacv"].tuning_["bgacv"][i] == pytest.approx(loss + g * np.log(150) / 2, 1e-5)
    again = Bernoulli(criterion="gacv", random_state=1, **grid).fit(X, y)
    assert again.tuning_.equals(fits["gacv"].tuning_)


def test_gacv_is_infinite_when_the_hessian_is_singular():
    X, y = simulate(6)
    options = {"criterion": "gacv", "penalty_factor": [0, 0, 1, 1, 0], "alpha": [0.1, 0.01]}
    model = Bernoulli(**options).fit(np.c_[X, X[:, 0] + X[:, 1]], y)
    assert np.isposinf(model.tuning_["gacv"]).all()


@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_cross_validation_equals_separate_fits(scoring, refit):
    X, y = simulate(7, k=2)
    alphas, splits = [0.1, 0.03, 0.01], list(KFold(3).split(X))
    model = Bernoulli(criterion="cv", alpha=alphas, cv=splits, scoring=scoring, tol=1e-8)
    model.set_params(refit=refit).fit(X, y)
    errors = np.zeros(3)
    for (i, alpha), (train, test) in product(enumerate(alphas), splits):
        fit = Bernoulli(alpha=alpha, refit=refit).fit(X[train], y[train])
        if scoring:
            errors[i] -= roc_auc_score(y[test], fit.predict_proba(X[test])) / 3
        else:
            errors[i] += 2 * mean_loss(fit.predict_terms(X[test]), y[test], 2) / 3
    assert_allclose(model.tuning_["cv_error"], errors, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Some states are separated")
def test_small_samples_separate_and_keep_under_half_of_n():
    X, y, _ = make_multivariate_bernoulli(n_samples=30, n_features=40)
    table = (model := Bernoulli(criterion="bic").fit(X, y)).tuning_
    assert np.isposinf(table["bic"][table["df"] > 15]).all() and (table["df"] > 15).sum() <= 4
    assert table["separated"].iloc[-1] and not table["separated"].iloc[0]
    assert np.abs(model.coef_ * X.std(axis=0)).max() < 15


def test_grid_is_extended_until_a_heavily_penalized_effect_is_found():
    X, y, _ = make_multivariate_bernoulli(n_samples=400)
    model = Bernoulli(penalty_factor=[1, 500]).fit(X[:, [0, 4]], y[:, 0])
    assert model.alpha_ < 0.01 * model.path_.alphas[0]
    assert model.coef_[0, 1] > 0


def test_many_equal_effects_are_followed_past_the_first_250():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 30))
    y = X @ rng.choice([-0.5, 0.5], (30, 10)) + rng.logistic(size=(1500, 10)) > 0
    model = Bernoulli(max_order=1).fit(X, y)
    assert np.count_nonzero(model.coef_) > 280


def test_twelve_outcomes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    y = rng.random((150, 12)) < 0.4
    y[:, 5] = X[:, 0] + 0.5 * rng.normal(size=150) > 0
    y[:, 11] = y[:, 0] ^ (rng.random(150) < 0.05)
    model = Bernoulli(alpha=[0.2, 0.1, 0.06, 0.04]).fit(X, y)
    assert model.coef_.shape == (78, 3) and model.coef_[5, 0] > 0
    assert model.term_names_[12 + np.argmax(model.intercept_[12:])] == "y0:y11"
    joint = model.predict_joint_proba(np.tile(X, (2, 1)))
    assert_allclose(joint.sum(axis=1), 1)
    assert_allclose(joint[150:] @ model.states_, model.predict_proba(X))


def test_samples_follow_the_joint_distribution():
    X, y = simulate(8)
    model = Bernoulli(alpha=0.01).fit(X, y)
    drawn = model.sample(X[[0] * 40_000], random_state=0)
    shares = np.bincount(drawn @ [1, 2, 4]) / 40_000
    assert_allclose(shares, model.predict_joint_proba(X[:1])[0], atol=0.008)
    assert_array_equal(drawn[:50], model.sample(X[[0] * 50], random_state=0))


def test_a_loss_on_many_rows_is_the_sum_over_its_batches():
    X, y = simulate(9, n=2500)
    terms, outputs, coef = Terms(3, 2), np.array([5, 0, 3, 0]), np.array([0.1, -0.2, 0.3, 0.1])
    loss, panel = JointLoss(terms, y, np.full(2500, 1 / 2500)), Panel(X.T.copy(), outputs, 6)
    eta = panel.predict(coef)
    assert loss.value(eta) == pytest.approx(mean_loss((eta.reshape(6, -1) + loss.offset).T, y, 2))
    for row, nudge in zip(loss.hessian(eta, panel), 1e-6 * np.eye(4), strict=True):
        below, above = (loss.score(panel.predict(coef + sign * nudge)) for sign in (-1, 1))
        assert_allclose(row, panel.correlate(below - above) / 2e-6, atol=1e-7)


def test_study_finds_the_true_slopes_in_a_large_sample():
    results = run_bernoulli(n_replicates=3, sizes=[(300, 2, 5)], errors="raise")
    assert len(results) == 12 and (results["slopes_found"] == 100).all()
    assert_array_equal(results["exact"] == 100, results["accuracy"] == 100)
    accuracy = results.groupby("criterion")["accuracy"].mean()
    assert accuracy["BIC"] > 90 and accuracy["BGACV"] > accuracy["GACV"]
