"""Real data, as `(X, y)` from `load_*`, and simulated data, as `(X, y, truth)` from `make_*`."""

from .real import (
    load_birthwt,
    load_coal_miners,
    load_heart,
    load_insurance,
    load_leukemia,
    load_meats,
    load_nmes,
    load_pbc,
    load_permeability,
    load_tissues,
    load_wage,
)
from .simulated import (
    make_binary_covariates,
    make_fusion,
    make_multivariate_bernoulli,
    make_varying_coefficients,
    make_visa,
    make_visa_groups,
)

__all__ = [
    "load_birthwt",
    "load_coal_miners",
    "load_heart",
    "load_insurance",
    "load_leukemia",
    "load_meats",
    "load_nmes",
    "load_pbc",
    "load_permeability",
    "load_tissues",
    "load_wage",
    "make_binary_covariates",
    "make_fusion",
    "make_multivariate_bernoulli",
    "make_varying_coefficients",
    "make_visa",
    "make_visa_groups",
]
