"""Inputs that break libraries of this kind, and data as people really hold them."""

import tracemalloc
from contextlib import nullcontext
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numba.core.event import install_recorder
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import sparsefold as sf
from oracles import (
    FAMILIES,
    PENALTIES,
    assert_close,
    groups_for,
    make_problem,
    ordinary_fit,
    residual_of,
)

QUICK = {"cv": 3, "alphas": 12}
SPARSE = {
    "lasso": sf.SparseRegressor(**QUICK),
    "poisson": sf.SparseRegressor(family="poisson", penalty="group_mcp", **QUICK),
    "logistic": sf.SparseClassifier(penalty="composite_mcp", **QUICK),
}
MODELS = {
    **SPARSE,
    "visa": sf.VisaRegressor(cv=3, ridge=0, relax=1),
    "subset": sf.BestSubsetRegressor(cv=3),
    "fusion": sf.FusionGroupRegressor(cv=3, fusion=0.1, threshold=0.7),
    "varying": sf.VaryingCoefficientRegressor(index=-1, n_basis=4),
    "varying logistic": sf.VaryingCoefficientClassifier(
        index=-1, n_basis=4, alpha=0.02, alpha_varying=[0.01, 0.1]
    ),
    "bernoulli": sf.MultivariateBernoulliClassifier(),
}
CLASSIFIERS = ["logistic", "varying logistic", "bernoulli"]
each_model = pytest.mark.parametrize("name", MODELS)
each_sparse = pytest.mark.parametrize("name", SPARSE)
each_penalty = pytest.mark.parametrize("penalty", PENALTIES)


def setting(name, n=120):
    """Return a fresh model, and a frame and response that suit it."""
    model = clone(MODELS[name])
    family = "binomial" if is_classifier(model) else getattr(model, "family", "gaussian")
    X, y, _ = make_problem(family, n, 6)
    return model, pd.DataFrame(X, columns=list("abcdef")), y


def fitted_values(model, X, y, **rows):
    model.fit(X, y, **rows)
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in CLASSIFIERS])
def test_a_constant_response_is_the_intercept(name):
    model, X, y = setting(name)
    assert_allclose(fitted_values(model, X, np.full(len(y), 0.7)), 0.7)
    assert not model.coef_.any()


@each_penalty
def test_constant_columns_and_groups_get_zeros_and_change_nothing(penalty):
    X, y, groups = make_problem(p=12)
    padded, labels = np.c_[np.full((80, 3), [0, 0.1, 1e9]), X], np.r_[99, 99, groups[0], groups]
    plain = sf.SparseRegressor(penalty=penalty, groups=groups_for(penalty, groups), **QUICK)
    model = clone(plain).set_params(groups=groups_for(penalty, labels)).fit(padded, y)
    assert not model.coef_[:3].any()
    assert_close(model.coef_[3:], plain.fit(X, y).coef_)


@each_model
def test_a_column_that_is_constant_in_a_fold(name):
    model, X, y = setting(name)
    X.insert(0, "rare", 0.3 + (np.arange(len(y)) == 5))
    model.set_params(criterion="cv", cv=2).fit(X, y)
    assert np.isfinite(model.tuning_["cv_error"].min()) and np.isfinite(model.coef_).all()


@each_penalty
def test_twins_give_a_valid_fit_and_are_reported_together(penalty):
    X, y, groups = make_problem(n=30, p=50, binary=True)
    y += 9 * X[:, 0]
    X[:, 48], X[:, 49], groups[10:] = X[:, 0], 1 - X[:, 0], 99  # a group wider than n
    options = {"penalty": penalty, "groups": groups_for(penalty, groups)}
    model = sf.SparseRegressor(**options, **QUICK).fit(X, y)
    assert residual_of(model.path_, X, y, **options) < 1e-3
    reported = [{name, *twins} for name, twins in model.summary()["twins"].items()]
    assert {"x0", "x48", "x49"} in reported


@each_model
def test_the_units_of_columns_do_not_matter(name):
    model, X, y = setting(name)
    expected, selected = fitted_values(model, X, y), model.coef_ != 0
    moved = X * [1e-8, 1e8, 1, 1, -1, 1] + [0, 0, 1e8, 0, 0, 0]
    assert_close(fitted_values(model, moved, y), expected, 1e-5)
    assert_array_equal(model.coef_ != 0, selected)


