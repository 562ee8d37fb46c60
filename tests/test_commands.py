"""A command is declared once: its flags, its function, its study keys and its sweep axes follow from one model."""

import inspect
import json
import pickle
import re
import subprocess
import sys
from datetime import timedelta
from fractions import Fraction

import numpy as np
import pytest

import ssdtwin
from ssdtwin import commands
from ssdtwin.common.commands import options_of
from ssdtwin.common.options import Flag
from ssdtwin.workloads.sweeps.commands import COMMANDS, JOB_FILE
from support import ROOT, command, error_of

WITH_FLAGS = [folder for folder in commands.folders() if commands.has_part(folder, "flags")]


@pytest.mark.slow
@pytest.mark.parametrize("folder", WITH_FLAGS)
def test_help_shows_every_flag_with_its_words(folder):
    kind = options_of(commands.part_of(folder, "flags").main)
    shown = "".join(command(*folder.split("_"), "--help").stdout.split())
    for name in kind.model_fields:
        if (flag := kind.mark(name, Flag)) and flag.help:
            assert "".join(flag.help.split()) in shown
            assert flag.is_argument or kind.flag(name) in shown


def test_a_function_has_the_signature_of_its_model():
    parameters = inspect.signature(ssdtwin.query).parameters
    assert [name for name, each in parameters.items() if each.kind != each.KEYWORD_ONLY] == ["sql", "db", "device"]
    assert (parameters["threads"].annotation, parameters["transfer_unit"].default) == (int | None, "4KiB")
    assert "Workers that share each scan" in ssdtwin.query.__doc__
    assert next(iter(inspect.signature(ssdtwin.Emulator).parameters)) == "device"
    assert pickle.loads(pickle.dumps(ssdtwin.query)) is ssdtwin.query
    with pytest.raises(TypeError, match="did you mean iodepth"):
        ssdtwin.run("null", iodept=1)


def test_every_parameter_of_the_release_is_still_taken_in_the_same_place():
    released = json.loads((ROOT / "tests/data/released-parameters.json").read_text())
    for name, (positional, keywords) in released.items():
        parameters = list(inspect.signature(getattr(ssdtwin, name)).parameters)
        assert parameters[: len(positional)] == positional, name
        assert set(keywords) <= set(parameters), name


def test_numbers_may_come_from_numpy():
    plain = ssdtwin.run("teaching", iodepth=2, number_ios=50, seed=3, bs=4096)
    result = ssdtwin.run("teaching", iodepth=np.int64(2), number_ios=np.int32(50), seed=np.uint8(3), bs=np.int64(4096))
    assert json.dumps(result.to_dict()) == json.dumps(plain.to_dict())


@pytest.mark.parametrize(
    ("options", "code", "option", "words"),
    [
        ({"iodepth": 0}, "bad-value", "--iodepth", "is not a whole number from 1"),
        ({"iodepth": True}, "bad-value", "--iodepth", "is not a whole number"),
        ({"runtime": timedelta(seconds=1)}, "bad-value", "--runtime", "is not a time, such as 10s"),
        ({"progress": False}, "bad-value", "progress", "is not a function"),
        ({"rw": "randred"}, "bad-value", "--rw", "did you mean randread"),
        ({"bs": ["4k", "8k"]}, "bad-value", "--bs", "give a single value"),
        ({"overrides": "geometry.channels=2"}, "bad-value", "--set", "is not a table"),
        ({"overrides": {"geometry.channels": -1}}, "bad-value", "geometry.channels", "--set geometry.channels"),
        ({"overrides": {"ftl.gc_choices": 2}}, "no-effect", "ftl.gc_choices", "has no effect"),
        ({"overrides": {"host.max_transfer": 1000}}, "bad-value", "host.max_transfer", "multiple of 512"),
        ({"perfetto_window": "..1ms"}, "no-effect", "--perfetto-window", "only with --perfetto"),
    ],
)
def test_a_refusal_carries_its_code_and_option(options, code, option, words):
    with pytest.raises(ssdtwin.InputError, match=words) as refused:
        ssdtwin.run("teaching", **options)
    for error in (refused.value, pickle.loads(pickle.dumps(refused.value))):
        assert (error.code, error.option) == (code, option)


def test_a_notice_is_text_that_carries_its_code_and_option():
    result = ssdtwin.run("barracuda-2009", state="fresh", number_ios=5)
    (notice,) = (each for each in result.notices if each.option == "--state")
    assert (pickle.loads(pickle.dumps(notice)).code, notice.code) == ("no-effect", "no-effect")
    assert str(notice) in json.loads(json.dumps(result.to_dict()))["notices"]


