"""Puts a request into the form that a worker takes."""

from __future__ import annotations

import anyio

from ..settings import DEFAULT_MAX_CHARS, Settings
from .builds.guests import GUESTS
from .literal_newlines import unescaped
from .mounts import Mounts
from .protocol.messages import Build, Job, Program
from .request import Request
from .scratch import Scratch
from .sessions.session import Session
from .timezone import host_zone


class Jobs:
    def __init__(self, settings: Settings, mounts: Mounts, scratch: Scratch) -> None:
        self._settings = settings
        self._mounts = mounts
        self._scratch = scratch
        self._timezone = settings.timezone

    async def new(
        self,
        build: Build,
        request: Request,
        user: str = "",
        session: Session | None = None,
        why_no_web: str | None = None,
    ) -> Job:
        settings = self._settings
        if self._timezone is None:
            self._timezone = await anyio.to_thread.run_sync(host_zone)
        program = Program(
            request.code,
            request.language,
            request.stdin,
            self._timezone,
            settings.max_chars or DEFAULT_MAX_CHARS,
            settings.memory_mb,
            why_no_web=why_no_web,
            in_session=session is not None,
            mounts=[mount.guest_path for mount in self._mounts.all],
            unescaped=unescaped(request.code, request.language),
        )
        scratch = await self._scratch.folder_of(user)
        return Job(
            build,
            program,
            session.next_turn(GUESTS[build.guest]) if session else None,
            session.files if session else self._scratch.new_path_in(scratch),
            await self._mounts.now(),
            request.timeout_s,
            settings.disk_mb,
            settings.map_images,
            scratch,
        )
