"""Best subset and fusion group regression, as a user meets them."""

import pickle
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_score

import sparsefold as sf
from sparsefold.families.gaussian import Gaussian
from sparsefold.grouping.correlation import group_at_thresholds
from sparsefold.inputs.data import check_data
from sparsefold.support.fast_paths import thresholds

Fusion, Subset = sf.FusionGroupRegressor, sf.BestSubsetRegressor
BLOCKS = np.repeat(np.arange(4), 3)


def blocks(seed=0, n=60, groups=BLOCKS, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, groups.max() + 1))[:, groups] + 0.3 * rng.normal(size=(n, len(groups)))
    return X, X[:, :6] @ [1, 1.2, 0.8, -1, -0.5, 0] + 3 + noise * rng.normal(size=n)


def rss(model, X, y):
    return np.sum((y - model.predict(X)) ** 2)


def least_rss(X, y, k):
    X, y = X - X.mean(axis=0), y - y.mean()
    subsets = combinations(range(X.shape[1]), k)
    return min(np.sum((y - X[:, s] @ np.linalg.lstsq(X[:, s], y)[0]) ** 2) for s in subsets)


@pytest.fixture(params=["fusion", "subset"])
def model(request):
    if request.param == "subset":
        return Subset(cv=3)
    return Fusion(max_features=[2, 6, 9], max_groups=[2, 4], fusion=[0, 0.1, np.inf], cv=3)


@pytest.mark.parametrize("k", [1, 3, 5])
def test_special_cases_are_best_subset(k):
    X, y = blocks(k, noise=3)
    for special in (
        Subset(max_features=k),
        Fusion(max_features=k, max_groups=k, fusion=np.inf),
        Fusion(max_features=k, max_groups=9, fusion=0, groups=range(12)),
        Fusion(max_features=9, max_groups=k, fusion=0.1, groups=range(12)),
    ):
        assert rss(special.fit(X, y), X, y) == pytest.approx(least_rss(X, y, k))


def test_full_fusion_is_least_squares_on_group_sums():
    X, y = blocks()
    fused = Fusion(max_features=7, max_groups=4, fusion=0).fit(X, y)
    sums = (X / X.std(axis=0)).reshape(-1, 4, 3).sum(axis=2)[:, :2]
    expected = np.repeat([*LinearRegression().fit(sums, y).coef_, 0, 0], 3)
    np.testing.assert_allclose(fused.coef_ * X.std(axis=0), expected)
    assert fused.group_sizes_.tolist() == [3] * 4
    assert not fused.set_params(max_features=2).fit(X, y).coef_.any()


def test_fusion_bounds_the_mean_difference_as_a_multiple_of_the_largest_correlation():
    X, y = blocks(noise=4)
    fused = Fusion(max_features=5, max_groups=2, fusion=0.05).fit(X, y)
    effects = (fused.coef_ * X.std(axis=0)).reshape(4, 3)
    largest = np.abs(np.corrcoef(y, X.T)[0, 1:]).max() * y.std()
    differences = np.abs(effects[:, :, None] - effects[:, None]).sum(axis=(1, 2)) / 6
    assert differences.max() == pytest.approx(0.05 * largest)
    assert np.count_nonzero(effects) <= 5 and effects.any(axis=1).sum() <= 2


def test_negatively_correlated_members_fuse_with_opposite_signs():
    X, y = blocks()
    flips = np.random.default_rng(0).choice([-1, 1], size=12)
    fused = Fusion(max_features=8, max_groups=3, fusion=0.03)
    np.testing.assert_allclose(clone(fused).fit(X * flips, y).coef_ * flips, fused.fit(X, y).coef_)
    unaligned = Fusion(max_features=3, max_groups=1, fusion=0, align_signs=False)
    effects = unaligned.fit(X[:, :3] * [1, -1, 1], y).coef_ * X[:, :3].std(axis=0)
    np.testing.assert_allclose(effects, effects[0])


