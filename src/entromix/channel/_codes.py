"""Binary linear codes under BPSK."""

import math
import warnings
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from entromix._cached import cached_property
from entromix._checks import count, require
from entromix._estimate import ConvergenceWarning
from entromix._integration import Expectation, Goal, Probe, integrate
from entromix._measures.entropy import Information, find_information
from entromix._random import host_seed
from entromix.channel._alphabet import Alphabet, on_host
from entromix.channel._constellations import binary_digits
from entromix.channel._symbols import between, is_enough

SAMPLED = "sampled words"
_MOST_SYMBOLS = 2**23  # in an enumerated codebook
_LONGEST_REED_MULLER = 12  # the greatest m
_FIRST_WORDS = 4096
_MOST_WORDS = 2**16


class Code:
    """The binary linear code that the rows of `generator` span, sent as ±1 (0 → −1, 1 → +1).

    Attributes
    ----------
    generator
        Independent rows (k, n) that span the code.
    length, rank
        n symbols and k message bits.

    Examples
    --------
    >>> code = Code([[1, 1, 0], [0, 1, 1], [1, 0, 1]])
    >>> code, code.words().shape
    (Code(length=3, rank=2), (4, 3))
    """

    def __init__(self, generator: Any) -> None:
        matrix = np.atleast_2d(on_host("generator", generator))
        if matrix.ndim != 2 or not matrix.size:
            raise ValueError(f"generator must be a k × n matrix, but has shape {matrix.shape}.")
        require("generator", matrix, lambda v: (v == 0) | (v == 1), "0 or 1")
        self.generator = matrix[_independent_rows(matrix)].astype(np.uint8)
        self.rank, self.length = self.generator.shape
        self._distance = 1  # no two words are known to be closer

    def __repr__(self) -> str:
        return f"Code(length={self.length}, rank={self.rank})"

    @property
    def is_enumerable(self) -> bool:
        """Whether all the words together have at most 2²³ symbols."""
        return self.length << self.rank <= _MOST_SYMBOLS

    def words(self) -> np.ndarray:
        """All codewords as ±1, (2^k, n), beginning with the zero word."""
        if not self.is_enumerable:
            raise ValueError(f"{self} has 2^{self.rank} words, too many to list; use sample(n).")
        return self._encode(binary_digits(np.arange(1 << self.rank), self.rank))

    def sample(self, n: int, *, rng: Any = None) -> np.ndarray:
        """n independent, uniformly chosen codewords as ±1, (n, length)."""
        shape = count("n", n), self.rank
        rng = np.random.default_rng(host_seed(rng))
        return self._encode(rng.integers(2, size=shape, dtype=np.uint8))

    def _encode(self, messages: np.ndarray) -> np.ndarray:
        return 2.0 * (messages.astype(np.float64) @ self.generator % 2) - 1


def reed_muller(r: int, m: int) -> Code:
    """RM(r, m): the polynomials of degree at most r, evaluated on {0, 1}^m.

    >>> reed_muller(1, 3), reed_muller(5, 5)
    (Code(length=8, rank=4), Code(length=32, rank=32))
    """
    r, m = count("r", r, least=0), count("m", m, least=0)
    if not r <= m <= _LONGEST_REED_MULLER:
        raise ValueError(f"RM(r, m) needs r <= m <= {_LONGEST_REED_MULLER}, but got RM({r}, {m}).")
    variables = binary_digits(np.arange(1 << m), m).T
    monomials = (list(s) for degree in range(r + 1) for s in combinations(range(m), degree))
    code = Code([variables[chosen].all(axis=0) for chosen in monomials])
    code._distance = 1 << (m - r)
    return code


