"""Markdown to HTML, by the pandoc that comes with Quarto."""

import json
import re
import subprocess

from sitebuild import ROOT
from sitebuild.mathml import mend_formulas

_CODE = re.compile(r'(?s)<code class="sourceCode.*?</code>')
_LINE_OF_CODE = re.compile(r'<span id="cb[\d-]+"><a [^>]*></a>(?=(?:<span class="\w+">)?( *))')


def _note_indent(line: re.Match) -> str:
    """Replace a line's anchor by its indent, from which the line hangs if it is wrapped."""
    return f'<span style="--indent:{len(line[1])}ch">' if line[1] else "<span>"


def _wrappable(code: re.Match) -> str:
    return _LINE_OF_CODE.sub(_note_indent, code[0]).replace("(", "(<wbr>")


def convert(documents: list[str]) -> list[str]:
    """Return the HTML of each Markdown document."""
    command = ["quarto", "pandoc", "lua", str(ROOT / "sitebuild/convert.lua")]
    output = subprocess.check_output(command, input=json.dumps(documents), encoding="utf-8")
    return [mend_formulas(_CODE.sub(_wrappable, html)) for html in json.loads(output)]
