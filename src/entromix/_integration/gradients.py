"""Gradients of an `Expectation` whose mixtures hold PyTorch or JAX arrays.

The law's density is held still inside the integrand. That loses nothing for an integrand that is
linear in ln p, since E ∂ ln p = 0, nor for a sum of expectations in which such terms cancel.

`pull` is ∂f/∂ ln q for the other mixtures q, a constant. If it is 0 they are held still too.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from entromix._arrays import Array, detach, is_accelerated, like, to_numpy
from entromix._autodiff import Gradients, Wanted, linearise, staged
from entromix._families import Family, LocationScale
from entromix._integration import fixed, scores
from entromix._integration import leaves as tree
from entromix._integration.knots import Unresolvable
from entromix._integration.problem import Expectation, Goal
from entromix._mixture.stacked import Stacked
from entromix._random import device_key

_FEWEST_ROUNDS = 4
_ROUND_ELEMENTS = 2**22  # pairs times coordinates
_BUDGET_ELEMENTS = 2**30


def differentiate(problem: Expectation, goal: Goal, pull: float = 0.0) -> Array:
    """Zeros (B,) with the gradient of E f, to add to a value that was found on the host."""
    moving = _moving(problem, pull)
    law, *others = (m.on_host() for m in moving)
    host = replace(problem, law=law, others=tuple(others))

    def work(leaves: Sequence[Array], _: None, wanted: Wanted) -> tuple[tuple[()], Gradients]:
        _refuse_edges(moving, wanted)
        if not any(wanted):
            return (), [None] * len(leaves)
        found = _to_tolerance(host, goal, pull, leaves, wanted)
        return (), [
            like(g, x) if w else None for g, x, w in zip(found, leaves, wanted, strict=True)
        ]

    return linearise(work, tree.flatten(moving), None)[0]


def integrate_on_device(
    problem: Expectation, goal: Goal, pull: float = 0.0
) -> tuple[Array, Array, Array]:
    """E f from `goal.draws`, its error, and zeros with its gradient. Each is (B,).

    The baseline plays no part.
    """
    assert goal.draws is not None
    moving, job = _moving(problem, pull), _job(problem, pull, goal.draws, goal.method == "mc")

    def work(leaves: Sequence[Array], key: Any, wanted: Wanted) -> Any:
        _refuse_edges(moving, wanted)
        return staged(fixed.sweep, leaves[0], job, wanted)(leaves, key)

    key = device_key(goal.rng, problem.law.masses)
    zeros, (value, error) = linearise(work, tree.flatten(moving), key)
    return detach(value), detach(error), zeros


def _moving(problem: Expectation, pull: float) -> list[Stacked]:
    """The mixtures, with gradients in only the arrays through which we pass them."""
    law, *others = map(tree.without_covariances, problem.mixtures)
    law = replace(law, log_masses=detach(law.log_masses))
    return [law, *(m if pull else m.map(detach) for m in others)]


def _job(problem: Expectation, pull: float, draws: int, plain: bool = False) -> fixed.Job:
    kinds = tree.structure(problem.mixtures)
    return fixed.Job(kinds, problem.integrand, problem.slope, problem.surprise, pull, draws, plain)


def _refuse_edges(mixtures: Sequence[Stacked], wanted: Wanted) -> None:
    def mark(stack: Family) -> Family:
        return stack.map(lambda _: None if tree.is_smooth(stack) else stack.name)

    marked = (Stacked(tuple(map(mark, m.stacks)), None, None) for m in mixtures)
    for name, is_wanted in zip(tree.flatten(list(marked)), wanted, strict=True):
        if name and is_wanted:
            raise ValueError(
                f"There is no gradient in the edges of a {name} component, where the density "
                "jumps. Detach them: the weights and all other components keep their gradients. "
                "entromix.bounds is differentiable in the edges too."
            )


def _to_tolerance(
    host: Expectation, goal: Goal, pull: float, leaves: Sequence[Array], wanted: Wanted
) -> Gradients:
    if not goal.draws and goal.method in ("auto", "quadrature"):
        with suppress(Unresolvable):
            return scores.by_quadrature(host, goal, pull)
    if tree.has_objects(*host.mixtures):
        return scores.by_sampling(host, goal, pull)
    return _in_rounds(host, goal, pull, leaves, wanted)


def _in_rounds(
    host: Expectation, goal: Goal, pull: float, leaves: Sequence[Array], wanted: Wanted
) -> Gradients:
    """Average rounds of draws on the device until the gradient is steady or the budget is spent."""
    tolerance = max(goal.tol, goal.rtol)
    each = host.count * host.law.size * sum(m.size for m in host.mixtures) * host.law.dimension
    draws = 2 ** int(np.log2(np.clip(min(_ROUND_ELEMENTS / each, 16 / tolerance), 16, 2**16)))
    budget = _BUDGET_ELEMENTS * int(np.clip(1e-3 / tolerance, 1, 16))
    budget *= 64 if is_accelerated(leaves[0]) else 1
    sweep = staged(fixed.sweep, leaves[0], _job(host, pull, draws), wanted)
    rng, chosen = np.random.default_rng(goal.rng), np.flatnonzero(wanted)
    units = tree.flatten([_natural_units(m) for m in host.mixtures])
    means, squares = [0.0] * len(leaves), np.zeros(host.count)
    for rounds in range(1, max(_FEWEST_ROUNDS, budget // (each * draws)) + 1):
        found = sweep(leaves, device_key(rng, leaves[0]))[1]
        for i in chosen:  # Welford's update
            change = to_numpy(found[i]) - means[i]
            means[i] += change / rounds
            squares += ((change * units[i]) ** 2).reshape(host.count, -1).sum(1) * (1 - 1 / rounds)
        if rounds >= _FEWEST_ROUNDS and squares.max() <= rounds * (rounds - 1) * 4 * tolerance**2:
            break
    return means


def _natural_units(m: Stacked) -> Stacked:
    """The size of a step in each parameter that changes the density by a factor of about e."""

    def of_stack(stack: Family) -> Family:
        assert isinstance(stack, LocationScale)
        width = np.diagonal(stack.scale, 0, -2, -1) if stack.is_correlated else stack.scale
        scale = (
            np.tril(np.broadcast_to(width[..., None], stack.scale.shape))
            if stack.is_correlated
            else width
        )
        return replace(stack, loc=width, scale=scale)

    return Stacked(tuple(map(of_stack, m.stacks)), m.masses, np.ones_like(m.masses))
