"""The benchmark problems, and the speed-up over the fastest peer that each aims for.

`TUNED` are the estimators as users call them, `CLASSIC_PATHS` the paths of the Gaussian, binomial
and Poisson families, and `PATHS` the others. To profile one:

    fit = TUNED["1000 x 900"].prepare(VARIANTS["half"])
    fit()
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import samples
from samples import Sample, Variant

import sparsefold as sf

CONVEX = ("lasso", "group_lasso")
NONCONVEX = ("group_mcp", "group_scad", "composite_mcp", "group_exponential")


@dataclass(frozen=True)
class Workload:
    """A design, a family, and the speed-up over the fastest peer that each penalty aims for."""

    rows: int
    columns: int
    targets: dict[str, float]
    family: str = "gaussian"
    density: float | None = None  # of ones, if the design is binary
    common_factor: bool = True  # whether all columns are correlated, or only those of a group

    @property
    def min_ratio(self) -> float:
        return 0.001 if self.rows > self.columns else 0.05


def _targets(lasso: float, group_lasso: float, nonconvex: bool = False) -> dict[str, float]:
    return {"lasso": lasso, "group_lasso": group_lasso} | dict.fromkeys(NONCONVEX * nonconvex, 10)


WORKLOADS = {
    "wide": Workload(500, 20_000, _targets(6, 4, nonconvex=True)),
    "tall": Workload(20_000, 500, _targets(5, 4, nonconvex=True)),
    "tall, easy": Workload(20_000, 500, _targets(1, 1), common_factor=False),
    "binary 0.1": Workload(5000, 10_000, _targets(10, 5, nonconvex=True), density=0.1),
    "binary 0.3": Workload(5000, 10_000, _targets(20, 5, nonconvex=True), density=0.3),
    "wide logistic": Workload(500, 20_000, _targets(4, 4), "binomial"),
    "tall logistic": Workload(20_000, 500, _targets(4, 4), "binomial"),
    "wide Poisson": Workload(500, 20_000, _targets(3, 3), "poisson"),
    "tall Poisson": Workload(20_000, 500, _targets(3, 3), "poisson"),
}
VARIANTS = {
    "base": Variant(),
    "seed": Variant(seed=1),
    "double": Variant(seed=2, size=2),
    "half": Variant(seed=3, size=0.5),
    "row-major": Variant(order="C"),
    "uneven": Variant(seed=4, even=False),
}


def make(workload: Workload, variant: Variant = VARIANTS["base"]) -> tuple[np.ndarray, ...]:
    """Return X, y and the groups. The first ten groups carry the signal."""
    rng = np.random.default_rng(variant.seed)
    n, p = (int(round(k * variant.size**0.5, -1)) for k in (workload.rows, workload.columns))
    sizes = np.full(p, 10) if variant.even else rng.integers(1, 20, size=p)
    groups = np.repeat(np.arange(p), sizes)[:p]
    if workload.density is None:
        shared = groups * (not workload.common_factor)
        X = rng.standard_normal((p, n))
        X += rng.standard_normal((shared[-1] + 1, n))[shared]
        X *= np.sqrt(0.5)
    else:
        prototypes = rng.random((groups[-1] + 1, n), np.float32) < workload.density
        fresh = rng.random((p, n), np.float32) < workload.density
        X = np.where(rng.random((p, n), np.float32) < 0.7, prototypes[groups], fresh).astype(float)
    signal = rng.standard_normal(np.sum(groups < 10)) @ X[groups < 10]
    return (
        np.asarray(X.T, order=variant.order),
        samples.respond(signal, workload.family, rng),
        groups,
    )


def ten_folds(n_rows: int) -> np.ndarray:
    """Return each row's fold."""
    return np.random.default_rng(0).permutation(n_rows) % 10


