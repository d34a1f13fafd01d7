"""Documents of each format, made from their parts."""

import io
import struct
import zipfile
import zlib

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
ODF = "urn:oasis:names:tc:opendocument:xmlns"


def text(x, y, words, size=10, font="F1", matrix="1 0 0 1"):
    """Drawing commands for a PDF. `y` counts down from the top of the page."""
    return f"BT /{font} {size} Tf {matrix} {x} {792 - y} Tm ({words}) Tj ET\n"


def line(x0, y0, x1, y1):
    return f"{x0} {792 - y0} m {x1} {792 - y1} l S\n"


def scan():
    return "q 612 0 0 792 0 0 cm BI /W 2 /H 2 /CS /G /BPC 8 /F /AHx ID 00ffff00> EI Q\n"


def drawn_pdf(*pages, page="", catalog="", trailer="", extra=()):
    """Each page is drawing commands, or those deflated. `extra` are objects from number 5 on."""
    first = 5 + len(extra)
    kids = " ".join(f"{first + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Courier>>",
        *extra,
    ]
    for commands in pages:
        packed = commands if isinstance(commands, bytes) else zlib.compress(commands.encode())
        objects += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]"
            f"/Resources<</Font<</F1 3 0 R/F2 4 0 R>>>>/Contents {len(objects) + 2} 0 R{page}>>",
            f"<</Length {len(packed)}/Filter/FlateDecode>>\nstream\n"
            f"{packed.decode('latin-1')}\nendstream",
        ]
    body, places = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        places += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    return (
        f"{body}xref\n0 {size}\n0000000000 65535 f \n{places}"
        f"trailer\n<</Root 1 0 R/Size {size}{trailer}>>\nstartxref\n{len(body)}\n%%EOF"
    ).encode("latin-1")


def locked_pdf():
    secret = f"<{'ab' * 32}>"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/O{secret}/U{secret}/P -4>>/ID[<00><00>]"
    return drawn_pdf(text(72, 72, "Secret"), trailer=lock)


def zipped(parts):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
        for name, part in parts.items():
            out.writestr(name, part)
    return packed.getvalue()


def _links(**targets):
    links = "".join(
        f'<Relationship Id="{kind}" Type="{OFFICE}/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{namespace}">{links}</Relationships>'


def _package(main, kind, parts):
    types = (
        '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
        f'<Override PartName="/{main}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/></Types>'
    )
    return zipped(
        {"[Content_Types].xml": types, "_rels/.rels": _links(officeDocument=main)} | parts
    )


def docx(words, more="", parts=None):
    body = f"<w:p><w:r><w:t>{words}</w:t></w:r></w:p>{more}"
    main = {"word/document.xml": f"<w:document {WORD}><w:body>{body}</w:body></w:document>"}
    return _package("word/document.xml", "wordprocessingml.document", main | (parts or {}))


def xlsx(words, more=""):
    space = f'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" xmlns:r="{OFFICE}"'
    rows = f'<row r="1"><c r="A1" t="inlineStr"><is><t>{words}</t></is></c></row>{more}'
    sheets = '<sheets><sheet name="One" sheetId="1" r:id="worksheet"/></sheets>'
    parts = {
        "xl/workbook.xml": f"<workbook {space}>{sheets}</workbook>",
        "xl/_rels/workbook.xml.rels": _links(worksheet="worksheets/sheet1.xml"),
        "xl/worksheets/sheet1.xml": f"<worksheet {space}><sheetData>{rows}</sheetData></worksheet>",
    }
    return _package("xl/workbook.xml", "spreadsheetml.sheet", parts)


def pptx(*texts):
    space = (
        'xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main" '
        f'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" xmlns:r="{OFFICE}"'
    )
    numbers = range(len(texts))
    slides = "".join(f'<p:sldId id="{256 + n}" r:id="s{n}"/>' for n in numbers)
    links = "".join(
        f'<Relationship Id="s{n}" Type="{OFFICE}/slide" Target="slides/slide{n}.xml"/>'
        for n in numbers
    )
    parts = {
        "ppt/presentation.xml": (
            f"<p:presentation {space}><p:sldIdLst>{slides}</p:sldIdLst></p:presentation>"
        ),
        "ppt/_rels/presentation.xml.rels": _links().replace("</Rel", f"{links}</Rel"),
    }
    for number, words in enumerate(texts):
        shape = f"<p:sp><p:txBody><a:p><a:r><a:t>{words}</a:t></a:r></a:p></p:txBody></p:sp>"
        parts[f"ppt/slides/slide{number}.xml"] = (
            f"<p:sld {space}><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>"
        )
    return _package("ppt/presentation.xml", "presentationml.presentation", parts)


def odt(words, parts=None):
    content = (
        f'<office:document-content xmlns:office="{ODF}:office:1.0" xmlns:text="{ODF}:text:1.0">'
        f"<office:body><office:text><text:p>{words}</text:p></office:text></office:body>"
        "</office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.text"
    return zipped({"mimetype": kind, "content.xml": content} | (parts or {}))


def epub(words, parts=None):
    main = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": (
            '<container xmlns="urn:oasis:names:tc:opendocument:xmlns:container"><rootfiles>'
            '<rootfile full-path="book.opf"/></rootfiles></container>'
        ),
        "book.opf": (
            '<package xmlns="http://www.idpf.org/2007/opf"><manifest>'
            '<item id="one" href="one.xhtml" media-type="application/xhtml+xml"/></manifest>'
            '<spine><itemref idref="one"/></spine></package>'
        ),
        "one.xhtml": words
        if isinstance(words, bytes)
        else f'<html xmlns="http://www.w3.org/1999/xhtml"><body><p>{words}</p></body></html>',
    }
    return zipped(main | (parts or {}))


