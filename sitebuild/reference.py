"""Every public name's signature and docstring, as Markdown.

The reference is read from the package at each build, so a new penalty, family, data set or study
appears in it unasked.
"""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import sparsefold as sf

_SECTIONS = {
    "models": "Models",
    "inputs": "Reading genotypes",
    "grouping": "Groupers",
    "penalties": "Penalties",
    "families": "Families",
    "evidence": "Evidence",
    "widgets": "Explorers",
    "datasets": "Data sets",
    "studies": "Studies",
}


@cache
def public_objects() -> dict[str, Callable]:
    """Map each public name, as it is written after `sf.`, to its object."""
    objects = {name: getattr(sf, name) for name in sf.__all__ if callable(getattr(sf, name))}
    for part in ("penalties", "families", "datasets", "studies"):
        module = getattr(sf, part)
        names = dir(module) if part == "studies" else module.__all__
        objects |= {f"{part}.{name}": getattr(module, name) for name in names}
    return objects


def notebook_of(member: Callable) -> str | None:
    """Return the path, within nbs, of the notebook that defines a function or class."""
    source = Path(inspect.getfile(inspect.unwrap(member))).read_text(encoding="utf-8")
    header = re.search(r"File to edit: \S*nbs/(\S+\.ipynb)", source)
    return header[1] if header else None


def _prose(text: str) -> str:
    """Escape, outside backticks, the characters that Markdown would act on."""
    pieces = re.split(r"(`[^`]*`)", " ".join(text.split()))
    pieces[::2] = [re.sub(r"[\\*$<>\[\]@^~_|\"]", r"\\\g<0>", piece) for piece in pieces[::2]]
    return "".join(pieces)


def _paragraphs(text: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n", text.strip("\n")):
        if paragraph.startswith("    "):
            yield f"```\n{textwrap.dedent(paragraph)}\n```"
        else:
            yield _prose(re.sub("::$", ":", paragraph))


def _items(text: str) -> Iterator[str]:
    for item in re.split(r"\n(?=\S)", text.strip()):
        head, _, description = item.partition("\n")
        names, _, kind = head.partition(" : ")
        kind = f" *{_prose(kind)}*" if kind else ""
        yield f"- `{names}`{kind}  \n  {_prose(description)}".rstrip()


def docstring_as_markdown(docstring: str) -> str:
    """Convert a numpydoc docstring: a section becomes a list, and an indented block code."""
    opening, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    blocks = list(_paragraphs(opening))
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        is_list = title in ("Parameters", "Attributes", "Returns", "Yields", "Raises")
        blocks += [f"**{title}**", *(["\n".join(_items(text))] if is_list else _paragraphs(text))]
    return "\n\n".join(blocks)


def _call(name: str, member: Callable) -> str:
    parameters = inspect.signature(member).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(plain)}".replace("'", '"')


def _methods(kind: type) -> Iterator[str]:
    for name, member in inspect.getmembers(kind, inspect.isfunction):
        ours = member.__module__.startswith("sparsefold")
        if ours and name[0] != "_" and not name.endswith("_request") and inspect.getdoc(member):
            text = docstring_as_markdown(inspect.getdoc(member) or "")
            yield f"- `{_call(name, member)}`  \n{textwrap.indent(text, '  ')}"


def describe(name: str) -> str:
    """Return the signature and the docstring of a public name."""
    member = public_objects()[name]
    call = _call(f"sf.{name}", member)
    return f"```python\n{call}\n```\n\n{docstring_as_markdown(inspect.getdoc(member) or '')}"


def _entry(name: str, member: Callable) -> Iterator[str]:
    yield f"### {name.rpartition('.')[2]} {{#{name}}}"
    yield describe(name)
    # The methods of a public base class, such as Penalty, are listed there.
    if inspect.isclass(member) and not set(member.__mro__[1:]) & set(public_objects().values()):
        if methods := list(_methods(member)):
            yield from ("**Methods**", *methods)
    if notebook := notebook_of(member):
        yield f"[Explanation and source]({notebook})"


class Reference:
    """The whole reference, which displays as Markdown."""

    def _repr_markdown_(self) -> str:
        sections: dict[str, list[str]] = {title: [f"## {title}"] for title in _SECTIONS.values()}
        for name, member in public_objects().items():
            part = name.partition(".")[0] if "." in name else member.__module__.split(".")[1]
            sections[_SECTIONS[part]] += _entry(name, member)
        return "\n\n".join(block for blocks in sections.values() for block in blocks)

    def __repr__(self) -> str:
        return f"<reference to {len(public_objects())} names>"
