"""The one path from two users' models to the `Estimate` of a divergence."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from entromix._estimate import Estimate
from entromix._integration import Goal
from entromix._measures import tensors
from entromix._measures.divergences.differentiable import Differentiable
from entromix._measures.divergences.pair import Pair, result_template
from entromix._measures.divergences.supports import Verdict
from entromix._measures.options import Keywords, Options
from entromix._mixture import as_mixture
from entromix._parallel import serial_blas
from entromix._units import NO_UNIT, Unit

_UNDECIDED_DRAWS = 2**17


class Found(NamedTuple):
    """A divergence in nats for a flat batch, with proven bounds."""

    value: np.ndarray
    error: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    method: str
    note: str = ""

    @classmethod
    def between(cls, lower: np.ndarray, upper: np.ndarray) -> "Found":
        """What the bounds alone can say."""
        value = np.where(upper < np.inf, (lower + upper) / 2, lower)
        with np.errstate(invalid="ignore"):
            return cls(value, upper - value, lower, upper, "approx")


@dataclass(frozen=True)
class Divergence:
    """What sets one measure apart."""

    form: Differentiable | None
    """How the measure runs on PyTorch and JAX arrays. Without one, it has no gradient."""
    evaluate: Callable[[Pair, Goal, np.ndarray], Found]
    """For a reduced pair. The last argument (B,) is to be added to the value and the bounds."""
    screen: Callable[[Pair], tuple[np.ndarray, str]] | None = None
    """The `Verdict` (B,) and why it is infinite, unless the measure is bounded."""
    includes_entropy: bool = False
    """Whether it is h(p) plus a divergence, so that it is not 0 at q = p."""


def relative_options(keywords: Keywords) -> Options:
    """Options for a measure with no natural scale: three digits, unless `tol` is given."""
    relative: Keywords = {} if "tol" in keywords else {"tol": 1e-10, "rtol": 1e-3}
    return Options.of(NO_UNIT, **(relative | keywords))


def compare(measure: Divergence, p: Any, q: Any, options: Options) -> Estimate:
    form = measure.form
    read_values = not (form and options.goal.draws)
    p, q = as_mixture(p, "p", read_values=read_values), as_mixture(q, "q", read_values=read_values)
    template = result_template(p, q)
    options = options.following(template)
    if form is None:
        tensors.refuse_gradients("This measure", p, q)
    elif tensors.stays_on_device(options.goal, p, q):
        return form.on_device(p, q, options, template)
    pair = Pair.of(p, q)[0]
    size = (pair.p.size + pair.q.size) * pair.p.dimension
    with serial_blas(size > 256), options.goal.progress:
        found = _find(measure, pair, options)
    bounds = found.lower, found.upper
    moves = form.gradient(p, q, options.goal, template, found.value) if form else None
    return options.estimate(
        found.value, found.error, bounds, found.method, template, found.note, tangent=moves
    )


def _find(measure: Divergence, pair: Pair, options: Options) -> Found:
    numbers = np.zeros((4, pair.count))
    is_open = np.ones(pair.count, bool) if measure.includes_entropy else ~pair.is_identical()
    found = Found(*numbers, "exact")  # type: ignore[call-arg]
    if is_open.any():
        found = _screened(measure, pair.entries(is_open), options.goal, options.unit)
        numbers[:, is_open] = found[:4]
    return Found(*numbers, found.method, found.note)  # type: ignore[call-arg]


def _screened(measure: Divergence, given: Pair, goal: Goal, unit: Unit) -> Found:
    """Sort the pairs into the infinite, the finite and the undecided, and evaluate the last two."""
    pair = given.rescaled() if goal.method == "mc" else given.rescaled().reduced()
    origin = np.zeros(pair.count)
    if measure.includes_entropy:  # that of the directions dropped, and of the change of units
        origin = given.p.conditional_entropy() - pair.p.conditional_entropy()
    verdict, reason = measure.screen(pair) if measure.screen else (np.zeros(pair.count), "")
    numbers, methods, notes = np.full((4, pair.count), np.inf), [], []
    if (is_infinite := verdict == Verdict.INFINITE).any():
        notes.append(f"Infinite{_which(is_infinite)}: {reason}.")
    for kind in (Verdict.FINITE, Verdict.UNDECIDED):
        if not (chosen := verdict == kind).any():
            continue
        some = pair.entries(chosen)
        if kind == Verdict.FINITE:
            found = measure.evaluate(some, goal, origin[chosen])
        else:
            found = measure.evaluate(some, _modest(goal, some), origin[chosen])
            found = _undecided(found, chosen, unit)
        numbers[:, chosen] = found[:4]
        methods.append(found.method)
        notes.append(found.note)
    method = " and ".join(dict.fromkeys(methods)) or "exact"
    return Found(*numbers, method, " ".join(filter(None, notes)))  # type: ignore[call-arg]


def _modest(goal: Goal, pair: Pair) -> Goal:
    """An integral that may diverge gets a fixed amount of work."""
    if goal.draws or goal.method in ("approx", "quadrature"):
        return goal
    return replace(goal, draws=max(4, _UNDECIDED_DRAWS // (pair.p.size * min(pair.count, 64))))


def _undecided(found: Found, chosen: np.ndarray, unit: Unit) -> Found:
    note = (
        f"The parameters do not show whether this is finite{_which(chosen)}. If the draws missed "
        f"nothing, the error is {found.error.max() / unit.nats:.2g}. js and tv are always finite."
    )
    endless = np.full(len(found.value), np.inf)
    # A draw that overflows proves nothing.
    value = np.minimum(found.value, sys.float_info.max / 2)
    lower = np.where(found.lower < np.inf, found.lower, 0.0)
    return Found(value, endless, lower, endless, found.method, note)


def _which(chosen: np.ndarray) -> str:
    return "" if chosen.all() else f" for {chosen.sum()} of the pairs"
