"""Timed I/O reaches a drive, or is refused. Every file system is on a loop device that the test made itself."""

import json
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import ssdtwin
from device_support import MIB, as_root, attached, blank, mounted
from ssdtwin.simulator.physical import direct_io
from support import record, tool

pytestmark = pytest.mark.slow

ONE_READ = {"rw": "randread", "bs": "4k", "iodepth": 1, "size": "4m", "runtime": "20ms", "ioengine": "libaio"}
SCAN = "SELECT sum(k) FROM t"
OF_MEMORY = "so the times would be of memory and not of a drive"


@contextmanager
def file_system(tmp_path, kind, options="defaults", loop="--direct-io=on"):
    with attached(blank(tmp_path / "image", 320 * MIB), loop) as device:
        subprocess.run([tool(f"mkfs.{kind}"), "-q", device], check=True, capture_output=True)
        with mounted(tmp_path / "mount", "-o", options, device) as folder:
            yield folder, Path("/sys/block", device.name)


@contextmanager
def overlay(folder):
    layers = {name: folder / name for name in ("lowerdir", "upperdir", "workdir")}
    for layer in layers.values():
        layer.mkdir()
    options = ",".join(f"{name}={layer}" for name, layer in layers.items())
    with mounted(folder / "merged", "-t", "overlay", "-o", options, "overlay") as merged:
        yield merged


@contextmanager
def queue_setting(device, name, value):
    setting = device / "queue" / name
    usual = setting.read_text()
    setting.write_text(value)
    try:
        yield
    finally:
        setting.write_text(usual)


