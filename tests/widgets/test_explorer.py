"""The explorers' callbacks, driven through their widgets."""

import pickle
import re
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold, cross_val_score

import sparsefold as sf
from sparsefold.support.options import check_number
from sparsefold.widgets.penalty_explorer import explore_penalties

pytest.importorskip("ipywidgets")

FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(120, 3)).repeat(2, axis=1) + 0.5 * rng.normal(size=(120, 6))
    X = pd.DataFrame(numbers, columns=list("abcdef"))
    X["site"], X["t"] = rng.choice(["north", "south", "west"], 120), rng.random(120)
    return X, (X.a + X.b - 3 * X.c * X.t + (X.site == "west") + rng.normal(size=120)).to_numpy()


def response(model, y):
    if isinstance(model, sf.MultivariateBernoulliClassifier):
        return np.c_[y > 0, np.roll(y, 1) + y > 0]
    return y > 0 if "Classifier" in type(model).__name__ else y


def move(panel, **values):
    for name, value in values.items():
        panel.controls[name].value = value


def choices(widget):
    return [value for _, value in widget.options] if hasattr(widget, "options") else [False, True]


def shown_error(panel):
    return float(re.search(r"held-out error (\S+) ±", panel.text.value)[1])


def pictures(panel):
    return tuple(image.value for image in panel.picture.children)


def shown_names(panel):
    return re.findall(r"<tr><td>(.*?)</td>", panel.text.value)


MODELS = {
    "regressor": (sf.SparseRegressor(penalty="group_mcp"), "alpha penalty penalty__gamma groups"),
    "classifier": (sf.SparseClassifier(), "alpha penalty l1_ratio"),
    "visa": (sf.VisaRegressor(), "alpha relax ridge rescale"),
    "fusion": (sf.FusionGroupRegressor(), "max_features max_groups fusion threshold groups"),
    "subset": (sf.BestSubsetRegressor(), "max_features"),
    "varying": (sf.VaryingCoefficientRegressor(index="t"), "alpha alpha_varying n_basis refit"),
    "varying classifier": (sf.VaryingCoefficientClassifier(index="t"), "alpha alpha_varying"),
    "bernoulli": (sf.MultivariateBernoulliClassifier(), "alpha max_order refit"),
}


