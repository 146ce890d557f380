"""Time the estimators as users call them, beside the peers, with their held-out errors."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from measure import ENOUGH_SECONDS, least_time, watch_memory
from numpy.lib.recfunctions import structured_to_unstructured
from objectives import half_deviance
from samples import Sample, Table
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.preprocessing import OneHotEncoder
from workloads import Tuned, Variant, ten_folds

CAP = 150  # CPU seconds for a peer
MOST_RUNS = 10


def _family(workload: Tuned, y: np.ndarray) -> str:
    if workload.estimator == "SparseClassifier":
        return "binomial" if y.max() == 1 else "multinomial"
    return "cox" if workload.estimator == "SparseCox" else "gaussian"


def _mean_deviance(workload: Tuned, y: np.ndarray, eta: np.ndarray) -> float:
    return 2 * half_deviance(_family(workload, y), y, eta.reshape(len(y), -1))


def time_ours(workload: Tuned, variant: Variant) -> dict:
    """Return our seconds and memory, and our errors on the folds and on new rows."""
    sample = workload.sample(variant)
    model = workload.model(sample)
    fit = partial(model.fit, sample.X, sample.y)
    fit()  # which may compile
    peak = watch_memory()
    row = {"seconds": least_time(fit, MOST_RUNS)[0], "mb": peak()}
    if hasattr(model, "tuning_"):
        row["cv_error"] = model.tuning_["cv_error"].min()
        if sample.X_new is not None:
            predict = getattr(model, "decision_function", model.predict)
            row["new_error"] = _mean_deviance(workload, sample.y_new, predict(sample.X_new))
    return row


def _encoder(X: Table) -> Callable[[Table], Table]:
    """Return what makes a frame into a matrix, which is sparse if most of it is zero."""
    if not isinstance(X, pd.DataFrame):
        return lambda table: table
    factors = OneHotEncoder(), make_column_selector(dtype_exclude="number")
    return make_column_transformer(factors, remainder="passthrough").fit(X).transform


def _run_peer(
    workload: Tuned, sample: Sample, X: Table, cap: float
) -> tuple[peers.Run, np.ndarray]:
    family = _family(workload, sample.y)
    y = structured_to_unstructured(sample.y) if family == "cox" else sample.y
    groups = np.arange(X.shape[1]) if sample.groups is None else sample.groups
    with tempfile.TemporaryDirectory() as name:
        folder, penalty = Path(name), workload.options.get("penalty", "lasso")
        peers.write_problem(folder, X=X, y=y, groups=groups, folds=ten_folds(len(y)))
        with peers.running("peer_tuned", folder, workload.peer, family, penalty) as fit:
            runs = [fit(0, cap)]
            while len(runs) < MOST_RUNS and sum(run.seconds for run in runs) < min(
                ENOUGH_SECONDS, cap
            ):
                runs.append(fit(0, np.inf))
        return min(runs), np.array([np.nan]) if runs[0].stopped else np.fromfile(folder / "result")


def time_peer(workload: Tuned, variant: Variant, cap: float) -> dict:
    """Return the same of the peer. Making its matrix from a frame is not timed."""
    sample = workload.sample(variant)
    encode = _encoder(sample.X)
    run, (cv_error, *coef) = _run_peer(workload, sample, encode(sample.X), cap)
    row = {"peer": workload.peer, "peer_seconds": run.seconds, "stopped": run.stopped}
    row |= {"peer_mb": run.megabytes, "peer_cv_error": cv_error}
    if coef and sample.X_new is not None:
        X_new = encode(sample.X_new)
        fits = np.reshape(coef, (-1, X_new.shape[1] + 1)).T
        eta = fits[0] + X_new @ fits[1:]
        row["peer_new_error"] = _mean_deviance(workload, sample.y_new, eta)
    return row
