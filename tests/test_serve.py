"""A served drive's life: its files, its stops and crashes, and the program around it."""

import json
import os
import random
import re
import resource
import signal
import stat
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pandas as pd
import pytest
import simpy

import nbd_client as nbd
import ssdtwin
from nbd_client import Client, quick_starts  # noqa: F401
from ssdtwin.common.latency import Histogram
from ssdtwin.common.native import ffi
from ssdtwin.simulator.emulator.results import serving_fields
from support import PAGE, PROGRAM, SMALL_CAPACITY_BYTES, SMALL_PROFILE, command, error_of, tool

MIB = 2**20


@contextmanager
def served(folder, *arguments):
    """The program, once it is listening, and its URI."""
    words = [PROGRAM, "serve", "--socket", "drive.sock", "--json", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # Under nohup it would inherit that a hang-up is ignored.
    hears_hang_ups = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen(words, cwd=folder, preexec_fn=hears_hang_ups, **pipes) as server:
        try:
            opening = next(line for line in server.stderr if line.startswith("Serving"))
            yield server, re.search(r"nbd\S+sock", opening)[0]
        finally:
            server.kill()


def result_after(server, number):
    server.send_signal(number)
    output, errors = server.communicate(timeout=100)
    assert server.returncode == 0, errors
    return json.loads(output)


def test_what_was_flushed_outlives_a_kill_and_the_next_server_starts(tmp_path, small):
    forced, flushed = random.randbytes(70_000), random.randbytes(MIB)
    with served(tmp_path, "--device", small, "--backing", "drive.img") as (server, uri), Client(uri) as client:
        assert stat.S_IMODE((tmp_path / "drive.sock").stat().st_mode) == 0o600
        with pytest.raises(ssdtwin.InputError, match="another server is using it"):
            ssdtwin.Emulator(small, backing=tmp_path / "drive.img")
        with pytest.raises(ssdtwin.InputError, match="another server is using it"):
            ssdtwin.Emulator(small, socket=tmp_path / "drive.sock")
        client.write(MIB, flushed)
        assert client.error_of(nbd.FLUSH) == 0
        client.write(3, forced, nbd.FUA)
        server.kill()
        server.wait()
    image = tmp_path / "drive.img"
    assert (image.stat().st_size, stat.S_IMODE(image.stat().st_mode)) == (SMALL_CAPACITY_BYTES, 0o600)
    assert image.stat().st_blocks * 512 < 2 * MIB
    with served(tmp_path, "--device", small, "--backing", "drive.img") as (server, uri), Client(uri) as client:
        assert (client.read(3, 70_000), client.read(MIB, MIB)) == (forced, flushed)
        result = result_after(server, signal.SIGTERM)
        assert client.is_closed_after_draining()
    assert (result["requests"], result["saved_state"]) == (2, "drive.img.state")
    assert not (tmp_path / "drive.sock").exists()


def test_a_full_backing_disk_fails_only_the_writes_that_do_not_fit(tmp_path):
    with served(tmp_path, "--device", "null", "--size", "64m") as (server, uri), Client(uri) as client:
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
        assert client.error_of(nbd.WRITE, 2 * MIB, 4096, data=bytes(4096)) == nbd.ENOSPC
        assert client.error_of(nbd.WRITE, 2 * MIB, MIB, nbd.FUA, bytes(MIB)) == nbd.ENOSPC
        with Client(uri) as other:
            other.write(0, b"fits")
        assert client.read(0, 4) == b"fits"
        result = result_after(server, signal.SIGINT)
    assert result["failed_requests"] == 2
    assert any("2 requests failed in the backing file" in notice for notice in result["notices"])


def overwrite(uri, seed):
    pages = random.Random(seed)
    with Client(uri) as client:
        for _ in range(100):
            offsets = [pages.randrange(SMALL_CAPACITY_BYTES // PAGE) * PAGE for _ in range(40)]
            client.send(b"".join(nbd.request(nbd.WRITE, offset, PAGE) + bytes(PAGE) for offset in offsets))
            assert [client.reply()[0] for _ in offsets] == [0] * 40


def test_an_aged_drive_stays_aged(tmp_path, small):
    """The same writes as one trace, on a drive that never stopped, are the reference."""
    quick = {"overrides": {"timing.read": "1us", "timing.program": "1us", "timing.erase": "1us"}, "state": "filled"}
    amplifications = []
    for seed in range(2):
        with ssdtwin.Emulator(small, backing=tmp_path / "drive.img", **quick) as emulator:
            overwrite(emulator.uri, seed)
        amplifications.append(emulator.result.write_amplification)
    whole = ssdtwin.run(small, rw="randwrite", bs=PAGE, number_ios=8000, iodepth=40, **quick)
    assert amplifications[1] > 1.2 * amplifications[0]
    assert sum(amplifications) / 2 == pytest.approx(whole.write_amplification, rel=0.1)
    assert ssdtwin.run(small, state=tmp_path / "drive.img.state", number_ios=1).requests == 1
    with pytest.raises(ssdtwin.InputError, match="with the profile and --set that it had"):
        ssdtwin.Emulator(small, backing=tmp_path / "drive.img", overrides={"geometry.pages": 64, "geometry.blocks": 20})
    (tmp_path / "drive.img").unlink()
    with pytest.raises(ssdtwin.InputError, match="whose data is gone"):
        ssdtwin.Emulator(small, backing=tmp_path / "drive.img")
    assert not (tmp_path / "drive.img").exists()


def test_the_trace_the_list_and_the_status_show_what_was_served(tmp_path, small):
    files = {"record_trace": tmp_path / "served.bin", "requests": tmp_path / "served.csv"}
    with ssdtwin.Emulator(small, slowdown=100, round_trip=0, **files) as emulator, Client(emulator.uri) as client:
        before_s = time.monotonic()
        client.write(PAGE, bytes(PAGE), nbd.FUA)
        assert time.monotonic() - before_s > 0.045
        client.read(PAGE + 100, 500)
        assert client.error_of(nbd.TRIM, 100, 2 * PAGE) == client.error_of(nbd.FLUSH) == 0
        while (status := emulator.status()).requests < 4:
            time.sleep(0.02)
        assert status.clients == 1
    with files["record_trace"].open() as trace:
        parsed = subprocess.run(
            [tool("blkparse"), "-q", "-i", "-", "-f", "%a %d %S %n\n"], stdin=trace, capture_output=True
        )
    issues = [line.split()[1:] for line in parsed.stdout.decode().splitlines() if line.startswith("D ")]
    assert issues[:3] == [["WF", "16", "16"], ["R", "16", "2"], ["D", "1", "31"]]
    assert pd.read_csv(files["requests"]).latency_ns[:2].tolist() == [500_000, 50_000]
    assert emulator.result.lateness.count == 4


def test_a_drive_that_is_too_fast_gets_a_warning_that_its_advice_removes(small):
    fast = {"overrides": {"timing.read": "100ns"}, "round_trip": "20us"}
    with ssdtwin.Emulator(small, **fast) as emulator:
        warning = emulator.notices[-1]
    assert "faster than this machine can emulate: it answers a read in 100 ns" in warning
    advice = emulator.result.advised_slowdown
    # The ceiling is measured anew, on a machine that other tests share.
    with ssdtwin.Emulator(small, slowdown=min(50 * advice, 10**6), **fast) as emulator:
        assert "faster than" not in " ".join(emulator.notices)


@pytest.mark.parametrize("writes", [False, True])
def test_writes_that_are_too_fast_get_a_warning_only_if_there_were_some(small, writes):
    cached = {"overrides": {"timing.read": "20ms", "cache.size": "1MiB"}, "round_trip": "5us", "state": "filled"}
    with ssdtwin.Emulator(small, **cached) as emulator, Client(emulator.uri) as client:
        client.write(0, b"x") if writes else client.read(0, 1)
    assert "faster than" not in " ".join(emulator.notices)
    assert any("it takes a write in" in notice for notice in emulator.result.notices) == writes


@pytest.mark.parametrize("cache", [{}, {"cache.size": "1MiB", "firmware.write": "10ns"}])
def test_a_run_advises_one_slowdown_which_covers_reads_writes_and_lateness(small, cache):
    fast = {"overrides": {"timing.read": "100ns", "timing.program": "200ns"} | cache, "state": "filled"}
    with ssdtwin.Emulator(small, round_trip="2us", **fast) as emulator, Client(emulator.uri) as client:
        for page in range(60):
            client.write(page * PAGE, client.read(page * PAGE, PAGE))
    result = emulator.result
    said = " ".join([*emulator.notices, *result.notices])
    assert all(words in said for words in ("answers a read in", "takes a write in", "late on average"))
    assert re.findall(r"--slowdown (\d+)", said) == [str(result.advised_slowdown)]
    assert result.advised_slowdown >= min(max(2000 / (10 if cache else 100), result.late_share / 0.05), 10**6)


def test_a_served_drive_and_a_simpy_one_start_as_a_run_of_random_writes_does(small):
    small.write_text(SMALL_PROFILE.replace('state = "filled"', "") + "calibration = { aged_by_writes = true }\n")
    aged = ssdtwin.run(small, rw="randwrite", number_ios=1).state
    assert aged != "filled"
    for state in (None, "filled"):
        with ssdtwin.Emulator(small, state=state) as emulator:
            assert not any("--state" in notice for notice in emulator.notices)
        with ssdtwin.SimDrive(simpy.Environment(), small, state=state) as drive:
            assert emulator.result.state == drive.result().state == (state or aged)


def test_a_stop_reaches_what_the_command_started(tmp_path):
    inner = "trap 'sleep 0.2; echo > stopped; exit' TERM; echo > ready; sleep 60 & wait"
    with served(tmp_path, "--device", "null", "--", "sh", "-c", 'sh -c "$0"; echo > went-on', inner) as (server, _):
        while server.poll() is None and not (tmp_path / "ready").exists():
            time.sleep(0.01)
        server.terminate()
        # The output ends only when `sleep` has, since that holds the pipe too.
        output, _ = server.communicate(timeout=30)
    assert (server.returncode, json.loads(output)["command_status"]) == (128 + signal.SIGTERM, -signal.SIGTERM)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["ready", "stopped"]


def test_a_script_that_cannot_be_run_is_a_mistake(saved):
    (script := saved("echo no first line\n")).chmod(0o755)
    with pytest.raises(ssdtwin.InputError, match="check its #! line"):
        ssdtwin.serve("null", [script])


@pytest.mark.parametrize("has_begun", [False, True])
def test_a_signal_while_the_thread_starts_leaves_no_server(monkeypatch, has_begun):
    start, threads = threading.Thread.start, []

    def interrupted(thread):
        threads.append(thread)
        if has_begun:
            start(thread)
        raise KeyboardInterrupt

    patched = vars(threading) | {"Thread": type("Thread", (threading.Thread,), {"start": interrupted})}
    monkeypatch.setattr("ssdtwin.simulator.emulator.server.threading", SimpleNamespace(**patched))
    with pytest.raises(KeyboardInterrupt):
        ssdtwin.Emulator("null")
    (thread,) = threads
    if not has_begun:
        start(thread)
    thread.join(10)
    assert not thread.is_alive()


def test_a_command_finds_the_drive_and_gives_its_status(tmp_path, small):
    script = 'test "$1" = "$SSDTWIN_URI" && echo "$2" && exit 7'
    done = command("serve", "--device", small, "--", "sh", "-c", script, "sh", "{uri}", "$(text)")
    assert done.returncode == 7
    assert done.stdout.startswith("$(text)\n")
    assert "The drive served no requests" in done.stdout
    assert "say where clients will find the drive" in error_of("serve", "--device", small)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"backing": "mine"}, "has 4 bytes, and the drive has 67,108,864"),
        ({"backing": "."}, "folder"),
        ({"backing": os.devnull}, "a folder or a device"),
        ({"backing": "new", "record_trace": "new"}, "new"),
        ({"socket": "mine"}, "exists and is not a socket"),
        ({"socket": "s" * 108}, "limit of 107 bytes"),
        ({"socket": "s", "port": 0}, "listens on one"),
        ({"port": 65536}, "--port"),
        ({"port": 0, "bind": "somewhere"}, "not an IP address"),
        ({"bind": "127.0.0.1"}, "--port"),
        ({"sync": False}, "--backing"),
        ({"size": "65MiB"}, "--size"),
        ({"size": 1000, "backing": "new"}, "multiple of 512"),
        ({"slowdown": 0.5}, "from 1 to"),
        ({"slowdown": float("nan")}, "from 1 to"),
        ({"round_trip": "1s"}, "outside the limits"),
        ({"client_timeout": 0}, "outside the limits"),
        ({"command": "nbdinfo {uri}"}, "list of words"),
        ({"command": ["no-such-program"]}, "not a program"),
    ],
)
def test_a_mistake_is_refused_and_touches_nothing(tmp_path, small, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").write_text("mine")
    with pytest.raises(ssdtwin.InputError, match=words):
        ssdtwin.serve(small, **({"command": ["true"]} | options))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["mine", "small.toml"]
    assert (tmp_path / "mine").read_text() == "mine"


def test_a_kill_loses_neither_how_the_drive_began_nor_that_it_holds_data(tmp_path, small):
    arguments = ("--device", small, "--backing", "drive.img")
    with served(tmp_path, *arguments, "--state", "fresh") as (_, uri), Client(uri) as client:
        client.write(0, b"x" * PAGE, nbd.FUA)
    for turn in range(2):
        emulator = ssdtwin.Emulator(small, backing=tmp_path / "drive.img", round_trip=0)
        with emulator, Client(emulator.uri) as client:
            assert client.read(0, PAGE) + client.read(8 * MIB, 1) == b"x" * PAGE + bytes(1)
        assert any("as after a crash" in notice for notice in emulator.notices) == (turn == 0)
        # One page was sensed, and the other has never been written.
        assert emulator.result.latency_us.mean == 25


def test_a_repeated_hang_up_loses_no_file(tmp_path, small):
    with served(tmp_path, "--device", small, "--record-trace", "t.bin", "--report", "r.html") as (server, _):
        deadline_s = time.monotonic() + 60
        while server.poll() is None and not (tmp_path / "r.html").exists() and time.monotonic() < deadline_s:
            server.send_signal(signal.SIGHUP)
            time.sleep(0.02)
    assert (tmp_path / "t.bin").exists()
    assert (tmp_path / "r.html").read_text().endswith("</html>\n")


def test_replies_that_come_early_are_reported(small):
    with ssdtwin.Emulator(small, slowdown=1000, round_trip="100ms") as emulator, Client(emulator.uri) as client:
        for page in range(60):
            client.read(page * PAGE, PAGE)
    assert "less than the model's latency" in emulator.notices[0]
    of_replies = [notice.split(",")[0] for notice in emulator.result.notices if notice.startswith("replies")]
    assert of_replies[0] == "replies came early"


def test_early_replies_do_not_hide_late_ones():
    timing = {"replies_timed": 100, "late_sum_ns": 10**6, "model": {"requests": 100, "latency_sum_ns": 10**6}}
    totals = ffi.new("nbd_status *", {"timing": timing, "early_sum_ns": 10**5})
    fields, notices = serving_fields(totals, Histogram({}, 0), 1, False, (), 10**6, 10**6)
    assert [notice.code for notice in notices] == ["replies-early", "replies-late", "slowdown-advised"]
    assert fields["advised_slowdown"] == 20
