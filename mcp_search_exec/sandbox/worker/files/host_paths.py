"""Other names for a guest's folders: a mount's path on the host, and hosted interpreters' own."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Sequence

from ...protocol.messages import Mount

_SEPARATORS = r"[\\/]+"
_MAX_REMEMBERED = 10_000
# Models learn these from hosted interpreters. Each means /work.
HOSTED_FOLDERS = ("/mnt/data", "/mnt/user-data/uploads", "/mnt/user-data/outputs", "/home/claude")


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
        self.reached_through: dict[str, set[str]] = {}  # the hosted folders that led to each path
        self._hosted = tuple(
            f"{at}/" for at in HOSTED_FOLDERS if not f"{at}/".startswith(self._guest_paths)
        )

    def translate(self, path: str) -> str:
        """An absolute path of the guest's, by the name of the volume that holds it."""
        for pattern, guest_path in self._patterns:
            if found := pattern.match(path):
                rest = path[found.end() :]
                if pattern.flags & re.IGNORECASE:
                    return posixpath.normpath(guest_path + rest.replace("\\", "/"))
                return path if f"{path}/".startswith(self._guest_paths) else guest_path + rest
        if (folder := f"{path}/").startswith(self._hosted):
            hosted = next(filter(folder.startswith, self._hosted))
            path = f"/work/{folder.removeprefix(hosted)}".rstrip("/")
            if len(self.reached_through) < _MAX_REMEMBERED:
                self.reached_through.setdefault(path, set()).add(hosted)
        return path


def _pattern(host_path: str) -> re.Pattern[str]:
    if host_path.startswith("/"):
        return re.compile(rf"{re.escape(host_path)}(?=/|\Z)")
    # To the guest, C:\data and \\server\share are relative, so they follow its working folder.
    names = _SEPARATORS.join(map(re.escape, filter(None, re.split(_SEPARATORS, host_path))))
    start = r"(?:.*/\\\\|/)" if host_path.startswith("\\") else ".*/"
    return re.compile(rf"{start}{names}(?=[\\/]|\Z)", re.IGNORECASE)
