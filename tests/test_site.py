"""Every page of the built site, as a browser shows it. Build it first, with nbdev-docs."""

import re
from functools import cache, partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urlsplit

import pytest

from sitebuild.members import public_objects
from sitebuild.pages import notebooks

pytestmark = pytest.mark.browser

ROOT = Path(__file__).parents[1]
SITE = ROOT / "_docs"
REFERENCE = [f"reference/{name}" for name in public_objects()]
PAGES = sorted(f"{path}.html" for path in [*notebooks(), *REFERENCE, "contributing", "changelog"])
PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1366, "height": 800}
MOST_BYTES = 2_000_000
METHODS = {
    "clustering binary covariates": "grouping/binary_covariates",
    "VISA": "models/visa/visa_net",
    "VISA-Net": "models/visa/visa_net",
    "discrete fusion group regression": "models/subset/fusion",
    "varying coefficient": "models/varying/varying_coefficients",
    "generalized varying-coefficient models": "models/varying/varying_coefficients",
    "multivariate Bernoulli lasso": "models/bernoulli/bernoulli_lasso",
    "credible sets": "evidence/credible/credible_sets",
    "firm thresholding": "penalties/mcp",
}

READ_PAGE = """() => {
  const all = selector => [...document.querySelectorAll(selector)];
  const prose = document.querySelector("main").cloneNode(true);
  prose.querySelectorAll("pre, code, math, script, style").forEach(node => node.remove());
  return {
    links: all("main a[href], #contents a").map(a => a.href),
    images: all("img").filter(image => !image.naturalWidth).map(image => image.src.slice(0, 80)),
    unnamed: all("img").filter(image => !image.alt.trim()).map(image => image.src.slice(-60)),
    tex: all("span.math, merror").map(node => node.textContent),
    prose: prose.textContent,
    errors: all(".output.error, .output.stderr").map(node => node.textContent),
    outputs: all(".output").map(node => node.textContent).join("\\n"),
  };
}"""

# What sticks out of the column, scrolls sideways, or was shrunk until it cannot be read.
MISFITS = """() => {
  dispatchEvent(new Event("resize"));
  const main = document.querySelector("main");
  const margin = parseFloat(getComputedStyle(main).paddingLeft);
  const column = main.getBoundingClientRect();
  const sticksOut = ({ left, right, width }) =>
    width > 0 && (left < column.left + margin - 2 || right > column.right - margin + 2);
  const misfits = [...main.querySelectorAll("math, table, td, pre, img, .number")].filter(node =>
    sticksOut(node.getBoundingClientRect())
    || (node.matches("pre, td") && node.scrollWidth > node.clientWidth + 1)
    || (node.matches("math") && parseFloat(node.style.getPropertyValue("--scale")) < 0.7));
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) misfits.push(root);
  return misfits.map(node => `${node.localName}: ${node.textContent.trim().slice(0, 40)}`);
}"""

SEARCH = """async query => {
  const box = document.querySelector("#search input"), list = document.querySelector("#search ol");
  box.value = query;
  box.dispatchEvent(new Event("input"));
  while (list.dataset.query !== query) await new Promise(resolve => setTimeout(resolve));
  return [...list.querySelectorAll("a")].slice(0, 3).map(a => a.href.split("#")[0]);
}"""


class OfflineHandler(SimpleHTTPRequestHandler):
    def end_headers(self):
        # The browser then refuses any request that would leave the site, and logs an error.
        self.send_header("Content-Security-Policy", "default-src 'self' 'unsafe-inline' data:")
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def origin():
    assert (SITE / "index.html").exists(), "Build the site first, with nbdev-docs."
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(OfflineHandler, directory=ROOT)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        # Like a published site, this one is served from below the root.
        yield f"http://127.0.0.1:{server.server_port}/{SITE.name}/"
        server.shutdown()


@pytest.fixture(scope="module")
def tab(browser, origin):
    """A tab, what goes wrong in it, and what it loads."""
    page, faults, loaded = browser.new_page(viewport=PHONE), [], []
    page.set_default_timeout(120_000)  # a busy machine is not a fault of the page

    def note(response):
        loaded.append(int(response.headers.get("content-length", 0)))
        if response.status >= 400:
            faults.append(f"{response.status}: {response.url}")

    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("response", note)
    page.on("pageerror", lambda error: faults.append(f"script error: {error}"))
    return page, faults, loaded


@cache
def anchors(path):
    return set(map(unescape, re.findall(r'\sid="([^"]*)"', path.read_text(encoding="utf-8"))))


def is_broken(link, origin):
    if not link.startswith(origin):
        return urlsplit(link).hostname == "127.0.0.1"
    address = urlsplit(link.removeprefix(origin))
    path, anchor = SITE / (unquote(address.path) or "index.html"), unquote(address.fragment)
    return not path.is_file() or bool(anchor and anchor not in anchors(path))


