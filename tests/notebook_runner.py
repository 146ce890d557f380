"""Runs one notebook. A server imports this module once, and forks a clean process for each.

The code that a reader would copy runs as a script does: without IPython, and without the names of
the cells that the site hides. No cell runs twice.
"""

import os
import traceback
import warnings

import matplotlib.pyplot as plt
import numba
from execnb.shell import CaptureShell
from fastcore.nbio import read_nb
from sklearn.exceptions import ConvergenceWarning

import sparsefold as sf
from shown_code import NOT_RUN, check_names, directives, is_guide, shown_cells

plt.switch_backend("agg")
# Imports, numba's start-up and loading the solver take seconds, which each fork is spared.
numba.njit(lambda: 0)()
sf.SparseRegressor(cv=2).fit(*sf.datasets.make_visa()[:2])


def execute(cell, names):
    """Run a cell as plain Python, and return the names that it binds."""
    before = dict(names)
    try:
        exec(cell.source, names)
        for number in plt.get_fignums():
            plt.figure(number).draw_without_rendering()
    except Exception as error:
        error.add_note(f"In this cell:\n{cell.source}")
        raise
    plt.close("all")
    return {k: v for k, v in names.items() if k not in before or before[k] is not v}


def run_guide(cells, shown):
    """Run a guide in order. Hidden cells see the names of shown ones, but not the reverse."""
    shown_names, all_names = {"__name__": "__main__"}, {"__name__": "__main__"}
    for cell in cells:
        all_names |= execute(cell, shown_names if cell in shown else all_names)


def run_page(path, cells, shown):
    """Run a page's example alone, and then the rest, which finds the example's names in place."""
    names = {"__name__": "__main__"}
    bound = {cell.idx_: execute(cell, names) for cell in cells if cell in shown}
    shell = CaptureShell(path)
    for cell in cells:
        if cell in shown:
            shell.user_ns.update(bound[cell.idx_])
            continue
        shell.cell(cell)
        if shell.exc:
            shell.exc.add_note(f"In this cell:\n{cell.source}")
            raise shell.exc


def run(path, skipped=NOT_RUN):
    """Return the traceback of the first cell that fails, or None."""
    os.chdir(path.parent)
    warnings.simplefilter("error", ConvergenceWarning)
    cells = read_nb(path).cells
    shown = shown_cells(path, cells)
    code = [c for c in cells if c.cell_type == "code" and not directives(c) & skipped]
    try:
        check_names(shown)
        if is_guide(path):
            run_guide(code, shown)
        else:
            run_page(path, code, shown)
    except Exception:
        return traceback.format_exc()
    return None
