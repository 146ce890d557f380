"""The fusion study's estimates of bias and variance, and the orderings in its summary."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sparsefold.studies.fusion import run_fusion, summarize_fusion

CONVEX = ["lasso", "elastic net", "sparse group lasso", "OSCAR", "HORSES"]


def squared_bias(errors):
    return (errors.mean(axis=0) ** 2).sum() - errors.var(axis=0, ddof=1).sum() / len(errors)


def test_the_summary_matches_direct_estimates():
    results = run_fusion(n_replicates=4, designs=["D"], errors="raise")
    summary = summarize_fusion(results).set_index(["method", "measure"])
    assert set(results["method"]) == {*CONVEX, "best subset", "fusion"}
    errors = results.query("method == 'fusion'").filter(regex=r"^error_").to_numpy()
    left_out = [squared_bias(np.delete(errors, i, axis=0)) for i in range(4)]
    bias, variance = summary.loc["fusion", "squared_bias"], summary.loc["fusion", "variance"]
    assert bias["mean"] == pytest.approx(squared_bias(errors))
    assert bias["se"] == pytest.approx(np.sqrt(3 * np.var(left_out)))
    assert variance["mean"] == pytest.approx(errors.var(axis=0, ddof=1).sum())


def test_the_expected_orderings_hold_in_the_committed_summary():
    summary = pd.read_csv(Path(__file__).parents[2] / "nbs/studies/results/fusion.csv")
    assert (summary["n"] == 100).all() and not summary["failed"].any()
    means = summary.pivot(index="method", columns=["design", "measure"], values="mean")
    for design in "AB":
        error, variance = means[design]["model_error"], means[design]["variance"]
        assert error["fusion"] < error[["lasso", "OSCAR", "HORSES", "best subset"]].min()
        assert variance["fusion"] < variance["best subset"] / 5
    for measure in ("model_error", "squared_bias"):
        assert means["C"][measure]["fusion"] < means["C"][measure][CONVEX].min()
