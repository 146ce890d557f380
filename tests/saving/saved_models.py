"""A small fit of every model. Run this file to write the files of the current format."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import sparsefold as sf

HERE = Path(__file__).parent


def make_data():
    """Return a frame with factors, gaps and an offset, and responses; it is stored in data.csv."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        rng.normal(size=(120, 4)).round(2), columns=["age", "dose $", "größe", "log_t"]
    )
    X["site"], X["bit"] = rng.choice(["<a>", "b", "c"], 120), rng.integers(2, size=120)
    eta = 1.5 * X["age"] ** 2 / (1 + X["age"] ** 2) + 0.6 * X["dose $"] + 0.6 * (X["site"] == "b")
    X["number"] = (3 * eta + rng.normal(size=120)).round(2)
    X["count"] = rng.negative_binomial(3, 3 / (3 + np.exp(eta + X["log_t"])))
    X["time"], X["event"] = (
        rng.exponential(np.exp(-2 * eta)).round(3) + 0.001,
        rng.random(120) < 0.8,
    )
    X["gappy"] = X["größe"].mask(rng.random(120) < 0.2)
    return X


def cases(data):
    """Return each model by name, with its X and y."""
    X = data[["age", "dose $", "größe", "site", "bit"]]
    exposed, gappy = X.assign(log_t=data["log_t"]), X.assign(größe=data["gappy"])
    y, count, bits = (
        data["number"],
        data["count"],
        (data[["age", "dose $", "größe", "bit"]] > 0) * 1,
    )
    high, grades = np.where(y > 2, "high", "low"), pd.qcut(y, 3, labels=["i", "ii", "iii"])
    quick, overlap = {"cv": 3, "alphas": 8}, {"g": ["age", "site"], ("h", 2): ["age", "dose $"]}
    grouped = {"penalty": sf.penalties.GroupMCP(gamma=4), **quick}
    groupers = [
        sf.HierarchicalGroups(n_groups=2),
        sf.KModesGroups(n_groups=2),
        sf.BayesianGroups(),
        sf.CorrelationGroups(),
        sf.AdjacentGroups(),
    ]
    return {
        "regressor": (sf.SparseRegressor(smooth=["age"], missing="impute", **quick), gappy, y),
        "overlap": (sf.SparseRegressor(groups=overlap, smooth="all", **grouped), X, y),
        "counts": (
            sf.SparseRegressor(family="negative_binomial", offset_column="log_t", **quick),
            exposed,
            count,
        ),
        "amounts": (sf.SparseRegressor(family=sf.families.Tweedie(power=1.2), **quick), X, count),
        "shares": (sf.SparseRegressor(family="binomial", alpha=0.02), X, count / (count + 3)),
        "responses": (sf.SparseRegressor(**grouped), X, data[["number", "count"]]),
        "two_classes": (sf.SparseClassifier(criterion="bic", alphas=8), X, high),
        "classes": (sf.SparseClassifier(smooth=["age"], **grouped), X, grades),
        "cox": (
            sf.SparseCox(smooth=["age"], strata_column="site", missing="impute", **quick),
            gappy,
            data[["time", "event"]],
        ),
        "visa": (sf.VisaRegressor(alpha=[0.5, 0.1], relax=[0, 1], cv=3), X, y),
        "best_subset": (sf.BestSubsetRegressor(cv=3), X, y),
        "fusion": (sf.FusionGroupRegressor(cv=3), X, y),
        "varying": (
            sf.VaryingCoefficientRegressor(index="age", family="poisson", offset_column="log_t"),
            exposed,
            count,
        ),
        "varying_classes": (sf.VaryingCoefficientClassifier(index="age"), X, high),
        "bernoulli": (
            sf.MultivariateBernoulliClassifier(),
            X,
            pd.DataFrame({"level": high, "any": count > 1}),
        ),
        **{
            type(grouper).__name__: (sf.SparseRegressor(groups=grouper, **grouped), bits, y)
            for grouper in groupers
        },
    }


def predictions(model, X):
    """Return all the numbers that a model predicts."""
    if hasattr(model, "predict_survival"):
        return np.c_[model.predict(X), model.predict_survival(X, [0.01, 0.1])]
    return getattr(model, "predict_proba", model.predict)(X)


if __name__ == "__main__":
    folder = HERE / f"format_{sys.argv[1]}"
    folder.mkdir()  # the files of a released format are never written again
    make_data().to_csv(folder / "data.csv", index=False)
    expected = {}
    for name, (model, X, y) in cases(pd.read_csv(folder / "data.csv")).items():
        model.fit(X, y).save(folder / f"{name}.json")
        expected[name] = predictions(model, X[:10])
        model.summary().to_csv(folder / f"{name}.summary.csv")
    np.savez(folder / "predictions.npz", **expected)
