import jaxtyping
import pytest


@pytest.fixture
def stop_checking_shapes(monkeypatch):
    """Return a function that turns off the checks of tensor shapes until the test ends.

    They slow a tiny model's step, and find nothing new in a repeated one.
    """
    return lambda: monkeypatch.setattr(jaxtyping.config, "jaxtyping_disable", True)
