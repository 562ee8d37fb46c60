"""Run a program with one of its folders on a modelled drive."""

RESULT = "ExecResult"
