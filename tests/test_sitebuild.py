"""The steps that turn notebooks into pages. test_site.py looks at the pages themselves."""

import numpy as np
import pandas as pd
import pytest
from fastcore.nbio import mk_cell

from sitebuild.cells import alt_text, code_as_markdown, outputs_as_markdown
from sitebuild.frames import frame_as_markdown
from sitebuild.mathml import mend_formulas
from sitebuild.navigation import relative_links
from sitebuild.prose import cited_equations, link_equations, link_names
from sitebuild.reference import paragraphs
from sitebuild.staging import format_frames


def table(frame):
    lines = frame_as_markdown(frame._repr_html_()).splitlines()
    return [[cell.strip() for cell in line[1:-1].split(" | ")] for line in lines]


def test_public_names_are_linked_in_prose_alone():
    kept = "# `MCP`\n[`MCP`](mcp.ipynb) takes `gamma`.\n```\n`MCP`\n```\n"
    assert link_names(kept + "`sf.compare`, `MCP`") == kept + (
        "[`sf.compare`](/reference/compare.html), [`MCP`](/reference/penalties.MCP.html)"
    )


def test_a_pages_own_equations_are_linked():
    kept = " Equation 4 of [that](a.ipynb), [equation 5](a.ipynb), the paper's equation 6."
    text = "By equations 1 and 3, equation 2, 7 times." + kept
    assert cited_equations(text) == {1, 2, 3}
    assert link_equations(text) == (
        "By [equations 1](#equation-1) and [3](#equation-3), [equation 2](#equation-2), 7 times."
        + kept
    )


@pytest.mark.parametrize(
    ("source", "start"),
    [
        (
            "#| export\ndef _a(): pass\ndef b(): pass",
            '<details class="source">\n<summary>Source of `b`<',
        ),
        ("#| export\nA = 1", '<details class="source">\n<summary>Source<'),
        ("#| exports\nA = 1", "```python\nA = 1"),
        ("#| slow\nimport os", "```python\nimport os"),
    ],
)
def test_only_exported_code_is_folded(source, start):
    assert code_as_markdown(mk_cell(source)).startswith(start)


@pytest.mark.parametrize(
    "source", ["#| export\nimport os", "#| echo: false\n1", "#| default_exp a"]
)
def test_code_that_is_left_out(source):
    assert code_as_markdown(mk_cell(source)) == ""


def test_alt_text_is_read_whole():
    assert alt_text(mk_cell('#| fig-alt: "Paths: one, two"\nplot()')) == "Paths: one, two"


def test_numbers_are_shortened_unless_they_were_rounded():
    frame = pd.DataFrame({"a": [1 / 3, 2 / 3, 4e-9], "b": [0.1234, np.nan, 2], "c": [4e3 / 3] * 3})
    assert table(frame) == [
        ["a", "b", "c"],
        ["--:", "--:", "--:"],
        ["0.333", "0.1234", "1333"],
        ["0.667", "–", "1333"],
        ["4e-09", "2.0000", "1333"],
    ]


def test_levels_are_spelt_out_on_both_axes():
    index = pd.MultiIndex.from_product([["x"], ["u", "v"]], names=["design", "method"])
    columns = pd.MultiIndex.from_product([["error"], ["ours", "paper"]], names=["what", "whose"])
    assert table(pd.DataFrame([[1, 2], [3, 4]], index, columns)) == [
        ["design", "method", "error, ours", "error, paper"],
        [":--", ":--", "--:", "--:"],
        ["x", "u", "1", "2"],
        ["x", "v", "3", "4"],
    ]


def test_the_event_that_heads_a_classifiers_summary_is_kept():
    frame = pd.DataFrame({"coef": [1]}, pd.Index(["age"], name="predictor"))
    frame.columns.name = "log odds of yes"
    assert frame_as_markdown(frame._repr_html_()).endswith("\n\nColumns: log odds of yes.")


def test_a_users_text_stays_text():
    frame = pd.DataFrame({"$a$ <b>": ["*c*|d"]}, index=["[e]"])
    assert table(frame)[::2] == [["", r"\$a\$ \<b\>"], [r"\[e\]", r"\*c\*\|d"]]


def test_stored_html_never_reaches_a_page_or_the_readme():
    cell = mk_cell("model")
    data = {"text/html": "<script></script>", "text/plain": "Model(<a>)"}
    cell.outputs = [{"output_type": "execute_result", "data": data}]
    (block,) = outputs_as_markdown(cell, "page", {})
    assert "Model(&lt;a&gt;)" in block and "script" not in block
    data["text/html"] = pd.DataFrame({"a": [5]})._repr_html_()
    format_frames(cell)
    assert data == {"text/plain": "Model(<a>)", "text/markdown": "| a |\n| --: |\n| 5 |"}


def test_addresses_become_relative_in_tags_alone():
    html = '<a class="b" href="/c.html">href="/d"</a>'
    assert relative_links(html, "e/f") == html.replace('"/c', '"../c')


def test_a_docstring_is_escaped_outside_code():
    assert list(paragraphs("Is a*b `c*d`::\n\n    e*f")) == ["Is a\\*b `c*d`:", "```\ne*f\n```"]


def test_a_sign_after_a_closing_bar_is_spaced_and_a_function_stands_apart():
    bar = '<mo stretchy="false" form="prefix">|</mo>'
    tail = '<mi>+</mi><mi>y</mi><mi mathvariant="normal">max</mi>'
    mended = mend_formulas(f"<math><mrow>{bar}<mi>−</mi><mi>x</mi>{bar}{tail}</mrow></math>")
    assert "<mi>−</mi>" in mended and "<mo>+</mo><mi>y</mi><mspace" in mended
