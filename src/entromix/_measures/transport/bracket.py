"""What is known of a distance, and how knowledge adds up."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Bracket(NamedTuple):
    """A distance lies in [lower, upper] for certain, and in [low, high] by a numerical estimate."""

    lower: float
    low: float
    value: float
    high: float
    upper: float
    method: str

    @classmethod
    def proven(cls, lower: float, upper: float, method: str) -> "Bracket":
        lower = min(max(lower, 0.0), upper)
        return cls(lower, lower, (lower + upper) / 2, upper, upper, method)

    @classmethod
    def of(cls, numbers: np.ndarray, method: str) -> "Bracket":
        lower, low, value, high, upper = np.maximum(numbers, 0.0).tolist()
        return cls(lower, low, value, high, upper, method)

    @property
    def numbers(self) -> np.ndarray:
        return np.array(self[:5])

    @property
    def error(self) -> float:
        return max(self.high - self.value, self.value - self.low)

    def times(self, factor: float) -> "Bracket":
        return self.of(self.numbers * factor, self.method)

    def widened(self, margin: float) -> "Bracket":
        return self.of(self.numbers + margin * np.array([-1, -1, 0, 1, 1]), self.method)

    def bounded(self, lower: float, upper: float) -> "Bracket":
        """A proven bracket, with further bounds."""
        return self.proven(max(lower, self.lower), min(upper, self.upper), self.method)

    def narrowed(self, low: float, value: float, high: float, method: str) -> "Bracket":
        """With a numerical estimate, unless it contradicts the bounds or adds nothing to them."""
        if not (low <= self.upper and self.lower <= high and high - low < 4 * self.error):
            return self
        numbers = np.array([self.lower, low, value, high, self.upper])
        return self.of(numbers.clip(self.lower, self.upper), method)


ZERO = Bracket.proven(0.0, 0.0, "exact")


def combined(parts: list[tuple[float, Bracket]], order: int) -> Bracket:
    """(Σ weight · distanceᵒʳᵈᵉʳ)^(1/order)."""
    powers = sum((weight * part.numbers**order for weight, part in parts), np.zeros(5))
    return Bracket.of(powers ** (1 / order), joined_methods(part for _, part in parts))


def joined_methods(parts: Iterable[Bracket]) -> str:
    methods = {name for part in parts for name in part.method.split(" and ")} - {ZERO.method}
    return " and ".join(sorted(methods)) or ZERO.method
