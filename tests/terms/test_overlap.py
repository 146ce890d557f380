"""Overlapping groups, against a conic solver and against columns copied by hand."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sparsefold as sf
from oracles import BILEVEL, ORTHONORMAL, assert_close, make_problem

GROUPS = {"a": [0, 1, 2, 3], "b": [2, 3, 4], "c": [0, 4, 5, 6], "d": [5], "same as b": [4, 3, 2, 2]}


def with_singletons(p):
    return [sorted(set(own)) for own in GROUPS.values()] + [[j] for j in range(7, p)]


@pytest.mark.parametrize("orthonormalize", [True, False])
@pytest.mark.parametrize("shape", [(60, 9), (20, 30)], ids=["tall", "wide"])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_the_latent_group_lasso_matches_a_conic_solver(family, shape, orthonormalize):
    (X, y, _), (n, p) = make_problem(family, *shape), shape
    penalty = sf.penalties.GroupLasso(orthonormalize=orthonormalize)
    options = {"alphas": 3, "alpha_min_ratio": 0.1, "tol": 1e-9}
    path = sf.fit_path(X, y, family=family, penalty=penalty, groups=GROUPS, **options)
    Z, eta, total, coef = X - X.mean(axis=0), cp.Variable(), 0, 0
    for own in with_singletons(p):
        v = cp.Variable(len(own))
        eta, coef = eta + Z[:, own] @ v, coef + np.eye(p)[:, own] @ v
        size = (
            Z[:, own] @ v / np.sqrt(n) if orthonormalize else cp.multiply(Z[:, own].std(axis=0), v)
        )
        total += np.sqrt(len(own)) * cp.norm(size)
    loss = {
        "gaussian": cp.square(y - eta) / 2,
        "binomial": cp.logistic(eta) - cp.multiply(y, eta),
        "poisson": cp.exp(eta) - cp.multiply(y, eta),
    }[family]
    problem = cp.Problem(cp.Minimize(cp.sum(loss) / n + path.alphas[-1] * total))
    problem.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10)
    assert_close(path.coefs[-1], coef.value, 2e-4)


@pytest.mark.parametrize("penalty", ORTHONORMAL + BILEVEL)
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array], ids=["packed", "sparse"])
def test_every_group_penalty_acts_on_the_copies(penalty, form):
    X, y, _ = make_problem(p=9, binary=True)
    lists = with_singletons(9)
    columns, labels = np.concatenate(lists), np.arange(len(lists)).repeat([len(g) for g in lists])
    options = {"penalty": penalty, "cv": 3, "tol": 1e-8, "alphas": 10, "alpha_min_ratio": 0.2}
    order = np.argsort(columns, kind="stable")
    by_hand = sf.SparseRegressor(groups=labels[order], **options).fit(X[:, columns[order]], y)
    model = sf.SparseRegressor(groups=GROUPS, **options).fit(form(X), y)
    assert_close(model.coef_, np.bincount(columns[order], by_hand.coef_), 1e-5)
    assert_close(model.tuning_["cv_error"], by_hand.tuning_["cv_error"], 1e-5)


def pathway_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 8)), columns=list("abcdefgh"))
    X["site"] = rng.choice(list("uvw"), 300)
    y = X[list("abcde")].sum(axis=1) + (X["site"] == "u") + rng.normal(size=300)
    return (
        X,
        y,
        {"one": ["a", "b", "c", "site"], "two": list("cde"), "idle": ["e", "f", "g", "site"]},
    )


def test_a_union_of_groups_is_selected_and_named():
    X, y, groups = pathway_data()
    model = sf.SparseRegressor(penalty="group_mcp", groups=groups, criterion="bic").fit(X, y)
    assert sorted(model.selected_groups_) == ["one", "two"]
    assert X.columns[model.get_support()].tolist() == [*"abcde", "site"]
    named = model.summary()["group"]
    assert named[["a", "c", "e", "site=u"]].tolist() == ["one", "one, two", "two", "one"]
    assert not model.summary()["twins"].map(len).any()
    assert model.groups_[:3].tolist() == ["one", "one", ("one", "two")]
    model.plot()


def test_a_constant_column_leaves_the_tuning_curve_as_it_was():
    X, y, groups = pathway_data()
    options = {"penalty": "group_lasso", "tol": 1e-8}
    plain = sf.SparseRegressor(groups=groups, **options).fit(X, y)
    wider = {name: [*own, "k"] for name, own in groups.items()}
    model = sf.SparseRegressor(groups=wider, **options).fit(X.assign(k=2.0), y)
    assert_close(model.tuning_["cv_error"], plain.tuning_["cv_error"], 1e-8)
    assert_close(model.coef_, np.append(plain.coef_, 0))


def test_an_unpenalized_column_leaves_all_its_groups():
    X, y, groups = pathway_data()
    options = {"penalty": "group_lasso", "alpha": 0.1, "penalty_factor": {"c": 0, "g": np.inf}}
    without = {name: [j for j in own if j not in ("c", "g")] for name, own in groups.items()}
    model = sf.SparseRegressor(groups=groups, **options).fit(X, y)
    assert_close(model.coef_, sf.SparseRegressor(groups=without, **options).fit(X, y).coef_)


def test_overlap_spans_the_classes():
    X, y, groups = pathway_data()
    model = sf.SparseClassifier(penalty="group_mcp", groups=groups, criterion="bic")
    assert sorted(model.fit(X, pd.qcut(y, 3, labels=False)).selected_groups_) == ["one", "two"]


def test_x_is_not_copied():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20000, 300))
    groups = {k: rng.choice(300, 15, replace=False) for k in range(280)}
    y, options = X[:, groups[0]].sum(axis=1), {"alphas": 3, "alpha_min_ratio": 0.5}
    sf.fit_path(X[:50], y[:50], penalty="group_lasso", groups=groups, **options)
    tracemalloc.start()
    path = sf.fit_path(X, y, penalty="group_lasso", groups=groups, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(np.flatnonzero(path.coefs[-1])) == set(groups[0])
    # The copies would take 14 times X. The peak counts 5 of room for a factor, never used.
    assert peak < 7 * X.nbytes


def test_other_models_say_where_groups_may_overlap():
    X, y, groups = pathway_data()
    with pytest.raises(ValueError, match="'one' and 'two'.*SparseRegressor"):
        sf.VaryingCoefficientRegressor(index="h", groups=groups).fit(X, y)
