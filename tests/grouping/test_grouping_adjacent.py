"""Runs of neighbouring columns, against their definition and on planted blocks."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from bed_reader import to_bed
from scipy import sparse
from scipy.special import ndtri
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsefold import AdjacentGroups, SparseRegressor, read_plink


def chain(blocks, n, seed=0, rho=0.9):
    X = np.random.default_rng(seed).normal(size=(n, len(blocks)))
    for j in np.flatnonzero(blocks[1:] == blocks[:-1]) + 1:
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return X


def genotypes(blocks, n):
    cuts = ndtri(np.random.default_rng(2).uniform(0.05, 0.5, len(blocks)))
    return sum(chain(blocks, n, seed) < cuts for seed in (0, 1)).astype(np.int8)


@pytest.mark.parametrize("window", [1, 2, 7, 500])
@pytest.mark.parametrize("seed", range(3))
def test_runs_end_exactly_where_no_link_crosses(window, seed):
    rng = np.random.default_rng(seed)
    X, weights = chain(np.sort(rng.integers(20, size=61)), 40, seed, -0.6), rng.random(40)
    chromosomes = np.repeat(["2", "X", "2"], [17, 1, 43])
    covariance = np.cov(X.T, aweights=weights)
    r = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    ends = np.ones(60, bool)
    for j, k in combinations(range(61), 2):
        if k - j <= window and abs(r[j, k]) >= 0.58 and len(set(chromosomes[j : k + 1])) == 1:
            ends[j:k] = False
    grouper = AdjacentGroups(threshold=0.58, window=window, chromosomes=chromosomes, max_size=None)
    assert grouper.fit(X, sample_weight=weights).labels_.tolist() == [0, *ends.cumsum()]


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, pd.DataFrame])
def test_defaults_recover_blocks_of_genotypes_however_they_are_stored(form):
    blocks = np.repeat(np.arange(120), np.random.default_rng(0).integers(3, 30, 120))
    X = genotypes(blocks, 400)
    labels = AdjacentGroups().fit(form(X)).labels_
    assert adjusted_rand_score(blocks, labels) > 0.9
    assert labels.tolist() == AdjacentGroups().fit(2.0 - X).labels_.tolist()


def test_no_link_is_lost_between_pieces():
    blocks = np.arange(30_000) // 7
    assert AdjacentGroups(threshold=0.8).fit(chain(blocks, 60, rho=0.99)).n_groups_ == 4286


@pytest.mark.parametrize("n", [15, 40, 150, 1000])
def test_chance_alone_seldom_joins_columns(n):
    X = np.random.default_rng(0).normal(size=(n, 3000))
    assert AdjacentGroups().fit(X).n_groups_ > 0.93 * 3000


def test_a_chain_breaks_at_its_weakest_points():
    blocks = np.arange(300) // 30
    X = chain(blocks, 500)
    X[:, 30::30] += X[:, 29:-1:30]
    assert AdjacentGroups(max_size=None).fit(X).n_groups_ == 1
    assert adjusted_rand_score(blocks, AdjacentGroups().fit(X).labels_) > 0.9
    assert np.bincount(AdjacentGroups().fit(chain(np.zeros(999), 200)).labels_).max() <= 50


def test_constants_and_rows_without_weight_change_nothing():
    X = chain(np.arange(9) // 3, 200)
    padded = np.insert(X, [0, 1, 1, 3, 9], 5.0, axis=1)
    labels = AdjacentGroups(window=1).fit(padded).labels_
    assert labels.tolist() == [0, 1, 1, 1, 1, 1, 2, 3, 3, 3, 4, 4, 4, 5]
    assert AdjacentGroups().fit(np.ones((5, 2))).labels_.tolist() == [0, 1]
    X, counts = chain(np.zeros(200), 30, rho=0.5), np.arange(30) % 4
    weighted = AdjacentGroups().fit(X, sample_weight=counts)
    assert (weighted.labels_ == AdjacentGroups().fit(X.repeat(counts, axis=0)).labels_).all()


def test_chromosomes_skip_a_models_covariates_and_match_by_name():
    X = pd.DataFrame(chain(np.zeros(6), 200), columns=["age", *"abcde"])
    by_name = pd.Series([2, 2, 2, 1, 1, 0], index=[*"edcba", "age"])
    for chromosomes in by_name, [0, 1, 1, 2, 2, 2]:
        grouper = AdjacentGroups(chromosomes=chromosomes)
        model = SparseRegressor(penalty="group_lasso", groups=grouper, penalty_factor={"age": 0})
        assert model.fit(X, X["a"]).groups_.tolist() == ["age", 0, 0, 1, 1, 1]


def test_chromosomes_come_from_the_bim_file(tmp_path):
    calls = genotypes(np.zeros(1), 50).repeat(6, axis=1)
    to_bed(tmp_path / "a.bed", calls, properties={"chromosome": list("111122")})
    labels = AdjacentGroups().fit(read_plink(tmp_path / "a.bed")).labels_
    assert labels.tolist() == [0, 0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    "options",
    [{"threshold": 2}, {"threshold": "high"}, {"window": 0}, {"max_size": 0}, {"chromosomes": [1]}],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        AdjacentGroups(**options).fit(np.eye(3))


@parametrize_with_checks([AdjacentGroups()])
def test_adjacent_groups_pass_scikit_learns_checks(estimator, check):
    check(estimator)
