"""Lets a call ask its user a yes-or-no question, through MCP elicitation in either protocol era."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.session import ServerSession
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

logger = logging.getLogger(__name__)

_NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}


class Questions:
    """The questions of one `tools/call`, which runs inside `scope`.

    Before 2026 the server sends a request and waits. Since then it may not: the call is cancelled
    at its question and answered with `pending`, and the client repeats it with the user's answer.
    """

    def __init__(self, session: ServerSession, request: types.CallToolRequestParams) -> None:
        self.scope = anyio.CancelScope()
        self.pending: types.InputRequiredResult | None = None
        self._session = session
        self._answers = request.input_responses or {}
        # The client holds these, which is safe because it also gives the answers.
        self._agreed = set((request.request_state or "").split())

    @property
    def confirm(self) -> Callable[[str], Awaitable[bool]] | None:
        """None for a client that cannot show a question."""
        capabilities = self._session.client_capabilities
        modes = capabilities.elicitation if capabilities else None
        if modes is None or (modes.form is None and modes.url is not None):
            return None
        if self._session.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return self._ask_by_result
        return self._ask_by_request if self._session.can_send_request else None

    async def _ask_by_request(self, question: str) -> bool:
        try:
            answer = await self._session.elicit_form(question, _NO_FIELDS)
        except MCPError as error:
            logger.warning("The client could not ask its user: %s", error)
            return False
        return answer.action == "accept"

    async def _ask_by_result(self, question: str) -> bool:
        # An answer counts only for the very words that the user saw.
        key = hashlib.sha256(question.encode("utf-8", "replace")).hexdigest()[:32]
        answer = self._answers.get(key)
        if isinstance(answer, types.ElicitResult):
            if answer.action != "accept":
                return False
            self._agreed.add(key)
        if key not in self._agreed:
            form = types.ElicitRequestFormParams(message=question, requested_schema=_NO_FIELDS)
            self.pending = types.InputRequiredResult(
                input_requests={key: types.ElicitRequest(params=form)},
                request_state=" ".join(sorted(self._agreed)) or None,
            )
            self.scope.cancel()
            await anyio.sleep_forever()
        return True
