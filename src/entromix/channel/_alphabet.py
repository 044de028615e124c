"""A constellation once it is checked, and its split into independent parts."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from entromix._arrays import is_foreign, namespace, safe_log, to_numpy
from entromix._autodiff import is_tracked
from entromix._cached import cached_property
from entromix._checks import as_floats, require_finite
from entromix._families import Gaussian
from entromix._mixture import parameters
from entromix._mixture.stacked import Stacked
from entromix.channel._constellations import as_bits

_PRODUCT_SLACK = 1e-14  # in total variation: what rounding leaves of an exact product
_MOST_COORDINATES = 32  # to search for factors in


@dataclass(frozen=True, eq=False)
class Alphabet:
    """K points in d real dimensions, each with a positive probability and m ≥ 0 label bits."""

    points: np.ndarray  # (K, d)
    masses: np.ndarray  # (K,)
    bits: np.ndarray  # (K, m)

    @classmethod
    def of(cls, points: Any, probabilities: Any = None, bits: Any = None) -> "Alphabet":
        x = real_points("points", points)
        bits = getattr(points, "bits", None) if bits is None else bits
        labels = np.empty((len(x), 0), np.uint8) if bits is None else as_bits(bits, len(x))
        if probabilities is None:
            return cls(x, np.full(len(x), 1 / len(x)), labels)
        given = on_host("probabilities", probabilities)
        if given.size != len(x) or len(x) not in given.shape:
            raise ValueError(
                f"probabilities has shape {given.shape}, but there are {len(x)} points; give one "
                "for each."
            )
        try:
            masses, _ = parameters.masses(len(x), given.ravel(), None, x)
        except ValueError as error:
            raise ValueError(str(error).replace("weights", "probabilities")) from None
        return cls(x, masses, labels).with_masses(masses)

    def with_masses(self, masses: np.ndarray) -> "Alphabet":
        used = masses > 0
        return Alphabet(self.points[used], masses[used], self.bits[used])

    def without_labels(self) -> "Alphabet":
        return Alphabet(self.points, self.masses, self.bits[:, :0])

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def is_labelled(self) -> bool:
        return self.bits.shape[1] > 0

    @cached_property
    def amplitude(self) -> float:
        """The root of the mean power in one real dimension."""
        peak = np.abs(self.points).max() or 1.0
        return float(peak * np.sqrt(self.masses @ np.mean((self.points / peak) ** 2, axis=1)))

    @cached_property
    def word_entropy(self) -> float:
        """H(B) in nats. It is H(X) unless points share a label or labels share a point."""
        return entropy_of(np.bincount(distinct_rows(self.bits)[1], self.masses))

    def noiseless_rates(self) -> tuple[float, float]:
        """The MI and GMI, in nats, that a rising SNR approaches."""
        place = distinct_rows(self.points)[1]
        mi = entropy_of(np.bincount(place, self.masses))
        doubts = (entropy_of(np.bincount(2 * place + b, self.masses)) - mi for b in self.bits.T)
        return mi, self.word_entropy - sum(doubts) if self.is_labelled else 0.0

    def received(self, sigma: float) -> Stacked:
        """The law of Y/σ, as a flat batch of one."""
        unit = Gaussian(self.points[None] / sigma, np.ones((1, 1, self.dimension)))
        return Stacked((unit,), self.masses[None], np.log(self.masses)[None])

    @cached_property
    def factors(self) -> list[tuple["Alphabet", int]]:
        """Independent parts, whose rates add, and how often each occurs."""
        parts, rest = [], self
        for width in (1, 2) if self.dimension <= _MOST_COORDINATES else ():
            start = 0
            while start + width <= rest.dimension and rest.dimension >= 2 * width:
                if split := rest._split(slice(start, start + width)):
                    parts.append(split[0])
                    rest = split[1]
                else:
                    start += width
        keys = [part._fingerprint() for part in (*parts, rest)]
        by_key = dict(zip(keys, (*parts, rest), strict=True))
        return [(by_key[key], times) for key, times in Counter(keys).items()]

    def _split(self, axes: slice) -> tuple["Alphabet", "Alphabet"] | None:
        """These coordinates with the bits that they decide, and the rest, if independent."""
        mine, a = distinct_rows(self.points[:, axes])
        if 2 * len(mine) > len(a) > 2:
            return None
        decided = (self.bits[mine][a] == self.bits).all(axis=0)
        points, bits = np.delete(self.points, axes, axis=1), self.bits[:, ~decided]
        others, b = distinct_rows(np.hstack([points, bits]))
        if (cells := len(mine) * len(others)) > len(a):
            return None
        joint = np.bincount(a * len(others) + b, self.masses, cells).reshape(len(mine), -1)
        p, q = joint.sum(axis=1), joint.sum(axis=0)
        if np.abs(joint - p[:, None] * q).sum() > _PRODUCT_SLACK:
            return None
        first = Alphabet(self.points[mine, axes], p, self.bits[mine][:, decided])
        return first, Alphabet(points[others], q, bits[others])

    def _fingerprint(self) -> tuple[Any, ...]:
        masses = self.masses.round(15)
        return self.dimension, self.points.tobytes(), masses.tobytes(), self.bits.tobytes()


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One index for each distinct row, and the number of every row among those."""
    rows = np.ascontiguousarray(rows + 0)  # −0.0 becomes 0.0
    whole = rows.view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]
    return np.unique(whole, return_index=True, return_inverse=True)[1:]


def entropy_of(masses: np.ndarray) -> float:
    return 0.0 - float(masses @ np.maximum(safe_log(masses), -1e300))


def real_points(name: str, value: Any) -> np.ndarray:
    """Points as (K, d) on the host. A complex coordinate becomes two, I and Q."""
    x = on_host(name, value, allow_complex=True)
    if x.ndim not in (1, 2) or not x.size or (x.ndim == 2 and len(x) == 1 and x.size > 1):
        raise ValueError(
            f"{name} has shape {x.shape}; give a vector of real or complex numbers, or a matrix "
            "with one point in each row."
        )
    x = np.ascontiguousarray(x.reshape(len(x), -1)).view(np.float64)
    require_finite(name, x, axis=-2, item="point")
    return x


def on_host(name: str, value: Any, *, allow_complex: bool = False) -> np.ndarray:
    """A NumPy copy in double precision. An array that tracks gradients is refused."""
    if is_tracked(value):
        raise ValueError(
            f"{name} tracks gradients, which the channel functions do not give. Detach it, or "
            "differentiate entromix.information(entromix.smooth(points, sigma))."
        )
    if allow_complex and _is_complex(value):
        z = value if is_foreign(value) else np.asanyarray(value)
        return on_host(name, z.real) + 1j * on_host(name, z.imag)
    return to_numpy(*as_floats(**{name: value}))


def _is_complex(value: Any) -> bool:
    if is_foreign(value):
        return namespace(value).isdtype(value.dtype, "complex floating")
    try:
        return np.iscomplexobj(value)
    except (ValueError, RuntimeError):  # `as_floats` says what is wrong
        return False
