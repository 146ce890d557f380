"""The groupers' defaults on each kind of data, beside covariates, and at their limits."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import sparsefold as sf
from sparsefold.grouping.trees import LINKAGES, build_tree, cut_tree, silhouettes

GROUPERS = [sf.HierarchicalGroups(), sf.KModesGroups(), sf.BayesianGroups(), sf.CorrelationGroups()]
BLOCKS = np.arange(30) // 6


def latent(n=300, noise=0.3):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 5))[:, BLOCKS] + noise * rng.normal(size=(n, 30))


def genotypes():
    return np.digitize(latent(), [-0.5, 0.7])


KINDS = {
    "numbers": (lambda: latent() * np.geomspace(1e-3, 1e3, 30), "correlation"),
    "counts": (lambda: np.random.default_rng(1).poisson(np.exp(2 + latent())), "correlation"),
    "genotypes": (genotypes, "correlation"),
    "sparse genotypes": (lambda: sparse.csr_array(genotypes()), "correlation"),
    "markers": (lambda: (latent() > 0.5) ^ (np.arange(30) % 2 == 0), "correlation"),
    "fingerprints": (lambda: latent() > 1.2, "jaccard"),
    "sparse fingerprints": (lambda: sparse.csr_array(latent() > 1.2), "jaccard"),
}


@pytest.mark.parametrize("make, metric", KINDS.values(), ids=KINDS)
def test_the_default_metric_suits_the_data(make, metric):
    fitted = sf.HierarchicalGroups().fit(make())
    assert fitted.metric_ == metric
    assert fitted.labels_.tolist() == BLOCKS.tolist()


@pytest.mark.parametrize("grouper", [GROUPERS[0], sf.CorrelationGroups(max_chain=2)], ids=repr)
def test_recoding_common_markers_changes_nothing_even_where_distances_tie(grouper):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X = (rng.random((14, 10)) < 0.35).repeat(8, axis=1) ^ (rng.random((14, 80)) < 0.1)
        recoded = clone(grouper).fit(X ^ (rng.random(80) < 0.5))
        assert recoded.labels_.tolist() == clone(grouper).fit(X).labels_.tolist()


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, pd.DataFrame])
@pytest.mark.parametrize("grouper", GROUPERS, ids=repr)
@pytest.mark.parametrize("kind", [sf.SparseRegressor, sf.VaryingCoefficientRegressor])
def test_covariates_are_never_clustered(kind, grouper, form):
    bits, rng = latent() > 1.2, np.random.default_rng(0)
    X = np.c_[bits[:, 0], rng.normal(size=300), bits, rng.random(300)]
    options = {"penalty": "group_lasso", "offset_column": 32}
    if kind is sf.VaryingCoefficientRegressor:
        options = {"index": 32, "alpha_varying": 1, "n_basis": 4}
    model = kind(groups=grouper, penalty_factor={0: 0, 1: np.inf}, alpha=0.1, **options)
    labels = model.fit(form(X), rng.normal(size=300)).groups_.tolist()
    assert labels[2:] == clone(grouper).fit(bits).labels_.tolist()
    assert labels.count(labels[0]) == labels.count(labels[1]) == 1
    if kind is sf.SparseRegressor:
        assert model.grouper_.column_names_.tolist() == model.coef_names_[2:].tolist()


@pytest.mark.parametrize("grouper", GROUPERS[1:3], ids=repr)
def test_text_categories_are_clustered_as_their_codes_are(grouper):
    codes = genotypes() if isinstance(grouper, sf.KModesGroups) else 1 * (latent() > 0)
    calls = np.array(["AA", "AB", "BB"])[codes]
    frame = pd.DataFrame(calls).add_prefix("snp").assign(sex=["m", "f"] * 150, age=latent()[:, 0])
    for X in calls, calls.astype(object), frame, frame.astype({"snp0": "category"}):
        assert clone(grouper).fit(X).labels_[:30].tolist() == BLOCKS.tolist()
    assert clone(grouper).fit(frame).labels_[30:].tolist() == [5, 6]
    model = sf.SparseRegressor(penalty="group_lasso", groups=grouper, alpha=0.1)
    model.set_params(penalty_factor={"snp29": 0}).fit(frame, codes[:, 0])
    groups = pd.Series(model.groups_, [name.split("=")[0] for name in model.coef_names_])
    by_input = groups.groupby(level=0, sort=False).first().tolist()
    assert by_input == [*BLOCKS[:29], "snp29", "sex", "age"]


@pytest.mark.parametrize("positive", [False, True])
def test_long_chains_are_split_by_average_linkage_and_the_rest_are_kept(positive):
    rng = np.random.default_rng(0)
    chain = rng.normal(size=(150, 300))
    for j in range(1, 300):
        chain[:, j] = 0.93 * chain[:, j - 1] + 0.37 * chain[:, j]
    alike = rng.normal(size=(150, 1)) + 0.3 * rng.normal(size=(150, 60))
    X = np.c_[chain, alike, rng.permutation(chain[:, :30])]
    plain = sf.CorrelationGroups(positive=positive, max_chain=None).fit(X).labels_
    assert np.bincount(plain).tolist() == [300, 60, 30]
    labels = sf.CorrelationGroups(positive=positive).fit(X).labels_
    r = np.corrcoef(chain.T)
    tree = hierarchy.linkage(squareform(1 - (r if positive else abs(r)), checks=False), "average")
    assert adjusted_rand_score(labels[:300], hierarchy.fcluster(tree, 0.3, "distance")) == 1
    assert np.bincount(labels)[-2:].tolist() == [60, 30] and np.bincount(labels[:300]).max() < 30


@pytest.mark.parametrize(
    "grouper, values, message",
    [
        (sf.KModesGroups(n_groups=3), np.arange(60_000) / 7, "limit.*HierarchicalGroups"),
        (sf.KModesGroups(n_groups=3), np.arange(60_000) % 2 + 1, "limit.*fewer rows"),
        (sf.KModesGroups(n_groups=3), np.ones(60_000), "limit.*fewer rows"),
        (sf.BayesianGroups(), np.ones(60_000), "limit.*fewer rows"),
        (sf.BayesianGroups(), np.full(60_000, 2), "'x0' holds 2"),
        (sf.HierarchicalGroups(), np.ones(60_000), "limit.*fewer rows"),
        (sf.HierarchicalGroups(), np.full(60_000, 2), "limit.*CorrelationGroups"),
    ],
)
def test_a_huge_sparse_matrix_is_refused_before_it_is_made_dense(grouper, values, message):
    at = np.arange(60_000)
    X = sparse.csc_array((values, (at * 5, at)), shape=(400_000, 60_000))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            grouper.fit(X)
        assert tracemalloc.get_traced_memory()[1] < 2e8
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("linkage", LINKAGES)
def test_any_distances_give_a_tree(linkage):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        distances = rng.choice([np.nan, -np.nan, np.inf, -np.inf, -1, -0.0, 0.5, 1e308], (12, 12))
        tree = build_tree(distances, np.ones(12, int), linkage)
        assert sorted(tree[:, :2].ravel()) == list(range(22))
        assert len(set(cut_tree(tree, 4))) == len(silhouettes(distances, tree, 5)) == 4


@pytest.mark.parametrize("grouper", GROUPERS, ids=repr)
@pytest.mark.parametrize("weights", [[1e305, 1], [1e-300, 1], [1e-300, 1e300]], ids=str)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_extreme_weights_give_a_partition(grouper, weights):
    fitted = clone(grouper).fit(latent(n=200) > 1, sample_weight=np.resize(weights, 200))
    assert adjusted_rand_score(fitted.labels_, BLOCKS) > 0.5
