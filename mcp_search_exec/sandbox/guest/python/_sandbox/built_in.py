"""The libraries that are always here. The host writes the list from `packages/libraries.py`."""

import json
from pathlib import Path

_lists: dict[str, list[str]] = json.loads(Path(__file__).with_suffix(".json").read_bytes())

PRELOADED = _lists["preloaded"]

INSTALLED_PACKAGES = "/usr/local/lib/packages"
