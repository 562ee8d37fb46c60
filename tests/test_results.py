"""Reading fio's output, CSVs of points and data sheets."""

import copy
import csv
import json
import os
import random
import re
import subprocess
from collections import defaultdict

import pytest

import ssdtwin
from fio_reports import job, report, side
from ssdtwin import InputError, read_results
from ssdtwin.validation.readers import reading
from ssdtwin.validation.readers.points import Direction, Load
from ssdtwin.validation.readers.reading import find_result_files
from support import ROOT, shared, tool

approx = pytest.approx
MINIMAL = "rw,bs,iodepth,iops\nrandread,4k,32,95000\n"


def loads(found):
    return [str(point.load) for point in found.points]


def odd(name):
    return read_results(shared(f"drives/odd-files/{name}"))


@pytest.fixture(scope="module")
def public():
    by_file = defaultdict(list)
    for point in read_results(shared("drives")).points:
        by_file[os.path.relpath(point.file, shared("drives"))].append(point)
    return by_file


def test_every_listed_point_comes_out_of_its_file_and_out_of_the_list(public):
    rows = list(csv.DictReader(shared("drives/POINTS.csv").read_text().splitlines()))
    in_order = [point for file in dict.fromkeys(row["file"] for row in rows) for point in public[file]]
    assert len(rows) == 709
    for row, *points in zip(rows, in_order, public["POINTS.csv"], strict=True):
        for point in points:
            load = point.load
            assert (load.rw, round(load.read_share * 100), load.bs_bytes, load.iodepth, load.numjobs) == (
                row["rw"],
                *(int(row[key]) for key in ("rwmixread", "bs_bytes", "iodepth", "numjobs")),
            ), row["file"]
            assert load.ioengine == row["ioengine"] or "guessed" in point.flags
            for name, found in (("read", point.read), ("write", point.write)):
                cells = [row[f"{name}_{figure}"] for figure in ("iops", "lat_mean_us", "p99_us")]
                expected = [approx(float(cell), rel=1e-3) if cell else None for cell in cells]
                assert [found.iops, found.mean_us, found.p99_us] == expected, row["file"]


def test_real_drives_get_only_the_flags_that_they_earn(public):
    flags = {file: set(points[0].flags) for file, points in public.items() if "odd" not in file and points}
    assert not any({"cached", "other-load"} & each for each in flags.values())
    assert not any(each for file, each in flags.items() if "spdk" in file or "s4610" in file)
    assert flags["intel-optane-p4800x/qd1/4k_r_1.txt"] == set()
    assert flags["intel-optane-p4800x/qd1/4k_r_10.txt"] == {"guessed"}
    assert flags["intel-optane-p4800x/qd128/128k_r_1.txt"] == {"short"}
    assert flags["intel-optane-p4800x/qd128/128k_r_3.txt"] == {"littles-law"}
    assert flags["samsung-980-pro-1tb/bs-qd/bs_4k_qd_256.txt"] == {"host-bound"}


def test_each_host_is_a_measurement_and_the_total_is_none():
    found = odd("client-stats.txt")
    assert loads(found) == ["read 4 KiB depth 32 × 5"] * 2
    assert [point.iops for point in found.points] == approx([39758.74, 53544.91])
    assert found.points[0].load.region_bytes == 4096 * 2**20


def test_entries_of_one_job_are_summed():
    (point,) = odd("no-group-reporting.json").points
    assert point.load == Load(True, 1.0, 4096, 1, 4, "io_uring")
    assert (point.iops, point.read.mean_us, point.cpu_share) == approx((52158.86, 75.719, 0.1021), rel=1e-3)


def test_two_workloads_at_once_are_beside_each_other():
    found = odd("two-workloads.json")
    assert loads(found) == [
        "randwrite 1 MiB depth 32 × 4 at 1,000/s beside randread",
        "randread 4 KiB depth 16 beside randwrite",
    ]
    assert not any(point.flags for point in found.points)
    assert found.points[1].read.p99_us == approx(826277.888)


