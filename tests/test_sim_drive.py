"""A SimPy host's drive: events, mistakes, results, and the life of its memory."""

import gc
import json
import weakref

import numpy as np
import pytest
import simpy

import ssdtwin
from ssdtwin import InputError, SimDrive
from support import PAGE, PROGRAM_NS, READ_NS, SMALL_CAPACITY_BYTES


@pytest.fixture
def env():
    return simpy.Environment()


@pytest.fixture
def drive(env, small):
    with SimDrive(env, small, state="filled", time_unit="ns") as opened:
        yield opened


def test_a_completion_explains_its_latency(env, drive):
    drive.read(0, PAGE)
    done = env.run(drive.read(np.int64(0), np.uint32(PAGE), queue=3))
    assert (done.op, done.queue, done.latency_ns, done.completion_ns) == ("read", 3, 2 * READ_NS, env.now)
    assert {part: ns for part, ns in done.parts_ns.items() if ns} == {"queue": READ_NS, "flash": READ_NS}
    assert type(env.now) is int


def test_conditions_wait_for_the_first_or_for_all(env, drive):
    write, read = drive.write(PAGE, PAGE), drive.read(0, PAGE)
    assert list(env.run(write | read)) == [read]
    assert (env.now, write.triggered, drive.outstanding) == (READ_NS, False, 1)
    assert [done.op for done in env.run(write & read).values()] == ["write", "read"]
    assert (env.now, drive.outstanding) == (PROGRAM_NS, 0)


def test_an_interrupted_process_leaves_its_request_running(env, drive):
    def impatient():
        with pytest.raises(simpy.Interrupt):
            yield drive.write(0, PAGE)
        return (yield drive.read(8 * PAGE, PAGE))

    process = env.process(impatient())
    env.run(until=1000)
    process.interrupt()
    read = env.run(process)
    assert (read.arrival_ns, read.completion_ns) == (1000, PROGRAM_NS + READ_NS)
    assert drive.result().writes == 1


def test_an_endless_wait_is_no_obstacle(env, drive):
    env.timeout(float("inf"))
    assert env.run(drive.read(0, PAGE)).latency_ns == READ_NS
    env.run()
    with pytest.raises(InputError, match="limit of 73 years"):
        drive.result()


@pytest.mark.parametrize(
    ("offset", "size", "words"),
    [
        (SMALL_CAPACITY_BYTES, 512, "offset_bytes: 67108864 is not a whole number from 0 to 67,108,352"),
        (SMALL_CAPACITY_BYTES - 512, 1024, "reach past the drive's capacity_bytes"),
        (-512, 512, "offset_bytes: -512"),
        (2**64 - 512, 1024, "offset"),
        (2**64, 512, "offset"),
        (0, 0, "size_bytes: 0"),
        (1024, -512, "size_bytes: -512"),
        (0, 100, "size_bytes: 100"),
        (100, 512, "100 is not a multiple of 512"),
        (0.0, 512, "offset"),
        (False, 512, "offset"),
        (0, "4k", "size"),
        (None, 512, "offset"),
    ],
)
def test_a_wrong_range_is_refused_and_nothing_is_sent(env, drive, offset, size, words):
    for send in (drive.read, drive.write, drive.trim, lambda *extent: drive.batch("read", [extent[0]], extent[1])):
        with pytest.raises(InputError, match=words):
            send(offset, size)
    assert drive.outstanding == 0
    assert env.run(drive.read(SMALL_CAPACITY_BYTES - 512, 512)).latency_ns == READ_NS


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda drive: drive.read(0, 512, queue=65536), "read: queue: 65536"),
        (lambda drive: drive.flush(queue=-1), "flush: queue: -1"),
        (lambda drive: drive.write(0, 512, fua="no"), "fua: 'no'"),
        (lambda drive: drive.batch("raed", [0], 512), "did you mean read"),
        (lambda drive: drive.batch(None, [0], 512), "op: None"),
        (lambda drive: drive.batch("read", [0, 512, 513], 512), "request 2: offset_bytes: 513"),
        (lambda drive: drive.batch("read", [0, 512], [512]), "sizes_bytes has 1 values, and offsets_bytes has 2"),
        (lambda drive: drive.batch("read", [[0], [0, 512]], 512), "flat list"),
        (lambda drive: drive.batch("read", [0, 0], 512, queue=[0, -1]), "request 1: queue: -1"),
        (lambda drive: drive.batch("read", [0], 512, fua=True), "only on writes"),
        (lambda drive: drive.batch("read", np.zeros(2**20 + 1, int), 512), "limit of 1,048,576"),
        (lambda drive: SimDrive(drive.env, "null").read(0, 2**30 + 512), "to 1,073,741,824"),
        (lambda drive: SimDrive(drive.env, "null").batch("write", [0], 2**31), "to 1,073,741,824"),
        (lambda drive: SimDrive(drive.env, "null", time_unit="min"), "time_unit: 'min'"),
        (lambda drive: SimDrive(drive.env, "physical:."), "needs a model"),
        (lambda drive: SimDrive("null", drive.env), "not a simpy.Environment"),
    ],
)
def test_other_mistakes(drive, mistake, words):
    with pytest.raises(InputError, match=words):
        mistake(drive)
    assert drive.outstanding == 0


def test_a_batch_that_would_pass_the_limit_is_refused_whole(env, drive):
    drive.read(0, PAGE)
    with pytest.raises(InputError, match="over 1,048,576 requests outstanding"):
        drive.batch("read", np.zeros(2**20, int), PAGE)
    env.run()
    assert drive.result().requests == 1


