"""Styled text as Discord's Markdown, in which text has to stay text.

Discord finds the end of a style with a pattern that knows nothing of code or addresses. A style
that it would misread is left out, which costs no text.
"""

import re
from collections.abc import Iterator

from hydra_channels.markup import Dialect, write
from hydra_channels.styled import Span, Style, Styled, utf16_length

LENGTH = 2000

_GAP = "\u200b"  # Nothing can be escaped in code, so runs of backticks are broken up unseen.
_ADDRESS = re.compile(r"https?://[^\s<>]*[^\s<>.,:;!?\"'\]`*]")
_MARKUP = re.compile(
    r"[\\*_~`|\[<]"
    r"|:(?=[\w+-]+:|//)"  # An emoji's name, or a broken address that would swallow what follows.
    r"|^[^\S\n]*(?:[>#-]|\d+\.(?!\S))",  # A quote, heading or list; Discord renumbers lists.
    re.MULTILINE,
)
_LANGUAGE = re.compile(r"[A-Za-z0-9_+#.-]*")
_EMPHASIS = (Style.BOLD, Style.ITALIC, Style.STRIKE)
_VERBATIM = (Style.CODE, Style.BLOCK)


def measure(body: Styled) -> int:
    return utf16_length(_write(body))


def content(body: Styled) -> str:
    written = _write(body)
    if utf16_length(written) <= LENGTH:
        return written
    # Cutting a text can bring back a style that was left out of the longer, measured one.
    return _write(Styled(body.text, tuple(s for s in body.spans if s.style in _VERBATIM)))


def code(text: str) -> str:
    if "`" not in text:
        return f"`{text}`"
    padded = re.sub(r"^(?=`)|(?<=`)(?=`|\Z)", _GAP, text)
    return f"``{padded}``"


def _block(text: str, language: str) -> str:
    language = language if _LANGUAGE.fullmatch(language) else ""
    return f"```{language}\n{re.sub('``(?=`)', '``' + _GAP, text)}\n```"


def _escape(text: str) -> str:
    """Escape Markdown.

    A backslash would become part of an address, so those go in angle brackets instead.
    """
    pieces, done = [], 0
    for found in _ADDRESS.finditer(text):
        address = found[0]
        while address.endswith(")") and address.count(")") > address.count("("):
            address = address[:-1]
        pieces += [_escape_prose(text[done : found.start()]), f"<{address}>"]
        done = found.start() + len(address)
    return "".join(pieces) + _escape_prose(text[done:])


def _escape_prose(text: str) -> str:
    return _MARKUP.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", text)


_DIALECT = Dialect(_escape, code, _block)


def _write(body: Styled) -> str:
    body = _with_awkward_links_spelled_out(body)
    return write(Styled(body.text, tuple(_readable(body))), _DIALECT).strip()


def _with_awkward_links_spelled_out(body: Styled) -> Styled:
    """Write out as text the links that Discord would garble.

    In a link's label it shows backslashes, and refuses an address.
    """
    text, spans = body.text, list(body.spans)
    for index in reversed(range(len(spans))):
        link = spans[index]
        if link.style is not Style.LINK:
            continue
        label = text[link.start : link.end]
        if _escape(label) == label and not re.search(r"[\]\n]", label):
            continue
        del spans[index]
        if label != link.detail:
            address = " (" + link.detail.replace("(", "%28").replace(")", "%29") + ")"
            text = text[: link.end] + address + text[link.end :]
            for at, span in enumerate(spans):
                if span.start >= link.end:
                    spans[at] = Span(span.start + len(address), span.end + len(address), *span[2:])
                elif at < index and span.end >= link.end:
                    spans[at] = span._replace(end=span.end + len(address))
    return Styled(text, tuple(spans))


def _readable(body: Styled) -> Iterator[Span]:
    stars: set[int] = set()  # Where one stands already: two that touch are misread.
    code_ends = label_ends = -1
    for span in body.spans:
        text = body.text[span.start : span.end]
        if span.start < label_ends:
            continue
        if span.style in _EMPHASIS and _ends_early(body, span):
            continue
        if span.style in (Style.BOLD, Style.ITALIC):
            edges = {span.end - len(text.lstrip()), span.start + len(text.rstrip())}
            if edges & stars:
                continue
            stars |= edges
        elif span.style is Style.LINK:
            label_ends = span.end
        elif span.style is Style.CODE:
            if span.start == code_ends:
                continue
            code_ends = span.end
        yield span


def _ends_early(body: Styled, span: Span) -> bool:
    text = body.text[span.start : span.end]
    marks = "~" if span.style is Style.STRIKE else "*\\"
    if span.style is Style.STRIKE and "~" in text:
        return True
    inner = [s for s in body.spans if span.start <= s.start and s.end <= span.end]
    unescaped = [
        *_ADDRESS.findall(text),
        *(s.detail for s in inner),
        *(body.text[s.start : s.end] for s in inner if s.style in _VERBATIM),
    ]
    return any(mark in piece for piece in unescaped for mark in marks)
