"""Compiled code means what Python means."""

import gc
import re
from typing import NamedTuple

import numpy as np
import pytest

from sparsefold.engine.compiled.bundles import bundle
from sparsefold.engine.compiled.jit import compact_inner, compact_kernel, lean_kernel
from sparsefold.engine.compiled.lanes import any_larger, load, popcount, splat


@pytest.mark.parametrize("compile_", [lean_kernel, compact_kernel])
def test_short_indexing_means_what_numpy_does(compile_):
    def shift(cube, flags, i, start, stop):
        rows = cube[i, start:stop]
        for j in range(len(rows)):
            rows[j][-1] = rows[j, 0] + cube[-1, -2, 1:][0]
            flags[start:stop][j] = rows[j, -2]
        return rows.size + len(cube[i][:-1])

    compiled = compile_(shift)
    for start, stop in np.random.default_rng(0).integers(-7, 8, (100, 2)):
        ours, theirs = ((np.arange(60).reshape(3, 5, 4), np.zeros(5, bool)) for _ in range(2))
        assert compiled(*ours, 1, start, stop) == shift(*theirs, 1, start, stop)
        np.testing.assert_equal(ours, theirs)


def test_compiling_leaves_the_garbage_collector_as_it_was():
    before = gc.get_threshold()
    assert lean_kernel(lambda x: x + 1)(1) == 2
    assert gc.get_threshold() == before


@bundle
class Line(NamedTuple):
    slopes: np.ndarray


@bundle
class Shifted(NamedTuple):
    line: Line
    shift: float


def test_a_bundle_may_hold_another():
    height = compact_kernel(lambda both: both.line.slopes[1] + both.shift)
    assert height(Shifted(Line(np.array([1.0, 2.0])), 10.0)) == 12


def test_a_pruned_function_has_no_symbol_for_a_later_kernel_to_call():
    def twice_needed(unused, x):
        total = 0.0
        for i in range(len(x)):
            for j in range(len(x)):
                total += np.sin(x[i]) * np.cos(x[j]) + np.exp(-x[i]) * np.log(x[j]) + np.tan(x[j])
                total += np.tanh(x[i]) * np.cosh(x[j]) + np.expm1(x[i]) * np.log1p(x[j])
        return total

    inner = compact_inner(twice_needed)

    def both(x, y):
        return inner(x, y) + inner(y, x)

    both.__module__ = "__main__"  # never loaded from disk, which would hide its code
    caller = compact_kernel(both)
    caller(np.ones(2), np.ones(3))
    code = caller.inspect_llvm(caller.signatures[0])
    assert re.findall(r"^define (\w+) .*twice_needed", code, re.MULTILINE) == ["private"]


def test_nan_counts_as_larger_than_any_limit():
    exceeds = compact_kernel(lambda x: any_larger(load(x, 0, len(x)), splat(1.0)))
    assert [exceeds(np.array([0.5, last])) for last in (1, -2, np.nan)] == [False, True, True]


def test_popcount():
    count = lean_kernel(lambda word: popcount(word))
    for word in 0, 5, 2**63, 2**64 - 1:
        assert count(np.uint64(word)) == word.bit_count()
