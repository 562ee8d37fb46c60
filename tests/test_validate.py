import json
import statistics

import pytest

import ssdtwin
from ssdtwin.commands.validate import plots as validation_figures
from ssdtwin.engine.storage.catalog import read_catalog
from ssdtwin.rendering.results import summarise
from ssdtwin.validation.compare.comparison import compare_points, errors_of, worst_rows
from ssdtwin.validation.compare.prediction.outcome import Prediction
from ssdtwin.validation.compare.query_suite import tpch_suite
from ssdtwin.validation.readers.points import Direction, Load, Point
from support import DIES, PAGE, READ_NS, command, command_json, error_of, record, shared, without_ending

approx = pytest.approx
SCAN = "SELECT sum(o_totalprice) FROM orders"


def point(read, write=None, **flags):
    load = Load(random=True, read_share=0.75 if write else 1.0, bs_bytes=4096, iodepth=1)
    return Point("a.json", "job", load, read, write or Direction(), flags=flags)


def test_a_mix_has_the_weighted_mean_and_the_larger_p99():
    measured = point(Direction(300, 100, 200), Direction(100, 500, 900))
    (row,) = compare_points([measured], [Prediction(Direction(330, 100, 990), Direction(110, 100, 450))])
    values = row.to_dict()
    assert (values["measured_mean_us"], values["measured_p99_us"], values["predicted_p99_us"]) == (200, 900, 990)
    assert [values[f"{name}_error"] for name in ("iops", "mean", "p99", "write_p99")] == approx([0.1, -0.5, 0.1, -0.5])


def test_a_median_is_compared_only_if_every_direction_has_one():
    predicted = Prediction(Direction(300, p50_us=60), Direction(100, p50_us=20))
    measured = [point(Direction(300, p50_us=80), Direction(100, p50_us=each)) for each in (10, None)]
    both, one = (row.to_dict() for row in compare_points(measured, [predicted] * 2))
    assert (both["p50_error"], both["write_p50_error"]) == approx((-0.25, 1))
    assert (one["p50_error"], one["read_p50_error"]) == (None, approx(-0.25))


def test_errors_leave_out_cached_points_and_other_loads_unless_there_are_no_others():
    points = [point(Direction(iops)) for iops in (100, 125, 200)] + [point(Direction(10), cached="too fast")]
    predictions = [Prediction(Direction(110, 5, 6), Direction())] * 4
    rows = compare_points(points, predictions)
    errors = errors_of(rows)
    assert vars(errors["iops"]) == approx(
        {"points": 3, "mean": 0.67 / 3, "median": 0.12, "worst": 0.45, "bias": -0.47 / 3}
    )
    assert errors["p99"] is None
    assert [row.measured.iops for row in worst_rows(rows)] == [200, 125, 100]
    assert errors_of(compare_points(points[3:], predictions[3:]))["iops"] is None
    throttled = point(Direction(10), **{"other-load": "a rate limit"})
    assert errors_of(compare_points([throttled, points[3]], predictions[2:]))["iops"].mean == approx(10)


def fio_file(path, latency_us, name="job"):
    """Reads of a page at depth 1, which take 50 µs on the small drive."""
    times = {"mean": 1000 * latency_us, "percentile": {"99.000000": 1000 * latency_us}}
    iops = 1e6 / latency_us
    count = round(60 * iops)
    read = {"iops": iops, "runtime": 60_000, "total_ios": count, "io_bytes": count * PAGE, "io_kbytes": count * 8}
    options = {"rw": "randread", "bs": "8k", "iodepth": "1", "direct": "1", "ioengine": "libaio"}
    job = {"jobname": name, "job options": options, "read": read | {"clat_ns": times, "lat_ns": times}}
    path.write_text(json.dumps({"fio version": "fio-3.33", "jobs": [job]}))
    return path


@pytest.fixture
def sweep(tmp_path):
    folder = tmp_path / "sweep"
    folder.mkdir()
    fio_file(folder / "a.json", 50)
    fio_file(folder / "b <i>.json", 60, "<script>alert(1)</script>")
    return folder


def trace_of(path, latencies_us, gap_ns=10**6, pages=DIES, more=()):
    """Reads of a page each. A latency of None has no completion."""
    events = list(more)
    for number, latency_us in enumerate(latencies_us):
        place = ("read", number % pages * PAGE, PAGE)
        events.append((number * gap_ns, "D", *place))
        if latency_us is not None:
            events.append((number * gap_ns + 1000 * latency_us, "C", *place))
    path.write_bytes(b"".join(record(*event) for event in sorted(events)))
    return path


