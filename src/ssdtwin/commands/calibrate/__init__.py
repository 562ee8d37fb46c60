"""Fit a drive model to fio results, and write its profile."""

RESULT = "Calibration"
