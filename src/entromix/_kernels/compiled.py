"""Lays terms and points out for the compiled tile loop, in the narrowest type that is accurate."""

import math
from dataclasses import dataclass

import numpy as np

from entromix._arrays import safe_log
from entromix._kernels import tiles
from entromix._kernels.lanes import LANE_BYTES
from entromix._kernels.terms import Points, Profile, Sums, Terms

LOG2_E = 1 / math.log(2)
_FORMS = {Profile.LAPLACE: tiles.LAPLACE, Profile.BOX: tiles.BOX, Profile.BALL: tiles.BALL}
_GAIN_UNITS = {Profile.GAUSSIAN: math.sqrt(LOG2_E / 2), Profile.LAPLACE: LOG2_E}


@dataclass(frozen=True)
class CompiledKernel:
    """Runs on NumPy arrays. See `Density` for the meaning of each reduction."""

    form: int
    packed: tiles.Packed
    size: int
    origin: np.ndarray  # (B, d), subtracted from points
    whitener: np.ndarray | None  # the gain that all terms share, applied to points
    level: np.ndarray  # (B,) the greatest log height, kept out of the narrow type
    cutoff: float
    rounding: float

    def sums(self, points: Points, skip: np.ndarray | None, floor: np.ndarray | None) -> Sums:
        (total, moment), top = self._run(tiles.SUMS, 2, points, skip, floor)
        mean = top + moment / (LOG2_E * np.maximum(total, np.finfo(total.dtype).tiny))
        return Sums(top + safe_log(total), np.where(total > 0, mean, 0.0))

    def log_total(self, points: Points) -> np.ndarray:
        (total, _), top = self._run(tiles.SUMS, 2, points, None, None)
        return top + safe_log(total)

    def posteriors(self, points: Points, log_total: np.ndarray) -> np.ndarray:
        shares, _ = self._run(tiles.POSTERIORS, self.packed.size, points, None, log_total)
        return shares[: self.size].swapaxes(0, 1)

    def _run(
        self,
        reduction: int,
        outputs: int,
        points: Points,
        skip: np.ndarray | None,
        top: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The loop's outputs (outputs, R, m), and the final reference score (R, m) in nats."""
        dtype = self.packed.height.dtype
        width = LANE_BYTES // dtype.itemsize
        rows, d, m = points.offset.shape
        owner = points.owner if len(self.level) > 1 else np.zeros(1, np.intp)
        # A group of lanes must belong to one sum, so in a batch each row fills whole groups.
        stride = m if len(self.level) == 1 else -(-m // width) * width
        groups = -(-rows * stride // width)

        def rows_of(flat: np.ndarray) -> np.ndarray:
            return flat[..., : rows * stride].reshape(*flat.shape[:-1], rows, stride)[..., :m]

        x = np.zeros((d, groups * width), dtype)
        self._place(points, owner, rows_of(x).swapaxes(0, 1))
        level = self.level[owner, None]
        if self.form == tiles.LINEAR:
            level = level - rows_of(np.einsum("kp,kp->p", x, x)) / LOG2_E
        lowest = np.finfo(dtype).min / 4
        reference = np.full(groups * width, lowest, dtype)
        if top is not None:
            rows_of(reference)[...] = np.maximum((top - level) * LOG2_E, lowest)
        skipped = np.full(groups * width, -1, np.intp)
        if skip is not None:
            rows_of(skipped)[...] = skip[:, None]
        out = np.zeros((outputs, groups * width), dtype)
        tiles.tile_loop(self.form)(
            reduction,
            self.packed,
            np.ascontiguousarray(x.reshape(d, groups, width).swapaxes(0, 1)),
            np.repeat(owner, groups // len(owner)),
            skipped,
            self.cutoff,
            reference,
            np.empty(tiles.CHUNK * width, dtype),
            out,
        )
        return rows_of(out), level + rows_of(reference).astype(np.float64) / LOG2_E

    def _place(self, points: Points, owner: np.ndarray, out: np.ndarray) -> None:
        """Write the centred, and perhaps whitened, points into out (R, d, m)."""
        anchor = (points.anchor - self.origin[owner])[..., None]
        if self.whitener is None:
            np.add(
                anchor.astype(points.offset.dtype if out.itemsize == 4 else float),
                points.offset,
                out=out,
            )
        else:
            out[...] = _apply(self.whitener[owner], anchor + points.offset)


def compile_terms(terms: Terms, accuracy: float) -> CompiledKernel | None:
    """The fastest kernel whose logarithms err by less than `accuracy`, if there is one."""
    assert isinstance(terms.profile, Profile)
    d = terms.loc.shape[-1]
    gain = terms.gain * _GAIN_UNITS.get(terms.profile, 1.0)
    origin = terms.loc.mean(axis=1)
    loc = terms.loc - origin[:, None]
    # Rounding grows with how far the terms lie from the origin, in units of their own scales.
    if terms.is_spherical:
        loc = np.ascontiguousarray(_apply(gain[:, 0], loc.mT).mT)
        radii = np.einsum("bkd,bkd->bk", loc, loc)
        reach = math.sqrt(radii.max())
    else:
        stretch = np.abs(gain).max(axis=-2) if terms.is_correlated else gain
        reach = float(np.linalg.norm((np.abs(loc) + 1 / stretch) * stretch, axis=-1).max())
    if terms.is_correlated:
        reach += float(
            np.max(np.abs(gain).max(axis=(-2, -1)) / np.diagonal(gain, 0, -2, -1).min(-1))
        )
    general = tiles.TRIANGULAR if terms.is_correlated else tiles.DIAGONAL
    direct = tiles.SPHERE if terms.is_spherical else _FORMS.get(terms.profile, general)
    loss = 2 * reach + d + math.sqrt(terms.size) + 8
    # Float64 boxes are not centred, so that a point on an edge stays on it.
    uncentred = float(np.abs(terms.loc * gain).max()) * d if direct == tiles.BOX else 0.0
    options = [
        (np.float32, direct, 2**-24 * loss),
        (np.float64, direct, 2**-53 * (loss + uncentred)),
    ]
    if terms.is_spherical:
        options.insert(0, (np.float32, tiles.LINEAR, 2**-24 * (loss + reach * reach)))
    elif not 1e-15 < stretch.min() <= stretch.max() < 1e15:
        del options[0]  # these units would overflow float32
    if options[-1][2] > accuracy:
        return None
    dtype, form, rounding = next(option for option in options if option[2] <= accuracy)

    level = terms.log_height.max(axis=1)
    level = np.where(np.isfinite(level), level, 0.0)
    height = (terms.log_height - level[:, None]) * LOG2_E
    hulls = _hulls(height, loc) if terms.is_spherical and terms.size > 4 * tiles.CHUNK else None
    whitener = gain[:, 0] if terms.is_spherical else None
    if form == tiles.LINEAR:
        height, loc = height - radii, 2 * loc
    elif form == tiles.TRIANGULAR:
        loc = (gain @ loc[..., None])[..., 0]
        gain = gain[(..., *np.tril_indices(d))]
    elif form == tiles.BOX and dtype is np.float64:
        origin, loc = np.zeros_like(origin), terms.loc
    size = -(-terms.size // tiles.BLOCK) * tiles.BLOCK
    gain = np.broadcast_to(gain, (*height.shape, gain.shape[-1])) if whitener is None else None
    packed = tiles.Packed(
        size,
        _pad_terms(height, size, -np.inf).astype(dtype).ravel(),
        _interleave(loc, size, dtype),
        np.empty(0, dtype) if gain is None else _interleave(gain, size, dtype),
        np.empty(0, dtype) if hulls is None else hulls.astype(dtype).ravel(),
    )
    # All the terms passed over must together stay below the rounding.
    neglected = max(rounding, accuracy / 4)
    cutoff = math.log2(terms.size / neglected)
    return CompiledKernel(
        form, packed, terms.size, origin, whitener, level, cutoff, rounding + neglected
    )


def _apply(gain: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return gain @ columns if gain.ndim == 3 else gain[..., None] * columns


def _pad_terms(values: np.ndarray, size: int, fill: float) -> np.ndarray:
    padded = np.full((values.shape[0], size, *values.shape[2:]), fill, values.dtype)
    padded[:, : values.shape[1]] = values
    return padded


def _interleave(values: np.ndarray, size: int, dtype: type) -> np.ndarray:
    """(B, K, n) as the flat array (B, K/4, n, 4)."""
    blocks = _pad_terms(values.astype(dtype), size, 0).reshape(-1, tiles.BLOCK, values.shape[-1])
    return blocks.swapaxes(1, 2).ravel()


def _hulls(height: np.ndarray, loc: np.ndarray) -> np.ndarray:
    starts = np.arange(0, height.shape[1], tiles.CHUNK)
    tallest = np.maximum.reduceat(height, starts, axis=1)[..., None]
    corners = np.minimum.reduceat(loc, starts, axis=1), np.maximum.reduceat(loc, starts, axis=1)
    return np.concatenate([tallest, *corners], axis=-1)
