"""The package's public names, and what describes each of their parameters and members.

All is read from the package at each build, so a new penalty, family, data set or study appears
unasked. A description comes from the object's docstring, from a base class's, or from that of a
public name which it refers to, as "As in `fit_path`" or "those of `SparseRegressor`".
"""

import inspect
import re
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

import sparsefold as sf
from sitebuild.docstrings import Item, items, sections

_SECTIONS = {
    "models": "Models",
    "evidence": "Evidence",
    "grouping": "Groupers",
    "penalties": "Penalties",
    "families": "Families",
    "widgets": "Explorers",
    "inputs": "Reading genotypes",
    "datasets": "Data sets",
    "studies": "Studies",
    "extending": "Writing a penalty or a family",
}
_BASES = {"families.Family", "families.ExponentialFamily", "families.OutputFamily"}
# What scikit-learn's conventions give to every fitted estimator, and to every classifier.
_FITTED = """n_features_in_ : int
    The number of columns of `X` in `fit`.
feature_names_in_ : ndarray
    Their names, if `X` was a data frame whose names are all text."""
_CLASSES = """classes_ : ndarray
    The labels of the classes, in sorted order."""


def _section(name: str, member: Callable) -> str:
    part = name.partition(".")[0] if "." in name else member.__module__.split(".")[1]
    is_tool = part == "penalties" and not getattr(member, "name", None)
    return _SECTIONS["extending" if is_tool or name in _BASES else part]


@cache
def public_objects() -> dict[str, Callable]:
    """Map each public name, as it is written after `sf.`, to its object, section by section."""
    objects = {name: getattr(sf, name) for name in sf.__all__ if callable(getattr(sf, name))}
    for part in ("penalties", "families", "datasets", "studies"):
        module = getattr(sf, part)
        names = dir(module) if part == "studies" else sorted(module.__all__)
        objects |= {f"{part}.{name}": getattr(module, name) for name in names}

    def place(name: str) -> tuple[int, bool]:
        section = _section(name, objects[name])
        return list(_SECTIONS.values()).index(section), not inspect.isclass(objects[name])

    return {name: objects[name] for name in sorted(objects, key=place)}


def section_of(name: str) -> str:
    """Return the title of the section of the reference that holds a public name."""
    return _section(name, public_objects()[name])


def page_of(member: Callable) -> str | None:
    """Return the path of the page that defines a function or class, such as "penalties/mcp"."""
    source = Path(inspect.getfile(inspect.unwrap(member))).read_text(encoding="utf-8")
    header = re.search(r"File to edit: \S*nbs/(\S+)\.ipynb", source)
    return header[1] if header else None


def is_ours(member: object) -> bool:
    """Return whether sparsefold, and not scikit-learn or Python, defines an object."""
    return getattr(member, "__module__", "").startswith("sparsefold")


def _described(member: Callable, section: str, own: str = "") -> dict[str, Item]:
    """Map names to their entries in a section, following base classes and references."""
    bases = filter(is_ours, getattr(member, "__mro__", ()))
    found: dict[str, Item] = {}
    for docstring in (own or inspect.getdoc(member), *(base.__doc__ for base in bases)):
        parts = sections(docstring)
        for item in items(parts.get(section, "")):
            referred = _referred(r"^As in `([\w.]+)`\.$", item.text, section)
            for name in item.names:
                found.setdefault(name, referred.get(name, item))
        for name, item in _referred(r"those\s+of\s+`([\w.]+)`", parts[""], section).items():
            found.setdefault(name, item)
    return found


def _referred(pattern: str, text: str, section: str) -> dict[str, Item]:
    for reference in re.findall(pattern, text):
        name, _, method = reference.partition(".")
        if member := public_objects().get(name):
            return _described(getattr(member, method) if method else member, section)
    return {}


def parameters(member: Callable, docstring: str = "") -> dict[str, Item | None]:
    """Map each parameter, in the signature's order, to its description if it has one."""
    entries = _described(member, "Parameters", docstring)
    described = {name.lstrip("*"): item for name, item in entries.items()}
    names = [name for name in inspect.signature(member).parameters if name != "self"]
    return {name: described.get(name) for name in names}


def _class_members(kind: type) -> dict[str, object]:
    return {name: getattr(kind, name) for name in dir(kind) if name[0] != "_"}


def attributes(kind: type) -> dict[str, Item]:
    """Map each described attribute and property of a class's objects to its description."""
    found = _described(kind, "Attributes")
    for name, member in _class_members(kind).items():
        if isinstance(member, property | cached_property) and inspect.getdoc(member):
            text = " ".join(sections(inspect.getdoc(member))[""].split())
            found.setdefault(name, Item((name,), "", text))
    conventional = items(_FITTED) if hasattr(kind, "fit") else []
    conventional += items(_CLASSES) if hasattr(kind, "predict_proba") else []
    return found | {item.names[0]: item for item in conventional if item.names[0] not in found}


def methods(kind: type) -> dict[str, Callable]:
    """Map the names of a class's methods, inherited ones included, to them; `fit` is first."""
    others = _class_members(kind).items()
    described = attributes(kind)  # a penalty's kernels are among them
    found = {name: member for name, member in others if callable(member) and name not in described}
    return dict(sorted(found.items(), key=lambda pair: pair[0] != "fit"))


def method_docstring(kind: type, name: str) -> str:
    """Return a method's docstring, or that of the method which it overrides."""
    docstrings = (getattr(base, name).__doc__ for base in kind.__mro__ if getattr(base, name, None))
    return next(filter(None, docstrings), "")


def constants(kind: type) -> dict[str, object]:
    """Map the settings that a class fixes, and no parameter changes, to their values."""
    given = parameters(kind)
    return {
        name: member
        for name, member in _class_members(kind).items()
        if isinstance(member, str | int | float | tuple | None) and name not in given
    }