def test_fio_results_and_the_exit_status(sweep, small, tmp_path):
    trace_of(sweep / "odd.bin", [100])
    done = command("validate", sweep, "--device", small, "--tolerance", "9%", "--json", "--report", tmp_path / "r.html")
    result = json.loads(done.stdout)
    assert done.returncode == 1
    assert result["within_tolerance"] is False
    assert [each["predicted_iops"] for each in result["points"]] == approx([20_000, 20_000])
    assert [each["iops_error"] for each in result["points"]] == approx([0, 0.2], abs=1e-6)
    assert [each["predicted_p99_us"] for each in result["points"]] == approx([50, 50])
    assert (result["errors"]["iops"]["mean"], result["worst"]) == (approx(0.1), [1, 0])
    assert list(result["skipped"]) == [str(sweep / "odd.bin")]
    assert "odd.bin" in done.stderr
    page = (tmp_path / "r.html").read_text()
    assert "b &lt;i&gt;.json" in page
    assert "<script>alert" not in page
    assert command("validate", sweep, "--device", small).returncode == 0


@pytest.mark.parametrize(
    ("bounds", "holds"),
    [
        ({}, None),
        ({"tolerance": "11%"}, True),
        ({"tolerance": 0.09}, False),
        ({"tolerance": "0.11", "p99_tolerance": "8%"}, False),
        ({"p99_tolerance": "9 %"}, True),
    ],
)
def test_tolerances(sweep, small, bounds, holds):
    assert ssdtwin.validate(sweep, small, **bounds).within_tolerance is holds


def test_an_override_changes_the_prediction_and_the_plots_show_it(sweep, small):
    result = ssdtwin.validate(sweep, small, overrides={"timing.read": "100us"})
    assert result.frame.predicted_iops.tolist() == approx([10_000, 10_000])
    measured, predicted = validation_figures.plots(result)[0].data
    assert (measured.y, predicted.y) == (approx((20_000, 1e6 / 60)), approx((10_000, 10_000)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": "10"}, "could mean 10% or 1000%"),
        ({"tolerance": "-5%"}, "write it like 10% or 0.1"),
        ({"p99_tolerance": float("nan")}, "--p99-tolerance: nan is not"),
        ({"repeats": 3}, "--repeats: is for queries"),
        ({"host": "host.toml"}, "--host: is for queries"),
        ({"db": "db"}, "--db: is for queries"),
        ({"only_device": "8,0"}, "--only-device: is for a trace, and .* was taken for fio results"),
        ({"results": None, "db": "db", "start": "1s"}, "--start: is for a trace, and none is named"),
        ({"device": "physical"}, "is not a model"),
        ({"results": []}, "nothing to compare"),
        ({"results": "absent.json"}, "no such file"),
    ],
)
def test_mistakes(sweep, small, options, message):
    with pytest.raises(ssdtwin.InputError, match=message):
        ssdtwin.validate(**{"results": sweep, "device": small} | options)


def test_kinds_are_not_mixed_and_inputs_are_not_overwritten(sweep, small, tmp_path):
    with pytest.raises(ssdtwin.InputError, match=r"fio results \(.*\) and a trace \(.*t.json\)"):
        ssdtwin.validate([sweep, trace_of(tmp_path / "t.json", [100])], small)
    assert "also uses that file" in error_of(
        "validate", sweep, "--device", small, "--report", without_ending(sweep / "a.json")
    )


def test_a_trace_is_compared_in_slices(tmp_path, small):
    trace = trace_of(tmp_path / "t.bin", [50] * 200 + [100] * 98 + [500] * 2)
    result = ssdtwin.validate(trace, small, overrides={"host.cpu_per_io": "20us"}, tolerance="10%")
    frame = result.frame
    assert frame.start_s.tolist() == [0, 0.1, 0.2]
    assert frame.measured_mean_us.tolist() == [50, 50, 108]
    assert frame.measured_p99_us.tolist() == [50, 50, 500]
    assert frame.predicted_mean_us.tolist() == [50, 50, 50]
    assert frame.measured_iops.tolist() == approx([1000, 1000, 100 / 0.0995])
    assert result.to_dict()["totals"]["read"]["measured_mean_us"] == approx(208 / 3)
    assert [(check.figure, check.holds) for check in result.checks] == [("iops", True), ("mean", False)]
    assert not any("fell behind" in notice for notice in result.notices)
    assert "off by -27.9% in mean latency" in summarise(result).finding
    assert [line.name for line in validation_figures.plots(result)[0].data] == ["measured", "predicted"]


