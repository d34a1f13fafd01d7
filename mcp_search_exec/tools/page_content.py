"""web_search's `include_content`: the passages of each result's page that match the query."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

import anyio

from ..errors import ToolError
from ..fetch.fetcher import Fetcher
from ..search.result import SearchResult

logger = logging.getLogger(__name__)

# One slow site should not hold up an answer that is already useful.
DEADLINE_S = 12.0


async def add_content(
    fetcher: Fetcher, results: Sequence[SearchResult], query: str, max_chars: int, fresh: bool
) -> list[SearchResult]:
    """The results, with `content` where the page was read in time: empty if nothing matches."""
    filled = list(results)
    share = max(1, max_chars // max(1, len(results)))

    async def fill(index: int, result: SearchResult) -> None:
        try:
            page = await fetcher.fetch(
                result.url, query=query, max_chars=share, fresh=fresh, labelled=False
            )
        except ToolError as error:
            logger.debug("No content for result %d: %s", index + 1, error)
        except Exception:
            logger.exception("Reading result %d failed unexpectedly", index + 1)
        else:
            filled[index] = replace(result, content=page.text)

    with anyio.move_on_after(DEADLINE_S):
        async with anyio.create_task_group() as pages:
            for index, result in enumerate(results):
                pages.start_soon(fill, index, result)
    return filled
