"""Things the tests need that are not part of the project."""

import os
import shutil
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]
# CI sets this, so that a missing program or file fails there instead of quietly skipping.
REQUIRE_PROGRAMS = "MCP_TESTS_REQUIRE_PROGRAMS"


def missing(reason):
    if os.environ.get(REQUIRE_PROGRAMS):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    """The path of an outside program; the test skips without it."""
    return shutil.which(name) or missing(f"{name} is not installed")


def shared(*parts):
    """A path in the folder of other people's test data; the test skips without it."""
    path = PROJECT.parent.joinpath("shared", *parts)
    if not path.exists():
        missing(f"third-party test data is absent: ../shared/{'/'.join(parts)}")
    return path


def node_modules(package):
    """The `node_modules` folder that holds an npm package, found by its `.bin` being on PATH."""
    for folder in map(Path, os.get_exec_path()):
        if folder.name == ".bin" and (folder.parent / package).is_dir():
            return folder.parent
    return missing(f"the npm package {package} is not installed")


def tesseract_data():
    """The folder of Debian's tesseract-ocr-eng and tesseract-ocr-deu."""
    found = Path("/usr/share/tesseract-ocr").glob("*/tessdata/deu.traineddata")
    return (next(found, None) or missing("Tesseract's language data is not installed")).parent
