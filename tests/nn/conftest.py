import numpy as np
import pytest
import torch

import entromix as em


@pytest.fixture(autouse=True)
def _seeded_on_one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def linear_network():
    """Builds three noisy linear layers of width 3, with each layer's I(X;T) for X ~ N(0, I)."""

    def build(seed, sigma=0.5, orthogonal=False):
        rng, model, truths = np.random.default_rng(seed), torch.nn.Sequential(), []
        gain, noise = np.eye(3), np.zeros((3, 3))
        weights = rng.normal(size=(3, 3, 3)) / np.sqrt(3)
        for weight in np.linalg.qr(weights).Q if orthogonal else weights:
            model.extend([torch.nn.Linear(3, 3), em.nn.Noise(sigma)])
            model[-2].weight.data = torch.tensor(weight).float()
            gain, noise = weight @ gain, weight @ noise @ weight.T + sigma**2 * np.eye(3)
            truths.append(np.log(np.linalg.det(gain @ gain.T + noise) / np.linalg.det(noise)) / 2)
        return model, truths

    return build
