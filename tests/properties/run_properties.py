"""Fit every model to hostile data with bounds checks on, and score each fit independently.

    python tests/properties/run_properties.py --count 3000 --seed 1

A case depends only on the seed and its number, so `--first 812 --count 1` repeats case 812.
"""

import argparse
import faulthandler
import json
import os
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
TOLERANCE = 1e-4  # every model's default
SECONDS_TO_HANG = 60  # of the processor's time, since a case began or last compiled
# Models, penalties and forms take turns. Their numbers share no factor, so all combinations occur.
MODELS = ["path", "tuned", "path", "visa", "path", "subset", "tuned", "varying", "path", "fusion"]
MODELS += ["path", "bernoulli", "grouper", "tuned", "overlap", "path", "tuned"]
SHAPES = [(20, 3), (25, 90), (60, 12), (61, 300), (130, 40), (400, 9), (900, 30)]
FEW_COLUMNS = {"varying": 12, "bernoulli": 40, "fusion": 90, "overlap": 90}
FEW_ROWS = {"cox": 130, "multinomial": 400, "responses": 400}  # their scoring is dense
# One case in so many is large enough for fast paths at their usual thresholds.
LARGE_EVERY = 19
LARGE = [
    ("path", (10_000, 120), "poisson", "lasso", "C"),
    ("tuned", (300, 7000), "gaussian", "mcp", "F"),
    ("path", (800, 5000), "gaussian", "group_lasso", "bool"),
    ("tuned", (6000, 60), "gaussian", "scad", "float32"),
    ("path", (300, 2500), "gaussian", "lasso", "zeros and ones"),
    ("path", (400, 1500), "binomial", "sparse_group_lasso", "C"),
    ("path", (12_000, 100), "gamma", "lasso", "csc"),
    ("subset", (80, 2400), "gaussian", None, "F"),
    ("tuned", (500, 2000), "gaussian", "lasso", "calls"),
    ("tuned", (5000, 12), "negative_binomial", "group_lasso", "mixed frame"),
    ("path", (100, 700), "gaussian", "oscar", "C"),
    ("visa", (220, 240), "gaussian", None, "F"),
    ("grouper", (600, 1800), "gaussian", None, "bool"),
    ("path", (300, 3000), "gaussian", "group_lasso", "C"),
    ("path", (400, 2000), "binomial", "group_lasso", "F"),
]


