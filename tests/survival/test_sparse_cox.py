"""SparseCox: tuning, curves, hard inputs and scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot as plt
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from survival_oracle import deviance, make_survival

import sparsefold as sf
from oracles import PENALTIES, assert_close, groups_for
from sparsefold import SparseCox
from sparsefold.families import Cox
from sparsefold.inputs.data import check_data
from sparsefold.tuning.folds import make_folds

pytestmark = pytest.mark.filterwarnings("error")
TIMES = [0.5, 1, 3, 10]


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


# Tuning


@pytest.mark.parametrize("penalty", [*PENALTIES, "oscar", "horses"])
def test_every_penalty_finds_the_signal_by_cross_validation(penalty):
    X, y, groups = make_survival(400, 16)
    groups = groups_for(penalty, groups) if penalty in PENALTIES else None
    model = SparseCox(penalty=penalty, groups=groups, cv=4).fit(X, y)
    assert np.sign(model.coef_[:4]).tolist() == [1, -1, 1, 1]
    fixed = clone(model).set_params(alpha=model.alpha_).fit(X, y)
    assert_close(fixed.predict_survival(X, TIMES), model.predict_survival(X, TIMES), 1e-4)


@pytest.mark.parametrize("n_folds", [3, 40])
def test_held_out_error_is_the_full_deviance_less_the_training_one(n_folds):
    X, y, _ = make_survival(40, 5, late=True, strata=2)
    rng, alphas, folds = np.random.default_rng(0), [0.2, 0.05], KFold(n_folds)
    weights, offset = rng.uniform(0.5, 2, 40), rng.normal(0, 0.3, 40)
    model = SparseCox(alpha=alphas, cv=folds, tol=1e-9).fit(X, y, weights, offset)
    weights, added = weights / weights.mean(), np.zeros(2)
    for train, _ in folds.split(X):
        by_row = {"sample_weight": weights[train], "offset": offset[train]}
        path = sf.fit_path(X[train], y.iloc[train], family="cox", alphas=alphas, tol=1e-9, **by_row)
        for k, eta in enumerate(path.predict(X, offset).T):
            added[k] += deviance(y, eta, weights)
            added[k] -= deviance(y.iloc[train], eta[train], weights[train])
    assert model.tuning_["cv_error"].to_numpy() == pytest.approx(added / 40)


def test_criteria_count_events():
    X, y, _ = make_survival()
    model = SparseCox(criterion="bic").fit(X, y)
    expected = deviance(y, model.predict(X)) + model.get_support().sum() * np.log(y["event"].sum())
    assert model.tuning_["bic"].min() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("criterion", ["cv_1se", "aic", "aicc", "bic", "ebic", "gcv"])
def test_every_criterion_finds_the_signal(criterion):
    X, y, _ = make_survival(400, 20)
    support = SparseCox(criterion=criterion).fit(X, y).get_support()
    assert support[:4].all() and not support.all()


@pytest.mark.parametrize("cv", [5, StratifiedKFold(5)])
def test_folds_share_out_the_events(cv):
    X, y, _ = make_survival(200)
    data = check_data(X, y.assign(event=np.arange(200) < 40), Cox())
    assert [np.sum(fold.test < 40) for fold in make_folds(cv, data, 0)] == [8] * 5


def test_two_events_take_two_folds_and_one_is_refused():
    X, y, _ = make_survival(189)
    with pytest.warns(UserWarning, match=r"Using 2 folds, not 10: y has 2 event"):
        SparseCox().fit(X, y.assign(event=np.arange(189) < 2))
    with pytest.raises(ValueError, match="y has 1 event.*criterion='bic'"):
        SparseCox().fit(X, y.assign(event=np.arange(189) < 1))


@pytest.mark.parametrize("n_censored", [0, 1, 3])
def test_little_censoring_does_not_limit_the_folds(n_censored):
    X, y, _ = make_survival()
    assert SparseCox().fit(X, y.assign(event=y.index >= n_censored)).get_support()[0]


@pytest.mark.parametrize("seed", range(5))
def test_the_seed_does_not_decide_whether_few_clustered_events_run(seed):
    X, y, _ = make_survival()
    model = SparseCox(cv=3, random_state=seed, alphas=10, alpha_min_ratio=0.3)
    model.fit(X, y.assign(event=y.index < 8), cv_groups=y.index // 4)


@pytest.mark.parametrize("penalty", ["lasso", "mcp"])
def test_a_fold_with_a_short_path_still_scores_every_alpha(penalty):
    X, y, _ = make_survival(40, 60, tied=False)
    model = SparseCox(penalty=penalty, alphas=30, alpha_min_ratio=1e-5, cv=4).fit(X, y)
    assert model.path_.stop_reason and np.isfinite(model.tuning_["cv_error"]).all()
    assert model.alpha_ > 0.05


@pytest.mark.parametrize("sign", [1, -1])
def test_one_wild_value_does_not_empty_the_model(sign):
    X, y, _ = make_survival(400)
    X[y["time"].idxmax() if sign > 0 else y["time"][y["event"]].idxmin(), 0] = sign * 999
    with pytest.warns(UserWarning, match="'x0' is -?999 in row"):
        assert SparseCox().fit(X, y).get_support()[1:4].all()


def test_concordance_can_be_the_score():
    X, y, _ = make_survival(strata=3)
    X = frame(X).assign(site=y.pop("stratum").map({0: "a", 1: "b", 2: "c"}))
    model = SparseCox(strata_column="site", alpha=[0.1, 0.02], cv=KFold(3), tol=1e-9)
    expected = [cross_val_score(clone(model).set_params(alpha=a), X, y, cv=3) for a in model.alpha]
    for scoring in "concordance", lambda fit, X, y: fit.score(X, y):
        found = model.set_params(scoring=scoring).fit(X, y).tuning_["cv_error"]
        assert -found.to_numpy() == pytest.approx(np.mean(expected, axis=1))
    with pytest.raises(ValueError, match="scoring must be one of 'concordance'; got 'r2'"):
        model.set_params(scoring="r2").fit(X, y)


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_counts_are_tuned_as_repeated_rows(criterion):
    X, y, _ = make_survival(60)
    counts = np.random.default_rng(0).integers(1, 5, 60)
    rows = np.arange(60).repeat(counts)
    table = SparseCox(criterion=criterion, weight_type="counts").fit(X, y, counts)
    repeated = SparseCox(criterion=criterion).fit(X[rows], y.iloc[rows])
    assert table.alpha_ == pytest.approx(repeated.alpha_)
    assert_close(table.predict_survival(X, TIMES), repeated.predict_survival(X, TIMES))


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_the_scale_of_sampling_weights_changes_nothing(criterion):
    X, y, _ = make_survival()
    weights = np.random.default_rng(0).integers(500, 2000, len(y))
    large, small = (SparseCox(criterion=criterion).fit(X, y, w) for w in (weights, weights / 7e3))
    assert_close(large.predict_survival(X, TIMES), small.predict_survival(X, TIMES))


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_copies_of_a_patient_do_not_make_noise_look_real(criterion):
    X, y, _ = make_survival(60, 10, tied=False)
    X, patient = np.random.default_rng(5).normal(size=X.shape), np.arange(60).repeat(10)
    model, rows = SparseCox(criterion=criterion), (X[patient], y.iloc[patient])
    assert model.fit(*rows).get_support().sum() >= 3
    assert model.fit(*rows, cv_groups=patient).get_support().sum() <= 1


def test_threads_do_not_change_the_result():
    X, y, _ = make_survival(late=True)
    one, two = (SparseCox(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one.tuning_, two.tuning_, check_exact=True)


# Curves


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e8), (1e-8, 0), (1e8, 0), (-3, -2000)])
def test_shifting_or_scaling_columns_moves_no_prediction(scale, shift):
    X, y, _ = make_survival()
    plain, moved = SparseCox().fit(X, y), SparseCox().fit(X * scale + shift, y)
    assert_close(moved.predict(X * scale + shift), plain.predict(X))
    assert_close(moved.predict_survival(X * scale + shift, TIMES), plain.predict_survival(X, TIMES))
    assert moved.summary().index.equals(plain.summary().index)


def test_the_empty_model_gives_the_nelson_aalen_curve():
    y = {"time": [0, 2, 2, 3, 5], "event": [1, 1, 1, 0, 1]}
    model = SparseCox(alpha=9).fit(np.arange(5)[:, None], y)
    curves = model.predict_survival([[0], [7]], [np.inf, -1, 0, 1.9, 2, 4])
    assert np.allclose(-np.log(curves), [1.7, 0, 0.2, 0.2, 0.7, 0.7])
    assert model.predict_survival([[0], [7]], 2).shape == (2, 1)
    assert model.summary().empty and model.score(np.arange(5)[:, None], y) == 0.5


def test_curves_survive_a_huge_offset_and_a_far_row():
    X, y, _ = make_survival()
    X, model = frame(X), SparseCox(alpha=0.05)
    shifted = clone(model).set_params(offset_column="known").fit(X.assign(known=5000), y)
    expected = model.fit(X, y).predict_survival(X, TIMES)
    assert_close(shifted.predict_survival(X.assign(known=5000), TIMES), expected)
    far = X[:2].assign(x0=[1e9, -1e9])
    assert model.predict_survival(far, [0.5, 1]).tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize("form", [lambda X: X, lambda X: pl.DataFrame(X.to_dict("list"))])
def test_each_stratum_has_its_own_baseline(form):
    X, y, _ = make_survival()
    X = frame(X).assign(site=np.resize(["b", "a", "none died", "no weight"], len(y)))
    y["event"] &= X["site"] != "none died"
    weights = 1.0 * (X["site"] != "no weight")
    model = SparseCox(alpha=9, strata_column="site").fit(form(X), y, weights)
    curves = model.predict_survival(form(X[:3]), TIMES)
    for curve, site in zip(curves, "ba", strict=False):
        own = X["site"] == site
        alone = SparseCox(alpha=9).fit(X[own].drop(columns="site"), y[own])
        assert_close(curve, alone.predict_survival(X[:1], TIMES)[0])
    assert (curves[2] == 1).all() and "site" not in model.coef_names_
    with pytest.raises(ValueError, match="never saw.*'c'"):
        model.predict_survival(form(X.assign(site="c")), TIMES)


def test_strata_in_y_serve_for_all_but_curves():
    X, y, _ = make_survival(strata=3)
    table = np.c_[X, y["stratum"]]
    by_column = SparseCox(strata_column=8).fit(table, y.drop(columns="stratum"))
    by_y = SparseCox().fit(X, y)
    assert_close(by_y.coef_, by_column.coef_)
    assert by_y.score(X, y) == by_column.score(table, y)
    with pytest.raises(ValueError, match="strata_column"):
        by_y.predict_survival(X, TIMES)
    with pytest.raises(ValueError, match="disagrees with strata_column"):
        by_column.fit(table, y.assign(stratum=y.index % 2))


@pytest.mark.parametrize("times", [[1, np.nan], "5", [[1, 2]], pd.to_timedelta([1], "D"), None])
def test_bad_times_are_refused(times):
    X, y, _ = make_survival()
    with pytest.raises(ValueError, match="times must be"):
        SparseCox(alpha=0.1).fit(X, y).predict_survival(X, times)


def test_the_plots_show_the_predicted_curves():
    X, y, _ = make_survival()
    X, model = frame(X), SparseCox().fit(frame(X), y)
    rows = X[:2].set_axis([r"$\cost$", "_other"])
    ax = model.plot_survival(rows)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == rows.index.tolist()
    times, chances = ax.lines[1].get_data()
    assert chances[0] == 1 and times[-1] == y["time"].max()
    assert_close(chances, model.predict_survival(rows, times)[1])
    assert len(model.plot()) == 2
    plt.close("all")


def test_a_curved_effect_enters_the_curves_and_has_no_single_ratio():
    rng = np.random.default_rng(0)
    X = frame(rng.uniform(-2, 2, (1500, 3)))
    hazard = np.exp(X["x0"] ** 2 / 2 + 0.5 * X["x1"])
    y = {"time": rng.exponential(1 / hazard), "event": np.ones(1500)}
    model = SparseCox(smooth="all", criterion="bic").fit(X, y)
    assert model.structure_.tolist() == ["curved", "linear", "zero"]
    assert np.abs(model.predict_survival(X, 0.4)[:, 0] - np.exp(-0.4 * hazard)).mean() < 0.03
    ratios = model.summary()["hazard_ratio"]
    assert np.isnan(ratios["x0"]) and ratios["x1"] == pytest.approx(np.exp(0.5), rel=0.1)


# Hard inputs


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_times_that_are_all_equal_select_nothing(ties):
    X, y, _ = make_survival()
    assert not SparseCox(ties=ties).fit(X, y.assign(time=3, event=1)).coef_.any()


def test_constant_and_duplicate_columns_change_nothing():
    X, y, _ = make_survival()
    plain, padded = SparseCox().fit(X, y), SparseCox().fit(np.c_[X, 0 * X[:, 0] + 3, -X[:, 0]], y)
    assert_close(padded.coef_, np.r_[plain.coef_, 0, 0])
    assert padded.summary().loc["x0", "twins"] == ["x9"]


@pytest.mark.parametrize("options", [{}, {"penalty_factor": [1] * 8 + [0]}, {"alpha": 0}])
def test_a_column_that_is_constant_within_strata_has_no_effect(options):
    X, y, _ = make_survival(strata=4)
    model = SparseCox(**options).fit(np.c_[X, y["stratum"] ** 2], y)
    plain = SparseCox(alpha=model.alpha_).fit(X, y)
    assert_close(model.coef_[:8], plain.coef_)
    assert model.coef_[8] == 0


@pytest.mark.parametrize("options", [{}, {"alpha": 0}, {"penalty_factor": [0]}])
def test_if_no_column_varies_within_strata_the_model_is_empty(options):
    _, y, _ = make_survival(strata=4)
    assert not SparseCox(**options).fit(y[["stratum"]] * 0.3, y).coef_.any()


def test_an_unpenalized_factor_may_share_a_level_with_the_strata():
    X, y, _ = make_survival(strata=2)
    arm = np.where(y["stratum"], "not randomized", np.where(y.index % 2, "drug", "placebo"))
    model = SparseCox(alpha=0).fit(frame(X).assign(arm=arm), y)
    plain = SparseCox(alpha=0).fit(np.c_[X, arm == "drug"], y)
    drug, other, placebo = model.coef_[8:]
    assert_close(np.r_[model.coef_[:8], drug - placebo], plain.coef_)
    assert other == 0 and max(abs(drug), abs(placebo)) < 1


@pytest.mark.parametrize("options", [{"penalty_factor": {"cured": 0}}, {"alpha": 0}])
def test_a_monotone_likelihood_names_its_column(options):
    X, y, _ = make_survival()
    X = frame(X).assign(cured=y.index < 15)
    with pytest.warns(UserWarning, match=r"\['cured'\] separate"):
        model = SparseCox(**options).fit(X, y.assign(event=y["event"] & ~X["cured"]))
    assert model.coef_[-1] < -5 and model.get_support()[:2].all()
    assert np.isfinite(model.predict_survival(X, TIMES)).all()


def test_a_column_that_orders_the_events_ends_the_path():
    X, y, _ = make_survival(40, tied=False)
    X[:, 0] = -y["time"].rank()
    with pytest.warns(UserWarning, match="path's last.*saturated"):
        model = SparseCox().fit(X, y)
    assert model.score(X, y) == 1 and np.isfinite(model.predict_survival(X, TIMES)).all()


def test_a_response_in_another_order_is_refused():
    X, y, _ = make_survival()
    model = SparseCox(alpha=0.1).fit(frame(X), y)
    for method in model.score, clone(model).fit:
        with pytest.raises(ValueError, match="another order"):
            method(frame(X), y.sort_values("time"))


def test_many_rows_need_no_table_of_pairs():
    X, y, _ = make_survival(200_000, 4, tied=False)
    model = SparseCox(alpha=0.01).fit(X, y)
    assert model.score(X, y) > 0.7 and len(model.summary()) == 4


# scikit-learn


def test_it_works_in_a_pipeline_under_a_grid_search_and_after_pickling():
    X, y, _ = make_survival()
    records = y[["event", "time"]].to_records(index=False)
    pipeline = make_pipeline(StandardScaler(), SparseCox())
    search = GridSearchCV(pipeline, {"sparsecox__alpha": [9, 0.03]}, cv=3).fit(X, records)
    assert search.best_params_ == {"sparsecox__alpha": 0.03}
    model = SparseCox(alpha=0.03).fit(X, y)
    assert_close(search.predict(X), model.predict(X))
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.predict_survival(X, TIMES), model.predict_survival(X, TIMES))


class Uncensored(Cox):
    """Reads scikit-learn's test responses as times at which every row has its event."""

    def encode(self, y):
        times, _ = sf.families.Gaussian().encode(y)
        return super().encode({"time": times - times.min(initial=0), "event": np.ones(len(times))})


