"""CPU time and peak memory. Memory is read from /proc, so this needs Linux."""

import ctypes
import time
from collections.abc import Callable
from pathlib import Path

ENOUGH_SECONDS = 3  # once the runs have taken this long, they are not repeated


def least_time(function: Callable, runs: int = 3) -> tuple[float, object]:
    """Return the least CPU time of up to `runs` calls, and the last result."""
    times = []
    while len(times) < runs and sum(times) < ENOUGH_SECONDS:
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return min(times), result


def megabytes(field: str, pid: int | str = "self") -> float:
    """Return a process's memory: "VmRSS" is the present one, and "VmHWM" the peak."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def watch_memory(pid: int | str = "self") -> Callable[[], float]:
    """Return a function that gives a process's peak megabytes beyond the present ones."""
    ctypes.CDLL("libc.so.6").malloc_trim(0)  # or this process would reuse freed memory unseen
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS", pid)
    return lambda: megabytes("VmHWM", pid) - before