def test_loads_are_inferred_from_fio_2():
    found, terse = odd("fio-2.1.4.json"), odd("terse-2.1.2.out")
    assert loads(found) == [
        *("write 512 KiB depth 64", "read 512 KiB depth 64", "randwrite 4 KiB depth 1"),
        *("randread 4 KiB depth 1", "randread 4 KiB depth 64"),
    ]
    assert found.points[3].read == Direction(approx(317.5, abs=0.1), 3146.5, 3728, 6880, approx(3307.08))
    assert loads(terse) == [f"randrw 80% 8 KiB depth {depth} × 4" for depth in (4, 8, 16)]
    assert terse.points[0].read.iops == approx(651 + 687 + 679 + 687, abs=4)
    assert all("random access is assumed" in point.flags["guessed"] for point in terse.points)


OLD_TEXT = """\
t: (g=0): rw=randread, bs=8K-8K/8K-8K/8K-8K, ioengine=libaio, iodepth=16
fio-2.2.10
Starting 1 process

t: (groupid=0, jobs=1): err= 0: pid=7: Mon Jan  1 00:00:00 2016
  read : io=96000KB, bw=1600.0KB/s, iops=200, runt= 60000msec
    slat (usec): min=4, max=90, avg=10.00, stdev= 2.00
    clat (msec): min=3, max=900, avg=79.99, stdev=70.00
     lat (msec): min=3, max=900, avg=80.00, stdev=70.00
    clat percentiles (msec):
     |  1.00th=[    5], 50.00th=[   60], 95.00th=[  200],
     | 99.00th=[  330], 99.50th=[  400], 99.99th=[  890]
    lat (msec) : 4=0.10%, 10=5.00%
  cpu          : usr=0.20%, sys=0.60%, ctx=12000, majf=0, minf=40
  IO depths    : 1=0.1%, 2=0.1%, 4=0.1%, 8=0.1%, 16=99.9%, 32=0.0%, >=64=0.0%
     issued    : total=r=12000/w=0/d=0, short=r=0/w=0/d=0, drop=r=0/w=0/d=0

Run status group 0 (all jobs):
"""


def test_text_of_fio_2(read):
    (point,) = read(OLD_TEXT).points
    assert point.load == Load(True, 1.0, 8192, 16, 1, "libaio")
    assert point.read == Direction(200, 80_000, 330_000, p50_us=60_010)
    assert (point.runtime_s, point.cpu_share, point.flags) == (60, approx(0.008), {})
    assert loads(read(OLD_TEXT + OLD_TEXT.replace("rw=randread", "rw=read"))) == [
        "randread 8 KiB depth 16",
        "read 8 KiB depth 16",
    ]
    with pytest.raises(InputError, match="line 5: the job's results are cut short"):
        read(OLD_TEXT[:500])


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """The installed fio on its null engine: all formats of one run, for each terse version, and once with interims."""
    folder = tmp_path_factory.mktemp("fio")
    common = [tool("fio"), "--ioengine=null", "--size=1g", "--time_based", "--thinktime=200us", "--thread"]
    jobs = [
        *("--name=rand", "--rw=randrw", "--rwmixwrite=30", "--numjobs=2", "--description=ssdtwin state=steady"),
        *("--name=seq", "--stonewall", "--rw=write", "--bs=64k", "--numjobs=3", "--group_reporting"),
    ]
    ways = {version: ["--runtime=200ms", f"--terse-version={version}"] for version in "2345"}
    ways["interim"] = ["--runtime=700ms", "--status-interval=500ms"]
    started = [
        subprocess.Popen([*common, "--output-format=normal,terse,json+", f"--output={name}", *way, *jobs], cwd=folder)
        for name, way in ways.items()
    ]
    assert not any(process.wait(60) for process in started)
    return {name: (folder / name).read_text() for name in ways}


