"""The bits' posterior entropies in one vectorised pass. NumPy's logarithms take most of a rate."""

import numpy as np

from entromix._kernels.lanes import LANE_BYTES, jit, load, log, maximum, store


@jit
def sum_bit_entropies(ones: np.ndarray, least: float, total: np.ndarray) -> None:
    """Fill `total` (n,) from the contiguous `ones` (m, n). n must fill at least one vector."""
    m, n = ones.shape
    width = LANE_BYTES // ones.itemsize
    for i in range(0, n, width):
        start = min(i, n - width)  # the last vector overlaps the one before
        doubt = load(ones, start) * 0
        for bit in range(m):
            q = maximum(load(ones, bit * n + start), least)
            r = maximum(1 - q, least)
            doubt = doubt - q * log(q) - r * log(r)
        store(total, start, doubt)
