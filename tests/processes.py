"""Runs a program in a new interpreter, for what depends on how a process starts or ends."""

import os
import subprocess
import sys
from pathlib import Path

import sparsefold

PACKAGE = Path(sparsefold.__file__).parent


def environment(*folders, **variables):
    """Return ours, with `folders` first on the path and without the variables that are None."""
    path = os.pathsep.join(map(str, [*folders, PACKAGE.parent, Path(__file__).parent]))
    merged = os.environ | {"PYTHONPATH": path} | variables
    return {name: str(value) for name, value in merged.items() if value is not None}


def run_python(program, *folders, **variables):
    """Return what a program prints; fail with its traceback if it fails or hangs."""
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=environment(*folders, **variables),
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
