"""The pages that people write: the notebooks, the contributing guide and the changelog."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from fastcore.nbio import read_nb

from sitebuild import NBS, ROOT
from sitebuild.cells import code_as_markdown, outputs_as_markdown
from sitebuild.prose import link_equations, link_names


@dataclass
class Page:
    """A page's Markdown, and the files that go with it, by their paths within the site."""

    path: str
    title: str
    summary: str
    body: str
    notebook: Path | None = None
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def markdown(self) -> str:
        return f"<header>\n\n# {self.title} {{#top}}\n\n{self.summary}\n\n</header>\n\n{self.body}"


def notebooks() -> dict[str, Path]:
    """Map the path of each notebook's page, such as "penalties/mcp", to its file."""
    found = {p.relative_to(NBS).with_suffix("").as_posix(): p for p in sorted(NBS.rglob("*.ipynb"))}
    return {path: file for path, file in found.items() if not re.search(r"(^|/)[._]", path)}


def notebook_page(path: str, notebook: Path) -> Page:
    """Read a notebook, whose first cell holds its title and its summary."""
    first, *cells = read_nb(notebook).cells
    title, _, summary = first.source.partition("\n")
    blocks: list[str] = []
    files: dict[str, bytes] = {}
    for cell in cells:
        if cell.cell_type == "markdown":
            blocks.append(link_equations(link_names(cell.source)))
        elif cell.cell_type == "code" and "hide" not in cell.directives:
            blocks += [code_as_markdown(cell), *outputs_as_markdown(cell, path, files)]
    files[f"{path}.ipynb"] = notebook.read_bytes()
    summary = re.sub(r"(?m)^> ?", "", summary).strip()
    return Page(path, title.lstrip("# "), summary, "\n\n".join(blocks), notebook, files)


def _markdown_page(name: str) -> Page:
    title, _, body = (ROOT / f"{name}.md").read_text(encoding="utf-8").partition("\n")
    return Page(name.lower(), title.lstrip("# "), "", link_names(body.replace("](nbs/", "](")))


def written_pages() -> list[Page]:
    """Return every page but those of the reference's names."""
    pages = [notebook_page(path, notebook) for path, notebook in notebooks().items()]
    return [*pages, _markdown_page("CONTRIBUTING"), _markdown_page("CHANGELOG")]
