"""Integrals of pairs of components: one table of formulas, and tiled reductions over it."""

from entromix._pairs.estimates import (
    REPLICATES,
    estimated_self_overlap,
    fixed_overlap,
    is_differentiable,
    is_sampled,
    sampled_overlap,
)
from entromix._pairs.gaussians import simplified
from entromix._pairs.reduce import ACCURACY, Rule, log_matrix, log_row_sums
from entromix._pairs.table import (
    SETUP_CYCLES,
    affinity,
    block_cycles,
    expected_log,
    has_exact_overlap,
    overlap,
)

__all__ = [
    "ACCURACY",
    "REPLICATES",
    "SETUP_CYCLES",
    "Rule",
    "affinity",
    "block_cycles",
    "estimated_self_overlap",
    "expected_log",
    "fixed_overlap",
    "has_exact_overlap",
    "is_differentiable",
    "is_sampled",
    "log_matrix",
    "log_row_sums",
    "overlap",
    "sampled_overlap",
    "simplified",
]
