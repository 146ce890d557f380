"""A table of results that is saved after each row, so that a run can be stopped and resumed."""

from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parents[1] / "nbs/guides/results"


class Results:
    """The rows of a CSV file, each known by its entries in the columns `key`."""

    def __init__(self, path: Path, key: list[str]) -> None:
        self.path, self.key = path, key
        self.rows = pd.read_csv(path).to_dict("records") if path.exists() else []

    def find(self, **entries: object) -> dict:
        """Return the first row that has these entries, or an empty one."""
        return next((row for row in self.rows if entries.items() <= row.items()), {})

    def put(self, **row: object) -> None:
        """Add a row, or update the one with its key."""
        if old := self.find(**{name: row[name] for name in self.key}):
            old.update(row)
        else:
            self.rows.append(row)
        self.frame().to_csv(self.path, index=False, float_format="%.4g")

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)
