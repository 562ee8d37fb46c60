"""A file alone runs no code and destroys no data, by any route. A person can allow either."""

import os
import re
import tomllib
from pathlib import Path

import pytest

import ssdtwin
from ssdtwin.common import consent
from ssdtwin.common.options import Output
from ssdtwin.common.settings import Section, validate
from ssdtwin.workloads.sweeps.commands import COMMANDS, JOB_FILE
from support import command, error_of
from sweep_support import without_workers

RUN = 'command = "run"\n[options]\ndevice = "teaching"\nstate = "filled"\nnumber_ios = 10\n'
REPLAY = 'command = "replay"\n[options]\ntrace = "trace.csv"\n'
DEPTHS = "[vary]\niodepth = [1, 2]\n"
ARRAY = 'format = 1\nkind = "raid0"\nchunk_size = "4k"\n'
DATA = b"precious" * 2**17


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mark = f"open({str(tmp_path / 'MARK')!r}, 'w').close()\n"
    Path("pol.py").write_text(f"{mark}def f(blocks):\n    return blocks.valid.argmin()\n")
    Path("trace.csv").write_text("time_ns,op,offset_bytes,size_bytes\n0,write,0,4096\n1000,write,8192,4096\n")
    Path("inner.toml").write_text(f'{ARRAY}members = ["teaching"]\n')
    for name in ("victim.bin", "other.bin"):
        Path(name).write_bytes(DATA)