def test_one_device_and_a_window_of_a_trace_are_compared(tmp_path, small):
    beside = [record(10**9 + at, action, "read", 0, PAGE, device=8 << 20 | 16) for at, action in enumerate("DC")]
    trace = trace_of(tmp_path / "t.bin", [900] * 100 + [100] * 150 + [900] * 100)
    trace.write_bytes(trace.read_bytes() + b"".join(beside))
    chosen = ["--only-device", "8,0", "--start", "100ms", "--end", "250ms"]
    total = command_json("validate", trace, "--device", small, *chosen)["totals"]["all"]
    assert (total["requests"], total["measured_mean_us"], total["predicted_mean_us"]) == (150, 100, 50)
    assert "other processes' requests" in ssdtwin.validate(trace, small, end="1ms", only_process=1).notices[-1]


def test_a_table_with_latencies_is_a_trace_if_its_columns_are_named(saved, small):
    table = saved(f"a,b,c,d,e\n0,read,0,{PAGE},80\n1000,read,{PAGE},{PAGE},120\n")
    units = {"time_unit": "us", "latency_unit": "us", "offset_unit": 1, "size_unit": 1}
    total = ssdtwin.validate(table, small, columns="time=a,op=b,offset=c,size=d,latency=e", **units).totals[0]
    assert (total.measured.mean_us, total.predicted.mean_us) == (100, 50)


def test_a_request_without_a_completion_loads_the_model_but_is_not_compared(tmp_path, small):
    unfinished = (-1, "D", "read", DIES * PAGE, PAGE)
    trace = tmp_path / "t.bin"
    events = [unfinished, (0, "D", "read", 0, PAGE), (70_000, "C", "read", 0, PAGE)]
    trace.write_bytes(b"".join(record(time_ns + 1, *rest) for time_ns, *rest in events))
    result = ssdtwin.validate(trace, small)
    assert (result.totals[0].measured.mean_us, result.totals[0].predicted.mean_us) == (70, 99.999)
    assert any("did not compare 1 request of 2" in notice for notice in result.notices)


def test_latency_runs_from_the_last_of_repeated_issues(tmp_path, small):
    trace = trace_of(tmp_path / "t.bin", [100], more=[(30_000, "D", "read", 0, PAGE)])
    assert ssdtwin.validate(trace, small).totals[0].measured.mean_us == 70


def test_a_model_that_falls_behind(tmp_path, small):
    result = ssdtwin.validate(trace_of(tmp_path / "t.bin", [20] * 1000, READ_NS // 2, pages=1), small)
    assert result.frame.iops_error.tolist() == approx([-0.5] * 10, abs=0.011)
    assert any("fell behind the trace, reaching 50%" in notice for notice in result.notices)


def test_a_long_trace_has_twenty_even_slices(tmp_path):
    frame = ssdtwin.validate(trace_of(tmp_path / "t.bin", [10] * 70_000), "null").frame
    assert frame.requests.tolist() == [3500] * 20


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (record(0, "D", "read", 0, PAGE), "has no completion"),
        (b"0 0 0 8 1\n0 1 0 8 1\n", "has no completion"),
        (record(0, "Q", "read", 0, PAGE) + record(9, "C", "read", 0, PAGE), "has no issue"),
        (
            b"".join(record(9, action, "read", 0, PAGE, device=at) for at in (1, 2) for action in "DC"),
            "holds 2 devices.*--only-device",
        ),
    ],
    ids=["issues", "ascii", "queued", "devices"],
)
def test_traces_that_give_no_comparison(tmp_path, content, message):
    (tmp_path / "trace").write_bytes(content)
    with pytest.raises(ssdtwin.InputError, match=message):
        ssdtwin.validate(tmp_path / "trace", "null")


@pytest.mark.parametrize(
    ("name", "op", "requests", "mean_us", "p99_us"),
    [
        ("blktrace-bin/isotopp", "write", 1153, 142.919, 2630.5),
        ("blktrace-bin/isotopp", "flush", 24, 3072.244, 6112.7),
        ("blkparse-text/msclaudz-f2fs.txt", "read", 4563, 1631.072, 7383.4),
    ],
)
def test_public_traces_against_pairs_of_blkparse_lines(name, op, requests, mean_us, p99_us):
    total = ssdtwin.validate(shared(f"traces/{name}"), "null").to_dict()["totals"][op]
    assert (total["requests"], total["measured_mean_us"]) == (requests, approx(mean_us, abs=0.001))
    assert total["measured_p99_us"] == approx(p99_us, rel=0.004)


