import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist, squareform
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsefold as sf
from sparsefold.grouping.columns import check_columns
from sparsefold.grouping.distances import distance_matrix
from sparsefold.grouping.trees import build_tree

BINARY = [sf.HierarchicalGroups(metric="jaccard"), sf.KModesGroups(), sf.BayesianGroups()]
COUNTED = [clone(grouper).set_params(n_groups=4) for grouper in BINARY]
NUMERIC = [
    sf.HierarchicalGroups(metric="correlation"),
    sf.CorrelationGroups(threshold=0.5),
    sf.CorrelationGroups(threshold=0.5, max_chain=3),
]
DEFAULT = sf.HierarchicalGroups()
AVERAGE = sf.HierarchicalGroups(n_groups=7, linkage="average", metric="hamming")


def each(groupers):
    return pytest.mark.parametrize("grouper", groupers, ids=repr)


every_grouper = each([*BINARY, *COUNTED, *NUMERIC, AVERAGE, DEFAULT])


def labels(grouper, X, **options):
    return clone(grouper).fit(X, **options).labels_


def column_distances(X, metric, sample_weight=None):
    return distance_matrix(check_columns(X, sample_weight), np.arange(X.shape[1]), metric)


def same_partition(first, second):
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def fingerprints(seed, n=24):
    """Few rows, so that distances tie, with copies, a complement and constants."""
    rng = np.random.default_rng(seed)
    X = (rng.random((n, 8)) < 0.3).repeat(5, axis=1) ^ (rng.random((n, 40)) < 0.15)
    return np.c_[X, X[:, :3], ~X[:, 7], np.zeros(n, bool), np.ones(n, bool)]


@pytest.mark.parametrize("metric", ["jaccard", "hamming", "rogerstanimoto"])
@pytest.mark.parametrize("n", [1, 64, 131])
def test_binary_distances_equal_scipys(metric, n):
    rng = np.random.default_rng(n)
    X = rng.random((n, 270)) < rng.choice([0, 0.05, 0.5, 1], 270)
    assert np.array_equal(column_distances(X, metric=metric), squareform(pdist(X.T, metric)))
    weights = rng.random(n)
    weighted = column_distances(X, metric=metric, sample_weight=weights)
    np.testing.assert_allclose(weighted, squareform(pdist(X.T, metric, w=weights)), atol=1e-10)


def test_correlation_distance_ignores_sign_and_units():
    X = np.random.default_rng(0).standard_normal((30, 520))
    expected = 1 - np.abs(np.corrcoef(X.T))
    found = column_distances(np.c_[-1e-8 * X, np.ones(30)], metric="correlation")
    np.testing.assert_allclose(found[:-1, :-1], expected, atol=1e-11)
    assert (found == found.T).all()
    assert found[-1].tolist() == [1] * 520 + [0]


@pytest.mark.parametrize("linkage", ["single", "complete", "average"])
def test_cuts_match_scipys_with_copies(linkage):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((12, 40))[:, rng.integers(40, size=70)]
    tree = hierarchy.linkage(squareform(1 - np.abs(np.corrcoef(X.T)), checks=False), linkage)
    grouper = sf.HierarchicalGroups(metric="correlation", linkage=linkage)
    for count in (1, 2, 9, 20):
        found = labels(clone(grouper).set_params(n_groups=count), X)
        assert same_partition(found, hierarchy.fcluster(tree, count, "maxclust"))
    for threshold in (0.3, 0.6):
        found = labels(grouper.set_params(threshold=threshold), X)
        assert same_partition(found, hierarchy.fcluster(tree, threshold, "distance"))


@pytest.mark.parametrize(
    ("linkage", "between"), [("single", np.min), ("complete", np.max), ("average", np.mean)]
)
def test_heights_are_right_when_distances_tie(linkage, between):
    for seed in range(20):
        distances = column_distances(fingerprints(seed, n=7), metric="hamming")
        tree = build_tree(distances, np.ones(len(distances), int), linkage)
        members = [[j] for j in range(len(distances))]
        for left, right, height, size in tree:
            first, second = members[int(left)], members[int(right)]
            members.append(first + second)
            assert height == pytest.approx(between(distances[np.ix_(first, second)]))
            assert size == len(members[-1])


def test_auto_takes_the_best_silhouette():
    X = fingerprints(0, n=60)[:, :40]
    fitted = sf.HierarchicalGroups().fit(X)
    distances = column_distances(X, metric=fitted.metric_)
    for count, score in fitted.silhouettes_.items():
        cut = labels(sf.HierarchicalGroups(n_groups=count), X)
        assert score == pytest.approx(silhouette_score(distances, cut, metric="precomputed"))
    assert fitted.n_groups_ == fitted.silhouettes_.idxmax()


