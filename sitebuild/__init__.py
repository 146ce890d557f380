"""The site's build steps, which are no part of the installed package.

nbdev imports them by the names in `pyproject.toml`. The link `pkg/sitebuild` lets it find them
after an editable install; the wheel leaves them out.
"""
