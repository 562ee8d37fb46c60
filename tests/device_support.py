"""Loop devices and mounts of the tests' own, which are always undone."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

MIB = 2**20


def as_root(*arguments):
    done = subprocess.run(arguments, capture_output=True, text=True) if shutil.which(arguments[0]) else None
    if done is None or done.returncode:
        pytest.skip(f"{arguments[0]} is not installed, or is not permitted here")
    return done.stdout.strip()


def blank(path, size_bytes):
    path.touch()
    os.truncate(path, size_bytes)
    return path


@contextmanager
def attached(file, *options):
    device = as_root("losetup", "--find", "--show", *options, file)
    try:
        yield Path(device)
    finally:
        subprocess.run(["losetup", "--detach", device], check=True)


@contextmanager
def mounted(folder, *arguments):
    folder.mkdir()
    as_root("mount", *arguments, folder)
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)
