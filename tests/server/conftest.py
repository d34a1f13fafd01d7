import pytest

from tests.support.servers import EndlessLoop, SearchMock


@pytest.fixture
def search():
    with SearchMock() as mock:
        yield mock


@pytest.fixture
def endless(tmp_path):
    folder = tmp_path / "signals"
    folder.mkdir()
    return EndlessLoop(folder)
