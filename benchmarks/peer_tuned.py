"""Tune abess at its defaults, once for each line of standard input."""

import sys
import time
from pathlib import Path

import numpy as np
from abess import LinearRegression

folder = Path(sys.argv[1])
y, folds = np.fromfile(folder / "y"), np.fromfile(folder / "folds").astype(int)
X = np.fromfile(folder / "X").reshape(-1, len(y)).T
print("ready", flush=True)
for _ in sys.stdin:
    start = time.process_time()
    model = LinearRegression(cv=10).fit(X, y, cv_fold_id=folds)
    seconds = time.process_time() - start
    np.r_[np.nan, model.intercept_, model.coef_].tofile(folder / "result")
    print(seconds, flush=True)
