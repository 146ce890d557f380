"""A code cell and its stored outputs, as Markdown. No notebook is run.

An example's code, and code marked `#| exports`, is shown as it is. Code marked `#| export` is
folded under the names that it defines, and a module's imports are left out.
"""

import ast
import base64
import html
import re
import struct
from collections.abc import Iterator

from fastcore.nbio import NbCell

from sitebuild.frames import frame_as_markdown, is_frame


def fenced(text: str, language: str) -> str:
    """Return a block of code, whatever backticks it holds."""
    fence = "```" + max(re.findall("`{3,}", text), default="")
    return f"{fence}{language}\n{text}\n{fence}"


def code_as_markdown(cell: NbCell) -> str:
    """Return a cell's code: open, folded, or empty if a reader has no use for it."""
    code = re.sub(r"\A(#\|.*\n?)+", "", cell.source).strip()
    if not code or cell.directives.get("echo") == "false":
        return ""
    if not cell.directives.keys() & {"export", "exporti"}:
        return fenced(code, "python")
    statements = ast.parse(code).body
    if all(isinstance(node, ast.Import | ast.ImportFrom | ast.If) for node in statements):
        return ""
    names = [node.name for node in statements if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    shown = ", ".join(f"`{name}`" for name in [n for n in names if n[0] != "_"] or names)
    summary = f"<summary>Source{' of ' if shown else ''}{shown}</summary>"
    return f'<details class="source">\n{summary}\n\n{fenced(code, "python")}\n\n</details>'


def alt_text(cell: NbCell) -> str:
    """Return what a cell's `#| fig-alt` says, if it has one."""
    return re.sub(r"""^(["'])(.*)\1$""", r"\2", cell.directives.get("fig-alt") or "")


def _figure(png: bytes, address: str, alt: str) -> str:
    width, height = struct.unpack(">II", png[16:24])
    image = f'<img src="{address}" alt="{html.escape(alt)}" width="{width}" height="{height}">'
    return fenced(f'<a class="figure" href="{address}">{image}</a>', "{=html}")


def _printed(text: str, kind: str) -> str:
    plain = re.sub(r"\x1b\[[0-9;]*m", "", text).rstrip()
    return fenced(f'<pre class="output {kind}">\n{html.escape(plain)}</pre>', "{=html}")


def outputs_as_markdown(cell: NbCell, page: str, figures: dict[str, bytes]) -> Iterator[str]:
    """Yield a cell's outputs, and add its figures to those of the page."""
    for output in cell.outputs:
        data = {kind: "".join(content) for kind, content in output.get("data", {}).items()}
        if "image/png" in data:
            name = f"figures/{page}-{len(figures) + 1}.png"
            figures[name] = base64.b64decode(data["image/png"])
            yield _figure(figures[name], f"/{name}", alt_text(cell))
        elif "text/markdown" in data:
            yield data["text/markdown"]
        elif is_frame(data.get("text/html", "")):
            yield frame_as_markdown(data["text/html"])
        elif data:
            yield _printed(data["text/plain"], "result")
        elif output["output_type"] == "error":
            yield _printed("\n".join(output["traceback"]), "error")
        else:
            yield _printed("".join(output["text"]), output["name"])
