"""Turning users' bytes into text. chardet names the encoding, and a byte that does not fit it is always refused."""

import codecs
from pathlib import Path

from ssdtwin.common.errors import InputError

# A few accents cannot tell one code page from another, so Windows-1252 is the only one that chardet may choose.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_NON_ASCII_BYTES = bytes(range(0x80, 0x100))
_PEEKED_BYTES = 2**16


def find_encoding(content: bytes) -> str:
    """chardet names none for binary data, or for ASCII with control characters, which is valid UTF-8."""
    if content.isascii() and b"\0" not in content:
        # The same answer as chardet's, whose models take 0.1 s to load: a third of a short command.
        return "ascii"
    import chardet

    found = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS, compat_names=False, no_match_encoding=None
    )
    return found["encoding"] or "utf-8"


class TextDecoder:
    """Decodes one file, whole or in pieces. While it has been ASCII, the next piece may still decide its `encoding`."""

    def __init__(self, name: str, encoding: str = "ascii") -> None:
        self.name, self.encoding = name, encoding
        self._codec, self._line, self._held = codecs.getincrementaldecoder(encoding)(), 1, b""

    def decode(self, piece: bytes, *, is_last: bool = True) -> str:
        piece, self._held = self._held + piece, b""
        if self.encoding == "ascii" and piece:
            # Half of a UTF-8 character would pass for Windows-1252, so it waits for the next piece.
            end = len(piece if is_last else piece.rstrip(_NON_ASCII_BYTES))
            piece, self._held = piece[:end], piece[end:]
            self.encoding = find_encoding(piece)
            self._codec = codecs.getincrementaldecoder(self.encoding)()
        try:
            text = self._codec.decode(piece, is_last)
        except UnicodeDecodeError as error:
            line = self._line + error.object[: error.start].decode(error.encoding, "replace").count("\n")
            raise InputError(
                f"{self.name}{', ' * bool(self.name)}line {line:,}: is not valid {self.encoding.upper()} text; if the "
                "file is text and is not cut or damaged, save it as UTF-8",
                code="bad-encoding",
            ) from None
        self._line += text.count("\n")
        return text


def peek_text(path: Path) -> str:
    """The start of a file, for telling what kind it is. Empty if it is not text."""
    with path.open("rb") as stream:
        try:
            return TextDecoder(str(path)).decode(stream.read(_PEEKED_BYTES), is_last=False)
        except InputError:
            return ""
