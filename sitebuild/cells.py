"""What `nbdev-docs` does to each cell before Quarto renders it.

These steps take the place of nbdev's own. Pages show their stored outputs, and no notebook is run.
Code marked `#| exports` is part of the argument and stays open. Code marked `#| export` is folded
under the names that it defines. A module's imports are left out, and those of examples are folded.
"""

import ast
import re

from fastcore.nbio import NbCell

from sitebuild.reference import Reference, public_objects


def _names(source: str) -> list[str]:
    definitions = ast.FunctionDef, ast.ClassDef
    return [node.name for node in ast.parse(source).body if isinstance(node, definitions)]


def _only_imports(source: str) -> bool:
    statements = re.findall(r"^[^\s#)].*", source, flags=re.MULTILINE)
    return all(line.startswith(("import ", "from ")) for line in statements)


def _fold(cell: NbCell, summary: str) -> None:
    cell.source = f'#| code-fold: true\n#| code-summary: "{summary}"\n{cell.source}'


def fold_source(cell: NbCell) -> None:
    """Fold a cell of imports or exported code, or drop it if a reader has no use for it."""
    if cell.cell_type != "code":
        return
    exported = cell.directives_.keys() & {"export", "exporti"}
    if "default_exp" in cell.directives_ or (exported and _only_imports(cell.source)):
        del cell["source"]
    elif _only_imports(cell.source):
        _fold(cell, "Imports")
    elif exported:
        names = _names(cell.source)
        shown = ", ".join(f"`{name}`" for name in [n for n in names if n[0] != "_"] or names)
        _fold(cell, f"Source of {shown}" if shown else "Source")


_CODE_SPAN = re.compile(r"(?s:```.*?```)|^#.*|\[[^\]\n]*\]\(|`([^`\n]+)`", re.MULTILINE)


def link_names(cell: NbCell) -> None:
    """Link public names in backticks to their entries, except in headings, links and code."""
    full_names = {name.rpartition(".")[2]: name for name in public_objects()}

    def link(span: re.Match) -> str:
        name = re.sub(r"^(sf|sparsefold)\.", "", span[1] or "")
        name = full_names.get(name, name)
        if name not in public_objects():
            return span[0]
        return f"[{span[0]}](/reference.ipynb#{name}){{.api}}"

    if cell.cell_type == "markdown":
        cell.source = _CODE_SPAN.sub(link, cell.source)


def write_reference(cell: NbCell) -> None:
    """Replace the cell that shows the reference by the reference as it is now."""
    if cell.cell_type == "code" and cell.source.strip() == "Reference()":
        cell.cell_type, cell.source = "markdown", Reference()._repr_markdown_()
        del cell["outputs"], cell["execution_count"]
