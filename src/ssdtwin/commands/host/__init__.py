"""Measure this machine's CPU costs, for `query --host`."""

RESULT = "MeasuredHost"