def describe_case(rng, number):
    from hostile import FORMS, pick
    from scoring import ALL_PENALTIES, FAMILIES, ONE_MEAN

    model, (n, p) = MODELS[number % len(MODELS)], pick(rng, *SHAPES)
    families = dict.fromkeys(["path", "tuned", "overlap"], FAMILIES)
    families |= {"varying": ONE_MEAN, "bernoulli": ["binomial"]}
    family = pick(rng, *families.get(model, ["gaussian"]))
    shape = min(n, FEW_ROWS.get(family, n)), min(p, FEW_COLUMNS.get(model, p))
    case = {"model": model, "shape": shape, "family": family, "penalty": None}
    if model in ("path", "tuned", "bernoulli"):
        case["penalty"] = ALL_PENALTIES[number % len(ALL_PENALTIES)]
    case["form"] = FORMS[number % len(FORMS)]
    if number % LARGE_EVERY == LARGE_EVERY - 1:
        large = LARGE[number // LARGE_EVERY % len(LARGE)]
        return dict(zip(case, large, strict=True)) | {"thresholds": "usual"}
    if model == "varying":  # its index is a column of numbers
        case["form"] = pick(rng, "C", "F", "float32", "frame", "mixed frame")
    return case | {"thresholds": pick(rng, "usual", "zero", "zero", "mixed")}


def check_residuals(residuals, warned):
    if residuals is not None:
        reported, found = np.atleast_1d(*residuals)
        at = np.argmax(np.nan_to_num(found - 1.01 * reported, nan=np.inf))
        message = f"fit {at} of {len(found)} reports {reported[at]:.3g} but has {found[at]:.3g}"
        assert found[at] <= 1.01 * reported[at] + TOLERANCE / 10, message
        assert warned or reported.max() <= TOLERANCE, (
            f"a residual of {reported.max():.3g} in silence"
        )


def run_case(rng, case, seen):
    """Raise if the fit is at fault; return whether it met its tolerance."""
    import hostile
    import scoring
    from sklearn.exceptions import ConvergenceWarning

    from sparsefold.support.fast_paths import THRESHOLDS, thresholds

    complete = case["model"] == "grouper"
    data = hostile.draw_problem(rng, *case["shape"], case["family"], case["form"], complete)
    print(data.traits, end=" ", flush=True)
    choices = {"usual": [], "zero": [0], "mixed": [0, np.inf]}[case["thresholds"]]
    changes = {name: hostile.pick(rng, *choices) for name in sorted(THRESHOLDS) if choices}
    # Users always have these steps, and without them sweeps crawl on ill-conditioned columns.
    changes.pop("support_newton", None)
    with thresholds(**changes) as taken, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        residuals = getattr(scoring, case["model"])(rng, data, case["family"], case["penalty"])
    seen.update([*taken, *(f"{name} at its usual threshold" for name in taken if not changes)])
    for warning in caught:
        leaked = (
            warning.category is RuntimeWarning and HERE.parent not in Path(warning.filename).parents
        )
        assert not leaked, f"{warning.filename}:{warning.lineno}: {warning.message}"
    warned = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    check_residuals(residuals, warned)
    return not warned


def check_signs():
    """Make a compact kernel's negative index an error: the lean compiler does not wrap it."""
    from numba import types
    from numba.core import cgutils
    from numba.core.lowering import Lower

    from sparsefold.engine.compiled import jit

    compact = set()

    def noting(decorator):
        return lambda function: compact.add(function.__code__) or decorator(function)

    def check(lower, array, index):
        function, builder = lower.func_ir.func_id.func, lower.builder
        if function.__code__ not in compact or not isinstance(
            lower.typeof(array.name), types.Array
        ):
            return
        kind, value = lower.typeof(index.name), lower.loadvar(index.name)
        many = isinstance(kind, types.BaseTuple)
        parts = (
            zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
            if many
            else [(kind, value)]
        )
        for kind, value in parts:
            if type(kind) is types.Integer and kind.signed:
                with builder.if_then(cgutils.is_neg_int(builder, value)):
                    message = f"negative index in {function.__name__}, line {lower.loc.line}"
                    lower.call_conv.return_user_exc(builder, IndexError, (message,))

    for name in "compact_kernel", "compact_inner", "compact_inlined":
        setattr(jit, name, noting(getattr(jit, name)))
    get, put = Lower.lower_getitem, Lower.lower_setitem
    Lower.lower_getitem = lambda self, *given: check(self, *given[2:4]) or get(self, *given)
    Lower.lower_setitem = lambda self, *given: check(self, *given[:2]) or put(self, *given)


@contextmanager
def hang_guard():
    """Raise in a case that goes on too long; end the process if it is stuck in a kernel."""
    from numba.core import event

    class Restart(event.Listener):
        def on_start(self, _=None):
            signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_TO_HANG)

        on_end = on_start

    def give_up(number, frame):
        raise TimeoutError("The fit hangs.")

    signal.signal(signal.SIGVTALRM, give_up)
    faulthandler.dump_traceback_later(15 * SECONDS_TO_HANG, exit=True)
    try:
        with event.install_listener("numba:run_pass", Restart()) as timer:
            timer.on_start()
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        faulthandler.cancel_dump_traceback_later()


def run(numbers, seed):
    """Return how often each model, family, penalty, form, fast path and outcome was met."""
    seen = Counter()
    for number in numbers:
        rng, start = np.random.default_rng([seed, number]), time.monotonic()
        case = describe_case(rng, number)
        print(number, *case.values(), end=" ", flush=True)
        try:
            with hang_guard():
                outcome = "passed" if run_case(rng, case, seen) else "warned"
        except Exception:
            outcome = "FAILED"
            print(f"\n{traceback.format_exc()}{number}", end=" ")
        print(f"{outcome} in {time.monotonic() - start:.1f} s", flush=True)
        seen.update(
            [outcome, *(case[key] for key in ("model", "family", "penalty", "form") if case[key])]
        )
    return seen


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--unchecked", action="store_true", help="run the code that users run")
    options = parser.parse_args()
    faulthandler.enable()
    sys.path.append(str(HERE.parent))
    if not options.unchecked:
        cache = Path(os.environ.get("NUMBA_CACHE_DIR", HERE / ".numba_cache"), "properties")
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(cache))
        check_signs()
    seen = run(range(options.first, options.first + options.count), options.seed)
    print(json.dumps(seen, sort_keys=True))
    return int(seen["FAILED"] > 0)


if __name__ == "__main__":
    sys.exit(main())
