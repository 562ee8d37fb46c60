"""The emulator against the NBD specification, and against clients that break it."""

import random
import re
import struct
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import nbd_client as nbd
import ssdtwin
from nbd_client import Client, quick_starts, request  # noqa: F401
from support import PAGE

MIB = 2**20
SIZE = 64 * MIB


@pytest.fixture(scope="module")
def emulator():
    with ssdtwin.Emulator("null", size=SIZE) as serving:
        yield serving


@pytest.fixture
def client(emulator):
    with Client(emulator.uri) as connected:
        yield connected


def carries_on(client):
    data = random.randbytes(700)
    client.write(SIZE - 700, data)
    return client.read(SIZE - 700, 700) == data


def test_negotiation_gives_the_size_the_abilities_and_the_block_sizes(emulator):
    with Client(emulator.uri, negotiates=False) as client:
        assert client.option(nbd.LIST) == [(nbd.SERVER, bytes(4)), (nbd.ACK, b"")]
        export, blocks, *_ = (data for _, data in client.option(nbd.INFO, struct.pack(">I3sHH", 3, b"any", 1, 3)))
        # It has flags, flush, FUA, trim, write-zeroes and several connections.
        assert struct.unpack(">HQH", export) == (0, SIZE, 1 | 4 | 8 | 32 | 64 | 256)
        assert struct.unpack(">HIII", blocks) == (3, 1, 4096, 32 * MIB)
        assert client.option(nbd.ABORT) == [(nbd.ACK, b"")]
        assert client.is_closed_after_draining()


@pytest.mark.parametrize(("flags", "padding"), [(1, 124), (3, 0)])
def test_an_old_client_names_the_export(emulator, flags, padding):
    with Client(emulator.uri, negotiates=False, flags=flags) as client:
        client.send_option(nbd.EXPORT_NAME, b"disk")
        assert struct.unpack(">Q2x", client.take(10)) == (SIZE,)
        assert client.take(padding) == bytes(padding)
        assert carries_on(client)


@pytest.mark.parametrize(
    ("kind", "data", "refusal"),
    [
        (nbd.STARTTLS, b"", nbd.UNSUPPORTED),
        (nbd.STRUCTURED_REPLY, b"", nbd.UNSUPPORTED),
        (999, bytes(100_000), nbd.UNSUPPORTED),
        (nbd.LIST, b"x", nbd.INVALID),
        (nbd.GO, b"", nbd.INVALID),
        (nbd.GO, struct.pack(">IH", 2**32 - 1, 0), nbd.INVALID),
        (nbd.GO, struct.pack(">IH", 0, 9), nbd.INVALID),
        (nbd.GO, bytes(MIB), nbd.TOO_BIG),
    ],
    ids=range(8),
)
def test_a_bad_option_is_refused_and_negotiation_goes_on(emulator, kind, data, refusal):
    with Client(emulator.uri, negotiates=False) as client:
        assert client.option(kind, data) == [(refusal, b"")]
        assert client.option(nbd.GO, nbd.NO_NAME)[-1] == (nbd.ACK, b"")
        assert carries_on(client)


def test_two_connections_see_the_bytes_of_a_plain_array(emulator, client):
    choose, span = random.Random(1), 2 * MIB
    expected = bytearray(span)
    assert client.error_of(nbd.WRITE_ZEROES, 0, span) == 0
    with Client(emulator.uri) as other:
        for _ in range(600):
            size = choose.choice([1, 511, 512, 4096, 5000, 70_000, 600_000])
            offset, who = choose.randrange(span - size), choose.choice([client, other])
            action = choose.choice(["read", "write", "write", "zero", "flush"])
            if action == "read":
                assert who.read(offset, size) == expected[offset : offset + size]
            elif action == "write":
                expected[offset : offset + size] = data = choose.randbytes(size)
                who.write(offset, data, choose.choice([0, nbd.FUA]))
            elif action == "zero":
                expected[offset : offset + size] = bytes(size)
                assert who.error_of(nbd.WRITE_ZEROES, offset, size, choose.choice([0, nbd.NO_HOLE, nbd.FUA])) == 0
            else:
                assert who.error_of(nbd.FLUSH) == 0
    assert client.read(0, span) == expected


def test_a_trim_leaves_its_neighbours(client):
    client.write(0, b"x" * 20_000)
    assert client.error_of(nbd.TRIM, 100, 19_000) == 0
    assert client.read(0, 100) + client.read(19_100, 900) == b"x" * 1000


def test_the_largest_request_is_served(client):
    data = random.randbytes(32 * MIB)
    client.write(1, data)
    assert client.read(1, 32 * MIB) == data


