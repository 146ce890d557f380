"""Paths against those of R's grpreg and glmnet, stored by reference/make_reference.R."""

from pathlib import Path

import pandas as pd
import pytest

import sparsefold as sf
from oracles import assert_close, groups_for

FOLDER = Path(__file__).parent / "reference"
DATA = pd.read_csv(FOLDER / "data.csv")
PATHS = pd.read_csv(FOLDER / "paths.csv").groupby(
    ["peer", "penalty", "family", "l1_ratio", "weighted"]
)
GROUPS = [1, 1, 1, 2, 2, 3, 4, 4, 4, 4]


@pytest.mark.parametrize("case", PATHS.groups, ids=lambda case: "-".join(map(str, case)))
def test_the_path_matches_the_peers(case):
    _, penalty, family, l1_ratio, weighted = case
    theirs, X = PATHS.get_group(case), DATA.filter(like="x")
    (unit,) = theirs["unit"].unique()
    options = {"penalty": penalty, "family": family, "groups": groups_for(penalty, GROUPS)}
    if weighted:
        options |= {"sample_weight": DATA["weight"], "offset": DATA["offset"] / unit}
    ours = sf.fit_path(
        X,
        DATA[family] / unit,
        alphas=12,
        alpha_min_ratio=0.01,
        l1_ratio=l1_ratio,
        tol=1e-9,
        **options,
    )
    reached = len(theirs)  # glmnet ends a path whose deviance has settled
    assert reached >= 10
    assert ours.alphas[:reached] == pytest.approx(theirs["alpha"], rel=1e-6)
    assert_close(ours.coefs[:reached], theirs[X.columns].to_numpy(), 1e-5)
    assert_close(ours.intercepts[:reached], theirs["intercept"].to_numpy(), 1e-5)