def test_an_empty_batch_takes_no_time_and_a_trim_may_be_large(env):
    drive = SimDrive(env, "generic-sata", state="filled")
    assert (len(env.run(drive.batch("read", [], 512))), env.now) == (0, 0)
    env.run(drive.trim(0, 2**31) & drive.batch("trim", [2**31], 2**31))
    assert drive.result().bytes_discarded == 2**32


def test_a_result_says_what_it_leaves_out_and_what_dilutes_it(env, drive):
    drive.read(0, PAGE)
    drive.write(PAGE, PAGE)
    env.run(until=2 * READ_NS)
    early = drive.result()
    assert (early.requests, early.unfinished_requests) == (1, 1)
    assert "1 request had not finished" in early.notices[0]
    env.run(until=10 * PROGRAM_NS)
    assert "90% of the time came before the first request or after the last" in drive.result().notices[0]
    assert (early.requests, drive.result().iops) == (1, 2e9 / (10 * PROGRAM_NS))


def test_results_make_reports_and_json(tmp_path, env, drive):
    ssdtwin.write_report(drive.result(), tmp_path / "empty.html")
    env.run(drive.read(0, PAGE))
    drive.reset_statistics()
    env.run(drive.batch("read", np.arange(8) * PAGE, PAGE))
    result = drive.result()
    ssdtwin.write_report(result, tmp_path / "host.html")
    assert isinstance(result, ssdtwin.RunResult)
    assert json.loads(json.dumps(result.to_dict()))["warm_up_requests"] == 1
    assert "served 0 requests" in (tmp_path / "empty.html").read_text()
    assert "served 8 requests in 50 µs" in (tmp_path / "host.html").read_text()


def test_a_saved_drive_is_the_one_that_a_run_saves(tmp_path, env, small):
    cached = {"overrides": {"cache.size": "1MiB"}, "state": "fresh"}
    ssdtwin.run(small, rw="write", bs=PAGE, number_ios=20, iodepth=20, save_state=tmp_path / "run.state", **cached)
    with SimDrive(env, small, **cached) as drive:
        drive.batch("write", np.arange(20) * PAGE, PAGE)
        drive.write(0, PAGE, fua=True)
        with pytest.raises(InputError, match="1 unfinished request"):
            drive.close(save_state=tmp_path / "host.state")
    with SimDrive(env, small, **cached) as drive:
        env.run(drive.batch("write", np.arange(20) * PAGE, PAGE))
        with pytest.raises(InputError, match="does not exist"):
            drive.close(save_state=tmp_path / "absent" / "host.state")
        drive.close(save_state=tmp_path / "host.state")
    assert (tmp_path / "host.state").read_bytes() == (tmp_path / "run.state").read_bytes()
    restored = SimDrive(env, small, state=tmp_path / "host.state")
    assert env.run(restored.batch("read", [19 * PAGE, 20 * PAGE], PAGE)).latency_ns.tolist() == [READ_NS, 0]


def test_closing_fails_those_that_wait_and_refuses_further_use(tmp_path, env, drive):
    def waiter():
        with pytest.raises(ssdtwin.SsdtwinError, match="closed before this request finished"):
            yield drive.batch("write", [0, PAGE], PAGE)
        return env.now

    process = env.process(waiter())
    drive.read(0, PAGE)
    env.run(until=1000)
    drive.close()
    drive.close()
    env.run()
    assert process.value == 1000
    uses = [drive.flush, drive.result, drive.reset_statistics, drive.__enter__, lambda: drive.outstanding]
    uses += [lambda: drive.read(0, 512), lambda: drive.batch("read", [0], 512)]
    for use in [*uses, lambda: drive.close(save_state=tmp_path / "state")]:
        with pytest.raises(InputError, match="is closed"):
            use()


def test_an_interruption_within_a_step_closes_the_drive(monkeypatch, env, drive):
    def interrupt(record):
        raise KeyboardInterrupt

    monkeypatch.setattr("ssdtwin.simulator.simpy_hosts.coupling.completion_of", interrupt)
    drive.read(0, PAGE)
    with pytest.raises(KeyboardInterrupt):
        env.run()
    with pytest.raises(InputError, match="is closed"):
        drive.result()


def test_a_dropped_drive_finishes_its_requests_and_is_then_freed(env, small):
    drive = SimDrive(env, small)
    model, batch = drive._model, drive.batch("read", [0, 0], PAGE)
    del drive
    gc.collect()
    assert env.run(batch).latency_ns.tolist() == [READ_NS, 2 * READ_NS]
    assert model.port is None


def test_a_process_that_is_collected_with_its_drive_cannot_use_freed_memory(small):
    errors = []

    def host(drive):
        try:
            yield drive.write(0, PAGE)
        finally:
            try:
                drive.flush()
            except InputError as error:
                errors.append(str(error))

    env = simpy.Environment()
    env.process(host(SimDrive(env, small)))
    env.run(until=1e-6)
    collected = weakref.ref(env)
    del env
    gc.collect()
    assert collected() is None
    assert "is closed" in errors[0]


@pytest.mark.parametrize(("misdeed", "words"), [(lambda drive: 1 / 0, "ZeroDivisionError"), (SimDrive.close, "middle")])
def test_a_failing_victim_policy_stops_the_run_and_closes_the_drive(env, misdeed, words):
    drive = SimDrive(env, "teaching", overrides={"ftl.gc": lambda blocks: misdeed(drive)}, state="filled")
    writes = drive.batch("write", np.arange(400) * 7 % 192 * 4096, 4096)
    with pytest.raises(InputError, match=words):
        env.run()
    assert not writes.ok
    with pytest.raises(InputError, match="is closed"):
        drive.result()
