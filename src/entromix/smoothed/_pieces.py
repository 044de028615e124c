"""Self-contained pieces of work for applications. A worker needs no more than NumPy to run them."""

from dataclasses import replace
from itertools import chain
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
from entromix.smoothed._bracket import Bracket, both_brackets, bracket, with_allowances
from entromix.smoothed._cloud import Cloud
from entromix.smoothed._job import Job
from entromix.smoothed._scores import HELD_OUT, JACKKNIFE, PLUGIN, SampleScores
from entromix.smoothed._survey import Reading

_ROW = 8  # draws around one sample; with their mirror images they fill the kernel's lanes
_LEAST_PICKS, _LEAST_ROWS = 8, 384  # in each set, and in the whole batch
_HALVES = slice(0, None, 2), slice(1, None, 2)
_ROWS_PER_CONTROL = 20
_RIDGE = 0.1
_BATCH_VOTES = 64  # rows
_QUANTILE = 2.6
_COVERED = 2**13  # samples few enough to draw around them all
_LEAST_DRAWS = 4  # around each sample: two independent ones, and their mirror images
_NEAR_MISS = 1.5  # a factor in the error that twice the draws may well make up
_DRAWS = 2**15  # around all samples together, with no tolerance given
_SHARE = 0.8  # of the statistical error, which integration may then add


class Piece(NamedTuple):
    """I(S; S + Z) for each set of `samples` (..., n, d), then I(class; S + Z) if given classes.

    The sets of a batch get no errors of their own: the caller averages them, and sees their spread.
    """

    samples: np.ndarray
    sigma: float
    tol: float  # of the integration; 0 follows the statistical error
    classes: np.ndarray | None = None  # for a single set
    alphabet: bool = False
    estimator: str = "jackknife"  # whose value must meet `tol`


def evaluate(pieces: list[Piece], goal: Goal, rng: np.random.Generator) -> list[Bracket]:
    """The brackets of all pieces, on the goal's executor. Seeds are fixed before work starts."""
    tasks = list(zip(pieces, rng.integers(2**63, size=len(pieces)).tolist(), strict=True))
    alone = replace(goal, rng=None, executor=None, progress=Progress(False))
    return list(chain.from_iterable(run_tasks(_evaluate, alone, tasks, goal.executor)))


def _evaluate(goal: Goal, task: tuple[Piece, int]) -> list[Bracket]:
    piece, seed = task
    goal, clouds = replace(goal, tol=piece.tol, rng=seed), _clouds(piece)
    if piece.alphabet:
        return [_of_alphabet(cloud, goal) for cloud in clouds]
    if goal.method == "auto" and not goal.draws:
        if piece.samples.ndim > 2:
            with serial_blas():
                return [_of_sets(clouds[0], goal)]
        if clouds[0].n <= _COVERED and (goal.tol or not goal.rtol):
            return _of_few_samples(clouds, goal, piece.estimator)
    return [bracket(cloud, goal) for cloud in clouds]


def _clouds(piece: Piece) -> list[Cloud]:
    """The samples alone, and then with their classes. Both share arrays if no rows merge."""
    (cloud,) = Job.of(piece.samples, piece.sigma, None, piece.classes).clouds
    if piece.classes is None:
        return [cloud]
    if cloud.loc.shape[1] == cloud.n:
        return [replace(cloud, classes=None), cloud]
    return [*_clouds(piece._replace(classes=None)), cloud]


