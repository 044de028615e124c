"""Self-contained pieces of work for applications. A worker needs no more than NumPy to run them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entromix._integration import Expectation, Goal
from entromix._integration.draws import row_means
from entromix._integration.sampling import make_sampler
from entromix._integration.strata import Rows
from entromix._mixture.evaluate import pick_components
from entromix._parallel import run_tasks, serial_blas
from entromix._progress import Progress
from entromix.smoothed._alphabet import alphabet_information
from entromix.smoothed._bracket import _UNSEEN, Bracket, bracket
from entromix.smoothed._cloud import Cloud
from entromix.smoothed._job import Job
from entromix.smoothed._scores import HELD_OUT, JACKKNIFE, PLUGIN, SampleScores
from entromix.smoothed._survey import Reading

_ROW = 8  # draws around one sample; with their mirror images they fill the kernel's lanes
_LEAST_PICKS = 64
_QUANTILE = 2.6
_COVERED = 2**13  # samples few enough to draw around them all


class Piece(NamedTuple):
    """I(S; S + Z) for each set of `samples` (..., n, d), or I(class; S + Z) for a single set.

    The sets of a batch get no errors of their own: the caller averages them, and sees their spread.
    """

    samples: np.ndarray
    sigma: float
    tol: float  # of the integration; 0 follows the statistical error
    classes: np.ndarray | None = None
    alphabet: bool = False


def evaluate(pieces: list[Piece], goal: Goal, rng: np.random.Generator) -> list[Bracket]:
    """A bracket for each piece, on the goal's executor. Seeds are fixed before any work starts."""
    tasks = list(zip(pieces, rng.integers(2**63, size=len(pieces)).tolist(), strict=True))
    alone = replace(goal, rng=None, executor=None, progress=Progress(False))
    return list(run_tasks(_evaluate, alone, tasks, goal.executor))


def _evaluate(goal: Goal, task: tuple[Piece, int]) -> Bracket:
    piece, seed = task
    goal = replace(goal, tol=piece.tol, rng=seed)
    (cloud,) = Job.of(piece.samples, piece.sigma, None, piece.classes).clouds
    if piece.alphabet:
        return _of_alphabet(cloud, goal)
    if goal.tol and goal.method == "auto" and not goal.draws:
        if piece.samples.ndim > 2:
            with serial_blas():
                return _of_sets(cloud, goal)
        if cloud.n <= _COVERED:  # the least work that visits every sample is often enough
            found = bracket(cloud, replace(goal, draws=4))
            if max(found.plugin.integration[0], found.jackknife.integration[0]) <= goal.tol:
                return found
    return bracket(cloud, goal)


def _row_scores(cloud: Cloud, goal: Goal) -> np.ndarray:
    """Scores (Q, B, picks), from one row of draws around each of enough evenly spaced samples."""
    n, count, law = cloud.n, len(cloud.loc), cloud.law()
    rng, picks = np.random.default_rng(goal.rng), min(n, _LEAST_PICKS)
    sampler = make_sampler(Expectation(law, SampleScores(cloud)), replace(goal, tol=2e-3), n * _ROW)
    while True:
        entry = np.repeat(np.arange(count), picks)
        places = (np.arange(picks) + rng.random((count, 1))).ravel() / picks
        component = pick_components(law, entry, np.minimum(places, 1 - 2**-53))
        rows = Rows(entry, entry, component, np.full(len(entry), _ROW), np.ones(len(entry)) / picks)
        values = row_means(sampler, rows, goal, rng)[0].reshape(-1, count, picks)
        needed = values[JACKKNIFE].var(axis=-1, ddof=1).mean() * (_QUANTILE / goal.tol) ** 2
        needed /= 1 + needed / n  # samples are picked without replacement
        if needed <= picks or picks == n:
            return values
        picks = min(n, int(1.25 * needed))


def _of_sets(cloud: Cloud, goal: Goal) -> Bracket:
    """Many small sets, whose integration errors meet the goal in the mean square."""
    n, count, values = cloud.n, len(cloud.loc), _row_scores(cloud, goal)
    # Each half of the rows chooses the other's blend, so the choice cannot lower the bound.
    even, odd = (values[HELD_OUT, :, half::2].mean(axis=-1) for half in (0, 1))
    sets, ones = np.arange(count), np.ones(count)
    held_out = (even[odd.argmin(axis=0), sets] + odd[even.argmin(axis=0), sets]) / 2
    plugin, jackknife, high = (
        Reading(value, 0 * ones, 0 * ones)
        for value in (*values[[PLUGIN, JACKKNIFE]].mean(axis=-1), held_out)
    )
    return Bracket(
        plugin,
        jackknife,
        low=plugin,
        high=high,
        below=ones * 2 / n,
        above=ones * _UNSEEN * (1 + 2 * np.log(n)) / n,
        freedom=ones * (n - 1),
        ceiling=ones * np.inf,
        limit=ones * np.log(n),
    )


def _of_alphabet(cloud: Cloud, goal: Goal) -> Bracket:
    found, zero = alphabet_information(cloud, goal), np.zeros(1)
    reading = Reading(found.value, zero, found.error)
    return Bracket(
        reading,
        reading,
        low=reading,
        high=reading,
        below=zero,
        above=zero,
        freedom=zero + cloud.n,
        ceiling=found.upper,
        limit=zero + np.log(cloud.n),
    )
