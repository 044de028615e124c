"""The public call: its checks, its batches and its result."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from entromix._estimate import Estimate
from entromix._measures import tensors
from entromix._measures.divergences.pair import Pair
from entromix._measures.options import Keywords, Options
from entromix._measures.transport.bracket import ZERO, Bracket, joined_methods
from entromix._measures.transport.law import deviations, kind_of, laws
from entromix._measures.transport.solve import Request, distance
from entromix._mixture import as_mixture
from entromix._mixture.stacked import Stacked
from entromix._parallel import run_tasks, serial_blas
from entromix._units import NO_UNIT

_RTOL = 1e-3
_AS_GOOD_AS_ZERO = 1e-5  # of the narrowest component: no relative tolerance can be met at 0

_REASONS = {
    "bounds": "only the bounds are known: the mixtures differ in more than three dimensions, or "
    "their components are too narrow for a lattice. The value is the middle of the bounds",
    "lattice": "a finer lattice would exceed the work budget",
    "quadrature": "rounding limits the precision",
}


def wasserstein(p: Any, q: Any, order: int = 1, **keywords: Unpack[Keywords]) -> Estimate:
    """The Wasserstein distance (min E|X − Y|ᵒʳᵈᵉʳ)^(1/order), over couplings of X ~ p and Y ~ q.

    It is exact on a line, and comes from lattices in two and three dimensions. Above that the
    value is the middle of proven bounds, which close for translates, most dilations and, for W2,
    for products and single Gaussians. Coordinates that p and q share do not count.

    Parameters
    ----------
    p, q
        Mixtures, or scikit-learn, SciPy or PyTorch models, of one dimension. Batches broadcast.
    order
        1 or 2. The result is the distance, in the units of the coordinates, and not its square.
    tol, rtol
        Work until `error <= max(tol, rtol * abs(value))`. If neither is given, rtol is 1e-3.
    method
        "auto", or "approx" for the bounds with no lattice.
    executor, progress
        As for `entropy`; the tasks are the mixtures of a batch. No result depends on `rng`.

    Examples
    --------
    >>> import entromix as em
    >>> p, q = em.smooth([0, 10], 1.0, weights=[3, 1]), em.smooth([0, 10], 1.0)
    >>> print(f"{em.wasserstein(p, q):.6f}")
    2.500000
    >>> square = em.smooth([[0, 0], [0, 1], [1, 0], [1, 1]], 0.2)
    >>> moved = em.smooth([[3, 4], [3, 5], [4, 4], [4, 5]], 0.2)
    >>> print(f"{em.wasserstein(square, moved, order=2):.6f}")
    5.000000
    """
    options = _options(order, keywords)
    goal = options.goal
    p, q = as_mixture(p, "p"), as_mixture(q, "q")
    tensors.refuse_gradients("wasserstein", p, q)
    pair, template = Pair.of(p, q)
    differing = np.flatnonzero(~pair.is_identical()).tolist()
    if differing:
        _require_known_families(pair)
    request = Request(int(order), goal.tol, goal.rtol, bounds_only=goal.method == "approx")
    tasks = [(pair.p.entries(i), pair.q.entries(i)) for i in map(np.array, differing)]
    found = [ZERO] * pair.count
    with serial_blas(pair.p.dimension > 1), goal.progress:
        goal.progress.expect(len(tasks))
        for i, one in zip(differing, run_tasks(_solve, request, tasks, goal.executor), strict=True):
            found[i] = one
            goal.progress.advance(1)
    if tasks and not keywords.keys() & {"tol", "rtol"}:
        narrowest = min(deviations(stack).min() for stack in (*pair.p.stacks, *pair.q.stacks))
        request = request._replace(tol=_AS_GOOD_AS_ZERO * float(narrowest))
        options = replace(options, goal=replace(goal, tol=request.tol))
    value, error, lower, upper = np.array([(b.value, b.error, b.lower, b.upper) for b in found]).T
    note = _shortfall([one for one in found if not request.is_met(one)], request)
    return options.estimate(value, error, (lower, upper), joined_methods(found), template, note)


def _options(order: Any, keywords: Keywords) -> Options:
    if isinstance(order, bool) or np.ndim(order) or order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, but got {order!r}.")
    defaults: Keywords = {"tol": 0.0, "rtol": 0.0 if keywords.get("tol") else _RTOL}
    options = Options.of(NO_UNIT, **(defaults | keywords))
    if options.goal.draws or options.goal.method in ("sampling", "mc"):
        raise ValueError(
            "wasserstein does not sample, since two clouds of draws lie apart even when their "
            "laws are equal. Leave draws out, and use method='auto' or 'approx'."
        )
    return options


def _require_known_families(pair: Pair) -> None:
    for name, m in (("p", pair.p), ("q", pair.q)):
        if any(kind_of(stack) is None for stack in m.stacks):
            raise ValueError(
                f"{name} has custom components or sets. Their densities and draws do not tell how "
                "far their mass reaches, so the distance has no bound and may be infinite. Use "
                f"built-in families, or a stand-in such as em.smooth({name}.sample(n), sigma)."
            )


def _solve(request: Request, task: tuple[Stacked, Stacked]) -> Bracket:
    p, q, unit = laws(*task)
    return distance(p, q, request._replace(tol=request.tol / unit)).times(unit)


def _shortfall(unmet: list[Bracket], request: Request) -> str:
    if not unmet:
        return ""
    worst = max(unmet, key=lambda one: one.error / one.high)
    reason = next((why for method, why in _REASONS.items() if method in worst.method))
    if request.bounds_only and "bounds" in worst.method:
        return "The value is the middle of the bounds."
    return f"The error is {worst.error:.2g}, because {reason}. Raise rtol to accept it."
