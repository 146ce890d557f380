"""The sliders of the home page and of the methods' pages, made with the public interface."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import dendrogram

import sparsefold as sf
from sitebuild.sliders.frames import Axis, Control, Frame, Mark, Panel, Slider
from sitebuild.sliders.page import as_text
from sitebuild.sliders.truth import against_truth, model_error, truth_panel

_ALPHA = Axis("alpha", log=True, reverse=True)
_BITS = Axis("fingerprint bit")
_EFFECT = Axis("effect of one standard deviation")
_HUES = "c0", "c1", "c2", "c3", "c4", "c5"


def _here(value: float) -> Mark:
    return Mark("rule", x=[value], colour="text")


def _least_error(table: pd.DataFrame) -> str:
    best = table.loc[table["cv_error"].idxmin()]
    return f"{best['cv_error']:.3f} ± {best['cv_se']:.3f}"


def home() -> Slider:
    """Show the lasso's training and held-out error, and its predictors, by alpha."""
    X, y = sf.datasets.load_permeability()
    alphas = np.geomspace(0.4, 0.002, 32).tolist()
    model = sf.SparseRegressor(alpha=alphas).fit(X, y)
    table, coefs = model.tuning_, model.path_.coefs * X.std(ddof=0).to_numpy()
    error, spread = table["cv_error"].to_numpy(), table["cv_se"].to_numpy()
    training = model.path_.deviance / len(y)
    curves = [
        Mark("area", [*alphas, *alphas[::-1]], np.r_[error + spread, (error - spread)[::-1]]),
        Mark("line", alphas, error, "c0", "held-out rows, ± 1 s.e."),
        Mark("line", alphas, training, "c1", "training rows"),
    ]

    def frame(alpha: float) -> Frame:
        i = alphas.index(alpha)
        kept = np.flatnonzero(coefs[i])
        numbers = {
            "bits kept": f"{len(kept)} of {X.shape[1]}",
            "held-out error": _least_error(table.iloc[[i]]),
            "training error": f"{training[i]:.3f}",
            "strongest": X.columns[np.abs(coefs[i]).argmax()] if len(kept) else "none",
        }
        return Frame([[*curves, _here(alpha)], [Mark("stems", kept + 1, coefs[i, kept])]], numbers)

    return Slider(
        "The lasso on the permeability data. Drag to the right to lower alpha, the strength of its "
        "penalty. More bits come in and the training error keeps falling, but the error on "
        "held-out rows turns upward. The slider opens where that error is least, which is how a "
        "fit chooses alpha.",
        [Control("alpha", alphas, model.alpha_)],
        [
            Panel(_ALPHA, Axis("mean squared error"), "Training and held-out error against alpha."),
            Panel(_BITS._replace(limits=(1, X.shape[1])), _EFFECT, "The effect of each kept bit."),
        ],
        frame,
    )


