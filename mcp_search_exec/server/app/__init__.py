"""The panel that `show_files` opens in clients that have MCP Apps.

Its script, styles and markup are beside this file. They run in the client, as one page.
"""

from __future__ import annotations

from importlib import resources

from mcp import types
from mcp.server.apps import APP_MIME_TYPE

from ...settings import APP_NAME
from ...version import VERSION

URI_PREFIX = f"ui://{APP_NAME}/"
# Clients cache the page by its address. An old chat asks for an old one, and gets today's page.
PAGE_URI = f"{URI_PREFIX}{VERSION}/panel.html"
TOOL_META = {"ui": {"resourceUri": PAGE_URI}}
_SCRIPTS = (
    "host.js",
    "elements.js",
    "previews.js",
    "files.js",
    "uploads.js",
    "reply.js",
    "main.js",
)


def page_resource() -> types.Resource:
    return types.Resource(uri=PAGE_URI, name="Files panel", mime_type=APP_MIME_TYPE)


def page_contents(uri: str) -> types.TextResourceContents:
    def read(name: str) -> str:
        return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")

    # The page may load nothing, so the modules are joined, each after those that it imports.
    lines = (line for name in _SCRIPTS for line in read(name).splitlines())
    script = "\n".join(
        line.removeprefix("export ") for line in lines if not line.startswith("import ")
    )
    page = read("panel.html")
    page = page.replace(
        '<link rel="stylesheet" href="panel.css" />', f"<style>{read('panel.css')}</style>"
    )
    page = page.replace(' src="main.js">', f">{script}")
    return types.TextResourceContents(
        uri=uri, mime_type=APP_MIME_TYPE, text=page, _meta={"ui": {"prefersBorder": False}}
    )
