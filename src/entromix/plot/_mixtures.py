"""A mixture, and which of its components are taken for which."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from entromix._measures import overlaps
from entromix._mixture import Mixture, as_mixture
from entromix.plot._canvas import (
    LITERAL,
    axes_or_new,
    entry,
    label_axes,
    legend,
    new_axes,
    palette,
    shown,
)

MOST_COLOURS = 40
MOST_CONFUSED = 4096

_MOST_NUMBERED = 10
_DOTS = 4000
_OUTLINED_MASS = 0.9


class _Part(NamedTuple):
    """One component, or all of them as one where there are too many to tell apart."""

    law: Mixture
    weight: float
    draws: np.ndarray
    colour: Any
    name: object

    def dots(self) -> np.ndarray:
        return self.draws[: int(np.ceil(self.weight * _DOTS))]


def mixture(
    m: Any,
    ax: Axes | None = None,
    *,
    names: Sequence[object] | None = None,
    coordinates: Sequence[str] | None = None,
) -> Axes:
    """A mixture, with a colour for each of up to 40 components.

    On a line: the density and its weighted components. In the plane: draws, and around each
    component its support if it is uniform, or else the contour that holds 90% of it. Above that:
    draws, projected on the two principal axes.

    Parameters
    ----------
    m
        One mixture, or any model that the measures take.
    names
        The K components' names.
    coordinates
        Titles for the axes, with your units, where d is 1 or 2.

    Examples
    --------
    >>> m = Mixture.gaussian([160, 175], std=7)
    >>> mixture(m, names=["women", "men"], coordinates=["height (cm)"]).get_xlabel()
    'height (cm)'
    """
    m = _single(m)
    d = m.dimension
    default = ["x"] if d == 1 else ["x₁", "x₂"]
    titles = _named("coordinates", coordinates, d) or [f"{x} (units of the data)" for x in default]
    parts, ax = _parts(m, _named("names", names, m.size)), axes_or_new(ax)
    if d == 1:
        _draw_line(ax, m, parts)
        label_axes(ax, titles[0], "density (per unit of x)")
    elif d == 2:
        _draw_dots(ax, parts, np.eye(2))
        for part in parts if m.size <= MOST_COLOURS else []:
            _draw_outline(ax, part)
        label_axes(ax, *titles)
    else:
        cloud = np.concatenate([part.dots() for part in parts])
        _, spread, directions = np.linalg.svd(cloud - cloud.mean(axis=0), full_matrices=False)
        _draw_dots(ax, parts, directions[:2].T)
        label_axes(ax, *(f"principal axis {i} (units of the data)" for i in (1, 2)))
        variance = (spread / spread[0]) ** 2
        kept = variance[:2].sum() / variance.sum()
        ax.set_title(f"2 of {d} dimensions, {kept:.0%} of the variance", size="medium", **LITERAL)
    legend(ax, outside=len(parts) > _MOST_NUMBERED)
    return ax


def confusion(m: Any, ax: Axes | None = None, *, names: Sequence[object] | None = None) -> Axes:
    """The matrix `entromix.confusion(m)`: row i is what draws from component i are taken for.

    Parameters
    ----------
    m
        One mixture of at most 4,096 components.
    names
        The K components' names, shown where there are at most 40.

    Examples
    --------
    >>> [text.get_text() for text in confusion(Mixture.gaussian([0, 2], std=1)).texts]
    ['0.73', '0.27', '0.27', '0.73']
    """
    m = _single(m, MOST_CONFUSED)
    ticks = _named("names", names, m.size)
    shares, ax = overlaps.confusion(m), axes_or_new(ax)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1 if m.size <= MOST_COLOURS else None)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.04, 1)), label="probability")
    label_axes(ax, "taken for component", "drawn from component")
    if ticks and m.size <= MOST_COLOURS:
        style = {"size": "medium" if m.size <= 20 else "xx-small", **LITERAL}
        ax.set_xticks(
            range(m.size), ticks, rotation=45, rotation_mode="anchor", ha="right", **style
        )
        ax.set_yticks(range(m.size), ticks, **style)
    else:
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if m.size <= _MOST_NUMBERED:
        for i, j in np.argwhere(shares >= 0.005):
            ink = "white" if shares[i, j] > 0.55 else "black"
            ax.text(j, i, f"{shares[i, j]:.2f}", color=ink, size="small", ha="center", va="center")
    ax.grid(False)
    return ax


def overview(
    m: Any,
    ax: Sequence[Axes] | None = None,
    *,
    names: Sequence[object] | None = None,
    coordinates: Sequence[str] | None = None,
) -> tuple[Axes, Axes]:
    """`mixture` and `confusion` side by side. Takes and returns a pair of axes.

    Examples
    --------
    >>> left, right = overview(Mixture.gaussian([0, 2], std=1))
    >>> right.get_ylabel()
    'drawn from component'
    """
    m = _single(m, MOST_CONFUSED)
    pair = np.ravel(np.asarray(new_axes(2, (10.5, 4.4)) if ax is None else ax, dtype=object))
    if len(pair) != 2:
        raise ValueError(f"ax must be a pair of axes, as from subplots(1, 2), but got {len(pair)}.")
    left = mixture(m, pair[0], names=names, coordinates=coordinates)
    return left, confusion(m, pair[1], names=names)


def _single(model: Any, most: float = np.inf) -> Mixture:
    m = as_mixture(model, "m").on_host()
    if m.batch_shape:
        raise ValueError(f"m is a batch of shape {m.batch_shape}; draw one mixture at a time.")
    if m.size > most:
        raise ValueError(
            f"m has {m.size} components, but a confusion matrix is drawn for at most {most}; "
            "entromix.plot.mixture has no limit."
        )
    return m


def _named(argument: str, names: Sequence[object] | None, size: int) -> list[str]:
    if names is None:
        return []
    texts = [shown(name) for name in ([names] if isinstance(names, str) else names)]
    if len(texts) != size:
        raise ValueError(f"{argument} must have {size} entries for m, but has {len(texts)}.")
    return texts


def _parts(m: Mixture, names: list[str]) -> list[_Part]:
    """The components that have any weight, in the user's order."""
    rng = np.random.default_rng(0)  # one mixture gives one picture
    if m.size > MOST_COLOURS:
        return [_Part(m, 1.0, m.sample(_DOTS, rng=rng), palette(1)[0], None)]
    stacks = [stack.take(np.array([i])) for stack in m.stacks for i in range(stack.size)]
    colours, parts = palette(m.size), []
    for i, place in enumerate(m.in_given_order(np.arange(m.size))):
        if weight := m.masses[place]:
            law = Mixture((stacks[place],), np.ones(1), np.zeros(1))
            number = f"component {i}" if m.size <= _MOST_NUMBERED else None
            name = names[i] if names else number
            parts.append(_Part(law, weight, law.sample(_DOTS, rng=rng), colours[i], name))
    return parts


