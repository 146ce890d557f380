"""Build the site in `_docs`: `python -m sitebuild`, or only some pages, as `penalties/mcp`."""

import os
import re
import shutil
import sys
from html import escape
from pathlib import Path
from string import Template

from sitebuild import NBS, ROOT
from sitebuild.convert import convert
from sitebuild.navigation import Sidebar, contents, relative_links
from sitebuild.pages import Page, written_pages
from sitebuild.reference import reference_pages
from sitebuild.search import search_index
from sitebuild.sliders import place_sliders

_TEMPLATE = Template((ROOT / "sitebuild/page.html").read_text(encoding="utf-8"))


def _write(page: Page, body: str, sidebar: Sidebar, site: Path) -> None:
    if notebook := page.notebook:
        link = f'<a class="download" href="{notebook.name}" download>Download this notebook</a>'
        body = body.replace("</header>", f"{link}</header>", 1)
    html = _TEMPLATE.substitute(
        title=escape(page.title if page.path == "index" else f"{page.title} · sparsefold"),
        summary=escape(re.sub("[`$]", "", page.summary)),
        sidebar=sidebar.as_html(page.path),
        body=body,
        neighbours=sidebar.neighbours(page.path),
        contents=contents(body),
    )
    files = {f"{page.path}.html": relative_links(html, page.path).encode(), **page.files}
    for name, content in files.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_bytes(content)


def build(site: Path, only: list[str]) -> None:
    """Write the pages whose paths start as one in `only` does; or all of them, and the search."""
    pages = written_pages()
    pages += reference_pages(pages)
    sidebar = Sidebar(pages)
    chosen = [page for page in pages if not only or page.path.startswith(tuple(only))]
    if not chosen:
        sys.exit(f"No page matches {only}. Give paths within nbs, such as penalties/mcp.")
    bodies = convert([place_sliders(page.markdown) for page in chosen])
    if not only:
        shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(NBS / "assets", site / "assets", dirs_exist_ok=True)
    for page, body in zip(chosen, bodies, strict=True):
        _write(page, body, sidebar, site)
    if not only:
        index = search_index(chosen, bodies, sidebar)
        (site / "assets/search-index.js").write_text(index, encoding="utf-8")


if __name__ == "__main__":
    if "QUARTO_PROJECT_OUTPUT_DIR" not in os.environ:
        build(ROOT / "_docs", sys.argv[1:])
    elif "index.html" in os.environ["QUARTO_PROJECT_OUTPUT_FILES"]:  # and not the README
        build(Path(os.environ["QUARTO_PROJECT_OUTPUT_DIR"]), [])