def formats_of(text):
    documents, terse = r"(?ms)^\{.*?^\}\n", r"(?m)^[2-5]?;.*\n"
    return {
        "json": "".join(re.findall(documents, text)),
        "terse": "".join(re.findall(terse, text)),
        "text": re.sub(terse, "", re.sub(documents, "", text)),
    }


@pytest.mark.parametrize("way", ["2", "3", "4", "5", "interim"])
def test_all_formats_of_a_real_run_agree(read, real, way):
    whole = read(real[way])
    assert loads(whole) == ["randrw 70% 4 KiB depth 1 × 2", "write 64 KiB depth 1 × 3"]
    assert [point.load.state for point in whole.points] == ["steady", None]
    last = json.loads(re.findall(r"(?ms)^\{.*?^\}", real[way])[-1])["jobs"]
    assert whole.points[0].read.iops == approx(last[0]["read"]["iops"] + last[1]["read"]["iops"], abs=1)
    for name, text in formats_of(real[way]).items():
        for alone, point in zip(read(text).points, whole.points, strict=True):
            assert (alone.load.random, alone.load.bs_bytes, alone.load.state, alone.runtime_s) == (
                point.load.random,
                point.load.bs_bytes,
                point.load.state,
                point.runtime_s,
            ), name
            # Terse output has no count of jobs, and Little's law cannot give one for a load with pauses.
            assert alone.load.numjobs == point.load.numjobs or name == "terse", name
            assert alone.iops == approx(point.iops, rel=0.01), name
            assert alone.write.mean_us == approx(point.write.mean_us, rel=0.01, abs=0.01), name
            assert alone.cpu_share == approx(point.cpu_share, abs=0.001), name


@pytest.mark.parametrize("name", ["json", "terse", "text"])
def test_p999_comes_from_every_format(read, tmp_path, name):
    options = "--name=a --ioengine=psync --filename=data --size=4m --rw=randwrite --bs=64k"
    output = subprocess.check_output([tool("fio"), *options.split(), "--output-format=normal,terse,json"], cwd=tmp_path)
    texts = formats_of(output.decode())
    expected_ns = json.loads(texts["json"])["jobs"][0]["write"]["clat_ns"]["percentile"]["99.900000"]
    assert read(texts[name]).points[0].write.p999_us == approx(expected_ns / 1000, abs=1, rel=0.01)


@pytest.mark.parametrize("name", ["json", "terse", "text"])
def test_the_median_includes_the_time_to_submit(read, tmp_path, name):
    options = "--name=a --ioengine=libaio --filename=data --size=16m --rw=randwrite --bs=64k"
    output = subprocess.check_output([tool("fio"), *options.split(), "--output-format=normal,terse,json"], cwd=tmp_path)
    texts = formats_of(output.decode())
    writes = json.loads(texts["json"])["jobs"][0]["write"]
    expected_ns = writes["slat_ns"]["mean"] + writes["clat_ns"]["percentile"]["50.000000"]
    assert read(texts[name]).points[0].write.p50_us == approx(expected_ns / 1000, abs=1, rel=0.01)


def test_appended_runs_are_all_read(read, real):
    assert len(read(real["3"] + real["interim"] + real["4"]).points) == 6
    for name in ("json", "text"):
        assert len(read(formats_of(real["3"])[name] + formats_of(real["4"])[name]).points) == 4
    first = report(job(entry={"elapsed": 11}), timestamp=1000)
    longer = job(entry={"read": side(40_000, 100, seconds=20), "elapsed": 21})
    assert [point.runtime_s for point in read(first + report(longer, timestamp=1010)).points] == [20]
    assert [point.job for point in read(first + report(longer, timestamp=1021)).points] == ["a", "a #2"]


def test_terse_runs_of_one_name_are_not_taken_for_jobs(read):
    lines = re.findall(r"(?m)^3;.*", shared("drives/wd-sn740-512gb/sweeps/rand4k_qd_sweep_result.txt").read_text())
    renamed = "\n".join(re.sub(r"^3;([^;]*);[^;]*;\d+;", r"3;\1;rand;0;", line) for line in lines)
    assert loads(read(renamed)) == [f"randread 4 KiB depth {2**power}" for power in range(6)]