@pytest.mark.filterwarnings("ignore:The refit has no finite optimum")
@pytest.mark.parametrize("kind", MODELS)
def test_controls_reach_the_estimator_and_leave_the_model_alone(kind, data):
    model, names = clone(MODELS[kind][0]).set_params(cv=3), MODELS[kind][1].split()
    X, y = data[0], response(model, data[1])
    before = pickle.dumps(model)
    panel = sf.explore(model, X, y)
    np.testing.assert_allclose(panel.estimator.coef_, clone(model).fit(X, y).coef_, atol=1e-5)
    for name in [*names, "criterion"]:
        if name == "penalty":
            assert "oscar" in choices(panel.controls[name])
            continue
        widget, picture = panel.controls[name], pictures(panel)
        others = [value for value in choices(widget) if value != widget.value]
        widget.value = value = "correlation" if name == "groups" else others[len(others) * 2 // 3]
        assert "held-out error" in panel.text.value, (name, panel.text.value)
        chosen = panel.estimator
        if name == "groups":
            assert isinstance(chosen.groups, sf.CorrelationGroups)
        else:
            assert chosen.get_params()[name] == value
        assert len(shown_names(panel)) == len(chosen.summary())
        assert name != names[0] or pictures(panel) != picture
    np.testing.assert_allclose(chosen.coef_, clone(chosen).fit(X, y).coef_, atol=1e-3)
    assert pickle.dumps(model) == before


def test_a_family_needs_nothing_of_the_explorer(data):
    X, amounts = data[0], np.exp(data[1] / 3)
    panel = sf.explore(sf.SparseRegressor(family="gamma", cv=FOLDS), X, amounts)
    move(panel, penalty="mcp")
    scores = cross_val_score(
        panel.estimator, X, amounts, cv=FOLDS, scoring="neg_mean_gamma_deviance"
    )
    assert shown_error(panel) == pytest.approx(-scores.mean(), rel=2e-3)


@pytest.mark.parametrize(
    "options",
    [{"penalty": "group_exponential"}, {"penalty": "composite_mcp"}, {"l1_ratio": "auto"}],
)
def test_the_estimator_refits_to_its_own_list(options):
    X, y = sf.datasets.load_permeability()
    groups = sf.HierarchicalGroups().fit(X).labels_ if "penalty" in options else None
    panel = sf.explore(sf.SparseRegressor(groups=groups, cv=3, **options), X, y)
    slider = panel.controls["alpha"]
    for share in 0.1, 0.3, 0.6:
        slider.index = int(share * len(slider.options))
        refitted = clone(panel.estimator).fit(X, y)
        assert np.array_equal(refitted.get_support(), panel.estimator.get_support())


def test_weights_offset_and_row_groups_reach_the_fit(data):
    X, rng = data[0], np.random.default_rng(1)
    rows = {
        "sample_weight": rng.integers(0, 4, 120),
        "offset": rng.normal(size=120),
        "cv_groups": np.arange(120) // 4,
    }
    counts = rng.poisson(np.exp(rows["offset"] + 0.5 * X.a))
    model = sf.SparseRegressor(family="poisson", cv=3)
    panel = sf.explore(model, X, counts, **rows)
    model.fit(X, counts, **rows)
    assert shown_error(panel) == pytest.approx(model.tuning_["cv_error"].min(), rel=1e-3)
    np.testing.assert_allclose(panel.estimator.coef_, model.coef_)


def test_alpha_is_drawn_before_any_fit_and_going_back_fits_nothing(data, monkeypatch):
    panel = sf.explore(sf.SparseRegressor(cv=3), *data)
    move(panel, penalty="mcp")
    slider, fit, on_show = panel.controls["alpha"], sf.SparseRegressor.fit, []

    def watched(model, X, y):
        on_show.append(panel.text.value)
        return fit(model, X, y)

    monkeypatch.setattr(sf.SparseRegressor, "fit", watched)
    slider.index = len(slider.options) - 1
    assert len(on_show) == 3 and all(">0 selected" in text for text in on_show)
    assert panel.controls["alpha"] is slider
    move(panel, auto=True, penalty="lasso")
    assert {"a", "b", "c"} <= set(shown_names(panel)) and len(on_show) == 3


def test_a_moved_slider_stays_until_the_criterion_is_asked(data):
    model = sf.SparseRegressor(penalty=sf.penalties.MCP(gamma=3.3), alpha=0.4321, cv=3)
    panel = sf.explore(model, *data)
    assert not panel.controls["auto"].value
    move(panel, penalty__gamma=10)
    assert (panel.estimator.alpha_, panel.estimator.penalty.gamma) == (0.4321, 10)
    move(panel, penalty__gamma=3.3, criterion="bic")
    tuned = clone(model).set_params(alpha="auto", criterion="bic").fit(*data)
    assert panel.controls["auto"].value and panel.controls["alpha"].value == tuned.alpha_


def test_the_clustering_and_its_cut(data):
    grouper = sf.HierarchicalGroups(metric="correlation", n_groups=3)
    panel = sf.explore(sf.SparseRegressor(penalty="group_lasso", groups=grouper, cv=3), *data)
    move(panel, groups__threshold=1.0)
    assert panel.controls["groups__n_groups"].value == "auto"
    assert panel.estimator.grouper_.n_groups_ == 1
    move(panel, groups__n_groups=5, penalty="lasso")
    assert "groups" not in panel.controls and panel.estimator.groups is None
    move(panel, penalty="group_exponential", penalty__tau=0.5)
    assert panel.estimator.grouper_.n_groups_ == 5 and grouper.n_groups == 3


def test_a_failing_setting_shows_its_error_and_can_be_left(data):
    grouper = sf.HierarchicalGroups(metric="correlation")
    panel = sf.explore(sf.SparseRegressor(penalty="group_lasso", groups=grouper, cv=3), *data)
    move(panel, groups__metric="jaccard")
    with pytest.raises(ValueError, match="'a'"):
        _ = panel.estimator
    assert "Use metric “correlation”" in panel.text.value
    assert "&#x27;a&#x27;" in panel.text.value and not pictures(panel)
    move(panel, groups__metric="correlation")
    assert "held-out error" in panel.text.value and len(pictures(panel)) == 2


def test_warnings_and_impossible_folds_are_reported_in_the_panel(data):
    X, y = data
    panel = sf.explore(sf.SparseRegressor(), X, y, cv_groups=np.arange(120) % 3)
    assert "Using 3 folds" in panel.text.value
    panel = sf.explore(sf.SparseClassifier(criterion="bic"), X, y == y.max())
    assert "No held-out error" in panel.text.value and panel.estimator.alpha_ > 0


@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": "auto", "scoring": "r2"},
        {"alphas": [0.5, 0.1, 0.02], "random_state": None},
        {"penalty": "group_lasso", "groups": {"pair": ["a", "b"]}, "alpha": [0.3]},
    ],
)
def test_other_forms_of_the_parameters(options, data):
    panel = sf.explore(sf.SparseRegressor(cv=3, **options), *data)
    move(panel, criterion="bic")
    assert "held-out error" in panel.text.value
    assert clone(panel.estimator).fit(*data).alpha_ == panel.controls["alpha"].value


