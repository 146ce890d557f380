"""The index that `assets/search.js` looks things up in."""

import json
import re
from html import unescape

from sitebuild.navigation import Sidebar
from sitebuild.pages import Page

_NOT_PROSE = re.compile(r"<(pre|math|script|figure|details)\b.*?</\1>", re.DOTALL)
_HEADING = re.compile(r'<h[23][^>]* id="([^"]+)"[^>]*>(.*?)</h[23]>')


def _text(html: str) -> str:
    spaced = re.sub(r"</(p|td|th|dt|dd|li)>", " ", html)
    return " ".join(unescape(re.sub(r"<[^>]*>", "", spaced)).split())


def _record(page: Page, body: str, sidebar: Sidebar) -> dict:
    opening, *rest = _HEADING.split(_NOT_PROSE.sub(" ", body.partition("</h1>")[2]))
    sections = [("", "", opening), *zip(rest[::3], rest[1::3], rest[2::3], strict=True)]
    return {
        "path": page.path,
        "title": sidebar.titles[page.path],
        "part": sidebar.part_of(page.path),
        "sections": [
            {"anchor": anchor, "heading": _text(heading), "text": _text(html)}
            for anchor, heading, html in sections
        ],
    }


def search_index(pages: list[Page], bodies: list[str], sidebar: Sidebar) -> str:
    """Return a script, which unlike JSON also loads when the site is opened from disk."""
    records = {p.path: _record(p, body, sidebar) for p, body in zip(pages, bodies, strict=True)}
    index = {
        "parts": [part.title for part in sidebar.parts],
        "pages": [records[path] for path in sidebar.order],
    }
    return f"window.searchIndex = {json.dumps(index, ensure_ascii=False)};\n"