@pytest.mark.parametrize("name", ["lasso", "visa", "subset", "fusion", "varying"])
@pytest.mark.parametrize("unit, origin", [(1e-8, 0), (1000, 0), (1, 1e8)])
def test_the_units_of_the_response_do_not_matter(name, unit, origin):
    model, X, y = setting(name)
    expected = fitted_values(model, X, y)
    assert_close((fitted_values(model, X, unit * y + origin) - origin) / unit, expected, 1e-5)


@pytest.mark.parametrize("labels", [[0, 1, 2], ["b", "", "a"], [None, (1, 2), -1]], ids=str)
@pytest.mark.parametrize("penalty", ["group_lasso", "group_exponential"])
def test_group_labels_may_be_anything_in_any_order(penalty, labels):
    X, y, _ = make_problem(p=6)
    order, options = [0, 3, 1, 4, 2, 5], {"penalty": penalty, "tol": 1e-9}
    contiguous = sf.fit_path(X[:, order], y, groups=[1, 1, 2, 2, 3, 3], **options)
    path = sf.fit_path(X, y, groups=2 * labels, **options)
    assert_close(path.coefs[:, order], contiguous.coefs)
    assert path.groups.tolist() == 2 * labels


@pytest.mark.parametrize("family", FAMILIES)
def test_a_zero_factor_leaves_a_column_unpenalized(family):
    X, y, _ = make_problem(family, p=3)
    path = sf.fit_path(X, y, family=family, penalty_factor=[0, 1, 1])
    assert_close(path.coefs[0], [ordinary_fit(X[:, :1], y, family)[1], 0, 0])
    free = sf.fit_path(X, y, family=family, penalty_factor=[0, 0, 0])
    assert_close(free.coefs[-1], ordinary_fit(X, y, family)[1:])


def test_with_nothing_penalized_or_alpha_zero_the_model_is_least_squares():
    X, y, _ = make_problem(p=3)
    for options in {"penalty_factor": [0, 0, 0]}, {"alpha": 0}, {"alpha": [0, 50]}:
        assert_close(sf.SparseRegressor(**options).fit(X, y).coef_, ordinary_fit(X, y)[1:])


@pytest.mark.parametrize("family", FAMILIES)
def test_very_uneven_factors_start_at_the_true_largest_alpha(family):
    X, y, _ = make_problem(family)
    options = {"family": family, "penalty_factor": np.geomspace(1e-6, 1e6, 24)}
    path = sf.fit_path(X, y, **options)
    pulls = np.abs((y - y.mean()) @ X) / X.std(axis=0) / len(y)
    assert path.alphas[0] == pytest.approx((pulls / options["penalty_factor"]).max())
    assert residual_of(path, X, y, **options) < 1e-3


def test_alphas_are_sorted_and_one_alpha_keeps_the_shapes():
    X, y, _ = make_problem()
    path, one = sf.fit_path(X, y, alphas=[0.01, 0.1, 50]), sf.fit_path(X, y, alphas=[0.1])
    assert path.alphas.tolist() == [50, 0.1, 0.01]
    assert residual_of(path, X, y) < 1e-3
    assert (one.coefs.shape, one.intercepts.shape, one.predict(X).shape) == ((1, 24), (1,), (80, 1))


@each_penalty
def test_separated_classes_end_the_path(penalty):
    X, _, groups = make_problem(p=8)
    y, options = X[:, 0] > X[:, 0].mean(), {"groups": groups_for(penalty, groups)}
    path = sf.fit_path(X, y, family="binomial", penalty=penalty, **options)
    assert len(path.alphas) < 100 and "separated" in path.stop_reason
    assert np.isfinite(path.coefs).all()
    assert_array_equal(path.predict(X)[:, -1] > 0.5, y)


def test_an_unpenalized_fit_to_separated_classes_says_so():
    X, _, _ = make_problem(p=4)
    with pytest.warns(UserWarning, match="separated"):
        sf.SparseClassifier(alpha=0).fit(X, X[:, 0] > 0)


