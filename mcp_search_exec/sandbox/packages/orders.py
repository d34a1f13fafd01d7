"""What a guest asks for, and what it gets."""

from __future__ import annotations

from typing import NamedTuple

from ...caller import Caller
from ...settings import PackagePolicy
from ..protocol.messages import Build
from .store import Package


class Order(NamedTuple):
    requirements: list[str]
    held: dict[str, str]  # the versions that it has installed already
    policy: PackagePolicy
    build: Build
    caller: Caller
    deadline: float


class Delivery(NamedTuple):
    packages: list[Package]
    asked_for: list[str]  # the names of those that are more than dependencies
    notes: list[str]
    failures: dict[str, str]  # by requirement
    policy: PackagePolicy
