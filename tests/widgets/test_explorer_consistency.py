"""What every explorer shows is its estimator's: after moves, an interrupt or a late drag."""

import re
from html import escape
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold, cross_val_score

import sparsefold as sf

pytest.importorskip("ipywidgets")

FOLDS = KFold(3, shuffle=True, random_state=0)
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(90, 4)).repeat(3, axis=1) + 0.5 * rng.normal(size=(90, 12)))
X = X.add_prefix("x").assign(t=rng.random(90))
y = X.x0 + X.x1 - 3 * X.x4 * X.t + 1.5 * rng.normal(size=90)
ILL = pd.Series(np.where(y + rng.normal(size=90) > 0, "ill", "well"))
OUTCOMES = pd.DataFrame({"cough": ILL, "fever": y + 3 * rng.normal(size=90) > 0})
TIMES = pd.DataFrame({"time": rng.exponential(np.exp(-y / 3)), "event": rng.random(90) < 0.8})


def squared_error(model, response, train, test):
    return mean_squared_error(response.iloc[test], model.predict(X.iloc[test]))


def binomial_deviance(model, response, train, test):
    return 2 * log_loss(response.iloc[test], model.predict_proba(X.iloc[test]))


def joint_deviance(model, response, train, test):
    states = response.to_numpy()[test]
    seen = (states[:, None] == model.states_).all(axis=2)
    return -2 * np.log(model.predict_joint_proba(X.iloc[test])[seen]).mean()


def added_cox_deviance(model, response, train, test):
    def deviance(rows):
        time, event = response.iloc[rows].to_numpy(float).T
        eta = X.iloc[rows].to_numpy() @ model.coef_
        return -2 * event @ (eta - np.log((time >= time[:, None]) @ np.exp(eta)))

    return (deviance(np.r_[train, test]) - deviance(train)) / len(test)


CLUSTERS = sf.HierarchicalGroups(n_groups=4)
# A model, its response, its error, and where to move each control: a share of its way, or a value.
CASES = {
    "lasso": (sf.SparseRegressor(criterion="bic"), y, squared_error, {"l1_ratio": 0.5}),
    "elastic net": (sf.SparseRegressor(l1_ratio="auto"), y, squared_error, {"alpha": 0.7}),
    "nonconvex": (
        sf.SparseRegressor(penalty="group_exponential", groups=CLUSTERS),
        y,
        squared_error,
        {"penalty__tau": 0.9, "alpha": 0.7},
    ),
    "classifier": (sf.SparseClassifier(), ILL, binomial_deviance, {"penalty": "mcp", "alpha": 0.8}),
    "cox": (sf.SparseCox(), TIMES, added_cox_deviance, {"penalty": "scad", "alpha": 0.8}),
    "visa": (sf.VisaRegressor(), y, squared_error, {"relax": 0.75, "ridge": 0.5}),
    "subset": (sf.BestSubsetRegressor(), y, squared_error, {"max_features": 0.5}),
    "fusion": (sf.FusionGroupRegressor(), y, squared_error, {"max_features": 0.5, "fusion": 0.6}),
    "varying": (sf.VaryingCoefficientRegressor(index="t"), y, squared_error, {"alpha": 0.5}),
    "varying, no refit": (
        sf.VaryingCoefficientRegressor(index="t", refit=False),
        y,
        squared_error,
        {"alpha_varying": 0.5},
    ),
    "varying classifier": (
        sf.VaryingCoefficientClassifier(index="t", n_basis=2),
        ILL,
        binomial_deviance,
        {"alpha": 0.7},
    ),
    "bernoulli": (sf.MultivariateBernoulliClassifier(), OUTCOMES, joint_deviance, {"alpha": 0.5}),
    "bernoulli, no refit": (
        sf.MultivariateBernoulliClassifier(refit=False),
        OUTCOMES,
        joint_deviance,
        {"alpha": 0.5},
    ),
}


def move(panel, name, to):
    widget = panel.controls[name]
    if isinstance(to, str):
        widget.value = to
    else:
        widget.index = int(to * len(widget.options))


def shown_error(panel):
    return float(re.search(r"held-out error (\S+) ±", panel.text.value)[1])


def shown_names(panel):
    return re.findall(r"<tr><td>(.*?)</td>", panel.text.value)


def first_column(summary):
    return [escape(str(name)) for name in summary.index.get_level_values(0)]


def state(panel):
    values = {name: widget.value for name, widget in panel.controls.items()}
    return values, panel.text.value, [image.value for image in panel.picture.children]


@pytest.mark.filterwarnings("ignore:The refit has no finite", "ignore:Some states are separated")
@pytest.mark.parametrize("case", CASES)
def test_the_error_and_the_list_are_those_of_the_estimator(case):
    model, response, error, moves = CASES[case]
    panel = sf.explore(clone(model).set_params(cv=FOLDS), X, response)
    for name, to in moves.items():
        move(panel, name, to)
        chosen = panel.estimator
        errors = [
            error(clone(chosen).fit(X.iloc[train], response.iloc[train]), response, train, test)
            for train, test in FOLDS.split(X)
        ]
        assert shown_error(panel) == pytest.approx(np.mean(errors), rel=1e-3)
        refitted = clone(chosen).fit(X, response).summary()
        assert list(refitted.index) == list(chosen.summary().index) != []
        assert shown_names(panel) == first_column(refitted)


