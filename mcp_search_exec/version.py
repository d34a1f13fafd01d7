"""The installed version."""

from importlib.metadata import version

from .settings import APP_NAME

VERSION = version(APP_NAME)
