"""A sweep ages a drive through a policy once for the points that can share it, and that changes no result."""

from dataclasses import replace

import pytest

import ssdtwin
from ssdtwin.device_models import shared_ageing

LOAD = {"rw": "randrw", "bs": "8k", "iodepth": 32, "number_ios": 20_000}
SLC_CACHE = {"flash.cell": "mlc", "slc_cache.size": "2MiB", "slc_cache.read": "30us", "slc_cache.program": "200us"}
# It counts the drives that have been aged in its process. A point's miniature for the long run is one of them.
COUNTING = """#include "ssdtwin_policy.h"
static uint64_t ageings;
static uint32_t place(const ssdtwin_context *self, const ssdtwin_write *write) {
    ageings += self->clock == 100;
    self->counters[0] = ageings;
    return 0;
}
const ssdtwin_policy policy = {.version = 1, .place_write = place, .write_streams = 1, .counters = {"ageings"}};
"""
RANDOM = """#include "ssdtwin_policy.h"
static uint32_t place(const ssdtwin_context *self, const ssdtwin_write *write) { return self->random_below(self, 2); }
const ssdtwin_policy policy = {.version = 1, .place_write = place, .write_streams = 2};
"""


def policy_file(tmp_path, name):
    path = tmp_path / "policy.c"
    if name in ("hot-cold", "sepbit"):
        return ssdtwin.write_policy(path, example=name).file
    path.write_text(name)
    return path


@pytest.mark.parametrize(
    ("policy", "state", "overrides"),
    [
        ("sepbit", "steady", {}),
        (
            "sepbit",
            "rested",
            {
                "ftl.gc_paced": True,
                "ftl.idle_free_blocks": 2,
                **SLC_CACHE,
            },
        ),
        ("hot-cold", "settled", {"ftl.gc_paced": True, "ftl.gc_every": "1MiB"}),
        (RANDOM, "steady", {"ftl.placement": "dynamic", "ftl.reclaim_unit_dies": 4}),
    ],
    ids=["sorted-moves", "slc", "bursts", "reclaim-units"],
)
def test_a_copied_drive_gives_the_result_of_one_aged_by_itself(tmp_path, small, policy, state, overrides):
    overrides = overrides | {"geometry.blocks": 128, "ftl.policy": policy_file(tmp_path, policy)}
    profile = ssdtwin.load_profile(small, overrides=overrides, state=state)
    alone = ssdtwin.run(profile, **LOAD).to_dict()
    assert alone["write_amplification"] > 1.2
    for _ in range(2):
        assert ssdtwin.run(replace(profile, ageing_workers=1), **LOAD).to_dict() == alone


def test_a_sweep_ages_once_for_each_layout(tmp_path, small):
    options = {"device": small, "state": "steady", "rw": "randwrite", "bs": "8k", "number_ios": 10}
    options["overrides"] = {"geometry.blocks": 128, "ftl.policy": policy_file(tmp_path, COUNTING)}
    vary = {"timing.read": ["50us", "80us", "90us"], "ftl.overprovisioning": [0.3, 0.4]}
    found = ssdtwin.sweep("run", options, vary=vary, workers=1, out=tmp_path / "out")
    # A layout's first point adds its own drive, and every point then adds its miniature.
    assert found.frame["policy.counters.ageings"].tolist() == [1, 5, 2, 6, 3, 7]


def test_a_drive_whose_original_does_not_fit_is_aged_by_itself(tmp_path, small, monkeypatch):
    overrides = {"geometry.blocks": 128, "ftl.policy": policy_file(tmp_path, "sepbit")}
    profile = ssdtwin.load_profile(small, overrides=overrides, state="steady")
    monkeypatch.setattr(shared_ageing, "available_bytes", lambda: 10_000)
    shared, alone = (ssdtwin.run(each, seed=7, **LOAD) for each in (replace(profile, ageing_workers=1), profile))
    assert shared.to_dict() == alone.to_dict()
