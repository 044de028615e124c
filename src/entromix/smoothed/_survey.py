"""Averages scores over the noise, and measures how much they differ from sample to sample.

The second needs independent draws around the same sample, which the general driver does not keep,
so the rounds are planned here.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entromix._integration import Draws, Expectation, Goal, strata
from entromix._integration.draws import row_means
from entromix._integration.problem import WORK_BUDGET
from entromix._integration.sampling import longest_row, make_sampler
from entromix._integration.tally import Tally, tally
from entromix.smoothed._cloud import Cloud
from entromix.smoothed._scores import JACKKNIFE, PLUGIN

_FIRST_DRAWS = 2048
_LEAST_DRAWS = 256
_MOST_GROWTH = 16
_MOST_ROWS = 2**20
_SCORE_CYCLES = 1000  # for the array arithmetic of one point's scores
_MISSED_SAMPLE = 8.0  # nats by which a sample that no draw visits may differ from the others

# With no tolerance given, integration stops at this share of the statistical error, ...
_SHARE = 0.8
_LEAST_TOLERANCE = 0.2  # over n, the order of the statistical error when atoms are equally likely
# ... or after this work, or, if that is more, two draws for each sample up to a limit.
_DEFAULT_CYCLES = 5e8
_DEFAULT_DRAWS = 2**15


class Reading(NamedTuple):
    """A statistic of each set, in nats."""

    value: np.ndarray
    deviation: np.ndarray  # its standard deviation from one sample of n to another
    integration: np.ndarray  # the error of evaluating it, at 99% or more

    def take(self, index: object) -> "Reading":
        return Reading(*(field[index] for field in self))  # type: ignore[call-overload]


def survey(cloud: Cloud, scores: Callable[[Draws], np.ndarray], goal: Goal) -> Reading:
    """The means (Q, B) of `scores`. A goal whose tolerances are both 0 follows the sample."""
    run = _Rounds(cloud, scores, goal)
    active = np.arange(len(cloud.loc))
    if goal.draws:
        # Two independent runs for each sample are the least that can tell it from its noise.
        draws = max(2, -(-goal.draws // run.mirror))
        total, variance = run.play(strata.evenly(run.law, active, draws, run.longest))
        return run.reading(total, variance)
    first = max(_LEAST_DRAWS, _FIRST_DRAWS // math.isqrt(len(active)))
    total, variance = run.round(active, np.full(len(active), first))
    total = Tally(*map(np.array, total))
    while (wanted := run.further_draws(total, variance)).any():
        active = np.flatnonzero(wanted)
        goal.progress.expect(wanted.sum())
        new, variance[:, active] = run.round(active, wanted[active])
        before = Tally(*(field[:, active] for field in total))
        for field, merged in zip(total, before.merge(new), strict=True):
            field[:, active] = merged
    return run.reading(total, variance)


class _Rounds:
    """Draws are counted before mirroring."""

    def __init__(self, cloud: Cloud, scores: Callable[[Draws], np.ndarray], goal: Goal) -> None:
        self.n, self.goal, self.rng = cloud.n, goal, np.random.default_rng(goal.rng)
        self.law, self.mirror = cloud.law(), 1 if goal.method == "mc" else 2
        problem = Expectation(self.law, scores)
        self.is_open = not (goal.tol or goal.rtol)
        kernel_goal = replace(goal, tol=2e-3 if self.is_open else min(goal.tol, 2e-3))
        self.sampler = make_sampler(problem, kernel_goal, 16 * _FIRST_DRAWS)
        self.rounding = self.sampler.densities[0].rounding
        self.longest, self.surprise = longest_row(problem), problem.surprise
        cycles = self.mirror * (problem.cost + _SCORE_CYCLES)
        default = max(_DEFAULT_CYCLES / problem.count / cycles, min(2 * self.n, _DEFAULT_DRAWS))
        self.budget = default if self.is_open else WORK_BUDGET / cycles

    def reading(self, total: Tally, variance: np.ndarray) -> Reading:
        error = total.spread() + total.guard + self.rounding
        return Reading(total.value, np.sqrt(variance / (self.n - 1)), error)

    def further_draws(self, total: Tally, variance: np.ndarray) -> np.ndarray:
        """The size (B,) of each set's next round; 0 once it is done or out of budget."""
        value, deviation, error = self.reading(total, variance)
        correction = value[JACKKNIFE] - value[PLUGIN]
        statistical = np.hypot(deviation[JACKKNIFE], correction / 2)
        if self.is_open:
            target = np.maximum(_SHARE * statistical, _LEAST_TOLERANCE / max(self.n, 1000))
        else:
            target = self.goal.target(value[JACKKNIFE])
        # The guard only widens the interval, so without a tolerance it is worth less work.
        forgiven = total.guard[JACKKNIFE] / 2 * self.is_open
        worst = error[[PLUGIN, JACKKNIFE]].max(axis=0) - forgiven
        spent, covering = total.draws[0], 2 * self.law.size
        # The guard falls with the draws, and the rest of the error with their square root.
        guard = (total.guard[JACKKNIFE] - forgiven) / np.maximum(target, 1e-50)
        half = np.maximum(worst / np.maximum(target, 1e-50) - guard, 0) / 2
        growth = 1.2 * (half + np.sqrt(half**2 + guard)) ** 2 - 1
        # Nets beat that law, by a factor that no early round shows.
        is_hopeless = (spent * growth > 1e3 * self.budget) & (spent > self.budget / 300)
        wanted = spent * np.clip(growth, 1 / 2, _MOST_GROWTH)
        wanted = np.minimum(wanted, _MOST_ROWS * self.longest / 8 / len(spent) + covering)
        wanted = np.minimum(wanted, self.budget - spent)
        # Visiting every sample removes the variance between them, so it is worth a little more.
        wanted = np.where(wanted > covering / 2, np.maximum(wanted, covering), wanted)
        is_done = (worst <= target) | (wanted < spent / 4) | (is_hopeless & (not self.is_open))
        return np.where(is_done, 0, wanted)

    def round(self, active: np.ndarray, draws: np.ndarray) -> tuple[Tally, np.ndarray]:
        law = self.law
        if draws.max() >= 2 * law.size:
            share = law.masses[active]
            return self.play(strata.by_component(law, active, draws, share, self.longest, self.rng))
        picks = strata.by_lot(law, active, max(int(draws.max()), _LEAST_DRAWS) // 2, self.rng)
        rows = strata.Rows(*(np.repeat(field, 2) for field in picks))
        rows = rows._replace(stratum=np.arange(len(rows.entry)) // 2, weight=rows.weight / 2)
        values, controls = row_means(self.sampler, rows, self.goal, self.rng)
        means = ((x[:, ::2] + x[:, 1::2]) / 2 for x in (values, controls))
        picks = picks._replace(length=2 * picks.length)
        total = tally(picks, next(means), next(means), self.mirror, self.surprise)[0]
        # Scaled afterwards, since a large guard would also damp the fit of the controls.
        total = total._replace(guard=total.guard * 2 * self.mirror * _MISSED_SAMPLE / self.surprise)
        return total, _variance_between(rows, values)

    def play(self, rows: strata.Rows) -> tuple[Tally, np.ndarray]:
        values, controls = row_means(self.sampler, rows, self.goal, self.rng)
        total = tally(rows, values, controls, self.mirror, self.surprise)[0]
        return total, _variance_between(rows, values)


def _variance_between(rows: strata.Rows, values: np.ndarray) -> np.ndarray:
    """The variance (Q, A) of the samples' mean scores, where a stratum is one sample.

    The noise of the draws is taken off, and one standard error of doing so is put back.
    """
    starts = np.flatnonzero(np.diff(rows.stratum, prepend=-1))
    runs, weight = np.diff(starts, append=values.shape[1]), np.add.reduceat(rows.weight, starts)
    means = np.add.reduceat(values, starts, axis=1) / runs
    squares = (values - np.repeat(means, runs, axis=1)) ** 2
    noise = np.add.reduceat(squares, starts, axis=1) / (runs * (runs - 1))
    _, firsts, sizes = np.unique(rows.entry[starts], return_index=True, return_counts=True)

    def mean(x: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weight * x, firsts, axis=1)

    gaps = (means - np.repeat(mean(means), sizes, axis=1)) ** 2
    doubt = np.sqrt(mean(weight * noise * (4 * gaps + noise)))
    return np.maximum(mean(gaps - (1 - weight) * noise), 0) + doubt
