"""The entropy of a mixture, and the information that X carries about its component."""

import math
from typing import Any, NamedTuple, Unpack

import numpy as np

from entromix._estimate import Estimate
from entromix._integration import Expectation, Goal, Probe, integrate
from entromix._measures.bounds import information_interval
from entromix._measures.options import Keywords, Options
from entromix._mixture import as_mixture
from entromix._mixture.simplify import arranged, distinct, essential
from entromix._mixture.stacked import Stacked
from entromix._parallel import serial_blas

_EPS = np.finfo(float).eps


def entropy(m: Any, **keywords: Unpack[Keywords]) -> Estimate:
    """The differential entropy h(X) = −E ln p(X).

    Parameters
    ----------
    m
        A `Mixture`, or a scikit-learn, SciPy or PyTorch model.
    tol, rtol
        Work until `error <= max(tol, rtol * abs(value))`. The defaults are 1e-3 and 0.
    draws
        Make this many draws from each component, in place of working to a tolerance.
    method
        "auto" picks among exact sums, "quadrature" and variance-reduced "sampling". The papers'
        methods are "mc", plain Monte Carlo, and "approx", a closed form that can be 1 nat off.
    base
        The base of the logarithm: 2 gives bits. The default gives nats.
    rng
        A seed or a `numpy.random.Generator`. One seed gives one result on any number of threads.
    executor
        A `concurrent.futures` executor or a Dask `Client` to run on, in place of local threads.
    progress
        Show a bar on standard error.

    Examples
    --------
    >>> import entromix as em
    >>> h = em.entropy(em.Mixture.gaussian([-1, 1], std=1), tol=1e-9)
    >>> round(h.value, 8), h.unit, h.converged
    (1.75576935, 'nat', True)
    """
    return _measure(as_mixture(m, "m"), Options.of(**keywords), is_entropy=True)


def information(m: Any, **keywords: Unpack[Keywords]) -> Estimate:
    """I(X; C) = h(X) − h(X|C), where C is the component. The keywords are those of `entropy`.

    Examples
    --------
    >>> import entromix as em
    >>> print(f"{em.information(em.smooth([-1, 1], 1.0), base=2):.4f}")
    0.4859
    """
    return _measure(as_mixture(m, "m"), Options.of(**keywords), is_entropy=False)


def entropy_and_information(m: Stacked, **keywords: Unpack[Keywords]) -> tuple[Estimate, Estimate]:
    """Both from one integral. A relative tolerance refers to the information."""
    options, host = Options.of(**keywords), m.on_host().flat()
    found = find_information(host, options.goal)
    return found.estimate(options, m, host.conditional_entropy()), found.estimate(options, m)


class Information(NamedTuple):
    """I(X;C) in nats for a flat batch, from which the other entropies follow."""

    value: np.ndarray
    error: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    method: str

    def estimate(
        self, options: Options, m: Stacked, origin: np.ndarray | float = 0.0, sign: int = 1
    ) -> Estimate:
        """The `Estimate` of origin + sign · I for the user's mixture `m`."""
        rounding = 4 * _EPS * (np.abs(origin) + m.dimension * np.any(origin))
        lower, upper = (origin + sign * bound for bound in (self.lower, self.upper)[::sign])
        bounds = lower - rounding, upper + rounding
        value = origin + sign * self.value
        return options.estimate(value, self.error + rounding, bounds, self.method, m.masses)


def find_information(m: Stacked, goal: Goal, origin: np.ndarray | None = None) -> Information:
    """I(X;C) of a flat NumPy batch. A relative tolerance refers to `origin` + I."""
    with serial_blas(m.size * m.dimension > 256), goal.progress:
        if goal.method == "approx":
            return _approximation(m)
        reduced, lost = m, np.zeros(len(m.masses))
        if goal.method != "mc":
            reduced, lost = essential(distinct(m), goal.tol / 50)
            reduced = arranged(reduced)
        problem = Expectation(
            reduced, _surprisal, baseline=reduced.conditional_entropy(), origin=origin, slope=-1
        )
        # Sampling takes at least this long, so bounds that cost less are worth trying first.
        cycles = 3e4 * problem.count * problem.cost if reduced.dimension > 2 else 0.0
        lower, upper = information_interval(reduced, cycles)
        middle, reach = (lower + upper + lost) / 2, (upper - lower + lost) / 2
        allowed = goal.target(middle, origin) / 2 if cycles else 0.0
        if goal.method == "auto" and not goal.draws and (reach <= allowed).all():
            return Information(middle, reach, lower, upper + lost, "bounds")
        (value,), (error,), method, spent = integrate(problem, goal.less(lost.max()))
        if spent > 4 * max(cycles, 1e5):
            lower, upper = information_interval(reduced, spent / 2)
        return Information(value, error + lost, lower, upper + lost, method)


def _measure(m: Stacked, options: Options, is_entropy: bool) -> Estimate:
    host = m.on_host().flat()
    origin = host.conditional_entropy() if is_entropy else np.zeros(len(host.masses))
    return find_information(host, options.goal, origin).estimate(options, m, origin)


def _surprisal(at: Probe) -> np.ndarray:
    return -at.log_law


def _approximation(m: Stacked) -> Information:
    """The mixture paper's clipped closed form. Only the bounds say how far off it can be."""
    from entromix._measures.bounds import bounds

    lower, upper = information_interval(m, math.inf)
    value = bounds(m).approximation - m.conditional_entropy()
    error = np.maximum(value - lower, upper - value)
    return Information(value, error, np.minimum(lower, value), np.maximum(upper, value), "approx")
