"""A permutation test of whether two samples differ by more than chance, after smoothing."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from entromix._arrays import to_numpy
from entromix._checks import as_floats, choice, count, require_positive
from entromix._families import Gaussian
from entromix._kernels import Density, Points, worth_compiling
from entromix._measures.divergences.pair import essential_stack
from entromix._measures.options import Options
from entromix._mixture import parameters
from entromix._mixture.evaluate import sample
from entromix._mixture.simplify import spatial_order
from entromix._mixture.stacked import Stacked
from entromix._parallel import run_tasks, serial_blas
from entromix._progress import Progress
from entromix._random import host_seed

_TILE_ELEMENTS = 2**22
_TIE = 1e-6  # float32 sums of the same terms differ by less
_Z = 2.807  # as for every sampled error: 99.5%, for a margin over the promised 99%
_CEILINGS = {"tv": 1.0, "js": math.log(2)}


@dataclass(frozen=True)
class TwoSampleTest:
    """What `two_sample_test` returns.

    Attributes
    ----------
    statistic, error
        The smoothed distance between the samples, and its integration error at 99%.
    pvalue
        The chance of a distance this large if both samples come from one population.
    measure
        "tv", or "js" in nats.
    null
        The distance after each random relabelling: what sampling noise alone gives.
    note
        A warning, if the test can tell nothing at this `sigma`.
    """

    statistic: float
    error: float
    pvalue: float
    measure: str
    null: np.ndarray = field(repr=False)
    note: str = ""

    def __str__(self) -> str:
        text = (
            f"{self.measure} = {self.statistic:.4g} ± {self.error:.2g}, where chance alone gives "
            f"{np.median(self.null):.4g}; p = {self.pvalue:.3g}"
        )
        return f"{text}\n{self.note}" if self.note else text


class _Pool(NamedTuple):
    """All that a task needs besides its own points."""

    density: Density
    size: int
    labellings: np.ndarray  # packed bits, one row each, with the true one first
    share: float  # of the points that a labelling marks
    measure: str


def two_sample_test(
    a: Any,
    b: Any,
    sigma: Any,
    *,
    measure: str = "tv",
    permutations: int = 999,
    draws: int = 4096,
    rng: Any = None,
    executor: Any = None,
    progress: bool | Progress = False,
) -> TwoSampleTest:
    """Test whether `a` and `b` come from one population, by their distance under Gaussian noise.

    Every labelling of the pooled points is scored at the same draws, which know nothing of the
    labels. So the test holds its level exactly, however few they are.

    Parameters
    ----------
    a, b
        Independent samples, (n, d) and (m, d). A 1-D array is that many points on a line.
    sigma
        The standard deviation of the noise: a number, or one for each coordinate.
    measure
        "tv" or "js".
    permutations
        The number of random relabellings. The least p-value is 1/(permutations + 1).
    draws
        The number of points at which the densities are compared.
    rng, executor, progress
        As for `entropy`.

    Examples
    --------
    >>> a, b = np.random.default_rng(0).normal(size=(2, 200, 3))
    >>> two_sample_test(a, b + 0.5, 1.0, rng=0).pvalue
    0.001
    """
    choice("measure", measure, tuple(_CEILINGS))
    permutations, draws = count("permutations", permutations), count("draws", draws, least=2)
    goal = Options.of(executor=executor, progress=progress).goal
    generator = np.random.default_rng(host_seed(rng, a))
    stack, is_marked = _pooled(a, b, sigma, generator)
    size = stack.size
    masses = np.full((1, size), 1 / size)
    law = Stacked((stack,), masses, np.log(masses))
    shuffled = (generator.permutation(is_marked) for _ in range(permutations))
    labellings = np.array([np.packbits(is_marked), *map(np.packbits, shuffled)])
    x = sample(law, draws, generator)[0]
    step = int(np.clip(_TILE_ELEMENTS // size, 32, 512))
    tasks = [x[start : start + step] for start in range(0, draws, step)]
    totals, squares = np.zeros(permutations + 1), 0.0
    with serial_blas(), goal.progress:
        density = law.density(accuracy=1e-4, compiled=worth_compiling(x.size * size / 10))
        pool = _Pool(density, size, labellings, float(is_marked.mean()), measure)
        goal.progress.expect(len(tasks))
        for total, square in run_tasks(_score, pool, tasks, executor):
            totals, squares = totals + total, squares + square
            goal.progress.advance(1)
    statistic, *rest = (totals / draws).tolist()
    null, ceiling = np.array(rest), _CEILINGS[measure]
    spread = math.sqrt(max(squares / draws - statistic**2, 0) / (draws - 1))
    greatest = ceiling if measure == "tv" else ceiling / (2 * pool.share)
    error = _Z * spread + 3 * greatest / draws + density.rounding / pool.share
    pvalue = (1 + np.count_nonzero(null >= statistic * (1 - _TIE) - _TIE / 100)) / len(totals)
    note = ""
    if null.mean() > 0.995 * ceiling:
        note = "The noise barely joins any points, so all labellings look alike. Raise sigma."
    return TwoSampleTest(min(statistic, ceiling), error, float(pvalue), measure, null, note)


def _pooled(a: Any, b: Any, sigma: Any, rng: np.random.Generator) -> tuple[Gaussian, np.ndarray]:
    """All the points as a stack in spatial order, and flags for those of the smaller sample."""
    a, b, sigma = map(to_numpy, as_floats(a=a, b=b, sigma=sigma))
    a, b = (parameters.centres(name, x, univariate=False) for name, x in (("a", a), ("b", b)))
    if a.ndim != 2 or a.shape[1:] != b.shape[1:]:
        raise ValueError(
            f"a and b must have shapes (n, d) and (m, d), but got {a.shape} and {b.shape}."
        )
    d = a.shape[1]
    if sigma.shape not in ((), (d,)):
        raise ValueError(
            f"sigma must be a number or one for each of {d} coordinates, not {sigma.shape}."
        )
    require_positive("sigma", sigma)
    # The shuffle leaves no trace of the labels in the order of the points.
    order = rng.permutation(len(a) + len(b))
    points = np.concatenate([a, b])[order]
    stack = essential_stack(Gaussian(points[None], np.broadcast_to(sigma, (1, 1, d))))
    nearby = spatial_order(stack) if stack.size > 256 else np.arange(stack.size)
    return stack.take(nearby), (order[nearby] < len(a)) == (len(a) <= len(b))


def _score(pool: _Pool, x: np.ndarray) -> tuple[np.ndarray, float]:
    """Each labelling's sum of the integrand over x, and the true one's sum of squares."""
    points = Points(np.zeros((1, x.shape[1])), x.T[None], np.zeros(1, np.intp))
    with np.errstate(over="ignore"):  # a very distant point has density 0
        posteriors = pool.density.posteriors(points, pool.density.log_total(points))[0]
    # Subnormal numbers would slow the product many times over.
    posteriors = np.where(posteriors > 1e-20, posteriors, 0).astype(np.float32, copy=False)
    posteriors /= posteriors.sum(axis=0, dtype=np.float64).astype(np.float32)
    step, totals = max(1, _TILE_ELEMENTS // max(pool.size, len(x))), []
    for start in range(0, len(pool.labellings), step):
        marks = np.unpackbits(pool.labellings[start : start + step], axis=1, count=pool.size)
        marked = np.clip(marks.astype(np.float32) @ posteriors, 0, 1)
        values = _integrand(pool.measure, marked, pool.share)
        totals.append(values.sum(axis=1, dtype=np.float64))
        if start == 0:
            squares = float(np.sum(values[0].astype(np.float64) ** 2))
    return np.concatenate(totals), squares


def _integrand(measure: str, marked: np.ndarray, share: float) -> np.ndarray:
    """From the part of the pool's density that the marked points give."""
    first, second = marked / share, (1 - marked) / (1 - share)
    if measure == "tv":
        # Each sign of the gap has mean TV. This blend is at most 1, however unequal the samples.
        return np.maximum(share * (first - second), (1 - share) * (second - first))
    middle = (first + second) / 2
    own, other = (x * np.log(np.maximum(x / middle, 1e-30)) for x in (first, second))
    return (own + other) / 2
