"""The explorer with each kind of response and term, and beyond a search that stopped early."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.special import expit
from scipy.stats import nbinom
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

import sparsefold as sf
from sparsefold.support.fast_paths import thresholds

pytest.importorskip("ipywidgets")

FOLDS = KFold(3, shuffle=True, random_state=0)
PATHWAYS = {"A": ["x0", "x1", "x2"], "B": ["x1", "x2", "x3"], "C": ["x5", "x6"]}


def make_cases():
    """Return, by name, a model and the arguments of its `fit`."""
    rng, n = np.random.default_rng(0), 90
    X = pd.DataFrame(rng.normal(size=(n, 12))).add_prefix("x")
    X["site"] = rng.choice(["north", "south"], n)
    eta = (X.x0 - X.x1).to_numpy()
    y, mean, trials = eta + rng.normal(size=n), np.exp(eta / 2), rng.integers(1, 9, n)
    times = pd.DataFrame({"time": rng.exponential(np.exp(-eta)), "event": rng.random(n) < 0.8})
    shares = {"y": rng.binomial(trials, expit(eta)) / trials, "sample_weight": trials}
    cases = {
        "cox": (sf.SparseCox(strata_column="site"), {"y": times}),
        "classes": (sf.SparseClassifier(), {"y": pd.qcut(y, 3, ["low", "middle", "high"])}),
        "responses": (sf.SparseRegressor(), {"y": pd.DataFrame({"u": y, "v": X.x2 - y})}),
        "counts": (
            sf.SparseRegressor(family="negative_binomial"),
            {"y": rng.geometric(expit(eta))},
        ),
        "amounts": (sf.SparseRegressor(family="tweedie"), {"y": rng.gamma(rng.poisson(mean))}),
        "shares": (sf.SparseRegressor(family="binomial"), shares),
        "smooth": (sf.SparseRegressor(smooth=["x0", "x2"]), {"y": y + 2 * np.cos(2 * X.x2)}),
        "overlap": (sf.SparseRegressor(penalty="group_lasso", groups=PATHWAYS), {}),
        "gaps": (sf.SparseRegressor(missing="impute"), {"X": X.mask(rng.random(X.shape) < 0.05)}),
    }
    return {
        name: (model.set_params(cv=FOLDS), {"X": X, "y": y} | own)
        for name, (model, own) in cases.items()
    }


CASES = make_cases()


def shown_error(panel):
    return float(re.search(r"held-out error (\S+) ±", panel.text.value)[1])


def count_error(model, X, y):
    """Cross-validate by hand. Unlike the folds of a search, each refit estimates theta again."""
    theta, mean = model.family_.theta, cross_val_predict(model, X, y, cv=FOLDS)
    saturated, fitted = (nbinom.logpmf(y, theta, theta / (theta + mu)) for mu in (y, mean))
    return 2 * np.mean(saturated - fitted)


@pytest.mark.parametrize("case", CASES)
def test_the_panel_shows_the_fit_and_the_error_of_its_estimator(case):
    model, arguments = CASES[case]
    panel, tuned = sf.explore(model, **arguments), clone(model).fit(**arguments)
    np.testing.assert_allclose(panel.estimator.coef_, tuned.coef_, atol=1e-4)
    least = tuned.tuning_["cv_error"].min()
    expected = count_error(panel.estimator, **arguments) if case == "counts" else least
    assert shown_error(panel) == pytest.approx(expected, rel=1e-3)
    panel.controls["penalty"].value = "group_lasso" if case != "overlap" else "sparse_group_lasso"
    panel.controls["alpha"].index -= 12
    shown = panel.estimator
    assert not panel.controls["auto"].value
    np.testing.assert_allclose(shown.coef_, clone(shown).fit(**arguments).coef_, atol=2e-3)
    judged = clone(shown).set_params(alpha=[2 * shown.alpha, shown.alpha]).fit(**arguments)
    assert shown_error(panel) == pytest.approx(judged.tuning_["cv_error"].iloc[-1], rel=1e-2)
    assert panel.text.value.count("<tr><td>") == len(shown.summary())


@pytest.mark.parametrize("case, label", [("classes", "x0 (high)"), ("smooth", "x2, curved")])
def test_bars_name_their_output_and_shape(case, label):
    model, arguments = CASES[case]
    figure = Figure()
    next(sf.explore(model, **arguments)._subject.show(figure.add_subplot))
    assert label in [text.get_text() for text in figure.axes[1].get_yticklabels()]


@pytest.mark.parametrize("criterion", ["cv", "bic"])
def test_the_slider_goes_beyond_an_early_stop(criterion):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 60))
    y = X[:, :3] @ [2, -1, 1] + rng.normal(size=120)
    model = sf.SparseRegressor(cv=FOLDS, criterion=criterion)
    panel = sf.explore(model, X, y)
    stopped, slider = panel.estimator.path_, panel.controls["alpha"]
    assert "clearly risen" in stopped.stop_reason
    with thresholds(early_stop=np.inf):
        whole = clone(model).fit(X, y)
    stops = [value for _, value in slider.options]
    np.testing.assert_allclose(stops[::-1], whole.path_.alphas[:100])
    slider.index = 10
    assert panel.estimator.alpha_ == stops[10] < stopped.alphas[-1]
    np.testing.assert_allclose(panel.estimator.coef_, whole.path_.coefs[89], atol=1e-4)
    scores = cross_val_score(panel.estimator, X, y, cv=FOLDS, scoring="neg_mean_squared_error")
    assert shown_error(panel) == pytest.approx(-scores.mean(), rel=2e-3)
