"""The families. Every one defined in a module of this folder is exported here."""

from importlib import import_module
from pkgutil import iter_modules

from ..inputs.family import Family

for _module in iter_modules(__path__):
    for _name, _member in vars(import_module(f"{__name__}.{_module.name}")).items():
        if isinstance(_member, type) and issubclass(_member, Family):
            globals()[_name] = _member

__all__ = [name for name, member in globals().items() if name[0] != "_" and isinstance(member, type)]
