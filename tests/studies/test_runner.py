import json
import shutil
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge

from processes import run_python
from sparsefold.studies import load_study, run_study, summarize
from sparsefold.support.parallel import parallel_map

SETTINGS = {"size": [3, 30], "kind": "plain"}

SCRIPT = """
import sys, time
from sparsefold.studies import run_study

def replicate(rng):
    time.sleep(0.02)
    return {"draw": rng.random(), "odd": rng.choice(sorted({"a", "b", "c"})) in {"a", "c"}}

print(run_study(replicate, n_replicates=int(sys.argv[2]), folder=sys.argv[1]).to_csv())
"""


def draw(rng, size, kind):
    x = rng.standard_normal(size)
    return [{"method": "mean", "value": x.mean()}, {"method": "max", "value": x.max()}]


def test_streams_are_numpys_children_whatever_else_is_run():
    results = run_study(draw, SETTINGS, n_replicates=4, random_state=7)
    assert list(results) == ["size", "kind", "replicate", "method", "value", "failure"]
    children = np.random.default_rng(7).spawn(4)
    expected = [child.standard_normal(30).max() for child in children]
    assert results.query("size == 30 and method == 'max'")["value"].tolist() == expected


def test_summary_has_means_and_standard_errors(tmp_path):
    results = run_study(draw, SETTINGS, n_replicates=400)
    means = summarize(results).query("method == 'mean'")
    assert np.allclose(means["se"], (np.array([3, 30]) * 400) ** -0.5, rtol=0.1)
    assert means["mean"].iloc[0] == pytest.approx(results["value"][:800:2].mean())
    results.to_csv(tmp_path / "results.csv", index=False)
    assert_frame_equal(summarize(pd.read_csv(tmp_path / "results.csv")), summarize(results))


def test_numeric_labels_are_not_averaged_as_replicates():
    results = run_study(lambda rng: [{"k": k, "x": k**2} for k in (2, 3)], n_replicates=3)
    with pytest.raises(ValueError, match="by="):
        summarize(results)
    assert summarize(results, by="k")["mean"].tolist() == [4, 9]


def test_a_setting_may_be_named_like_a_statistic():
    summary = summarize(run_study(lambda rng, n: {"x": n}, {"n": [5, 7]}, n_replicates=3))
    assert summary[["n", "mean", "n_"]].to_numpy().tolist() == [[5, 5, 3], [7, 7, 3]]


def fragile(rng, limit):
    if (x := rng.random()) > limit:
        raise ArithmeticError("too large")
    return {"method": "only", "x": x}


def test_failures_are_counted_and_shown(tmp_path):
    failures = sum(child.random() > 0.5 for child in np.random.default_rng(0).spawn(20))
    with pytest.warns(RuntimeWarning, match=f"{20 + failures} of 60 .* ArithmeticError: too large"):
        results = run_study(fragile, {"limit": [1, 0.5, 0]}, n_replicates=20, folder=tmp_path)
    summary = summarize(results)
    assert summary["failed"].tolist() == [0, failures, 20]
    assert summary["n"].tolist() == [20, 20 - failures, 0]
    assert_frame_equal(load_study(tmp_path), results)
    with pytest.raises(ArithmeticError):
        run_study(fragile, {"limit": 0}, errors="raise")