@pytest.mark.parametrize(
    ("options", "flag", "reason"),
    [
        ({"direct": "0"}, "cached", "direct=1"),
        ({"direct": None}, "cached", "direct=1"),
        ({"buffered": "1"}, "cached", "direct=1"),
        ({"entry": {"read": side(2_000_000, 2)}}, "cached", "2 µs a request"),
        ({"entry": {"sys_cpu": 94.0}}, "host-bound", "99% busy"),
        ({"entry": {"read": side(40_000, 100, seconds=1)}}, "short", "only 1 s"),
        ({"entry": {"read": side(40_000, 50)}}, "littles-law", "2.0 outstanding, not 4"),
        ({"bs": "8k"}, "guessed", "size"),
        ({"latency_target": "1ms"}, "other-load", "limits the rate"),
        ({"rate_iops": "10000"}, "other-load", "only 10,000 were offered"),
        ({"thinktime": "5us"}, "other-load", "pauses"),
        ({"verify": "crc32c"}, "other-load", "verifies"),
        ({"random_distribution": "normal:20"}, "other-load", "favours"),
        ({"filename": "/dev/sda:/dev/sdb"}, "other-load", "2 devices"),
        ({"entry": {"error": 5}}, "other-load", "input/output error"),
        ({"entry": {"trim": side(10)}}, "other-load", "trimmed"),
        ({"rw": "randrw"}, "other-load", "100% of requests were reads, not 50%"),
    ],
)
def test_flags(read, options, flag, reason):
    found = read(report(job(**options)))
    assert list(found.points[0].flags) == [flag]
    assert reason in found.points[0].flags[flag]
    assert found.notices[0].startswith(f"flagged 1 of 1 point as {flag}, such as ")


@pytest.mark.parametrize(
    "options",
    [
        {"sync": "0", "rate": "0", "verify": "none", "rwmixread": "30", "bs": "4kb"},
        {"hipri": "", "entry": {"sys_cpu": 95.0}},
        {"ioengine": "/opt/spdk_nvme", "direct": "0", "entry": {"usr_cpu": 100.0}},
        {"direct": None, "buffered": "0"},
    ],
)
def test_options_that_raise_no_flag(read, options):
    found = read(report(job(**options)))
    assert (loads(found), found.notices) == (["randread 4 KiB depth 4"], ())


def test_jobs_are_merged_or_told_apart(read):
    slow = job("b", {"read": side(10_000, 400, p99_us=900), "sys_cpu": 10.0})
    (point,) = read(report(job(), slow)).points
    assert (point.job, point.load.numjobs, point.cpu_share) == ("a+b", 2, approx(0.2))
    assert point.read == Direction(50_000, approx(160), None)
    two_drives = read(report(job(filename="/dev/sda"), job(filename="/dev/sdb")))
    assert "2 devices" in two_drives.points[0].flags["other-load"]
    beside = read(report(job(), job("b", {"groupid": 1}, new_group="", iodepth="8")))
    assert "b ran at the same time as another load, and is flagged littles-law" in beside.points[0].flags["other-load"]
    hidden = read(report(job(entry={"job_runtime": 30_000})))
    assert "3 jobs are reported as one" in hidden.points[0].flags["other-load"]
    assert loads(read(report(job(entry={"elapsed": 11}), job("b", {"groupid": 1, "elapsed": 11})))) == [
        "randread 4 KiB depth 4 × 2"
    ]
    overlapping = read(report(job(entry={"elapsed": 16}), job("b", {"groupid": 1, "elapsed": 16})))
    assert "groups ran at the same time" in overlapping.points[0].flags["other-load"]
    for entries in (1, 2):
        assert loads(read(report(*[job(numjobs="2")] * entries))) == ["randread 4 KiB depth 4 × 2"]
    assert loads(read(report(job(ioengine="psync")))) == ["randread 4 KiB depth 1"]