def cut() -> Slider:
    """Show the tree of some fingerprint bits, and the silhouette, by the number of groups."""
    X = sf.datasets.load_permeability()[0]
    X = X.loc[:, X.nunique() > 1].T.drop_duplicates().T.iloc[:, :60]
    chosen = sf.HierarchicalGroups().fit(X)
    silhouettes = chosen.silhouettes_
    tree = dendrogram(chosen.tree_, no_plot=True)
    across, heights = np.array(tree["icoord"]), np.array(tree["dcoord"])
    # SciPy sets the leaves at 5, 15, 25 and so on, so a join's middle is over one of its own.
    leaf_below = (across.mean(axis=1) // 10).astype(int)

    def joins(which: np.ndarray, colour: str) -> Mark:
        gaps = np.full((which.sum(), 1), np.nan)
        x, y = np.c_[across[which], gaps], np.c_[heights[which], gaps]
        return Mark("line", x.ravel(), y.ravel(), colour)

    def frame(n_groups: int) -> Frame:
        labels = sf.HierarchicalGroups(n_groups=n_groups).fit(X).labels_
        height = chosen.tree_[[-n_groups, 1 - n_groups], 2].mean()  # between two joins
        made = heights[:, 1] < height
        hues = pd.factorize(labels[chosen.leaves_[tree["leaves"]]])[0][leaf_below] % 2
        marks = [joins(~made, "muted"), *(joins(made & (hues == k), _HUES[k]) for k in (0, 1))]
        sizes = np.bincount(labels)
        numbers = {
            "height of the cut": float(height),
            "largest group": int(sizes.max()),
            "bits left alone": int((sizes == 1).sum()),
            "mean silhouette": float(silhouettes[n_groups]),
        }
        curve = Mark("line", silhouettes.index, silhouettes)
        rule = Mark("rule", y=[height], colour="text")
        return Frame([[*marks, rule], [curve, _here(n_groups)]], numbers)

    return Slider(
        f"The tree of the first {X.shape[1]} distinct permeability bits. Ask for more groups, and "
        "the cut moves down: each branch below it is a group, in alternating colours. The slider "
        'opens at the best mean silhouette, which is what n_groups="auto" takes.',
        [Control("n_groups", silhouettes.index.tolist(), chosen.n_groups_)],
        [
            Panel(
                Axis("bits", names=()),
                Axis(f"{chosen.metric_} distance"),
                "The tree of the bits, with a line where it is cut.",
            ),
            Panel(Axis("n_groups"), Axis("mean silhouette"), "The silhouette of each cut."),
        ],
        frame,
    )


def binary_covariates() -> Slider:
    """Show the fit to clustered fingerprint bits, by the number of clusters and the penalty."""
    X, y = sf.datasets.load_permeability()
    counts, penalties = [10, 20, 40, 80, 160], ["group_lasso", "group_mcp", "composite_mcp"]
    tree = sf.HierarchicalGroups(n_groups=2).fit(X)
    leaves = tree.leaves_[dendrogram(tree.tree_, no_plot=True)["leaves"]]
    X = X.iloc[:, leaves]  # the distinct bits, in an order that keeps every cluster together
    fits = {
        (count, penalty): sf.SparseRegressor(
            penalty=penalty, groups=sf.HierarchicalGroups(n_groups=count, metric="jaccard")
        ).fit(X, y)
        for count in counts
        for penalty in penalties
    }
    errors = {setting: fit.tuning_["cv_error"].min() for setting, fit in fits.items()}
    lasso = sf.SparseRegressor().fit(X, y).tuning_["cv_error"].min()
    curves = [Mark("dashes", counts, [lasso] * len(counts), "muted", "lasso")] + [
        Mark("line", counts, [errors[count, penalty] for count in counts], hue, penalty)
        for penalty, hue in zip(penalties, _HUES, strict=False)
    ]

    def frame(count: int, penalty: str) -> Frame:
        fit = fits[count, penalty]
        kept, effects = fit.get_support(indices=True), fit.coef_ * X.std(ddof=0).to_numpy()
        clusters = pd.Series(np.arange(X.shape[1])).groupby(fit.groups_).agg(["min", "max"])
        used = clusters.loc[np.unique(fit.groups_[kept])].to_numpy() + [0.7, 1.3]
        shades = Mark("spans", used.ravel(), (), "muted", "a cluster that is used")
        hue = _HUES[penalties.index(penalty)]
        numbers = {
            "clusters used": f"{len(used)} of {count}",
            "bits kept": f"{len(kept)} of {X.shape[1]}",
            "held-out error": _least_error(fit.tuning_),
        }
        here = Mark("dots", [count], [errors[count, penalty]], hue, sizes=[6])
        return Frame(
            [[*curves, here], [shades, Mark("stems", kept + 1, effects[kept], hue)]], numbers
        )

    return Slider(
        "The distinct permeability bits are clustered, and then fitted with alpha tuned by "
        "cross-validation. A group penalty keeps every bit of a cluster that it uses, so coarse "
        "clusters make its list long. Move to the bi-level composite MCP, which also chooses "
        "within a cluster.",
        [Control("clusters", counts, 40), Control("penalty", penalties, "group_lasso")],
        [
            Panel(
                Axis("clusters", log=True),
                Axis("held-out error"),
                "The held-out error of each penalty against the number of clusters.",
            ),
            Panel(
                Axis("bits, in the order of the tree", (1, X.shape[1])),
                _EFFECT,
                "The effect of each kept bit, over a shade for each cluster that is used.",
            ),
        ],
        frame,
    )


def _along(
    stops: list[float], errors: list[float], value: float, names: bool = False
) -> list[Mark]:
    x = range(len(stops)) if names else stops
    i = stops.index(value)
    return [Mark("line", x, errors), Mark("dots", [x[i]], [errors[i]], sizes=[6])]


def visa() -> Slider:
    """Show VISA-Net on three blocks of nearly equal columns, by `relax` and `ridge`."""
    X, y, truth = sf.datasets.make_visa_groups()
    alpha, relaxes = 1.5, [k / 10 for k in range(21)]

    @cache
    def fit(relax: float, ridge: float) -> np.ndarray:
        return sf.VisaRegressor(alpha=alpha, relax=relax, ridge=ridge).fit(X, y).coef_

    def frame(relax: float, ridge: float) -> Frame:
        coef = fit(relax, ridge)
        errors = [model_error(fit(one, ridge), truth.coef, truth.covariance) for one in relaxes]
        numbers = {
            "true columns kept": f"{np.count_nonzero(coef[truth.coef != 0])} of 15",
            "noise columns kept": f"{np.count_nonzero(coef[truth.coef == 0])} of 25",
            "model error": errors[relaxes.index(relax)],
        }
        return Frame([_along(relaxes, errors, relax), against_truth(coef, truth.coef)], numbers)

    return Slider(
        f"Three blocks of five nearly equal columns matter, in {len(X)} simulated rows; alpha is "
        f"{alpha:g}. The slider opens at the lasso. Move relax to 1 to undo the shrinkage of the "
        "selected columns, and on to 2 to let the others in. Add ridge, and a block's members "
        "share its effect. The model error is the mean squared error of the fitted mean.",
        [Control("relax", relaxes, 0), Control("ridge", [0, 0.001, 0.003, 0.01, 0.03, 0.1], 0)],
        [
            Panel(Axis("relax"), Axis("model error", log=True), "The model error against relax."),
            truth_panel((-3, 12)),
        ],
        frame,
    )


def fusion() -> Slider:
    """Show the fit to six blocks of correlated columns, by `fusion` and `max_groups`."""
    X, y, truth = sf.datasets.make_fusion("B")
    fusions = [0, 0.01, 0.03, 0.1, 0.2, 0.3, np.inf]

    @cache
    def fit(fusion: float, max_groups: int) -> np.ndarray:
        most = 5 * max_groups
        model = sf.FusionGroupRegressor(fusion=fusion, max_groups=max_groups, max_features=most)
        return model.fit(X, y).coef_

    def frame(fusion: float, max_groups: int) -> Frame:
        coef = fit(fusion, max_groups)
        errors = [
            model_error(fit(one, max_groups), truth.coef, truth.covariance) for one in fusions
        ]
        numbers = {
            "columns kept": np.count_nonzero(coef),
            "of them noise": np.count_nonzero(coef[truth.coef == 0]),
            "model error": errors[fusions.index(fusion)],
        }
        marks = _along(fusions, errors, fusion, names=True), against_truth(coef, truth.coef)
        return Frame(marks, numbers)

    return Slider(
        f"In {len(X)} simulated rows, three blocks of five correlated columns have similar "
        "effects. At fusion 0 a group's standardized coefficients are equal. Raise it, and they "
        "part until they are as erratic as least squares. Then allow too few groups, or too many; "
        "max_features is five for each. The model error is the mean squared error of the fitted "
        "mean.",
        [Control("fusion", fusions, 0.03), Control("max_groups", [1, 2, 3, 4, 6], 3)],
        [
            Panel(
                Axis("fusion", names=[as_text(float(one)) for one in fusions]),
                Axis("model error", log=True),
                "The model error against fusion.",
            ),
            truth_panel((-7, 9)),
        ],
        frame,
    )


def varying() -> Slider:
    """Show the penalized curves of simulated counts, by `alpha` and `alpha_varying`."""
    X, y, truth = sf.datasets.make_varying_coefficients("poisson", n_samples=300, n_features=12)
    t = np.linspace(X[:, -1].min(), X[:, -1].max(), 41)
    true_curves = truth.coef_at(t)
    shown = [(0, 1), (2, 3, *range(4, 12))]

    def curves(fitted: np.ndarray, columns: tuple[int, ...]) -> list[Mark]:
        real = [j for j in columns if true_curves[:, j].any()]
        noise = [j for j in columns if j not in real and fitted[:, j].any()]
        return [
            *(Mark("line", t, fitted[:, j], "muted", "noise") for j in noise),
            *(Mark("dashes", t, true_curves[:, j], _HUES[j]) for j in real),
            *(Mark("line", t, fitted[:, j], _HUES[j], f"x{j}") for j in real),
        ]

    def frame(alpha: float, alpha_varying: float) -> Frame:
        model = sf.VaryingCoefficientRegressor(
            family="poisson", n_basis=6, alpha=alpha, alpha_varying=alpha_varying, refit=False
        ).fit(X, y)
        found, fitted = model.structure_.to_numpy(), np.asarray(model.coef_at(t))
        numbers: dict[str, object] = {
            kind: int((found == kind).sum()) for kind in ("varying", "constant", "zero")
        }
        numbers["named correctly"] = f"{(found == truth.structure).sum()} of {len(found)}"
        return Frame([curves(fitted, columns) for columns in shown], numbers)

    levels = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3]
    axes = Axis("index"), Axis("coefficient", (-1, 1))
    return Slider(
        f"In {len(X)} simulated counts the effects of x0 and x1 vary with an index, those of x2 "
        "and x3 are constant, and eight predictors are noise. Dashed lines are the truth, and "
        "solid ones the penalized fit, before its refit. Raise alpha to remove predictors, and "
        "alpha_varying to flatten curves, until all twelve are named correctly. Too much of "
        "either loses real effects.",
        [Control("alpha", levels, 0.001), Control("alpha_varying", levels, 0.001)],
        [
            Panel(*axes, "The fitted and true curves of the two effects that vary."),
            Panel(*axes, "The fitted and true curves of the constant effects and of the noise."),
        ],
        frame,
    )


