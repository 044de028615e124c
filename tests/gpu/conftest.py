import os

import pytest
import torch

# Triton reads this as it is imported.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture
def device(monkeypatch):
    """Turns the kernel on, and names where it runs: the GPU, or else Triton's interpreter."""
    pytest.importorskip("triton")
    monkeypatch.setenv("ENTROMIX_TRITON", "1")
    return "cuda" if torch.cuda.is_available() else "cpu"
