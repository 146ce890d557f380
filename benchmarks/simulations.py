"""Rerun the simulations that the site reports, and rewrite their results files.

    python benchmarks/simulations.py [NAME ...] [--jobs N] [--data FOLDER]

Each simulation writes its summary, which a page reads, and the scores of a few of its first
replicates, which tests/studies/test_stored_results.py computes again. Both record the version.

Finished replicates are kept in --folder, so the same command resumes after an interruption.
Delete that folder after a change to the package. Afterwards run the pages that show the results,
which the command lists.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import credible_sets
import effects
import experiments
import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype
from threadpoolctl import threadpool_limits

import sparsefold as sf
from sparsefold import studies

ROOT = Path(__file__).parents[1]
FIRST_REPLICATES = ROOT / "tests/studies/first_replicates"
# Other rounding may stop a solver a sweep sooner or later, which moves a score by about its `tol`.
RELATIVE, ABSOLUTE = 2e-3, 2e-3
# It may also tip a near tie between two tuned fits. A changed method moves far more rows.
TIPPED_SHARE = 0.05


class Simulation(NamedTuple):
    """A simulation, and where its results go."""

    page: str  # the notebook that shows it
    run: Callable[..., pd.DataFrame]  # takes the options of `run_study`
    quick: dict  # the options that pick the replicates to test
    summarize: Callable[[pd.DataFrame], pd.DataFrame] = studies.summarize
    file: str | None = None  # under nbs/; by default studies/results/NAME.csv
    parts: tuple[str, ...] = ()  # if some parts need --data or R, the columns that name a part


def experiment(
    page: str, replicate: Callable, n_replicates: int, n_quick: int = 1, **options: object
) -> Simulation:
    """Describe a simulation that has one setting."""
    run = partial(studies.run_study, replicate, n_replicates=n_replicates)
    return Simulation(page, run, {"n_replicates": n_quick}, **options)


SIMULATIONS = {  # roughly, the cheapest first
    "heavy_tails": experiment("evidence/credible/tails", experiments.heavy_tails, 40, 4),
    "orthonormalized": experiment("studies/binary_covariates", experiments.orthonormalized, 100, 3),
    "strong_curves": experiment("studies/varying_coefficients", experiments.strong_curves, 100),
    "stability_bound": experiment("evidence/stability", experiments.stability_bound, 50),
    "visa": Simulation(
        "studies/visa", studies.run_visa, {"n_replicates": 1}, studies.summarize_visa
    ),
    "smooth_terms": Simulation(
        "models/glm/smooth",
        partial(
            studies.run_study,
            experiments.smooth_terms,
            settings=experiments.SMOOTH_CASES,
            n_replicates=50,
        ),
        {"n_replicates": 1, "settings": experiments.SMOOTH_CASES[:2]},
    ),
    "fixed_design": Simulation(
        "studies/binary_covariates",
        partial(studies.run_study, experiments.fixed_design, settings={"criterion": ["cv", "bic"]}),
        {"n_replicates": 1, "settings": {"criterion": "bic"}},
        lambda results: results.drop(columns="failure").round(3),
    ),
    "fusion": Simulation(
        "studies/fusion",
        studies.run_fusion,
        {"n_replicates": 1, "designs": "BD"},
        studies.summarize_fusion,
    ),
    "bernoulli": Simulation(
        "studies/bernoulli",
        studies.run_bernoulli,
        {"n_replicates": 2, "sizes": [(50, 2, 5), (100, 3, 5), (30, 2, 40)]},
    ),
    "varying_coefficients": Simulation(
        "studies/varying_coefficients",
        studies.run_varying_coefficients,
        {"n_replicates": 1, "designs": [("poisson", 200, 50, 1, 6), ("binomial", 200, 50, 1, 6)]},
    ),
    "selectors": Simulation(
        "studies/selectors", studies.run_selectors, {"n_replicates": 1, "designs": "permeability"}
    ),
    "effects": Simulation(
        "models/effects",
        effects.run,
        {"n_replicates": 1, "designs": ["wage"], "n_signals": [5]},
        file="models/results/effects.csv",
        parts=("design",),
    ),
    "credible_sets": Simulation(
        "evidence/credible/credible_sets",
        credible_sets.run,
        {"n_replicates": 2, "designs": ["alzheimer"], "signals": [True]},
        credible_sets.summarize,
        file="evidence/credible/results.csv",
        parts=("design", "method"),
    ),
    "binary_covariates": Simulation(
        "studies/binary_covariates", studies.run_binary_covariates, {"n_replicates": 1}
    ),
}


def results_path(name: str) -> Path:
    return ROOT / "nbs" / (SIMULATIONS[name].file or f"studies/results/{name}.csv")


def run_quick(name: str) -> pd.DataFrame:
    """Return the scores of the replicates that are tested, without the times."""
    simulation = SIMULATIONS[name]
    results = simulation.run(**simulation.quick, errors="raise")
    return results.drop(columns=["failure", "seconds"], errors="ignore")


def check_same(stored: pd.DataFrame, fresh: pd.DataFrame) -> None:
    """Raise a ValueError if two runs of the same replicates differ by more than rounding."""
    if list(stored) != list(fresh) or len(stored) != len(fresh):
        raise ValueError("The replicates no longer have the same rows and columns.")
    same = stored == fresh
    for column in fresh:
        if is_float_dtype(fresh[column]):
            same[column] = np.isclose(
                stored[column], fresh[column], RELATIVE, ABSOLUTE, equal_nan=True
            )
    moved = ~same.all(axis=1)
    if moved.mean() > TIPPED_SHARE:
        both = pd.concat({"stored": stored[moved], "now": fresh[moved]})
        raise ValueError(f"{moved.sum()} of {len(moved)} rows differ:\n{both}")


def first_replicates(name: str, results: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `results` that are tested, once today's code has given them again."""
    fresh = run_quick(name)
    keys = fresh.loc[:, :"replicate"].drop_duplicates()
    first = keys.merge(results)[fresh.columns]
    try:
        check_same(first, fresh)
    except ValueError as error:
        raise SystemExit(f"{name} was begun with other code. Delete its folder.\n{error}") from None
    return first


