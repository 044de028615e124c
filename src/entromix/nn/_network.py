"""Forward passes that return pre-noise activations as NumPy arrays."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

import numpy as np
import torch

from entromix.nn._isolation import Generators
from entromix.nn._noise import Layers
from entromix.nn._taps import Site, Tap, call_names, find_sites, listening

_TRIAL_ROWS = 13  # unlikely to equal the length of any other axis
_BATCH_ELEMENTS = 2**21
_MOST_BATCH = 2**13
_NARROW = 128  # values for each input in the widest layer
_MOST_ELEMENTS = 2**29
_MOST_ROUNDING = 0.005  # nats


class _Finished(Exception):
    """Ends a forward pass once every activation wanted is in hand."""


class Network:
    """A borrowed model with its inputs. Rows are indices into the inputs, and may repeat."""

    def __init__(
        self,
        model: torch.nn.Module,
        inputs: torch.Tensor,
        layers: "Layers | None",
        sigma: float | None,
        batch_size: int | None,
    ) -> None:
        self._model, self._inputs, self.size = model, inputs, len(inputs)
        self._generators = Generators(model, inputs)
        self._weight = next((p for p in model.parameters() if p.is_floating_point()), inputs)
        self._held: tuple[Tap, np.ndarray, torch.Tensor] | None = None
        self._trial = np.arange(_TRIAL_ROWS) * max(1, self.size // _TRIAL_ROWS) % self.size
        self.taps, widest = self._trace(layers, sigma)
        self._batch = batch_size or int(np.clip(_BATCH_ELEMENTS // widest, 16, _MOST_BATCH))
        self.is_narrow = widest <= _NARROW
        self._require_separate_rows()

    def activations(self, rows: np.ndarray, taps: Sequence[Tap]) -> list[np.ndarray]:
        """S (len(rows), width) at each tap, from one fresh pass of each row."""
        if (total := len(rows) * sum(tap.width for tap in taps)) > _MOST_ELEMENTS:
            raise ValueError(
                f"{len(rows):,} passes through these layers give {total:,} activations, above the "
                f"limit of {_MOST_ELEMENTS:,}. Use fewer inputs, or fewer layers at a time."
            )
        results: list[np.ndarray] = []
        for start in range(0, len(rows), self._batch):
            parts = self._forward(rows[start : start + self._batch], taps)
            results = results or [np.empty((len(rows), x.shape[1]), x.dtype) for x in parts]
            for result, part in zip(results, parts, strict=True):
                result[start : start + len(part)] = part
        return results

    def repeated(self, rows: np.ndarray, passes: int, taps: Sequence[Tap]) -> Iterator[list[Any]]:
        """S (some rows, passes, width) at each tap, a few rows at a time."""
        elements = passes * sum(tap.width for tap in taps)
        step = max(1, min(_MOST_BATCH // passes, _BATCH_ELEMENTS // elements))
        for start in range(0, len(rows), step):
            found = self.activations(np.repeat(rows[start : start + step], passes), taps)
            yield [x.reshape(-1, passes, x.shape[1]) for x in found]

    def starting_at(self, source: Tap, rows: np.ndarray) -> "Network":
        """The rest of the network, whose inputs are noisy outputs of `source` for these rows."""
        clean = torch.from_numpy(self.activations(rows, [source])[0])
        noisy = clean + source.site.sigma * torch.randn_like(clean)
        rest = copy.copy(self)
        rest.size, rest._held = len(rows), (source, rows, noisy)
        (target,) = (tap for tap in self.taps if tap is not source)
        same = np.zeros(_TRIAL_ROWS, np.intp)
        other = copy.copy(rest)
        other._held = source, self._trial, noisy[same]
        if self._disagree(rest, same, other, np.arange(_TRIAL_ROWS), [target], _TRIAL_ROWS):
            raise ValueError(
                f"Layer {target.name!r} depends on the input other than through {source.name!r}, "
                "as over a skip connection, so passes cannot be repeated from there. Choose a "
                "first layer that every path goes through."
            )
        rest.taps = [target._replace(is_random=not target.is_next)]
        return rest

    def _trace(self, layers: "Layers | None", sigma: float | None) -> tuple[list[Tap], int]:
        """The taps in the order of the forward pass, and the width of the widest layer of all."""
        sites, wanted = find_sites(self._model, layers, sigma)
        found: list[Tap] = []
        states, before, widths = [self._generators.state()], {}, [self._inputs[0].numel()]

        def note_state(module: Any, _: Any) -> None:
            before[module] = self._generators.state()

        def note_width(_: Any, __: Any, output: Any) -> None:
            widths.append(output.numel() // _TRIAL_ROWS if torch.is_tensor(output) else 0)

        def note_call(site: Site, call: int, clean: Any) -> None:
            now = self._generators.state()
            drawn = now if site.is_probe else before[site.module]
            is_first, is_next = (all(map(torch.equal, drawn, states[i])) for i in (0, -1))
            states.append(now)
            width = _flat(sites[site][0], site, clean, _TRIAL_ROWS).shape[1]
            found.append(Tap("", site, call, width, not is_first, is_next))

        with ExitStack() as hooks, listening(sites, note_call):
            for site in sites:
                hooks.enter_context(site.module.register_forward_pre_hook(note_state))
            for module in self._model.modules():
                if not isinstance(module, torch.jit.ScriptModule):
                    hooks.enter_context(module.register_forward_hook(note_width))
            self._model(self._batch_of(self._trial))
        calls, missed = Counter(tap.site for tap in found), dict.fromkeys(wanted)
        taps: list[Tap] = []
        for i, tap in enumerate(found):
            aliases = sites[tap.site]
            name = call_names(aliases, calls[tap.site])[tap.call]
            answers_to = {name} if calls[tap.site] == len(aliases) else {name, *aliases}
            if answers_to.intersection(wanted):
                follows = not taps or taps[-1][1:3] == found[i - 1][1:3]
                taps.append(tap._replace(name=name, is_next=tap.is_next and follows))
                missed = {other: None for other in missed if other not in answers_to}
        if not taps or (missed and layers is not None):
            _refuse_unreached(next(iter(missed)))
        return taps, max(widths)

    def _require_separate_rows(self) -> None:
        kept = _TRIAL_ROWS // 2
        changed = np.where(np.arange(_TRIAL_ROWS) < kept, self._trial, 0)
        if tap := self._disagree(self, self._trial, self, changed, self.taps, kept):
            raise ValueError(
                f"Layer {tap.name!r} is not a function of one input and PyTorch's random numbers: "
                "it changes with the rest of the batch, or from call to call. Batch norm needs "
                "track_running_stats=True, and the batch must be the first axis."
            )

    def _disagree(
        self, a: "Network", rows: Any, b: "Network", others: Any, taps: list[Tap], count: int
    ) -> Tap | None:
        """The first tap at which two passes under the same noise differ in the first rows."""
        with self._generators.kept():
            firsts = a._forward(rows, taps)
        for tap, x, y in zip(taps, firsts, b._forward(others, taps), strict=True):
            if not np.allclose(x[:count], y[:count], rtol=1e-4, atol=1e-2 * tap.site.sigma):
                return tap
        return None

    def _forward(self, rows: np.ndarray, taps: Sequence[Tap]) -> list[np.ndarray]:
        wanted, found = {(tap.site, tap.call): tap for tap in taps}, {}
        source, origins, outputs = self._held or (None, None, None)

        def listener(site: Site, call: int, clean: Any) -> Any:
            if tap := wanted.get((site, call)):
                found[tap] = _flat(tap.name, site, clean, len(rows))
                if len(found) == len(taps):
                    raise _Finished
            if source and (site, call) == (source.site, source.call):
                held = outputs[rows].reshape(clean.shape)  # type: ignore[index]
                return held.to(clean if clean.is_floating_point() else clean.device)
            return None

        sites = {tap.site for tap in [*taps, source] if tap}
        with listening(sites, listener), suppress(_Finished):
            self._model(self._batch_of(rows if origins is None else origins[rows]))
        for tap in taps:
            if tap not in found or found[tap].shape[1] != tap.width:
                _refuse_unreached(tap.name)
        return [found[tap] for tap in taps]

    def _batch_of(self, rows: np.ndarray) -> torch.Tensor:
        """A copy, so that a first layer may work in place."""
        batch = self._inputs.index_select(0, torch.from_numpy(rows).to(self._inputs.device))
        return batch.to(self._weight if batch.is_floating_point() else self._weight.device)


def _flat(name: str, site: Site, clean: Any, rows: int) -> np.ndarray:
    """A copy (rows, width) on the host, safe from in-place layers that follow."""
    if not torch.is_tensor(clean) or clean.is_complex() or clean.shape[:1] != (rows,):
        found = f"a {type(clean).__name__}"
        if torch.is_tensor(clean):
            found = f"{clean.dtype} of shape {tuple(clean.shape)}"
        raise ValueError(
            f"Layer {name!r} must give one real tensor with the batch as its first axis, but for "
            f"{rows} inputs it gave {found}. Choose other layers with layers=."
        )
    wide = torch.float32 if clean.is_floating_point() and clean.itemsize <= 4 else torch.float64
    flat = clean.detach().to("cpu", wide, copy=True).reshape(rows, -1).numpy()
    if not np.isfinite(flat).all():
        raise ValueError(f"Layer {name!r} gives NaN or infinity; the training may have diverged.")
    if not site.is_probe and clean.is_floating_point():
        # Rounding S + Z to steps of Δ adds a variance of Δ²/12, which no estimate sees.
        step = torch.finfo(clean.dtype).eps / site.sigma
        if step**2 * np.einsum("nd,nd->", flat, flat) / (48 * rows) > _MOST_ROUNDING:
            raise ValueError(
                f"Layer {name!r} works in {clean.dtype}, whose rounding is not small beside noise "
                f"of sigma={site.sigma:g}. Measure a copy in a wider type, as model.double() gives."
            )
    return flat


def _refuse_unreached(name: str) -> NoReturn:
    raise ValueError(
        f"Layer {name!r} does not run, with one shape, in every forward pass in evaluation mode. "
        "Choose other layers with layers=; for a compiled model, pass the original."
    )
