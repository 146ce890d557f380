"""Compare the early stop with the whole grid, on real data and on varied simulated problems.

python benchmarks/early_stop.py               goes on from where the table ends
python benchmarks/early_stop.py --first 7000 --count 100 --table other.csv
"""

import argparse
import sys
from pathlib import Path

import pandas as pd
from results import RESULTS, Results

sys.path.append(str(Path(__file__).parents[1] / "tests/tuning"))
from varied_problems import loss_from_stopping, real, simulated  # noqa: E402

FIRST_SEED = 200_000  # the rule was developed on smaller seeds
MOST_LOSS = 0.1  # standard errors


def report(table: pd.DataFrame) -> None:
    print(f"{len(table)} problems; {(table['tried'] < table['of']).sum()} stopped early.")
    print(f"{table['same'].sum()} chose the same alpha as the whole grid.")
    print(f"{(table['loss'] > MOST_LOSS).sum()} lost over {MOST_LOSS} standard errors.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=FIRST_SEED, help="the first seed")
    parser.add_argument("--count", type=int, default=440, help="of simulated problems")
    parser.add_argument("--table", type=Path, default=RESULTS / "early_stop.csv")
    given = parser.parse_args()
    results = Results(given.table, ["problem"])
    for seed in range(given.first, given.first + given.count):
        if not results.find(problem=f"seed {seed}"):
            problem = simulated(seed)
            results.put(problem=f"seed {seed}", **problem.words, **loss_from_stopping(problem))
    for problem in real():
        name = "{data}, {penalty}".format(**problem.words)
        if not results.find(problem=name):
            results.put(problem=name, **problem.words, **loss_from_stopping(problem))
    report(results.frame())


if __name__ == "__main__":
    main()
