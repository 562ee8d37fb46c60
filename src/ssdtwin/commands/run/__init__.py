"""Run a fio job file, or a fio-style load, on a modelled drive."""

RESULT = "RunResult"
