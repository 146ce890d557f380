"""Mend pandoc's MathML where a browser would set it differently from TeX."""

import re
from xml.etree.ElementTree import Element, fromstring, tostring

_SCRIPTED = ("msub", "msup", "msubsup", "munder", "munderover")
_SIGNS = ("+", "−")


def _group(*children: Element) -> Element:
    row = Element("mrow")
    row.extend(children)
    return row


def _nucleus(node: Element) -> Element:
    return _nucleus(node[0]) if node.tag in _SCRIPTED else node


def _is_function(node: Element) -> bool:
    """Return whether a node is a name such as log or max, with any scripts."""
    node = _nucleus(node)
    if node.tag == "mrow":
        return len(node) == 2 and node[1].text == "\N{FUNCTION APPLICATION}"
    return node.get("mathvariant") == "normal" and len(node.text or "") > 1


def _close_bars(row: Element) -> None:
    """Pandoc takes every | for an opening bracket, and ‖ for "is parallel to"."""
    operators = [node for node in map(_nucleus, row) if node.tag == "mo"]
    for bar in [node for node in operators if node.text == "|"][1::2]:
        bar.set("form", "postfix")
    for node in operators:
        if node.text == "∥":
            node.text = "‖"
        if "minsize" in node.attrib:
            node.attrib |= {"lspace": "0", "rspace": "0"}


def _space_signs(row: Element) -> None:
    """A + or − is spaced after a closing bar, and not after a large opening bracket."""
    for before, node in zip(map(_nucleus, row), row[1:], strict=False):
        if node.text in _SIGNS and before.text == "|" and before.get("form") == "postfix":
            node.tag = "mo"
        elif node.text in _SIGNS and before.text in ("(", "[", "{"):
            node.tag = "mi"
    if "padding-left: 0" in row.get("style", "") and len(row) and row[0].text in (*_SIGNS, "∼"):
        row[0].tag = "mo"  # it continues the column before
        row[0].set("form", "infix")


def _space_functions(row: Element) -> None:
    for i in reversed(range(1, len(row))):
        before, node = _nucleus(row[i - 1]), _nucleus(row[i])
        ends_term = before.tag not in ("mo", "mspace") or before.get("form") == "postfix"
        starts_term = node.tag not in ("mo", "mspace")
        if ends_term and starts_term and (_is_function(before) or _is_function(node)):
            row.insert(i, Element("mspace", width="0.167em"))


def _mend_scripts(node: Element) -> None:
    if "minsize" in node[0].attrib:  # or the script would stand beside the bracket's usual size
        node[0] = _group(node[0], Element("mi"))
    if node.tag in ("msup", "msubsup") and node[-1].text in ("′", "″"):  # which are already raised
        prime = node[-1]
        node.remove(prime)
        prime.tag = "mi"
        node[0] = _group(node[0], prime)
        node.tag = "mrow" if node.tag == "msup" else "msub"


def _mend(formula: re.Match) -> str:
    math = fromstring(re.sub(r' xmlns="[^"]*"', "", formula[0]))
    for row in [node for node in math.iter() if node.tag in ("mrow", "mtd")]:
        _close_bars(row)
        _space_signs(row)
        _space_functions(row)
    for node in [node for node in math.iter() if node.tag in _SCRIPTED]:
        _mend_scripts(node)
    return tostring(math, encoding="unicode", short_empty_elements=False)


def mend_formulas(html: str) -> str:
    """Return the HTML with each formula mended."""
    return re.sub(r"(?s)<math.*?</math>", _mend, html)