def test_a_trace_recorded_on_a_model_validates_against_it(tpch, small, tmp_path):
    sql = "SELECT max(o_comment) FROM orders JOIN lineitem ON o_orderkey = l_orderkey"
    run = ssdtwin.query(sql, tpch, small, join="grace", memory="1m", io_unit="16k", record_trace=tmp_path / "t.bin")
    result = ssdtwin.validate(tmp_path / "t.bin", small)
    assert run.writes
    assert result.totals[0].measured.mean_us == approx(run.latency_us.mean)
    assert max(each.worst for each in result.errors.values()) < 0.01


def test_queries_run_on_the_physical_drive_and_the_model(tpch, small, tmp_path, host):
    listed = tmp_path / "list.toml"
    listed.write_text(
        f'format = 1\n[[query]]\nname = "<b>small</b>"\nsql = "{SCAN}"\nio_unit = "16k"\niodepth = 2\n'
        f'[[query]]\nsql = "{SCAN}"\nscan = "parascan"\n'
    )
    costs = host(tuple_ns=100)
    result = ssdtwin.validate(listed, small, db=tpch, host=costs, repeats=3)
    alone = ssdtwin.query(SCAN, tpch, small, io_unit="16k", iodepth=2, host=costs)
    first, second = result.to_dict()["points"]
    runs_s = first["runs_s"]
    assert (first["predicted_elapsed_s"], first["predicted_p99_us"]) == (alone.elapsed_s, alone.latency_us.p99)
    assert (len(runs_s), first["measured_elapsed_s"]) == (3, statistics.median(runs_s))
    assert first["measured_iops"] * first["measured_elapsed_s"] == approx(alone.requests)
    assert first["elapsed_error"] == approx(alone.elapsed_s / statistics.median(runs_s) - 1)
    assert first["elapsed_spread"] == approx((max(runs_s) - min(runs_s)) / statistics.median(runs_s))
    assert second["options"] == {"scan": "parascan", "chunk_size": PAGE, "domains": DIES}
    assert not any("--host" in notice for notice in result.notices)
    assert "the median run-to-run spread is" in summarise(result).finding
    assert validation_figures.plots(result)[0].layout.yaxis.ticktext == ("&lt;b&gt;small&lt;/b&gt;", "list 2")


def test_a_file_of_sql(tpch, small, tmp_path):
    second = "SELECT count(*) FROM nation WHERE n_name <> ';'"
    (tmp_path / "mine.txt").write_text(f"-- it's first;\n{SCAN};\n{second};\n", encoding="utf-16")
    result = ssdtwin.validate(tmp_path / "mine.txt", small, db=tpch, repeats=1)
    assert [(row.name, row.sql) for row in result.points] == [("mine 1", SCAN), ("mine 2", second)]
    assert result.to_dict()["median_spread"] is None
    assert "no --host was given" in result.notices[0]
    with pytest.raises(ssdtwin.InputError, match="name their database with --db"):
        ssdtwin.validate(tmp_path / "mine.txt", small)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (f'[[query]]\nsql = "{SCAN}"\nrecord_trace = "t.bin"', "query 1: record_trace: unknown key"),
        (f'[[query]]\nsql = "{SCAN}"\nio-unit = "4k"', "did you mean io_unit"),
        (f'[[query]]\nname = "q"\nsql = "{SCAN}"\niodepth = 0', "query 1: --iodepth"),
        (f'[[query]]\nname = "q"\nsql = "{SCAN}"\n' * 2, "2 queries are named 'q'"),
        ('[[query]]\nname = "q"', "sql: is missing"),
        (f'[query]\nsql = "{SCAN}"', "double brackets"),
        ("", "double brackets"),
    ],
)
def test_mistakes_in_a_list(tpch, small, tmp_path, entry, message):
    (tmp_path / "list.toml").write_text(f"format = 1\n{entry}")
    with pytest.raises(ssdtwin.InputError, match=message):
        ssdtwin.validate(tmp_path / "list.toml", small, db=tpch)


def test_the_built_in_queries(tpch, small):
    rows = ssdtwin.validate(None, small, db=tpch, repeats=1).points
    assert len(rows) >= 12
    assert [row.options["join"] for row in rows if row.bytes_written] == ["hybrid", "grace", "sort-merge"]
    catalog = read_catalog(tpch)
    only_orders = catalog.model_copy(update={"tables": {"orders": catalog.tables["orders"]}})
    assert [each.name[:11] for each in tpch_suite(only_orders, tpch)] == ["scan orders"] * 2
    with pytest.raises(ssdtwin.InputError, match="no TPC-H tables"):
        tpch_suite(catalog.model_copy(update={"tables": {}}), tpch)
