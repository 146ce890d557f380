"""The steps that nbdev takes on its way to Quarto, by their names in `pyproject.toml`."""

import sys

from fastcore.nbio import NbCell
from nbdev.config import get_config
from nbdev.process import Processor

from sitebuild.frames import frame_as_markdown, is_frame


class NameInterpreter(Processor):
    """Have Quarto build the site with this Python, whose environment may not be active."""

    def begin(self) -> None:
        staged = get_config().config_path / "_proc"
        (staged / "_environment").write_text(f'QUARTO_PYTHON="{sys.executable}"\n')


def format_frames(cell: NbCell) -> None:
    """Store a data frame as a Markdown table, for the README."""
    for output in cell.get("outputs", []):
        html = "".join(output.get("data", {}).pop("text/html", ""))
        if is_frame(html):
            output["data"]["text/markdown"] = frame_as_markdown(html)