@pytest.mark.parametrize(
    ("replicate", "options", "message"),
    [
        (draw, {"settings": {"sise": [3]}}, "Cannot call"),
        (draw, {"settings": {"size": [], "kind": "a"}}, "at least one"),
        (draw, {"settings": {"size": [3, 3], "kind": "a"}}, "Two settings"),
        (draw, {"settings": SETTINGS, "n_replicates": 0}, "n_replicates"),
        (draw, {"settings": SETTINGS, "random_state": None}, "random_state"),
        (lambda rng: 1.0, {}, "must return a dict"),
        (lambda rng: {"coef": np.ones(3)}, {}, "'coef' must be one number"),
        (lambda rng, n: {"n": 1}, {"settings": {"n": 5}}, "may not be named 'n'"),
    ],
)
def test_bad_input(replicate, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run_study(replicate, **options)


def test_resuming_runs_only_what_is_missing_wherever_the_log_was_cut(tmp_path):
    calls = []

    def counted(rng):
        calls.append(1)
        return {"name": "é\n", "x": rng.random(), "none": np.nan, "flag": np.True_}

    whole = run_study(counted, n_replicates=3, folder=tmp_path)
    log = tmp_path / "replicates.jsonl"
    text = log.read_bytes()
    for cut in [*range(0, len(text), 23), len(text) - 1, len(text)]:
        log.write_bytes(text[:cut])
        calls.clear()
        assert_frame_equal(run_study(counted, n_replicates=3, folder=tmp_path), whole)
        assert len(calls) == 3 - text[:cut].count(b"}]}")
    assert_frame_equal(run_study(counted, n_replicates=5, folder=tmp_path)[:3], whole)
    assert_frame_equal(run_study(counted, n_replicates=2, folder=tmp_path), whole[:2])
    assert len(calls) == 2 and len(load_study(tmp_path)) == 5


def test_a_killed_process_is_resumed_by_another(tmp_path):
    command = [sys.executable, "-c", SCRIPT, tmp_path]
    log = tmp_path / "replicates.jsonl"
    with subprocess.Popen([*command, "10000"]) as process:
        while process.poll() is None and not (log.exists() and log.read_bytes().count(b"\n") > 3):
            time.sleep(0.01)
        process.kill()
    n = len(load_study(tmp_path)) + 5
    subprocess.run([*command, str(n)], check=True, capture_output=True)
    expected = [child.random() for child in np.random.default_rng(0).spawn(n)]
    assert n > 5 and load_study(tmp_path)["draw"].tolist() == expected
    assert log.read_bytes().count(b"}]}") == n


STUDY = """
import functools, re, numpy as np, pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from scipy.stats import norm
from dataclasses import dataclass
NOISE = 1.0
PATTERN, ORDER, KINDS = re.compile("a+"), {"p": 1, "q": 2}, {"u", "v"}
TABLE = pd.DataFrame({"a": np.zeros(2000), "b": "text"})
MODEL = make_pipeline(Ridge(alpha=3))
@dataclass
class Design:
    rows: int = 11
    @property
    def shift(self): return 5
    @staticmethod
    def spread(): return 19
    def draw(self, rng): return rng.normal(self.shift, NOISE, (self.rows, 1))
@functools.cache
def helper(): return 7
def scaled(factor):
    return lambda x: factor * x
scale = scaled(13)
def replicate(rng, power=2, *, extra=0):
    X = Design().draw(rng)  # a comment
    assert PATTERN and ORDER and KINDS and norm.cdf(0)
    fit = MODEL.fit(X, X[:, 0] ** power)
    return {"x": sum(scale(fit.score(X, X)) + helper() for _ in "a") + TABLE["a"].sum() + extra}
study = functools.partial(replicate, extra=17)
"""


def define(text):
    namespace = {"__name__": "__main__"}
    exec(text, namespace)
    return namespace["study"]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("NOISE = 1.0", "NOISE = 1.5", "NOISE"),
        ("np.zeros(2000)", "np.eye(1, 2000, 1000)[0]", "TABLE"),
        ("alpha=3", "alpha=4", "MODEL"),
        ('"a+"', '"b+"', "PATTERN"),
        ('"p": 1, "q": 2', '"q": 2, "p": 1', "ORDER"),
        ('"v"}', '"w"}', "KINDS"),
        ("return 19", "return 20", "Design"),
        ("= 11", "= 12", "Design"),
        ("return 5", "return 6", "Design"),
        ("return 7", "return 8", "helper"),
        ("scaled(13)", "scaled(14)", "factor"),
        ("power=2", "power=3", "the function"),
        ("+ extra", "- extra", "the function"),
        ("extra=17", "extra=18", "the function"),
    ],
)
def test_a_changed_study_is_refused(tmp_path, old, new, named):
    stored = run_study(define(STUDY), n_replicates=1, folder=tmp_path)
    with pytest.raises(ValueError, match=f"What differs: .*{named}"):
        run_study(define(STUDY.replace(old, new)), n_replicates=2, folder=tmp_path)
    assert_frame_equal(load_study(tmp_path), stored)


