"""Each model is fitted through its public names, and scored from its definition.

A function here returns the optimality residuals that the model reports and those that we find, or
None if the model reports none. It asserts whatever else must hold.
"""

from itertools import combinations, product

import numpy as np
import pytest
from hostile import draw_problem, pick
from scipy.special import softmax
from sklearn.isotonic import isotonic_regression

import sparsefold as sf
from oracles import MEANS, PENALTIES, SCALAR, score_path

FAMILIES = [*MEANS]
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


def row_scores(data, family, mean):
    return data.shares * (data.y - mean) / (mean if family == "gamma" else 1)


def means(data, family, coefs, intercepts):
    offset = 0 if data.offset is None else data.offset
    return MEANS[family](coefs @ data.X.T + intercepts[:, None] + offset)


def ranked_prox(penalty, point, level):
    """Both penalties weigh the coefficients by rank, so their prox is an isotonic regression."""
    values = np.abs(point) if penalty == "oscar" else point
    order, shrunk = np.argsort(values), np.empty(len(point))
    pairs = np.linspace(0, 2, len(point)) - (penalty == "horses")
    shrunk[order] = isotonic_regression(values[order] - level * pairs / 2)
    if penalty == "oscar":
        return np.sign(point) * np.maximum(shrunk - level / 2, 0)
    return np.sign(shrunk) * np.maximum(np.abs(shrunk) - level / 2, 0)


def ranked_residuals(data, penalty, family, alphas, coefs, intercepts):
    Z, varying, scale = standardized(data)
    scores, found = row_scores(data, family, means(data, family, coefs, intercepts)), []
    if not varying.any():
        return np.abs(scores.sum(axis=1)) / alphas
    for alpha, b, gradient in zip(alphas, coefs[:, varying] * scale, scores @ Z, strict=True):
        # As the step shrinks, the proximal gradient's length rises to the residual.
        level = 1e-5 * np.abs(b).max() or 1.0
        moved = ranked_prox(penalty, b + level * gradient / alpha, level)
        found.append(np.abs(moved - b).max() / level)
    return np.maximum(found, np.abs(scores.sum(axis=1)) / alphas)


