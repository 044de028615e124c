"""Hands gradients that we compute ourselves to PyTorch and JAX, and refuses second derivatives."""

import sys
from collections.abc import Callable, Hashable, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, TypeAlias

import array_api_compat as compat

from entromix._arrays import Array, detach, is_foreign, namespace

Wanted: TypeAlias = tuple[bool, ...]
Gradients: TypeAlias = Sequence[Array | None]
Work: TypeAlias = Callable[[Sequence[Array], Any, Wanted], tuple[tuple[Array, ...], Gradients]]
"""From leaves, a random key and which gradients are wanted, to outputs and those gradients."""

_SECOND_ORDER = (
    "An integrated measure has a first gradient only, and no second derivative. The closed forms "
    "of entromix.bounds and method='approx' have both."
)


def linearise(work: Work, leaves: Sequence[Array], key: Any) -> tuple[Array, tuple[Array, ...]]:
    """Zeros (B,) that have the gradients which `work` finds, and its outputs, which have none.

    Every leaf is (B, ...), and entry b of the zeros depends on entry b of each leaf alone.
    """
    if not compat.is_torch_array(leaves[0]):
        return _jax_linearise(work, leaves, key)
    torch = sys.modules["torch"]
    wanted = tuple(leaf.requires_grad and torch.is_grad_enabled() for leaf in leaves)
    zeros, *results = _torch_linearise().apply(work, key, wanted, *leaves)
    return zeros, tuple(results[: len(results) - sum(wanted)])


def accumulate(
    step: Callable[[Sequence[Array], Any], tuple[Array, Array]],
    leaves: Sequence[Array],
    wanted: Wanted,
    count: int,
) -> tuple[Array, Gradients]:
    """Run `step(leaves, i)`, which gives a scalar and an output, for each i below `count`.

    Returns the stacked outputs, and the gradients of the sum of the scalars. Each step is
    differentiated before the next begins, so memory does not grow with their number.
    """
    if compat.is_torch_array(leaves[0]):
        torch, outputs = sys.modules["torch"], []
        live = [leaf.detach().requires_grad_(w) for leaf, w in zip(leaves, wanted, strict=True)]
        with torch.set_grad_enabled(any(wanted)):
            for i in range(count):
                scalar, output = step(live, i)
                if scalar.requires_grad:
                    scalar.backward()
                outputs.append(output.detach())
        found = [torch.zeros_like(x) if x.grad is None else x.grad for x in live]
        return torch.stack(outputs), [g if w else None for g, w in zip(found, wanted, strict=True)]
    jax = sys.modules["jax"]
    moving = [leaf if w else None for leaf, w in zip(leaves, wanted, strict=True)]

    def of_moving(some: Gradients, i: Array) -> tuple[Array, Array]:
        return step([leaf if x is None else x for x, leaf in zip(some, leaves, strict=True)], i)

    def add(total: Gradients, i: Array) -> tuple[Gradients, Array]:
        gradients, output = jax.grad(of_moving, has_aux=True)(moving, i)
        return jax.tree.map(jax.numpy.add, total, gradients), output

    with jax.default_matmul_precision("highest"):
        start = jax.tree.map(jax.numpy.zeros_like, moving)
        total, outputs = jax.lax.scan(add, start, jax.numpy.arange(count))
    return outputs, total


def staged(function: Callable[..., Any], template: Array, *static: Hashable) -> Callable[..., Any]:
    """`function` with its first arguments fixed; for JAX, compiled once for each value of them."""
    if not compat.is_torch_array(template):
        function = _jitted(function, len(static))
    return lambda *arrays: function(*static, *arrays)


def is_tracked(array: Array) -> bool:
    """Whether someone may ask for a gradient in `array`."""
    if not compat.is_torch_array(array):
        return is_foreign(array) and isinstance(array, sys.modules["jax"].core.Tracer)
    torch = sys.modules["torch"]
    has_tangent = torch.autograd.forward_ad.unpack_dual(array).tangent is not None
    return has_tangent or (array.requires_grad and torch.is_grad_enabled())


def tangent(array: Array) -> Array:
    """Zeros with the gradient of `array`, or with none where it is infinite."""
    xp = namespace(array)
    finite = xp.where(xp.isfinite(array), array, 0.0)
    return finite - detach(finite)


