"""Rates at one noise level or many."""

import math
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, Unpack

import numpy as np

from entromix._arrays import Array, is_foreign, like, namespace
from entromix._checks import as_floats, count, require, require_positive
from entromix._estimate import Estimate
from entromix._integration import Goal
from entromix._measures.entropy import Information
from entromix._measures.options import Keywords, Options, shaped
from entromix._progress import Progress
from entromix._random import host_seed
from entromix.channel._alphabet import Alphabet, on_host
from entromix.channel._codes import SAMPLED, Code, Codebook
from entromix.channel._symbols import joined_methods, symbol_rates

Source: TypeAlias = Alphabet | Codebook

MOST_DB = 1000


@dataclass(frozen=True, repr=False)
class Rates:
    """Rates per symbol, or per codeword. For an array of noise levels every field is an array.

    Attributes
    ----------
    mi
        The mutual information I(X;Y).
    gmi
        The bit-metric rate H(B) − Σ H(B_i|Y), or None without labels. It can be negative.
    snr_db, sigma
        The noise: 10 log₁₀ E|X|²/(d σ²), and its deviation in one real dimension.
    """

    mi: Estimate
    gmi: Estimate | None
    snr_db: Array
    sigma: Array

    def __repr__(self) -> str:
        gmi = "" if self.gmi is None else f", GMI {self.gmi}"
        where = f" at {float(self.snr_db):.6g} dB" if np.ndim(self.snr_db) == 0 else ""
        return f"MI {self.mi}{gmi}{where}"


def rate(
    points: Any,
    *,
    snr_db: Any = None,
    sigma: Any = None,
    probabilities: Any = None,
    bits: Any = None,
    words: int | None = None,
    **keywords: Unpack[Keywords],
) -> Rates:
    """The mutual information and the bit-metric rate of Y = X + σZ.

    Parameters
    ----------
    points
        K real or complex numbers, K rows of coordinates, or a `Code`.
    snr_db, sigma
        The noise, as one of the two: E|X|²/(d σ²) in dB, or the deviation in each of the d real
        dimensions. An array of levels gives arrays of rates.
    probabilities
        Relative weights (K,), zeros allowed. The power is taken under them.
    bits
        Labels: (K, m) zeros and ones, K whole numbers, or K bit strings. What `qam`, `psk` and
        `pam` return brings its own.
    words
        Estimate a code's rate from this many random codewords. By default that is done only
        where the code is too large to enumerate.
    base
        The base of the logarithm. The default, 2, gives bits; `math.e` or None gives nats.
    tol
        The error allowed. The default is 1e-6 where the points have at most two dimensions or
        are a product of such sets (1e-4 for float32 tensors), 2e-3 for each message bit of a code
        with over 256 words, and otherwise 1e-3.
    rtol, draws, method, rng, executor, progress
        As for `entromix.entropy`.

    Examples
    --------
    >>> import entromix as em
    >>> r = em.channel.rate(em.channel.qam(16), snr_db=5)
    >>> print(f"{r.mi:.5f} {r.gmi:.5f}")
    1.97317 1.93157
    >>> em.channel.rate([-1, 1], snr_db=[0, 10]).mi.value.round(4)
    array([0.4859, 0.9968])
    """
    source = as_source(points, probabilities, bits, words)
    levels = noise_levels(source, snr_db, sigma)
    kind = kind_of(points, probabilities, snr_db, sigma)
    options = options_for(keywords, usual_tolerance(source, keywords, kind))
    return sweep(source, *levels, options, kind)


def as_source(points: Any, probabilities: Any, bits: Any, words: int | None = None) -> Source:
    if not isinstance(points, Code):
        if words is not None:
            raise ValueError("words is for codes; leave it out for a constellation.")
        return Alphabet.of(points, probabilities, bits)
    if probabilities is not None or bits is not None:
        raise ValueError(
            "A code takes no probabilities or bits; pass code.words() as the points to use them."
        )
    return Codebook(points, None if words is None else count("words", words, least=16))


