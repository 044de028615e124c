"""Compiles the Triton programs without a device: `python compile_ahead.py [--all] ARCH...`.

The constants are those that real calls would launch with. It needs a process of its own, since
Triton cannot compile once it has been imported as an interpreter.
"""

import itertools
import sys
from unittest import mock

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.runtime.jit import mangle_type

from entromix._kernels import Points, Profile, Terms, triton_launch
from entromix._kernels.fused import fuse_terms

SHARED_BYTES = 99 * 1024  # the least that a program gets on any supported card


def launches(profile, gain_shape, rows, m, *, with_mean):
    """The programs and arguments of one forward and backward pass."""
    batch, _, d = gain_shape[:3]
    shapes = (batch, 64), (batch, 64, d), gain_shape, (rows, d), (rows, d, m)
    *terms, anchor, offset = (torch.ones(shape, requires_grad=True) for shape in shapes)
    kernel, owner = fuse_terms(Terms(profile, *terms), 0), np.zeros(rows, int)
    points = Points(anchor, offset, owner)
    with mock.patch.object(triton_launch, "_launch") as launch:
        total = kernel.sums(points, owner, None)[0] if with_mean else kernel.log_total(points)
        total.sum().backward()
    return [call.args for call in launch.call_args_list]


def build(arch, program, layout, *arrays):
    """Specialised as a launch would be: on sizes of 1, and on multiples of 16."""
    sizes = {"rows": len(arrays[0]), "m": arrays[0].shape[2], "size": arrays[2].shape[1]}
    constants = {name: value for name, value in layout.items() if name.isupper()}
    options = {name: value for name, value in layout.items() if name.islower()}
    constants |= {name: 1 for name, size in sizes.items() if size == 1}
    signature = dict(zip(program.arg_names, map(mangle_type, arrays), strict=False))
    signature |= dict.fromkeys(sizes, "i32") | dict.fromkeys(constants, "constexpr")
    multiples = [i for i, n in enumerate([16] * len(arrays) + [*sizes.values()]) if n % 16 == 0]
    aligned = {(i,): [["tt.divisibility", 16]] for i in multiples}
    source = ASTSource(program, signature, constants, aligned)
    return triton.compile(source, target=GPUTarget("cuda", arch, 32), options=options)


def cases(everything):
    if not everything:
        return launches(Profile.GAUSSIAN, (1, 64, 4), 1, 16, with_mean=True)
    gains = [(1, 1, 2), (1, 1, 32), (2, 64, 40), (1, 1, 10, 10), (1, 64, 16, 16)]
    terms = [(Profile.LAPLACE, (1, 64, 3)), *((Profile.GAUSSIAN, gain) for gain in gains)]
    grid = zip(terms, itertools.cycle([(4, 1, True), (1, 512, False), (1, 512, True)]))
    return [x for t, (rows, m, mean) in grid for x in launches(*t, rows, m, with_mean=mean)]


if __name__ == "__main__":
    for arch in map(int, filter(str.isdigit, sys.argv[1:])):
        for program, layout, *arrays in cases("--all" in sys.argv):
            built = build(arch, program, layout, *arrays)
            assert built.metadata.shared <= SHARED_BYTES, (built.metadata.shared, layout)
            unit = "tensor cores" if "mma" in built.asm["ptx"] else "scalar"
            print(f"sm_{arch}", program.__name__, unit, built.metadata.shared, *layout.values())
