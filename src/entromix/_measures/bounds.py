"""Closed-form bounds on the entropy of a mixture."""

import numpy as np

from entromix._measures.max_entropy import max_entropy
from entromix._mixture.stacked import Stacked


def information_interval(m: Stacked, cycles: float) -> tuple[np.ndarray, np.ndarray]:
    """Proven bounds (B,) on I(X;C) in nats for a flat NumPy batch, within about `cycles`."""
    with np.errstate(over="ignore", invalid="ignore"):
        conditional = m.conditional_entropy()
        cap = max_entropy(m, cycles) - conditional + 1e-14 * (m.dimension + np.abs(conditional))
    return np.zeros_like(cap), np.minimum(m.label_entropy(), np.maximum(cap, 0))
