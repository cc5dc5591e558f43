"""A program: `extract_text FILE SECONDS` prints JSON with `text`, with `problem`, or with neither.

Neither means that the file is no document. A problem is a clause that follows the file's name.
"""

import ctypes
import io
import json
import re
import resource
import signal
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from hydra_gateway.tools.files.kinds import without_stray_nuls

_MOST_CHARACTERS = 2_000_000
_MOST_MEMORY = 2 * 2**30
_LOCKED = "is protected by a password"
_ENCRYPTED_OFFICE = "EncryptedPackage".encode("utf-16-le")
_DAMAGED = "is damaged, or too large to unpack"
_BLANK = "has no text that can be read; if it is a scan, send its pages as pictures"
# Each where a Western writer puts it. Left out are those that stand for ř, č, ě, ę, ů and Ł.
_WESTERN = re.compile(
    r"(?:(?<![a-zA-Z])[£€¥¢§©°µ±½·](?![a-zA-Z]{3})|[®™–—…•‘’“”\xa0]|[áéíóúäöüßñçÉÄÖÜÑ])(?![^\0-\x7f])"
)
_FEW_KINDS = 4


class Unreadable(Exception):
    pass


def _pdf(data: bytes) -> str:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
        document.init_forms()
        pages = ["\n".join(_all_on(page)) for page in document]
    except pypdfium2.PdfiumError as error:
        raise Unreadable(_LOCKED if "password" in str(error) else _DAMAGED) from None
    if not any(map(str.strip, pages)):
        raise Unreadable(_BLANK)
    # U+FFFE stands where a word was hyphenated at the end of a line.
    texts = (page.replace("\r\n", "\n").replace("\ufffe", "-").strip() for page in pages)
    return "\n\n".join(
        f"[Page {number}]\n{text}" if text else f"[Page {number} is blank, or only a picture]"
        for number, text in enumerate(texts, 1)
    )


def _all_on(page: Any) -> Iterator[str]:
    """A page's text, then what lies over it: the answers in a form, comments and links."""
    from pypdfium2 import raw

    def read(get: Callable[..., int], *of: object, encoding: str = "utf-16-le") -> str:
        room = ctypes.create_string_buffer(size := get(*of, None, 0))
        get(*of, ctypes.cast(room, get.argtypes[-2]), size)  # type: ignore[attr-defined]
        return room.raw.decode(encoding, "replace").strip("\0 ")

    yield page.get_textpage().get_text_range()
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        mark = raw.FPDFPage_GetAnnot(page, number)
        if link := raw.FPDFAnnot_GetLink(mark):
            action = raw.FPDFLink_GetAction(link)
            if address := read(raw.FPDFAction_GetURIPath, page.pdf, action, encoding="utf-8"):
                yield f"[A link: {address}]"
        elif raw.FPDFAnnot_GetSubtype(mark) == raw.FPDF_ANNOT_WIDGET and page.formenv:
            if answer := read(raw.FPDFAnnot_GetFormFieldValue, page.formenv, mark):
                yield f"[{read(raw.FPDFAnnot_GetFormFieldName, page.formenv, mark)}: {answer}]"
        elif comment := read(raw.FPDFAnnot_GetStringValue, mark, b"Contents"):
            yield f"[A comment: {comment}]"
        raw.FPDFPage_CloseAnnot(mark)


def _comments_in_word(data: bytes) -> Iterator[str]:
    with suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError):
        part = zipfile.ZipFile(io.BytesIO(data)).read("word/comments.xml")
        for comment in ElementTree.fromstring(part):
            author = next((v for k, v in comment.items() if k.endswith("}author")), "someone")
            words = " ".join("".join(paragraph.itertext()) for paragraph in comment)
            yield f"\n[A comment by {author}: {words}]"


def _office(data: bytes) -> str | None:
    import anydoc

    try:
        text = anydoc.to_markdown_bytes(data, ocr="reject")  # Its OCR is a hosted service.
    except anydoc.UnsupportedError:
        if _ENCRYPTED_OFFICE in data:
            raise Unreadable(_LOCKED) from None
        return None
    except anydoc.ConvertError as error:
        raise Unreadable(
            _LOCKED if isinstance(error, anydoc.EncryptedError) else _DAMAGED
        ) from None
    if not text.strip():
        raise Unreadable(_BLANK)
    return text + "".join(_comments_in_word(data))


def _mixed_text(data: bytes) -> str | None:
    """UTF-8 to which a Western program has added lines. Other scripts can pass for UTF-8."""
    lines = data.splitlines(keepends=True)
    older = {line: None for line in lines if line.decode(errors="ignore").encode() != line}
    if b"\0" in data or all(line in older or line.isascii() for line in lines):
        return None
    joined = b"".join(older)
    if _legacy_text(joined) != joined.decode("cp1252", "ignore"):
        return None
    return "".join(line.decode("cp1252" if line in older else "utf-8") for line in lines)


def _legacy_text(data: bytes) -> str | None:
    import chardet

    # A log that was cut in the middle of a character is still UTF-8.
    lenient = data.decode(errors="replace")
    faults = lenient.count("\ufffd")
    if "\0" not in lenient and sum(not c.isascii() for c in lenient) > 5 * faults:
        return lenient
    # A few signs among English words tell chardet too little: it reads £3 as Ł3, and °C as 蚓.
    western = data.decode("cp1252", "replace")
    is_plain = "\0" not in western and _WESTERN.sub("", western).isascii()
    if is_plain and sum(not c.isascii() for c in set(western)) <= _FEW_KINDS:
        return western
    encoding = chardet.detect(data, max_bytes=len(data), prefer_superset=True)["encoding"]
    text = data.decode(encoding, "replace") if encoding else None
    return None if text is None or "\0" in text else text


def _text(data: bytes) -> str | None:
    if b"%PDF-" in data[:16]:
        return _pdf(data)
    return _office(data) or _mixed_text(plain := without_stray_nuls(data)) or _legacy_text(plain)


def main(file: str, seconds: str) -> None:
    signal.alarm(int(seconds))  # It ends even if Hydra is killed.
    with suppress(ValueError, OSError):  # macOS may refuse.
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))
    try:
        text = _text(Path(file).read_bytes())
    except Unreadable as problem:
        print(json.dumps({"problem": str(problem)}), flush=True)
        return
    if text and len(text) > _MOST_CHARACTERS:
        text = f"{text[:_MOST_CHARACTERS]}\n[Cut off after {_MOST_CHARACTERS:,} characters]"
    print(json.dumps({} if text is None else {"text": text}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