@each([*BINARY, DEFAULT])
def test_defaults_recover_planted_clusters(grouper):
    for seed in range(10):
        X, _, truth = sf.datasets.make_binary_covariates("clustered", random_state=seed)
        assert adjusted_rand_score(truth.groups, labels(grouper, X[:80])) >= 0.9


@pytest.mark.parametrize("penalty", ["composite_mcp", "group_lasso"])
def test_default_groups_predict_permeability_as_well_as_the_lasso(penalty):
    X, y = sf.datasets.load_permeability()
    lasso = sf.SparseRegressor().fit(X, y).tuning_.sort_values("cv_error").iloc[0]
    grouped = sf.SparseRegressor(penalty=penalty, groups=sf.HierarchicalGroups()).fit(X, y)
    assert grouped.tuning_["cv_error"].min() <= lasso["cv_error"] + lasso["cv_se"]


@each([*BINARY, *NUMERIC])
def test_exact_copies_of_unrelated_columns_are_the_groups(grouper):
    X = (np.random.default_rng(0).random((200, 6)) < 0.5).repeat(4, axis=1)
    assert labels(grouper, X).tolist() == np.arange(6).repeat(4).tolist()


@every_grouper
def test_order_of_columns_and_rows_does_not_matter(grouper):
    for seed in range(8):
        X, rng = fingerprints(seed), np.random.default_rng(seed)
        order, expected = rng.permutation(X.shape[1]), labels(grouper, X)
        assert same_partition(labels(grouper, X[:, order]), expected[order])
        assert same_partition(labels(grouper, rng.permutation(X)), expected)


@every_grouper
def test_weights_act_as_repeated_rows(grouper):
    for seed in range(8):
        X = fingerprints(seed)
        weights = np.random.default_rng(seed).integers(6, size=len(X)) if seed else [3] * len(X)
        weighted = clone(grouper).fit(X, sample_weight=weights)
        repeated = clone(grouper).fit(X.repeat(weights, axis=0))
        assert np.array_equal(weighted.labels_, repeated.labels_)
        for name in {"cost_", "log_posterior_"} & vars(weighted).keys():
            assert getattr(weighted, name) == pytest.approx(getattr(repeated, name))


@every_grouper
def test_a_row_without_weight_may_hold_any_number(grouper):
    X = fingerprints(0)
    padded = np.r_[X, np.full((1, X.shape[1]), 7.5)]
    found = labels(grouper, padded, sample_weight=[1] * len(X) + [0])
    assert np.array_equal(found, labels(grouper, X))


@every_grouper
def test_every_kind_of_input_gives_the_same_groups(grouper):
    polars = pytest.importorskip("polars")
    X = fingerprints(1)
    read_only = X.astype(np.float32).repeat(2, axis=1)[:, ::2]
    read_only.flags.writeable = False
    kinds = [X.astype(float, order="F"), X.astype(np.int8), X.tolist(), read_only]
    for given in [*kinds, sparse.csr_matrix(X), pd.DataFrame(X), polars.DataFrame(X)]:
        assert np.array_equal(labels(grouper, given), labels(grouper, X))


@every_grouper
def test_copies_stay_together_and_constants_change_nothing(grouper):
    X = fingerprints(2)
    found = labels(grouper, X)
    assert np.array_equal(found[:3], found[40:43])
    assert np.array_equal(found[:-2], labels(grouper, X[:, :-2]))


@each(COUNTED)
def test_constants_do_not_exceed_a_stated_count(grouper):
    assert clone(grouper).fit(fingerprints(3, n=100)).n_groups_ == 4


@each([*BINARY, *NUMERIC])
def test_smallest_inputs(grouper):
    assert labels(grouper, [[0], [1]]).tolist() == [0]
    assert labels(grouper, [[0, 0], [1, 1]]).tolist() == [0, 0]
    for X in (np.zeros((5, 3)), [[0, 1, 1]]):
        fitted = clone(grouper).fit(X)
        assert fitted.summary()["constant"].sum() == 3
        assert fitted.n_groups_ == (3 if isinstance(grouper, sf.CorrelationGroups) else 1)


@each(NUMERIC)
def test_correlation_ignores_units_and_keeps_complements_together(grouper):
    X, rng = fingerprints(4), np.random.default_rng(0)
    found = labels(grouper, X)
    assert found[7] == found[43]
    assert np.array_equal(found, labels(grouper, X * rng.choice([1e-8, 1e8], X.shape[1])))
    assert np.array_equal(found, labels(grouper, X + 1e8))


