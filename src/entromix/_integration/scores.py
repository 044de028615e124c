"""The gradient of an expectation as one more integral, in NumPy: ∫ f ∂p = E f ∂ ln p.

This form holds where the density jumps, and quadrature finds it to a tolerance.
"""

from dataclasses import dataclass, replace

import numpy as np

from entromix._cached import cached_property
from entromix._families import Family, Laplace, LocationScale
from entromix._integration import leaves as tree
from entromix._integration.knots import Unresolvable
from entromix._integration.problem import Expectation, Goal, Probe
from entromix._integration.quadrature import Quadrature
from entromix._integration.sampling import sample
from entromix._kernels import Points
from entromix._mixture.stacked import Stacked
from entromix._parallel import serial_blas

_LEAST_TOLERANCE = 1e-11
_MOST_VALUES = 3e7  # nodes times derivatives in one quadrature
_AFFORDABLE_VALUES = 3e5  # the same for a whole batch in the plane, times the tolerance
_BLOCK_COMPONENTS = 2**11
_MOST_REMOTE = 1e4  # nats


def by_quadrature(problem: Expectation, goal: Goal, pull: float) -> list[np.ndarray]:
    """The gradients in the leaves of a NumPy problem. May raise `Unresolvable`."""
    tolerance = max(goal.tol, goal.rtol * 0.01, _LEAST_TOLERANCE)
    whole, parts, start = _Derivatives.of(problem, pull), [], 0
    step = max(1, _BLOCK_COMPONENTS // problem.law.size)
    while start < problem.count:
        block = whole.entries(slice(start, start + step))
        plan = Quadrature(block, np.full(block.count, tolerance))
        each = plan.nodes * block.width / block.count
        is_dear = plan.is_planar and each * problem.count * tolerance > _AFFORDABLE_VALUES
        if each > _MOST_VALUES or (is_dear and problem.count > 1):
            raise Unresolvable
        if each * block.count > _MOST_VALUES:
            step = max(1, int(_MOST_VALUES / each / 2))
            continue
        with serial_blas():
            parts.append(plan.run(goal).value)
        start += step
    return _gradients(problem, pull, np.hstack(parts))


def by_sampling(problem: Expectation, goal: Goal, pull: float) -> list[np.ndarray]:
    """The same by draws, for components that exist in NumPy only."""
    goal = replace(goal, tol=max(5 * goal.tol, goal.rtol, 2e-3), rtol=0.0)
    with serial_blas():
        return _gradients(problem, pull, sample(_Derivatives.of(problem, pull), goal).value)


class _Derivatives(Expectation):
    """Its law has the components of the problem's, equally weighted so that all are visited."""

    @classmethod
    def of(cls, problem: Expectation, pull: float) -> "_Derivatives":
        law, share = problem.law, np.full(problem.law.masses.shape, 1 / problem.law.size)
        woken = [tree.dormant(m, 0.0) for m in problem.others if _wakes(m, pull)]
        integrand = _Integrand(problem, pull, np.arange(problem.count))
        even = replace(law, masses=share, log_masses=np.log(share))
        return cls(even, integrand, (*problem.mixtures, *woken), tail=problem.tail / 100)

    def entries(self, index: np.ndarray | slice) -> "_Derivatives":
        assert isinstance(self.integrand, _Integrand)
        part = replace(self.integrand, entry=self.integrand.entry[index])
        return replace(super().entries(index), integrand=part)  # type: ignore[return-value]

    @property
    def width(self) -> int:
        """Roughly the number of derivatives."""
        return sum(s.size * (1 + sum(_widths(s))) for m in self.others for s in m.stacks)

    @cached_property
    def cost(self) -> float:
        return super().cost + 40 * self.width


@dataclass(frozen=True)
class _Integrand:
    """Every derivative's integrand, for parameters in units of their component's scale."""

    problem: Expectation
    pull: float
    entry: np.ndarray  # in `problem`, of each mixture in the block

    def __call__(self, at: Probe) -> np.ndarray:
        problem, points = self.problem, at.points
        entry, count = self.entry[points.owner], len(problem.mixtures)
        log_even = np.where(at.log_law > -np.inf, at.log_law, 0.0)
        inner, logs = Probe(points, at.densities[1 : count + 1]), at.log_others[:count]
        is_outside = logs[0] == -np.inf
        inner.log_law, *log_others = (
            np.where(is_outside & (log == -np.inf), log_even + tree.LOG_TINY_WEIGHT, log)
            for log in logs
        )
        inner.log_others = tuple(log_others)
        with np.errstate(invalid="ignore"):
            f = np.reshape(problem.integrand(inner), log_even.shape)
        f = f if problem.baseline is None else f - problem.baseline[entry, None]
        # Far from the law only weights of 0 feel f, and no absolute tolerance could be met there.
        is_remote = logs[0] < log_even + tree.LOG_TINY_WEIGHT
        most = np.where(is_remote, _MOST_REMOTE, np.inf)
        f = np.where(np.isfinite(f), f.clip(-most, most), 0.0)[:, None] * problem.law.size
        by_mass = f * at.densities[0].posteriors(points, log_even)
        weighted = by_mass * problem.law.masses[entry, :, None]
        rows = [by_mass, *_by_parameter(problem.law, entry, points, weighted)]
        force, woken = self.pull * np.exp(logs[0] - log_even)[:, None], count + 1
        for k, m in enumerate(problem.others if self.pull else (), start=1):
            log = np.where(logs[k] > -np.inf, logs[k], 0.0)
            shares = force * at.densities[k + 1].posteriors(points, log)
            rows += [shares, *_by_parameter(m, entry, points, shares)]
            if _wakes(m, self.pull):
                log = np.maximum(log, at.log_others[woken - 1] - tree.MOST_LOG_RATIO)
                rows.append(force * at.densities[woken].posteriors(points, log))
                woken += 1
        return np.concatenate([row.swapaxes(0, 1) for row in rows])


def _by_parameter(
    m: Stacked, entry: np.ndarray, points: Points, weight: np.ndarray
) -> list[np.ndarray]:
    """`weight` (R, K, m) times the scores in each smooth stack's locations and scales."""
    rows, count = [], points.offset.shape[-1]
    for stack, span in m.spans():
        if tree.is_smooth(stack):
            assert isinstance(stack, LocationScale)
            own = stack.map(lambda array: array[entry])
            gap = (points.anchor[:, None] - own.loc)[..., None] + points.offset[:, None]
            u = own.gain() @ gap if own.is_correlated else gap / own.scale[..., None]
            share = weight[:, span, None]
            push = share * (np.sign(u) if isinstance(stack, Laplace) else u)
            if own.is_correlated:
                identity = np.eye(m.dimension)[..., None]
                stretch = push[..., None, :] * u[:, :, None] - share[..., None, :] * identity
            else:
                stretch = push * u - share
            rows += [part.reshape(len(entry), -1, count) for part in (push, stretch)]
    return rows


def _gradients(problem: Expectation, pull: float, values: np.ndarray) -> list[np.ndarray]:
    """The integrals (Q, B), in the order of `_Integrand`, as gradients in the leaves."""
    start = 0

    def cut(*shape: int) -> np.ndarray:
        nonlocal start
        start += (size := int(np.prod(shape)))
        return values[start - size : start].T.reshape(-1, *shape)

    def of_stack(stack: Family) -> Family:
        zeros = stack.map(np.zeros_like)
        if not tree.is_smooth(stack):
            return zeros
        assert isinstance(stack, LocationScale)
        loc, scale, gain = (
            cut(*stack.shape[1:]),
            cut(stack.size, *stack.scale.shape[2:]),
            stack.gain(),
        )
        if stack.is_correlated:
            loc, scale = (gain.mT @ loc[..., None])[..., 0], np.tril(gain.mT @ scale)
        else:
            loc, scale = gain * loc, gain * scale
        scale = scale.sum(axis=1, keepdims=True) if stack.is_shared else scale
        return replace(zeros, loc=loc, scale=scale)  # type: ignore[type-var]

    found = [m.map(np.zeros_like) for m in problem.mixtures]
    for k, m in enumerate(problem.mixtures if pull else (problem.law,)):
        by_weight, stacks = cut(m.size), tuple(map(of_stack, m.stacks))
        if k == 0:
            found[k] = replace(found[k], stacks=stacks, masses=by_weight)
        else:
            at_zero = cut(m.size) if _wakes(m, pull) else found[k].masses
            found[k] = Stacked(stacks, at_zero, by_weight)
    return tree.flatten(found)


def _wakes(m: Stacked, pull: float) -> bool:
    return bool(pull) and bool((m.log_masses == -np.inf).any())


def _widths(stack: Family) -> tuple[int, ...]:
    if not isinstance(stack, LocationScale) or not tree.is_smooth(stack):
        return ()
    return stack.dimension, int(np.prod(stack.scale.shape[2:]))
