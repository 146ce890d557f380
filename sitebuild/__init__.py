"""The site's build steps, which are no part of the installed package.

`nbdev-docs` runs Quarto, whose project ends by running `__main__.py`. That reads each notebook as
Markdown (`pages`, `cells`, `frames`), writes the reference (`reference`, `members`, `docstrings`),
converts it all in one run of Quarto's pandoc (`convert`, `mathml`), and adds the sidebar and the
search (`navigation`, `search`). Quarto would start pandoc for each page, at ten times the cost.

The link `pkg/sitebuild` lets Python find this folder after an editable install.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NBS = ROOT / "nbs"
