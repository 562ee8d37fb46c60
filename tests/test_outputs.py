"""No output replaces what is not its own, misnames its format, or outlives a killed run half written."""

import errno
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import ssdtwin
from ssdtwin.common.output import atomic_output
from ssdtwin.common.scratch_folders import scratch_folder
from support import command, error_of
from sweep_support import without_workers

pytestmark = pytest.mark.slow

_AS_ON_NFS = "output._open_nameless = lambda folder: None"


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def killed_within(block, *, first="pass"):
    script = f"""
import os, pathlib
from ssdtwin.common import output, scratch_folders
{first}
with {block}
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9


@pytest.fixture(params=["nameless", "named"])
def either_file_system(request, monkeypatch):
    real_open = os.open

    def as_on_nfs(path, flags, *rest, **options):
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            raise OSError(errno.EOPNOTSUPP, "not supported")
        return real_open(path, flags, *rest, **options)

    if request.param == "named":
        monkeypatch.setattr(os, "open", as_on_nfs)


@pytest.mark.usefixtures("either_file_system")
@pytest.mark.parametrize("name", ["file", "é" * 127])
def test_an_output_appears_whole_or_not_at_all_and_keeps_its_mode(tmp_path, name):
    def write(content, fails=False):
        with atomic_output(tmp_path / name, durable=True) as stream:
            stream.write(content)
            if fails:
                raise KeyboardInterrupt

    write(b"first")
    (tmp_path / name).chmod(0o640)
    with pytest.raises(KeyboardInterrupt):
        write(b"second", fails=True)
    assert (names(tmp_path), (tmp_path / name).read_bytes()) == ([name], b"first")
    write(b"3")
    assert (names(tmp_path), (tmp_path / name).read_bytes()) == ([name], b"3")
    assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o640


def test_a_killed_writer_leaves_nothing(tmp_path):
    (path := tmp_path / "drive.state").write_text("old")
    killed_within(f"output.atomic_output({str(path)!r}) as file:\n    file.write(bytes(2**20))")
    assert (names(tmp_path), path.read_text()) == (["drive.state"], "old")


def test_without_nameless_files_the_next_run_clears_up_and_two_runs_do_not_mix(tmp_path, monkeypatch):
    path = tmp_path / "drive.state"
    killed_within(f"output.atomic_output({str(path)!r}) as file:\n    file.write(bytes(9999))", first=_AS_ON_NFS)
    assert len(names(tmp_path)) == 1
    monkeypatch.setattr("ssdtwin.common.output._open_nameless", lambda folder: None)
    with atomic_output(path) as stream:
        stream.write(b"new")
        with pytest.raises(ssdtwin.InputError, match="another run is writing"), atomic_output(path):
            pass
    assert (names(tmp_path), path.read_text()) == (["drive.state"], "new")


def test_only_the_scratch_folders_of_ended_runs_are_removed(tmp_path):
    (tmp_path / "ssdtwin-scratch-mine").mkdir()
    killed_within(f"scratch_folders.scratch_folder(pathlib.Path({str(tmp_path)!r})) as f:\n    (f / 'big').touch()")
    assert len(names(tmp_path)) == 2
    with scratch_folder(tmp_path) as first, scratch_folder(tmp_path) as second:
        assert set(names(tmp_path)) == {"ssdtwin-scratch-mine", first.name, second.name}
    assert names(tmp_path) == ["ssdtwin-scratch-mine"]


@pytest.mark.parametrize("name", ["report.html", "join.blktrace"])
def test_the_demo_replaces_no_file_but_its_own(tmp_path, name):
    (tmp_path / name).write_text("<title>My thesis</title>" * 9)
    assert f"{name}: is not the demo's" in error_of("demo", "--out", tmp_path)
    (tmp_path / name).unlink()
    (tmp_path / name).symlink_to(tmp_path / "elsewhere")
    assert "is a link" in error_of("demo", "--out", tmp_path)
    assert names(tmp_path) == [name]


def test_the_demo_can_be_run_again_but_not_over_another_report(tmp_path):
    result = ssdtwin.demo(tmp_path, scale=0.01)
    ssdtwin.write_report(result.replays[2], tmp_path / "report.html")
    assert "is not the demo's report" in error_of("demo", "--out", tmp_path)
    ssdtwin.write_report(result, tmp_path / "report.html")
    assert command("demo", "--out", tmp_path, "--scale", 0.01).returncode == 0


def test_marks_replace_only_earlier_marks(tmp_path):
    started = ssdtwin.start_lab("ftl", tmp_path / "class/ann")
    (tmp_path / "class/ann/data.csv").write_text("file,size\n")
    (tmp_path / "class/ann/essay").write_text("My essay")
    for path in (Path(started.notebook), tmp_path / "class/ann/data.csv", tmp_path / "class/ann/essay"):
        before = path.read_bytes()
        with pytest.raises(ssdtwin.InputError, match=r"is written as CSV|is not a CSV of marks"):
            ssdtwin.mark_labs(tmp_path / "class", path)
        assert path.read_bytes() == before
    for _ in range(2):
        assert ssdtwin.mark_labs(tmp_path / "class", tmp_path / "marks.csv").out_of == 8


def test_a_cell_that_is_not_filled_in_keeps_the_saved_answer(tmp_path):
    ssdtwin.start_lab("ftl", tmp_path)
    lab = ssdtwin.open_lab("ftl", tmp_path)
    lab.answer(victim=0, why_trim="Because")
    lab.predict(rewrite="slower")
    lab.answer(victim=None, why_trim="", stale_pages=3)
    lab.predict(rewrite=None)
    (marked,) = lab.check().submissions
    answers = {each.question: each.answer for each in marked.questions}
    assert (answers["victim"], answers["stale_pages"]) == (0, 3)
    assert (marked.written["why_trim"], marked.predictions["rewrite"]) == ("Because", "slower")


@without_workers
def test_a_sweep_keeps_the_users_files_in_its_folder_and_follows_no_link(tmp_path):
    def sweep():
        ssdtwin.sweep("run", {"device": "null", "number_ios": 9, "size": "1m"}, vary={"iodepth": [1]}, out=out)

    out = tmp_path / "out"
    (out / "inputs-2024").mkdir(parents=True)
    sweep()
    sweep()
    assert "inputs-2024" in names(out)
    (tmp_path / "thesis").write_text("mine")
    for path in (next((out / "points").iterdir()), out / "summary.csv"):
        path.unlink()
        path.symlink_to(tmp_path / "thesis")
        with pytest.raises(ssdtwin.InputError, match=f"{path.name}: is a link"):
            sweep()
    assert (tmp_path / "thesis").read_text() == "mine"


def test_a_load_keeps_files_that_only_look_like_tables(tmp_path):
    ssdtwin.load(tmp_path, tables={"t": {"a": [1]}})
    (tmp_path / "backup.2024.pax").touch()
    ssdtwin.load(tmp_path, tables={"t": {"a": [2]}}, replace=True)
    assert names(tmp_path) == ["backup.2024.pax", "catalog.json", "t.2.nsm"]


@pytest.mark.parametrize("name", ["x.pdf", "x.PNG", "x.json", "x.html.gz", "x.ipynb", "x.txt"])
def test_a_report_is_not_written_under_another_formats_name(tmp_path, name):
    with pytest.raises(ssdtwin.InputError, match=r"is written as HTML.*end the name in \.html"):
        ssdtwin.write_report(ssdtwin.SteppedDrive("teaching", state="fresh"), tmp_path / name)
    assert names(tmp_path) == []


@pytest.mark.parametrize("options", [{"rows": "x.xlsx"}, {"rows": "x.csv.gz"}, {"record_trace": "x.csv"}])
def test_a_query_refuses_a_misleading_name_before_it_runs(tpch, tmp_path, options):
    paths = {key: tmp_path / name for key, name in options.items()}
    with pytest.raises(ssdtwin.InputError, match="is written as"):
        ssdtwin.query("SELECT * FROM region", tpch, "null", progress=pytest.fail, **paths)
    assert names(tmp_path) == []
