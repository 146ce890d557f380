"""Each model is fitted through its public names, and scored from its definition.

A function here returns the optimality residuals that the model reports and those that we find, or
None if the model reports none. It asserts whatever else must hold.
"""

from functools import partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pytest
from hostile import draw_problem, pick
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn.isotonic import isotonic_regression

import sparsefold as sf
from oracles import MEANS, PENALTIES, SCALAR, centred, penalty_gaps, row_terms, typical_curvature
from survival.survival_oracle import terms

ONE_MEAN = [*MEANS, "shares"]
FAMILIES = [*ONE_MEAN, "cox", "multinomial", "responses"]
RANKED = ["oscar", "horses"]
ALL_PENALTIES = PENALTIES + RANKED


def beyond_rounding(residuals_at, coefs, intercepts):
    """Return the residuals, less what the last digits of the coefficients can change them by."""
    rng, found = np.random.default_rng(0), residuals_at(coefs, intercepts)

    def jittered(values):
        return values * (1 + 1e-15 * rng.normal(size=values.shape))

    others = [residuals_at(jittered(coefs), jittered(intercepts)) for _ in range(3)]
    return found - 3 * np.abs(others - found).max(axis=0)


def standardized(data):
    """Return the columns that vary, centred and scaled; their positions; and their scales."""
    varying = np.flatnonzero(np.ptp(data.X[data.shares > 0], axis=0))
    Z = data.X[:, varying] - data.shares @ data.X[:, varying]
    scale = np.sqrt(data.shares @ Z**2)
    return Z / scale, varying, scale


class Likelihood(NamedTuple):
    """A loss with K outputs.

    `scores` takes linear predictors of shape (fits, K, n), less the offset, and gives minus the
    loss's derivatives. Coefficients are penalized in each output's `unit`.
    """

    scores: object
    curvature: float = 1.0
    unit: np.ndarray = np.ones(1)
    has_intercept: bool = True


def one_mean(data, family, offset):
    w = data.shares

    def scores(eta):
        return w * row_terms(family, data.y, (eta + offset) * (w > 0))[1]  # others may overflow

    return Likelihood(scores, typical_curvature(family, data.y, w, offset[0]))


def responses(data, offset):
    present = ~np.isnan(data.y.T)
    target, w = np.where(present, data.y.T - offset, 0), data.shares * present
    unit = np.sqrt([np.cov(y, aweights=own, ddof=0) for y, own in zip(target, w, strict=True)])
    return Likelihood(lambda eta: w * (target - eta) / unit[:, None], unit=unit)


def classes(data, offset):
    observed = np.arange(data.y.max() + 1)[:, None] == data.y
    unit = np.ones(len(observed))
    return Likelihood(lambda eta: data.shares * (observed - softmax(eta + offset, 1)), 0.25, unit)


def survival(data, ties, offset):
    kept, events = data.shares > 0, data.shares * data.y["event"].to_numpy()
    weights, sets, _ = map(
        np.array, zip(*terms(data.y[kept], data.shares[kept], ties), strict=True)
    )
    log_sets = np.log(sets, out=np.full(sets.shape, -np.inf), where=sets > 0)

    def scores(eta):
        expected = np.zeros(eta.shape)
        expected[:, 0, kept] = [
            weights @ softmax(own[kept] + log_sets, 1) for (own,) in eta + offset
        ]
        return events - expected

    return Likelihood(scores, events.sum(), has_intercept=False)


def likelihood(data, family):
    """Return the loss of a fitted model's family, which is used only for its name and settings."""
    offset = np.atleast_2d(np.zeros(len(data.X)) if data.offset is None else data.offset.T)
    name = getattr(family, "name", None)
    if name == "cox":
        return survival(data, family.ties, offset)
    if name == "multinomial":
        return classes(data, offset)
    return responses(data, offset) if data.y.ndim == 2 else one_mean(data, family, offset)