def rtf(words):
    return rf"{{\rtf1\ansi{{\fonttbl{{\f0 Arial;}}}}\f0 {words}\par}}".encode()


def compound_file(tree):
    """An OLE file. `tree` has each stream's bytes, or each storage's own tree, by name."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    entries, small, small_chain = [], bytearray(), []

    def add(name, content):
        entry = {"name": name, "next": free, "child": free, "start": end, "size": 0, "kind": 1}
        entries.append(entry)
        at = len(entries) - 1
        if isinstance(content, dict):
            inner = [add(*each) for each in content.items()]
            for number, following in zip(inner, [*inner[1:], free], strict=True):
                entries[number]["next"] = following
            entry["child"] = inner[0]
        else:  # All streams here are short, so they go in 64-byte sectors.
            entry.update(kind=2, start=len(small_chain), size=len(content))
            small.extend(content + bytes(-len(content) % 64))
            small_chain.extend([*range(len(small_chain) + 1, len(small) // 64), end])
        return at

    add("Root Entry", tree)
    entries[0].update(kind=5, start=1, size=len(small))
    directory = b"".join(
        struct.pack(
            "<64sHBB3I36xIQ",
            *(each["name"].encode("utf-16-le"), 2 * len(each["name"]) + 2, each["kind"], 1),
            *(free, each["next"], each["child"], each["start"], each["size"]),
        )
        for each in entries
    )
    chain, starts, sectors = [0xFFFFFFFD], [], b""
    for part in (small, struct.pack(f"<{len(small_chain)}I", *small_chain), directory):
        starts.append(len(chain))
        sectors += part + bytes(-len(part) % 512)
        chain += [*range(len(chain) + 1, len(sectors) // 512 + 1), end]
    header = struct.pack(
        "<8s16x5H10x9I",
        *(bytes.fromhex("d0cf11e0a1b11ae1"), 0x3E, 3, 0xFFFE, 9, 6),
        *(1, starts[2], 0, 4096, starts[1], starts[2] - starts[1], end, 0, 0),
    )
    table = struct.pack(f"<{len(chain)}I", *chain)
    return header.ljust(512, b"\xff") + table.ljust(512, b"\xff") + sectors


def outlook_mail(subject, body, attachment):
    def properties(header, texts, numbers=None):
        listed = [struct.pack("<HHI8x", 0x1F, key, 6) for key in texts]
        listed += [struct.pack("<HHIQ", 3, key, 6, n) for key, n in (numbers or {}).items()]
        streams = {f"__substg1.0_{key:04X}001F": t.encode("utf-16-le") for key, t in texts.items()}
        return {"__properties_version1.0": bytes(header) + b"".join(listed), **streams}

    sent = {0x37: subject, 0x1000: body, 0xC1A: "Ann", 0xC1F: "ann@example.org"}
    copied = {0x3001: "Bo", 0x39FE: "bo@example.org"}
    return compound_file(
        properties(32, sent)
        | {"__recip_version1.0_#00000000": properties(8, copied, {0xC15: 2})}
        | {"__attach_version1.0_#00000000": properties(8, {0x3707: attachment}, {0x3705: 1})}
    )