def test_jobs_that_give_no_point(read):
    failed = job("b", {"read": side(), "error": 22, "groupid": 1})
    found = read(report(job(), failed, job("c", {"groupid": 2, "desc": "ssdtwin preconditioning"})))
    assert [point.job for point in found.points] == ["a"]
    assert len(found.notices) == 1
    assert "job b failed with error 22 (invalid argument)" in found.notices[0]
    assert "cut short" in read(report(job()) + report(job("b"))[:200]).notices[0]
    for name, cause in (("failed-job.json", "error 22"), ("empty.json", "is empty")):
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            odd(name)


def test_wrong_values_anywhere_give_a_sound_point_or_a_message(read):
    def places(table):
        for key, value in table.items():
            yield table, key
            yield from places(value) if isinstance(value, dict) else ()

    whole = job(entry={"elapsed": 1, "job_runtime": 10_000, "iodepth_level": {"4": 100}}, numjobs="1", size="1g")
    texts = []
    for at in range(len(list(places(whole)))):
        for wrong in (float("nan"), -1, 0, "x", [1], 10**400, 1e-320):
            table, key = list(places(changed := copy.deepcopy(whole)))[at]
            table[key] = wrong
            texts.append(report(changed, timestamp=1))
    chance = random.Random(1)
    for text in (OLD_TEXT, MINIMAL, shared("drives/odd-files/terse-2.1.2.out").read_text()[:2400]):
        for number in chance.choices(list(re.finditer(r"[\d.]+", text)), k=40):
            texts.append(
                text[: number.start()] + chance.choice(["0", "-1", "nan", "9" * 400, ""]) + text[number.end() :]
            )
    for text in texts:
        try:
            points = read(text).points
        except InputError:
            continue
        assert all(0 < point.iops < 1e9 and point.load.outstanding > 0 and point.read.mean_us != 0 for point in points)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("rw,bs,iodepth,iops,lat_mean_us,p99_us\nrandread,4k,8,12500,640.5,900\n", "utf-8-sig"),
        (
            "Drive 7\r\n\r\nRW;BS;QD;IOPS;Latency (ms);p99 (µs)\r\nrandread;4KB;8;12.500;0,6405;900\r\n;;;;;\r\n",
            "utf-16",
        ),
        ("pattern\tbs (KiB)\tdepth\tMB/s\tlatency\tp99\nRandom read\t4\t8\t51.2\t640.5us\t0.9 ms\n", "utf-8"),
        ('rw,bs_bytes,iodepth,read_iops,read_lat_mean_us,read_p99_us\nrandread,4096,8.0,"12,500",640.5,900', "utf-8"),
        ("rw  bs  qd  iops  latency_us  p99_us\nrandread  4k  8  12.5k  640.5  900\n", "utf-8"),
    ],
)
def test_csv_as_people_write_it(read, text, encoding):
    found = read(text, encoding)
    (point,) = found.points
    assert (point.load, point.read, found.notices) == (Load(True, 1.0, 4096, 8), Direction(12500, 640.5, 900), ())