@pytest.mark.parametrize("name", CLASSIFIERS[:2])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_rare_class_gets_fewer_folds_or_is_named(name):
    model, X, _ = setting(name, n=189)
    y = np.where(np.arange(189) < 2, "ill", "well")
    with pytest.warns(UserWarning, match="2 folds.*'ill'"):
        model.set_params(criterion="cv", cv=10).fit(X, y)
    with pytest.raises(ValueError, match="'ill'"):
        model.fit(X[1:], y[1:])


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_class_labels_come_back_as_given(name):
    model, X, y = setting(name)
    expected, predicted = fitted_values(model, X, y), model.predict(X).astype(int)
    kinds = [("no", "yes"), "category"], [(False, True), "boolean"], [(-1, 1), "Int64"]
    for labels, dtype in kinds:
        given = pd.Series(np.array(labels)[y.astype(int)], dtype=dtype)
        assert_array_equal(fitted_values(model, X, given), expected)
        assert model.predict(X).tolist() == [labels[k] for k in predicted]


def spoilt(values, value):
    return np.where(np.arange(len(values)) == 3, value, values)


BAD_DATA = {
    "NaN": ("'c'", lambda X, y: (X.assign(c=spoilt(X.c, np.nan)), y)),
    "infinity": ("'x2'", lambda X, y: (X.assign(c=spoilt(X.c, np.inf)).to_numpy(), y)),
    "NA": ("'c'", lambda X, y: (X.assign(c=X.c.astype("Float64").shift()), y)),
    "NA in objects": ("'x0'", lambda X, y: (X.astype(object).assign(a=pd.NA).to_numpy(), y)),
    "sparse NaN": ("'x0'", lambda X, y: (sparse.csr_array(X.assign(a=X.a.shift())), y)),
    "missing level": ("'c'", lambda X, y: (X.assign(c=np.resize(["u", "v", None], len(y))), y)),
    "dates": ("'c'", lambda X, y: (X.assign(c=pd.date_range("2020", periods=len(y))), y)),
    "identifier": ("'c'", lambda X, y: (X.assign(c=[f"id{i}" for i in X.index]), y)),
    "stray text": ("'c'", lambda X, y: (X.assign(c=spoilt(X.c.round(1).astype(str), "n/a")), y)),
    "lists": ("'c'", lambda X, y: (X.assign(c=[[1, 2]] * len(y)), y)),
    "one name twice": ("'a'", lambda X, y: (X.rename(columns={"c": "a"}), y)),
    "NaN in y": ("y has .* row 3", lambda X, y: (X, spoilt(y, np.nan))),
    "short y": ("^y has 119", lambda X, y: (X, y[1:])),
    "y sorted apart": ("^y .*order", lambda X, y: (X, pd.Series(y).sort_values())),
    "no rows": ("^X", lambda X, y: (X[:0], y[:0])),
    "negative weight": ("^sample_weight", lambda X, y: (X, y, spoilt(y + 100, -1))),
}


@pytest.mark.parametrize("fault", BAD_DATA)
def test_bad_data_are_named(fault):
    named, spoil = BAD_DATA[fault]
    for name in MODELS:
        model, X, y = setting(name)
        with pytest.raises((ValueError, TypeError), match=named):
            model.fit(*spoil(X, y))


def test_negative_counts_are_named():
    model, X, y = setting("poisson")
    for one in model, sf.VaryingCoefficientRegressor(index=-1, family="poisson"):
        with pytest.raises(ValueError, match="y is negative in row 3"):
            one.fit(X, spoilt(y, -1))


def test_an_exposure_given_as_an_offset_is_refused():
    model, X, y = setting("poisson")
    with pytest.raises(ValueError, match="log of the exposure"):
        model.fit(X, y, offset=np.linspace(1, 5000, len(y)))


def test_an_array_given_to_a_model_of_a_frame_gets_a_warning():
    model, X, y = setting("lasso")
    with pytest.warns(UserWarning, match="feature names"):
        assert_array_equal(model.fit(X, y).predict(X.to_numpy()), model.predict(X))


