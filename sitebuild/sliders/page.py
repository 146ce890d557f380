"""A slider as HTML that holds all its frames, with the scales already applied."""

import json
from collections.abc import Sequence
from html import escape
from itertools import product

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from sitebuild.sliders.frames import Axis, Control, Frame, Mark, Panel, Slider

_SIDE = 1000  # a panel's side in the whole numbers that the script reads; finer than its pixels
_MARGIN = 0.04  # of an axis, at each end
_MOST_TICKS = 6


def as_text(value: object) -> str:
    """Return a number with three significant digits, or all those before its point."""
    if not isinstance(value, float):
        return str(value)
    if np.isinf(value):
        return "∞"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


class _Scale:
    """Takes the values along one axis to positions in the panel."""

    def __init__(self, axis: Axis, values: Sequence[ArrayLike]) -> None:
        self.axis = axis
        spanned = np.hstack([*values]) if axis.limits is None else np.array(axis.limits)
        self.low, self.high = np.nanmin(spanned), np.nanmax(spanned)
        if axis.names:
            self.low, self.high = -0.3, len(axis.names) - 0.7

    def __call__(self, values: ArrayLike) -> list[int | None]:
        along = np.hstack([self.low, self.high, values]).astype(float)
        along = np.log(along) if self.axis.log else along
        shares = (along[2:] - along[0]) / (along[1] - along[0])
        shares = 1 - shares if self.axis.reverse else shares
        positions = _SIDE * (_MARGIN + (1 - 2 * _MARGIN) * shares)
        return [None if np.isnan(one) else round(one) for one in positions.tolist()]

    def _ticks(self) -> np.ndarray:
        if not self.axis.log:
            locator = MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10])
            ticks = np.asarray(locator.tick_values(self.low, self.high))
            return ticks[(self.low <= ticks) & (ticks <= self.high)].round(12) + 0.0
        for multiples in (1, 2, 5), (1, 3), (1,):
            ticks = np.outer(10.0 ** np.arange(-9, 9), multiples).ravel()
            ticks = ticks[(self.low <= ticks) & (ticks <= self.high)]
            if len(ticks) <= _MOST_TICKS:
                break
        return ticks

    def describe(self) -> dict:
        """Return the label, and the position and text of each tick."""
        names = self.axis.names
        ticks = self._ticks() if names is None else np.arange(len(names))
        texts = [f"{tick:g}" for tick in ticks] if names is None else names
        return {"label": self.axis.label, "ticks": [*zip(self(ticks), texts, strict=True)]}


def _scales(panel: Panel, marks: list[Mark]) -> tuple[_Scale, _Scale]:
    bases = [0.0 for mark in marks if mark.kind in ("stems", "bars")]
    x, y = [mark.x for mark in marks], [mark.y for mark in marks]
    return _Scale(panel.x, x), _Scale(panel.y, [*y, *bases])


def _placed(mark: Mark, x: _Scale, y: _Scale) -> str:
    placed: dict = {"kind": mark.kind, "colour": mark.colour, "x": x(mark.x), "y": y(mark.y)}
    if mark.kind in ("stems", "bars"):
        placed["base"] = y(0)[0]
    if mark.kind == "bars":
        placed["step"] = np.ptp(np.array(x([0, 1]))).item()
    if np.size(mark.sizes):
        placed["sizes"] = np.round(np.asarray(mark.sizes, float), 1).tolist()
    return json.dumps(placed)


def _data(slider: Slider, frames: list[Frame]) -> dict:
    """Return what the script draws. Frames share most marks, and list them by number."""
    numbered: dict[str, int] = {}
    panels, drawn = [], []
    for i, panel in enumerate(slider.panels):
        marks = [mark for frame in frames for mark in frame.marks[i]]
        x, y = _scales(panel, marks)
        legend = {mark.label: (mark.kind, mark.colour) for mark in marks if mark.label}
        panels.append({"x": x.describe(), "y": y.describe(), "alt": panel.alt, "legend": legend})
        placed = [[_placed(mark, x, y) for mark in frame.marks[i]] for frame in frames]
        drawn.append([[numbered.setdefault(one, len(numbered)) for one in own] for own in placed])
    return {
        "stops": [[as_text(value) for value in control.values] for control in slider.controls],
        "panels": panels,
        "marks": [json.loads(mark) for mark in numbered],
        "drawn": drawn,
        "numbers": [{name: as_text(one) for name, one in own.numbers.items()} for own in frames],
    }


def _input(control: Control) -> str:
    name, last = escape(control.name), len(control.values) - 1
    stops = f'max="{last}" value="{list(control.values).index(control.start)}"'
    field = f'<input type="range" aria-label="{name}" {stops}>'
    return f"<label><span>{name} <b></b></span>{field}</label>"


def as_html(name: str, slider: Slider) -> str:
    """Fit every setting of a slider, and return the figure that shows them."""
    settings = product(*(control.values for control in slider.controls))
    data = _data(slider, [slider.frame(*setting) for setting in settings])
    # A "<" in a column's name could end the script's element.
    text = json.dumps(data, separators=(",", ":")).replace("<", r"\u003c")
    return f"""<link rel="stylesheet" href="/assets/sliders.css">
<figure class="slider" id="slider-{name}">
<script type="application/json">{text}</script>
<noscript>This figure needs JavaScript.</noscript>
<div class="slider-panels"></div>
<div class="slider-controls">{"".join(map(_input, slider.controls))}</div>
<div class="slider-numbers" role="status"></div>
<figcaption>{escape(slider.caption)}</figcaption>
</figure>
<script src="/assets/sliders.js"></script>"""
