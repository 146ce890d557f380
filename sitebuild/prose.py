"""The links that the site adds to prose: public names, and the numbers of equations."""

import re

from sitebuild.members import public_objects

# Blocks of code, headings, links and maths are left as they are.
_LEFT_ALONE = r"(?s:```.*?```)|^#.*|\[[^\]]*\]\(|(?s:\$\$.*?\$\$)"
_CODE = re.compile(rf"{_LEFT_ALONE}|`(?P<code>[^`\n]+)`", re.MULTILINE)
# "Equation 2 of [another page]" and "the paper's equation 2" are not this page's.
_CITATION = re.compile(
    rf"{_LEFT_ALONE}|`[^`\n]+`|(?:'s|\b[Tt]heir)\s+equation"
    r"|(?P<cited>\b[Ee]quations?\s+\d+(?:(?:,|\s+and|\s+to|\s+or)\s+\d+\b)*)"
    r"(?P<elsewhere>\s+(?:of|in|on)\s+(?:the\s+)?(?:\[|paper))?",
    re.MULTILINE,
)


def link_names(markdown: str, but: str = "") -> str:
    """Link each public name in backticks to its page of the reference, `but` for one."""
    full_names = {name.rpartition(".")[2]: name for name in public_objects()}

    def link(span: re.Match) -> str:
        name = re.sub(r"^(sf|sparsefold)\.", "", span["code"] or "")
        name = full_names.get(name, name)
        if name == but or name not in public_objects():
            return span[0]
        return f"[{span[0]}](/reference/{name}.html)"

    return _CODE.sub(link, markdown)


def _cited(match: re.Match) -> list[str]:
    numbers = [] if match["elsewhere"] else re.findall(r"\d+", match["cited"] or "")
    return numbers if len(numbers) < 2 or "quations" in match[0] else numbers[:1]


def cited_equations(markdown: str) -> set[int]:
    """Return the numbers of the page's own equations that its prose cites."""
    return {int(number) for match in _CITATION.finditer(markdown) for number in _cited(match)}


def link_equations(markdown: str) -> str:
    """Link "equation 2", and both numbers of "equations 1 and 3", to the page's displays."""

    def link(match: re.Match) -> str:
        def link_number(words: re.Match) -> str:
            cited = words[1] in _cited(match)
            return f"[{words[0]}](#equation-{words[1]})" if cited else words[0]

        return re.sub(r"(?:[Ee]quations?\s+)?(\d+)", link_number, match[0])

    return _CITATION.sub(link, markdown)


def escape(text: str) -> str:
    """Make text that Markdown shows as it is."""
    return re.sub(r"[\\`*_$<>\[\]|&~\"']|(?<=-)-|(?<=\.)\.", r"\\\g<0>", text)
