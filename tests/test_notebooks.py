"""Every notebook runs from top to bottom in a process of its own, but for its slow cells."""

import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
NBS = TESTS.parent / "nbs"
NOTEBOOKS = sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
each_notebook = pytest.mark.parametrize(
    "path", NOTEBOOKS, ids=lambda path: path.relative_to(NBS).with_suffix("").as_posix()
)


def run_notebook(path):
    from notebook_runner import run

    return run(path)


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
        yield lambda path: process.submit(run_notebook, path).result()


@each_notebook
def test_runs(path, first_failure):
    if failure := first_failure(path):
        pytest.fail(failure, pytrace=False)


def test_a_failing_cell_is_reported_and_a_slow_one_skipped(tmp_path, first_failure):
    sources = ["#| slow\n1 / 0", "import os", "sf.fit_path", "pass"]
    cells = [{"cell_type": "code", "metadata": {}, "source": source} for source in sources]
    path = tmp_path / "failing.ipynb"
    path.write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}))
    assert "name 'sf' is not defined" in first_failure(path)


@each_notebook
def test_stored_outputs_suit_the_site(path):
    for cell in json.loads(path.read_text(encoding="utf-8"))["cells"]:
        for output in cell.get("outputs", []):
            assert output["output_type"] != "error"
            assert output.get("name") != "stderr", "A warning shows its author's paths."
