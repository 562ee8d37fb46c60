"""The readers on inputs made here: each rule of counting, and each way in which a file can be wrong."""

import subprocess

import pytest
from hypothesis import given, settings, strategies as st

import ssdtwin
from support import error_of, record, replayed, tool, with_extra

BLKPARSE = """\
  8,0    0        1     0.000000000   100  Q   R 1000 + 8 [a b]
  8,0    0        2     0.000001000   100  D   R 1000 + 8 [a b]
  8,0    0        0     0.000001500     0  m   N cfq100S / dispatch_insert
  8,0    0        3     0.000002000   100  D FWFS 2000 + 16 [a b]
  8,0    0        4     0.000003000   100  D  FN [a b]
  8,0    0        5     0.000004000   100  D   R 36 (12 01 00 00 24 00 ..) [a b]
  8,0    0        6     0.000005000   100  D  DS 4096 + 2048 [a b]
"""
ASCII = "1000 0 8 8 1\n3000 0 16 16 0\n"


def mix(info):
    return info.reads, info.writes, info.discards, info.flushes, info.bytes_read, info.bytes_written


@pytest.mark.parametrize("version", [7, 8])
@pytest.mark.parametrize("order", "<>")
def test_binary_versions_and_byte_orders(saved, version, order):
    events = [
        (5, "Q", "note", 0, 0, b"a clock note"),
        (10, "D", "read", 512, 4096, b""),
        (20, "D", "write", 2**42, 1024, b"12345678"),
        (30, "D", "flush", 0, 0, b""),
        (35, "D", "passthrough", 0, 36, b"\x12"),
        (40, "D", "discard", 0, 2**31, b""),
    ]
    info = ssdtwin.trace_info(
        saved(record(*event[:5], payload=event[5], version=version, order=order) for event in events)
    )
    assert (info.format, mix(info), info.duration_s) == ("blktrace", (1, 1, 1, 1, 4096, 1024), 30e-9)
    assert (info.devices[0].name, info.devices[0].end_bytes) == ("8,0", 2**42 + 1024)


def test_a_write_that_carries_a_flush_is_one_write(saved):
    assert mix(ssdtwin.trace_info(saved([record(0, "D", "write", 0, 4096, extra=4)]))) == (0, 1, 0, 0, 0, 4096)


@pytest.mark.parametrize(
    ("actions", "times_ns"),
    [
        ("DDC", [1]),
        ("DDCC", [0, 1]),
        ("DDD", [0, 1, 2]),
        ("DCDC", [0, 2]),
        ("DDCDC", [1, 3]),
        ("DDCDCC", [0, 1, 3]),
        ("DRD", [2]),
        ("DCD", [0, 2]),
        ("QQDC", [2]),
    ],
)
def test_an_issue_counts_once_for_each_completion(saved, tmp_path, actions, times_ns):
    events = [record(time_ns, action, "read", 4096, 4096) for time_ns, action in enumerate(actions)]
    _, lines = replayed(tmp_path, saved([record(0, "D", "write", 0, 512), *events]))
    assert lines.arrival_ns[1:].tolist() == times_ns


@pytest.mark.parametrize(
    ("actions", "event", "count"), [("CQQC", "queue", 2), ("CCC", "complete", 3), ("QQCD", "issue", 1)]
)
def test_without_issues_it_falls_back_and_says_so(saved, actions, event, count):
    info = ssdtwin.trace_info(saved(record(time_ns, action, "read", 0, 512) for time_ns, action in enumerate(actions)))
    assert (info.event, info.requests, bool(info.notices)) == (event, count, event != "issue")


def test_a_twin_from_long_before_only_lost_its_completion(saved):
    events = [(0, "D"), (10**9, "D"), (10**9 + 1, "C")]
    assert ssdtwin.trace_info(saved(record(*event, "read", 0, 512) for event in events)).requests == 2


def test_a_device_without_issues_is_named(saved):
    info = ssdtwin.trace_info(saved([record(0, "Q", "read", 0, 512, device=253 << 20), record(1, "D", "read", 0, 512)]))
    assert "left out 1 device with no issue events (253,0)" in info.notices[0]


