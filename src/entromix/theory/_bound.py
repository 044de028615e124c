"""The result type, and the choice among the formulas that bound one quantity."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from entromix.theory._logs import exp

Status = Literal["published", "derived"]
Details = dict[str, str | float]

# No data set is larger than this, and counts up to it are recovered exactly from their logarithm.
MAX_PRACTICAL_SAMPLES = 10**12


@dataclass(frozen=True)
class Bound:
    """A proven bound, held as its logarithm so that any magnitude fits.

    Attributes
    ----------
    log : float
        Natural logarithm of the bound: finite, or −∞ for a bound of 0.
    name : str
        The formula used, as ``method=`` spells it.
    status : {"published", "derived"}
        "published" if every constant in it is as printed in the smoothing paper.
    vacuous : bool
        Whether it says no more than is known without any samples.
    side : {"upper", "lower"}
        The side from which it bounds the quantity.
    details : dict
        Choices made on the way, such as the bound on I₂ that was used, or k* and ε.

    Examples
    --------
    >>> bound = Bound(1000.0, "sharp", "derived", vacuous=True)
    >>> float(bound), bound.text
    (inf, '1.97e+434')
    """

    log: float
    name: str
    status: Status
    vacuous: bool
    side: Literal["upper", "lower"] = "upper"
    details: Details = field(default_factory=dict, hash=False)

    @property
    def value(self) -> float:
        """The bound as a float: ∞ above the range of floats, and 0 below it."""
        return exp(self.log)

    @property
    def log10(self) -> float:
        """Decimal logarithm of the bound."""
        return self.log / math.log(10)

    @property
    def text(self) -> str:
        """The bound to four digits, whatever its magnitude."""
        if abs(self.log10) < 300 or math.isinf(self.log):
            return f"{self.value:.4g}"
        if abs(self.log10) > 1e9:  # The logarithm no longer holds the leading digits.
            return f"10^({self.log10:.4g})"
        exponent, fraction = divmod(self.log10, 1)
        digits, carry = f"{10**fraction:.3e}".split("e")
        return f"{float(digits):g}e{int(exponent) + int(carry):+d}"

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        relation = "at most" if self.side == "upper" else "at least"
        remark = ", vacuous" if self.vacuous else ""
        return f"{relation} {self.text} ({self.name}, {self.status}{remark})"


class SampleSize(Bound):
    """A `Bound` on the number of samples needed: an upper one suffices, a lower one is necessary.

    It can be passed as ``n`` to any bound, however large it is, and ``int()`` works below 1e308.
    A sufficient size is vacuous above 10¹², and a necessary one when it is 1.

    Examples
    --------
    >>> int(SampleSize(math.log(1000), "sharp", "derived", vacuous=False))
    1000
    """

    @property
    def value(self) -> float:
        """The size as a whole float, or ∞ above the range of floats."""
        return round(super().value, 0)

    @property
    def text(self) -> str:
        """The size in full up to 10¹², and to four digits beyond."""
        return f"{self.value:,.0f}" if self.value <= MAX_PRACTICAL_SAMPLES else super().text

    def __int__(self) -> int:
        if math.isinf(self.value):
            raise OverflowError(f"{self.text} samples is too many for int(); use .log10 or .text.")
        return int(self.value)


class Formula(NamedTuple):
    """One upper bound on a quantity. Its `log` is ∞ where what it `needs` is not known."""

    name: str
    status: Status
    log: float
    needs: str = ""
    details: Details | None = None


def check_method(method: str | None, names: list[str]) -> None:
    """Refuse a `method` that is not among `names`."""
    if method is not None and method not in names:
        raise ValueError(f"method must be one of {names}, or None for the best; got {method!r}.")


def least(formulas: list[Formula], method: str | None, trivial: float = math.inf) -> Bound:
    """Return the named formula, or the least that applies; it is vacuous from `trivial` up."""
    check_method(method, [formula.name for formula in formulas])
    wanted = [formula for formula in formulas if method in (None, formula.name)]
    usable = [formula for formula in wanted if formula.log < math.inf]
    if not usable:
        reasons = "; ".join(f"{formula.name!r} needs {formula.needs}" for formula in wanted)
        raise ValueError(f"law does not meet the conditions at this sigma: {reasons}.")
    best = min(usable, key=lambda formula: formula.log)
    vacuous = best.log > -math.inf and exp(best.log) >= trivial
    return Bound(best.log, best.name, best.status, vacuous, details=best.details or {})
