"""VISA, best subset and fusion on the awkward data that users bring, and at their limits."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import sparsefold as sf
from sparsefold.families import Gaussian
from sparsefold.inputs.data import check_data
from sparsefold.models.visa.dual import DualNewton
from sparsefold.models.visa.homotopy import GramRows, Homotopy
from sparsefold.models.visa.problem import VisaProblem

MODELS = {
    "visa": sf.VisaRegressor(relax=[0, 1], ridge=[0, 0.1], cv=5),
    "subset": sf.BestSubsetRegressor(cv=5),
    "fusion": sf.FusionGroupRegressor(fusion=[0, np.inf], threshold=0.7),
}


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


def make(seed=0, n=120, p=8):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    return X, 2 * X.x0 - X.x1 + rng.normal(size=n), rng


@pytest.mark.parametrize("criterion", ["cv", "bic", "ebic"])
def test_the_scale_of_survey_weights_changes_nothing(model, criterion):
    X, y, rng = make()
    weights = rng.uniform(0.5, 1.5, len(y))
    model.set_params(criterion=criterion)
    expected = clone(model).fit(X, y, sample_weight=weights).coef_
    assert_allclose(model.fit(X, y, sample_weight=1000 * weights).coef_, expected)
    rounded = model.fit(X, y, sample_weight=(1000 * weights).round())
    assert_array_equal(rounded.coef_ != 0, expected != 0)


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_a_table_of_counts_finds_what_its_rows_do(model, criterion):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(2, size=(3000, 2)), columns=["a", "b"])
    rows["y"] = 1.0 * (rng.random(3000) < 0.3 + 0.2 * rows.a + 0.2 * rows.b)
    table = rows.value_counts().reset_index()
    model.set_params(criterion=criterion).fit(table[["a", "b"]], table.y, table["count"])
    assert_allclose(model.coef_, clone(model).fit(rows[["a", "b"]], rows.y).coef_, atol=0.01)


def test_criteria_allow_for_repeated_measures(model):
    model.set_params(criterion="bic")
    subject, kept = np.arange(400) // 10, {"ignored": 0, "allowed for": 0}
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.normal(size=400), rng.normal(size=(40, 6))[subject]]
        y = X[:, 0] + rng.normal(size=40)[subject] + 0.5 * rng.normal(size=400)
        kept["ignored"] += np.count_nonzero(model.fit(X, y).coef_[1:])
        kept["allowed for"] += np.count_nonzero(model.fit(X, y, cv_groups=subject).coef_[1:])
        assert model.coef_[0] > 0.5
    assert kept["allowed for"] <= 5 and kept["ignored"] >= 15


def test_rows_in_another_order_are_refused(model):
    X, y, _ = make()
    model.fit(X, y, offset=0 * y)
    path = sf.visa_path(X, y, 0.1, offset=0 * y)
    for call in (
        lambda: model.predict(X, offset=y[::-1]),
        lambda: model.score(X, y[::-1], offset=y),
        lambda: path.predict(X, offset=y[::-1]),
        lambda: sf.visa_path(X, y[::-1], 0.1),
    ):
        with pytest.raises(ValueError, match="order"):
            call()


def test_visa_goes_on_past_a_flat_stretch():
    X, y, _ = make()
    model = clone(MODELS["visa"]).fit(X, y + 1e5 * X.x2)
    assert_allclose(model.coef_[:2], [2, -1], atol=0.3)


@pytest.mark.parametrize("estimator", [sf.BestSubsetRegressor, sf.FusionGroupRegressor])
def test_sizes_stop_at_a_clear_rise(estimator):
    X, y, _ = make(n=100, p=70)
    tuning = estimator(cv=3).fit(X, y).tuning_
    assert tuning[tuning.get("fusion", tuning.max_features) > 0].max_features.max() == 40


def test_one_wild_value_is_named_and_decides_nothing(model):
    X, y, _ = make(n=2000)
    X.loc[5, "x1"] = 999
    with pytest.warns(UserWarning, match="'x1' is 999 in row 5"):
        assert model.fit(X, y).coef_[0] == pytest.approx(2, abs=0.15)


def test_processes_and_scoring_functions_change_nothing(model):
    X, y, _ = make()
    expected = clone(model).fit(X, y)
    with parallel_config(backend="multiprocessing"):
        assert_allclose(clone(model).set_params(n_jobs=2).fit(X, y).tuning_, expected.tuning_)
    model.set_params(scoring=lambda fit, X, y: -np.mean((fit.predict(X[::-1])[::-1] - y) ** 2))
    assert_allclose(model.fit(X, y).tuning_.cv_error, expected.tuning_.cv_error)


def test_new_rows_need_only_the_selected_columns(model):
    X, y, _ = make(seed=1)
    model.set_params(criterion="ebic").fit(X, y, sample_weight=2.5)
    assert model.get_support(indices=True).tolist() == [0, 1]
    for fitted in model, sf.visa_path(X, y, 0.5, relax=1):
        assert_allclose(fitted.predict(X[["x1", "x0"]].assign(x5=np.nan)), fitted.predict(X))


@pytest.mark.parametrize("criterion", ["cv", "cv_1se", "bic"])
def test_fixing_the_chosen_values_gives_the_chosen_fit(model, criterion):
    X, y, _ = sf.datasets.make_fusion("B")
    model.set_params(criterion=criterion).fit(X, y)
    chosen = {name: getattr(model, f"{name}_") for name in model.tuned_parameters()}
    assert_array_equal(
        clone(model).set_params(criterion="cv", **chosen).fit(X, y).coef_, model.coef_
    )
    if criterion == "bic":
        scored = model.record_.tuning.value("deviance")
        assert scored == pytest.approx(np.sum((y - model.predict(X)) ** 2))


@pytest.fixture(scope="module")
def many_levels():
    X, y, _ = make(n=40_000, p=2)
    return X.assign(site=pd.Categorical(np.arange(40_000) % 20_000)), y


def test_visa_refuses_to_follow_20000_levels_unless_few_enter(many_levels):
    with pytest.raises(ValueError, match="larger alpha"):
        sf.VisaRegressor(alpha=[0.5, 1e-4]).fit(*many_levels)
    with pytest.raises(ValueError, match="smaller relax"):
        sf.visa_path(*many_levels, 0.1)
    with pytest.raises(ValueError, match="site"):
        sf.VisaRegressor(penalty_factor={"site": 0}).fit(*many_levels)
    with pytest.raises(ValueError, match="site"):
        sf.visa_path(*many_levels, 0.1, penalty_factor={"site": 0})
    model = sf.VisaRegressor(alpha=[0.1, 0.5], relax=1, cv=2).fit(*many_levels)
    assert model.get_support().tolist() == [True, True, False]
    by_default = sf.VisaRegressor(cv=2).fit(*many_levels)  # it stops before the levels enter
    assert_allclose(by_default.coef_[:2], [2, -1], atol=0.02)


@pytest.mark.parametrize("name", ["subset", "fusion"])
def test_subsets_are_found_among_20000_levels(name, many_levels):
    model = clone(MODELS[name]).set_params(max_features=[1, 2, 5], cv=2).fit(*many_levels)
    assert_allclose(model.coef_[:2], [2, -1], atol=0.02)


@pytest.mark.parametrize(
    "estimator",
    [
        sf.VisaRegressor(alpha=[0.5, 0.6], relax=[0, 1], ridge=[0, 0.1], cv=2),
        sf.BestSubsetRegressor(max_features=[1, 2], cv=2),
        sf.FusionGroupRegressor(max_features=[1, 2], groups=np.arange(50_000), fusion=0, cv=2),
    ],
    ids=MODELS,
)
def test_a_wide_sparse_matrix_is_never_made_dense(estimator):
    X, y, rng = make(n=600, p=2)
    X = sparse.hstack([X.to_numpy(), sparse.random_array((600, 49_998), density=1e-3, rng=rng)])
    tracemalloc.start()
    model = estimator.fit(X.tocsr(), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.get_support(indices=True).tolist() == [0, 1]
    assert peak < 8 * 600 * 50_000 / 2  # one fold, dense


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300, -1.0])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_no_bound_leads_a_visa_solver_out_of_its_arrays(value, store):
    X, y, rng = make(n=20, p=60)
    problem = VisaProblem(check_data(store(X.to_numpy()), y, Gaussian()))
    homotopy = Homotopy(GramRows(problem), 0.0)
    for solver in homotopy, DualNewton(problem, 0.1):
        solver.move(np.full(60, 0.1), 0.1)
        with np.errstate(all="ignore"):
            solver.move(np.where(rng.random(60) < 0.3, value, 0.05), 0.05)
    active = homotopy.state.active[: homotopy.size]
    assert_array_equal(np.sort(active), np.flatnonzero(homotopy.state.sign))
