"""Gray PAM, PSK and square QAM, and the reading of bit labels."""

from typing import Any, Self

import numpy as np

from entromix._arrays import to_numpy
from entromix._checks import as_floats, count, require

_MOST_POINTS = 2**20


class Constellation(np.ndarray):
    """A NumPy array of points that carries their labels `bits`, (K, m).

    Copies and elementwise arithmetic, such as scaling or rotating, keep the labels. Indexing and
    reshaping drop them, since they may reorder the points.

    Examples
    --------
    >>> c = Constellation([-3, -1, 1, 3], bits=[0, 1, 3, 2]) / 3
    >>> c.bits.tolist()
    [[0, 0], [0, 1], [1, 1], [1, 0]]
    """

    bits: np.ndarray | None

    def __new__(cls, points: Any, bits: Any = None) -> Self:
        self = np.array(points).view(cls)
        self.bits = None if bits is None else as_bits(bits, len(self))
        return self

    def __array_finalize__(self, source: Any) -> None:
        self.bits = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if context is None or array.shape != self.shape or array.dtype.kind not in "fc":
            return array[()] if return_scalar else np.asarray(array)
        result = array if isinstance(array, Constellation) else array.view(Constellation)
        result.bits = self.bits
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Constellation, (np.asarray(self), self.bits)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return self.__reduce__()

    def copy(self, order: Any = "C") -> Self:
        return type(self)(np.asarray(self).copy(order), self.bits)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Self:
        return self.copy()


def pam(order: int) -> Constellation:
    """Gray PAM: the real points ±1, ±3, ..., in rising order.

    >>> pam(4)
    Constellation([-3., -1.,  1.,  3.])
    """
    index = np.arange(_power_of(2, order))
    return Constellation(2.0 * index + 1 - len(index), _gray(index))


def psk(order: int) -> Constellation:
    """Gray PSK: the complex points exp(2πik/order). `psk(2)` is complex too; `pam(2)` is real.

    >>> psk(4).bits.tolist()
    [[0, 0], [0, 1], [1, 1], [1, 0]]
    """
    index = np.arange(_power_of(2, order))
    return Constellation(np.exp(2j * np.pi * index / len(index)), _gray(index))


def qam(order: int) -> Constellation:
    """Gray square QAM on the odd integers. The first half of the bits label I, the rest Q.

    >>> qam(4)
    Constellation([-1.-1.j, -1.+1.j,  1.-1.j,  1.+1.j])
    """
    side = round(_power_of(4, order) ** 0.5)
    i, q = np.divmod(np.arange(side * side), side)
    return Constellation(2 * i + 1 - side + 1j * (2 * q + 1 - side), _gray(i) * side + _gray(q))


def as_bits(labels: Any, size: int) -> np.ndarray:
    """Labels as zeros and ones (size, m), from those, from whole numbers or from bit strings."""
    if np.asarray(labels, dtype=object).ndim == 1 and all(isinstance(x, str) for x in labels):
        labels = _from_strings([str(word) for word in labels])
    values = to_numpy(*as_floats(bits=labels))
    if values.ndim == 2 and len(values) != size and values.shape[1] == size:
        values = values.T
    if values.ndim not in (1, 2) or len(values) != size or not values.size:
        raise ValueError(
            f"bits has shape {values.shape}, but there are {size} points; give one row of "
            "bits or one whole number for each point."
        )
    if values.size == size:
        return _from_numbers(values.ravel())
    require("bits", values, lambda v: (v == 0) | (v == 1), "0 or 1", axis=-2, item="point")
    return values.astype(np.uint8)


def binary_digits(numbers: np.ndarray, width: int) -> np.ndarray:
    """The bits (n, width) of whole numbers, the most significant first."""
    return (numbers[:, None] >> np.arange(width - 1, -1, -1) & 1).astype(np.uint8)


def _from_numbers(values: np.ndarray) -> np.ndarray:
    rule = "whole numbers from 0, or rows of 0 and 1"
    require("bits", values, lambda v: (v >= 0) & (v < 2**53) & (v == np.floor(v)), rule)
    numbers = values.astype(np.int64)
    top = int(numbers.max())
    if numbers.min() == 1 and top > 1 and top.bit_count() == 1:  # counted from 1, as in MATLAB
        numbers, top = numbers - 1, top - 1
    elif top > max(2 * len(numbers), 9) and all(set(str(n)) <= {"0", "1"} for n in numbers):
        return _from_strings([str(n).zfill(len(str(top))) for n in numbers])  # zeros were lost
    return binary_digits(numbers, max(top.bit_length(), 1))


def _from_strings(words: list[str]) -> np.ndarray:
    for word in words:
        if set(word) - {"0", "1"} or len(word) != len(words[0]):
            raise ValueError(f"bits must be strings of 0 and 1 of one length, but got {word!r}.")
    return np.array([[digit == "1" for digit in word] for word in words], np.uint8)


def _gray(index: np.ndarray) -> np.ndarray:
    return index ^ (index >> 1)


def _power_of(base: int, order: Any) -> int:
    size = count("order", order, least=base)
    if size > _MOST_POINTS or size.bit_count() > 1 or (base == 4 and size.bit_length() % 2 == 0):
        raise ValueError(
            f"order must be a power of {base} up to {_MOST_POINTS:,}, but got {size}; pass any "
            "other constellation as an array of points."
        )
    return size