def _draw_line(ax: Axes, m: Mixture, parts: list[_Part]) -> None:
    # Nodes follow the draws, since one even grid would step over a narrow component.
    nodes = []
    for part in parts:
        low, high = np.quantile(part.draws, [0.001, 0.999])
        nodes.append(np.linspace(low - (high - low) / 20, high + (high - low) / 20, 600))
    if m.size > MOST_COLOURS:
        nodes.append(parts[0].draws[:, 0])
    x = np.unique(np.concatenate(nodes))
    for part in parts:
        density = part.weight * np.exp(part.law.log_prob(x))
        ax.fill_between(x, density, color=part.colour, alpha=0.35, lw=0, label=entry(part.name))
    ax.plot(x, np.exp(m.log_prob(x)), color="0.2", linewidth=1.2, label="mixture")
    ax.set_ylim(bottom=0)


def _draw_dots(ax: Axes, parts: list[_Part], projection: np.ndarray) -> None:
    for part in parts:
        x, y = (part.dots() @ projection).T
        ax.scatter(x, y, s=4, color=part.colour, alpha=0.45, linewidths=0, rasterized=True)
        ax.plot([], [], "o", color=part.colour, markersize=5, label=entry(part.name))
    # Shapes stay true, unless the coordinates are plainly in different units.
    width, height = np.ptp(np.concatenate([part.dots() for part in parts]) @ projection, axis=0)
    if max(width, height) < 5 * min(width, height):
        ax.set_aspect("equal", adjustable="datalim")


def _draw_outline(ax: Axes, part: _Part) -> None:
    """Contour on a grid along the component's own axes, which resolves it however thin it is."""
    centre = part.draws.mean(axis=0)
    whitened, spread, directions = np.linalg.svd(part.draws - centre, full_matrices=False)
    steps = (1.3 * np.linspace(column.min(), column.max(), 400) for column in whitened.T)
    grid = centre + (np.stack(np.meshgrid(*steps), axis=-1) * spread) @ directions
    at_draws = part.law.log_prob(part.draws)
    level = np.quantile(at_draws, 1 - _OUTLINED_MASS) - (np.ptp(at_draws) < 1e-9)
    height = part.law.log_prob(grid.reshape(-1, 2)).reshape(grid.shape[:2]) - level
    limits = ax.dataLim.frozen()
    lines = ax.contour(*grid.T, height.clip(-1, 1).T, [0], colors=[part.colour], linewidths=1.3)
    # The view should fit the outline, not the wider grid that it was found on.
    lines.sticky_edges.x.clear()
    lines.sticky_edges.y.clear()
    ax.dataLim.set(limits)
    for path in lines.get_paths():
        ax.update_datalim(path.vertices)
    ax.autoscale_view(tight=False)