def bernoulli() -> Slider:
    """Show which predictors act on three kinds of care and on their pairs, by alpha."""
    X, y = sf.datasets.load_nmes(target="care")
    X = X[["health", "chronic", "adl", "age", "school", "income", "insurance", "medicaid"]]
    X = pd.get_dummies(X, prefix_sep="=", drop_first=True, dtype=float)
    alphas = np.geomspace(0.1, 0.001, 19).tolist()
    tuned = sf.MultivariateBernoulliClassifier(alpha=alphas, criterion="bic").fit(X, y)
    excess = (tuned.tuning_["bic"] - tuned.tuning_["bic"].min()).to_numpy()
    initials = [":".join(y.columns[k][0].upper() for k in term) for term in tuned.terms_]

    def frame(alpha: float) -> Frame:
        model = sf.MultivariateBernoulliClassifier(alpha=alpha, refit=True).fit(X, y)
        effects = model.coef_ * X.std(ddof=0).to_numpy()
        dots = []
        for sign, hue, label in (1, "c0", "raises the log odds"), (-1, "c1", "lowers them"):
            term, column = np.nonzero(sign * effects > 0)
            radii = 1.5 + 12 * np.abs(effects[term, column]) ** 0.5
            dots.append(Mark("dots", term, column, hue, label, radii))
        numbers = {
            "slopes of single outcomes": np.count_nonzero(effects[: y.shape[1]]),
            "slopes of pairs": np.count_nonzero(effects[y.shape[1] :]),
            "BIC above its least": f"{excess[alphas.index(alpha)]:.0f}",
        }
        return Frame([[Mark("line", alphas, excess), _here(alpha)], dots], numbers)

    return Slider(
        f"Did each of {len(X)} elderly people have a hospital stay (H), an emergency visit (E) and "
        "an outpatient visit (O)? A dot is a selected slope, refitted, and grows with its "
        "standardized size. Lower alpha: predictors act first on single outcomes, and only later "
        "on the association of a pair, such as H:E. The slider opens at the least BIC.",
        [Control("alpha", alphas, tuned.alpha_)],
        [
            Panel(_ALPHA, Axis("BIC above its least", (0, 200)), "The BIC against alpha."),
            Panel(
                Axis("outcome, or pair", names=initials),
                Axis("", reverse=True, names=list(X.columns)),
                "A dot for each selected slope, by predictor and by outcome or pair.",
            ),
        ],
        frame,
    )


