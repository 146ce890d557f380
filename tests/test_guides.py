"""What the guides state without running it agrees with the code."""

import re
from pathlib import Path

from fastcore.nbio import read_nb

import sparsefold as sf
from sparsefold.families.multinomial import MOST_CLASSES
from sparsefold.grouping.levels import MAX_LEVELS
from sparsefold.models.bernoulli.estimator import MAX_ENTRIES, MAX_PROBABILITIES
from sparsefold.models.bernoulli.likelihood import MAX_OUTCOMES
from sparsefold.models.checks import MOST_ORTHONORMALIZED
from sparsefold.models.glm.curves import MOST_SMOOTH_ENTRIES
from sparsefold.models.subset.mixed_integer import MOST_COLUMNS
from sparsefold.models.visa import homotopy
from sparsefold.support.options import MAX_BYTES

NBS = Path(__file__).parents[1] / "nbs"


def text_of(page):
    return "\n".join(cell.source for cell in read_nb(NBS / f"{page}.ipynb").cells)


def test_the_table_of_limits():
    stated = re.findall(r"(?m)\| ([\d,.]+) \|$", text_of("guides/limits"))
    assert [float(number.replace(",", "")) for number in stated] == [
        MAX_BYTES / 1e9,
        MAX_LEVELS,
        MOST_ORTHONORMALIZED,
        MOST_CLASSES,
        MOST_SMOOTH_ENTRIES,
        MOST_COLUMNS,
        homotopy._MOST_ACTIVE,
        homotopy._MOST_NUMBERS,
        MAX_OUTCOMES,
        MAX_ENTRIES,
        MAX_PROBABILITIES,
    ]


def test_the_table_of_data_sets():
    rows = re.findall(r"\| `(load_\w+)` \| (\d+) × (\d+)", text_of("datasets/real"))
    stated = {name: (int(n), int(p)) for name, n, p in rows}
    assert set(stated) == {name for name in sf.datasets.__all__ if name.startswith("load_")}
    del stated["load_leukemia"]  # whose file is not installed
    assert stated == {name: getattr(sf.datasets, name)()[0].shape for name in stated}
