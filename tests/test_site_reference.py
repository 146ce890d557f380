"""The reference, held against the public members of fitted objects."""

import inspect
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import sparsefold as sf
from sitebuild.members import public_objects
from sitebuild.pages import written_pages
from sitebuild.reference import reference_pages

CLASSES = [name for name, member in public_objects().items() if inspect.isclass(member)]
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.integers(2, size=(80, 4)).astype(float), columns=list("abcd"))
Y = 2 * X["a"].to_numpy() + RNG.normal(size=80)
RESPONSES = {
    "SparseCox": np.c_[np.exp(-Y), RNG.random(80) < 0.8],
    "MultivariateBernoulliClassifier": np.c_[Y > 1, RNG.random(80) < 0.5].astype(int),
}


def fitted(name):
    """Return an object of a public class, fitted if it can be; or the class if it is abstract."""
    kind = public_objects()[name]
    if name == "RegularizationPath":
        return sf.fit_path(X, Y)
    if not hasattr(kind, "fit"):
        return kind if inspect.isabstract(kind) else kind()
    if name.startswith("Varying"):
        model, data = kind(index="time"), X.assign(time=np.linspace(0, 1, len(X)))
    elif name == "StabilitySelection":
        model, data = kind(sf.SparseRegressor(), n_resamples=10), X
    else:
        model, data = kind(), X
    return model.fit(data, RESPONSES.get(name, Y > 1 if is_classifier(model) else Y))


@cache
def pages():
    return {page.title: page for page in reference_pages(written_pages())}


def described(name):
    """Return the names that a page of the reference has words or a value for."""
    body = pages()[name].body
    terms = re.findall(r"(?m)^(.*\{\.term #.*)\n:   \S", body)
    methods = re.findall(r"\{#(\w+) \.method\}\n\n```python\n[^`]*```\n\n[^#\s]", body)
    constants = re.findall(r"`(\w+) = ", body.partition("## Fixed by the class")[2])
    return {*re.findall(r"\.term #(\w+)", "".join(terms)), *methods, *constants}


@pytest.mark.parametrize("name", public_objects())
def test_a_name_has_a_summary_and_a_page_that_explains_it(name):
    assert pages()[name].summary
    assert "[Explained in]" in pages()[name].body or name == "studies.study_names"


@pytest.mark.parametrize("name", CLASSES)
def test_every_parameter_and_member_of_a_fitted_object_is_described(name):
    example = fitted(name)
    wanted = {member for member in dir(example) if member[0] != "_"}
    if hasattr(example, "get_params"):
        wanted |= set(inspect.signature(public_objects()[name]).parameters)
    assert not (missing := sorted(wanted - described(name))), f"{name} lacks {missing}"


@pytest.mark.parametrize("name", [name for name in public_objects() if name not in CLASSES])
def test_every_parameter_of_a_function_is_described(name):
    """A function of a few arguments may name them in its opening instead of a list."""
    page = pages()[name]
    named = re.findall(r"`(\w+)", page.summary + page.body.split("```")[2].partition("\n## ")[0])
    wanted = set(inspect.signature(public_objects()[name]).parameters)
    missing = sorted(wanted - described(name) - set(named))
    assert not missing, f"{name} lacks {missing}"
