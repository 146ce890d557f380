"""Install the peers, and run each in a process of its own."""

import os
import select
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

HERE = Path(__file__).parent
HOME = HERE / ".peers"
PROGRAMS = {
    "r": [HOME / "r/bin/Rscript", HERE / "peer.R"],
    "adelie": [HOME / "adelie/bin/python", HERE / "peer.py"],
    "skglm": [HOME / "skglm/bin/python", HERE / "peer.py"],
    "scikit-learn": [Path(sys.executable), HERE / "peer.py"],
}


def install_r() -> None:
    """Set up R with the peers that are written in it, if any of them is absent."""
    names = "grpreg", "glmnet", "susieR"
    present = all((HOME / "r/lib/R/library" / name).exists() for name in names)
    if not present and shutil.which("micromamba"):
        packages = "-c", "conda-forge", *(f"r-{name.lower()}" for name in names)
        subprocess.run(["micromamba", "create", "-qy", "-p", HOME / "r", *packages])


def install() -> None:
    """Set up each peer that is absent. One that cannot be installed is later shown as missing."""
    install_r()
    for name in "adelie", "skglm":  # apart, because adelie needs an older NumPy
        if not PROGRAMS[name][0].exists():
            subprocess.run([sys.executable, "-m", "venv", HOME / name], check=True)
            if subprocess.run([PROGRAMS[name][0], "-m", "pip", "install", "-q", name]).returncode:
                shutil.rmtree(HOME / name)


def _program(solver: str) -> list[Path]:
    return PROGRAMS.get(solver.split()[0], PROGRAMS["r"])


def is_installed(solver: str) -> bool:
    return _program(solver)[0].exists()


def write_problem(folder: Path, **arrays: np.ndarray) -> None:
    """Store arrays as column-major floats, which R and NumPy can both read."""
    for name, array in arrays.items():
        np.asarray(array, dtype=float).ravel(order="F").tofile(folder / name)


def _cpu_seconds(process: subprocess.Popen) -> float:
    times = psutil.Process(process.pid).cpu_times()
    return times.user + times.system


@contextmanager
def running(folder: Path, solver: str, family: str, penalty: str) -> Iterator[Callable]:
    """Yield `fit(tol, limit)`, which returns CPU seconds, or None beyond `limit` of them."""
    command = [*_program(solver), folder, solver, family, penalty]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": ""}, **pipes) as process:

        def fit(tol: float, limit: float) -> float | None:
            start = _cpu_seconds(process)
            print(tol, file=process.stdin)
            while not select.select([process.stdout], [], [], 0.05)[0]:
                if _cpu_seconds(process) - start > limit:
                    return None
            return float(process.stdout.readline())

        try:
            if process.stdout.readline() != "ready\n":
                raise RuntimeError(f"{solver} did not start.")
            yield fit
        finally:
            process.kill()


def read_result(folder: Path, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the last fit's coefficients and intercepts, a row for each alpha that it finished."""
    result = np.fromfile(folder / "result").reshape(-1, n_columns + 1)
    return result[:, 1:], result[:, 0]
