"""Results do not depend on who does the work."""

import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.dummy import DummyRegressor

import sparsefold as sf


def everything(n_jobs):
    X, y, _ = sf.datasets.make_binary_covariates("clustered", n_features=40)
    model = sf.SparseRegressor(penalty="composite_mcp", groups=sf.HierarchicalGroups(), cv=3)

    def replicate(rng, design):
        X, y, _ = sf.datasets.make_binary_covariates(design, n_features=40, random_state=rng)
        return {"alpha": (fit := sf.SparseRegressor(cv=3).fit(X, y)).alpha_, "first": fit.coef_[0]}

    settings = {"design": ["independent", "clustered"]}
    stable = sf.StabilitySelection(model, n_resamples=8, n_jobs=n_jobs).fit(X, y)
    compared = sf.compare({"model": model, "mean": DummyRegressor()}, X, y, cv=3, n_jobs=n_jobs)
    return [
        sf.studies.run_study(replicate, settings, n_replicates=3, n_jobs=n_jobs, errors="raise"),
        pd.DataFrame(stable.frequencies_),
        compared.drop(columns="seconds"),
    ]


@pytest.fixture(scope="module")
def alone():
    return everything(n_jobs=1)


def test_two_workers(alone):
    for found, expected in zip(everything(n_jobs=2), alone, strict=True):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_a_dask_cluster(alone):
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
        parallel_config(backend="dask"),
    ):
        results = everything(n_jobs=None)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(executed.values()) > 0
    for found, expected in zip(results, alone, strict=True):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
