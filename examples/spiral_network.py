"""Train the smoothing paper's noisy 8-9-10 network on three spirals, and plot its information.

Usage: python examples/spiral_network.py PICTURE.png
"""

import math
import sys

import torch
from matplotlib.figure import Figure

import entromix as em

SIGMA = 0.2


def spiral(n=3000, seed=0):
    """Points (n, 2) on three interleaved arms, and the arm (n,) of each."""
    generator = torch.Generator().manual_seed(seed)
    arm = torch.randint(3, (n,), generator=generator)
    radius = 0.1 + 0.9 * torch.rand(n, generator=generator)
    angle = 2 * math.pi * (arm / 3 + radius) + 0.1 * torch.randn(n, generator=generator)
    return radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1), arm


def network(seed=0):
    """Noisy tanh layers named tanh8, tanh9 and tanh10, and a linear head."""
    torch.manual_seed(seed)
    model = torch.nn.Sequential()
    for before, width in [(2, 8), (8, 9), (9, 10)]:
        model.add_module(f"linear{width}", torch.nn.Linear(before, width))
        model.add_module(f"tanh{width}", torch.nn.Tanh())
    model.add_module("head", torch.nn.Linear(10, 3))
    return em.nn.add_noise(model, SIGMA)


def train(model, points, arms, epochs=850, after_epoch=lambda epoch: None):
    """Adam with the noise on; 850 epochs of 3,000 points are about 10,000 steps."""
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)
    after_epoch(0)
    for epoch in range(1, epochs + 1):
        for batch in torch.randperm(len(points)).split(256):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(points[batch]), arms[batch]).backward()
            optimiser.step()
        after_epoch(epoch)
    return model


def accuracy(model, points, arms):
    """The share of points classified rightly, with the noise on."""
    return (model(points).argmax(1) == arms).float().mean().item()


def record_training(seed=0):
    """The trained model, and its information plane at epochs spread evenly in the logarithm."""
    (points, arms), model = spiral(seed=seed), network(seed)
    recorder = em.nn.Recorder(model, points, arms, passes=1024, repeated=48, base=2, rng=seed)
    epochs = {0, 3, 10, 30, 100, 300, 850}
    train(model, points, arms, after_epoch=lambda e: e in epochs and recorder.record(e))
    return model, recorder.rows


def main(picture):
    torch.set_num_threads(1)  # the layers are too small to share out
    model, rows = record_training()
    points, arms = spiral(seed=1)
    print(f"Accuracy on new points: {accuracy(model, points, arms):.1%}")
    figure = Figure(figsize=(15, 4.5), layout="constrained")
    data, plane, curves = figure.subplots(1, 3)
    data.scatter(*points.T, c=arms, s=4)
    data.set(aspect="equal", title="Three spirals")
    em.plot.information_plane(rows, ax=plane)
    em.plot.training_curves(rows, ax=curves)
    figure.savefig(picture, dpi=120)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
