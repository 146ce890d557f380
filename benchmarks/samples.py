"""Simulated predictors and responses. Each generator takes a `Variant`, and gives a `Sample`."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, ndtri, softmax
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils import _safe_indexing

WHEAT = Path(__file__).parent / ".peers/wheat.csv.gz"
NEW_ROWS = 2000
THETA = 2.0  # the negative binomial's size, and the gamma's shape
Table = np.ndarray | pd.DataFrame | sparse.csr_array


@dataclass(frozen=True)
class Variant:
    """A change to every workload, to show that the results do not hang on one problem."""

    seed: int = 0
    size: float = 1  # multiplies the number of entries, half through rows and half through columns
    order: str = "F"
    even: bool = True

    def shape(self, rows: int, columns: int) -> tuple[int, int]:
        """Return the rows and columns at this size, in whole tens."""
        return int(round(rows * self.size**0.5, -1)), int(round(columns * self.size**0.5, -1))


class Sample(NamedTuple):
    """Training data with a group for each column, and perhaps new rows to judge a fit on."""

    X: Table
    y: np.ndarray
    groups: np.ndarray | None = None
    X_new: Table | None = None
    y_new: np.ndarray | None = None


def _split(X: Table, y: np.ndarray, n: int, groups: np.ndarray | None, order: str) -> Sample:
    """Train on the first `n` rows, and keep any others as new."""
    train, new = _safe_indexing(X, slice(n)), _safe_indexing(X, slice(n, None))
    if isinstance(X, np.ndarray):
        train, new = np.array(train, order=order), new.copy()
    return Sample(train, y[:n], groups, new, y[n:])


def standardized(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def respond(signal: np.ndarray, family: str, rng: np.random.Generator) -> np.ndarray:
    """Draw a response. The signal has a column for each output, if there are several."""
    signal, n = standardized(signal), len(signal)
    match family:
        case "gaussian":
            y = signal + rng.normal(0, np.sqrt(1 / 3), signal.shape)
            return y / y.std(axis=0)  # grpreg's composite MCP, which depends on units, is then ours
        case "binomial":
            return 1.0 * (rng.random(n) < expit(2 * signal))
        case "multinomial":
            return rng.multinomial(1, softmax(2 * signal, axis=1)).argmax(axis=1)
        case "poisson":
            return 1.0 * rng.poisson(np.exp(signal / 2))
        case "negative_binomial":
            return 1.0 * rng.poisson(rng.gamma(THETA, np.exp(1 + signal / 2) / THETA))
        case "gamma":
            return rng.gamma(THETA, np.exp(signal / 2) / THETA)
        case "tweedie":
            return rng.gamma(rng.poisson(np.exp(signal / 4)), np.exp(signal / 4))
        case "cox":
            death, censoring = rng.exponential(np.exp(-signal)), rng.exponential(2.5, n)
            fields = np.minimum(death, censoring), death <= censoring
            return np.rec.fromarrays(fields, names=["time", "event"])
    raise ValueError(f"There is no {family=}.")


def normal(
    rows: int,
    columns: int,
    variant: Variant,
    family: str = "gaussian",
    outputs: int = 1,
    new_rows: int = NEW_ROWS,
) -> Sample:
    """Normal columns in groups of ten, correlated 0.5 within a group, with 30 true effects."""
    rng, (n, p) = np.random.default_rng(variant.seed), variant.shape(rows, columns)
    groups = np.arange(p) // 10
    X = rng.standard_normal((p, n + new_rows))
    X += rng.standard_normal((groups[-1] + 1, n + new_rows))[groups]
    X *= np.sqrt(0.5)
    true = rng.permutation(min(p, 50))[:30]
    signal = (rng.standard_normal((outputs, len(true))) @ X[true]).T.squeeze()
    return _split(X.T, respond(signal, family, rng), n, groups, variant.order)


def binary(rows: int, columns: int, variant: Variant) -> Sample:
    """Bits, 30% of them ones, in ten groups. Runs of ten are related, and 30 have an effect."""
    rng, (n, p) = np.random.default_rng(variant.seed), variant.shape(rows, columns)
    shape = n + NEW_ROWS, p
    prototypes = (rng.random(shape) < 0.3)[:, np.arange(p) // 10]
    X = 1.0 * np.where(rng.random(shape) < 0.7, prototypes, rng.random(shape) < 0.3)
    y = respond(X[:, :30] @ rng.standard_normal(30), "gaussian", rng)
    return _split(X, y / y[:n].std(), n, 10 * np.arange(p) // p, variant.order)


def _zipf(count: int) -> np.ndarray:
    shares = 1 / np.arange(1, count + 1)
    return shares / shares.sum()


def frame(
    rows: int, n_numbers: int, levels: tuple[int, ...], variant: Variant, family: str = "gaussian"
) -> Sample:
    """Numbers, and text columns whose levels have Zipf frequencies. Half of each kind matter."""
    rng, n = np.random.default_rng(variant.seed), int(rows * variant.size)
    total, groups = n + NEW_ROWS, np.arange(n_numbers) // 10
    numbers = rng.standard_normal((total, n_numbers))
    numbers += rng.standard_normal((total, groups[-1] + 1))[:, groups]
    signal = numbers[:, ::2] @ rng.standard_normal(numbers[:, ::2].shape[1]) / 2
    X = pd.DataFrame(numbers * np.sqrt(0.5)).add_prefix("number_")
    for k, count in enumerate(levels):
        codes = rng.choice(count, total, p=_zipf(count))
        codes[n:][~np.isin(codes[n:], codes[:n])] = 0  # new rows have no new levels
        X[f"factor_{k}"] = np.array([f"level {code}" for code in range(count)])[codes]
        if k % 2 == 0:
            signal += (rng.standard_normal(count) * (np.arange(count) < 10))[codes]
    return _split(X, respond(signal, family, rng), n, None, variant.order)


def text(rows: int, columns: int, variant: Variant) -> Sample:
    """The tf-idf of documents of 100 Zipf words, with two classes that 50 common words tell."""
    rng, (n, p) = np.random.default_rng(variant.seed), variant.shape(rows, columns)
    total = n + NEW_ROWS
    documents, words = np.arange(total).repeat(100), rng.choice(p, 100 * total, p=_zipf(p))
    places = documents.astype(np.int32), words.astype(np.int32)
    counts = sparse.csr_array((np.ones(len(words)), places), shape=(total, p))
    X = sparse.csr_array(TfidfTransformer().fit_transform(counts))
    signal = X[:, rng.permutation(min(p, 500))[:50]] @ rng.standard_normal(50)
    return _split(X, respond(signal, "binomial", rng), n, None, variant.order)


def calls(n: int, p: int, rng: np.random.Generator) -> np.ndarray:
    """Return int8 genotypes in blocks of 20, a row a variant. A haplotype is a latent AR(1)."""
    cuts, found = ndtri(rng.uniform(0.05, 0.5, p)), np.empty((p, n), np.int8)
    latent = np.zeros((2, n), np.float32)
    for j in range(p):
        kept = 0.9 if j % 20 else 0.0
        latent = kept * latent + (1 - kept**2) ** 0.5 * rng.standard_normal((2, n), np.float32)
        found[j] = (latent < cuts[j]).sum(axis=0, dtype=np.int8)
    return found


def genotypes(rows: int, columns: int, variant: Variant, new_rows: int = NEW_ROWS) -> Sample:
    """Calls of 0, 1 and 2, of which 500 variants are causal, with a heritability of 0.5."""
    rng, (n, p) = np.random.default_rng(variant.seed), variant.shape(rows, columns)
    X = calls(n + new_rows, p, rng).T
    causal = rng.permutation(p)[:500]
    signal = standardized(X[:, causal]) @ rng.standard_normal(len(causal))
    y = standardized(signal) + rng.standard_normal(len(X))
    return _split(X, y, n, np.arange(p) // 20, variant.order)


def wheat(variant: Variant) -> Sample:
    """The first yield and the 1279 markers of `wheat` in R's BGLR, which is not ours to ship."""
    table = pd.read_csv(WHEAT)
    rows = np.random.default_rng(variant.seed).permutation(len(table))
    table = table.iloc[rows[: int(len(rows) * min(variant.size, 1))]]
    X = np.asarray(table.loc[:, "wPt.0538":], float, order=variant.order)
    return Sample(X, table["yield_env1"].to_numpy())
