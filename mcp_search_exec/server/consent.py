"""Lets a call ask its user a yes-or-no question, through MCP elicitation in either protocol era."""

from __future__ import annotations

import hashlib
import logging
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.session import ServerSession
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from ..caller import Answer, Confirm

logger = logging.getLogger(__name__)

# For all of a call's questions together, which leaves it some time for its work.
ANSWER_WITHIN_S = 35

# Some clients accept a form without showing it, unless it has a field that only a person can fill.
_FIELD = "allow"
_FORM: dict[str, Any] = {
    "type": "object",
    "properties": {_FIELD: {"type": "boolean", "title": "Allow"}},
    "required": [_FIELD],
}


class Questions:
    """The questions of one `tools/call`, which runs inside `scope`.

    Before 2026 the server sends a request and waits. Since then it may not: the call is cancelled
    at its question and answered with `pending`, and the client repeats it with the user's answer.
    `dialog` asks on the desktop, for a client that cannot.
    """

    def __init__(
        self,
        session: ServerSession,
        request: types.CallToolRequestParams,
        dialog: Confirm | None = None,
    ) -> None:
        self.scope = anyio.CancelScope()
        self.pending: types.InputRequiredResult | None = None
        self._session = session
        self._ask = self._elicitation() or dialog
        self._deadline = anyio.current_time() + ANSWER_WITHIN_S
        self._answers = request.input_responses or {}
        # The client stores the earlier consents. That is safe, since it gives the answers anyway.
        self._agreed = set((request.request_state or "").split())

    @property
    def confirm(self) -> Confirm | None:
        """None where nobody can be asked."""
        return self._ask_in_time if self._ask else None

    async def _ask_in_time(self, question: str) -> Answer:
        assert self._ask
        with anyio.CancelScope(deadline=self._deadline):
            return await self._ask(question)
        return Answer.TIMED_OUT

    def _elicitation(self) -> Confirm | None:
        capabilities = self._session.client_capabilities
        modes = capabilities.elicitation if capabilities else None
        if modes is None or (modes.form is None and modes.url is not None):
            return None
        if self._session.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return self._ask_by_result
        return self._ask_by_request if self._session.can_send_request else None

    async def _ask_by_request(self, question: str) -> Answer:
        try:
            return _read(await self._session.elicit_form(question, _FORM))
        except (MCPError, ValidationError) as error:
            logger.warning("The client could not ask its user: %s", error)
            return Answer.ERROR

    async def _ask_by_result(self, question: str) -> Answer:
        # An answer counts only for the very words that the user saw.
        key = hashlib.sha256(question.encode("utf-8", "replace")).hexdigest()[:32]
        if isinstance(result := self._answers.get(key), types.ElicitResult):
            if not (answer := _read(result)):
                return answer
            self._agreed.add(key)
        if key not in self._agreed:
            form = types.ElicitRequestFormParams(message=question, requested_schema=_FORM)
            self.pending = types.InputRequiredResult(
                input_requests={key: types.ElicitRequest(params=form)},
                request_state=" ".join(sorted(self._agreed)) or None,
            )
            self.scope.cancel()
            await anyio.sleep_forever()
        return Answer.YES


def _read(result: types.ElicitResult) -> Answer:
    match result.action, (result.content or {}).get(_FIELD):
        case "accept", True:
            return Answer.YES
        case ("decline", _) | ("accept", False):
            return Answer.NO
        case _:
            return Answer.UNSEEN
