"""The keywords that every measure takes, and the last step from numbers to an `Estimate`."""

import sys
import warnings
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack

import numpy as np

from entromix._arrays import Array, is_foreign, like, namespace
from entromix._autodiff import allow_as_output
from entromix._checks import choice, count, non_negative
from entromix._estimate import ConvergenceWarning, Estimate
from entromix._integration import METHODS, Goal
from entromix._integration.device import checked_device
from entromix._progress import Progress
from entromix._random import host_seed
from entromix._units import Unit


class Keywords(TypedDict, total=False):
    """The keywords of every measure. `entropy` describes them."""

    tol: float
    rtol: float
    draws: int | None
    method: str
    base: float | None
    rng: Any
    executor: Any
    device: Any
    progress: bool | Progress


@dataclass(frozen=True)
class Options:
    """Checked keywords. The goal is in nats, whatever the unit of the result."""

    goal: Goal
    unit: Unit
    reserve: float = 0.0
    """The part of the user's tolerance that is kept out of the goal, to pay for float32."""

    @classmethod
    def of(cls, unit: Unit | None = None, /, **keywords: Unpack[Keywords]) -> "Options":
        """`unit` is for measures that are not information, and so take no `base`."""
        if unknown := keywords.keys() - Keywords.__annotations__.keys():
            known = ", ".join(Keywords.__annotations__)
            raise TypeError(f"Unknown keyword {min(unknown)!r}; the measures take {known}.")
        unit = unit or Unit.of(keywords.get("base"))
        tol = non_negative("tol", keywords.get("tol", 1e-3))
        rtol = non_negative("rtol", keywords.get("rtol", 0.0))
        if tol == rtol == 0:
            raise ValueError("tol and rtol are both 0; make one of them positive.")
        method = choice("method", keywords.get("method", "auto"), (*METHODS, "approx"))
        draws = keywords.get("draws")
        if draws is not None:
            draws = count("draws", draws)
            if method in ("quadrature", "approx"):
                raise ValueError(f"method={method!r} makes no draws; leave draws out.")
        executor = keywords.get("executor")
        if executor is not None and not hasattr(executor, "submit"):
            raise ValueError(
                "executor must be a concurrent.futures executor or a Dask Client, "
                f"but got a {type(executor).__name__}."
            )
        device = keywords.get("device")
        if device is not None:
            if executor is not None:
                raise ValueError("device and executor both say where to run; leave one out.")
            device = checked_device(device)
        shown = keywords.get("progress", False)
        progress = shown if isinstance(shown, Progress) else Progress(bool(shown))
        rng = host_seed(keywords.get("rng"))
        goal = Goal(tol * unit.nats, rtol, draws, method, rng, executor, progress, device)
        return cls(goal, unit)

    def following(self, template: Array) -> "Options":
        """The options for arrays like `template`: PyTorch's own seed and GPU are the defaults."""
        if not is_foreign(template):
            return self
        goal = replace(self.goal, rng=host_seed(self.goal.rng, template))
        if goal.device is None and goal.executor is None and getattr(template, "is_cuda", False):
            goal = replace(goal, device=template.device)
        return replace(self, goal=goal).reserving(
            self.goal.tol / 20 if rounding_unit(template) else 0.0
        )

    def reserving(self, rounding: float) -> "Options":
        """The options with room for an error that will be added to the result."""
        kept = min(rounding, self.goal.tol / 2)
        return replace(self, goal=self.goal.less(kept), reserve=self.reserve + kept)

    def estimate(
        self,
        value: Array,
        error: Array,
        bounds: tuple[Array, Array],
        method: str,
        template: Array,
        note: str = "",
        *,
        tangent: Array | None = None,
    ) -> Estimate:
        """The result for flat arrays (B,) in nats, given proven `bounds`.

        `template` is a mixture's `masses`: the result takes its batch shape and its kind of array.
        `tangent` holds zeros whose gradient the value is to have.
        """
        xp, (lower, upper) = namespace(value), bounds
        value = xp.minimum(xp.maximum(value, lower), upper)
        with np.errstate(invalid="ignore"):  # a value known to be infinite has no error
            error = xp.where(
                lower == upper, 0.0, xp.fmin(error, xp.fmax(value - lower, upper - value))
            )
            if is_foreign(template) and (eps := rounding_unit(template)):
                error = error + eps * xp.where(xp.isfinite(value), xp.abs(value), 0.0)
                lower = lower * (1 - eps * xp.sign(lower))
                upper = upper * (1 + eps * xp.sign(upper))
            allowed = self.goal.tol + self.reserve
            converged = (error <= allowed) | (error <= self.goal.rtol * xp.abs(value))
        if self.goal.draws is None and self.goal.method != "approx" and not converged.all():
            note = note or (
                f"The error is {error.max() / self.unit.nats:.2g}, and more work would exceed the "
                "budget or the precision of floats. Raise tol, or fix the work with draws=."
            )
            warn(note)
        if tangent is not None:
            value = like(value, template)
            value = value + namespace(value).where(abs(value) < np.inf, tangent, 0.0)
        allow_as_output(Estimate, template, "unit", "method", "note")
        numbers = [shaped(x / self.unit.nats, template) for x in (value, error, lower, upper)]
        return Estimate(*numbers, self.unit.name, method, shaped(converged, template), note)  # type: ignore[call-arg]


def rounding_unit(template: Array) -> float:
    """The relative error of a result like `template`, if it is narrower than float64; else 0."""
    info = namespace(template).finfo(template.dtype)
    return 0.0 if info.bits == 64 else 2 * float(info.eps)


def shaped(values: Array, template: Array) -> Array:
    """Flat values (B,) in the batch shape and kind of `template` (..., K), or a Python scalar."""
    values = values.reshape(tuple(template.shape[:-1]))
    if is_foreign(values):
        return values
    if is_foreign(template):
        return like(values, template) > 0 if values.dtype == bool else like(values, template)
    return values if values.ndim else values.item()


def warn(message: str) -> None:
    """Raise a `ConvergenceWarning` at the line that called the library."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "entromix":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ConvergenceWarning, stacklevel=level)
