"""The catalogue against its published figures."""

import re

import pytest

import ssdtwin
from support import command, error_of, shared

CATALOGUE = {profile.name: profile for profile in ssdtwin.devices()}


@pytest.mark.parametrize("name", [name for name, profile in CATALOGUE.items() if profile.settings.published.source])
def test_a_drive_meets_its_figures_or_says_why_not(name):
    for check in ssdtwin.check_published(name).figures:
        assert (abs(check.error) <= 0.1) == (check.stated_miss is None), check


@pytest.mark.parametrize("name", CATALOGUE)
def test_every_value_says_where_it_comes_from(name):
    settings = CATALOGUE[name].path.read_text().partition("[published]")[0].partition("\n[calibration]")[0]
    values = [line for line in settings.splitlines() if re.match(r"(?!format|kind|description)\w+ = ", line)]
    assert values
    assert all(re.search(r"# (published|pinned|fitted|loose|assumed)$", line) for line in values)


def test_the_program_shows_the_comparison():
    done = command("devices", "zeusiops", "--check")
    assert "meets 3 of 4 published figures" in done.stdout
    assert "must be for smaller reads" in done.stderr
    assert "quotes no figures" in error_of("devices", "teaching", "--check")


@pytest.mark.parametrize(
    ("name", "folder"),
    [("samsung-980-pro-1tb-jobs", "samsung-980-pro-1tb/qd-jobs"), ("intel-d3-s4610", "intel-d3-s4610/m1015")],
)
def test_a_calibrated_drive_still_has_the_error_that_it_states(name, folder):
    error = ssdtwin.validate(shared(f"drives/{folder}"), name).errors["iops"]
    stated = CATALOGUE[name].settings.calibration
    assert (error.points, error.mean) == (stated.points, pytest.approx(stated.fit_error, abs=0.003))