def test_the_heuristic_agrees_with_the_exact_solver_on_blocks_of_mixed_sign():
    for seed, fusion in enumerate([0, 0.03, 0.1, 0.3, np.inf] * 2 + [1e300]):
        X, y = blocks(seed, noise=3)
        X *= np.random.default_rng(seed).choice([-1, 1], size=12)
        heuristic = Fusion(max_features=4 + seed % 4, max_groups=2 + seed % 2, fusion=fusion)
        exact = clone(heuristic).set_params(solver="exact").fit(X, y)
        assert exact.gap_ <= 1e-4
        assert rss(heuristic.fit(X, y), X, y) == pytest.approx(rss(exact, X, y))


@pytest.mark.parametrize(
    "exact", [Subset(max_features=6), Fusion(max_features=10, max_groups=3, fusion=0.1)], ids=repr
)
def test_the_exact_solver_certifies_thirty_columns(exact):
    X, y = blocks(n=100, groups=np.repeat(np.arange(6), 5), noise=2)
    assert clone(exact).set_params(solver="exact").fit(X, y).gap_ <= 1e-4


def test_a_time_limit_keeps_the_start_and_reports_the_gap():
    X, y = blocks(n=30, groups=np.arange(60), noise=5)
    with pytest.warns(ConvergenceWarning, match="gap"):
        stopped = Subset(max_features=8, solver="exact", time_limit=0.05).fit(X, y)
    assert 0.01 < stopped.gap_ <= 1
    assert rss(stopped, X, y) <= rss(Subset(max_features=8).fit(X, y), X, y)
    assert not hasattr(stopped.set_params(solver="heuristic").fit(X, y), "gap_")


def test_a_size_has_one_answer_and_never_fits_worse_than_a_smaller_one():
    X, y = blocks(n=40, groups=np.repeat(np.arange(20), 4), noise=5)
    alone = [rss(Subset(max_features=k).fit(X, y), X, y) for k in range(1, 11)]
    within = Subset(max_features=range(1, 11), criterion="bic").fit(X, y).tuning_
    np.testing.assert_allclose(within["deviance"], alone)
    assert (np.diff(alone) < 0).all()
    np.testing.assert_allclose(
        within["bic"], 40 * np.log(np.divide(alone, 40)) + np.log(40) * np.arange(2, 12)
    )


def test_cross_validation_regroups_and_rescales_in_each_fold():
    X, y = blocks(n=30)
    folds = KFold(3)
    tuned = Fusion(max_features=[3, 6], max_groups=2, fusion=0, threshold=0.9, cv=folds).fit(X, y)
    for row in tuned.tuning_.itertuples():
        fixed = clone(tuned).set_params(max_features=row.max_features)
        scores = cross_val_score(fixed, X, y, cv=folds, scoring="neg_mean_squared_error")
        assert row.cv_error == pytest.approx(-scores.mean())


@pytest.mark.parametrize("estimator", [Subset, Fusion])
def test_the_default_grid_grows_while_its_largest_size_is_best(estimator):
    X = np.random.default_rng(0).normal(size=(400, 60))
    assert np.count_nonzero(estimator(cv=2).fit(X, X[:, :50].sum(axis=1)).coef_) == 50


def test_the_default_grid_reaches_a_large_group_as_a_whole():
    X, _ = blocks(n=40, groups=np.repeat([0, 1], 70))
    y = X[:, :70].mean(axis=1) + 0.02 * np.random.default_rng(1).normal(size=40)
    assert np.flatnonzero(Fusion(cv=3).fit(X, y).coef_).tolist() == list(range(70))


def test_one_chained_group_still_gives_a_useful_model():
    X, y = sf.datasets.load_meats()
    fused = Fusion().fit(X[::2], y[::2])
    assert fused.group_sizes_.tolist() == [100]
    assert fused.score(X[1::2], y[1::2]) > 0.9


def test_a_working_set_finds_what_the_whole_matrix_does():
    X, y = blocks(n=100, groups=np.repeat(np.arange(200), 3))
    fused = Fusion(max_features=6, max_groups=2, fusion=0.1)
    with thresholds(subset_working_set=np.inf) as usual:
        whole = fused.fit(X, y).coef_
    with thresholds(subset_working_set=100) as taken:
        np.testing.assert_allclose(fused.fit(X, y).coef_, whole)
    assert "subset_working_set" in taken - usual


