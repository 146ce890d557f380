from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from kmodes.kmodes import KModes
from sklearn.metrics import adjusted_rand_score

import sparsefold as sf
from sparsefold.grouping.gibbs import PartitionChain
from sparsefold.support.fast_paths import thresholds


def mismatches(X, labels, weights):
    return sum(
        weight * (len(row) - np.unique(row, return_counts=True)[1].max())
        for group in np.unique(labels)
        for row, weight in zip(X[:, labels == group], weights, strict=True)
    )


def genotypes(seed, n=40):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(n, 4)).repeat(10, axis=1)
    return np.where(rng.random(X.shape) < 0.3, rng.integers(3, size=X.shape), X)


@pytest.mark.parametrize("density", [0.15, 0.5])
def test_kmodes_cost_is_no_worse_than_the_packages(density):
    ours = theirs = 0
    for seed in range(4):
        X = np.random.default_rng(seed).random((40, 80)) < density
        ours += sf.KModesGroups(n_groups=6).fit(X).cost_
        theirs += KModes(6, init="Huang", n_init=3, random_state=seed).fit(X.T).cost_
    assert ours <= theirs


def test_kmodes_spends_its_centres_on_the_best_of_many_rare_families():
    rng = np.random.default_rng(0)
    prototypes = (rng.random((400, 60)) < 0.1).repeat(10, axis=1)
    X = np.where(rng.random(prototypes.shape) < 0.7, prototypes, rng.random(prototypes.shape) < 0.1)
    savings = (2 * X.reshape(400, 60, 10).sum(axis=2) - 10).clip(min=0).sum(axis=0)
    best_savings = np.sort(savings)[-9:].sum()
    assert X.sum() - sf.KModesGroups(n_groups=10).fit(X).cost_ >= 0.98 * best_savings


def test_no_single_move_lowers_the_kmodes_cost():
    rng = np.random.default_rng(0)
    X, weights = rng.random((20, 24)) < 0.4, rng.random(20)
    fitted = sf.KModesGroups(n_groups=4, n_init=1).fit(X, sample_weight=weights)
    assert fitted.cost_ == pytest.approx(mismatches(X, fitted.labels_, weights))
    for j, group in product(range(24), range(4)):
        moved = np.where(np.arange(24) == j, group, fitted.labels_)
        assert mismatches(X, moved, weights) >= fitted.cost_ - 1e-9


def test_kmodes_fills_every_group_and_counts_every_column():
    for seed in range(30):
        X = np.random.default_rng(seed).random((8, 40)) < 0.15
        fitted = sf.KModesGroups(n_groups=9, n_init=1, random_state=seed).fit(X)
        assert fitted.n_groups_ == 9
        assert fitted.cost_ == mismatches(X, fitted.labels_, np.ones(8))