def allow_as_output(kind: type, template: Array, *static: str) -> None:
    """Let JAX transformations return a dataclass, whose `static` fields hold no arrays."""
    if compat.is_jax_array(template):
        _register(kind, static)


@cache
def _register(kind: type, static: tuple[str, ...]) -> None:
    arrays = [field.name for field in fields(kind) if field.name not in static]
    sys.modules["jax"].tree_util.register_dataclass(kind, arrays, static)


@cache
def _jitted(function: Callable[..., Any], static: int) -> Callable[..., Any]:
    return sys.modules["jax"].jit(function, static_argnums=range(static))


def _jax_linearise(work: Work, leaves: Sequence[Array], key: Any) -> Any:
    jax = sys.modules["jax"]
    jnp, zero_type = jax.numpy, jax.custom_derivatives.SymbolicZero
    first_order = jax.custom_jvp(lambda arrays: arrays)

    @first_order.defjvp
    def refuse(*_: Any) -> Any:
        raise ValueError(_SECOND_ORDER)

    @jax.custom_jvp
    def function(leaves: Sequence[Array], key: Any) -> Any:
        return jnp.zeros_like(leaves[0][:, 0]), work(leaves, key, (False,) * len(leaves))[0]

    def rule(primals: Any, tangents: Any) -> Any:
        leaves, wanted = first_order(primals[0]), [type(t) is not zero_type for t in tangents[0]]
        outputs, gradients = work(leaves, primals[1], tuple(wanted))
        zeros = change = jnp.zeros_like(leaves[0][:, 0])
        for gradient, direction in zip(gradients, tangents[0], strict=True):
            if gradient is not None:
                change = change + (gradient * direction).reshape((len(zeros), -1)).sum(axis=1)
        return (zeros, outputs), (change, tuple(map(jnp.zeros_like, outputs)))

    function.defjvp(rule, symbolic_zeros=True)
    return function(list(leaves), key)


@cache
def _torch_linearise() -> Any:
    import torch

    class FirstOrder(torch.autograd.Function):
        """A gradient, tied to the leaves so that differentiating it again fails."""

        generate_vmap_rule = True

        @staticmethod
        def forward(gradient: Array, *leaves: Array) -> Array:
            return gradient.clone()

        @staticmethod
        def setup_context(*_: Any) -> None:
            """Nothing is kept."""

        @staticmethod
        def backward(*_: Any) -> Any:
            raise ValueError(_SECOND_ORDER)

    class Linearise(torch.autograd.Function):
        @staticmethod
        def forward(work: Work, key: Any, wanted: Wanted, *leaves: Array) -> tuple[Array, ...]:
            device = "cpu" if leaves[0].is_meta else leaves[0].device.type
            with torch.autocast(device, enabled=False):
                outputs, gradients = work(leaves, key, wanted)
            found = (gradient for gradient in gradients if gradient is not None)
            return torch.zeros_like(leaves[0][:, 0]), *outputs, *found

        @staticmethod
        def setup_context(ctx: Any, inputs: Any, results: Any) -> None:
            _, _, ctx.wanted, *leaves = inputs
            ctx.mark_non_differentiable(*results[1:])
            ctx.set_materialize_grads(False)
            # Not `save_for_backward`: the gradients stay valid whatever happens to the leaves.
            ctx.leaves, ctx.gradients = leaves, results[len(results) - sum(ctx.wanted) :]

        @staticmethod
        def backward(ctx: Any, weight: Array, *_: Any) -> tuple[Array | None, ...]:
            def scaled(gradient: Array) -> Array | None:
                if torch.is_grad_enabled():
                    gradient = FirstOrder.apply(gradient, *ctx.leaves)
                shape = (-1, *[1] * (gradient.ndim - 1))
                return None if weight is None else weight.reshape(shape) * gradient

            found = map(scaled, ctx.gradients)
            return None, None, None, *(next(found) if w else None for w in ctx.wanted)

        @staticmethod
        def jvp(*_: Any) -> Any:
            raise ValueError("PyTorch's forward mode gets no gradient here; use backward().")

        @staticmethod
        def vmap(*_: Any) -> Any:
            raise ValueError("In place of torch.vmap, pass the batch as leading axes of a mixture.")

    return Linearise
