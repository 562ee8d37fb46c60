import hashlib
import os
import random
import subprocess

import numpy as np
import pytest

import ssdtwin
from ssdtwin.commands.probe.flags import Flags, main
from ssdtwin.common.native import Job
from ssdtwin.device_models.striping import striping_of
from ssdtwin.validation.probe.search import search
from support import SMALL_PROFILE, command_json, tool

KIB, MIB = 2**10, 2**20
NOISE = {"timing.variation": 0.3, "timing.retry_chance": 0.02}


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL_PROFILE.replace("blocks = 40", "blocks = 400"))
    return tmp_path / "small.toml"


@pytest.fixture
def written(tmp_path):
    with (tmp_path / "data").open("wb") as file:
        file.write(random.Random(0).randbytes(4 * MIB))
        os.fsync(file.fileno())
    return tmp_path / "data"


def answer(device, overrides=None, **options):
    result = ssdtwin.probe(device, overrides=overrides, **options)
    return result.chunk_size_bytes, result.domains


@pytest.mark.parametrize(("device", "chunk_bytes"), [("intel-x25-e", 4 * KIB), ("intel-x25-m", 16 * KIB)])
def test_it_recovers_the_drives_of_the_parascan_paper(device, chunk_bytes):
    assert answer(device, NOISE) == (chunk_bytes, 20)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SSDTWIN_SEEDS", "2"))))
def test_it_recovers_random_geometries(small, seed):
    pick = random.Random(seed).choice
    page_bytes = pick([4, 8, 16]) * KIB
    overrides = {
        "geometry.channels": pick(range(2, 17)),
        "geometry.packages": pick([1, 2, 3, 4]),
        "geometry.dies": pick([1, 2, 4]),
        "geometry.page_size": page_bytes,
        "striping.chunk_size": page_bytes * pick([1, 2, 3, 4, 8]),
        "ftl.mapping_unit": pick([4 * KIB, page_bytes]),
        "flash.cell": "tlc",
        "timing.read": ["40us", "70us", "110us"],
        "timing.variation": pick([0.05, 0.2, 0.5]),
        "timing.retry_chance": pick([0, 0.05]),
        "channel.bandwidth": pick(["100MB/s", "800MB/s"]),
        "cache.read_ahead": pick([0, "128KiB"]),
    }
    assert answer(small, overrides, seed=seed) == striping_of(ssdtwin.load_profile(small, overrides))


@pytest.mark.parametrize(
    ("overrides", "expected", "notice"),
    [
        ({"striping.chunk_size": "3MiB"}, (3 * MIB, 8), None),
        ({"geometry.page_size": "2KiB", "striping.chunk_size": "6KiB"}, (6 * KIB, 8), None),
        ({"geometry.planes": 2, "striping.order": "PWCD"}, (16 * KIB, 8), None),
        ({"geometry.planes": 2, "striping.order": "CPWD"}, (8 * KIB, 16), "only 8 of the domains can work at once"),
        ({"striping.domain": "channel", "striping.chunk_size": "64KiB"}, (64 * KIB, 2), "each domain has 4 parts"),
        ({"striping.domain": "package", "striping.chunk_size": "24KiB"}, (24 * KIB, 4), "each domain has 2 parts"),
    ],
)
def test_it_recovers_unusual_stripings(small, overrides, expected, notice):
    result = ssdtwin.probe(small, overrides=overrides | {"timing.variation": 0.1, "channel.bandwidth": "100MB/s"})
    assert (result.chunk_size_bytes, result.domains) == expected
    assert [notice in each for each in result.notices] == [True] * bool(notice)


def test_a_shared_channel_is_not_taken_for_a_domain_when_the_dies_are_too_many(small):
    many = {"geometry.packages": 512, "geometry.dies": 4, "geometry.blocks": 40, "channel.bandwidth": "40MB/s"}
    assert answer(small, many) == (None, None)


def test_it_recovers_an_array_of_disks_in_spite_of_their_rotation():
    assert answer("barracuda-2009-raid0") == (64 * KIB, 2)


@pytest.mark.parametrize(
    ("device", "overrides"),
    [
        ("intel-x25-e", {"host.queue_depth": 1} | NOISE),
        ("intel-x25-e", {"geometry.channels": 1, "geometry.packages": 1} | NOISE),
        ("barracuda-2009", {}),
    ],
)
def test_it_finds_no_pattern_where_there_is_none(device, overrides):
    result = ssdtwin.probe(device, overrides=overrides)
    assert (result.chunk_size_bytes, result.domains, result.parascan_options) == (None, None, None)
    assert result.reason
    assert len(result.offsets) >= 256
    assert len(result.strides) == 2048


