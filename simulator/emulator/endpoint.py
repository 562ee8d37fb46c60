"""The socket on which the emulator listens."""

import errno
import ipaddress
import os
import socket
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from ssdtwin.common.errors import InputError, option_error
from ssdtwin.common.native import lib
from ssdtwin.common.notices import Notice
from ssdtwin.common.output import PathLike

_MAX_SOCKET_PATH_BYTES = 107
_LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Endpoint:
    listener: socket.socket
    uri: str
    notices: tuple[Notice, ...] = ()


def _remove_if_stale(path: Path) -> None:
    """A server that was killed leaves its socket behind."""
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(path.lstat().st_mode):
        raise option_error("--socket", "exists and is not a socket; choose another name", value=path)
    # The kernel's answer to a socket of the wrong type shows whether one is bound there, without disturbing it.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as caller:
        if caller.connect_ex(os.fspath(path)) != errno.ECONNREFUSED:
            raise option_error("--socket", "another server is using it; stop that, or choose another name", value=path)
    path.unlink(missing_ok=True)


def _remove_if_ours(path: Path, ours: os.stat_result) -> None:
    with suppress(OSError):
        if os.path.samestat(path.lstat(), ours):
            path.unlink()


def _listen_at_path(path: Path, stack: ExitStack) -> Endpoint:
    whole = path.absolute()
    shortest = next((each for each in (whole, path) if len(os.fsencode(each)) <= _MAX_SOCKET_PATH_BYTES), None)
    if shortest is None:
        raise option_error(
            "--socket", f"is over Linux's limit of {_MAX_SOCKET_PATH_BYTES} bytes; shorten the path", value=path
        )
    listener = stack.enter_context(socket.socket(socket.AF_UNIX))
    # Linux gives the file the socket's mode, so it is never open to others, whatever the umask.
    os.fchmod(listener.fileno(), 0o600)
    try:
        _remove_if_stale(shortest)
        listener.bind(os.fspath(shortest))
    except OSError as error:
        raise option_error(
            "--socket", f"cannot create it: {error.strerror}; choose another place", value=path
        ) from None
    stack.callback(_remove_if_ours, whole, whole.lstat())
    return Endpoint(listener, f"nbd+unix:///?socket={quote(os.fsencode(shortest))}")


def _listen_on_port(port: int, bind: str, stack: ExitStack) -> Endpoint:
    try:
        address = ipaddress.ip_address(_LOOPBACK if bind == "localhost" else bind)
    except ValueError:
        raise option_error("--bind", f"{bind!r} is not an IP address; write it like 127.0.0.1 or ::1") from None
    family, host = (socket.AF_INET6, f"[{address}]") if address.version == 6 else (socket.AF_INET, str(address))
    try:
        listener = stack.enter_context(socket.create_server((str(address), port), family=family))
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(
            f"cannot listen on {host}:{port}: {cause}; choose another --port or --bind", option="--port"
        ) from None
    who = "every user of this machine" if address.is_loopback else f"anyone who can reach {host}"
    notices = [
        Notice("no-authentication", f"NBD has no authentication, so {who} can read and overwrite the drive", "--port")
    ]
    if not address.is_loopback:
        notices.append(
            Notice("network-delay", "a network's delay is not measured; give it in --round-trip", "--round-trip")
        )
    return Endpoint(listener, f"nbd://{host}:{listener.getsockname()[1]}", tuple(notices))


@contextmanager
def listening(path: PathLike | None, port: int | None, bind: str | None) -> Iterator[Endpoint]:
    """With neither a path nor a port, on a Unix socket in a folder of its own. Port 0 is any that is free."""
    with ExitStack() as stack:
        if port is not None:
            endpoint = _listen_on_port(port, bind or _LOOPBACK, stack)
        elif path is not None:
            endpoint = _listen_at_path(Path(path), stack)
        else:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ssdtwin-"))
            endpoint = _listen_at_path(Path(folder, "drive.sock"), stack)
        endpoint.listener.listen(lib.MAX_CLIENTS)
        endpoint.listener.setblocking(False)
        yield endpoint


def connected_pair(like: socket.socket) -> tuple[socket.socket, socket.socket]:
    """Two ends of the same kind of connection as the listener's, on this machine."""
    if like.family == socket.AF_UNIX:
        return socket.socketpair()
    with socket.create_server(
        ("::1" if like.family == socket.AF_INET6 else _LOOPBACK, 0), family=like.family
    ) as server:
        near = socket.create_connection(server.getsockname()[:2])
        near.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return near, server.accept()[0]