@each_model
def test_a_changed_frame_is_never_predicted_silently(name):
    model, X, y = setting(name, n=400)  # enough for every model to select "a" and "site"
    X.insert(0, "site", np.where((y > y.mean()) ^ (X.index % 5 == 0), "arm", "leg"))
    assert_array_equal(model.fit(X, y).predict(X.iloc[:, ::-1].assign(z="?")), model.predict(X))
    changes = {
        "Missing: .'a'": X.drop(columns="a"),
        "'site'.*'neck'": X.assign(site="neck"),
        "'a'.*NaN": X.assign(a=np.nan),
        "'a'": X.assign(a=pd.Timestamp("2020")),
        "data frame": X.to_numpy(),
        "no rows": X[:0],
    }
    for message, changed in changes.items():
        with pytest.raises((ValueError, TypeError), match=message):
            model.predict(changed)


@each_model
def test_a_failed_refit_leaves_no_stale_model(name):
    model, X, y = setting(name)
    expected, criterion = fitted_values(model, X, y), model.criterion
    with pytest.raises(ValueError, match="'aic'.*'bic'.*got 'BIC'"):
        model.set_params(criterion="BIC").fit(X[["b", "a"]], y)
    for use in lambda: model.predict(X), model.summary, model.plot:
        with pytest.raises(NotFittedError):
            use()
    assert_array_equal(fitted_values(model.set_params(criterion=criterion), X, y), expected)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"penalty": "grouplasso"}, "'group_lasso'"),
        ({"family": "poison"}, "'poisson'"),
        ({"family": "binomial"}, "shares from 0 to 1"),
        ({"family": "cox"}, "SparseCox"),
        ({"smooth": ["a", "z"]}, "'z'"),
        ({"smooth": "all", "positive": True}, "positive"),
        ({"missing": "drop"}, "'impute'"),
        ({"scoring": "mse"}, "'neg_mean_squared_error'"),
        ({"penalty": "group_lasso", "groups": sf.HierarchicalGroups(metric="jacard")}, "'jaccard'"),
        ({"penalty": "group_lasso", "groups": sf.KModesGroups()}, "'a'"),
        ({"penalty": "group_lasso", "groups": [0, 1]}, "groups has 2"),
        ({"penalty": "group_lasso", "groups": {"g": ["a", "z"]}}, "'z'"),
        (
            {
                "penalty": "group_lasso",
                "groups": {"g": ["a", "b"], "h": ["a"]},
                "penalty_factor": {"b": 2},
            },
            "differs",
        ),
        ({"penalty": "group_lasso", "groups": 6 * [0], "penalty_factor": {"a": 2}}, "differs"),
        ({"penalty": "group_mcp", "positive": True}, "positive"),
        ({"penalty": sf.penalties.MCP(gamma=0.5)}, "gamma"),
        ({"groups": 6 * [0]}, "ignores groups"),
        ({"penalty_factor": {"b": -1}}, "'b'"),
        ({"l1_ratio": 0}, "l1_ratio=0 is ridge"),
        ({"alpha": -1}, "alpha"),
        ({"alpha": [0.1, np.nan]}, "alpha"),
        ({"standardize": "no"}, "standardize"),
        ({"offset_column": ["a"]}, "offset_column"),
        ({"cv": 1}, "cv"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
    ids=str,
)
def test_a_bad_option_is_named_before_any_fit(options, message, monkeypatch):
    monkeypatch.delattr("sparsefold.models.glm.terms.TermSolver")
    _, X, y = setting("lasso")
    with pytest.raises((ValueError, TypeError), match=message):
        sf.SparseRegressor(**options).fit(X, y)


@pytest.mark.parametrize("name", ["lasso", "visa", "subset"])
def test_memory_is_linear_in_the_rows(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400_000, 10))
    model, y = clone(MODELS[name]).set_params(cv=2), X[:, 0] + rng.normal(size=len(X))
    model.fit(X[:99], y[:99])  # so that loading the kernels is not traced
    tracemalloc.start()
    try:
        summary = model.fit(X, y).summary()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert summary.index[0] == "x0"
    assert peak < 20 * X.nbytes


@each_model
def test_other_layouts_give_the_same_fit_without_compiling(name):
    model, X, y = setting(name)
    X = np.ascontiguousarray(X, dtype=np.float32).astype(float)
    expected, frozen = fitted_values(model, X, y), [X.copy(), y.copy(), np.ones(len(y))]
    for array in frozen:
        array.flags.writeable = False
    with install_recorder("numba:compiler_lock") as recorder:
        for table in np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], X.astype("f4"), X.tolist():
            assert_close(fitted_values(model, table, y.repeat(2)[::2]), expected)
        assert_close(fitted_values(model, *frozen[:2], sample_weight=frozen[2]), expected)
    assert not recorder.buffer


