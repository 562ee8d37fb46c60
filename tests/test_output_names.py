"""Every command refuses, before it starts, an output whose ending promises another format."""

import pytest

from support import command, error_of

MODEL = ("--device", "teaching", "--state", "filled")
INPUTS = {
    "trace.csv": "time_ns,op,offset_bytes,size_bytes\n0,read,0,4096\n",
    "job.fio": "[a]\nrw=read\nsize=16k\n",
    "sheet.toml": 'format = 1\nsequential_read = "500MB/s"\n',
}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in INPUTS.items():
        (tmp_path / name).write_text(text)


@pytest.mark.parametrize(
    "words",
    [
        ("run", *MODEL, "--requests", "r.csv", "--report", "x.pdf"),
        ("demo", "--report", "x.pdf"),
        ("run", *MODEL, "--requests", "x.parquet"),
        ("run", "job.fio", *MODEL, "--requests", "x.xlsx"),
        ("replay", "trace.csv", *MODEL, "--requests", "x.csv.gz"),
        ("run", *MODEL, "--perfetto", "x.pftrace"),
        ("run", *MODEL, "--save-state", "x.toml"),
        ("serve", *MODEL, "--socket", "s", "--record-trace", "x.csv"),
        ("calibrate", "sheet.toml", "--out", "x.json"),
        ("host", "--out", "x.yaml"),
        ("trace", "convert", "trace.csv", "--to", "csv", "--out", "x.parquet"),
    ],
)
def test_an_ending_may_not_mislead(tmp_path, words):
    assert f"{words[-1]}: is written as" in error_of(*words)
    assert {path.name for path in tmp_path.iterdir()} == set(INPUTS)


def test_an_ending_that_promises_nothing_is_taken():
    assert command("run", *MODEL, "--requests", "r.out", "--save-state", "aged").returncode == 0


@pytest.mark.parametrize("name", ["--destroy-data", "--set=ftl.gc=pol.py:f"])
def test_a_file_named_like_an_option_is_not_taken_as_typed(tmp_path, name):
    """These are the words that a shell makes of `replay *`."""
    (tmp_path / name).touch()
    assert "is an option and also a file" in error_of("replay", name, "trace.csv", *MODEL)
