from . import datasets as datasets
from . import families as families
from . import penalties as penalties
from . import studies as studies
from .models.glm.path import RegularizationPath as RegularizationPath
from .grouping.adjacent import AdjacentGroups as AdjacentGroups
from .grouping.bayesian import BayesianGroups as BayesianGroups
from .grouping.correlation import CorrelationGroups as CorrelationGroups
from .grouping.hierarchical import HierarchicalGroups as HierarchicalGroups
from .grouping.kmodes import KModesGroups as KModesGroups
from .inputs.plink import read_plink as read_plink
from .models.bernoulli.estimator import MultivariateBernoulliClassifier as MultivariateBernoulliClassifier
from .models.saving import load as load
from .models.subset.estimators import BestSubsetRegressor as BestSubsetRegressor
from .models.survival.calibration import plot_calibration as plot_calibration
from .models.survival.calibration import survival_calibration as survival_calibration
from .models.survival.estimator import SparseCox as SparseCox
from .models.glm.fit_path import fit_path as fit_path
from .models.subset.estimators import FusionGroupRegressor as FusionGroupRegressor
from .models.effects import plot_effects as plot_effects
from .models.glm.estimators import SparseClassifier as SparseClassifier
from .models.glm.estimators import SparseRegressor as SparseRegressor
from .models.varying.estimators import VaryingCoefficientClassifier as VaryingCoefficientClassifier
from .models.varying.estimators import VaryingCoefficientRegressor as VaryingCoefficientRegressor
from .models.visa.estimator import VisaRegressor as VisaRegressor
from .models.visa.path import visa_path as visa_path
from .evidence.comparison import compare as compare
from .studies.planted import simulate_selection as simulate_selection
from .widgets.explorer import explore as explore
from .widgets.penalty_explorer import explore_penalties as explore_penalties
from .widgets.plots import plot_penalty as plot_penalty
from .evidence.credible.estimator import CredibleSets as CredibleSets
from .evidence.stability import StabilitySelection as StabilitySelection

__version__: str
__all__: list[str]
