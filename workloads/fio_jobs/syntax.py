"""A job file's text as the options of each job section. No other file is ever opened."""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from ssdtwin.common.errors import InputError
from ssdtwin.common.settings import read_small_file
from ssdtwin.workloads.fio_jobs.option_names import ALIASES, HONOURED, KNOWN, REFUSED, is_harmless
from ssdtwin.workloads.fio_jobs.values import JobOptions, Setting

MAX_JOBS = 4096
_MAX_REPEATS = 64
_MAX_LINE_CHARACTERS = 8192
_LEAST_SIMILARITY = 0.75
_VARIABLE = re.compile(r"\$\{([^{}]+)\}")


def _text_of(path: Path) -> str:
    text = read_small_file(path, "a job file", "; name a fio job file")
    if "\0" in text:
        raise InputError(f"{path}: is not text; name a fio job file, saved as UTF-8")
    return text


def variables_in(path: Path) -> list[str]:
    return _VARIABLE.findall(_text_of(path))


def _with_variables(line: Setting, value: str, variables: Mapping[str, str]) -> str:
    def substitute(match: re.Match[str]) -> str:
        if not variables.get(match[1]):
            raise line.error(f"the environment has no {match[1]}; set it, as in {match[1]}=VALUE ssdtwin run ...")
        return variables[match[1]]

    value = _VARIABLE.sub(substitute, value).strip()
    if keyword := re.search(r"\$(ncpus|mb_memory|pagesize)", value):
        raise line.error(f"{keyword[0]} depends on the machine that runs the job; write the number")
    return value


def _option(line: Setting, variables: Mapping[str, str]) -> Setting:
    if re.match(r"include\s", line.text):
        raise line.error("other files are never opened; put that file's lines here")
    written, equals, value = (part.strip() for part in line.text.partition("="))
    name = ALIASES.get(written, written)
    if name not in KNOWN:
        nearest = difflib.get_close_matches(written[:80].lower(), sorted([*KNOWN, *ALIASES]), 1, _LEAST_SIMILARITY)
        remedy = f"did you mean {nearest[0]}?" if nearest else "remove it if it is another engine's"
        raise line.error(f"is not a known option of fio's for a local drive; {remedy}")
    if not equals:
        return replace(line, name=name, value="1")
    if name in HONOURED and name != "description":
        value = _with_variables(line, value, variables)
        if not value:
            raise line.error("has no value; give one, or remove the line")
    return replace(line, text=f"{written}={value}", name=name, value=value)


def _sections(file: str, text: str, variables: Mapping[str, str]) -> Iterator[tuple[Setting, list[Setting]]]:
    section: tuple[Setting, list[Setting]] | None = None
    for number, whole in enumerate(text.split("\n"), 1):
        line = Setting(file, number, re.split("[;#]", whole, maxsplit=1)[0].strip(), "", "")
        if len(line.text) > _MAX_LINE_CHARACTERS:
            raise line.error(f"is over the limit of {_MAX_LINE_CHARACTERS:,} characters; shorten it")
        if line.text.startswith("["):
            if not re.fullmatch(r"\[.{1,255}\]", line.text):
                raise line.error("is not a section's heading; put a name of up to 255 characters between [ and ]")
            if section:
                yield section
            section = replace(line, value=line.text[1:-1]), []
        elif line.text and section:
            section[1].append(_option(line, variables))
        elif line.text:
            raise line.error("comes before any section; a job file begins with [global] or a job's [name]")
    if section:
        yield section


def _added(inherited: dict[str, tuple[Setting, ...]], own: list[Setting]) -> dict[str, tuple[Setting, ...]]:
    """A section's kb_base applies to all of its lines, and to none that it inherits."""
    bases = [*inherited.get("kb_base", ()), *(each for each in own if each.name == "kb_base")]
    kb_base = int(bases[-1].choice(["1024", "1000"])) if bases else 1024
    settings = dict(inherited)
    for each in own:
        # Only a value with commas can leave some of an earlier one in force.
        earlier = settings.get(each.name, ()) if "," in each.value else ()
        if len(earlier) == _MAX_REPEATS:
            raise each.error(f"is set over {_MAX_REPEATS} times for one job; remove the earlier lines")
        settings[each.name] = (*earlier, replace(each, kb_base=kb_base))
    return settings


def read_sections(path: Path, variables: Mapping[str, str]) -> list[JobOptions]:
    """The job sections in order. A global section applies to those after it."""
    shared: dict[str, tuple[Setting, ...]] = {}
    jobs: list[JobOptions] = []
    for header, own in _sections(str(path), _text_of(path), variables):
        if header.value.startswith("global"):
            shared = _added(shared, own)
            continue
        if len(jobs) == MAX_JOBS:
            raise header.error(f"is over the limit of {MAX_JOBS:,} jobs; split the file")
        jobs.append(JobOptions(header, _added(shared, own)))
        for each in jobs[-1].in_force():
            if each.name in REFUSED and not is_harmless(each.name, each.value):
                raise each.error(f"is not supported, and would change the load: it {REFUSED[each.name]}; remove it")
    if not jobs:
        raise InputError(f"{path}: has no job; add a section such as [reader] after any [global]")
    return jobs
