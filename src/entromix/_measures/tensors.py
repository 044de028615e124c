"""What every measure must decide about mixtures that hold PyTorch or JAX arrays."""

from entromix._arrays import is_foreign, is_readable
from entromix._autodiff import is_tracked
from entromix._integration import Goal
from entromix._integration.leaves import flatten, has_objects
from entromix._mixture.stacked import Stacked


def stays_on_device(goal: Goal, *mixtures: Stacked) -> bool:
    """Whether the work is done where the arrays are. If not, their values must be readable."""
    if not any(is_foreign(m.masses) for m in mixtures):
        return False
    if has_objects(*mixtures):
        require_values("Polytopes, sets and custom components are evaluated in NumPy.", *mixtures)
        return False
    if not goal.draws:
        require_values("Pass draws= to fix the work, and under jax.jit a key as rng.", *mixtures)
    return bool(goal.draws)


def require_values(remedy: str, *mixtures: Stacked) -> None:
    if not all(map(is_readable, flatten(mixtures))):
        raise ValueError(
            "This call must read the parameters, but under jax.jit, jax.vmap or torch.func they "
            f"have no values. {remedy}"
        )


def tracks_gradients(*mixtures: Stacked) -> bool:
    return any(is_foreign(m.masses) and any(map(is_tracked, flatten([m]))) for m in mixtures)


def refuse_gradients(measure: str, *mixtures: Stacked) -> None:
    """For a measure that is found on the host and has no gradient."""
    require_values(f"{measure} has no gradient and no traced form; call it outside.", *mixtures)
    if tracks_gradients(*mixtures):
        raise ValueError(
            f"{measure} has no gradient, but some parameters track one. Detach them, or use "
            "torch.no_grad(). entropy, information, cross_entropy, kl and js have gradients."
        )


def method_name(goal: Goal) -> str:
    return "monte carlo" if goal.method == "mc" else "sampling"
