"""Estimates against a parameter, the sample size or the SNR."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter

from entromix._arrays import to_numpy
from entromix._checks import as_floats, require_finite, require_positive
from entromix._estimate import Estimate
from entromix.plot._canvas import axes_or_new, entry, label_axes, legend, one_unit, shown, with_unit

_AXIS_TITLES = {
    "sigma": "noise σ (units of the data)",
    "separation": "separation (units of the data)",
}
_MOST_MARKERS = 20


class _Curve(NamedTuple):
    x: np.ndarray
    value: np.ndarray
    error: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    unit: str

    @classmethod
    def of(cls, name: str, x: Any, estimates: Estimate | Iterable[Estimate]) -> "_Curve":
        """The estimates in order of x, which the caller knows as `name`."""
        x = to_numpy(as_floats(**{name: x})[0]).ravel()
        require_finite(name, x)
        items = list(estimates) if isinstance(estimates, Iterable) else [estimates]
        if not items or not all(isinstance(item, Estimate) for item in items):
            raise ValueError(
                "estimates must be a list of Estimates, or the Estimate of a batch, but got "
                + (f"a {type(items[0]).__name__}." if items else "none.")
            )
        columns = [
            np.concatenate([np.ravel(to_numpy(getattr(item, field))) for item in items])
            for field in ("value", "error", "lower", "upper")
        ]
        if len(x) != len(columns[0]):
            raise ValueError(
                f"{name} has {len(x)} values, but there are {len(columns[0])} estimates; "
                "give one for each."
            )
        order = np.argsort(x, kind="stable")
        value, error, lower, upper = (column[order] for column in columns)
        unit = one_unit("estimates", (item.unit for item in items))
        return cls(x[order], value, error, lower, upper, unit)


def sweep(
    x: Any,
    estimates: Estimate | Iterable[Estimate],
    ax: Axes | None = None,
    *,
    against: str = "sigma",
    quantity: str = "entropy",
    label: str | None = None,
) -> Axes:
    """Estimates against σ or separation, with their errors, inside their bounds.

    Parameters
    ----------
    x
        The n values of the parameter. The axis is logarithmic if they are spaced that way.
    estimates
        n Estimates, or the Estimate of a batch of n.
    against
        "sigma", "separation", or your own title for the axis.
    quantity, label
        What is estimated, and the curve's name in the legend.

    Examples
    --------
    >>> import entromix as em
    >>> sigmas = [0.3, 1, 3]
    >>> sweep(sigmas, [em.entropy(em.smooth([-1, 1], s)) for s in sigmas]).get_ylabel()
    'entropy (nats)'
    """
    curve, ax = _Curve.of("x", x, estimates), axes_or_new(ax)
    _draw_bounded(ax, curve, label)
    if _is_geometric(curve.x):
        _logarithmic(ax)
    label_axes(ax, _AXIS_TITLES.get(against, shown(against)), with_unit(quantity, curve.unit))
    legend(ax)
    return ax


def convergence(
    n: Any,
    estimates: Estimate | Iterable[Estimate],
    ax: Axes | None = None,
    *,
    truth: float | None = None,
    quantity: str = "entropy",
    label: str | None = None,
) -> Axes:
    """Estimates against the sample size, with their errors, inside their intervals.

    Parameters
    ----------
    n
        The sample sizes.
    estimates
        An Estimate for each.
    truth
        The true value in the estimates' unit, if it is known.
    quantity, label
        What is estimated, and the curve's name in the legend.

    Examples
    --------
    >>> found = [Estimate(2 - 9 / n, 5 / n, 1.5, 2.5, "bit", "", True) for n in (30, 100)]
    >>> convergence([30, 100], found, truth=2).get_xscale()
    'log'
    """
    curve = _Curve.of("n", n, estimates)
    require_positive("n", curve.x)
    ax = axes_or_new(ax)
    _draw_bounded(ax, curve, label)
    if truth is not None:
        ax.axhline(float(truth), color="0.3", linestyle="--", linewidth=1, label="truth")
    _logarithmic(ax)
    label_axes(ax, "sample size n (samples)", with_unit(quantity, curve.unit))
    legend(ax)
    return ax


def rate(points: Any, rates: Any, ax: Axes | None = None, *, label: str | None = None) -> Axes:
    """MI and GMI against the SNR, beside the capacity (d/2) log(1 + SNR) of d real dimensions.

    Parameters
    ----------
    points
        The constellation or code, which gives d.
    rates
        What `entromix.channel.rate` returned for it.
    label
        Its name in the legend.

    Examples
    --------
    >>> import entromix as em
    >>> qam = em.channel.qam(16)
    >>> rate(qam, em.channel.rate(qam, snr_db=[0, 10, 20])).get_ylabel()
    'rate (bits per symbol)'
    """
    from entromix.channel import Code, Rates
    from entromix.channel._alphabet import real_points

    if not isinstance(rates, Rates):
        raise ValueError(
            f"rates must be what entromix.channel.rate returns, but got a {type(rates).__name__}."
        )
    is_code = isinstance(points, Code)
    d = points.length if is_code else real_points("points", points).shape[1]
    mi, ax = _Curve.of("snr_db", rates.snr_db, rates.mi), axes_or_new(ax)
    margin = 3 if mi.x[0] == mi.x[-1] else 0
    snr_db = np.linspace(mi.x[0] - margin, mi.x[-1] + margin, 200)
    capacity = d / 2 * np.logaddexp(0, snr_db * math.log(10) / 10) / _nats_in(mi.unit)
    ax.plot(snr_db, capacity, color="0.3", linestyle=":", label=f"capacity, d = {d}")
    prefix = "" if label is None else f"{label} "
    colour = draw_estimates(ax, mi.x, mi.value, mi.error, prefix + "MI")
    if rates.gmi is not None:
        gmi = _Curve.of("snr_db", rates.snr_db, rates.gmi)
        draw_estimates(ax, gmi.x, gmi.value, gmi.error, prefix + "GMI", colour, "--")
    per = "codeword" if is_code else "symbol"
    label_axes(ax, "SNR (dB)", f"rate ({mi.unit}s per {per})")
    legend(ax)
    return ax


def draw_estimates(
    ax: Axes,
    x: np.ndarray,
    value: np.ndarray,
    error: np.ndarray,
    name: object,
    colour: Any = None,
    dashes: str = "-",
    bounds: tuple[Any, Any] = (-np.inf, np.inf),
) -> Any:
    """A line in its error band, which stops at `bounds`. Returns its colour."""
    value = np.where(np.isfinite(value), value, np.nan)  # a gap in the line
    marker = "o" if len(x) <= _MOST_MARKERS else ""
    (line,) = ax.plot(x, value, color=colour, linestyle=dashes, label=entry(name))
    line.set(marker=marker, markersize=4, fillstyle="full" if dashes == "-" else "none")
    colour = line.get_color()
    below, above = (
        np.minimum(error, gap.clip(0)) for gap in (value - bounds[0], bounds[1] - value)
    )
    if len(x) == 1:
        ax.errorbar(x, value, [below, above], color=colour, capsize=3)
    else:
        ax.fill_between(x, value - below, value + above, color=colour, alpha=0.3, linewidth=0)
    return colour


def _draw_bounded(ax: Axes, curve: _Curve, label: str | None) -> None:
    name = "estimate ± error" if label is None else label
    bounds = curve.lower, curve.upper
    colour = draw_estimates(ax, curve.x, curve.value, curve.error, name, bounds=bounds)
    style = {"color": colour, "label": "bounds" if label is None else entry(None)}
    if len(curve.x) == 1:
        ax.vlines(curve.x, *bounds, alpha=0.2, linewidth=10, **style)
        return
    ax.fill_between(curve.x, *bounds, alpha=0.12, linewidth=0, **style)
    for bound in bounds:  # each shows even where the other is infinite
        ax.plot(curve.x, bound, color=colour, alpha=0.5, linewidth=0.6)


def _logarithmic(ax: Axes) -> None:
    """A logarithmic x axis. Over a short range, plain numbers replace crowded powers of ten."""
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    if 3 * low < high < 300 * low:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())


def _is_geometric(x: np.ndarray) -> bool:
    """Whether x spans a decade in steps that are more even on a logarithmic axis."""
    if len(x) < 3 or not 0 < 10 * x[0] <= x[-1]:
        return False
    linear, logarithmic = (np.diff(v).max() / np.ptp(v) for v in (x, np.log(x)))
    return bool(logarithmic < linear)


def _nats_in(unit: str) -> float:
    named = {"nat": math.e, "bit": 2, "hartley": 10}
    return math.log(named.get(unit) or float(unit.removeprefix("base-").removesuffix(" unit")))