def glm_options(rng, data, penalty):
    """Return options for the model, by given column, and the same by encoded column."""
    options, p = {}, len(data.widths)
    if penalty in RANKED:
        return options, options
    labels = rng.integers(max(p // (20 if data.is_large else pick(rng, 2, 5, 20)), 1), size=p)
    labels = np.where(data.widths > 1, p + np.arange(p), labels)
    unusual = {"l1_ratio": 0.5, "fit_intercept": False, "standardize": False}
    if not penalty.startswith("group_"):
        unusual["positive"] = True
    options = {
        name: value for name, value in unusual.items() if rng.random() < 0.1 * (not data.is_large)
    }
    by_column = {} if penalty in SCALAR else {"groups": labels}
    if rng.random() < 0.2:
        by_column["penalty_factor"] = np.exp(rng.normal(size=2 * p))[labels]
    encoded = {name: values.repeat(data.widths) for name, values in by_column.items()}
    # A column of zeros takes no part, with or without an intercept.
    used = data.X[data.shares > 0].any(axis=0)
    encoded["penalty_factor"] = np.where(used, encoded.get("penalty_factor", 1), np.inf)
    return options | by_column, options | encoded


def score_glm(data, path, penalty, family, options):
    def residuals_at(*fits):
        if penalty in RANKED:
            return ranked_residuals(data, penalty, family, path.alphas, *fits)
        model = {"penalty": penalty, "family": family, **options, **data.rows}
        return score_path(data.X, data.y, path.alphas, *fits, **model)[1]

    assert np.isfinite(path.coefs).all() and np.isfinite(path.deviance).all()
    return path.kkt, beyond_rounding(residuals_at, path.coefs, path.intercepts)


def path(rng, data, family, penalty):
    options, encoded = glm_options(rng, data, penalty)
    grid = {"alphas": 100 if data.is_large else pick(rng, 10, 30, 100)}
    fit = sf.fit_path(
        data.given, data.y, penalty=penalty, family=family, **options, **grid, **data.rows
    )
    return score_glm(data, fit, penalty, family, encoded)


def tuned(rng, data, family, penalty):
    options, encoded = glm_options(rng, data, penalty)
    model = sf.SparseClassifier() if family == "binomial" else sf.SparseRegressor(family=family)
    tuning = {"cv": 10} if data.is_large else pick(rng, {"cv": 2}, {"cv": 5}, {"criterion": "bic"})
    model.set_params(penalty=penalty, alphas=20, **tuning, **options)
    model.fit(data.given, data.y, **data.rows)
    assert np.isfinite(model.coef_).all()
    return score_glm(data, model.path_, penalty, family, encoded)


def visa(rng, data, family, penalty):
    ridge = pick(rng, 0, 0.1)
    model = sf.VisaRegressor(ridge=ridge, relax=[0, 0.5, 1, 1.5], cv=2)
    model.fit(data.given, data.y, **data.rows)
    Z, varying, scale = standardized(data)
    shares = np.where(model.primary_, max(1 - model.relax_, 0), min(2 - model.relax_, 1))[varying]

    def residuals_at(coefs, intercepts):
        b = coefs[:, varying] * scale
        scores = row_scores(data, family, means(data, family, coefs, intercepts))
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
    fitted = means(data, "gaussian", model.coef_[None], np.r_[model.intercept_])[0]
    return data.shares @ (data.y - fitted) ** 2


def subset(rng, data, family, penalty):
    model = sf.BestSubsetRegressor(max_features=pick(rng, 1, 4, [2, 5, 9]), cv=2)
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
    model = sf.FusionGroupRegressor(groups=labels, align_signs=False, cv=2, **limits)
    model.fit(data.given, data.y, **data.rows)
    Z, varying, scale = standardized(data)
    b, groups = model.coef_[varying] * scale, labels.repeat(data.widths)[varying]
    assert (
        np.count_nonzero(b) <= model.max_features_ and len({*groups[b != 0]}) <= model.max_groups_
    )
    # Each limit allows the coefficients to shrink together, so that must not help.
    null, error = unexplained(data, Z[:, :0]), squared_error(data, model)
    fitted = data.shares @ (Z @ b) ** 2
    assert error + fitted <= null * (1 + 1e-5)
    largest = np.sqrt(null - min(unexplained(data, column) for column in Z.T[:, :, None]))
    for group in {*groups} - {*labels[data.widths > 1]}:
        differences = [abs(u - v) for u, v in combinations(b[groups == group], 2)]
        assert np.mean(differences or [0]) <= (bound + 1e-6) * largest


def varying(rng, data, family, penalty):
    index = data.X[:, 0]
    if family == "binomial":
        model = sf.VaryingCoefficientClassifier()
    else:
        model = sf.VaryingCoefficientRegressor(family=family)
    model.set_params(index="x0" if hasattr(data.given, "columns") else 0, refit=False)
    if np.ptp(index[data.shares > 0]) == 0:
        with pytest.raises(ValueError, match="has one value"):
            model.fit(data.given, data.y, **data.rows)
        return None
    model.fit(data.given, data.y, **data.rows)
    if family == "binomial":
        mean = model.predict_proba(data.given, offset=data.offset)[:, 1]
    else:
        mean = model.predict(data.given, offset=data.offset)
    scores, w, found = row_scores(data, family, mean), data.shares, [0.0]
    curves = np.asarray(model.coef_at(index))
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
    others = [draw_problem(rng, n, 2, "binomial", "C").y for _ in range(k - 1)]
    Y = np.c_[data.y, np.where(rng.random((n, k - 1)) < 0.5, data.y[:, None], np.transpose(others))]
    model = sf.MultivariateBernoulliClassifier(max_order=rng.integers(1, k + 1), cv=2)
    model.set_params(criterion=pick(rng, "bic", "cv", "gacv"))
    fits = model.fit(data.given, Y.astype(int), sample_weight=data.weights).path_
    observed, possible = (
        np.transpose([rows[:, term].all(axis=1) for term in model.terms_]).astype(float)
        for rows in (Y, np.array([*product([0, 1], repeat=k)]))
    )
    Z, varying, scale = standardized(data)

    def residuals_at(coefs, intercepts):
        natural = data.X @ coefs.transpose(0, 2, 1) + intercepts[:, None]
        scores = (observed - softmax(natural @ possible.T, axis=2) @ possible).transpose(0, 2, 1)
        gradient = scores * data.shares @ np.c_[np.ones(n), Z] / fits.alphas[:, None, None]
        # An interaction's intercept is penalized at the mean row, where rounding hides a zero.
        centred = intercepts + coefs @ (data.shares @ data.X)
        centred[np.abs(centred) < 1e-12 * (np.abs(coefs) @ (data.shares @ np.abs(data.X)))] = 0
        b = np.dstack([centred, coefs[:, :, varying]])
        bounds = np.ones(b.shape[1:])
        bounds[:k, 0] = 0
        gaps = np.where(b == 0, np.abs(gradient) - bounds, np.abs(gradient - bounds * np.sign(b)))
        return gaps.max(axis=(1, 2))

    return fits.kkt, beyond_rounding(residuals_at, fits.coefs, fits.intercepts)


def grouper(rng, data, family, penalty):
    kinds = [sf.HierarchicalGroups, sf.CorrelationGroups]
    if np.isin(data.X, (0, 1)).all():
        kinds += [sf.KModesGroups, sf.BayesianGroups]
    for kind in kinds:
        labels = kind().fit(data.given).labels_
        assert len(labels) == len(data.widths) and labels.min() >= 0
