"""Install the peers, and run each in a process of its own."""

import os
import select
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from measure import watch_memory
from scipy import sparse

HERE = Path(__file__).parent
HOME = HERE / ".peers"
RSCRIPT = HOME / "r/bin/Rscript"
R_PACKAGES = "grpreg", "glmnet", "susieR", "stabs", "survival", "MASS", "statmod"
PIP_PACKAGES = "adelie", "skglm", "abess", "sortedl1", "glum"  # apart: they need other NumPys
PYTHONS = {name: HOME / name / "bin/python" for name in PIP_PACKAGES}
PYTHONS["scikit-learn"] = Path(sys.executable)


def install_r() -> None:
    """Set up R with the peers that are written in it, if any of them is absent."""
    if not all((HOME / "r/lib/R/library" / name).exists() for name in R_PACKAGES):
        packages = "-c", "conda-forge", *(f"r-{name.lower()}" for name in R_PACKAGES)
        subprocess.run(["micromamba", "create", "-qy", "-p", HOME / "r", *packages], check=True)


def install() -> None:
    """Set up each peer that is absent. R comes through micromamba."""
    install_r()
    for name in PIP_PACKAGES:
        if not PYTHONS[name].exists():
            subprocess.run([sys.executable, "-m", "venv", HOME / name], check=True)
            if subprocess.run([PYTHONS[name], "-m", "pip", "install", "-q", name]).returncode:
                shutil.rmtree(HOME / name)
                raise RuntimeError(f"pip could not install {name}.")


def write_problem(folder: Path, **arrays: np.ndarray) -> None:
    """Store arrays by columns, for R and NumPy to read: as floats, unless they are int8."""
    for name, array in arrays.items():
        if sparse.issparse(array):
            write_problem(folder, **{f"{name}.entries": np.column_stack(sparse.find(array))})
        elif np.asarray(array).dtype == np.int8:
            array.ravel(order="F").tofile(folder / f"{name}.int8")
        else:
            np.asarray(array, dtype=float).ravel(order="F").tofile(folder / name)


class Run(NamedTuple):
    """A peer's CPU time and its peak memory beyond the input, or those at which it was stopped."""

    seconds: float
    megabytes: float
    stopped: bool


def _cpu_seconds(process: subprocess.Popen) -> float:
    times = psutil.Process(process.pid).cpu_times()
    return times.user + times.system


@contextmanager
def running(script: str, folder: Path, solver: str, *arguments: str) -> Iterator[Callable]:
    """Start a peer in `script`, .R or .py. Yield `fit(tol, cap)`, which returns a `Run`.

    The peer fits once for each line of its input, and answers with its seconds. One that was
    stopped at `cap` seconds must not be asked again.
    """
    python = PYTHONS.get(solver.split()[0])
    program = [python, HERE / f"{script}.py"] if python else [RSCRIPT, HERE / f"{script}.R"]
    command = [*program, folder, solver, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": ""}, **pipes) as process:

        def fit(tol: float, cap: float) -> Run:
            start = _cpu_seconds(process)
            print(tol, file=process.stdin)
            while not select.select([process.stdout], [], [], 0.05)[0]:
                if _cpu_seconds(process) - start > cap:
                    return Run(cap, peak(), True)
            return Run(float(process.stdout.readline()), peak(), False)

        try:
            if process.stdout.readline() != "ready\n":
                raise RuntimeError(f"{solver} did not start.")
            peak = watch_memory(process.pid)
            yield fit
        finally:
            process.kill()
