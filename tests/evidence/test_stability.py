import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, lars_path
from sklearn.model_selection import RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsefold as sf
from sparsefold.evidence.half_samples import Chooser, Half
from sparsefold.evidence.stability import _random_halves
from sparsefold.families.binomial import Binomial
from sparsefold.families.gaussian import Gaussian
from sparsefold.inputs.data import check_data

X, y, _ = sf.datasets.make_binary_covariates(n_samples=200, n_features=60, effect=1.5)


def select(X, y, model=None, *, n_resamples=20, fit=None, **options):
    model = sf.SparseRegressor(**options) if model is None else model
    return sf.StabilitySelection(model, n_resamples=n_resamples).fit(X, y, **(fit or {}))


def choose(X, y, share, rows):
    data = check_data(X, y, Gaussian())
    chooser = Chooser(data, sf.SparseRegressor().ranking(data), np.arange(X.shape[1]))
    return sorted(chooser.choose(share, Half(rows, np.ones(len(rows)))).columns)


def test_a_half_sample_selects_the_first_to_enter_the_exact_lasso_path():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 200))
    y = X[:, :5].sum(axis=1) + rng.normal(size=120)
    rows = np.arange(0, 120, 2)
    scaled = (X[rows] - X[rows].mean(axis=0)) / X[rows].std(axis=0)
    _, entered, _ = lars_path(scaled, y[rows] - y[rows].mean(), method="lasso", max_iter=8)
    assert choose(X, y, 0.04, rows) == sorted(entered)


