"""Fit one problem with a Python peer, once for each tolerance that arrives on standard input.

The peer gets standardized columns, and orthonormal groups, for free: preparing them is not timed.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

folder, (solver, family, penalty) = Path(sys.argv[1]), sys.argv[2:]
y, groups, alphas = (np.fromfile(folder / name) for name in ("y", "groups", "alphas"))
calls = solver == "adelie snp"
X = np.fromfile(folder / "X.int8", np.int8) if calls else np.fromfile(folder / "X")
X = X.reshape(len(groups), -1).T
n, p = X.shape
y = np.eye(int(y.max()) + 1)[y.astype(int)] if family == "multinomial" else y.reshape(-1, n).T
n_outputs = 1 if family == "cox" else y.shape[1]
y = np.ascontiguousarray(y.squeeze())
by_column = penalty != "group_lasso" or n_outputs > 1
starts = np.arange(p) if by_column else np.flatnonzero(np.diff(groups, prepend=-1))
sizes, mean = np.diff(starts, append=p), X.mean(axis=0)
scale = np.array([column.std() for column in X.T])
transform = sparse.diags(1 / scale)
if solver == "adelie sparse":
    X = sparse.csc_matrix(X)
elif calls:
    import adelie

    stored = adelie.io.snp_unphased(str(folder / "calls"))
    stored.write(X)
    X = adelie.matrix.snp_unphased(stored)
elif by_column:
    X = (X - mean) / scale
else:
    X, parts = X - mean, []
    for start, size in zip(starts, sizes, strict=True):
        block = X[:, start : start + size]
        parts.append(np.linalg.inv(np.linalg.cholesky(block.T @ block / n)).T)
        block[:] = block @ parts[-1]
    transform = sparse.block_diag(parts)


def fit_adelie(tol: float) -> tuple:
    import adelie

    options = dict(groups=starts, penalty=np.sqrt(sizes * n_outputs), tol=tol)
    options["lmda_path"] = alphas / n_outputs  # its loss is a mean over the outputs
    options |= dict(early_exit=False, progress_bar=False, max_iters=10**7)
    if solver == "adelie covariance":
        state = adelie.gaussian_cov(np.asfortranarray(X.T @ X / n), X.T @ y / n, **options)
        return state.betas, np.full(state.betas.shape[0], y.mean())
    design = adelie.matrix.sparse(X) if solver == "adelie sparse" else X
    if solver != "adelie":
        design = adelie.matrix.standardize(design, centers=mean, scales=scale)
    if family == "cox":
        loss = adelie.glm.cox(np.zeros(n), *y.T.copy(), tie_method="breslow")
    else:
        loss = getattr(
            adelie.glm, "multigaussian" if family == "gaussian" and y.ndim > 1 else family
        )(y)
    state = adelie.grpnet(design, loss, irls_tol=tol, intercept=family != "cox", **options)
    return state.betas, state.intercepts


def fit_glum(tol: float) -> tuple:
    import glum

    name = glum.NegativeBinomialDistribution(1 / 2) if family == "negative_binomial" else family
    options = dict(alpha=list(alphas), alpha_search=True, l1_ratio=1, gradient_tol=tol)
    model = glum.GeneralizedLinearRegressor(family=name, link="log", **options).fit(X, y)
    return model.coef_path_, model.intercept_path_


def fit_sortedl1(tol: float) -> tuple:
    import sortedl1

    model = sortedl1.Slope(lam=np.linspace(1.5, 0.5, p), tol=tol)
    path = model.path(X, y, alphas=alphas, tol_dev_change=0, tol_dev_ratio=1)
    return path.coefs.reshape(p, -1).T, path.intercepts.ravel()


def fit_scikit_learn(tol: float) -> tuple:
    from sklearn.linear_model import lasso_path

    _, coefs, _ = lasso_path(X, y - y.mean(), alphas=alphas, tol=tol, max_iter=10**6, copy_X=False)
    return coefs.T, np.full(len(alphas), y.mean())


def fit_skglm(tol: float, alphas: np.ndarray = alphas) -> tuple:
    import skglm

    if family == "binomial":
        model = skglm.SparseLogisticRegression(tol=tol, warm_start=True, max_iter=1000)
    elif penalty == "lasso":
        model = skglm.Lasso(tol=tol, warm_start=True, max_iter=1000)
    else:
        model = skglm.GroupLasso(sizes.tolist(), weights=np.sqrt(sizes), tol=tol, warm_start=True)
    fits = []
    for model.alpha in alphas:
        model.fit(X, y)
        fits.append(np.append(model.intercept_, model.coef_))
    return np.array(fits)[:, 1:], np.array(fits)[:, 0]


warnings.simplefilter("ignore")
package = solver.split()[0]
fit = {
    "adelie": fit_adelie,
    "glum": fit_glum,
    "scikit-learn": fit_scikit_learn,
    "skglm": fit_skglm,
    "sortedl1": fit_sortedl1,
}[package]
__import__("sklearn.linear_model" if package == "scikit-learn" else package)
if solver == "skglm":
    fit_skglm(1e-2, alphas[:3])  # compile
print("ready", flush=True)
for line in sys.stdin:
    start = time.process_time()
    coefs, intercepts = fit(float(line))
    seconds = time.process_time() - start
    coefs = sparse.csr_matrix(coefs).toarray().reshape(-1, p, n_outputs).swapaxes(1, 2)
    coefs = (transform @ coefs.reshape(-1, p).T).T
    np.c_[np.ravel(intercepts) - coefs @ mean, coefs].tofile(folder / "result")
    print(seconds, flush=True)
