"""The slider of any penalty. All fit the same data, so that their pages can be compared."""

import re
from functools import cache
from inspect import getdoc

import numpy as np
from sklearn.base import clone

import sparsefold as sf
from sitebuild.sliders.frames import Axis, Control, Frame, Mark, Panel, Slider
from sitebuild.sliders.truth import against_truth, model_error, truth_panel
from sparsefold.penalties import Floats, Penalty
from sparsefold.widgets.controls import penalty_choices

# One group matters throughout, one in two of its columns, one weakly, and three not at all.
TRUE_COEF = np.r_[[1.5] * 5, [0] * 5, 3, 0, 0, 2, 0, [0] * 5, [-0.5] * 5, [0] * 5]
GROUPS = np.repeat(np.arange(6), 5)
COVARIANCE = 0.5 * (GROUPS[:, None] == GROUPS) + 0.5 * np.eye(len(GROUPS))
_ALPHAS = 5.0, 3.0, 2.0, 1.5, 1.0, 0.8, 0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05
_MOST_SHAPES = 7
_ESTIMATES = np.linspace(0, 4, 41)
_STRONG_PARTNER = 3.0


def simulate() -> tuple[Floats, Floats]:
    """Return 100 rows of standardized columns, and their response."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, len(GROUPS))) @ np.linalg.cholesky(COVARIANCE).T
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, X @ TRUE_COEF + 2 * rng.standard_normal(100)


def _shape_controls(penalty: Penalty) -> list[Control]:
    """Offer the penalty's first numeric parameter, if it has one."""
    for name, default in penalty.get_params(deep=False).items():
        choices = penalty_choices(penalty, name)
        if choices and not isinstance(default, bool):
            spaced = np.linspace(0, len(choices) - 1, _MOST_SHAPES).round().astype(int)
            return [Control(name, sorted({default, *(choices[i] for i in spaced)}), default)]
    return []


def _threshold_marks(penalty: Penalty, alpha: float) -> list[Mark]:
    def rule(*partner: float) -> list[float]:
        return [penalty.threshold([estimate, *partner], alpha)[0] for estimate in _ESTIMATES]

    unshrunk = Mark("dashes", _ESTIMATES, _ESTIMATES, "muted", "no shrinkage")
    if penalty.scope == "column":
        return [unshrunk, Mark("line", _ESTIMATES, rule(), "c0", penalty.name)]
    return [
        unshrunk,
        Mark("line", _ESTIMATES, rule(0), "c0", "partner at 0"),
        Mark("line", _ESTIMATES, rule(_STRONG_PARTNER), "c1", f"partner at {_STRONG_PARTNER:g}"),
    ]


def _numbers(penalty: Penalty, coef: Floats) -> dict[str, object]:
    kept, matters = coef != 0, TRUE_COEF != 0
    numbers: dict[str, object] = {
        "true columns kept": f"{kept[matters].sum()} of {matters.sum()}",
        "noise columns kept": f"{kept[~matters].sum()} of {(~matters).sum()}",
    }
    if penalty.scope == "group":
        numbers["groups kept"] = f"{len(set(GROUPS[kept]))} of {len(set(GROUPS))}"
    if penalty.scope == "all":
        numbers["distinct sizes"] = len(np.unique(np.abs(coef[kept]).round(8)))
    return numbers | {"model error": model_error(coef, TRUE_COEF, COVARIANCE)}


def _caption(penalty: Penalty, shapes: list[Control]) -> str:
    rule = "a column's least-squares estimate"
    if penalty.scope != "column":
        rule += ", and how that changes when the column has a strong partner"
    caption = (
        f"The first panel shows what the penalty makes of {rule}. The second is a fit to 100 "
        "simulated rows, whose columns are correlated in groups of five. Lower alpha to let "
        "columns in, and find the least model error: the mean squared error of the fitted mean."
    )
    for name, _, _ in shapes:
        # The docstring says what the parameter means.
        entry = re.search(rf"^{name} : .*\n((?: +.*\n?)+)", getdoc(penalty) or "", re.MULTILINE)
        meaning = " ".join(entry[1].replace("`", "").split()) if entry else ""
        caption += f" Then move {name}." + (f" ({meaning})" if meaning else "")
    return caption


def penalty_slider(penalty: Penalty) -> Slider:
    """Show a penalty's thresholding rule beside its fit, by alpha and by its own parameter."""
    X, y = simulate()
    shapes = _shape_controls(penalty)
    groups = GROUPS if penalty.scope == "group" else None

    @cache
    def fit(*shape: float) -> tuple[Penalty, dict[float, Floats]]:
        own = clone(penalty).set_params(**{c.name: v for c, v in zip(shapes, shape, strict=True)})
        path = sf.fit_path(X, y, penalty=own, groups=groups, alphas=_ALPHAS, tol=1e-6)
        return own, dict(zip(_ALPHAS, path.coefs, strict=True))

    def frame(alpha: float, *shape: float) -> Frame:
        own, coefs = fit(*shape)
        marks = _threshold_marks(own, alpha), against_truth(coefs[alpha], TRUE_COEF)
        return Frame(marks, _numbers(own, coefs[alpha]))

    thresholds = Panel(
        Axis("least-squares estimate"),
        Axis("penalized estimate"),
        "The thresholding rule: the penalized estimate against the least-squares estimate.",
    )
    controls = [Control("alpha", _ALPHAS, 0.5), *shapes]
    return Slider(_caption(penalty, shapes), controls, [thresholds, truth_panel()], frame)