def test_a_sweep_groups_notices_by_code_even_from_reused_points(tmp_path):
    options = {"device": "generic-sata", "number_ios": 300}
    first, again = (ssdtwin.sweep("run", options, vary={"iodepth": [8, 64, 128]}, out=tmp_path) for _ in range(2))
    assert (again.reused, again.notices) == (3, first.notices)
    assert [each.startswith("at 2 points") for each in again.notices if each.code == "queue-full"] == [True]


def test_prepare_checks_and_changes_nothing(tpch, small, tmp_path):
    (folder := tmp_path / "work").mkdir()
    (job := tmp_path / "job.fio").write_text("[job]\nrw=write\nsize=64k\n")
    (trace := tmp_path / "trace").write_text("0 0 0 8 1\n")
    saves = {"requests": folder / "requests.csv", "save_state": folder / "drive"}
    engine = {"db": tpch, "record_trace": folder / "trace", "spill_dir": folder}
    sql = "SELECT count(*) FROM orders WHERE o_custkey < 5"
    before = sorted(tpch.iterdir())
    prepared = [
        COMMANDS["run"].prepare({"device": small, "number_ios": 5} | saves),
        JOB_FILE.prepare({"device": small, "job_file": job} | saves),
        COMMANDS["replay"].prepare({"device": small, "trace": trace} | saves),
        COMMANDS["query"].prepare({"device": "null", "sql": sql, "scan": "index", "rows": folder / "r.csv"} | engine),
        COMMANDS["partition"].prepare(
            {"device": "null", "table": "orders", "key": "o_custkey", "memory": "1m"} | engine
        ),
    ]
    assert (list(folder.iterdir()), sorted(tpch.iterdir())) == ([], before)
    assert all(each.run().requests for each in prepared)
    assert sorted(path.name for path in folder.iterdir()) == ["drive", "r.csv", "requests.csv", "trace"]
    with pytest.raises(ssdtwin.InputError, match="--memory"):
        COMMANDS["query"].prepare({"device": "null", "db": tpch, "sql": sql, "memory": "1k"})


def test_any_option_with_choices_can_be_varied_over_all_of_them(tpch, tmp_path):
    options = {
        "sql": "SELECT count(*) FROM nation, region WHERE n_regionkey = r_regionkey",
        "db": tpch,
        "device": "null",
    }
    result = ssdtwin.sweep("query", options, vary={"join_order": "all"}, out=tmp_path, workers=1)
    assert result.vary == {"join_order": ["estimated", "written"]}


def test_a_study_file_is_checked_by_the_same_models(tmp_path):
    (study := tmp_path / "study.toml").write_text('command = "run"\nrepeets = 2\n')
    assert "did you mean repeats" in error_of("sweep", study, "--out", tmp_path / "out")
    study.write_text('command = "run"\nrepeats = 2\noptions = { device = "null", iodepth = 0 }\n')
    assert "--iodepth: 0 is not a whole number" in error_of("sweep", study, "--out", tmp_path / "out")


def test_the_manuals_new_command_is_one_folder(tmp_path):
    blocks = re.findall(
        r"<!-- not run: (\S+) of a new command.*\n```python\n([^`]*)", (ROOT / "docs/architecture.md").read_text()
    )
    (tmp_path / "capacity").mkdir()
    for name, text in blocks:
        (tmp_path / "capacity" / name).write_text(text)
    program = (
        f"import ssdtwin.commands; ssdtwin.commands.__path__.append({str(tmp_path)!r}); "
        "from ssdtwin.__main__ import main; main()"
    )

    def output(*words):
        return subprocess.run(
            [sys.executable, "-c", program, *words], capture_output=True, text=True, check=True
        ).stdout

    assert "capacity " in output("--help")
    assert "generic-sata holds 447.2 GiB" in output("capacity", "--device", "generic-sata")
    assert json.loads(output("capacity", "--device", "generic-sata", "--json")) == {
        "device": "generic-sata",
        "capacity_bytes": 480_135_610_368,
    }


def test_a_sweep_keeps_the_notices_of_each_drive(tmp_path):
    drives = ["samsung-980-pro-1tb", "samsung-980-pro-2tb"]
    options = {"number_ios": 200, "rw": "randrw", "state": "filled"}
    result = ssdtwin.sweep("run", options, vary={"device": drives}, out=tmp_path, workers=1)
    for drive in drives:
        alone = [each for each in ssdtwin.run(drive, **options).notices if each.code == "load-not-measured"]
        assert [any(each in told for told in result.notices) for each in alone] == [True]


def test_none_asks_for_the_default():
    given = ssdtwin.run("teaching", number_ios=20, bs=None, rw=None, seed=None, overrides=[], rwmixread=Fraction(100))
    assert given.to_dict() == ssdtwin.run("teaching", number_ios=20).to_dict()


def test_an_empty_name_is_no_job_file():
    assert "cannot read it" in error_of("run", "", "--device", "teaching")