def test_csv_of_a_mix(read):
    found = read("rw,bs,iodepth,jobs,read %,iops,latency_us,state,note\nrandrw,64KB,4,2,70%,1000,8000,steady,x\n")
    (point,) = found.points
    assert point.load == Load(True, 0.7, 65536, 4, 2, state="steady")
    assert (point.job, point.read, point.write) == ("line 2", Direction(700), Direction(approx(300)))
    assert "not known: note" in found.notices[0]
    assert "overall latency of 1 mixed load" in found.notices[1]
    row = found.frame.iloc[0]
    assert (row["rw"], row["bs_bytes"], row["iops"], row["read_iops"], row["flags"]) == ("randrw", 65536, 1000, 700, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "randread,4k,8,nan", "line 3: iops: 'nan' is not a number"),
        (MINIMAL + "randread,4k,8,0", "line 3: has no IOPS"),
        (MINIMAL + "randread,4,8,10", "line 3: a block size of 4 bytes"),
        (MINIMAL + "randread,4k,70000,10", "line 3: iodepth: 70000 is not a whole number from 1 to 65,536"),
        (MINIMAL + "randtrim,4k,8,10", "line 3: rw: 'randtrim' is not a pattern"),
        (MINIMAL + "randread,4k,8,12,500", "line 3: has 5 cells and the header 4"),
        ("rw;bs;iodepth;iops\nread;4k;8;12.500", "line 2: iops: '12.500' could have a decimal mark or a thousands"),
        ("rw,bs,iodepth,iops,latency\nread,4k,1,10,5", "line 2: latency: '5' has no unit"),
        ("rw,bs,iodepth,iops,rwmixread\nrw,4k,1,10,0.7", "line 2: rwmixread: '0.7' is not on a scale of 0 to 100"),
        ("rw,bs,iodepth,Mb/s\nread,4k,1,10", "line 1: there is no column for iops"),
        (
            "random_read_iop = 5\ncapacity = 1e12",
            "random_read_iop: unknown key; did you mean random_read_iops",
        ),
        ("random_read_iops = nan", "random_read_iops: nan"),
        ("read_latency = 0", "read_latency: is 0"),
        ("format = 2", "has format 2"),
        ("[a]\nrw=read\nbs=4k\n", "is a job file"),
        ("\0\1\2", "is not the output of fio"),
    ],
)
def test_mistakes_name_their_place(read, text, message):
    with pytest.raises(InputError, match=re.escape(f"results: {message}")):
        read(text)


def test_data_sheet(read):
    found = read(
        'capacity = "960GB"\ninterface = "SATA"\nsteady = true\nread_latency = "125us"\nrandom_write_iops_qd1 = 30000\n'
        '[published]\nsequential_read = "500MiB/s"\nrandom_write_iops = 51000\ndepth = 8\njobs = 4\n'
    )
    assert found.stated.items() >= {"capacity": 960 * 10**9, "interface": "sata", "class": "datacentre"}.items()
    assert [(point.load, point.read, point.write) for point in found.points] == [
        (Load(False, 1.0, 2**20, 8, state="filled"), Direction(500), Direction()),
        (Load(True, 1.0, 4096, 1, state="filled"), Direction(8000, 125), Direction()),
        (Load(True, 0.0, 4096, 8, 4, state="steady"), Direction(), Direction(51000)),
        (Load(True, 0.0, 4096, 1, state="steady"), Direction(), Direction(30000)),
    ]


def test_a_profile_named_directly_gives_its_published_figures():
    last = read_results(ROOT / "device_models/catalogue/generic-pcie4-datacentre.toml").points[-1]
    assert (last.load, last.iops) == (Load(True, 0.0, 4096, 512, state="steady"), 180_000)


def test_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    top = tmp_path / "top"
    (top / "a").mkdir(parents=True)
    for name in (".hidden", "x.fio", "x.sh", "x.md", "x.html", "x_clat.1.log", "measure.json", "x.partial", "z.bin"):
        (top / name).write_text("1, 2, 0, 4096")
    (top / "drive.toml").write_text('format = 1\nkind = "disk"\n[published]\nrandom_read_iops = 100\n')
    (top / "run.log").write_text(report(job()))
    (top / "a" / "points.txt").write_text(MINIMAL)
    (top / "a" / "loop").symlink_to(top)
    (top / "gone").symlink_to("nowhere")
    os.mkfifo(top / "pipe")
    found = read_results(["top", "top/run.log"])
    assert [point.file for point in found.points] == ["top/a/points.txt", "top/run.log"]
    assert list(found.skipped) == ["top/gone", "top/pipe", "top/z.bin"]
    assert found.notices == tuple(f"skipped {file}: {reason}" for file, reason in found.skipped.items())
    assert sorted(map(str, find_result_files("top"))) == sorted([*found.skipped, "top/a/points.txt", "top/run.log"])
    with pytest.raises(InputError, match="absent: there is no such file"):
        read_results(["top", "absent"])
    (tmp_path / "bare").mkdir()
    with pytest.raises(InputError, match="bare: has no measurements"):
        ssdtwin.read_results("bare")


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_FILES", "MAX_POINTS"])
def test_limits(tmp_path, monkeypatch, limit):
    for name in "ab":
        (tmp_path / name).write_text(MINIMAL)
    monkeypatch.setattr(reading, limit, 1)
    with pytest.raises(InputError, match="over the limit of 1 "):
        read_results(tmp_path)