def test_a_column_that_has_left_the_path_again_is_not_selected():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 200))
    y = X[:, 0] + X[:, 1] + 0.05 * rng.normal(size=100)
    X[:, 2] = 0.7 * (X[:, 0] + X[:, 1]) + 0.4 * X[:, 2]  # a proxy for the sum, which enters first
    y -= 0.2 * X[:, 2]
    _, active, path = lars_path(
        (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean(), method="lasso", max_iter=9
    )
    assert path[2, 1] != 0 and 2 not in active
    chosen = choose(X, y, 0.04, np.arange(100))
    assert len(chosen) == 7 and set(chosen) <= set(active)


def test_halves_are_complementary_and_keep_subjects_whole():
    subjects = np.arange(200) // 5
    halves = _random_halves(check_data(X, y > 4, Binomial(), cv_groups=subjects), 10, 0)
    halves = [half.rows for half in halves]
    assert len({half.tobytes() for half in halves}) == 10
    for first, second in zip(halves[::2], halves[1::2], strict=True):
        assert len(first) + len(second) == 200
        assert set(subjects[first]).isdisjoint(subjects[second])


def test_false_selections_stay_within_the_bound_and_strong_signals_are_found():
    false, found = [], []
    for seed in range(50):
        X, y, truth = sf.datasets.make_binary_covariates(
            n_samples=160, n_features=128, effect=1.5 * (seed % 2), random_state=seed
        )
        stable = select(X, y, n_resamples=10)
        assert stable.max_selected_ == 8 and 7.5 < stable.frequencies_.sum() < 8 + 1e-9
        false.append(stable.get_support()[truth.coef == 0].sum())
        found.extend(stable.get_support()[truth.coef != 0])
    assert np.mean(false[::2]) <= 1 and np.mean(false[1::2]) <= 1 and np.mean(found) > 0.95


@pytest.mark.parametrize("penalty", ["lasso", "composite_mcp"])
def test_permeability_does_not_depend_on_column_order(penalty):
    X, y = sf.datasets.load_permeability()
    groups = None if penalty == "lasso" else sf.HierarchicalGroups()
    forward, backward = (select(F, y, penalty=penalty, groups=groups) for F in (X, X.iloc[:, ::-1]))
    assert "chem_fp_0006" in forward.get_feature_names_out()
    assert np.array_equal(forward.frequencies_, backward.frequencies_[::-1])


@pytest.mark.parametrize("penalty", ["lasso", "mcp", "group_lasso"])
def test_twins_count_as_one(penalty):
    plain = select(X, y, penalty=penalty)
    twinned = select(np.c_[X, 1 - X[:, 0], 3 * X[:, 0], np.ones(200)], y, penalty=penalty)
    assert twinned.n_candidates_ == 60
    assert np.array_equal(twinned.frequencies_, np.r_[plain.frequencies_, 1, 1, 0])
    assert twinned.summary()["twins"].to_dict() == {
        "x0": ["x60", "x61"],
        "x1": [],
        "x2": [],
        "x3": [],
    }


def test_twins_within_a_half_sample_are_selected_together_at_the_price_of_one():
    copies = np.abs(X[:, [0]] - np.eye(200)[:, 100:120])
    chosen = choose(np.c_[X, copies], y, 8 / 60, np.arange(100))
    assert chosen == [*choose(X, y, 8 / 60, np.arange(100)), *range(60, 80)] and 0 in chosen


def test_a_group_penalty_counts_groups():
    groups = [f"g{j // 2}" for j in range(60)]
    stable = select(X, y, penalty="group_mcp", groups=groups)
    assert (stable.n_candidates_, stable.max_selected_) == (30, 11)
    assert sorted(map(sorted, stable.sets_)) == [[0, 1], [2, 3]]
    assert np.array_equal(stable.group_frequencies_[groups], stable.frequencies_)
    assert stable.get_support()[:4].all()


def test_sparse_input_zero_weights_and_offsets():
    expected = select(X, y).frequencies_
    assert np.array_equal(select(sparse.csr_array(X), y).frequencies_, expected)
    padded = select(
        np.r_[X, X[:9]], np.r_[y, 99 * y[:9]], fit={"sample_weight": np.arange(209) < 200}
    )
    assert np.array_equal(padded.frequencies_, expected)
    offset = 9 * X[:, 7]
    assert np.array_equal(select(X, y + offset, fit={"offset": offset}).frequencies_, expected)
    by_column = select(np.c_[offset, X], y + offset, offset_column=0)
    assert np.array_equal(by_column.frequencies_, np.r_[1, expected])


def test_penalty_factors_keep_and_exclude():
    stable = select(X, y, penalty_factor={0: np.inf, 9: 0})
    assert stable.frequencies_[[0, 9]].tolist() == [0, 1] and stable.n_candidates_ == 58
    assert stable.group_frequencies_[["x0", "x9"]].tolist() == [0, 1]


def test_classes_and_counts():
    rng = np.random.default_rng(0)
    labels = np.where(y > np.median(y), "yes", "no")
    counts = rng.poisson(np.exp(0.7 * X[:, :4].sum(axis=1)))
    amounts = rng.gamma(4, np.exp(0.7 * X[:, :4].sum(axis=1)))
    for stable in (
        select(X, labels, sf.SparseClassifier()),
        select(X, counts, family="poisson"),
        select(X, amounts, family="gamma"),
    ):
        assert stable.get_support(indices=True).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_a_factor_with_a_rare_level_goes_through_a_pipeline(kind):
    site = np.array(["rare", *"abc" * 67][:200])
    frame = kind({"site": site.tolist(), **{f"a_${j}$": X[:, j] for j in range(60)}})
    selector = sf.StabilitySelection(sf.SparseRegressor(penalty="group_lasso"), n_resamples=10)
    pipeline = make_pipeline(selector, sf.SparseRegressor(alpha=0.01)).fit(
        frame, y + 2 * (site == "a")
    )
    assert list(pipeline[-1].feature_names_in_) == ["site", *(f"a_${j}$" for j in range(4))]
    figure = Figure()
    labels = [text.get_text() for text in selector.plot(figure.subplots()).get_yticklabels()]
    assert set(labels[:5]) == {"site=a (+3)", *(f"a_${j}$" for j in range(4))}
    for columns in frame.columns[::-1], frame.columns[:9]:
        assert selector.transform(frame[columns]).equals(selector.transform(frame))
    with pytest.raises(ValueError, match="site"):
        selector.transform(frame[frame.columns[1:]])


@pytest.mark.parametrize(
    "model",
    [
        sf.BestSubsetRegressor(),
        sf.FusionGroupRegressor(groups=np.arange(60) // 2, fusion=0, align_signs=False),
    ],
)
def test_subset_models_are_limited_to_the_budget(model):
    stable = select(X, y, model, n_resamples=10)
    assert stable.get_support(indices=True).tolist() == [0, 1, 2, 3]
    assert stable.frequencies_.sum() <= stable.max_selected_ + 1e-9


@pytest.mark.parametrize("told", ["the selector", "the model"])
@pytest.mark.parametrize("cv", [None, RepeatedKFold(n_splits=2, n_repeats=3, random_state=0)])
def test_a_table_of_counts_gives_what_its_rows_do(told, cv):
    counts = np.random.default_rng(0).integers(1, 6, 40)
    outer, inner = ("counts" if told == who else "auto" for who in ("the selector", "the model"))
    model = sf.SparseRegressor(weight_type=inner)
    stable = sf.StabilitySelection(model, n_resamples=10, cv=cv, weight_type=outer)
    expected = stable.fit(X[:40].repeat(counts, axis=0), y[:40].repeat(counts)).frequencies_
    assert np.array_equal(stable.fit(X[:40], y[:40], counts).frequencies_, expected)


def test_the_scale_of_sampling_weights_changes_nothing():
    weights = np.random.default_rng(0).uniform(1, 3, 200)
    small, large = (select(X, y, fit={"sample_weight": k * weights}) for k in (1e-3, 1e3))
    assert np.array_equal(small.frequencies_, large.frequencies_)


def test_two_events_reach_both_halves_of_every_split():
    events = np.arange(200) < 2
    for model in sf.SparseRegressor(family="poisson"), sf.SparseClassifier():
        assert select(X, events, model).frequencies_.any()


def test_rows_in_another_order_are_refused():
    with pytest.raises(ValueError, match="order"):
        select(pd.DataFrame(X), pd.Series(y).iloc[::-1])


def test_near_copies_do_not_split_the_vote():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 150))
    cause = rng.normal(size=(200, 1))
    X[:, :12] = cause + 0.15 * X[:, :12]
    y = cause[:, 0] + 2 * rng.normal(size=200)
    apart = sf.StabilitySelection(sf.SparseRegressor(), groups=None, n_resamples=20).fit(X, y)
    pooled = select(X, y)
    assert apart.frequencies_[:12].max() < 1 == pooled.frequencies_[0]
    assert [sorted(own) for own in pooled.sets_] == [
        list(range(12))
    ] and pooled.n_candidates_ == 139
    ((lead, members),) = pooled.summary()["members"].items()
    assert members[0] == lead and set(members) == {f"x{j}" for j in range(12)}
    assert np.array_equal(pooled.transform(X), X[:, :12])


