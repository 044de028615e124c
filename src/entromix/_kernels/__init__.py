"""Fused reductions over all pairs of points and terms. The back end is picked here."""

import os
import sys
from collections.abc import Sequence
from functools import reduce
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from array_api_compat import is_torch_array

from entromix._arrays import Array, is_foreign, namespace
from entromix._kernels.reference import ReferenceKernel
from entromix._kernels.terms import Points, Profile, Sums, Terms

if TYPE_CHECKING:
    from entromix._kernels.compiled import CompiledKernel

__all__ = ["Density", "Points", "Profile", "Sums", "Terms", "worth_compiling"]

Kernel: TypeAlias = "ReferenceKernel | CompiledKernel"


def worth_compiling(cycles: float) -> bool:
    """Whether a job of this many compiled cycles would be noticeably slow in plain NumPy.

    The choice depends on the job alone, so that one seed always gives one result.
    """
    return cycles > 1e6


class Density:
    """A batch of sums of terms, ready to be evaluated at many points.

    Parameters
    ----------
    stacks
        The terms. They are numbered through the stacks in order.
    accuracy
        The absolute error allowed in a logarithm.
    compiled
        Whether to use compiled kernels where they apply.
    """

    def __init__(self, stacks: Sequence[Terms], *, accuracy: float, compiled: bool) -> None:
        self.kernels = [_pick_kernel(terms, accuracy, compiled) for terms in stacks]
        self.stacks, self.accuracy = stacks, accuracy
        self.starts = np.cumsum([0] + [terms.size for terms in stacks])
        self.rounding = max(kernel.rounding for kernel in self.kernels)

    def log_total(self, points: Points) -> Array:
        """The logarithm of the sum at each point, (R, m)."""
        parts = [kernel.log_total(points) for kernel in self.kernels]
        return reduce(namespace(*parts).logaddexp, parts)

    def sums(
        self, points: Points, *, skip: np.ndarray | None = None, floor: Array | None = None
    ) -> Sums:
        """The log total and the posterior mean score.

        `skip` (R,) names a term to leave out of each row. With `floor` (R, m), the total need
        only be accurate relative to exp(floor), which lets distant terms be passed over.
        """
        parts = [
            kernel.sums(points, None if skip is None else skip - start, floor)
            for kernel, start in zip(self.kernels, self.starts, strict=False)
        ]
        return reduce(Sums.merge, parts)

    def posteriors(self, points: Points, log_total: Array) -> Array:
        """Each term's share p_j of exp(log_total), (R, K, m). Pass few points at a time."""
        parts = [kernel.posteriors(points, log_total) for kernel in self.kernels]
        return parts[0] if len(parts) == 1 else namespace(*parts).concat(parts, axis=1)


def _pick_kernel(terms: Terms, accuracy: float, compiled: bool) -> Kernel:
    if compiled and isinstance(terms.profile, Profile) and not is_foreign(terms.loc):
        from entromix._kernels.compiled import compile_terms

        if kernel := compile_terms(terms, accuracy):
            return kernel
    if _suits_triton(terms.loc):
        from entromix._kernels.fused import fuse_terms

        if fused := fuse_terms(terms, accuracy):
            return fused
    return ReferenceKernel(terms)


def _suits_triton(array: Array) -> bool:
    if os.environ.get("ENTROMIX_TRITON") != "1" or not is_torch_array(array):
        return False
    torch = sys.modules["torch"]
    has_tf32 = (
        array.is_cuda
        and torch.version.cuda
        and torch.cuda.get_device_capability(array.device) >= (8, 0)
    )
    is_interpreted = array.is_cpu and os.environ.get("TRITON_INTERPRET") == "1"
    return (
        array.dtype == torch.float32
        and (has_tf32 or is_interpreted)
        and not torch._C._are_functorch_transforms_active()
        and not torch.are_deterministic_algorithms_enabled()  # gradients add up in any order
        and find_spec("triton") is not None
    )
