"""`compare`: its variants, its ratios, and what it may conclude."""

import json
import os
from pathlib import Path

import pandas as pd
import pytest

import ssdtwin
from range_support import fitted_profile
from ssdtwin.commands.compare.variant_words import parse_variants
from support import PAGE, command, command_json, error_of

READS = {"rw": "read", "bs": PAGE, "number_ios": 200}
TRACE = "time_ns,op,offset_bytes,size_bytes\n0,read,0,8192\n1000000,read,8192,8192\n"
POLICY = """
open("MARK", "w").close()
def oldest(blocks): return blocks.age.argmax()
def emptiest(blocks): return blocks.valid.argmin()
"""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compared(device, variants, **options):
    return ssdtwin.compare_variants("run", {"device": device} | READS | options, variants)


@pytest.mark.slow
def test_each_run_is_the_command_run_alone(small):
    load = ("run", "--device", small, "--rw", "randwrite", "--state", "steady", "--number_ios", 500, "--seed", 3)
    load += ("--set", "timing.erase=2ms")
    done = command("compare", "ftl.gc=fifo", "deep one: iodepth=8 timing.erase=1ms", "--json", "--", *load)
    result = json.loads(done.stdout)
    assert result["runs"] == {
        "baseline": command_json(*load),
        "ftl.gc=fifo": command_json(*load, "--set", "ftl.gc=fifo"),
        "deep one": command_json(*load, "--iodepth", 8, "--set", "timing.erase=1ms"),
    }
    greedy, fifo = (result["runs"][name]["long_run_write_amplification"] for name in ("baseline", "ftl.gc=fifo"))
    assert result["ratios"]["ftl.gc=fifo"]["long_run_write_amplification"] == fifo / greedy > 1


def test_the_table_has_each_ratio_to_the_first(small):
    load = ("run", "--device", small, "--rw", "read", "--bs", PAGE, "--number_ios", 10_000)
    done = command("compare", "timing.read=100us,25us", "--report", "r.html", "--", *load)
    assert done.stdout.startswith("“timing.read=25us” has the highest rate, 40,000 IOPS: 4.00 times as much")
    table = done.stdout.partition("Ratio to “baseline”\n")[2].partition("\n\n")[0]
    assert [line.split() for line in table.splitlines()] == [
        ["run", "rate", "mean", "p50", "p99", "p99.9", "p99.99"],
        ["timing.read=100us", "0.50×", *["2.00×"] * 5],
        ["timing.read=25us", "2.00×", *["0.50×"] * 5],
    ]
    assert "rests on under 10 slower requests" in done.stderr
    assert "Ratio to" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a,b"], {"a": {"device": "a"}, "b": {"device": "b"}}),
        (["physical:x"], {"physical:x": {"device": "physical:x"}}),
        (["ftl.gc=p.py:f"], {"ftl.gc=p.py:f": {"ftl.gc": "p.py:f"}}),
        (["mine:ftl.gc=p.py:f", "stock:"], {"mine": {"ftl.gc": "p.py:f"}, "stock": {}}),
        (["OP = 28%: 'my drive' bs=8k"], {"OP = 28%": {"device": "my drive", "bs": "8k"}}),
        (["q: a iodepth=1..2"], {f"q iodepth={n}": {"device": "a", "iodepth": n} for n in (1, 2)}),
        (["timing.read=[5us,9us]"], {"timing.read=[5us,9us]": {"timing.read": ["5us", "9us"]}}),
    ],
)
def test_variants_as_they_are_typed(texts, expected):
    assert parse_variants(texts) == expected


@pytest.mark.parametrize(
    ("variants", "labels"),
    [
        ({"none": {"device": "null"}}, ["small.toml", "none"]),
        ({"deep": {"iodepth": 4}}, ["iodepth=1", "deep"]),
        ({"deep": {"iodepth": 4}, "stock": {}}, ["stock", "deep"]),
        ({"slow": {"timing.read": "1ms"}, "usual": {"timing.read": "50us"}}, ["usual", "slow"]),
        (
            {"other seed": {"seed": 1}, "slow": {"overrides": {"timing.read": "1ms"}}},
            ["baseline", "other seed", "slow"],
        ),
    ],
)
def test_the_command_as_it_is_comes_first(small, variants, labels):
    result = compared(small.name, variants)
    assert list(result.runs) == labels
    assert result.runs[result.baseline].iops == 20_000


def test_without_a_device_the_first_variant_is_the_baseline(small):
    Path("trace.csv").write_text(TRACE)
    variants = {"slow": {"device": small, "timing.read": "200us"}, "usual": {"device": small}}
    result = ssdtwin.compare_variants(ssdtwin.replay, {"trace": "trace.csv"}, variants)
    assert (result.baseline, result.metric, result.best) == ("slow", "latency_us.mean", "usual")
    assert result.frame["latency_us.mean_ratio"].tolist() == [1, 0.25]
    assert "throughput-fixed" in [each.code for each in result.notices]


