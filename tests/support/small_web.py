"""One loopback server that is both a SearXNG instance and the sites that it finds."""

from tests.fetch.samples import article, paragraphs
from tests.support.client import variables
from tests.support.http import MockServer, Response


def page(number):
    fact = f"<h2>Price</h2><p>The zeppelin costs {number}00 euros.</p>"
    rest = f"<h2>Notes</h2>{paragraphs(15, f'notes {number}')}"
    return article(paragraphs(15, number) + fact + rest, title=f"Page {number}")


class SmallWeb(MockServer):
    """Searches find `links`; `/pages/N` is a long article; `/hang` never answers."""

    def __init__(self):
        super().__init__(self._respond)
        self.links = [f"{self.url}/pages/{number}" for number in range(1, 11)]
        self.before_page = lambda: None
        self.env = variables(
            providers="searxng", SEARXNG_URL=self.url, searxng_rate=1000, fetch_allow=self.host
        )

    def _respond(self, request):
        if request.path == "/search":
            hits = [
                {"url": link, "title": f"Hit {number}", "content": f"Snippet {number}"}
                for number, link in enumerate(self.links, 1)
            ]
            return Response({"results": hits if request.query.get("pageno", "1") == "1" else []})
        if request.path.startswith("/pages/"):
            self.before_page()
            return Response(page(request.path.removeprefix("/pages/")))
        if request.path == "/hang":
            self.closing.wait()
        return Response(status=404)
