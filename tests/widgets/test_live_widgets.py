"""The explorers in a real browser, with a live kernel behind Voila."""

import socket
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.browser

PATIENCE = 400_000  # ms: the first fit may have to compile the solver
NAMES = ["cost ($) <b>", "a_$x$"]
CELLS = [
    f"""
import numpy as np, pandas as pd, sparsefold as sf
from sparsefold.widgets.penalty_explorer import explore_penalties
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(100, 6)), columns={NAMES} + list("cdef"))
y = X.iloc[:, 0] - X.iloc[:, 1] + rng.normal(size=100)
sf.explore(sf.SparseRegressor(), X, y).add_class("model")
""",
    'explore_penalties().add_class("shapes")',
    "sf.SparseRegressor().fit(X, y).summary()",
    'pd.DataFrame({"plain": ["$z$"]})',
]


def wait_until_listening(server, port):
    for _ in range(600):
        assert server.poll() is None, "Voila exited"
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    pytest.fail("Voila did not start")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    import nbformat

    path = tmp_path_factory.mktemp("live") / "panel.ipynb"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}}
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    options = "--no-browser", "--Voila.ip=127.0.0.1", f"--port={port}", "--show_tracebacks=True"
    with subprocess.Popen([sys.executable, "-m", "voila", path, *options]) as server:
        try:
            wait_until_listening(server, port)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def page(address, browser):
    page = browser.new_page()
    page.route(lambda url: not url.startswith(address), lambda route: route.abort())
    page.goto(address, timeout=PATIENCE)
    page.set_default_timeout(90_000)
    page.locator(".shapes img").last.wait_for()
    return page


def slider(panel, name):
    return panel.locator(".widget-slider", has_text=name).locator(".noUi-handle")


def test_names_are_not_typeset(page):
    # A plain frame is typeset, which shows that MathJax has been at work on this page.
    page.locator("table.dataframe", has_text="plain").locator("mjx-container").wait_for()
    for table in page.locator(".model table"), page.locator("table.dataframe", has_text="twins"):
        assert all(name in table.inner_text() for name in NAMES)
        assert table.locator("mjx-container, b").count() == 0


def test_the_alpha_slider_changes_the_selection(page):
    panel = page.locator(".model")
    picture = panel.locator("img").last.get_attribute("src")
    assert NAMES[1] in panel.inner_text()
    slider(panel, "alpha").press("End")
    panel.get_by_text("0 selected").wait_for()
    assert NAMES[1] not in panel.inner_text()
    assert panel.locator("img").last.get_attribute("src") != picture
    panel.get_by_label("let the criterion choose").check()
    panel.get_by_text(NAMES[1]).first.wait_for()


def test_a_penalty_brings_its_own_slider(page):
    panel = page.locator(".shapes")
    panel.get_by_label("penalty").select_option("scad")
    panel.get_by_text("SCAD()").wait_for()
    slider(panel, "gamma").press("ArrowRight")
    panel.get_by_text("SCAD(gamma=4.0)").wait_for()


def test_a_narrow_window_keeps_pictures_and_sliders_usable(page):
    panel = page.locator(".model")
    page.set_viewport_size({"width": 420, "height": 800})
    first, second = (image.bounding_box() for image in panel.locator("img").all())
    assert first["x"] == second["x"] and 330 < first["width"] < 420
    assert first["width"] / first["height"] == pytest.approx(4.7 / 3.3, rel=0.02)
    page.set_viewport_size({"width": 1280, "height": 800})
    first, second = (image.bounding_box() for image in panel.locator("img").all())
    assert first["y"] == second["y"]
    track = panel.locator(".widget-slider", has_text="alpha").locator(".noUi-base")
    assert track.bounding_box()["width"] > 500
