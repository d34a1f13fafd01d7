"""The host's time zone."""

from __future__ import annotations

import logging
from zoneinfo import ZoneInfo

logger = logging.getLogger(__name__)


def host_zone() -> str:
    """Its IANA name, or UTC if it has none."""
    import tzlocal

    try:
        return ZoneInfo(tzlocal.get_localzone_name() or "UTC").key
    except (LookupError, ValueError, OSError) as error:
        logger.warning("The sandbox uses UTC (%s). Set MCP_SEARCH_EXEC_TIMEZONE.", error)
        return "UTC"
