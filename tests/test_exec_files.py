"""The folder under `exec` behaves as a plain one, and its drive gets what a journalling file system would send."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import ssdtwin
from exec_support import fuse, run_python  # noqa: F401
from support import SMALL_CAPACITY_BYTES, with_extra

MIB = 2**20
WRITE = "f = os.open('f', os.O_RDWR | os.O_CREAT)\nos.write(f, b'x' * 2**20)\n"


def tree_of(folder):
    def described(path):
        found = path.lstat()
        content = path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        return found.st_mode, found.st_nlink, content

    return {path.relative_to(folder): described(path) for path in folder.rglob("*")}


@pytest.mark.parametrize("seed", with_extra([0], range(8)))
def test_random_operations_leave_the_same_tree_as_on_a_plain_folder(tmp_path, seed):
    plain, modelled = tmp_path / "plain", tmp_path / "on a drive"
    plain.mkdir()
    for turn in (seed, seed + 100):
        words = [sys.executable, Path(__file__).with_name("file_operations.py"), str(turn), "1500"]
        subprocess.run([*words, tmp_path / "plain.log"], cwd=plain, check=True)
        result = ssdtwin.exec("generic-sata", modelled, [*words, tmp_path / "modelled.log"], cwd=modelled, sync=False)
        assert (tmp_path / "modelled.log").read_text().splitlines() == (tmp_path / "plain.log").read_text().splitlines()
        assert tree_of(modelled) == tree_of(plain)
        assert min(result.reads, result.writes, result.discards, result.flushes) > 10
    assert len(tree_of(plain)) > 5


def ops_of(tmp_path, text):
    """A letter for each request, without those of the mount and the last flush."""
    run_python("null", tmp_path / "data", text, requests=tmp_path / "requests.csv", sync=False)
    return "".join(op[0] for op in pd.read_csv(tmp_path / "requests.csv").sort_values("request").op)[1:-1]


def test_a_sync_commits_only_if_the_metadata_has_changed(tmp_path):
    """As seen on ext4: the data, the journal's blocks, a flush, the commit block and a flush."""
    again = "os.pwrite(f, b'y', 0)\nos.fdatasync(f)\nos.fdatasync(f)\nos.fsync(os.open('.', os.O_RDONLY))"
    # A write within the same tick of the kernel's coarse clock would leave the file's time as it is.
    ops = ops_of(tmp_path, f"{WRITE}os.fsync(f)\nimport time; time.sleep(0.05)\n{again}")
    assert ops.startswith("wwfwf" + "wf" + "f" + "wfwf")