def test_a_frame_is_replayed_by_every_variant(small):
    Path("trace.csv").write_text(TRACE)
    result = ssdtwin.compare_variants(
        "replay", {"trace": pd.read_csv("trace.csv"), "device": small}, {"x": {"repeat": 2}}
    )
    assert result.frame.requests.to_dict() == {"repeat=1": 2, "x": 4}


def test_a_variant_sets_a_variable_of_the_job_file(small, monkeypatch):
    Path("job.fio").write_text("[a]\nrw=read\nbs=${BS}\nsize=${SIZE}\n")
    monkeypatch.setenv("BS", "8k")
    monkeypatch.setenv("SIZE", "64k")
    result = ssdtwin.compare_variants("run", {"job_file": "job.fio", "device": small}, {"large": {"BS": "16k"}})
    assert result.frame.requests.to_dict() == {"baseline": 8, "large": 4}


def test_two_policies_of_one_file_are_two_runs(small):
    Path("p.py").write_text(POLICY)
    options = {"rw": "randwrite", "state": "steady", "overrides": {"ftl.gc": "p.py:oldest", "geometry.blocks": 24}}
    result = compared(small, {"greedy": {"ftl.gc": "p.py:emptiest"}}, **options)
    assert list(result.runs) == ["baseline", "greedy"]
    assert "“greedy” has the lowest long-run write amplification" in result._repr_html_()


def test_a_drive_that_is_not_aged_gets_its_long_run_too(small):
    result = compared(small, {"roomy": {"ftl.overprovisioning": 0.6}}, rw="randwrite")
    assert result.frame.write_amplification.tolist() == [1, 1]
    assert result.frame.long_run_write_amplification.tolist() == pytest.approx(
        [ssdtwin.greedy_write_amplification(spare) for spare in (0.25, 0.6)], rel=0.35
    )
    assert result.ratios["roomy"]["long_run_write_amplification"] < 0.7


def test_no_run_wins_inside_the_ranges(small, tmp_path):
    """The fitted drive reads in 40 to 80 µs."""
    fitted = fitted_profile(tmp_path / "fitted.toml", {"timing.read": ["50us", "40us", "80us"]})

    def against(time):
        return compared(fitted, {"plain": {"device": small, "timing.read": time}})

    inside, outside = against("45us"), against("35us")
    assert (inside.best, inside.tie, "iops" in inside.within_ranges["plain"]) == (None, ["plain", "baseline"], True)
    assert all(words in inside._repr_html_() for words in ("The ranges cannot tell which has the highest", "~1.11×"))
    assert (outside.best, outside.tie, outside.within_ranges) == ("plain", [], {"plain": []})
    bars = inside.plots()["rate"].data[0]
    assert (bars.x[0] - bars.error_x.arrayminus[0], bars.x[0] + bars.error_x.array[0]) == pytest.approx(
        (12_500, 25_000)
    )
    assert pd.isna(bars.error_x.array[1])


@pytest.mark.parametrize("ranges", [None, False])
def test_no_run_wins_where_ranges_were_skipped(small, tmp_path, monkeypatch, ranges):
    monkeypatch.setattr("ssdtwin.simulator.fit_runs.MOST_REQUESTS", 10)
    fitted = fitted_profile(tmp_path / "fitted.toml", {"timing.read": ["50us", "40us", "80us"]})
    result = compared(fitted, {"plain": {"device": small, "timing.read": "45us"}}, ranges=ranges)
    assert result.best is None
    assert "not ranked without its ranges" in result._repr_html_()


def test_the_plots_show_the_listed_requests(small):
    options = {"rw": "randrw", "iodepth": 8, "number_ios": 10_000}
    run = ssdtwin.run(small, **options, requests="r.csv")
    plots = ssdtwin.compare({"a": run, "b": ssdtwin.run(small, **options | {"number_ios": 50})}).plots()
    lines = pd.read_csv("r.csv").assign(us=lambda each: each.latency_ns / 1000)
    curve = plots["cumulative_latency_of_each_run"].data[0]
    for latency_us, percent in zip(curve.x[1:], curve.y[1:], strict=True):
        # A point stands for a bin that is under 1% wide.
        least, most = ((lines.us <= latency_us * factor).sum() for factor in (0.99, 1.01))
        assert least <= round(percent * len(lines) / 100) <= most
    assert plots["read_latency_of_each_run"].data[0].x[-1] == pytest.approx(
        lines.us[lines.op == "read"].max(), rel=0.01
    )
    long, short = plots["percentiles_of_each_run"].data
    assert (long.x[-1], short.x[-1]) == ("p99.99", "p99.9")
    assert long.y[-1] == pytest.approx(lines.us.nlargest(2).min(), rel=0.004)


