"""The catalogue against its published figures, and against the measurements of its drives."""

import re

import pytest
from catalogue import GENERIC, MEASURED, ZONED
from real_drives import RealDrives

import ssdtwin
from support import command, error_of, shared

CATALOGUE = {profile.name: profile for profile in ssdtwin.devices()}


@pytest.mark.parametrize("name", [name for name, profile in CATALOGUE.items() if profile.settings.published.source])
def test_a_drive_meets_its_figures_or_says_why_not(name):
    """A drive that was also fitted to measurements has more room, since those can differ from its data sheet."""
    for check in ssdtwin.check_published(name).figures:
        assert (abs(check.error) <= (0.15 if name in MEASURED else 0.1)) == (check.stated_miss is None), check


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_value_says_where_it_comes_from(name):
    settings = CATALOGUE[name].path.read_text().partition("[published]")[0].partition("\n[calibration]")[0]
    values = [line for line in settings.splitlines() if re.match(r"(?!format|kind|description|class)\w+ = ", line)]
    assert values
    assert all(re.search(r"# (published|pinned|fitted|loose|assumed)$", line) for line in values)


def test_the_program_shows_the_comparison():
    done = command("devices", "zeusiops", "--check")
    assert "meets 3 of 4 published figures" in done.stdout
    assert "must be for smaller reads" in done.stderr
    assert "quotes no figures" in error_of("devices", "teaching", "--check")


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MEASURED, *ZONED])
def test_a_calibrated_drive_still_has_the_errors_that_it_states(name, tmp_path):
    """The errors are stated to a hundredth, and runs of another length differ by about two more."""
    stated = {(each.source, each.load): each for each in CATALOGUE[name].settings.calibration.errors}
    sources, _ = (MEASURED | ZONED)[name]
    found = ssdtwin.validate(sources(RealDrives(shared("drives"), tmp_path)), name).errors_by_load
    assert len(found) == sum(load != "data sheet" for _, load in stated)
    for each in found:
        assert each.iops < stated[each.source, each.load].iops + 0.02, each


@pytest.mark.parametrize("name", [name for name in [*MEASURED, *GENERIC] if CATALOGUE[name].settings.kind == "flash"])
def test_a_drive_of_today_could_be_built_and_wears_out(name):
    drive = CATALOGUE[name].settings
    shape = drive.geometry
    assert (shape.channels, shape.page_bytes) in ((4, 16384), (8, 16384), (16, 16384))
    assert 16 * 2**30 <= shape.planes * shape.blocks * shape.pages * shape.page_bytes <= 256 * 2**30
    assert 1000 < drive.flash.endurance < 20_000
    assert drive.published.endurance_bytes
    assert (drive.host.costs_time, drive.firmware.gather_ns) == (False, 0)


@pytest.mark.parametrize("name", ["micron-7450-pro-960gb", "micron-7450-max-800gb"])
def test_a_usual_write_to_a_7450_takes_between_its_measured_and_its_rated_time(name):
    """SSD-iq measured a median of 9 µs on both, and Micron rates them at 15 µs."""
    assert 9 <= ssdtwin.run(name, rw="randwrite", number_ios=20_000, ranges=False).latency_us.p50 <= 15


@pytest.mark.slow
def test_the_980_pro_has_its_cliff_at_full_size():
    def seconds(gigabytes):
        load = {"rw": "write", "bs": 10**6 // 4096 * 4096, "iodepth": 8, "number_ios": 1000 * gigabytes}
        return ssdtwin.run("samsung-980-pro-1tb", state="fresh", ranges=False, **load).elapsed_s

    before_s, after_s = seconds(107), seconds(125)
    assert 107 / before_s == pytest.approx(5, rel=0.05)
    assert 18 / (after_s - before_s) < 2.5


@pytest.mark.parametrize(
    ("name", "least_us", "most_us"), [("samsung-980-pro-1tb", 1600, 1800), ("intel-d3-s4610", 30, 100)]
)
def test_a_commit_is_quick_only_with_power_loss_protection(name, least_us, most_us):
    result = ssdtwin.run_job_file(shared("cases/defaults/commits.fio"), name, ranges=False)
    assert least_us < 1e6 * result.elapsed_s / 2048 < most_us


@pytest.mark.parametrize("name", ["samsung-980-pro-1tb", "generic-pcie4-consumer"])
def test_an_slc_cache_keeps_its_share_of_a_changed_geometry(name, tmp_path):
    size_bytes, changes = CATALOGUE[name].settings.slc_cache.size_bytes, {"geometry.channels": 1}
    result = ssdtwin.run(name, overrides=changes, number_ios=10, save_state=tmp_path / "saved")
    assert None not in result.fit_figures
    for profile in (ssdtwin.load_profile(name, changes), ssdtwin.load_profile(tmp_path / "saved")):
        assert profile.settings.slc_cache.size_bytes == size_bytes // 8


def test_a_printed_profile_ends_with_its_endurance_and_errors(saved):
    text = command("devices", "samsung-980-pro-1tb").stdout
    assert "# Rated endurance: 600 TB written" in text
    assert re.search(r"# Error on random reads \(bs-qd\): \d% in IOPS, \d+% in the p99 of reads", text)
    assert ssdtwin.load_profile(saved(text, "copy.toml")).settings == CATALOGUE["samsung-980-pro-1tb"].settings


@pytest.mark.parametrize("name", [name for name in [*MEASURED, *GENERIC] if CATALOGUE[name].settings.kind == "flash"])
def test_a_drive_reads_ahead_and_writes_at_its_rated_rates_by_default(name):
    rated = CATALOGUE[name].settings.published

    def run(rw, bs, iodepth, number_ios):
        return ssdtwin.run(name, rw=rw, bs=bs, iodepth=iodepth, number_ios=number_ios, ranges=False)

    assert run("read", "4k", 1, 5000).iops > 2 * run("randread", "4k", 1, 500).iops
    assert run("write", "1m", 8, 500).bytes_per_s == pytest.approx(rated.sequential_write, rel=0.15)
    # The SATA drives start as they were measured, which was not as they are rated.
    if CATALOGUE[name].settings.host.interface == "nvme":
        assert run("randwrite", "4k", rated.depth, 60_000).iops == pytest.approx(rated.random_write_iops, rel=0.2)
