"""Lays arrays out for the Triton programs, and joins the two programs as one PyTorch operation."""

import math
from typing import Any, NamedTuple

import torch
from torch.nn.functional import pad

from entromix._arrays import Array
from entromix._kernels import triton_tiles
from entromix._kernels.triton_tiles import PRODUCT

_LEAST_SIDE = 16  # of a matrix product


class Operands(NamedTuple):
    """One form of the scores, in float32 and base 2. `triton_tiles` gives the forms."""

    form: Any
    x: Array  # (R, D, m)
    anchor: Array  # (R, D)
    height: Array  # (B, K)
    loc: Array  # (B, K, D)
    gain: Array  # as in `Terms`


def reduce_pairs(
    operands: Operands, owner: Array, skip: Array | None, chosen: Array, with_mean: bool
) -> Array:
    """The log total and the mean score (2, R, m) at the `chosen` points; elsewhere −∞ and 0."""
    form, x, anchor, height, loc, gain = operands
    layout = _layout(operands) | {"SKIP": skip is not None, "MEAN": with_mean}
    if form == PRODUCT:
        spare = layout["D"] - x.shape[1]
        x, loc = pad(x, (0, 0, 0, spare)), pad(loc, (0, spare))
    spare = -height.shape[1] % layout["TERMS"]
    height, loc = pad(height, (0, spare), value=-math.inf), pad(loc.mT, (0, spare))
    gain = pad(gain.flatten(2).mT, (0, 0 if layout["SHARED"] else spare))
    arrays = x, anchor, height, loc, gain, owner, owner if skip is None else skip, chosen
    return _Reduction.apply(layout, *(array.contiguous() for array in arrays))


def _layout(operands: Operands) -> dict[str, Any]:
    """The programs' compile-time constants, and the compiler's options."""
    rows, d, m = operands.x.shape
    if operands.form == PRODUCT:
        chunk, terms, points = _side(d, 32), 64, 128
        d += -d % chunk
    else:  # each thread keeps a few points, and so shares its loads of a term among them
        chunk, terms, points = min(d, 4), 16, 256
    is_packed = len(operands.height) == 1 and rows > 1 and m < points
    return {
        "FORM": operands.form.value,
        "D": d,
        "CORRELATED": operands.gain.ndim == 4,
        "SHARED": operands.gain.shape[1] == 1,
        "CHUNK": chunk,
        "TERMS": terms,
        "POINTS": points if is_packed else _side(m, points),
        "PACKED": is_packed,
        "enable_fp_fusion": True,
    }


def _side(length: int, most: int) -> int:
    return min(most, max(_LEAST_SIDE, 1 << (length - 1).bit_length()))


def _launch(program: Any, layout: dict[str, Any], *arrays: Array) -> None:
    x, _, height, *_ = arrays
    (rows, _, m), points = x.shape, layout["POINTS"]
    tiles = -(-rows * m // points) if layout["PACKED"] else rows * -(-m // points)
    with torch.cuda.device_of(x):
        program[tiles,](*arrays, rows, m, height.shape[1], **layout)


class _Reduction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layout: dict[str, Any], x: Array, *rest: Array) -> Array:
        sums = x.new_zeros((2, len(x), x.shape[2]))
        sums[0] = -math.inf
        _launch(triton_tiles.forward, layout, x, *rest, *sums)
        ctx.layout = layout
        ctx.save_for_backward(x, *rest, sums)
        return sums

    @staticmethod
    def backward(ctx: Any, d_sums: Array) -> tuple[Array | None, ...]:
        if torch.is_grad_enabled():
            raise ValueError(
                "The Triton kernel has a first gradient only. For create_graph=True, unset "
                "ENTROMIX_TRITON."
            )
        *arrays, sums = ctx.saved_tensors
        x, _, height, loc, gain, *_ = arrays
        needs = ctx.needs_input_grad
        layout = ctx.layout | {"TO_POINTS": any(needs[1:3]), "TO_TERMS": any(needs[3:6])}
        if layout["FORM"] == PRODUCT:  # three products must fit in the smallest shared memory
            layout |= {"TERMS": 32, "POINTS": min(layout["POINTS"], 64), "num_stages": 1}
        d_x, *d_terms = map(torch.zeros_like, (x, height, loc, gain))
        _launch(triton_tiles.backward, layout, *arrays, *sums, *d_sums.contiguous(), d_x, *d_terms)
        return None, d_x, d_x.sum(-1) if needs[2] else None, *d_terms, None, None, None
