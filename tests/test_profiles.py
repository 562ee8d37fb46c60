import pytest

import ssdtwin
from ssdtwin.common.units import parse_rate, parse_size, parse_time_ns
from support import SMALL_PROFILE, command, command_json, error_of


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (parse_size, "4k", 4096),
        (parse_size, "8KiB", 8192),
        (parse_size, "1.5 g", 3 * 2**29),
        (parse_size, "2MB", 2_000_000),
        (parse_size, 512, 512),
        (parse_time_ns, "3.8ms", 3_800_000),
        (parse_time_ns, "75µs", 75_000),
        (parse_time_ns, 0, 0),
        (parse_rate, "333MB/s", 333_000_000),
        (parse_rate, "1GiB/s", 2**30),
    ],
)
def test_units(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"geometry.chanels": 4}, "--set geometry.chanels: unknown key; did you mean geometry.channels?"),
        ({"geometri.channels": 4}, "did you mean geometry.channels?"),
        ({"geometry.channels": 0}, "geometry.channels: 0 should be greater than or equal to 1"),
        ({"geometry.channels": True}, "geometry.channels"),
        ({"geometry.channels.x": 1}, "channels is a value"),
        ({"geometry": 4}, "should be a section"),
        ({"timing.read": 75}, "timing.read: 75 is not a time; write it with a unit"),
        ({"timing.read": "-1us"}, "is not a time"),
        ({"host.bandwidth": "6Gb/s"}, "looks like bits"),
        ({"host.bandwidth": "6gb/s"}, "looks like bits"),
        ({"ftl.overprovisioning": 7}, "write 7% as 0.07"),
        ({"ftl.overprovisioning": "7%"}, "write 7% as 0.07"),
        ({"host.bandwidth": "600MB"}, "is not a rate"),
        ({"striping.domain": "plane"}, "'die', 'package' or 'channel'"),
        ({"geometry.page_size": "6KiB"}, "geometry.page_size: 6144 bytes is not a power of two"),
        ({"ftl.mapping_unit": "4kB"}, "ftl.mapping_unit: 4000 bytes is not a power of two"),
        ({"ftl.mapping_unit": "1MiB"}, "ftl.mapping_unit: a block of 32 pages"),
        ({"striping.chunk_size": "4KiB"}, "striping.chunk_size: a chunk of 4096 bytes"),
        ({"striping.chunk_size": "1GiB"}, "less than one chunk"),
        ({"geometry.blocks": 1}, "geometry.blocks: garbage collection"),
        ({"ftl.overprovisioning": 0.01}, "raise it to at least 0.0265"),
        ({"ftl.overprovisioning": float("nan")}, "ftl.overprovisioning"),
        ({"host.interface": "sata", "host.queue_depth": 64}, "SATA queues at most 32"),
        ({"host.queues": 2, "host.arbitration": "weighted"}, "host.weights: give one for each of the 2 queues"),
        ({"host.arbitration": "priority"}, "host.arbitration: has no effect with this host.queues"),
        ({"ftl.gc_choices": 4}, "ftl.gc_choices: has no effect with this ftl.gc; make that d-choices"),
        ({"timing.suspend": "1us"}, "timing.suspend: has no effect"),
        ({"timing.read": ["1us", "2us"]}, "change flash.cell"),
        ({"striping.order": "CCWD"}, "is not an order"),
        ({"cache.size": "8KiB"}, "cache.size: it must hold four"),
        ({"slc_cache.size": "1MiB"}, "this flash is SLC already"),
        ({"slc_cache.size": "1MiB", "flash.cell": "tlc"}, "also set slc_cache.read"),
        (
            {"slc_cache": {"size": "1GiB", "read": "1us", "program": "1us"}, "flash.cell": "tlc"},
            "it takes whole blocks",
        ),
        ({"ftl.mapping": "hybrid", "ftl.log_blocks": 8}, "ftl.overprovisioning: 0.25 leaves"),
        ({"ftl.mapping": "block", "ftl.hot_cold": True}, "ftl.hot_cold: this value needs page mapping"),
        ({"ftl.idle_free_blocks": 7}, "a die has only 8 spare blocks"),
        ({"flash.multi_plane": True, "geometry.planes": 3}, "geometry.planes"),
        ({"geometry.channels": 2**20}, "limit of 65536 dies"),
        ({"geometry.blocks": 2**22, "geometry.pages": 4096}, "raise ftl.mapping_unit"),
    ],
)
def test_a_bad_setting_is_named(small, overrides, message):
    with pytest.raises(ssdtwin.InputError) as caught:
        ssdtwin.load_profile(small, overrides)
    assert message in str(caught.value)


def test_the_least_spare_area_that_the_error_names_works(small):
    result = ssdtwin.run(
        small, rw="randwrite", state="steady", number_ios=2000, overrides={"ftl.overprovisioning": 0.0265}
    )
    assert result.writes == 2000


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("channels", "chanels", "geometry.chanels: unknown key; did you mean geometry.channels?"),
        ("blocks = 40", "blocks = 1", "geometry.blocks"),
        ('"50us"', "50us", "line 4"),
        ("format = 1", "format = 2", "upgrade ssdtwin"),
        ("format = 1", "", "format: is missing"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(small, old, new, message):
    small.write_text(SMALL_PROFILE.replace(old, new))
    with pytest.raises(ssdtwin.InputError) as caught:
        ssdtwin.load_profile(small)
    assert str(small) in str(caught.value)
    assert message in str(caught.value)


@pytest.mark.parametrize("end", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_profile_saved_on_another_system_is_the_same(small, encoding, end):
    expected = ssdtwin.load_profile(small)
    small.write_text("# café\n" + SMALL_PROFILE, encoding=encoding, newline=end)
    assert ssdtwin.load_profile(small) == expected


def test_a_profile_with_tabs_from_windows_is_printed_as_one_that_loads(small, tmp_path):
    small.write_text(SMALL_PROFILE.replace(" = ", "\t= "), encoding="utf-16", newline="\r\n")
    (tmp_path / "copy.toml").write_text(command("devices", small).stdout)
    assert ssdtwin.load_profile(tmp_path / "copy.toml").settings == ssdtwin.load_profile(small).settings


def test_the_state_comes_from_the_option_then_the_profile(small):
    assert ssdtwin.load_profile(small).state == "filled"
    small.write_text(SMALL_PROFILE.replace("filled", "fresh"))
    assert ssdtwin.load_profile(small).state == "fresh"
    assert ssdtwin.load_profile(small, state="steady").state == "steady"


def test_an_unknown_drive_gets_a_suggestion():
    assert "did you mean generic-sata?" in error_of("run", "--device", "generic-sada")
    assert error_of("devices", "generic-sada").startswith("Error: devices: ")


def test_a_change_may_turn_off_what_other_keys_of_the_file_describe():
    assert ssdtwin.load_profile("generic-nvme-tlc", {"slc_cache.size": 0, "flash.suspension": "none"}).capacity_bytes


def test_a_list_of_times_needs_no_quotes():
    shown = command_json("devices", "generic-sata", "--set", "timing.read=[1us, 2us]")
    assert shown["profile"]["timing"]["read_ns"] == [1000, 2000]
