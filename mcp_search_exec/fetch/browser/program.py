"""Finds the user's browser, and runs it with a new profile and no network."""

from __future__ import annotations

import json
import logging
import math
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from ... import system
from ...settings import APP_NAME
from .devtools import BrowserError, DevTools

logger = logging.getLogger(__name__)

_DISABLED_FEATURES = (
    *("MediaRouter", "WebRtcHideLocalIpsWithMdns"),  # These use the local network.
    "BackForwardCache",  # A page in it would keep the next page's clock from running.
    "IsolateSandboxedIframes",  # A frame in a process of its own would keep WebRTC.
    "MacAppCodeSignClone",  # A killed Chrome would leave a copy of itself on disk.
)
_FLAGS = (
    "--headless",
    # Not a port, which any program could use. The browser also ends when the pipe closes.
    "--remote-debugging-pipe",
    # No name or address resolves, the proxy's included, and WebRTC may use only that proxy.
    "--host-resolver-rules=MAP * ^NOTFOUND",
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
    # Nothing runs but the page.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-component-extensions-with-background-pages",
    "--disable-breakpad",
    "--disable-gpu",
    "--no-first-run",
    "--no-startup-window",
    "--mute-audio",
    "--js-flags=--max-old-space-size=1024",
    # It must not ask for the user's keychain, or start itself again without our pipe.
    "--password-store=basic",
    "--use-mock-keychain",
    "--edge-skip-compat-layer-relaunch",
    "--do-not-de-elevate",
)
# With a new profile on Windows, Chrome tries to log on with an empty password, to learn whether
# the user has one. Enough of those tries lock the account, so the profile says that it knows.
_LOCAL_STATE = {
    "password_manager": {"os_password_blank": False, "os_password_last_changed": str(2**63 - 1)}
}
# The others may hold keys.
_PASSED_VARIABLES = (
    *("PATH", "HOME", "LANG", "TZ", "TMPDIR", "XDG_RUNTIME_DIR", "LD_LIBRARY_PATH"),
    *("SYSTEMROOT", "SYSTEMDRIVE", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA"),
)


def find_browser(setting: str | Path) -> str | None:
    """The program that BROWSER means, if it is there."""
    if setting == "off":
        return None
    places = map(Path, system.usual_browsers() if setting == "auto" else [setting])
    candidates = (path for place in places for path in (place, _inside_app(place)))
    return next(filter(None, map(shutil.which, map(str, candidates))), None)


def _inside_app(app: Path) -> Path:
    return app / "Contents" / "MacOS" / app.stem


@asynccontextmanager
async def run_browser(program: str, start_by: float = math.inf) -> AsyncIterator[DevTools]:
    """Leaving ends the browser and removes its profile. Raises BrowserError."""
    with anyio.CancelScope(shield=True):
        try:
            running = await anyio.to_thread.run_sync(_Running, program)
        except OSError as error:
            raise BrowserError(f"the browser could not start ({error.strerror})") from error
    try:
        yield await _once_started(DevTools(running.from_browser, running.to_browser), start_by)
    finally:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(running.stop)


async def _once_started(browser: DevTools, deadline: float) -> DevTools:
    with suppress(BrowserError), anyio.CancelScope(deadline=deadline):
        await browser.call("Browser.getVersion")
        return browser
    raise BrowserError(
        "the browser did not start; a company's policy (HeadlessMode or RemoteDebuggingAllowed) "
        "may forbid using it without a window"
    )


class _Running:
    def __init__(self, program: str) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix=f"{APP_NAME}-browser-"))
        (commands, self.to_browser), (self.from_browser, answers) = os.pipe(), os.pipe()
        try:
            (self._folder / "Local State").write_text(json.dumps(_LOCAL_STATE), encoding="utf-8")
            self._process = self._start(program, commands, answers)
        except OSError:
            os.close(self.to_browser)
            os.close(self.from_browser)
            shutil.rmtree(self._folder, ignore_errors=True)
            raise
        finally:
            os.close(commands)
            os.close(answers)

    def _start(self, program: str, commands: int, answers: int) -> subprocess.Popen[bytes]:
        command = [program, *_FLAGS, f"--user-data-dir={self._folder}"]
        env = {name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ}
        # Or it would keep crash reports and caches beside the user's own profile.
        env |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(self._folder))
        with (self._folder / "errors").open("wb") as errors:
            return system.start_browser(command, (commands, answers), errors, env, self._folder)

    def stop(self) -> None:
        with suppress(OSError):
            system.kill_browser(self._process)
        self._process.wait()
        with suppress(OSError):
            said = (self._folder / "errors").read_bytes()[-2000:]
            logger.debug("The browser's last output: %r", said)
        with suppress(OSError):  # It keeps one socket in a temporary folder of its own.
            socket = (self._folder / "SingletonSocket").readlink()
            for name in ("SingletonSocket", "SingletonCookie"):
                socket.with_name(name).unlink(missing_ok=True)
            socket.parent.rmdir()
        for _ in range(10):  # A process that is still ending may hold a file, or write one.
            shutil.rmtree(self._folder, ignore_errors=True)
            if not self._folder.exists():
                break
            time.sleep(0.1)