@each(COUNTED[:2])
def test_more_groups_than_distinct_columns(grouper):
    with pytest.warns(UserWarning, match="only 3 distinct") as caught:
        found = clone(grouper).fit(np.eye(3).repeat(2, axis=1)).labels_
    assert found.tolist() == [0, 0, 1, 1, 2, 2]
    assert caught[0].filename == __file__


@each([BINARY[0], AVERAGE, sf.BayesianGroups()])
def test_other_values_are_refused_by_column(grouper):
    X = pd.DataFrame({"a": [0, 1, 1], "dose": [0, 2, 1]})
    with pytest.raises(ValueError, match="'dose' holds 2"):
        grouper.fit(X)
    with pytest.raises(ValueError, match="'x1' holds 2"):
        grouper.fit(sparse.csr_array(X.to_numpy()))


@pytest.mark.parametrize(
    ("grouper", "message"),
    [
        (sf.HierarchicalGroups(metric="tanimoto"), "'jaccard'.*'rogerstanimoto'"),
        (sf.HierarchicalGroups(metric="jacard"), "'jaccard', 'hamming'"),
        (sf.HierarchicalGroups(linkage="ward"), "'single', 'complete', 'average'"),
        (sf.HierarchicalGroups(n_groups=3, threshold=0.5), "not both"),
        (sf.HierarchicalGroups(threshold=2), "threshold"),
        (sf.HierarchicalGroups(n_groups="many"), "'auto'"),
        (sf.KModesGroups(n_groups=0), "n_groups"),
        (sf.KModesGroups(n_init=2.5), "n_init"),
        (sf.BayesianGroups(concentration=0), "concentration"),
        (sf.BayesianGroups(random_state="x"), "random_state"),
        (sf.CorrelationGroups(threshold=70), "threshold"),
        (sf.CorrelationGroups(max_chain=0), "max_chain"),
    ],
)
def test_bad_options(grouper, message):
    with pytest.raises((ValueError, TypeError), match=message):
        grouper.fit(np.eye(3))


def test_too_many_distances_are_refused():
    X = np.arange(1, 20_002) >> np.arange(16)[:, None] & 1
    with pytest.raises(ValueError, match="among 20001 columns.*limit.*KModesGroups"):
        sf.HierarchicalGroups(metric="jaccard").fit(X)


@each([*BINARY, *NUMERIC])
def test_summary_and_plot_name_the_columns(grouper):
    from matplotlib.figure import Figure

    a, b = np.random.default_rng(0).integers(2, size=(2, 60))
    X = pd.DataFrame({"site": list("xyz") * 20, r"a_$\x$": a, "b": b, "c": a, "d": b, "e": 0})
    with pytest.raises(NotFittedError):
        clone(grouper).summary()
    fitted = pickle.loads(pickle.dumps(clone(grouper).fit(X)))
    assert fitted.labels_.tolist() == [0, 1, 2, 1, 2, 3]
    assert fitted.summary()["columns"].tolist() == [[r"a_$\x$", "c"], ["b", "d"], ["site"], ["e"]]
    ax = Figure().subplots()
    assert fitted.plot(ax) is ax
    ax.figure.draw_without_rendering()
    assert {text.get_text() for text in ax.get_xticklabels()} == {r"a_$\x$", "b", "c", "d"}


def test_the_picture_of_many_small_groups_shows_their_blocks():
    from matplotlib.figure import Figure

    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 512)).repeat(4, axis=1) + 0.1 * rng.normal(size=(100, 2048))
    ax = sf.CorrelationGroups().fit(X).plot(Figure().subplots())
    assert ax.get_title() == "512 groups of 2048 columns\nthe 30 largest groups"
    np.testing.assert_array_equal(
        ax.images[0].get_array() > 0.9, np.kron(np.eye(30), np.ones((4, 4)))
    )


@pytest.mark.parametrize("positive", [False, True])
def test_correlation_groups_are_the_connected_components(positive):
    X = np.random.default_rng(0).standard_normal((25, 2100))
    correlations = np.corrcoef(X.T)
    links = (correlations if positive else np.abs(correlations)) >= 0.65
    expected = connected_components(sparse.csr_array(links))[1]
    assert 100 < expected.max() < 2000
    grouper = sf.CorrelationGroups(threshold=0.65, positive=positive, max_chain=None)
    assert same_partition(labels(grouper, X), expected)


def test_correlation_groups_never_hold_the_whole_matrix():
    X = np.random.default_rng(0).standard_normal((20, 6000))
    X[:, -1] = 3 - 2 * X[:, 0]
    sf.CorrelationGroups().fit(X[:, :5])
    tracemalloc.start()
    found = sf.CorrelationGroups(threshold=1).fit(X).labels_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.tolist() == [*range(5999), 0]
    assert peak < 8 * 6000**2 / 10


@parametrize_with_checks([*NUMERIC, DEFAULT])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
