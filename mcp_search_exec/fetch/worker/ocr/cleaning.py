"""Makes a photo of a page look like a scan: evenly lit, dark on white, and level."""

from __future__ import annotations

from itertools import pairwise

from PIL import Image, ImageChops, ImageFilter, ImageMath, ImageOps

_MAX_SIDE, _SMALL_SIDE = 2800, 1300
_PAPER_SIDE = 64  # At this size only the light is left of a page.
_TRIAL_SIDE = 700
_MAX_SKEW_DEGREES = 12
_MIN_GAIN = 1.15
_INK = 180
_RULE_RADII = ((70, 0), (0, 45))  # Each is half the length of a level or an upright rule.


def in_grey(picture: Image.Image) -> Image.Image:
    """At a size at which Tesseract reads well, with even light."""
    if picture.has_transparency_data:
        picture = Image.alpha_composite(
            Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")
        )
    grey, side = picture.convert("L"), max(picture.size)
    if side > _MAX_SIDE or side < _SMALL_SIDE:
        # A long strip, such as a receipt, is limited by its area rather than by its length.
        scale = min(2, _MAX_SIDE / (grey.width * grey.height * 1.4) ** 0.5, 12_000 / side)
        scale = min(scale, 1) if side > _MAX_SIDE else scale
        grey = grey.resize(_scaled(grey, scale), Image.Resampling.LANCZOS)
    return _evenly_lit(ImageOps.invert(grey) if _is_light_on_dark(grey) else grey)


def skew(grey: Image.Image) -> float:
    """The degrees counterclockwise that would make the lines level."""
    ink = ImageOps.invert(grey.resize(_scaled(grey, _TRIAL_SIDE / max(grey.size))))

    def sharpness(degrees: float) -> int:
        """High if the rows of pixels then alternate between lines of text and white."""
        level = ink.rotate(degrees, Image.Resampling.BILINEAR)
        rows = level.resize((1, ink.height), Image.Resampling.BOX).tobytes()
        return sum((below - above) ** 2 for above, below in pairwise(rows))

    rough = max(range(-_MAX_SKEW_DEGREES, _MAX_SKEW_DEGREES + 1), key=sharpness)
    best = max((rough + step / 5 for step in range(-4, 5)), key=sharpness)
    return best if sharpness(best) > _MIN_GAIN * sharpness(0) else 0


def turned(grey: Image.Image, degrees: float) -> Image.Image:
    return grey.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=255)


def without_rules(level: Image.Image) -> Image.Image:
    """Tesseract takes a table's rules for a drawing, and skips the short cells between them."""

    def where(mask: Image.Image, radius: tuple[int, int], least: int) -> Image.Image:
        """Where the mask's mean, within so many pixels across and down, reaches `least`."""
        return mask.filter(ImageFilter.BoxBlur(radius)).point(lambda at: 255 * (at >= least))

    ink = level.point(lambda at: 255 * (at < _INK))
    thick = where(where(ink, (3, 3), 250), (6, 6), 1)  # bars, and the strokes of large letters
    thin, cleaned = ImageChops.subtract(ink, thick), level.copy()
    for across, down in _RULE_RADII:
        cleaned.paste(255, mask=where(where(thin, (across, down), 245), (across + 1, down + 1), 1))
    return cleaned


def _is_light_on_dark(grey: Image.Image) -> bool:
    """Ink is the minority that differs from its surroundings, whatever lies around the page."""
    small = grey.resize(_scaled(grey, _TRIAL_SIDE / max(grey.size)))
    around = small.filter(ImageFilter.MedianFilter(7))
    lighter, darker = (
        sum(ImageChops.subtract(one, other).histogram()[32:])
        for one, other in ((small, around), (around, small))
    )
    return lighter > 2 * darker


def _evenly_lit(grey: Image.Image) -> Image.Image:
    small = grey.resize(_scaled(grey, 4 * _PAPER_SIDE / max(grey.size)), Image.Resampling.BOX)
    paper = small.filter(ImageFilter.MaxFilter(9)).filter(ImageFilter.GaussianBlur(3))
    even: Image.Image = ImageMath.lambda_eval(
        lambda it: it["convert"](it["grey"] * 255 / (it["paper"] + 1), "L"),
        grey=grey,
        paper=paper.resize(grey.size, Image.Resampling.BILINEAR),
    )
    return even


def _scaled(picture: Image.Image, scale: float) -> tuple[int, int]:
    return max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
