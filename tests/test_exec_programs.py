"""Real programs under `exec`, as a user who is not root. The recipes are the manual's."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from exec_support import as_a_user, fuse  # noqa: F401
from support import ROOT, tool, unavailable

pytestmark = [pytest.mark.slow, pytest.mark.uninstrumented]


def recipe(heading):
    return re.search(rf"# {heading}\n.*?```sh\n(.*?)```", (ROOT / "docs/exec.md").read_text(), re.DOTALL)[1]


def count_of(noun, output):
    return int(re.search(rf"Requests .*?([\d,]+) {noun}", output)[1].replace(",", ""))


def test_fio_verifies_its_writes():
    tool("fio")
    with as_a_user() as (_, run):
        output = run(recipe("fio"))
    assert "err= 0" in output
    assert count_of("reads", output) == 8192 <= count_of("writes", output)


@pytest.mark.parametrize(
    "options",
    ["--ioengine=io_uring --direct=1 --iodepth=16", "--ioengine=mmap", "--ioengine=psync --numjobs=3 --fsync=50"],
)
def test_other_kinds_of_io_are_verified_and_the_files_verify_afterwards(options):
    job = f"{tool('fio')} --name=j --directory=d --size=8m --rw=randwrite --bsrange=4k-64k --verify=sha1 {options}"
    with as_a_user() as (home, run):
        run(f"ssdtwin exec --device generic-sata --dir d --json -- {job} > result.json")
        run(f"{job} --verify_only")
        result = json.loads((home / "result.json").read_text())
    assert min(result["bytes_read"], result["bytes_written"]) >= 8 * 2**20


@pytest.mark.parametrize(("heading", "database", "flushes"), [("Run a program", "data", 4), ("SQLite", "wal", 2)])
def test_sqlite_with_its_journal_and_with_wal(heading, database, flushes):
    tool("sqlite3")
    with as_a_user() as (_, run):
        output = run(recipe(heading))
        assert run(f"sqlite3 {database}/notes.db 'PRAGMA integrity_check' 'SELECT count(*) FROM notes'") == "ok\n300\n"
    assert count_of("flushes", output) == pytest.approx(300 * flushes, rel=0.2)


def test_every_direct_read_of_rocksdb_reaches_the_drive():
    tool("db_bench")
    with as_a_user() as (_, run):
        output = run(recipe("RocksDB").replace("--use_direct_reads", "--use_direct_reads --cache_size=0"))
        bench = "db_bench --db=new --num=20000 --write_buffer_size=500000 --benchmarks"
        run(f"ssdtwin exec --device generic-sata --dir new -- {bench}=fillseq,compact")
        assert "(20000 of 20000 found)" in run(f"{bench}=readrandom --use_existing_db")
    assert "(5000 of 5000 found)" in output
    assert 5000 <= count_of("reads", output) < 5100


def test_postgresql():
    if not list(Path("/usr/lib/postgresql").glob("*/bin/pgbench")):
        unavailable("PostgreSQL is not installed")
    with as_a_user() as (_, run):
        output = run(recipe("PostgreSQL"))
    assert "number of transactions actually processed: 400/400" in output
    assert count_of("flushes", output) > 100


def test_the_traffic_is_that_of_ext4():
    import programs

    if os.geteuid():
        unavailable("loop devices need root")
    for name in ("sqlite3", "db_bench", "nbdfuse", "mkfs.ext4"):
        tool(name)
    chosen = ["SQLite with its journal", "SQLite with WAL", "db_bench with syncs", "db_bench readrandom, direct"]
    with as_a_user() as (scratch, _):
        ratios = list(programs.traffic(scratch, {name: programs.PROGRAMS[name] for name in chosen}))
    assert {each.unit for each in ratios} == {"bytes read", "bytes written", "flushes"}
    assert [each for each in ratios if not 0.8 < each.ours / each.theirs < 1.2] == []


def test_a_report_has_the_plots_of_a_run():
    with as_a_user() as (home, run):
        run("ssdtwin exec --device mtron --dir d --report r.html -- dd if=/dev/zero of='d/<b>' count=9 conv=fsync")
        page = (home / "r.html").read_text()
    assert "How late the replies left" in page
    assert "d/<b>" not in page
    assert subprocess.run(["grep", "-q", str(home), "/proc/self/mountinfo"]).returncode == 1
