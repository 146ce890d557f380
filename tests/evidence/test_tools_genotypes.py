"""The tools on packed genotypes: never expanded, and the same on a cluster."""

import joblib
import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from dask.distributed import Client, LocalCluster
from sklearn.dummy import DummyRegressor

import sparsefold as sf
from sparsefold.engine.designs.calls import CallsSource
from sparsefold.support.fast_paths import thresholds

N, P = 300, 400
CAUSAL = ["rs10", "rs200"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Return genotypes with gaps and covariates, and a response."""
    rng = np.random.default_rng(0)
    calls = rng.binomial(2, rng.uniform(0.2, 0.5, P), (N, P)).astype(float)
    covariates = pd.DataFrame({"age": rng.normal(size=N), "sex": rng.choice([*"FM"], N)})
    y = calls[:, 10] - calls[:, 200] + covariates["age"].to_numpy() + rng.normal(size=N)
    calls[rng.random(calls.shape) < 0.01] = np.nan
    path = tmp_path_factory.mktemp("plink") / "study.bed"
    to_bed(path, calls, {"iid": [*map(str, range(N))], "sid": [f"rs{j}" for j in range(P)]})
    return sf.read_plink(path, covariates=covariates), y


@pytest.fixture
def never_expanded(monkeypatch):
    matrix = CallsSource.matrix

    def some_columns(self, columns=None):
        assert (self.shape[1] if columns is None else len(columns)) < P / 2
        return matrix(self, columns)

    monkeypatch.setattr(CallsSource, "matrix", some_columns)


@pytest.mark.parametrize("two_classes", [False, True])
def test_credible_sets_are_those_of_the_calls_as_floats(study, two_classes):
    X, y = study
    y = y > 0 if two_classes else y
    selector = sf.CredibleSets(covariates=["age", "sex"], missing="impute")
    with thresholds(two_bit_calls=np.inf):
        expected = selector.fit(X.to_frame(), y).probabilities_
    np.testing.assert_allclose(selector.fit(X, y).probabilities_, expected, atol=0.05)
    assert sorted(selector.summary().index) == CAUSAL
    assert selector.transform(X).columns.tolist() == [*CAUSAL, "age", "sex"]


def test_screened_credible_sets_expand_no_calls(study, never_expanded):
    X, y = study
    with thresholds(screened_candidates=0) as taken:
        fit = sf.CredibleSets(covariates=["age", "sex"]).fit(X, y)
    assert "screened_candidates" in taken and sorted(fit.summary().index) == CAUSAL


def test_stability_and_compare_are_those_of_the_calls_as_floats(study, request):
    X, y = study
    model = sf.SparseRegressor(alpha=0.15, missing="impute", penalty_factor={"age": 0})
    stable, rivals = sf.StabilitySelection(model, n_resamples=10), {"lasso": model}
    weights = np.random.default_rng(1).integers(1, 4, N)
    with thresholds(two_bit_calls=np.inf):
        frequencies = stable.fit(X.to_frame(), y).frequencies_
        error = sf.compare(rivals, X.to_frame(), y, cv=3, sample_weight=weights)["error"].item()
    np.testing.assert_array_equal(stable.fit(X, y).frequencies_, frequencies)
    assert {*stable.transform(X).columns} >= {*CAUSAL, "age"}
    request.getfixturevalue("never_expanded")
    table = sf.compare(rivals | {"mean": DummyRegressor()}, X, y, cv=3, sample_weight=weights)
    assert table.loc["lasso", "error"] == pytest.approx(error)


def test_few_variants_get_packed_decoys(study):
    X, y = study
    stable = sf.StabilitySelection(sf.SparseRegressor(), n_resamples=10, threshold=0.9)
    assert stable.fit(X[:, :20], y).get_feature_names_out().tolist() == CAUSAL[:1]


def test_signals_are_planted_in_packed_calls(study, never_expanded):
    selectors = {"sets": sf.CredibleSets(covariates=["age", "sex"])}
    options = {"n_signals": 2, "covariates": ["age", "sex"], "null": False, "n_replicates": 2}
    assert sf.simulate_selection(selectors, study[0], **options)["found"].item() == 1


def test_a_cluster_gives_the_result_of_one_worker(study):
    X, y = study

    def fit(n_jobs):
        sets = sf.CredibleSets(covariates=["age", "sex"], n_jobs=n_jobs).fit(X, y)
        return sets, sf.SparseRegressor(cv=4, n_jobs=n_jobs).fit(X, y)

    alone = fit(1)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        spread = fit(2)
        n_tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(n_tasks.values()) >= 2
    assert spread[0].sets_ == alone[0].sets_ != []
    np.testing.assert_array_equal(spread[0].probabilities_, alone[0].probabilities_)
    np.testing.assert_array_equal(spread[1].coef_, alone[1].coef_)
    pd.testing.assert_frame_equal(spread[1].tuning_, alone[1].tuning_)
