"""A data frame, from the HTML that pandas stored, as a Markdown table."""

import math
import re
from statistics import median
from xml.etree import ElementTree

from sitebuild.prose import escape

_DIGITS = 3
# Six decimals, or an exponent, is how pandas prints a number that nobody rounded.
_UNROUNDED = re.compile(r"-?\d+\.(\d{6,}|\d+e[-+]\d+)")
_NUMBER = re.compile(r"[-+]?([\d,]*\.?\d+(e[-+]\d+)?%?|inf)|–|…|")
_SYMBOLS = {"NaN": "–", "<NA>": "–", "NaT": "–", "...": "…"}


def _grid(rows: list[ElementTree.Element]) -> list[list[str]]:
    """Return the text at each place, repeating that of a cell that spans several."""
    places: list[dict[int, str]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        for cell in row:
            left = min(set(range(len(places[top]) + 1)) - places[top].keys())
            text = " ".join("".join(cell.itertext()).split())
            for covered in places[top : top + int(cell.get("rowspan", 1))]:
                for column in range(left, left + int(cell.get("colspan", 1))):
                    covered[column] = _SYMBOLS.get(text, text)
    return [[row[column] for column in sorted(row)] for row in places]


def _rounded(column: list[str]) -> list[str]:
    """Give unrounded numbers the decimals at which a typical one has three digits."""
    sizes = [abs(float(text)) for text in column if _UNROUNDED.fullmatch(text) and float(text)]
    decimals = _DIGITS - 1 - math.floor(math.log10(median(sizes))) if sizes else 0
    decimals = min(max(decimals, 0), _DIGITS + 1)

    def shorten(value: float) -> str:
        vanishes = value != 0 and round(value, decimals) == 0
        return f"{value:.2g}" if vanishes else f"{value:.{decimals}f}"

    return [shorten(float(text)) if _UNROUNDED.fullmatch(text) else text for text in column]


def is_frame(html: str) -> bool:
    """Return whether stored HTML is a data frame's."""
    return bool(re.search(r'<table[^>]* class="dataframe"', html))


def _titles(head: list[list[str]], n_levels: int) -> tuple[list[str], str]:
    """Return one title for each column, and the name that the columns have together."""
    name = ""
    if n_levels and len(head) > 1 and not any(head[-1][n_levels:]):
        # The index's names have a row to themselves, below those of the columns' levels.
        name = head[0][n_levels - 1] if len(head) == 2 else ""
        head = [[""] * n_levels + row[n_levels:] for row in head[:-1]] + head[-1:]
    return [", ".join(filter(None, levels)) for levels in zip(*head, strict=True)], name


def frame_as_markdown(html: str) -> str:
    """Return the table, with one row of headings and without an index that only counts rows."""
    before, _, after = html[html.index("<table") :].partition("</table>")
    table = ElementTree.fromstring(before.replace("&nbsp;", " ") + "</table>")
    n_levels = len(table.findall("tbody/tr[1]/th"))
    titles, name = _titles(_grid(table.findall("thead/tr")), n_levels)
    body = _grid(table.findall("tbody/tr"))
    columns = [_rounded([row[j] for row in body]) for j in range(len(titles))]
    counts = all(text in (str(i), "…") for i, text in enumerate(columns[0]))
    if n_levels == 1 and counts and not titles[0]:
        titles, columns = titles[1:], columns[1:]
    rules = ["--:" if all(map(_NUMBER.fullmatch, column)) else ":--" for column in columns]
    rows = [map(escape, titles), rules, *(map(escape, row) for row in zip(*columns, strict=True))]
    notes = [f"Columns: {escape(name)}."] if name else []
    notes += re.findall(r"<p>(.*?)</p>", after)  # the shape, if pandas left some out
    return "\n\n".join(["\n".join(f"| {' | '.join(row)} |" for row in rows), *notes])
