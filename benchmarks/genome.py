"""The time, and the whole process's peak memory, on a .bed file of 1 GB."""

import time
from pathlib import Path

import numpy as np
import samples
from measure import megabytes

import sparsefold as sf

FILE = Path(__file__).parent / ".peers/genome"  # 1 GB, written once
PEOPLE, VARIANTS, BLOCK, CAUSAL, POOL = 20_000, 200_000, 20, 100, 500
BED_HEADER, BED_CODES = bytes([0x6C, 0x1B, 1]), np.array([3, 2, 0], np.uint8)
STEPS = {
    "AdjacentGroups": sf.AdjacentGroups,
    "tuned lasso": sf.SparseRegressor,
    "CredibleSets": sf.CredibleSets,
}


def _write_calls(rng: np.random.Generator) -> np.ndarray:
    """Write blocks that each person draws from a pool, and return the genetic values."""
    signal = np.zeros(PEOPLE)
    with FILE.with_suffix(".bed").open("wb") as bed:
        bed.write(BED_HEADER)
        for start in range(0, VARIANTS, BLOCK):
            pool, drawn = samples.calls(POOL, BLOCK, rng), rng.integers(POOL, size=PEOPLE)
            codes = BED_CODES[pool].take(drawn, axis=1).reshape(-1, 4)
            bed.write(codes[:, 0] | codes[:, 1] << 2 | codes[:, 2] << 4 | codes[:, 3] << 6)
            if start % (VARIANTS // CAUSAL) == 0:
                signal += rng.normal() * samples.standardized(pool[BLOCK // 2, drawn])
    return signal


def write() -> None:
    """Write the three files. The phenotype has a heritability of 0.5."""
    rng = np.random.default_rng(0)
    y = samples.standardized(_write_calls(rng)) + rng.normal(size=PEOPLE)
    variants = (f"{1 + 20 * j // VARIANTS} rs{j} 0 {j + 1} A G\n" for j in range(VARIANTS))
    FILE.with_suffix(".bim").write_text("".join(variants))
    people = (f"{i} {i} 0 0 0 {value:.6f}\n" for i, value in enumerate(y, start=1))
    FILE.with_suffix(".fam").write_text("".join(people))


def measure(step: str) -> list[dict]:
    """Return one row. Reading the file is included."""
    if not FILE.with_suffix(".fam").exists():
        write()
    start = time.process_time()
    X = sf.read_plink(FILE.with_suffix(".bed"))
    STEPS[step]().fit(X, X.phenotype)
    return [{"case": step, "seconds": time.process_time() - start, "peak_mb": megabytes("VmHWM")}]