def test_the_examples_in_the_manual(read):
    table, log, sheet = re.findall(r"(?s)```(?:csv|toml)\n(.*?)```", (ROOT / "docs/results.md").read_text())
    assert [point.iops for point in read(table).points] == [7816, 60900]
    assert [point.iops for point in read(log).points] == approx([4005, 800], rel=0.01)
    assert [point.iops for point in read(sheet).points] == approx([534.06, 96000, 8333.33], rel=1e-4)


def test_a_p99_that_the_mean_rules_out_is_dropped(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text("rw,bs,iodepth,iops,lat_mean_us,p99_us\nrandread,4k,1,10000,99,9000\nrandread,4k,2,20000,99,17e6\n")
    assert [point.read.p99_us for point in ssdtwin.read_results(path).points] == [9000, None]


def disk(reads, merges=0, name="sda", **more):
    return {"name": name, "read_ios": reads, "read_merges": merges, "write_ios": 0, "write_merges": 0, **more}


@pytest.mark.parametrize(
    ("disks", "options", "is_cached"),
    [
        ([disk(35_000)], {}, True),
        ([disk(0)], {}, True),
        ([disk(0, name="nvme0n1")], {"entry": {"sys_cpu": 94.0}}, True),
        ([disk(400_000, read_sectors=400_000)], {}, True),
        ([disk(390_000)], {}, False),
        ([disk(500_000, read_sectors=4_000_000)], {"ramp_time": "2500ms"}, False),
        ([disk(50_000, 350_000)], {"rw": "read"}, False),
        ([disk(0, name="md0"), disk(200_000), disk(200_000, name="sdb")], {}, False),
        ([disk(0, name="nvme0n1")], {}, False),
        ([disk(0)], {"filename": "/dev/sda"}, False),
        ([disk(0)], {"ioengine": "io_uring_cmd"}, False),
        ([disk(0)], {"entry": {"read": side(40_000, 100, seconds=0.2)}}, False),
        ([disk("many")], {}, False),
        (["sda"], {}, False),
    ],
)
def test_reads_that_the_disk_did_not_count_are_cached(read, disks, options, is_cached):
    (point,) = read(report(job(**options), disk_util=disks)).points
    assert ("disk statistics" in point.flags.get("cached", "")) == is_cached


def test_cached_points_are_never_taken_for_a_drives(tmp_path):
    (tmp_path / "journalled.json").write_text(report(job(), disk_util=[disk(35_000)]))
    with pytest.raises(InputError, match=r"every point is flagged cached.*9% of the run's reads reached sda"):
        ssdtwin.calibrate(tmp_path, tmp_path / "drive.toml")
    assert not (tmp_path / "drive.toml").exists()
    compared = ssdtwin.validate(tmp_path, "generic-sata", state="filled")
    assert ([row.counted for row in compared.points], compared.errors["iops"]) == ([False], None)


def test_one_profile_is_not_fitted_to_several_drives(tmp_path):
    (tmp_path / "two.csv").write_text("drive,rw,bs,iodepth,iops\nold,randread,4k,1,5000\nnew,randread,4k,1,15000\n")
    with pytest.raises(InputError, match="of 2 drives, such as 'new' and 'old'"):
        ssdtwin.calibrate(tmp_path / "two.csv", tmp_path / "drive.toml")
