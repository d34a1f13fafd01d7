"""Makes the names of files safe to put on the user's disk."""

from __future__ import annotations

import re
import sys
import unicodedata

_MAX_NAME_BYTES = 240
# Editors, shells, Git and assistants read hidden names unasked, and new ones appear all the time.
# So it is the few harmless ones that are listed.
_HARMLESS_HIDDEN = re.compile(
    r"\.(\w*ignore|gitkeep|editorconfig|nojekyll|env\.(example|sample))", re.IGNORECASE
)
# Explorer loads these on sight, and HEAD makes Git take any folder for a repository.
_ACTIVE = re.compile(
    r"HEAD|desktop\.ini|autorun\.inf|.*\.(lnk|scf|url|library-ms|searchconnector-ms)",
    re.IGNORECASE | re.DOTALL,
)


def plain_name(name: str, platform: str = sys.platform) -> str:
    """A file's own name, changed only where this system could not keep it."""
    name = re.sub(r"[\x00-\x1f]", "_", re.split(r"[/\\]", name)[-1])
    if platform == "win32":
        name = re.sub(r'[:*?"<>|]', "_", name).rstrip(". ")
        name = re.sub(r"(?i)^(?=(con|prn|aux|nul|(com|lpt)\d) *(\.|$))", "_", name)
    encoded = name.encode("utf-8", "replace")
    if len(encoded) > _MAX_NAME_BYTES:
        encoded = encoded[: _MAX_NAME_BYTES - 20] + encoded[-20:]
    return encoded.decode("utf-8", "ignore") if name.strip(". ") else "file"


def as_typed(name: str) -> str:
    """With accents and spaces as a keyboard gives them. macOS names files with other ones."""
    return re.sub(r"\s", " ", unicodedata.normalize("NFC", name))


def upload_name(name: str) -> str:
    """The name under which an upload is kept, and found again."""
    return inert(plain_name(as_typed(name)))


def inert(path: str) -> str:
    """A relative path without the names that make programs run things: `.git` becomes `_git`."""
    *folders, name = map(_unhide, path.split("/"))
    return "/".join([*folders, f"{name}.txt" if _ACTIVE.fullmatch(_visible(name)) else name])


def _unhide(name: str) -> str:
    visible = _visible(name)
    if visible.startswith(".") and not _HARMLESS_HIDDEN.fullmatch(visible):
        return name.replace(".", "_", 1)
    return name


def _visible(name: str) -> str:
    """Some file systems on macOS ignore formatting characters when they compare names."""
    return "".join(character for character in name if unicodedata.category(character) != "Cf")
