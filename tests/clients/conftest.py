import pytest

from tests.support.users import NewUser


@pytest.fixture
def user(tmp_path, monkeypatch, capfd):
    return NewUser(tmp_path / "home", monkeypatch, capfd)
