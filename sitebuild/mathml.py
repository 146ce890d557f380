"""Mend the spacing of pandoc's MathML where it differs from TeX's."""

import re

# Pandoc takes every | for an opening bracket, and so a + or − that follows for a sign.
_BAR = re.compile(r'(<mo stretchy="false" form="prefix">\|</mo>)(<mi>([+−])</mi>)?')
_FUNCTION = re.compile(r'<mrow>(?=<mi mathvariant="normal">\w+</mi><mo>&#8289;</mo></mrow>)')


def _mend(formula: re.Match) -> str:
    is_open = False

    def bar(match: re.Match) -> str:
        nonlocal is_open
        is_open = not is_open
        if is_open:
            return match[0]
        return match[1].replace("prefix", "postfix") + (f"<mo>{match[3]}</mo>" if match[3] else "")

    mended = _BAR.sub(bar, formula[0])
    mended = mended.replace('form="postfix">∥', 'form="postfix">‖')  # a norm, not "is parallel to"
    return _FUNCTION.sub('<mrow class="function">', mended)  # content.css spaces it


def mend_spacing(html: str) -> str:
    """Return the HTML with each formula mended."""
    return re.sub(r"(?s)<math.*?</math>", _mend, html)