class UncensoredCox(SparseCox):
    def get_family(self):
        return Uncensored(self.ties)

    def score(self, X, y):
        return super().score(X, Cox().decode(Uncensored().encode(y)[0], None))


@pytest.mark.filterwarnings("default")
@parametrize_with_checks([UncensoredCox(alpha=0.05)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


# Calibration


def test_calibration_is_kaplan_and_meiers_with_greenwoods_variance():
    _, y, _ = make_survival(300)
    predicted = np.resize([0.2, 0.9, 0.5], 300)
    table = sf.survival_calibration(y, predicted, 4, n_bins=9)
    assert table["predicted"].tolist() == pytest.approx([0.2, 0.5, 0.9])
    for row, (_, own) in zip(table.itertuples(), y.groupby(predicted), strict=True):
        curve = stats.ecdf(stats.CensoredData.right_censored(own["time"], ~own["event"])).sf
        estimate = curve.evaluate(4)
        with pytest.warns(RuntimeWarning) if curve.probabilities[-1] == 0 else np.errstate():
            se = (curve.confidence_interval().high.evaluate(4) - estimate) / stats.norm.isf(0.025)
        size = estimate * (1 - estimate) / se**2
        assert (row.n_rows, row.observed) == (100, pytest.approx(estimate))
        lower = stats.beta(size * estimate, size * (1 - estimate) + 1).ppf(0.025)
        assert row.lower == pytest.approx(lower)


@pytest.mark.parametrize("horizon", [0.5, 7, 30])
def test_without_censoring_the_interval_is_the_binomial_one(horizon):
    y = {"time": np.arange(1, 21), "event": np.ones(20)}
    table = sf.survival_calibration(y, np.full(20, 0.5), horizon)
    exact = stats.binomtest(int(np.sum(y["time"] > horizon)), 20).proportion_ci()
    assert table.loc[0, ["lower", "upper"]].tolist() == pytest.approx([exact.low, exact.high])
    assert len(sf.plot_calibration(table).containers) == 1
    plt.close("all")


def test_calibration_covers_the_truth_under_late_entry_and_sampling_weights():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        death, start = rng.exponential(size=600), rng.uniform(-0.5, 1, 600).clip(0)
        chance = np.where(death < 0.7, 1, 0.3)
        end = start + rng.exponential(2, 600)
        y = pd.DataFrame({"start": start, "time": np.minimum(death, end), "event": death < end})
        seen = (death > start) & (rng.random(600) < chance)
        table = sf.survival_calibration(y[seen], 0 * death[seen], 1, sample_weight=1 / chance[seen])
        covered.append(table.at[0, "lower"] < np.exp(-1) < table.at[0, "upper"])
    assert 0.92 <= np.mean(covered) <= 0.99


def test_calibration_refuses_what_it_cannot_judge():
    y = {"time": [1, 2, 3], "event": [1, 0, 0]}
    with pytest.raises(ValueError, match="beyond the end of follow-up"):
        sf.survival_calibration(y, [0.5] * 3, 365)
    with pytest.raises(ValueError, match="chances from 0 to 1"):
        sf.survival_calibration(y, [-1, 0, 2], 2)


# Other terms and tools


def test_overlapping_groups_are_the_group_lasso_on_copies():
    X, y, _ = make_survival(late=True, strata=2)
    groups, copies = {"a": [0, 1, 2], "b": [2, 3, 4], "c": [5, 6, 7]}, [0, 1, 2, 2, 3, 4, 5, 6, 7]
    model = SparseCox(penalty="group_lasso", alpha=0.06)
    copied = clone(model).set_params(groups=np.arange(9) // 3).fit(X[:, copies], y)
    assert_close(model.set_params(groups=groups).fit(X, y).coef_, np.bincount(copies, copied.coef_))


def test_gaps_take_the_training_mean_in_the_fit_and_the_curves():
    X, y, _ = make_survival()
    X = frame(X).mask(np.random.default_rng(0).random(X.shape) < 0.1)
    imputing = SparseCox(alpha=0.05, missing="impute").fit(X, y)
    expected = SparseCox(alpha=0.05).fit(X.fillna(X.mean()), y)
    curves = expected.predict_survival(X.fillna(X.mean())[:9], TIMES)
    assert_close(imputing.predict_survival(X[:9], TIMES), curves)


def test_stability_selection_honours_the_strata():
    X, y, _ = make_survival(400, 20, tied=False)
    site = y.index % 2
    X = frame(X).assign(site=site, x10=site + X[:, 10] / 100)  # x10 only tells the sites apart
    y["time"] *= 100.0**site
    pooled = sf.StabilitySelection(SparseCox()).fit(X.drop(columns="site"), y).get_support()
    within = sf.StabilitySelection(SparseCox(strata_column="site")).fit(X, y).get_support()
    assert pooled[10] and not within[10] and within[:2].all()


def test_concordance_is_found_within_strata_that_the_fit_never_saw():
    X, y = sf.datasets.load_pbc()
    X = X[["age", "bili"]].assign(centre=np.arange(len(X)) % 3)
    model = sf.SparseCox(strata_column="centre", alpha=0.01).fit(X, y)
    assert model.score(X.assign(centre=X["centre"] + 7), y) == model.score(X, y)


def test_a_response_that_would_be_misread_is_refused():
    X, y = sf.datasets.load_pbc()
    shuffled = {"time": y["time"].sort_values(), "event": y["event"]}
    flipped = np.rec.fromarrays([y["time"], y["event"] == 0], names="time,censored")
    for given, message in (shuffled, "order|indexes"), (flipped, "censored"):
        for table in X[["age"]], X[["age"]].to_numpy():
            with pytest.raises(ValueError, match=message):
                sf.SparseCox(alpha=0.01).fit(table, given)
