"""Saved mail: .eml files, Outlook's .msg files, and web pages saved as .mht."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ....text import describe_size, scrub
from ...kinds import media_type
from ...page import Extracted
from .failures import damaged
from .fragments import read_fragment
from .source import Source
from .unseen import HIDDEN_NOTE

if TYPE_CHECKING:
    from email.message import EmailMessage

_MARK = b"\xef\xbb\xbf"  # UTF-8's byte order mark
_MAILBOX_LINE = re.compile(rb"From \S+ +\w{3} \w{3} .*\n")  # Some programs save it with a mail.
_HEADER_BLOCK = re.compile(rb"(?:[!-9;-~]++:.*+\n(?:[ \t].*+\n)*+)++\r?\n")
_SHOWN_HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date")
_WRITTEN_BY_PROGRAMS = {b"content-type", b"message-id", b"received"}
_OUTLOOK_STREAM = "__properties_version1.0".encode("utf-16-le")
# Outlook's properties, from Microsoft's [MS-OXPROPS].
_RECIPIENT_TYPE, _COMPRESSED_RTF, _HTML, _DISPLAY_NAME, _SHORT_NAME = (
    0x0C15,
    0x1009,
    0x1013,
    0x3001,
    0x3704,
)
_MAX_NESTING = 5


@dataclass
class _Mail:
    subject: str
    headers: dict[str, str]
    parts: list[str] = field(default_factory=list)
    attachments: list[str] = field(default_factory=list)

    def attach(self, name: str | None, content: bytes | None) -> None:
        size = f" ({describe_size(len(content))})" if content else ""
        self.attachments.append(" ".join((name or "unnamed").split()) + size)

    def write(self, level: int = 1) -> str:
        lines = [f"{name}: {' '.join(text.split())}" for name, text in self.headers.items() if text]
        if self.attachments:
            lines.append(f"Attachments: {', '.join(self.attachments)}")
        title = f"{'#' * level} {' '.join(self.subject.split()) or 'No subject'}"
        return "\n\n".join(filter(None, (title, "\n".join(lines), *map(str.strip, self.parts))))


def accepts(source: Source) -> bool:
    if source.kind == "ole":
        return _OUTLOOK_STREAM in source.body and _is_outlook(source.body)
    if source.kind != "text" or source.raw:
        return False
    block = _HEADER_BLOCK.match(_from_first_header(source.body))
    if not block:
        return False
    names = set(re.findall(rb"^[\w-]+", block[0].lower(), re.MULTILINE))
    # A memo may begin with From and To as well. Read as a mail, it would lose its other lines.
    is_sent = b"from" in names and (names & _WRITTEN_BY_PROGRAMS or b"=?" in block[0])
    is_labelled = media_type(source.content_type) == "message/rfc822"
    # A patch is written as a mail, but its lines must stay as they are.
    is_patch = b"\n+++ " in source.body and not is_labelled
    return bool(is_sent or is_labelled or b"mime-version" in names) and not is_patch


def read(source: Source) -> Extracted:
    from email import message_from_bytes, policy

    notes: list[str] = []
    try:
        if source.kind == "ole":
            mail = _read_outlook(source.body, notes)
        else:
            message = message_from_bytes(_from_first_header(source.body), policy=policy.default)
            mail = _read_message(message, notes, 1)
            if any("Boundary" in type(flaw).__name__ for p in message.walk() for flaw in p.defects):
                notes.append("The mail is damaged or cut short, so parts may be missing.")
    except Exception as error:  # Neither library raises anything narrower.
        raise damaged("mail") from error
    if mail.attachments:
        notes.append("Attachments are only named. execute_code can open them, from input_files.")
    text = mail.write()
    notes += [HIDDEN_NOTE] * ("[hidden: " in text)
    return Extracted(scrub(text), scrub(mail.subject), list(dict.fromkeys(notes)))


def _from_first_header(body: bytes) -> bytes:
    """A mailbox of several mails keeps its first line, and so is read as text."""
    body = body.removeprefix(_MARK)
    line = _MAILBOX_LINE.match(body)
    return body[line.end() :] if line and not _MAILBOX_LINE.search(body, line.end()) else body


def _read_message(message: EmailMessage, notes: list[str], level: int) -> _Mail:
    headers = {name: ", ".join(map(str, message.get_all(name, ()))) for name in _SHOWN_HEADERS}
    mail = _Mail(str(message.get("Subject", "")), headers)
    for part in _shown_parts(message):
        kind, name = part.get_content_type(), part.get_filename()
        if kind == "message/rfc822" and level < _MAX_NESTING:
            inner = _read_message(part.get_content(), notes, level + 1)
            mail.attach(name or inner.subject, None)
            mail.parts.append(inner.write(level + 1))
            continue
        content = part.get_payload(decode=True)
        content = content if isinstance(content, bytes) else b""
        if kind in ("text/plain", "text/html") and not (name or part.is_attachment()):
            label = f"{kind}; charset={part.get_content_charset('')}"
            mail.parts.append(_body(content, label, notes))
        else:
            mail.attach(name or kind, content)
    return mail


def _shown_parts(part: EmailMessage) -> Iterator[EmailMessage]:
    """Of alternatives, the HTML: it is what a person sees, and the plain text may say otherwise."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    choices = [list(_shown_parts(each)) for each in part.iter_parts()]  # type: ignore[arg-type]
    if part.get_content_subtype() == "alternative":
        kinds = [{each.get_content_type() for each in choice} for choice in choices]
        if any("text/html" in each for each in kinds):
            choices = [c for c, k in zip(choices, kinds, strict=True) if k != {"text/plain"}]
    for choice in choices:
        yield from choice


def _body(content: bytes, content_type: str, notes: list[str]) -> str:
    source = Source(body=content, content_type=content_type, url="")
    text = source.text.replace("\r\n", "\n")
    notes += source.notes
    return read_fragment(text, "", is_mail=True) if content_type.startswith("text/html") else text


def _is_outlook(body: bytes) -> bool:
    """A Word document may only hold a mail."""
    import anydoc

    return anydoc.format_from_bytes(body) is None


def _read_outlook(body: bytes, notes: list[str]) -> _Mail:
    from oxmsg import Message

    message = Message.load(body)
    headers = {"From": message.sender or "", "To": "", "Cc": "", "Bcc": ""}
    for each in message.recipients:
        role = {2: "Cc", 3: "Bcc"}.get(each.properties.int_prop_value(_RECIPIENT_TYPE) or 1, "To")
        address = each.email_address
        named = f"{each.name} <{address}>" if address and each.name != address else each.name
        headers[role] = ", ".join(filter(None, (headers[role], named)))
    headers["Date"] = message.sent_date.isoformat(" ", "seconds") if message.sent_date else ""
    mail = _Mail(message.subject, headers)
    if html := message.properties.binary_prop_value(_HTML):
        label = f"text/html; charset={message.properties.body_encoding}"
        mail.parts.append(_body(html, label, notes))
    elif message.html_body:
        mail.parts.append(read_fragment(message.html_body, "", is_mail=True))
    elif message.body:
        mail.parts.append(message.body.replace("\r\n", "\n"))
    elif message.properties.binary_prop_value(_COMPRESSED_RTF):
        notes.append("The mail's text is stored only as compressed RTF, and is left out.")
    for attached in message.attachments:
        names = map(attached.properties.str_prop_value, (_SHORT_NAME, _DISPLAY_NAME))
        content = attached.file_bytes if attached.attached_by_value else None
        mail.attach(attached.file_name or next(filter(None, names), None), content)
    return mail
