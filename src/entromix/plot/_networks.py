"""What a network's layers hold about its input and its label, over training."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from entromix._checks import as_floats
from entromix.plot._canvas import (
    LITERAL,
    axes_or_new,
    entry,
    label_axes,
    legend,
    one_unit,
    palette,
    shown,
    with_unit,
)
from entromix.plot._curves import draw_estimates

_MEASURED = ("input", "input_error", "label", "label_error")
_MARKERS = "os^DvP<X>*"
_MOST_INSIDE = 6


class _Track(NamedTuple):
    """One layer in order of epoch. What was not measured is NaN."""

    epoch: np.ndarray
    input: np.ndarray
    input_error: np.ndarray
    label: np.ndarray
    label_error: np.ndarray


class _History(NamedTuple):
    layers: dict[Any, _Track]
    unit: str
    stages: list[str]  # the names of epochs 0, 1, ..., where they are not numbers

    @classmethod
    def of(cls, rows: Any) -> "_History":
        rows = _records(rows)
        epochs, stages = [row.get("epoch") for row in rows], []
        if not all(isinstance(epoch, Real) and np.isfinite(float(epoch)) for epoch in epochs):
            names = ["" if epoch is None else str(epoch) for epoch in epochs]
            place = {name: i for i, name in enumerate(dict.fromkeys(names))}
            epochs, stages = [place[name] for name in names], [shown(name) for name in place]
        measured = as_floats(**{key: [row.get(key) for row in rows] for key in _MEASURED})
        table = np.array([epochs, *measured], dtype=float)
        members: dict[Any, list[int]] = {row["layer"]: [] for row in rows}
        for i in np.argsort(table[0], kind="stable"):
            members[rows[i]["layer"]].append(i)
        layers = {name: _Track(*table[:, index]) for name, index in members.items()}
        return cls(layers, one_unit("rows", (row["unit"] for row in rows)), stages)

    @property
    def is_labelled(self) -> bool:
        return any(np.isfinite(track.label).any() for track in self.layers.values())

    @property
    def epochs(self) -> np.ndarray:
        return np.unique(np.concatenate([track.epoch for track in self.layers.values()]))

    def mark_epochs(self, axis: Any) -> None:
        if self.stages:
            step = -(-len(self.stages) // 8)
            axis.set_ticks(range(0, len(self.stages), step), self.stages[::step], **LITERAL)
        else:
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))


def information_plane(rows: Any, ax: Axes | None = None) -> Axes:
    """I(Y;T) against I(X;T): a path for each layer, coloured by epoch, with error bars.

    Without labels there is no plane, so this draws `training_curves`.

    Parameters
    ----------
    rows
        Dicts, or a Pandas or Polars frame, with the keys epoch, layer, input, input_error, label,
        label_error and unit. The label fields may be None.

    Examples
    --------
    >>> row = dict(epoch=0, layer="fc", input=2, input_error=0.1, label=1, label_error=0.1)
    >>> information_plane([row | {"unit": "bit"}]).get_xlabel()
    'I(X;T), about the input (bits)'
    """
    history, ax = _History.of(rows), axes_or_new(ax)
    if not history.is_labelled:
        return _draw_training(ax, history)
    epochs = history.epochs
    scale = ScalarMappable(Normalize(epochs[0], epochs[-1]), "viridis")
    colours = palette(len(history.layers))
    for i, (name, track) in enumerate(history.layers.items()):
        x, y, marker = track.input, track.label, _MARKERS[i % len(_MARKERS)]
        ax.errorbar(
            x, y, track.label_error, track.input_error, "none", ecolor=colours[i], alpha=0.4
        )
        ax.plot(x, y, color=colours[i], linewidth=1, marker=marker, ms=4, label=entry(name))
        if len(epochs) > 1:
            fill = scale.to_rgba(track.epoch)
            ax.scatter(x, y, 32, fill, marker=marker, edgecolors="white", lw=0.4, zorder=3)
    if len(epochs) > 1:
        history.mark_epochs(ax.figure.colorbar(scale, ax=ax, label="epoch").ax.yaxis)
    label_axes(
        ax,
        with_unit("I(X;T), about the input", history.unit),
        with_unit("I(Y;T), about the label", history.unit),
    )
    legend(ax, outside=len(history.layers) > _MOST_INSIDE)
    return ax


def training_curves(rows: Any, ax: Axes | None = None) -> Axes:
    """I(X;T), solid, and I(Y;T), dashed, against the epoch: a colour a layer, with error bands.

    With only one epoch, the layers lie along the axis instead.

    Parameters
    ----------
    rows
        As for `information_plane`.

    Examples
    --------
    >>> rows = [dict(epoch=e, layer="fc", input=e, input_error=0.1, unit="nat") for e in (1, 2)]
    >>> training_curves(rows).get_ylabel()
    'I(X;T) (nats)'
    """
    history = _History.of(rows)
    return _draw_training(axes_or_new(ax), history)


def _draw_training(ax: Axes, history: _History) -> Axes:
    is_snapshot = len(history.epochs) == 1
    (_draw_by_layer if is_snapshot else _draw_by_epoch)(ax, history)
    quantity = "information" if history.is_labelled else "I(X;T)"
    label_axes(ax, "layer" if is_snapshot else "epoch", with_unit(quantity, history.unit))
    legend(ax, outside=not is_snapshot and len(history.layers) > _MOST_INSIDE)
    return ax


def _draw_by_epoch(ax: Axes, history: _History) -> None:
    colours = palette(len(history.layers))
    for colour, (name, track) in zip(colours, history.layers.items(), strict=True):
        draw_estimates(ax, track.epoch, track.input, track.input_error, name, colour)
        if history.is_labelled:
            draw_estimates(ax, track.epoch, track.label, track.label_error, None, colour, "--")
    if history.is_labelled:
        ax.plot([], [], "-", color="0.3", label="I(X;T)")
        ax.plot([], [], "--", color="0.3", label="I(Y;T)")
    history.mark_epochs(ax.xaxis)


def _draw_by_layer(ax: Axes, history: _History) -> None:
    tracks = history.layers.values()
    joined = _Track(*np.hstack([np.array(track) for track in tracks]))
    x = np.repeat(np.arange(len(tracks)), [len(track.epoch) for track in tracks])
    draw_estimates(ax, x, joined.input, joined.input_error, "I(X;T)")
    if history.is_labelled:
        draw_estimates(ax, x, joined.label, joined.label_error, "I(Y;T)", dashes="--")
    names = [shown(name) for name in history.layers]
    ax.set_xticks(range(len(names)), names, rotation=30, ha="right", **LITERAL)


def _records(rows: Any) -> list[Mapping[str, Any]]:
    if hasattr(rows, "columns"):  # Pandas and Polars spell rows differently, but columns alike
        keys = list(rows.columns)
        cells = zip(*(rows[key].to_numpy() for key in keys), strict=True)
        rows = [dict(zip(keys, row, strict=True)) for row in cells]
    rows = list(rows) if isinstance(rows, Iterable) else [rows]
    if not rows:
        raise ValueError("rows is empty; measure at least one layer.")
    for i, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise ValueError(
                f"rows must be dicts or a data frame, but row {i} is a {type(row).__name__}."
            )
        for key in ("layer", "input", "unit"):
            if key not in row:
                raise ValueError(
                    f"rows[{i}] has no {key!r}; the keys are epoch, layer, "
                    f"{', '.join(_MEASURED)} and unit."
                )
    return rows
