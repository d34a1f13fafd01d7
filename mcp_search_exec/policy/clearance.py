"""What code may send out. Code that can read the user's files has no web, unless they allow it."""

from __future__ import annotations

from ..settings import PREFIX, PackagePolicy, Settings


class Clearance:
    """One call's rights, which narrow as soon as `holds_user_files` is set."""

    def __init__(self, settings: Settings, *, is_remote: bool = False) -> None:
        self._settings = settings
        self._is_remote = is_remote
        self._has_mounts = bool(settings.mounts or settings.writable_mounts)
        self.holds_user_files = False

    @property
    def why_no_web(self) -> str | None:
        """None if the code has the web."""
        cause = self._cause_in_settings()
        if not cause and self.holds_user_files and not self._settings.code_web:
            cause = _could_leak("it holds one of the user's files")
        return cause and (
            f"Code has no internet access, because {cause}. To download a file first, put its URL "
            "in input_files."
        )

    def _cause_in_settings(self) -> str | None:
        """Why no call has the web, under these settings."""
        settings = self._settings
        if settings.code_web is False:
            return f"{PREFIX}CODE_WEB is false"
        if self._has_mounts and not settings.code_web:
            return _could_leak("a folder is mounted")
        if not {"fetch_page", "web_search"}.intersection(settings.tools):
            return f"{PREFIX}TOOLS leaves out fetch_page and web_search"
        return None

    @property
    def session_note(self) -> str | None:
        """What to tell a session when the user's files first enter it."""
        if self._cause_in_settings() or not self.why_no_web:
            return None
        return (
            "Code has no web while this session holds the user's files, unless "
            f"{PREFIX}CODE_WEB is true. input_files still takes URLs."
        )

    @property
    def packages(self) -> PackagePolicy:
        """A package's name goes to the index, so any name could carry the user's data out."""
        settings = self._settings
        if settings.packages is not None:
            return settings.packages
        sees_user_files = self.holds_user_files or self._has_mounts
        is_limited = sees_user_files or self._is_remote or settings.code_web is False
        return "known" if is_limited else "any"


def _could_leak(exposure: str) -> str:
    return (
        f"{exposure}, and a request could send the user's data out. The user can allow it with "
        f"{PREFIX}CODE_WEB=true"
    )
