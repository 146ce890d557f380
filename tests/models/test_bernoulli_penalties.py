"""The multivariate Bernoulli model under every penalty, and with missing values."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.model_selection import GridSearchCV
from test_bernoulli import all_states, mean_loss, simulate, statistics

import sparsefold as sf
from oracles import PENALTIES, assert_close, groups_for, penalty_gaps
from sparsefold import MultivariateBernoulliClassifier as Bernoulli
from sparsefold.datasets import make_multivariate_bernoulli


def with_a_factor(n=600):
    """Return data in which `site` drives the first outcome, `age` the second, and `noise` none."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": rng.choice(list("abc"), n), "age": rng.normal(size=n)})
    log_odds = np.c_[X["site"].map({"a": -1.5, "b": 0, "c": 1.5}), 1.5 * X["age"]]
    return X.assign(noise=rng.normal(size=n)), 1 * (log_odds + rng.logistic(size=(n, 2)) > 0)


@pytest.mark.parametrize("shape", [(150, 6), (40, 60)])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_every_penalty_meets_the_optimality_conditions(penalty, shape):
    (n, p), k = shape, 3
    X, y = simulate(0, n, p, k)
    labels = np.arange(p) % (p // 2)
    model = Bernoulli(penalty=penalty, groups=groups_for(penalty, labels), criterion="aic")
    path = model.fit(X, y).path_
    assert path.coefs[-1].any()

    possible, m = statistics(all_states(k), 2), len(model.terms_)
    natural = X @ path.coefs.transpose(0, 2, 1) + path.intercepts[:, None]
    scores = (statistics(y, 2) - softmax(natural @ possible.T, axis=2) @ possible) / n
    at_mean = (path.intercepts + path.coefs @ X.mean(axis=0)).round(12)
    Z = np.c_[X - X.mean(axis=0), np.ones(n)]
    groups = np.c_[np.tile(labels, (m, 1)), p + np.arange(m)]
    factors = np.ones((m, p + 1))
    factors[:k, -1] = 0
    _, gaps = penalty_gaps(
        np.kron(np.eye(m), Z),
        np.full(n * m, 1 / n),
        scores.transpose(0, 2, 1).reshape(len(scores), -1),
        path.alphas,
        np.dstack([path.coefs, at_mean]).reshape(len(scores), -1),
        penalty=penalty,
        groups=groups_for(penalty, groups.ravel()),
        penalty_factor=factors.ravel(),
        curvature=0.25,
    )
    assert (gaps / path.alphas).max() <= 1.001e-4


@pytest.mark.parametrize("penalty", [*PENALTIES, "oscar", "horses"])
def test_one_outcome_gives_the_classifier(penalty):
    X, y = simulate(1, k=1)
    options = {"penalty": penalty, "alpha": 0.03}
    ours, theirs = Bernoulli(**options).fit(X, y), sf.SparseClassifier(**options).fit(X, y[:, 0])
    assert_close(ours.coef_[0], theirs.coef_, 1e-5)


@pytest.mark.parametrize("criterion", ["auto", "cv_1se", "bgacv"])
@pytest.mark.parametrize("penalty", ["group_lasso", "group_mcp"])
def test_a_factor_is_kept_whole_and_the_fit_can_be_repeated(penalty, criterion):
    X, y = with_a_factor()
    model = Bernoulli(penalty=penalty, criterion=criterion, cv=3).fit(X, y)
    assert model.get_support()[:2].all() and (model.coef_[:, 1:4] != 0).all()
    again = Bernoulli(penalty=penalty, alpha=model.alpha_, refit=model.refit_).fit(X, y)
    assert_close(again.coef_, model.coef_, 1e-4)


def test_the_refit_of_groups_is_what_is_scored_and_counted():
    X, y = with_a_factor()
    model = Bernoulli(penalty="group_lasso").fit(X, y)
    assert model.get_support().tolist() == [True, True, False]
    assert not model.coef_[:, 0].any()  # the reference level
    assert model.coef_[0, 1:3] == pytest.approx([1.5, 3], abs=0.6)
    df = np.count_nonzero(model.coef_) + 2 + (model.record_.associations != 0).sum()
    deviance = 2 * len(y) * mean_loss(model.predict_terms(X), y, 2)
    assert model.tuning_["bic"].min() == pytest.approx(deviance + df * np.log(len(y)))


def test_a_bilevel_penalty_chooses_terms_within_a_column():
    X, y, truth = make_multivariate_bernoulli(n_samples=1000)
    model = Bernoulli(penalty="composite_mcp").fit(X, y)
    assert ((model.coef_ != 0) == (truth.coef != 0)).all()


def test_a_term_can_be_freed_or_excluded_under_a_group_penalty():
    X, y = with_a_factor()
    factors = {"y0": 0, "y0:y1": np.inf}
    model = Bernoulli(penalty="group_lasso", alpha=9, term_factor=factors).fit(X, y)
    assert model.coef_.any(axis=1).tolist() == [True, False, False]


def test_a_penalty_is_searched_by_its_own_parameters():
    X, y = with_a_factor(200)
    search = GridSearchCV(Bernoulli(penalty="mcp"), {"penalty__gamma": [3, 8]}, cv=2).fit(X, y)
    assert search.best_estimator_.penalty.gamma in (3, 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "ridge"}, "'group_lasso'"),
        ({"groups": [0, 0, 1]}, "ignores groups"),
        ({"penalty": "group_mcp", "term_factor": [1, 1, 2]}, "every term_factor"),
        ({"penalty": "oscar", "penalty_factor": [1, 1, 2]}, "every penalty_factor"),
        ({"penalty": "group_lasso", "groups": {"a": ["age"], "b": ["age", "noise"]}}, "overlap"),
    ],
)
def test_options_that_do_not_go_together_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Bernoulli(**options).fit(*with_a_factor(100))


def test_gaps_take_the_mean_of_each_folds_training_rows():
    X, y = simulate(0, k=2)
    X[::5, 0] = np.nan
    X[:60, 0] += 3
    train, test = np.arange(60), np.arange(60, 120)
    options = {"alpha": [0.05, 0.01], "criterion": "cv", "cv": [(train, test)]}
    with pytest.raises(ValueError, match="impute"):
        Bernoulli(**options).fit(X, y)
    model = Bernoulli(missing="impute", **options).fit(X, y)
    by_fold, overall = (
        np.nan_to_num(X, nan=np.nanmean(X[rows, 0])) for rows in (train, slice(None))
    )
    expected = Bernoulli(**options).fit(by_fold, y).tuning_["cv_error"]
    assert_close(model.tuning_["cv_error"], expected)
    filled = Bernoulli(alpha=model.alpha_).fit(overall, y)
    assert_close(model.predict_proba(X), filled.predict_proba(overall))
