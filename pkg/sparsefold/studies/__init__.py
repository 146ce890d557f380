"""The Monte Carlo runner, and `run_NAME` from each paper's module `NAME`."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from .runner import load_study, run_study, summarize

__all__ = ["load_study", "run_study", "study_names", "summarize"]


def _modules() -> list[str]:
    return [module.name for module in iter_modules(__path__)]


def study_names() -> list[str]:
    """List each `NAME` for which there is a `run_NAME`.

    Returns
    -------
    list of str
        The names, which are also those that `python -m sparsefold study` takes.
    """
    return [n for n in _modules() if hasattr(import_module(f"{__name__}.{n}"), f"run_{n}")]


def __getattr__(name: str) -> Any:
    verb, _, study = name.partition("_")
    if verb in ("run", "summarize") and study in _modules():
        return getattr(import_module(f"{__name__}.{study}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    offered = [
        f"{verb}_{name}"
        for name in study_names()
        for verb in ("run", "summarize")
        if hasattr(import_module(f"{__name__}.{name}"), f"{verb}_{name}")
    ]
    return [*__all__, *offered]
