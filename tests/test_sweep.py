"""A sweep's points are those of the commands run alone, and they last."""

import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import ssdtwin
from ssdtwin.common.consent import Consent
from ssdtwin.workloads.sweeps.options import StudyOptions
from ssdtwin.workloads.sweeps.study_files import read_study
from ssdtwin.workloads.sweeps.values import values_of
from support import PROGRAM, error_of
from sweep_support import without_workers
from trace_texts import sample

SQL = "SELECT o_clerk, sum(l_tax) FROM orders JOIN lineitem ON l_orderkey = o_orderkey GROUP BY 1"


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("2, 4,8", [2, 4, 8]),
        ("1..4,16", [1, 2, 3, 4, 16]),
        ("0.1..0.3:0.1", [0.1, 0.2, 0.3]),
        ("256k..2m:x2", ["256k", "512k", "1m", "2m"]),
        ("0..1ms:500us", ["0ms", "0.5ms", "1ms"]),
        ("true,false", [True, False]),
        ('[1us,2us],"a,b",../c', [["1us", "2us"], "a,b", "../c"]),
    ],
)
def test_values(text, values):
    assert values_of("key", text) == values


@without_workers
def test_points_equal_single_runs_and_only_new_ones_run(saved, tmp_path, small):
    trace, out = saved(sample("blkparse")[1]), tmp_path / "out"
    replay = [
        "--out",
        out,
        "--json",
        "--",
        "replay",
        trace,
        "--device",
        small,
        "--set",
        "timing.variation=0.2",
        "--think",
    ]
    arguments = [PROGRAM, "sweep", "--vary", "geometry.channels=1,2", "--vary", "end=20ms,1s", "--repeats", "2"]
    first = json.loads(subprocess.run([*arguments, *replay], capture_output=True, check=True).stdout)
    rows = pd.read_csv(out / "results.csv", converters={"latency_us.p99": float, "elapsed_s": float})
    assert (first["points"], first["reused"], len(rows), first["metric"]) == (8, 0, 8, "bytes_per_s")
    for row in rows.to_dict("records"):
        overrides = {"timing.variation": 0.2, "geometry.channels": row["geometry.channels"]}
        alone = ssdtwin.replay(
            trace, small, overrides=overrides, think=True, end=row["end"], seed=row["seed"]
        ).to_dict()
        assert json.loads((out / "points" / f"{row['point']}.json").read_text())["result"] == alone
        assert (row["latency_us.p99"], row["requests"]) == (alone["latency_us"]["p99"], alone["requests"])
    assert pd.read_parquet(out / "results.parquet").elapsed_s.tolist() == rows.elapsed_s.tolist()

    def reused(**changes):
        return ssdtwin.sweep(study=out / "repeat.toml", out=out, **changes).reused

    assert reused(vary={"geometry.channels": [1, 2, 4]}) == 8
    next((out / "points").iterdir()).write_text("{")
    assert reused() == 11
    trace.write_text(trace.read_text().replace("\n", "\r\n"))
    assert reused(vary={"geometry.channels": [1]}) == 4
    trace.write_text(sample("blkparse", seed=1)[1])
    assert reused() == 0
    assert sorted(path.name for path in out.iterdir() if path.is_dir()) == ["points"]


@without_workers
def test_tenants_frames_and_a_changed_profile(tmp_path, small, saved):
    profile = saved(small.read_text(), "mine.toml")
    frame = pd.DataFrame({"time_us": range(50), "op": "read", "offset": 0, "size": 8192, "device": ["a", "b"] * 25})
    arguments = {
        "options": {"trace": [frame, frame[:7]], "device": profile},
        "vary": {"iodepth": [1, 4]},
        "out": tmp_path / "o",
    }
    result = ssdtwin.sweep(ssdtwin.replay, **arguments)
    alone = ssdtwin.replay([frame, frame[:7]], profile, iodepth=4)
    assert result.frame["tenants.1.iops"].iloc[1] == alone.tenants[1].iops
    profile.write_text("price = 5\n" + profile.read_text())
    again = ssdtwin.sweep("replay", **arguments)
    assert (again.reused, again.frame.price.tolist()) == (0, [5, 5])


