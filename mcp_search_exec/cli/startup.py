"""What every command does first."""

from __future__ import annotations

import logging
from typing import Any

from ..settings import Settings


def load_settings(**overrides: Any) -> Settings:
    """Read the settings, and send logs to standard error at the level they name."""
    settings = Settings(**overrides)
    # Libraries stay at WARNING: below it they log whole URLs and messages, which may hold keys.
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    logging.basicConfig(
        level=max(level, logging.WARNING), format="%(asctime)s %(levelname)s %(message)s"
    )
    logging.getLogger("mcp_search_exec").setLevel(level)
    return settings
