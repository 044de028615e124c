"""The one path from two users' models to the `Estimate` of a divergence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from entromix._estimate import Estimate
from entromix._integration import Expectation, Goal
from entromix._measures.divergences.pair import Pair
from entromix._measures.divergences.supports import Verdict
from entromix._measures.options import Options, warn
from entromix._mixture import as_mixture
from entromix._mixture.stacked import Stacked
from entromix._parallel import serial_blas

_UNDECIDED_DRAWS = 2**17


class Found(NamedTuple):
    """A divergence in nats for a flat batch, with proven bounds."""

    value: np.ndarray
    error: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    method: str
    note: str = ""


@dataclass(frozen=True)
class Divergence:
    """What sets one measure apart."""

    expectation: Callable[[Stacked, Stacked], Expectation] | None
    """The measure as a plain integral, for flat batches in any array library."""
    evaluate: Callable[[Pair, Goal, np.ndarray], Found]
    """For a reduced pair. The last argument (B,) is to be added to the value and the bounds."""
    screen: Callable[[Pair], tuple[np.ndarray, str]] | None = None
    """The `Verdict` (B,) and why it is infinite, unless the measure is bounded."""
    includes_entropy: bool = False
    """Whether it is h(p) plus a divergence, so that it is not 0 at q = p."""


def compare(measure: Divergence, p: Any, q: Any, options: Options) -> Estimate:
    pair, template = Pair.of(as_mixture(p, "p"), as_mixture(q, "q"))
    size = (pair.p.size + pair.q.size) * pair.p.dimension
    with serial_blas(size > 256), options.goal.progress:
        found = _find(measure, pair, options.goal)
    note, is_open = found.note, ~np.isfinite(found.error)
    if is_open.any() and note and (options.goal.draws or options.goal.method == "approx"):
        warn(note)
    bounds = found.lower, found.upper
    return options.estimate(found.value, found.error, bounds, found.method, template, note)


def _find(measure: Divergence, pair: Pair, goal: Goal) -> Found:
    numbers, methods, notes = np.zeros((4, pair.count)), [], []
    is_open = np.full(pair.count, measure.includes_entropy) | ~pair.is_identical()
    verdict = np.full(pair.count, Verdict.FINITE)
    if measure.screen and is_open.any():
        verdict[is_open], reason = measure.screen(pair.entries(is_open))
        if (is_infinite := verdict == Verdict.INFINITE).any():
            numbers[:, is_infinite] = [[np.inf], [0], [np.inf], [np.inf]]
            notes.append(f"{_which(is_infinite)}Infinite: {reason}.")
    for kind in (Verdict.FINITE, Verdict.UNDECIDED):
        if not (chosen := is_open & (verdict == kind)).any():
            continue
        given = pair.entries(chosen)
        reduced = given if goal.method == "mc" else given.reduced()
        origin = np.zeros(given.count)
        if measure.includes_entropy:  # that of the directions dropped, and of the change of units
            origin = given.p.conditional_entropy() - reduced.p.conditional_entropy()
        if kind == Verdict.FINITE:
            found = measure.evaluate(reduced, goal, origin)
        else:
            found = _undecided(measure.evaluate(reduced, _modest(goal, reduced), origin), chosen)
        numbers[:, chosen] = found[:4]
        methods.append(found.method)
        notes.append(found.note)
    value, error, lower, upper = numbers
    method = " and ".join(dict.fromkeys(methods)) or "exact"
    return Found(value, error, lower, upper, method, " ".join(filter(None, notes)))


def _modest(goal: Goal, pair: Pair) -> Goal:
    """An integral that may diverge gets a fixed amount of work."""
    if goal.draws or goal.method in ("approx", "quadrature"):
        return goal
    return replace(goal, draws=max(4, _UNDECIDED_DRAWS // (pair.p.size * min(pair.count, 64))))


def _undecided(found: Found, chosen: np.ndarray) -> Found:
    note = (
        f"{_which(chosen)}The parameters do not show whether this is finite, so no error is "
        f"vouched for. If the draws missed nothing, it is {found.error.max():.2g}. A Laplace "
        "component in q that is wider than all of p would settle it for built-in families."
    )
    endless = np.full(len(found.value), np.inf)
    return Found(found.value, endless, found.lower, endless, found.method, note)


def _which(chosen: np.ndarray) -> str:
    return "" if chosen.all() else f"For {chosen.sum()} of the {len(chosen)} pairs: "
