"""What a user of several classes or responses meets."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import KFold, StratifiedKFold

import sparsefold as sf
from oracles import PENALTIES, assert_close

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 6)), columns=list("abcdef"))
CODES = (2 * X.iloc[:, :3].to_numpy() + RNG.gumbel(size=(150, 3))).argmax(axis=1)
LABELS = np.array(["liver", "colon", "skin"])[CODES]
Y = pd.DataFrame({"u": X["a"] + RNG.normal(size=150), "v": 9 * (X["b"] + RNG.normal(size=150))})
MODELS = [(sf.SparseClassifier, LABELS), (sf.SparseRegressor, Y)]
each_model = pytest.mark.parametrize("kind, y", MODELS, ids=["classes", "responses"])


@each_model
@pytest.mark.parametrize("penalty", [*PENALTIES, "oscar", "horses"])
def test_every_penalty_is_tuned_and_a_fixed_alpha_gives_the_same_fit(kind, y, penalty):
    model = kind(penalty=penalty, cv=3).fit(X, y)
    assert model.coef_.shape == (3 if y is LABELS else 2, 6)
    assert model.get_support()[:2].all()
    assert_close(kind(penalty=penalty, alpha=model.alpha_).fit(X, y).coef_, model.coef_, 1e-4)


@each_model
@pytest.mark.parametrize("criterion", ["bic", "ebic", "cv_1se"])
def test_the_strict_criteria_find_the_true_columns(kind, y, criterion):
    model = kind(penalty="group_mcp", criterion=criterion).fit(X, y)
    assert sorted(model.selected_groups_) == list("abc" if y is LABELS else "ab")


@each_model
def test_a_criterion_allows_for_rows_that_are_copies(kind, y):
    rows = np.arange(150).repeat(8)
    model = kind(penalty="group_mcp", criterion="bic")
    model.fit(X.to_numpy()[rows], np.asarray(y)[rows], cv_groups=rows)
    assert not model.get_support()[3:].any()


def test_the_held_out_error_of_classes_is_twice_the_log_loss():
    folds = list(StratifiedKFold(3).split(X, LABELS))
    table = sf.SparseClassifier(alpha=[0.1, 0.02], cv=folds, tol=1e-8).fit(X, LABELS).tuning_
    fits = [sf.SparseClassifier(alpha=0.02).fit(X.iloc[a], LABELS[a]) for a, _ in folds]
    pairs = zip(fits, folds, strict=True)
    losses = [log_loss(LABELS[b], fit.predict_proba(X.iloc[b])) for fit, (_, b) in pairs]
    assert table["cv_error"].iloc[1] == pytest.approx(2 * np.mean(losses), rel=1e-6)


def test_each_fold_scales_its_own_responses():
    folds, options = list(KFold(3).split(X)), {"penalty": "group_lasso", "tol": 1e-8}
    table = sf.SparseRegressor(alpha=[0.3, 0.1], cv=folds, **options).fit(X, Y).tuning_
    errors = []
    for train, test in folds:
        fit = sf.SparseRegressor(alpha=0.1, **options).fit(X.iloc[train], Y.iloc[train])
        errors.append(
            (((Y.iloc[test] - fit.predict(X.iloc[test])) / Y.std(ddof=0)) ** 2).mean().sum()
        )
    assert table["cv_error"].iloc[1] == pytest.approx(np.mean(errors), rel=1e-6)


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss", "roc_auc_ovr", "f1_macro"])
def test_classes_can_be_tuned_by_a_scorer(scoring):
    assert (
        sf.SparseClassifier(scoring=scoring, cv=3, alphas=10).fit(X, LABELS).score(X, LABELS) > 0.7
    )


def test_the_order_and_type_of_the_labels_change_nothing():
    by_name, by_code = sf.SparseClassifier(alpha=0.03), sf.SparseClassifier(alpha=0.03)
    assert by_name.fit(X, LABELS).classes_.tolist() == ["colon", "liver", "skin"]
    assert_close(by_name.coef_, by_code.fit(X, 10 * CODES - 1).coef_[[1, 0, 2]])
    assert by_name.summary().loc["colon", "std_coef"].idxmax() == "b"


def test_new_rows_that_lack_a_class_are_labelled_by_the_fit():
    model, some = sf.SparseClassifier(alpha=0.02).fit(X, LABELS), LABELS != "colon"
    assert np.array_equal(model.predict(X[some]), model.predict(X)[some])
    assert model.score(X[some], LABELS[some]) == np.mean(model.predict(X)[some] == LABELS[some])
    assert model.predict_proba(X[:1]).shape == (1, 3)


def test_a_rare_class_gets_fewer_folds_or_is_named():
    rare = LABELS.copy()
    rare[:3] = "bone"
    with pytest.warns(UserWarning, match="Using 3 folds.*'bone'"):
        assert sf.SparseClassifier(alphas=10).fit(X, rare).coef_.shape == (4, 6)
    with pytest.raises(ValueError, match="'bone' in the training rows of fold 1"):
        sf.SparseClassifier(cv=KFold(5)).fit(X, rare)
    rare[:2] = "skin"
    with pytest.raises(ValueError, match="class 'bone' has 1 sample"):
        sf.SparseClassifier().fit(X, rare)


def test_intercepts_and_unpenalized_columns_are_centred_over_the_classes():
    model = sf.SparseClassifier(alpha=10, penalty_factor={"a": 0}).fit(X, LABELS)
    plain = LogisticRegression(C=1e12, solver="newton-cg", tol=1e-12).fit(X[["a"]], LABELS)
    assert_close(model.coef_[:, :1], plain.coef_)
    assert_close(model.intercept_, plain.intercept_ - plain.intercept_.mean())


def test_an_unpenalized_column_that_separates_a_class_is_named():
    marked = X.assign(marker=1.0 * (LABELS == "skin"))
    with pytest.warns(UserWarning, match="'marker'"):
        sf.SparseClassifier(alpha=0.1, penalty_factor={"marker": 0}).fit(marked, LABELS)


def test_separated_classes_end_the_path():
    path = sf.fit_path(X, X.iloc[:, :3].to_numpy().argmax(axis=1), family="multinomial")
    assert "separate" in path.stop_reason and np.isfinite(path.coefs).all()


@each_model
def test_units_and_constant_columns_change_nothing(kind, y):
    options, units = {"penalty": "group_lasso", "cv": 3}, np.array([1e8, 1e-8, 1, 1, 1, 1])
    model = kind(**options).fit(X, y)
    change = 1 if y is LABELS else np.array([1e-8, 1000])
    other = kind(**options).fit((X * units).assign(g=3.0), y if y is LABELS else y * change)
    assert_close((other.coef_[:, :6].T / change).T * units, model.coef_, 1e-5)
    assert not other.coef_[:, 6].any()


@each_model
def test_counts_are_repeated_rows(kind, y):
    counts, options = np.arange(150) % 4, {"penalty": "group_lasso", "alpha": 0.05}
    rows = np.arange(150).repeat(counts)
    repeated = kind(**options).fit(X.to_numpy()[rows], np.asarray(y)[rows])
    assert_close(kind(**options).fit(X, y, sample_weight=counts).coef_, repeated.coef_)


def test_a_constant_response_gets_its_constant():
    model = sf.SparseRegressor(penalty="group_lasso").fit(X, Y.assign(w=7.5))
    assert not model.coef_[2].any() and model.intercept_[2] == 7.5


def test_a_missing_response_drops_out_of_the_loss():
    gappy = Y.mask(np.random.default_rng(1).random(Y.shape) < 0.3)
    with pytest.raises(ValueError, match="'u'.*missing='impute'"):
        sf.SparseRegressor().fit(X, gappy)
    model = sf.SparseRegressor(alpha=0, missing="impute").fit(X, gappy.astype("Float64"))
    scores = []
    for coef, (_, y) in zip(model.coef_, gappy.items(), strict=True):
        alone = sf.SparseRegressor(alpha=0).fit(X[y.notna()], y.dropna())
        assert_close(coef, alone.coef_)
        scores.append(r2_score(y.dropna(), alone.predict(X[y.notna()])))
    assert model.score(X, gappy[["v", "u"]]) == pytest.approx(np.mean(scores))


def test_an_offset_for_each_class_is_used_in_fitting_and_predicting():
    offset, shift = np.tile([0.0, 2.0, -2.0], (150, 1)), np.array([0.0, 2.0, -2.0])
    plain = sf.SparseClassifier(cv=3).fit(X, LABELS)
    model = sf.SparseClassifier(cv=3).fit(X, LABELS, offset=offset)
    assert_close(model.intercept_ + shift, plain.intercept_, 1e-5)
    assert_close(model.predict_proba(X, offset), plain.predict_proba(X), 1e-5)


@pytest.mark.parametrize(
    "model, y, rows, message",
    [
        (sf.SparseClassifier(), Y["u"], {}, "continuous"),
        (sf.SparseClassifier(positive=True), LABELS, {}, "positive"),
        (sf.SparseClassifier(), LABELS, {"offset": X["a"]}, "a column for each class"),
        (sf.SparseClassifier(), LABELS, {"offset": Y}, "offset has 2 columns"),
        (sf.SparseClassifier(), [None, *LABELS[1:]], {}, "missing"),
        (sf.SparseRegressor(family="poisson"), Y.abs(), {}, "only the Gaussian"),
        (sf.SparseRegressor(), Y.assign(w=LABELS), {}, "'w'"),
        (sf.SparseRegressor(), Y.assign(w=np.inf), {}, "'w'"),
        (sf.SparseRegressor(missing="impute"), Y.assign(w=np.nan), {}, "'w' is missing throughout"),
        (sf.SparseRegressor(), Y[1:].to_numpy(), {}, "149 rows"),
        (sf.SparseRegressor(), Y[::-1], {}, "order"),
    ],
)
def test_bad_input_is_named(model, y, rows, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, **rows)


@each_model
def test_an_empty_model_and_a_fixed_one_are_summarized_and_drawn(kind, y):
    empty = kind(alpha=100).fit(X, y)
    assert empty.summary().empty and empty.predict(X).shape == np.shape(y)
    empty.plot()
    labels = kind(alpha=0.1).fit(X, y).plot().get_yticklabels()
    assert {"a (liver)", "a (u)"} & {label.get_text() for label in labels}


@pytest.mark.parametrize("n_columns", [30, 400])
def test_a_criterion_gives_each_response_its_own_variance(n_columns):
    rng, kept = np.random.default_rng(0), 0
    for _ in range(4):
        Z = rng.normal(size=(200, n_columns))
        y = Z[:, :1] * [1, 1, 1, 1, 0] + rng.normal(size=(200, 5)) * [0.2, 0.2, 0.2, 0.2, 1]
        model = sf.SparseRegressor(penalty="mcp", criterion="ebic").fit(Z, y)
        assert model.coef_[:4, 0].all()
        kept += np.count_nonzero(model.coef_[4])
    assert kept <= 2


def test_a_criterion_does_not_count_gaps_as_observations():
    rng, kept = np.random.default_rng(0), 0
    for _ in range(5):
        Z = rng.normal(size=(200, 30))
        y = Z[:, :1] + rng.normal(size=(200, 3))
        y[rng.random(y.shape) < [0, 0.8, 0.9]] = np.nan
        kept += (
            sf.SparseRegressor(criterion="bic", missing="impute").fit(Z, y).get_support()[1:].sum()
        )
    assert kept <= 20  # of 145; complete responses keep about 9


@each_model
def test_the_columns_of_an_offset_are_matched_by_name(kind, y):
    names = ["colon", "liver", "skin"] if y is LABELS else ["u", "v"]
    offset = X.iloc[:, -len(names) :].set_axis(names, axis=1)
    model = kind(alpha=0.05).fit(X, y, offset=offset)
    assert_close(kind(alpha=0.05).fit(X, y, offset=offset[names[::-1]]).coef_, model.coef_)
    assert np.array_equal(model.predict(X, offset[names[::-1]]), model.predict(X, offset))


def test_what_does_not_suit_several_outputs_is_named():
    with pytest.raises(ValueError, match="roc_auc_ovr"):
        sf.SparseClassifier(scoring="roc_auc").fit(X, LABELS)
    with pytest.raises(ValueError, match="gaps"):
        sf.SparseRegressor(scoring="r2", missing="impute").fit(X, Y.mask(Y > 1))
    with pytest.raises(ValueError, match="SparseCox"):
        sf.SparseRegressor().fit(X, pd.DataFrame({"time": Y["u"].abs(), "event": Y["v"] > 0}))