@dataclass(frozen=True)
class Tuned:
    """An estimator of `sparsefold` with its default options, but for `options` and the folds.

    Its rival is a peer; or, where there is none, the workload of ours that `yardstick` names.
    A `target` of 0.1 then allows ten times the yardstick's time.
    """

    sample: Callable[[Variant], Sample]
    estimator: str
    peer: str | None = None
    target: float | None = None
    options: dict = field(default_factory=dict)
    yardstick: str | None = None

    def model(self, sample: Sample) -> object:
        """Return the unfitted estimator. It shares its folds with the peer, if there is one."""
        options = dict(self.options)
        if self.estimator == "StabilitySelection":
            return sf.StabilitySelection(sf.SparseRegressor())
        if self.peer:
            folds = ten_folds(len(sample.y))
            rows = np.arange(len(folds))
            options["cv"] = [(rows[folds != k], rows[folds == k]) for k in range(10)]
        if "penalty" in options:
            options["groups"] = sample.groups
        return getattr(sf, self.estimator)(**options)

    def prepare(self, variant: Variant = VARIANTS["base"]) -> Callable[[], object]:
        """Draw the data, and return the call to time."""
        sample = self.sample(variant)
        return partial(self.model(sample).fit, sample.X, sample.y)


_TALL_FRAME = partial(samples.frame, 200_000, 20, (500, 50, 20, 12, 8, 5, 4, 3, 2, 2))
_SMALL_FRAME = partial(samples.frame, 300, 10, (8, 5, 4, 3, 2))
_WIDE = partial(samples.normal, 1000, 2000)
_BITS = partial(samples.binary, 80, 200)
_TO_GROUP = partial(samples.genotypes, 2000, 15_000, new_rows=0)
_REGRESSION, _CLASSIFICATION = ("SparseRegressor", "cv.glmnet"), ("SparseClassifier", "cv.glmnet")
TUNED = {
    "1000 x 900": Tuned(partial(samples.normal, 1000, 900), *_REGRESSION, 10),
    "genotypes": Tuned(partial(samples.genotypes, 2000, 20_000), *_REGRESSION, 15),
    "tall frame": Tuned(_TALL_FRAME, *_REGRESSION, 15),
    "tall frame, logistic": Tuned(partial(_TALL_FRAME, family="binomial"), *_CLASSIFICATION, 5),
    "text, logistic": Tuned(partial(samples.text, 10_000, 30_000), *_CLASSIFICATION, 3),
    "small frame": Tuned(_SMALL_FRAME, *_REGRESSION, 4),
    "small frame, logistic": Tuned(partial(_SMALL_FRAME, family="binomial"), *_CLASSIFICATION, 3),
    "wheat": Tuned(samples.wheat, *_REGRESSION, 5),
    **{
        f"{n} x {p}, {name}": Tuned(
            partial(samples.normal, n, p, family=family, outputs=outputs), estimator, "cv.glmnet"
        )
        for name, family, outputs, estimator, shapes in [
            ("logistic", "binomial", 1, "SparseClassifier", [(10_000, 50)]),
            ("3 classes", "multinomial", 3, "SparseClassifier", [(300, 20), (150, 2000)]),
            ("Cox", "cox", 1, "SparseCox", [(300, 20), (10_000, 50), (150, 2000)]),
        ]
        for n, p in shapes
    },
    **{
        f"80 x 200, {name}": Tuned(_BITS, "SparseRegressor", "cv.grpreg", 5, {"penalty": name})
        for name in ("group_lasso", *NONCONVEX)
    },
    "best subset": Tuned(_WIDE, "BestSubsetRegressor", "abess", 2),
    "stability selection": Tuned(_WIDE, "StabilitySelection", "stabs", 6),
    "1000 x 2000": Tuned(_WIDE, *_REGRESSION),
    "VISA": Tuned(_WIDE, "VisaRegressor", target=1 / 10, yardstick="1000 x 2000"),
    "fusion": Tuned(_WIDE, "FusionGroupRegressor", target=1 / 3, yardstick="best subset"),
    "hierarchical groups": Tuned(_TO_GROUP, "HierarchicalGroups"),
    **{
        f"{name} groups": Tuned(_TO_GROUP, kind, target=1 / 2, yardstick="hierarchical groups")
        for name, kind in {
            "k-modes": "KModesGroups",
            "Bayesian": "BayesianGroups",
            "correlation": "CorrelationGroups",
        }.items()
    },
}


