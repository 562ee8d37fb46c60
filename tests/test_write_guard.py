"""What is on a target: the program, its dry run, a replay and run.sh give one verdict. Targets are the tests' own."""

import os
import shutil
import struct
import subprocess
import zlib
from contextlib import nullcontext
from itertools import product

import pytest

import ssdtwin
from device_support import MIB, as_root, attached, blank, mounted
from support import record, tool, unavailable

pytestmark = pytest.mark.slow

ONE_READ = {"rw": "randread", "bs": "4k", "iodepth": 1, "size": "1m"}
# The least that ZFS takes.
VOLUME_BYTES = 64 * MIB
MD_MAGIC = 0xA92B4EFC
ALLOWED = "allowed"


def put(path, offset_bytes, content):
    with path.open("r+b") as stream:
        stream.seek(offset_bytes)
        stream.write(content)


def made_by(program, *arguments):
    return lambda path: subprocess.run([tool(program), *arguments, path], input=b"key", capture_output=True, check=True)


def luks(version):
    return made_by("cryptsetup", "luksFormat", "-q", "-d-", "--pbkdf=pbkdf2", "--pbkdf-force-iterations=1000", version)


def lvm(path):
    with attached(path) as device:
        made_by("pvcreate", "--devices", device)(device)


def md(version):
    """Making an array needs the kernel's driver, so this packs the superblock of md_p.h, and mdadm reads it back."""

    def make(path):
        block = bytearray(4096)
        if version == "0.90":
            offset_bytes, summed_words, sum_at = VOLUME_BYTES - 65536, 1024, 152
            struct.pack_into("<11I", block, 0, MD_MAGIC, 0, 90, 0, 0, 7, 1, 1, 1024, 2, 2)
        else:
            offset_bytes, summed_words, sum_at = {"1.0": VOLUME_BYTES - 8192, "1.1": 0, "1.2": 4096}[version], 64, 216
            struct.pack_into("<II8x16s", block, 0, MD_MAGIC, 1, b"the array's UUID")
            struct.pack_into("<Q", block, 144, offset_bytes // 512)
        total = sum(struct.unpack_from(f"<{summed_words}I", block))
        struct.pack_into("<I", block, sum_at, (total + (total >> 32)) % 2**32)
        put(path, offset_bytes, block)
        assert f"Version : {version}".encode() in made_by("mdadm", "--examine")(path).stdout

    return make


def zfs(path):
    """The uberblocks of a pool's first label."""
    put(path, 128 * 1024, struct.pack("<QQ1008x", 0x00BAB10C, 5000) * 128)
    if b"zfs_member" not in made_by("wipefs")(path).stdout:
        unavailable("this util-linux knows a ZFS pool only by its whole label")


def lvm_under_a_file_system(path):
    lvm(path)
    label = path.read_bytes()[512:1024]
    made_by("mkfs.ext4", "-qF")(path)
    put(path, 512, label)


CONTENTS = {
    "luks1": (luks("--type=luks1"), "a LUKS volume"),
    "luks2": (luks("--type=luks2"), "a LUKS volume"),
    "lvm": (lvm, "a member of an LVM volume group"),
    "lvm and ext4": (lvm_under_a_file_system, "a member of an LVM volume group"),
    **{f"md {version}": (md(version), "a member of an md array") for version in ("0.90", "1.0", "1.1", "1.2")},
    "zfs": (zfs, "a member of a ZFS pool"),
    "bcache": (made_by("make-bcache", "-B"), "(bcache)"),
    "ext4": (made_by("mkfs.ext4", "-qF"), ALLOWED),
    "nothing": (lambda _path: None, ALLOWED),
}


def partitioned(volume, sector_bytes=512):
    """A disk whose second partition holds `volume`, with room after it, so that neither end shows on the disk."""
    disk = blank(volume.with_name("disk"), VOLUME_BYTES + 3 * MIB)
    extents = [(MIB, MIB), (2 * MIB, VOLUME_BYTES)]
    entries = [struct.pack("<4xB3xII", 0x83, start // sector_bytes, size // sector_bytes) for start, size in extents]
    put(disk, 446, b"".join(entries) + bytes(32) + b"\x55\xaa")
    as_root("dd", f"if={volume}", f"of={disk}", "bs=64k", "seek=32", "conv=sparse,notrunc")
    return disk


def stand_in(folder, name, text):
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / "bin" / name).chmod(0o755)


@pytest.fixture
def verdicts(tmp_path, monkeypatch):
    """Of each way to overwrite a target. fio is replaced by a program that fails, which only an allowed run meets."""
    if os.geteuid():
        pytest.skip("run.sh overwrites a target only for root")
    (tmp_path / "bin").mkdir()
    stand_in(tmp_path, "fio", "exit 1")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    ssdtwin.measure(".", tmp_path / "jobs", jobs_only=True, **ONE_READ)
    (tmp_path / "trace").write_bytes(record(0, "D", "write", 0, 4096))

    def verdict(function, *arguments, **options):
        try:
            function(*arguments, destroy_data=True, **options)
        except ssdtwin.InputError as error:
            return ALLOWED if "fio cannot read" in str(error) else str(error)
        return ALLOWED

    def of(target):
        said = subprocess.run(
            ["sh", tmp_path / "jobs/run.sh", "--destroy-data", target], capture_output=True, text=True
        )
        assert said.returncode == 2, said.stderr
        return [
            ALLOWED if "fio cannot read" in said.stderr else said.stderr.removeprefix("Error: ").strip(),
            verdict(ssdtwin.measure, target, tmp_path / "out", dry_run=True, **ONE_READ),
            verdict(ssdtwin.measure, target, tmp_path / "out", **ONE_READ),
            verdict(ssdtwin.replay, tmp_path / "trace", f"physical:{target}", size="1m"),
        ]

    return of


def the_one(verdicts):
    assert len(set(verdicts)) == 1, verdicts
    return verdicts[0]


def fingerprint(path):
    with path.open("rb") as stream:
        return zlib.crc32(stream.read(4 * MIB))


@pytest.mark.parametrize(
    ("content", "place"),
    [
        *product(CONTENTS, ["device", "partition of an image"]),
        *product(["luks2", "md 1.0", "ext4"], ["image", "partition of a device"]),
    ],
)
def test_every_way_to_overwrite_gives_the_same_verdict(tmp_path, verdicts, content, place):
    make, words = CONTENTS[content]
    image = blank(tmp_path / "a 'volume' $HOME", VOLUME_BYTES)
    make(image)
    image = partitioned(image) if "partition" in place else image
    before = fingerprint(image)
    with attached(image) if "device" in place else nullcontext(image) as target:
        verdict = the_one(verdicts(target))
    assert words in verdict
    if words != ALLOWED:
        assert verdict.startswith(f"{target}: {'its partition 2' if 'partition' in place else 'it'} holds")
        assert fingerprint(image) == before


@pytest.mark.parametrize("content", ["luks2", "zfs"])
def test_the_remedy_works(tmp_path, verdicts, content):
    image = blank(tmp_path / "image", VOLUME_BYTES)
    CONTENTS[content][0](image)
    assert "'wipefs --all'" in the_one(verdicts(image))
    made_by("wipefs", "--all")(image)
    assert the_one(verdicts(image)) == ALLOWED


def test_an_image_with_large_sectors_or_cut_short_is_seen_through(tmp_path, verdicts):
    volume = blank(tmp_path / "volume", VOLUME_BYTES)
    md("1.2")(volume)
    disk = partitioned(volume, 4096)
    assert "its partition 2 holds a member of an md array" in the_one(verdicts(disk))
    os.truncate(disk, 8 * MIB)
    assert "its partition 2 holds a member of an md array" in the_one(verdicts(disk))


def test_a_partition_is_judged_by_itself_and_its_disk_and_not_its_neighbour(tmp_path, verdicts):
    volume = blank(tmp_path / "volume", VOLUME_BYTES)
    md("1.0")(volume)
    disk = partitioned(volume)
    with attached(disk, "--partscan") as device:
        as_root("partx", "--update", device)
        assert "it holds a member of an md array" in the_one(verdicts(f"{device}p2"))
        assert the_one(verdicts(f"{device}p1")) == ALLOWED
        md("1.2")(device)
        assert f"its disk {device} holds a member of an md array" in the_one(verdicts(f"{device}p1"))


def test_the_hidden_member_of_a_mounted_btrfs_is_refused(tmp_path, verdicts):
    with attached(blank(tmp_path / "a", 256 * MIB)) as one, attached(blank(tmp_path / "b", 256 * MIB)) as other:
        made_by("mkfs.btrfs", one)(other)
        with mounted(tmp_path / "mount", "-o", f"device={one}", other) as folder:
            shown = as_root("findmnt", "-no", "SOURCE", folder)
            hidden = other if shown == str(one) else one
            assert "holds a member of a mounted btrfs" in the_one(verdicts(hidden))
        assert the_one(verdicts(hidden)) == ALLOWED


def test_a_mount_in_another_container_is_seen(tmp_path, verdicts):
    with attached(blank(tmp_path / "image", 8 * MIB)) as device:
        made_by("mkfs.ext4", "-qF")(device)
        (tmp_path / "mount").mkdir()
        holding = ["unshare", "-m", "sh", "-c", 'mount "$0" "$1" && echo mounted && read _', device, tmp_path / "mount"]
        with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            if not holder.stdout.readline():
                pytest.skip("a mount namespace is not permitted here")
            assert "the kernel or another program has claimed it" in the_one(verdicts(device))


@pytest.mark.parametrize(
    ("program", "text", "words"),
    [
        ("blkid", "exit 127", "util-linux's blkid is missing"),
        ("blkid", "echo BusyBox", "util-linux's blkid is missing"),
        ("partx", "exit 127", "util-linux's partx is missing"),
        ("blkid", f'[ $# = 1 ] && exec {shutil.which("blkid")} "$1"; echo denied >&2; exit 2', "status 2 (denied)"),
    ],
)
def test_a_target_is_refused_if_the_prober_cannot_be_asked(tmp_path, verdicts, program, text, words):
    stand_in(tmp_path, program, text)
    assert words in the_one(verdicts(blank(tmp_path / "image", 4 * MIB)))
