"""Sliders that work on a static page, from fits that are made as the site is built.

A Markdown line `<!-- slider: NAME -->` becomes a figure. A slider is a function that returns a
`Slider` of `frames`; `page` fits every setting and writes the results into the page, and
`nbs/assets/sliders.js` draws them. To add one, write its function in `methods` and list it here.
A penalty has one under its own name as soon as it is defined.
"""

import re
from collections.abc import Callable
from functools import partial

from sitebuild.sliders import methods
from sitebuild.sliders.frames import Slider
from sitebuild.sliders.page import as_html
from sitebuild.sliders.penalties import penalty_slider
from sparsefold.widgets.controls import penalty_menu

PLACE = re.compile(r"^<!-- slider: (\w+) -->$", re.MULTILINE)


def sliders() -> dict[str, Callable[[], Slider]]:
    """Return the function that makes each slider, by name."""
    return {name: partial(penalty_slider, one) for name, one in penalty_menu().items()} | {
        "home": methods.home,
        "cut": methods.cut,
        "binary_covariates": methods.binary_covariates,
        "visa": methods.visa,
        "fusion": methods.fusion,
        "varying": methods.varying,
        "bernoulli": methods.bernoulli,
        "credible_sets": methods.credible_sets,
    }


def _block(place: re.Match) -> str:
    return f"```{{=html}}\n{as_html(place[1], sliders()[place[1]]())}\n```"


def place_sliders(markdown: str) -> str:
    """Return Markdown in which each line that names a slider is replaced by that slider."""
    return PLACE.sub(_block, markdown)
