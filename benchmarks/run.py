"""Run a benchmark beside the peers, and write the table that the performance page shows.

python benchmarks/run.py tuned         the estimators, as users call them
python benchmarks/run.py families      paths of survival times, several outputs and the rest
python benchmarks/run.py paths         Gaussian, binomial and Poisson paths

Only what a table lacks is measured, so a run goes on where it was stopped. To start afresh, delete
the table. `--again ours` times our side anew, against the peers' stored times, and `--again all`
times both. Once a path has a row in the table, only its fastest peer is run.
"""

import argparse
import os
from pathlib import Path

os.environ.update(
    dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
)

import paths  # noqa: E402 (BLAS reads its thread count on import)
import peers  # noqa: E402
import samples  # noqa: E402
import tuned  # noqa: E402
from results import RESULTS, Results  # noqa: E402
from workloads import CLASSIC_PATHS, PATHS, TUNED, VARIANTS  # noqa: E402

TABLES = {"tuned": TUNED, "families": PATHS, "paths": CLASSIC_PATHS}
LINE = "{variant}, {workload}: {seconds:.3g} s, {mb:.0f} MB"
PEER_LINE = "; {peer} {more}{peer_seconds:.3g} s; ratio {more}{ratio:.3g}, aim {target:.3g}"


def measure_tuned(name: str, variant: str, results: Results, with_peers: bool, cap: float) -> dict:
    workload = TUNED[name]
    row = tuned.time_ours(workload, VARIANTS[variant])
    if workload.yardstick:
        seconds = results.find(variant=variant, workload=workload.yardstick)["seconds"]
        row |= {"peer": f"our {workload.yardstick}", "peer_seconds": seconds, "stopped": False}
    elif workload.peer and with_peers:
        row |= tuned.time_peer(workload, VARIANTS[variant], cap or tuned.CAP)
    return row


def measure_path(name: str, variant: str, results: Results, with_peers: bool, cap: float) -> dict:
    workload = (PATHS | CLASSIC_PATHS)[name]
    race = paths.Race(workload, VARIANTS[variant])
    row = race.time_ours()
    if with_peers:
        known = results.find(variant="base", workload=name)
        row |= race.time_peers(paths.first_tolerances(workload, known), cap or paths.CAP)
    return row


def describe(row: dict) -> str:
    if not isinstance(row.get("peer"), str):
        return LINE.format(**row)
    ratio, more = row["peer_seconds"] / row["seconds"], ">" if row["stopped"] else ""
    missed = "  MISSED" if ratio < row["target"] else ""
    return (LINE + PEER_LINE).format(**row, ratio=ratio, more=more) + missed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("benchmark", choices=TABLES)
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=["base", "seed", "half"])
    parser.add_argument("--again", choices=["ours", "all"], help="what to measure anew")
    parser.add_argument("--cap", type=float, help="the CPU seconds at which a peer is stopped")
    parser.add_argument("--table", type=Path, help="another CSV file to update")
    given = parser.parse_args()
    if set(given.only or ()) - set(names := list(TABLES[given.benchmark])):
        parser.error(f"--only takes these workloads: {names}")
    return given


def main() -> None:
    given = parse_arguments()
    peers.install()
    workloads = TABLES[given.benchmark]
    measure = measure_tuned if given.benchmark == "tuned" else measure_path
    results = Results(given.table or RESULTS / f"{given.benchmark}.csv", ["variant", "workload"])
    for variant in given.variants:
        for name in given.only or workloads:
            key = {"variant": variant, "workload": name}
            if name == "wheat" and not samples.WHEAT.exists():
                print(f"wheat is left out: there is no {samples.WHEAT}.")
            elif given.again or not results.find(**key):
                with_peers = given.again == "all" or not results.find(**key)
                row = measure(name, variant, results, with_peers, given.cap)
                results.put(**key, target=workloads[name].target or float("nan"), **row)
                print(describe(results.find(**key)), flush=True)


if __name__ == "__main__":
    main()
