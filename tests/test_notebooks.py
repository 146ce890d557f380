"""Every notebook runs in a process of its own, and the code that a page shows runs as shown."""

import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparsefold as sf

TESTS = Path(__file__).parent
NBS = TESTS.parent / "nbs"
NOTEBOOKS = sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
each_notebook = pytest.mark.parametrize(
    "path", NOTEBOOKS, ids=lambda path: path.relative_to(NBS).with_suffix("").as_posix()
)


def run_notebook(path):
    from notebook_runner import run

    return run(path)


def run_leukemia_on_simulated_data(path):
    from notebook_runner import run

    sf.datasets.load_leukemia = simulated_leukemia
    return run(path, skipped=set())


def simulated_leukemia(path=None, *, target="bcr_abl"):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(76, 20))).add_prefix("probe ")
    noise = rng.logistic(size=76) if target == "bcr_abl" else 0
    return X.assign(age=rng.integers(15, 60, 76)), (3 * X["probe 0"] > noise).astype(int)


@pytest.fixture
def first_failure(monkeypatch):
    # The fork server does not inherit sys.path.
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
    if "forkserver" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["notebook_runner", __name__])
    else:
        context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as process:
        yield lambda path, run=run_notebook: process.submit(run, path).result()


@each_notebook
def test_runs(path, first_failure):
    if failure := first_failure(path):
        pytest.fail(failure, pytrace=False)


def test_the_guide_whose_data_are_not_installed_runs_on_a_stand_in(first_failure):
    if failure := first_failure(NBS / "guides/leukemia.ipynb", run_leukemia_on_simulated_data):
        pytest.fail(failure, pytrace=False)


def write_notebook(path, sources):
    cells = [
        {"cell_type": "markdown" if text[:2] == "##" else "code", "metadata": {}, "source": text}
        for text in sources
    ]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}))
    return path


SF = "import sparsefold as sf"
FAULTS = {
    "a failing cell": ("pages", ["#| slow\n1 / 0", "sf.fit_path"], "name 'sf' is not defined"),
    "a failing hidden cell": ("guides", ["a = 1", "#| hide\nassert a == 2"], "AssertionError"),
    "a hidden import": ("guides", [f"#| hide\n{SF}", "sf.fit_path"], "does not define ['sf']"),
    "a hidden value": ("guides", ["#| echo: false\na = 1", "a += 1"], "name 'a' is not defined"),
    "an exported value": ("pages", ["#| export\na = 1", "## Example", "a += 1"], "'a' is not"),
    "an earlier value": ("pages", ["a = 1", "## Example", "a += 1"], "name 'a' is not defined"),
    "IPython's names": ("guides", ["eval('display')"], "name 'display' is not defined"),
    "a private module": ("guides", ["from sparsefold.models import base"], "not a public name"),
    "a private path": ("pages", ["## Example", SF, "sf.penalties.mcp.MCP"], "not a public name"),
    "a private member": ("guides", [SF, "sf.SparseCox()._reserved()"], "not a public name"),
    "a slow cell's keyword": ("guides", [SF, "#| slow\nsf.compare(folds=5)"], "'folds'"),
}


@pytest.mark.parametrize(("folder", "sources", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_reported(folder, sources, message, tmp_path, first_failure):
    assert message in first_failure(write_notebook(tmp_path / folder / "page.ipynb", sources))


def test_a_page_goes_on_from_its_example_which_runs_once(tmp_path, first_failure):
    example = ["## Example", "open('ran', 'x').close()\na = 1"]
    sources = ["a = b = 0", *example, "## Checks", "assert (a, b) == (1, 0)"]
    assert first_failure(write_notebook(tmp_path / "page.ipynb", sources)) is None


@each_notebook
def test_stored_outputs_suit_the_site(path):
    for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
        for output in cell.get("outputs", []):
            assert output["output_type"] != "error"
            assert output.get("name") != "stderr", "A warning shows its author's paths."