def test_a_direct_write_with_o_dsync_is_flushed_once(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/f").write_bytes(b"x" * MIB)
    text = "f = os.open('f', os.O_RDWR | os.O_DIRECT | os.O_DSYNC)\nfor _ in range(3): os.write(f, mmap.mmap(-1, 4096))"
    assert ops_of(tmp_path, text).startswith("wfwfwf" + "wfwf")


def test_data_that_is_deleted_or_overwritten_before_a_sync_costs_nothing(tmp_path):
    text = "for name in 'aaab':\n    with open(name, 'wb') as f: f.write(b'x' * 2**23)\nos.unlink('b')"
    result = run_python("null", tmp_path, text)
    assert result.unsynced_bytes == result.used_bytes == 8 * MIB
    assert 8 * MIB < result.bytes_written < 8.2 * MIB
    assert result.discards == 0


def test_deleting_and_truncating_trim(tmp_path):
    for name in ("gone", "cut", "replaced", "open", "linked"):
        (tmp_path / name).write_bytes(b"x" * MIB)
    (tmp_path / "link").hardlink_to(tmp_path / "linked")
    text = """os.unlink('gone'); os.truncate('cut', 4097); os.unlink('link')
open('new', 'w').close(); os.rename('new', 'replaced')
with open('open', 'rb') as f:
    os.unlink('open')
    assert f.read() == b'x' * 2**20"""
    result = run_python("null", tmp_path, text)
    assert result.bytes_discarded == 4 * MIB - 8192
    assert result.bytes_read == MIB
    assert result.used_bytes == MIB + 65536


@pytest.mark.parametrize(("state", "overrides"), [("fresh", {}), ("filled", {"used": 0.01})])
def test_files_from_before_are_read_from_flash_once_and_holes_never(tmp_path, small, state, overrides):
    (folder := tmp_path / "data").mkdir()
    with (folder / "f").open("wb") as sparse:
        sparse.seek(100 * MIB)
        sparse.write(b"x" * 2 * MIB)
    text = "for _ in 'ab': assert open('f', 'rb').read().count(b'x') == 2**21"
    result = run_python(small, folder, text, state=state, overrides=overrides)
    assert result.bytes_read == 2 * MIB
    assert result.flash["unwritten_bytes_read"] == 0


@pytest.mark.parametrize("flags", ["0", "os.O_DIRECT"])
def test_a_full_drive_gives_enospc_until_a_file_is_deleted(tmp_path, small, flags):
    text = f"""data = mmap.mmap(-1, 2**20)
def fill(name):
    f = os.open(name, os.O_WRONLY | os.O_CREAT | {flags})
    try:
        for _ in range(4000): os.write(f, data)
    except OSError as error:
        assert error.errno == errno.ENOSPC
    else:
        sys.exit('never full')
    try: os.close(f)
    except OSError: pass
assert 0.98 < os.statvfs('.').f_bavail * 4096 / {SMALL_CAPACITY_BYTES} < 1
fill('a')
assert os.statvfs('.').f_bavail < 256
os.unlink('a')
fill('b')"""
    result = run_python(small, tmp_path / "data", text, overrides={"timing.program": "10us", "timing.erase": "10us"})
    assert 0.95 < (tmp_path / "data/b").stat().st_size / SMALL_CAPACITY_BYTES < 1
    assert "drive-full" in [notice.code for notice in result.notices]


def test_a_sync_reports_a_full_drive(tmp_path, small):
    text = f"""os.posix_fallocate(os.open('all', os.O_RDWR | os.O_CREAT), 0, os.statvfs('.').f_bavail * 4096)
f = os.open('f', os.O_RDWR | os.O_CREAT)
os.write(f, b'x')
try: os.fsync(f)
except OSError as error: sys.exit(error.errno != errno.ENOSPC)
sys.exit('synced beyond {SMALL_CAPACITY_BYTES}')"""
    assert run_python(small, tmp_path / "data", text).used_bytes == 63 * MIB


def test_a_folder_larger_than_the_drive_is_refused_before_the_command_runs(tmp_path, small):
    (folder := tmp_path / "data").mkdir()
    for number in range(1100):
        (folder / str(number)).write_text("x")
    with pytest.raises(ssdtwin.InputError, match=r"1,100 files .* do not fit the drive's 63 MiB"):
        ssdtwin.exec(small, folder, ["touch", tmp_path / "ran"])
    assert not (tmp_path / "ran").exists()


def test_a_large_folder_is_listed_whole_and_times_are_kept(tmp_path):
    for number in range(1500):
        (tmp_path / f"{number:0100}").touch()
    text = f"""assert len(set(os.listdir())) == 1500
{WRITE}os.utime(f, (5, 7))
import shutil; shutil.copy2('f', 'g')"""
    run_python("null", tmp_path, text)
    assert [(tmp_path / name).stat().st_mtime for name in "fg"] == [7, 7]


def test_writers_wait_at_the_limit_of_dirty_data_and_old_data_is_written(tmp_path, monkeypatch):
    limits = {"dirty_background_bytes": 2 * MIB, "dirty_most_bytes": 4 * MIB, "dirty_expiry_ns": 10**12}
    monkeypatch.setattr("ssdtwin.simulator.emulator.folder.server._dirty_limits", lambda: limits)
    text = "with open('f', 'wb') as f: f.write(b'x' * 2**26)"
    result = run_python("generic-sata", tmp_path, text, overrides={"host.bandwidth": "50MB/s"})
    assert result.unsynced_bytes <= 4 * MIB
    # Up to 32 MiB are in the drive's queue.
    assert result.command_s > (64 - 4 - 32) * MIB / 50e6


@pytest.mark.slow
def test_dirty_data_expires_and_the_journal_commits_by_itself(tmp_path, monkeypatch):
    limits = {"dirty_background_bytes": 2**40, "dirty_most_bytes": 2**40, "dirty_expiry_ns": 10**9}
    monkeypatch.setattr("ssdtwin.simulator.emulator.folder.server._dirty_limits", lambda: limits)
    run_python("null", tmp_path / "data", f"{WRITE}os.close(f)\ntime.sleep(6)", record_trace=tmp_path / "trace")
    trace = ssdtwin.read_trace(tmp_path / "trace")
    at_five_seconds = trace[trace.time_ns.between(4.99e9, 5.01e9)]
    assert at_five_seconds.size_bytes.max() == MIB
    assert (at_five_seconds.op == "flush").sum() == 2
    assert (at_five_seconds["flags"] == 32).all()


def test_a_copy_leaves_the_folder_as_it_was(tmp_path):
    (tmp_path / "f").write_text("old")
    text = "assert open('f').read() == 'old'\nos.unlink('f')\nopen('g', 'w').write('new')"
    assert not run_python("null", tmp_path, text, keep_changes=False).synced
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"f": "old"}


def test_the_working_folder_is_on_the_drive_and_the_environment_is_the_users(tmp_path):
    script = 'head -c 100000 /dev/zero > f; echo "$OPENBLAS_NUM_THREADS$PYDANTIC_DISABLE_PLUGINS $(ulimit -n)" > g'
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("OPENBLAS", "PYDANTIC"))}
    outer = f'ulimit -Sn 512; {Path(sys.executable).with_name("ssdtwin")} exec --device null --dir . -- sh -c "$0"'
    done = subprocess.run(["sh", "-c", outer, script], cwd=tmp_path, env=plain, capture_output=True, text=True)
    assert "(192 KiB of the drive at the end)" in done.stdout
    assert (tmp_path / "g").read_text() == " 512\n"