def credible_sets() -> Slider:
    """Show the credible sets of the fingerprint bits, by the false discovery rate."""
    X, y = sf.datasets.load_permeability()
    found = sf.CredibleSets().fit(X, y)
    bits, probabilities = np.arange(1, X.shape[1] + 1), found.probabilities_
    visible = probabilities > 0.005
    rates = [0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3]
    most = max(len(found.at(fdr=rate).sets_) for rate in rates)

    def frame(fdr: float) -> Frame:
        fit = found.at(fdr=fdr)
        members = [Mark("dots", bits[visible], probabilities[visible], "muted", "in no set")]
        whole = [Mark("rule", y=[1 - fdr], colour="text", label="1 − fdr")]
        for i, (own, probability) in enumerate(zip(fit.sets_, fit.set_probabilities_, strict=True)):
            hue = _HUES[i % len(_HUES)]
            members.append(Mark("stems", bits[own], probabilities[own], hue))
            whole.append(Mark("stems", [i], [probability], hue))
        numbers = {
            "sets": len(fit.sets_),
            "their sizes": ", ".join(str(len(own)) for own in fit.sets_),
            "expected false sets": f"{(1 - fit.set_probabilities_).sum():.2f}",
        }
        return Frame([members, whole], numbers)

    return Slider(
        "The credible sets of the permeability bits, one colour each. Bits that can stand in for "
        "one another share their probability, so a set can be nearly sure though no member is. "
        "Lower the false discovery rate, and only the surest sets remain. Raise it, and doubtful "
        "ones appear, for as long as the mean of all stays above the dashed line.",
        [Control("fdr", rates, 0.1)],
        [
            Panel(
                _BITS._replace(limits=(1, X.shape[1])),
                Axis("probability of the bit"),
                "The probability that each bit has an effect, coloured by its set.",
            ),
            Panel(
                Axis("set", names=[str(i + 1) for i in range(most)]),
                Axis("probability of the set"),
                "The probability that each set holds a bit with an effect.",
            ),
        ],
        frame,
    )
