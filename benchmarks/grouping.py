"""Time the groupers, beside SciPy and the kmodes package. Each variant takes minutes."""

import argparse
import time
import tracemalloc

import numpy as np
from kmodes.kmodes import KModes
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits
from workloads import VARIANTS, Workload, make

import sparsefold as sf


def timed(function, *arguments, runs=3):
    """Return the least CPU time of `runs` calls, and the last result."""
    least = np.inf
    for _ in range(runs):
        start = time.process_time()
        result = function(*arguments)
        least = min(least, time.process_time() - start)
    return least, result


def against_peers(variant):
    X = make(Workload(2000, 3000, {}, density=0.1), VARIANTS[variant])[0].astype(bool)
    columns = np.ascontiguousarray(X.T)
    print(f"{variant}: {len(X)} x {len(columns)}, density 0.1")
    peer, _ = timed(lambda: linkage(pdist(columns, "jaccard"), "complete"), runs=1)
    for n_groups in (30, "auto"):
        ours, _ = timed(sf.HierarchicalGroups(n_groups=n_groups).fit, X)
        print(f"  linkage, {n_groups} groups: {ours:.3f} s; SciPy {peer:.1f} s; {peer / ours:.0f}x")
    peer, theirs = timed(KModes(30, random_state=0).fit, columns.astype(np.uint8), runs=1)
    ours, fitted = timed(sf.KModesGroups(n_groups=30).fit, X)
    print(f"  k-modes: {ours:.3f} s; kmodes {peer:.1f} s; {peer / ours:.0f}x")
    print(f"  k-modes cost: {fitted.cost_:.0f}; kmodes {theirs.cost_:.0f}")


def everyday_sizes():
    permeability, _ = sf.datasets.load_permeability()
    simulated = sf.datasets.make_binary_covariates("clustered", random_state=0)[0][:80]
    for kind in (sf.HierarchicalGroups, sf.KModesGroups, sf.BayesianGroups):
        real, _ = timed(kind().fit, permeability)
        small, _ = timed(kind(n_groups=10).fit, simulated)
        print(f"{kind.__name__}: permeability {1e3 * real:.0f} ms; 80 x 200 {1e3 * small:.1f} ms")


def wide_correlations():
    X = np.random.default_rng(0).standard_normal((200, 20_000))
    sf.CorrelationGroups().fit(X[:, :10])
    tracemalloc.start()
    seconds, _ = timed(sf.CorrelationGroups().fit, X, runs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"CorrelationGroups, 200 x 20000: {seconds:.1f} s; {peak / 1e6:.0f} MB beyond X")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["base"])
    variants = parser.parse_args().variants
    with threadpool_limits(1):
        everyday_sizes()
        wide_correlations()
        for variant in variants:
            against_peers(variant)
