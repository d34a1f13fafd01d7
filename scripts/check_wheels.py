"""Checks that the server installs from wheels alone on every system and Python that it supports.

python scripts/check_wheels.py
"""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

from uv import find_uv_bin

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
# The oldest systems that the README names.
OLDEST_MACOS = "13.0"
PLATFORMS = (
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
    "x86_64-pc-windows-msvc",
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
)


def resolves(platform: str, python: str) -> bool:
    command = [find_uv_bin(), "pip", "compile", "--quiet", str(PYPROJECT), "--all-extras"]
    command += ["--only-binary=:all:", "--python-platform", platform, "--python-version", python]
    env = os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS}
    return subprocess.call(command, env=env, stdout=subprocess.DEVNULL) == 0


def main() -> None:
    failed = [target for target in product(PLATFORMS, PYTHONS) if not resolves(*target)]
    if failed:
        sys.exit("Wheels are missing for: " + ", ".join(map(" ".join, failed)))
    print(f"Wheels exist for all {len(PLATFORMS) * len(PYTHONS)} systems and Pythons.")


if __name__ == "__main__":
    main()
