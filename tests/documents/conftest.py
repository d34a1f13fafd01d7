import pytest

from mcp_search_exec.fetch.browser.program import find_browser
from mcp_search_exec.fetch.convert.libreoffice import find_libreoffice
from tests.support.outside import missing, tesseract_data


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """For a mount, at /mnt/files."""
    path = tmp_path_factory.mktemp("mount") / "files"
    path.mkdir()
    return path


@pytest.fixture(scope="session")
def libreoffice():
    return (find_libreoffice("auto") or missing("LibreOffice is not installed")).folder


@pytest.fixture(scope="session")
def chromium():
    return find_browser("auto") or missing("no Chromium is installed")


@pytest.fixture(scope="session")
def tessdata():
    return tesseract_data()
