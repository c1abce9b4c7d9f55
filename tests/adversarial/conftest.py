import pytest


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    """These tests compare gradients exactly."""
    monkeypatch.setenv("AT_ALLENNLP_FLOAT32", "1")
