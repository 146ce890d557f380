"""Find which of many related predictors matter.

Names are imported on first use, so that a fit does not wait for the models that it does not need.
`__init__.pyi` lists them for editors and type checkers.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_PACKAGES = "datasets", "families", "penalties", "studies"
_HOMES = {
    "SparseRegressor": "models.glm.estimators",
    "SparseClassifier": "models.glm.estimators",
    "SparseCox": "models.survival.estimator",
    "survival_calibration": "models.survival.calibration",
    "plot_calibration": "models.survival.calibration",
    "fit_path": "models.glm.fit_path",
    "RegularizationPath": "models.glm.path",
    "HierarchicalGroups": "grouping.hierarchical",
    "KModesGroups": "grouping.kmodes",
    "BayesianGroups": "grouping.bayesian",
    "CorrelationGroups": "grouping.correlation",
    "AdjacentGroups": "grouping.adjacent",
    "load": "models.saving",
    "read_plink": "inputs.plink",
    "visa_path": "models.visa.path",
    "VisaRegressor": "models.visa.estimator",
    "FusionGroupRegressor": "models.subset.estimators",
    "BestSubsetRegressor": "models.subset.estimators",
    "VaryingCoefficientRegressor": "models.varying.estimators",
    "VaryingCoefficientClassifier": "models.varying.estimators",
    "MultivariateBernoulliClassifier": "models.bernoulli.estimator",
    "CredibleSets": "evidence.credible.estimator",
    "StabilitySelection": "evidence.stability",
    "plot_effects": "models.effects",
    "compare": "evidence.comparison",
    "simulate_selection": "studies.planted",
    "explore": "widgets.explorer",
    "explore_penalties": "widgets.penalty_explorer",
    "plot_penalty": "widgets.plots",
}
__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        from sparsefold.engine.compiled.jit import rare_garbage_collection

        with rare_garbage_collection():
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