@pytest.mark.parametrize(
    ("variants", "options", "words"),
    [
        ({}, {}, "nothing to compare"),
        ({"same": {"iodepth": 1}}, {}, "add a variant that differs"),
        ({"ok": {"iodepth": 2}, "x": {"iodept": 2}}, {}, "in “x”: iodept: .*did you mean iodepth"),
        ({"ok": {"iodepth": 2}, "x": {"geometry.chanels": 2}}, {}, "in “x”: .*did you mean"),
        ({"ok": {"iodepth": 2}, "x": {"bs": 1000}}, {}, "in “x”: --bs"),
        ({"x": {"iodepth": 2}}, {"requests": "r.csv"}, "every run would write that file"),
        ({"x": {"save_state": "drive"}}, {}, "every run would write that file"),
        ({"x": {"iodepth": 2}}, {"device": None}, "needs its device"),
        ({"baseline": {"iodepth": 2, "bs": "4k"}}, {}, "is the label of the command as it is"),
        ({str(depth): {"iodepth": depth} for depth in range(2, 16)}, {}, "not 15; for more, use a sweep"),
    ],
)
def test_a_mistake_is_refused_before_any_run(small, monkeypatch, variants, options, words):
    monkeypatch.setattr("ssdtwin.workloads.synthetic.run._drive_load", pytest.fail)
    with pytest.raises(ssdtwin.InputError, match=words):
        ssdtwin.compare_variants("run", {"device": small} | options, variants)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a b", "gives the device twice"),
        ("bs=", "lacks a key or a value"),
        ("x: 'a", "a quote is not closed"),
        ("iodepth=1,1", "write different values"),
        ("iodepth=1..99", "use a sweep"),
        ("real: physical:x destroy-data=true", "a variant cannot allow that"),
        ("", "is empty"),
    ],
)
def test_a_mistyped_variant_is_refused(text, words):
    with pytest.raises(ssdtwin.InputError, match=words):
        parse_variants([text])


def test_flags_go_on_their_own_side():
    assert "then -- run or -- replay" in error_of("compare", "teaching", "null")
    assert "put it before the --" in error_of("compare", "teaching", "null", "--", "run", "--json")


def test_a_file_named_like_a_variant_runs_no_code():
    """These are the words that a shell makes of `compare *`."""
    Path("p.py").write_text(POLICY)
    Path("ftl.gc=p.py:oldest").touch()
    error_of("compare", "ftl.gc=p.py:oldest", "--", "run", "--device", "teaching")
    assert not Path("MARK").exists()


def test_no_output_and_no_physical_target_replaces_a_variants_input(small):
    Path("trace").write_text(TRACE)
    Path("drive").write_text(text := small.read_text() + "#" * 2**15)
    for name in ("trace", "drive"):
        assert "also uses that file" in error_of("compare", "null", "drive", "--report", name, "--", "replay", "trace")
    variants = {"model": {"device": "drive"}, "real": {"device": "physical:drive", "destroy_data": True}}
    with pytest.raises(ssdtwin.InputError, match="in “real”"):
        ssdtwin.compare_variants("replay", {"trace": "trace"}, variants)
    assert (Path("trace").read_text(), Path("drive").read_text()) == (TRACE, text)


def test_a_pipe_cannot_be_replayed_twice():
    os.mkfifo("pipe")
    with pytest.raises(ssdtwin.InputError, match="every run has to read it"):
        ssdtwin.compare_variants("replay", {"trace": "pipe", "device": "null"}, {"x": {"device": "teaching"}})


BURST = {"rw": "randwrite", "iodepth": 8, "number_ios": 2000, "ranges": False}
MEASURED_STEADY = ("micron-7450-pro-960gb", "samsung-860-pro")


@pytest.mark.parametrize(
    ("devices", "state"), [((MEASURED_STEADY[0], "samsung-980-pro-1tb"), "rested"), (MEASURED_STEADY, "steady")]
)
def test_compared_drives_start_in_one_state(devices, state):
    assert ssdtwin.run(devices[0], **BURST).state == "steady"
    found = ssdtwin.compare_variants("run", BURST, {name: {"device": name} for name in devices})
    swept = ssdtwin.sweep("run", BURST, vary={"device": devices}, out="out")
    alone = [ssdtwin.run(name, state=state, **BURST).iops for name in devices]
    assert [run.iops for run in found.runs.values()] == swept.frame.iops.tolist() == alone
    assert {run.state for run in found.runs.values()} == set(swept.frame.state) == {state}
    assert "different-states" not in {each.code for each in (*found.notices, *swept.notices)}


def test_drives_in_different_states_get_a_notice(small):
    def codes(*starts):
        runs = {f"{name} {state}": ssdtwin.run(name, state=state, **READS) for name, state in starts}
        return {each.code for each in ssdtwin.compare(runs).notices}

    assert "different-states" in codes((small, "filled"), ("generic-sata", "steady"))
    assert "different-states" not in codes((small, "filled"), (small, "steady"))


def test_a_wait_for_flushes_is_not_put_down_to_bursts():
    lines = (f"{at * 10**7},write,{at * 4096},4096\n{at * 10**7 + 10**5},flush,0,0\n" for at in range(50))
    Path("syncs.csv").write_text("time_ns,op,offset_bytes,size_bytes\n" + "".join(lines))
    result = ssdtwin.replay("syncs.csv", "generic-sata")
    share = result.latency_parts_us_by_op["flush"]["queue"] / 2 / result.latency_us.mean
    assert (
        result.bottleneck.reason == f"flushes wait while the cache is written out, which is {share:.0%} of the latency"
    )
