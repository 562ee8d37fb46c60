"""An NBD client that sends whatever it is told to. Its numbers are the specification's, and not the product's."""

import socket
import struct
from urllib.parse import parse_qs, urlsplit

import pytest

READ, WRITE, DISCONNECT, FLUSH, TRIM, WRITE_ZEROES = 0, 1, 2, 3, 4, 6
FUA, NO_HOLE = 1, 2
EINVAL, ENOSPC = 22, 28
EXPORT_NAME, ABORT, LIST, STARTTLS, INFO, GO, STRUCTURED_REPLY = 1, 2, 3, 5, 6, 7, 8
ACK, SERVER, INFORMATION = 1, 2, 3
UNSUPPORTED, INVALID, TOO_BIG = 2**31 + 1, 2**31 + 3, 2**31 + 9
NO_NAME = struct.pack(">IH", 0, 0)


def request(kind, offset=0, size=0, flags=0, cookie=0):
    return struct.pack(">IHHQQI", 0x25609513, flags, kind, cookie, offset, size)


@pytest.fixture(scope="module", autouse=True)
def quick_starts():
    """In a module that imports this, an emulator times its socket once, and so starts half a second sooner."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ssdtwin.simulator.emulator.transport._ROUNDS", 1)
        yield


class Client:
    def __init__(self, uri, negotiates=True, flags=3):
        parts = urlsplit(uri)
        self.socket = socket.socket(socket.AF_INET if parts.port else socket.AF_UNIX)
        self.socket.settimeout(60)
        self.socket.connect((parts.hostname, parts.port) if parts.port else parse_qs(parts.query)["socket"][0])
        self.send = self.socket.sendall
        try:
            assert self.take(18) == b"NBDMAGICIHAVEOPT\0\3"
        except EOFError:
            self.socket.close()
            raise
        self.send(struct.pack(">I", flags))
        if negotiates:
            assert self.option(GO, NO_NAME)[-1] == (ACK, b"")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def take(self, size):
        data = bytearray()
        while len(data) < size:
            if not (more := self.socket.recv(min(size - len(data), 2**20))):
                raise EOFError
            data += more
        return bytes(data)

    def is_closed_after_draining(self):
        try:
            while self.socket.recv(2**20):
                pass
        except ConnectionResetError:
            pass
        except TimeoutError:
            return False
        return True

    def send_option(self, kind, data=b""):
        self.send(b"IHAVEOPT" + struct.pack(">II", kind, len(data)) + data)

    def option(self, kind, data=b""):
        """The type and the data of each reply."""
        self.send_option(kind, data)
        replies = []
        while not replies or replies[-1][0] in (SERVER, INFORMATION):
            magic, answered, reply, size = struct.unpack(">QIII", self.take(20))
            assert (magic, answered) == (0x3E889045565A9, kind)
            replies.append((reply, self.take(size)))
        return replies

    def reply(self):
        """The error and the cookie."""
        magic, error, cookie = struct.unpack(">IIQ", self.take(16))
        assert magic == 0x67446698
        return error, cookie

    def error_of(self, kind, offset=0, size=0, flags=0, data=b""):
        self.send(request(kind, offset, size, flags, cookie=2**63 + 5) + data)
        error, cookie = self.reply()
        assert cookie == 2**63 + 5
        return error

    def write(self, offset, data, flags=0):
        assert self.error_of(WRITE, offset, len(data), flags, data) == 0

    def read(self, offset, size):
        assert self.error_of(READ, offset, size) == 0
        return self.take(size)
