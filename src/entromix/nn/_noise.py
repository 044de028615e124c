"""Gaussian noise as a layer, or attached to the layers of an existing model."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, TypeAlias

import torch

from entromix._checks import non_negative

Layer: TypeAlias = "str | int | torch.nn.Module"
Layers: TypeAlias = "Layer | Iterable[Layer]"

_ATTACHED = "_entromix_noise"
_MOST_LISTED = 20


class Noise(torch.nn.Module):
    """T = S + Z, with fresh Z ~ N(0, σ²I) at every call.

    The noise is part of the model, so unlike dropout it stays on in evaluation mode. It follows
    `torch.manual_seed`, and gradients pass through it.

    Parameters
    ----------
    sigma
        The standard deviation. It can be set later; 0 turns the noise off.

    Examples
    --------
    >>> round(Noise(0.5)(torch.zeros(100_000)).std().item(), 1)
    0.5
    """

    def __init__(self, sigma: float) -> None:
        super().__init__()
        self.sigma = as_sigma(sigma)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if not x.is_floating_point() and not x.is_complex():
            x = x.to(torch.get_default_dtype())
        return torch.add(x, torch.randn_like(x), alpha=self.sigma)

    def extra_repr(self) -> str:
        return f"sigma={self.sigma:g}"


def add_noise(
    model: torch.nn.Module, sigma: float, after: "Layers | None" = None
) -> torch.nn.Module:
    """Put noise after layers of `model`, in place, and return it.

    Parameters, module names and `state_dict` stay as they are, so checkpoints and optimisers keep
    working. A layer that already has such noise gets the new `sigma`.

    Parameters
    ----------
    after
        Names from `model.named_modules()`, or the modules. By default, every activation module.

    Examples
    --------
    >>> model = add_noise(torch.nn.Sequential(torch.nn.Linear(2, 8), torch.nn.Tanh()), 0.1)
    >>> x = torch.zeros(1, 2)
    >>> torch.equal(model(x), model(x)), torch.equal(remove_noise(model)(x), model(x))
    (False, True)
    """
    sigma, modules = as_sigma(sigma), named_modules(model)
    names = activations(modules, "after") if after is None else chosen(modules, after, "after")
    for layer in [module_named(modules, name, "after") for name in names]:
        if noise := attached_noise(layer):
            noise.sigma = sigma
        else:
            # Not a child module, which a Sequential would take for one more of its layers.
            vars(layer)[_ATTACHED] = Noise(sigma), layer.register_forward_hook(_apply_noise)
    return model


def remove_noise(model: torch.nn.Module) -> torch.nn.Module:
    """Undo `add_noise`, in place, and return `model`. `Noise` modules stay."""
    for layer in named_modules(model).values():
        if attached_noise(layer):
            vars(layer).pop(_ATTACHED)[1].remove()
    return model


def as_sigma(sigma: Any) -> float:
    """A number, which may come as a tensor, as `0.1 * x.std()` does."""
    is_scalar = torch.is_tensor(sigma) and sigma.numel() == 1
    return non_negative("sigma", sigma.item() if is_scalar else sigma)


def attached_noise(layer: torch.nn.Module) -> Noise | None:
    return vars(layer).get(_ATTACHED, [None])[0]


def _apply_noise(layer: torch.nn.Module, _: Any, output: Any) -> torch.Tensor:
    if not torch.is_tensor(output):
        raise ValueError(
            f"{type(layer).__name__} returns a {type(output).__name__}, so noise cannot follow "
            "it. Choose a layer that returns one tensor."
        )
    return vars(layer)[_ATTACHED][0](output)


def named_modules(model: Any) -> dict[str, torch.nn.Module]:
    """Every module under every name that it has."""
    if not isinstance(model, torch.nn.Module):
        raise ValueError(
            f"model must be a torch.nn.Module, but got a {type(model).__name__}. For activations "
            "from another framework, use em.smoothed.information."
        )
    return dict(model.named_modules(remove_duplicate=False))


def chosen(modules: dict[str, torch.nn.Module], layers: Layers, argument: str) -> list[str]:
    """The names of `layers`, which may be given by name, by position or as modules."""
    names = []
    for layer in [layers] if isinstance(layers, str | Integral | torch.nn.Module) else layers:  # type: ignore[union-attr]
        if not isinstance(layer, torch.nn.Module):
            names.append(str(layer))
        elif aliases := [name for name, module in modules.items() if module is layer]:
            names += aliases
        else:
            raise ValueError(f"{argument} holds a {type(layer).__name__} that is not in the model.")
    if not names:
        raise ValueError(f"{argument} is empty; name at least one layer.")
    return names


def module_named(modules: dict[str, torch.nn.Module], name: str, argument: str) -> torch.nn.Module:
    if name not in modules:
        known = [repr(other) for other in modules if other]
        listed = ", ".join(known[:_MOST_LISTED]) + ", …" * (len(known) > _MOST_LISTED)
        raise ValueError(f"{argument} names {name!r}, but the model's layers are {listed}.")
    return modules[name]


def activations(modules: dict[str, torch.nn.Module], argument: str) -> list[str]:
    """The names of the modules such as ReLU and Tanh."""
    library = torch.nn.modules.activation
    kinds = tuple(getattr(library, kind) for kind in library.__all__ if "Attention" not in kind)
    if names := [name for name, module in modules.items() if isinstance(module, kinds)]:
        return names
    raise ValueError(f"The model has no activation modules, so choose its layers with {argument}=.")
