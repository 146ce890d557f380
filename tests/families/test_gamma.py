"""The gamma family against statsmodels, and with every penalty against its definition."""

import numpy as np
import pytest
import statsmodels.api as sm

import sparsefold as sf
from oracles import PENALTIES, groups_for, make_problem, residual_of

LOG_GAMMA = sm.families.Gamma(sm.families.links.Log())


def test_unpenalized_fit_with_weights_and_offset_is_that_of_statsmodels():
    X, y, _ = make_problem("gamma", n=150, p=6)
    weights, offset = np.linspace(0.5, 2, 150), np.sin(np.arange(150))
    ours = sf.SparseRegressor(family="gamma", alpha=0).fit(X, y, weights, offset)
    theirs = sm.GLM(y, sm.add_constant(X), LOG_GAMMA, offset, var_weights=weights).fit(tol=1e-13)
    np.testing.assert_allclose(np.r_[ours.intercept_, ours.coef_], theirs.params, atol=1e-7)
    np.testing.assert_allclose(ours.predict(X, offset), theirs.fittedvalues, rtol=1e-6)


def test_lasso_is_that_of_statsmodels():
    X, y, _ = make_problem("gamma", n=150, p=6)
    ours = sf.fit_path(X, y, family="gamma", alphas=[0.1], standardize=False, tol=1e-9)
    theirs = sm.GLM(y, sm.add_constant(X - X.mean(axis=0)), LOG_GAMMA).fit_regularized(
        alpha=np.r_[0, np.full(6, 0.1)], maxiter=500, cnvrg_tol=1e-12
    )
    assert 0 < np.count_nonzero(ours.coefs) < 6
    np.testing.assert_allclose(ours.coefs[0], theirs.params[1:], atol=1e-5)


@pytest.mark.parametrize("shape", [(80, 24), (40, 90)])
@pytest.mark.parametrize("penalty", PENALTIES)
def test_every_penalty_meets_the_optimality_conditions(penalty, shape):
    X, y, groups = make_problem("gamma", *shape)
    options = {"family": "gamma", "penalty": penalty, "groups": groups_for(penalty, groups)}
    assert residual_of(sf.fit_path(X, y, alphas=30, **options), X, y, **options) <= 1.001e-4


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_the_units_of_y_move_only_the_intercept(criterion):
    X, y, _ = make_problem("gamma")
    model = sf.SparseRegressor(family="gamma", criterion=criterion, cv=3)
    coef, intercept = model.fit(X, y).coef_, model.intercept_
    assert coef.any()
    np.testing.assert_allclose(model.fit(X, 1e6 * y).coef_, coef, atol=1e-7)
    assert model.intercept_ == pytest.approx(intercept + np.log(1e6))


def test_an_amount_of_zero_is_named():
    X, y, _ = make_problem("gamma")
    with pytest.raises(ValueError, match="not positive in row 3"):
        sf.fit_path(X, y * (np.arange(80) != 3), family="gamma")