def choose_family(rng, name):
    """Return what to pass as `family`."""
    return {
        "negative_binomial": sf.families.NegativeBinomial(
            theta=pick(rng, "auto", "auto", 0.1, 1e4)
        ),
        "tweedie": sf.families.Tweedie(power=pick(rng, 1.05, 1.5, 1.95)),
        "cox": sf.families.Cox(ties=pick(rng, "efron", "breslow")),
        "shares": "binomial",
        "responses": "gaussian",
    }.get(name, name)


def fitted(data, coefs, intercepts):
    return coefs @ data.X.T + intercepts[..., None]


def residuals(data, coefs, intercepts):
    return data.y - (0 if data.offset is None else data.offset) - fitted(data, coefs, intercepts)


def ranked_prox(penalty, point, level):
    """Both penalties weigh the coefficients by rank, so their prox is an isotonic regression."""
    values = np.abs(point) if penalty == "oscar" else point
    order, shrunk = np.argsort(values), np.empty(len(point))
    pairs = np.linspace(0, 2, len(point)) - (penalty == "horses" and len(point) > 1)
    shrunk[order] = isotonic_regression(values[order] - level * pairs / 2)
    if penalty == "oscar":
        return np.sign(point) * np.maximum(shrunk - level / 2, 0)
    return np.sign(shrunk) * np.maximum(np.abs(shrunk) - level / 2, 0)


def ranked_gaps(Z, w, scores, alphas, coefs, penalty):
    scale, found = np.sqrt(w @ Z**2), []
    if not (varying := scale > 0).any():
        return 0 * alphas
    gradients = scores @ Z[:, varying] / scale[varying]
    for alpha, b, gradient in zip(alphas, (coefs * scale)[:, varying], gradients, strict=True):
        # As the step shrinks, the proximal gradient's length rises to the residual.
        level = 1e-5 * np.abs(b).max() or 1.0
        moved = ranked_prox(penalty, b + level * gradient / alpha, level)
        found.append(np.abs(moved - b).max() / level)
    return alphas * found


def gaps_over_outputs(Z, w, scores, alphas, coefs, penalty, **options):
    """Score the outputs as one long regression, in which a group spans them all."""
    count = scores.shape[1]
    scores, coefs = scores.reshape(len(alphas), -1), coefs.reshape(len(alphas), -1)
    Z, w = np.kron(np.eye(count), Z), np.tile(w, count)
    if penalty in RANKED:
        return ranked_gaps(Z, w, scores, alphas, coefs, penalty)
    for name in {"groups", "penalty_factor"} & set(options):
        options[name] = np.resize(options[name], Z.shape[1])
    return penalty_gaps(Z, w, scores, alphas, coefs, penalty=penalty, **options)[1]