def written(path):
    path.write_bytes(b"compressible" * (MIB // 2))
    return path


def bytes_read(device):
    return int((device / "stat").read_text().split()[2]) * 512


@pytest.fixture
def commands(tmp_path):
    """Each command that times a target, by name. One that is refused raises InputError."""
    tool("fio")
    (tmp_path / "trace").write_bytes(b"".join(record(0, "D", "read", turn * 40960, 4096) for turn in range(100)))

    def script(target):
        ssdtwin.measure(target, tmp_path / "jobs", jobs_only=True, read_only=not target.is_dir(), **ONE_READ)
        done = subprocess.run(["sh", tmp_path / "jobs/run.sh"], capture_output=True, text=True)
        if done.returncode == 2:
            raise ssdtwin.InputError(done.stderr)
        assert (done.returncode, "Note" in done.stderr) == (0, False), done.stderr
        return json.loads((tmp_path / "jobs/randread-4k-d1-j1.json").read_text())["jobs"][0]["read"]["io_bytes"]

    def measure(target):
        result = ssdtwin.measure(target, tmp_path / "out", read_only=not target.is_dir(), **ONE_READ)
        return result.points[0].outcome.read_bytes

    def replay(target):
        return ssdtwin.replay(tmp_path / "trace", f"physical:{target}", read_only=not target.is_dir()).bytes_read

    return {"measure": measure, "run.sh": script, "replay": replay}


def database(folder):
    import pandas as pd

    ssdtwin.load(folder / "db", tables={"t": pd.DataFrame({"k": range(50_000)})})
    return folder / "db"


def check_refused(commands, target, words, tmp_path):
    for run in [*commands.values(), *([] if target.is_dir() else [lambda file: ssdtwin.probe(f"physical:{file}")])]:
        with pytest.raises(ssdtwin.InputError, match=f"({words}).*{OF_MEMORY}"):
            run(target)
    assert not list(tmp_path.glob("*/randread*.json"))


@pytest.mark.parametrize(
    ("kind", "options", "is_overlaid"),
    [
        ("ext4", "defaults", False),
        ("ext4", "defaults", True),
        ("xfs", "defaults", False),
        ("btrfs", "compress-force=zstd", False),
    ],
)
def test_a_scratch_files_reads_are_counted_at_the_device(tmp_path, commands, kind, options, is_overlaid):
    with file_system(tmp_path, kind, options) as (folder, device), ExitStack() as stack:
        folder = stack.enter_context(overlay(folder)) if is_overlaid else folder
        for name, run in commands.items():
            before = bytes_read(device)
            timed_bytes = run(folder)
            assert bytes_read(device) - before >= timed_bytes > 0, name


@pytest.mark.parametrize("is_overlaid", [False, True])
@pytest.mark.parametrize("kind", ["data=journal", "tmpfs"])
def test_a_file_system_that_answers_from_memory_is_refused(tmp_path, commands, kind, is_overlaid):
    with ExitStack() as stack:
        if kind == "tmpfs":
            folder, words = stack.enter_context(mounted(tmp_path / "mount", "-t", "tmpfs", "tmpfs")), "is on tmpfs"
        else:
            folder, words = stack.enter_context(file_system(tmp_path, "ext4", kind))[0], "but buffers it"
        if is_overlaid:
            folder, words = stack.enter_context(overlay(folder)), "but buffers it|read with direct I/O, only"
        else:
            with pytest.raises(ssdtwin.InputError, match=words):
                ssdtwin.measure(folder, tmp_path / "out", dry_run=True, **ONE_READ)
        check_refused(commands, folder, words, tmp_path)
        db = database(folder)
        with pytest.raises(ssdtwin.InputError, match=words):
            ssdtwin.query(SCAN, db, "physical")
        with pytest.raises(ssdtwin.InputError, match=words):
            ssdtwin.partition(db, "t", "k", "physical", partitions=2, memory="2m")
        with pytest.raises(ssdtwin.InputError, match=words):
            ssdtwin.probe(f"physical:{written(folder / 'file')}", time_limit="20ms")
        assert ssdtwin.query(SCAN, db, "null").rows == 1


def test_a_repeated_read_shows_a_cache_that_the_kernel_does_not_admit_to(tmp_path, commands, monkeypatch):
    monkeypatch.setattr(direct_io, "check_place", lambda *_: None)
    with (
        file_system(tmp_path, "ext4", "data=journal") as (folder, _),
        pytest.raises(ssdtwin.InputError, match="of 32 KiB read with direct I/O, only"),
    ):
        commands["replay"](folder)


@pytest.mark.parametrize("is_attached", [False, True])
@pytest.mark.parametrize("flaw", ["has a hole", "allocated but never written"])
def test_a_file_with_a_gap_is_not_read(tmp_path, commands, flaw, is_attached):
    file = written(tmp_path / "file")
    as_root("fallocate", "--punch-hole", "--offset=3MiB", "--length=64KiB", file)
    if "allocated" in flaw:
        as_root("fallocate", "--length=4MiB", file)
        # With its pages cached, such a file has no hole for SEEK_HOLE to find.
        file.read_bytes()
    with attached(file) if is_attached else ExitStack() as device:
        check_refused(commands, device if is_attached else file, flaw, tmp_path)
    assert ssdtwin.measure(file, tmp_path / "out", read_only=True, **ONE_READ | {"size": "3m"}).notices == ()


@pytest.mark.parametrize("is_trimmed", [False, True])
def test_a_solid_state_device_is_read_only_where_it_holds_data(tmp_path, commands, is_trimmed):
    with attached(written(tmp_path / "file")) as device:
        # With its file out of sight, only its content can show what was trimmed.
        (tmp_path / "file").unlink()
        with queue_setting(Path("/sys/block", device.name), "rotational", "0"):
            if is_trimmed:
                as_root("blkdiscard", "--offset=2MiB", "--length=1MiB", device)
                check_refused(commands, device, "of 64 sampled blocks are zeros", tmp_path)
            else:
                assert all(run(device) for run in commands.values())


def test_a_replay_fills_a_sparse_file_that_it_may_overwrite(tmp_path, commands):
    with file_system(tmp_path, "ext4") as (folder, device):
        before = bytes_read(device)
        result = ssdtwin.replay(tmp_path / "trace", f"physical:{blank(folder / 'file', 4 * MIB)}", destroy_data=True)
        assert bytes_read(device) - before >= result.bytes_read == 100 * 4096


def test_compressed_files_are_refused_and_the_remedy_works(tmp_path, commands):
    with file_system(tmp_path, "btrfs", "compress-force=zstd") as (folder, device):
        check_refused(commands, written(folder / "file"), "is compressed", tmp_path)
        db = database(folder)
        subprocess.run(["cp", "-r", "--reflink=never", db, folder / "copy"], check=True)
        with pytest.raises(ssdtwin.InputError, match=r"is compressed.*chattr \+C"):
            ssdtwin.query(SCAN, folder / "copy", "physical")
        (folder / "plain").mkdir()
        as_root("chattr", "+C", folder / "plain")
        db, before = database(folder / "plain"), bytes_read(device)
        result = ssdtwin.partition(db, "t", "k", "physical", partitions=2, memory="2m")
        assert bytes_read(device) - before >= result.bytes_read > 0


def test_a_loop_device_bypasses_the_page_cache_for_as_long_as_a_run_lasts(tmp_path, commands):
    with file_system(tmp_path, "ext4") as (folder, under), attached(written(folder / "file")) as device:
        for name, run in commands.items():
            before = bytes_read(under)
            timed_bytes = run(device)
            assert bytes_read(under) - before >= timed_bytes > 0, name
            assert Path("/sys/block", device.name, "loop/dio").read_text() == "0\n"


def test_a_query_over_a_cached_loop_device_runs_only_if_that_is_bypassed(tmp_path):
    with file_system(tmp_path, "ext4", loop="--direct-io=off") as (folder, _):
        db = database(folder)
        assert ssdtwin.query(SCAN, db, f"physical:{folder}").rows == 1
        with pytest.raises(ssdtwin.InputError, match="losetup --direct-io=on"):
            direct_io.check_target(written(folder / "file"), MIB)


def test_a_loop_device_over_memory_is_refused(tmp_path, commands):
    with mounted(tmp_path / "mount", "-t", "tmpfs", "tmpfs") as folder, attached(written(folder / "file")) as device:
        check_refused(commands, device, f"the file behind {device.name} is on tmpfs", tmp_path)


def test_a_device_that_keeps_no_counts_is_still_measured(tmp_path, commands):
    with (
        file_system(tmp_path, "ext4") as (folder, device),
        queue_setting(device, "iostats", "0"),
        attached(written(folder / "file")) as upper,
    ):
        assert all(run(upper) for run in commands.values())


def test_with_no_counts_at_all_a_run_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(direct_io.IoCounts, "now", lambda: direct_io.IoCounts({}, None))
    assert direct_io.UNCHECKED in ssdtwin.query(SCAN, database(tmp_path), "physical").notices


@pytest.mark.parametrize("output_format", ["json", "normal", "terse"])
@pytest.mark.parametrize("options", ["defaults", "data=journal"])
def test_fios_own_results_are_judged_by_its_disk_statistics(tmp_path, options, output_format):
    with file_system(tmp_path, "ext4", options) as (folder, _):
        job = ["--name=randread", "--rw=randread", "--bs=4k", "--direct=1", "--time_based", "--runtime=800ms"]
        output = [f"--output-format={output_format}", f"--output={tmp_path / 'result'}"]
        subprocess.run(
            [tool("fio"), *output, *job, "--norandommap", "--io_size=1t", f"--filename={written(folder / 'f')}"],
            check=True,
        )
    (point,) = ssdtwin.read_results(tmp_path / "result").points
    assert ("by fio's disk statistics" in point.flags.get("cached", "")) == (options == "data=journal")
