"""What a slider is made of. All coordinates are in the units of the data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike


class Mark(NamedTuple):
    """Points, and how to draw them.

    A `line` breaks at a NaN, and an `area` is a polygon. `stems` and `bars` rise from zero, and a
    `rule` crosses the panel at the one coordinate that it has. `spans` shade the panel between
    pairs of `x`. The `colour` names a CSS variable, a `label` earns an entry in the legend, and
    `sizes` are the radii of `dots` in pixels.
    """

    kind: Literal["line", "dashes", "area", "dots", "stems", "bars", "rule", "spans"]
    x: ArrayLike = ()
    y: ArrayLike = ()
    colour: str = "c0"
    label: str = ""
    sizes: ArrayLike = ()


class Axis(NamedTuple):
    """An axis, which by default spans the marks of all the frames, and so never moves.

    `names` label the positions 0, 1, 2 and so on. Marks beyond given `limits` are cut off.
    """

    label: str
    limits: tuple[float, float] | None = None
    log: bool = False
    reverse: bool = False
    names: Sequence[str] | None = None


class Panel(NamedTuple):
    """A pair of axes, and what they show in words, for a reader who cannot see them."""

    x: Axis
    y: Axis
    alt: str


class Control(NamedTuple):
    """A range input: its stops from left to right, and the one at which it opens."""

    name: str
    values: Sequence
    start: object


class Frame(NamedTuple):
    """The marks of each panel at one setting, and the numbers to print below them."""

    marks: Sequence[Sequence[Mark]]
    numbers: Mapping[str, object]


class Slider(NamedTuple):
    """A figure whose `frame` takes a value of each control. The caption is plain text."""

    caption: str
    controls: Sequence[Control]
    panels: Sequence[Panel]
    frame: Callable[..., Frame]
