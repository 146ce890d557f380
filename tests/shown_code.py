"""The code that a page shows, and what can be told of it without running it."""

import ast
import builtins
import inspect
import re
from functools import reduce

import sparsefold as sf

NOT_SHOWN = {"hide", "echo:false", "include:false", "export", "exports", "exporti"}
NOT_RUN = {"slow", "notest", "eval:false"}


def directives(cell):
    lines = cell.source.replace(" ", "").splitlines()
    return {line.removeprefix("#|") for line in lines if line.startswith("#|")}


def is_guide(path):
    return path.parent.name == "guides" or path.stem == "index"


def example_section(cells):
    """Yield the cells between the heading "## Example" and the next of its rank."""
    inside = False
    for cell in cells:
        if cell.cell_type == "markdown" and (headings := re.findall("(?m)^## (.*)", cell.source)):
            inside = re.match(r"Example\b", headings[-1])
        if inside:
            yield cell


def shown_cells(path, cells):
    """Return the code cells that a reader would copy: a guide's, or another page's example."""
    section = cells if is_guide(path) else example_section(cells)
    return [c for c in section if c.cell_type == "code" and not directives(c) & NOT_SHOWN]


def _public_names(package):
    if package.__name__ == "sparsefold.studies":
        return [*dir(package), *(f"summarize_{name}" for name in package.study_names())]
    return [*package.__all__, "__version__"]


def _public_object(dotted):
    """Return what a full name refers to, and refuse a private one."""

    def member(owner, name):
        if inspect.ismodule(owner) and name not in _public_names(owner):
            raise NameError(f"{dotted} is not a public name.")
        return getattr(owner, name)

    return reduce(member, dotted.split(".")[1:], sf)


def _imports(tree):
    """Yield each imported name, with the full name of what it stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                yield alias.asname or alias.name.partition(".")[0], prefix + alias.name


def _undefined_names(tree):
    known = {name for name, _ in _imports(tree)} | set(vars(builtins))
    used = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else known).add(node.id)
        elif isinstance(node, ast.arg):
            known.add(node.arg)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler):
            known.add(node.name)
    return used - known


def check_names(cells):
    """Refuse undefined and private names, and keywords that sparsefold does not take.

    This reaches slow cells too, which are not run.
    """
    tree = ast.parse("\n".join(cell.source for cell in cells))
    if undefined := _undefined_names(tree):
        raise NameError(f"The shown code does not define {sorted(undefined)}.")
    ours = {name: full for name, full in _imports(tree) if full.split(".")[0] == "sparsefold"}
    for full in ours.values():
        _public_object(full)

    def resolve(node):
        first, dot, rest = ast.unparse(node).partition(".")
        if first in ours and re.fullmatch(r"[\w.]*", rest):
            return _public_object(ours[first] + dot + rest)
        return None

    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            if re.match("_[^_]", node.attr):
                raise NameError(f"{ast.unparse(node)} is not a public name.")
            resolve(node)
        elif isinstance(node, ast.Call) and (function := resolve(node.func)):
            keywords = {keyword.arg: None for keyword in node.keywords if keyword.arg}
            inspect.signature(function).bind_partial(**keywords)
