"""How the built-in providers find their keys."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ...errors import SettingsError
from ..provider import Provider


class BuiltIn(Provider):
    key_variables: tuple[str, ...] = ()
    other_variables: tuple[str, ...] = ()
    needs_key = True
    url_variable: str | None = None

    def __init__(self, env: Mapping[str, str]) -> None:
        self.key_variable = first_set(env, self.key_variables) or next(iter(self.key_variables), "")
        self.key = env.get(self.key_variable, "")
        self.secrets = (self.key,)
        if self.needs_key and not self.key:
            raise SettingsError(f"The search provider {self.name} needs {self.key_variable}.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise SettingsError(
                f"{self.key_variable} holds a character that no key has; paste the key again."
            )

    @classmethod
    def variables(cls) -> tuple[str, ...]:
        return *cls.key_variables, *cls.other_variables

    @classmethod
    def is_configured(cls, env: Mapping[str, str]) -> bool:
        """Whether to use it when PROVIDERS is not set."""
        return bool(first_set(env, cls.key_variables))


def first_set(env: Mapping[str, str], variables: Iterable[str]) -> str | None:
    return next((name for name in variables if name in env), None)
