"""The reference, as Markdown: an index, and a page for each public name."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from sitebuild import members
from sitebuild.cells import fenced
from sitebuild.docstrings import LISTS, Item, items, sections, summary
from sitebuild.members import page_of, public_objects, section_of
from sitebuild.pages import Page
from sitebuild.prose import escape, link_names

_MOST_EXAMPLES = 8
# A name is explained on the page that defines it, unless its method has a page of its own.
METHOD_PAGES = {
    "VisaRegressor": "models/visa/visa_net",
    "visa_path": "models/visa/visa_net",
    "FusionGroupRegressor": "models/subset/fusion",
    "BestSubsetRegressor": "models/subset/best_subset",
    "VaryingCoefficientRegressor": "models/varying/varying_coefficients",
    "VaryingCoefficientClassifier": "models/varying/varying_coefficients",
    "MultivariateBernoulliClassifier": "models/bernoulli/bernoulli_lasso",
    "CredibleSets": "evidence/credible/credible_sets",
}


def _prose(text: str) -> str:
    """Escape what Markdown would act on outside backticks, and drop reST's roles."""
    plain = re.sub(r":\w+:(?=`)", "", " ".join(text.split())).replace("``", "`")
    pieces = re.split(r"(`[^`]*`)", plain)
    pieces[::2] = map(escape, pieces[::2])
    return "".join(pieces)


def paragraphs(text: str) -> Iterator[str]:
    """Yield a docstring's paragraphs; one that is indented, or has prompts, is code."""
    for paragraph in filter(None, re.split(r"\n\s*\n", text.strip("\n"))):
        if paragraph.startswith(("    ", ">>>")):
            yield fenced(textwrap.dedent(paragraph), "")
        else:
            yield _prose(re.sub("::$", ":", paragraph))


def _definitions(entries: Iterable[Item], anchored: bool = False) -> Iterator[str]:
    for names, kind, text in entries:
        terms = [f"[{escape(n)}]{{.term{f' #{n}' if anchored else ''}}}" for n in names]
        yield f"{', '.join(terms)} [{_prose(kind)}]{{.kind}}\n:   {_prose(text)}"


def _grouped(described: Mapping[str, Item | None]) -> Iterator[Item]:
    """Yield an entry for each run of names that share a description."""
    for item, names in groupby(described, described.get):
        if item:
            yield item._replace(names=tuple(names))


def _signature(name: str, member: Callable) -> str:
    given = inspect.signature(member).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    return fenced(f"{name}{inspect.Signature(plain)}".replace("'", '"'), "python")


def _other_sections(docstring: str, heading: str, but: tuple[str, ...]) -> Iterator[str]:
    for title, text in sections(docstring).items():
        if title not in ("", *but):
            yield heading.format(title)
            yield from _definitions(items(text)) if title in LISTS else paragraphs(text)


def _method(kind: type, name: str, method: Callable) -> Iterator[str]:
    docstring = members.method_docstring(kind, name)
    yield f"### {escape(name)} {{#{name} .method}}"
    yield _signature(name, method)
    yield from paragraphs(sections(docstring)[""])
    if described := list(_grouped(members.parameters(method, docstring))):
        yield "[Parameters]{.label}"
        yield from _definitions(described)
    yield from _other_sections(docstring, "[{}]{{.label}}", but=("Parameters",))


def _class_members(kind: type) -> Iterator[str]:
    if attributes := members.attributes(kind):
        yield "## Attributes"
        yield from _definitions(_grouped(attributes), anchored=True)
    methods = members.methods(kind)
    ours = {name: method for name, method in methods.items() if members.is_ours(method)}
    if ours:
        yield "## Methods"
    for name, method in ours.items():
        yield from _method(kind, name, method)
    if inherited := [name for name in methods if name not in ours]:
        yield "## Methods from scikit-learn"
        for name in inherited:
            arguments = ", ".join(members.parameters(methods[name]))
            text = summary(members.method_docstring(kind, name))
            yield from _definitions([Item((name,), f"({arguments})", text)], anchored=True)
    if constants := members.constants(kind):
        yield "## Fixed by the class"
        yield ", ".join(f"`{name} = {value!r}`" for name, value in constants.items())


def _links(name: str, written: list[Page]) -> Iterator[str]:
    """Yield links to the pages that explain and define a name, and to those that use it most."""
    source = page_of(public_objects()[name])
    explanation = METHOD_PAGES.get(name, source)
    uses = {page.path: page.body.count(f"sf.{name}(") for page in written}
    examples = [path for path in uses if uses[path] and path not in (source, explanation)]
    titles = {page.path: page.title for page in written}
    lists: dict[str, Sequence[str | None]] = {
        "Explained in": [explanation],
        "Source in": [source] if source != explanation else [],
        "Used in": sorted(examples, key=lambda path: -uses[path])[:_MOST_EXAMPLES],
    }
    for label, paths in lists.items():
        if links := [f"[{titles[path]}](/{path}.html)" for path in paths if path in titles]:
            yield f"[{label}]{{.label}} {' · '.join(links)}"


def _body(name: str, member: Callable, written: list[Page]) -> Iterator[str]:
    docstring = inspect.getdoc(member) or ""
    yield _signature(f"sf.{name}", member)
    yield from list(paragraphs(sections(docstring)[""]))[1:]
    yield from _links(name, written)
    if described := list(_grouped(members.parameters(member))):
        yield "## Parameters"
        yield from _definitions(described, anchored=True)
    yield from _other_sections(docstring, "## {}", but=("Parameters", "Attributes"))
    if isinstance(member, type):
        yield from _class_members(member)


def _index() -> Iterator[str]:
    for section, names in groupby(public_objects(), section_of):
        yield f"## {section}"
        for name in names:
            text = _prose(summary(inspect.getdoc(public_objects()[name])))
            yield f"[[{escape(name)}](/reference/{name}.html)]{{.term #{name}}}\n:   {text}"


def reference_pages(written: list[Page]) -> list[Page]:
    """Return a page for each public name, and add their index to the reference's notebook."""
    (index,) = (page for page in written if page.path == "reference")
    index.body += "\n\n::: index\n" + "\n\n".join(_index()) + "\n:::"
    pages = []
    for name, member in public_objects().items():
        body = link_names("\n\n".join(_body(name, member, written)), but=name)
        opening = _prose(summary(inspect.getdoc(member)))
        pages.append(Page(f"reference/{name}", name, opening, body))
    return pages


def names_as_markdown() -> str:
    """Return the names by section, linked to their notebooks, for a reader in Jupyter."""

    def link(name: str) -> str:
        page = METHOD_PAGES.get(name) or page_of(public_objects()[name])
        return f"[`{name}`]({page}.ipynb)" if page else f"`{name}`"

    return "\n\n".join(
        f"**{section}.** {', '.join(map(link, names))}"
        for section, names in groupby(public_objects(), section_of)
    )
