"""Names that look like TeX or HTML appear as typed in every plot, table and widget."""

from html import escape

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt
from matplotlib.text import Text
from sklearn.base import clone, is_classifier

import sparsefold as sf

NAMES = ["cost ($) <b>", "a_$x$", r"_$\nosuch$"]
INDEX, OUTCOMES = "age $t$", ["$y_1$", "<i>$y_2$"]

MODELS = [
    sf.SparseRegressor(cv=3),
    sf.SparseRegressor(alpha=0.1),
    sf.SparseClassifier(cv=3),
    sf.VisaRegressor(cv=3),
    sf.FusionGroupRegressor(cv=3),
    sf.BestSubsetRegressor(cv=3),
    sf.VaryingCoefficientRegressor(index=-1, cv=3),
    sf.VaryingCoefficientClassifier(index=-1, cv=3),
    sf.MultivariateBernoulliClassifier(cv=3),
    sf.StabilitySelection(
        sf.SparseRegressor(penalty="group_lasso", groups={"$g$": NAMES[:1]}),
        n_resamples=10,
        expected_false=10,
    ),
]
GROUPERS = [sf.HierarchicalGroups(), sf.KModesGroups(), sf.BayesianGroups(), sf.CorrelationGroups()]


def data_for(model):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 2, (300, 5)), columns=[*NAMES, "u", "v"])
    y = 2 * X[NAMES].sum(axis=1).to_numpy() - 3 + rng.logistic(size=(2, 300))
    if hasattr(model, "index"):
        X[INDEX] = rng.random(300)
    if isinstance(model, sf.MultivariateBernoulliClassifier):
        return X, pd.DataFrame(y.T > 0, columns=OUTCOMES)
    return X, y[0] > 0 if is_classifier(model) else y[0]


@pytest.fixture
def drawn(monkeypatch):
    """Collect every text that matplotlib draws, refusing any that it would typeset."""
    texts, draw = [], Text.draw

    def record(self, renderer):
        if self.get_visible() and self.get_text():
            assert not (self.get_parse_math() and self.get_text().count("$") > 1), self.get_text()
            texts.append(self.get_text())
        draw(self, renderer)

    monkeypatch.setattr(Text, "draw", record)
    plt.switch_backend("agg")
    yield texts
    plt.close("all")


def assert_all_in(text, names=NAMES):
    assert [name for name in names if name not in text] == []


def assert_shown_as_typed(table):
    html = table._repr_html_()
    assert_all_in(html, [escape(name) for name in NAMES if "\\" not in name])
    assert "mathjax_ignore" in html


@pytest.mark.parametrize("model", MODELS + GROUPERS, ids=lambda model: type(model).__name__)
def test_plot_and_summary(model, drawn):
    model = clone(model).fit(*data_for(model))
    np.ravel(model.plot())[0].figure.draw_without_rendering()
    assert_all_in("\n".join(drawn), NAMES + [INDEX] * hasattr(model, "index"))
    assert_all_in("\n".join(drawn), OUTCOMES * hasattr(model, "max_order"))
    assert_shown_as_typed(model.summary())


@pytest.mark.parametrize("model", MODELS[2:], ids=lambda model: type(model).__name__)
def test_explorer(model, drawn):
    pytest.importorskip("ipywidgets")
    panel = sf.explore(model, *data_for(model))
    assert_all_in("\n".join(drawn))
    assert_all_in(panel.text.value, [escape(name) for name in NAMES])
    assert "mathjax_ignore" in panel.text.value


def test_the_other_tables():
    model = sf.VaryingCoefficientRegressor(index=-1)
    X, y = data_for(model)
    assert_shown_as_typed(model.fit(X, y).bands([0.5]))
    assert_shown_as_typed(model.adaptive_weights_)
    table = sf.compare(dict.fromkeys(NAMES, sf.SparseRegressor(alpha=0.1)), X, y, cv=2)
    assert_shown_as_typed(table)
    assert table.attrs["error"] == "mean squared error"


def test_ordinary_names_give_a_plain_frame():
    X, y = data_for(MODELS[1])
    assert type(clone(MODELS[1]).fit(X.to_numpy(), y).summary()) is pd.DataFrame
