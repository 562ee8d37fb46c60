"""Reading loads that are paced, flushed, skewed or side by side, and the sources of points."""

import re
import subprocess
from dataclasses import replace

import pytest

from fio_reports import job, report, side
from ssdtwin import InputError, read_results
from ssdtwin.validation.readers.points import Direction, Load
from support import shared, tool

approx = pytest.approx
WRITES = {"read": side(), "write": side(40_000, 100)}


@pytest.fixture
def points(tmp_path):
    def from_text(text):
        (tmp_path / "results").write_text(text)
        return read_results(tmp_path / "results").points

    return from_text


def test_loads_of_the_real_fio(tmp_path):
    sections = [
        "--name=mix --rw=randrw --rate_iops=200,1800 --numjobs=2 --iodepth=8",
        "--name=bytes --stonewall --rw=write --bs=64k --rate=64m",
        "--name=flush --stonewall --rw=randwrite --fsync=4 --random_distribution=zipf:0.80",
        "--name=reader --stonewall --rw=randread --rate_iops=1000 --rate_process=poisson",
        "--name=writer --new_group=1 --rw=randwrite --rate_iops=500",
    ]
    common = "--ioengine=null --size=1g --time_based --runtime=700ms --thread --group_reporting --output=out"
    subprocess.run(
        [tool("fio"), *" ".join(["--output-format=json,normal", common, *sections]).split()], cwd=tmp_path, check=True
    )
    mix, paced, flush, reader, writer = read_results(tmp_path / "out").points
    assert (mix.load.rate_iops, mix.load.read_share, mix.load.iodepth, mix.load.is_poisson) == (4000, 0.1, 8, False)
    assert (paced.load.rate_iops, paced.load.is_poisson) == (1024, False)
    assert [mix.iops, paced.iops] == approx([4000, 1024], rel=0.15)
    assert (flush.load.writes_per_flush, flush.load.skew) == (4, "zipf:0.8")
    assert not any("other-load" in point.flags for point in (mix, paced, flush))
    assert (reader.load.is_poisson, writer.load.is_poisson) == (True, False)
    # The null engine puts no load on a drive, so neither can stand beside the other.
    assert all("is flagged cached" in point.flags["other-load"] for point in (reader, writer))


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        ({"sync": "dsync"}, {"fua": True}),
        ({"fdatasync": "8"}, {"writes_per_flush": 8}),
        ({"rate_iops": "5,40000"}, {"rate_iops": 40_000, "is_poisson": False}),
        ({"rate_iops": "100,"}, {}),
        ({"random_distribution": "zoned:80/20:20/80"}, {"skew": "zoned:80/20:20/80"}),
        ({"random_distribution": "pareto:.20", "rw": "write"}, {"random": False}),
        (
            {"description": "ssdtwin state=rested used=2g"},
            {"state": "rested", "used_bytes": 2**31, "region_bytes": 2**31},
        ),
    ],
)
def test_options_of_a_write(points, options, fields):
    (point,) = points(report(job(entry=WRITES, **{"rw": "randwrite"} | options)))
    assert (point.load, point.flags) == (replace(Load(True, 0, 4096, 4, 1, "libaio"), **fields), {})


def test_what_a_load_cannot_say_stays_flagged(points):
    mix = {"read": side(20_000, 100), "write": side(20_000, 100)}
    assert "not a plain limit" in points(report(job(entry=mix, rw="randrw", rate_iops=",20000")))[0].flags["other-load"]
    flushes = WRITES | {"sync": {"lat_ns": {"N": 200_000}}}
    assert "not one for every 8" in points(report(job(entry=flushes, rw="write", fsync="8")))[0].flags["other-load"]
    assert points(report(job(fsync="1", sync="1")))[0].load == Load(True, 1, 4096, 4, 1, "libaio")


def test_a_paced_load_is_judged_by_whether_it_kept_up(points):
    def flags(rate):
        entry = {"read": side(1000, 100), "usr_cpu": 90.0, "iodepth_level": {"1": 99.0}}
        (point,) = points(report(job(entry=entry, rate_iops=rate, iodepth="2048")))
        assert point.load.iodepth == 2048
        return set(point.flags)

    assert (flags("1000"), flags("2000")) == (set(), {"host-bound", "short", "littles-law"})


def test_jobs_side_by_side(points):
    writer = job("w", WRITES, rw="write", rate_iops="40000")
    reads, writes = points(report(job(), writer, writer))
    assert (writes.load.rate_iops, writes.load.numjobs, reads.flags, writes.flags) == (80_000, 2, {}, {})
    assert reads.load.beside == (replace(writes.load, beside=()),)
    assert writes.load.beside == (replace(reads.load, beside=()),)
    for options in ({"thinktime": "1"}, {"startdelay": "5"}, {"wait_for": "a"}, {"filename": "/dev/sdb"}):
        found = points(report(job(), job("w", WRITES, rw="write", **options)))
        assert [("other-load" in point.flags, point.load.beside) for point in found] == [(True, ())] * 2, options


