"""A program that is the parent of the user's command: `keeper.py CHANNEL FOLDER COMMAND ...`.

Orphans of the command become its children, so no daemon is lost from view. On the socket CHANNEL it says when it is
ready, waits for a byte, and then gives the errno of starting the command and its status. When the socket closes, as it
does if ssdtwin is killed, it kills all that is left. Until then it holds open what it inherited.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER, _POLL_S = 36, 0.005


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:  # The process has ended.
        return b""


def _given_variables() -> dict[bytes, bytes]:
    """Python adds to its own."""
    return dict(each.partition(b"=")[::2] for each in _read(Path("/proc/self/environ")).split(b"\0") if each)


def _kill_children(channel: int) -> None:
    with suppress(ConnectionError):
        os.read(channel, 1)
    while True:
        for process in Path("/proc").glob("[0-9]*"):
            fields = _read(process / "stat").rpartition(b")")[2].split()
            if fields and int(fields[1]) == os.getpid():
                with suppress(OSError):
                    os.kill(int(process.name), signal.SIGKILL)
        time.sleep(_POLL_S)


def _say(channel: int, number: int) -> None:
    with suppress(ConnectionError):
        os.write(channel, b"%d\n" % number)


def _main(channel: int, folder: str, command: list[str]) -> None:
    variables = _given_variables()
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _say(channel, 0)
    if not os.read(channel, 1):
        return
    try:
        child = subprocess.Popen(command, env=variables, cwd=folder)
    except OSError as error:
        _say(channel, error.errno or 1)
        return
    # The command stays with the terminal. A signal to its group must not end this program.
    os.setsid()
    _say(channel, 0)
    threading.Thread(target=_kill_children, args=[channel], daemon=True).start()
    try:
        while True:
            ended_id, status = os.wait()
            if ended_id == child.pid:
                _say(channel, os.waitstatus_to_exitcode(status))
    except ChildProcessError:
        return


if __name__ == "__main__":
    _main(int(sys.argv[1]), sys.argv[2], sys.argv[3:])
