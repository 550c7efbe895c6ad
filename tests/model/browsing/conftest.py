import pytest

from whyrec.model.browsing import comparison, scan


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """A catalog of fifty rules then crosses as many block borders as one of a million."""
    monkeypatch.setattr(scan, "RULES_PER_BLOCK", 7)
    monkeypatch.setattr(comparison, "RULES_PER_BLOCK", 7)
