"""A fit to simulated data, beside the coefficients that made them."""

import numpy as np

from sitebuild.sliders.frames import Axis, Mark, Panel
from sparsefold.penalties import Floats


def truth_panel(limits: tuple[float, float] | None = None) -> Panel:
    """Return the axes for `against_truth`."""
    alt = "The fitted coefficient of each selected column, over a bar for its true value."
    return Panel(Axis("column"), Axis("coefficient", limits), alt)


def against_truth(coef: Floats, truth: Floats) -> list[Mark]:
    """Draw the true coefficients as bars, and the nonzero fitted ones as stems."""
    columns = np.arange(1, len(coef) + 1)
    real, false = (coef != 0) & (truth != 0), (coef != 0) & (truth == 0)
    return [
        Mark("bars", columns, truth, "muted", "truth"),
        Mark("stems", columns[real], coef[real], "c0", "fitted"),
        Mark("stems", columns[false], coef[false], "c1", "fitted to noise"),
    ]


def model_error(coef: Floats, truth: Floats, covariance: Floats) -> float:
    """Return the mean squared error of the fitted mean on new rows, apart from the intercept's."""
    return float((coef - truth) @ covariance @ (coef - truth))
