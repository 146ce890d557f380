"""Results do not depend on who does the work."""

import sys
import threading
import time
import warnings
from unittest.mock import MagicMock

import pandas as pd
import pytest
import sklearn
from dask.distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.dummy import DummyRegressor

import sparsefold as sf
from sparsefold.support.parallel import parallel_map, progress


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


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_other_backends(alone, backend):
    with parallel_config(backend=backend, n_jobs=2):
        results = everything(n_jobs=None)
    for found, expected in zip(results, alone, strict=True):
        pd.testing.assert_frame_equal(found, expected, check_exact=True)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_workers_keep_the_configuration_and_advance_one_bar(backend, n_jobs, monkeypatch):
    bar = MagicMock()
    monkeypatch.setattr("tqdm.tqdm", bar)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)

    def task(number):
        with progress(5, "Inner") as advance:
            advance(5)
        return number, sklearn.get_config()["working_memory"]

    filters = list(warnings.filters)
    with parallel_config(backend=backend), sklearn.config_context(working_memory=77):
        results = list(parallel_map(task, range(11), n_jobs=n_jobs, description="Outer"))
    assert results == [(number, 77) for number in range(11)]
    assert bar.call_count == 1 and bar().__enter__().update.call_count == 11
    assert warnings.filters == filters


def test_a_failing_task_stops_the_other_threads():
    both_running, ended = threading.Barrier(2, timeout=60), []

    def task(number):
        both_running.wait()
        if number == 0:
            raise ArithmeticError
        try:
            with progress(60_000, "Steps") as advance:
                for _ in range(60_000):
                    time.sleep(0.001)
                    advance(1)
        finally:
            ended.append(number)

    with pytest.raises(ArithmeticError):
        list(parallel_map(task, range(2), n_jobs=2, prefer="threads", description="Tasks"))
    assert ended == [1]