def write(table: pd.DataFrame, path: Path, parts: tuple[str, ...] = ()) -> None:
    """Store a table, and keep those parts of the stored one that it lacks."""
    if parts:
        stored = pd.read_csv(path)
        replaced = stored.set_index([*parts]).index.isin(table.set_index([*parts]).index)
        table = pd.concat([table, stored[~replaced]])
    table.to_csv(path, index=False, float_format="%.6g")


def rerun(name: str, folder: Path, n_jobs: int | None = None, data: Path | None = None) -> None:
    """Run a simulation in full, and write its two files."""
    simulation = SIMULATIONS[name]
    options = {"data": data} if simulation.parts else {}
    results = simulation.run(folder=folder / name, n_jobs=n_jobs, errors="raise", **options)
    first = first_replicates(name, results)
    summary = simulation.summarize(results)
    write(summary.assign(version=sf.__version__), results_path(name), simulation.parts)
    write(first.assign(version=sf.__version__), FIRST_REPLICATES / f"{name}.csv")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(SIMULATIONS)}")
    add("--jobs", type=int, metavar="N", help="worker processes; -1 for all cores")
    add("--folder", type=Path, default=ROOT / "build/simulations", help="default: %(default)s")
    add("--data", type=Path, metavar="FOLDER", help=credible_sets.DATA_HELP)
    given = parser.parse_args()
    if unknown := set(given.names) - set(SIMULATIONS):
        parser.error(f"{unknown.pop()} is not one of {', '.join(SIMULATIONS)}")
    for name in given.names or SIMULATIONS:
        start = perf_counter()
        rerun(name, given.folder, given.jobs, given.data)
        page = f"nbs/{SIMULATIONS[name].page}.ipynb"
        print(f"{name}: {perf_counter() - start:.0f} s. Now: nbdev-test {page} --save", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
