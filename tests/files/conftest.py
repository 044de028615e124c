import numpy as np
import pytest
from scipy.io import savemat


@pytest.fixture(params=["npz", "mat"])
def saved(request, tmp_path):
    def save(**arrays):
        path = tmp_path / f"data.{request.param}"
        np.savez(path, **arrays) if request.param == "npz" else savemat(path, arrays)
        return path

    return save