def test_the_error_is_not_the_search_s_where_its_fits_end_elsewhere():
    bits, permeability = sf.datasets.load_permeability()
    bits = bits.iloc[:, :300].to_numpy()
    groups = sf.HierarchicalGroups(n_groups=30).fit(bits).labels_
    model = sf.SparseRegressor(penalty="group_exponential", groups=groups, cv=FOLDS)
    panel, remarks = sf.explore(model, bits, permeability), []
    for share in 0.15, 0.25, 0.35:
        move(panel, "alpha", share)
        scores = cross_val_score(
            panel.estimator, bits, permeability, cv=FOLDS, scoring="neg_mean_squared_error"
        )
        assert shown_error(panel) == pytest.approx(-scores.mean(), rel=1e-3)
        remarks.append("the search's own fits give" in panel.text.value)
    assert any(remarks)


def test_a_score_is_shown_as_in_the_tuning_table():
    panel = sf.explore(sf.SparseRegressor(cv=FOLDS, scoring="r2"), X, y)
    scores = cross_val_score(panel.estimator, X, y, cv=FOLDS)
    assert shown_error(panel) == pytest.approx(-scores.mean(), rel=1e-3)


@pytest.mark.parametrize(
    "model, name",
    [
        (sf.CredibleSets(), "fdr"),
        (sf.StabilitySelection(sf.SparseRegressor(), n_resamples=10), "expected_false"),
    ],
)
def test_a_selector_refits_to_the_list_on_show(model, name):
    panel = sf.explore(model, X, y)
    move(panel, name, 0.8)
    assert getattr(panel.estimator, name) == panel.controls[name].value != getattr(model, name)
    assert shown_names(panel) == first_column(clone(panel.estimator).fit(X, y).summary()) != []


def interrupt(*arguments, **options):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "model, name, to",
    [
        (sf.SparseRegressor(cv=3), "penalty", "group_lasso"),
        (
            sf.SparseRegressor(cv=3, penalty="group_lasso", groups=CLUSTERS),
            "groups__threshold",
            0.5,
        ),
        (sf.BestSubsetRegressor(cv=3), "max_features", 0.9),
    ],
)
def test_an_interrupted_fit_takes_the_panel_back(model, name, to, monkeypatch):
    panel, undisturbed = sf.explore(model, X, y), sf.explore(model, X, y)
    before, estimator = state(panel), repr(panel.estimator)
    with monkeypatch.context() as patch:
        patch.setattr(type(model), "fit", interrupt)
        with pytest.raises(KeyboardInterrupt):
            move(panel, name, to)
        assert state(panel) == before and repr(panel.estimator) == estimator
    for one in panel, undisturbed:
        move(one, name, to)
    assert state(panel) == state(undisturbed) != before


def test_an_interrupted_cross_validation_leaves_the_new_fit_without_an_error(monkeypatch):
    panel = sf.explore(sf.SparseRegressor(cv=3), X, y)
    monkeypatch.setattr(sf.SparseRegressor, "fit", interrupt)
    with pytest.raises(KeyboardInterrupt):
        move(panel, "alpha", 0.95)
    assert panel.estimator.alpha_ == panel.controls["alpha"].value
    assert shown_names(panel) == first_column(panel.estimator.summary())
    assert "held-out error" not in panel.text.value


def test_a_drag_counts_though_a_fit_has_replaced_its_slider():
    panel = sf.explore(sf.SparseRegressor(cv=3, penalty="mcp"), X, y)
    alpha, gamma = panel.controls["alpha"], panel.controls["penalty__gamma"]
    move(panel, "l1_ratio", 0.5)
    move(panel, "penalty", "lasso")
    assert panel.controls["alpha"] is not alpha
    alpha.index -= 10
    gamma.index += 1
    assert panel.estimator.alpha_ == panel.controls["alpha"].value
    assert panel.estimator.alpha_ == pytest.approx(alpha.value, rel=0.06)


def test_the_event_is_named():
    assert (
        "log odds of well, against ill" in sf.explore(sf.SparseClassifier(cv=3), X, ILL).text.value
    )
    panel = sf.explore(sf.MultivariateBernoulliClassifier(cv=3), X, OUTCOMES)
    assert "log odds of cough=well, fever=True" in panel.text.value


def test_a_long_name_leaves_room_for_its_bar():
    name = "concentration " * 12
    panel = sf.explore(sf.SparseRegressor(cv=3), X.rename(columns={"x0": name}), y)
    pixels = imread(BytesIO(panel.picture.children[1].value))
    is_coloured = np.ptp(pixels[..., :3], axis=2) > 0.3
    assert is_coloured.any(axis=0).mean() > 0.4 and name in shown_names(panel)
