"""The ways from a page to others: the sidebar, the previous and next page, and its contents."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from pathlib import PurePosixPath

import yaml

from sitebuild import NBS
from sitebuild.members import public_objects, section_of
from sitebuild.pages import Page


@dataclass
class Entry:
    """A line of the sidebar: a page, a section, or a page with pages under it."""

    title: str
    path: str | None = None
    children: list["Entry"] = field(default_factory=list)

    def paths(self) -> Iterator[str]:
        if self.path:
            yield self.path
        for child in self.children:
            yield from child.paths()

    def as_html(self, current: str) -> str:
        label = escape(self.title)
        if self.path:
            mark = ' aria-current="page"' if self.path == current else ""
            label = f'<a href="/{self.path}.html"{mark}>{label}</a>'
        if not self.children:
            return f"<li>{label}</li>"
        state = " open" if current in self.paths() else ""
        children = "".join(child.as_html(current) for child in self.children)
        return f"<li><details{state}><summary>{label}</summary><ul>{children}</ul></details></li>"


def _reference_sections() -> list[Entry]:
    sections: dict[str, list[Entry]] = {}
    for name in public_objects():
        entry = Entry(name.rpartition(".")[2], f"reference/{name}")
        sections.setdefault(section_of(name), []).append(entry)
    return [Entry(title, None, entries) for title, entries in sections.items()]


class Sidebar:
    """The pages in the order of `nbs/sidebar.yml`, which explains its own form."""

    def __init__(self, pages: list[Page]) -> None:
        text = (NBS / "sidebar.yml").read_text(encoding="utf-8")
        self.titles = {page.path: page.title.replace("`", "") for page in pages} | {"index": "Home"}
        self._placed = set(re.findall(r"(?m)^ *- ([\w/]+):?$", text))
        parts = yaml.safe_load(text)
        self.parts = [Entry(title, None, self._entries(items)) for title, items in parts.items()]
        self.order = [path for part in self.parts for path in part.paths()]

    def _entries(self, items: list[str | dict]) -> list[Entry]:
        entries = []
        for item in items:
            section: dict[str, list] = item if isinstance(item, dict) else {item: []}
            ((name, below),) = section.items()
            if name.endswith("*"):
                others = self.titles.keys() - self._placed
                paths = sorted(p for p in others if PurePosixPath("/", p).match(f"/{name}"))
                entries += [Entry(self.titles[path], path) for path in paths]
            elif name in self.titles:
                children = _reference_sections() if name == "reference" else self._entries(below)
                entries.append(Entry(self.titles[name], name, children))
            elif name[0].isupper():
                entries.append(Entry(name, None, self._entries(below)))
            else:  # a page that is gone; a test names it
                entries += self._entries(below)
        return entries

    def part_of(self, path: str) -> int:
        """Return the place of a page's part, from 0 for the first."""
        return next((i for i, part in enumerate(self.parts) if path in part.paths()), 0)

    def as_html(self, current: str) -> str:
        """Return the sidebar, opened at the current page."""
        return "".join(
            f"<p>{part.title}</p><ul>{''.join(e.as_html(current) for e in part.children)}</ul>"
            for part in self.parts
        )

    def neighbours(self, current: str) -> str:
        """Return links to the pages before and after the current one."""
        links = []
        for before, after in zip(self.order, self.order[1:], strict=False):
            if current in (before, after):
                relation, path = ("next", after) if current == before else ("prev", before)
                title = escape(self.titles[path])
                links.append(f'<a rel="{relation}" href="/{path}.html">{title}</a>')
        return "".join(links)


def contents(body: str) -> str:
    """Return the list of a page's headings, if it has several."""
    items = [
        f'<li class="{level}"><a href="#{anchor}">{re.sub("</?a( [^>]*)?>", "", text)}</a></li>'
        for level, anchor, text in re.findall(r'<(h[23])[^>]* id="([^"]+)"[^>]*>(.*?)</\1>', body)
    ]
    return f"<p>On this page</p><ul>{''.join(items)}</ul>" if len(items) > 1 else ""


def relative_links(html: str, path: str) -> str:
    """Make addresses that start at the site's root relative, so that it works from any folder."""
    return re.sub(r'(<\w[^<>]*? (?:href|src)=")/(?!/)', r"\g<1>" + "../" * path.count("/"), html)
