"""Drives with more than 2^32 mapping units, and the memory that tables take."""

import resource
import subprocess

import pytest
import simpy

import ssdtwin
from support import PROGRAM

DEVICE = "generic-nvme-tlc"
# 64 dies of 4 TiB of flash. Short blocks keep the tests quick.
HUGE = {"geometry.blocks": 65536, "geometry.pages": 2048, "slc_cache.size": 0, "flash.endurance": "none"}
WRAP_BYTES = 2**32 * 4096


def test_addresses_that_share_their_low_32_bits_are_different_units(tmp_path):
    high, state = 13 * WRAP_BYTES + 2**20, "fresh"
    for is_new in (True, False):
        env = simpy.Environment()
        drive = ssdtwin.SimDrive(env, DEVICE, overrides=HUGE, state=state)
        assert drive.capacity_bytes > 256e12
        if is_new:
            env.run(drive.write(high, 2**24))
            env.run(drive.flush())
            env.run(drive.trim(high, 8192))
        env.run(drive.read(high, 2**24))
        env.run(drive.read(high % WRAP_BYTES, 2**20))
        assert drive.result().flash["unwritten_bytes_read"] == 8192 + 2**20
        drive.close(save_state=(state := tmp_path / f"saved-{is_new}"))


def test_a_huge_drive_reads_as_a_small_one_with_the_same_dies_does():
    load = {"rw": "randread", "iodepth": 32, "number_ios": 50_000, "state": "steady"}
    huge, small = (ssdtwin.run(DEVICE, overrides=HUGE | more, **load) for more in ({}, {"geometry.blocks": 64}))
    assert huge.iops == pytest.approx(small.iops, rel=0.02)
    assert huge.flash["unwritten_bytes_read"] == 0


@pytest.mark.parametrize("placement", ["static", "dynamic"])
def test_collection_on_a_huge_drive_costs_what_the_formula_says(placement):
    overrides = HUGE | {"ftl.overprovisioning": 0.25, "ftl.placement": placement, "geometry.pages": 1024}
    result = ssdtwin.run(DEVICE, rw="randwrite", iodepth=64, number_ios=400_000, state="steady", overrides=overrides)
    assert result.long_run_write_amplification == pytest.approx(ssdtwin.greedy_write_amplification(0.25), rel=0.03)
    assert result.write_amplification == pytest.approx(result.long_run_write_amplification, rel=0.1)


def limited(most_bytes, *words):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (most_bytes, most_bytes))

    words = [PROGRAM, "run", "--device", DEVICE, "--set", "geometry.blocks=15000", "--state", "filled", *words]
    return subprocess.run(words, preexec_fn=limit, capture_output=True, text=True)


@pytest.mark.uninstrumented
def test_a_load_whose_tables_cannot_fit_is_refused_before_it_runs():
    done = limited(2**30, "--rw", "write", "--bs", "1m", "--number_ios", str(2**20))
    assert done.returncode == 2
    assert "need at least 2048 MiB of memory" in done.stderr
    assert "raise ftl.mapping_unit" in done.stderr


@pytest.mark.slow
@pytest.mark.uninstrumented
def test_tables_that_outgrow_the_memory_end_the_run_with_the_same_remedy():
    done = limited(2**29, "--rw", "write", "--bs", "1m", "--iodepth", "8", "--runtime", "1000")
    assert "raise ftl.mapping_unit" in done.stderr
