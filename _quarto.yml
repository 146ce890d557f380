# Build the site with nbdev-docs. Paths are relative to nbs/, where sidebar.yml orders the pages.
project:
  output-dir: _docs
  # Quarto makes the README from this notebook. The pages are made by the step that follows it.
  render: [index.ipynb]
  post-render: ../sitebuild/__main__.py

filters: [readme.lua]