def find_faults(page, origin):
    seen = page.evaluate(READ_PAGE)
    markup = r"\\[a-zA-Z]{2,}|\$\$|\{[#.]\w|@eq-|:::|\]\(|`|\| *:?--"
    found = {
        "broken links": sorted({link for link in seen["links"] if is_broken(link, origin)}),
        "broken images": seen["images"],
        "images without alt text": seen["unnamed"],
        "raw markup": seen["tex"] + re.findall(markup, seen["prose"]),
        "tracebacks": seen["errors"] + re.findall(r"Traceback \(most recent", seen["outputs"]),
        "text for objects": re.findall(r"\w\(children=|<Axes|<Figure| at 0x", seen["outputs"]),
    }
    # The width that the last page left comes first, which saves a layout.
    for size in sorted([PHONE, DESKTOP], key=lambda size: size != page.viewport_size):
        page.set_viewport_size(size)
        found[f"misfits at {size['width']} px"] = page.evaluate(MISFITS)
    return {kind: faults for kind, faults in found.items() if faults}


@pytest.mark.parametrize("name", PAGES)
def test_page(name, tab, origin):
    page, faults, loaded = tab
    faults.clear()
    loaded.clear()
    page.goto(origin + name)
    assert not find_faults(page, origin)
    assert not faults
    assert (SITE / name).stat().st_size < sum(loaded) < MOST_BYTES


def test_a_spoilt_page_is_noticed(tab, origin):
    page, faults, _ = tab
    page.goto(origin + "reference.html")
    spoilt = r"""<a href="reference.html#nothing">a</a> <img src="data:,"> \alpha
        <pre class="output">Traceback (most recent call last) VBox(children=())</pre>
        <pre style="width: 900px">wide</pre>"""
    page.evaluate("html => document.querySelector('main').innerHTML = html", spoilt)
    assert len(find_faults(page, origin)) == 8
    elsewhere = origin.replace("127.0.0.1", "localhost")  # the same server, as another origin
    assert page.evaluate("address => fetch(address).catch(() => 'refused')", elsewhere) == "refused"
    assert any("Content Security Policy" in fault for fault in faults)


def test_breaking_an_equation_keeps_its_symbols_in_order(tab, origin):
    page, *_ = tab
    read = "all => all.map(math => math.querySelector('semantics > *').textContent)"
    page.set_viewport_size(DESKTOP)
    page.goto(origin + "models/subset/fusion.html")
    whole = page.locator(".equation math").evaluate_all(read)
    rows = page.locator("mtr").count()
    page.set_viewport_size({"width": 240, "height": 800})
    page.wait_for_function("rows => document.querySelectorAll('mtr').length > rows", arg=rows)
    assert page.locator(".equation math").evaluate_all(read) == whole


def test_the_sidebar_leads_to_each_page_once(tab, origin):
    page, *_ = tab
    page.goto(origin + "penalties/mcp.html")
    links = page.locator("#sidebar a").evaluate_all("all => all.map(a => a.href)")
    assert sorted(link.removeprefix(origin) for link in links) == PAGES


def test_each_page_offers_its_notebook():
    for path, notebook in notebooks().items():
        assert f'href="{notebook.name}" download' in (SITE / f"{path}.html").read_text("utf-8")
        assert (SITE / f"{path}.ipynb").read_bytes() == notebook.read_bytes()


def test_the_theme_follows_the_system_until_it_is_switched(browser, origin):
    page = browser.new_page(color_scheme="dark")
    scheme = "getComputedStyle(document.documentElement).colorScheme"
    page.goto(origin + "reference.html")
    assert page.evaluate(scheme) == "dark"
    page.click("#theme")
    page.reload()
    assert page.evaluate(scheme) == "light"


def test_a_search_finds_each_public_name_and_method_among_its_first_three(tab, origin):
    page, *_ = tab
    page.goto(origin + "penalties/mcp.html")
    wanted = dict(METHODS)
    for name in public_objects():
        wanted[f"sf.{name}"] = wanted[name.rpartition(".")[2]] = f"reference/{name}"
    hits = {query: page.evaluate(SEARCH, query) for query in wanted}
    assert not {q: hits[q] for q, path in wanted.items() if f"{origin}{path}.html" not in hits[q]}
    assert page.evaluate(SEARCH, "xylophone") == []


def test_search_works_from_the_keyboard_on_a_site_opened_from_disk(browser):
    page = browser.new_page()
    page.goto((SITE / "reference.html").as_uri())
    page.keyboard.type("/SparseCox")
    page.locator("#search ol[data-query=SparseCox]").wait_for()
    page.keyboard.press("Enter")
    page.wait_for_url("**/reference/SparseCox.html")
