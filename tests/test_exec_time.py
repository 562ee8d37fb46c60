"""The time that a program sees, its trace, and sweeps of it. Slow drives keep a busy machine from mattering."""

import pandas as pd
import pytest

import nbd_client as nbd
import ssdtwin
from exec_support import fuse, python_words, run_python  # noqa: F401
from nbd_client import Client, quick_starts  # noqa: F401
from support import PAGE, command, error_of, record, replayed

READS = """f, aligned = os.open('f', os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 8192)
for page in range({count}):
    os.preadv(f, [aligned], page % 100 * 8192)
    {between}"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/f").write_bytes(b"x" * 100 * PAGE)
    return tmp_path / "data"


@pytest.mark.slow
def test_a_program_waits_for_the_drive_and_its_trace_predicts_another(tmp_path, small, folder):
    text, trace = READS.format(count=20, between="time.sleep(0.01)"), tmp_path / "trace"
    result = run_python(small, folder, text, overrides={"timing.read": "40ms"}, record_trace=trace)
    assert result.latency_us_by_op["read"].p50 == pytest.approx(40_000, rel=0.01)
    assert 0.8 <= result.waiting_s < 0.85
    assert result.command_s > 1
    on_null, on_slower = (
        ssdtwin.replay(trace, device, think=True, overrides=changes).elapsed_s
        for device, changes in (("null", None), (small, {"timing.read": "100ms"}))
    )
    assert on_null > 0.19
    assert on_null == pytest.approx(result.elapsed_s - result.waiting_s, abs=0.06)
    assert on_slower - on_null == pytest.approx(2, abs=0.21)


@pytest.mark.slow
def test_a_rate_that_fuse_set_is_not_given_as_the_drives(tmp_path, folder):
    result = run_python("null", folder, READS.format(count=30_000, between=""), record_trace=tmp_path / "trace")
    assert (result.limit, result.bottleneck.name) == ("transport", "transport")
    assert "FUSE was the limit" in " ".join(result.notices)
    assert result.elapsed_s == pytest.approx(result.command_s - result.transport_s, abs=0.1)
    assert ssdtwin.replay(tmp_path / "trace", "null", think=True).elapsed_s < 0.9 * result.command_s


def test_a_program_that_hardly_waits_is_its_own_limit(small, folder):
    assert run_python(small, folder, READS.format(count=1, between="time.sleep(1)")).limit == "program"


def test_a_served_trace_keeps_lateness_out_of_the_think_times(tmp_path):
    """Replies cannot leave 50 ms before their requests came, so each is that late."""
    trace = tmp_path / "trace"
    with ssdtwin.Emulator("null", round_trip="50ms", record_trace=trace) as emulator, Client(emulator.uri) as client:
        for page in range(50):
            client.write(page * PAGE, bytes(PAGE))
            assert client.error_of(nbd.FLUSH) == 0
    frame = ssdtwin.read_trace(trace)
    assert (frame.time_ns + frame.latency_ns).tolist()[:-1] == frame.time_ns.tolist()[1:]
    assert ssdtwin.replay(trace, "null", think=True).elapsed_s == 0


@pytest.mark.parametrize("marked", ["D", "C"])
@pytest.mark.parametrize("to", [None, "csv", "blktrace"])
def test_nothing_waits_for_a_request_in_the_background(tmp_path, saved, small, marked, to):
    """A write in the background, from 1 to 9 ms, and then a read at 10 ms."""
    ahead = {action: 2**11 * (action == marked) for action in "DC"}
    events = [(0, "D", "read", 0, 0), (10**5, "C", "read", 0, 0)]
    events += [(10**6, "D", "write", PAGE, ahead["D"]), (9 * 10**6, "C", "write", PAGE, ahead["C"])]
    events += [(10**7, "D", "read", 0, 0), (10**7 + 10**5, "C", "read", 0, 0)]
    trace = saved(
        [record(time_ns, action, op, offset, PAGE, extra=extra) for time_ns, action, op, offset, extra in events]
    )
    if to:
        ssdtwin.convert_trace(trace, to, trace := tmp_path / f"converted.{to}")
    _, lines = replayed(tmp_path, trace, think=True)
    assert lines.arrival_ns.tolist() == [0, 900_000, 9_900_000]
    _, lines = replayed(tmp_path, trace, small, iodepth=1)
    assert lines.arrival_ns.tolist() == [0, 50_000, 550_000]


@pytest.mark.slow
def test_a_sweep_starts_every_point_from_the_same_files(tmp_path, small, folder):
    text = f"assert not sys.stdin.read()\nos.mkdir('data/once')\nos.chdir('data')\n{READS.format(count=10, between='')}"
    words = ["--vary", "timing.read=10ms,100ms", "--out", "out", "--", "exec", "--device", small, "--dir", "data", "--"]
    done = command("sweep", *words, *python_words(text), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    frame = pd.read_csv(tmp_path / "out/results.csv")
    assert frame.waiting_s.tolist() == pytest.approx([0.1, 1], rel=0.11)
    assert [path.name for path in folder.iterdir()] == ["f"]
    assert "exec runs any program" in error_of("sweep", tmp_path / "out/repeat.toml", "--out", tmp_path / "again")


@pytest.mark.slow
def test_a_study_runs_a_program_only_with_consent_and_in_its_own_folder(tmp_path):
    study = tmp_path / "study.toml"
    options = '[options]\ndevice = "null"\ndir = "data"\n'
    study.write_text(f'command = "exec"\n{options}[vary]\ncommand = [["touch", "ran"], ["false"]]\n')
    with pytest.raises(ssdtwin.InputError, match="add --allow-code"):
        ssdtwin.sweep(study=study, out=tmp_path / "out")
    assert not (tmp_path / "ran").exists()
    for _ in range(2):
        result = ssdtwin.sweep(study=study, out=tmp_path / "out", allow_code=True)
        (tmp_path / "ran").unlink()
    assert result.frame.error.tolist()[1] == "the command ended with status 1"