@pytest.mark.parametrize(
    ("kind", "offset", "size", "flags", "error"),
    [
        (nbd.READ, SIZE - 511, 512, 0, nbd.EINVAL),
        (nbd.READ, 2**64 - 1, 512, 0, nbd.EINVAL),
        (nbd.READ, 0, 2**32 - 1, 0, nbd.EINVAL),
        (nbd.READ, 0, 0, 0, nbd.EINVAL),
        (nbd.READ, 0, 512, 0x8000, nbd.EINVAL),
        (nbd.WRITE, SIZE, 512, 0, nbd.ENOSPC),
        (nbd.WRITE, 2**64 - 256, 512, 0, nbd.ENOSPC),
        (nbd.WRITE, 0, 32 * MIB + 1, 0, nbd.EINVAL),
        (nbd.WRITE, 0, 512, nbd.NO_HOLE, nbd.EINVAL),
        (nbd.TRIM, 0, SIZE + 1, 0, nbd.EINVAL),
        (nbd.WRITE_ZEROES, 0, SIZE + 1, 0, nbd.ENOSPC),
        (nbd.FLUSH, 512, 512, 0, nbd.EINVAL),
        (5, 0, 512, 0, nbd.EINVAL),
        (0xFFFF, 0, 512, 0, nbd.EINVAL),
    ],
)
def test_a_bad_request_gets_its_error_and_changes_nothing(client, kind, offset, size, flags, error):
    client.write(0, b"kept" * 128)
    assert client.error_of(kind, offset, size, flags, bytes(size) if kind == nbd.WRITE else b"") == error
    assert client.read(0, 512) == b"kept" * 128


@pytest.mark.parametrize(("negotiates", "flags"), [(True, 3), (False, 3), (False, 0xFF)])
def test_a_client_that_does_not_speak_nbd_is_closed(emulator, client, negotiates, flags):
    with Client(emulator.uri, negotiates, flags) as stranger:
        with suppress(ConnectionError):
            stranger.send(b"GET / HTTP/1.1\r\nHost: drive\r\n\r\n")
        assert stranger.is_closed_after_draining()
    assert carries_on(client)


def test_a_write_that_is_cut_short_writes_nothing(emulator, client):
    client.write(0, b"kept" * 1024)
    with Client(emulator.uri) as leaving:
        leaving.send(request(nbd.READ, 0, MIB) * 50 + request(nbd.WRITE, 0, 8192) + bytes(4096))
    time.sleep(0.1)
    assert client.read(0, 4096) == b"kept" * 1024


def test_requests_before_a_disconnect_are_answered(emulator, client):
    with Client(emulator.uri) as leaving:
        leaving.send(request(nbd.WRITE, 0, 4, cookie=7) + b"last" + request(nbd.DISCONNECT))
        assert leaving.reply() == (0, 7)
        assert leaving.is_closed_after_draining()
    assert client.read(0, 4) == b"last"


def test_a_short_request_overtakes_a_long_one(small):
    with ssdtwin.Emulator(small, slowdown=200, state="fresh") as emulator, Client(emulator.uri) as client:
        write = request(nbd.WRITE, 0, PAGE, nbd.FUA, cookie=1) + bytes(PAGE)
        client.send(write + request(nbd.READ, PAGE, 512, cookie=2))
        assert client.reply() == (0, 2)
        client.take(512)
        assert client.reply() == (0, 1)


def resident_mib():
    return int(re.search(r"RssAnon:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


@pytest.mark.uninstrumented
def test_clients_that_stop_reading_hold_bounded_memory_and_are_dropped():
    with ssdtwin.Emulator("null", size=SIZE, client_timeout="1s") as emulator, ExitStack() as stack:
        before_mib = resident_mib()
        *greedy, polite = (stack.enter_context(Client(emulator.uri)) for _ in range(13))
        for client in greedy:
            client.send(request(nbd.READ, 0, 8 * MIB) * 500)
        silent = stack.enter_context(Client(emulator.uri, negotiates=False))
        (halting := stack.enter_context(Client(emulator.uri))).send(request(nbd.READ, 0, 512)[:14])
        peak_mib = 0
        for _ in range(10):
            assert carries_on(polite)
            peak_mib = max(peak_mib, resident_mib())
            time.sleep(0.05)
        # They have asked for 48,000 MiB.
        assert peak_mib - before_mib < 400
        assert silent.is_closed_after_draining()
        assert halting.is_closed_after_draining()
        assert carries_on(polite)
    assert emulator.result.dropped_connections >= 1
    assert any("--client-timeout" in notice for notice in emulator.result.notices)


def test_a_client_beyond_the_limit_is_turned_away():
    with ssdtwin.Emulator("null", size=SIZE, port=0) as emulator, ExitStack() as stack:
        assert emulator.uri.startswith("nbd://127.0.0.1:")
        assert "no authentication" in emulator.notices[0]
        clients = [stack.enter_context(Client(emulator.uri)) for _ in range(256)]
        with pytest.raises((EOFError, ConnectionResetError)):
            Client(emulator.uri)
        assert carries_on(clients[-1])
    assert (emulator.result.connections, emulator.result.dropped_connections) == (256, 1)
