"""Reading a text file in pieces."""

from collections.abc import Iterator
from pathlib import Path

from ssdtwin.common.decoding import TextDecoder
from ssdtwin.common.packed_files import read_errors_named, unpacked

_PIECE_BYTES = 2**22


def read_text(path: Path, decoder: TextDecoder) -> Iterator[tuple[str, float]]:
    """Pieces of the text, each with the share of the file read."""
    with read_errors_named(decoder.name), path.open("rb") as raw, unpacked(raw, decoder.name) as stream:
        size_bytes = path.stat().st_size
        while piece := stream.read(_PIECE_BYTES):
            yield decoder.decode(piece, is_last=len(piece) < _PIECE_BYTES), raw.tell() / max(size_bytes, 1)
        yield decoder.decode(b""), 1