@dataclass(frozen=True)
class Codebook:
    """A code as a source of symbols. With `sampled`, that many random words stand for it."""

    code: Code
    sampled: int | None = None
    amplitude = 1.0
    is_labelled = False

    @property
    def dimension(self) -> int:
        return self.code.length

    def noiseless_rates(self) -> tuple[float, float]:
        return self.code.rank * math.log(2), 0.0

    def information(self, sigma: float, goal: Goal) -> Information:
        """I(X;Y) in nats for one whole word."""
        known = self._bounds(sigma, goal.tol)
        if self.sampled is None and is_enough(known, goal):
            return known
        if self.sampled is not None or not self.code.is_enumerable:
            return self._from_samples(sigma, goal, known)
        # All words see the same neighbours, so noise around one of them is enough.
        everyone = self._alphabet.received(sigma)
        one = Alphabet(self._alphabet.points[:1], np.ones(1), self._alphabet.bits[:1])
        problem = Expectation(one.received(sigma), _Resolved(self.code.rank), (everyone,))
        (value,), (error,), method, _ = integrate(problem, goal)
        return known._replace(value=value, error=error, method=method)

    @cached_property
    def _alphabet(self) -> Alphabet:
        return Alphabet.of(self.code.words())

    def _bounds(self, sigma: float, tol: float) -> Information:
        """Some k symbols are independent and uniform, and no symbol carries more than those do."""
        k, n = self.code.rank, int(self.code.generator.any(axis=0).sum())
        one = find_information(
            Alphabet.of([-1, 1]).received(sigma), Goal(min(tol / (8 * max(n, 1)), 1e-6))
        )
        upper = np.minimum(n * (one.value + one.error), k * math.log(2))
        # Bhattacharyya: H(X|Y) <= ln Σ exp(−weight/2σ²) over the words.
        doubt = np.logaddexp(0, k * math.log(2) - self.code._distance / (2 * sigma**2))
        lower = np.maximum(k * (one.value - one.error), k * math.log(2) - doubt - 1e-15 * k)
        return between(np.clip(lower, 0, upper), upper)

    def _from_samples(self, sigma: float, goal: Goal, known: Information) -> Information:
        if self.sampled:  # whoever asks for a sample gets that sample's own interval
            limits = between(np.zeros(1), np.full(1, self.noiseless_rates()[0]))
            return self._from_sample(self.sampled, sigma, goal, limits)
        first = self._from_sample(_FIRST_WORDS, sigma, goal, known)
        shortfall = (first.error / goal.target(first.value)).item()
        needed = 2 * _FIRST_WORDS * shortfall**2
        if shortfall <= 1 or needed > min(_MOST_WORDS, _MOST_SYMBOLS / self.code.length):
            return first
        return self._from_sample(int(needed), sigma, goal, known)

    def _from_sample(self, n: int, sigma: float, goal: Goal, known: Information) -> Information:
        """The estimate from random words, with its interval cut down to the proven bounds."""
        from entromix import smoothed

        words = self.code.sample(n, rng=goal.rng)
        with warnings.catch_warnings():  # the caller judges the error that is left
            warnings.simplefilter("ignore", ConvergenceWarning)
            found = smoothed.information(
                words,
                sigma,
                draws=goal.draws,
                rng=goal.rng,
                executor=goal.executor,
                device=goal.device,
                progress=goal.progress,
            )
        ends = known.lower, known.upper
        value, lower, upper = (np.clip([x], *ends) for x in (found.value, found.lower, found.upper))
        return Information(value, np.maximum(value - lower, upper - value), lower, upper, SAMPLED)


@dataclass(frozen=True)
class _Resolved:
    """H(X) − H(X | Y = y)."""

    rank: int

    def __call__(self, at: Probe) -> np.ndarray:
        sums = at.densities[1].sums(at.points)
        return self.rank * math.log(2) - (sums.log_total - sums.mean_score)


def _independent_rows(matrix: np.ndarray) -> list[int]:
    """The rows that are not sums of earlier ones, modulo 2."""
    basis: dict[int, int] = {}  # by leading bit
    kept = []
    for i, packed in enumerate(np.packbits(matrix > 0, axis=1)):
        row = int.from_bytes(packed.tobytes())
        while row.bit_length() in basis:
            row ^= basis[row.bit_length()]
        if row:
            basis[row.bit_length()] = row
            kept.append(i)
    return kept
