import inspect
import re

import pytest

import sparsefold as sf

COMPLETED = [
    sf.SparseRegressor,
    sf.SparseClassifier,
    sf.VisaRegressor,
    sf.BestSubsetRegressor,
    sf.FusionGroupRegressor,
    sf.VaryingCoefficientRegressor,
    sf.VaryingCoefficientClassifier,
    sf.MultivariateBernoulliClassifier,
    sf.CredibleSets,
    sf.HierarchicalGroups,
    sf.KModesGroups,
    sf.BayesianGroups,
    sf.CorrelationGroups,
    sf.AdjacentGroups,
]


@pytest.mark.parametrize("cls", COMPLETED)
def test_help_describes_each_parameter_once_and_in_order(cls):
    section = cls.__doc__.split("Parameters\n----------\n")[1].split("\n\nAttributes")[0]
    described = ", ".join(re.findall(r"(?m)^(\w[\w, ]*) : ", section)).split(", ")
    assert described == list(inspect.signature(cls).parameters)


def test_the_nearest_description_wins():
    assert "splits, default 5" in sf.FusionGroupRegressor.__doc__
    assert "splits, default 10" in sf.BestSubsetRegressor.__doc__
