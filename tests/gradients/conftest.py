import pytest
import torch


@pytest.fixture(autouse=True)
def _one_torch_thread():
    """Its idle threads spin, which stalls small tensors when tests run side by side."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
