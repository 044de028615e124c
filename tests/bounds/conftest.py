import pytest

from entromix._pairs import block, reduce


@pytest.fixture
def compile_all(monkeypatch):
    """Call it to send every later job, however small, down the compiled path."""

    def switch():
        for module in (block, reduce):
            monkeypatch.setattr(module, "worth_compiling", lambda cycles: True)

    return switch
