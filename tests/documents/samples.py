"""Office files and pictures of text, made with the usual libraries."""

import io
import zipfile
from contextlib import closing

import docx
import pptx
import pypdfium2
from PIL import Image, ImageDraw, ImageFont

RED = (255, 0, 0)
_OFFICE = "urn:oasis:names:tc:opendocument:xmlns"
_NAMESPACES = " ".join(
    [
        *(f'xmlns:{it}="{_OFFICE}:{it}:1.0"' for it in ("office", "text", "table", "script")),
        f'xmlns:draw="{_OFFICE}:drawing:1.0" xmlns:svg="{_OFFICE}:svg-compatible:1.0"',
        f'xmlns:of="{_OFFICE}:of:1.2" xmlns:xlink="http://www.w3.org/1999/xlink"',
        'xmlns:dom="http://www.w3.org/2001/xml-events" xmlns:ooo="http://openoffice.org/2004/office"',
    ]
)


def saved(document, *arguments, **options):
    document.save(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def report(*paragraphs):
    """One page for each paragraph."""
    document = docx.Document()
    for number, words in enumerate(paragraphs):
        document.add_paragraph(words).paragraph_format.page_break_before = number > 0
    return saved(document)


def deck(*titles):
    slides = pptx.Presentation()
    for title in titles:
        slides.slides.add_slide(slides.slide_layouts[5]).shapes.title.text = title
    return slides


def changed(package, parts):
    """A copy of a ZIP file. Each of `parts` is new content, or a function of the old."""
    with zipfile.ZipFile(io.BytesIO(package)) as old:
        contents = {name: old.read(name) for name in old.namelist()}
    for name, part in parts.items():
        contents[name] = part(contents[name]) if callable(part) else part
    return _zipped(contents)


def open_document(kind, body, scripts="", parts=None):
    """`kind` is text or spreadsheet."""
    media_type = f"application/vnd.oasis.opendocument.{kind}"
    parts = {
        "content.xml": f'<office:document-content {_NAMESPACES} office:version="1.2">{scripts}'
        f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
        "</office:document-content>",
        **(parts or {}),
    }
    entries = "".join(
        f'<m:file-entry m:full-path="{name}" m:media-type="{type}"/>'
        for name, type in {"/": media_type, **dict.fromkeys(parts, "text/xml")}.items()
    )
    manifest = (
        f'<m:manifest xmlns:m="{_OFFICE}:manifest:1.0" m:version="1.2">{entries}</m:manifest>'
    )
    manifest = manifest.replace("m:", "manifest:").replace("xmlns:m=", "xmlns:manifest=")
    return _zipped({"mimetype": media_type, **parts, "META-INF/manifest.xml": manifest})


def _zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as package:
        for name, part in parts.items():
            method = zipfile.ZIP_STORED if name == "mimetype" else zipfile.ZIP_DEFLATED
            package.writestr(name, part, method)
    return file.getvalue()


def red_square():
    return saved(Image.new("RGB", (200, 200), RED), "PNG")


def has_red(picture):
    return any(color == RED for _, color in picture.convert("RGB").getcolors(1 << 24))


def printed(*lines, size=(1400, 700)):
    page = Image.new("L", size, 255)
    font = ImageFont.load_default(40)
    ImageDraw.Draw(page).multiline_text((120, 120), "\n".join(lines), 0, font, spacing=24)
    return page


def scanned(*pages):
    return saved(pages[0], "PDF", save_all=True, append_images=pages[1:], resolution=200)


def pdf_text(path):
    with closing(pypdfium2.PdfDocument(path.read_bytes())) as pdf:
        return [page.get_textpage().get_text_range() for page in pdf]


def pdf_pictures(path):
    with closing(pypdfium2.PdfDocument(path.read_bytes())) as pdf:
        return [page.render(0.5).to_pil() for page in pdf]
