"""Find which of many related predictors matter.

Names are imported on first use, so that a fit does not wait for the models that it does not need.
`__init__.pyi` lists them for editors and type checkers.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_PACKAGES = "datasets", "penalties", "studies"
_HOMES = {
    "SparseRegressor": "models.glm",
    "SparseClassifier": "models.glm",
    "fit_path": "models.fit_path",
    "RegularizationPath": "core.path",
    "HierarchicalGroups": "grouping.hierarchical",
    "KModesGroups": "grouping.kmodes",
    "BayesianGroups": "grouping.bayesian",
    "CorrelationGroups": "grouping.correlation",
    "visa_path": "models.visa_path",
    "VisaRegressor": "models.visa",
    "FusionGroupRegressor": "models.fusion",
    "BestSubsetRegressor": "models.best_subset",
    "VaryingCoefficientRegressor": "models.varying",
    "VaryingCoefficientClassifier": "models.varying",
    "MultivariateBernoulliClassifier": "models.bernoulli",
    "StabilitySelection": "tools.stability",
    "compare": "tools.comparison",
    "explore": "tools.explorer",
    "explore_penalties": "tools.penalty_explorer",
    "plot_penalty": "tools.plots",
}
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        from sparsefold.core.jit import rare_garbage_collection

        with rare_garbage_collection():
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
