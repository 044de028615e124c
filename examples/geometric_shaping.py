"""Move the points of 16-QAM to raise their mutual information at 10 dB. Needs PyTorch."""

import numpy as np
import torch

import entromix as em

SNR_DB = 10


def unit_power(points):
    """The points with no mean, and with a power of 1 in each real dimension."""
    centred = points - points.mean(dim=0)
    return centred / centred.square().mean().sqrt()


qam = em.channel.qam(16)
# The square is a stationary point, so a nudge is needed to leave its symmetry.
nudge = np.random.default_rng(0).normal(scale=0.3, size=(16, 2))
points = torch.tensor(np.column_stack([qam.real, qam.imag]) + nudge, requires_grad=True)
optimiser = torch.optim.Adam([points], lr=0.15, maximize=True)
for _ in range(100):
    optimiser.zero_grad()
    em.information(em.smooth(unit_power(points), 10 ** (-SNR_DB / 20))).value.backward()
    optimiser.step()

shaped = unit_power(points).detach().numpy()
before, after = (em.channel.rate(x, snr_db=SNR_DB).mi for x in (qam, shaped))
gain = SNR_DB - em.channel.required_snr(shaped, before.value).snr_db
print(f"16-QAM {before:.4f} bit, shaped {after:.4f} bit: a gain of {gain:.2f} dB")
