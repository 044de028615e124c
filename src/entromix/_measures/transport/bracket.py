"""What is known of a distance, and how knowledge adds up."""

from collections.abc import Iterable
from typing import NamedTuple


class Bracket(NamedTuple):
    """A distance lies in [lower, upper] for certain, and in [low, high] by a numerical estimate."""

    lower: float
    upper: float
    low: float
    high: float
    method: str

    @classmethod
    def proven(cls, lower: float, upper: float, method: str) -> "Bracket":
        lower = min(max(lower, 0.0), upper)
        return cls(lower, upper, lower, upper, method)

    @property
    def value(self) -> float:
        return (self.low + self.high) / 2

    @property
    def error(self) -> float:
        return (self.high - self.low) / 2

    def widened(self, margin: float) -> "Bracket":
        lower, low = max(self.lower - margin, 0.0), max(self.low - margin, 0.0)
        return Bracket(lower, self.upper + margin, low, self.high + margin, self.method)

    def bounded(self, lower: float, upper: float) -> "Bracket":
        """A proven bracket, with further bounds."""
        return self.proven(max(lower, self.lower), min(upper, self.upper), self.method)

    def narrowed(self, low: float, high: float, method: str) -> "Bracket":
        """With a further estimate. One that contradicts the bounds is not to be trusted."""
        low, high = max(low, self.lower), min(high, self.upper)
        if not 0 <= high - low < self.high - self.low:
            return self
        return self._replace(low=low, high=high, method=method)


ZERO = Bracket.proven(0.0, 0.0, "exact")


def combined(parts: Iterable[tuple[float, Bracket]], order: int) -> Bracket:
    """(Σ weight · distanceᵒʳᵈᵉʳ)^(1/order)."""
    parts = list(parts)
    ends = (
        sum(weight * part[end] ** order for weight, part in parts) ** (1 / order)  # type: ignore[operator]
        for end in range(4)
    )
    methods = {name for _, part in parts for name in part.method.split(" and ")} - {ZERO.method}
    return Bracket(*ends, " and ".join(sorted(methods)) or ZERO.method)  # type: ignore[call-arg]
