"""The mutual information and the bit-metric rate of an alphabet at one noise level, in nats."""

from dataclasses import dataclass, replace

import numpy as np

from entromix._integration import Draws, Goal, Labelled, Probe, bit_shares, integrate
from entromix._measures.bounds import information_interval
from entromix._measures.entropy import Information, find_information
from entromix._mixture.simplify import essential, spatial_order
from entromix.channel._alphabet import Alphabet, entropy_of

_FAR_APART = 1e3  # standard deviations; points spread this far may well be told apart for sure
_WORTH_ARRANGING = 256
_WORTH_COMPILING = 2048  # points
_LEAST = 1e-20  # stands for a probability of 0


def symbol_rates(alphabet: Alphabet, sigma: float, goal: Goal) -> tuple[Information, Information]:
    """MI and GMI, each the sum over the alphabet's independent parts."""
    times = [n for _, n in alphabet.factors]
    share = replace(goal, tol=goal.tol / sum(times))
    found = [_rates(part, sigma, share) for part, _ in alphabet.factors]
    mi, gmi = (_total(column, times) for column in zip(*found, strict=True))
    return mi, gmi


def between(lower: np.ndarray, upper: np.ndarray) -> Information:
    """What bounds alone say."""
    return Information((lower + upper) / 2, (upper - lower) / 2, lower, upper, "bounds")


def is_enough(known: Information, goal: Goal) -> bool:
    """Whether `goal` lets bounds stand in for an integral."""
    is_tight = bool(known.error <= goal.target(known.value) / 2)
    return goal.method == "approx" or (goal.method == "auto" and not goal.draws and is_tight)


def joined_methods(parts: tuple[Information, ...]) -> str:
    return " and ".join(sorted({name for part in parts for name in part.method.split(" and ")}))


def _total(parts: tuple[Information, ...], times: list[int]) -> Information:
    value, error, lower, upper = np.tensordot(times, [part[:4] for part in parts], 1)
    return Information(value, error, lower, upper, joined_methods(parts))


def _rates(alphabet: Alphabet, sigma: float, goal: Goal) -> tuple[Information, Information]:
    law = alphabet.received(sigma)
    if not alphabet.is_labelled:
        mi, zero = find_information(law, goal), np.zeros(1)
        return mi, Information(zero, zero, zero, zero, mi.method)
    bits, lost = alphabet.bits.T, np.zeros(1)
    if law.dimension > 2 and goal.method != "mc":
        # Dropped directions cost each bit at most what they cost the symbol.
        law, lost = essential(law, goal.tol / 50 / len(bits))
        if law.size >= _WORTH_ARRANGING:
            order = spatial_order(law.stacks[0])
            stack, bits = law.stacks[0].take(order), bits[:, order]
            law = type(law)((stack,), law.masses[:, order], law.log_masses[:, order])
    symbols, words = entropy_of(alphabet.masses), alphabet.word_entropy
    integrand = _Densities(bits, symbols, words, float(law.conditional_entropy()[0]))
    problem = Labelled(law, integrand, surprise=1.0 + len(bits) / 2, bits=bits)
    is_spread = np.abs(alphabet.points).max() > _FAR_APART * sigma
    cycles = 3e4 * problem.cost if law.dimension > 2 or is_spread else 0.0
    lower, upper = information_interval(law, cycles)
    # Given Y, no bit is in more doubt than it was before, or than the symbol is.
    ones = np.clip(bits @ law.masses[0], 0, 1)
    doubt = np.minimum(_bit_entropies(ones), symbols - lower).sum()
    top = np.minimum(upper + lost, words)
    known = between(lower, upper + lost), between(np.minimum(words - doubt, top), top)
    if all(is_enough(part, goal) for part in known):
        return known
    lost = lost * [[1], [len(bits)]]
    values, errors, method, _ = integrate(problem, goal.less(lost.max()))
    mi, gmi = (
        bounds._replace(value=value, error=error, method=method)
        for bounds, value, error in zip(known, values, errors + lost, strict=True)
    )
    return mi, gmi


@dataclass(frozen=True)
class _Densities:
    """The integrands of MI = H(X) − H(X|Y) and GMI = H(B) − Σ H(B_i|Y)."""

    bits: np.ndarray  # (m, K)
    symbols: float  # H(X)
    words: float  # H(B)
    noise: float  # h(Y|X)

    def __call__(self, at: Probe) -> np.ndarray:
        if isinstance(at, Draws):  # the posterior's entropy varies far less than ln p(y)
            mi = self.symbols - (at.whole.log_total - at.whole.mean_score)
        else:
            mi = -self.noise - at.log_law
        return np.stack([mi, self.words - _total_doubt(bit_shares(at, self.bits))])


def _total_doubt(ones: np.ndarray) -> np.ndarray:
    """The binary entropies of `ones` (m, ...), summed over the bits."""
    if ones[0].size < _WORTH_COMPILING:
        return _bit_entropies(ones).sum(axis=0)
    from entromix.channel._compiled import sum_bit_entropies

    total = np.empty(ones.shape[1:], ones.dtype)
    sum_bit_entropies(np.ascontiguousarray(ones).reshape(len(ones), -1), _LEAST, total.ravel())
    return total


def _bit_entropies(ones: np.ndarray) -> np.ndarray:
    """−q ln q − (1 − q) ln(1 − q), for q that rounding may have put just outside [0, 1]."""
    q, r = np.maximum(ones, _LEAST), np.maximum(1 - ones, _LEAST)
    return -q * np.log(q) - r * np.log(r)
