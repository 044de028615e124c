"""Achievable rates of a real link, from the symbols that went in and came out."""

import math
from typing import Any

import numpy as np

from entromix._arrays import like
from entromix._estimate import Estimate
from entromix._measures.options import shaped
from entromix._mixture import smooth
from entromix._units import Unit
from entromix.channel._alphabet import Alphabet, distinct_rows, real_points
from entromix.channel._constellations import as_bits
from entromix.channel._rate import Rates, kind_of

_BLOCKS = 32
_CONFIDENCE = 0.995  # the margin over the promised 99% pays for skew
_LEAST_REPEATS = 8  # of a point, on average
_LEAST_NOISE = 1e-8  # relative to the signal
_RARE_LOSS = 16.0  # nats that symbol errors may hide when a record happens to have none


def measured_rate(
    sent: Any, received: Any, *, points: Any = None, bits: Any = None, base: float | None = 2
) -> Rates:
    """The rates that a receiver achieves on a recorded link by treating its noise as Gaussian.

    The channel q(y|x) = N(Ax + b, C) is fitted to the record, so gain, phase, offset and I/Q
    imbalance cost nothing. The MI is the mean of ln q(y|x)/q(y), and the GMI is H(B) plus the
    means of ln q(b_i|y). Whatever the true noise, they are lower bounds on the link's own.

    Parameters
    ----------
    sent, received
        n real or complex symbols or rows of coordinates, aligned in time. The points and their
        probabilities are those seen in `sent`.
    points
        The constellation, at any scale, to look up labels in.
    bits
        The labels of `points` or, without those, of each sent symbol.
    base
        The base of the logarithm. The default gives bits.

    Returns
    -------
    Rates
        `lower` and `upper` are a 99% confidence interval, which allows for noise that is
        correlated over much less than n/32 symbols. `snr_db` and `sigma` are those of the fit.

    Examples
    --------
    >>> import numpy as np, entromix as em
    >>> rng, c = np.random.default_rng(0), em.channel.qam(16)
    >>> x = rng.choice(c, 100_000)
    >>> y = 0.5j * (x + 1.257 * (rng.normal(size=len(x)) + 1j * rng.normal(size=len(x))))
    >>> r = em.channel.measured_rate(x, y, points=c)
    >>> print(f"{r.snr_db:.1f} dB: {r.mi:.1f} and {r.gmi:.1f} bit")
    5.0 dB: 2.0 and 1.9 bit
    """
    unit, x, y = Unit.of(base), real_points("sent", sent), real_points("received", received)
    if len(x) != len(y):
        raise ValueError(f"sent has {len(x)} symbols but received has {len(y)}; align them first.")
    alphabet, index = _observed(x, points, bits)
    (n, d), size = y.shape, len(alphabet.points)
    if size < 2 or n < max(2 * _BLOCKS, _LEAST_REPEATS * size):
        raise ValueError(
            f"sent has {n} symbols, {size} of them distinct. Pass the ideal symbols of a "
            f"constellation: at least {2 * _BLOCKS}, and {_LEAST_REPEATS} for each point."
        )
    centres, y, snr_db, sigma = _whitened_fit(alphabet.points, index, y)

    def log_density(weights: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        return smooth(centres, 1.0, weights=weights).log_prob(y[rows]) + math.log(weights.sum())

    everyone = log_density(alphabet.masses, slice(None))
    own = -(np.sum((y - centres[index]) ** 2, axis=1) + d * math.log(2 * math.pi)) / 2
    terms = [own - everyone]
    if alphabet.is_labelled:
        word = distinct_rows(alphabet.bits)[1]
        metric = -np.log(np.bincount(word, alphabet.masses))[word[index]]
        for bit in alphabet.bits.T:
            for value in np.unique(bit):
                rows = np.flatnonzero(bit[index] == value)
                metric[rows] += log_density(alphabet.masses * (bit == value), rows) - everyone[rows]
        terms.append(metric)
    # Fitting the channel and the probabilities to the same record shifts the mean by χ²/2n.
    fitted = size + d * (x.shape[1] + 1) + d * (d + 1) / 2
    margin = (fitted / 2 + 2 * math.sqrt(fitted) + _RARE_LOSS) / n
    template = like(np.zeros(1), kind_of(sent, received))
    floors = 0.0, -math.inf
    mi, *gmi = (
        _mean(values, margin, (floor, math.log(size)), unit, template)
        for values, floor in zip(terms, floors, strict=False)
    )
    return Rates(mi, gmi[0] if gmi else None, snr_db, sigma)


def _observed(x: np.ndarray, points: Any, bits: Any) -> tuple[Alphabet, np.ndarray]:
    """The points that were sent, with their frequencies and labels, and each symbol's number."""
    if points is None:
        labels = np.empty((len(x), 0), np.uint8) if bits is None else as_bits(bits, len(x))
    else:
        known = Alphabet.of(points, None, bits)
        nearest = _matches(x, known.points)
        x, labels = known.points[nearest], known.bits[nearest]
    first, index = distinct_rows(np.hstack([x, labels]))
    return Alphabet(x[first], np.bincount(index) / len(x), labels[first]), index


def _matches(x: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The point that each symbol is, if need be at another scale."""
    from scipy.spatial import KDTree

    sizes = [norms[norms > 0] for norms in (np.linalg.norm(a, axis=1) for a in (x, points))]
    if x.shape[1] == points.shape[1] and all(map(len, sizes)):
        tree = KDTree(points)
        for scale in (1, sizes[1].max() / sizes[0].max(), sizes[1].min() / sizes[0].min()):
            distance, nearest = tree.query(scale * x)
            if distance.max() <= 1e-3 * sizes[1].max():
                return nearest
    raise ValueError(
        "sent has symbols that are not among points, at any scale; pass the constellation that "
        "was sent, or leave points out and give bits for each symbol."
    )


def _whitened_fit(
    points: np.ndarray, index: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The fitted centres and y, where the noise is standard; the SNR in dB; and σ."""
    mean = points[index].mean(axis=0)
    y = y - y.mean(axis=0)
    gain = np.linalg.lstsq(points[index] - mean, y)[0]
    centres = (points - mean) @ gain
    noise = y - centres[index]
    variances, axes = np.linalg.eigh(noise.T @ noise / len(y))
    if not (spread := np.mean(y**2)):
        raise ValueError("received is constant; pass the symbols that came out of the link.")
    variances = np.maximum(variances, max(_LEAST_NOISE**2 * spread, 1e-12 * variances.max()))
    power = max(float(np.mean((points[index] @ gain) ** 2)), 1e-100 * spread)
    whitener, variance = axes / np.sqrt(variances), float(variances.mean())
    return centres @ whitener, y @ whitener, 10 * math.log10(power / variance), math.sqrt(variance)


def _mean(
    values: np.ndarray, margin: float, limits: tuple[float, float], unit: Unit, template: Any
) -> Estimate:
    """The mean of a time series. Means of long blocks show any memory in it."""
    from scipy.special import stdtrit

    blocks = np.array([block.mean() for block in np.array_split(values, _BLOCKS)])
    error = margin + max(
        stdtrit(len(v) - 1, (1 + _CONFIDENCE) / 2) * v.std(ddof=1) / math.sqrt(len(v))
        for v in (values, blocks)
    )
    value, lower, upper = np.clip(values.mean() + error * np.array([0, -1, 1]), *limits)
    fields = (shaped(np.array(x / unit.nats), template) for x in (value, error, lower, upper))
    return Estimate(*fields, unit.name, "measured", True)  # type: ignore[call-arg]
