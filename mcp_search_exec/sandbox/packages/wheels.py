"""Turns the packages that uv or npm has unpacked into bundles."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from packaging.utils import canonicalize_name

from .bundles import files_of
from .failures import InstallError, not_pure
from .store import Package

_LABEL = re.compile(r"[\w.+!-]{1,200}", re.ASCII)


def bundle_installed(unpacked: Path, destination: Path) -> list[Package]:
    """Make a bundle of each package that uv has unpacked."""
    packages = []
    for distribution in metadata.distributions(path=[str(unpacked)]):
        name, version = str(canonicalize_name(distribution.name)), distribution.version
        tags = re.findall(r"^Tag: (\S+)", distribution.read_text("WHEEL") or "", re.MULTILINE)
        if not any(tag.endswith("-none-any") for tag in tags):
            raise not_pure(name)
        packages.append(bundle(name, version, files_of(distribution), destination))
    return sorted(packages)


def bundle(name: str, version: str, files: Iterable[tuple[str, Path]], folder: Path) -> Package:
    """Put the files in one zip file in `folder`, named by a hash of its content."""
    if not _LABEL.fullmatch(f"{name}-{version}"):
        raise InstallError("a package has a malformed name or version.")
    digest, unnamed = hashlib.sha256(), folder / "unnamed.zip"
    with ZipFile(unnamed, "w") as archive:
        for member, path in files:
            content = path.read_bytes()
            digest.update(f"{member!a} {len(content)}\n".encode() + content)
            archive.writestr(ZipInfo(member), content, ZIP_DEFLATED, 1)
    package = Package(name, version, f"{name}-{version}-{digest.hexdigest()[:16]}")
    unnamed.replace(folder / package.file)
    return package