def test_an_incomplete_capture_says_so(saved):
    gapped = [record(number, "D", "read", 0, 512, sequence=number) for number in (7, 8, 12, 13)]
    assert "lost 3 events" in ssdtwin.trace_info(saved(gapped)).notices[0]
    skipped = BLKPARSE + "Skips: 2 forward (1,024 -   3.1%)\n"
    assert "lost 1,024 events" in ssdtwin.trace_info(saved(skipped)).notices[-1]
    halves = [record(turn, "DDC"[turn % 3], "read", turn * 512, 512) for turn in range(300)]
    assert "200 issues had no completion and 100 completions no issue" in ssdtwin.trace_info(saved(halves)).notices[0]


def test_per_cpu_files_merge_by_time(saved, tmp_path):
    for cpu in range(3):
        saved([record(10 * turn + cpu, "D", "read", 0, 512) for turn in range(70_000)], f"sda.blktrace.{cpu}")
    saved("", "sda.blktrace.3")
    result, lines = replayed(tmp_path, tmp_path / "sda")
    assert lines.arrival_ns.tolist() == [10 * turn + cpu for turn in range(70_000) for cpu in range(3)]
    assert not result.notices
    (tmp_path / "sda.blktrace.1").unlink()
    assert "lacks the files of some CPUs" in ssdtwin.trace_info(tmp_path).notices[0]


def test_a_file_whose_suffix_is_not_its_cpu(saved):
    assert ssdtwin.trace_info(saved([record(0, "D", "read", 0, 512, cpu=1)], "sda.blktrace.0")).requests == 1


def test_lines_without_a_size_or_a_process(saved):
    tails = ["P N [x]", "U N [(null)] 1", "D FN", "D W 8 + 8", "D R 16 + 8 []", "C WS 0 [0]", "D R 24 + 8 [(null)]"]
    text = "".join(f"8,0 0 {number} 0.00{number} 7 {tail}\n" for number, tail in enumerate(tails))
    assert mix(ssdtwin.trace_info(saved(text))) == (2, 1, 0, 1, 8192, 4096)


def test_text_agrees_with_the_binary_that_blkparse_printed_it_from(saved, tmp_path):
    ops = ["read", "write", "discard", "flush"]
    events = [(turn * 1000, "D", ops[turn % 4], turn * 4096, 512 * turn * (turn % 4 != 3)) for turn in range(1, 200)]
    binary = saved([record(*event) for event in events], "sda.blktrace.0")
    text = subprocess.run([tool("blkparse"), "-i", "sda"], cwd=tmp_path, capture_output=True, text=True, check=True)
    from_text, from_binary = (replayed(tmp_path, path)[1] for path in (saved(text.stdout), binary))
    assert len(from_text) == 199
    assert from_text.query("op != 'flush'").equals(from_binary.query("op != 'flush'"))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "# a comment\n\n" + text + "\n\n",
        lambda text: "A title\n" + text,
        lambda text: text.rstrip(),
        lambda text: text.replace(" ", "\t"),
    ],
)
def test_text_as_it_really_comes(saved, change):
    assert mix(ssdtwin.trace_info(saved(change(BLKPARSE)))) == (1, 1, 1, 1, 4096, 8192)
    assert mix(ssdtwin.trace_info(saved(change(ASCII)))) == (1, 1, 0, 0, 4096, 8192)


def test_nothing_is_dropped_silently(saved):
    notices = ssdtwin.trace_info(saved(BLKPARSE + "garbled\n")).notices
    assert "1 event with no data" in notices[0]
    assert "skipped 1 line not in this format, starting at line 8" in notices[1]


@pytest.mark.parametrize(
    ("text", "unit", "duration_s"),
    [
        (ASCII, None, 2e-6),
        (ASCII, "us", 2e-3),
        ("1 0 0 8 1\n2.5 0 0 8 1\n", None, 1.5e-3),
        ("1 0 0 8 1\n2.5 0 0 8 1\n", "s", 1.5),
        ("1e-05 0 0 8 1\n2.5E+1 0 0 8 1\n", "s", 24.99999),
        ("0 0 0 8 1\n1e+06 0 0 8 1\n", None, 1e-3),
    ],
)
def test_the_unit_of_time_is_stated_or_given(saved, text, unit, duration_s):
    info = ssdtwin.trace_info(saved(text), time_unit=unit)
    assert info.duration_s == duration_s
    assert any("--time-unit" in notice for notice in info.notices) == (unit is None)


