"""Calibration from several sources and kinds of evidence."""

from unittest.mock import patch

import pytest
from real_drives import RealDrives

import ssdtwin
from ssdtwin.validation.calibrate import calibrate as calibration
from support import shared

pytestmark = pytest.mark.slow

SHEET = """capacity = "1000GB"
interface = "pcie4"
class = "{}"
channels = 8
sequential_read = "7000MB/s"
random_read_iops = 1000000
endurance = "600TB"
"""
# A PCIe 3 slot, and a core that takes 4 µs a request.
SLOW_HOST = """rw,bs,iodepth,iops,cpu_share
randread,4k,1,14000,0.056
randread,4k,128,250000,1
randread,4k,256,250000,1
randread,128k,32,26000,0.1
randread,256k,32,13000,0.05
"""


@pytest.fixture(autouse=True)
def shorter_search():
    with patch.object(calibration, "_BUDGET", calibration._FOLD_BUDGET):
        yield


@pytest.fixture
def fit(tmp_path):
    return lambda *sources, **options: ssdtwin.calibrate(
        sources, tmp_path / "out.toml", cross_validate=False, **options
    )


@pytest.fixture
def drives(tmp_path):
    return RealDrives(shared("drives"), tmp_path)


def rates(profile, **overrides):
    def run(bs):
        return ssdtwin.run(profile, overrides=overrides, bs=bs, iodepth=512, number_ios=20_000, ranges=False)

    return run("4k").iops, run("128k").bytes_per_s


def test_a_slow_host_is_kept_apart_from_the_drive(fit, saved):
    sources = saved(SHEET.format("consumer"), "sheet.toml"), saved(SLOW_HOST, "laptop.csv")
    on_the_laptop, alone = pytest.approx((250e3, 3.4e9), rel=0.07), pytest.approx((1e6, 7e9), rel=0.07)
    mine = fit(*sources)
    assert (mine.rig, rates(mine.out), rates(mine.out, rig="ideal")) == ("laptop", on_the_laptop, alone)
    product = fit(*sources, rig="ideal")
    assert (rates(product.out), rates(product.out, rig="laptop")) == (alone, on_the_laptop)
    assert ssdtwin.validate(sources, product.out).errors["iops"].worst < 0.07


@pytest.mark.parametrize("drive_class", ["consumer", "datacentre"])
def test_the_class_supplies_what_was_not_measured(fit, saved, drive_class):
    drive = ssdtwin.load_profile(fit(saved(SHEET.format(drive_class), "sheet.toml")).out).settings
    is_consumer = drive_class == "consumer"
    assert (drive.slc_cache.size_bytes > 0, drive.firmware.flush_ns > 10**6) == (is_consumer, is_consumer)
    assert (drive.cache.durable, drive.flash.suspension != "none") == (not is_consumer, not is_consumer)


def test_steady_random_writes_use_up_the_rated_endurance(fit, saved):
    out = fit(saved(SHEET.format("datacentre") + "random_write_iops = 100000", "sheet.toml")).out
    result = ssdtwin.run(out, rw="randwrite", iodepth=64, ranges=False)
    assert result.lifetime.bytes_written == pytest.approx(600e12, rel=0.1)


def test_a_real_cliff_and_its_recovery_are_fitted(fit, drives):
    result = fit(drives.saved("cliff", drives.cliff("Crucial P510")), capacity="1TB")
    assert [round(row.measured.iops, -2) for row in result.points] == [9100, 1000, 2100]
    assert result.fit_errors["iops"].worst < 0.1
    assert ssdtwin.load_profile(result.out).settings.slc_cache.size_bytes == pytest.approx(69e9, rel=0.1)


def test_one_fill_of_a_real_drive_predicts_the_others(fit, drives):
    loads = drives.steady_writes("Micron 7450 PRO").query("skew == ''")
    result = fit(drives.sheet("micron-7450-pro-960gb"), drives.saved("full", loads[loads.used_gib.isna()]))
    errors = ssdtwin.validate(drives.saved("others", loads.dropna()), result.out).errors["iops"]
    assert (errors.points, errors.worst) == (6, pytest.approx(0, abs=0.1))


def test_three_rates_of_a_real_drive_predict_its_latency_at_the_others(fit, drives):
    every = drives.latency_under_load("Samsung PM9A3")
    three = every.iloc[[0, -3, -1]]
    result = fit(drives.sheet("samsung-pm9a3-960gb"), drives.saved("rates", three))
    (errors,) = ssdtwin.validate(drives.saved("others", every.drop(three.index)), result.out).errors_by_load
    assert errors.read_mean < 0.1
    assert errors.read_p99 < 0.15


def test_more_searches_meet_other_drives(fit):
    """It takes a real sweep: on a few points, every search finds the same optimum."""
    points = shared("drives/intel-d3-s4610/m1015")
    assert fit(points).parameters != fit(points, searches=4).parameters


def test_a_rig_never_hides_a_pin(fit, saved):
    pins = {"host.bandwidth": "7100MB/s", "host.cores": 2}
    result = fit(saved(SHEET.format("consumer"), "sheet.toml"), saved(SLOW_HOST, "laptop.csv"), overrides=pins)
    host = ssdtwin.load_profile(result.out).settings.host
    assert (host.bytes_per_s, host.cores) == (7100e6, 2)


def test_the_class_option_decides_what_a_sheets_writes_are(fit, saved):
    sheet = saved('capacity = "960GB"\nsequential_write = "3000MB/s"\nrandom_write_iops = 570000', "sheet.toml")
    result = fit(sheet, drive_class="consumer")
    assert result.points[-1].point.load.state == "filled"
    assert "class-guessed" not in [each.code for each in result.notices]