@dataclass(frozen=True)
class PathFit:
    """A call of `fit_path`, and the peers that minimize the same objective."""

    sample: Callable[[Variant], Sample]
    family: str
    penalty: str
    peers: tuple[str, ...]
    target: float

    def options(self, sample: Sample) -> dict:
        """Return the arguments of `fit_path`. With several outputs, each column is a group."""
        family, (n, p) = self.family, sample.X.shape
        if family == "cox":
            family = sf.families.Cox(ties="breslow")  # as glmnet's and grpreg's
        elif family == "negative_binomial":
            family = sf.families.NegativeBinomial(theta=samples.THETA)
        several = self.family == "multinomial" or sample.y.ndim > 1
        grouped = self.penalty not in ("lasso", "oscar") and not several
        return {
            "family": family,
            "penalty": self.penalty,
            "groups": sample.groups if grouped else None,
            "alpha_min_ratio": 0.001 if n > p else 0.05,
        }

    def prepare(self, variant: Variant = VARIANTS["base"]) -> Callable[[], object]:
        """Draw the data, and return the call to time."""
        sample = self.sample(variant)
        return partial(sf.fit_path, sample.X, sample.y, **self.options(sample))


def _normal(rows: int, columns: int, family: str, outputs: int = 1) -> tuple[Callable, str]:
    options = {"family": family, "outputs": outputs, "new_rows": 0}
    return partial(samples.normal, rows, columns, **options), family


_WIDE_COX, _TALL_COX = _normal(400, 10_000, "cox"), _normal(20_000, 200, "cox")
_GROUPED = "group_lasso", ("adelie", "glmnet")
_CALLS = partial(samples.genotypes, 5000, 50_000, new_rows=0)
PATHS = {
    "wide Cox": PathFit(*_WIDE_COX, "lasso", ("adelie", "glmnet"), 10),
    "wide Cox, groups": PathFit(*_WIDE_COX, "group_lasso", ("grpsurv", "adelie"), 10),
    "tall Cox": PathFit(*_TALL_COX, "lasso", ("glmnet", "adelie"), 2),
    "tall Cox, groups": PathFit(*_TALL_COX, "group_lasso", ("grpsurv", "adelie"), 2),
    "wide, 5 classes": PathFit(*_normal(400, 10_000, "multinomial", 5), *_GROUPED, 5),
    "tall, 5 classes": PathFit(*_normal(10_000, 200, "multinomial", 5), *_GROUPED, 5),
    "wide, 8 responses": PathFit(*_normal(400, 10_000, "gaussian", 8), *_GROUPED, 10),
    "gamma": PathFit(*_normal(50_000, 200, "gamma"), "lasso", ("glum", "glmnet"), 4),
    "negative binomial": PathFit(
        *_normal(50_000, 200, "negative_binomial"), "lasso", ("glmnet", "glum"), 5
    ),
    "genotypes": PathFit(_CALLS, "gaussian", "lasso", ("adelie snp",), 4),
    "OSCAR": PathFit(*_normal(1000, 2000, "gaussian"), "oscar", ("sortedl1",), 2),
}


def _peers_for(workload: Workload, penalty: str) -> tuple[str, ...]:
    """List the peers that can fit a convex penalty, the usually fastest first."""
    gaussian, lasso = workload.family == "gaussian", penalty == "lasso"
    tall, binary = workload.rows > workload.columns, workload.density is not None
    able = {
        "adelie covariance": gaussian and tall,
        "glmnet sparse": lasso and binary,
        "adelie": True,
        "adelie sparse": binary,
        "glmnet": lasso,
        "glmnet covariance": lasso and gaussian and tall,
        "scikit-learn": lasso and gaussian,
        "grpreg": not lasso,
        "skglm": gaussian or (lasso and workload.family == "binomial"),
    }
    return tuple(solver for solver in able if able[solver])


CLASSIC_PATHS = {
    f"{name}, {penalty}": PathFit(
        lambda variant, workload=workload: Sample(*make(workload, variant)),
        workload.family,
        penalty,
        _peers_for(workload, penalty) if penalty in CONVEX else ("grpreg",),
        target,
    )
    for name, workload in WORKLOADS.items()
    for penalty, target in workload.targets.items()
}