@pytest.mark.parametrize("n_groups", ["auto", 4])
def test_kmodes_recovers_groups_of_genotypes(n_groups):
    X = genotypes(0, n=300)
    fitted = sf.KModesGroups(n_groups=n_groups).fit(X - 1)
    assert adjusted_rand_score(np.arange(40) // 10, fitted.labels_) == 1
    assert fitted.cost_ == mismatches(X, fitted.labels_, np.ones(300))


def test_kmodes_weights_genotypes_as_repeated_rows():
    for seed in range(4):
        X, weights = genotypes(seed), np.random.default_rng(seed).integers(4, size=40)
        weighted = sf.KModesGroups(n_groups=7).fit(X, sample_weight=weights)
        repeated = sf.KModesGroups(n_groups=7).fit(X.repeat(weights, axis=0))
        assert np.array_equal(weighted.labels_, repeated.labels_)
        assert weighted.cost_ == repeated.cost_


def test_kmodes_refuses_measurements():
    X = pd.DataFrame({"bit": [0, 1] * 20, "height": np.linspace(1.5, 2, 40)})
    with pytest.raises(ValueError, match="'height'.*correlation"):
        sf.KModesGroups().fit(X)


def partitions(size, most):
    found = [(0,)]
    for _ in range(size - 1):
        found = [(*some, g) for some in found for g in range(min(max(some) + 2, most))]
    return found


def joint_probability(X, labels, concentration):
    """Seat the columns one at a time, multiplying the chances of each seat and each entry."""
    probability = 1.0
    for j, label in enumerate(labels):
        earlier = X[:, :j][:, np.array(labels[:j]) == label]
        one = (X.mean() + earlier.sum(axis=1)) / (1 + earlier.shape[1])
        probability *= (earlier.shape[1] or concentration) / (j + concentration)
        probability *= np.where(X[:, j], one, 1 - one).prod()
    return probability


SIX = np.array(
    [[1, 1, 1, 0, 0, 0], [1, 1, 0, 0, 0, 1], [0, 1, 1, 1, 0, 0], [0, 0, 0, 1, 1, 0]], np.uint8
)


@pytest.mark.parametrize(
    ("most", "cold", "copies"), [(6, 1.0, [1] * 6), (3, 1.5, [1, 2, 1, 1, 3, 1])]
)
@pytest.mark.parametrize("move", ["reassign", "regroup"])
def test_each_move_samples_the_exact_posterior(move, most, cold, copies):
    every, rng, draws = partitions(6, most), np.random.default_rng(0), 20_000
    X = SIX.repeat(copies, axis=1)
    exact = np.array([joint_probability(X, np.repeat(g, copies), 1.5) for g in every]) ** cold
    exact /= exact.sum()
    chain = PartitionChain(
        SIX.T.copy(), np.ones(4), np.array(copies), 1.5, most, np.zeros(6, np.int64)
    )
    start, visits = chain.log_joint(), Counter()
    for _ in range(draws):
        if move == "reassign":
            chain.reassign(rng, cold)
        else:
            chain.regroup(rng, 6, cold)
        visits[tuple(chain.labels.tolist())] += 1
    shares = dict.fromkeys(every, 0.0)
    for labels, count in visits.items():
        shares[tuple(pd.factorize(np.array(labels))[0])] += count / draws
    independent_error = np.sqrt(2 * exact / (np.pi * draws)).sum()
    assert np.abs(list(shares.values()) - exact).sum() < 2 * independent_error
    assert chain.gain == pytest.approx(chain.log_joint() - start, abs=1e-5)


@pytest.mark.parametrize("cap", [2, 6])
def test_bayesian_groups_find_the_exact_mode(cap):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = (rng.random((30, 3)) < 0.5).repeat(2, axis=1) ^ (rng.random((30, 6)) < 0.25)
        best = max(joint_probability(X, labels, 1) for labels in partitions(6, cap))
        assert sf.BayesianGroups(n_groups=cap).fit(X).log_posterior_ == pytest.approx(np.log(best))


def test_splits_escape_where_single_moves_are_stuck():
    rng = np.random.default_rng(0)
    X = (rng.random((1500, 2)) < 0.5).repeat(15, axis=1) ^ (rng.random((1500, 30)) < 0.3)
    columns, copies = X.T.astype(np.uint8, "C"), np.ones(30, int)
    chain = PartitionChain(columns, np.ones(1500), copies, 1.0, 30, np.zeros(30, int))
    for _ in range(20):
        chain.reassign(rng)
    assert len(set(chain.labels)) == 1
    for _ in range(20):
        chain.regroup(rng, 10)
        chain.reassign(rng)
    assert adjusted_rand_score(np.arange(30) // 15, chain.labels) == 1


def test_tables_change_no_step():
    grouper, name = sf.BayesianGroups(), "tabled_scores"
    rng = np.random.default_rng(0)
    X = (rng.random((70, 120)) < 0.3).repeat(5, axis=1) ^ (rng.random((70, 600)) < 0.15)
    X, weights = np.c_[X, X[:, ::9]], rng.integers(1, 4, size=70)
    with thresholds(**{name: np.inf}) as plain:
        expected = grouper.fit(X, sample_weight=weights).labels_
    with thresholds(**{name: 0}) as fast:
        assert np.array_equal(grouper.fit(X, sample_weight=weights).labels_, expected)
    assert name in fast - plain


def test_kept_scores_stay_true_over_many_batches():
    rng = np.random.default_rng(0)
    X = (rng.random((40, 60)) < 0.3).repeat(20, axis=1) ^ (rng.random((40, 1200)) < 0.2)
    copies, labels = rng.choice([1, 1, 1, 2], 1200), rng.integers(30, size=1200)
    chain = PartitionChain(X.T.astype(np.uint8, "C"), np.ones(40), copies, 1.0, 1200, labels)
    start = chain.log_joint()
    for power in 1, 1, 2, 10, 10, 10:
        chain.regroup(rng, 50, power)
        chain.reassign(rng, power)
    assert chain.gain == pytest.approx(chain.log_joint() - start, abs=1e-2)


@pytest.mark.parametrize("n_groups", ["auto", 300])
def test_many_small_groups_are_found_and_no_single_move_pays(n_groups):
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.repeat(np.arange(300), [200, 90, *rng.integers(2, 6, 298)]))
    X = rng.integers(3, size=(100, 300))[:, truth]
    X = np.where(rng.random(X.shape) < 0.2, rng.integers(3, size=X.shape), X)
    fitted = sf.KModesGroups(n_groups=n_groups).fit(X)
    assert adjusted_rand_score(truth, fitted.labels_) > 0.99
    levels = np.eye(3)[X]
    votes = np.einsum(
        "ijl,jg->gil", levels, np.eye(fitted.n_groups_)[fitted.labels_], optimize=True
    )
    for j in range(0, X.shape[1], 10):
        without = votes[fitted.labels_[j]] - levels[:, j]
        staying = (votes[fitted.labels_[j]].max(axis=1) - without.max(axis=1)).sum()
        joining = ((votes + levels[:, j]).max(axis=2) - votes.max(axis=2)).sum(axis=1)
        assert np.delete(joining, fitted.labels_[j]).max() <= staying


def test_single_precision_decides_no_link():
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(np.c_[np.ones(300), rng.normal(size=(300, 200))])[0][:, 1:]
    r = 0.7 + rng.choice([-1e-9, 1e-9], 100)
    X = np.c_[basis[:, :100], r * basis[:, :100] + np.sqrt(1 - r**2) * basis[:, 100:]]
    with thresholds(single_precision_gram=0) as taken:
        labels = sf.CorrelationGroups().fit(X).labels_
    assert "single_precision_gram" in taken
    assert np.array_equal(labels[:100] == labels[100:], r > 0.7)


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("kind", ["Hierarchical", "KModes", "Bayesian", "Correlation", "Adjacent"])
def test_every_grouper_takes_packed_calls_alone_and_in_a_model(kind, missing):
    rng, blocks = np.random.default_rng(0), np.arange(120) // 10
    X = rng.integers(3, size=(200, 12))[:, blocks]
    X = np.where(rng.random(X.shape) < 0.1, rng.integers(3, size=X.shape), X).astype(np.int8)
    X[missing & (rng.random(X.shape) < 0.02)] = -127
    grouper = getattr(sf, f"{kind}Groups")(missing="impute")
    model = sf.SparseRegressor(penalty="group_lasso", groups=grouper, alpha=0.1, missing="impute")
    with thresholds(two_bit_calls=0) as taken:
        assert grouper.fit(X).labels_.tolist() == blocks.tolist()
        model.fit(pd.DataFrame(X).assign(site=list("ab") * 100), rng.normal(size=200))
    assert "two_bit_calls" in taken
    assert model.grouper_.labels_.tolist() == blocks.tolist()
    assert grouper.fit(np.where(X < 0, np.nan, X)).labels_.tolist() == blocks.tolist()
