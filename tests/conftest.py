"""Threads, the order of the tests, and the browser."""

import os
import shutil

import pytest

# The tests run side by side. Workers and subprocesses inherit these before they load NumPy.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")

# From a cold cache much of the time goes to numba, so no two workers should compile the same
# kernels. One worker takes all the files of a topic: a folder, or the word after `test_` where a
# folder is large. The property test compiles nearly every kernel and takes longest. The
# next topic compiles the path solver, those after it do without, and the notebooks come last.
FIRST_TOPICS = ["properties", "evidence", "grouping", "packaging", "fusion", "visa", "bernoulli"]
LAST_TOPICS = ["interrupts", "notebooks"]


def topic(item):
    folder = item.path.parent.name
    return item.path.stem.split("_")[1] if folder in ("tests", "models", "engine") else folder


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    order = [*FIRST_TOPICS, None, *LAST_TOPICS]
    items.sort(key=lambda item: order.index(topic(item) if topic(item) in order else None))
    for item in items:
        if topic(item) not in ("notebooks", "site"):
            item.add_marker(pytest.mark.xdist_group(topic(item)))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "The browser tests need Chromium on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
