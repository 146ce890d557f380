"""Every page of the built site, as a browser shows it. Build it first, with nbdev-docs."""

import re
from functools import cache, partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urlsplit

import pytest

from sitebuild.reference import public_objects

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[1]
SITE, NBS = ROOT / "_docs", ROOT / "nbs"
PAGES = sorted(
    path.relative_to(NBS).with_suffix(".html").as_posix()
    for path in NBS.rglob("*.ipynb")
    if not any(part.startswith((".", "_")) for part in path.relative_to(NBS).parts)
)
PHONE = {"width": 375, "height": 700}

READ_PAGE = """() => {
  const all = selector => [...document.querySelectorAll(selector)];
  const prose = document.querySelector("main").cloneNode(true);
  prose.querySelectorAll("pre, code, math, script, style").forEach(node => node.remove());
  return {
    links: all("a[href]").map(a => a.href),
    images: all("img").filter(image => !image.naturalWidth).map(image => image.src.slice(0, 80)),
    tex: all("span.math, merror, .quarto-unresolved-ref").map(node => node.textContent),
    prose: prose.textContent,
    errors: all(".cell-output-error, .cell-output-stderr").map(node => node.textContent),
    outputs: all(".cell-output").map(node => node.textContent).join("\\n"),
    widgets: all("script[type*='jupyter.widget']").length,
    empty: all(".cell-output-display").filter(node => !node.offsetHeight).length,
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
  };
}"""


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def origin():
    assert (SITE / "index.html").exists(), "Build the site first, with nbdev-docs."
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=ROOT)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        # Like a published site, this one is served from below the root.
        yield f"http://127.0.0.1:{server.server_port}/{SITE.name}/"
        server.shutdown()


@pytest.fixture(scope="module")
def tab(browser, origin):
    """A phone's tab, and the list of what goes wrong in it. No request leaves the site."""
    page, faults = browser.new_page(viewport=PHONE), []
    page.set_default_timeout(120_000)  # a busy machine is not a fault of the page

    def refuse(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    page.route(re.compile(f"^(?!{re.escape(origin)})"), refuse)
    page.on("response", lambda r: r.status >= 400 and faults.append(f"{r.status}: {r.url}"))
    page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
    return page, faults


@cache
def anchors(path):
    return set(map(unescape, re.findall(r'\sid="([^"]*)"', path.read_text(encoding="utf-8"))))


def is_broken(link, origin):
    if not link.startswith(origin):
        return urlsplit(link).hostname == "127.0.0.1"
    address = urlsplit(link.removeprefix(origin))
    path, anchor = SITE / (unquote(address.path) or "index.html"), unquote(address.fragment)
    return (
        not path.is_file()
        or path.suffix == ".ipynb"
        or bool(anchor and anchor not in anchors(path))
    )


def find_faults(page, origin):
    seen = page.evaluate(READ_PAGE)
    found = {
        "broken links": sorted({link for link in seen["links"] if is_broken(link, origin)}),
        "broken images": seen["images"],
        "raw TeX": seen["tex"] + re.findall(r"\\[a-zA-Z]{2,}|\$\$|\{#\w+-|@eq-", seen["prose"]),
        "tracebacks": seen["errors"] + re.findall(r"Traceback \(most recent", seen["outputs"]),
        "empty widgets": seen["widgets"] + seen["empty"],
        "text for widgets": re.findall(
            r"\b\w*(?:Box|Slider|interactive)\(children", seen["outputs"]
        ),
        "pixels wider than a phone": seen["overflow"],
    }
    return {kind: faults for kind, faults in found.items() if faults}


@pytest.mark.parametrize("name", PAGES)
def test_page(name, tab, origin):
    page, faults = tab
    faults.clear()
    page.goto(origin + name)
    assert not find_faults(page, origin)
    assert not faults


def test_a_spoilt_page_is_noticed(tab, origin):
    page, _ = tab
    page.goto(origin)
    spoilt = r"""<a href="reference.html#nothing">a</a> <img src="data:,"> \alpha
        <div class="cell-output">Traceback (most recent call last) VBox(children=())</div>
        <div class="cell-output-display"></div> <div style="width: 900px">wide</div>"""
    page.evaluate("html => document.querySelector('main').innerHTML = html", spoilt)
    assert len(find_faults(page, origin)) == 7


def test_the_sidebar_lists_each_page_once(tab, origin):
    page, _ = tab
    page.goto(origin + "reference.html")
    links = page.locator("#quarto-sidebar .sidebar-item a[href]").evaluate_all(
        "a => a.map(a => a.href)"
    )
    assert sorted(link.removeprefix(origin) or "index.html" for link in links) == PAGES
    assert ".ipynb" not in page.locator("#quarto-sidebar").text_content()


def test_the_reference_has_every_public_name():
    assert set(public_objects()) <= anchors(SITE / "reference.html")


def test_search(browser, origin):
    page = browser.new_page()
    page.goto(origin)
    page.locator("#quarto-search input").press_sequentially("firm thresholding")
    page.locator(".aa-Panel a[href*='penalties/mcp.html']").first.wait_for()
