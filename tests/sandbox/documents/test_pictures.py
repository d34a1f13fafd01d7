"""Pillow in the sandbox, held against the native Pillow."""

import hashlib
import io
import random

import docx
import pillow_heif
import pptx
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageFont, ImageOps

from mcp_search_exec.fonts import find_cjk_fonts
from mcp_search_exec.sandbox.worker.machine.driver import MAX_IMAGE_BYTES
from tests.support import outside

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

IMPORTS = "import hashlib, io\nfrom PIL import Image, ImageDraw, ImageFont, ImageOps\n"


def photo(size=(320, 240)):
    bands = Image.linear_gradient("L"), Image.radial_gradient("L"), Image.effect_noise(size, 30)
    return Image.merge("RGB", [band.resize(size) for band in bands])


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


def summary(image):
    return f"{image.mode} {image.size} {hashlib.md5(image.tobytes()).hexdigest()}"


SUMMARY = "def summary(i): return f'{i.mode} {i.size} {hashlib.md5(i.tobytes()).hexdigest()}'\n"


async def test_each_format_is_read_as_native_pillow_reads_it(run, folder):
    def pages():
        return {"save_all": True, "append_images": [photo().rotate(90)]}

    files = {
        "plain.jpg": ("RGB", {"exif": turned()}),
        "progressive.jpg": ("L", {"progressive": True}),
        "print.jpg": ("CMYK", {}),
        "phone.mpo": ("RGB", pages()),
        "clear.webp": ("RGBA", {"lossless": True}),
        "turned.webp": ("RGB", {"exif": turned()}),
        "moving.webp": ("RGB", pages()),
        "a.avif": ("RGB", {}),
        "a.jp2": ("RGB", {}),
        "pages.tiff": ("RGB", {"compression": "tiff_lzw", **pages()}),
        "turned.tiff": ("RGB", {"compression": "tiff_adobe_deflate", "exif": turned()}),
        "palette.tiff": ("P", {"compression": "tiff_lzw"}),
        "fax.tiff": ("1", {"compression": "group4"}),
    }
    expected = []
    for name, (mode, options) in files.items():
        photo().convert(mode).save(folder / name, **options)
        with Image.open(folder / name) as image:
            image.seek(getattr(image, "n_frames", 1) - 1)
            expected.append(f"{image.format} {summary(ImageOps.exif_transpose(image))}")
    execution = await run(f"""{IMPORTS}{SUMMARY}
for name in {list(files)}:
    image = Image.open("/mnt/files/" + name)
    image.seek(getattr(image, "n_frames", 1) - 1)
    print(image.format, summary(ImageOps.exif_transpose(image)))""")
    assert execution.stdout.splitlines() == expected


async def test_heic_is_read_with_or_without_the_usual_plugin_and_is_not_written(run, folder):
    heic = outside.shared("jobs/files/photo.heic")
    (folder / "photo.heic").write_bytes(heic.read_bytes())
    code = "red = Image.open('/mnt/files/photo.heic').convert('RGB')\n"
    code += "print(red.getpixel((5, 5))[0] > 200)\n"
    plugin = "from pillow_heif import register_heif_opener; register_heif_opener()\n"
    execution = await run(IMPORTS + code + plugin + code + "red.save('a.heic')", ok=False)
    assert execution.stdout.split() == ["True", "True"]
    assert "Save as JPEG" in execution.error


async def test_pillow_heifs_own_readers_give_the_native_pixels(server):
    heic = outside.shared("jobs/files/photo.heic").read_bytes()
    native, bgr = pillow_heif.read_heif(heic), pillow_heif.read_heif(heic, bgr_mode=True)
    reply = await server.python(f"""{IMPORTS}{SUMMARY}
import numpy as np, pathlib, pillow_heif
data = bytes.fromhex("{heic.hex()}")
pathlib.Path("a.heic").write_bytes(data)
for source in "a.heic", data, io.BytesIO(data):
    heif = pillow_heif.read_heif(source)
    print(summary(Image.frombytes(heif.mode, heif.size, heif.data, "raw", heif.mode, heif.stride)))
for heif in pillow_heif.open_heif(pathlib.Path("a.heic")):
    print(summary(heif.to_pillow()))
    print(summary(Image.fromarray(np.asarray(heif))))
heif.to_pillow().save(io.BytesIO(), "JPEG", exif=heif.info["exif"] or b"")
bgr = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, bgr_mode=True)
print(bgr.mode, np.asarray(bgr)[0, 0].tobytes().hex(), heif.info["bit_depth"])
pillow_heif.read_heif(b"not a picture")""")
    lines = [summary(native.to_pillow())] * 5 + [f"BGR {bgr.data[:3].hex()} 8"]
    assert "\n".join(lines) in reply.text
    assert "ValueError: This is not a HEIC or AVIF picture" in reply.text


