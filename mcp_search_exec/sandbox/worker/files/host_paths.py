"""Lets a program name a mount by its path on the host, as the user does."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Sequence

from ...protocol.messages import Mount

_SEPARATORS = r"[\\/]+"


class HostPaths:
    def __init__(self, mounts: Sequence[Mount], roots: Collection[str]) -> None:
        """`roots` are the paths of the guest's volumes, which no host path may hide."""
        self._guest_paths = tuple(mount.guest_path + "/" for mount in mounts)
        spelt = {at: mount.guest_path for mount in mounts for at in (mount.folder, mount.as_given)}
        self._patterns = [
            (_pattern(at), spelt[at])
            for at in sorted(spelt, key=len, reverse=True)  # A mount may lie inside another.
            if at and not any(f"{root}/".startswith(at.rstrip("/") + "/") for root in roots)
        ]

    def translate(self, path: str) -> str:
        """An absolute path of the guest's, under /mnt if it begins with a mount's host path."""
        for pattern, guest_path in self._patterns:
            if found := pattern.match(path):
                rest = path[found.end() :]
                if pattern.flags & re.IGNORECASE:
                    return posixpath.normpath(guest_path + rest.replace("\\", "/"))
                return path if f"{path}/".startswith(self._guest_paths) else guest_path + rest
        return path


def _pattern(host_path: str) -> re.Pattern[str]:
    if host_path.startswith("/"):
        return re.compile(rf"{re.escape(host_path)}(?=/|\Z)")
    # To the guest, C:\data and \\server\share are relative, so they follow its working folder.
    names = _SEPARATORS.join(map(re.escape, filter(None, re.split(_SEPARATORS, host_path))))
    start = r"(?:.*/\\\\|/)" if host_path.startswith("\\") else ".*/"
    return re.compile(rf"{start}{names}(?=[\\/]|\Z)", re.IGNORECASE)
