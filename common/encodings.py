"""Telling the encoding of a text from its first bytes."""

import codecs

# UTF-32's marks begin like UTF-16's, so they come first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def encoding_of(start: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if len(start) >= 4 and start[:4].count(0) == 2 and start[0] != start[1]:
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8-sig"