@pytest.mark.parametrize("title", ["p999_us", "p99.9 (us)", "read_p999_us", "99.90th_us", "clat_p99_9_us"])
def test_percentiles_are_told_apart(points, title):
    header = f"rw,bs,qd,iops,p50_us,p90_us,p9999_us,p99.99 (us),p99.5_us,{title}"
    assert points(f"{header}\nread,4k,1,10,1,2,3,4,5,6")[0].read == Direction(10, p50_us=1, p999_us=6)


@pytest.mark.parametrize("title", ["p50_us", "P50 (us)", "read_p50_us", "50.00th_us", "median latency (us)"])
def test_a_median_is_read(points, title):
    assert points(f"rw,bs,qd,iops,median,p5_us,{title}\nread,4k,1,10,1,2,3")[0].read == Direction(10, p50_us=3)


def test_a_median_that_the_mean_rules_out_is_dropped(points):
    found = points("rw,bs,qd,iops,lat_mean_us,p50_us\nread,4k,1,10000,100,199\nread,8k,1,10000,100,201")
    assert [point.read.p50_us for point in found] == [199, None]


def test_the_columns_of_a_load(points):
    paced, skewed, flushed, fua, reader, writer = points(
        "rw,bs,iodepth,iops,latency_us,offered_iops,fsync,fua,skew,used_gib,state,group,rig\n"
        "randwrite,4k,64,9950,20,10000,,,,,rested,,\n"
        "randwrite,4k,64,90000,,,,,zipf:1.000000,372,steady,,my laptop\n"
        "randwrite,4k,1,,1600,,1,,,,fresh,,\n"
        "randwrite,4k,1,,4000,,0,yes,0.8,,,,\n"
        "randread,4k,1,5000,,,,,,,,a,\n"
        "write,1m,4,100,,100,,,,,,a,\n"
    )
    assert (paced.load, paced.flags) == (Load(True, 0, 4096, 64, state="rested", rate_iops=10_000), {})
    assert (skewed.load.skew, skewed.load.used_bytes, skewed.load.region_bytes) == ("zipf:1", 372 << 30, 372 << 30)
    assert (paced.source, skewed.source) == ("results", "my-laptop")
    assert (flushed.write, flushed.load.writes_per_flush, flushed.flags) == (Direction(625), 1, {})
    assert (fua.write, fua.load.fua, fua.load.skew) == (Direction(250, 4000), True, "zipf:0.8")
    assert (reader.load.beside[0].rate_iops, writer.load.beside[0].rw, fua.load.beside) == (100, "randread", ())


@pytest.mark.parametrize(
    ("columns", "row", "message"),
    [
        ("iops,skew", "randwrite,4k,1,5,normal:3", "skew: 'normal:3' is not a skew"),
        ("iops,skew", "write,4k,1,5,zipf:2", "is for random access"),
        ("iops,used %", "write,4k,1,5,50", "has no unit that fits"),
        ("iops,used,region", "write,4k,1,5,1g,2g", "is less than the load's region"),
        ("latency_us,rate_iops", "write,4k,1,50,100", "has no IOPS"),
    ],
)
def test_mistakes_in_a_load(points, columns, row, message):
    with pytest.raises(InputError, match=f"line 2: .*{re.escape(message)}"):
        points(f"rw,bs,iodepth,{columns}\n{row}\n")


def test_real_latencies_under_load(points):
    header, *rows = shared("drives/more/latency-under-load.csv").read_text().splitlines()
    found = points(
        "\n".join([f"rw,iodepth,numjobs,{header}", *(f"randrw,64,6,{row}" for row in rows if "7450" in row)])
    )
    assert not any(point.flags for point in found)
    assert [point.is_paced for point in found] == [
        point.write.mean_us < 1000 or point.iops > 0.95 * point.load.rate_iops for point in found
    ]
    assert all(point.read.p99_us < point.read.p999_us for point in found)


def test_sources(tmp_path, monkeypatch):
    table = "rw,bs,iodepth,iops\nread,4k,1,10\n"
    for name in (
        "a/runs/deep/1.json",
        "a/runs/2.csv",
        "b/runs/1.json",
        "ideal/1.json",
        "ideal/2.json",
        "é 1.csv",
        "é+1.csv",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(table if name.endswith("csv") else report(job()))

    def sources(*names):
        return [point.source for point in read_results(names).points]

    monkeypatch.chdir(tmp_path)
    assert sources("a/runs", "ideal/1.json", "ideal/2.json") == ["runs", "runs", "ideal-source", "ideal-source"]
    assert sources("a/runs", "b/runs/") == ["a-runs", "a-runs", "b-runs"]
    assert sources("é 1.csv", "é+1.csv") == ["e-1", "e-1-2"]
    monkeypatch.chdir("b/runs")
    assert sources(".") == sources("1.json") == ["runs"]
