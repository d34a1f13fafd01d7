"""Tesseract's language files: found in a folder, or downloaded once and checked by their hash."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import anyio
from cachetools import TTLCache

from ...background import Background
from ...errors import FetchError, InputError, SettingsError
from ...folders import replacing
from ...net.client import Client, NetworkError, read_body
from ...settings import PREFIX, Settings
from ..page import Models
from .languages import default_languages, pinned_hash, read_languages

REPOSITORY = (
    "https://raw.githubusercontent.com/tesseract-ocr/tessdata_fast/"
    "87416418657359cb625c412a48b6e1d6d41c29bd"
)

_INSTALLED = (
    *("/usr/share/tesseract-ocr/5/tessdata", "/usr/share/tesseract-ocr/4.00/tessdata"),
    *("/usr/share/tesseract/tessdata", "/usr/share/tessdata", "/usr/local/share/tessdata"),
    *("/opt/homebrew/share/tessdata", "/opt/local/share/tessdata"),
    "C:/Program Files/Tesseract-OCR/tessdata",
)
_MAX_BYTES = 30 << 20
_WAIT_S = 8  # A slower download goes on behind the call.
_DOWNLOAD_S = 300
_RETRY_AFTER_S = 120


class LanguageData:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._source = settings.ocr_data
        self._kept = downloads_folder(settings)
        self._downloads: dict[str, anyio.Event] = {}
        self._failures: TTLCache[str, str] = TTLCache(100, _RETRY_AFTER_S)
        self._tasks = Background()
        try:
            self._chosen = read_languages(settings.ocr_languages) if settings.ocr_languages else ()
        except InputError as error:
            raise SettingsError(f"{PREFIX}OCR_LANGUAGES is not valid. {error}") from None

    async def aclose(self) -> None:
        await self._tasks.aclose()

    @property
    def setup(self) -> str:
        """All that decides what a scan reads as, for the key of a cached page."""
        return "off" if self._source == "off" else "+".join(self.languages)

    @cached_property
    def languages(self) -> tuple[str, ...]:
        """Those that a scan is expected to be in."""
        return self._chosen or default_languages(self._settings.env)

    @cached_property
    def folders(self) -> tuple[Path, ...]:
        """Where language files are looked for. Downloads go to the last."""
        if isinstance(self._source, Path):
            return (self._source,)
        if self._source is not None:
            return () if self._source == "off" else (self._kept,)
        places = [*_INSTALLED]
        if prefix := self._settings.env.get("TESSDATA_PREFIX"):
            places[:0] = [f"{prefix}/tessdata", prefix]  # It has meant both.
        if program := shutil.which("tesseract"):
            places += (str(Path(program).parent / at) for at in ("tessdata", "../share/tessdata"))
        found = (Path(at).resolve() for at in places if any(Path(at).glob("*.traineddata")))
        return *dict.fromkeys(found), self._kept

    def at_hand(self, languages: Sequence[str] = ()) -> Models | None:
        """The data, if no download is needed. Without `languages`, for those that are expected."""
        names = languages or self.languages
        for folder in self.folders:
            if all(_has(folder, name) for name in names):
                return Models(str(folder), "+".join(names))
        return None

    async def get(self, languages: Sequence[str] = ()) -> Models:
        """Downloads what is missing. Raises FetchError, with a sentence that says why not."""
        names = languages or self.languages
        if not self.folders:
            raise FetchError(f"Text recognition is off ({PREFIX}OCR_DATA).")
        if models := self.at_hand(names):
            return models
        if not isinstance(self._source, Path):
            waits = [self._begin(name) for name in names if not _has(self._kept, name)]
            with anyio.move_on_after(_WAIT_S):
                for done in waits:
                    await done.wait()
        if models := self.at_hand(names):
            return models
        # The system's language is only a guess at the scan's, so English alone is worth trying.
        if not (languages or self._chosen) and (models := self.at_hand(["eng"])):
            return models
        raise FetchError(self._explain(next(n for n in names if not _has(self.folders[-1], n))))

    def _explain(self, name: str) -> str:
        if isinstance(self._source, Path):
            return f"{self._source} ({PREFIX}OCR_DATA) has no {name}.traineddata."
        if name in self._downloads:
            return f"The language data for {name} is still being downloaded; try again shortly."
        return (
            f"The language data for {name} could not be downloaded: {self._failures.get(name)}. "
            f"Set {PREFIX}OCR_DATA to a folder that has {name}.traineddata."
        )

    def _begin(self, name: str) -> anyio.Event:
        if name not in self._downloads:
            self._downloads[name] = anyio.Event()
            self._tasks.start(self._keep, name)
        return self._downloads[name]

    async def _keep(self, name: str) -> None:
        try:
            if name not in self._failures:
                await anyio.to_thread.run_sync(self._save, name, await self._obtain(name))
        except (NetworkError, SettingsError, OSError) as error:
            self._failures[name] = str(error).rstrip(".") or "it took too long"
        finally:
            self._downloads.pop(name).set()

    async def _obtain(self, name: str) -> bytes:
        # Tesseract takes all of a job's languages from one folder.
        if installed := next((folder for folder in self.folders if _has(folder, name)), None):
            return await anyio.Path(_file(installed, name)).read_bytes()
        if not (expected := pinned_hash(name)):
            raise NetworkError("it is not among the languages whose hash is known")
        url = f"{str(self._source or REPOSITORY).rstrip('/')}/{name}.traineddata"
        with anyio.fail_after(_DOWNLOAD_S):
            async with Client(self._settings.env) as client, client.stream("GET", url) as response:
                if response.status_code != 200:
                    raise NetworkError(f"the server answered HTTP {response.status_code}")
                content = await read_body(response, _MAX_BYTES)
        if hashlib.sha256(content).hexdigest() != expected:
            raise NetworkError("its hash is not that of Tesseract's tessdata_fast")
        return content

    def _save(self, name: str, content: bytes) -> None:
        self._kept.mkdir(parents=True, exist_ok=True)
        with replacing(_file(self._kept, name)) as file:
            file.write(content)


def downloads_folder(settings: Settings) -> Path:
    return settings.cache_dir / "tessdata"


def _file(folder: Path, name: str) -> Path:
    return folder / f"{name}.traineddata"


def _has(folder: Path, name: str) -> bool:
    return os.path.isfile(_file(folder, name))  # noqa: PTH113 (pathlib raises if access is denied)
