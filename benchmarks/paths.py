"""Time whole paths beside the peers, at the same accuracy."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import peers
from measure import ENOUGH_SECONDS, least_time, watch_memory
from numpy.lib.recfunctions import structured_to_unstructured
from objectives import objective
from workloads import NONCONVEX, PathFit, Variant

import sparsefold as sf

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from oracles import score_path  # noqa: E402 (the tests' scorer, which does not use sparsefold)

CAP = 30  # CPU seconds for one fit of a peer
ACCURACY = 1e-6  # of the objective, for a convex fit
RESIDUAL = 1e-3  # of alpha, for a nonconvex one
LOOSEST = {"adelie": 1e-5, "glmnet": 1e-6, "scikit-learn": 1e-2}  # for the others, 1e-3


def _as_array(path: sf.RegularizationPath, n_columns: int) -> np.ndarray:
    """Return the fits by alpha and output, each with its intercept first, as the peers do."""
    coefs = path.coefs.reshape(len(path.alphas), -1, n_columns)
    return np.concatenate([path.intercepts.reshape(len(coefs), -1, 1), coefs], axis=2)


class Race:
    """One workload, with our fit to it and the means to score any other."""

    def __init__(self, workload: PathFit, variant: Variant) -> None:
        self.workload, self.sample = workload, workload.sample(variant)
        self.fit = partial(sf.fit_path, *self.sample[:2], **workload.options(self.sample))
        self.path = self.fit()  # which may compile
        self.ours = _as_array(self.path, self.sample.X.shape[1])

    def time_ours(self) -> dict:
        peak = watch_memory()
        return {"seconds": least_time(self.fit)[0], "mb": peak()}

    def time_peers(self, starts: dict[str, float], cap: float) -> dict:
        """Return the fastest of the peers, given the tolerances at which to start them."""
        if self.workload.penalty in NONCONVEX:
            return self._race_nonconvex(cap)
        row, notes = {}, []
        for solver, loosest in starts.items():
            # Once slower than an earlier peer, it cannot be the fastest.
            run, tol = self._time_convex(solver, loosest, row.get("peer_seconds", cap))
            notes.append(f"{solver} {'>' * run.stopped}{run.seconds:.2f}")
            if not row or not run.stopped and run.seconds < row["peer_seconds"]:
                row = _peer_row(solver, run, tol)
        excess = (self._objective(self.ours) / self._best - 1).max()
        return row | {"excess": excess, "peers": "; ".join(notes)}

    @contextmanager
    def _running(self, solver: str) -> Iterator[tuple]:
        """Start a peer. Yield the functions that run it, and that read its last fits."""
        (X, y, groups, *_), workload = self.sample, self.workload
        y = structured_to_unstructured(y) if y.dtype.names else y
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            peers.write_problem(folder, X=X, y=y, groups=groups, alphas=self.path.alphas)

            def read() -> np.ndarray:
                return np.fromfile(folder / "result").reshape(-1, *self.ours.shape[1:])

            arguments = solver, workload.family, workload.penalty
            with peers.running("peer_path", folder, *arguments) as fit:
                yield fit, read

    def _objective(self, fits: np.ndarray) -> np.ndarray:
        workload = self.workload
        return objective(self.sample, workload.family, workload.penalty, self.path.alphas, fits)

    @cached_property
    def _best(self) -> np.ndarray:
        """The least objective that any solver has found at each alpha."""
        tight = self.fit(alphas=self.path.alphas, alpha_min_ratio=None, tol=1e-6)
        return self._objective(_as_array(tight, self.sample.X.shape[1]))

    def _time_convex(self, solver: str, tol: float, cap: float) -> tuple[peers.Run, float]:
        """Tighten `tol` until the peer is accurate, or is stopped at `cap`."""
        with self._running(solver) as (fit, read):
            while not (run := fit(tol, cap)).stopped:
                found = self._objective(read())
                best = self._best[: len(found)]
                np.minimum(best, found, out=best)
                if (found / best - 1).max() <= ACCURACY:
                    again = 2 if run.seconds < ENOUGH_SECONDS else 0
                    return min([run, *(fit(tol, np.inf) for _ in range(again))]), tol
                if (tol := tol / 10) < 1e-16:
                    raise RuntimeError(f"{solver} does not reach the objective.")
        return run, tol

    def _score(self, fits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the objective and the optimality residual of each nonconvex fit."""
        (X, y, groups, *_), alphas = self.sample, self.path.alphas[: len(fits)]
        model = {"groups": groups, "penalty": self.workload.penalty}
        return score_path(X, y, alphas, fits[:, 0, 1:], fits[:, 0, 0], **model)

    def _race_nonconvex(self, cap: float) -> dict:
        """Time grpreg at its default tolerance, and then tighter until it is accurate."""
        ours, residual = self._score(self.ours)
        row = {"residual": residual.max()}
        with self._running("grpreg") as (fit, read):
            for tol in 10.0 ** -np.arange(4, 11):
                run = fit(tol, cap)
                row.setdefault("default_seconds", run.seconds)
                if run.stopped:
                    break
                theirs, residual = self._score(read())
                row["excess"] = ours[: len(theirs)].mean() / theirs.mean() - 1
                if residual.max() <= RESIDUAL:
                    break
                if run.seconds > cap / 4:  # a tighter fit would come near the cap
                    run = run._replace(stopped=True)
                    break
        return row | _peer_row("grpreg", run, tol)


def _peer_row(solver: str, run: peers.Run, tol: float) -> dict:
    timing = {"peer_seconds": run.seconds, "stopped": run.stopped, "peer_mb": run.megabytes}
    return {"peer": solver, **timing, "peer_tol": tol}


def first_tolerances(workload: PathFit, known: dict) -> dict[str, float]:
    """Return the peers to run: all of them, or the one that won the `known` row."""
    if isinstance(known.get("peer"), str):
        return {known["peer"]: 10 * known["peer_tol"]}
    return {solver: LOOSEST.get(solver.split()[0], 1e-3) for solver in workload.peers}
