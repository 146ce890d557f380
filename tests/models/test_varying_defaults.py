"""What varying coefficients give by default: the basis, factors, clusters, weights and families."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from joblib import parallel_config

import sparsefold as sf
from sparsefold.models.varying import estimators

Regressor, Classifier = sf.VaryingCoefficientRegressor, sf.VaryingCoefficientClassifier
AGES = np.array([0.1, 0.5, 0.9])


def frame(n, n_noise=0, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, n_noise))).add_prefix("noise")
    return X.assign(x=rng.normal(size=n), t=rng.random(n)), rng


def noise_kept(model):
    return model.summary().index.str.startswith("noise").sum()


def lines(column, t):
    return np.c_[column, column * t]


def assert_band(model, name, reference, first):
    """Compare a straight band with coefficients `first` and `first + 1` of a statsmodels fit."""
    contrast = np.zeros((3, len(reference.params)))
    contrast[:, first : first + 2] = lines(np.ones(3), AGES)
    band, expected = model.bands(AGES).query("name == @name"), reference.t_test(contrast)
    np.testing.assert_allclose(band["coef"], expected.effect, atol=1e-6)
    np.testing.assert_allclose(band["se"], expected.sd, rtol=1e-5)


@pytest.mark.parametrize(
    "curve, sizes",
    [(lambda t: t - 0.5, [2]), (lambda t: 2 * np.sin(6 * np.pi * t) + 1, [10, 16])],
)
def test_the_default_basis_suits_the_curve(curve, sizes):
    X, rng = frame(600, 10)
    model = Regressor(index="t").fit(X, X["x"] * curve(X["t"]) + rng.normal(size=600))
    assert model.n_basis_ in sizes and model.summary()["structure"].to_dict() == {"x": "varying"}
    np.testing.assert_allclose(model.coef_at(AGES)[:, -1], curve(AGES), atol=0.5)
    assert (model.tuning_["n_basis"].max() > 10) == (model.n_basis_ > 2)


def test_a_factor_is_shown_against_its_first_level_that_occurs():
    X, rng = frame(400)
    X["arm"] = pd.Categorical(rng.choice(list("pqr"), 400), list("zrpq"))
    y = X["x"] * X["t"] * 3 + (X["arm"] == "q") * 4 * X["t"] + rng.normal(size=400)
    model = Regressor(index="t", n_basis=2).fit(X, y)
    columns = [np.ones(400), X["arm"] == "p", X["arm"] == "q", X["x"]]
    ols = sm.OLS(y, np.hstack([lines(1.0 * column, X["t"]) for column in columns])).fit()
    for k, name in enumerate(["(intercept)", "arm=p", "arm=q", "x"]):
        assert_band(model, name, ols, 2 * k)
    np.testing.assert_allclose(model.predict(X), ols.fittedvalues, atol=1e-8)
    expected = {"arm=p": "arm=r", "arm=q": "arm=r", "x": ""}
    assert model.summary()["reference"].to_dict() == expected
    assert set(model.bands()["name"]) == {*expected, "(intercept)"}
    assert model.plot(predictors="arm")[0].get_ylabel() == "against arm=r"
    plt.close("all")


def test_copies_of_a_factor_do_not_split_its_effect():
    X, rng = frame(300)
    X["sex"] = rng.choice(["f", "m"], 300)
    y = (X["sex"] == "m") * 4 * X["t"] + rng.normal(size=300)
    alone = Regressor(index="t").fit(X, y)
    copied = Regressor(index="t").fit(X.assign(gender=X["sex"], male=X["sex"] == "m"), y)
    np.testing.assert_allclose(copied.bands()[["coef", "se"]], alone.bands()[["coef", "se"]], 1e-6)


def clustered(seed):
    X, rng = frame(480, seed=seed)
    cluster = np.arange(60).repeat(8)
    X["x"] = rng.normal(size=60)[cluster]
    X = X.join(pd.DataFrame(rng.normal(size=(60, 10))[cluster]).add_prefix("noise"))
    return X, 3 * X["x"] * X["t"] + rng.normal(size=60)[cluster] + rng.normal(0, 0.5, 480), cluster


def test_clusters_keep_their_noise_out():
    draws = [clustered(seed) for seed in range(5)]
    fits = [Regressor(index="t").fit(X, y, cv_groups=cluster) for X, y, cluster in draws]
    assert sum(map(noise_kept, fits)) <= 1
    assert all(model.structure_["x"] == "varying" for model in fits)
    assert noise_kept(Regressor(index="t").fit(*draws[0][:2])) > 1


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_bands_are_cluster_robust(family):
    X, y, cluster = clustered(0)
    y = y if family == "gaussian" else np.random.default_rng(1).poisson(np.exp(y / 3))
    model = Regressor(index="t", family=family, n_basis=2, alpha=0, alpha_varying=0)
    model.fit(X[["x", "t"]], y, cv_groups=cluster)
    Z = np.c_[lines(np.ones(480), X["t"]), lines(X["x"], X["t"])]
    glm = sm.GLM(y, Z, getattr(sm.families, family.title())())
    assert_band(model, "x", glm.fit(cov_type="cluster", cov_kwds={"groups": cluster}), 2)


def test_sampling_weights_have_no_scale_and_robust_bands():
    X, rng = frame(600, 20)
    y, weights = 3 * X["x"] * X["t"] + rng.normal(size=600), rng.lognormal(size=600)
    small, large = (Regressor(index="t").fit(X, y, k * weights) for k in (1e-3, 1e3))
    assert large.summary().index.tolist() == ["x"] and large.n_basis_ == 2
    pd.testing.assert_frame_equal(small.bands(), large.bands())
    Z = np.c_[lines(np.ones(600), X["t"]), lines(X["x"], X["t"])]
    assert_band(large, "x", sm.WLS(y, Z, weights).fit(cov_type="HC1"), 2)


def test_a_table_of_counts_is_its_rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"t": rng.integers(5, size=3000), "arm": rng.choice(["a", "b"], 3000)})
    rows["y"] = rng.logistic(size=3000) < (rows["arm"] == "b") * (rows["t"] - 2)
    table = rows.value_counts().reset_index()
    by_row = Classifier(index="t").fit(rows[["t", "arm"]], rows["y"])
    by_cell = Classifier(index="t").fit(table[["t", "arm"]], table["y"], table["count"])
    assert by_cell.structure_["arm"] == "varying"
    pd.testing.assert_frame_equal(by_cell.bands(), by_row.bands(), atol=1e-6)


def test_gamma_matches_statsmodels():
    X, rng = frame(500, 20)
    y = rng.gamma(4, np.exp(X["x"] * X["t"] + 3) / 4)
    model = Regressor(index="t", family="gamma").fit(X, y)
    Z = np.c_[lines(np.ones(500), X["t"]), lines(X["x"], X["t"])]
    glm = sm.GLM(y, Z, sm.families.Gamma(sm.families.links.Log())).fit(method="newton")
    assert model.dispersion_ == pytest.approx(glm.scale)
    assert_band(model, "x", glm, 2)


def test_a_wide_factor_is_refused_before_any_work(monkeypatch):
    X, rng = frame(7500)
    monkeypatch.delattr(estimators, "Terms")
    with pytest.raises(ValueError, match=r"'site=.*Merge its levels"):
        Regressor(index="t").fit(X.assign(site=pd.Categorical(np.arange(7500) // 3)), X["x"])


def test_an_unpenalized_column_that_separates_is_named():
    X, rng = frame(300)
    X["exposed"] = rng.random(300) < 0.2
    y = (X["x"] > rng.logistic(size=300)) | X["exposed"]
    with pytest.warns(UserWarning, match=r"separated by \['exposed'\]"):
        Classifier(index="t", penalty_factor={"exposed": 0}).fit(X, y)


def test_one_wild_value_does_not_empty_the_model():
    X, rng = frame(600)
    X["dose"] = rng.normal(size=600)
    y = rng.poisson(np.exp(0.5 * X["x"] + 0.5 * X["dose"]))
    model = Regressor(index="t", family="poisson", criterion="cv", cv=3, n_basis=2)
    wild = X.assign(dose=X["dose"].mask(X.index == 7, 999))
    assert model.fit(X.assign(t=X["t"].mask(X.index == 7, 999)), y).get_support()[[0, 2]].all()
    with pytest.warns(UserWarning, match="'dose' is 999 in row 7"):
        assert model.fit(wild, y).structure_["x"] != "zero"


@pytest.mark.filterwarnings("ignore:The refit has no finite optimum")
@pytest.mark.parametrize("seed", range(3))
def test_rare_counts_run_under_any_seed(seed):
    X, _ = frame(90)
    model = Regressor(index="t", family="poisson", criterion="cv", cv=2, random_state=seed)
    assert np.isfinite(model.fit(X, X["t"].rank().isin([30, 60])).predict(X)).all()


def test_prediction_needs_only_the_used_columns_and_aligned_rows():
    X, rng = frame(200, 3)
    y, offset = 3 * X["x"] + rng.normal(size=200), pd.Series(rng.normal(0, 0.1, 200))
    model = Regressor(index="t").fit(X, y, offset=offset)
    assert X.columns[model.get_support()].tolist() == ["x"]
    np.testing.assert_array_equal(model.predict(X[["t", "x"]], offset), model.predict(X, offset))
    with pytest.raises(ValueError, match="offset"):
        model.predict(X, offset[::-1])


def test_worker_processes_give_the_same_search():
    X, rng = frame(120, 2)
    y = X["x"] * X["t"] + rng.normal(size=120)
    model = Regressor(index="t", criterion="cv", cv=2, n_basis=2, alpha_varying=0.01)
    serial = model.fit(X, y).tuning_
    with parallel_config(backend="multiprocessing"):
        pd.testing.assert_frame_equal(model.set_params(n_jobs=2).fit(X, y).tuning_, serial)
