"""The content of one file or pipe, unpacked and in UTF-8, and handing it to the C reader.

C reads a plain file by its descriptor, with no Python in the way. Anything else (a pipe, a compressed file, UTF-16 or
UTF-32, or lines that end in a bare CR) goes through a chain of generators, from which C pulls by a callback. When C
asks for position 0 again, the chain starts anew, so every source can be read more than once.
"""

import codecs
import io
import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ssdtwin.common.decoding import TextDecoder, find_encoding
from ssdtwin.common.errors import InputError
from ssdtwin.common.native import Job, ffi, lib
from ssdtwin.common.packed_files import read_errors_named, unpacked
from ssdtwin.traces.pipes import Pipe

HEAD_BYTES = 2**17
# Parquet, and a blktrace of either byte order.
_BINARY_STARTS = (b"PAR1", b"\x07tae", b"eat\x07")
_CONTROLS = bytes([*range(1, 8), *range(14, 27), *range(28, 32)])

Pieces = Generator[tuple[bytes, int], None, None]
"""Each piece comes with how much of the source has been consumed, for the progress bar."""


class Content(NamedTuple):
    """`descriptor` is that of a file that C can read as it is, or -1. `pieces` begins again at each call."""

    name: str
    size_bytes: int
    head: bytes
    pieces: Callable[[], Pieces]
    descriptor: int = -1

    @property
    def is_binary(self) -> bool:
        return _is_binary(self.head)


def _is_binary(head: bytes) -> bool:
    """Text has hardly any control characters, apart from the zeros that a crash or tar leaves in it."""
    return len(head.translate(None, _CONTROLS)) < 0.98 * len(head)


def _transcoded(pieces: Pieces, name: str, encoding: str) -> Pieces:
    decoder = TextDecoder(name, encoding)
    for piece, used_bytes in pieces:
        yield decoder.decode(piece, is_last=False).encode(), used_bytes
    decoder.decode(b"")


def _with_newlines(pieces: Pieces) -> Pieces:
    return ((piece.replace(b"\r", b"\n"), used_bytes) for piece, used_bytes in pieces)


def _head_of(pieces: Pieces) -> bytes:
    head = b""
    for piece, _ in pieces:
        head += piece
        if len(head) >= HEAD_BYTES:
            break
    pieces.close()
    return head[:HEAD_BYTES]


def open_raw(origin: Path | Pipe, job: Job) -> io.BufferedReader:
    return origin.open(job) if isinstance(origin, Pipe) else origin.open("rb")


def _no_pieces() -> Pieces:
    yield from ()


def open_plain(path: Path, name: str, stack: ExitStack) -> Content:
    """A file that is taken as it is, whatever it starts with."""
    with read_errors_named(str(path)):
        descriptor = stack.enter_context(path.open("rb", buffering=0)).fileno()
    return Content(name, os.fstat(descriptor).st_size, b"", _no_pieces, descriptor)


def open_content(origin: Path | Pipe, name: str, job: Job, stack: ExitStack) -> Content:
    is_packed = False

    def as_stored() -> Pieces:
        nonlocal is_packed
        with read_errors_named(name), open_raw(origin, job) as raw, unpacked(raw, name) as stream:
            is_packed = stream is not raw
            while piece := stream.read(HEAD_BYTES):
                yield piece, raw.tell()

    def as_utf_8() -> Pieces:
        return _transcoded(as_stored(), name, encoding) if is_wide else as_stored()

    head = _head_of(as_stored())
    encoding = "binary" if head.startswith(_BINARY_STARTS) or _is_binary(head) else find_encoding(head)
    # C parses only ASCII, and passes other bytes on in names, so it takes the other encodings as they are.
    is_wide = encoding.startswith(("utf-16", "utf-32"))
    if is_wide:
        head = _head_of(as_utf_8())
    has_old_line_ends = b"\r" in head and b"\n" not in head and b"\0" not in head
    if has_old_line_ends:
        head = head.replace(b"\r", b"\n")
    size_bytes, descriptor = 0, -1
    if isinstance(origin, Path):
        with read_errors_named(name):
            size_bytes = origin.stat().st_size
            if not is_packed and not is_wide and not has_old_line_ends:
                descriptor = stack.enter_context(origin.open("rb", buffering=0)).fileno()
    pieces = (lambda: _with_newlines(as_utf_8())) if has_old_line_ends else as_utf_8
    return Content(name, size_bytes, head.removeprefix(codecs.BOM_UTF8), pieces, descriptor)


class _Decoder:
    """A `source_decoder`. It reports its failures itself, since C may call it from deep within a replay."""

    def __init__(self, contents: Sequence[Content]) -> None:
        self._contents = contents
        self._pieces = [content.pieces() for content in contents]
        self._rests = [memoryview(b"")] * len(contents)

    def close(self) -> None:
        for pieces in self._pieces:
            pieces.close()

    def _fill(self, number: int, position: int, buffer: Any, capacity: int, used_bytes: Any) -> int:
        if not position:
            self._pieces[number].close()
            self._pieces[number], self._rests[number] = self._contents[number].pieces(), memoryview(b"")
        rest = self._rests[number]
        while not rest:
            found = next(self._pieces[number], None)
            if found is None:
                return 0
            rest, used_bytes[0] = memoryview(found[0]), found[1]
        count = min(len(rest), capacity)
        ffi.memmove(buffer, rest, count)
        self._rests[number] = rest[count:]
        return count

    def __call__(self, number: int, position: int, buffer: Any, capacity: int, used_bytes: Any, error: Any) -> int:
        try:
            return self._fill(number, position, buffer, capacity, used_bytes)
        except Exception as failure:
            error.kind = lib.ERROR_INPUT if isinstance(failure, InputError) else lib.ERROR_SYSTEM
            error.message = (str(failure) or repr(failure)).encode(errors="replace")[: len(error.message) - 1]
            return -1


@contextmanager
def native_sources(contents: Sequence[Content]) -> Iterator[Any]:
    """An array of `trace_source`."""
    decoder = _Decoder(contents)
    callback = ffi.callback("source_decoder", decoder, -1)
    names = [ffi.new("char[]", os.fsencode(content.name)) for content in contents]
    try:
        yield ffi.new(
            "trace_source[]",
            [
                [names[number], each.size_bytes, each.descriptor, callback if each.descriptor < 0 else ffi.NULL, number]
                for number, each in enumerate(contents)
            ],
        )
    finally:
        decoder.close()
