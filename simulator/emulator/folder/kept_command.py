"""The user's command under `keeper.py`, so that none of its processes outlives the mount.

One that did would find the real files under the same names, and could damage them.
"""

import os
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ssdtwin.common.environment import users_environment
from ssdtwin.common.output import PathLike
from ssdtwin.simulator.emulator.command import cannot_run, end_descendants
from ssdtwin.simulator.emulator.folder.helpers import helper_words


class KeptCommand:
    def __init__(self, program: PathLike, keeper_id: int, channel: socket.socket) -> None:
        self._program, self._keeper_id, self._channel = program, keeper_id, channel
        self._hear()

    def _hear(self) -> int:
        with self._channel.makefile("rb", buffering=0) as lines:
            return int(lines.readline() or -signal.SIGKILL)

    def start(self) -> None:
        self._channel.sendall(b"\n")
        if (failure := self._hear()) > 0:
            raise cannot_run(self._program, os.strerror(failure))

    def wait(self) -> int:
        """Its status."""
        return self._hear()

    def end(self) -> int:
        """Ends those of its processes that still run, and counts them."""
        return end_descendants(self._keeper_id)


@contextmanager
def kept_command(command: Sequence[PathLike], output: int | None, folder: Path, guard: int) -> Iterator[KeptCommand]:
    """Ready to start in `folder`. The descriptor `guard` stays open while any of its processes runs."""
    ours, theirs = socket.socketpair()
    words = helper_words("keeper", theirs.fileno(), folder, *(os.fspath(word) for word in command))
    with theirs:
        passed = [theirs.fileno(), guard]
        keeper = subprocess.Popen(words, stdout=output, env=users_environment(), pass_fds=passed, cwd="/")
    with keeper, ours:
        yield KeptCommand(command[0], keeper.pid, ours)