async def test_what_is_saved_is_what_native_pillow_would_save(run, folder, delivered):
    photo().save(folder / "source.png")
    saves = {
        "a.jpg": {"quality": 91, "dpi": (300, 300), "optimize": True, "subsampling": 0},
        "a.webp": {"quality": 60},
        "a.tiff": {"compression": "tiff_lzw", "dpi": (200, 200), "description": "Tides"},
        "b.tiff": {"compression": "jpeg", "quality": 50},
    }
    execution = await run(f"""{IMPORTS}
source = Image.open("/mnt/files/source.png")
for name, options in {saves}.items(): source.save(name, **options)
for name in "two.webp", "two.tiff":
    source.save(name, save_all=True, append_images=[source.rotate(9)], compression="tiff_lzw")""")
    files = delivered(execution)
    for name, options in saves.items():
        with Image.open(folder / "source.png") as source:
            source.save(folder / name, **options)
        with Image.open(files[name]) as ours, Image.open(folder / name) as native:
            assert (summary(ours), ours.info) == (summary(native), native.info)
            assert ours.getexif().get(270) == options.get("description")
    for name in "two.webp", "two.tiff":
        with Image.open(files[name]) as image:
            assert image.n_frames == 2


async def test_a_damaged_or_enormous_picture_fails_as_an_os_error(run, folder):
    photo().save(file := io.BytesIO(), "JPEG")
    (folder / "cut.jpg").write_bytes(file.getvalue()[:3000])
    Image.new("1", (9000, 9000)).save(folder / "huge.tiff", compression="group4")
    Image.new("L", (9000, 9000)).save(folder / "huge.jpg")
    execution = await run(f"""{IMPORTS}
for name in "cut.jpg", "huge.tiff":
    try: Image.open("/mnt/files/" + name).load()
    except OSError as error: print(error)
image = Image.open("/mnt/files/huge.jpg"); image.thumbnail((90, 90)); image.size""")
    cut, huge = execution.stdout.splitlines()
    assert "truncated" in cut
    assert "limit of 64 million" in huge
    assert execution.result == "(90, 90)"


async def test_text_is_drawn_as_native_pillow_draws_it(run, delivered):
    drawing = """
image = Image.new("RGB", (500, 260), "white")
draw, font = ImageDraw.Draw(image), ImageFont.truetype(PATH, 57.5)
draw.text((250.5, 120), "AVé fig\\nTide", "red", font, "mm", stroke_width=2, stroke_fill="blue")
draw.text((0, 0), "small", "black", font_size=20)
draw.text((draw.textlength("small", font), 0), "tiny", "black")"""
    copy = "import shutil; shutil.copy(PATH := ImageFont.truetype('DejaVuSans.ttf').path, 'a.ttf')"
    execution = await run(f"{IMPORTS}{copy}{drawing}\nimage.save('a.png')")
    files = delivered(execution)
    scope = {"Image": Image, "ImageDraw": ImageDraw, "ImageFont": ImageFont, "PATH": files["a.ttf"]}
    exec(drawing, scope)
    with Image.open(files["a.png"]) as ours:
        assert ImageChops.difference(ours, scope["image"]).getbbox() is None
    assert execution.notes == ()


async def test_a_desktop_font_gets_a_substitute_and_a_users_missing_font_an_error(run):
    names = ["arial.ttf", r"C:\Windows\Fonts\timesbd.ttf", "/Library/Fonts/Courier New.ttf"]
    code = f"for name in {names}: print(*ImageFont.truetype(name, 9).getname())\n"
    execution = await run(IMPORTS + code + "ImageFont.truetype('/work/brand.ttf', 9)", ok=False)
    assert execution.stdout.splitlines() == [
        "DejaVu Sans Book",
        "DejaVu Serif Bold",
        "DejaVu Sans Mono Book",
    ]
    assert "arial.ttf is not installed" in execution.notes[0]
    assert "FileNotFoundError" in execution.error


