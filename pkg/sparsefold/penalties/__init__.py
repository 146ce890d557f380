"""The penalties, and all that a penalty of your own imports.

Every `Penalty` that is defined in a module of this folder is exported here.
"""

from importlib import import_module
from pkgutil import iter_modules

from ..engine.compiled.jit import kernel
from ..engine.inner.penalty import (
    Penalty,
    check_penalty,
    nearest_for_norm,
    nearest_for_size,
    set_norm,
    sum_of_sizes,
)
from ..engine.linalg.vectors import norm
from ..support.arrays import Floats as Floats
from ..support.arrays import Ints as Ints
from ..support.options import check_flag, check_number

__all__ = ["Penalty", "check_flag", "check_number", "check_penalty", "kernel"]
__all__ += ["nearest_for_norm", "nearest_for_size", "norm", "set_norm", "sum_of_sizes"]

for _module in iter_modules(__path__):
    for _name, _member in vars(import_module(f"{__name__}.{_module.name}")).items():
        is_penalty = isinstance(_member, type) and issubclass(_member, Penalty)
        if is_penalty and _name[0] != "_" and _name not in __all__:
            globals()[_name] = _member
            __all__.append(_name)
