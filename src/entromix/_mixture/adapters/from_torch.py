"""PyTorch's distributions. Parameters keep their graph, and none is read back from its device."""

import math
from typing import Any

from entromix._arrays import Array, logsumexp, namespace, safe_log
from entromix._checks import as_floats, require_finite, require_positive
from entromix._families import Box, CorrelatedGaussian, Gaussian, Laplace, LocationScale
from entromix._mixture.adapters.recognise import Unsupported, describe, is_a
from entromix._mixture.model import Mixture

_PARAMETERS = {
    "Normal": ("loc", "scale"),
    "Laplace": ("loc", "scale"),
    "Uniform": ("low", "high"),
    "MultivariateNormal": ("loc", "scale_tril"),
}


def from_torch(model: Any) -> Mixture | None:
    if not is_a(model, "torch.distributions.Distribution"):
        return None
    if not _is(model, "MixtureSameFamily"):
        return Mixture._of(_stack(model, (*model.batch_shape, 1)), None, None)
    components, label = model.component_distribution, model.mixture_distribution
    stack = _stack(components, tuple(components.batch_shape))
    # Use what the user gave: the logits that PyTorch derives from a probability of 0 are finite.
    is_logits = label._param is vars(label).get("logits")
    given, template = as_floats(weights=label._param, components=stack.loc[..., :0])
    xp = namespace(given)
    if is_logits:
        log_masses = given - logsumexp(given)[..., None]
        masses = xp.exp(log_masses)
    else:
        masses = given / xp.sum(given, axis=-1, keepdims=True)
        log_masses = safe_log(masses)
    # A label with fewer batch axes than the components is shared between the mixtures.
    batch = xp.broadcast_arrays(masses[..., 0], stack.loc[..., 0, 0])[0].shape
    axes = len(components.batch_shape) - 1
    stack = stack.map(lambda a: a.to(template.dtype).expand(*batch, *a.shape[axes:]))
    return Mixture((stack,), masses.expand(*batch, -1), log_masses.expand(*batch, -1))


def require_valid(m: Mixture) -> Mixture:
    """PyTorch lets infinities through, and anything at all with `validate_args=False`."""
    (stack,) = m.stacks
    assert isinstance(stack, LocationScale)
    scale = stack.scale.diagonal(0, -2, -1) if stack.is_correlated else stack.scale
    require_finite("its locations", stack.loc, axis=-2)
    require_positive("its scales", scale, axis=-2)
    require_finite("its scales", stack.scale)
    require_finite("its weights", m.masses, axis=-1)
    return m


def _is(law: Any, name: str) -> bool:
    return is_a(law, f"torch.distributions.{name}", "log_prob", "sample", "rsample")


def _stack(law: Any, shape: tuple[int, ...]) -> LocationScale:
    """The components (*batch, K) = `shape`, with the axes of an event flattened."""
    d, base = math.prod(law.event_shape), law
    while _is(base, "Independent"):
        base = base.base_dist
    family = next((name for name in _PARAMETERS if _is(base, name)), None)
    if family is None or (base.event_shape and base.event_shape != law.event_shape):
        raise Unsupported(_refusal(base, is_wrapped=base is not law))
    if 0 in (*shape, d):
        raise Unsupported(f"is empty: it has {shape} components in {d} dimensions.")
    first, second = as_floats(**{name: getattr(base, name) for name in _PARAMETERS[family]})
    loc: Array = first.reshape(*shape, d)
    if family == "MultivariateNormal":
        factor = second.reshape(*shape, d, d).tril()
        return CorrelatedGaussian(loc, factor, factor @ factor.mT)
    second = second.reshape(*shape, d)
    if family == "Uniform":
        return Box(loc, second - loc, second)
    return Gaussian(loc, second) if family == "Normal" else Laplace(loc, second)


def _refusal(law: Any, is_wrapped: bool) -> str:
    if is_a(law, "torch.distributions.TransformedDistribution"):
        steps = ", ".join(type(transform).__name__ for transform in law.transforms)
        return (
            f"is or holds a {describe(law)} ({steps}), which is no mixture of supported "
            "components. For an invertible transform, pass base_dist: KL, JS and information are "
            "the same, and the entropy is that of base_dist plus the mean log_abs_det_jacobian."
        )
    return (
        f"is or holds a PyTorch {describe(law)}{' inside Independent' * is_wrapped}, which is not "
        "supported. Use Normal, Laplace or Uniform, alone or inside Independent, or "
        "MultivariateNormal; or one MixtureSameFamily of these."
    )
