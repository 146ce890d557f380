"""The site's sliders: their numbers against direct fits, and their figures in a browser."""

import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler

import sparsefold as sf
from sitebuild.sliders import PLACE, methods, penalties, place_sliders, sliders
from sitebuild.sliders.frames import Axis, Control, Frame, Mark, Panel, Slider
from sitebuild.sliders.page import as_html

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: f"penalties/{path.stem}" for path in (ROOT / "nbs/penalties").glob("*.ipynb")}
PAGES |= {
    "home": "index",
    "cut": "grouping/hierarchical",
    "binary_covariates": "grouping/binary_covariates",
    "visa": "models/visa/visa_net",
    "fusion": "models/subset/fusion",
    "varying": "models/varying/varying_coefficients",
    "bernoulli": "models/bernoulli/bernoulli_lasso",
    "credible_sets": "evidence/credible/credible_sets",
}


def data_of(html):
    return json.loads(re.search(r'application/json">(.*?)</script>', html)[1])


def test_the_home_slider_shows_a_direct_fit():
    X, y = sf.datasets.load_permeability()
    slider = methods.home()
    alpha = slider.controls[0].values[8]
    numbers = data_of(as_html("home", slider))["numbers"][8]
    scaled = StandardScaler().fit_transform(X)
    residuals = y - Lasso(alpha, tol=1e-8, max_iter=10**5).fit(scaled, y).predict(scaled)
    assert numbers["training error"] == f"{np.mean(residuals**2):.3f}"
    direct = sf.SparseRegressor(alpha=alpha).fit(X, y).summary()
    assert numbers["bits kept"] == f"{len(direct)} of 1107"
    assert numbers["strongest"] == direct.index[0]


def test_each_frame_of_a_penalty_is_the_direct_fit_at_its_setting():
    X, y = penalties.simulate()
    slider = sliders()["sparse_group_lasso"]()
    shown = data_of(as_html("any", slider))["numbers"]
    settings = product(*(control.values for control in slider.controls))
    for (alpha, mix), numbers in list(zip(settings, shown, strict=True))[::9]:
        penalty = sf.penalties.SparseGroupLasso(mix=mix)
        model = sf.SparseRegressor(penalty=penalty, groups=penalties.GROUPS, alpha=alpha, tol=1e-8)
        miss = model.fit(X, y).coef_ - penalties.TRUE_COEF
        error = miss @ penalties.COVARIANCE @ miss
        assert float(numbers["model error"]) == pytest.approx(error, rel=6e-3)
        noise = np.count_nonzero(model.coef_[penalties.TRUE_COEF == 0])
        assert numbers["noise columns kept"] == f"{noise} of 18"


def test_a_penalty_without_a_docstring_gets_a_slider_of_its_own_parameter():
    class Softer(sf.penalties.MCP):
        def __init__(self, *, slack=0.25):
            self.slack = slack

        gamma = property(lambda self: 2 + self.slack)

    slider = penalties.penalty_slider(Softer())
    assert [control.name for control in slider.controls] == ["alpha", "slack"]
    assert slider.frame(0.5, 0).numbers != slider.frame(0.5, 100).numbers


def test_only_a_line_of_its_own_is_replaced():
    line = "<!-- slider: lasso -->"
    placed = place_sliders(f"Write `{line}`.\n\n{line}")
    assert placed.count("<figure") == placed.count(line) == 1


@pytest.fixture
def tab(browser):
    """A phone's tab with no network, which fails the test if a script does."""
    context = browser.new_context(offline=True, viewport={"width": 390, "height": 800})
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors


@pytest.mark.browser
def test_marks_meet_their_ticks_and_names_stay_text(tab, tmp_path):
    name = "</script><i>$a$"

    def frame(k, label):
        return Frame([[Mark("dots", [10**k], [k], label=name)]], {name: label})

    panel = Panel(Axis(name, log=True, reverse=True), Axis("y"), name)
    controls = Control("k", [0, 1, 2], 0), Control(name, ["u", name], name)
    html = as_html("odd", Slider(name, controls, [panel], frame))
    path = tmp_path / "page.html"
    path.write_text(html.replace('"/assets', f'"{(ROOT / "nbs/assets").as_uri()}'))
    tab.goto(path.as_uri())
    tab.get_by_label("k", exact=True).fill("2")
    dot = tab.locator("path.slider-dots").bounding_box()
    across, up = (tab.locator(f"text:text-is('{tick}')").bounding_box() for tick in (100, 2))
    assert dot["x"] + dot["width"] / 2 == pytest.approx(across["x"] + across["width"] / 2, abs=2)
    assert dot["y"] + dot["height"] / 2 == pytest.approx(up["y"] + up["height"] / 2, abs=2)
    assert tab.get_by_role("status").inner_text().strip() == f"{name} {name}"
    assert tab.locator("figcaption").inner_text() == name


@pytest.mark.browser
def test_every_slider_is_on_its_page():
    for name, page in PAGES.items():
        cells = json.loads((ROOT / f"nbs/{page}.ipynb").read_text(encoding="utf-8"))["cells"]
        assert name in PLACE.findall("\n".join("".join(cell["source"]) for cell in cells)), page
    assert "<!-- slider" not in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.browser
@pytest.mark.parametrize("name", sorted(PAGES))
def test_each_control_changes_the_figure_and_the_numbers(name, tab):
    tab.goto((ROOT / f"_docs/{PAGES[name]}.html").as_uri())
    figure = tab.locator(f"#slider-{name}")

    def shown():
        return figure.locator(".slider-panels").inner_html(), figure.get_by_role(
            "status"
        ).inner_text()

    controls = figure.get_by_role("slider").all()
    assert controls
    for control in controls:
        start = control.input_value()
        control.press("Home")
        first = shown()
        control.press("End")
        assert all(before != after for before, after in zip(first, shown(), strict=True))
        assert not re.search("NaN|undefined|nan", "".join(first + shown()))
        control.fill(start)
    assert figure.evaluate("figure => figure.scrollWidth <= figure.clientWidth")
