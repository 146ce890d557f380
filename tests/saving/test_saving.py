"""`save` and `load`: exact in a new process, safe, and able to read every released format."""

import datetime
import enum
import hashlib
import json
import os
import pickle
import subprocess
import sys
from decimal import Decimal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from saved_models import HERE, cases, make_data, predictions
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import sparsefold as sf
from sparsefold.models.base import Model

CASES = cases(make_data())
_, X, Y = CASES["overlap"]


def all_it_shows(model, X):
    """Return a model's predictions, its tables and the pixels of its plot."""
    figure = np.ravel(model.plot())[0].figure
    figure.set_dpi(40)
    figure.canvas.draw()
    pixels = np.array(figure.canvas.buffer_rgba())
    plt.close("all")
    grouper = getattr(model, "grouper_", None)
    tables = [model.summary(), model.tuning_, *([grouper.summary()] if grouper else [])]
    return [model.predict(X), predictions(model, X), model.get_support(), pixels], tables


_IN_A_NEW_PROCESS = """
import pathlib, pickle, sys
import sparsefold as sf
from test_saving import CASES, all_it_shows
folder = pathlib.Path(sys.argv[1])
shown = {name: all_it_shows(sf.load(folder / name), X) for name, (_, X, _) in CASES.items()}
(folder / "shown").write_bytes(pickle.dumps(shown))
"""


@pytest.fixture(scope="module")
def shown_elsewhere(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, (model, X, y) in CASES.items():
        model.fit(X, y).save(folder / name)
    subprocess.run([sys.executable, "-c", _IN_A_NEW_PROCESS, folder], cwd=HERE, check=True)
    return pickle.loads((folder / "shown").read_bytes())


def test_the_cases_cover_every_model():
    public = (getattr(sf, name) for name in sf.__all__)
    models = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Model)}
    assert {type(model) for model, _, _ in CASES.values()} == models


@pytest.mark.parametrize("name", CASES)
def test_a_new_process_shows_exactly_the_same(shown_elsewhere, name):
    (arrays, tables), (model, X, _) = shown_elsewhere[name], CASES[name]
    expected_arrays, expected_tables = all_it_shows(model, X)
    for array, expected in zip(arrays, expected_arrays, strict=True):
        np.testing.assert_array_equal(array, expected, strict=True)
    for table, expected in zip(tables, expected_tables, strict=True):
        pd.testing.assert_frame_equal(table, expected, check_exact=True)
        assert table.attrs == expected.attrs


@pytest.mark.parametrize("name", CASES)
def test_format_1_is_still_read(name, tmp_path):
    folder = HERE / "format_1"
    (_, X, y), model = (
        cases(pd.read_csv(folder / "data.csv"))[name],
        sf.load(folder / f"{name}.json"),
    )
    with np.load(folder / "predictions.npz") as expected:
        np.testing.assert_allclose(predictions(model, X[:10]), expected[name], rtol=1e-10)
    model.summary().to_csv(tmp_path / "summary.csv")
    then, now = (
        pd.read_csv(path) for path in [folder / f"{name}.summary.csv", tmp_path / "summary.csv"]
    )
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-10)
    all_it_shows(model, X)
    # Every attribute that a fit now has must be there, or come from a migration.
    assert vars(clone(model).fit(X, y)).keys() <= vars(model).keys()


def round_trip(model, folder):
    model.save(folder / "model.json")
    return sf.load(str(folder / "model.json"))


DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 3)]
LABELS = [
    ["a", "é $x$ <b>", '"\n'],
    [False, True],
    [-1, 2**40, 7],
    np.array([1, 2, 3], np.uint8),
    np.array([1, 2, 3], np.float32),
    np.array([b"a", b"\xff"], object),
    DAYS,
    pd.to_datetime(DAYS).tz_localize("UTC"),
    [Decimal("1.5"), Decimal("2.50")],
    pd.interval_range(0, 3),
    pd.period_range("2020-01", periods=3, freq="M"),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: type(labels[0]).__name__)
def test_labels_of_any_type_come_back(labels, tmp_path):
    labels = pd.Series(labels)
    y = labels[pd.qcut(Y, len(labels), labels=False)].to_numpy()
    frame = X.assign(site=pd.Categorical(labels[np.arange(120) % len(labels)]))
    groups = dict(zip(labels, [["age", "site"], ["dose $"], ["bit"]], strict=False))
    model = sf.SparseClassifier(penalty="group_lasso", groups=groups, alpha=0.02).fit(frame, y)
    again = round_trip(model, tmp_path)
    np.testing.assert_array_equal(again.predict(frame), model.predict(frame), strict=True)
    pd.testing.assert_frame_equal(again.summary(), model.summary(), check_exact=True)
    assert again.groups == groups