@pytest.mark.parametrize("seed", range(4))
def test_no_exchange_among_all_columns_improves_a_wide_subset(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 1100)).cumsum(axis=1)
    y = X[:, 100] - X[:, 103] + X[:, 400] - X[:, 402] + 0.3 * rng.normal(size=60)
    with thresholds() as taken:
        support = np.flatnonzero(sf.BestSubsetRegressor(max_features=5).fit(X, y).coef_)
    assert "subset_working_set" in taken
    for leaver in support:
        basis = np.linalg.qr(np.c_[np.ones(60), X[:, support[support != leaver]]])[0]
        rest, residual = X - basis @ (basis.T @ X), y - basis @ (basis.T @ y)
        gains = (residual @ rest) ** 2 / np.maximum((rest**2).sum(axis=0), 1e-9)
        assert gains.argmax() == leaver


def test_thresholds_that_share_a_pass_give_each_ones_groups():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 60)) * np.geomspace(0.1, 2, 60) + rng.normal(size=(80, 6)).repeat(
        10, 1
    )
    levels = np.array([0.7, 0.5, 0.9])
    found = group_at_thresholds(check_data(X, X[:, 0], Gaussian()), levels)
    for labels, threshold in zip(found, levels, strict=True):
        assert labels.tolist() == sf.CorrelationGroups(threshold=threshold).fit(X).labels_.tolist()


def test_a_very_large_group_is_aligned_too():
    X, y = blocks(groups=np.zeros(320, int))
    flips = np.random.default_rng(0).choice([-1, 1], size=320)
    fused = Fusion(max_features=320, max_groups=1, fusion=0).fit(X * flips, y)
    np.testing.assert_array_equal(np.sign(fused.coef_), flips)


def test_every_form_of_groups_gives_one_fit():
    X, y = blocks()
    fused = Fusion(max_features=7, max_groups=3, fusion=0.1)
    expected, order = fused.fit(X, y).coef_, np.arange(12).reshape(4, 3).T.ravel()
    named = {name: np.flatnonzero(BLOCKS[order] == g) for g, name in enumerate("abcd")}
    for groups in (BLOCKS[order], list("abcd" * 3), named, sf.CorrelationGroups()):
        coef = fused.set_params(groups=groups).fit(X[:, order], y).coef_
        np.testing.assert_allclose(coef, expected[order])


def test_units_change_only_units(model):
    X, y = blocks()
    units = np.resize([1e-8, 1e8, 1], 12)
    moved = X * units + 1e8 * (units == 1)
    other = clone(model).fit(moved, -1e-8 * y)
    np.testing.assert_allclose(other.coef_ * units * -1e8, model.fit(X, y).coef_, rtol=1e-5)


def test_integer_weights_repeat_rows(model):
    X, y = blocks()
    weights = np.random.default_rng(0).integers(4, size=60)
    rows = np.repeat(np.arange(60), weights)
    for fitted, kept, options in [
        (model, np.arange(60), {"sample_weight": weights}),
        (other := clone(model), rows, {}),
    ]:
        splits = [(np.flatnonzero(kept % 3 != f), np.flatnonzero(kept % 3 == f)) for f in range(3)]
        fitted.set_params(cv=splits).fit(X[kept], y[kept], **options)
    np.testing.assert_allclose(model.coef_, other.coef_)
    pd.testing.assert_frame_equal(model.tuning_, other.tuning_)


def test_offsets_are_subtracted(model):
    X, y = blocks()
    offset = np.linspace(0, 20, 60)
    expected = clone(model).fit(X, y).predict(X) + offset
    np.testing.assert_allclose(model.fit(X, y + offset, offset=offset).predict(X, offset), expected)
    with pytest.raises(ValueError, match="offset"):
        model.predict(X)
    model.set_params(offset_column=0).fit(np.c_[offset, X], y + offset)
    np.testing.assert_allclose(model.predict(np.c_[offset, X]), expected)


