"""Sampling in rounds, each planned from the ones before, until the error meets the goal."""

import numpy as np

from entromix._integration import nets, strata
from entromix._integration.controls import Known
from entromix._integration.device import moved
from entromix._integration.draws import Sampler, row_means
from entromix._integration.problem import (
    LEAST_TOLERANCE,
    WORK_BUDGET,
    Expectation,
    Goal,
    Integral,
)
from entromix._integration.tally import Tally, tally
from entromix._parallel import TASK_CYCLES

_LEAST_DRAWS = 512
_MOST_GROWTH = 16
_MOST_ROWS = 2**21
_GIVE_UP_AFTER = 3e8  # cycles spent on a goal that lies beyond the budget


def make_sampler(problem: Expectation, goal: Goal, draws: float) -> Sampler:
    """A sampler whose rounding suits the goal, for about this many draws from each mixture."""
    tolerance = 1e-3 if goal.draws else max(goal.tol, goal.rtol * 1e-3, LEAST_TOLERANCE)
    if goal.device is None:
        densities = problem.densities(tolerance, 2 * draws * problem.count)
    else:
        densities = tuple(moved(host, goal.device) for host in problem.densities(tolerance, 0))
    known, plain = Known.of(problem.law), goal.method == "mc"
    return Sampler(problem, densities, known, plain, tolerance > 2e-5, goal.device)


def longest_row(problem: Expectation) -> int:
    """The longest net whose draws fit in memory, and take well under a second."""
    affordable = 1 << max(0, int(np.log2(4 * TASK_CYCLES / problem.cost)))
    return min(affordable, nets.largest_net(problem.law.dimension + 2))


def sample(problem: Expectation, goal: Goal) -> Integral:
    run = _Run(problem, goal)
    everyone = np.arange(problem.count)
    if goal.draws:
        rows = strata.evenly(problem.law, everyone, -(-goal.draws // run.mirror), run.longest)
        total = run.play(rows)
    else:
        total = run.until_done(everyone)
    method = "monte carlo" if run.sampler.plain else "sampling"
    cycles = run.mirror * total.draws[0].sum() * problem.cost
    return Integral(total.value, run.error(total), method, cycles)


class _Run:
    """Draws are counted before mirroring."""

    def __init__(self, problem: Expectation, goal: Goal) -> None:
        self.problem, self.goal, self.rng = problem, goal, np.random.default_rng(goal.rng)
        self.mirror = 1 if goal.method == "mc" else 2
        self.longest = longest_row(problem)
        # Enough, if it is cheap, for the guard against rare events to use half the tolerance.
        guarded = 3 * problem.surprise / max(goal.tol, goal.rtol)
        self.first = max(_LEAST_DRAWS, min(guarded, TASK_CYCLES / problem.cost))
        expected = goal.draws * problem.law.size / 2 if goal.draws else 16 * guarded
        self.sampler = make_sampler(problem, goal, expected)
        self.rounding = sum(density.rounding for density in self.sampler.densities)
        self.share = np.array(problem.law.masses)

    def error(self, total: Tally) -> np.ndarray:
        return total.spread() + total.guard + self.rounding

    def until_done(self, active: np.ndarray) -> Tally:
        draws = np.full(len(active), self.first)
        total = last = self.play(self.plan(active, draws))
        total = Tally(*map(np.array, total))
        rate = np.ones_like(total.value)
        while True:
            wanted = self.further_draws(active, total.of(active), rate)
            if not (going := wanted > 0).any():
                return total
            active, wanted, last = active[going], wanted[going], last.of(going)
            self.goal.progress.expect(wanted.sum())
            before = total.of(active)
            new = self.play(self.plan(active, np.minimum(wanted, self.most_draws(before))))
            for field, merged in zip(total, before.merge(new), strict=True):
                field[:, active] = merged
            rate, last = _observed_rate(last, new, 4 * self.problem.law.size), new

    def most_draws(self, before: Tally) -> np.ndarray:
        """Rounds grow in steps, since a forecast from a small round is rough."""
        spent, stratified = before.draws[0], 2 * self.problem.law.size
        most = _MOST_GROWTH * spent
        # Covering every component removes the variance between them, so stop there first.
        most = np.where(
            spent < stratified, np.minimum(4 * most, max(stratified, 4 * self.first)), most
        )
        return np.minimum(most, max(stratified, _MOST_ROWS * self.longest / len(spent)))

    def further_draws(self, active: np.ndarray, total: Tally, rate: np.ndarray) -> np.ndarray:
        """The draws that each mixture still needs; 0 once it is done or hopeless."""
        origin = None if self.problem.origin is None else self.problem.origin[active]
        room = np.maximum(self.goal.target(total.value, origin) - self.rounding, 1e-100)
        spread, guard = total.spread(), total.guard
        # Solve spread/√f + guard/f = room for the factor f in draws.
        factor = ((spread + np.sqrt(spread**2 + 4 * guard * room)) / (2 * room)) ** 2
        growth = np.maximum(np.maximum(1.08 * factor - 1, 0) ** (1 / rate), 1.5 * guard / room - 1)
        spent = total.draws[0]
        wanted = np.maximum(spent * np.maximum(growth.max(axis=0), 1 / 8), _LEAST_DRAWS)
        cycles = self.mirror * self.problem.cost
        is_hopeless = (spent + wanted) * cycles > WORK_BUDGET
        has_tried = spent * cycles > _GIVE_UP_AFTER / self.problem.count
        return np.where((factor <= 1).all(axis=0) | (is_hopeless & has_tried), 0, wanted)

    def plan(self, active: np.ndarray, draws: np.ndarray) -> strata.Rows:
        law = self.problem.law
        if draws.max() < 2 * law.size:
            return strata.by_lot(law, active, int(draws.max()), self.rng)
        return strata.by_component(law, active, draws, self.share[active], self.longest, self.rng)

    def play(self, rows: strata.Rows) -> Tally:
        values, controls = row_means(self.sampler, rows, self.goal, self.rng)
        if not np.isfinite(values).all():
            raise FloatingPointError("The integrand is not finite at a point that was drawn.")
        result, parts = tally(rows, values, controls, self.mirror, self.problem.surprise)
        if self.problem.law.size <= 256 and not self.sampler.plain:
            self.follow_variance(rows, parts.sum(axis=0))
        return result

    def follow_variance(self, rows: strata.Rows, parts: np.ndarray) -> None:
        """Share later draws partly by weight, and mostly by each component's deviation (Neyman)."""
        masses, cell = self.problem.law.masses, rows.entry * self.problem.law.size + rows.component
        variance, draws = (np.bincount(cell, x, masses.size) for x in (parts, rows.length))
        deviation = np.sqrt(variance * draws).reshape(masses.shape) + 1e-100 * masses
        self.share = 0.3 * masses + 0.7 * deviation / deviation.sum(axis=1, keepdims=True)


def _observed_rate(earlier: Tally, later: Tally, least: int) -> np.ndarray:
    """A cautious exponent for variance ∝ draws^−rate: 1 for plain sampling, more for nets."""
    is_telling = (later.draws > 3 * earlier.draws) & (earlier.draws >= least) & (later.variance > 0)
    fall = np.where(is_telling, earlier.variance, 1) / np.where(is_telling, later.variance, 1)
    rate = np.log(np.maximum(fall, 1)) / np.log(np.maximum(later.draws / earlier.draws, 3))
    return 1 + 0.6 * np.clip(rate - 1, 0, 1.5)
