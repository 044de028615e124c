"""Models and data come back as they were, and unusable ones get a message."""

import copy
import csv
import pickle
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from entromix.nn import Noise, Recorder, add_noise, information_plane, remove_noise

QUICK = {"passes": 16, "repeated": 8}


class Counting(nn.Module):
    def __init__(self, fails_after):
        super().__init__()
        self.fails_after = fails_after
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        if self.calls > self.fails_after:
            raise KeyboardInterrupt
        return x


def state(model):
    hooks = [
        (m.training, len(m._forward_hooks), len(m._forward_pre_hooks)) for m in model.modules()
    ]
    tensors = [*model.state_dict().values(), *(p.grad for p in model.parameters())]
    return hooks, torch.get_num_threads(), [t.tolist() for t in (*tensors, torch.get_rng_state())]


@pytest.mark.parametrize("fails_after", [1, 4, 1e9])
def test_the_model_is_left_as_it_was(fails_after):
    model = nn.Sequential(
        nn.BatchNorm1d(2), Counting(fails_after), nn.Dropout(), Noise(1), Noise(1)
    )
    x = torch.randn(200, 2)
    model[2].eval()
    loss = model(x).square().sum()
    loss.backward(retain_graph=True)
    torch.set_num_threads(2)
    before = state(model)
    if fails_after < 1e9:
        with pytest.raises(KeyboardInterrupt):
            information_plane(model, x, **QUICK)
    else:
        information_plane(model, x, **QUICK)
    assert state(model) == before
    loss.backward()


@pytest.mark.skipif(not torch.backends.openmp.is_available(), reason="a fixed thread pool")
@pytest.mark.parametrize(("width", "threads"), [(2, 1), (200, 2)])
def test_only_wide_models_use_pytorchs_threads(width, threads):
    model, seen = nn.Sequential(nn.Linear(width, 1), Noise(1.0)), []
    model[0].register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
    torch.set_num_threads(2)
    information_plane(model, torch.randn(200, width))
    assert seen[-1] == threads


def test_a_shuffling_loader_keeps_its_labels_and_its_generator():
    x, generator = torch.tensor([[-1.0], [1.0]] * 50), torch.Generator().manual_seed(1)
    loader = DataLoader(TensorDataset(x, x[:, 0] > 0), 16, shuffle=True, generator=generator)
    before = generator.get_state()
    found = information_plane(nn.Sequential(Noise(1.0)), loader, alphabet=True)["0"]
    assert found.label.value == pytest.approx(0.336831, abs=2e-3)
    assert torch.equal(generator.get_state(), before)


def test_labels_may_come_beside_a_loader_that_does_not_shuffle():
    model, x = nn.Sequential(Noise(1.0)), torch.tensor([[-1.0], [1.0]]).repeat_interleave(50, 0)
    for inputs in (DataLoader(x, 16), TensorDataset(x)):
        found = information_plane(model, inputs, x[:, 0] > 0, alphabet=True)["0"]
        assert found.label.value == pytest.approx(0.336831, abs=2e-3)
    with pytest.raises(ValueError, match="may be shuffled"):
        information_plane(model, DataLoader(x, 16, shuffle=True), x[:, 0] > 0)


def test_sigma_may_be_a_tensor():
    sigma, identity = torch.tensor(1.0, requires_grad=True), nn.Sequential(nn.Identity())
    for model, probe in [
        (nn.Sequential(Noise(sigma)), None),
        (add_noise(copy.deepcopy(identity), sigma, after="0"), None),
        (identity, sigma),
    ]:
        found = information_plane(model, [-1.0, 1.0], layers="0", sigma=probe, alphabet=True)["0"]
        assert found.input.value == pytest.approx(0.336831, abs=2e-3)


def test_added_noise_survives_copies_and_comes_off():
    model, x = nn.Sequential(nn.Sequential(nn.Linear(1, 1)), nn.Tanh()), torch.zeros(20_000, 1)
    keys, clean = list(model.state_dict()), model[0](x)
    add_noise(add_noise(model, 3.0, after="0"), 0.5, after=[model[0]])
    assert list(model.state_dict()) == keys
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model):
        assert twin.eval()[0](x).std().item() == pytest.approx(0.5, rel=0.03)
        assert torch.equal(remove_noise(twin)[0](x), clean)


@pytest.mark.parametrize(
    ("layers", "keywords", "message"),
    [
        ([nn.Tanh()], {}, "has no noise"),
        ([Noise(1)], {"sigma": 1}, "have their own"),
        ([Noise(1)], {"layers": "fc"}, "the model's layers are '0'"),
        ([Noise(1)], {"passes": 1}, "passes must be"),
        ([Noise(1)], {"labels": [0, 1]}, "labels has shape"),
        ([nn.BatchNorm1d(2, track_running_stats=False), Noise(1)], {}, "rest of the batch"),
        ([nn.Flatten(0), Noise(1)], {}, "batch as its first axis"),
        ([nn.Linear(2, 2).bfloat16(), Noise(1e-3)], {}, "rounding"),
        ([nn.Threshold(0, float("nan")), Noise(1)], {}, "NaN"),
        ([nn.LSTM(2, 2)], {"layers": "0", "sigma": 1}, "gave a tuple"),
    ],
)
def test_unusable_requests_are_named(layers, keywords, message):
    with pytest.raises(ValueError, match=message):
        information_plane(nn.Sequential(*layers), torch.randn(40, 2), **keywords)


def test_the_recorder_saves_as_it_goes_and_never_loses_a_file(tmp_path):
    path, model = tmp_path / "plane.csv", nn.Sequential(Noise(1.0))
    arguments, keywords = (model, [-1.0, 1.0]), {"path": path, "alphabet": True, "every": 2}
    recorder = Recorder(*arguments, **keywords)
    for epoch in range(3):
        recorder.record(epoch)
        saved = list(csv.DictReader(path.read_text().splitlines()))
        assert [row["epoch"] for row in saved] == ["0", "2"][: 1 + epoch // 2]
    assert float(saved[0]["input"]) == pytest.approx(0.336831, abs=2e-3)
    assert recorder.rows[0]["label"] is None
    with pytest.raises(ValueError, match="already holds records"):
        Recorder(*arguments, **keywords)
    resumed = Recorder(*arguments, existing="resume", **keywords)
    assert resumed.rows == recorder.rows
    resumed.record(4)
    resumed.record(2)
    assert sorted(row["epoch"] for row in resumed.rows) == [0, 2, 4]
    path.write_text("notes\n")
    with pytest.raises(ValueError, match="not a recorder's table"):
        Recorder(*arguments, **keywords)


def test_without_pytorch_the_remedy_is_named():
    code = "import sys; sys.modules['torch'] = None; import entromix; entromix.nn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install torch" in run.stderr
