"""Measure start-up, threads, memory and growth with size, without peers.

python benchmarks/scale.py scale       start-up, threads, and paths on large matrices
python benchmarks/scale.py growth      every model and tool, with ten times the rows or columns
python benchmarks/scale.py genome      a .bed file of 1 GB

Each case runs in a new process. Only what a table lacks is measured, unless `--only` names it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import genome
import growth
import numpy as np
from measure import least_time, watch_memory
from results import RESULTS, Results
from scipy import sparse

import sparsefold as sf

FIRST_FIT = """
import numpy as np, sparsefold as sf
rng = np.random.default_rng(0)
X = rng.random((165, 1107)) < 0.2
y = X[:, :4].sum(axis=1) + rng.normal(size=165)
sf.SparseRegressor(penalty="composite_mcp", groups=sf.HierarchicalGroups()).fit(X, y)
"""
CASES = {
    "tall": ("dense", 20_000, 500),
    "tall, ten times the rows": ("dense", 200_000, 500),
    "wide": ("dense", 500, 20_000),
    "wide, ten times the columns": ("dense", 500, 200_000),
    "sparse": ("sparse", 100_000, 100_000),
    "sparse, ten times the columns": ("sparse", 100_000, 1_000_000),
    "bool": ("bool", 50_000, 100_000),
}


def _problem(kind: str, n: int, p: int) -> tuple:
    rng = np.random.default_rng(0)
    if kind == "sparse":
        X = sparse.random_array((n, p), density=10 / n, format="csc", rng=rng)
        size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    else:
        X = np.empty((n, p), float if kind == "dense" else bool, order="F")
        size, shared = X.nbytes, rng.standard_normal((n, 1))
        for start in range(0, p, 100):
            if kind == "dense":
                X[:, start : start + 100] = rng.standard_normal((100, n)).T + shared
            else:
                X[:, start : start + 100] = (
                    np.frombuffer(rng.bytes(100 * n), np.uint8).reshape(100, n).T < 26
                )
    signal = X[:, :100] @ rng.standard_normal(100)
    return X, signal / signal.std() + rng.normal(0, 3**-0.5, n), size / 1e6


def measure_path(case: str) -> list[dict]:
    """Return the time and the peak extra memory of a lasso and a group lasso path."""
    X, y, size = _problem(*CASES[case])
    ratio, rows = 0.001 if X.shape[0] > X.shape[1] else 0.05, []
    for penalty, groups in ("lasso", None), ("group_lasso", np.arange(X.shape[1]) // 10):
        few = {"groups": None if groups is None else groups[:1000], "alpha_min_ratio": 0.5}
        sf.fit_path(X[:2000, :1000], y[:2000], penalty=penalty, **few)  # loads the kernels
        options = {"penalty": penalty, "groups": groups, "alpha_min_ratio": ratio}
        peak = watch_memory()
        seconds, _ = least_time(partial(sf.fit_path, X, y, **options))
        memory = {"input_mb": size, "extra_mb": peak()}
        rows.append({"case": case, "penalty": penalty, "seconds": seconds, **memory})
    return rows


def measure_threads() -> list[dict]:
    """Return the wall time of ten-fold tuning on the wide problem, on one thread and on two."""
    (X, y, _), rows = _problem(*CASES["wide"]), []
    for n_jobs, case in (1, "tuning on one thread"), (2, "tuning on two threads"):
        times = []
        for _ in range(3):
            start = time.perf_counter()
            sf.SparseRegressor(n_jobs=n_jobs, alpha_min_ratio=0.05).fit(X, y)
            times.append(time.perf_counter() - start)
        rows.append({"case": case, "penalty": "lasso", "seconds": min(times)})
    return rows


def measure_start() -> list[dict]:
    """Return the wall time of a new process that imports, groups and tunes; cold, then warm."""
    times = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(4):
            start = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
            subprocess.run([sys.executable, "-c", FIRST_FIT], env=environment, check=True)
            times.append(time.perf_counter() - start)
    found = {"first start ever": times[0], "later starts": min(times[1:])}
    return [{"case": case, "penalty": "composite_mcp", "seconds": found[case]} for case in found]


TABLES = {
    "scale": {
        "later starts": measure_start,
        "tuning on two threads": measure_threads,
        **{case: partial(measure_path, case) for case in CASES},
    },
    "growth": {name: partial(growth.measure, name) for name in growth.CALLS},
    "genome": {step: partial(genome.measure, step) for step in genome.STEPS},
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--only", nargs="+", metavar="CASE")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    given = parser.parse_args()
    cases = TABLES[given.table]
    if given.child:
        print(json.dumps(cases[given.child]()))
        return
    if set(given.only or ()) - set(cases):
        parser.error(f"--only takes these cases: {list(cases)}")
    key = ["case", "penalty"] if given.table == "scale" else ["case"]
    results = Results(RESULTS / f"{given.table}.csv", key)
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for name in given.only or [name for name in cases if not results.find(case=name)]:
        command = sys.executable, __file__, given.table, "--child", name
        for row in json.loads(subprocess.check_output(command, env=one_thread)):
            print(row, flush=True)
            results.put(**row)


if __name__ == "__main__":
    main()
