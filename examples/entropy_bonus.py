"""An entropy bonus keeps a mixture policy on both of two equally good actions."""

import torch
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal

import entromix as em

K, D = 3, 2


def reward(states, actions):
    """Highest at the state itself and at its opposite."""
    misses = torch.stack([actions - states, actions + states]).square().sum(-1)
    return -misses.min(0).values


def policy(network, states):
    logits, loc, log_scale = network(states).split([K, K * D, K * D], dim=-1)
    actions = Normal(loc.unflatten(-1, (K, D)), log_scale.unflatten(-1, (K, D)).exp())
    return MixtureSameFamily(Categorical(logits=logits), Independent(actions, 1))


def random_states(n):
    angle = torch.rand(n)
    return 2 * torch.stack([angle.cos(), angle.sin()], dim=-1)


def train(bonus, steps=400):
    torch.manual_seed(0)
    network = torch.nn.Linear(D, K * (1 + 2 * D))
    optimiser = torch.optim.Adam(network.parameters(), lr=0.03)
    for _ in range(steps):
        states = random_states(64)
        pi = policy(network, states)
        actions = pi.component_distribution.rsample()
        gain = (pi.mixture_distribution.probs * reward(states[:, None], actions)).sum(-1)
        entropy = em.entropy(pi, draws=8).value  # one value for each state, with its gradient
        optimiser.zero_grad()
        (-(gain + bonus * entropy).mean()).backward()
        optimiser.step()
    return network


if __name__ == "__main__":
    for bonus in (0.0, 0.3):
        network, state = train(bonus), random_states(1)[0]
        with torch.no_grad():
            pi = policy(network, state)
            share = (pi.sample((2000,)) @ state > 0).float().mean()
            print(f"bonus {bonus}: entropy {em.entropy(pi)}, {share:.0%} go towards the state")
