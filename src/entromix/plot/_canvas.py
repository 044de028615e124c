"""Axes, colours, literal text and files: what every picture shares."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from entromix._output import atomic_output, printable

FORMATS = ("png", "pdf", "svg", "eps", "ps", "jpg", "jpeg", "tif", "tiff", "webp")
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

_LONGEST_NAME = 48
_SHOWN = "\N{ZERO WIDTH SPACE}"  # legends leave out a label that starts with an underscore


def save(picture: Any, path: str | os.PathLike[str], *, dpi: float = 150) -> None:
    """Write a picture, leaving `path` either complete or untouched. No display is needed.

    Parameters
    ----------
    picture
        A figure, or its axes as any function here returns them.
    path
        The ending gives the format: .png, .pdf, .svg, .eps, .ps, .jpg, .tif or .webp.
    dpi
        Pixels per inch.
    """
    ending = file_format(path)
    first = next(iter(np.ravel(np.asarray(picture, dtype=object))), None)
    # Axes may lie in a subfigure, whose own `figure` is the whole.
    figure = getattr(getattr(first, "figure", None), "figure", None)
    if not isinstance(figure, Figure):
        raise ValueError(
            f"picture must be Matplotlib axes or a figure, but got a {type(picture).__name__}."
        )
    if not 10 <= dpi <= 2400:
        raise ValueError(f"dpi must be from 10 to 2400, but got {dpi!r}.")
    with atomic_output(path) as stream:
        figure.savefig(stream, format=ending, dpi=dpi)


def file_format(path: str | os.PathLike[str]) -> str:
    """The format that a file's name asks for."""
    ending = Path(path).suffix[1:].lower()
    if ending not in FORMATS:
        listed = ", ".join(f".{name}" for name in FORMATS)
        raise ValueError(printable(f"{path}: unknown picture format; end the name in {listed}"))
    return ending


def new_axes(columns: int = 1, size: tuple[float, float] = (6.4, 4.4)) -> Any:
    """Axes made by pyplot, so that `show` and notebooks display them."""
    from matplotlib import pyplot

    return pyplot.subplots(1, columns, figsize=size, layout="constrained")[1]


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None and not isinstance(ax, Axes):
        raise ValueError(f"ax must be Matplotlib axes or None, but got a {type(ax).__name__}.")
    return new_axes() if ax is None else ax


def palette(count: int) -> list[Any]:
    """Distinct colours: those of the current style while they last."""
    cycle = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color", [])
    if count <= len(cycle):
        return cycle[:count]
    return list(matplotlib.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def shown(name: object) -> str:
    """A user's name on one line, cut in the middle if it would crowd out the picture."""
    text, half = printable(str(name)), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def entry(name: object) -> str:
    """The label that puts an artist in the legend under `name`; none for None."""
    if name is None:
        return "_nolegend_"
    text = shown(name)
    return _SHOWN + text if text.startswith("_") else text


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)


def with_unit(quantity: object, unit: str) -> str:
    return f"{shown(quantity)} ({shown(unit)}s)" if unit else shown(quantity)


def one_unit(name: str, units: Iterable[str]) -> str:
    first, *others = dict.fromkeys(units)
    if others:
        raise ValueError(f"{name} mix the units {first!r} and {others[0]!r}; use one base.")
    return first


def legend(ax: Axes, *, outside: bool = False) -> None:
    """List each label on `ax` once, those of earlier calls included."""
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    if not entries:
        return
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {}
    box = ax.legend(
        list(entries.values()),
        list(entries),
        fontsize="small",
        frameon=not outside,
        edgecolor="none",
        ncols=-(-len(entries) // 20),
        **place,
    )
    for text in box.get_texts():
        text.set(text=text.get_text().removeprefix(_SHOWN), **LITERAL)
