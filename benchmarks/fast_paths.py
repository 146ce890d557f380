"""CPU time, on one thread, with each fast path switched off, over the time with it on.

python benchmarks/fast_paths.py [FAST_PATH ...]
"""

import os
import sys
from functools import partial

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"))

import numpy as np  # noqa: E402 (BLAS reads its thread count on import)
from measure import least_time  # noqa: E402
from workloads import PATHS, TUNED, WORKLOADS, make  # noqa: E402

import sparsefold as sf  # noqa: E402
from sparsefold.support.fast_paths import thresholds  # noqa: E402

# For each fast path, a workload that it is meant for: its name, the penalty, and if it is tuned.
CASES = {
    "thin_product": ("tall logistic", "lasso", False),
    "counted_gram": ("binary 0.3", "group_lasso", False),
    "packed_design": ("binary 0.3", "lasso", False),
    "shared_rows": ("tall", "lasso", True),
    "downdated_gram": ("tall", "lasso", True),
    "sketch": ("wide", "lasso", False),
    "support_newton": ("wide", "lasso", False),
    "packed_groups": ("binary 0.1", "group_lasso", False),
    "single_precision_sweeps": ("wide logistic", "group_lasso", False),
    "working_set": ("wide", "lasso", False),
    "counted_check": ("binary 0.3", "lasso", False),
    "single_precision_gram": ("tall logistic", "lasso", False),
    "joint_steps": ("tall logistic", "lasso", False),
    "subset_working_set": ("wide", "best_subset", False),
    "checkpoints": ("wide", "lasso", True),
}
# For these, an estimator as users call it.
ESTIMATORS = {
    "two_bit_calls": "genotypes",
    "factor_codes": "tall frame",
    "compiled_newton": "small frame, logistic",
    "tabled_scores": "Bayesian groups",
    "rank_working_set": "OSCAR",
    "early_stop": "1000 x 900",
}


def make_fit(name: str, penalty: str, tuned: bool) -> partial:
    workload = WORKLOADS[name]
    X, y, groups = make(workload)
    if penalty == "best_subset":
        return partial(sf.BestSubsetRegressor(max_features=10).fit, X[:, :5000], y)
    options = {"penalty": penalty, "groups": None if penalty == "lasso" else groups}
    if tuned:
        return partial(sf.SparseRegressor(**options).fit, X, y)
    options |= {"family": workload.family, "alpha_min_ratio": workload.min_ratio}
    return partial(sf.fit_path, X, y, **options)


if __name__ == "__main__":
    for fast_path in sys.argv[1:] or CASES | ESTIMATORS:
        case = (CASES | ESTIMATORS)[fast_path]
        fit = make_fit(*case) if fast_path in CASES else (PATHS | TUNED)[case].prepare()
        on = off = np.inf
        for _ in range(3):
            with thresholds() as route:
                on = min(on, least_time(fit, 1)[0])
            with thresholds(**{fast_path: np.inf}):
                off = min(off, least_time(fit, 1)[0])
        taken = "" if fast_path in route else " (not taken)"
        print(f"{fast_path}, {case}: {off:.3f} s / {on:.3f} s = {off / on:.2f}{taken}")
