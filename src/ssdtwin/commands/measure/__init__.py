"""Measure a drive with fio, for calibrate."""

RESULT = "MeasuredSweep"
