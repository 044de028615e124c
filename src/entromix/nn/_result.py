"""From findings to the estimates of one layer, with what a reader must know about them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from entromix._estimate import Estimate
from entromix.nn._procedure import Findings
from entromix.nn._settings import Settings
from entromix.smoothed._bracket import Bracket

_MOST_ERROR = 1.0  # nats; with no tolerance given, a larger error says too little
_PINNED = 0.5  # nats below the logarithm of the count

_FIELDS = {"value": "", "error": "_error", "lower": "_lower", "upper": "_upper"}
_FACTS = ("sigma", "probe", "alphabet", "pinned", "converged", "passes", "repeated")
COLUMNS = (*(x + end for x in ("input", "label") for end in _FIELDS.values()), "unit", *_FACTS)


@dataclass(frozen=True, repr=False)
class LayerInformation:
    """One layer's place on the information plane.

    Attributes
    ----------
    input, label
        I(X;T) and I(Y;T). `label` is None without labels.
    sigma, probe
        The noise of T, and whether it is your choice for a layer that has none.
    alphabet
        Whether the inputs counted as the whole distribution, or else as a sample.
    pinned
        Whether the noise hardly mixes the n inputs, which pins their information at ln n.
    passes, repeated
        h(T|X) took `passes` passes of each of `repeated` inputs. Both are 0 if it is h(Z).
    """

    input: Estimate
    label: Estimate | None
    sigma: float
    probe: bool
    alphabet: bool
    pinned: bool
    passes: int
    repeated: int

    @property
    def note(self) -> str:
        """How to read the values, and what to change if they fall short."""
        return self.input.note

    @property
    def converged(self) -> bool:
        return self.input.converged and (self.label is None or self.label.converged)

    def to_row(self) -> dict[str, Any]:
        """Flat columns for a table."""
        numbers = [x and getattr(x, field) for x in (self.input, self.label) for field in _FIELDS]
        facts = [getattr(self, name) for name in _FACTS]
        return dict(zip(COLUMNS, [*numbers, self.input.unit, *facts], strict=True))

    def __repr__(self) -> str:
        label = "" if self.label is None else f", I(Y;T) = {self.label}"
        remarks = ["alphabet" if self.alphabet else "sample"]
        remarks += [f"probe of σ = {self.sigma:g}"] * self.probe + ["pinned at ln n"] * self.pinned
        remarks += ["not converged"] * (not self.converged)
        return f"I(X;T) = {self.input}{label} ({', '.join(remarks)})"


def _is_near(value: float, limit: float) -> bool:
    return bool(value > limit - min(_PINNED, limit / 16))


class Report:
    """Words and units for the findings on n inputs."""

    def __init__(self, found: Findings, settings: Settings, n: int, *, is_exact: bool) -> None:
        self.found, self.settings, self.n, self.unit = found, settings, n, settings.options.unit
        self.method = "plugin" if is_exact else settings.estimator
        self.limit = float(found.marginal.limit[0])
        self.is_pinned = _is_near(found.marginal.plugin.value[0], self.limit)

    def layer(self, most: tuple[float, float]) -> LayerInformation:
        """`most` holds what I(X;T) and I(Y;T) are known not to exceed."""
        if self.settings.alphabet and not self.is_pinned:
            self.limit = most[0]
            self.is_pinned = _is_near(self.settings.centre(self.found.input), self.limit)
        found, site, label, least = self.found, self.found.tap.site, None, 0.0
        if found.label is not None:
            label = self.estimate(found.label, 0.0, most[1], is_label=True)
            # The label reaches T only through X. This matters where the passes say little.
            least = min(label.lower * self.unit.nats, most[0])
        return LayerInformation(
            self.estimate(found.input, least, most[0]),
            label,
            site.sigma,
            site.is_probe,
            self.settings.alphabet,
            self.is_pinned,
            found.passes,
            found.repeated,
        )

    def estimate(
        self, found: Bracket, least: float, most: float, is_label: bool = False
    ) -> Estimate:
        settings, site = self.settings, self.found.tap.site
        top = min(most, found.ceiling[0], found.limit[0] if is_label else math.inf)
        value = min(max(settings.centre(found), least), top)
        lower, upper = np.clip(np.concatenate(found.interval()), least, most).tolist()
        lower, upper = min(lower, value), max(upper, value)
        error = max(value - lower, upper - value)
        if settings.has_tolerance:
            allowed = settings.allowed(value)
        else:
            allowed = np.clip(found.limit[0] / 2, 0.1, _MOST_ERROR) if is_label else _MOST_ERROR
        converged = bool(error <= allowed * (1 + 1e-9))
        notes = [] if converged else [self.shortfall(error, is_label)]
        if self.is_pinned and not is_label:
            notes.append(
                f"The noise hardly mixes the inputs, so the plug-in is pinned at ln n = "
                f"{self.text(self.limit)}, and a larger set of inputs may carry far more. "
                "Use more inputs, a larger sigma or a narrower layer."
            )
        if site.is_probe:
            notes.append(
                f"The layer has no noise: σ = {site.sigma:g} is your choice of probe, and the "
                "value depends on it."
            )
        kind = "the whole alphabet" if settings.alphabet else "a sample of a population"
        notes.append(f"The {self.n:,} inputs count as {kind}.")
        value, error, lower, upper = (
            float(x / self.unit.nats) for x in (value, error, lower, upper)
        )
        return Estimate(
            value, error, lower, upper, self.unit.name, self.method, converged, " ".join(notes)
        )

    def shortfall(self, error: float, is_label: bool) -> str:
        """Name the largest part of an error that is too large."""
        part, start = self.found.conditional, f"The error is {self.text(error)}"
        if part is not None and not is_label:
            whole, own = (np.ptp(x.interval()) for x in (self.found.marginal, part))
            bias = part.high.value[0] - part.low.value[0]
            if own > whole and 2 * bias > own:
                return (
                    f"{start}, mostly because {self.found.passes:,} passes are too few for "
                    "h(T|X). Raise passes, or use a larger sigma."
                )
            if own > whole:
                return f"{start}, mostly from the choice of inputs for h(T|X). Raise repeated."
        if self.settings.alphabet:
            return f"{start}, and more work would exceed the budget. Raise tol or sigma."
        remedy = "raise or omit tol" if error < _MOST_ERROR and self.settings.has_tolerance else ""
        return (
            f"{start}, since {self.n:,} inputs say no more about their population. Use more "
            f"inputs, or {remedy or 'a larger sigma'}."
        )

    def text(self, nats: float) -> str:
        return f"{nats / self.unit.nats:.3g} {self.unit.name}"
