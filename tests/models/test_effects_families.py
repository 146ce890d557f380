"""`effects` for survival, counts, amounts and shares; and with curves, overlaps and gaps."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import sparsefold as sf
from sparsefold.families import Tweedie


def correlated(n_rows, n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + 0.6 * rng.normal(size=(n_rows, 1))
    return pd.DataFrame(X).add_prefix("x"), rng


def survive(eta, rng):
    death, end = rng.exponential(np.exp(-np.asarray(eta))), rng.exponential(3, len(eta))
    return pd.DataFrame({"time": np.minimum(death, end), "event": death < end})


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_hazard_ratios_are_those_of_the_ordinary_cox_fit(ties):
    X, rng = correlated(400)
    site, sex = rng.integers(0, 3, 400), rng.choice(["F", "M"], 400)
    y = survive(0.5 * X["x0"] + 0.6 * (sex == "M") + site, rng)
    y["start"] = rng.integers(0, 3, 400) + 0.5
    y["time"] = np.ceil(y["start"] + 20 * y["time"])
    frame = X.assign(sex=sex, site=site)
    model = sf.SparseCox(ties=ties, strata_column="site", penalty_factor=[0] * 5, alpha=0.1)
    table = model.fit(frame, y).effects(frame, y)
    columns, others = X.assign(sex=1.0 * (sex == "M")), {"entry": y["start"], "strata": site}
    theirs = sm.PHReg(y["time"], columns, y["event"], ties=ties, **others).fit()
    np.testing.assert_allclose(table["estimate"], theirs.params, atol=1e-6)
    np.testing.assert_allclose(table["se"], theirs.bse, rtol=1e-5)
    np.testing.assert_allclose(
        table[["ratio_lower", "ratio_upper"]], np.exp(theirs.conf_int()), 1e-5
    )
    assert table.index[-1] == "sex=M" and table.columns.name == "log hazard ratio"
    assert sf.plot_effects(table).get_xlabel().startswith("hazard ratio")


def test_copies_of_a_patient_do_not_narrow_clustered_hazard_ratios():
    X, rng = correlated(300)
    y, model = survive(0.5 * X["x0"], rng), sf.SparseCox(alpha=0.0, ties="breslow")
    once = model.fit(X, y).effects(X, y)
    patient = np.arange(300).repeat(4)
    X, y = (table.iloc[patient].reset_index(drop=True) for table in (X, y))
    copied = model.fit(X, y, cv_groups=patient).effects(X, y, cv_groups=patient)
    np.testing.assert_allclose(copied["estimate"], once["estimate"], atol=1e-6)
    np.testing.assert_allclose(copied["se"], once["se"], rtol=0.2)


def test_a_column_that_is_constant_within_strata_gets_no_interval():
    X, rng = correlated(200)
    X["x3"] = 1.0 * rng.integers(0, 3, 200)
    y = survive(X["x0"], rng).assign(stratum=X["x3"])
    table = sf.SparseCox(alpha=0.02, penalty_factor={"x3": 0}).fit(X, y).effects(X, y)
    assert np.isinf(table.loc["x3", "se"]) and np.isfinite(table.loc["x0", "se"])


@pytest.mark.parametrize("stratified", [False, True])
def test_with_many_columns_for_the_events_the_shrinkage_is_undone(stratified):
    shrunk, debiased = [], []
    for seed in range(4):
        X, rng = correlated(400, 200, seed)
        site = stratified * rng.integers(0, 4, 400)
        y = survive(0.5 * X.iloc[:, :3].sum(axis=1) + site, rng).assign(stratum=site)
        knowing = sf.SparseCox(alpha=0.0).fit(X.iloc[:, :3], y).coef_
        X = X.add(5.0 * site, axis=0)
        model = sf.SparseCox(alpha=0.1, standardize=False).fit(X, y)
        table = model.effects(X, y).loc[["x0", "x1", "x2"]]
        assert table["se"].between(0.05, 0.09).all()
        shrunk.append(model.coef_[:3] - knowing)
        debiased.append(table["estimate"] - knowing)
    assert np.mean(shrunk) < -0.13 and abs(np.mean(debiased)) < 0.05


def test_rate_ratios_are_those_of_the_negative_binomial_fit():
    X, rng = correlated(3000)
    y = rng.poisson(rng.gamma(1.5, np.exp(0.5 + 0.4 * X["x0"])))
    table = sf.SparseRegressor(family="negative_binomial", alpha=0.01).fit(X, y).effects(X, y)
    theirs = sm.NegativeBinomial(y, sm.add_constant(X)).fit(method="newton", disp=0)
    np.testing.assert_allclose(table["estimate"], theirs.params[table.index], atol=1e-6)
    np.testing.assert_allclose(table["se"], theirs.bse[table.index], rtol=0.05)
    assert table.attrs["ratio"] == "rate ratio"


def test_ratios_of_mean_amounts_are_those_of_the_tweedie_fit():
    X, rng = correlated(3000)
    root = np.exp(0.2 * X["x0"])
    y = rng.gamma(rng.poisson(root), root)
    table = sf.SparseRegressor(family=Tweedie(), alpha=0.0).fit(X, y).effects(X, y)
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.Tweedie(var_power=1.5)).fit(tol=1e-12)
    np.testing.assert_allclose(table["ratio"], np.exp(theirs.params[1:]), rtol=1e-6)
    np.testing.assert_allclose(table["se"], theirs.bse[1:], rtol=0.06)


@pytest.mark.parametrize("overdispersed", [False, True])
@pytest.mark.parametrize("even", [False, True])
def test_odds_ratios_of_shares_allow_for_overdispersion(overdispersed, even):
    X, rng = correlated(1500)
    trials, mean = np.full(1500, 30) if even else rng.integers(1, 60, 1500), expit(0.4 * X["x0"])
    y = rng.binomial(trials, rng.beta(4 * mean, 4 - 4 * mean) if overdispersed else mean) / trials
    model = sf.SparseRegressor(family="binomial", alpha=0.0).fit(X, y, sample_weight=trials)
    table = model.effects(X, y, sample_weight=trials)
    glm = sm.GLM(np.c_[y, 1 - y] * trials[:, None], sm.add_constant(X), sm.families.Binomial())
    theirs = glm.fit()
    parts = glm.exog * (trials * (y - theirs.fittedvalues.to_numpy()))[:, None]
    robust = np.linalg.norm(parts @ theirs.cov_params().to_numpy(), axis=0)
    np.testing.assert_allclose(table["ratio"], np.exp(theirs.params[1:]), rtol=1e-6)
    np.testing.assert_allclose(
        table["se"], (robust if overdispersed else theirs.bse)[1:], rtol=0.07
    )
    assert table.attrs["ratio"] == "odds ratio"


def curved_problem(n_rows, n_noise):
    """Return data in which `echo` has no effect, but follows the curve of `age`."""
    X, rng = correlated(n_rows, n_noise)
    X["age"] = rng.uniform(20, 80, n_rows)
    bend = ((X["age"] - 50) / 20) ** 2
    X["echo"] = bend + 0.5 * rng.normal(size=n_rows)
    return X, bend + 0.5 * X["x0"], rng


@pytest.mark.parametrize(("n_rows", "n_noise"), [(1500, 2), (400, 150)])
@pytest.mark.parametrize("kind", [sf.SparseRegressor, sf.SparseCox])
def test_a_curve_is_adjusted_for_and_shown_at_its_deciles(kind, n_rows, n_noise):
    X, eta, rng = curved_problem(n_rows, n_noise)
    y = survive(eta, rng) if kind is sf.SparseCox else eta + 0.5 * rng.normal(size=n_rows)
    options = {"alpha": 0.05, "penalty_factor": {"echo": 0}}
    assert kind(**options).fit(X, y).effects(X, y).loc["echo", "lower"] > 0
    model = kind(smooth=["age", "x0"], **options).fit(X, y)
    table = model.effects(X, y, level=0.99)
    shown = table[table.index.str.startswith("age=")]
    (reference,) = table.attrs["reference"]
    ages = np.array([float(name[4:]) for name in [reference, *shown.index]])
    np.testing.assert_allclose(ages, [50, 26, 74], atol=4)
    bend = ((ages - 50) / 20) ** 2
    truth = pd.Series([0, 0.5, *(bend[1:] - bend[0])], ["echo", "x0", *shown.index])
    assert truth.between(*table.loc[truth.index, ["lower", "upper"]].T.to_numpy()).all()
    assert (shown["lower"] > 0.3).all() and shown["note"].str.contains(f"against {reference}").all()
    assert "age" not in table.index


def test_a_curve_is_shown_as_least_squares_on_its_basis_gives_it():
    X, eta, rng = curved_problem(600, 2)
    y = eta + rng.normal(size=600)
    model = sf.SparseRegressor(smooth="age", alpha=0.02).fit(X, y)
    table = model.effects(X, y, reference={"age": 40}).filter(like="age=", axis=0)
    ((curve, _),) = model.record_.curves()
    theirs = sm.OLS(
        y, np.c_[X["age"], curve(X["age"].to_numpy()), X.drop(columns="age"), np.ones(600)]
    )
    ages = np.array([40, *(float(name[4:]) for name in table.index)])
    basis = np.pad(np.c_[ages, curve(ages)], [(0, 0), (0, 4)])
    test = theirs.fit().t_test(basis[1:] - basis[0])
    np.testing.assert_allclose(table[["estimate", "se"]].T, [test.effect, test.sd], rtol=1e-6)


def test_overlapping_groups_give_each_column_one_effect():
    X, rng = correlated(300, 6)
    y = X["x0"] + X["x2"] + rng.normal(size=300)
    groups = {"a": ["x0", "x1", "x2"], "b": ["x2", "x3"], "c": ["x3", "x4", "x5"]}
    table = sf.SparseRegressor(penalty="group_lasso", groups=groups).fit(X, y).effects(X, y)
    theirs = sm.OLS(y, sm.add_constant(X)).fit()
    assert table.index.is_unique and {"x0", "x2"} <= {*table.index}
    np.testing.assert_allclose(table["estimate"], theirs.params[table.index], atol=1e-8)


@pytest.mark.parametrize("n_columns", [4, 120])
def test_imputed_values_are_used_and_counted(n_columns):
    X, rng = correlated(200, n_columns)
    X["sex"] = rng.choice(["F", "M"], 200)
    y = survive(X["x0"] + (X["sex"] == "M"), rng)
    X.loc[:9, "x0"], X.loc[190:, "sex"] = np.nan, None
    table = sf.SparseCox(alpha=0.06, missing="impute").fit(X, y).effects(X, y)
    X = X.fillna({"x0": X["x0"].mean(), "sex": "unknown"})
    filled = sf.SparseCox(alpha=0.06).fit(X, y).effects(X, y)
    rows, columns = ["x0", "sex=M"], ["estimate", "se"]
    np.testing.assert_allclose(table.loc[rows, columns], filled.loc[rows, columns], rtol=0.02)
    assert table.loc["x0", "note"] == "10 imputed"


def test_several_outputs_are_refused():
    X, _ = correlated(90)
    for model, y in (sf.SparseRegressor, X[["x0", "x1"]]), (sf.SparseClassifier, np.arange(90) % 3):
        with pytest.raises(ValueError, match="one linear predictor"):
            model(alpha=0.1).fit(X, y).effects(X, y)
