"""The child process of test_interrupts.py: repeats each job that it is told to, until Ctrl-C."""

import gc
import signal
import sys
import tempfile
import threading
import traceback
from functools import partial

import numpy as np

import sparsefold as sf

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 120)) + rng.normal(size=(400, 1))
y = X[:, :8].sum(axis=1) + 3 * rng.normal(size=400)
BITS = rng.random((400, 1500)) < 0.2
OUTCOMES = X[:, :3] + rng.normal(size=(400, 3)) > 0
GROUPS = np.arange(120) // 4


def study(n_jobs):
    def replicate(rng):
        return {"size": np.count_nonzero(sf.BestSubsetRegressor(cv=2).fit(X[:, :30], y).coef_)}

    with tempfile.TemporaryDirectory() as folder:
        try:
            sf.studies.run_study(replicate, n_replicates=4, n_jobs=n_jobs, folder=folder)
        finally:
            if sf.studies.store.Store(folder).manifest:
                assert sf.studies.load_study(folder)["failure"].isna().all()


def fit(name, *data, **options):
    return lambda: getattr(sf, name)(**options).fit(*data)


JOBS = {
    "path": lambda: sf.fit_path(X, y > 0, family="binomial", penalty="group_mcp", groups=GROUPS),
    "regressor": fit("SparseRegressor", X[:, :40], y, penalty="oscar", cv=3),
    "classifier on threads": fit("SparseClassifier", X, y > 0, n_jobs=2),
    "visa": fit("VisaRegressor", X[:, :40], y, cv=3),
    "fusion": fit("FusionGroupRegressor", X[:, :12], y, cv=2),
    "best subset": fit("BestSubsetRegressor", X[:, :40], y, cv=2),
    "best subset on threads": fit("BestSubsetRegressor", X[:, :40], y, cv=4, n_jobs=2),
    "varying regressor": fit("VaryingCoefficientRegressor", X[:, :8], y, index=0),
    "varying classifier": fit("VaryingCoefficientClassifier", X[:, :5], y > 0, index=0),
    "bernoulli": fit("MultivariateBernoulliClassifier", X[:, :6], OUTCOMES),
    "hierarchical": fit("HierarchicalGroups", BITS),
    "k-modes": fit("KModesGroups", BITS[:, :300]),
    "bayesian": fit("BayesianGroups", BITS[:, :100]),
    "correlation": fit("CorrelationGroups", BITS),
    "stability": lambda: sf.StabilitySelection(sf.SparseRegressor(), n_jobs=2).fit(X, y),
    "credible sets": fit("CredibleSets", X, y),
    "credible sets on threads": fit("CredibleSets", X, y > 0, n_jobs=2),
    "compare": lambda: sf.compare({"lasso": sf.SparseRegressor(cv=3)}, X, y, cv=3),
    "study": partial(study, n_jobs=1),
    "study on processes": partial(study, n_jobs=2),
}


def threads_at_work():
    """Count the other threads that are running code of the package."""
    stacks = sys._current_frames()
    del stacks[threading.get_ident()]
    package = sf.__path__[0]
    return sum(
        any(frame.f_code.co_filename.startswith(package) for frame, _ in traceback.walk_stack(top))
        for top in stacks.values()
    )


def serve():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    compiled = set()
    for name in map(str.strip, sys.stdin):
        if name not in compiled:
            JOBS[name]()
            compiled.add(name)
            gc.collect()  # the compiler's garbage has finalizers, where Python drops an interrupt
        try:
            print("running", flush=True)
            while True:
                JOBS[name]()
        except BaseException as error:
            print(type(error).__name__, threads_at_work(), flush=True)
