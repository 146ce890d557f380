"""The stored simulation results are those that today's code gives."""

import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import sparsefold as sf

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
import simulations
from simulations import FIRST_REPLICATES, SIMULATIONS, check_same, results_path, run_quick


def first_replicates(name):
    path = FIRST_REPLICATES / f"{name}.csv"
    assert path.exists(), f"Run: python benchmarks/simulations.py {name}"
    return pd.read_csv(path)


@pytest.mark.parametrize("name", SIMULATIONS)
def test_the_first_replicates_score_as_stored(name):
    """If a method was changed on purpose, run `python benchmarks/simulations.py NAME`."""
    stored = first_replicates(name)
    (version,) = stored.pop("version").unique()
    assert version in set(pd.read_csv(results_path(name))["version"])
    check_same(stored, run_quick(name))


def test_every_study_and_results_file_is_covered():
    assert set(sf.studies.study_names()) <= set(SIMULATIONS)
    files = set(results_path("visa").parent.glob("*.csv"))
    ours = {path for path in files if not path.stem.endswith("_published")}
    assert ours <= set(map(results_path, SIMULATIONS))


def test_a_changed_default_is_noticed(monkeypatch):
    stored = first_replicates("orthonormalized").drop(columns="version")
    monkeypatch.setattr(sf, "SparseRegressor", partial(sf.SparseRegressor, cv=5))
    with pytest.raises(ValueError, match="rows differ"):
        check_same(stored, run_quick("orthonormalized"))


def test_a_rerun_replaces_only_its_parts_and_refuses_replicates_of_other_code(
    tmp_path, monkeypatch
):
    noise = tmp_path / "noise"  # in a file, where the runner cannot see it change

    def replicate(rng, design):
        return {"x": rng.normal(0, float(noise.read_text()))}

    def run(data=None, n_replicates=5, **options):
        return sf.studies.run_study(
            replicate, {"design": "a"}, n_replicates=n_replicates, **options
        )

    path = tmp_path / "summary.csv"
    toy = simulations.Simulation("", run, {"n_replicates": 2}, file=str(path), parts=("design",))
    monkeypatch.setitem(SIMULATIONS, "toy", toy)
    monkeypatch.setattr(simulations, "FIRST_REPLICATES", tmp_path)
    path.write_text("design,n,version\na,1,0.0.1\nb,1,0.0.1\n")
    noise.write_text("1")
    simulations.rerun("toy", tmp_path)
    written = pd.read_csv(path)[["design", "n", "version"]].to_numpy().tolist()
    assert written == [["a", 5, sf.__version__], ["b", 1, "0.0.1"]]
    assert pd.read_csv(tmp_path / "toy.csv")["replicate"].tolist() == [0, 1]
    noise.write_text("1.01")
    with pytest.raises(SystemExit, match="other code"):
        simulations.rerun("toy", tmp_path)