def draw_groups(rng, data):
    """Return a label for each given column. A factor is a group of its own."""
    p = len(data.widths)
    labels = rng.integers(max(p // (20 if data.is_large else pick(rng, 2, 5, 20)), 1), size=p)
    return np.where(data.widths > 1, p + np.arange(p), labels)


def glm_options(rng, data, family, penalty):
    """Return options for the model, by given column, and the same by encoded column."""
    if penalty in RANKED:
        return {}, {}
    labels, unusual = draw_groups(rng, data), {"l1_ratio": 0.5, "standardize": False}
    if family != "cox":
        unusual["fit_intercept"] = False
    if not penalty.startswith("group_") and family != "multinomial":
        unusual["positive"] = True
    options = {
        name: value for name, value in unusual.items() if rng.random() < 0.1 * (not data.is_large)
    }
    by_column = {} if penalty in SCALAR else {"groups": labels}
    if rng.random() < 0.2:
        by_column["penalty_factor"] = np.exp(rng.normal(size=2 * len(labels)))[labels]
    encoded = {name: values.repeat(data.widths) for name, values in by_column.items()}
    return options | by_column, options | encoded


def score_fits(data, path, gaps, fit_intercept=True):
    """Score a path, given the `gaps(Z, w, scores, alphas, coefs, ...)` of its penalty."""
    assert np.isfinite(path.coefs).all() and np.isfinite(path.deviance).all()
    loss, w, scales = likelihood(data, path.family), data.shares, {}
    Z = centred(data.X, w) if fit_intercept else data.X
    if getattr(path.family, "name", None) == "gaussian":
        scales["unit"] = np.sqrt(
            np.cov(residuals(data, 0 * Z[0], np.zeros(())), aweights=w, ddof=0)
        )

    def residuals_at(coefs, intercepts):
        coefs = coefs.reshape(len(coefs), len(loss.unit), -1)
        scores = loss.scores(fitted(data, coefs, intercepts.reshape(coefs.shape[:2])))
        coefs = coefs / loss.unit[:, None]
        found = gaps(Z, w, scores, path.alphas, coefs, curvature=loss.curvature, **scales)
        if fit_intercept and loss.has_intercept:
            found = np.maximum(found, np.abs(scores.sum(axis=2)).max(axis=1))
        return found / path.alphas

    return path.kkt, beyond_rounding(residuals_at, path.coefs, path.intercepts)


def score_glm(data, path, penalty, fit_intercept=True, **options):
    gaps = partial(gaps_over_outputs, penalty=penalty, **options)
    return score_fits(data, path, gaps, fit_intercept)


def fit_path(rng, data, family, **options):
    options |= {"family": choose_family(rng, family), "missing": data.missing}
    count = 100 if data.is_large else pick(rng, 10, 30, 100)
    return sf.fit_path(data.given, data.y, alphas=count, **options, **data.rows)


def path(rng, data, family, penalty):
    options, encoded = glm_options(rng, data, family, penalty)
    return score_glm(
        data, fit_path(rng, data, family, penalty=penalty, **options), penalty, **encoded
    )


def tuned(rng, data, family, penalty):
    options, encoded = glm_options(rng, data, family, penalty)
    if family in ("binomial", "multinomial"):
        model = sf.SparseClassifier()
    elif family == "cox":
        model = sf.SparseCox(ties=choose_family(rng, family).ties)
    else:
        model = sf.SparseRegressor(family=choose_family(rng, family))
    tuning = {"cv": 10} if data.is_large else pick(rng, {"cv": 2}, {"cv": 5}, {"criterion": "bic"})
    model.set_params(penalty=penalty, alphas=20, missing=data.missing, **tuning, **options)
    model.fit(data.given, data.y, **data.rows)
    assert np.isfinite(model.coef_).all()
    return score_glm(data, model.path_, penalty, **encoded)


def latent_gaps(Z, w, scores, alphas, coefs, groups, **scales):
    """Score the latent group lasso from the sums of the copies alone.

    No group's gradient may be longer than its level, and the fit must be a positive combination of
    the gradients that reach theirs.
    """
    root, spaces = np.sqrt(w), []
    for columns in groups:
        if (own := root[:, None] * Z[:, columns]).any():
            own = own[:, own.any(axis=0)]
            left, singular, _ = np.linalg.svd(
                own / np.linalg.norm(own, axis=0), full_matrices=False
            )
            spaces.append(left[:, singular > 1e-7])
    levels = np.sqrt([space.shape[1] * scores.shape[1] for space in spaces])
    scaled, found = np.divide(scores, root, out=0 * scores, where=w > 0), []
    for alpha, own, fit in zip(alphas, scaled, coefs @ Z.T * root, strict=True):
        gradients = np.array([(own @ space @ space.T).ravel() for space in spaces])
        lengths = np.linalg.norm(gradients, axis=1)
        gap = max(lengths - alpha * levels)
        if fit.any():
            tight = lengths > alpha * (levels - 1e-3)
            assert tight.any(), "a fit is not zero, but no group's gradient reaches its level"
            sizes, distance = nnls((gradients[tight] / lengths[tight, None]).T, fit.ravel())
            gap = max(gap, alpha * distance / sizes.sum())
        found.append(gap)
    return np.array(found)


def overlap(rng, data, family, penalty):
    p = len(data.widths)
    size = pick(rng, 2, min(p, 5), max(p // 4, 2))
    groups = {f"g{k}": rng.choice(p, size, replace=False).tolist() for k in range(2 * p // size)}
    fits = fit_path(rng, data, family, penalty="group_lasso", groups=groups)
    alone = [[j] for j in set(range(p)).difference(*groups.values())]
    source = np.arange(p).repeat(data.widths)
    encoded = [np.isin(source, members) for members in [*groups.values(), *alone]]
    return score_fits(data, fits, partial(latent_gaps, groups=encoded))


def visa(rng, data, family, penalty):
    ridge = pick(rng, 0, 0.1)
    model = sf.VisaRegressor(ridge=ridge, relax=[0, 0.5, 1, 1.5], cv=2, missing=data.missing)
    model.fit(data.given, data.y, **data.rows)
    Z, varying, scale = standardized(data)
    shares = np.where(model.primary_, max(1 - model.relax_, 0), min(2 - model.relax_, 1))[varying]

    def residuals_at(coefs, intercepts):
        b = coefs[:, varying] * scale
        scores = data.shares * residuals(data, coefs, intercepts)
        gradient = (scores @ Z - ridge * b) / model.alpha_
        gaps = np.where(b == 0, np.abs(gradient) - shares, np.abs(gradient - shares * np.sign(b)))
        return gaps.max(axis=1, initial=0)

    return model.kkt_, beyond_rounding(residuals_at, model.coef_[None], np.r_[model.intercept_])


def unexplained(data, columns):
    """Return the weighted residual sum of squares of least squares on standardized columns."""
    root = np.sqrt(data.shares)
    target = data.y - (0 if data.offset is None else data.offset)
    target = root * (target - data.shares @ target)
    columns = root[:, None] * columns
    return np.sum((target - columns @ np.linalg.lstsq(columns, target, rcond=1e-5)[0]) ** 2)


def squared_error(data, model):
    return data.shares @ residuals(data, model.coef_, np.asarray(model.intercept_)) ** 2


def subset(rng, data, family, penalty):
    model = sf.BestSubsetRegressor(
        max_features=pick(rng, 1, 4, [2, 5, 9]), cv=2, missing=data.missing
    )
    model.fit(data.given, data.y, **data.rows)
    Z, varying, _ = standardized(data)
    assert np.count_nonzero(model.coef_) <= model.max_features_
    # It is least squares on its columns, and no worse than any one column.
    rivals = [Z[:, model.coef_[varying] != 0], *Z.T[:, :, None]]
    best = min(unexplained(data, columns) for columns in rivals)
    assert squared_error(data, model) <= best + 1e-6 * unexplained(data, Z[:, :0])


def fusion(rng, data, family, penalty):
    bound, labels = pick(rng, 0, 0.05, np.inf), np.arange(len(data.widths)) // 3
    limits = {"max_features": [3, 7], "max_groups": pick(rng, 1, 3), "fusion": bound}
    model = sf.FusionGroupRegressor(
        groups=labels, align_signs=False, cv=2, missing=data.missing, **limits
    )
    model.fit(data.given, data.y, **data.rows)
    Z, varying, scale = standardized(data)
    b, groups = model.coef_[varying] * scale, labels.repeat(data.widths)[varying]
    assert (
        np.count_nonzero(b) <= model.max_features_ and len({*groups[b != 0]}) <= model.max_groups_
    )
    # Each limit allows the coefficients to shrink together, so that must not help.
    null, error = unexplained(data, Z[:, :0]), squared_error(data, model)
    assert error + data.shares @ (Z @ b) ** 2 <= null * (1 + 1e-5)
    largest = np.sqrt(null - min(unexplained(data, column) for column in Z.T[:, :, None]))
    for group in {*groups} - {*labels[data.widths > 1]}:
        differences = [abs(u - v) for u, v in combinations(b[groups == group], 2)]
        assert np.mean(differences or [0]) <= (bound + 1e-6) * largest


def varying(rng, data, family, penalty):
    index = data.X[:, 0]
    if family == "binomial":
        model = sf.VaryingCoefficientClassifier()
    else:
        model = sf.VaryingCoefficientRegressor(family=choose_family(rng, family))
    model.set_params(missing=data.missing)
    model.set_params(index="x0" if hasattr(data.given, "columns") else 0, refit=False)
    if np.ptp(index[data.shares > 0]) == 0:
        with pytest.raises(ValueError, match="has one value"):
            model.fit(data.given, data.y, **data.rows)
        return None
    model.fit(data.given, data.y, **data.rows)
    curves, w, found = np.asarray(model.coef_at(index)), data.shares, [0.0]
    eta = (data.X[:, 1:] * curves).sum(axis=1) + model.intercept_at(index)
    scores = likelihood(data, model.family_).scores(eta[None, None])[0, 0]
    # The penalty is homogeneous, so at the optimum stretching a curve changes nothing.
    for j, weights in enumerate(model.adaptive_weights_.to_numpy()[: (data.widths == 1).sum() - 1]):
        column, curve = data.X[:, j + 1] - w @ data.X[:, j + 1], curves[:, j]
        if curve.any():
            sizes = np.sqrt([w @ curve**2, w @ (curve - w @ curve) ** 2]) * np.sqrt(w @ column**2)
            levels = weights * [model.alpha_, model.alpha_varying_]
            used = sizes > 1e-9 * sizes[0]
            gap = scores @ (column * curve) - levels[used] @ sizes[used]
            found.append(abs(gap) / sizes[0] / levels[used].sum())
    return model.kkt_, max(found)


def bernoulli(rng, data, family, penalty):
    n, k = len(data.y), rng.integers(2, 5)
    others = [draw_problem(rng, n, 2, "binomial", "C", complete=True).y for _ in range(k - 1)]
    Y = np.c_[data.y, np.where(rng.random((n, k - 1)) < 0.5, data.y[:, None], np.transpose(others))]
    labels = draw_groups(rng, data) if penalty in PENALTIES and penalty not in SCALAR else None
    model = sf.MultivariateBernoulliClassifier(penalty=penalty, groups=labels, missing=data.missing)
    model.set_params(
        max_order=rng.integers(1, k + 1), criterion=pick(rng, "bic", "cv", "gacv"), cv=2
    )
    fits = model.fit(data.given, Y.astype(int), sample_weight=data.weights).path_
    observed, possible = (
        np.transpose([rows[:, term].all(axis=1) for term in model.terms_]).astype(float)
        for rows in (Y, np.array([*product([0, 1], repeat=k)]))
    )
    w, m, p = data.shares, len(model.terms_), data.X.shape[1]
    Z = np.kron(np.eye(m), np.c_[centred(data.X, w), np.ones(n)])
    penalized = np.ones((m, p + 1), bool)
    penalized[:k, -1] = False
    Z, options = Z[:, penalized.ravel()], {"penalty": penalty, "curvature": 0.25}
    if labels is not None:
        groups = np.c_[np.tile(labels.repeat(data.widths), (m, 1)), -1 - np.arange(m)]
        options["groups"] = groups[penalized]

    def residuals_at(coefs, intercepts):
        natural = data.X @ coefs.transpose(0, 2, 1) + intercepts[:, None]
        scores = w * (observed - softmax(natural @ possible.T, axis=2) @ possible).transpose(
            0, 2, 1
        )
        # An interaction's intercept is penalized at the mean row, where rounding hides a zero.
        at_mean = intercepts + coefs @ (w @ data.X)
        at_mean[np.abs(at_mean) < 1e-12 * (np.abs(coefs) @ (w @ np.abs(data.X)))] = 0
        b, as_one = np.dstack([coefs, at_mean])[:, penalized], scores.reshape(len(scores), 1, -1)
        gaps = gaps_over_outputs(Z, np.tile(w, m), as_one, fits.alphas, b, **options)
        return np.maximum(gaps, np.abs(scores[:, :k].sum(axis=2)).max(axis=1)) / fits.alphas

    return fits.kkt, beyond_rounding(residuals_at, fits.coefs, fits.intercepts)


def grouper(rng, data, family, penalty):
    kinds = [sf.HierarchicalGroups, sf.CorrelationGroups]
    if np.isin(data.X, (0, 1)).all():
        kinds += [sf.KModesGroups, sf.BayesianGroups]
    for kind in kinds:
        labels = kind().fit(data.given).labels_
        assert len(labels) == len(data.widths) and labels.min() >= 0
