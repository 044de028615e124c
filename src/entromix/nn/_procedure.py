"""The smoothing paper's procedure, with the amount of work planned from the error wanted.

With S the activations before their noise, I(X;T) = I(S;T) − I(S;T | X). The first term takes one
pass of each input, and the second many passes of some inputs.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from entromix.nn._margins import difference, of_two_passes, with_joint_margin
from entromix.nn._network import Network
from entromix.nn._settings import MOST_PASSES, Settings
from entromix.nn._strata import Strata
from entromix.nn._taps import Tap
from entromix.smoothed._bracket import Bracket, joined
from entromix.smoothed._pieces import Piece, evaluate

_FIRST_PASSES, _FIRST_INPUTS = 128, 48
_LEAST_GROWTH = 1.5
_SECOND_PASS_ELEMENTS = 2**17
_HOPELESS_BIAS = 10  # standard deviations
_PROXY_ROWS = 2**14
_WAVE_ELEMENTS = 2**24  # activations held at once for the repeated passes
_LEAST_ALPHABET_ROWS = 2**14

# With no tolerance given, the repeated passes may err by this share of the sample's own error.
_SHARE = 1 / 6
_BIAS_SHARE = 1 / 3  # of that; a bias adds to the other errors in full, and not in quadrature
_BIAS_RATE = 0.75  # the bias falls about as passes to this power
# The most passes for one term of a narrow layer, without a tolerance and with one.
_DEFAULT_BUDGET, _BUDGET = 2**18, 2**22


class Findings(NamedTuple):
    """What is known of one layer, in nats."""

    tap: Tap
    marginal: Bracket  # I(S;T)
    label: Bracket | None  # I(Y;T)
    conditional: Bracket | None = None  # I(S;T | X), where noise lies upstream
    passes: int = 0
    repeated: int = 0

    @property
    def input(self) -> Bracket:
        if self.conditional is None:
            return self.marginal
        return difference(self.marginal, self.conditional)


def reach(found: Bracket, value: float) -> float:
    """The distance from `value` to the further end of the interval."""
    lower, upper = found.interval()
    return max(value - lower[0], upper[0] - value)


def budget(tap: Tap, settings: Settings) -> int:
    """The most passes for one term."""
    return int((_BUDGET if settings.has_tolerance else _DEFAULT_BUDGET) / max(1, tap.width / 32))


def alphabet_rows(size: int, tap: Tap, settings: Settings) -> int:
    """How many random picks from an alphabet first stand for it."""
    return max(min(max(_LEAST_ALPHABET_ROWS, 4 * size), budget(tap, settings) // 4), 1024)


class Procedure:
    """If the inputs are an `alphabet`, fresh passes give as many samples of S as are wanted."""

    def __init__(
        self, network: Network, classes: np.ndarray | None, settings: Settings, alphabet: bool
    ) -> None:
        self.network, self.classes, self.settings = network, classes, settings
        self.alphabet, self.goal = alphabet, settings.options.goal
        self.rng = np.random.default_rng([settings.seed, 1])

    def run(self) -> list[Findings]:
        taps, everyone = self.network.taps, np.arange(self.network.size)
        noisy = [tap for tap in taps if tap.is_random]
        with self.goal.progress as progress:
            progress.expect(len(taps) + 2 * len(noisy))
            if self.alphabet:
                found = self.marginals([tap for tap in taps if tap not in noisy], everyone, True)
                found |= self.resampled_marginals(noisy)
            else:
                found = self.marginals(taps, everyone)
                found |= {tap: self.with_second_pass(found[tap]) for tap in noisy}
            progress.advance(len(taps))
            for tap, proxy in zip(noisy, self.proxies(noisy), strict=True):
                found[tap] = self.with_conditional(found[tap], proxy)
                progress.advance(2)
        return [found[tap] for tap in taps]

    def marginals(
        self, taps: list[Tap], rows: np.ndarray, is_exact: bool = False
    ) -> dict[Tap, Findings]:
        """I(S;T) and I(Y;T) from one pass of each row."""
        if not taps:
            return {}
        classes = None if self.classes is None else self.classes[rows]
        samples = self.network.activations(rows, taps)
        found = iter(self.brackets(taps, samples, classes, is_exact))
        return {
            tap: Findings(tap, next(found), None if self.classes is None else next(found))
            for tap in taps
        }

    def brackets(
        self,
        taps: list[Tap],
        samples: list[np.ndarray],
        classes: np.ndarray | None = None,
        is_exact: bool = False,
    ) -> list[Bracket]:
        """I(S;T) for each tap's samples, each followed by I(Y;T) if there are classes."""
        # Half of a tolerance is left for the errors that integration cannot reduce.
        tol = self.goal.tol if is_exact else self.goal.tol / 2 * self.settings.has_tolerance
        pieces = [
            Piece(x, tap.site.sigma, tol, classes, is_exact, self.settings.estimator)
            for tap, x in zip(taps, samples, strict=True)
        ]
        goal = replace(self.goal, rtol=self.goal.rtol / 4)
        return [with_joint_margin(found) for found in evaluate(pieces, goal, self.rng)]

    def with_second_pass(self, found: Findings) -> Findings:
        """Two passes of each input, where the plug-in's bias is worth cutting."""
        tap, first = found.tap, found.marginal
        bias, deviation = first.jackknife.value - first.plugin.value, first.jackknife.deviation
        is_cheap = self.network.size * tap.width <= _SECOND_PASS_ELEMENTS
        if self.settings.passes or not (is_cheap and deviation < bias < _HOPELESS_BIAS * deviation):
            return found
        a, b = (self.network.activations(np.arange(self.network.size), [tap])[0] for _ in "ab")
        parts = self.brackets([tap] * 3, [a, b, np.concatenate([a, b])])
        return found._replace(marginal=of_two_passes(*parts))

    def resampled_marginals(self, taps: list[Tap]) -> dict[Tap, Findings]:
        size, found = self.network.size, dict[Tap, Findings]()
        for tap in taps:
            count, most = alphabet_rows(size, tap, self.settings), budget(tap, self.settings) // 8
            while True:
                found |= self.marginals([tap], self.rng.integers(size, size=count))
                terms = [term for term in found[tap][1:3] if term is not None]
                values = [self.settings.centre(term) for term in terms]
                allowed = [0.7 * self.settings.allowed(value) + 1e-12 for value in values]
                excess = max(np.array(list(map(reach, terms, values))) / allowed)
                if not self.settings.has_tolerance or excess <= 1 or 2 * count > most:
                    break
                count = min(most, int(count * np.clip(1.2 * excess**2, 2, 16)))
        return found

    def proxies(self, taps: list[Tap]) -> list[np.ndarray]:
        """For each tap, a number (n,) that grows with h(T | X = x), from a few passes of all."""
        if not taps:
            return []
        size = self.network.size
        blocks = self.network.repeated(np.arange(size), max(3, min(_PROXY_ROWS // size, 64)), taps)
        spreads = np.hstack([[_spread(x) for x in block] for block in blocks])
        return [np.log1p(s / tap.site.sigma**2) for tap, s in zip(taps, spreads, strict=True)]

    def with_conditional(self, found: Findings, proxy: np.ndarray) -> Findings:
        """Add passes while the bias is too large, and inputs while the random error is."""
        settings, most = self.settings, budget(found.tap, self.settings)
        passes, inputs = settings.passes or _FIRST_PASSES, settings.repeated or _FIRST_INPUTS
        while True:
            target = self.target(found)
            strata = Strata.of(proxy, inputs, self.rng)
            part = self.conditional(found.tap, strata, passes, target)
            found = found._replace(conditional=part, passes=passes, repeated=len(strata.rows))
            target, value = self.target(found), part.jackknife.value[0]
            bias = max(value - part.low.value[0], part.high.value[0] - value)
            excess = (max(bias, 0) / (_BIAS_SHARE * target)) ** (1 / _BIAS_RATE)
            more_passes = 1 if settings.passes else _growth(excess)
            more_passes = min(more_passes, MOST_PASSES / passes)
            # More passes also steady the value of each input, up to a point.
            excess = (part.jackknife.integration[0] / target) ** 2 / min(more_passes, 4)
            more_inputs = 1 if settings.repeated else _growth(excess)
            wanted = more_passes * more_inputs
            growth = min(wanted, most / (passes * inputs))
            if growth < _LEAST_GROWTH:
                return found
            share = math.log(growth) / math.log(wanted)  # below 1 where the budget binds
            passes, inputs = int(passes * more_passes**share), int(inputs * more_inputs**share)

    def target(self, found: Findings) -> float:
        """The error to aim for in the conditional term."""
        if self.settings.has_tolerance:
            return max(self.settings.allowed(self.settings.centre(found.input)) / 2, 1e-6)
        return max(_SHARE * reach(found.marginal, self.settings.centre(found.marginal)), 0.01)

    def conditional(self, tap: Tap, strata: Strata, passes: int, target: float) -> Bracket:
        """I(S;T | X). The sets of passes are evaluated in batches, a wave of them at a time."""
        # Integration errors are independent from set to set, so each may be far above the target.
        tol = target / math.sqrt(strata.weights @ strata.weights / 2)
        if not self.settings.repeated:
            tol /= 3  # cheaper than the further inputs that a rough integration would call for
        step, parts = max(1, _WAVE_ELEMENTS // (passes * tap.width)), []
        for start in range(0, len(strata.rows), step):
            blocks = self.network.repeated(strata.rows[start : start + step], passes, [tap])
            pieces = [Piece(sets, tap.site.sigma, tol) for (sets,) in blocks]
            parts += evaluate(pieces, replace(self.goal, rtol=0.0), self.rng)
        return strata.average(joined(parts), math.inf if self.alphabet else self.network.size)


def _spread(sets: np.ndarray) -> np.ndarray:
    """The total variance (B,) of each set (B, passes, d)."""
    gaps = sets - sets.mean(axis=1, keepdims=True)
    return np.einsum("bpd,bpd->b", gaps, gaps, dtype=float) / (sets.shape[1] - 1)


def _growth(excess: float) -> float:
    return 1.0 if excess <= 1.2 else float(np.clip(1.2 * excess, _LEAST_GROWTH, 32))
