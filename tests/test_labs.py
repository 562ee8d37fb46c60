"""Handing out and marking the labs. `solutions.py` runs their notebooks."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import ssdtwin
from lab_support import change_sheet, read_answers
from support import command, command_json, error_of

LABS = ssdtwin.list_labs()


def source_of(started, kind):
    cells = json.loads(Path(started.notebook).read_text())["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == kind)


def marked(lab, **answers):
    lab.answer(**answers)
    return {each.question: each for each in lab.check().submissions[0].questions}


@pytest.fixture
def ftl(tmp_path):
    ssdtwin.start_lab("ftl", tmp_path, seed=3)
    return ssdtwin.open_lab("ftl", tmp_path)


@pytest.mark.parametrize("lab", LABS, ids=lambda lab: lab.name)
def test_a_copy_asks_every_question_and_holds_no_solution(lab, tmp_path):
    started = ssdtwin.start_lab(lab.number, tmp_path)
    code, prose = source_of(started, "code"), source_of(started, "markdown")
    questions = [each.question for each in ssdtwin.check_lab(tmp_path).submissions[0].questions]
    calls = " ".join(re.findall(r"lab\.(?:answer|predict)\((.*?)\)$", code, re.DOTALL | re.MULTILINE))
    given = dict(re.findall(r"(\w+)=([^,\s]+)", calls))
    assert sorted(given) == sorted([*questions, *lab.predictions, *lab.written])
    assert set(given.values()) <= {"None", '""', "mine.victims"}
    assert all(f"`{name}`" in prose for name in (*questions, *lab.written))
    assert "**Aims.**" in prose
    assert "**Solution.**" not in prose
    assert "**Solution.**" in source_of(ssdtwin.start_lab(lab.name, tmp_path / "key", solution=True), "markdown")


@pytest.mark.parametrize("lab", LABS, ids=lambda lab: lab.name)
def test_seeds_give_different_variants_and_one_seed_the_same(lab):
    def facts(seed):
        setup = lab.setup(seed)
        return repr(vars(setup) | {"_seed": None})

    assert facts(5) == facts(5)
    assert len(set(map(facts, range(20)))) >= 8


def test_a_released_seed_keeps_its_variant(ftl):
    """Otherwise an upgrade in the middle of a term would fail work that was right."""
    assert repr(ftl.setup).splitlines()[:5] == [
        "setup.blocks = 12",
        "setup.pages_per_block = 5",
        "setup.logical_pages = 45",
        "setup.read_us = 40",
        "setup.program_us = 550",
    ]


def test_the_mystery_drive_is_what_probe_finds_and_is_not_shown():
    setup = LABS[2].setup(4)
    found = ssdtwin.probe(setup._mystery_profile())
    assert (found.chunk_size_bytes, found.domains) == (setup._chunk_kib * 1024, setup._domains)
    assert "chunk" not in repr(setup)


def test_the_commands(tmp_path):
    assert [each["name"] for each in command_json("lab", "list")["labs"]] == [lab.name for lab in LABS]
    started = command_json("lab", "start", "1", tmp_path / "a b", "--student", "Zoë")
    assert started["seed"] == ssdtwin.start_lab("gc", tmp_path / "other", student="Zoë").seed != 0
    lab = ssdtwin.open_lab("ftl", tmp_path / "a b")
    lab.answer(write_us=lab.setup.program_us + lab.setup.transfer_us, victim=99)
    done = command("lab", "check", tmp_path / "a b")
    assert done.returncode == 1
    assert "1 of 8 answers are right" in done.stdout
    assert "Blocks are numbered from 0" in done.stdout
    assert "did you mean joins?" in error_of("lab", "start", "join", tmp_path)
    assert "lab mark" in error_of("lab", "check", tmp_path)


def test_starting_again_loses_no_work(ftl, tmp_path):
    ftl.answer(victim=2)
    (tmp_path / "ftl.ipynb").unlink()
    with pytest.raises(ssdtwin.InputError, match="may hold work"):
        ssdtwin.start_lab("ftl", tmp_path)
    assert read_answers(ftl.path) == {"victim": 2}


def test_answers_are_kept_as_data_and_a_bad_one_changes_nothing(ftl):
    ftl.answer(victim=np.int64(2), attack=np.arange(3), write_us=np.float32(1.5))
    for bad, message in (
        ({"victm": 1}, "did you mean victim"),
        ({"victim": np.nan}, "finite"),
        ({"victim": ftl}, "kept"),
    ):
        with pytest.raises(ssdtwin.InputError, match=message):
            ftl.answer(write_us=7, **bad)
    with pytest.raises(ssdtwin.InputError, match="1 MiB"):
        ftl.answer(why_trim="x" * 2**20)
    assert read_answers(ftl.path) == {"victim": 2, "attack": [0, 1, 2], "write_us": 1.5}


def test_a_hint_notices_a_unit_and_never_gives_the_answer(ftl):
    right_us = ftl.setup.program_us + ftl.setup.transfer_us
    assert "another unit" in marked(ftl, write_us=right_us / 1000)["write_us"].hint
    assert str(right_us) not in marked(ftl, write_us=right_us + 1)["write_us"].hint
    assert marked(ftl, write_us=right_us)["write_us"].status == "right"


@pytest.mark.parametrize("junk", [True, "12", [[]], [-1] * 40, {"a": 1}, 10**400, -1e308])
@pytest.mark.parametrize("lab", LABS, ids=lambda lab: lab.name)
def test_junk_is_wrong_and_no_error(lab, junk, tmp_path):
    started = ssdtwin.start_lab(lab.name, tmp_path)
    questions = [each.question for each in ssdtwin.check_lab(tmp_path).submissions[0].questions]
    change_sheet(started.answers, answers=dict.fromkeys(questions, junk))
    assert {each.status for each in ssdtwin.check_lab(tmp_path).submissions[0].questions} == {"wrong"}


def test_a_policy_is_marked_from_its_choices_and_only_in_its_own_variant(tmp_path):
    labs = [
        ssdtwin.open_lab("gc", Path(ssdtwin.start_lab("gc", tmp_path / str(n), seed=n).answers).parent) for n in (1, 2)
    ]
    mine = labs[0].setup.try_policy(lambda it: (it.age * (it.slots - it.valid) / (it.slots + it.valid)).argmax())
    assert mine.write_amplification == pytest.approx(labs[0].setup.skewed_amplification("cost-benefit"))
    assert marked(labs[0], victims=mine.victims)["victims"].status == "right"
    assert "not a run of this variant" in marked(labs[1], victims=mine.victims)["victims"].hint


def test_a_handed_in_profile_can_name_no_file_and_cannot_be_huge(tmp_path):
    ssdtwin.start_lab("calibration", tmp_path)
    lab = ssdtwin.open_lab("calibration", tmp_path)
    array = 'format = 1\nkind = "raid0"\nmembers = ["other.toml"]'
    assert "not the text of a flash" in marked(lab, profile=array)["profile"].hint
    assert "about 8 GiB" in marked(lab, profile=ssdtwin.load_profile("generic-sata").path.read_text())["profile"].hint


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"format": 2}, "upgrade"), ({"seed": "1"}, "seed"), ({"lab": 9}, "not a lab"), ({"answers": []}, "answers")],
)
def test_a_damaged_file_is_named(ftl, changes, message):
    change_sheet(ftl.path, **changes)
    with pytest.raises(ssdtwin.InputError, match=f"ftl.answers.json.*{message}"):
        ssdtwin.check_lab(ftl.path)


def test_a_class_is_marked_into_a_csv(tmp_path):
    inbox = tmp_path / "inbox"
    for folder, student, seed in (("one", "=1+1", 1), ("two", 'Zoë, "Z"', 1), ("lone", None, 2), ("cut", None, 3)):
        ssdtwin.start_lab("ftl", inbox / folder, student=student, seed=seed)
    one = ssdtwin.open_lab("ftl", inbox / "one")
    one.answer(stale_pages=len(one.setup.rewrites), victim=-1, why_trim="@two\nlines")
    shutil.copytree(inbox / "one", inbox / "one/.ipynb_checkpoints")
    (inbox / "two/ftl.answers.json").rename(inbox / "two/late_1234_hand-in.json")
    (inbox / "two/catalog.json").write_text("{}")
    (inbox / "lone/ftl.answers.json").unlink()
    (inbox / "cut/ftl.answers.json").write_text('{"format": 1, "ki')
    (inbox / "more.zip").touch()

    notices = command_json("lab", "mark", inbox, "--out", tmp_path / "marks.csv")["notices"]
    with (tmp_path / "marks.csv").open(newline="") as stream:
        cut, lone, first, second = csv.DictReader(stream)
    assert (cut["points"], lone["points"]) == ("", "")
    assert "not valid JSON" in cut["error"]
    assert "ask for that file" in lone["error"]
    assert (first["student"], first["points"], first["out_of"], first["ftl.stale_pages"]) == ("'=1+1", "1", "8", "1")
    assert (first["ftl.victim"], first["ftl.victim.answer"], first["ftl.why_trim"]) == ("0", "-1", "'@two\nlines")
    assert (second["file"], second["student"], second["points"]) == ("two/late_1234_hand-in.json", 'Zoë, "Z"', "0")
    assert [word for word in ("unpack it", "same variant") if word not in " ".join(notices)] == []
    assert "also uses that file" in error_of("lab", "mark", inbox, "--out", one.path)


def test_no_submission_vanishes(tmp_path):
    made = {name: ssdtwin.start_lab(name, tmp_path / "made", student="Ann") for name in ("ftl", "gc")}
    sheet, notebook = Path(made["ftl"].answers).read_text(), Path(made["ftl"].notebook).read_text()
    nested = '"answers": {"write_US": 1, "why_trim": "caf\xe9", "victim": ' + "[" * 900 + "]" * 900
    files = {
        "flat/ann_1_ftl.answers.json": sheet,
        "flat/ann_2_ftl.ipynb": notebook,
        "flat/bob_3_ftl.ipynb": notebook,
        "two/ftl.answers.json.bak": sheet.replace('"Ann"', "20471"),
        "two/gc.ipynb": Path(made["gc"].notebook).read_text(),
        "empty/ftl_answers.json": "",
        "odd/work": sheet.replace('"answers": {', nested),
        "none/essay.pdf": "%PDF",
    }
    for name, text in files.items():
        (tmp_path / "class" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "class" / name).write_text(text, encoding="cp1252", errors="replace")
    (tmp_path / "class/linked").symlink_to(tmp_path / "made")
    marks = command_json("lab", "mark", tmp_path / "class", "--out", tmp_path / "marks.csv")
    assert {each["file"]: each["points"] for each in marks["submissions"]} == {
        "empty/ftl_answers.json": None,
        "flat/ann_1_ftl.answers.json": 0,
        "flat/bob_3_ftl.ipynb": None,
        "odd/work": 0,
        "two/ftl.answers.json.bak": 0,
        "two/gc.ipynb": None,
    }
    wanted = ("is a link", "no row: linked, none", "called write_US", "name changed: two/ftl.answers.json.bak")
    assert [words for words in wanted if words not in " ".join(marks["notices"])] == []


def test_one_damaged_lab_leaves_a_students_others_marked(ftl, tmp_path):
    Path(ssdtwin.start_lab("gc", tmp_path).answers).write_text("{")
    done = command("lab", "check", tmp_path)
    assert done.returncode == 1
    assert "ftl, seed 3: 0 of 8" in done.stdout
    assert "gc.answers.json could not be marked" in done.stdout


def test_a_profile_that_is_slow_to_simulate_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr("ssdtwin.labs.exercises.calibration._LONGEST_RUN_S", 0.5)
    ssdtwin.start_lab("calibration", tmp_path)
    slow = """format = 1
    kind = "flash"
    geometry = { channels = 4, blocks = 600, pages = 8192, page_size = 512 }
    timing = { read = "50us", program = "1ms" }
    ftl = { overprovisioning = 0.1, mapping_unit = "4MiB" }"""
    assert "to simulate" in marked(ssdtwin.open_lab("calibration", tmp_path), profile=slow)["profile"].hint
