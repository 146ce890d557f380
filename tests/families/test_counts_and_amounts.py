"""The negative binomial, gamma, Tweedie and shares of trials: against R, and their definitions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import d2_tweedie_score

import sparsefold as sf
from oracles import PENALTIES, assert_close, groups_for, make_problem, residual_of, row_terms
from sparsefold.families import Binomial, Gamma, NegativeBinomial, Tweedie

FOLDER = Path(__file__).parent / "reference"
DATA = pd.read_csv(FOLDER / "counts_data.csv").eval("binomial = successes / weight")
PATHS = pd.read_csv(FOLDER / "counts_paths.csv").groupby(["family", "l1_ratio", "weighted"])
FAMILIES = {
    "negative_binomial": NegativeBinomial(theta=2),
    "gamma": Gamma(),
    "tweedie": Tweedie(power=1.3),
    "binomial": Binomial(),
}
every_family = pytest.mark.parametrize("name", FAMILIES)


def problem(name, n=80, p=24):
    """Return X, y, groups and the weights, which are the trials of shares and otherwise None."""
    if name != "binomial":
        return *make_problem(name, n, p), None
    X, measured, groups = make_problem("gaussian", n, p)
    rng = np.random.default_rng(1)
    trials = rng.integers(1, 15, n)
    return X, rng.binomial(trials, expit((measured - 3) / 2)) / trials, groups, trials


@pytest.mark.parametrize("case", PATHS.groups, ids=lambda case: "-".join(map(str, case)))
def test_the_path_is_glmnets(case):
    name, l1_ratio, weighted = case
    theirs, X = PATHS.get_group(case), DATA.filter(like="x")
    ours = sf.fit_path(
        X,
        DATA[name],
        family=FAMILIES[name],
        alphas=8,
        alpha_min_ratio=0.01,
        l1_ratio=l1_ratio,
        sample_weight=DATA["weight"] if weighted or name == "binomial" else None,
        offset=DATA["offset"] * weighted,
        tol=1e-9,
    )
    assert ours.alphas == pytest.approx(theirs["alpha"], rel=1e-6)
    assert_close(ours.coefs, theirs[X.columns].to_numpy(), 1e-5)
    assert_close(ours.intercepts, theirs["intercept"].to_numpy(), 1e-5)


@pytest.mark.parametrize(
    "theirs", pd.read_csv(FOLDER / "counts_glm_nb.csv").to_dict("records"), ids=range(4)
)
def test_without_a_penalty_theta_and_the_fit_are_those_of_glm_nb(theirs):
    rows, weighted = DATA.head(theirs["n_rows"]), theirs["weighted"]
    X = rows.filter(like="x")
    ours = sf.SparseRegressor(
        family="negative_binomial", alpha=0, fit_intercept=theirs["has_intercept"]
    ).fit(X, rows["negative_binomial"], rows["weight"] ** weighted, rows["offset"] * weighted)
    assert ours.family_.theta == pytest.approx(theirs["theta"], rel=1e-6)
    expected = [theirs[name] for name in ("intercept", *X)]
    assert_close(np.r_[ours.intercept_, ours.coef_], expected)


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("negative_binomial", sm.families.NegativeBinomial(alpha=1 / 2)),
        ("gamma", sm.families.Gamma(sm.families.links.Log())),
        ("tweedie", sm.families.Tweedie(var_power=1.3)),
        ("binomial", sm.families.Binomial()),
    ],
    ids=FAMILIES,
)
def test_predictions_deviance_and_score_are_those_of_statsmodels(name, peer):
    X, y, weights = DATA.filter(like="x"), DATA[name], DATA["weight"]
    assert name == "gamma" or (y == 0).any()  # 0 log 0
    theirs = sm.GLM(y, sm.add_constant(X), peer, var_weights=weights).fit(tol=1e-13)
    ours = sf.SparseRegressor(family=FAMILIES[name], alpha=0, weight_type="counts")
    np.testing.assert_allclose(ours.fit(X, y, weights).predict(X), theirs.fittedvalues, rtol=1e-6)
    assert ours.path_.deviance[0] == pytest.approx(theirs.deviance)
    assert ours.score(X, y, weights) == pytest.approx(1 - theirs.deviance / theirs.null_deviance)


def test_the_score_of_new_rows_is_scikit_learns():
    X, y, _ = make_problem("tweedie", n=200, p=6)
    model = sf.SparseRegressor(family="tweedie", alpha=0.1).fit(X[:100], y[:100])
    expected = d2_tweedie_score(y[100:], model.predict(X[100:]), power=1.5)
    assert model.score(X[100:], y[100:]) == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(80, 24), (40, 90)])
@pytest.mark.parametrize("penalty", PENALTIES)
@every_family
def test_every_penalty_meets_the_optimality_conditions(name, penalty, shape):
    X, y, groups, trials = problem(name, *shape)
    options = {"family": FAMILIES[name], "penalty": penalty, "groups": groups_for(penalty, groups)}
    options |= {"sample_weight": trials, "offset": np.sin(np.arange(len(y)))}
    assert residual_of(sf.fit_path(X, y, alphas=30, **options), X, y, **options) <= 1.001e-4


@pytest.mark.parametrize("penalty", [*PENALTIES, "oscar", "horses"])
@every_family
def test_every_penalty_is_tuned_and_a_fixed_alpha_gives_the_same_fit(name, penalty):
    X, y, groups, trials = problem(name, 140, 36)  # too few rows to estimate theta from all columns
    groups = groups_for(penalty, groups) if penalty in PENALTIES else None
    model = sf.SparseRegressor(family=name, penalty=penalty, groups=groups, cv=3, alphas=20)
    coef = model.fit(X, y, trials).coef_
    assert coef.any()
    assert_close(model.set_params(alpha=model.alpha_).fit(X, y, trials).coef_, coef, 1e-4)


@pytest.mark.parametrize(
    ("family", "limit"),
    [
        (NegativeBinomial(theta=1e12), "poisson"),
        (NegativeBinomial(theta=np.inf), "poisson"),
        (Tweedie(power=1 + 1e-12), "poisson"),
        (Tweedie(power=2 - 1e-12), "gamma"),
    ],
    ids=repr,
)
def test_a_family_reaches_its_limit(family, limit):
    X, y, _ = make_problem(limit)
    ours, theirs = (sf.fit_path(X, y, family=one, alphas=10, tol=1e-8) for one in (family, limit))
    assert_close(ours.coefs, theirs.coefs)
    np.testing.assert_allclose(ours.deviance, theirs.deviance, rtol=1e-8)


@pytest.mark.parametrize("p", [5, 400])
def test_counts_without_overdispersion_get_the_poisson_fit(p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, p))
    y = rng.binomial(10, expit(X[:, 0] / 2))
    ours, theirs = (
        sf.SparseRegressor(family=name, cv=3).fit(X, y) for name in ("negative_binomial", "poisson")
    )
    assert ours.family_.theta == np.inf
    assert_close(ours.coef_, theirs.coef_)


@pytest.mark.parametrize(("theta", "level"), [(0.5, 2), (3, 2), (3, 20)])
def test_theta_is_near_the_truth_among_many_more_columns_than_rows(theta, level):
    found = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 1000))
        y = rng.poisson(rng.gamma(theta, np.exp(level + X[:, :3] @ [0.9, -0.8, 0.7]) / theta))
        found.append(
            sf.SparseRegressor(family="negative_binomial", alpha=9).fit(X, y).family_.theta
        )
    assert np.median(found) == pytest.approx(theta, rel=0.2)


def test_theta_allows_for_the_coefficients_of_many_columns():
    found = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 45))
        y = rng.poisson(rng.gamma(2, np.exp(2 + X.sum(axis=1) / 8) / 2))
        found.append(sf.fit_path(X, y, family="negative_binomial", alphas=1).family.theta)
    assert np.mean(found) == pytest.approx(2, rel=0.1)


def test_estimating_theta_leaves_the_users_family_as_it_was():
    X, y, _ = make_problem("negative_binomial", p=6)
    model = sf.SparseRegressor(family=NegativeBinomial(), cv=3).fit(X, y)
    assert model.family.theta == "auto"
    path = sf.fit_path(X, y, family="negative_binomial", alphas=[model.alpha_], tol=1e-9)
    assert_close(path.coefs[0], model.coef_)


def test_cross_validation_scores_the_fit_at_the_estimated_theta():
    X, y, _ = make_problem("negative_binomial", p=6)
    train, test = np.arange(50), np.arange(50, 80)
    model = sf.SparseRegressor(family="negative_binomial", alpha=[0.2, 0.05], cv=[(train, test)])
    family = model.fit(X, y).family_
    path = sf.fit_path(X[train], y[train], family=family, alphas=[0.2, 0.05])
    halves = row_terms(family, y[test], np.log(path.predict(X[test])).T)[0]
    np.testing.assert_allclose(model.tuning_["cv_error"], 2 * halves.mean(axis=1), rtol=1e-4)


@pytest.mark.parametrize("criterion", ["cv", "bic"])
@pytest.mark.parametrize("unit", [1e-8, 1e8])
@pytest.mark.parametrize("name", ["gamma", "tweedie"])
def test_the_units_of_an_amount_move_only_the_intercept(name, unit, criterion):
    X, y, _ = make_problem(name)
    model = sf.SparseRegressor(family=name, penalty="mcp", criterion=criterion, cv=3)
    coef, intercept = model.fit(X, y).coef_, model.intercept_
    assert coef.any()
    assert_close(model.fit(X, unit * y).coef_, coef)
    assert model.intercept_ == pytest.approx(intercept + np.log(unit))


@every_family
def test_units_storage_constants_and_twins_change_no_prediction(name):
    X, y, _, trials = problem(name, p=6)
    model = sf.SparseRegressor(family=name, cv=3)
    expected = model.fit(X, y, trials).predict(X)
    awkward = np.c_[X * [1e-8, 1e8, 1, 1, 1, 1] + [0, 0, 1e6, 0, 0, 0], np.ones(80), -X[:, 3]]
    for given in awkward, sparse.csc_array(X):
        np.testing.assert_allclose(model.fit(given, y, trials).predict(given), expected, rtol=1e-5)


@pytest.mark.parametrize("criterion", ["cv", "bic"])
@every_family
def test_a_constant_response_gets_only_an_intercept(name, criterion):
    X, constant = make_problem()[0], 0.25 if name == "binomial" else 3.0
    model = sf.SparseRegressor(family=name, criterion=criterion).fit(X, np.full(80, constant))
    assert not model.coef_.any()
    assert model.predict(X) == pytest.approx(constant)


@pytest.mark.parametrize("name", ["negative_binomial", "tweedie", "binomial"])
def test_two_positive_rows_are_enough_whatever_the_seed(name):
    X, y = make_problem(p=4)[0], (np.arange(80) < 2) * (0.5 if name == "binomial" else 4)
    for seed in range(12):
        model = sf.SparseRegressor(family=name, cv=2, alphas=5, random_state=seed).fit(X, y)
        assert np.isfinite(model.coef_).all()


@pytest.mark.parametrize("name", ["negative_binomial", "tweedie"])
def test_structural_zeros_change_nothing(name):
    X, y, _ = make_problem(name, p=6)
    impossible = np.arange(80) < 10
    model = sf.SparseRegressor(family=name, alpha=0)
    coef = model.fit(X, y * ~impossible, offset=np.log(1e-50) * impossible).coef_
    assert_close(coef, model.fit(X[10:], y[10:]).coef_)


@pytest.mark.parametrize("name", ["negative_binomial", "tweedie", "binomial"])
def test_an_unpenalized_column_that_marks_only_zeros_is_named(name):
    X, y, _, trials = problem(name, p=4)
    frame = pd.DataFrame(X).add_prefix("x").assign(immune=np.arange(80) < 10)
    model = sf.SparseRegressor(family=name, penalty_factor={"immune": 0}, criterion="bic")
    with pytest.warns(UserWarning, match=r"\['immune'\] separate"):
        model.fit(frame, y * ~frame["immune"], trials)


@pytest.mark.parametrize("name", ["negative_binomial", "gamma", "tweedie"])
def test_the_scale_of_sampling_weights_changes_nothing(name):
    X, y, _ = make_problem(name, n=300)
    weights, model = np.linspace(0.5, 2, 300), sf.SparseRegressor(family=name, criterion="bic")
    coef = model.fit(X, y, weights).coef_
    assert coef.any()
    assert_close(model.fit(X, y, 1000 * weights).coef_, coef)


def test_a_table_of_counts_gives_the_theta_and_fit_of_its_rows():
    X, y, _ = make_problem("negative_binomial", n=300, p=4, binary=True)
    cells, counts = np.unique(np.c_[X, y], axis=0, return_counts=True)
    model = sf.SparseRegressor(family="negative_binomial", criterion="bic", weight_type="counts")
    coef, theta = model.fit(X, y).coef_, model.family_.theta
    assert_close(model.fit(cells[:, :-1], cells[:, -1], counts).coef_, coef)
    assert model.family_.theta == pytest.approx(theta)


@pytest.mark.parametrize("penalty", ["lasso", "mcp"])
def test_shares_give_the_path_of_their_trials(penalty):
    X, y, _, trials = problem("binomial", p=8)
    listed = np.concatenate([np.arange(m) < round(m * s) for s, m in zip(y, trials, strict=True)])
    options = {"family": "binomial", "penalty": penalty, "alphas": 20, "tol": 1e-8}
    ours = sf.fit_path(X, y, sample_weight=trials, **options)
    assert ours.classes is None
    assert_close(ours.coefs, sf.fit_path(X.repeat(trials, axis=0), listed, **options).coefs)


def test_shares_that_are_fitted_almost_perfectly_are_not_taken_for_separated():
    rng = np.random.default_rng(0)
    X, trials = rng.normal(size=(40, 3)), np.full(40, 10**6)
    y = rng.binomial(trials, expit(X @ [2, 0.05, 0])) / trials
    model = sf.SparseRegressor(family="binomial").fit(X, y, trials)
    assert model.coef_ == pytest.approx([2, 0.05, 0], abs=0.005)


@pytest.mark.parametrize("criterion", ["bic", "cv_1se"])
@pytest.mark.parametrize("table", [False, True], ids=["measured", "tabulated"])
def test_overdispersed_shares_select_little_noise(table, criterion):
    kept = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = 1.0 * (rng.random((200, 8)) < 0.5) if table else rng.normal(size=(200, 8)) / 2
        trials, mean = np.exp(rng.uniform(1, 7, 200)).astype(int), expit(1.5 * X[:, 0] - 0.5)
        y = rng.binomial(trials, rng.beta(8 * mean, 8 * (1 - mean))) / trials
        model = sf.SparseRegressor(family="binomial", penalty="mcp", criterion=criterion, cv=5)
        kept.append(model.fit(X, y, trials).get_support())
        assert model.weight_type_ == "counts"
    assert np.array(kept)[:, 0].all() and np.array(kept)[:, 1:].mean() < 0.1


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_a_table_of_zeros_and_ones_is_fitted_as_the_classifier_fits_it(criterion):
    X, y, counts = [[0], [0], [1], [1]], [0.0, 1, 0, 1], [90, 10, 60, 40]
    options = {"criterion": criterion, "alpha": [0.2, 0.1, 1e-4]}
    ours = sf.SparseRegressor(family="binomial", **options).fit(X, y, counts)
    assert ours.coef_ == pytest.approx(np.log(6), abs=0.01)
    assert_close(ours.coef_, sf.SparseClassifier(**options).fit(X, y, counts).coef_)


def test_too_few_rows_of_shares_are_pointed_to_a_table_of_zeros_and_ones():
    with pytest.warns(UserWarning, match="2 rows of shares.*weight_type='counts'"):
        sf.SparseRegressor(family="binomial", cv=2).fit([[0], [1]], [0.1, 0.4], [100, 100])


@pytest.mark.parametrize("labels", [(0.0, 1.0), (-1, 1), (1.0, 2.0), ("no", "yes")], ids=str)
def test_a_path_still_takes_two_labels(labels):
    X, y, _ = make_problem("binomial")
    path = sf.fit_path(X, np.array(labels)[y.astype(int)], family="binomial", alphas=3)
    assert tuple(path.classes) == labels


@pytest.mark.parametrize(
    ("family", "value", "message"),
    [
        ("gamma", 0, "not positive in row 3.*tweedie"),
        ("tweedie", -1, "negative in row 3"),
        ("negative_binomial", -1, "negative in row 3"),
        ("binomial", 7, "7 in row 3.*successes / trials"),
        *[(name, np.nan, "y .*row 3") for name in FAMILIES],
        (NegativeBinomial(theta=0), 1, "theta must be"),
        (NegativeBinomial(theta="ml"), 1, "theta.*'auto'"),
        (Tweedie(power=3), 1, "power must be"),
        (Tweedie(power=2), 1, "use 'gamma'"),
        ("negbin", 1, "'negative_binomial'"),
    ],
    ids=str,
)
def test_bad_input_is_named(family, value, message):
    X, y = make_problem()[0], np.where(np.arange(80) == 3, value, 0.5)
    with pytest.raises(ValueError, match=message):
        sf.SparseRegressor(family=family).fit(X, y)


@pytest.mark.parametrize("name", ["negative_binomial", "tweedie", "binomial"])
def test_a_response_of_zeros_is_refused(name):
    with pytest.raises(ValueError, match="throughout the data"):
        sf.SparseRegressor(family=name).fit(make_problem()[0], np.zeros(80))


@pytest.mark.parametrize("name", ["negative_binomial", "gamma", "tweedie"])
def test_an_exposure_in_place_of_its_log_is_refused(name):
    X, y, _ = make_problem(name)
    with pytest.raises(ValueError, match="log of the exposure"):
        sf.SparseRegressor(family=name).fit(X, y, offset=np.linspace(1, 365, 80))


def test_a_family_whose_theta_is_not_yet_estimated_lists_its_members():
    assert "theta" in dir(sf.families.NegativeBinomial())