def _of_few_samples(clouds: list[Cloud], goal: Goal, estimator: str) -> list[Bracket]:
    """A few draws around every sample are often enough, and leave little error of integration."""
    covering = replace(goal, draws=max(_LEAST_DRAWS, 0 if goal.tol else _DRAWS // clouds[0].n))
    if len(clouds) == 2 and clouds[0].loc is clouds[1].loc:
        firsts = both_brackets(clouds[1], covering)
    else:
        firsts = [bracket(cloud, covering) for cloud in clouds]

    def excess(found: Bracket) -> float:
        reading = getattr(found, estimator)
        allowed = goal.tol or _SHARE * reading.deviation[0]
        return float(reading.integration[0] / max(allowed, 1e-100))

    def completed(found: Bracket, cloud: Cloud) -> Bracket:
        if goal.tol and 1 < excess(found) < _NEAR_MISS:
            found = bracket(cloud, replace(goal, draws=2 * _LEAST_DRAWS))
        return found if excess(found) <= 1 else bracket(cloud, goal)

    return list(map(completed, firsts, clouds))


def _row_scores(cloud: Cloud, goal: Goal) -> np.ndarray:
    """Scores (Q, B, picks), from one row of draws around each of enough samples."""
    n, count, law = cloud.n, len(cloud.loc), cloud.law()
    rng = np.random.default_rng(goal.rng)
    sampler = make_sampler(Expectation(law, SampleScores(cloud)), replace(goal, tol=2e-3), n * _ROW)
    places = (rng.permutation(n) + rng.random((count, 1))) / n  # each sample once, in any order
    done, picks, rounds = 0, min(n, max(_LEAST_PICKS, _LEAST_ROWS // count)), []
    while True:
        entry = np.repeat(np.arange(count), picks - done)
        component = pick_components(law, entry, places[:, done:picks].clip(0, 1 - 2**-53).ravel())
        rows = Rows(entry, entry, component, np.full(len(entry), _ROW), np.ones(len(entry)) / picks)
        rounds.append([x.reshape(len(x), count, -1) for x in row_means(sampler, rows, goal, rng)])
        values = _controlled(*(np.dstack(parts) for parts in zip(*rounds, strict=True)))
        needed = values[JACKKNIFE].var(axis=-1, ddof=1).mean() * (_QUANTILE / goal.tol) ** 2
        needed /= 1 + needed / n  # samples are picked without replacement
        if needed <= picks or picks == n:
            return values
        done, picks = picks, min(n, int(1.2 * needed) + 1)


def _controlled(values: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """`values` (Q, B, picks) less what `controls` (C, B, picks), whose mean is 0, explain.

    The sets share their slopes. Each half of the rows fits the other's, which adds no bias.
    """
    if values[0].size < _ROWS_PER_CONTROL * len(controls) or values.shape[-1] < 4:
        return values
    result = values.copy()
    for fitted, used in _HALVES, _HALVES[::-1]:
        x = controls[..., fitted] - controls[..., fitted].mean(axis=-1, keepdims=True)
        x, y = x.reshape(len(x), -1), values[..., fitted].reshape(len(values), -1)
        # The ridge keeps a control that barely varies from being amplified.
        slopes = np.linalg.solve(x @ x.T + _RIDGE * np.eye(len(x)), x @ y.T)
        result[..., used] -= np.tensordot(slopes.T, controls[..., used], 1)
    return result


def _held_out(blends: np.ndarray) -> np.ndarray:
    """The mean (B,) of a good one of `blends` (W, B, picks) for each set.

    Each half of the rows chooses the other's blend, so the choice cannot lower the bound. A few
    rows choose badly, so the whole batch has a say.
    """
    halves = [blends[..., half] for half in _HALVES]
    total = np.zeros(blends.shape[1])
    for choosing, scored in halves, halves[::-1]:
        votes = choosing.sum(axis=-1) + _BATCH_VOTES * choosing.mean(axis=(1, 2))[:, None]
        total += scored[votes.argmin(axis=0), np.arange(len(total))].sum(axis=-1)
    return total / blends.shape[-1]


def _of_sets(cloud: Cloud, goal: Goal) -> Bracket:
    """Many small sets, whose integration errors meet the goal in the mean square."""
    n, ones, values = cloud.n, np.ones(len(cloud.loc)), _row_scores(cloud, goal)
    held_out = _held_out(values[HELD_OUT])
    plugin, jackknife, high = (
        Reading(value, 0 * ones, 0 * ones)
        for value in (*values[[PLUGIN, JACKKNIFE]].mean(axis=-1), held_out)
    )
    return with_allowances(n, plugin, jackknife, high)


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
