"""For programs that call pip as a library."""

import subprocess
import sys


def main(args: list[str]) -> int:
    return subprocess.call(["pip", *args])


# `main` has had several homes.
_internal = sys.modules[__name__]
for _home in "_internal", "_internal.cli", "_internal.cli.main":
    sys.modules[f"pip.{_home}"] = _internal