@each_penalty
def test_one_column_or_one_group(penalty):
    X, y, _ = make_problem(p=4)
    for table in X[:, :1], X:
        options = {"penalty": penalty, "groups": groups_for(penalty, np.zeros(table.shape[1]))}
        model = sf.SparseRegressor(**options, **QUICK).fit(table, y)
        assert model.coef_[0] > 0 and residual_of(model.path_, table, y, **options) < 1e-3


@each_penalty
@pytest.mark.parametrize("name", SPARSE)
def test_every_penalty_and_family_cross_validates(penalty, name):
    model, X, y = setting(name, n=400)
    model.set_params(penalty=penalty, groups=groups_for(penalty, [0, 0, 1, 1, 2, 2])).fit(X, y)
    errors = model.tuning_["cv_error"]
    assert np.isfinite(errors).all() and errors.min() < errors[0]
    assert model.coef_[0] > 0 > model.coef_[1]


@pytest.mark.parametrize("n", [2, 3, 5])
@pytest.mark.parametrize("criterion", ["cv", "aicc"])
def test_a_handful_of_rows(n, criterion):
    _, X, y = setting("lasso")
    with pytest.warns(UserWarning, match=f"{n} folds") if criterion == "cv" else nullcontext():
        model = sf.SparseRegressor(criterion=criterion, alphas=12).fit(X[:n], y[:n])
    assert model.predict(X[:n]).mean() == pytest.approx(y[:n].mean())


@each_sparse
def test_untidy_tables_give_the_fit_of_a_tidy_one_and_stay_as_they_were(name):
    model, X, y = setting(name)
    X = X.round(2).assign(a=(3 * X.a).round(), b=1.0 * (X.b > 0), site=np.where(X.c > 0, "u", "v"))
    expected, labels = fitted_values(model, X, y), [f"row {i // 2}" for i in range(len(y))]
    decimals = [Decimal(str(value)) for value in X.d]
    tables = [
        X.astype({"a": "Int64", "b": "boolean", "c": "Float64", "site": "string"}),
        X.astype({"a": "int8", "b": bool, "c": pd.SparseDtype(float, 0), "site": "category"}),
        X.astype(object).assign(d=decimals),
        X.set_axis([6, 5, 4, 3, 2, 1, 0], axis=1),
        X.set_axis(labels),
    ]
    for table in tables:
        before, response = table.copy(), pd.Series(y, table.index)
        assert_close(fitted_values(model, table, response), expected)
        assert table.equals(before) and (response == y).all()
    polar = pl.DataFrame(X.to_dict("list")).cast({"a": pl.Int16, "b": pl.Boolean})
    for table in polar, polar.cast({"site": pl.Categorical}):
        assert_close(fitted_values(model, table, pl.Series(y)), expected)
        assert list(model.feature_names_in_) == list(X)


def test_columns_named_by_numbers_are_never_taken_by_position():
    model, X, y = setting("lasso")
    X.columns = range(1, 7)
    assert model.set_params(penalty_factor={1: np.inf}).fit(X, y).coef_[0] == 0
    with pytest.raises(ValueError, match="refers to 0"):
        model.set_params(penalty_factor={0: np.inf}).fit(X, y)


def test_an_unsorted_sparse_matrix_is_summed_and_left_alone():
    X, y, _ = make_problem(p=3)
    halves = np.tile(X.T / 2, 2).ravel(), np.tile(np.arange(80), 6), 160 * np.arange(4)
    doubled = sparse.csc_array(halves, shape=X.shape)
    assert_close(sf.fit_path(doubled, y, tol=1e-9).coefs, sf.fit_path(X, y, tol=1e-9).coefs)
    assert doubled.nnz == 2 * X.size


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_numbers_whose_squares_cannot_be_held_are_refused(unit):
    X = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(ValueError, match="column 'x1'.*units"):
        sf.fit_path(X * [1, unit, 1], X[:, 0])
    with pytest.raises(ValueError, match="y .*units"):
        sf.fit_path(X, X[:, 0] * unit)
