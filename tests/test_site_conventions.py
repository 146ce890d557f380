"""What the site asks of each notebook. These tests need no browser, and no built site."""

import re

import pytest
import yaml
from fastcore.nbio import read_nb

from sitebuild import NBS
from sitebuild.cells import alt_text
from sitebuild.navigation import Sidebar
from sitebuild.pages import Page, notebooks, written_pages
from sitebuild.prose import cited_equations
from sitebuild.reference import reference_pages


def equation_faults(cells):
    prose = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    tags = [int(tag) for tag in re.findall(r"\\tag\{(\d+)\}", prose)]
    if tags != list(range(1, len(tags) + 1)):
        yield f"the tags run {tags}"
    for number in cited_equations(prose) - set(tags):
        yield f"equation {number} is cited, and no display has that tag"
    if any(display.count(r"\tag") > 1 for display in prose.split("$$")):
        yield "a display has two tags"


def output_faults(cells):
    for cell in cells:
        draws = any("image/png" in output.get("data", {}) for output in cell.get("outputs", []))
        if draws and "hide" not in cell.directives and not alt_text(cell):
            yield f"no fig-alt in the cell that ends: {cell.source[-60:]}"


@pytest.mark.parametrize("path", notebooks())
def test_notebook(path):
    cells = read_nb(notebooks()[path]).cells
    assert re.fullmatch(r"# .+\n+(> .+\n?)+", cells[0].source), "not just a title and a summary"
    assert [*equation_faults(cells), *output_faults(cells)] == []


def names_in(entries):
    for entry in entries:
        for name, below in entry.items() if isinstance(entry, dict) else [(entry, [])]:
            yield name
            yield from names_in(below)


def test_the_sidebar_has_each_page_once_and_takes_new_ones():
    new = [Page("penalties/log", "Log", "", ""), Page("families/geometric", "Geometric", "", "")]
    pages = written_pages() + new
    pages += reference_pages(pages)
    sidebar = Sidebar(pages)
    assert sorted(sidebar.order) == sorted(page.path for page in pages)
    assert [sidebar.part_of(page.path) for page in new] == [0, 0]
    named = names_in([yaml.safe_load((NBS / "sidebar.yml").read_text())])
    assert not {name for name in named if name[0].islower() and name[-1] != "*"} - {*sidebar.order}
