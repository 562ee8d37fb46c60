"""Sizes as fio reads them, in job files and in the options that its output repeats."""

import re

_SIZE = re.compile(r"0x([0-9a-f]{1,16})b?|(\d{1,19})(?:([kmgtp])(ib|i|b|)| ?b)?", re.ASCII)


def parse_fio_size(text: str, kb_base: int = 1024) -> int | None:
    """None for a percentage, an expression, or a form of which fio drops a part: it reads `4 k` as 4.

    4k, 4kb and 4ki are all 4 × `kb_base`, and only 4kib has the other base. The HOWTO says that 4ki has it too, but
    fio 3.33 does not do that.
    """
    match = _SIZE.fullmatch(text.strip().lower())
    if not match:
        return None
    if match[1]:
        return int(match[1], 16)
    base = {1024: 1000, 1000: 1024}[kb_base] if match[4] == "ib" else kb_base
    return int(int(match[2]) * base ** " kmgtp".index(match[3] or " "))