def test_storage_and_workers_change_nothing(model):
    X, y = blocks()
    expected = clone(model).fit((X > 0) * 2.0, y).coef_ * 2
    for stored in (X > 0, sparse.csr_array(X > 0), pd.DataFrame(X > 0)):
        np.testing.assert_allclose(model.fit(stored, y).coef_, expected)
    restored = pickle.loads(pickle.dumps(model.set_params(n_jobs=2).fit(X > 0, y)))
    np.testing.assert_allclose(restored.coef_, expected)


def test_constants_get_zeros_and_twins_are_reported(model):
    X, y = blocks()
    expected = clone(model).fit(X, y).coef_
    np.testing.assert_allclose(model.fit(np.c_[X, np.full(60, 0.1)], y).coef_, [*expected, 0])
    assert model.fit(np.c_[X, 1 - X[:, 1]], y).summary().loc["x1", "twins"] == ["x12"]
    assert not model.fit(X, np.full(60, 0.1)).coef_.any() and model.intercept_ == 0.1
    assert model.fit(np.ones((60, 2)), y).intercept_ == pytest.approx(y.mean())


def test_an_exact_fit_selects_nothing_spurious(model):
    X, _ = blocks()
    for criterion in ("cv", "bic"):
        model.set_params(criterion=criterion).fit(X, 2 * X[:, 0] - X[:, 7])
        assert np.flatnonzero(model.coef_).tolist() == [0, 7]


def test_a_factor_is_one_group_that_is_not_fused():
    X, y = blocks()
    site = pd.Categorical(list("abcd") * 15)
    frame, y = pd.DataFrame(X).add_prefix("x").assign(site=site), y + 4.0 * site.codes**2
    fused = Fusion(max_features=10, max_groups=3, fusion=0)
    predicted = fused.fit(frame, y).predict(frame)
    assert fused.score(frame, y) > 0.99 and set(fused.groups_[-4:]) == {"site"}
    frame["site"] = site.reorder_categories(list("cadb"))
    np.testing.assert_allclose(fused.fit(frame, y).predict(frame), predicted)


def test_cv_groups_scoring_and_the_one_standard_error_rule(model):
    X, y = blocks(noise=3)
    rows = np.arange(60) // 5
    model.set_params(cv=GroupKFold(3), scoring="neg_mean_absolute_error").fit(X, y, cv_groups=rows)
    simpler = clone(model).set_params(criterion="cv_1se").fit(X, y, cv_groups=rows)
    assert simpler.max_features_ <= model.max_features_
    assert model.tuning_["cv_error"].min() < 4
    with pytest.raises(ValueError, match="cv_groups"):
        model.set_params(cv=[(np.arange(0, 60, 2), np.arange(1, 60, 2))]).fit(X, y, cv_groups=rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "scip"}, "'heuristic', 'exact'"),
        ({"max_features": 2.5}, "max_features"),
        ({"max_features": 501}, "limit of 500"),
        ({"max_groups": 0}, "max_groups"),
        ({"fusion": -1}, "fusion"),
        ({"time_limit": 0}, "time_limit"),
        ({"groups": sf.CorrelationGroups(), "threshold": 0.5}, "groups or threshold"),
        ({"solver": "exact"}, "at most 500 columns"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Fusion(**options).fit(*blocks(groups=np.arange(600)))


@pytest.mark.parametrize(("n_groups", "most_tried"), [(3, 40), (25, 80)])
def test_many_groups_are_tried_only_while_they_help(n_groups, most_tried):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 100))
    y = X[:, : 2 * n_groups].sum(axis=1) + 0.5 * rng.normal(size=300)
    model = Fusion(groups=np.arange(100) // 2, fusion=np.inf).fit(X, y)
    assert np.flatnonzero(model.coef_).tolist() == list(range(2 * n_groups))
    assert model.tuning_.query("max_groups > 10")["max_features"].max() == most_tried
