"""Services that have shut down. A user who still has one set up is told so."""

from __future__ import annotations

from typing import NoReturn

from ...errors import ProviderError
from ..provider import Provider, ProviderResponse, SearchQuery


class Closed(Provider):
    """It holds the place of the service, so that its user's queries go to no other unasked."""

    base_url = "http://closed.invalid"

    def __init__(self, name: str, reason: str, variables: tuple[str, ...]) -> None:
        self.name, self.reason, self.variables = name, reason, variables

    def request(self, query: SearchQuery) -> NoReturn:
        raise ProviderError("bad_request", self.reason)

    def parse(self, query: SearchQuery, response: ProviderResponse) -> NoReturn:
        raise ProviderError("bad_request", self.reason)


CLOSED = {
    "google": Closed(
        "google",
        "Google Custom Search shut down on 2027-01-01",
        # Not GOOGLE_API_KEY, which other Google products use too.
        ("GOOGLE_CSE_ID", "GOOGLE_PSE_ENGINE_ID", "GOOGLE_PSE_API_KEY"),
    )
}
