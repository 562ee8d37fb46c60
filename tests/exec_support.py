"""What the tests of `exec` share."""

import os
import pwd
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import ssdtwin
from support import PROGRAM, tool, unavailable


@pytest.fixture(scope="module", autouse=True)
def fuse():
    """In a module that imports this, FUSE is timed only once for each run."""
    tool("fusermount3")
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        unavailable("/dev/fuse cannot be opened")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ssdtwin.simulator.emulator.folder.transport._ROUNDS", 1)
        yield


def python_words(text, *arguments):
    return [sys.executable, "-I", "-S", "-c", f"import errno, mmap, os, sys, time\n{text}", *map(str, arguments)]


def run_python(device, folder, text, **options):
    """Runs the text in the folder, and requires it to succeed."""
    result = ssdtwin.exec(device, folder, python_words(text), cwd=folder, **options)
    assert result.command_status == 0
    return result


def is_mounted(folder):
    return f" {folder} " in Path("/proc/self/mountinfo").read_text()


def wait_until(condition):
    deadline_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


@contextmanager
def started(*words):
    """The program, once its command has printed a line."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([PROGRAM, "exec", *map(str, words)], **options) as process:
        try:
            process.first_line = process.stdout.readline()
            assert process.first_line, process.stderr.read()
            yield process
        finally:
            process.kill()


@contextmanager
def as_a_user():
    """A folder, and a function that runs a shell script there without root.

    Root's stand-in may read any file, since Python itself may be in root's home. It has no other privilege.
    """
    prefix, nobody = [], pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as home:
        if not os.geteuid():
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
            prefix = [tool("setpriv"), f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
            prefix += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        variables = os.environ | {"HOME": home, "PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}"}

        def run(script):
            words = [*prefix, "bash", "-e", "-o", "pipefail", "-c", f'[ "$(id -u)" != 0 ]\n{script}']
            done = subprocess.run(words, cwd=home, env=variables, capture_output=True, text=True, timeout=200)
            assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
            return done.stdout + done.stderr

        yield Path(home), run