def test_times_that_step_back_are_sorted(saved, tmp_path):
    _, lines = replayed(tmp_path, saved("".join(f"{time} 0 {time} 1 1\n" for time in (50, 70, 20, 60, 90, 30))))
    assert lines.arrival_ns.tolist() == [0, 10, 30, 40, 50, 70]
    assert (lines.offset_bytes // 512).tolist() == [20, 30, 50, 60, 70, 90]


def test_a_step_back_beyond_the_window_is_counted(saved):
    info = ssdtwin.trace_info(saved("".join(f"{time} 0 0 1 1\n" for time in [*range(10, 70_000), 5])))
    assert info.requests == 69_991
    assert "1 request came over 65,536 events out of order" in info.notices[-1]


def test_every_cut_of_a_binary_record_is_an_error(saved):
    whole = record(1, "D", "read", 0, 512) + record(2, "D", "read", 0, 512, payload=b"12345678")
    for size in range(49, len(whole)):
        with pytest.raises(ssdtwin.InputError, match=f"byte 48: the trace is truncated {size - 48} bytes into"):
            ssdtwin.trace_info(saved([whole[:size]]))


@pytest.mark.parametrize("text", [BLKPARSE, ASCII])
def test_every_cut_of_a_line_is_an_error(saved, text):
    last_line = text.splitlines()[-1]
    for cut in range(2, len(last_line.strip()) + 1):
        with pytest.raises(ssdtwin.InputError, match=f"line {len(text.splitlines())}: the trace is truncated"):
            ssdtwin.trace_info(saved(text[:-cut]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the trace is empty"),
        ("hello\n", "known format"),
        ([record(1, "Q", "note")], "holds no reads"),
        ([record(1, "D", "read", 0, 512), b"x" * 48], "byte 48: no blktrace record starts here"),
        ([record(1, "D", "read", 0, 2**31)], "limit of 1 GiB"),
        (ASCII + "4000 0 -8 8 1\n", "line 3: expected the five numbers"),
        (ASCII + "4000 0 8 8 1 7\n", "line 3"),
        (ASCII + "four 0 8 8 1\n", "line 3: the time is not"),
        (ASCII + f"4000 0 {2**64 + 8} 8 1\n", "limit of 64 PiB"),
        (ASCII + f"{2**63} 0 8 8 1\n", "limit of 73 years"),
        (ASCII + "1" * 200_000, "limit of 128 KiB"),
        (ASCII * 10_000 + "5000.5 0 8 8 1\n", "has a fraction"),
        (BLKPARSE.replace("+ 16", "+ x"), "line 4: expected a count"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_files_get_the_place_and_the_cause(saved, content, message):
    path = saved(content)
    with pytest.raises(ssdtwin.InputError) as caught:
        ssdtwin.trace_info(path)
    assert str(path) in str(caught.value)
    assert message in str(caught.value)


def test_the_program_refuses_a_truncated_trace_and_leaves_no_output(saved, tmp_path):
    trace = saved([record(1, "D", "read", 0, 512) * 3 + b"\x07t"])
    outputs = ["--requests", tmp_path / "r.csv", "--report", tmp_path / "r.html"]
    assert "truncate -s 144" in error_of("replay", trace, "--device", "null", *outputs)
    assert list(tmp_path.iterdir()) == [trace]


def test_several_traces_and_needless_units_are_refused(saved):
    with pytest.raises(ssdtwin.InputError, match="expected one trace but found 2"):
        ssdtwin.trace_info([saved(ASCII, "a"), saved(ASCII, "b")])
    with pytest.raises(ssdtwin.InputError, match="fixes its units"):
        ssdtwin.trace_info(saved(BLKPARSE), time_unit="ms")


@pytest.mark.parametrize("examples", with_extra([200], [400]))
def test_damaged_files_give_a_result_or_an_input_error(tmp_path, small, examples):
    @settings(max_examples=examples)
    @given(
        clean=st.sampled_from([BLKPARSE.encode(), ASCII.encode() * 4, record(1, "D", "write", 512, 512) * 6]),
        damage=st.lists(st.tuples(st.integers(0, 500), st.integers(0, 4), st.binary(max_size=4)), max_size=4),
    )
    def check(clean, damage):
        content = bytearray(clean)
        for place, removed, added in damage:
            content[place % len(content) : place % len(content) + removed] = added
        (tmp_path / "damaged").write_bytes(content)
        try:
            result = ssdtwin.replay(tmp_path / "damaged", small)
        except ssdtwin.InputError:
            assert content != clean
        else:
            assert 1 <= result.requests <= 8

    check()
