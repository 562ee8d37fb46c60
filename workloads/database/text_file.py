"""Reading a text file in pieces."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from ssdtwin.common.encodings import encoding_of
from ssdtwin.common.packed_files import read_errors_named, unpacked

_PIECE_BYTES = 2**22


def read_text(path: Path, name: str, encoding: str | None) -> Iterator[tuple[str, float]]:
    """Pieces of the text, each with the share of the file read. Raises UnicodeDecodeError if the encoding is wrong."""
    with read_errors_named(name), path.open("rb") as raw, unpacked(raw, name) as stream:
        size_bytes = path.stat().st_size
        piece = stream.read(_PIECE_BYTES)
        decoder = codecs.getincrementaldecoder(encoding or encoding_of(piece))()
        while piece:
            yield decoder.decode(piece), raw.tell() / max(size_bytes, 1)
            piece = stream.read(_PIECE_BYTES)
        yield decoder.decode(b"", final=True), 1