def test_stability_selection(data):
    model = sf.StabilitySelection(sf.SparseRegressor(), n_resamples=10)
    panel = sf.explore(model, *data)
    move(panel, expected_false=2)
    expected = model.set_params(expected_false=2).fit(*data).summary().index
    assert shown_names(panel) == list(expected) != []


def test_bad_input_raises_at_once(data):
    X, y = data
    with pytest.raises(TypeError, match="sparsefold's estimators"):
        sf.explore(Lasso(), X, y)
    with pytest.raises(ValueError, match="119 rows"):
        sf.explore(sf.SparseRegressor(), X, y[1:])
    with pytest.raises(ValueError, match="order"):
        sf.explore(sf.SparseRegressor(), X, pd.Series(y).iloc[::-1])
    with pytest.raises(TypeError, match="takes no offset"):
        sf.explore(sf.MultivariateBernoulliClassifier(), X, y > 0, offset=y)


def test_without_a_front_end_the_panel_displays_as_a_picture():
    assert list(explore_penalties()._repr_mimebundle_()) == ["image/png"]


def test_the_missing_extra_is_named(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    monkeypatch.delitem(sys.modules, "sparsefold.widgets.panel", raising=False)
    with pytest.raises(ImportError, match=r"\[explore\]"):
        sf.explore(sf.SparseRegressor(), *data)


def test_the_penalty_explorer_follows_its_controls():
    given = sf.penalties.SCAD(gamma=3.3)
    panel, seen = explore_penalties(given), set()
    for change in [{"penalty__gamma": 10}, {"alpha": 2}, {"beside": "mcp"}, {"penalty": "lasso"}]:
        move(panel, **change)
        seen.add(pictures(panel))
    assert len(seen) == 4 and "penalty__gamma" not in panel.controls
    move(panel, penalty="scad")
    assert (panel.estimator.gamma, given.gamma) == (10, 3.3)


def test_a_new_penalty_appears_with_the_range_that_it_accepts(data):
    class Softer(sf.penalties.MCP):
        name = "softer"

        def __init__(self, *, slack=0.25):
            self.slack = slack

        gamma = property(lambda self: 2 + self.slack)

        def settings(self, sizes, groups):
            return [2 + check_number("slack", self.slack, 0.2, 0.5, ends="(]")]

    for panel in explore_penalties(), sf.explore(sf.SparseRegressor(cv=3), *data):
        move(panel, penalty="softer", penalty__slack=0.4)
        assert choices(panel.controls["penalty__slack"]) == [0.25, 0.3, 0.4, 0.5]
        assert "fails" not in panel.text.value
    del Softer.name  # takes it off the menus of later tests
