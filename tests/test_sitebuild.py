"""The steps that turn notebooks into pages. test_site.py looks at the pages themselves."""

import pytest
from fastcore.nbio import mk_cell

import sparsefold as sf
from sitebuild.cells import fold_source, link_names, write_reference
from sitebuild.reference import docstring_as_markdown, notebook_of, public_objects


def code_cell(directive, source):
    cell = mk_cell(source)
    cell.directives_[directive] = []
    return cell


def test_public_names_are_linked_in_prose_alone():
    kept = "# `MCP`\n[`MCP`](mcp.ipynb) takes `gamma`.\n```\n`MCP`\n```\n"
    cell = mk_cell(kept + "`sf.compare`, `MCP`", "markdown")
    link_names(cell)
    assert cell.source == kept + (
        "[`sf.compare`](/reference.ipynb#compare){.api}, "
        "[`MCP`](/reference.ipynb#penalties.MCP){.api}"
    )


@pytest.mark.parametrize(
    ("directive", "source", "summary"),
    [
        ("export", "def _a(): pass\ndef b(): pass", "Source of `b`"),
        ("export", "A = 1", "Source"),
        ("", "import os\nfrom a import (\n    b,\n)", "Imports"),
    ],
)
def test_code_is_folded_under_a_summary(directive, source, summary):
    cell = code_cell(directive, source)
    fold_source(cell)
    assert cell.source == f'#| code-fold: true\n#| code-summary: "{summary}"\n{source}'


def test_derived_code_stays_open_and_a_modules_imports_go():
    shown = code_cell("exports", "A = 1")
    dropped = code_cell("export", "import os")
    fold_source(shown)
    fold_source(dropped)
    assert shown.source == "A = 1" and "source" not in dropped


def test_markdown_is_escaped_outside_code():
    assert docstring_as_markdown("Is a*b `c*d`::\n\n    e*f") == "Is a\\*b `c*d`:\n\n```\ne*f\n```"


def test_the_reference_describes_every_public_name():
    cell = mk_cell("Reference()")
    write_reference(cell)
    parts = [
        f"{part}.{name}" for part in ("families", "penalties") for name in getattr(sf, part).__all__
    ]
    for name in "SparseRegressor", "studies.run_visa", "datasets.make_visa", *parts:
        assert f"{{#{name}}}" in cell.source
    assert [name for name, member in public_objects().items() if not member.__doc__] == []
    assert notebook_of(sf.penalties.MCP) == "penalties/mcp.ipynb"
