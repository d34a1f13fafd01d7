"""One client's configuration file, and this server's entry in it."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..settings import APP_NAME
from . import jsonc
from .catalog import ENTRY_NAME, Client
from .saving import save
from .syntax import Keys, UneditableError, nest

MAX_BYTES = 64 << 20
_BOM = "\ufeff"
_PROGRAM_NAME = re.compile(r"[\w.-]+")
_REMOTE_FIELDS = {"url", "serverUrl", "httpUrl"}


class ConfigFile:
    """The file as it was when this was made. Raises `UneditableError` if it makes no sense."""

    def __init__(self, client: Client, path: Path) -> None:
        self.client, self.path = client, path
        self._content = _read(path)
        text = _decode(self._content or b"")
        self._bom = _BOM if text.startswith(_BOM) else ""
        self._text = text.removeprefix(_BOM)
        try:
            self._document = client.syntax.parse(self._text)
        except RecursionError:
            raise UneditableError("it is nested too deeply") from None
        self._servers = _table(self._document, client.section)
        self.entry = _table(self._servers, ENTRY_NAME)
        self.env = {name: _as_text(value) for name, value in _table(self.entry, "env").items()}

    @property
    def is_remote(self) -> bool:
        return not _REMOTE_FIELDS.isdisjoint(self.entry)

    def warnings(self) -> Iterator[str]:
        """What could keep a sound entry from working as the user expects."""
        if self.client.needs_plain_json and (self._bom or not jsonc.is_plain(self._text)):
            yield (
                f"{self.path} has comments, trailing commas or a byte-order mark, which "
                f"{self.client.label} may refuse. If it does, remove them."
            )
        if self.entry.get("disabled") is True or self.entry.get("enabled") is False:
            yield f"The entry is switched off. Switch it on in {self.client.label}."
        if _PROGRAM_NAME.fullmatch(program := str(self.entry.get("command", ""))):
            yield (
                f"{self.client.label} may not have your shell's PATH, and then cannot find "
                f"{program}. `{APP_NAME} install {self.client.name}` writes a full path."
            )
        for name, entry in self._servers.items():
            if name != ENTRY_NAME and _starts_this_server(entry):
                yield f"The entry {name!r} also starts {APP_NAME}. One of the two is enough."

    def with_entry(self, entry: Mapping[str, Any]) -> bytes:
        """The file's content, with `entry` laid over the one that it has."""
        if self.is_remote or not isinstance(self.entry.get("command", ""), str):
            raise UneditableError(f'its "{ENTRY_NAME}" entry is of another kind; rename that one')
        syntax, text = self.client.syntax, self._text
        wanted = nest((self.client.section, ENTRY_NAME), entry)
        for keys, value in _differences(self._document, wanted):
            text = syntax.put(text, keys, value)
        if syntax.parse(text) != _merged(self._document, wanted):
            raise UneditableError("the edit would change more than this server's entry")
        return (self._bom + text).encode()

    def is_current(self, content: bytes) -> bool:
        return content == self._content

    def write(self, content: bytes) -> Path | None:
        """Returns the backup, if there was a file to back up."""
        try:
            return save(self.path, content, previous=self._content)
        except OSError as error:
            raise UneditableError(f"it cannot be written ({error.strerror})") from None


def _read(path: Path) -> bytes | None:
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise UneditableError("it is not a file")
        if size > MAX_BYTES:
            raise UneditableError(f"it is larger than {MAX_BYTES >> 20} MB")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UneditableError(f"it cannot be read ({error.strerror})") from None


def _decode(content: bytes) -> str:
    # Clients read only UTF-8, so an entry added in another encoding would never be seen.
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content[:2]:
        raise UneditableError("it is saved as UTF-16; save it as UTF-8")
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UneditableError(f"line {line} is not UTF-8; save it as UTF-8") from None


def _table(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    value = parent.get(key)
    if value is not None and not isinstance(value, dict):
        raise UneditableError(f'its "{key}" is not a set of names and values')
    return value or {}


def _as_text(value: object) -> str:
    """A variable's value, which people also write as a number or a boolean."""
    if isinstance(value, bytes):
        return value.decode()
    return json.dumps(value) if isinstance(value, bool) else "" if value is None else str(value)


def _starts_this_server(entry: object) -> bool:
    if not isinstance(entry, dict):
        return False
    command, args = entry.get("command"), entry.get("args")
    return Path(str(command)).stem == APP_NAME or (isinstance(args, list) and APP_NAME in args)


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[tuple[Keys, object]]:
    """The smallest values that must be put into `old` for it to hold all of `new`."""
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            yield from (((key, *keys), leaf) for keys, leaf in _differences(old[key], value))
        elif old.get(key) != value:
            yield (key,), value


def _merged(old: object, new: object) -> object:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new
