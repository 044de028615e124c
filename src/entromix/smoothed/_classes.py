"""Class labels: their codes, and sums over the samples of one class."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from entromix._arrays import is_foreign, to_numpy
from entromix._integration.device import moved
from entromix._kernels import Points, worth_compiling
from entromix._mixture.stacked import Stacked
from entromix.smoothed._cloud import mixture

_ACCURACY = 1e-4
_LARGE_SHARE = 1 / 16


def class_codes(labels: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Codes (B, n), from 0 without gaps in each set, for samples whose shape is (*shape, d)."""
    n = shape[-1]
    array = to_numpy(labels) if is_foreign(labels) else np.asarray(labels)
    if array.shape in ((n, 1), (1, n)):
        array = array.ravel()
    elif array.shape != shape and array.shape[:-1] in ((n,), shape):
        array = _hot_positions(array)
    if array.shape not in ((n,), shape):
        raise ValueError(
            f"labels has shape {array.shape}, but there are {n} samples. Pass one whole number or "
            "word for each, or one-hot rows."
        )
    codes = [_numbered(row) for row in array.reshape(-1, n)]
    return np.broadcast_to(codes, (int(np.prod(shape[:-1])), n))


def _hot_positions(rows: np.ndarray) -> np.ndarray:
    is_hot = np.isin(rows, (0, 1)).all(axis=-1) & ((rows == 1).sum(axis=-1) == 1)
    if not is_hot.all():
        raise ValueError(
            f"labels has shape {rows.shape}, but row {np.argmin(is_hot)} is not one-hot. Pass one "
            "class for each sample; for scores, take argmax(-1)."
        )
    return rows.argmax(axis=-1)


def _numbered(labels: np.ndarray) -> np.ndarray:
    if labels.dtype.kind == "O":  # as from a data frame: words or numbers, perhaps with gaps
        is_word = np.array([isinstance(label, str | bytes) for label in labels])
        if is_word.any() and not is_word.all():
            _refuse(labels, is_word)
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f":
        _refuse(labels, np.isfinite(labels) & (labels == np.round(labels)))
    elif labels.dtype.kind not in "biuSUT":
        _refuse(labels, np.array([isinstance(label, int) for label in labels]))
    return np.unique(labels, return_inverse=True)[1]


def _refuse(labels: np.ndarray, is_fine: np.ndarray) -> None:
    if not is_fine.all():
        i = np.argmin(is_fine)
        raise ValueError(
            f"labels must be all whole numbers or all words, but got {labels[i]} at row {i}. "
            "Drop rows without a label, and bin a continuous one."
        )


def class_batches(classes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Classes of like size (C,), with their rows (C, longest), where −1 pads."""
    sizes = np.bincount(classes)
    order, starts = np.argsort(classes, kind="stable"), np.cumsum(sizes) - sizes
    # A large class goes alone, because the kernels are faster outside a batch.
    is_large = sizes > _LARGE_SHARE * len(classes)
    kind = np.where(is_large, -1 - np.arange(len(sizes)), np.frexp(sizes)[1])
    for alike in np.unique(kind):
        members = np.flatnonzero(kind == alike)
        place = np.arange(sizes[members].max())
        rows = order.take(starts[members, None] + place, mode="clip")
        yield members, np.where(place < sizes[members, None], rows, -1)


def class_mixtures(loc: np.ndarray, masses: np.ndarray, rows: np.ndarray) -> Stacked:
    """The batch whose mixtures have the components `rows` of `loc` (K, r) and `masses` (K,)."""
    return mixture(loc[np.where(rows < 0, rows[:, :1], rows)], np.where(rows < 0, 0, masses[rows]))


class ClassDensity:
    """Σ mass · density over the components of one class, for points that each have their own."""

    def __init__(
        self, loc: np.ndarray, masses: np.ndarray, classes: np.ndarray, device: Any
    ) -> None:
        self.batch, self.owner, self.place = np.empty((3, len(classes)), np.intp)
        self.densities = []
        for number, (_, rows) in enumerate(class_batches(classes)):
            owner, place = np.nonzero(rows >= 0)
            kept = rows[owner, place]
            self.batch[kept], self.owner[kept], self.place[kept] = number, owner, place
            law = class_mixtures(loc, masses, rows)
            compiled = worth_compiling(1e4 * loc.size)
            density = law.density(accuracy=_ACCURACY, compiled=compiled and device is None)
            self.densities.append(density if device is None else moved(density, device))

    def log_sum(
        self, points: Points, component: np.ndarray, own: np.ndarray | None = None
    ) -> np.ndarray:
        """The log sum (R, m) over the class of each row's `component`.

        Given that component's `own` term, the sum leaves it out and is accurate relative to it.
        """
        result = np.empty(points.offset[:, 0].shape)
        for number in np.unique(self.batch[component]):
            rows = np.flatnonzero(self.batch[component] == number)
            which, density = component[rows], self.densities[number]
            at = Points(points.anchor[rows], points.offset[rows], self.owner[which])
            if own is None:
                result[rows] = density.log_total(at)
            else:
                result[rows] = density.sums(at, skip=self.place[which], floor=own[rows]).log_total
        return result
