"""`dot` and Graphviz's other layouts. The host lays the graph out, and draws its SVG."""

import io
import json
import re
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

from .. import door
from .program import Options, ProgramError, Streams, UnavailableError

_INSTEAD = "It has -T, -K, -o, -O, -n, -G, -N and -E. Set anything else in the graph itself."
_DRAWN = {"png": "PNG", "jpg": "JPEG", "jpeg": "JPEG", "gif": "GIF", "webp": "WEBP", "pdf": "PDF"}
_PDF_DPI = 300
_TEXTS = ("svg", "dot", "gv", "xdot", "canon", "plain", "plain-ext", "json", "json0", "dot_json")
_STRING_OR_COMMENT = rb'"(?:\\.|[^"\\])*+"|/\*.*?\*/|(?://|#)[^\n]*'
_BEFORE_BODY = re.compile(rb"(?:%b|[^{])*+\{" % _STRING_OR_COMMENT, re.DOTALL)
# This build would leave these out of the drawing without a word.
_MISSING = {
    rb"=\s*<": 'no HTML-like labels. Use shape="record", with | between fields and \\n for lines',
    rb"\b(image|shapefile)\s*=": "no pictures in nodes. Leave them out, or paste them in with PIL",
}


def main(program: str, arguments: list[str], streams: Streams) -> None:
    options = Options(program, _INSTEAD)
    options.flags("-V -O -q")
    options.add_argument("-T", dest="formats", action="append")
    options.add_argument("-o", dest="outputs", action="append", default=[])
    options.add_argument("-K", dest="engine", default=program)
    for name, engine in ("-n", "nop"), ("-n1", "nop"), ("-n2", "nop2"):
        options.add_argument(name, dest="fixed", action="store_const", const=engine)
    for name, part in ("-G", "graph"), ("-N", "node"), ("-E", "edge"):
        options.add_argument(name, dest=part, action="append", default=[])
    options.add_argument("files", nargs="*")
    # argparse would take the `=` of -Gdpi=300 for its own.
    words = [part for w in arguments for part in re.split(r"(?<=^-[GNE])(?=.)", w)]
    given = options.parse_intermixed_args(words)
    if given.V:
        return streams.warn(f"{program} - graphviz version {_version()}")
    for file in given.files or [None]:
        source = _with_defaults(Path(file).read_bytes() if file else streams.stdin, given)
        outputs = iter(given.outputs)
        for kind in given.formats or ["dot"]:
            kind = kind.partition(":")[0]  # The rest chooses among renderers of the same format.
            if kind not in (*_DRAWN, *_TEXTS):
                options.error(f"its formats are {', '.join([*_DRAWN, *_TEXTS])}")
            data = _render(source, given.fixed or given.engine, kind)
            if target := f"{file or 'noname.gv'}.{kind}" if given.O else next(outputs, None):
                Path(target).write_bytes(data)
            else:
                streams.stdout.append(data)
    return None


def _version() -> str:
    svg = door.ask("graph_lay_out", b"graph {}", "dot", "svg").decode()
    return svg.partition("graphviz version ")[2].partition("\n")[0]


def _with_defaults(source: bytes, given: Namespace) -> bytes:
    source = source.removeprefix(b"\xef\xbb\xbf")
    defaults = ""
    for part in "graph", "node", "edge":
        for name, _, value in (setting.partition("=") for setting in getattr(given, part)):
            escaped = (value or "true").replace('"', '\\"')
            defaults += f'{part}[{name}="{escaped}"];'
    if not (head := _BEFORE_BODY.match(source)):
        return source
    return head[0] + defaults.encode() + source[head.end() :]


def _render(source: bytes, engine: str, kind: str) -> bytes:
    bare = re.sub(_STRING_OR_COMMENT, b"x", source, flags=re.DOTALL)
    for sign, lack in _MISSING.items():
        if re.search(sign, bare):
            raise UnavailableError(f"The sandbox's Graphviz has {lack}.")
    if kind not in _DRAWN:
        return _lay_out(source, engine, kind)
    svg = _with_text_fitted(_lay_out(source, engine, "svg"), _lay_out(source, engine, "json"))
    return _draw(svg, _DRAWN[kind])


def _lay_out(source: bytes, engine: str, kind: str) -> bytes:
    try:
        output: bytes = door.ask("graph_lay_out", source, engine, kind)
    except door.RefusalError as refusal:
        raise ProgramError(f"{refusal} (with the layout {engine}).") from None
    return output


def _with_text_fitted(svg: bytes, layout: bytes) -> bytes:
    """Graphviz only estimates a label's width, so in the host's font it could overflow its box."""
    widths: dict[tuple[str, float], float] = {}
    size = 0.0

    def read(fields: dict[str, Any]) -> None:
        nonlocal size
        if fields.get("op") == "F":
            size = round(fields["size"], 2)
        elif fields.get("op") == "T":
            key = fields["text"], size
            widths[key] = min(fields["width"], widths.get(key, fields["width"]))

    json.loads(layout, object_hook=read, strict=False)
    root = ElementTree.fromstring(svg)
    for text in root.iterfind(".//{*}text"):
        family = text.get("font-family", "").replace("sans-Serif", "Arial,sans-serif")
        text.set("font-family", family if "serif" in family else f"{family},sans-serif")
        key = (text.text or "").replace("\xa0", " "), float(text.get("font-size", 0))
        if key in widths:
            text.attrib.update(textLength=str(widths[key]), lengthAdjust="spacingAndGlyphs")
    return ElementTree.tostring(root)


def _draw(svg: bytes, kind: str) -> bytes:
    import documents
    from PIL import Image

    # Graphviz scales an SVG by the graph's own dpi, but still calls its units points.
    has_own_dpi = re.search(rb'class="graph" transform="scale\((?!0\.|1 )', svg)
    dpi = _PDF_DPI if kind == "PDF" else 72 if has_own_dpi else 96
    with TemporaryDirectory() as folder:
        Path(folder, "graph.svg").write_bytes(svg)
        (png,) = documents.convert(Path(folder, "graph.svg"), Path(folder, "graph.png"), dpi=dpi)
        if kind == "PNG":
            return Path(png).read_bytes()
        with Image.open(png) as drawn:
            page = Image.new("RGBA", drawn.size, "white")
            page.alpha_composite(drawn.convert("RGBA"))
    page.convert("RGB").save(file := io.BytesIO(), kind, resolution=dpi, quality=92)
    return file.getvalue()