def written(text, name="file.toml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refusal(function, *arguments, **options):
    """Nothing may have been run, written or created."""
    before = snapshot()
    with pytest.raises(ssdtwin.InputError) as caught:
        function(*arguments, **options)
    assert snapshot() == before
    return str(caught.value)


@pytest.mark.parametrize(
    "keys",
    [
        'members = ["teaching"]\nmember.ftl.gc = "pol.py:f"',
        'members = ["teaching"]\nmember."ftl.gc" = "pol.py:f"',
        'members = ["teaching"]\nmember = { ftl = { gc = "pol\\u002epy:f" } }',
        'members = ["teaching"]\nmember.ftl.gc = ["pol.py:f"]',
        'members = ["inner.toml"]\nmember.member.ftl.gc = "pol.py:f"',
        'members = ["inner.toml"]\n[member]\n"member.ftl" = { gc = "pol.py:f" }',
    ],
)
def test_an_array_runs_no_code_alone_or_within_another_or_in_a_study(keys):
    array = written(ARRAY + keys)
    outer = written(f'{ARRAY}members = ["{array}"]', "outer.toml")
    study = written(RUN.replace("teaching", outer) + DEPTHS, "study.toml")
    assert "a file alone runs no code" in refusal(ssdtwin.load_profile, array)
    assert "--set member." in refusal(ssdtwin.load_profile, outer)
    assert "runs no code" in refusal(ssdtwin.sweep, study=study, out="new/out", allow_code=True)


@pytest.mark.parametrize("key", ["member.ftl.gc", "member.member.ftl.gc"])
def test_a_policy_that_a_person_gives_reaches_the_members(key):
    array = "inner.toml" if key == "member.ftl.gc" else written(f'{ARRAY}members = ["inner.toml"]')
    assert command("devices", array, "--set", f"{key}=pol.py:f", "--json").returncode == 0
    assert Path("MARK").exists()
    assert list(ssdtwin.load_profile(array, {key: "pol.py:f"}).walk())[-1].policy.name == "f"


@without_workers
@pytest.mark.parametrize(
    "study",
    [
        f'{RUN}[set]\nftl.gc = "pol.py:f"\n{DEPTHS}',
        f'{RUN}[set]\n"ftl.gc" = "pol.py:f"\n{DEPTHS}',
        f'{RUN}overrides = {{ ftl = {{ gc = "pol.py:f" }} }}\n{DEPTHS}',
        f'{RUN}"--overrides"."ftl.gc" = "pol.py:f"\n[set]\nftl.hot_cold = false\n{DEPTHS}',
        f'{RUN}[vary]\nftl.gc = ["greedy", "pol.py:f"]',
        f'{RUN}[vary]\nftl.gc = "greedy,pol.py:f"',
        f"{RUN}[vary]\nftl.gc = 'greedy,\"pol\\u002epy\\u003af\"'",
        f'{RUN}[vary]\n"set.ftl.gc" = ["pol.py:f"]',
        f'{RUN}[vary.set.ftl]\ngc = ["pol.py:f"]',
        f'{RUN.replace("teaching", "inner.toml")}[set]\nmember.ftl.gc = "pol.py:f"\n{DEPTHS}',
        f'{RUN.replace("teaching", "inner.toml")}[vary]\nmember.ftl.gc = ["fifo", "pol.py:f"]',
    ],
)
def test_a_study_runs_its_policy_only_if_that_is_allowed(study, tmp_path):
    study = tmp_path / written(study)
    assert "--allow-code" in refusal(ssdtwin.sweep, study=study, out="new/out")
    assert "--allow-code" in refusal(ssdtwin.sweep, study=study, out="out", destroy_data=True)
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    assert ssdtwin.sweep(study=study, out="out", allow_code=True).failed == 0
    assert (tmp_path / "MARK").exists()


@without_workers
def test_a_typed_policy_needs_no_flag_but_its_repeat_does():
    study = written(f'{RUN}[vary]\nftl.gc = "greedy,cost-benefit"')
    assert ssdtwin.sweep(study=study, out="plain").failed == 0
    assert ssdtwin.sweep(study=study, vary={"ftl.gc": "fifo,pol.py:f"}, out="out").failed == 0
    Path("MARK").unlink()
    assert "--allow-code" in error_of("sweep", "out/repeat.toml", "--out", "again")
    assert not Path("MARK").exists()
    assert command("sweep", "out/repeat.toml", "--out", "again", "--allow-code", "--workers", 1).returncode == 0
    assert Path("MARK").exists()


@without_workers
@pytest.mark.parametrize(
    ("study", "targets"),
    [
        (f'{REPLAY}device = "physical:victim.bin"\ndestroy_data = true\n{DEPTHS}', ["victim.bin"]),
        (f'{REPLAY}device = "physical:link"\n"--destroy-data" = true\n{DEPTHS}', ["victim.bin"]),
        (f'{REPLAY}device = "physical:victim.bin"\n{DEPTHS}destroy-data = "true"', ["victim.bin"]),
        (f'{REPLAY}device = "physical:victim.bin"\n{DEPTHS}destroy_data = [true]', ["victim.bin"]),
        (f'{REPLAY}device = "physical:victim.bin"\n{DEPTHS}', ["victim.bin"]),
        (
            f'{REPLAY}destroy_data = true\n[vary]\ndevice = "physical:victim.bin,physical:other.bin"',
            ["victim.bin", "other.bin"],
        ),
        (f'{REPLAY}[vary]\ndevice = ["physical:victim.bin", "physical:other.bin"]', ["victim.bin", "other.bin"]),
    ],
)
def test_a_study_destroys_data_only_if_the_person_says_so(study, targets):
    Path("link").symlink_to("victim.bin")
    message = refusal(ssdtwin.sweep, study=written(study), out="new/out", allow_code=True)
    assert [word for word in ("--destroy-data", *targets) if word not in message] == []
    assert ssdtwin.sweep(study="file.toml", out="out", destroy_data=True).failed == 0
    assert [name for name in ("victim.bin", "other.bin") if Path(name).read_bytes() != DATA] == targets
    assert "--destroy-data" in refusal(ssdtwin.sweep, study="out/repeat.toml", out="again")


@without_workers
@pytest.mark.parametrize("lines", ['device = "physical:."', 'device = "physical:victim.bin"\nread_only = true'])
def test_a_study_that_loses_nothing_needs_no_flag(lines):
    Path("trace.csv").write_text(Path("trace.csv").read_text() + "2000,read,0,4096\n")
    assert ssdtwin.sweep(study=written(f"{REPLAY}{lines}\n{DEPTHS}"), out="out").failed == 0
    assert Path("victim.bin").read_bytes() == DATA


def test_the_flag_is_not_passed_on_and_opens_a_repeat_again():
    load = ("replay", "trace.csv", "--device", "physical:victim.bin", "--destroy-data")
    assert command("sweep", "--vary", "iodepth=1", "--out", "out", "--", *load).returncode == 0
    assert "destroy_data" not in tomllib.loads(Path("out/repeat.toml").read_text())["options"]
    Path("victim.bin").write_bytes(DATA)
    assert "victim.bin" in error_of("sweep", "out/repeat.toml", "--out", "again")
    assert Path("victim.bin").read_bytes() == DATA
    assert command("sweep", "out/repeat.toml", "--out", "again", "--destroy-data").returncode == 0
    assert Path("victim.bin").read_bytes() != DATA


@pytest.mark.parametrize(
    "lines",
    [
        *(f'{key} = "victim.bin"\n{RUN}' for key in ("out", "report", "scheduler", "keep")),
        *(f"{key} = true\n{RUN}" for key in ("allow_code", "destroy_data")),
        *(f'{RUN}{key} = "victim.bin"\n' for key in ("requests", "save_state", "perfetto", "report", "out", "keep")),
        *(f'command = "query"\n[options]\n{key} = "victim.bin"\n' for key in ("rows", "record_trace")),
        f"{RUN}allow_code = true\n",
    ],
)
def test_a_study_names_no_output_and_no_cluster_and_allows_nothing(lines):
    message = refusal(ssdtwin.sweep, study=written(lines + DEPTHS), out="out")
    assert re.search("unknown key|not an option|every point would write|a file cannot allow", message)


def test_every_path_that_a_study_may_name_is_only_read():
    """A new option that names a file must be listed here, or among the outputs that a study is refused."""
    paths = {
        name
        for each in (*COMMANDS.values(), JOB_FILE)
        for name, model in each.models.items()
        if "PathLike" in str(model.model_fields[name].annotation) and not model.mark(name, Output)
    }
    # Spills and scratch files on a physical drive have no names.
    # A study of `exec` needs consent as a whole.
    assert paths - {"trace", "dir", "cwd", "command"} == {
        "job_file",
        "db",
        "host",
        "state",
        "device",
        "index_device",
        "plan_for",
        "spill_dir",
    }


@pytest.mark.parametrize("values", [{"a": [{"b": {"ftl": {"gc": "mine.c:f"}}}]}, {"a": {"destroy-data": "yes"}}])
def test_a_new_kind_of_file_passes_the_gate_without_asking(values):
    class Anything(Section):
        a: object

    with pytest.raises(ssdtwin.InputError, match=r"^new\.xml: a\..*a file"):
        validate(Anything, values, "new.xml")


def test_code_runs_only_for_a_key_that_the_gate_knows():
    with pytest.raises(AssertionError, match="CODE_KEYS"):
        consent.run_code("ftl.placement", "pol.py:f")
    assert not Path("MARK").exists()


def test_other_text_may_mention_code():
    assert ssdtwin.load_profile(written(f'{ARRAY}members = ["teaching"]\ndescription = "from pol.py:f"')).members


@pytest.mark.parametrize("options", [{"allow_code": "no"}, {"destroy_data": "false"}])
def test_only_true_is_consent(options):
    assert "not true or false" in refusal(ssdtwin.sweep, study=written(RUN + DEPTHS), out="out", **options)
