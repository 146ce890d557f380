"""The parts of a numpydoc docstring."""

import inspect
import re
from typing import NamedTuple

LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises")


class Item(NamedTuple):
    """An entry of a section such as Parameters. Several names may share one."""

    names: tuple[str, ...]
    kind: str
    text: str


def sections(docstring: str | None) -> dict[str, str]:
    """Map each section's title to its text, and "" to the opening."""
    pieces = re.split(r"(?m)^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring or ""))
    return dict(zip(["", *pieces[1::2]], pieces[::2], strict=True))


def summary(docstring: str | None) -> str:
    """Return the first paragraph."""
    return " ".join(sections(docstring)[""].partition("\n\n")[0].split())


def items(section: str) -> list[Item]:
    """Return the entries of a section that is a list."""
    entries = []
    for entry in filter(None, re.split(r"(?<!,)\n(?=\S)", section.strip())):
        head, _, text = re.sub(r",\n(?=\S)", ", ", entry).partition("\n")
        names, _, kind = head.partition(" : ")
        entries.append(Item(tuple(names.split(", ")), kind, " ".join(text.split())))
    return entries
