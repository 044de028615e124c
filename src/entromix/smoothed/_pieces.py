"""Self-contained pieces of work for applications. A worker needs no more than NumPy to run them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entromix._integration import Goal
from entromix._parallel import run_tasks
from entromix._progress import Progress
from entromix.smoothed._alphabet import alphabet_information
from entromix.smoothed._bracket import Bracket, bracket
from entromix.smoothed._job import Job
from entromix.smoothed._survey import Reading


class Piece(NamedTuple):
    """I(S; S + Z) for each set of `samples` (..., n, d), or I(class; S + Z) for a single set."""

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
    if not piece.alphabet:
        return bracket(cloud, goal)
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
