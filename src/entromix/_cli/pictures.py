"""The canvas for `--plot`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def drawing(path: str, columns: int = 1) -> Iterator[Any]:
    """Axes, or a row of them, that are saved to `path` afterwards. No window is opened."""
    from matplotlib.figure import Figure

    from entromix import plot

    figure = Figure((1.2 + 5.2 * columns, 4.4), layout="constrained")
    yield figure.subplots(1, columns)
    plot.save(figure, path)