class DriftingDrive:
    """Has chunks of 20 KiB that begin 12 KiB in, on 7 dies, and a host that drifts and is interrupted."""

    span_bytes, drive_offset_bytes, sector_bytes = 256 * MIB, 0, 4 * KIB

    def __init__(self):
        self.job, self.random = Job(), np.random.default_rng(1)

    def time_ns(self, one_bytes, other_bytes, _):
        one, other = ((offsets - 12 * KIB) // (20 * KIB) % 7 for offsets in (one_bytes, other_bytes))
        interruptions = 10**7 * (self.random.random(one.shape) < 0.01)
        host_ns = self.random.uniform(50_000, 55_000) * self.random.lognormal(0, 0.3, one.shape)
        return 60_000 * (1 + (one == other)) + host_ns + interruptions


def test_it_finds_chunks_at_any_phase_through_interruptions():
    finding = search(DriftingDrive())
    assert (finding.chunk_bytes, finding.domains) == (20 * KIB, 7)


def test_the_evidence_has_the_times_of_the_drive(small):
    result = ssdtwin.probe(small)
    assert list(result.offsets.neighbours_us[:4]) == [100, 50, 100, 50]
    assert list(result.offsets.offset_bytes[:2]) == [4 * KIB, 8 * KIB]
    assert set(result.strides.query("stride_chunks % 8 == 0").pair_us) == {100}
    assert (result.evidence.same_domain_us, result.evidence.next_domain_us) == (100, 50)


def test_the_command_repeats_itself_and_parascan_takes_its_answer(tmp_path):
    found = command_json("probe", "--device", "intel-x25-m", "--set", "timing.variation=0.2", "--seed", 5)
    assert found == ssdtwin.probe("intel-x25-m", overrides={"timing.variation": 0.2}, seed=5).to_dict()
    assert found["parascan_options"] == "--chunk-size 16KiB --domains 20"

    (tmp_path / "t.csv").write_text("a\n" + "".join(f"{row}\n" for row in range(200_000)))
    ssdtwin.load(tmp_path / "db", tables={"t": tmp_path / "t.csv"})

    def elapsed_s(**striping):
        return ssdtwin.query(
            "select sum(a) from t", tmp_path / "db", "intel-x25-m", scan="parascan", **striping
        ).elapsed_s

    probed_s = elapsed_s(chunk_size=found["chunk_size_bytes"], domains=found["domains"])
    assert probed_s == elapsed_s()
    assert probed_s < elapsed_s(chunk_size="16KiB", domains=1)


def test_no_pattern_is_not_a_failure_and_has_a_report(tmp_path, capsys):
    main(Flags(device="null", report=tmp_path / "probe.html"))
    assert capsys.readouterr().out.startswith("Result: no pattern found, because two reads take no longer")
    assert "Reads by stride" in (tmp_path / "probe.html").read_text()


def test_a_physical_file_is_only_read_and_within_the_time_limit(written):
    before = hashlib.sha256(written.read_bytes()).digest(), written.stat().st_mtime_ns
    result = ssdtwin.probe(f"physical:{written}", io_engine="threads", time_limit="0.02")
    assert (result.chunk_size_bytes, result.domains, result.io_engine) == (None, None, "threads")
    assert result.pairs > 0
    assert "a longer --time-limit" in result.notices[-1]
    assert (hashlib.sha256(written.read_bytes()).digest(), written.stat().st_mtime_ns) == before


def test_a_block_device_is_read_to_its_end_in_its_own_sectors(written):
    attach = [tool("losetup"), "--find", "--show", "--read-only", "--sector-size", "4096", written]
    attached = subprocess.run(attach, capture_output=True, text=True)
    if attached.returncode:
        pytest.skip("this user cannot make a loop device")
    try:
        result = ssdtwin.probe(f"physical:{attached.stdout.strip()}", time_limit="300ms")
    finally:
        subprocess.run([tool("losetup"), "--detach", attached.stdout.strip()], check=True)
    assert result.span_bytes == 4 * MIB
    assert not any("FIEMAP" in notice or "no direct I/O" in notice for notice in result.notices)


def test_mistakes_name_their_remedy(tmp_path, written):
    (tmp_path / "tiny").write_bytes(b"x" * 4096)
    (tmp_path / "sparse").write_bytes(b"x" * MIB)
    os.truncate(tmp_path / "sparse", 8 * MIB)
    os.mkfifo(tmp_path / "pipe")
    for device, options, words in [
        ("physical", {}, "does not say which drive"),
        (f"physical:{tmp_path}", {}, "is a folder.*name a block device, or a large file"),
        (f"physical:{tmp_path}/absent", {}, "No such file"),
        (f"physical:{tmp_path}/pipe", {}, "neither a file nor a block device"),
        (f"physical:{tmp_path}/tiny", {}, "only 4 KiB in one piece"),
        (f"physical:{tmp_path}/sparse", {}, "has a hole at byte"),
        (f"physical:{written}", {"state": "fresh"}, "not a physical drive"),
        (f"physical:{written}", {"time_limit": "0"}, "leaves no time"),
        (f"physical:{written}", {"seed": -1}, "--seed"),
        ("null", {"time_limit": "1s"}, "--time-limit belongs to a physical drive"),
        ("null", {"io_engine": "aio"}, "--io-engine belongs to a physical drive"),
    ]:
        with pytest.raises(ssdtwin.InputError, match=words):
            ssdtwin.probe(device, **options)
    with pytest.raises(ssdtwin.InputError, match="also uses that file"):
        main(Flags(device=f"physical:{written}", report=written))
