"""Public captures, against the counts that blkparse and awk give."""

import pandas as pd
import pytest

import ssdtwin
from support import command_json, shared

pytestmark = pytest.mark.slow

COUNTS = ["reads", "writes", "discards", "flushes", "bytes_read", "bytes_written", "bytes_discarded"]

IOLOG_LINE = "read/write/trim/sync line"

# Each capture, and the events that give its counts and its duration.
CAPTURES = {
    "blktrace-bin/asifazamali/*": ("D", "D"),
    "blktrace-bin/isotopp/*": ("C", "D"),
    "blktrace-bin/romeus/*": ("D", "D"),
    "blktrace-bin/takeoverjp/*": ("D", "D"),
    "blkparse-text/evelii-nvme.txt": ("D", "D"),
    "blkparse-text/excerpt-intel-p3700-splits.txt": ("D", "D"),
    "blkparse-text/msclaudz-btrfs.txt": ("D", "D"),
    "blkparse-text/msclaudz-f2fs.txt": ("D", "D"),
    "blkparse-text/oxdeadmeat-nvme0n1.txt": ("D", "D"),
    "blkparse-text/shl812-complete-only.txt": ("C", "C"),
    "disksim-ascii/mqsim-tpcc-small.trace": ("line", "line"),
    "disksim-ascii/mqsim-wsrch-small.trace": ("line", "line"),
    "disksim-ascii/disksim-valid-ascii.trace": ("line", "line"),
    "disksim-ascii/flashsim-web.short.trace": ("line", "line"),
    "ftrace/android-flutter.txt": ("block_rq_complete", "block_rq_issue"),
    "ftrace/android-list-jank.txt": ("block_rq_complete", "block_rq_issue"),
    "ftrace/excerpt-perf-tools-tpoint.txt": ("block_rq_issue", "block_rq_issue"),
    "perf-script/excerpt-discard-ioprio.txt": ("block_rq_issue", "block_rq_issue"),
    "perf-script/excerpt-perfware-complete-only.txt": ("block_rq_complete", "block_rq_complete"),
    "biosnoop/excerpt-bcc.txt": ("line (completion)", "line (completion)"),
    "biosnoop/excerpt-bcc-Q.txt": ("line (completion)", "line (completion)"),
    "fio-iolog/excerpt-v2-reopen.iolog": (IOLOG_LINE, IOLOG_LINE),
    "fio-iolog/excerpt-v2-wait.iolog": (IOLOG_LINE, IOLOG_LINE),
    "fio-iolog/v3-t0038.iolog": (IOLOG_LINE, IOLOG_LINE),
    "msr/msr-cambridge1-sample.csv": ("line", "line"),
    "msr/rsrch_1.csv": ("line", "line"),
    "spc/WebSearch-sample.spc": ("line", "line"),
    "alibaba/excerpt-io_traces.csv": ("line", "line"),
    "tencent/cloud_storage-sample.csv": ("line", "line"),
    "fiu/cheetah-clean.blkparse": ("line", "line"),
    "fiu/cheetah-with-tar-debris.txt": ("line (from line 4)", "line (from line 4)"),
}
NO_OFFSETS = "biosnoop/excerpt-bpftrace-no-sector.txt"

# Worked out by hand from the files, where the table counts other events.
DURATIONS_S = {
    # From the last of the first request's four issues.
    "ftrace/android-flutter.txt": 2.901607 - (0.970207 - 0.968442),
    "ftrace/android-list-jank.txt": 3.158423 - (0.064564 - 0.061784),
    # Between issues, which are completions less latencies.
    "biosnoop/excerpt-bcc.txt": (2.044574 - 0.00058) - (0.000004 - 0.00074),
    "biosnoop/excerpt-bcc-Q.txt": (5.333067 - 0.00065) - (0 - 0.00055),
    "fio-iolog/excerpt-v2-reopen.iolog": 0,
    "fio-iolog/excerpt-v2-wait.iolog": (89 + 192) / 1e6,
}


@pytest.mark.parametrize("name", CAPTURES)
def test_counts(name):
    answers = pd.read_csv(shared("traces/EXPECTED.tsv"), sep="\t", index_col=[0, 1]).loc[name]
    counted, timed = (answers.loc[event] for event in CAPTURES[name])
    trace = shared(f"traces/{name.removesuffix('/*')}")
    folder = name.split("/")[0]
    units = {"size_unit": "4k"} if "flashsim" in name else {}
    info = ssdtwin.trace_info(trace, **units)
    assert info.format == {"blktrace-bin": "blktrace", "blkparse-text": "blkparse"}.get(folder, folder)
    assert len(info.devices) == counted.devices
    precision_s = 5e-7 if folder == "fiu" else 1e-9
    for result in (info, ssdtwin.replay(trace, shared("devices/crosscheck.toml"), **units)):
        assert [getattr(result, key) for key in COUNTS] == counted[COUNTS].tolist()
        assert result.requests == counted[COUNTS[:4]].sum()
        assert result.duration_s == pytest.approx(DURATIONS_S.get(name, timed.duration_s), abs=precision_s)


def test_every_way_of_naming_a_per_cpu_set_reads_all_of_it():
    folder = shared("traces/blktrace-bin/isotopp")
    for names in (folder, folder / "keks", folder / "keks.blktrace.3", list(folder.iterdir())):
        assert ssdtwin.trace_info(names).requests == 1182


def test_the_main_job(tmp_path):
    trace, device = shared("traces/blktrace-bin/isotopp"), shared("devices/crosscheck.toml")
    result = command_json("replay", trace, "--device", device, "--report", tmp_path / "r.html")
    assert (result["writes"], result["discards"], result["flushes"]) == (1153, 5, 24)
    assert "1,153 writes" in (tmp_path / "r.html").read_text()


def test_every_public_trace_is_tested():
    answers = pd.read_csv(shared("traces/EXPECTED.tsv"), sep="\t")
    assert set(answers.file) == {*CAPTURES, NO_OFFSETS}


def test_a_trace_without_offsets_is_refused():
    with pytest.raises(ssdtwin.InputError, match="no direction, offset or size"):
        ssdtwin.trace_info(shared(f"traces/{NO_OFFSETS}"))


def test_debris_from_tar_is_named():
    notices = " ".join(ssdtwin.trace_info(shared("traces/fiu/cheetah-with-tar-debris.txt")).notices)
    assert "starts with a tar header" in notices
    assert "skipped 4 lines not in this format, starting at line 1" in notices
