"""Pictures of plotly figures, drawn by the user's browser in place of Kaleido."""

import base64
import itertools
import json
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .. import call, door
from ..hooks import after_import

_FORMATS = ("png", "jpeg", "webp", "svg", "pdf")
# The browser may have no WebGL, and these traces look the same without it.
_WITHOUT_WEBGL = {"scattergl": "scatter", "scatterpolargl": "scatterpolar"}
_PAGE = """<!doctype html>
<style>
@page {{ size: {width}px {height}px; margin: 0 }}
body {{ margin: 0 }}
img {{ display: block }}
</style>
<script src="{library}"></script>
<img id="figure">
<script>
const chart = document.createElement("div"), figure = {figure}, options = {options};
window.output = Plotly.newPlot(chart, figure).then(() => {{
  if (chart.querySelector(".no-webgl")) throw "this figure needs WebGL; draw it with matplotlib";
  return Plotly.toImage(chart, options);
}}).then((url) => (document.getElementById("figure").src = url));
</script>"""


def to_image(
    fig: Any,
    format: str | None = None,
    width: int | None = None,
    height: int | None = None,
    scale: float | None = None,
    validate: bool = True,
    engine: str | None = None,
) -> bytes:
    import plotly
    from plotly.io import to_json

    format = (format or "png").lower().lstrip(".").replace("jpg", "jpeg")
    if format not in _FORMATS:
        raise ValueError(f"format must be one of {', '.join(_FORMATS)}.")
    figure = json.loads(to_json(fig, validate=validate))
    for trace in figure.get("data", ()):
        trace["type"] = _WITHOUT_WEBGL.get(trace.get("type"), trace.get("type"))
    layout = figure.get("layout", {})
    size = {
        "width": width or layout.get("width") or 700,
        "height": height or layout.get("height") or 500,
    }
    options = {**size, "scale": scale or 1, "format": format}
    if format == "pdf":
        options |= {"format": "svg", "scale": 1}
    page = _PAGE.format(
        library=Path(plotly.__file__).with_name("package_data") / "plotly.min.js",
        figure=json.dumps(figure).replace("<", "\\u003c"),
        options=json.dumps(options),
        **size,
    )
    answer = door.ask("document_print", page.encode(), "pdf" if format == "pdf" else "value")
    if "error" in answer:
        raise RuntimeError(
            f"The figure could not be drawn. {answer['error']} matplotlib needs none."
        )
    if format == "pdf":
        return answer["value"]
    kind, _, data = answer["value"].decode().partition(",")
    return base64.b64decode(data) if kind.endswith(";base64") else unquote(data).encode()


def write_image(
    fig: Any,
    file: Any,
    format: str | None = None,
    scale: float | None = None,
    width: int | None = None,
    height: int | None = None,
    validate: bool = True,
    engine: str | None = None,
) -> None:
    if hasattr(file, "write"):
        file.write(to_image(fig, format, width, height, scale, validate))
    else:
        data = to_image(fig, format or Path(file).suffix, width, height, scale, validate)
        Path(file).write_bytes(data)


@after_import("plotly.io._kaleido")
def _draw_in_the_browser(module: Any) -> None:
    module.to_image, module.write_image = to_image, write_image


@after_import("plotly.io._renderers")
def _show_as_files(renderers: Any) -> None:
    def show(fig: Any, *args: object, **options: object) -> None:
        """It has no window to open, and would silently show nothing."""
        from plotly.io import write_html

        paths = (Path(f"/work/figure-{number}.html") for number in itertools.count(1))
        write_html(fig, next(path for path in paths if not path.exists()))
        call.note("plotly figures are saved as HTML files. For a picture, use fig.write_image.")

    renderers.show = show
