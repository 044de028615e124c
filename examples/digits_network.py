"""Train a noisy network on scikit-learn's digits, and plot what its layers keep.

Usage: python examples/digits_network.py PICTURE.png
"""

import sys

import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import entromix as em


def main(picture):
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the layers are too small to share out
    images, digits = map(torch.tensor, load_digits(return_X_y=True))
    images = images.float() / 16
    loader = DataLoader(TensorDataset(images, digits), batch_size=128, shuffle=True)
    model = nn.Sequential()
    for before, width in [(64, 10), (10, 8), (8, 6)]:
        model.add_module(f"linear{width}", nn.Linear(before, width))
        model.add_module(f"tanh{width}", nn.Tanh())
    em.nn.add_noise(model.append(nn.Linear(6, 10)), sigma=0.3)

    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    recorder = em.nn.Recorder(model, loader, base=2)
    for epoch in range(101):
        if epoch in (0, 1, 2, 4, 8, 16, 32, 64, 100):
            recorder.record(epoch)
        for batch, targets in loader:
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(batch), targets).backward()
            optimiser.step()

    print(f"Training accuracy: {(model(images).argmax(1) == digits).float().mean():.1%}")
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    plane, curves = figure.subplots(1, 2)
    em.plot.information_plane(recorder.rows, ax=plane)
    em.plot.training_curves(recorder.rows, ax=curves)
    figure.savefig(picture, dpi=120)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
