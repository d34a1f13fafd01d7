"""Runs uv as the machine's owner would, although tests have a temporary home."""

import os
import subprocess

from tests.support.client import variables

# Read at import, before conftest.py replaces them. Through these, uv finds its cache, its
# configuration and its way to a package index.
_OWNERS = {
    name: value
    for name, value in os.environ.items()
    if name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA")
    or name.startswith("XDG_")
    or name.upper().endswith("_PROXY")
}


def installer_environment(**settings):
    """A server started in it still keeps out of the real home, and reaches mocks directly."""
    direct = ",".join(filter(None, [_OWNERS.get("no_proxy", _OWNERS.get("NO_PROXY")), "127.0.0.1"]))
    return {
        **os.environ,
        **_OWNERS,
        **dict.fromkeys(("no_proxy", "NO_PROXY"), direct),
        **variables(output_dir="off", **settings),
    }


def output_of(*command, **options):
    """The standard output of a command that must succeed."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
