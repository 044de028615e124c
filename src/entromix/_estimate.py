"""The one result type."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from entromix._arrays import Array, detach, is_readable, to_numpy


class ConvergenceWarning(UserWarning):
    """A result missed the accuracy asked for. Its `error` says what it did reach."""


@dataclass(frozen=True, repr=False)
class Estimate:
    """A number with its error and bounds. For a batch, each numeric field is an array.

    Attributes
    ----------
    value, error
        The truth is within `error` of `value` in at least 99% of runs.
    lower, upper
        Proven bounds for a given mixture; a 99% confidence interval for a population.
    unit
        "nat" or "bit", or "" where there is none.
    method
        How the value was reached.
    converged
        Whether `error` meets the tolerance.
    note
        Anything else that you should know, such as why a value is infinite.

    Examples
    --------
    >>> Estimate(1.755769, 0.00042, 1.6454, 1.7655, "nat", "sampling", True)
    1.75577 ± 0.00042 nat in [1.64540, 1.76550] (sampling)
    """

    value: Array
    error: Array
    lower: Array
    upper: Array
    unit: str
    method: str
    converged: Array
    note: str = ""

    def __float__(self) -> float:
        return float(detach(self.value))

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else str(self)

    def at(self, index: Any) -> "Estimate":
        """Part of a batch: `index` applies to each numeric field."""
        names = ("value", "error", "lower", "upper", "converged")
        parts = {name: getattr(self, name)[index] for name in names}
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in parts.items()}
        return replace(self, **plain)

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values."""
        values = {field.name: detach(getattr(self, field.name)) for field in fields(self)}
        return {name: v.tolist() if hasattr(v, "tolist") else v for name, v in values.items()}

    def texts(self) -> tuple[str, str, str, str]:
        """`value`, `error`, `lower` and `upper` of one estimate, to the digits that it supports."""
        value, error, lower, upper = (
            float(detach(x)) for x in (self.value, self.error, self.lower, self.upper)
        )
        if not math.isfinite(value) or not 0 < error < math.inf:
            return f"{value:.10g}", f"{error:.2g}", f"{lower:.10g}", f"{upper:.10g}"
        place = math.floor(math.log10(error)) - 1
        # Errors and bounds round outwards, so that what is printed is still true.
        error, upper = (_round_up(x, place) for x in (error, upper))
        lower = -_round_up(-lower, place)
        value_text, lower_text, upper_text = (_digits(x, place) for x in (value, lower, upper))
        error_text = f"{error:.1e}" if place < -7 else _digits(error, place)
        return value_text, error_text, lower_text, upper_text

    def __str__(self) -> str:
        unit = f" {self.unit}" if self.unit else ""
        if not is_readable(self.value):
            return f"traced estimate{unit} ({self.method})"
        if np.ndim(self.value) == 0:
            return "{} ± {}".format(*self.texts()[:2]) + unit
        values = np.array2string(to_numpy(self.value), precision=5, threshold=6, edgeitems=2)
        return f"{values} ± at most {to_numpy(self.error).max():.2g}{unit}"

    def __repr__(self) -> str:
        if not is_readable(self.value):
            return str(self)
        if np.ndim(self.value) == 0:
            extent = " in [{}, {}]".format(*self.texts()[2:])
        else:
            extent = f", shape {tuple(self.value.shape)}"
        status = "" if to_numpy(self.converged).all() else ", not converged"
        return f"{self}{extent} ({self.method}{status})" + (f"\n{self.note}" if self.note else "")


def _round_up(x: float, place: int) -> float:
    steps = x / 10.0**place
    return math.ceil(round(steps, 6)) * 10.0**place if abs(steps) < 1e15 else x


def _digits(x: float, place: int) -> str:
    if not math.isfinite(x) or x == 0:
        return f"{x + 0.0:g}"
    magnitude = math.floor(math.log10(abs(x)))
    if -5 <= magnitude < 9 or magnitude < place:
        return f"{x:z.{min(max(-place, 0), 15)}f}"
    return f"{x:.{min(magnitude - place, 15)}e}"
