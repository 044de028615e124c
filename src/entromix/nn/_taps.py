"""Finds the places in a forward pass at which information is measured."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch

from entromix.nn._noise import (
    Layers,
    Noise,
    activations,
    attached_noise,
    chosen,
    module_named,
    named_modules,
)


class Site(NamedTuple):
    """A module to listen to. S is what a `Noise` receives, or what any other module returns."""

    module: torch.nn.Module
    sigma: float
    is_probe: bool  # whether the noise is the user's, for measurement only


class Tap(NamedTuple):
    """One call of a site's module."""

    name: str
    site: Site
    call: int
    width: int
    is_random: bool  # whether anything was drawn before it
    is_next: bool  # whether nothing was drawn since the tap before it


def find_sites(
    model: torch.nn.Module, layers: "Layers | None", sigma: float | None
) -> tuple[dict[Site, list[str]], list[str]]:
    """Each site with all the names of its layer, and the names that were asked for."""
    modules = named_modules(model)
    if layers is not None:
        wanted = chosen(modules, layers, "layers")
    elif not (wanted := [name for name, module in modules.items() if _has_noise(module)]):
        if sigma is None:
            raise ValueError(
                "The model has no noise, and without it I(X;T) is infinite or constant. Put noise "
                "in with em.nn.Noise or em.nn.add_noise, or pass sigma= to probe it as it is."
            )
        wanted = activations(modules, "layers")
    sites = {}
    for name in wanted:
        layer = module_named(modules, name if name in modules else name.split("#")[0], "layers")
        noise = _noise_of(layer)
        if _has_noise(layer):
            site = Site(noise, float(noise.sigma), False)
        elif sigma is None:
            raise ValueError(
                f"Layer {name!r} has no noise of its own. Pass sigma= to probe it, or choose a "
                "layer that has noise."
            )
        else:
            site = Site(layer, sigma, True)
        sites[site] = [alias for alias, module in modules.items() if module is layer]
    if sigma is not None and not any(site.is_probe for site in sites):
        raise ValueError(
            "sigma is for layers without noise, but all of these have their own. Leave it out, or "
            "choose other layers with layers=."
        )
    return sites, wanted


def _noise_of(layer: torch.nn.Module) -> Any:
    return attached_noise(layer) or (layer if isinstance(layer, Noise) else None)


def _has_noise(layer: torch.nn.Module) -> bool:
    return (noise := _noise_of(layer)) is not None and noise.sigma > 0


def call_names(aliases: list[str], calls: int) -> list[str]:
    """A module that runs twice is two layers: under its two names, or else numbered."""
    if calls in (1, len(aliases)):
        return aliases[:calls]
    return [f"{aliases[0]}#{call + 1}" for call in range(calls)]


@contextmanager
def listening(sites: Iterable[Site], listener: Callable[[Site, int, Any], Any]) -> Iterator[None]:
    """Call `listener(site, call, S)` in one forward pass. What it returns replaces the output."""
    calls: dict[Site, int] = defaultdict(int)

    def hook_for(site: Site) -> Callable[..., Any]:
        def hook(_: Any, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any) -> Any:
            calls[site] += 1
            clean = output if site.is_probe else (*args, *kwargs.values())[0]
            return listener(site, calls[site] - 1, clean)

        return hook

    with ExitStack() as hooks:
        for site in sites:
            hooks.enter_context(site.module.register_forward_hook(hook_for(site), with_kwargs=True))
        yield