@pytest.mark.parametrize("penalty", ["lasso", "mcp", "group_lasso"])
@pytest.mark.parametrize("form", ["dict", "labels", "grouper"])
def test_groups_are_pooled_whatever_the_penalty(penalty, form):
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(150, 10))
    frame = pd.DataFrame(causes.repeat(4, axis=1) + 0.6 * rng.normal(size=(150, 40))).add_prefix(
        "v"
    )
    groups = {
        "dict": {f"g{k}": list(frame.columns[4 * k : 4 * k + 4]) for k in range(10)},
        "labels": np.arange(40) // 4,
        "grouper": sf.HierarchicalGroups(n_groups=10),
    }
    stable = sf.StabilitySelection(
        sf.SparseRegressor(penalty=penalty), groups=groups[form], n_resamples=10
    )
    stable.fit(frame, causes[:, 2] + rng.normal(size=150))
    assert stable.n_candidates_ == 10 and sorted(stable.summary()["members"].iloc[0]) == [
        "v10",
        "v11",
        "v8",
        "v9",
    ]
    assert stable.group_frequencies_["g2" if form == "dict" else 2] == 1


@pytest.mark.parametrize("effects", [[3, 0.5], [1, 1, 1, 1], [3, 2, 1, 1, 0.5, 0.5]])
@pytest.mark.parametrize("model", [sf.SparseRegressor(), sf.BestSubsetRegressor()])
def test_few_columns_do_not_crowd_out_a_strong_predictor(effects, model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 6))
    y = X[:, : len(effects)] @ effects + rng.normal(size=200)
    kept = select(X, y, model).get_support()
    assert kept[: len(effects)].all() and kept[len(effects) :].sum() <= 1