def is_planar(source: Source, keywords: Keywords) -> bool:
    """Whether the rates come from quadrature in at most two dimensions, where digits are cheap."""
    return (
        isinstance(source, Alphabet)
        and keywords.get("method", "auto") in ("auto", "quadrature")
        and all(part.dimension <= 2 for part, _ in source.factors)
    )


def options_for(keywords: Keywords, tol: float) -> Options:
    """The checked keywords, with bits and `tol` as defaults."""
    return Options.of(**(Keywords(base=2, tol=tol) | keywords))


def usual_tolerance(source: Source, keywords: Keywords, kind: Array) -> float:
    """The accuracy of a rate that is quick to reach, and that an array like `kind` can hold."""
    if is_planar(source, keywords):
        return 1e-6 if kind.dtype == namespace(kind).float64 else 1e-4
    if isinstance(source, Codebook) and source.code.rank > 8:
        return 2e-3 * source.code.rank
    return 1e-3


def noise_levels(source: Source, snr_db: Any, sigma: Any) -> tuple[np.ndarray, np.ndarray]:
    """Both the SNR and σ, from either."""
    if (snr_db is None) == (sigma is None):
        raise ValueError("Pass exactly one of snr_db and sigma.")
    name, given = ("snr_db", snr_db) if sigma is None else ("sigma", sigma)
    level = on_host(name, given)
    if not level.size:
        raise ValueError(f"{name} is empty; give at least one noise level.")
    if not source.amplitude:
        raise ValueError("points has no power, so it has no SNR; give a point other than 0.")
    if sigma is not None:
        require_positive(name, level)
    db = level if sigma is None else 20 * (math.log10(source.amplitude) - np.log10(level))
    require("The SNR in dB", db, lambda v: np.abs(v) <= MOST_DB, f"within ±{MOST_DB}")
    return db, source.amplitude * 10 ** (-db / 20) if sigma is None else level


def kind_of(*arguments: Any) -> Array:
    """A real array of the library and on the device that results should have."""
    for value in filter(is_foreign, arguments):
        xp = namespace(value)
        return as_floats(value=xp.abs(value) if xp.isdtype(value.dtype, "numeric") else value)[0]
    return np.zeros(())


def rates_at(source: Source, sigma: float, goal: Goal) -> tuple[Information, ...]:
    """The MI and, with labels, the GMI, in nats."""
    if isinstance(source, Codebook):
        return (source.information(sigma, goal),)
    return symbol_rates(source, sigma, goal)[: 1 + source.is_labelled]


def sweep(
    source: Source, snr_db: np.ndarray, sigma: np.ndarray, options: Options, kind: Array
) -> Rates:
    goal = replace(options.goal, rng=np.random.default_rng(host_seed(options.goal.rng, kind)))
    bar = Progress(False)
    if sigma.size > 1:  # then the bar counts levels
        bar, goal = goal.progress, replace(goal, progress=bar)
    found = []
    with bar, goal.progress:
        bar.expect(sigma.size)
        for level in sigma.flat:
            found.append(rates_at(source, float(level), goal))
            bar.advance(1)
    if isinstance(source, Codebook) and source.sampled:  # like draws, words fixes the work
        options = replace(options, goal=replace(goal, draws=source.sampled))
    template = like(np.zeros((*sigma.shape, 1)), kind)
    mi, *gmi = (_estimate(column, options, template) for column in zip(*found, strict=True))
    return Rates(mi, gmi[0] if gmi else None, shaped(snr_db, template), shaped(sigma, template))


def _estimate(levels: tuple[Information, ...], options: Options, template: Array) -> Estimate:
    value, error, lower, upper = np.hstack([level[:4] for level in levels])
    method, note = joined_methods(levels), ""
    if SAMPLED in method and (error > options.goal.target(value)).any():
        note = (
            f"Sampled words leave an error of {error.max() / options.unit.nats:.2g}. A sample of n "
            "words resolves only rates well below log n; raise words=, or use lower and upper."
        )
    return options.estimate(value, error, (lower, upper), method, template, note)
