"""A penalty that is written in a notebook, whose cells are edited and run again."""

import pytest

from sparsefold.penalties import Penalty, check_penalty, kernel, nearest_for_size

SLOPE = "@kernel\ndef slope(level):\n    return {} * FACTOR * level"
KERNELS = """
@kernel
def _value(coef, level, settings):
    return {} * level * abs(coef[0])

@kernel
def _subgradient(coef, target, level, settings, out):
    out[0] = nearest_for_size(coef[0], target[0], slope(level))
"""
CLASS = "class Mine(Penalty):\n    value, subgradient = _value, _subgradient"


def test_the_check_never_passes_on_code_that_has_been_edited():
    notebook = {"__name__": "__main__", "Penalty": Penalty, "kernel": kernel, "FACTOR": 1.0}
    notebook["nearest_for_size"] = nearest_for_size

    def check_after(*cells):
        for cell in cells:
            exec(cell, notebook)
        check_penalty(notebook["Mine"]())

    check_after(SLOPE.format(1), KERNELS.format(1), CLASS)
    with pytest.raises(AssertionError, match="slope of value"):
        check_after(SLOPE.format(2))
    check_after("FACTOR = 0.5")
    first = notebook["Mine"]
    with pytest.raises(AssertionError, match="Run the cell of the class again"):
        check_after(KERNELS.format(3))
    with pytest.raises(AssertionError, match="slope of value"):
        check_after(CLASS)
    check_penalty(first())  # a later penalty may use the same names
