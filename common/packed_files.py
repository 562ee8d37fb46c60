"""Reading a file whether or not it is compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from ssdtwin.common.errors import InputError

# The second is a frame to skip, with which pzstd begins.
_ZSTD_STARTS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")
_UNPACKING_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)


def _only_member(raw: IO[bytes], name: str, stack: ExitStack) -> IO[bytes]:
    archive = stack.enter_context(zipfile.ZipFile(raw))
    members = [item for item in archive.infolist() if not item.is_dir() and not item.filename.startswith("__MACOSX/")]
    if len(members) != 1:
        raise InputError(f"{name}: is a spreadsheet, or an archive of {len(members)} files; save the one table as CSV")
    return archive.open(members[0])


def _unpacked(raw: io.BufferedReader, name: str, stack: ExitStack) -> Any:
    start = raw.read(10)
    raw.seek(0)
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=raw)
    if start.startswith(b"BZh") and start[4:10] == b"1AY&SY":
        return bz2.BZ2File(raw)
    if start.startswith(b"\xfd7zXZ\0"):
        return lzma.LZMAFile(raw)
    if start.startswith(_ZSTD_STARTS):
        import pyarrow as pa

        return pa.CompressedInputStream(raw, "zstd")
    return _only_member(raw, name, stack) if start.startswith(b"PK\3\4") else raw


@contextmanager
def read_errors_named(name: str) -> Iterator[None]:
    try:
        yield
    except _UNPACKING_ERRORS as error:
        raise InputError(f"{name}: cannot read it: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def unpacked(raw: io.BufferedReader, name: str) -> Iterator[Any]:
    """A stream of what a gzip, bzip2, xz, zstd or zip file holds. For any other file it is `raw` itself."""
    with read_errors_named(name), ExitStack() as stack:
        yield stack.enter_context(_unpacked(raw, name, stack))
