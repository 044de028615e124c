"""The entropy of a mixture, and the information that X carries about its component."""

import math
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from entromix import _pairs
from entromix._arrays import Array, detach, is_foreign, namespace, to_numpy
from entromix._autodiff import tangent
from entromix._estimate import Estimate
from entromix._integration import Expectation, Goal, Probe, integrate
from entromix._integration.gradients import differentiate, integrate_on_device
from entromix._integration.leaves import flatten
from entromix._measures import pairwise, tensors
from entromix._measures.bounds import Bounds, information_interval
from entromix._measures.options import Keywords, Options, rounding_unit
from entromix._mixture import as_mixture
from entromix._mixture.simplify import arranged, distinct, essential
from entromix._mixture.stacked import Stacked
from entromix._parallel import serial_blas
from entromix._units import Unit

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
        Make this many draws from each component, in place of working to a tolerance. PyTorch and
        JAX arrays then stay on their device, and the call suits `jax.jit`.
    method
        "auto" picks among exact sums, "quadrature" and variance-reduced "sampling". The papers'
        methods are "mc", plain Monte Carlo, and "approx", a closed form that can be 1 nat off.
    base
        The base of the logarithm: 2 gives bits. The default gives nats.
    rng
        A seed, a NumPy or PyTorch generator, or a JAX key. One seed gives one result on any number
        of threads. Without one, PyTorch tensors follow `torch.manual_seed`.
    executor
        A `concurrent.futures` executor or a Dask `Client` to run on, in place of local threads.
    device
        A PyTorch device, such as "cuda", to sample on. CUDA tensors use their own by default.
    progress
        Show a bar on standard error.

    Returns
    -------
    Estimate
        Of arrays, for a batch. With PyTorch or JAX parameters, its `value` has a gradient.

    Examples
    --------
    >>> import entromix as em
    >>> h = em.entropy(em.Mixture.gaussian([-1, 1], std=1), tol=1e-9)
    >>> round(h.value, 8), h.unit, h.converged
    (1.75576935, 'nat', True)
    """
    return Decomposition(m, Options.of(**keywords), for_entropy=True).entropy()


def information(m: Any, **keywords: Unpack[Keywords]) -> Estimate:
    """I(X; C) = h(X) − h(X|C), where C is the component. The keywords are those of `entropy`.

    Examples
    --------
    >>> import entromix as em
    >>> print(f"{em.information(em.smooth([-1, 1], 1.0), base=2):.4f}")
    0.4859
    """
    return Decomposition(m, Options.of(**keywords)).information()


def entropy_and_information(m: Stacked, **keywords: Unpack[Keywords]) -> tuple[Estimate, Estimate]:
    """Both from one integral. A relative tolerance refers to the information."""
    parts = Decomposition(m, Options.of(**keywords))
    return parts.entropy(), parts.information()


class Information(NamedTuple):
    """I(X;C) in nats for a flat batch, from which the other entropies follow."""

    value: Array
    error: Array
    lower: Array
    upper: Array
    method: str


class Decomposition:
    """h(X) = h(X|C) + I(X;C) and H(C) = H(C|X) + I(X;C), all from one integral.

    A relative tolerance refers to the information, or with `for_entropy` to the entropy.
    """

    def __init__(self, model: Any, options: Options, *, for_entropy: bool = False) -> None:
        if not isinstance(model, Stacked):
            model = as_mixture(model, "m", read_values=not options.goal.draws)
        self.m, self.options = model, options.following(model.masses)
        self._live, goal = model.flat(), self.options.goal
        self._tangent: Array | None = None
        if is_foreign(model.masses) and goal.method == "approx":
            self._held = self._live.map(detach)
            self._found = _approximation(self._live)
            self._tangent = tangent(self._found.value)
        elif tensors.stays_on_device(goal, self._live):
            self._held = self._live.map(detach)
            self._found, self._tangent = _on_device(self._live, self._held, goal)
        else:
            self._held, self._tangent = self._live.on_host(), _gradient(self._live, goal)
            if is_foreign(model.masses):
                size = rounding_unit(model.masses) * np.abs(self._held.conditional_entropy())
                self.options = self.options.reserving(float(np.max(self._single_rounding() + size)))
                goal = self.options.goal
            origin = self._held.conditional_entropy() if for_entropy else None
            self._found = find_information(self._held, goal, origin)
            if goal.rtol and not for_entropy:  # one integral meets its goal or misses it for all
                allowed: Any = goal.target(self._found.value)
                self.options = replace(self.options, goal=replace(goal, tol=allowed))

    def entropy(self) -> Estimate:
        return self._estimate(Stacked.conditional_entropy, 1)

    def information(self) -> Estimate:
        return self._estimate(None, 1)

    def conditional(self) -> Estimate:
        return self._estimate(Stacked.conditional_entropy, 0)

    def ambiguity(self) -> Estimate:
        return self._estimate(Stacked.label_entropy, -1)

    def _estimate(self, closed_form: Any, sign: int) -> Estimate:
        """The `Estimate` of closed_form(m) + sign · I."""
        value, error, *ends = (detach(x) * sign for x in self._found[:4])
        origin = rounding = 0.0
        if closed_form:
            origin = closed_form(self._held)
            rounding = 4 * _EPS * (abs(origin) + self.m.dimension)
        moves = None if self._tangent is None else sign * self._tangent
        if is_foreign(self.m.masses):
            rounding = rounding + self._single_rounding()
            if moves is not None and closed_form:
                own = tangent(closed_form(self._live))
                moves = own + moves if sign else own
        lower, upper = ends[:: sign or 1]
        lower, upper = origin + lower - rounding, origin + upper + rounding
        if closed_form is not Stacked.conditional_entropy:
            lower = lower.clip(0.0, None)
        method = self._found.method if sign else "exact"
        return self.options.estimate(
            origin + value,
            abs(error) + rounding,
            (lower, upper),
            method,
            self.m.masses,
            tangent=moves,
        )

    def _single_rounding(self) -> Array:
        """What float32 has lost on the way, above all in factorising covariances."""
        held, unit = self._held, rounding_unit(self.m.masses)
        is_factorised = any(getattr(stack, "is_correlated", False) for stack in held.stacks)
        if not unit or not (is_factorised or is_foreign(held.masses)):
            return unit
        loss = pairwise.rounding(held, held.conditional_entropy())
        return loss if is_foreign(held.masses) else loss * unit / _EPS / 16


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
        if spent > 4 * max(cycles, _pairs.SETUP_CYCLES):
            lower, upper = information_interval(reduced, spent / 2)
        return Information(value, error + lost, lower, upper + lost, method)


def _surprisal(at: Probe) -> Array:
    return -at.log_law


def _gradient(m: Stacked, goal: Goal) -> Array | None:
    """Zeros with the gradient of I(X;C), if one is tracked."""
    if not tensors.tracks_gradients(m):
        return None
    known = tangent(m.conditional_entropy())
    if m.size == 1:  # no information, whatever the parameters
        return (
            sum(0 * leaf.reshape((len(known), -1))[:, 0] for leaf in flatten([m])[2:]) + 0 * known
        )
    baseline = to_numpy(m.conditional_entropy())
    return differentiate(Expectation(m, _surprisal, baseline=baseline, slope=-1), goal) - known


def _on_device(m: Stacked, held: Stacked, goal: Goal) -> tuple[Information, Array | None]:
    label = held.label_entropy()
    nothing = namespace(label).zeros_like(label)
    if m.size == 1:
        return Information(nothing, nothing, nothing, nothing, "exact"), _gradient(m, goal)
    # With the slope taken out, the label's entropy given x is left, which is at most ln K.
    problem = Expectation(m, _surprisal, slope=-1, surprise=math.log(m.size))
    value, error, moves = integrate_on_device(problem, goal)
    known = m.conditional_entropy()
    found = Information(value - detach(known), error, nothing, label, tensors.method_name(goal))
    return found, moves - tangent(known)


def _approximation(m: Stacked) -> Information:
    """The mixture paper's clipped closed form. Only the bounds say how far off it can be."""
    closed, xp = Bounds(m, Unit.of(None), alpha=0.5), namespace(m.masses)
    value = closed.approximation - closed.conditional
    if is_foreign(value):
        lower, upper = (end - closed.conditional for end in (closed.lower, closed.upper))
    else:
        lower, upper = information_interval(m, math.inf)
    error = xp.maximum(value - lower, upper - value)
    return Information(value, error, xp.minimum(lower, value), xp.maximum(upper, value), "approx")
