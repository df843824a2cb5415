import pytest


@pytest.fixture(scope="module", autouse=True)
def unsynced_writes():
    """Made-up workspaces need not survive a power cut, and syncing them takes 40% of the time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", lambda _: None)
        yield