@without_workers
def test_a_lone_frame_and_another_spelling_of_a_path(tmp_path, small, saved, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"time_us": range(9), "op": "read", "offset": 0, "size": 8192})
    arguments = {"vary": {"speed": [2]}, "out": "o"}
    assert ssdtwin.sweep("replay", {"trace": frame, "device": small}, **arguments).frame.requests.tolist() == [9]
    saved(small.read_text(), "mine.toml")
    ssdtwin.sweep("replay", {"trace": saved(frame.to_csv()).name, "device": "./mine.toml"}, **arguments)
    assert ssdtwin.sweep(study="o/repeat.toml", out="o").reused == 1
    saved(frame[:5].to_csv())
    assert "recorded with inputs that have changed" in ssdtwin.sweep(study="o/repeat.toml", out="o").notices[0]


@without_workers
def test_a_state_means_what_it_does_alone(tmp_path, small, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ssdtwin.run(small, number_ios=1, save_state="steady")
    options = {"device": small, "number_ios": 5, "state": "fresh"}
    assert ssdtwin.sweep("run", options, vary={"set.state": "steady"}, out="o").frame.state.tolist() == ["steady"]
    with pytest.raises(ssdtwin.InputError, match="disagree"):
        ssdtwin.run(**options, overrides={"state": "steady"})


def test_a_policy_is_always_run_again_and_each_physical_database_is_measured(tmp_path, small, saved):
    policy = f"{saved('def pick(blocks): return 0', 'policy.py')}:pick"
    arguments = {"options": {"device": small, "number_ios": 5}, "vary": {"ftl.gc": [policy, "fifo"]}, "workers": 1}
    assert [ssdtwin.sweep("run", out=tmp_path / "o", **arguments).reused for _ in range(2)] == [0, 1]
    for name in "ab":
        ssdtwin.load(tmp_path / name, tables={"t": pd.DataFrame({"x": [1]})})
    options, vary = {"sql": "SELECT x FROM t", "device": "physical"}, {"db": [tmp_path / "a", tmp_path / "b"]}
    assert ssdtwin.sweep("query", options, vary=vary, out=tmp_path / "o").frame.point.nunique() == 2


@without_workers
def test_capacity_is_held(tmp_path, small):
    vary = {"geometry.channels": [1, 4], "ftl.overprovisioning": [0.25, 1]}
    options = {"device": small, "number_ios": 10, "overrides": {"geometry.blocks": 1000}}
    free, held = (
        ssdtwin.sweep("run", options, vary=vary, out=tmp_path / "o", hold_capacity=each) for each in (False, True)
    )
    wanted_bytes = ssdtwin.load_profile(small, options["overrides"]).capacity_bytes
    assert held.frame.capacity_bytes.tolist() == pytest.approx([wanted_bytes] * 4, rel=0.002)
    assert ["capacity also changed" in " ".join(each.notices) for each in (free, held)] == [True, False]
    idle = ssdtwin.sweep("run", options, vary={"timing.read": ["1us"]}, out=tmp_path / "o", hold_capacity=True)
    assert ["--hold-capacity changed nothing" in " ".join(each.notices) for each in (idle, held)] == [True, False]


@without_workers
def test_layouts_and_joins(tmp_path):
    for layout in ("nsm", "pax"):
        ssdtwin.load(
            tmp_path / layout, tpch=0.002, only=["orders", "lineitem"], layout=layout, compress=layout == "pax"
        )
    vary = {"layout": "nsm,pax", "compress": "false,true", "join": ["hybrid", "sort-merge"]}
    result = ssdtwin.sweep(
        "query", {"sql": SQL, "db": tmp_path / "nsm", "device": "generic-sata"}, vary=vary, out=tmp_path / "o"
    )
    rows = result.frame.set_index(list(vary))
    for layout in ("nsm", "pax"):
        alone = ssdtwin.query(SQL, tmp_path / layout, "generic-sata", join="sort-merge")
        row = rows.loc[layout, layout == "pax", "sort-merge"]
        assert (row.elapsed_s, row.bytes_read, row.rows) == (alone.elapsed_s, alone.bytes_read, alone.rows)
    assert result.best[0].figures["elapsed_s"] == result.frame.elapsed_s.min()


@without_workers
def test_queries_at_once_each_have_their_columns(tmp_path, tpch):
    both = ["SELECT count(*) FROM orders", "SELECT * FROM nation"]
    options = {"sql": both, "db": tpch, "device": "generic-sata"}
    result = ssdtwin.sweep("query", options, vary={"iodepth": [4]}, out=tmp_path, metric="queries.1.elapsed_s")
    assert result.frame[["queries.0.rows", "queries.1.rows"]].to_numpy().tolist() == [[1, 25]]


@without_workers
def test_partition_and_job_variables(tmp_path, tpch, small, saved):
    table = ["--db", tpch, "--table", "orders", "--key", "o_orderkey", "--memory", "2m", "--device", "generic-sata"]
    subprocess.run(
        [PROGRAM, "sweep", "--vary", "method=classic,n-hash", "--out", tmp_path / "p", "--", "partition", *table],
        capture_output=True,
        check=True,
    )
    assert pd.read_csv(tmp_path / "p/results.csv").most_writes_outstanding.gt(1).tolist() == [False, True]
    job = saved("[a]\nioengine=libaio\ndirect=1\nrw=randread\nsize=1m\niodepth=${DEPTH}\n", "a.fio")
    result = ssdtwin.sweep("run", {"job_file": job, "device": small}, vary={"DEPTH": "1,8"}, out=tmp_path / "j")
    assert result.frame.iops.tolist() == [
        ssdtwin.run_job_file(job, small, variables={"DEPTH": each}).iops for each in (1, 8)
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vary": {"geometry.chanels": "1,2"}}, "did you mean geometry.channels"),
        ({"vary": {"geometry.channels": "2,0"}}, "nothing was run, because geometry.channels=0 is refused"),
        ({"vary": {"rw": "read,sideways", "bs": "4k,8k"}}, "--rw: 'sideways' is not known"),
        ({"vary": {"iodepth": "1,two"}}, "'two' is not a whole number"),
        ({"vary": {"bs": "4k,4096"}}, "the same value twice"),
        ({"vary": {"bs": "4k..64k"}}, "give the range a step"),
        ({"vary": {"iodepth": "8..1"}}, "does not rise"),
        ({"vary": {"iodepth": "1..1000", "numjobs": "1..1000"}}, "over the limit of 100,000"),
        ({"vary": {"device": "true"}}, "'true' is neither a file nor in the catalogue"),
        ({"vary": {"bs": "4k,3", "rw": "read,write"}}, "bs=3, rw=read is refused"),
        ({"vary": {"device": "[1]"}}, "is not one drive"),
        ({"vary": {"state": "[1]"}}, "give a single value"),
        ({"options": {"device": "null", "overrides": 3}}, "is not a table"),
        ({"vary": {"seed": "1,2"}}, "use --repeats"),
        ({"vary": {}}, "nothing to sweep"),
        ({"options": {"device": "null", "requests": "r.csv"}}, "every point would write that file"),
        ({"options": {}}, "needs its device"),
        ({"sample": 3}, "from 1 to 2"),
        ({"metric": "iopss"}, "did you mean iops"),
        ({"targets": "p99<500"}, "write it with a unit"),
        ({"targets": "price<500"}, "none of the drives has one"),
        ({"hold_capacity": True}, "only when a key of the profile is varied"),
    ],
)
def test_the_whole_study_is_checked_first(tmp_path, small, changes, message):
    arguments = {"options": {"device": small}, "vary": {"iodepth": "1,2"}} | changes
    with pytest.raises(ssdtwin.InputError, match=message):
        ssdtwin.sweep("run", out=tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


@without_workers
def test_a_combination_that_cannot_run_is_a_failed_point(tmp_path, small):
    vary = {"rw": "read,rw", "rwmixread": "50,100"}
    result = ssdtwin.sweep("run", {"device": small, "number_ios": 9}, vary=vary, out=tmp_path / "o", workers=1)
    assert result.frame.requests.fillna(0).tolist() == [0, 9, 9, 9]
    assert "1 of 4 points failed" in result.notices[0]
    assert "has no effect on --rw read" in pd.read_csv(tmp_path / "o/results.csv").error[0]


def test_users_files_are_never_replaced(tmp_path, saved):
    mine = saved("mine", "results.csv")
    run = ["--", "run", "--device", "null"]
    assert "is not from a sweep" in error_of("sweep", "--vary", "bs=4k,8k", "--out", tmp_path, *run)
    trace, sweep = saved("0 0 0 8 1\n", "trace"), ["sweep", "--out", tmp_path / "o", "--report"]
    replay = ["--repeats", 2, "--", "replay", trace, "--device", "null"]
    assert "also uses that file" in error_of(*sweep, trace, *replay)
    study = saved('command = "run"\nrepeats = 2\noptions.device = "null"\n', "study")
    assert "also uses that file" in error_of(*sweep, study, study)
    assert mine.read_text() == "mine"


def test_a_physical_target_may_not_be_the_sweeps_trace(tmp_path, saved):
    trace = saved(text := "0 0 0 8 0\n" + "# A target has at least a mebibyte.\n" * 2**15)
    options = {"trace": trace, "device": f"physical:{trace}", "destroy_data": True}
    with pytest.raises(ssdtwin.InputError, match="would destroy"):
        ssdtwin.sweep("replay", options, vary={"iodepth": [1]}, out=tmp_path / "o")
    assert trace.read_text() == text


def test_a_sweep_that_is_stopped_before_any_result_leaves_no_folder(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ssdtwin.sweep("run", {"device": "null"}, repeats=2, out=tmp_path / "o", progress=interrupt)
    assert not (tmp_path / "o").exists()


def test_a_study_file_with_names_that_stay_text(tmp_path, small, saved):
    for name in ("=a.toml", "<b>.toml"):
        saved(small.read_text(), name)
    study = 'command = "run"\n[options]\nnumber-ios = 20\n[set]\ntiming.read = "10us"\n'
    study += '[vary]\ndevice = ["=a.toml", "<b>.toml"]\n'
    saved(study, "study.toml")
    subprocess.run(
        [PROGRAM, "sweep", "study.toml", "--out", "o", "--report", "r.html"],
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )
    assert pd.read_csv(tmp_path / "o/results.csv").device.tolist() == ["'=a.toml", "<b>.toml"]
    assert pd.read_parquet(tmp_path / "o/results.parquet").device.tolist() == ["=a.toml", "<b>.toml"]
    assert "<b>.toml" not in (tmp_path / "r.html").read_text()
    again = ssdtwin.sweep(study=tmp_path / "o/repeat.toml", out=tmp_path / "o")
    assert (again.reused, again.failed) == (2, 0)


def test_a_study_files_paths_count_from_its_folder_whatever_they_are_called(saved, tmp_path):
    saved("", "greedy")
    options = 'trace = ["steady", "-"]\ndevice = "teaching"\nstate = "steady"'
    vary = '"set.ftl.gc" = ["greedy", "mine.py:pick"]'
    path = saved(f'command = "replay"\n[options]\n{options}\n[vary]\n{vary}\n')
    study, _ = read_study(path, Consent(allow_code=True), StudyOptions())
    assert list(study.options.values()) == [[f"{tmp_path}/steady", "-"], "teaching", "steady"]
    assert study.vary == {"set.ftl.gc": ["greedy", f"{tmp_path}/mine.py:pick"]}
    study, _ = read_study(saved('command = "query"\noptions.db = "teaching"\n'), Consent(), StudyOptions())
    assert study.options == {"db": f"{tmp_path}/teaching"}


def test_a_point_that_fails_or_kills_its_worker_stops_no_other(tmp_path, small):
    def crashes(blocks):
        os.kill(os.getpid(), signal.SIGKILL)

    def raises(blocks):
        raise ZeroDivisionError("no victim")

    options = {"device": small, "rw": "randwrite", "bs": "8k", "number_ios": 9000}
    result = ssdtwin.sweep("run", options, vary={"ftl.gc": [crashes, raises, "greedy"]}, out=tmp_path / "o", workers=1)
    assert result.frame.status.tolist() == ["failed", "failed", "ok"]
    assert "its worker died (Killed)" in result.frame.error[0]
    assert "no victim" in result.frame.error[1]


def wait_for(condition):
    deadline_s = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.01)


@pytest.fixture
def gated(saved, tmp_path, small):
    """A study, and a file whose absence holds up one of its points. That point's worker writes its pid beside it."""
    gate = tmp_path / "gate"
    policy = f"""
import os, pathlib, time
def wait(blocks):
    while not os.path.exists({str(gate)!r}):
        pathlib.Path({str(gate)!r} + f"-{{os.getpid()}}").touch()
        time.sleep(0.05)
    return blocks.valid.argmin()
"""
    saved(policy, "policy.py")
    options = f'device = "{small}"\nrw = "randwrite"\nbs = "8k"\nnumber_ios = 5000'
    vary = 'ftl.gc = ["greedy", "fifo", "policy.py:wait", "cost-benefit"]'
    return saved(f'command = "run"\n[options]\n{options}\n[vary]\n{vary}\n', "study.toml"), gate


def held_pid(gate):
    wait_for(lambda: list(gate.parent.glob("gate-*")))
    return int(next(gate.parent.glob("gate-*")).name.removeprefix("gate-"))


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:  # noqa: PTH123
            return status.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_killed_sweep_resumes_and_leaves_no_worker(gated, tmp_path):
    (study, gate), out = gated, tmp_path / "out"
    with subprocess.Popen([PROGRAM, "sweep", study, "--allow-code", "--out", out, "--workers", "1"]) as sweep:
        worker = held_pid(gate)
        with pytest.raises(ssdtwin.InputError, match="another sweep is running"):
            ssdtwin.sweep(study=study, allow_code=True, out=out)
        wait_for(lambda: len(list((out / "points").glob("*.json"))) == 2)
        sweep.kill()
    wait_for(lambda: not is_running(worker))
    gate.touch()
    result = ssdtwin.sweep(study=study, allow_code=True, out=out)
    assert (result.reused, result.failed, result.points) == (2, 0, 4)


@pytest.mark.uninstrumented
def test_dask_gives_the_local_results_though_a_worker_is_killed(gated, tmp_path):
    (study, gate), address_file = gated, tmp_path / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        address_file,
    ]
    worker = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *common], stderr=subprocess.DEVNULL)
        for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    try:
        wait_for(lambda: address_file.exists() and address_file.read_text().endswith("}"))
        address = json.loads(address_file.read_text())["address"]
        processes.append(
            subprocess.Popen(
                [PROGRAM, "sweep", study, "--allow-code", "--out", tmp_path / "dask", "--scheduler", address]
            )
        )
        victim = held_pid(gate)
        assert victim in [each.pid for each in processes[1:3]]
        os.kill(victim, signal.SIGKILL)
        gate.touch()
        assert processes[-1].wait(120) == 0
    finally:
        for each in processes:
            each.kill()
            each.wait()
    assert ssdtwin.sweep(study=study, allow_code=True, out=tmp_path / "local").failed == 0
    assert (tmp_path / "dask/results.csv").read_text() == (tmp_path / "local/results.csv").read_text()


def test_physical_points_run_one_at_a_time_after_the_rest(tmp_path, saved, small, monkeypatch):
    from ssdtwin.workloads.sweeps import sweep

    calls, run_locally = [], sweep.run_locally

    def watched(tasks, workers, *rest):
        calls.append(([task.runs_alone for task in tasks], workers))
        run_locally(tasks, workers, *rest)

    monkeypatch.setattr(sweep, "run_locally", watched)
    vary = {"device": [f"physical:{tmp_path}", small], "iodepth": [1, 2]}
    result = ssdtwin.sweep(
        "replay", {"trace": saved("0 0 0 8 1\n9 0 8 8 1\n")}, vary=vary, out=tmp_path / "o", workers=2
    )
    assert calls == [([False] * 2, 2), ([True] * 2, 1)]
    assert result.frame.io_engine.notna().tolist() == [True, True, False, False]
