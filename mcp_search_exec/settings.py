"""Settings, read from environment variables and checked once."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from . import system
from .errors import SettingsError
from .paths import read_folder

APP_NAME = "mcp-search-exec"
PREFIX = "MCP_SEARCH_EXEC_"
ToolName = Literal["web_search", "execute_code", "fetch_page"]
PackagePolicy = Literal["any", "known", "off"]
DEFAULT_MAX_CHARS = 8_000
# With ~ left as it is, since a project's configuration may be shared between people.
KEPT_SESSIONS = f"~/.{APP_NAME}/sessions"
_ON = ("auto", "on", "true", "yes", "1", "enabled")
_OFF = ("off", "false", "no", "none", "null", "nil", "0", "disabled")
# Not the colon of file:// or of PowerShell's $env:.
_BETWEEN_FOLDERS = rf"(?<!\$env)(?<!\$\{{env){os.pathsep}(?!//)"

# What a client leaves behind for an optional field that the user did not fill in.
_PLACEHOLDER = re.compile(r"\$\{[^}]*\}")


def _clean(value: str) -> str:
    value = value.strip()
    if len(value) > 1 and value[0] in "\"'“‘" and value[-1] in "\"'”’":
        value = value[1:-1].strip()
    return "" if _PLACEHOLDER.fullmatch(value) else value


def _split(value: object, separator: str) -> object:
    if isinstance(value, str):
        return tuple(item for part in re.split(separator, value) if (item := _clean(part)))
    return value


def _lower(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


def _off_if_false(value: object) -> object:
    return "off" if _lower(value) in ("false", "no", "none", "0") else _lower(value)


def _absolute(path: Path) -> Path:
    try:
        return path.expanduser().absolute()
    except RuntimeError as error:
        raise ValueError("its ~ names no home folder; give the full path") from error


def _means_off(value: object) -> bool:
    return isinstance(value, str) and _clean(value).lower() in _OFF


def _builtin_if_meant(value: object) -> object:
    is_meant = _means_off(value) or re.fullmatch(r"built[-_ ]?in", str(value), re.IGNORECASE)
    return "builtin" if is_meant else value


def _if_on(meaning: str | None) -> BeforeValidator:
    return BeforeValidator(lambda value: meaning if _lower(value) in _ON else value)


def _typed_folder(value: object) -> object:
    if _means_off(value):
        raise ValueError("this cannot be switched off; give a folder, or leave it unset")
    return read_folder(value) if isinstance(value, str) else value


def _scope(name: str) -> str:
    if not re.fullmatch(r"[!#-\[\]-~]+", name):  # RFC 6749, section 3.3
        raise ValueError("list the scopes as the issuer names them, with spaces or commas between")
    return name


_Commas = BeforeValidator(lambda value: _split(value, ","))
_Lower = BeforeValidator(_lower)
_Folder = Annotated[Path, BeforeValidator(_typed_folder), AfterValidator(_absolute)]
_FolderOrNone = Annotated[
    _Folder | None, BeforeValidator(lambda value: None if _means_off(value) else value)
]
_Folders = Annotated[
    tuple[_Folder, ...],
    BeforeValidator(lambda value: () if _means_off(value) else _split(value, _BETWEEN_FOLDERS)),
]
_Off = Annotated[
    Literal["off"], BeforeValidator(lambda value: "off" if _means_off(value) else value)
]
_Auto = Annotated[
    Literal["auto"], BeforeValidator(lambda value: "auto" if str(value).lower() in _ON else value)
]
_Program = Annotated[Path, BeforeValidator(_typed_folder)]  # A bare name is looked for on PATH.
_Scopes = Annotated[
    tuple[Annotated[str, AfterValidator(_scope)], ...],
    BeforeValidator(lambda value: () if _means_off(value) else _split(value, r"[\s,]+")),
]
_Builtin = Annotated[Literal["builtin"], BeforeValidator(_builtin_if_meant)]
_BaseUrl = Annotated[str, Field(pattern=r"(?i)^https?://\S+$")]
_Seconds = Annotated[float, Field(gt=0, le=86_400)]


def _default_memory_mb(shares: int = 2) -> int:
    """One of so many equal shares of the machine's memory, from 1 GB to a guest's 4 GB."""
    return min(max((system.machine_memory_bytes() // shares >> 20) // 256 * 256, 1024), 4096)


class Settings(BaseModel):
    """The configuration of a `Toolbox` or server.

    A field that is not given is read from the variable `MCP_SEARCH_EXEC_<FIELD>`. `env` is laid
    over the process's environment, and is the way to pass providers' keys and settings:

        Settings(max_chars=20_000, env={"BRAVE_API_KEY": key})
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    tools: Annotated[tuple[ToolName, ...], _Commas, _Lower] = (
        "web_search",
        "execute_code",
        "fetch_page",
    )
    providers: Annotated[tuple[str, ...], _Commas, _Lower] = ()
    cache_dir: _Folder = Field(
        default_factory=lambda: platformdirs.user_cache_path(APP_NAME, appauthor=False)
    )
    cache_ttl_s: float = Field(3600, ge=0)
    max_chars: int | None = Field(None, ge=500, le=1_000_000)
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _Lower] = "info"

    timeout_s: _Seconds = 30
    max_timeout_s: _Seconds = 45
    max_background_s: _Seconds = 900
    memory_mb: int = Field(default_factory=_default_memory_mb, ge=256, le=4096)
    disk_mb: int = Field(1024, ge=1)
    workers: int = Field(default_factory=lambda: max(4, min(8, os.cpu_count() or 2)), ge=1, le=256)
    mounts: _Folders = ()
    writable_mounts: _Folders = ()
    output_dir: Annotated[
        _Folder | _Off | None, Field(union_mode="left_to_right"), _if_on(None)
    ] = None
    session_dir: Annotated[_FolderOrNone, _if_on(KEPT_SESSIONS)] = None
    timezone: str | None = None
    code_web: bool | None = None
    code_post: bool = False
    packages: Annotated[PackagePolicy, BeforeValidator(_off_if_false)] | None = None
    map_images: bool = True
    confine: bool = True
    guest_dir: _FolderOrNone = None
    dialogs: _Off | _Auto = "auto"

    trusted_sites: Annotated[tuple[str, ...], _Commas] = ()
    fetch_allow: Annotated[tuple[str, ...], _Commas] = ()
    browser: _Off | _Auto | _Program | None = Field(None, union_mode="left_to_right")
    office: _Builtin | _Auto | _Program = Field("auto", union_mode="left_to_right")
    ocr_data: Annotated[
        _Off | _BaseUrl | _Folder | None, Field(union_mode="left_to_right"), _if_on(None)
    ] = None
    ocr_languages: str | None = None
    previews: bool = True
    contact: str | None = Field(None, max_length=200)

    tokens: Annotated[tuple[str, ...], _Commas] = Field((), repr=False)
    allowed_hosts: Annotated[tuple[str, ...], _Commas, _Lower] = ()
    public_url: str | None = None
    oauth_issuer: str | None = None
    oauth_audience: str | None = None
    oauth_scopes: _Scopes | None = None
    redis_url: str | None = Field(None, repr=False)

    env: Mapping[str, str] = Field(default_factory=dict, repr=False, exclude=True)

    def __init__(self, *, env: Mapping[str, str] | None = None, **values: Any) -> None:
        merged = {name: _clean(value) for name, value in {**os.environ, **(env or {})}.items()}
        variables = {name: value for name, value in merged.items() if value}
        for field in type(self).model_fields.keys() - {"env"}:
            if (variable := PREFIX + field.upper()) in variables:
                values.setdefault(field, variables[variable])
        if merged.get(f"{PREFIX}OAUTH_SCOPES") == "":  # Here alone, empty is not the same as unset.
            values.setdefault("oauth_scopes", ())
        try:
            super().__init__(env=variables, **values)
        except ValidationError as error:
            # Not chained: pydantic's message quotes the value, which may be a secret.
            raise SettingsError(_explain(error)) from None

    def model_post_init(self, context: object) -> None:
        # Whichever of the two limits the user set carries the other along.
        if self.timeout_s > self.max_timeout_s:
            follower = "timeout_s" if "max_timeout_s" in self.model_fields_set else "max_timeout_s"
            leader = self.max_timeout_s if follower == "timeout_s" else self.timeout_s
            object.__setattr__(self, follower, leader)

    def for_many_users(self) -> Settings:
        """With lower defaults for the limits, since every worker may be at them at once."""
        lower = {"memory_mb": _default_memory_mb(4 * self.workers), "disk_mb": 256}
        return self.model_copy(
            update={name: lower[name] for name in lower.keys() - self.model_fields_set}
        )

    @field_validator("public_url")
    @classmethod
    def _base_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        # People paste the address that they give to clients.
        base = re.sub(r"(/mcp|/sse)?/*$", "", url if "://" in url else f"https://{url}")
        if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", base, re.IGNORECASE):
            raise ValueError("give the server's address, such as https://mcp.example.com")
        return base

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is not None:
            try:
                ZoneInfo(name)
            except (ZoneInfoNotFoundError, ValueError, OSError) as error:
                raise ValueError("use an IANA zone name, such as Europe/Berlin") from error
        return name


def _explain(error: ValidationError) -> str:
    fault = error.errors(include_url=False)[0]
    field = str(fault["loc"][0])
    if fault["type"] == "extra_forbidden":
        return f"There is no setting {field!r}. Settings: {', '.join(Settings.model_fields)}."
    declared = Settings.model_fields.get(field)
    shown = f" ({fault['input']!r})" if declared and declared.repr else ""
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{PREFIX}{field.upper()} is not valid{shown}: {reason}."
