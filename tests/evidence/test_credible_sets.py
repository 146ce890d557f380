"""CredibleSets as a user meets it: inputs, units, results, errors and scikit-learn's contract."""

import pickle
import tracemalloc
import warnings
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from joblib import parallel_config
from scipy import sparse
from scipy.special import expit
from scipy.stats.contingency import association, crosstab
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import sparsefold as sf
from sparsefold import CredibleSets
from sparsefold.evidence.credible.credible_sets import Offers, choose
from sparsefold.support.fast_paths import thresholds

FAMILIES = pytest.mark.parametrize("family", ["gaussian", "binomial"])


def respond(eta, family, rng):
    noise = rng.normal(size=len(eta)) if family == "gaussian" else rng.logistic(size=len(eta))
    return np.asarray(eta + noise) if family == "gaussian" else 1.0 * (np.asarray(eta) + noise > 0)


def numbers(family="gaussian", n_rows=300, n_columns=30):
    """Column 0 matters, and so does column 5, of which column 6 is a near-copy."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 6] = X[:, 5] + 0.01 * X[:, 6]
    return X, respond(1.5 * X[:, 0] - 1.5 * X[:, 5], family, rng)


def clinic(family="gaussian", n_rows=500):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["age", "dose", "noise", "exposure"])
    X["site"], X["sex"] = rng.choice([*"abcd"], n_rows), rng.choice(["F", "M"], n_rows)
    X["ward"] = rng.choice([*"xyz"], n_rows)
    eta = X["age"] + X["dose"] + 2.5 * (X["site"] == "c") - 1.8 * (X["sex"] == "M")
    return X, respond(eta, family, rng)


def as_sets(fit):
    return {frozenset(members) for members in fit.sets_}


def sets_of(*groups):
    return {frozenset(group) for group in groups}


@pytest.mark.filterwarnings("ignore:No features were selected", "ignore:.*exact copies")
@parametrize_with_checks([CredibleSets()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@FAMILIES
def test_near_copies_come_as_one_set(family):
    X, y = numbers(family)
    fit = CredibleSets().fit(X, y)
    assert fit.family_.name == family
    assert as_sets(fit) == sets_of([0], [5, 6])
    assert fit.get_support(indices=True).tolist() == [0, 5, 6]
    assert 0.2 < fit.probabilities_[5] < 0.8
    assert fit.summary()["min_correlation"].min() == pytest.approx(np.corrcoef(X[:, 5:7].T)[0, 1])


@FAMILIES
def test_effects_are_those_of_the_true_model(family):
    X, y = clinic(family, 2000)
    table = CredibleSets(covariates=["age"], n_sweeps=400).fit(X, y).summary()
    terms = np.c_[X[["dose", "age"]], X["sex"] == "M", pd.get_dummies(X["site"]).iloc[:, 1:]]
    model = (sm.OLS if family == "gaussian" else sm.Logit)(y, sm.add_constant(terms.astype(float)))
    fit = model.fit() if family == "gaussian" else model.fit(disp=False)
    assert table["contrast"].to_dict() == {"dose": "", "sex": "M vs F", "site": "c vs a"}
    for name, at in {"dose": 1, "sex": 3, "site": 5}.items():
        expected = fit.params[at], *fit.conf_int()[at]
        found = table.loc[name, ["effect", "lower", "upper"]].to_numpy(float)
        np.testing.assert_allclose(found, expected, atol=0.45 * fit.bse[at])


@FAMILIES
def test_covariates_are_in_no_set_and_explain_their_correlates(family):
    X, y = clinic(family)
    X["proxy"] = X["age"] + 0.5 * X["noise"].to_numpy()[::-1]
    X["months"] = 12 * X["age"]
    fit = CredibleSets(fdr=0.01, covariates=["age", "site"]).fit(X, y)
    assert set(fit.summary().index) == {"dose", "sex"}
    assert fit.get_feature_names_out().tolist() == ["age", "dose", "site", "sex"]
    assert fit.probabilities_[[0, 4, 8]].tolist() == [1, 1, 0]


@FAMILIES
def test_an_offset_explains_its_column(family):
    X, y = clinic(family)
    given = CredibleSets(fdr=0.01).fit(X, y, offset=X["dose"])
    reserved = CredibleSets(offset_column="known").fit(X.assign(known=X["dose"]), y)
    assert set(given.summary().index) == {"age", "site", "sex"}
    np.testing.assert_array_equal(reserved.probabilities_, np.append(given.probabilities_, 0))
    assert reserved.get_support()[-1]


def test_twins_share_a_set_and_their_probability():
    X, y = clinic()
    X = X.assign(minus=-3 * X["dose"], male=X["sex"] == "M", place=X["site"].str.upper(), one=1.0)
    fit = CredibleSets(groups={"amounts": ["dose", "noise"], "places": ["site", "place"]}).fit(X, y)
    assert as_sets(fit) == sets_of([0], [1, 7], [5, 8], [4, 9])
    assert fit.probabilities_[[1, 7, 10]].tolist() == [0.5, 0.5, 0]
    assert fit.group_probabilities_["places"] == pytest.approx(1)
    assert fit.group_probabilities_["amounts"] == pytest.approx(0.5 + fit.probabilities_[2] / 2)


def test_factors_that_nearly_agree_come_as_one_set():
    X, y = clinic()
    X["recorded"] = X["site"].where((X.index > 60) | (X["site"] != "a"), "b")
    fit = CredibleSets(fdr=0.01).fit(X, y)
    table = crosstab(X["site"], X["recorded"]).count
    assert frozenset([4, 7]) in as_sets(fit)
    assert fit.summary()["min_correlation"].min() == pytest.approx(association(table))


@FAMILIES
def test_every_storage_gives_the_same_answer(family):
    rng = np.random.default_rng(2)
    X = rng.random((300, 40)) < 0.2
    y = respond(3 * X[:, 3] - 3 * X[:, 9], family, rng)
    y[0] += 12 * (family == "gaussian")  # so that the rows get weights of their own
    fits = [CredibleSets(covariates=[1]).fit(sparse.csr_array(X), y)]
    routes = []
    for packed, counted in (np.inf, np.inf), (0, np.inf), (0, 0):
        with thresholds(packed_design=packed, counted_gram=counted) as taken:
            fits.append(CredibleSets(covariates=[1]).fit(X, y))
        routes.append(frozenset(taken) & {"packed_design", "counted_gram"})
    assert len(set(routes)) == 3
    for fit in fits:
        assert as_sets(fit) == sets_of([3], [9])
        np.testing.assert_allclose(fit.probabilities_, fits[0].probabilities_, atol=0.02)


@pytest.mark.parametrize(
    ("times", "plus", "unit"), [(1e-8, 0, 1), (1e8, 0, 1e-8), (1, 1e8, 1000), (-1, 0, -1)]
)
def test_units_change_only_units(times, plus, unit):
    X, y = numbers()
    before, after = (
        CredibleSets().fit(X, y),
        CredibleSets().fit(X * times + plus, y * unit + 7 * unit),
    )
    assert as_sets(after) == as_sets(before)
    effects = [fit.summary().loc["x0", "effect"] for fit in (before, after)]
    assert effects[1] == pytest.approx(effects[0] * unit / times, rel=0.01)


@FAMILIES
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_workers_do_not_change_the_result(family, backend):
    X, y = numbers(family, 80, 60)
    y[0] += 12 * (family == "gaussian")
    options = {"n_sweeps": 20, "max_sweeps": 45, "tol": 1e-6}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        alone = CredibleSets(**options).fit(X, y)
        with parallel_config(backend=backend):
            spread = CredibleSets(**options, n_jobs=2).fit(X, y)
        other = CredibleSets(**options, random_state=1).fit(X, y)
    np.testing.assert_array_equal(spread.probabilities_, alone.probabilities_)
    pd.testing.assert_frame_equal(spread.runners_up(), alone.runners_up(), check_exact=True)
    assert (other.probabilities_ != alone.probabilities_).any()


def test_chains_run_on_while_they_differ_and_warn_at_the_limit():
    X, y = numbers()
    fit = CredibleSets(n_sweeps=10, tol=0.015).fit(X, y)
    assert fit.n_sweeps_ > 10 and fit.disagreement_ <= 0.015
    with pytest.warns(ConvergenceWarning, match="After 30 sweeps the chains still differ"):
        CredibleSets(n_sweeps=10, max_sweeps=30, tol=1e-4).fit(X, y)


@FAMILIES
def test_there_are_as_many_slots_as_are_needed(family):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(600 if family == "gaussian" else 2500, 90))
    fit = CredibleSets(n_chains=2, n_sweeps=40, tol=1).fit(
        X, respond(X[:, :70].sum(axis=1) / 2, family, rng)
    )
    assert fit.get_support()[:70].all() and np.median(fit.probabilities_[70:]) < 0.5


def test_a_rare_bit_is_not_credited_with_an_outlier():
    rng = np.random.default_rng(4)
    X, y = np.c_[np.eye(200), rng.random((200, 300)) < 0.3], rng.standard_t(3, 200).clip(-6, 6)
    y[0] = 11
    fit = CredibleSets().fit(X, y)
    assert fit.sets_ == [] and fit.tail_probabilities_[np.inf] < 0.05
    assert [0] in CredibleSets(heavy_tails=False).fit(X, y).sets_


@FAMILIES
def test_the_scale_of_sampling_weights_changes_nothing_and_they_invent_no_sets(family):
    rng = np.random.default_rng(5)
    X, n_found = rng.random((200, 100)) < 0.03, 0
    for _ in range(8):
        y, weights = respond(np.zeros(200), family, rng), rng.lognormal(0, 1.2, 200)
        fit = CredibleSets(n_sweeps=50).fit(X, y, sample_weight=weights)
        n_found += len(fit.sets_)
    assert n_found == 0
    scaled = CredibleSets(n_sweeps=50).fit(X, y, sample_weight=1024 * weights)
    np.testing.assert_array_equal(scaled.probabilities_, fit.probabilities_)
    X, y = numbers(family, 600)
    assert as_sets(CredibleSets().fit(X, y, rng.uniform(500, 2000, 600))) == sets_of([0], [5, 6])


def test_a_table_of_counts_is_its_rows():
    X, y = clinic("binomial", 600)
    rows = X[["site", "sex", "ward"]].assign(y=y)
    cells = rows.value_counts().reset_index()
    table = CredibleSets(n_sweeps=500).fit(cells.iloc[:, :3], cells["y"], cells["count"])
    repeated = CredibleSets(n_sweeps=500).fit(rows.iloc[:, :3], y)
    np.testing.assert_allclose(table.probabilities_, repeated.probabilities_, atol=0.04)


def test_copies_of_rows_are_no_evidence():
    rng = np.random.default_rng(8)
    X, y, counts = rng.normal(size=(20, 60)), rng.normal(size=20), rng.integers(1, 5, 20)
    once = CredibleSets().fit(X, y)
    with pytest.warns(UserWarning, match="exact copies"):
        counted = CredibleSets(weight_type="counts").fit(X, y, counts)
    with pytest.warns(UserWarning, match="exact copies"):
        repeated = CredibleSets().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert once.sets_ == []
    np.testing.assert_allclose(counted.probabilities_, once.probabilities_)
    np.testing.assert_allclose(repeated.probabilities_, once.probabilities_)


def test_a_level_without_weight_is_not_the_reference():
    X, y = clinic()
    X.loc[:20, "sex"] = "?"
    X["sex"] = pd.Categorical(X["sex"], ["?", "F", "M"])
    fit = CredibleSets().fit(X, y, sample_weight=1.0 * (X["sex"] != "?"))
    assert fit.summary().loc["sex", "contrast"] == "M vs F"


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (-1, 1)])
def test_labels_of_any_kind(labels):
    X, y = numbers("binomial", 120, 8)
    fit = CredibleSets().fit(X, np.array(labels)[y.astype(int)])
    np.testing.assert_array_equal(fit.probabilities_, CredibleSets().fit(X, y).probabilities_)
    assert fit.summary().columns.name == f"log odds of {labels[1]!r}"


def test_separation_gives_finite_effects():
    X, _ = numbers(n_rows=100, n_columns=10)
    fit = CredibleSets().fit(X, X[:, 0] > 0)
    assert fit.sets_ == [[0]] and np.isfinite(fit.summary()["upper"]).all()
    with pytest.warns(UserWarning, match="'x0'.* separate"):
        assert CredibleSets(covariates=0).fit(X, X[:, 0] > 0).sets_ == []


@pytest.mark.parametrize("code", [9999, -1e12])
def test_a_gross_value_in_y_hides_nothing(code):
    X, y = numbers()
    y[7] = code
    fit = CredibleSets().fit(X, y)
    assert as_sets(fit) == sets_of([0], [5, 6]) and fit.set_probabilities_.min() > 0.99


def test_two_events():
    X, _ = numbers(n_rows=189, n_columns=10)
    assert CredibleSets().fit(X, np.arange(189) < 2).sets_ == []


def test_a_response_without_noise():
    X, _ = numbers(n_rows=60, n_columns=100)
    fit = CredibleSets().fit(X, 2 * X[:, 0] - X[:, 5] + 0.01 * X[:, 9])
    assert as_sets(fit) == sets_of([0], [5], [9])
    assert fit.summary().loc["x0", "effect"] == pytest.approx(2, abs=1e-3)


@pytest.mark.parametrize("case", ["constant y", "constant X", "all covariates", "explained"])
def test_nothing_to_find(case):
    X, y = numbers(n_rows=40, n_columns=7)
    X, y, covariates = {
        "constant y": (X, np.full(40, 0.1), None),
        "constant X": (np.ones((40, 3)), y > 0, None),
        "all covariates": (X, y, range(7)),
        "explained": (X, 3 * X[:, 0] + 1, 0),
    }[case]
    fit = CredibleSets(covariates=covariates).fit(X, y)
    assert fit.sets_ == [] and set(fit.probabilities_) <= {0, 1}
    assert repr(fit.summary()) == fit.plot().get_title() == "No set is credible at fdr=0.1."
    plt.close("all")


@FAMILIES
def test_one_column(family):
    X, y = numbers(family)
    column = X[:, :1]
    column.flags.writeable = False
    assert CredibleSets().fit(column, y).sets_ == [[0]]
    X, y = clinic(family)
    assert CredibleSets().fit(X[["site"]], y).sets_ == [[0]]


def test_a_response_that_is_mostly_one_value_warns():
    X, y = numbers()
    with pytest.warns(UserWarning, match="80% of y has one value"):
        CredibleSets().fit(X, np.maximum(y, np.quantile(y, 0.8) - 1e-9) - np.quantile(y, 0.8))


@pytest.mark.parametrize("shape", [(60, 30_000), (100_000, 10)])
def test_memory_is_not_quadratic(shape):
    X, y = numbers("gaussian", *shape)
    CredibleSets(n_sweeps=5, tol=1).fit(X[:50, :10], y[:50])
    tracemalloc.start()
    fit = CredibleSets(n_chains=2, n_sweeps=25, tol=1).fit(X, y + 3 * X[:, 0])
    fit.summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [0] in fit.sets_ and peak < 300e6


def test_an_empty_result_says_so_and_shows_the_best_of_the_rest():
    rng = np.random.default_rng(6)
    X = pd.DataFrame(rng.normal(size=(100, 20))).add_prefix("<b>$")
    y = pd.Series(rng.normal(size=100))
    fit, best = CredibleSets(fdr=0.01, n_sweeps=400).fit(X, y), X.corrwith(y).abs().idxmax()
    summary = fit.summary()
    assert summary.empty and fit.runners_up().index[0] == best
    assert "No set is credible at fdr=0.01" in str(summary) and best in str(summary)
    assert "&lt;b&gt;$" in summary._repr_html_() and "mathjax_ignore" in summary._repr_html_()
    assert summary.round(2).empty and "effect" in pickle.loads(pickle.dumps(summary))


def test_names_stay_text_in_the_plot():
    X, y = clinic()
    ax = CredibleSets().fit(X.rename(columns={"dose": r"$\bad{$", "age": "_age"}), y).plot()
    ax.figure.canvas.draw()
    labels = {text.get_text() for text in ax.get_legend().get_texts()}
    assert {r"$\bad{$: 1.00", "_age: 1.00"} <= labels
    plt.close("all")


def test_choosing_again_is_a_fresh_fit():
    X, y = numbers()
    fit = CredibleSets().fit(X, y)
    again, fresh = fit.at(fdr=0.3), CredibleSets(fdr=0.3).fit(X, y)
    assert again.sets_ == fresh.sets_ != fit.sets_ and (again.fdr, fit.fdr) == (0.3, 0.1)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(again)).summary(), fresh.summary())
    with pytest.raises(NotFittedError):
        CredibleSets().at(fdr=0.2)


def test_the_choice_keeps_the_rate_and_is_nearly_the_best():
    rng, ratios = np.random.default_rng(7), []
    firsts = np.repeat(np.arange(0, 12, 3), 3)
    for _ in range(30):
        members = np.concatenate([rng.choice(9, 3, replace=False) for _ in range(4)])
        chances, sizes = np.sort(rng.beta(4, 1, (4, 3))).ravel(), np.tile([1, 2, 3], 4)
        offers = Offers(members, firsts, np.arange(12) + 1, sizes, chances, np.ones(12))

        def value(chosen, offers=offers):
            held = [c for i in chosen for c in offers.candidates(i)]
            own = offers.probabilities[list(chosen)]
            valid = len(set(held)) == len(held) and (0.9 - own).sum() < 1e-9 and (own >= 0.5).all()
            return (own / offers.sizes[list(chosen)]).sum() if valid else -1

        best = max(value(some) for k in range(5) for some in combinations(range(12), k))
        ratios.append((value(choose(offers, 0.1)) + 1e-9) / (best + 1e-9))
    assert min(ratios) > 0.5 and np.mean(ratios) > 0.95


def test_frames_are_matched_by_name_and_work_in_a_search():
    X, y = clinic(n_rows=200)
    fit = CredibleSets().fit(pl.DataFrame(X.to_dict("list")), y)
    kept = fit.transform(X.drop(columns="noise").iloc[:, ::-1])
    pd.testing.assert_frame_equal(kept, X[["age", "dose", "site", "sex"]])
    with pytest.raises(ValueError, match="dose"):
        fit.transform(X.drop(columns="dose"))
    pipeline = make_pipeline(CredibleSets(), sf.SparseRegressor(alpha=0.01))
    search = GridSearchCV(pipeline, {"crediblesets__fdr": [0.05, 0.2]}, cv=2, error_score="raise")
    assert search.fit(X, y).best_score_ > 0.6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fdr": 0}, "fdr must be"),
        ({"fdr": "0.1"}, "fdr must be"),
        ({"family": "poisson"}, "y is negative"),
        ({"family": "normal"}, "family must be one of"),
        ({"family": "binomial"}, "shares from 0 to 1"),
        ({"covariates": ["agee"]}, "covariates refers to 'agee'"),
        ({"covariates": np.zeros((500, 2))}, "Put their values in X"),
        ({"groups": [0, 1]}, "groups has 2 entries"),
        ({"n_chains": 1}, "n_chains must be"),
        ({"heavy_tails": "yes"}, "heavy_tails must be"),
        ({"min_correlation": 2}, "min_correlation must be"),
        ({"weight_type": "count"}, "weight_type must be"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        CredibleSets(**options).fit(*clinic())


def test_bad_data():
    X, y = clinic()
    for given, response, message in [
        (X.assign(dose=np.nan), y, "'dose'"),
        (X, np.append(y[1:], np.nan), "y has a missing"),
        (X, y[1:], "499 rows"),
        (X, X["ward"], "two classes"),
        (X, pd.Series(y)[::-1], "order|index"),
        (X, pd.DataFrame({"time": y, "event": y > 0}), "'time' is negative"),
        (X.assign(town=pd.Categorical(np.arange(500) % 250)), y, "'town' has 250 levels"),
        (X[["age"]][:1], y[:1], "1 sample"),
    ]:
        with pytest.raises(ValueError, match=message):
            CredibleSets().fit(given, response)


def test_one_row_with_nearly_all_the_weight_is_one_row():
    X, y = numbers(n_rows=40)
    with pytest.raises(ValueError, match="worth 1.0 under these weights"):
        CredibleSets().fit(X, y, sample_weight=10.0 ** -np.arange(0, 200, 5))


def test_the_explorer_moves_the_rate():
    X, y = numbers()
    selector = CredibleSets(fdr=0.07)
    panel = sf.explore(selector, X, y)
    assert "2 credible sets at fdr=0.07" in panel.text.value and not hasattr(selector, "sets_")
    panel.controls["fdr"].value = 0.3
    assert panel.estimator.sets_ == CredibleSets(fdr=0.3).fit(X, y).sets_
    assert panel.estimator.fdr == 0.3 and "fdr=0.3" in panel.text.value
    nothing = sf.explore(CredibleSets(), X, expit(np.random.default_rng(1).normal(size=300)))
    assert "No set is credible" in nothing.text.value