@pytest.mark.parametrize("clustered", [False, True])
def test_with_decoys_noise_is_selected_no_more_often_than_the_bound_assumes(clustered):
    rng, rates = np.random.default_rng(0), []
    subjects = np.arange(240) // 6 if clustered else np.arange(240)
    for _ in range(30):
        X = rng.normal(size=(240, 6))[subjects]
        y = 2 * X[:, 0] + rng.normal(size=240)[subjects]
        rates.append(
            select(X, y, n_resamples=2, fit={"cv_groups": subjects}).frequencies_[1:].mean()
        )
    assert 0.1 < np.mean(rates) < (0.5 / 6) ** 0.5


def test_the_bound_holds_on_real_fingerprints():
    stable = sf.StabilitySelection(sf.SparseRegressor(), n_resamples=20)
    X, _ = sf.datasets.load_permeability()
    table = sf.simulate_selection({"stable": stable}, X, strength=0.8, null=False, n_replicates=12)
    assert table.loc["stable", "n_false"] <= 1 and table.loc["stable", "found"] > 0.3


def test_a_pipeline_imputes_and_the_result_is_by_input_column():
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.03, np.nan, X)
    expected = select(SimpleImputer().fit_transform(gappy), y).frequencies_
    gappy = np.c_[np.full(200, np.nan), gappy]
    with pytest.warns(UserWarning, match="without any observed values"):
        stable = select(
            gappy, y, make_pipeline(SimpleImputer(), StandardScaler(), sf.SparseRegressor())
        )
    assert np.array_equal(stable.frequencies_, np.r_[0, expected])
    assert set(stable.summary().index) == set(stable.get_feature_names_out()) >= {"x1", "x4"}
    stable = pickle.loads(pickle.dumps(stable))
    np.testing.assert_array_equal(stable.transform(gappy), gappy[:, stable.get_support()])


def test_a_pipeline_that_reorders_and_expands_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": [f"m{i}" for i in range(200)], "site": rng.choice(list("abc"), 200)}
    )
    frame[["site_size", "age", "dose"]] = rng.normal(size=(200, 3))
    y = 2 * (frame.site == "b") + frame.dose + 0.5 * rng.normal(size=200)
    frame.loc[:5, "dose"] = np.nan
    steps = make_column_transformer(
        (SimpleImputer(), ["dose", "age", "site_size"]), (OneHotEncoder(), ["site"])
    )
    pipeline = make_pipeline(steps, sf.SparseRegressor())
    stable = select(frame, y, pipeline, fit={"sample_weight": rng.uniform(1, 2, 200)})
    assert list(stable.transform(frame)) == ["site", "dose"]
    paired = sf.StabilitySelection(pipeline, groups={"pair": ["age", "dose"]}, n_resamples=10)
    assert sorted(paired.fit(frame, y).sets_) == [[1], [4, 3]]
    with pytest.raises(ValueError, match="order"):
        stable.fit(frame, y.iloc[::-1])


def test_a_constant_response_selects_nothing():
    stable = select(X, np.ones(200), n_resamples=2)
    assert not stable.frequencies_.any() and stable.summary().empty


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": Lasso()}, "use SparseRegressor"),
        ({"estimator": make_pipeline(PCA(3), sf.SparseRegressor())}, "not one column"),
        ({"estimator": make_pipeline(SelectKBest(), sf.SparseRegressor())}, "without y"),
        ({"groups": "near"}, "groups must be one of"),
        ({"groups": [0, 1]}, "groups has 2 entries"),
        ({"threshold": 0.5}, "threshold"),
        ({"n_resamples": 5}, "even"),
        ({"cv": [(range(120), range(100, 200))]}, "both sides"),
        ({"estimator": sf.VisaRegressor()}, "VISA's first stage"),
        ({"expected_false": 0.0001}, "select none"),
        ({"estimator": sf.SparseClassifier()}, "class True has 1 sample"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sf.StabilitySelection(**{"estimator": sf.SparseRegressor(), **options}).fit(X, y == y.max())


@parametrize_with_checks([sf.StabilitySelection(sf.SparseRegressor(), n_resamples=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