def test_a_loaded_model_gives_effects_and_fits_again(tmp_path):
    factors = pd.Series([0, 1, 1, np.inf, 1], X.columns)
    model = sf.SparseRegressor(cv=KFold(3), penalty_factor=factors).fit(X, Y, offset=X["bit"])
    again = round_trip(model, tmp_path)
    assert again.effects(X, Y, offset=X["bit"]).equals(model.effects(X, Y, offset=X["bit"]))
    with pytest.raises(ValueError, match="needs offset"):
        again.predict(X)
    assert np.array_equal(again.fit(X, Y, offset=X["bit"]).coef_, model.coef_)


class Own(sf.penalties.Lasso):
    pass


class OwnCounts(sf.families.Poisson):
    pass


def test_options_that_are_code_are_left_out_with_a_warning(tmp_path):
    options = {"penalty": Own(), "scoring": lambda m, X, y: m.score(X, y), "family": OwnCounts()}
    model = sf.SparseRegressor(cv=3, alphas=5, **options).fit(X, Y.abs())
    with pytest.warns(UserWarning, match=r"\['penalty', 'scoring'\]"):
        again = round_trip(model, tmp_path)
    assert np.array_equal(again.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="set it again"):
        again.fit(X, Y.abs())


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path, model = tmp_path / "model.json", sf.SparseRegressor(alpha=0.1)
    path.write_text("old")
    with pytest.raises(NotFittedError):
        model.save(path)
    odd = dict.fromkeys(enum.Enum("Kind", "one"), ["age"])
    with pytest.raises(TypeError, match="Kind.*cannot be saved"):
        sf.SparseRegressor(penalty="group_lasso", groups=odd, alpha=0.1).fit(X, Y).save(path)

    def full_disk(descriptor):
        raise OSError("No space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        model.fit(X, Y).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("one") / "model.json"
    sf.SparseRegressor(alpha=0.125).fit(X, Y).save(path)
    return path.read_text()


def load_text(text, folder):
    (folder / "model.json").write_bytes(text if isinstance(text, bytes) else text.encode())
    return sf.load(folder / "model.json")


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: text.replace("0.125", "0.126"), "damaged"),
        (lambda text: text.replace('"model"', '"medal"'), "damaged"),
        (lambda text: pickle.dumps(text), "not a saved model"),
        (lambda text: "[1, 2]", "not a saved model"),
        (lambda text: "[" * 100_000, "not a saved model"),
        (lambda text: text.replace('"format_version":1', '"format_version":2'), "upgrade"),
    ],
)
def test_a_bad_file_is_named(text, tmp_path, change, message):
    with pytest.raises(ValueError, match=f"model.json.*{message}"):
        load_text(change(text), tmp_path)


def test_a_file_that_an_editor_reformatted_is_read(text, tmp_path):
    content = json.loads(text, parse_constant=pytest.fail)
    pretty = json.dumps(content, indent=2, sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    assert load_text(pretty.encode("utf-8-sig"), tmp_path).alpha == 0.125


@pytest.mark.parametrize("name", ["os.system", "subprocess.Popen", "compare", "kernel", "datasets"])
def test_a_file_can_name_only_our_classes(text, tmp_path, name):
    content = json.loads(text)
    content["model"]["class"] = name
    digest = hashlib.sha256(json.dumps(content["model"], sort_keys=True).encode())
    with pytest.raises(ValueError, match="needs the class"):
        load_text(json.dumps(content | {"sha256": digest.hexdigest()}), tmp_path)


def test_the_file_holds_no_rows(tmp_path):
    sizes = []
    for rows in np.arange(120), np.arange(120).repeat(50):
        model = sf.SparseRegressor(smooth=["age"], alphas=8, alpha_min_ratio=0.1, criterion="bic")
        model.fit(X.iloc[rows], Y.iloc[rows]).save(tmp_path / "model.json")
        sizes.append((tmp_path / "model.json").stat().st_size)
    assert sizes[1] < sizes[0] + 6000  # one digit a row would exceed this