async def test_chinese_in_a_latin_font_is_not_drawn_as_boxes(run):
    if not find_cjk_fonts():
        outside.missing("no CJK font is installed")
    code = "font = ImageFont.load_default(40); len({bytes(font.getmask(c)) for c in '潮汐表'})"
    assert (await run(IMPORTS + code)).result == "3"


async def test_large_pictures_are_shrunk_for_the_reply_and_delivered_whole(run, folder, delivered):
    noise = Image.frombytes("RGB", (300, 200), random.Random(1).randbytes(180_000))
    noise.resize((3000, 2000)).save(folder / "large.jpg", quality=98, exif=turned())
    noise.resize((900, 600)).save(folder / "large.png")
    code = "import shutil\nfor kind in 'jpg', 'png': shutil.copy(f'/mnt/files/large.{kind}', '.')"
    execution = await run(code)
    upright, flat = (Image.open(io.BytesIO(image.data)) for image in execution.images)
    assert 2000 >= upright.height > upright.width > 500
    assert flat.size == (900, 600)
    assert sum(len(image.data) for image in execution.images) <= MAX_IMAGE_BYTES
    assert delivered(execution)["large.jpg"].read_bytes() == (folder / "large.jpg").read_bytes()


@pytest.mark.parametrize("drawing", ["time.sleep(1.2)", "while True: pass"])
async def test_figures_that_take_too_long_do_not_fail_a_program_that_ended(run, drawing):
    code = f"""
import time, matplotlib.pyplot as plt
class Slow(plt.Artist):
    def draw(self, renderer):
        {drawing}
plt.figure().text(0.5, 0.5, "quick")
for _ in range(5): plt.figure().add_artist(Slow())
print("done"); 42"""
    execution = await run(code, timeout_s=3)
    assert (execution.stdout.strip(), execution.result) == ("done", "42")
    assert 1 <= len(execution.images) < 6
    assert "no time to draw" in execution.notes[0]


async def test_text_is_fitted_to_a_slides_box_with_a_substitute_font(run):
    execution = await run("""
from pptx import Presentation
deck = Presentation()
box = deck.slides.add_slide(deck.slide_layouts[1]).placeholders[1].text_frame
for words in 2, 100:
    box.text = "tide " * words
    box.fit_text(max_size=40)
    print(box.paragraphs[0].runs[0].font.size.pt)""")
    few, many = map(float, execution.stdout.split())
    assert few == 40 > many
    assert "Calibri is not installed" in execution.notes[0]


async def test_phone_and_web_pictures_go_into_word_and_powerpoint_upright(server):
    answer = await server.python(
        IMPORTS
        + """import docx, pptx
exif = Image.Exif(); exif[0x0112] = 6
red, word, deck = Image.new("RGB", (40, 20), "red"), docx.Document(), pptx.Presentation()
slide = deck.slides.add_slide(deck.slide_layouts[6])
for picture, kind, options in (
    (red, "AVIF", {}), (red, "WEBP", {"exif": exif}), (Image.new("RGBA", (9, 9)), "WEBP", {}),
    (red, "JPEG", {"exif": exif}), (red, "JPEG", {}),
    (red, "PNG", {}), (red, "MPO", {"save_all": True, "append_images": [red]}),
):
    picture.save(file := io.BytesIO(), kind, **options)
    slide.shapes.add_picture(file, 0, 0)
    if kind != "MPO": word.add_picture(file)
word.save("a.docx"); deck.save("a.pptx")
word.add_picture(io.BytesIO(b"<svg/>"))"""
    )
    files = {
        line[-4:]: line for line in answer.text.splitlines() if line.endswith(("docx", "pptx"))
    }
    word = docx.Document(files["docx"])
    links = word.element.xpath("//a:blip/@r:embed")
    in_word = [word.part.related_parts[link].blob for link in links]
    in_deck = [shape.image.blob for shape in pptx.Presentation(files["pptx"]).slides[0].shapes]
    expected = [("JPEG", (40, 20)), ("JPEG", (20, 40)), ("PNG", (9, 9))]
    expected += [("JPEG", (20, 40)), ("JPEG", (40, 20)), ("PNG", (40, 20))]
    for blobs, more in (in_word, []), (in_deck, [("JPEG", (40, 20))]):
        pictures = [Image.open(io.BytesIO(blob)) for blob in blobs]
        assert [(each.format, each.size) for each in pictures] == expected + more
        assert pictures[0].getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=5)
    assert "A picture in WEBP format was put in the document as JPEG." in answer.text
    assert "not a picture that Pillow can read" in answer.text