def test_comments_and_fitting_in_place_are_not_changes(tmp_path):
    study = define(STUDY)
    run_study(study, n_replicates=1, folder=tmp_path)
    run_study(study, n_replicates=2, folder=tmp_path)
    resumed = run_study(define(STUDY.replace("# a comment", "\n")), n_replicates=3, folder=tmp_path)
    assert_frame_equal(resumed, run_study(study, n_replicates=3))


def test_another_process_sees_the_same_study(tmp_path):
    resume = f"import sparsefold; sparsefold.studies.run_study(study, folder={str(tmp_path)!r}, "
    for count in 1, 2:
        run_python(f"{STUDY}{resume}n_replicates={count})", PYTHONHASHSEED=count)
    assert len(load_study(tmp_path)) == 2


def test_data_in_a_setting_are_compared_by_content(tmp_path):
    run = partial(run_study, lambda rng, X: {"sum": X.sum()}, n_replicates=1, folder=tmp_path)
    X = np.zeros(5000)  # too long to be told apart by its label
    run([{"X": X}])
    run([{"X": X.copy()}])
    X[2500] = 1
    with pytest.raises(ValueError, match="the settings"):
        run([{"X": X}])


def test_a_folder_of_the_first_release_loads_whole_and_is_not_added_to(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("written_by_0.1.0"), tmp_path / "study")
    files = {path: path.read_bytes() for path in folder.iterdir()}
    settings = {"limit": [1, 0.5]}
    with pytest.warns(RuntimeWarning, match="too large"):
        expected = run_study(fragile, settings, n_replicates=4)
    assert_frame_equal(load_study(folder), expected)
    with pytest.raises(ValueError, match=r"What differs: sparsefold \(it was 0.1.0\)"):
        run_study(fragile, settings, n_replicates=5, folder=folder)
    assert files == {path: path.read_bytes() for path in folder.iterdir()}


def test_a_users_module_is_followed(tmp_path, monkeypatch):
    (tmp_path / "my_design.py").write_text("NOISE = 1\ndef draw(rng): return rng.normal(0, NOISE)")
    monkeypatch.syspath_prepend(tmp_path)

    def replicate(rng):
        import my_design

        return {"x": my_design.draw(rng)}

    run_study(replicate, n_replicates=1, folder=tmp_path / "run")
    sys.modules["my_design"].NOISE = 2
    with pytest.raises(ValueError, match="NOISE"):
        run_study(replicate, n_replicates=1, folder=tmp_path / "run")


def test_other_settings_or_seed_are_refused(tmp_path):
    run = partial(run_study, lambda rng, model: {"a": model.alpha}, n_replicates=1, folder=tmp_path)
    assert run({"model": [Ridge(2)]})["model"].tolist() == ["Ridge(alpha=2)"]
    with pytest.raises(ValueError, match="the settings"):
        run({"model": [Ridge(3)]})
    with pytest.raises(ValueError, match="random_state"):
        run({"model": [Ridge(2)]}, random_state=1)


def test_format_1_opens_and_a_later_format_is_refused(tmp_path):
    manifest = {"format": 1, "id": "a", "settings": [{"n": 5}], "identities": [{}]}
    (tmp_path / "study.json").write_text(json.dumps(manifest))
    (tmp_path / "replicates.jsonl").write_text(
        '\n{"study": "a", "setting": 0, "replicate": 0, "rows": [{"x": 0.5}]}'
        '\n{"study": "b", "setting": 0, "replicate": 1, "rows": [{"x": 9}]}'
    )
    assert load_study(tmp_path).iloc[:, :3].to_numpy().tolist() == [[5, 0, 0.5]]
    (tmp_path / "study.json").write_text('{"format": 99}')
    with pytest.raises(ValueError, match="Upgrade"):
        load_study(tmp_path)


def test_only_the_outer_loop_follows_parallel_config():
    both_running = threading.Barrier(2, timeout=20)
    spread = partial(parallel_map, items=range(2), n_jobs=None, prefer="threads", description="")

    def outer(_):
        both_running.wait()
        return set(spread(lambda _: threading.get_ident())) == {threading.get_ident()}

    with parallel_config(n_jobs=2):
        assert list(spread(outer)) == [True, True]
