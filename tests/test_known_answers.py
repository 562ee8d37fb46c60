"""The model against MQSim's latencies and against theory."""

import pytest

import ssdtwin
from support import shared

pytestmark = pytest.mark.slow

THIRTY_TWO_DIES = {"geometry.dies": 1, "geometry.planes": 1}


@pytest.mark.parametrize(
    ("bs", "depth", "overrides", "mqsim_us", "tolerance"),
    [("4k", 1, {}, 88, 0.02), ("8k", 1, {}, 102, 0.02), ("4k", 8, THIRTY_TWO_DIES, 102, 0.05)],
)
def test_read_latency_is_mqsims(bs, depth, overrides, mqsim_us, tolerance):
    result = ssdtwin.run(shared("devices/crosscheck.toml"), bs=bs, iodepth=depth, overrides=overrides)
    assert result.latency_us.mean == pytest.approx(mqsim_us, rel=tolerance)


def test_the_laws_give_their_published_values():
    assert ssdtwin.busy_dies(32, 32) == pytest.approx(18.96, abs=0.005)
    amplifications = [ssdtwin.greedy_write_amplification(spare) for spare in (0.2, 0.3, 0.5)]
    assert amplifications == pytest.approx([3.19, 2.36, 1.72], abs=0.005)


@pytest.mark.parametrize(("packages", "depth"), [(4, 8), (4, 32), (4, 128), (8, 32), (8, 64), (8, 256), (1, 32)])
def test_busy_die_law(packages, depth):
    free = {"channel.bandwidth": "10TB/s", "host.bandwidth": "10TB/s", "geometry.packages": packages}
    result = ssdtwin.run(
        shared("devices/crosscheck.toml"), iodepth=depth, number_ios=500_000, overrides=THIRTY_TWO_DIES | free
    )
    expected = ssdtwin.busy_dies(8 * packages, depth)
    assert result.iops * 75e-6 == pytest.approx(expected, rel=0.02)
    assert result.utilisation["die"] * 8 * packages == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("spare", "expected"), [(0.2, 3.19), (0.3, 2.36), (0.5, 1.72)])
@pytest.mark.parametrize("writes", [20_000, 2_000_000], ids=["from-the-first-writes", "in-the-long-run"])
def test_write_amplification(spare, expected, writes):
    result = ssdtwin.run(
        shared("devices/small.toml"),
        rw="randwrite",
        iodepth=8,
        number_ios=writes,
        state="steady",
        overrides={"ftl.overprovisioning": spare},
    )
    assert result.write_amplification == pytest.approx(expected, rel=0.05)


def test_steady_equals_a_drive_aged_by_timed_writes(small):
    def programmed(state, writes):
        options = {"rw": "randwrite", "bs": "8k", "number_ios": writes, "state": state}
        return ssdtwin.run(small, **options, overrides={"geometry.blocks": 400}).flash["pages_programmed"]

    aged = programmed("filled", 500_000) - programmed("filled", 400_000)
    assert programmed("steady", 100_000) == pytest.approx(aged, rel=0.015)


@pytest.mark.parametrize(("rw", "depth"), [("randread", 5), ("randwrite", 16), ("randrw", 200)])
def test_littles_law(rw, depth):
    result = ssdtwin.run("generic-sata", rw=rw, iodepth=depth)
    assert result.iops * result.latency_us.mean / 1e6 == pytest.approx(depth, rel=0.01)


# A Micron 7450 MAX in the SSD-iq logs (gabriel-haas/ssdiq-pub): GiB in use, and write amplification.
MICRON_7450 = {372: 1.10, 447: 1.18, 521: 1.28, 596: 1.41, 670: 1.60, 745: 1.89}
MICRON_RAW_GIB = 1055  # the one fitted number


@pytest.mark.parametrize(("used_gib", "measured"), MICRON_7450.items())
def test_write_amplification_follows_a_real_drive(small, used_gib, measured):
    geometry = {"channels": 8, "packages": 8, "dies": 4, "blocks": MICRON_RAW_GIB, "pages": 1024, "page_size": "4KiB"}
    overrides = {"geometry": geometry, "ftl.overprovisioning": MICRON_RAW_GIB / 745 - 1, "used": used_gib / 745}
    options = {"rw": "randwrite", "iodepth": 64, "size": f"{used_gib - 0.01}g", "number_ios": 1_000_000}
    result = ssdtwin.run(small, **options, state="steady", overrides=overrides)
    assert result.write_amplification == pytest.approx(measured, rel=0.05)
